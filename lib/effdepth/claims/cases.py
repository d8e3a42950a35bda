"""A case: the part of an experiment on which one verdict is given, in the forms that the rules take."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Literal

import numpy as np
import pandas as pd

from effdepth.claims.layers import Net
from effdepth.experiments.bound import Bound
from effdepth.experiments.delta2 import Delta2
from effdepth.experiments.experiment import Experiment, Run, Setting
from effdepth.experiments.uniformity import Uniformity
from effdepth.published import printed_rows

# A verdict is on all depths of a setting, on one depth of it, or on one network over all its settings.
Scope = Literal["family", "network", "pooled"]
_TRAINING = [
    "architecture",
    "width",
    "epochs",
    "batch_size",
    "learning_rate",
    "milestones",
    "decay",
    "weight_decay",
]
_TRAINING += ["augmentation", "probe_point", "measure_on", "epsilon", "corrupted_epochs_share"]


def is_papers(setting: Setting, depths: Sequence[int], paper: Setting) -> bool:
    """Whether data, network and training are the paper's. Repeats may differ, and precision, which it omits."""
    return (
        (setting.facts, setting.size) == (paper.facts, paper.size)
        and set(depths) <= set(paper.values.depths)
        and all(getattr(setting.values, name) == getattr(paper.values, name) for name in _TRAINING)
    )


@dataclass
class Case:
    experiment: Experiment
    settings: list[Setting]
    depths: Sequence[int]
    subject: str
    reading: str = "top-layer"

    @property
    def dataset(self) -> str:
        return self.settings[0].facts.name

    def _rows(self, frame: pd.DataFrame) -> pd.DataFrame:
        if frame.empty:
            return frame
        networks = [self.settings[0].values.network(depth) for depth in self.depths]
        return frame[frame["setting"].isin([each.label for each in self.settings]) & frame["network"].isin(networks)]

    @cached_property
    def runs(self) -> list[Run]:
        """Its runs, without the bound's second stage, whose size is an outcome."""
        runs = self.experiment.first_stage()
        return list(
            {r.spec.key: r for r in runs if r.setting in self.settings and r.spec.depth in self.depths}.values()
        )

    @property
    def nets(self) -> list[Net]:
        nets = []
        for run in self.runs:
            record = self.experiment.record(run.spec)
            history = record.history if record.ending else []
            top = history[-1].layers.cdnv_train[-1] if history else None
            errors: dict[int, Sequence[float]] = {each.epoch: each.layers.ncc_train_error for each in history}
            nets.append(Net(run.spec.depth, run.noise, errors, np.nan if top is None else top))
        return nets

    @property
    def cells(self) -> pd.DataFrame:
        assert isinstance(self.experiment, Bound)
        cells = self._rows(self.experiment.cells)
        return cells[cells["reading"] == self.reading]

    @property
    def clean(self) -> pd.DataFrame:
        assert isinstance(self.experiment, Bound)
        return self._rows(self.experiment.clean).drop_duplicates("key")

    def statistic(self, name: str) -> float:
        assert isinstance(self.experiment, Uniformity)
        return next(iter(self._rows(self.experiment.statistics)[name]), np.nan)

    @property
    def estimates(self) -> pd.DataFrame:
        assert isinstance(self.experiment, Delta2)
        return self._rows(self.experiment.estimates)

    def printed(self, item: str) -> pd.DataFrame:
        """The paper's rows for this data set. Table 2 prints no deviations, so it takes Table 1's."""
        rows = printed_rows(item)
        if item == "table2":
            rows = rows.merge(printed_rows("table1")[["dataset", "network", "test_deviation"]])
        return rows[rows["dataset"] == self.dataset]


def cases(experiment: Experiment, scope: Scope) -> Iterator[Case]:
    """A control, whose corrupted networks get fewer epochs, is never part of a verdict."""
    settings = [setting for setting in experiment.settings if setting.values.corrupted_epochs_share == 1]
    pools: dict[tuple[str, int], list[Setting]] = {}
    for setting in settings:
        if scope == "family":
            yield Case(experiment, [setting], setting.values.depths, setting.label)
        for depth in setting.values.depths if scope != "family" else ():
            name = f"{setting.facts.title}, {setting.values.family}" if scope == "pooled" else setting.label
            pools.setdefault((name.replace(setting.values.family, setting.values.network(depth)), depth), []).append(
                setting
            )
    for (subject, depth), pool in pools.items():
        yield Case(experiment, pool, [depth], subject)
