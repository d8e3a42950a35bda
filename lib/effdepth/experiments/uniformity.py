"""Many networks on one training set, and the test images that each gets wrong (Figure 4)."""

from functools import cached_property

import numpy as np
import pandas as pd

from effdepth.experiments.sweep import Sweep
from effdepth.maths.uniformity import shuffled_counts, spread
from effdepth.record import unpack_mistakes

# Shuffling costs time for each network, and its 99th percentile needs a few hundred shuffles.
_SHUFFLES, _FEWEST_SHUFFLES, _DRAWS = 1000, 100, 100_000


class Uniformity(Sweep):
    names = Sweep.names - {"noise_levels", "epsilon"}
    keep_mistakes = True

    @cached_property
    def _mistakes(self) -> dict[tuple[str, str], tuple[np.ndarray, np.ndarray]]:
        """By setting and network: the mistakes (networks, images), and their counts after each shuffle."""
        found: dict[tuple[str, str], list[np.ndarray]] = {}
        for row, _, record in self._described():
            if record.ending and record.ending.mistakes:
                wrong = unpack_mistakes(record.ending.mistakes, record.ending.test_images)
                found.setdefault((row["setting"], row["network"]), []).append(wrong)
        stacked = {name: np.stack(rows) for name, rows in found.items()}
        return {
            name: (wrong, shuffled_counts(wrong, max(_FEWEST_SHUFFLES, min(_SHUFFLES, _DRAWS // len(wrong)))))
            for name, wrong in stacked.items()
        }

    @cached_property
    def frequencies(self) -> pd.DataFrame:
        """A row for each test image: the share of networks that get it wrong, as measured and in one shuffle."""
        rows = [
            (*name, image, *shares)
            for name, (wrong, shuffled) in self._mistakes.items()
            for image, shares in enumerate(zip(wrong.mean(0), shuffled[0] / len(wrong), strict=True))
        ]
        return pd.DataFrame(rows, columns=["setting", "network", "image", "frequency", "shuffled"])

    @cached_property
    def statistics(self) -> pd.DataFrame:
        """A row for each setting and network: both statistics, and their 99th percentiles under shuffling."""
        rows = []
        for name, (wrong, shuffled) in self._mistakes.items():
            baseline = np.percentile([spread(counts, len(wrong)) for counts in shuffled], 99, axis=0)
            rows.append((*name, len(wrong), *spread(wrong.sum(0), len(wrong)), *baseline[1:]))
        ratios = ["deviation_over_mean", "variance_over_mean"]
        columns = [
            "setting",
            "network",
            "networks",
            "test_error",
            *ratios,
            *(f"shuffled_{each}" for each in ratios),
        ]
        return pd.DataFrame(rows, columns=columns)
