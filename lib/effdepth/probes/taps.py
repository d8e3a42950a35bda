"""Reading the features of chosen layers from any model's forward pass."""

import logging
from collections import Counter
from collections.abc import Iterable, Mapping
from contextlib import suppress
from typing import Any
from weakref import WeakSet

from torch import Tensor, nn

from effdepth.errors import EffdepthError, suggestion
from effdepth.models.networks import Network, Visit
from effdepth.probes import hooks
from effdepth.probes.batches import Inputs
from effdepth.probes.channels import channel_axes
from effdepth.probes.choosing import SCRIPTED, candidates, hidden_by_script

_TOLD = WeakSet[nn.Module]()  # the models whose choice of layers has been logged


def as_list(given: Any, argument: str) -> list[str]:
    if isinstance(given, str):
        return [given]
    if not isinstance(given, Iterable):
        raise EffdepthError(f"`{argument}` must be a list of names; got {type(given).__name__}.")
    return [str(each) for each in given]


def check_options(pool: Any, unpack: Any) -> None:
    if not (pool is None or callable(pool) or pool in ("mean", "first")):
        raise EffdepthError(f'`pool` must be None, "mean", "first" or a function; got {pool!r}.')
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


class Taps:
    """Where a model's layers give their outputs, and how those become features. It holds no weights."""

    def __init__(self, model: nn.Module, layers: Any, pool: hooks.Pool, example: Inputs) -> None:
        """`model` is in evaluation mode. A module that runs twice is the two layers "name#1" and "name#2"."""
        asked = _chosen(uncompiled(model), example) if layers is None else as_list(layers, "layers")
        modules = _named(model, [name.partition("#")[0] for name in asked])
        paths = {module: path for path, module in uncompiled(model).named_modules()}
        self._paths = {name: paths.get(module, "") for name, module in modules.items()}
        self._axes, self._pool = hooks.batch_axes(uncompiled(model), modules, example), pool
        counts = Counter(name for name, _ in self._axes)
        self.names = {call: call[0] if counts[call[0]] == 1 else f"{call[0]}#{call[1]}" for call in self._axes}
        self.names = {call: name for call, name in self.names.items() if name in asked or call[0] in asked}
        if silent := [name for name in asked if name not in (*counts, *self.names.values())]:
            raise EffdepthError(f"The layer {silent[0]!r} isn't run, or gives no tensor with an entry for each input.")
        self._channels = channel_axes(uncompiled(model), modules, example, self._axes) if isinstance(pool, str) else {}
        self.sizes: dict[str, int] = {}

    def _modules(self, model: nn.Module) -> Mapping[str, nn.Module]:
        return {name: model.get_submodule(path) for name, path in self._paths.items()}

    def run(self, model: nn.Module, inputs: Inputs, visit: Visit) -> Any:
        """A forward pass of the uncompiled model, or of a copy. `visit` gets each layer's name and features."""

        def see(call: hooks.Call, output: hooks.Output) -> None:
            if (name := self.names.get(call)) is not None:
                axis, channels = self._axes[call], self._channels.get(call, 1)
                features = hooks.features(name, output, axis, output.tensor.shape[axis], self._pool, channels)
                if self.sizes.setdefault(name, features.shape[1]) != features.shape[1]:
                    raise EffdepthError(
                        f"The layer {name!r} changes size between batches. Pad the inputs alike, or use `pool`."
                    )
                visit(name, features)

        return hooks.run(model, self._modules(model), inputs, see)

    def up_to(self, model: nn.Module, inputs: Inputs, layer: str) -> Tensor:
        """One layer's features. Nothing after it is computed."""
        found: list[Tensor] = []

        def visit(name: str, features: Tensor) -> None:
            if name == layer:
                found.append(features)
                raise hooks.Reached

        with suppress(hooks.Reached):
            self.run(model, inputs, visit)
        if not found:
            raise EffdepthError(f"The layer {layer!r} isn't run for every input, so the model can't end there.")
        return found[0]
