"""The notebooks: what each reproduces, and with which experiment."""

import json
import os
import re
import sys
from dataclasses import dataclass
from pathlib import Path

from effdepth.errors import EffdepthError, suggestion
from effdepth.experiments.bound import Bound
from effdepth.experiments.delta2 import Delta2
from effdepth.experiments.experiment import Experiment
from effdepth.experiments.rivals import Rivals
from effdepth.experiments.searches import Searches
from effdepth.experiments.sweep import Sweep
from effdepth.experiments.uniformity import Uniformity
from effdepth.files import BUNDLED, executed_folder

FOLDER_VARIABLE = "EFFDEPTH_NOTEBOOK_FOLDER"  # its notebooks take the place of the package's own
_EXPERIMENTS: dict[str, type[Experiment]] = {
    "sweep": Sweep,
    "uniformity": Uniformity,
    "bound": Bound,
    "delta2": Delta2,
    "rivals": Rivals,
    "searches": Searches,
}


@dataclass(frozen=True)
class Notebook:
    id: str
    topic: str
    title: str
    experiment: type[Experiment] | None = None
    compared_with: str | None = None  # where the paper has no such item: the one whose settings are the yardstick
    folder: Path | None = None

    @property
    def name(self) -> str:
        return "_".join(filter(None, (self.id, self.topic)))

    @property
    def source(self) -> Path:
        return (self.folder or BUNDLED / "notebooks") / f"{self.name}.ipynb"

    @property
    def parameters(self) -> frozenset[str]:
        """The names that have an effect on it."""
        return self.experiment.names if self.experiment else frozenset({"dataset"} if self.id == "tutorial" else ())

    @property
    def is_summary(self) -> bool:
        return self.id.startswith("summary")

    @property
    def is_papers(self) -> bool:
        return self.item not in ("Beyond the paper", "Summary")

    @property
    def label(self) -> str:
        return self.item if self.is_papers else self.title

    @property
    def item(self) -> str:
        if match := re.fullmatch(r"(fig|table)0?(\d+)", self.id):
            return f"{'Figure' if match[1] == 'fig' else 'Table'} {match[2]}"
        return "Section 4.2" if self.id == "delta2" else "Summary" if self.is_summary else "Beyond the paper"


def _read(path: Path) -> Notebook | None:
    """A notebook says what it is in its metadata, under `effdepth`. Any other file is no part of the package."""
    try:
        about = json.loads(path.read_bytes())["metadata"]["effdepth"]
    except (OSError, ValueError, KeyError, TypeError):
        return None
    try:
        if not path.stem.startswith(about["id"]):
            return None  # a copy under another name, which still has the original's metadata
        topic = path.stem.removeprefix(about["id"]).removeprefix("_")
        experiment = _EXPERIMENTS[about["experiment"]] if "experiment" in about else None
        return Notebook(about["id"], topic, about["title"], experiment, about.get("compared_with"), path.parent)
    except (KeyError, TypeError):
        kinds = ", ".join(_EXPERIMENTS)
        print(f"{path.name} is left out: it needs an id, a title and an experiment from {kinds}.", file=sys.stderr)
        return None


def _place(notebook: Notebook) -> tuple[int, bool, str]:
    kind = ["Figure", "Table", "Section", "Beyond", "Summary"].index(notebook.item.split()[0])
    return kind, notebook.experiment is None, notebook.id


def _standing(path: Path) -> tuple[int, int]:
    """An original has parameter files and an executed copy by its name, which a copy of it lacks."""
    places = [
        *(folder / f"{path.stem}.yaml" for folder in (BUNDLED / "parameters").glob("*/")),
        executed_folder(BUNDLED, "cpu") / path.name,
    ]
    return sum(map(Path.exists, places)), -len(path.name)


def _find_all() -> dict[str, Notebook]:
    """Of two with one id, the original is taken."""
    paths = sorted((BUNDLED / "notebooks").glob("*.ipynb"), key=_standing)
    paths += Path(os.environ[FOLDER_VARIABLE]).glob("*.ipynb") if FOLDER_VARIABLE in os.environ else ()
    found = {notebook.id: notebook for notebook in map(_read, paths) if notebook}
    return {notebook.id: notebook for notebook in sorted(found.values(), key=_place)}


NOTEBOOKS = _find_all()


def _squeeze(text: str) -> str:
    text = re.sub(r"[^a-z0-9]", "", Path(text).name.lower().removesuffix(".ipynb"))
    return re.sub(r"^(?:fig|figure)0*(?=\d)", "fig", re.sub(r"^(?:tab|table)0*(?=\d)", "table", text))


def find_notebooks(text: str) -> list[Notebook]:
    """`fig1`, `Fig01` and `figure-1` all find Figure 1. `summary` finds every summary."""
    wanted = _squeeze(text)
    found = [
        notebook
        for notebook in NOTEBOOKS.values()
        if wanted in (_squeeze(notebook.id), _squeeze(notebook.name), notebook.name.partition("_")[0])
    ]
    if not found:
        raise EffdepthError(f"There is no notebook {text!r}. {suggestion(text, NOTEBOOKS)}")
    return found
