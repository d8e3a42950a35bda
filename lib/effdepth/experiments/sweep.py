"""Sweeps over depth, label noise and seed, on one fixed training set (Figures 1–3 and 5–19)."""

from collections.abc import Sequence
from functools import cached_property
from itertools import product
from typing import ClassVar

from effdepth.experiments.experiment import SPLIT_NAMES, Experiment
from effdepth.experiments.setups import Run
from effdepth.spec import Subset


class Sweep(Experiment):
    names = Experiment.names - SPLIT_NAMES
    can_be_partial = True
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
        return self._with_all_retries(super().needed()) if "retries" in self.names else super().needed()
