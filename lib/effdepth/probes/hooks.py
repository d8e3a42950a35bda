"""Seeing the outputs of a model's layers, and turning them into feature vectors."""

import inspect
from collections import Counter
from collections.abc import Callable, Mapping
from contextlib import ExitStack
from functools import partial
from typing import Any, Literal, NamedTuple

import torch
from torch import Tensor, nn
from torch.nn.functional import pad
from torch.nn.utils.rnn import PackedSequence, pad_sequence, unpack_sequence

from effdepth.errors import EffdepthError
from effdepth.probes.batches import Inputs

Call = tuple[str, int]  # a module's name, and which of its calls in one forward pass, counted from 1
Pool = Literal["mean", "first"] | Callable[[Tensor], Tensor] | None


class Reached(BaseException):
    """Ends a forward pass early. It is no `Exception`, so that a model's own handlers let it through."""


class Output(NamedTuple):
    tensor: Tensor
    mask: Tensor | None  # of shape (N, T): the tokens that aren't padding


def _first_tensor(output: Any) -> Tensor | PackedSequence | None:
    if isinstance(output, Tensor | PackedSequence):
        return output
    if isinstance(output, Mapping):
        output = list(output.values())
    if isinstance(output, tuple | list):
        return next((found for item in output if (found := _first_tensor(item)) is not None), None)
    return None


def _padded(sequences: list[Tensor], inputs: Inputs) -> Output:
    """Sequences of several lengths, with zeros up to the length of the model's input."""
    tensor, first = pad_sequence(sequences, batch_first=True), inputs.values[0]
    if isinstance(first, Tensor) and first.ndim > 1 and first.shape[1] > tensor.shape[1]:
        tensor = pad(tensor, (0, 0) * (tensor.ndim - 2) + (0, first.shape[1] - tensor.shape[1]))
    lengths = torch.tensor([len(each) for each in sequences])
    return Output(tensor, torch.arange(tensor.shape[1]) < lengths[:, None])


def run(model: nn.Module, modules: Mapping[str, nn.Module], inputs: Inputs, see: Callable[[Call, Output], None]) -> Any:
    """One forward pass. `see` gets each module's output at once, before anything can change it in place."""
    calls, named = Counter[str](), dict(inputs.keywords)
    if len(inputs.arguments) > 1:
        named |= dict(zip(inspect.signature(model.forward).parameters, inputs.arguments, strict=False))

    def hook(name: str, module: nn.Module, arguments: Any, output: Any) -> None:
        if (found := _first_tensor(output)) is None:
            return
        calls[name] += 1
        if isinstance(found, PackedSequence):
            see((name, calls[name]), _padded(unpack_sequence(found), inputs))
        elif found.is_nested:
            see((name, calls[name]), _padded(list(found.unbind()), inputs))
        else:
            see((name, calls[name]), Output(found, named.get("attention_mask")))

    with ExitStack() as hooks:
        for name, module in modules.items():
            hooks.enter_context(module.register_forward_hook(partial(hook, name)))
        return inputs.feed(model)


def batch_axes(model: nn.Module, modules: Mapping[str, nn.Module], inputs: Inputs) -> dict[Call, int]:
    """For each call that has a value per input, in order: the axis that grows with the batch."""

    def shapes(count: int) -> dict[Call, torch.Size]:
        seen: dict[Call, torch.Size] = {}
        try:
            run(model, modules, inputs.first(count), lambda call, output: seen.update({call: output.tensor.shape}))
        except (TypeError, ValueError, RuntimeError, IndexError) as error:
            raise EffdepthError(
                f"The model can't run on a batch of the data ({type(error).__name__}: {error}). "
                "If it needs other arguments, give them with `unpack`."
            ) from error
        return seen

    two, three = shapes(2), shapes(3)
    sizes = {call: list(zip(shape, three.get(call, ()), strict=False)) for call, shape in two.items()}
    return {call: pairs.index((2, 3)) for call, pairs in sizes.items() if (2, 3) in pairs}


def _of_tokens(name: str, tokens: Tensor, mask: Tensor | None, pool: Pool) -> Tensor:
    mask = tokens.new_ones(tokens.shape[:2], dtype=torch.bool) if mask is None else mask.to(tokens.device) != 0
    if mask.shape != tokens.shape[:2]:
        raise EffdepthError(
            f"The layer {name!r} has shape {tuple(tokens.shape)}, and the attention_mask {tuple(mask.shape)}. "
            "Give `pool` a function that knows where the tokens are."
        )
    if pool == "first":
        return tokens[torch.arange(len(tokens)), mask.int().argmax(1)]
    return tokens.masked_fill(~mask[:, :, None], 0).sum(1) / mask.sum(1, keepdim=True).clamp(min=1)


def features(name: str, output: Output, axis: int, count: int, pool: Pool, channels: int = 1) -> Tensor:
    """A layer's output for `count` images as an array (count, features). `axis` is the batch's, and once that is first,
    `channels` is the one that pooling keeps."""
    if callable(pool):
        pooled = pool(output.tensor.clone())  # the forward pass still needs the original
        if not isinstance(pooled, Tensor) or pooled.ndim != 2 or len(pooled) != count:
            got = tuple(pooled.shape) if isinstance(pooled, Tensor) else type(pooled).__name__
            raise EffdepthError(f"`pool` must return a tensor of shape ({count}, features); at {name!r} it gave {got}.")
        return pooled
    tensor = output.tensor.movedim(axis, 0)
    if pool is None or tensor.ndim <= 2:
        return tensor.reshape(count, -1)
    tensor = tensor.to(torch.promote_types(tensor.dtype, torch.float32))
    if tensor.ndim == 3:
        return _of_tokens(name, tensor.movedim(channels, 2), output.mask, pool)
    if pool == "first":
        raise EffdepthError(f'pool="first" needs tokens (N, T, D), but {name!r} has shape {tuple(tensor.shape)}.')
    return tensor.movedim(channels, 1).flatten(2).mean(2)
