"""Norm bounds of a torch module: its chain of weight matrices, with the batch norms folded in."""

import warnings
from contextlib import ExitStack
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn

from effdepth.errors import EffdepthError
from effdepth.maths.norms import log10_bounds, margin
from effdepth.models.batches import batches, evaluating

_LAYERS = (nn.Linear, nn.Conv1d, nn.Conv2d, nn.Conv3d)
_NORMS = (nn.BatchNorm1d, nn.BatchNorm2d, nn.BatchNorm3d)


def _paths_merge(output: Tensor, source: Tensor) -> bool:
    """Whether some operation in the autograd graph of `output` combines two values made from `source`."""
    reaches: dict[Any, bool] = {}
    pending: list[Any] = [output.grad_fn] if output.grad_fn else []
    while pending:
        node = pending[-1]
        parents = [parent for parent, _ in node.next_functions if parent is not None]
        if unseen := [parent for parent in parents if parent not in reaches]:
            pending += unseen
            continue
        paths = sum(reaches[parent] for parent in parents)
        if paths > 1:
            return True
        reaches[pending.pop()] = paths == 1 or getattr(node, "variable", None) is source
    return False


def _array(tensor: Tensor) -> np.ndarray:
    return tensor.detach().to("cpu", torch.float64).numpy()


def folded_weights(model: nn.Module, example: Tensor) -> list[np.ndarray]:
    """A float64 matrix for each linear layer or convolution, in the order in which `example` meets them."""
    calls: list[tuple[str, nn.Module, Any, Any]] = []
    with ExitStack() as hooks, evaluating(model), torch.inference_mode(False), torch.enable_grad():
        for name, module in model.named_modules():
            if isinstance(module, _LAYERS + _NORMS) or list(module.parameters(recurse=False)):

                def note(module: nn.Module, inputs: Any, output: Any, name: str = name) -> None:
                    nodes = [getattr(value, "grad_fn", None) for value in (next(iter(inputs), None), output)]
                    calls.append((name, module, nodes[0], nodes[1]))

                hooks.enter_context(module.register_forward_hook(note))
        if not example.is_floating_point():
            raise EffdepthError(f"Norm bounds need floating-point inputs; got {example.dtype}.")
        source = example.clone().requires_grad_()
        logits = model(source.clone())
        if not isinstance(logits, Tensor) or logits.ndim != 2:
            raise EffdepthError("Norm bounds need a model that returns logits of shape (N, classes).")
        if _paths_merge(logits, source):
            raise EffdepthError("The network has skip connections or branches, so it has no norm bounds.")
    matrices: list[np.ndarray] = []
    last_output = None
    for name, module, made_input, made_output in calls:
        if isinstance(module, _LAYERS):
            matrices.append(_array(module.weight.flatten(1)))
        elif isinstance(module, _NORMS) and made_input is last_output and module.running_var is not None:
            gain = 1 if module.weight is None else _array(module.weight)
            matrices[-1] = matrices[-1] * (gain / np.sqrt(_array(module.running_var) + module.eps))[:, None]
        else:
            raise EffdepthError(
                "Norm bounds cover linear layers, convolutions, and batch norms that directly follow "
                f"them. The {type(module).__name__} {name!r} is none of these."
            )
        last_output = made_output
    if not matrices:
        raise EffdepthError("The model has no linear layer or convolution, so it has no norm bounds.")
    return matrices


def norm_bounds(model: nn.Module, initial: nn.Module, train: Any) -> dict[str, float]:
    """The log₁₀ of five norm-based bounds: l1_inf, l3_1_5, frobenius, spec_l1 and spec_fro.

    `initial` is a copy of `model` from before training. `train` is an (inputs, labels) pair, a Dataset
    or a DataLoader, whose labels index the logits. Where the margin isn't positive the bounds are NaN,
    with a warning. Neither model is changed.
    """
    example = next(batches(train, model))[0][:2]
    now, then = folded_weights(model, example), folded_weights(initial, next(batches(train, initial))[0][:2])
    if [matrix.shape for matrix in now] != [matrix.shape for matrix in then]:
        raise EffdepthError("`initial` must be the same network as `model`, but their layers differ.")
    with evaluating(model), torch.no_grad():
        outputs = [(_array(model(inputs)), labels) for inputs, labels in batches(train, model)]
    logits, labels = (np.concatenate(parts) for parts in zip(*outputs, strict=True))
    if not np.isin(labels, np.arange(logits.shape[1])).all():
        raise EffdepthError(f"The margin needs labels that index the logits, from 0 to {logits.shape[1] - 1}.")
    gamma = margin(logits, labels.astype(int))
    if not gamma > 0:
        warnings.warn(f"The margin is {gamma:.3g}, not positive, so the norm bounds are NaN.", stacklevel=2)
    return log10_bounds(now, then, gamma, len(labels), example[0].numel())
