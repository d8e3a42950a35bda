"""Seeing the outputs of a model's layers."""

import inspect
import threading
from collections import Counter
from collections.abc import Callable, Mapping
from contextlib import ExitStack
from functools import partial
from typing import Any, NamedTuple

import torch
from torch import Tensor, nn
from torch.nn.functional import pad
from torch.nn.utils.rnn import PackedSequence, pad_sequence, unpack_sequence
from torch.utils.hooks import RemovableHandle

from effdepth.errors import EffdepthError
from effdepth.probes.batches import Inputs

Call = tuple[str, int]  # a module's name, and which of its calls in one forward pass, counted from 1
_THREAD = threading.local()  # counts the calls of a cut's last module, where that runs several times


class Reached(BaseException):
    """Ends a forward pass early. It is no `Exception`, so that a model's own handlers let it through."""


class Ended(BaseException):
    """Ends the forward pass of a cut. Its arguments are the `End`, and its layer's keywords and output."""


class End:
    """The hook on a cut's last layer. What it sees goes up the caller's own stack, so threads can't mix."""

    def __init__(self, call: int) -> None:
        self.call = call

    def begin(self) -> None:
        if self.call > 1:
            _THREAD.calls = 0

    def __call__(self, module: nn.Module, arguments: Any, keywords: dict[str, Any], output: Any) -> None:
        if self.call > 1:
            _THREAD.calls += 1
            if _THREAD.calls < self.call:
                return
        raise Ended(self, keywords, output)


def attach(module: nn.Module, hook: Callable[..., None]) -> RemovableHandle:
    """After the module's own hooks, unless one of those ends the pass."""
    is_last = any(isinstance(each, End) for each in module._forward_hooks.values())
    return module.register_forward_hook(hook, prepend=is_last, with_kwargs=True)


class Output(NamedTuple):
    tensor: Tensor
    mask: Tensor | None  # of shape (N, T): the tokens that aren't padding
    is_nested: bool = False
    padding: Tensor | None = None  # as the layer itself was told of it, if it is one of torch's transformer layers


def _first_tensor(output: Any) -> Tensor | PackedSequence | None:
    if isinstance(output, Tensor | PackedSequence):
        return output
    if isinstance(output, Mapping):
        output = list(output.values())
    if isinstance(output, tuple | list):
        return next((found for item in output if (found := _first_tensor(item)) is not None), None)
    return None


def _padded(sequences: list[Tensor], first: Any) -> Output:
    """Sequences of several lengths, with zeros up to the length of the model's `first` input."""
    tensor = pad_sequence(sequences, batch_first=True)
    if isinstance(first, Tensor) and first.ndim > 1 and first.shape[1] > tensor.shape[1]:
        tensor = pad(tensor, (0, 0) * (tensor.ndim - 2) + (0, first.shape[1] - tensor.shape[1]))
    lengths = torch.tensor([len(each) for each in sequences])
    return Output(tensor, torch.arange(tensor.shape[1]) < lengths[:, None])


def attention_mask(inputs: Inputs, names: list[str]) -> Tensor | None:
    """`names` are those of the model's own arguments."""
    if "attention_mask" in names[: len(inputs.arguments)]:
        return inputs.arguments[names.index("attention_mask")]
    return inputs.keywords.get("attention_mask")


def output_of(given: Any, keywords: dict[str, Any], inputs: Inputs, names: list[str]) -> Output | None:
    """What a module that had these `keywords` has `given`. `names` are those of the model's own arguments."""
    if (found := _first_tensor(given)) is None:
        return None
    if isinstance(found, PackedSequence):
        return _padded(unpack_sequence(found), inputs.values[0])
    if found.is_nested:
        return _padded(list(found.unbind()), inputs.values[0])._replace(is_nested=True)
    tensor = found.dequantize() if found.is_quantized else found
    return Output(tensor, attention_mask(inputs, names), False, keywords.get("src_key_padding_mask"))


def argument_names(model: nn.Module) -> list[str]:
    return list(inspect.signature(model.forward).parameters)


def names_of_given(model: nn.Module, inputs: Inputs) -> list[str]:
    """The names by which to find a mask among `inputs`. A single argument needs none, and reading them is slow."""
    return argument_names(model) if len(inputs.arguments) > 1 else []


def run(model: nn.Module, modules: Mapping[str, nn.Module], inputs: Inputs, see: Callable[[Call, Output], None]) -> Any:
    """One forward pass. `see` gets each module's output at once, before anything can change it in place."""
    calls = Counter[str]()
    names = names_of_given(model, inputs)

    def hook(name: str, module: nn.Module, arguments: Any, keywords: dict[str, Any], given: Any) -> None:
        if (output := output_of(given, keywords, inputs, names)) is not None:
            calls[name] += 1
            see((name, calls[name]), output)

    with ExitStack() as hooks:
        for name, module in modules.items():
            hooks.enter_context(attach(module, partial(hook, name)))
        return inputs.feed(model)


def batch_axes(
    model: nn.Module, modules: Mapping[str, nn.Module], inputs: Inputs, nested: set[Call] | None = None
) -> dict[Call, int]:
    """For each call that has a value per input, in order: the axis that grows with the batch.

    Those that give nested tensors are added to `nested`.
    """

    def shapes(count: int) -> dict[Call, torch.Size]:
        seen: dict[Call, torch.Size] = {}

        def see(call: Call, output: Output) -> None:
            seen[call] = output.tensor.shape
            if output.is_nested and nested is not None:
                nested.add(call)

        try:
            run(model, modules, inputs.first(count), see)
        except (TypeError, ValueError, RuntimeError, IndexError) as error:
            raise EffdepthError(
                f"The model can't run on a batch of the data ({type(error).__name__}: {error}). "
                "If it needs other arguments, give them with `unpack`."
            ) from error
        return seen

    two, three = shapes(2), shapes(3)
    sizes = {call: list(zip(shape, three.get(call, ()), strict=False)) for call, shape in two.items()}
    return {call: pairs.index((2, 3)) for call, pairs in sizes.items() if (2, 3) in pairs}
