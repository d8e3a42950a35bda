"""Which of a model's modules are its layers, where the user hasn't said."""

from collections.abc import Iterator

from torch import nn
from torch.jit import RecursiveScriptModule, ScriptModule

from effdepth.errors import EffdepthError
from effdepth.models.networks import Network
from effdepth.probes.batches import Inputs
from effdepth.probes.hooks import batch_axes

_LISTS = (nn.Sequential, nn.ModuleList)
_LINEAR = (nn.Linear, nn.Conv1d, nn.Conv2d, nn.Conv3d)
SCRIPTED = "TorchScript hides the outputs of its layers. Probe the model from before torch.jit.script or trace."


def hidden_by_script(model: nn.Module) -> set[nn.Module]:
    scripts = [module for module in model.modules() if isinstance(module, ScriptModule)]
    inside = {part for script in scripts for part in script.modules() if part is not script}
    return inside | {script for script in scripts if isinstance(script, RecursiveScriptModule)}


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


def _is_plain(block: nn.Module) -> bool:
    """Whether it is a chain of simple layers, or a single one with its activation."""
    is_chain = isinstance(block, nn.Sequential) and not any(list(part.children()) for part in block)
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
    leaves = [name for name in called if not list(modules[name].children())]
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
