"""Checking executed notebooks and table files against the run records, and judging the claims anew."""

import csv
import io
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from itertools import zip_longest
from pathlib import Path

import pandas as pd

from effdepth.catalogue import NOTEBOOKS, Notebook
from effdepth.claims.verdicts import Verdict, judge, not_run
from effdepth.errors import EffdepthError
from effdepth.experiments.experiment import Experiment
from effdepth.files import BUNDLED, Folders, executed_folder, figures_folder
from effdepth.notebook.scraps import Executed
from effdepth.parameters.layers import Layer
from effdepth.presentation import markup, tables
from effdepth.profiles import Profile, paper_experiment
from effdepth.store import Store


@dataclass
class Verification:
    verdicts: list[Verdict] = field(default_factory=list)
    tables: dict[str, pd.DataFrame] = field(default_factory=dict)  # as recomputed, by name
    checked: list[Path] = field(default_factory=list)
    unexecuted: list[str] = field(default_factory=list)
    problems: list[str] = field(default_factory=list)


def _first_difference(found: str, expected: str) -> str:
    """Where two CSV texts part."""
    theirs, ours = (list(csv.reader(io.StringIO(text))) for text in (found, expected))
    for number, (row, right) in enumerate(zip_longest(theirs, ours, fillvalue=list[str]())):
        for heading, cell, value in zip_longest(ours[0], row, right, fillvalue=""):
            if cell != value:
                return f"row {number}, {heading!r} is {cell or 'empty'}, and the records give {value or 'nothing'}"
    return "its layout differs"


def _parameter_problems(found: list[dict[str, object]], expected: list[dict[str, object]]) -> Iterator[str]:
    if len(found) != len(expected):
        yield f"was made from other parameters: {len(found)} settings instead of {len(expected)}"
        return
    pairs = zip(found, expected, strict=True)
    # A parameter that a notebook doesn't list was added later, with a default that changes nothing.
    changes = [
        f"{name} is {a[name]} instead of {b.get(name)}" for a, b in pairs for name in a if a[name] != b.get(name)
    ]
    if changes:
        yield f"was made from other parameters: {'; '.join(dict.fromkeys(changes))}"


def _table_problems(name: str, table: pd.DataFrame, executed: Executed, folder: Path) -> Iterator[str]:
    files, glued, shown = markup.to_files(table), executed.results.tables[name], markup.to_markdown(table)
    if glued.csv != files["csv"]:
        yield f"disagrees with the records in the table {name}: {_first_difference(glued.csv, files['csv'])}"
    elif glued.markdown != shown or executed.shown_tables[name] != shown:
        yield f"shows the table {name} with other values than the records give"
    for ending, expected in files.items():
        path = folder / f"{name}.{ending}"
        if not path.exists():
            yield f"has lost its file {path}"
        elif (found := path.read_text(encoding="utf-8", errors="replace")) != expected:
            detail = f": {_first_difference(found, expected)}" if ending == "csv" else ""
            yield f"has a file {path} that disagrees with the records{detail}"


def _problems(executed: Executed, experiment: Experiment, folder: Path, verification: Verification) -> Iterator[str]:
    results = executed.results
    if other := list(_parameter_problems(results.parameters, experiment.parameters())):
        yield from other
        return
    for spec in experiment.specs():
        record = experiment.store.get(spec)
        if record and spec.key in results.runs and record.digest != results.runs[spec.key]:
            yield f"was made from other numbers than the record of run {spec.key} ({spec.network}) now holds"
    if missing := experiment.missing():
        yield f"needs {len(missing)} runs that are not recorded, such as {missing[0].key}"
        return
    if results.runs.keys() != {spec.key for spec in experiment.specs()}:
        yield "rests on other runs than its parameters now ask for"
    for name in results.tables:
        if make := tables.by_name(name.removeprefix(f"{results.notebook}_")):
            verification.tables[name] = make(experiment)
            yield from _table_problems(name, verification.tables[name], executed, folder)
        else:
            yield f"has a table {name}, which this effdepth can't compute"


def _summary_problems(executed: Executed, folder: Path) -> Iterator[str]:
    for notebook_id, digest in executed.results.sources.items():
        path = folder / NOTEBOOKS[notebook_id].source.name
        if not path.exists() or Executed.read(path).results.digest != digest:
            yield f"summarises an earlier result of {notebook_id}. Run the summaries again"


def _verdicts(notebook: Notebook, experiment: Experiment | None, profile: Profile) -> list[Verdict]:
    if experiment is None:
        return not_run(notebook.id, f"The profile {profile.name} doesn't have this notebook.")
    if profile.is_demonstration:
        return not_run(notebook.id, "The quick profile is a demonstration, and gives no verdicts.")
    if missing := experiment.missing():
        return not_run(
            notebook.id,
            f"{len(missing):,} of its runs are not recorded.",
            "paper" if profile.name == "paper" else "reduced",
        )
    return judge(notebook.id, experiment, paper_experiment(notebook, experiment.store))


def result_root(notebook: Notebook, profile: Profile, folders: Folders) -> Path | None:
    """The folder with a notebook's executed copy: the user's own, or else the one that comes with the package."""
    roots = (folders.out, BUNDLED)
    return next(
        (root for root in roots if (executed_folder(root, profile.name) / notebook.source.name).exists()),
        None,
    )


def verify(
    notebooks: Sequence[Notebook], profile: Profile, overrides: Sequence[Layer], folders: Folders
) -> Verification:
    """Nothing is trained. A claim that fails is a finding; only a disagreement is a problem."""
    verification, store = Verification(), Store(folders.store)
    for notebook in notebooks:
        experiment = profile.experiment(notebook, store, overrides) if notebook in profile.notebooks() else None
        verification.verdicts += (verdicts := _verdicts(notebook, experiment, profile))
        if not (experiment or notebook.is_summary):
            continue
        if (root := result_root(notebook, profile, folders)) is None:
            verification.unexecuted.append(notebook.id)
            continue
        path = executed_folder(root, profile.name) / notebook.source.name
        verification.checked.append(path)
        try:
            executed = Executed.read(path)
            if executed.results.profile != profile.name:
                problems = [f"was made with the profile {executed.results.profile}"]
            elif experiment:
                problems = list(_problems(executed, experiment, figures_folder(root, profile.name), verification))
                if not problems and not profile.is_demonstration and executed.results.verdicts != verdicts:
                    problems = ["shows other verdicts than the records give"]
            else:
                problems = list(_summary_problems(executed, path.parent))
            verification.problems += [f"{path} {problem}." for problem in problems]
        except EffdepthError as error:
            verification.problems.append(str(error))
    return verification
