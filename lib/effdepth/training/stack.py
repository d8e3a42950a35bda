"""G networks of one shape, computed as one.

Activations are matrices with a row for each image (and position), and the networks' channels side by side.
One batch norm over G·H channels then keeps every network's statistics apart.
"""

from typing import Any

import torch
from torch import Tensor
from torch.nn import functional

from effdepth.maths.probes import Visit
from effdepth.spec import Spec
from effdepth.training.winograd import Winograd

_NORM_MOMENTUM, _NORM_EPS = 0.1, 1e-5  # torch's defaults
_WINOGRAD_FROM_WIDTH = 16  # below this the transforms cost more than they save


def _apart(x: Tensor, members: int) -> Tensor:
    """(N, G·H) seen as (G, N, H). A tensor that has three axes already is left alone."""
    return x if x.ndim == 3 else x.reshape(x.shape[0], members, -1).transpose(0, 1)


def _side_by_side(left: Tensor, right: Tensor) -> Tensor:
    """The products (G, N, I) × (G, I, O), written straight into the layout (N, G·O)."""
    members, rows, _ = left.shape
    product = left.new_empty(rows, members * right.shape[2])
    torch.bmm(left, right, out=_apart(product, members))
    return product


class _Linear(torch.autograd.Function):
    """apply(x (N, G·I) or (G, N, I), weight (G·O, I), G) gives (N, G·O).

    The changes of layout happen in here, where they add no nodes to the autograd graph.
    """

    @staticmethod
    def forward(ctx: Any, x: Tensor, weight: Tensor, members: int) -> Tensor:
        ctx.save_for_backward(x, weight)
        ctx.members = members
        return _side_by_side(_apart(x, members), weight.view(members, -1, weight.shape[1]).mT)

    @staticmethod
    def backward(ctx: Any, gradient: Tensor) -> tuple[Tensor | None, Tensor, None]:
        (x, weight), members = ctx.saved_tensors, ctx.members
        gradient, by_x = _apart(gradient, members), None
        if ctx.needs_input_grad[0]:
            by_x = _side_by_side(gradient, weight.view(members, -1, weight.shape[1]))
        return by_x, torch.bmm(gradient.mT, _apart(x, members)).view_as(weight), None


def _linear(x: Tensor, weight: Tensor, members: int) -> Tensor:
    if weight.dtype != x.dtype:
        weight = weight.to(x.dtype)
    # One small network's time goes to overhead, and torch's own operation has less of it.
    if members == 1:
        return functional.linear(x if x.ndim == 2 else x[0], weight)
    return _Linear.apply(x, weight, members)


class Stack:
    """The forward pass of `Network`, on G state dicts joined along each tensor's first axis."""

    def __init__(self, spec: Spec, tensors: dict[str, Tensor], members: int, training: bool) -> None:
        self._spec, self._tensors, self._training = spec, tensors, training
        self._members = members
        self._winograd = (
            self._members == 1
            and tensors["head.bias"].is_cpu
            and spec.width >= _WINOGRAD_FROM_WIDTH
            and (spec.precision == "float32" or not training)
        )

    def __call__(self, inputs: Tensor, visit: Visit | None = None) -> Tensor:
        """Inputs (G, B, C, 32, 32) to logits (B, G, classes). `visit` is for a single network.

        Visited features lack the bias before the norm, and have an order of their own. Neither a shift
        nor a permutation changes NCC error or CDNV.
        """
        images, dense = inputs.shape[1], self._spec.architecture == "mlp"
        x = inputs.flatten(2) if dense else self._stem(inputs)
        for index in range(self._spec.depth):
            block, skipped = f"blocks.{index}", x
            if dense:
                x = _linear(x, self._tensors[f"{block}.layer.weight"], self._members)
            else:
                if self._spec.architecture == "convres":
                    x = self._convolve(x, f"{block}.inner.layer")
                    x = self._norm(x, f"{block}.inner.layer", f"{block}.inner.norm").relu_()
                x = self._convolve(x, f"{block}.layer")
            if visit and self._spec.architecture != "convres":
                visit(("before-norm", index), self._by_image(x, images).flatten(1))
            x = self._norm(x, f"{block}.layer", f"{block}.norm")
            x = (x + skipped if self._spec.architecture == "convres" else x).relu_()
            if visit:
                visit(("output", index), self._by_image(x, images).flatten(1))
        if not dense:
            x = self._by_image(x, images).mT.reshape(images, -1)  # channel first, as the head expects
        logits = _linear(x, self._tensors["head.weight"], self._members) + self._tensors["head.bias"]
        return logits.view(images, self._members, -1)

    def _by_image(self, x: Tensor, images: int) -> Tensor:
        """Rows seen as (image, position, channel)."""
        if self._winograd:
            return x.view(-1, images, x.shape[1]).transpose(0, 1)
        return x.view(images, -1, x.shape[1])

    def _stem(self, inputs: Tensor) -> Tensor:
        """Two 2×2 convolutions of stride 2 are two linear layers, on patches and on patches of patches."""
        members, images, channels = inputs.shape[:3]
        cut = inputs.reshape(members, images, channels, 8, 2, 2, 8, 2, 2)
        rows = (3, 6, 1) if self._winograd else (1, 3, 6)
        patches = cut.permute(0, *rows, 4, 7, 2, 5, 8).reshape(members, -1, 4 * channels)
        x = self._norm(_linear(patches, self._tensors["stem.0.weight"].flatten(1), members), "stem.0", "stem.1")
        patches = x.view(64 * images, 4, members, -1).transpose(1, 2).flatten(1)
        kernel = self._tensors["stem.2.weight"].permute(0, 2, 3, 1).flatten(1)
        return self._norm(_linear(patches, kernel, members), "stem.2", "stem.3").relu_()

    def _convolve(self, x: Tensor, layer: str) -> Tensor:
        kernel = self._tensors[f"{layer}.weight"].to(x.dtype)
        if self._winograd:
            return Winograd.apply(x, kernel)
        maps = x.view(-1, 8, 8, x.shape[1]).permute(0, 3, 1, 2)
        maps = functional.conv2d(maps, kernel, padding=1, groups=self._members)
        return maps.permute(0, 2, 3, 1).reshape(x.shape)

    def _norm(self, x: Tensor, layer: str, norm: str) -> Tensor:
        """Batch norm of x plus the layer's bias, which only ever shows in the running mean."""
        tensors = self._tensors
        bias, mean = tensors[f"{layer}.bias"], tensors[f"{norm}.running_mean"]
        if self._training:
            mean.add_(bias, alpha=_NORM_MOMENTUM / (1 - _NORM_MOMENTUM))  # the norm then scales it back
        else:
            mean = mean - bias
        gain, shift, variance = (
            tensors[f"{norm}.weight"],
            tensors[f"{norm}.bias"],
            tensors[f"{norm}.running_var"],
        )
        return torch.batch_norm(x, gain, shift, mean, variance, self._training, _NORM_MOMENTUM, _NORM_EPS, True)
