"""Batch norm and ReLU as one operation, computed in `norm.c`."""

from typing import Any

import torch
from torch import Tensor

from effdepth.engine.training.fast.kernels import library


class Norm(torch.autograd.Function):
    """apply(x (N, C), gain, shift, (bias, running mean, running variance), rectify, training) normalises x + bias.

    It is differentiable in training only.
    """

    @staticmethod
    def forward(
        ctx: Any, x: Tensor, gain: Tensor, shift: Tensor, rest: tuple[Tensor, ...], rectify: bool, training: bool
    ) -> Tensor:
        x, (bias, mean, variance) = x.contiguous(), rest
        saved, out = gain.new_empty(2 * x.shape[1]), torch.empty_like(x)
        sizes = (*x.shape, library.parts_for(x))
        library.call("normalise", x, x, bias, gain, shift, mean, variance, saved, out, *sizes, rectify, training)
        ctx.save_for_backward(x, gain, shift, saved)
        ctx.rectify = rectify
        return out

    @staticmethod
    def backward(ctx: Any, gradient: Tensor) -> tuple[Tensor | None, ...]:
        x, gain, shift, saved = ctx.saved_tensors
        results = torch.empty_like(x), torch.empty_like(gain), torch.empty_like(shift)
        sizes = (*x.shape, library.parts_for(x))
        library.call("differentiate", x, x, gain, shift, saved, gradient.contiguous(), *results, *sizes, ctx.rectify)
        return *results, None, None, None
