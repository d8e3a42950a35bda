"""What a command line asks for, checked before any work starts."""

from collections.abc import Sequence
from pathlib import Path

from effdepth.catalogue import Notebook, find_notebooks
from effdepth.errors import EffdepthError
from effdepth.experiments.experiment import Experiment
from effdepth.files import Folders
from effdepth.parameters.layers import Layer
from effdepth.profiles import Profile
from effdepth.store import Store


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
    ) -> None:
        self.folders = Folders.find(out, store, data)
        self.store = Store(self.folders.store)
        typed = [Layer.of(dict(pairs), "-p"), Layer.of({"device": device} if device else {}, "--device")]
        self.overrides = [*map(Layer.read, files), *typed]
        named = [layer.profile for layer in self.overrides if layer.profile]
        self.profile = Profile.find(profile or (named[-1] if named else "quick"))
        self.named = list(dict.fromkeys(notebook for text in notebooks for notebook in find_notebooks(text)))
        self.notebooks: list[Notebook] = self.named or self.profile.with_summaries()
        if not self.named and not self.profile.notebooks():
            raise EffdepthError(
                f"{self.profile.folder} has no parameter file named after a notebook. See `effdepth list`."
            )
        used = {"device"}.union(*(notebook.parameters for notebook in self.notebooks))
        if idle := sorted(typed[0].names - used):
            raise EffdepthError(
                f"-p: {idle[0]} has no effect on {', '.join(each.id for each in self.notebooks)}. Leave it out."
            )

    def experiments(self) -> dict[str, Experiment]:
        return {
            notebook.id: self.profile.experiment(notebook, self.store, self.overrides)
            for notebook in self.notebooks
            if notebook.experiment
        }
