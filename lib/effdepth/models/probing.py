"""`probe`: NCC error and CDNV at the layers of any torch module."""

import logging
from collections import Counter
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import ExitStack
from functools import partial
from typing import Any

import pandas as pd
import torch
from torch import Tensor, nn

from effdepth.errors import EffdepthError, suggestion
from effdepth.maths.probes import Probe, Visit, probe_layers
from effdepth.models.batches import batches, evaluating
from effdepth.models.networks import Network

Call = tuple[str, int]  # a module's name, and which of its calls in one forward pass, counted from 1
_LISTS = (nn.Sequential, nn.ModuleList)


def _first_tensor(output: Any) -> Tensor | None:
    if isinstance(output, Mapping):
        output = list(output.values())
    if isinstance(output, tuple | list):
        return next((found for item in output if (found := _first_tensor(item)) is not None), None)
    return output if isinstance(output, Tensor) else None


def _run(
    model: nn.Module, modules: Mapping[str, nn.Module], inputs: Tensor, see: Callable[[Call, Tensor], None]
) -> None:
    """One forward pass. `see` gets each module's output at once, before anything can change it in place."""
    calls = Counter[str]()

    def hook(name: str, module: nn.Module, arguments: Any, output: Any) -> None:
        if (tensor := _first_tensor(output)) is not None:
            calls[name] += 1
            see((name, calls[name]), tensor)

    with ExitStack() as hooks:
        for name, module in modules.items():
            hooks.enter_context(module.register_forward_hook(partial(hook, name)))
        model(inputs)


def _batch_axes(model: nn.Module, modules: Mapping[str, nn.Module], inputs: Tensor) -> dict[Call, int]:
    """For each call that has a value per input, in order: the axis that grows with the batch."""

    def shapes(count: int) -> dict[Call, torch.Size]:
        seen: dict[Call, torch.Size] = {}
        _run(model, modules, inputs[[0] * count], lambda call, output: seen.update({call: output.shape}))
        return seen

    two, three = shapes(2), shapes(3)
    sizes = {call: list(zip(shape, three.get(call, ()), strict=False)) for call, shape in two.items()}
    return {call: pairs.index((2, 3)) for call, pairs in sizes.items() if (2, 3) in pairs}


def _blocks(parent: nn.Module, prefix: str = "") -> Iterator[str]:
    """The outermost entries of a Sequential or ModuleList that are made of layers, and aren't lists of such."""
    for name, child in parent.named_children():
        parts = list(child.children())
        groups_blocks = isinstance(child, _LISTS) and any(list(part.children()) for part in parts)
        if isinstance(parent, _LISTS) and parts and not groups_blocks and len(parent) > 1:
            inner = list(_blocks(child, f"{prefix}{name}."))
            alone = sum(type(sibling) is type(child) for sibling in parent) == 1
            yield from inner if alone and len(inner) > 1 else [prefix + name]
        else:
            yield from _blocks(child, f"{prefix}{name}.")


def _choose(model: nn.Module, inputs: Tensor) -> list[str]:
    """The model's repeated blocks; failing that its activations; failing that its layers with weights."""
    modules = {name: module for name, module in model.named_modules() if name}
    called = [name for name, _ in _batch_axes(model, modules, inputs)]
    leaves = [name for name in called if not list(modules[name].children())]
    blocks = set(_blocks(model))
    weighted = [name for name in leaves if list(modules[name].parameters())]
    activations = [
        name
        for name in leaves
        if type(modules[name]).__module__ == nn.ReLU.__module__ and "Softmax" not in type(modules[name]).__name__
    ]
    repeated = [name for name in called if name in blocks]
    return repeated if len(repeated) > 1 else activations or weighted[:-1] or weighted or [""]


class _Labels:
    """Numbers the classes in the order in which the training set shows them."""

    def __init__(self, model: nn.Module) -> None:
        self._model, self._numbers = model, dict[Any, int]()

    def of_train(self, data: Any) -> Iterator[tuple[Tensor, Tensor]]:
        for inputs, labels in batches(data, self._model):
            yield (
                inputs,
                torch.tensor([self._numbers.setdefault(label, len(self._numbers)) for label in labels]),
            )
        if len(self._numbers) < 2:
            raise EffdepthError(f"The training set has a single class, {next(iter(self._numbers))!r}. Two are needed.")

    def of_test(self, data: Any) -> Iterator[tuple[Tensor, Tensor]]:
        for inputs, labels in batches(data, self._model):
            if absent := [label for label in labels if label not in self._numbers]:
                raise EffdepthError(f"The test class {absent[0]!r} is absent from training, so it has no centre.")
            yield inputs, torch.tensor([self._numbers[label] for label in labels])


def probe(model: nn.Module, train: Any, test: Any = None, layers: Sequence[str] | None = None) -> pd.DataFrame:
    """NCC error and CDNV of a model's layers: a row for each, in the order of the forward pass.

    `train` and `test` are an (inputs, labels) pair, a Dataset or a DataLoader. `layers` holds names as
    `named_modules` gives them. Without it, this package's networks are probed at their L blocks; for any
    other model layers are chosen, and logged. A module that runs twice has the rows "name#1" and "name#2".
    Without `test`, the test columns are NaN. The model is left as it was.
    """
    known = dict(model.named_modules(remove_duplicate=False))
    names = [layers] if isinstance(layers, str) else None if layers is None else [str(name) for name in layers]
    if names == []:
        raise EffdepthError("`layers` is empty. Name some modules, or leave it out to have them chosen.")
    if unknown := [name for name in names or () if name not in known]:
        raise EffdepthError(f"The model has no layer {unknown[0]!r}. {suggestion(unknown[0], filter(None, known))}")
    with evaluating(model), torch.no_grad():
        example = next(batches(train, model))[0]
        if names is None and isinstance(model, Network):
            names = [f"blocks.{index}" for index in range(len(model.blocks))]
        elif names is None:
            names = list(dict.fromkeys(_choose(model, example)))
            logging.getLogger("effdepth").warning(
                "Probing %s. Pass `layers` for others.", ", ".join(names) or "the output"
            )
        modules = {name: known[name] for name in names}
        axes = _batch_axes(model, modules, example)
        counts, sizes = Counter(name for name, _ in axes), dict[Call, int]()
        if silent := [name for name in names if not counts[name]]:
            raise EffdepthError(f"The layer {silent[0]!r} isn't run, or gives no tensor with an entry for each input.")

        def forward(inputs: Tensor, visit: Visit) -> None:
            def see(call: Call, output: Tensor) -> None:
                if call in axes:
                    features = output.movedim(axes[call], 0).reshape(len(inputs), -1)
                    if sizes.setdefault(call, features.shape[1]) != features.shape[1]:
                        raise EffdepthError(
                            f"The layer {call[0]!r} changes size between batches. Pad the inputs alike."
                        )
                    visit(call[0] if counts[call[0]] == 1 else f"{call[0]}#{call[1]}", features)

            _run(model, modules, inputs, see)

        labels = _Labels(model)
        probes = probe_layers(
            forward, partial(labels.of_train, train), None if test is None else partial(labels.of_test, test)
        )
    return pd.DataFrame([(name, *values) for name, values in probes.items()], columns=["layer", *Probe._fields])
