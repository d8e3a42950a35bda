"""The three architectures of Appendix A.1, as plain torch modules."""

import re

from torch import Tensor, nn

from effdepth.data.images import SIDE
from effdepth.errors import EffdepthError
from effdepth.maths.probes import Visit


class Block(nn.Module):
    """σ(B(T(x))), where T is a linear layer or a convolution."""

    def __init__(self, layer: nn.Module, norm: nn.Module) -> None:
        super().__init__()
        self.layer, self.norm, self.relu = layer, norm, nn.ReLU()

    def forward(self, x: Tensor) -> Tensor:
        return self.relu(self.norm(self.layer(x)))


class ResidualBlock(nn.Module):
    """σ(x + B²(C²(σ(B¹(C¹(x))))))."""

    def __init__(self, width: int) -> None:
        super().__init__()
        self.inner = _convolution_block(width)
        self.layer, self.norm, self.relu = (
            nn.Conv2d(width, width, 3, padding=1),
            nn.BatchNorm2d(width),
            nn.ReLU(),
        )

    def forward(self, x: Tensor) -> Tensor:
        return self.relu(x + self.norm(self.layer(self.inner(x))))


def _convolution_block(width: int) -> Block:
    return Block(nn.Conv2d(width, width, 3, padding=1), nn.BatchNorm2d(width))


class Network(nn.Module):
    """A stem, L blocks and a linear head. Only the blocks count as layers."""

    def __init__(self, architecture: str, depth: int, width: int, in_channels: int, classes: int) -> None:
        super().__init__()
        self.architecture = architecture
        blocks: list[nn.Module]
        if architecture == "mlp":
            self.stem = nn.Sequential(nn.Flatten())
            sizes = [in_channels * SIDE * SIDE] + [width] * (depth - 1)
            blocks = [Block(nn.Linear(size, width), nn.BatchNorm1d(width)) for size in sizes]
            features = width
        else:
            self.stem = nn.Sequential(
                nn.Conv2d(in_channels, width, 2, stride=2),
                nn.BatchNorm2d(width),
                nn.Conv2d(width, width, 2, stride=2),
                nn.BatchNorm2d(width),
                nn.ReLU(),
            )
            block = ResidualBlock if architecture == "convres" else _convolution_block
            blocks = [block(width) for _ in range(depth)]
            features = width * (SIDE // 4) ** 2
        self.blocks = nn.Sequential(*blocks)
        self.head = nn.Linear(features, classes)

    def forward(self, x: Tensor) -> Tensor:
        return self.head(self.blocks(self.stem(x)).flatten(1))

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
    match = re.fullmatch(r"(mlp|conv|convres)-([1-9]\d*)-([1-9]\d*)", name.strip().lower())
    if not match:
        raise EffdepthError(
            f"{name!r} names no network. Write MLP-L-H, CONV-L-H or CONVRES-L-H, "
            "with L blocks of width H, as in 'CONV-10-50'."
        )
    if in_channels < 1 or classes < 2:
        raise EffdepthError(f"A network needs a channel and two classes; got {in_channels} and {classes}.")
    return Network(match[1], int(match[2]), int(match[3]), in_channels, classes)
