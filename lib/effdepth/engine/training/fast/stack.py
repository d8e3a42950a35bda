"""G networks of one shape, computed as one.

Activations are matrices with a row for each image (and position), and the networks' channels side by side.
One batch norm over G·H channels then keeps every network's statistics apart. Only the maps that `fourier` serves
have three axes, in an order of its own, from the stem to the head.
"""

from functools import cache
from typing import Any

import torch
from torch import Tensor
from torch.nn import functional

from effdepth.data.images import SIDE
from effdepth.engine.training.fast import dense, fourier
from effdepth.engine.training.fast.kernels import library
from effdepth.engine.training.fast.kernels.convolution import Convolution
from effdepth.engine.training.fast.kernels.norm import Norm
from effdepth.probes.nearest_centre import Visit
from effdepth.spec import Spec

NORM_MOMENTUM, NORM_EPS = 0.1, 1e-5  # torch's defaults


@cache
def _patch_order(channels: int, device: torch.device) -> Tensor:
    """An image's values in the order (4×4 patch, its 2×2 quarter, channel, pixel)."""
    places = torch.arange(channels * SIDE * SIDE, device=device).view(channels, 8, 2, 2, 8, 2, 2)
    return places.permute(1, 4, 2, 5, 0, 3, 6).flatten()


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
        x = x if x.ndim == 2 else x[0]
        return dense.Dense.apply(x, weight) if dense.serves(weight) else functional.linear(x, weight)
    return _Linear.apply(x, weight, members)


