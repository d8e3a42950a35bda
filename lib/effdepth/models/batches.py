"""Feeding a user's data to a user's model, and leaving the model as it was found."""

from collections.abc import Iterator
from contextlib import contextmanager
from itertools import chain
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn
from torch.utils.data import DataLoader, Dataset

from effdepth.errors import EffdepthError

BATCH = 256


@contextmanager
def evaluating(model: nn.Module) -> Iterator[None]:
    """Evaluation mode for a while. Each submodule then gets its own mode back, frozen ones included."""
    modes = [(module, module.training) for module in model.modules()]
    try:
        model.eval()
        yield
    finally:
        for module, training in modes:
            module.training = training


def _pairs(data: Any) -> Iterator[Any]:
    if isinstance(data, DataLoader):
        return iter(data)
    if isinstance(data, Dataset):
        return iter(DataLoader(data, BATCH))
    if not (isinstance(data, tuple | list) and len(data) == 2):
        raise EffdepthError(
            f"Data must be an (inputs, labels) pair, a Dataset or a DataLoader; got {type(data).__name__}."
        )
    inputs, labels = data
    if len(inputs) != len(labels):
        raise EffdepthError(f"There are {len(inputs)} inputs but {len(labels)} labels.")
    return ((inputs[at : at + BATCH], labels[at : at + BATCH]) for at in range(0, len(labels), BATCH))


def batches(data: Any, model: nn.Module) -> Iterator[tuple[Tensor, list[Any]]]:
    """One pass: copies of the inputs, on the model's device and in its precision, and their labels."""
    like = next((each for each in chain(model.parameters(), model.buffers()) if each.is_floating_point()), None)
    empty = True
    for batch in _pairs(data):
        if not isinstance(batch, tuple | list) or len(batch) < 2:
            raise EffdepthError("Each item of the data must be an (input, label) pair.")
        inputs = batch[0].detach().clone() if isinstance(batch[0], Tensor) else torch.tensor(np.array(batch[0]))
        if like is not None:
            inputs = inputs.to(like.device, like.dtype if inputs.is_floating_point() else None)
        labels = np.array(batch[1].tolist() if isinstance(batch[1], Tensor) else batch[1])
        if labels.size != len(inputs):
            raise EffdepthError("Each input needs one class label. For one-hot labels, pass labels.argmax(1).")
        if labels.dtype.kind == "f" and (labels % 1 != 0).any():
            raise EffdepthError("Labels must name classes, but some are fractions or NaN.")
        empty = False
        yield inputs, labels.ravel().tolist()
    if empty:
        raise EffdepthError("The data is empty.")
