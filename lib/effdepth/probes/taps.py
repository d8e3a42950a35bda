"""Reading the features of chosen layers from any model's forward pass."""

import logging
from collections import Counter
from collections.abc import Iterable
from contextlib import suppress
from functools import partial
from typing import Any
from weakref import WeakSet

import torch
from torch import Tensor, nn
from torch.nn.modules.batchnorm import _BatchNorm

from effdepth.errors import EffdepthError, suggestion
from effdepth.models.networks import Network, Visit
from effdepth.probes import hooks, padding
from effdepth.probes.batches import Inputs
from effdepth.probes.channels import channel_axes
from effdepth.probes.choosing import SCRIPTED, candidates, hidden_by_script
from effdepth.probes.pooling import Pool, Reader

_FEW = 8  # inputs that are run in two batches, to see that their features are their own
_TOLD = WeakSet[nn.Module]()  # the models whose choice of layers has been logged


def as_list(given: Any, argument: str) -> list[str]:
    if isinstance(given, str):
        return [given]
    if not isinstance(given, Iterable):
        raise EffdepthError(f"`{argument}` must be a list of names; got {type(given).__name__}.")
    return [str(each) for each in given]


def check_options(pool: Any, unpack: Any) -> None:
    if not (pool is None or callable(pool) or pool in ("mean", "first", "last")):
        raise EffdepthError(f'`pool` must be None, "mean", "first", "last" or a function; got {pool!r}.')
    if not (unpack is None or callable(unpack)):
        raise EffdepthError(f"`unpack` must be a function from a batch to (inputs, labels); got {unpack!r}.")


def uncompiled(model: nn.Module) -> nn.Module:
    return getattr(model, "_orig_mod", model)


def _named(model: nn.Module, names: list[str]) -> dict[str, nn.Module]:
    known = dict(model.named_modules(remove_duplicate=False))
    known |= dict(uncompiled(model).named_modules(remove_duplicate=False))
    if not names:
        raise EffdepthError("`layers` is empty. Name some modules, or leave it out to have them chosen.")
    if unknown := [name for name in names if name not in known]:
        raise EffdepthError(f"The model has no layer {unknown[0]!r}. {suggestion(unknown[0], filter(None, known))}")
    if hidden_by_script(model) & {known[name] for name in names}:
        raise EffdepthError(SCRIPTED)
    return {name: known[name] for name in names}


def _chosen(model: nn.Module, example: Inputs) -> list[str]:
    names = candidates(model, example)[0]
    if model not in _TOLD and not isinstance(model, Network):
        _TOLD.add(model)
        logging.getLogger("effdepth").warning("Probing %s. Pass `layers` for others.", ", ".join(names) or "the output")
    return names


def _differ(one: Tensor, other: Tensor) -> bool:
    """By more than rounding or quantisation explains. Both have a row for each input."""
    rounding = max(1e-3, 8 * torch.finfo(one.dtype).eps) if one.is_floating_point() else 0
    one, other = one.float(), other.float()
    return bool((one - other).norm() > 0.25 * (one - one.mean(0)).norm() + rounding * one.norm())


def _require_running_statistics(model: nn.Module) -> None:
    for name, module in model.named_modules():
        if isinstance(module, _BatchNorm) and module.running_mean is None:
            raise EffdepthError(
                f"The batch norm {name!r} keeps no running statistics, so an input's features depend on its batch, "
                "and have no class centres. Give it track_running_stats=True, and pass the training set through it."
            )


