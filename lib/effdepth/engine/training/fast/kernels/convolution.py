"""Padded 3×3 convolution of 8×8 maps, computed in `winograd.c`.

By Winograd's F(4×4, 3×3) (Lavin and Gray, 2016) a map is four tiles. Each is taken to 6×6 points at which convolution
is a product over channels, which needs a quarter of the multiplications. Half precision would lose too much in the
transforms, so it is left to `fourier` and to torch.
"""

from functools import lru_cache
from threading import get_ident
from typing import Any

import torch
from torch import Tensor

from effdepth.engine.training.fast.kernels import library


@lru_cache(maxsize=8)
def _scratch(size: int, dtype: torch.dtype, thread: int) -> Tensor:
    """Each thread of Python keeps its own, which then stays in the cache from layer to layer."""
    return torch.zeros(size, dtype=dtype)


def _run(name: str, maps: Tensor, other: Tensor, out: Tensor, *flags: bool) -> Tensor:
    (rows, channels), parts = maps.shape, library.parts_for(maps)
    scratch = _scratch(parts * library.call("scratch_size", maps, channels), maps.dtype, get_ident())
    library.call(name, maps, maps, other, out, scratch, rows // 64, channels, parts, *flags)
    return out


class Convolution(torch.autograd.Function):
    """apply(maps (B·8·8, C), kernel (C, C, 3, 3)) gives maps of the same shape."""

    @staticmethod
    def forward(ctx: Any, maps: Tensor, kernel: Tensor) -> Tensor:
        channels = maps.shape[1]
        if channels < library.NARROWEST or len(maps) % 64 or kernel.shape != (channels, channels, 3, 3):
            raise ValueError(f"One can't convolve maps {tuple(maps.shape)} with a kernel {tuple(kernel.shape)}.")
        maps, kernel = maps.contiguous(), kernel.contiguous()
        ctx.save_for_backward(maps, kernel)
        return _run("convolve", maps, kernel, torch.empty_like(maps), False)

    @staticmethod
    def backward(ctx: Any, gradient: Tensor) -> tuple[Tensor, Tensor]:
        (maps, kernel), gradient = ctx.saved_tensors, gradient.contiguous()
        by_kernel = _run("correlate", maps, gradient, kernel.new_empty(kernel.numel()))
        return _run("convolve", gradient, kernel, torch.empty_like(maps), True), by_kernel.view_as(kernel)
