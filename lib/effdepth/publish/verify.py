"""Checking executed notebooks, their files and the README against the run records, and judging the claims anew."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

import nbformat
import pandas as pd

from effdepth.claims.verdicts import claims, not_run
from effdepth.engine.workers import cores
from effdepth.errors import EffdepthError
from effdepth.experiments import grades
from effdepth.experiments.catalogue import NOTEBOOKS, Notebook
from effdepth.experiments.experiment import Experiment
from effdepth.experiments.parameters.sets import ParameterSet, as_parameters
from effdepth.experiments.profiles import Profile
from effdepth.files import BUNDLED, Folders, executed_folder, figures_folder
from effdepth.notebook.article import PARTIAL_VARIABLE, REPLAY_VARIABLE
from effdepth.notebook.scraps import Executed
from effdepth.publish import readme
from effdepth.publish.comparing import differences, shows_its_parameters
from effdepth.publish.runner import execute_apart, in_kernels
from effdepth.store.runs import Store


@dataclass
class Checked:
    """One notebook's verdicts and tables as the records give them now, and where its executed copy disagrees."""

    notebook: Notebook
    verdicts: pd.DataFrame
    path: Path | None = None
    tables: dict[str, pd.DataFrame] = field(default_factory=dict)
    problems: list[str] = field(default_factory=list)


def result_root(notebook: Notebook, profile: Profile, folders: Folders) -> Path | None:
    """The folder with a notebook's executed copy: the user's own, or else the one that comes with the package."""
    roots = (folders.out, BUNDLED)
    return next((root for root in roots if (executed_folder(root, profile.name) / notebook.source.name).exists()), None)


def _orphans(notebook: Notebook, profile: Profile, folders: Folders) -> list[str]:
    """A result's files are no evidence without its notebook, and the package's copy must not answer for them."""
    listing = figures_folder(folders.out, profile.name) / f"{notebook.id}_runs.csv"
    if listing.exists() and result_root(notebook, profile, folders) != folders.out:
        return [f"{listing.parent} has files of {notebook.id}, but its executed notebook is missing. Run it again."]
    return []


def _not_run(notebook: Notebook, experiment: Experiment | None, profile: Profile) -> pd.DataFrame:
    ids, grade = [claim for claim, about in claims().items() if notebook.id in about["notebooks"]], "stand-in"
    if experiment is None:
        reason = f"The profile {profile.name} doesn't have this notebook."
    elif profile.is_demonstration:
        reason = "The quick profile is a demonstration, and gives no verdicts."
    else:
        reason = f"{len(experiment.missing()):,} of its runs are not recorded."
        grade = grades.worst([setting.grade for setting in experiment.settings])
    return not_run(ids, reason, grade).assign(notebook=notebook.id)


def obstacle_to(about: dict[str, Any], experiment: Experiment | None, profile: Profile) -> str | None:
    """Why an executed copy can't be compared with the records at all, if it can't."""
    if about["profile"] != profile.name:
        return f"was made with the profile {about['profile']}"
    if experiment is None:
        return None
    found, expected = about["parameters"], experiment.parameters()
    if len(found) != len(expected):
        return f"was made from other parameters: {len(found)} settings instead of {len(expected)}"
    pairs = zip(found, expected, strict=True)
    if changes := [f"{n} is {a[n]} instead of {b.get(n)}" for a, b in pairs for n in a if a[n] != b.get(n)]:
        return f"was made from other parameters: {'; '.join(dict.fromkeys(changes))}"
    if about.get("absent") and about["absent"] != len(experiment.absent):
        return "is a partial result, of other runs than those now recorded. Run it again"
    if missing := experiment.missing():
        return f"needs {len(missing)} runs that are not recorded, such as {missing[0].key}"
    return None


def _changed_sources(kept: Executed, store: Store, folder: Path) -> Iterator[str]:
    for key, digest in kept.frame("runs")[["key", "digest"]].to_numpy() if "runs" in kept.scraps else ():
        if (record := store.find(key)) and record.digest != digest:
            yield f"was made from other numbers than the record of run {key} ({record.spec.network}) now holds"
    for notebook_id, digest in kept.about.get("sources", {}).items():
        path = folder / NOTEBOOKS[notebook_id].source.name
        if not path.exists() or Executed.read(path).about["digest"] != digest:
            yield f"summarises an earlier result of {notebook_id}. Run the summaries again"


def _check(notebook: Notebook, profile: Profile, overrides: Sequence[ParameterSet], folders: Folders) -> Checked:
    store, root = Store(folders.store), result_root(notebook, profile, folders)
    is_given_some = notebook.experiment and root and any(each.names for each in overrides)
    has_parameters = notebook in profile.notebooks() or is_given_some
    path = executed_folder(root or folders.out, profile.name) / notebook.source.name
    try:
        kept = Executed.read(path) if root and (has_parameters or notebook.is_summary) else None
    except EffdepthError as error:
        return Checked(notebook, _not_run(notebook, None, profile), path, problems=[str(error)])
    is_partial = bool(kept and kept.about.get("absent"))
    experiment = profile.experiment(notebook, store, overrides, is_partial) if has_parameters else None
    checked, seen, obstacle = Checked(notebook, _not_run(notebook, experiment, profile)), [], None
    checked.problems += _orphans(notebook, profile, folders)
    if not (experiment or (notebook.is_summary and root)):
        return checked
    try:
        if kept:
            checked.path = path
            obstacle, seen = obstacle_to(kept.about, experiment, profile), kept.about.get("seen_unasked", [])
            checked.problems += [
                f"{path} {each}." for each in (*_changed_sources(kept, store, path.parent), obstacle) if each
            ]
        if experiment and experiment.missing():
            return checked
        parameters = as_parameters(profile.values(notebook, overrides)) if experiment else {}
        folders = replace(folders, out=root) if root and notebook.is_summary else folders
        variables = {REPLAY_VARIABLE: " ".join(seen), PARTIAL_VARIABLE: "yes" * is_partial}
        node, files = execute_apart(notebook, parameters, profile, folders, **variables)
        if root and not obstacle:
            checked.problems += [f"{path} {each}." for each in differences(path, root, node, files)]
            if not shows_its_parameters(nbformat.read(path, 4), profile.name, experiment):
                checked.problems.append(f"{path} shows other parameters than those that its results were made from.")
    except EffdepthError as error:
        checked.problems.append(str(error))
        return checked
    fresh = Executed.read(node)
    checked.problems += [
        f"The records no longer bear out this text of {notebook.name}: {text}" for text in fresh.about["contradicted"]
    ]
    if experiment and not profile.is_demonstration:
        checked.verdicts = fresh.frame("verdicts")
    checked.tables = {name: fresh.frame(each["scrap"]) for name, each in fresh.about.get("tables", {}).items()}
    return checked


def verify(
    notebooks: Sequence[Notebook], profile: Profile, overrides: Sequence[ParameterSet], folders: Folders
) -> tuple[list[Checked], list[str]]:
    """Each notebook's check, and all the problems. Nothing is trained. A claim that fails is no problem."""
    found = in_kernels(lambda each: _check(each, profile, overrides, folders), notebooks, min(cores(), 8))
    problems = [problem for each in found for problem in each.problems]
    if profile.name == readme.PROFILE and readme.PATH.exists() and set(notebooks) >= set(profile.notebooks()):
        problems += readme.problems()
    return found, problems
