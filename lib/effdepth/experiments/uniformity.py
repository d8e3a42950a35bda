"""Many networks on one training set, and the test images that each gets wrong (Figure 4)."""

from functools import cached_property

import numpy as np
import pandas as pd

from effdepth.experiments.sweep import Sweep
from effdepth.probes.uniformity import jackknife_errors, shuffled_counts, spread
from effdepth.store.record import unpack_mistakes

# Shuffling costs time for each network, and its 99th percentile needs a few hundred shuffles.
_SHUFFLES, _FEWEST_SHUFFLES, _DRAWS = 1000, 100, 100_000


class Uniformity(Sweep):
    names = Sweep.names - {"noise_levels", "epsilon", "retries"}
    keep_mistakes = True

    @cached_property
    def runs(self) -> pd.DataFrame:
        """These trainings are brief, so every network counts that isn't dead, whether it fits or not."""
        runs = super().runs
        return runs.assign(counts=~runs["dead"])

    @cached_property
    def mistakes(self) -> pd.DataFrame:
        """A row for each network that finished, indexed by key, and a column for each test image: 1 where it errs."""
        endings = {record.key: record.ending for record in self.records() if record.ending}
        rows = {key: unpack_mistakes(each.mistakes or "", each.test_images) for key, each in endings.items()}
        width = max(map(len, rows.values()), default=0)  # test sets may differ in size, and a shorter one is padded
        padded = [
            np.pad(row.astype(np.float32), (0, width - len(row)), constant_values=np.nan) for row in rows.values()
        ]
        return pd.DataFrame(np.reshape(padded, (len(rows), width)), index=list(rows))

    @cached_property
    def _groups(self) -> dict[tuple[str, str], tuple[np.ndarray, np.ndarray]]:
        """By setting and network: the mistakes (networks, images), and their counts after each shuffle."""
        groups = {}
        for name, runs in self.runs[self.runs["counts"]].groupby(["setting", "network"], sort=False):
            wrong = self.mistakes.loc[runs["key"]].dropna(axis="columns").to_numpy(bool)
            groups[name] = wrong, shuffled_counts(wrong, max(_FEWEST_SHUFFLES, min(_SHUFFLES, _DRAWS // len(wrong))))
        return groups

    @cached_property
    def frequencies(self) -> pd.DataFrame:
        """A row for each test image: the share of networks that get it wrong, as measured and in one shuffle."""
        rows = [
            (*name, image, *shares)
            for name, (wrong, shuffled) in self._groups.items()
            for image, shares in enumerate(zip(wrong.mean(0), shuffled[0] / len(wrong), strict=True))
        ]
        return self._with_settings(pd.DataFrame(rows, columns=["setting", "network", "image", "frequency", "shuffled"]))

    @cached_property
    def statistics(self) -> pd.DataFrame:
        """A row for each setting and network: both statistics, their 99th percentiles in shuffles, and their errors."""
        rows = []
        for name, (wrong, shuffled) in self._groups.items():
            rates = wrong.mean(1)
            baseline = np.percentile([spread(counts, rates) for counts in shuffled], 99, axis=0)
            rows.append((*name, len(wrong), *spread(wrong.sum(0), rates), *baseline[1:], *jackknife_errors(wrong)[1:]))
        ratios = ["deviation_over_mean", "variance_over_mean"]
        columns = ["setting", "network", "networks", "test_error", *ratios]
        columns += [f"shuffled_{each}" for each in ratios] + [f"error_of_{each}" for each in ratios]
        keys = self.runs[self.runs["counts"]].groupby(["setting", "network"])["key"].agg(" ".join).rename("keys")
        return self._with_settings(pd.DataFrame(rows, columns=columns).merge(keys.reset_index()))
