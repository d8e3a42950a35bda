"""Zhou, Veitch, Austern, Adams and Orbanz, 2019: a network that compresses to a short code can't have overfitted much.

This is the form without noise. The code whose length is counted is this package's own.
"""

import math
from bisect import bisect
from collections.abc import Iterator

import numpy as np
import torch
from scipy.cluster.vq import kmeans, vq
from torch import Tensor, nn
from torch.nn.functional import conv2d, cross_entropy, max_pool2d, pad

from effdepth.engine.training.inputs import DeviceData
from effdepth.rivals.method import Measured, Method, dense, descend
from effdepth.spec import Spec

TRAINING, PRUNING, TUNING = 5_000, 30_000, 2_000  # steps, which are scaled to the run's epochs
KEPT = (0.035, 1, 0.03, 0, 0.015, 0.01, 0.03, 0)  # of each layer's weights, and of its biases
CHANCES, CHANCE_STEPS = (1, 0.5, 0.25, 0.1, 0.05, 0.02, 0.01), (500, 4_000, 12_000, 16_000, 20_000, 25_000)
CENTRES, ALPHA = 15, 1.0001


def code_length(entries: int, non_zero: int, centres: int) -> float:
    """The nats for one tensor: how many entries aren't 0, where they are, the float32 centres, and each one's."""
    if not non_zero:
        return math.log(entries + 1)
    places = math.lgamma(entries + 1) - math.lgamma(non_zero + 1) - math.lgamma(entries - non_zero + 1)
    values = math.log(CENTRES + 1) + 32 * centres * math.log(2) + non_zero * math.log(centres)
    return math.log(entries + 1) + places + values


def certificate(train_error: float, kl: float, images: float) -> float:
    """Catoni's bound at confidence 0.95, for its best λ, with the code's length as KL."""
    scale = np.geomspace(ALPHA, 100 * images, 20_000)
    x = train_error + ALPHA / scale * (kl + np.log(1 / 0.05) + 2 * np.log(2 + np.log(scale) / np.log(ALPHA)))
    return float(np.min(np.expm1(-scale * x / images) / np.expm1(-scale / images)))


def _fixed(tensors: list[Tensor]) -> nn.ParameterList:
    return nn.ParameterList(nn.Parameter(each, requires_grad=False) for each in tensors)


class Training(Method):
    """LeNet-5 is trained, pruned, and then quantised."""

    def __init__(self, spec: Spec, data: DeviceData) -> None:
        super().__init__(spec, data)
        side = ((self.examples.x.shape[-1] - 4) // 2 - 4) // 2
        shapes = [(20, data.channels, 5, 5), (50, 20, 5, 5), (spec.width, 50 * side**2), (self.classes, spec.width)]
        start = [each for shape in shapes for each in self.usual_layer(*shape)]
        self.weights = nn.ParameterList(start)
        self.codes = _fixed([torch.ones_like(each, dtype=torch.long) for each in start])  # 0 where it is pruned
        self.thresholds = _fixed([torch.zeros(1, device=self.device) for _ in start])
        self.centres = nn.Parameter(torch.zeros(len(start), CENTRES, device=self.device))
        self.is_quantised = nn.Buffer(torch.zeros(1, dtype=torch.bool, device=self.device))
        self.optimisers = [
            torch.optim.SGD(self.weights, momentum=0.9, nesterov=True),
            torch.optim.SGD(self.weights, 1e-4, momentum=0.9),
            torch.optim.Adam([self.centres], 1e-3),
        ]

    def forward(self, x: Tensor) -> Tensor:
        if self.is_quantised:
            weights = [pad(centres, (1, 0))[codes] for centres, codes in zip(self.centres, self.codes, strict=True)]
        else:  # a pruned weight counts as 0, and still gets the gradient
            weights = [w - w.detach() * (codes == 0) for w, codes in zip(self.weights, self.codes, strict=True)]
        x = 2 * x - 1
        for kernel, bias in (weights[:2], weights[2:4]):
            # The kernel sets the faster layout. An image can't, since with one channel both layouts are the same.
            x = max_pool2d(conv2d(x, kernel.to(memory_format=torch.channels_last), bias), 2)
        return dense(x, weights[4:])

    @torch.no_grad()
    def prune(self, step: float, is_due: bool) -> None:
        updates_mask = self.uniform(1) < CHANCES[bisect(CHANCE_STEPS, step)]
        for weight, codes, threshold, kept in zip(self.weights, self.codes, self.thresholds, KEPT, strict=True):
            if is_due:
                threshold.copy_(weight.abs().quantile((1 - kept) * (1 - (1 - min(step / 20_000, 1)) ** 3)))
            if updates_mask and kept < 1:
                codes.masked_fill_(weight.abs() >= 1.1 * threshold, 1).masked_fill_(weight.abs() <= threshold, 0)

    @torch.no_grad()
    def quantise(self) -> None:
        for weight, codes, centres in zip(self.weights, self.codes, self.centres, strict=True):
            if len(values := weight[codes > 0].cpu().numpy()):
                found, _ = kmeans(values, np.linspace(values.min(), values.max(), CENTRES, dtype=values.dtype))
                centres[: len(found)] = torch.tensor(found)
                codes[codes > 0] = torch.tensor(vq(values, found)[0]).to(codes) + 1
        self.is_quantised.fill_(True)

    def steps(self, epoch: int) -> Iterator[Tensor]:
        pace = (TRAINING + PRUNING + TUNING) / (self.spec.epochs * self.spec.steps_per_epoch)
        for index, (x, y) in enumerate(self.batches(self.examples), epoch * self.spec.steps_per_epoch):
            if (step := index * pace) < TRAINING:
                yield descend(self.optimisers[0], cross_entropy(self(x), y), self.spec.learning_rate / (1 + step / 50))
            elif step < TRAINING + PRUNING:
                self.prune(step - TRAINING, is_due=(step - TRAINING) % 200 < pace)
                yield descend(self.optimisers[1], cross_entropy(self(x), y))
            else:
                if not self.is_quantised:
                    self.quantise()
                yield descend(self.optimisers[2], cross_entropy(self(x), y))

    def measure(self) -> Measured:
        if not self.is_quantised:  # a very short run has no step of tuning
            self.quantise()
        kl = sum(code_length(each.numel(), int(each.count_nonzero()), int(each.max())) for each in self.codes)
        error = self.examples.error(self)
        return Measured(error, self.test.error(self), {"train_error": error, "kl": kl, "images": len(self.examples.y)})
