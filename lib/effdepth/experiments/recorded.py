"""From Python to the recorded runs: their table, their trained networks and their data."""

import warnings
from collections.abc import Mapping
from pathlib import Path
from typing import TYPE_CHECKING, Any

import pandas as pd

from effdepth.data import sampling, sources
from effdepth.errors import EffdepthError
from effdepth.experiments.catalogue import find_notebooks
from effdepth.experiments.frames import layer_frame
from effdepth.experiments.listing import all_run_rows
from effdepth.experiments.parameters.sets import ParameterSet
from effdepth.experiments.profiles import Profile
from effdepth.files import Folders
from effdepth.models.own import admit, is_own, source_of
from effdepth.store.record import Record
from effdepth.store.runs import Store

if TYPE_CHECKING:
    from torch import Tensor, nn

Folder = str | Path | None
Parameters = Folder | Mapping[str, Any]


def _store(folder: Folder) -> Store:
    return Store(Folders.find(store=Path(folder) if folder else None).store)


def _record(key: str, store: Store) -> Record:
    if not isinstance(key, str) or (record := store.find(key)) is None:
        raise EffdepthError(
            f"No run in the package or in {store.root} has the key {key!r}. `effdepth runs` lists them."
        )
    return record


def runs(
    notebook: str | None = None, profile: str | None = None, *, store: Folder = None, parameters: Parameters = None
) -> pd.DataFrame:
    """A row for each run behind a notebook, such as "table2", or behind all of a profile's, by default "cpu".

    `parameters` is a file or a dict, as -f gives. With `store` and no notebook, that store's own runs are listed too.
    """
    if isinstance(parameters, Mapping):
        overrides = ParameterSet.of(parameters, "`parameters`")
    else:
        overrides = ParameterSet.read(Path(parameters)) if parameters else ParameterSet()
    found, kept = Profile.find(str(profile or overrides.profile or "cpu")), _store(store)
    notebooks = found.notebooks() if notebook is None else find_notebooks(str(notebook))
    overrides.require_effect({name for each in notebooks for name in each.parameters}, notebook or found.name)
    experiments = {each.id: found.experiment(each, kept, [overrides]) for each in notebooks if each.experiment}
    return all_run_rows(experiments, kept.records() if store and notebook is None else ())


def layers(
    notebook: str | None = None, profile: str | None = None, *, store: Folder = None, parameters: Parameters = None
) -> pd.DataFrame:
    """A row for each measured epoch and layer of the recorded runs that `runs` lists."""
    return layer_frame(runs(notebook, profile, store=store, parameters=parameters), _store(store))


def load(key: str, *, store: Folder = None, architecture: str | None = None) -> "nn.Module":
    """A witness, or the network of a run that was trained with --keep-weights, on the CPU and in evaluation mode.

    A network of the user's own needs its `architecture`, as "module:function", since a record never causes an import.
    """
    import torch

    from effdepth.engine.training.plain import restore

    own = _store(store)
    record = _record(key, own)
    if record.status != "finished":
        raise EffdepthError(f"Run {key} {'was stopped early' if record.ending else 'diverged'}, so it has no weights.")
    if record.spec.rival:
        raise EffdepthError(f"Run {key} is of the rival method {record.spec.rival}, whose weights are never kept.")
    if record.spec.is_search and not record.is_witness:
        raise EffdepthError(f"The search {key} found no witness, so it has no weights.")
    if is_own(record.spec.architecture) and architecture == record.spec.architecture.partition("@")[0]:
        admit(source_of(record.spec.architecture))
    if (weights := own.weights(key)) is None:
        raise EffdepthError(
            f"The weights of run {key} were not kept{', or are only in a checkout' if own.is_packaged(key) else ''}. "
            f"Get them with: effdepth train --key {key} --retrain --keep-weights"
        )
    if not weights.are_those_of(record):
        warnings.warn(
            f"These weights are from a later training of run {key}, which rounding led elsewhere. "
            "They give that replicate's values, and not the record's.",
            stacklevel=2,
        )
    return restore(record.spec, {name: torch.tensor(array) for name, array in weights.tensors.items()}).eval()


def load_data(
    key: str, *, store: Folder = None, data: Folder = None, dataset: Folder = None
) -> tuple[tuple["Tensor", "Tensor"], tuple["Tensor", "Tensor"]]:
    """A run's training and test sets, as (inputs, labels): standardised, unaugmented, and with its random labels.

    `data` is the folder of the standard data sets, and `dataset` the path of one's own.
    """
    import torch

    from effdepth.engine.training.inputs import DeviceData

    spec = _record(key, _store(store)).spec
    source = sources.source_of(spec, str(dataset) if dataset else None, "dataset=PATH")
    images = DeviceData(sources.load(source, Folders.find(data=Path(data) if data else None).data), torch.device("cpu"))
    indices, labels = map(torch.tensor, sampling.training_set(spec, images.train_labels))
    test = images.inputs(images.test, torch.arange(len(images.test))), torch.tensor(images.test_labels)
    return (images.inputs(images.train, indices), labels), test
