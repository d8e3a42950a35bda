"""The state of a module and its optimisers as one flat dict of tensors, which is what a checkpoint holds."""

from collections.abc import Mapping, Sequence

import numpy as np
import torch
from torch import nn
from torch.optim import Optimizer


def flat_state(module: nn.Module, optimisers: Sequence[Optimizer]) -> dict[str, np.ndarray]:
    state = dict(module.state_dict())
    for number, optimiser in enumerate(optimisers):
        for index, own in optimiser.state_dict()["state"].items():
            state |= {f"optimiser {number} {index} {name}": tensor for name, tensor in own.items()}
    return {name: tensor.cpu().numpy().copy() for name, tensor in state.items()}


def load_flat_state(module: nn.Module, optimisers: Sequence[Optimizer], arrays: Mapping[str, np.ndarray]) -> None:
    state = {name: torch.tensor(array) for name, array in arrays.items()}
    module.load_state_dict({name: state.pop(name) for name in module.state_dict()})
    kept = [optimiser.state_dict() for optimiser in optimisers]
    for words, tensor in state.items():
        _, number, index, name = words.split()
        kept[int(number)]["state"].setdefault(int(index), {})[name] = tensor
    for optimiser, own in zip(optimisers, kept, strict=True):
        optimiser.load_state_dict(own)
