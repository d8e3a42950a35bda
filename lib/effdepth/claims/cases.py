"""A case: the part of an experiment on which one verdict is given, in the forms that the rules take."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Literal

import numpy as np
import pandas as pd

from effdepth.experiments import grades
from effdepth.experiments.bound import Bound
from effdepth.experiments.delta2 import Delta2
from effdepth.experiments.experiment import Experiment, Setup
from effdepth.experiments.uniformity import Uniformity
from effdepth.published import printed_rows

# A verdict is on all depths of a setting, on one depth of it, or on one network over all its settings of one grade.
Scope = Literal["family", "network", "pooled"]


@dataclass
class Case:
    notebook: str
    experiment: Experiment
    settings: list[Setup]
    depths: Sequence[int]
    subject: str
    reading: str = "top-layer"
    variant: str = ""
    seed: int | None = None  # where it is set, the case is that seed's networks alone

    @property
    def dataset(self) -> str:
        return self.settings[0].facts.name

    @property
    def grade(self) -> grades.Grade:
        return grades.worst([each.grade for each in self.settings])

    @property
    def keys(self) -> list[str]:
        """Its runs, without the bound's second stage, whose size is an outcome. No record is needed for these."""
        runs = self.experiment.first_stage()
        return sorted({run.spec.key for run in runs if run.setting in self.settings and run.spec.depth in self.depths})

    def _rows(self, frame: pd.DataFrame) -> pd.DataFrame:
        networks = [self.settings[0].values.network(depth) for depth in self.depths]
        rows = frame[frame["setting"].isin([each.label for each in self.settings]) & frame["network"].isin(networks)]
        return rows[rows["seed"] == self.seed] if self.seed is not None and "seed" in rows else rows

    @cached_property
    def all_runs(self) -> pd.DataFrame:
        runs = self.experiment.clean if isinstance(self.experiment, Bound) else self.experiment.runs
        return self._rows(runs).drop_duplicates(["key", "noise"])

    @property
    def runs(self) -> pd.DataFrame:
        """The paper speaks of properly trained networks, so the rules see only those that fit."""
        return self.all_runs[self.all_runs["fits"]]

    @property
    def layers(self) -> pd.DataFrame:
        return self._rows(self.experiment.layers).query("fits")

    @cached_property
    def final_layers(self) -> pd.DataFrame:
        return self._rows(self.experiment.final_layers).query("fits")

    @property
    def cells(self) -> pd.DataFrame:
        assert isinstance(self.experiment, Bound)
        cells = self._rows(self.experiment.cells)
        return cells[cells["reading"] == self.reading]

    def statistic(self, name: str) -> float:
        assert isinstance(self.experiment, Uniformity)
        return next(iter(self._rows(self.experiment.statistics)[name]), np.nan)

    @property
    def estimates(self) -> pd.DataFrame:
        assert isinstance(self.experiment, Delta2)
        return self._rows(self.experiment.estimates)

    @property
    def printed(self) -> pd.DataFrame:
        """The paper's table that this notebook reproduces. Table 2 prints no deviations, so it takes Table 1's."""
        rows = printed_rows(self.notebook)
        if self.notebook == "table2":
            rows = rows.merge(printed_rows("table1")[["dataset", "network", "test_deviation"]])
        return rows


def cases(notebook: str, experiment: Experiment, scope: Scope) -> Iterator[Case]:
    """A control, whose corrupted networks get fewer or more epochs, is never part of a verdict."""
    settings = [setting for setting in experiment.settings if setting.values.corrupted_epochs_share == 1]
    if scope == "family":
        yield from (Case(notebook, experiment, [each], each.values.depths, each.label) for each in settings)
        return
    pools: dict[tuple[str, int, str], list[Setup]] = {}
    for setting in settings:
        name = f"{setting.facts.title}, {setting.values.family}" if scope == "pooled" else setting.label
        for depth in setting.values.depths:
            subject = name.replace(setting.values.family, setting.values.network(depth))
            pools.setdefault((subject, depth, setting.grade), []).append(setting)
    yield from (Case(notebook, experiment, pool, [depth], subject) for (subject, depth, _), pool in pools.items())
