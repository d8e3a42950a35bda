"""Saying at what scale an experiment ran, from its parameters and records alone."""

from collections import Counter

import pandas as pd

from effdepth.experiments.experiment import Experiment, Setup
from effdepth.parameters.schema import NAMES
from effdepth.wording import counted, listed

# A recipe shows in what it sets, and a device changes only the rounding.
_NOT_COMPARED = ("recipe", "device", "architecture", "width")


def grade_words(experiment: Experiment) -> str:
    """One grade, or where the settings differ, which have the better ones."""
    if len(found := {setting.grade for setting in experiment.settings}) == 1:
        return found.pop()
    if len({(each.facts, each.values.family) for each in experiment.settings}) == 1:  # their labels would be long
        counts = Counter(each.grade for each in experiment.settings)
        return "; ".join(f"{grade} for {counted(count, 'setting')}" for grade, count in counts.items())
    better = [f"{each.grade} for {each.label}" for each in experiment.settings if each.grade != "stand-in"]
    return "; ".join([*better, "stand-in for the rest"] if "stand-in" in found else better)


def scale_line(experiment: Experiment) -> str:
    """Data, network, images, epochs, runs and grade, for captions and pictures."""
    records = experiment.records()
    runs = counted(len(records), "run")
    if diverged := sum(record.ending is None for record in records):
        runs += f", of which {diverged} diverged"
    return f"{experiment.description}, {runs}. Grade: {grade_words(experiment)}."


def _shown(setting: Setup, name: str) -> str:
    value = getattr(setting.values, name, None)
    if name == "dataset":
        return setting.facts.title
    if name == "network":
        return setting.values.network("L")
    if name == "train_size":
        return f"{setting.size:,}"
    if name == "milestones":
        return ", ".join(map(str, setting.spec("all", 1, 0).milestones)) or "none"
    return (", ".join(f"{item:g}" for item in value) or "none") if isinstance(value, tuple) else str(value)


def differences(experiment: Experiment, paper: Experiment) -> pd.DataFrame:
    """The settings that differ from the paper's. Semicolons part the values of different columns or panels."""
    rows = []
    for name in ("dataset", "network", *NAMES[1:]):
        if name == "network" or (name in experiment.names and name not in _NOT_COMPARED):
            here, there = (
                [*dict.fromkeys(_shown(each, name) for each in side.settings)] for side in (experiment, paper)
            )
            if set(here) != set(there):
                rows.append((name, "; ".join(here), "; ".join(there)))
    return pd.DataFrame(rows, columns=["setting", "here", "paper profile"])


def _minutes(experiment: Experiment, on_cpu: bool) -> float:
    origins = [record.origin for record in experiment.records()]
    return sum(each.seconds or 0 for each in origins if each.device.startswith("CPU") == on_cpu) / 60


def core_minutes(experiment: Experiment) -> float:
    return _minutes(experiment, on_cpu=True)


def gpu_minutes(experiment: Experiment) -> float:
    return _minutes(experiment, on_cpu=False)


def provenance(experiment: Experiment) -> str:
    records = experiment.records()
    packaged = sum(experiment.store.is_packaged(record.key) for record in records)
    devices = listed(sorted(record.origin.device for record in records))
    times = {"core": core_minutes(experiment), "GPU": gpu_minutes(experiment)}
    took = " and ".join(f"{minutes:,.1f} {unit}-minutes" for unit, minutes in times.items() if minutes) or "no time"
    return (
        f"This notebook rests on {counted(len(records), 'run')}: {packaged:,} from the records that ship with the "
        f"package, and {len(records) - packaged:,} from the local store. "
        f"Their training took {took} ({devices})."
    )
