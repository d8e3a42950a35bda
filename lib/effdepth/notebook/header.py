"""Saying at what scale an experiment ran, from its parameters and records alone."""

from collections import Counter
from collections.abc import Iterator, Sequence

import pandas as pd

from effdepth.experiments.catalogue import NOTEBOOKS, Notebook
from effdepth.experiments.experiment import Experiment
from effdepth.experiments.grades import worst
from effdepth.experiments.listing import described
from effdepth.experiments.parameters.schema import NAMES, Settings
from effdepth.experiments.setups import Setup
from effdepth.notebook.markup import escape, to_markdown
from effdepth.wording import counted, listed

DEMONSTRATION = (
    "**This is a demonstration.** The quick profile is tuned to show the argument in minutes, "
    "with small networks and few repeats. It gives no verdict on the paper."
)
LEFT_OUT = (
    "What we found is left out here, since it describes the runs that ship with the package, "
    "and this page shows others."
)
_OF_A_RECIPE = {"optimizer", "learning_rate", "momentum", "warmup", "milestones", "decay", "weight_decay", "batch_size"}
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


def _recipe(setting: Setup) -> str:
    values = setting.values
    usual = Settings.of(values.model_dump(include={"dataset", "architecture", "width", "depths", "recipe"}))
    name = "the paper's text" if values.recipe == "text" else "the authors' code"
    if values.model_dump(include=_OF_A_RECIPE) != usual.model_dump(include=_OF_A_RECIPE):
        return f"{name} with changes"
    return f"{name} without augmentation" if values.augmentation == "none" != usual.augmentation else name


def _training(experiment: Experiment, settings: Sequence[Setup]) -> str:
    """The recipes and the seeds. A search and a rival method have neither."""
    sentences = [f"Recipe: {'; '.join(dict.fromkeys(map(_recipe, settings)))}."] if "recipe" in experiment.names else []
    if "seeds" in experiment.names:
        fewest, *_, most = sorted([each.values.seeds for each in settings] * 2)
        sentences.append(
            "One seed." if most == 1 else f"{most} seeds." if fewest == most else f"{fewest} to {most} seeds."
        )
    return " ".join(sentences)


def _scale(description: str, runs: int, dead: int, training: str, grade: str) -> str:
    of_which = f", of which {dead} dead" if dead else ""
    return " ".join(filter(None, [f"{description}, {counted(runs, 'run')}{of_which}.", training, f"Grade: {grade}."]))


def scale_line(experiment: Experiment) -> str:
    """Data, network, images, epochs, runs, recipe, seeds and grade, for captions and pictures."""
    counts, training = (len(experiment.records()), len(_dead(experiment))), _training(experiment, experiment.settings)
    return _scale(experiment.description, *counts, training, _grade_words(experiment))


def setting_line(experiment: Experiment, label: str) -> str:
    """The same for a picture that shows the trained networks of one setting."""
    own = [each for each in experiment.settings if each.label == label]
    runs, grade = experiment.runs[experiment.runs["setting"] == label], worst([each.grade for each in own])
    return _scale(
        f"{label}: {experiment.extent(own)}", len(runs), runs["dead"].sum(), _training(experiment, own), grade
    )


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


def not_recorded(experiment: Experiment) -> str:
    """In Markdown: the runs that are left out, if there are any."""
    if not (absent := list(dict.fromkeys(experiment.absent.values()))):
        return ""
    names = listed(absent[:12] + [f"{len(absent) - 12:,} more"] * (len(absent) > 12))
    return f"**Not yet recorded,** and so not shown: {escape(names)}."


def after_the_results(experiment: Experiment, scale: str) -> Iterator[str]:
    """In Markdown: the scale, what its grades mean, and the dead runs."""
    meanings = (words for grade, words in _GRADES.items() if grade in {each.grade for each in experiment.settings})
    yield " ".join(["**Scale.**", escape(scale), *meanings])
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


def minutes(experiment: Experiment) -> dict[str, float]:
    """What the runs took, on "core" and on "GPU"."""
    total: dict[str, float] = {}
    for record in experiment.records():
        unit = "core" if record.origin.device.startswith("CPU") else "GPU"
        total[unit] = total.get(unit, 0) + (record.origin.seconds or 0) / 60
    return {unit: round(each, 1) for unit, each in total.items()}


def provenance(experiment: Experiment, others: Sequence[Experiment]) -> str:
    """`others` are the experiments of other notebooks that this one has read."""
    records = experiment.records()
    packaged = sum(experiment.store.is_packaged(record.key) for record in records)
    devices = listed(sorted(record.origin.device for record in records))
    took = listed(f"{each:,.1f} {unit}-minutes" for unit, each in minutes(experiment).items())
    further = {spec.key for each in others for spec in each.specs()} - {record.key for record in records}
    return (
        f"This notebook's parameters ask for {counted(len(records), 'run')}: {packaged:,} from the records that ship "
        f"with the package, and {len(records) - packaged:,} from the local store. "
        f"Their training took {took} ({devices})."
    ) + f" It also draws on other notebooks, which list {counted(len(further), 'further run')}." * bool(further)
