"""Which of a model's parts a cut needs, and a copy of the model that has only those."""

import copy
from collections import defaultdict
from collections.abc import Callable, Iterator
from contextlib import nullcontext, suppress
from typing import Any

from torch import Tensor, nn
from torch.overrides import TorchFunctionMode

from effdepth.errors import EffdepthError
from effdepth.models.networks import Visit
from effdepth.probes.batches import Inputs
from effdepth.probes.counting import count_weights
from effdepth.probes.taps import Taps, uncompiled


class Removed(nn.Module):
    """Stands where a part of the network was that the cut doesn't need."""

    def forward(self, *_: Any, **__: Any) -> Any:
        raise EffdepthError("This input takes a path that no training input took, and whose weights the cut lacks.")


class _Operands(TorchFunctionMode):
    """Notes the weights and buffers that any operation is given, however the model gets at them."""

    def __init__(self, model: nn.Module, used: set[int]) -> None:
        super().__init__()
        self._own, self._used = {id(each) for each in (*model.parameters(), *model.buffers())}, used

    def __torch_function__(self, func: Callable[..., Any], types: Any, args: Any = (), kwargs: Any = None) -> Any:
        for given in (*args, *(kwargs or {}).values()):
            self._used.update(self._own.intersection(map(id, given if isinstance(given, list | tuple) else [given])))
        return func(*args, **kwargs or {})


class Needs:
    """Follows forward passes, and notes for each layer the modules and the tensors that were used before it."""

    def __init__(self, model: nn.Module, taps: Taps, example: Inputs) -> None:
        self._model, self._taps, self._used = model, taps, defaultdict[str, set[int]](set)
        self._follow(model, example.first(2), self._used, with_tensors=True)
        # A cut can be trained, and some parts run only then. The twin shares nothing, since `train` may change weights.
        twins: dict[int, Any] = {}
        used = defaultdict[str, set[int]](set)
        with suppress(Exception):  # a model's own code may raise anything, as when training needs labels
            self._follow(copy.deepcopy(model, twins).train(), example.first(2), used, with_tensors=True)
        originals = {id(twin): original for original, twin in twins.items()}
        for layer, found in used.items():
            self._used[layer] |= {originals[each] for each in found if each in originals}

    def _follow(
        self,
        model: nn.Module,
        inputs: Inputs,
        used: dict[str, set[int]],
        with_tensors: bool,
        visit: Visit | None = None,
    ) -> Any:
        so_far: set[int] = set()

        def reached(name: str, features: Tensor) -> None:
            used[name] |= so_far
            if visit:
                visit(name, features)

        entering = nn.modules.module.register_module_forward_pre_hook(lambda module, _: so_far.add(id(module)))
        with entering, _Operands(model, so_far) if with_tensors else nullcontext():
            return self._taps.run(model, inputs, reached)

    def run(self, inputs: Inputs, visit: Visit) -> Any:
        """As `Taps.run`. Watching the tensors here too would keep torch's transformer from its usual path."""
        self._taps.check_padding(self._model, inputs)
        return self._follow(self._model, inputs, self._used, False, visit)

    def parts(self, layer: str) -> dict[str, tuple[nn.Module | Tensor, bool]]:
        """The model's parts by name, and whether the cut at `layer` keeps each. A module that it runs is kept whole."""
        path, used = self._taps.paths[layer.partition("#")[0]], self._used[layer]

        def inside(module: nn.Module, prefix: str) -> Iterator[tuple[str, tuple[nn.Module | Tensor, bool]]]:
            for name, child in module._modules.items():  # named_children would give a shared child only once
                if child is None:
                    continue
                encloses, contents = path.startswith(f"{prefix}{name}."), [*child.parameters(), *child.buffers()]
                if not encloses and (id(child) in used or not (contents or count_weights(child))):
                    yield prefix + name, (child, True)
                elif encloses or used.intersection(map(id, [*child.modules(), *contents])):
                    yield from inside(child, f"{prefix}{name}.")
                else:
                    yield prefix + name, (child, False)
            for name, tensor in (*module.named_parameters(recurse=False), *module.named_buffers(recurse=False)):
                yield prefix + name, (tensor, id(tensor) in used)

        return dict(inside(self._model, "")) if path else {"": (self._model, True)}

    def kept(self, layer: str) -> dict[str, nn.Module | Tensor]:
        return {name: part for name, (part, is_kept) in self.parts(layer).items() if is_kept}

    def prune(self, twin: nn.Module, layer: str) -> None:
        """Take from a copy of the model all that the cut at `layer` doesn't need."""
        for name, (part, is_kept) in self.parts(layer).items():
            if not is_kept:
                parent, _, own = name.rpartition(".")
                setattr(twin.get_submodule(parent), own, Removed() if isinstance(part, nn.Module) else None)


def copy_of(model: nn.Module, example: Inputs) -> nn.Module:
    """A copy that uses nothing of the original. `model` is in evaluation mode."""
    try:
        twin = copy.deepcopy(uncompiled(model)).eval()
    except (RuntimeError, TypeError, ValueError) as error:
        raise EffdepthError(f"The model can't be copied ({error}), and the original must stay as it is.") from error
    with _Operands(model, shared := set[int]()):
        example.first(2).feed(twin)
    for name, tensor in (*model.named_parameters(), *model.named_buffers()):
        if id(tensor) in shared:
            raise EffdepthError(
                f"The model can't be copied: a copy still uses the original's {name}. A function that was put in "
                "the place of a `forward` does that, if it holds on to its module. Take it off first."
            )
    return twin
