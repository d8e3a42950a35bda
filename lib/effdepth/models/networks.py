"""The networks of Appendix A.1, as plain torch modules."""

import re
from collections.abc import Callable
from importlib import import_module
from typing import Any, get_args

import torch
from torch import Tensor, nn

from effdepth.data.images import SIDE
from effdepth.errors import EffdepthError
from effdepth.models import own
from effdepth.models.architectures.mlp import Block
from effdepth.spec import Architecture, require_size

Visit = Callable[[Any, Tensor], None]  # takes a layer's name and its features, of shape (N, D)


class Network(nn.Module):
    """A stem, L blocks and a linear head. Only the blocks count as layers."""

    def __init__(self, architecture: str, depth: int, width: int, in_channels: int, classes: int) -> None:
        super().__init__()
        self.architecture = architecture
        is_own = own.is_own(architecture)
        build = (
            own.builder(architecture)
            if is_own
            else import_module(f"effdepth.models.architectures.{architecture}").build
        )
        built = build(depth, width, in_channels)
        if not (isinstance(built, tuple | list) and len(built) == 3 and len(built[1]) == depth):
            raise EffdepthError(
                f"{architecture} must return a stem, a list of {depth} blocks and a number of features."
            )
        self.stem, blocks, features = built
        self.blocks = nn.Sequential(*blocks)
        self.head = nn.Linear(features, classes)
        if is_own:
            self._try_out(in_channels)

    @torch.no_grad()
    def _try_out(self, in_channels: int) -> None:
        """One pass gives any lazy layers their weights, and shows whether the parts fit together."""
        modes = {module: module.training for module in self.modules()}
        count = self.eval().features(torch.zeros(2, in_channels, SIDE, SIDE)).shape[1]
        for module, mode in modes.items():
            module.training = mode
        if count != self.head.in_features:
            raise EffdepthError(
                f"{self.architecture.partition('@')[0]} says that its head gets {self.head.in_features:,} features, "
                f"but its last block gives {count:,} for an image of {in_channels}×{SIDE}×{SIDE}. Return that number."
            )

    def features(self, x: Tensor) -> Tensor:
        """What the head gets."""
        return self.blocks(self.stem(x)).flatten(1)

    def forward(self, x: Tensor) -> Tensor:
        return self.head(self.features(x))

    def walk(self, x: Tensor, visit: Visit) -> Tensor:
        """The forward pass, visiting ("before-norm", i) and ("output", i) in each block that has them."""
        x = self.stem(x)
        for index, block in enumerate(self.blocks):
            if isinstance(block, Block):
                before = block.layer(x)
                visit(("before-norm", index), before.flatten(1))
                x = block.relu(block.norm(before))
            else:
                x = block(x)
            visit(("output", index), x.flatten(1))
        return self.head(x.flatten(1))


def network(name: str, in_channels: int = 1, classes: int = 10) -> Network:
    """The network that the paper calls `name`, such as "CONV-10-50": N×C×32×32 in, logits out."""
    match = re.fullmatch(r"(\w+)-([1-9]\d{0,17})-([1-9]\d{0,17})", name.strip().lower())
    if not match or match[1] not in get_args(Architecture):
        forms = " or ".join(f"{each.upper()}-L-H" for each in get_args(Architecture))
        raise EffdepthError(
            f"{name[:80]!r} names no network. Write {forms}, with L blocks of width H, as in 'CONV-10-50'."
        )
    if in_channels < 1 or classes < 2:
        raise EffdepthError(f"A network needs a channel and two classes; got {in_channels} and {classes}.")
    architecture, depth, width = match[1], int(match[2]), int(match[3])
    ends = in_channels * SIDE**2 + classes if architecture == "mlp" else 4 * in_channels + 64 * classes
    require_size(architecture, depth, width, ends * width)
    return Network(architecture, depth, width, in_channels, classes)
