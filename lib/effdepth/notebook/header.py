"""Saying at what scale an experiment ran, from its parameters and records alone."""

from collections import Counter
from collections.abc import Iterator

import pandas as pd

from effdepth.claims.verdicts import statement
from effdepth.experiments.catalogue import NOTEBOOKS, Notebook
from effdepth.experiments.experiment import Experiment
from effdepth.experiments.listing import described
from effdepth.experiments.parameters.schema import NAMES
from effdepth.experiments.setups import Setup
from effdepth.notebook.markup import Link, escape, to_markdown
from effdepth.wording import counted, listed

DEMONSTRATION = (
    "**This is a demonstration.** The quick profile is tuned to show the argument in minutes, "
    "with small networks and few repeats. It gives no verdict on the paper."
)
_GRADES = {
    "stand-in": "A stand-in has other data, networks or training than the paper's. It answers no claim.",
    "shortened": "Shortened means the paper's own network, data and training, stopped early.",
}
# A recipe shows in what it sets, and a device changes only the rounding.
_NOT_COMPARED = ("recipe", "device", "architecture", "width")


def _grade_words(experiment: Experiment) -> str:
    """One grade, or where the settings differ, which of them don't have the most common one."""
    counts = Counter(each.grade for each in experiment.settings)
    usual = max(counts, key=lambda grade: (counts[grade], grade == "stand-in"))
    if len(counts) == 1:
        return usual.replace("no grade", "none is needed")
    if len({(each.facts, each.family) for each in experiment.settings}) == 1:  # their labels would be long
        return "; ".join(f"{grade} for {counted(count, 'setting')}" for grade, count in counts.items())
    others = [f"{each.grade} for {each.label}" for each in experiment.settings if each.grade != usual]
    return "; ".join([*others, f"{usual} for the rest"])


def _dead(experiment: Experiment) -> list[str]:
    return [*dict.fromkeys(row["key"] for row in described(experiment) if row["dead"])]


def _scale(description: str, runs: int, dead: int, grade: str) -> str:
    of_which = f", of which {dead} dead" if dead else ""
    return f"{description}, {counted(runs, 'run')}{of_which}. Grade: {grade}."


def scale_line(experiment: Experiment) -> str:
    """Data, network, images, epochs, runs and grade, for captions and pictures."""
    return _scale(experiment.description, len(experiment.records()), len(_dead(experiment)), _grade_words(experiment))


def setting_line(experiment: Experiment, label: str) -> str:
    """The same for a picture that shows the trained networks of one setting."""
    setting = next(each for each in experiment.settings if each.label == label)
    runs = experiment.runs[experiment.runs["setting"] == label]
    return _scale(f"{label}: {experiment.extent([setting])}", len(runs), runs["dead"].sum(), setting.grade)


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


def paragraphs(experiment: Experiment) -> Iterator[str]:
    """In Markdown: what was read, the scale, and the runs that are missing or dead."""
    yield from map(escape, experiment.accounts)
    meanings = (words for grade, words in _GRADES.items() if grade in {each.grade for each in experiment.settings})
    yield " ".join(["**Scale.**", escape(scale_line(experiment)), *meanings])
    if absent := list(dict.fromkeys(experiment.absent.values())):
        names = listed(absent[:12] + [f"{len(absent) - 12:,} more"] * (len(absent) > 12))
        yield f"**Not yet recorded,** and so not shown: {escape(names)}."
    if dead := _dead(experiment):
        keys = ", ".join(f"`{key}`" for key in dead[:20])
        yield f"**Dead runs** diverged or were no better than guessing, and count in no result: {keys}."


def how_it_differs(notebook: Notebook, experiment: Experiment, paper: Experiment | None) -> str:
    """In Markdown: the settings that aren't the paper's, if there are any."""
    if paper is None or (different := differences(experiment, paper)).empty:
        return ""
    yardstick = NOTEBOOKS[notebook.compared_with or notebook.id]
    whose = f"the paper's own for {yardstick.item}" if yardstick.is_papers else "the full ones"
    return f"These settings differ from {whose}:\n\n{to_markdown(different)}"


def in_short(notebook: Notebook, verdicts: pd.DataFrame) -> str:
    """A line for each claim, which leads to its rule. Stand-ins are listed only where nothing else was judged."""
    lines = ["**The verdicts, in short**\n"]
    for claim, own in verdicts.groupby("claim", sort=False):
        given = own[own["outcome"] != "not run"]
        given = real if len(real := given[given["grade"] != "stand-in"]) else given
        subjects = (given["subject"] + " (" + given["grade"] + ")").groupby(given["outcome"], sort=False)
        outcomes = " ".join(f"**{outcome.capitalize()}** for {escape('; '.join(each))}." for outcome, each in subjects)
        lines.append(f"- {Link(statement(claim), notebook.name, statement(claim))}. {outcomes or 'Not run.'}")
    return "\n".join(lines)


def minutes(experiment: Experiment) -> dict[str, float]:
    """What the runs took, on "core" and on "GPU"."""
    total: dict[str, float] = {}
    for record in experiment.records():
        unit = "core" if record.origin.device.startswith("CPU") else "GPU"
        total[unit] = total.get(unit, 0) + (record.origin.seconds or 0) / 60
    return {unit: round(each, 1) for unit, each in total.items()}


def provenance(experiment: Experiment) -> str:
    records = experiment.records()
    packaged = sum(experiment.store.is_packaged(record.key) for record in records)
    devices = listed(sorted(record.origin.device for record in records))
    took = listed(f"{each:,.1f} {unit}-minutes" for unit, each in minutes(experiment).items())
    return (
        f"This notebook rests on {counted(len(records), 'run')}: {packaged:,} from the records that ship with the "
        f"package, and {len(records) - packaged:,} from the local store. "
        f"Their training took {took} ({devices})."
    )