class Stack:
    """The forward pass of `Network`, on G state dicts joined along each tensor's first axis."""

    def __init__(self, spec: Spec, tensors: dict[str, Tensor], members: int, training: bool) -> None:
        self._spec, self._tensors, self._training = spec, tensors, training
        self._members = members
        self.head_inputs = tensors["head.bias"].new_zeros(members)  # as in `Trainer`

    def __call__(self, inputs: Tensor, visit: Visit | None = None) -> Tensor:
        """Inputs (G, B, C, 32, 32) to logits (B, G, classes). `visit` is for a single network.

        Visited features lack the bias before the norm, and have an order of their own. Neither a shift
        nor a permutation changes NCC error or CDNV.
        """
        images, is_mlp = inputs.shape[1], self._spec.architecture == "mlp"
        x = inputs.flatten(2) if is_mlp else self._stem(inputs)
        for index in range(self._spec.depth):
            block = f"blocks.{index}"
            if self._spec.architecture == "convres":
                inner = self._norm(self._convolve(x, f"{block}.inner"), *self._of(f"{block}.inner"))
                x = (x + self._norm(self._convolve(inner, block), *self._of(block), rectify=False)).relu_()
            else:
                x = self._project(x, self._tensors[f"{block}.layer.weight"]) if is_mlp else self._convolve(x, block)
                if visit:
                    visit(("before-norm", index), x.reshape(images, -1))
                x = self._norm(x, *self._of(block))
            if visit:
                visit(("output", index), x.reshape(images, -1))
        if x.ndim == 3:
            x = x.flatten(0, 1).T
        return self._head(x, images) + self._tensors["head.bias"].view(self._members, -1)

    def _project(self, x: Tensor, weight: Tensor) -> Tensor:
        return _linear(x, weight, self._members)

    def _head(self, x: Tensor, images: int) -> Tensor:
        weight = self._tensors["head.weight"]
        if self._training:
            sizes = x.detach().sum(0).view(self._members, -1).sum(1)  # no feature is negative, after a ReLU
            self.head_inputs += sizes
            if x.is_cpu and not sizes.any():
                x = x.detach()  # every ReLU at the top is off, as in a dead run, so each gradient below it is zero
        if self._spec.architecture != "mlp":  # the weights are channel first, and fewer to reorder than the features
            weight = weight.view(len(weight), -1, 64).mT.flatten(1)
            x = x.view(images, 64, self._members, -1).transpose(1, 2).reshape(images, -1)
        return _linear(x, weight, self._members).view(images, self._members, -1)

    def _parts(self, norm: str) -> list[Tensor]:
        return [self._tensors[f"{norm}.{name}"] for name in ("weight", "bias", "running_mean", "running_var")]

    def _of(self, block: str) -> tuple[Tensor, str]:
        """The bias of a block's layer, and the name of its norm."""
        return self._tensors[f"{block}.layer.bias"], f"{block}.norm"

    def _stem(self, inputs: Tensor) -> Tensor:
        """Convolution, batch norm and convolution have no ReLU between them: they are one map of 4×4 patches."""
        members, images, channels = inputs.shape[:3]
        tensors, width = self._tensors, self._spec.width
        patches = inputs.reshape(members * images, -1).index_select(1, _patch_order(channels, inputs.device))
        patches = patches.view(members, 64 * images, 16 * channels)
        first = tensors["stem.0.weight"].view(members, width, -1)
        second = tensors["stem.2.weight"].view(members, width, width, 4)
        mean, variance = self._first_statistics(patches, first)
        slope = tensors["stem.1.weight"] * (variance + NORM_EPS).rsqrt()
        joined = torch.einsum("gokq,gki->goqi", second, first * slope.view(members, width, 1))
        with torch.no_grad():
            lift = tensors["stem.1.bias"].addcmul(slope, mean, value=-1).view(members, 1, width, 1)
            bias = (second * lift).sum((2, 3)).flatten() + tensors["stem.2.bias"]
        maps = self._project(patches, joined.reshape(members * width, -1))
        if members == 1 and fourier.serves(maps):
            maps = fourier.from_rows(maps)
        return self._norm(maps, bias, "stem.3")

    def _first_statistics(self, patches: Tensor, weight: Tensor) -> tuple[Tensor, Tensor]:
        """The mean and variance of the stem's first convolution, without its bias, from those of its patches."""
        bias, running_mean = self._tensors["stem.0.bias"], self._tensors["stem.1.running_mean"]
        running_var, count = self._tensors["stem.1.running_var"], 4 * patches.shape[1]
        if not self._training:
            return running_mean - bias, running_var
        members, _, size = weight.shape
        shares = 64 if patches.is_cuda else 1  # a GPU doesn't split a batched product along its long axis
        centre = patches.mean(1, dtype=weight.dtype).view(members, 4, size).mean(1, keepdim=True)
        centred = (patches - centre.repeat(1, 1, 4)).view(members * shares, -1, 4 * size)
        products = (centred.mT @ centred).view(members, shares, 4, size, 4, size)
        covariance = products.diagonal(dim1=2, dim2=4).sum((1, 4)) / count
        variance = (weight @ covariance * weight).sum(2).flatten()
        with torch.no_grad():  # the next norm cancels the mean
            mean = (weight * centre).sum(2).flatten()
            running_mean.lerp_(mean + bias, NORM_MOMENTUM)
            running_var.lerp_(variance * (count / (count - 1)), NORM_MOMENTUM)
        return mean, variance

    def _convolve(self, x: Tensor, block: str) -> Tensor:
        kernel = self._tensors[f"{block}.layer.weight"]
        if x.ndim == 3:
            return fourier.Convolution.apply(x, kernel)
        if self._members == 1 and library.serve(x):
            return Convolution.apply(x, kernel)
        maps = x.view(-1, 8, 8, x.shape[1]).permute(0, 3, 1, 2)
        maps = functional.conv2d(maps, kernel.to(x.dtype), padding=1, groups=self._members)
        return maps.permute(0, 2, 3, 1).reshape(x.shape)

    def _norm(self, x: Tensor, bias: Tensor, norm: str, rectify: bool = True) -> Tensor:
        """Batch norm of x plus a bias, which only ever shows in the running mean, and then ReLU."""
        gain, shift, mean, variance = self._parts(norm)
        if x.ndim == 2 and library.serve(x):
            return Norm.apply(x, gain, shift, (bias, mean, variance), rectify, self._training)
        if self._training:
            mean.add_(bias.detach(), alpha=NORM_MOMENTUM / (1 - NORM_MOMENTUM))  # the norm then scales it back
        else:
            mean = mean - bias
        x = torch.batch_norm(x, gain, shift, mean, variance, self._training, NORM_MOMENTUM, NORM_EPS, True)
        return x.relu_() if rectify else x
