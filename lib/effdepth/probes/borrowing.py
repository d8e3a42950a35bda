"""Running a user's model, and leaving it and every random state as they were found."""

import random
import sys
from collections.abc import Iterator, Mapping
from contextlib import ExitStack, contextmanager
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn

from effdepth.errors import EffdepthError


def require_module(model: Any, name: str = "`model`") -> None:
    if not isinstance(model, nn.Module):
        raise EffdepthError(f"{name} must be a torch.nn.Module; got {type(model).__name__}.")


def _generators(loader: Any) -> Iterator[torch.Generator]:
    batch_sampler = getattr(loader, "batch_sampler", None)
    for owner in (loader, getattr(loader, "sampler", None), getattr(batch_sampler, "sampler", None)):
        if isinstance(generator := getattr(owner, "generator", None), torch.Generator):
            yield generator


@contextmanager
def borrowed(model: nn.Module, *data: Any) -> Iterator[None]:
    """Evaluation mode for a while, and uncompiled, since compiled code doesn't call hooks that are added later."""
    with ExitStack() as undo:
        undo.callback(random.setstate, random.getstate())
        undo.callback(np.random.set_state, np.random.get_state())
        undo.callback(torch.set_rng_state, torch.get_rng_state())
        if torch.cuda.is_initialized():
            undo.callback(torch.cuda.set_rng_state_all, torch.cuda.get_rng_state_all())
        if any(each.is_mps for each in model.parameters()):
            undo.callback(torch.mps.set_rng_state, torch.mps.get_rng_state())
        for generator in (generator for loader in data for generator in _generators(loader)):
            undo.callback(generator.set_state, generator.get_state())
        for module in model.modules():  # each gets its own mode back, frozen ones included
            undo.callback(setattr, module, "training", module.training)
        if "torch._dynamo" in sys.modules:  # without it nothing is compiled, and it takes seconds to load
            undo.enter_context(torch.compiler.set_stance("force_eager"))
        model.eval()
        yield


def logits_of(output: Any, purpose: str) -> Tensor:
    """The class scores in a model's output."""
    if isinstance(output, Mapping):
        output = output.get("logits")
    elif isinstance(output, tuple | list) and output:
        output = output[0]
    if not isinstance(output, Tensor) or output.ndim != 2 or output.shape[1] < 2:
        raise EffdepthError(f"{purpose} needs a model that returns logits of shape (N, classes).")
    return output


def require_indices(labels: Any, logits: Any, purpose: str) -> None:
    if not set(labels) <= set(range(logits.shape[1])):
        raise EffdepthError(f"{purpose} needs labels that index the logits, from 0 to {logits.shape[1] - 1}.")
