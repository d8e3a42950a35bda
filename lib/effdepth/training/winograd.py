"""Padded 3×3 convolution of 8×8 maps by Winograd's F(4×4, 3×3) (Lavin and Gray, 2016).

A map is four tiles. Each is taken to 6×6 points at which convolution is a product over channels, which
needs a quarter of the multiplications. Maps have the layout (row, column, image, channel), so that every
stage is a matrix product. It is for float32 and float64: half precision loses too much in the transforms.
"""

from functools import cache
from typing import Any

import torch
from torch import Tensor

# The transforms along one axis, for the interpolation points 0, ±1, ±2 and ∞.
_INPUT = [
    [4, 0, -5, 0, 1, 0],
    [0, -4, -4, 1, 1, 0],
    [0, 4, -4, -1, 1, 0],
    [0, -2, -1, 2, 1, 0],
    [0, 2, -1, -2, 1, 0],
    [0, 4, 0, -5, 0, 1],
]
_KERNEL = [
    [1 / 4, 0, 0],
    [-1 / 6, -1 / 6, -1 / 6],
    [-1 / 6, 1 / 6, -1 / 6],
    [1 / 24, 1 / 12, 1 / 6],
    [1 / 24, -1 / 12, 1 / 6],
    [0, 0, 1],
]
_OUTPUT = [[1, 1, 1, 1, 1, 0], [0, 1, -1, 2, -2, 0], [0, 1, 1, 4, 4, 0], [0, 1, -1, 8, -8, 1]]


@cache
def _transforms(dtype: torch.dtype) -> tuple[Tensor, Tensor, Tensor]:
    """Input and output transforms of a whole axis, (12, 8) each, and the kernel's, (36, 9).

    The 12 rows are (point, tile). The zero padding is the two columns that are cut off the first.
    """
    into, out_of = torch.zeros(6, 2, 10, dtype=dtype), torch.zeros(6, 2, 8, dtype=dtype)
    for tile in (0, 1):
        into[:, tile, 4 * tile : 4 * tile + 6] = torch.tensor(_INPUT)
        out_of[:, tile, 4 * tile : 4 * tile + 4] = torch.tensor(_OUTPUT).T
    kernel = torch.tensor(_KERNEL, dtype=torch.float64)
    return into[:, :, 1:9].reshape(12, 8).clone(), out_of.view(12, 8), torch.kron(kernel, kernel).to(dtype)


def _spread(transform: Tensor, maps: Tensor) -> Tensor:
    """Rows (64·B, C) to points (36, 4·B, C), one axis after the other."""
    half = (transform @ maps.reshape(8, -1)).view(6, 2, 8, -1)
    points = maps.new_empty(6, 12, 2, half.shape[-1])
    for tile in (0, 1):
        torch.bmm(transform.expand(6, 12, 8), half[:, tile], out=points[:, :, tile])
    return points.view(36, -1, maps.shape[1])


def _collect(transform: Tensor, points: Tensor) -> Tensor:
    """The transpose of `_spread`."""
    tiles = points.view(6, 12, 2, -1)
    half = points.new_empty(6, 2, 8, tiles.shape[-1])
    for tile in (0, 1):
        torch.bmm(transform.T.expand(6, 8, 12), tiles[:, :, tile], out=half[:, tile])
    maps = points.new_empty(16 * points.shape[1], points.shape[2])
    torch.mm(transform.T, half.view(12, -1), out=maps.view(8, -1))
    return maps


class Winograd(torch.autograd.Function):
    """apply(maps (8·8·B, C), kernel (K, C, 3, 3)) gives maps (8·8·B, K)."""

    @staticmethod
    def forward(ctx: Any, maps: Tensor, kernel: Tensor) -> Tensor:
        into, out_of, of_kernel = _transforms(maps.dtype)
        points = _spread(into, maps)
        factors = (of_kernel @ kernel.view(-1, 9).T).view(36, *kernel.shape[:2])
        ctx.save_for_backward(points, factors)
        return _collect(out_of, torch.bmm(points, factors.mT))

    @staticmethod
    def backward(ctx: Any, gradient: Tensor) -> tuple[Tensor, Tensor]:
        points, factors = ctx.saved_tensors
        into, out_of, of_kernel = _transforms(gradient.dtype)
        at_points = _spread(out_of, gradient)
        by_kernel = torch.bmm(at_points.mT, points).view(36, -1).T @ of_kernel
        return _collect(into, torch.bmm(at_points, factors)), by_kernel.view(*factors.shape[1:], 3, 3)
