"""The report: a profile's executed notebooks and the manual, as one site that Sphinx builds."""

import shutil
import tempfile
from collections.abc import Collection, Iterator, Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any
from urllib.parse import unquote

import nbformat
from sphinx.application import Sphinx
from sphinx.util.docutils import docutils_namespace, patch_docutils

from effdepth.errors import EffdepthError
from effdepth.experiments.catalogue import NOTEBOOKS, Notebook
from effdepth.experiments.frames import settings_of
from effdepth.experiments.listing import in_reading_order
from effdepth.experiments.profiles import Profile
from effdepth.files import BUNDLED, Folders, executed_folder, figures_folder, write_atomically, write_together
from effdepth.notebook.markup import escape, heading
from effdepth.notebook.scraps import Executed
from effdepth.publish.runner import execute
from effdepth.publish.site.pages import FILE, as_myst, as_page
from effdepth.publish.verify import result_root
from effdepth.store.runs import Store

_SITE, _FINDINGS, _TUTORIAL = Path(__file__).with_name("site"), NOTEBOOKS["summary_findings"], NOTEBOOKS["tutorial"]
_ALWAYS = (_FINDINGS, NOTEBOOKS["summary_verdicts"])  # the front page, and the list of notebooks
_MANUAL = "glossary commands parameters data api witnesses differences store clusters speed extending development"


def _with_fresh_summaries(executed: dict[Notebook, Path], profile: Profile, folders: Folders) -> dict[Notebook, Path]:
    """Summaries that are missing, or are of other results than those in the report, are executed into `folders.out`."""
    results = {each: path for each, path in executed.items() if each.experiment}
    digests = {each.id: Executed.read(path).about["digest"] for each, path in results.items()}
    summaries = [each for each in NOTEBOOKS.values() if each.is_summary and (each in executed or each in _ALWAYS)]
    stale = [
        each for each in summaries if each not in executed or Executed.read(executed[each]).about["sources"] != digests
    ]
    for path in results.values() if stale else ():
        write_atomically(executed_folder(folders.out, profile.name) / path.name, path.read_bytes())
    return executed | {each: execute(each, {}, profile, folders) for each in stale}


def _runs(path: Path, store: Store) -> Iterator[dict[str, Any]]:
    """Each run of an executed notebook, with its record if that is still the one that the notebook read."""
    for run in in_reading_order(Executed.read(path).frame("runs").drop_duplicates("key")).to_dict("records"):
        if (record := store.find(run["key"])) and record.digest == run["digest"]:
            settings = {name: value for name, value in settings_of(record.spec).items() if value not in (None, "")}
            logs = record.ending.log10_bounds if record.ending else {}
            norm_bounds = {heading(name): value for name, value in logs.items() if value is not None}
            run |= {"record": record, "settings": settings, "norm_bounds": norm_bounds}
        yield run


def _contents(executed: Mapping[Notebook, Path]) -> str:
    parts = {
        "Summaries": [each.name for each in executed if each.is_summary],
        "The paper's results": [each.name for each in executed if each.is_papers],
        "Beyond the paper": [each.name for each in executed if not (each.is_papers or each.is_summary)],
        "Manual": [*(f"docs/{name}" for name in _MANUAL.split()), "CHANGELOG"],
    }
    trees = (["```{toctree}", ":hidden:", f":caption: {caption}", *names, "```"] for caption, names in parts.items())
    return "\n".join(line for tree in trees for line in tree)


def _write_manual(pages: list[str], profile: Profile, folder: Path) -> None:
    """It links to the shipped notebooks, which another profile's site doesn't have, but for the tutorial."""
    shipped = f"../{executed_folder(Path(), 'cpu').as_posix()}/"
    present = [f"../{page}" for page in (pages if profile.name == "cpu" else [_TUTORIAL.name])]
    shutil.copytree(BUNDLED / "parameters", folder / "parameters")
    for name in ("CHANGELOG.md", *(f"docs/{name}.md" for name in _MANUAL.split())):
        text = (BUNDLED / name).read_text("utf-8").replace(shipped, "../")
        write_atomically(folder / name, as_myst(text, present).encode())


def _write_notebooks(executed: Mapping[Notebook, Path], profile: Profile, folder: Path) -> None:
    present = [each.name for each in executed]
    for path in (path for notebook, path in executed.items() if notebook.experiment):
        for name in FILE.findall(path.read_text("utf-8")):
            file = figures_folder(path.parents[3], profile.name) / Path(unquote(name)).name
            if file.is_file() and not file.is_symlink():
                write_atomically(folder / "files" / file.name, file.read_bytes())
                present.append(name)
    for notebook, path in executed.items():
        page = as_page(nbformat.read(path, 4), escape(notebook.title), present, is_open=notebook == _TUTORIAL)
        nbformat.write(page, folder / path.name)
    front = nbformat.read(executed[_FINDINGS], 4)
    front.cells = [cell for cell in front.cells if "front" in cell.metadata.get("tags", ())]
    index = as_page(front, "What holds, and what doesn't", present, is_open=False)
    index.cells.append(nbformat.v4.new_markdown_cell(_contents(executed)))
    nbformat.write(index, folder / "index.ipynb")


def _remove_others(site: Path, files: Collection[Path]) -> None:
    """No page of an earlier result may stay. A hidden file at the top, such as .git, is the user's own."""
    for top in (each for each in site.iterdir() if not each.name.startswith(".")):
        for path in sorted([top, *(() if top.is_symlink() else top.rglob("*"))], reverse=True):
            if path.is_symlink() or (path.is_file() and path not in files):
                path.unlink()
            elif path.is_dir() and not any(path.iterdir()):
                path.rmdir()


def write_report(profile: Profile, folders: Folders) -> Path:
    """A page for each executed notebook, the user's own or else the package's. Returns the path of the index."""
    roots = {each: result_root(each, profile, folders) for each in NOTEBOOKS.values()}
    executed = {each: executed_folder(root, profile.name) / each.source.name for each, root in roots.items() if root}
    if not any(each.experiment for each in executed):
        raise EffdepthError(f"No notebook of the profile {profile.name} is executed yet. `effdepth run` executes them.")
    executed.setdefault(_TUTORIAL, executed_folder(BUNDLED, "cpu") / _TUTORIAL.source.name)
    store, target = Store(folders.store), folders.out / "report" / profile.name
    with tempfile.TemporaryDirectory(prefix="effdepth-") as name:
        source, built = Path(name, "source"), Path(name, "built")
        executed = _with_fresh_summaries(executed, profile, replace(folders, out=Path(name)))
        pages = [each.name for each in executed]
        _write_manual(pages, profile, source)
        _write_notebooks(executed, profile, source)
        runs = {each.name: list(_runs(path, store)) for each, path in executed.items() if each.experiment}
        settings = {"runs": runs, "html_context": {"notebooks": pages, "with_runs": list(runs)}}
        with patch_docutils(_SITE), docutils_namespace():
            Sphinx(source, _SITE, built, Path(name, "cache"), "html", settings, status=None).build()
        files = {target / file.relative_to(built): file for file in built.rglob("*") if file.is_file()}
        files |= {target / "files" / path.name: path for path in executed.values()}
        write_together({place: file.read_bytes() for place, file in files.items()})
    _remove_others(target, files)
    return target / "index.html"
