"""Picking any images of a user's data by their positions, as a search needs to."""

from collections.abc import Callable
from itertools import chain
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn
from torch.utils.data import DataLoader, Dataset, IterableDataset, Subset

from effdepth.errors import EffdepthError
from effdepth.probes.batches import Inputs, Unpack, batches, rows, settled


def _held(data: Any, model: nn.Module, unpack: Unpack | None) -> tuple[Callable[[np.ndarray], Inputs], list[Any]]:
    """A stream can't be asked for an image, so it is held in memory."""
    parts = [(inputs.changed(_on_cpu, inputs.size), labels) for inputs, labels in batches(data, model, unpack)]
    try:
        columns = iter([torch.cat(each) for each in zip(*(inputs.values for inputs, _ in parts), strict=True)])
    except (RuntimeError, TypeError) as error:
        raise EffdepthError("The stream's batches differ in shape, so they can't be mixed. Pass a Dataset.") from error
    whole, device = parts[0][0].changed(lambda _: next(columns), 0), next(model.parameters()).device
    labels = [label for _, own in parts for label in own]
    return lambda places: whole.changed(lambda each: each[places].to(device), len(places)), labels


def _on_cpu(value: Any) -> Any:
    return value.cpu() if isinstance(value, Tensor) else value


def picker(data: Any, model: nn.Module, unpack: Unpack | None) -> tuple[Callable[[np.ndarray], Inputs], list[Any]]:
    """A function from some positions to those inputs, and the label at each position."""
    if not isinstance(data, Dataset | DataLoader):
        labels = [label for _, own in batches(data, model, unpack) for label in own]

        def from_pair(places: np.ndarray) -> Inputs:
            return next(batches(tuple(rows(each, places, len(labels)) for each in data), model, unpack))[0]

        return from_pair, labels
    loader = settled(data)
    if isinstance(loader.dataset, IterableDataset) or loader.batch_sampler is None:
        return _held(loader, model, unpack)
    indices = list(chain.from_iterable(loader.batch_sampler))

    def from_loader(places: np.ndarray) -> Inputs:
        """A position may come twice, and a loader's index wouldn't. So each gets a new one."""
        chosen = Subset(loader.dataset, [indices[place] for place in places])
        return next(batches(DataLoader(chosen, len(places), collate_fn=loader.collate_fn), model, unpack))[0]

    return from_loader, [label for _, own in batches(loader, model, unpack) for label in own]
