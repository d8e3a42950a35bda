"""`cut`: a network up to one of its layers, with that layer's class means as its head."""

import copy
from collections.abc import Callable, Iterator
from typing import Any

import torch
from torch import Tensor, nn
from torch.overrides import TorchFunctionMode

from effdepth.errors import EffdepthError
from effdepth.probes.batches import Inputs, Unpack, batches, peeked
from effdepth.probes.borrowing import borrowed, require_module
from effdepth.probes.hooks import Pool
from effdepth.probes.nearest_centre import Moments, accumulate, require_finite
from effdepth.probes.probing import Classes
from effdepth.probes.taps import Taps, check_options, uncompiled


class NearestMean(nn.Module):
    """Features to a score for each class, in sorted order of the labels. The nearest mean's is the highest."""

    origin: Tensor
    centres: Tensor

    def __init__(self, moments: Moments, numbers: dict[Any, int], like: Tensor) -> None:
        """`numbers` has each label's row in `moments`. `like` gives the features' device and precision."""
        super().__init__()
        self.classes = sorted(numbers)
        means = moments.means[[numbers[label] for label in self.classes]]
        kind = torch.promote_types(like.dtype, torch.float32)
        self.register_buffer("origin", means.mean(0).to(like.device, kind))
        self.register_buffer("centres", (means - means.mean(0)).to(like.device, kind))

    def forward(self, features: Tensor) -> Tensor:
        return (features - self.origin) @ self.centres.T - self.centres.square().sum(1) / 2


class Means:
    """Gathers the class means of some layers from a pass over the training set."""

    def __init__(self) -> None:
        self.classes, self._moments, self._like = Classes(), dict[str, Moments](), dict[str, Tensor]()

    def add(self, name: str, features: Tensor, labels: Tensor) -> None:
        self._like[name] = features.new_empty(0)
        features = features.cpu() if features.is_mps else features  # Apple's GPUs have no float64
        accumulate(self._moments, name, features, labels.to(features.device))

    def heads(self) -> dict[str, NearestMean]:
        require_finite(self._moments, "training")
        return {name: NearestMean(each, self.classes.numbers, self._like[name]) for name, each in self._moments.items()}


class Removed(nn.Module):
    """Stands where a part of the network was that the cut doesn't need."""

    def forward(self, *_: Any, **__: Any) -> Any:
        raise EffdepthError("This input takes a path that no training input took, and whose weights the cut lacks.")


class Cut(nn.Module):
    """It takes the model's own arguments. `classes` has the label of each score."""

    def __init__(self, body: nn.Module, taps: Taps, layer: str, head: NearestMean) -> None:
        super().__init__()
        self.body, self.head, self.layer, self.classes, self._taps = body, head, layer, head.classes, taps

    def forward(self, *arguments: Any, **keywords: Any) -> Tensor:
        return self.head(self._taps.up_to(self.body, Inputs(arguments, keywords, 0), self.layer))


class _Uses(TorchFunctionMode):
    """Notes which of a model's tensors any operation is given, however the model gets at them."""

    def __init__(self, model: nn.Module) -> None:
        super().__init__()
        self.unused = {id(each) for each in (*model.parameters(), *model.buffers())}

    def __torch_function__(self, func: Callable[..., Any], types: Any, args: Any = (), kwargs: Any = None) -> Any:
        for given in (*args, *(kwargs or {}).values()):
            self.unused.difference_update(map(id, given if isinstance(given, list | tuple) else [given]))
        return func(*args, **kwargs or {})


def _own_tensors(module: nn.Module) -> Iterator[tuple[str, Tensor]]:
    yield from module.named_parameters(recurse=False)
    yield from module.named_buffers(recurse=False)


def _prune(module: nn.Module, entered: set[nn.Module], unused: set[int]) -> None:
    for name, child in module._modules.items():  # unlike named_children, this has a shared child under each name
        if child is None:
            continue
        is_idle = all(id(each) in unused for each in (*child.parameters(), *child.buffers()))
        if is_idle and entered.isdisjoint(child.modules()):
            setattr(module, name, Removed())
        else:
            _prune(child, entered, unused)
    for name, tensor in list(_own_tensors(module)):
        if id(tensor) in unused and name != "num_batches_tracked":
            setattr(module, name, None)


def copy_of(model: nn.Module) -> nn.Module:
    try:
        return copy.deepcopy(uncompiled(model))
    except (RuntimeError, TypeError) as error:
        raise EffdepthError(f"The model can't be copied ({error}), and the original must stay as it is.") from error


def cut(model: nn.Module, train: Any, layer: str, *, pool: Pool = None, unpack: Unpack | None = None) -> nn.Module:
    """A copy of `model` that ends at `layer`, and gives each input the class whose mean on `train` is nearest there.

    It returns one score for each class, in sorted order of the labels. It computes nothing above the layer, and holds
    only the weights that it uses. `train`, `pool` and `unpack` are as in `probe`, and `model` is left as it was.
    """
    require_module(model)
    check_options(pool, unpack)
    if not isinstance(layer, str):
        raise EffdepthError(f"`layer` must be one name from the column `layer` of `probe`'s table; got {layer!r}.")
    with borrowed(model, train), torch.no_grad():
        example, one_pass = peeked(batches(train, model, unpack))
        taps, body, means, entered = Taps(model, layer, pool, example), copy_of(model), Means(), set[nn.Module]()
        if layer not in taps.names.values():
            raise EffdepthError(f"{layer!r} runs several times. Cut at one of {', '.join(taps.names.values())}.")
        uses, expected = _Uses(body), taps.up_to(body, example.first(2), layer)
        with nn.modules.module.register_module_forward_pre_hook(lambda module, _: entered.add(module)):
            for inputs, labels in means.classes.of_train(one_pass):
                with uses:
                    features = taps.up_to(body, inputs, layer)
                means.add(layer, features, labels)
        _prune(body, entered, uses.unused)
        try:
            torch.testing.assert_close(taps.up_to(body, example.first(2), layer), expected)
        except Exception as error:  # a model's own code may raise anything
            raise EffdepthError(
                f"The model can't be cut at {layer!r}: without its later parts, it doesn't get the same features "
                f"there ({type(error).__name__}: {error})."
            ) from error
    body.zero_grad()
    return Cut(body, taps, layer, means.heads()[layer]).eval()
