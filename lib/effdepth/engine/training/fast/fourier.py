"""Padded 3×3 convolution of wide 8×8 maps in bfloat16 on a CPU, by the Fourier transform.

With one row and one column of zeros, the convolution is a circular one on 9×9, and so a product over channels at each
of 81 frequencies. One of those is real, and the others are 40 conjugate pairs. A pair takes three real products, since
Re(abc) = 4/3 Σ Re(ar) Re(br) Re(cr), summed over the cube roots of unity r. That makes 121 products, where direct
convolution has 576. Unlike Winograd's transforms, these lose little in bfloat16.
"""

import math
from functools import cache
from typing import Any

import torch
from torch import Tensor

NARROWEST = 100  # channels; at 64 it gains nothing on torch's own convolution
_SIDE, _PERIOD = 8, 9
_POSITIONS = _SIDE**2


def pays_here() -> bool:
    """Whether this processor multiplies in bfloat16. Any other emulates it."""
    return torch.cpu.get_capabilities().get("avx512_bf16", False)


def serves(maps: Tensor) -> bool:
    """Whether it takes one network's maps (B·64, C)."""
    return maps.is_cpu and maps.dtype == torch.bfloat16 and maps.shape[1] >= NARROWEST and pays_here()


def _waves(steps: Tensor) -> Tensor:
    """Re(r ω^(f·s)), with a row for each frequency f and root r, and a column for each s in the square of `steps`."""
    each = torch.arange(-4, 5, dtype=torch.float64)
    frequencies = torch.cartesian_prod(each, each)[41:]  # these follow zero, and are one of each pair
    turns = frequencies @ torch.cartesian_prod(steps, steps).double().T / _PERIOD
    waves = torch.cat([torch.cos(2 * math.pi * (turns + root / 3)) for root in range(3)])
    return torch.cat([torch.ones_like(waves[:1]), waves])


@cache
def _transforms(dtype: torch.dtype) -> tuple[Tensor, Tensor, Tensor]:
    """That of the maps (121, 64), that of the kernel (121, 9), and the one back to maps (64, 121)."""
    places = torch.arange(_SIDE)
    back = _waves(places) / _PERIOD**2
    back[1:] *= 2 * 4 / 3  # each stands for its conjugate too
    return _waves(-places).to(dtype), _waves(torch.arange(-1, 2)).to(dtype), back.T.contiguous().to(dtype)


def from_rows(maps: Tensor) -> Tensor:
    """(B·64, C) to (64, C, B). With the images last, both the products and torch's batch norm are at their fastest."""
    return maps.view(-1, _POSITIONS, maps.shape[1]).permute(1, 2, 0).contiguous()


def _along_first_axis(transform: Tensor, x: Tensor) -> Tensor:
    return (transform @ x.flatten(1)).view(-1, *x.shape[1:])


class Convolution(torch.autograd.Function):
    """apply(maps (64, C, B), kernel (C, C, 3, 3)) gives maps of the same shape, and computes in their type."""

    @staticmethod
    def forward(ctx: Any, maps: Tensor, kernel: Tensor) -> Tensor:
        of_maps, of_kernel, back = _transforms(maps.dtype)
        spectra = _along_first_axis(of_maps, maps)
        weights = _along_first_axis(of_kernel, kernel.to(maps.dtype).flatten(2).permute(2, 0, 1))
        ctx.save_for_backward(spectra, weights)
        return _along_first_axis(back, weights @ spectra)

    @staticmethod
    def backward(ctx: Any, gradient: Tensor) -> tuple[Tensor, Tensor]:
        spectra, weights = ctx.saved_tensors
        of_maps, of_kernel, back = _transforms(spectra.dtype)
        by_products = _along_first_axis(back.T, gradient)
        by_maps = _along_first_axis(of_maps.T, weights.mT @ by_products)
        by_taps = _along_first_axis(of_kernel.T, by_products @ spectra.mT)
        return by_maps, by_taps.permute(1, 2, 0).unflatten(2, (3, 3))
