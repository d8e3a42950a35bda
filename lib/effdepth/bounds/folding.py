"""Norm bounds of a torch module: its chain of weight matrices, with the batch norms folded in."""

import warnings
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import ExitStack
from functools import partial
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional
from torch.overrides import TorchFunctionMode

from effdepth.bounds.norms import log10_bounds, margin
from effdepth.errors import EffdepthError
from effdepth.probes.batches import Inputs, Unpack, batches, peeked
from effdepth.probes.borrowing import borrowed, require_module
from effdepth.probes.scores import logits_of, require_indices

_LAYERS = (functional.linear, functional.conv1d, functional.conv2d, functional.conv3d)
_SHIFTS = ("add", "sub", "rsub", "radd", "iadd", "isub", "to", "type_as", "view_as", "reshape_as")
_SCALINGS = ("mul", "rmul", "imul", "div", "truediv", "itruediv")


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


def _tensors(values: Any) -> Iterator[Tensor]:
    if isinstance(values, Tensor):
        yield values
    elif isinstance(values, tuple | list):
        for each in values:
            yield from _tensors(each)


class _Weights(TorchFunctionMode):
    """Sees every operation of a forward pass, so it finds a weight however it is stored or made."""

    def __init__(self, source: Tensor) -> None:
        super().__init__()
        self.matrices: list[np.ndarray] = []
        self.running: list[str] = []  # the modules that have been entered and not left
        self.uncovered: str | None = None
        self._from_input, self._last_layer = {id(source): source}, None

    def _is_covered(self, function: Callable[..., Any], args: Sequence[Any], kwargs: Mapping[str, Any]) -> bool:
        if function in _LAYERS:
            weight = kwargs["weight"] if "weight" in kwargs else args[1]
            self.matrices.append(_array(weight.reshape(len(weight), -1)))
            return True
        if function is functional.batch_norm:
            if not self.matrices or args[0].grad_fn is not self._last_layer or args[2] is None:
                return False
            gain = 1 if kwargs["weight"] is None else _array(kwargs["weight"])
            self.matrices[-1] = self.matrices[-1] * (gain / np.sqrt(_array(args[2]) + kwargs["eps"]))[:, None]
            return True
        tensors = _tensors([*args, *kwargs.values()])
        others = [each for each in tensors if each.is_floating_point() and id(each) not in self._from_input]
        if any(isinstance(each, nn.Parameter) or each.requires_grad for each in others):
            return False
        # Like biases, fixed shifts are no part of these bounds. Nor is the scaling of the inputs.
        name = function.__name__.strip("_")
        return not others or name in _SHIFTS or (name in _SCALINGS and not self.matrices)

    def __torch_function__(self, func: Callable[..., Any], types: Any, args: Any = (), kwargs: Any = None) -> Any:
        kwargs = kwargs or {}
        if func not in _LAYERS and not any(
            id(each) in self._from_input for each in _tensors([*args, *kwargs.values()])
        ):
            return func(*args, **kwargs)
        if not self._is_covered(func, args, kwargs) and self.uncovered is None:
            self.uncovered = f"The {self.running[-1]} uses a weight or a norm of another kind, in {func.__name__}."
        result = func(*args, **kwargs)
        self._from_input |= {id(each): each for each in _tensors(result)}
        if func in (*_LAYERS, functional.batch_norm):
            self._last_layer = result.grad_fn
        return result

    def enter(self, name: str, module: nn.Module, *_: Any) -> None:
        self.running.append(f"{type(module).__name__} {name!r}" if name else "model")

    def leave(self, *_: Any) -> None:
        self.running.pop()


def folded_weights(model: nn.Module, example: Tensor) -> list[np.ndarray]:
    """A float64 matrix for each linear layer or convolution, in the order in which `example` meets them."""
    if any(isinstance(module, torch.jit.ScriptModule) for module in model.modules()):
        raise EffdepthError("TorchScript hides a model's layers. Pass the model from before torch.jit.script or trace.")
    if not example.is_floating_point():
        raise EffdepthError(f"Norm bounds need floating-point inputs; got {example.dtype}.")
    with ExitStack() as hooks, borrowed(model), torch.inference_mode(False), torch.enable_grad():
        source = example.clone().requires_grad_()
        weights = _Weights(inputs := source.clone())
        for name, module in model.named_modules():
            hooks.enter_context(module.register_forward_pre_hook(partial(weights.enter, name)))
            hooks.enter_context(module.register_forward_hook(weights.leave))
        with weights:
            output = model(inputs)
        if _paths_merge(logits_of(output, "A norm bound"), source):
            raise EffdepthError("The network has skip connections or branches, so it has no norm bounds.")
    if weights.uncovered:
        raise EffdepthError(
            "Norm bounds cover linear layers, convolutions, and batch norms that directly follow them. "
            + weights.uncovered
        )
    if not weights.matrices:
        raise EffdepthError("The model has no linear layer or convolution, so it has no norm bounds.")
    return weights.matrices


def _example(inputs: Inputs) -> Tensor:
    if len(inputs.arguments) != 1 or inputs.keywords or not isinstance(inputs.arguments[0], Tensor):
        raise EffdepthError("Norm bounds need a model that takes one tensor, and data of (input, label) pairs.")
    return inputs.arguments[0][:2].clone()


def norm_bounds(model: nn.Module, initial: nn.Module, train: Any, *, unpack: Unpack | None = None) -> dict[str, float]:
    """The log₁₀ of five norm-based bounds: l1_inf, l3_1_5, frobenius, spec_l1 and spec_fro.

    `initial` is a copy of `model` from before training. `train` is an (inputs, labels) pair, a Dataset
    or a DataLoader, whose labels index the logits. Where the margin isn't positive the bounds are NaN,
    with a warning. `unpack` is as in `probe`. Neither model is changed.
    """
    require_module(model)
    require_module(initial, "`initial`")
    with borrowed(model, train), torch.no_grad():
        first, one_pass = peeked(batches(train, model, unpack))
        example = _example(first)
        now = folded_weights(model, example)
        then = folded_weights(initial, example.to(next(initial.parameters(), example)))
        if [matrix.shape for matrix in now] != [matrix.shape for matrix in then]:
            raise EffdepthError("`initial` must be the same network as `model`, but their layers differ.")
        outputs = [(_array(logits_of(inputs.feed(model), "A norm bound")), labels) for inputs, labels in one_pass]
    logits, labels = (np.concatenate(parts) for parts in zip(*outputs, strict=True))
    require_indices(labels.tolist(), logits, "The margin")
    gamma = margin(logits, labels.astype(int))
    if initial is model or (gamma > 0 and all(map(np.array_equal, now, then))):
        raise EffdepthError(
            "`initial` has the weights of `model`, which would make two bounds 0. "
            "Take initial = copy.deepcopy(model) before training."
        )
    if not gamma > 0:
        warnings.warn(f"The margin is {gamma:.3g}, not positive, so the norm bounds are NaN.", stacklevel=2)
    return log10_bounds(now, then, gamma, len(labels), example[0].numel())
