"""The δ² experiment: how often more label noise gives a smaller effective depth (Section 4.2)."""

from collections.abc import Callable, Sequence
from functools import cached_property
from itertools import pairwise, product

import pandas as pd

from effdepth.bounds.terms import delta2
from effdepth.errors import EffdepthError
from effdepth.experiments.experiment import SPLIT_NAMES, Experiment
from effdepth.experiments.frames import depth_of, is_dead
from effdepth.experiments.parameters.schema import Settings
from effdepth.experiments.setups import Run, Setup
from effdepth.spec import Spec


class Delta2(Experiment):
    names = Experiment.names - SPLIT_NAMES - {"noise_levels", "seeds"} | {"splits", "guesses"}
    uses_splits = can_be_partial = True

    def _most_runs(self, values: Settings) -> int:
        return len(values.depths) * values.splits * len(values.guesses)

    @staticmethod
    def _row(setting: Setup, depth: int, split: int) -> list[Spec]:
        values = setting.values
        if len(values.guesses) < 2:
            raise EffdepthError("δ² compares noise levels, so guesses needs at least two values.")
        return [setting.spec("s1+s2", depth, values.first_seed, guess, split) for guess in values.guesses]

    def first_stage(self) -> Sequence[Run]:
        return [
            Run(setting, spec, guess)
            for setting in self.settings
            for depth, split in product(setting.values.depths, range(setting.values.splits))
            for spec, guess in zip(self._row(setting, depth, split), setting.values.guesses, strict=True)
        ]

    def needed(self) -> Sequence[Run]:
        return self._with_all_retries(super().needed())

    def unfinished(self, is_recorded: Callable[[str], object]) -> list[Run]:
        """A split says nothing until it has all its levels."""
        lacking = {(run.setting, self.name_of(run)) for run in super().unfinished(is_recorded)}
        return [run for run in self.needed() if (run.setting, self.name_of(run)) in lacking]

    @cached_property
    def estimates(self) -> pd.DataFrame:
        """A row for each p but the largest. A split is left out, and counted, if all seeds of a level died."""
        rows = []
        for setting in self.settings:
            values = setting.values
            for depth in values.depths:
                asked = (self._row(setting, depth, split) for split in range(values.splits))
                rows_of_specs = (row for row in asked if row[0].key not in self.absent)
                splits = [[self.record(self.with_retries(setting, spec)[-1]) for spec in row] for row in rows_of_specs]
                alive = [row for row in splits if not any(is_dead(record, setting.facts) for record in row)]
                depths = [[depth_of(r, values.epsilon) for r in row] for row in alive]
                head = (setting.label, setting.facts.fingerprint, values.network(depth))
                pairs = zip(pairwise(values.guesses), delta2(depths), strict=True) if depths else ()
                for level, ((guess, larger), (share, ties)) in enumerate(pairs):
                    never = sum(row[level] is None for row in depths)
                    counts = (len(depths), never, len(splits) - len(depths))
                    rows.append((*head, guess, round(larger / guess - 1, 9), float(share), float(ties), *counts))
        columns = ["setting", "fingerprint", "network", "guess", "alpha", "delta2", "ties"]
        table = pd.DataFrame(rows, columns=[*columns, "splits", "never_separate", "diverged_splits"])
        keys = self.runs.groupby(["setting", "network"])["key"].agg(" ".join).rename("keys")
        table = self._with_settings(table.join(keys, on=["setting", "network"]))
        # Where most networks never separate, no depth can exceed another, and a share of 0 measures nothing.
        return table.assign(decided=(table["splits"] > 1) & (2 * table["never_separate"] <= table["splits"]))
