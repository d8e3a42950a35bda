"""What a command line asks for, checked before any work starts."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

import click

from effdepth.data.sources import source_of
from effdepth.engine.train import Resources
from effdepth.errors import EffdepthError
from effdepth.experiments.catalogue import Notebook, find_notebooks
from effdepth.experiments.experiment import Experiment
from effdepth.experiments.parameters.sets import ParameterSet, combine
from effdepth.experiments.profiles import Profile
from effdepth.files import Folders
from effdepth.spec import Spec
from effdepth.store.runs import Store


class Request:
    def __init__(
        self,
        notebooks: Sequence[str] = (),
        profile: str | None = None,
        pairs: Sequence[tuple[str, str]] = (),
        files: Sequence[Path] = (),
        device: str | None = None,
        out: Path | None = None,
        store: Path | None = None,
        data: Path | None = None,
        default_profile: str = "quick",
        **resources: Any,
    ) -> None:
        self.resources = Resources(**resources)
        self.folders = Folders.find(out, store, data)
        self.store = Store(self.folders.store)
        typed = [ParameterSet.of(pairs, "-p"), ParameterSet.of({"device": device} if device else {}, "--device")]
        if device and "device" in typed[0].values:
            raise EffdepthError("device is given twice, by --device and by -p. Leave one out.")
        self.overrides = [*map(ParameterSet.read, files), *typed]
        named = [parameters.profile for parameters in self.overrides if parameters.profile]
        self.profile = Profile.find(profile or (named[-1] if named else default_profile))
        self.named = list(dict.fromkeys(notebook for text in notebooks for notebook in find_notebooks(text)))
        self.notebooks: list[Notebook] = self.named or self.profile.with_summaries()
        if not self.named and not self.profile.notebooks():
            raise EffdepthError(
                f"{self.profile.folder} has no parameter file named after a notebook. See `effdepth list`."
            )
        used = {name for notebook in self.notebooks for name in notebook.parameters}
        for parameters in self.overrides:
            parameters.require_effect(used, ", ".join(each.id for each in self.notebooks))

    def experiments(self) -> dict[str, Experiment]:
        """Making them reads any data set of the user's own, so this says what was read."""
        experiments = {
            notebook.id: self.profile.experiment(notebook, self.store, self.overrides)
            for notebook in self.notebooks
            if notebook.experiment
        }
        for account in dict.fromkeys(account for each in experiments.values() for account in each.accounts):
            click.echo(account, err=True)
        return experiments

    @property
    def values(self) -> dict[str, Any]:
        """The device, the data set and the architecture, where they were asked for."""
        return combine(self.overrides, frozenset({"device", "dataset", "architecture"}))[0]

    def spec(self, key: str) -> Spec:
        """The run with this key: a recorded one, a begun one, or one that the notebooks asked for need."""
        if record := self.store.find(key):
            return record.spec
        if checkpoint := self.store.checkpoint(key):
            return checkpoint.progress.spec
        for experiment in self.experiments().values():
            for spec in experiment.specs():
                if spec.key == key:
                    return spec
        raise EffdepthError(
            f"No run has the key {key!r}. `effdepth runs` lists the keys. For a run that isn't recorded, "
            "give the profile and parameters that need it too."
        )

    def dataset_of(self, spec: Spec) -> str:
        return source_of(spec, self.values.get("dataset"), "-p dataset PATH")
