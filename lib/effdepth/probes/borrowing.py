"""Running a user's model, and leaving it and every random state as they were found."""

import random
import sys
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn.parameter import is_lazy

from effdepth.errors import EffdepthError
from effdepth.probes.loaders import samplers_of


def require_module(model: Any, name: str = "`model`") -> None:
    if not isinstance(model, nn.Module):
        raise EffdepthError(f"{name} must be a torch.nn.Module; got {type(model).__name__}.")


def _generators(loader: Any) -> Iterator[torch.Generator]:
    for owner in (loader, *samplers_of(loader)):
        if isinstance(generator := getattr(owner, "generator", None), torch.Generator):
            yield generator


@contextmanager
def random_states_kept() -> Iterator[None]:
    with ExitStack() as undo:
        undo.callback(random.setstate, random.getstate())
        undo.callback(np.random.set_state, np.random.get_state())
        undo.callback(torch.set_rng_state, torch.get_rng_state())
        if torch.cuda.is_initialized():
            undo.callback(torch.cuda.set_rng_state_all, torch.cuda.get_rng_state_all())
        yield


def _restore_modes(modes: dict[nn.Module, bool]) -> None:
    """By `train`, from the top down, since that may do more than set a flag. Frozen parts get their own modes back."""
    for module, was_training in modes.items():
        if module.training != was_training:
            module.train(was_training)
            module.training = was_training


def _may_change(model: nn.Module) -> Iterator[Tensor]:
    """The tensors that evaluation can change.

    Buffers do in a model that is being prepared for quantisation. Weights do where a module has its own `train`, as
    when it folds an adapter into them, and in an embedding that limits its norms.
    """
    yield from model.buffers()
    for module in model.modules():
        has_own_modes = type(module).train is not nn.Module.train or type(module).eval is not nn.Module.eval
        is_switched = has_own_modes and any(part.training for part in module.modules())
        if is_switched or getattr(module, "max_norm", None):
            yield from module.parameters()


def _restore_tensors(copies: dict[Tensor, Tensor]) -> None:
    for tensor, before in copies.items():
        if not torch.equal(tensor.detach().cpu(), before):
            tensor.data = before.to(tensor.device)


@contextmanager
def borrowed(model: nn.Module, *data: Any) -> Iterator[None]:
    """Evaluation mode for a while, and uncompiled, since compiled code doesn't call hooks that are added later."""
    with random_states_kept(), ExitStack() as undo:
        if any(each.is_mps for each in model.parameters()):
            undo.callback(torch.mps.set_rng_state, torch.mps.get_rng_state())
        for generator in (generator for loader in data for generator in _generators(loader)):
            undo.callback(generator.set_state, generator.get_state())
        dense = (each for each in set(_may_change(model)) if each.layout == torch.strided and not is_lazy(each))
        undo.callback(_restore_tensors, {each: each.detach().to("cpu", copy=True) for each in dense})
        undo.callback(_restore_modes, {module: module.training for module in model.modules()})
        if "torch._dynamo" in sys.modules:  # without it nothing is compiled, and it takes seconds to load
            undo.enter_context(torch.compiler.set_stance("force_eager"))
        model.eval()
        yield
