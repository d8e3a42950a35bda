"""Sweeps over depth, label noise and seed, on one fixed training set (Figures 1–3 and 5–19)."""

import math
from collections.abc import Iterable, Sequence
from functools import cached_property
from itertools import product
from typing import ClassVar

import pandas as pd

from effdepth.experiments.experiment import SPLIT_NAMES, Experiment, Run
from effdepth.spec import Subset


class Sweep(Experiment):
    names = Experiment.names - SPLIT_NAMES
    keep_mistakes: ClassVar[bool] = False

    @cached_property
    def _grid(self) -> list[Run]:
        runs = []
        for setting in self.settings:
            values = setting.values
            subset: Subset = "all" if values.train_size == "all" else "balanced"
            for depth, noise, seed in product(values.depths, values.noise_levels, values.seed_numbers):
                spec = setting.spec(subset, depth, seed, noise, keep_mistakes=self.keep_mistakes)
                runs.append(Run(setting, spec, noise))
        return runs

    def first_stage(self) -> Sequence[Run]:
        return self._grid

    def needed(self) -> Sequence[Run]:
        if "retries" not in self.names:
            return self._grid
        return [run._replace(spec=spec) for run in self._grid for spec in self.with_retries(run.setting, run.spec)]

    def depths_by_epsilon(self, epsilons: Iterable[float]) -> pd.DataFrame:
        """Each run's effective depth at each ε, averaged over its last k = 1 and k = `measure_last` epochs.

        `separates` is the share of the k epochs at which some layer does. `effective_depth` counts any other epoch as
        L, as Definition 1 does, and `where_it_separates` leaves it out.
        """
        rows, epsilons = [], list(epsilons)
        for row, run, record in self._described():
            for last, epsilon in product(sorted({1, run.spec.measure_last}) if record.ending else (), epsilons):
                depths = [each.layers.depth(epsilon) for each in record.history[-last:]]
                found = [depth for depth in depths if depth]
                mean = sum(depth or run.spec.depth for depth in depths) / last
                measured = (mean, len(found) / last, sum(found) / len(found) if found else math.nan)
                rows.append((row["setting"], row["depth"], row["key"], row["fits"], last, epsilon, *measured))
        columns = ["setting", "depth", "key", "fits", "last", "epsilon"]
        frame = pd.DataFrame(rows, columns=[*columns, "effective_depth", "separates", "where_it_separates"])
        return frame.astype({"fits": bool, "epsilon": float})
