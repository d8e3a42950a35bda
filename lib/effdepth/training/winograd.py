"""Padded 3×3 convolution of 8×8 maps by Winograd's F(4×4, 3×3) (Lavin and Gray, 2016).

A map is four tiles. Each is taken to 6×6 points at which convolution is a product over channels, which
needs a quarter of the multiplications. Maps have the layout (row, column, image, channel), so that every
stage is a matrix product. It is for float32 and float64: half precision loses too much in the transforms.
"""

from collections.abc import Iterable, Iterator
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


def _spread(transform: Tensor, maps: Tensor) -> Iterator[Tensor]:
    """Maps (64·B, C) to points, one axis after the other: six times a row of six points, (6, 4·B, C).

    A row at a time goes through all the later stages, so that it stays in the cache.
    """
    for half in (transform @ maps.reshape(8, -1)).view(6, 2, 8, -1):
        points = maps.new_empty(12, 2, half.shape[-1])
        for tile in (0, 1):
            torch.mm(transform, half[tile], out=points[:, tile])
        yield points.view(6, -1, maps.shape[1])


def _collect(transform: Tensor, rows: Iterable[Tensor], shape: tuple[int, int]) -> Tensor:
    """The transpose of `_spread`, which gives maps of shape `shape`."""
    maps = transform.new_empty(shape)
    halves = transform.new_empty(6, 2, 8, maps.numel() // 64)
    for half, points in zip(halves, rows, strict=True):
        for tile in (0, 1):
            torch.mm(transform.T, points.view(12, 2, -1)[:, tile], out=half[tile])
    torch.mm(transform.T, halves.view(12, -1), out=maps.view(8, -1))
    return maps


class Winograd(torch.autograd.Function):
    """apply(maps (8·8·B, C), kernel (K, C, 3, 3)) gives maps (8·8·B, K)."""

    @staticmethod
    def forward(ctx: Any, maps: Tensor, kernel: Tensor) -> Tensor:
        into, out_of, of_kernel = _transforms(maps.dtype)
        factors, kept = (of_kernel @ kernel.view(-1, 9).T).view(6, 6, *kernel.shape[:2]), []

        def products() -> Iterator[Tensor]:
            for points, factor in zip(_spread(into, maps), factors, strict=True):
                kept.append(points)
                yield torch.bmm(points, factor.mT)

        convolved = _collect(out_of, products(), (len(maps), len(kernel)))
        ctx.save_for_backward(factors, *kept)
        return convolved

    @staticmethod
    def backward(ctx: Any, gradient: Tensor) -> tuple[Tensor, Tensor]:
        factors, *kept = ctx.saved_tensors
        into, out_of, of_kernel = _transforms(gradient.dtype)
        by_factors = torch.empty_like(factors)

        def products() -> Iterator[Tensor]:
            for row, at_points in enumerate(_spread(out_of, gradient)):
                torch.bmm(at_points.mT, kept[row], out=by_factors[row])
                yield torch.bmm(at_points, factors[row])

        by_maps = _collect(into, products(), (len(gradient), factors.shape[3]))
        return by_maps, (of_kernel.T @ by_factors.view(36, -1)).T.reshape(*factors.shape[2:], 3, 3)
