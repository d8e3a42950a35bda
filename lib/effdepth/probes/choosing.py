"""Which of a model's modules are its layers, where the user hasn't said."""

from collections import Counter
from collections.abc import Iterable, Iterator

from torch import nn
from torch.jit import RecursiveScriptModule, ScriptModule

from effdepth.errors import EffdepthError
from effdepth.models.networks import Network
from effdepth.probes.batches import Inputs
from effdepth.probes.counting import count_weights
from effdepth.probes.hooks import batch_axes

_LISTS = (nn.Sequential, nn.ModuleList)
_LINEAR = (nn.Linear, nn.Conv1d, nn.Conv2d, nn.Conv3d)
SCRIPTED = "TorchScript hides the outputs of its layers. Probe the model from before torch.jit.script or trace."


def hidden_by_script(model: nn.Module) -> set[nn.Module]:
    scripts = [module for module in model.modules() if isinstance(module, ScriptModule)]
    inside = {part for script in scripts for part in script.modules() if part is not script}
    return inside | {script for script in scripts if isinstance(script, RecursiveScriptModule)}


def _has_parts(module: nn.Module) -> bool:
    return next(module.children(), None) is not None


def _groups_blocks(module: nn.Module) -> bool:
    return isinstance(module, _LISTS) and any(map(_has_parts, module.children()))


def _holds_blocks(parent: nn.Module, siblings: Iterable[nn.Module]) -> bool:
    """Whether its children are a row of blocks. A list of one is, if it stands beside other such stages.

    Any other module is if it has three blocks of one class as attributes, as GoogLeNet does.
    """
    if isinstance(parent, _LISTS):
        return len(parent) > 1 or sum(map(_groups_blocks, siblings)) > 1
    kinds = Counter(type(child) for child in parent.children() if _has_parts(child) and not isinstance(child, _LISTS))
    return max(kinds.values(), default=0) >= 3


def _blocks(model: nn.Module) -> Iterator[str]:
    """The outermost entries of a row of blocks that are made of layers, and aren't lists of such."""
    in_the_model = Counter(map(type, model.modules()))

    def inside(parent: nn.Module, prefix: str, siblings: Iterable[nn.Module]) -> Iterator[str]:
        children, is_row = list(parent.children()), _holds_blocks(parent, siblings)
        kinds = Counter(map(type, children)) if len(children) > 1 else in_the_model
        for name, child in parent.named_children():
            inner = list(inside(child, f"{prefix}{name}.", children))
            is_wrapper = kinds[type(child)] == 1 and len(inner) > 1  # as a backbone is, beside its head
            if is_wrapper and not isinstance(parent, _LISTS):
                is_wrapper = 5 * count_weights(child) > count_weights(parent)
            if is_row and _has_parts(child) and not (_groups_blocks(child) or is_wrapper):
                yield prefix + name
            else:
                yield from inner

    return inside(model, "", ())


def _is_plain(block: nn.Module) -> bool:
    """Whether it is a chain of simple layers, or a single one with its activation."""
    is_chain = isinstance(block, nn.Sequential) and not any(map(_has_parts, block))
    return is_chain or sum(isinstance(part, _LINEAR) for part in block.modules()) == 1


def _is_activation(module: nn.Module) -> bool:
    return type(module).__module__ == nn.ReLU.__module__ and "Softmax" not in type(module).__name__


def candidates(model: nn.Module, inputs: Inputs) -> list[list[str]]:
    """Ways to see a model as layers, the best first: its repeated blocks, its activations, its layers with weights."""
    if isinstance(model, Network):
        return [[f"blocks.{index}" for index in range(len(model.blocks))]]
    hidden = hidden_by_script(model)
    modules = {name: module for name, module in model.named_modules() if name and module not in hidden}
    if hidden and not modules:
        raise EffdepthError(SCRIPTED)
    called = [name for name, _ in batch_axes(model, modules, inputs)]
    leaves = [name for name in called if not _has_parts(modules[name])]
    weighted = [name for name in leaves if list(modules[name].parameters())]
    activations = [name for name in leaves if _is_activation(modules[name])]
    blocks = set(_blocks(model))
    repeated, before = [name for name in called if name in blocks], list[str]()
    if repeated and all(_is_plain(modules[name]) for name in repeated):
        # In a plain network, what comes before the first block is a hidden layer like the others.
        earlier = [name for name in called[: called.index(repeated[0])] if not name.startswith(f"{repeated[0]}.")]
        before = [name for name in earlier if name in activations]
        before = before or [name for name in earlier if isinstance(modules[name], _LINEAR)]
    ways = [before + repeated] if len(repeated) > 1 else []
    ways += [activations, weighted[:-1], weighted, repeated, [""]]
    return [list(dict.fromkeys(way)) for way in ways if way]
