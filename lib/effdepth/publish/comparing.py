"""Where an executed notebook and its files differ from a fresh execution."""

import ast
import base64
import hashlib
import json
import math
import re
from collections.abc import Iterator, Mapping
from itertools import zip_longest
from pathlib import Path
from typing import Any

import nbformat

from effdepth.experiments.experiment import Experiment
from effdepth.experiments.parameters.schema import Settings
from effdepth.files import figures_folder
from effdepth.notebook.markup import relink
from effdepth.notebook.scraps import Executed

_DECIMAL = re.compile(r"(\d+\.\d+(?:e[-+]?\d+)?)")
_LAST_DIGIT = 2e-5  # of the six in a file. What is shown has four at most, so any change to it is larger.


def first_difference(found: str, expected: str) -> str | None:
    """Where two texts part by more than rounding, if they do."""
    lines = zip_longest(found.splitlines(), expected.splitlines(), fillvalue="")
    for number, (theirs, ours) in enumerate(lines, 1):
        parts = zip_longest(_DECIMAL.split(theirs), _DECIMAL.split(ours), fillvalue="")
        if not all(a == b or (i % 2 and a and b and _is_close(a, b)) for i, (a, b) in enumerate(parts)):
            start = max(0, next(i for i, (a, b) in enumerate(zip_longest(theirs, ours)) if a != b) - 30)
            shown, right = theirs[start : start + 70], ours[start : start + 70]
            return f"line {number} has {shown!r}, and the records give {right!r}"
    return None


def _is_close(one: str, other: str) -> bool:
    return math.isclose(float(one), float(other), rel_tol=_LAST_DIGIT)


def _forms(output: nbformat.NotebookNode, executed: Executed) -> Iterator[str]:
    """An output, in each form in which it may be shown or read. A glued frame is Parquet, whose bytes vary."""
    data: Mapping[str, Any] = output.get("data", {"text/plain": output.get("text", "")})
    for kind, value in sorted(data.items()):
        if kind.startswith("application/scrapbook") and value["encoder"] == "pandas":
            yield executed.frame(value["name"]).to_csv(float_format="%.9g")
        elif kind.startswith("application/scrapbook"):
            yield json.dumps({name: each for name, each in value["data"].items() if name != "digest"}, sort_keys=True)
        elif kind == "image/png":
            yield "(a picture)"
        elif kind != "text/plain" or len(data) == 1:
            yield str(value)


def is_injected(cell: nbformat.NotebookNode) -> bool:
    return "injected-parameters" in cell.metadata.get("tags", ())


def seals(notebook: nbformat.NotebookNode, pictures: Mapping[str, bytes]) -> dict[str, str]:
    """Sums of what no fresh execution repeats exactly, such as pictures and warnings. A notebook keeps its own."""
    cells = [(cell.cell_type, cell.source, cell.metadata.get("tags"), cell.get("outputs")) for cell in notebook.cells]
    parts = {"cells": json.dumps(cells, sort_keys=True).encode(), **pictures}
    return {name: hashlib.sha256(content).hexdigest()[:20] for name, content in parts.items()}


def _broken_seals(notebook: nbformat.NotebookNode, root: Path) -> Iterator[str]:
    about = Executed.read(notebook).about
    folder = figures_folder(root, about["profile"])
    files = [folder / f"{name}.{ending}" for name in about.get("figures", ()) for ending in ("png", "pdf")]
    yield from (f"has lost its file {file}" for file in files if not file.exists())
    found = seals(notebook, {file.name: file.read_bytes() for file in files if file.exists()})
    for name in (name for name, seal in found.items() if notebook.metadata.get("sha256", {}).get(name) != seal):
        edited = "was edited after `effdepth run` wrote it"
        yield edited if name == "cells" else f"has a file {folder / name} that was edited"


def shows_its_parameters(notebook: nbformat.NotebookNode, profile: str, experiment: Experiment | None) -> bool:
    """Whether the cell that papermill added has the values from which the results are made, on whichever device."""
    try:
        (cell,) = filter(is_injected, notebook.cells)
        lines: list[Any] = ast.parse(cell.source).body
        given = {line.targets[0].id: ast.literal_eval(line.value) for line in lines}
        stated, entries = given.pop("profile"), given.pop("settings", [])
        for entry, setting in zip(entries, experiment.asked if experiment else (), strict=True):
            values = given | entry | {"device": setting.values.device}
            if values.pop("dataset") not in (setting.facts.name, setting.facts.title):
                return False
            if Settings.of(values | {"dataset": setting.values.dataset}) != setting.values:
                return False
    except (SyntaxError, ValueError, LookupError, AttributeError, TypeError):
        return False
    return stated == profile and bool(entries or not given)


def _cells(notebook: nbformat.NotebookNode) -> Iterator[tuple[int, str, str]]:
    executed = Executed.read(notebook)
    for number, cell in enumerate(notebook.cells, 1):
        if not is_injected(cell) or cell.get("outputs"):
            shown = (output for output in cell.get("outputs", ()) if output.get("name") != "stderr")
            source = f"{cell.cell_type} {relink(cell.source, ())}"
            yield number, source, "\n".join(form for each in shown for form in _forms(each, executed))


def differences(path: Path, root: Path, fresh: nbformat.NotebookNode, files: Mapping[Path, bytes]) -> Iterator[str]:
    """For the executed copy at `path`, whose files are under `root`. `files` are the fresh execution's."""
    kept, made = list(_cells(notebook := nbformat.read(path, 4))), list(_cells(fresh))
    yield from _broken_seals(notebook, root)
    if len(kept) != len(made):
        yield "has other cells than its source. Run it again"
        return
    for (number, source, shown), (_, true_source, expected) in zip(kept, made, strict=True):
        if source != true_source:
            yield f"has other text in cell {number} than its source"
        if difference := first_difference(shown, expected):
            yield f"disagrees with the records in cell {number}: {difference}"
    for name, content in files.items():
        if not (file := root / name).exists():
            yield f"has lost its file {file}"
        elif difference := first_difference(file.read_text("utf-8", "replace"), content.decode()):
            yield f"has a file {file} that disagrees with the records: {difference}"
    executed = Executed.read(notebook)
    for name in executed.about.get("figures", ()):
        file = figures_folder(root, executed.about["profile"]) / f"{name}.png"
        if file.exists() and file.read_bytes() != base64.b64decode(executed.view(f"{name}.png", "image/png")):
            yield f"shows another picture than its file {file}"
