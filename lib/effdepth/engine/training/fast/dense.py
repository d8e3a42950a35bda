"""A wide linear layer through oneDNN. On AMD processors with AVX-512, torch's default product has half its speed."""

from functools import cache
from typing import Any

import torch
from torch import Tensor

from effdepth.engine.training.devices import device_name

_NARROWEST = 256  # between the timed widths of 100, where it gains nothing, and 300


@cache
def pays_here() -> bool:
    is_amd = "AMD" in device_name(torch.device("cpu"))
    return is_amd and torch.backends.cpu.get_cpu_capability() == "AVX512" and is_available()


def is_available() -> bool:
    return hasattr(torch.ops.mkldnn, "_linear_pointwise")


def serves(weight: Tensor) -> bool:
    return weight.is_cpu and weight.dtype == torch.float32 and min(weight.shape) >= _NARROWEST and pays_here()


def _linear(x: Tensor, weight: Tensor) -> Tensor:
    """The public way, by `to_mkldnn`, copies the operands and loses most of the gain."""
    return torch.ops.mkldnn._linear_pointwise(x.contiguous(), weight, None, "none", [], "")


class Dense(torch.autograd.Function):
    """apply(x (N, I), weight (O, I)) gives (N, O)."""

    @staticmethod
    def forward(ctx: Any, x: Tensor, weight: Tensor) -> Tensor:
        ctx.save_for_backward(x := x.contiguous(), weight)
        return _linear(x, weight)

    @staticmethod
    def backward(ctx: Any, gradient: Tensor) -> tuple[Tensor | None, Tensor]:
        x, weight = ctx.saved_tensors
        return _linear(gradient, weight.T) if ctx.needs_input_grad[0] else None, _linear(gradient.T, x.T)