class Taps:
    """Where a model's layers give their outputs, and how those become features. It holds no weights."""

    def __init__(self, model: nn.Module, layers: Any, pool: Pool, example: Inputs) -> None:
        """`model` is in evaluation mode. A module that runs twice is the two layers "name#1" and "name#2"."""
        _require_running_statistics(model)
        asked = _chosen(uncompiled(model), example) if layers is None else as_list(layers, "layers")
        modules = _named(model, [name.partition("#")[0] for name in asked])
        paths = {module: path for path, module in uncompiled(model).named_modules()}
        self.paths = {name: paths.get(module, "") for name, module in modules.items()}
        axes = hooks.batch_axes(uncompiled(model), modules, example, nested := set[hooks.Call]())
        counts = Counter(name for name, _ in axes)
        names = {call: call[0] if counts[call[0]] == 1 else f"{call[0]}#{call[1]}" for call in axes}
        names = {call: name for call, name in names.items() if name in asked or call[0] in asked}
        if silent := [name for name in asked if name not in (*counts, *names.values())]:
            raise EffdepthError(f"The layer {silent[0]!r} isn't run, or gives no tensor with an entry for each input.")
        channels = channel_axes(uncompiled(model), modules, example, axes) if isinstance(pool, str) else {}
        self.readers = {
            call: Reader(name, pool, axes[call], channels.get(call, 1), call in nested) for call, name in names.items()
        }
        self._sizes: dict[str, int] = {}
        self._is_padding_checked = False
        self._require_own_features(uncompiled(model), example)

    @property
    def names(self) -> list[str]:
        return [reader.name for reader in self.readers.values()]

    def _features(self, model: nn.Module, inputs: Inputs) -> dict[str, Tensor]:
        found: dict[str, Tensor] = {}
        self.run(model, inputs, lambda name, each: found.update({name: each.clone()}))
        return found

    def check_padding(self, model: nn.Module, inputs: Inputs) -> None:
        """Call it for each batch. The first that is padded on the left shows whether the model ignores that."""
        if not self._is_padding_checked and (pair := padding.most_padded(model, inputs)):
            padding.require_padding_ignored(model, partial(self._features, model), *pair)
            self._is_padding_checked = True

    def _require_own_features(self, model: nn.Module, example: Inputs) -> None:
        """An input's features must be in its own row, and must not depend on the other inputs of its batch."""
        places = list(range(0, example.size, max(1, example.size // _FEW)))[:_FEW]
        others = places[::-1][: max(2, len(places) // 2)]

        together = self._features(model, example.at(places))
        try:
            apart = self._features(model, example.at(others))
        except RuntimeError:  # a model may insist on the loader's order, as for packed sequences
            return
        for name, each in together.items():
            is_moved = _differ(each[[places.index(place) for place in others]], apart[name])
            if is_moved and torch.equal(each, self._features(model, example.at(places))[name]):  # and not at random
                raise EffdepthError(
                    f"At the layer {name!r}, an input's features depend on its batch, so the layer has no class "
                    "centres. Does the model sort its batch? For packed sequences, use enforce_sorted=False instead."
                )

    def run(self, model: nn.Module, inputs: Inputs, visit: Visit) -> Any:
        """A forward pass of the uncompiled model, or of a copy. `visit` gets each layer's name and features."""
        awaited = dict(self.readers)

        def see(call: hooks.Call, output: hooks.Output) -> None:
            if (reader := self.readers.get(call)) and len(features := reader.features(output)) == inputs.size:
                if self._sizes.setdefault(reader.name, features.shape[1]) != features.shape[1]:
                    raise EffdepthError(
                        f"The layer {reader.name!r} changes size between batches. Pad the inputs alike, or use `pool`."
                    )
                del awaited[call]
                visit(reader.name, features)

        output = hooks.run(model, {name: model.get_submodule(path) for name, path in self.paths.items()}, inputs, see)
        for reader in awaited.values():
            raise EffdepthError(f"The layer {reader.name!r} isn't run for every input. Choose layers that are.")
        return output

    def up_to(self, model: nn.Module, inputs: Inputs, layer: str) -> Tensor:
        """One layer's features. Nothing after it is computed."""
        found: list[Tensor] = []

        def visit(name: str, features: Tensor) -> None:
            if name == layer:
                found.append(features)
                raise hooks.Reached

        with suppress(hooks.Reached):
            self.run(model, inputs, visit)
        return found[0]
