"""A result with only the runs that are recorded so far, and the order in which the others are best trained."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

from effdepth.experiments.experiment import Experiment
from effdepth.experiments.frames import is_dead
from effdepth.experiments.setups import Setup
from effdepth.spec import Spec
from effdepth.store.runs import Store

ENOUGH = 3  # depths, noise levels or splits on the paper's network. With as many, a stand-in is no longer shown.


def recorded_part(full: Experiment, is_recorded: Callable[[str], object], beside: Sequence[Setup] = ()) -> Experiment:
    """An experiment with the runs of `full` that are recorded, and with the settings `beside` them that still serve."""
    absent = full.unfinished(is_recorded)
    keys = {run.spec.key for run in absent}
    present = [run for run in full.needed() if run.spec.key not in keys]
    living = [run for run in present if not is_dead(full.record(run.spec), run.setting.facts)]

    def is_replaced(setting: Setup) -> bool:
        parts = {full.name_of(run) for run in living if run.setting.facts == setting.facts}
        return setting.grade == "stand-in" and len(parts) >= ENOUGH

    settings = [*dict.fromkeys(run.setting for run in present), *(each for each in beside if not is_replaced(each))]
    part = type(full)([each.values for each in settings or full.settings], full.store)
    part.absent = {run.spec.key: full.name_of(run) for run in absent}
    return part


@dataclass
class Picked:
    """Some of an experiment's runs, with the retries of any that die. An empty list picks every value."""

    experiment: Experiment
    depths: Sequence[int] = ()
    noise_levels: Sequence[float] = ()

    @property
    def store(self) -> Store:
        return self.experiment.store

    def missing(self) -> list[Spec]:
        return [
            spec
            for _, spec, noise in self.experiment.needed()
            if spec.depth in (self.depths or [spec.depth])
            and noise in (self.noise_levels or [noise])
            and self.store.get(spec) is None
        ]
