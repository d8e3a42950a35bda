"""A profile is a folder with a parameter file for each of its notebooks. With overrides, it gives experiments."""

import os
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, cast

import yaml

from effdepth.errors import EffdepthError, suggestion
from effdepth.experiments.bound import Bound
from effdepth.experiments.catalogue import NOTEBOOKS, Notebook
from effdepth.experiments.delta2 import Delta2
from effdepth.experiments.experiment import Experiment
from effdepth.experiments.parameters.schema import Settings
from effdepth.experiments.parameters.sets import ParameterSet, combine
from effdepth.experiments.partial import Picked, recorded_part
from effdepth.files import BUNDLED
from effdepth.store.runs import Store

BUILT_IN = ("quick", "cpu", "gpu", "paper")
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

    def _graded(self, notebook: Notebook, experiment: Experiment) -> Experiment:
        if paper := paper_experiment(notebook, experiment.store):
            experiment.grade_against(paper)
        return experiment

    def experiment(
        self, notebook: Notebook, store: Store, overrides: Sequence[ParameterSet] = (), is_partial: bool = False
    ) -> Experiment:
        """With `is_partial`, it leaves out the runs that aren't recorded.

        A partial result of gpu keeps the stand-ins of cpu beside it, until it has enough runs. In the same way, cpu
        shows any runs of gpu that ship with the package.
        """
        asked = shown = self._ungraded(notebook, store, overrides)
        cpu, gpu = Profile.find("cpu"), Profile.find("gpu")
        is_pair = self in (cpu, gpu) and gpu.file(notebook).exists()
        is_pair = is_pair and asked.parameters() == self._ungraded(notebook, store).parameters()
        stand_ins = self._graded(notebook, cpu._ungraded(notebook, store)).settings if is_pair else []
        if is_pair and self == cpu:
            shown = recorded_part(gpu._ungraded(notebook, store), store.is_packaged, stand_ins)
        elif is_partial and asked.can_be_partial:
            shown = recorded_part(asked, store.find, stand_ins)
        shown.asked, shown.device = asked.settings, asked.device
        if isinstance(shown, Bound) and self.file(NOTEBOOKS["delta2"]).exists():
            shown.delta2 = cast(Delta2, self.experiment(NOTEBOOKS["delta2"], store))
        return self._graded(notebook, shown)

    def first_runs(self, experiments: Mapping[str, Experiment]) -> list[Picked]:
        """The runs of these notebooks that the gpu profile trains ahead of the others."""
        order = yaml.safe_load((self.folder / "order.yaml").read_bytes()) if self.name == "gpu" else []
        return [Picked(experiments[name], **entry) for entry in order if (name := entry.pop("notebook")) in experiments]


def paper_experiment(notebook: Notebook, store: Store) -> Experiment | None:
    """The experiment at the paper's own settings, against which a grade is given, if it has one."""
    if notebook.compared_with is None and not notebook.is_papers:
        return None
    return Profile.find("paper")._ungraded(NOTEBOOKS[notebook.compared_with or notebook.id], store)
