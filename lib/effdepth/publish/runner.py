"""Executing notebooks with papermill. A result replaces an earlier one only once it is whole."""

import ast
import json
import logging
import os
import re
import tempfile
import time
from collections.abc import Callable, Iterable, Iterator, Mapping
from concurrent.futures import Future, ThreadPoolExecutor, wait
from itertools import groupby
from pathlib import Path
from typing import Any, TypeVar

import click
import nbformat
import papermill
from nbclient.exceptions import DeadKernelError

from effdepth.data.named import NAMED
from effdepth.errors import EffdepthError
from effdepth.experiments.catalogue import Notebook
from effdepth.experiments.profiles import FOLDER_VARIABLE, Profile
from effdepth.files import STAGE_VARIABLE, Folders, executed_folder, write_atomically, write_together
from effdepth.notebook.article import LEAD
from effdepth.notebook.markup import relink
from effdepth.publish.comparing import is_injected, seals
from effdepth.publish.kernels import kernel_manager, kill_kernels

Result = TypeVar("Result")
_KEPT = ("tags", "mystnb")  # of a cell's metadata. The second may have a picture's alt text.
logging.getLogger("papermill").setLevel(logging.CRITICAL)  # what goes wrong is reported from here


def _settled(outputs: list[nbformat.NotebookNode]) -> Iterator[nbformat.NotebookNode]:
    """What was printed in one piece, without progress bars."""
    for stream, group in groupby(outputs, lambda output: output.get("name")):
        if stream is None:
            yield from group
        else:
            text = re.sub(r"[^\n]*\r(?!\n)", "", "".join(output.text for output in group))
            if text := re.sub(r".*\d%\|.*\|.*\]\s*\n", "", text):
                yield nbformat.v4.new_output("stream", name=stream, text=text)


def _without_path(assignment: re.Match[str]) -> str:
    dataset = ast.literal_eval(assignment[2])
    return assignment[1] + json.dumps(dataset if dataset in NAMED else Path(dataset).resolve().name, ensure_ascii=False)


def _move_lead(cell: nbformat.NotebookNode, title: nbformat.NotebookNode) -> None:
    """A page's result goes under its title, so that no code comes between the two, wherever the notebook is shown."""
    for output in [each for each in cell.outputs if LEAD in each.get("metadata", ()) and title.cell_type == "markdown"]:
        title.source += f"\n\n{output.data['text/markdown']}"
        cell.outputs.remove(output)


def _tidy(executed: nbformat.NotebookNode, source: nbformat.NotebookNode, profile: Profile) -> None:
    """Drop times, paths and random ids, so that equal results are equal files, and links that lead nowhere."""
    neighbours = [notebook.name for notebook in profile.with_summaries()]
    executed.metadata = source.metadata
    for index, cell in enumerate(executed.cells):
        cell.id = f"cell-{index}"
        if cell.cell_type == "markdown":
            cell.source = relink(cell.source, neighbours)
        else:
            cell.outputs = list(_settled(cell.outputs))
            _move_lead(cell, executed.cells[0])
        cell.metadata = nbformat.from_dict({key: cell.metadata[key] for key in _KEPT if cell.metadata.get(key)})
        if is_injected(cell):  # of the path to a user's data, only its last part is for others to see
            cell.source = re.sub(r'(dataset"?(?: =|:) )("(?:[^"\\]|\\.)*")', _without_path, cell.source)
            cell.metadata["jupyter"] = {"source_hidden": True}


def execute_apart(
    notebook: Notebook, parameters: Mapping[str, Any], profile: Profile, folders: Folders, **variables: str
) -> tuple[nbformat.NotebookNode, dict[Path, bytes]]:
    """The executed notebook and the files that it made, by their places under `out`. None is written."""
    source = nbformat.read(notebook.source, as_version=4)
    with tempfile.TemporaryDirectory(prefix="effdepth-") as name:
        scratch, stage = Path(name), Path(name) / "stage"
        environment = {
            **os.environ,
            **folders.environment(),
            **variables,
            STAGE_VARIABLE: str(stage),
            FOLDER_VARIABLE: str(profile.folder),
        }
        try:
            executed = papermill.execute_notebook(
                source,
                None,
                {"profile": profile.name, **parameters},
                kernel_name="python3",
                progress_bar=False,
                kernel_manager_class=kernel_manager(environment, scratch),
            )
        except papermill.PapermillExecutionError as error:
            if error.ename == EffdepthError.__name__:
                raise EffdepthError(error.evalue) from None
            log = folders.out / "failed" / f"{notebook.name}.txt"
            write_atomically(log, re.sub(r"\x1b\[[\d;]*m", "", str(error)).encode())
            raise EffdepthError(
                f"{notebook.name} failed with {error.ename}: {error.evalue} The traceback is in {log}."
            ) from None
        except DeadKernelError:
            raise EffdepthError(
                f"The kernel of {notebook.name} died, perhaps for want of memory. Try fewer --jobs."
            ) from None
        # After sys.exit or an interruption papermill reports success, and only the counts tell.
        code = [cell for cell in executed.cells if cell.cell_type == "code"]
        has_error = any(output.output_type == "error" for cell in code for output in cell.outputs)
        if has_error or any(cell.execution_count is None for cell in code):
            raise EffdepthError(f"{notebook.name} stopped before its end, so its earlier result is kept.")
        _tidy(executed, source, profile)
        files = {file.relative_to(stage): file.read_bytes() for file in sorted(stage.rglob("*.*"))}
    pictures = {file.name: content for file, content in files.items() if file.suffix in (".png", ".pdf")}
    executed.metadata["sha256"] = seals(executed, pictures)
    return executed, files


def execute(
    notebook: Notebook, parameters: Mapping[str, Any], profile: Profile, folders: Folders, **variables: str
) -> Path:
    """Execute one notebook, and return where its executed copy is."""
    executed, made = execute_apart(notebook, parameters, profile, folders, **variables)
    target = executed_folder(folders.out, profile.name) / notebook.source.name
    files = {folders.out / name: content for name, content in made.items()}
    write_together(files | {target: (nbformat.writes(executed) + "\n").encode()})
    return target


def in_kernels(work: Callable[[Notebook], Result], notebooks: Iterable[Notebook], jobs: int) -> list[Result]:
    """The work on each notebook, `jobs` at a time. An interruption ends their kernels."""
    futures: list[Future[Result]] = []
    with ThreadPoolExecutor(jobs) as threads:
        try:
            futures.extend(threads.submit(work, each) for each in notebooks)
            while wait(futures, timeout=0.05).not_done:
                pass  # one long wait would sleep through a signal that another thread took
        except BaseException:
            threads.shutdown(wait=False, cancel_futures=True)
            while not all(future.done() for future in futures):  # a kernel may be just starting
                kill_kernels()
                time.sleep(0.1)
            raise
    return [future.result() for future in futures]


def execute_all(
    parameters: Mapping[Notebook, Mapping[str, Any]], profile: Profile, folders: Folders, jobs: int, **variables: str
) -> None:
    """Execute notebooks `jobs` at a time, and say where each is. One that fails doesn't stop the others."""

    def failure_of(notebook: Notebook) -> str:
        try:
            click.echo(f"Wrote {execute(notebook, parameters[notebook], profile, folders, **variables)}")
        except EffdepthError as error:
            return str(error)
        return ""

    if failures := [each for each in in_kernels(failure_of, parameters, jobs) if each]:
        raise EffdepthError("\n".join(dict.fromkeys(failures)))
