"""A profile is a folder with a parameter file for each of its notebooks. With overrides, it gives experiments."""

import os
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from effdepth.errors import EffdepthError, suggestion
from effdepth.experiments.bound import Bound
from effdepth.experiments.catalogue import NOTEBOOKS, Notebook
from effdepth.experiments.delta2 import Delta2
from effdepth.experiments.experiment import Experiment
from effdepth.experiments.parameters.schema import Settings
from effdepth.experiments.parameters.sets import ParameterSet, combine
from effdepth.files import BUNDLED
from effdepth.store.runs import Store

BUILT_IN = ("quick", "cpu", "paper")
FOLDER_VARIABLE = "EFFDEPTH_PROFILE_FOLDER"  # how a kernel finds a profile that isn't built in


@dataclass(frozen=True)
class Profile:
    name: str
    folder: Path

    @classmethod
    def find(cls, text: str) -> "Profile":
        """A built-in profile by name, or one's own by its folder."""
        if (name := text.lower()) in BUILT_IN:
            return cls(name, BUNDLED / "parameters" / name)
        inherited = Path(os.environ.get(FOLDER_VARIABLE, ""))
        folder = (inherited if inherited.name == text else Path(text)).resolve()
        if not folder.is_dir():
            raise EffdepthError(f"There is no profile or folder {text!r}. {suggestion(text, BUILT_IN)}")
        if folder.name in BUILT_IN and folder != cls.find(folder.name).folder.resolve():
            raise EffdepthError(f"The folder {text} has a built-in profile's name. Rename it, so results don't mix.")
        return cls(folder.name, folder)

    @property
    def is_demonstration(self) -> bool:
        return self.name == "quick"

    def file(self, notebook: Notebook) -> Path:
        return self.folder / f"{notebook.name}.yaml"

    def notebooks(self) -> list[Notebook]:
        return [notebook for notebook in NOTEBOOKS.values() if notebook.experiment and self.file(notebook).exists()]

    def with_summaries(self) -> list[Notebook]:
        return [*self.notebooks(), *(notebook for notebook in NOTEBOOKS.values() if notebook.is_summary)]

    def parameters(self, notebook: Notebook) -> ParameterSet:
        parameters = ParameterSet.read(self.file(notebook)) if self.file(notebook).exists() else ParameterSet()
        parameters.require_effect(notebook.parameters, notebook.id)
        return parameters

    def values(self, notebook: Notebook, overrides: Sequence[ParameterSet] = ()) -> list[dict[str, Any]]:
        """The values that are set in each entry of a notebook's settings."""
        assert notebook.experiment
        entries = combine([self.parameters(notebook), *overrides], notebook.experiment.names)
        if not self.file(notebook).exists() and not all("architecture" in entry for entry in entries):
            others = " or ".join(name for name in BUILT_IN if Profile.find(name).file(notebook).exists())
            raise EffdepthError(f"The profile {self.name} has no parameters for {notebook.id}. Use --profile {others}.")
        return [entry for index, entry in enumerate(entries) if entry not in entries[:index]]

    def _ungraded(self, notebook: Notebook, store: Store, overrides: Sequence[ParameterSet] = ()) -> Experiment:
        assert notebook.experiment
        return notebook.experiment([Settings.of(entry) for entry in self.values(notebook, overrides)], store)

    def experiment(self, notebook: Notebook, store: Store, overrides: Sequence[ParameterSet] = ()) -> Experiment:
        experiment = self._ungraded(notebook, store, overrides)
        if paper := paper_experiment(notebook, store):
            experiment.grade_against(paper)
        if isinstance(experiment, Bound) and self.file(NOTEBOOKS["delta2"]).exists():
            experiment.delta2 = Delta2([Settings.of(entry) for entry in self.values(NOTEBOOKS["delta2"])], store)
        return experiment


def paper_experiment(notebook: Notebook, store: Store) -> Experiment | None:
    """The experiment at the paper's own settings, against which a grade is given, if it has one."""
    if notebook.compared_with is None and not notebook.is_papers:
        return None
    return Profile.find("paper")._ungraded(NOTEBOOKS[notebook.compared_with or notebook.id], store)
