"""Biggs and Guedj, 2022: a network with one GELU layer is the average of noisy copies, which PAC-Bayes covers."""

import math
from collections.abc import Iterator
from statistics import fmean

import torch
from torch import Tensor, nn
from torch.nn.functional import cross_entropy, gelu, normalize

from effdepth.bounds.terms import kl_inverse
from effdepth.engine.training.inputs import DeviceData
from effdepth.rivals.gaussian import PASSES
from effdepth.rivals.method import Measured, Method, descend
from effdepth.spec import Spec

BETA = 5
DEVIATIONS = [hundredths / 100 for hundredths in range(5, 21)]


def divergence(hidden_change: float, output_change: float, hidden_deviation: float, output_deviation: float) -> float:
    """KL, from the squared distance of each layer from its start, and the deviation of its noise."""
    return (BETA**2 + hidden_deviation**-2) * hidden_change / 2 + output_change / (2 * output_deviation**2)


def certificate(sampled_error: float, kl: float, images: float, choices: float) -> float:
    """At confidence 0.965, if at least half of the noisy copies are wrong wherever the network is. Half of it
    certifies the noisy network outright. `choices` counts the stopping epochs and pairs of deviations."""
    error = sampled_error + math.sqrt(math.log(100) / (2 * PASSES * images))
    return 2 * kl_inverse(error, (kl + math.log(choices) + math.log(2 * math.sqrt(images) / 0.025)) / images)


class Training(Method):
    keeps_order = True  # it stops by the loss of the last batch, so it matters which images those are

    def __init__(self, spec: Spec, data: DeviceData) -> None:
        super().__init__(spec, data)
        self.start = [0.1 * self.normal(spec.width, self.pixels), 0.1 * self.normal(self.classes, spec.width)]
        self.hidden, self.output = (nn.Parameter(each.clone()) for each in self.start)
        self.optimisers = [torch.optim.SGD(self.parameters(), spec.learning_rate, momentum=0.9)]
        self.low_enough = 0.3 if spec.dataset == "fashion-mnist" else 0.1

    def before_activation(self, x: Tensor) -> Tensor:
        return normalize(x.flatten(1)) @ self.hidden.T

    def forward(self, x: Tensor) -> Tensor:
        return gelu(BETA * self.before_activation(x)) @ self.output.T

    def steps(self, epoch: int) -> Iterator[Tensor]:
        for x, y in self.batches(self.examples, shuffle=False):
            yield (loss := descend(self.optimisers[0], cross_entropy(self(x), y)))
        self.has_stopped = bool(loss < self.low_enough)

    def noisy_errors(self, before: Tensor, hidden_deviation: float, output_deviations: list[float]) -> list[float]:
        """One pass, with a noisy copy for each example."""
        is_on = before + self.normal(*before.shape) / BETA >= 0
        hidden = is_on * (before + hidden_deviation * self.normal(*before.shape))
        logits = hidden @ self.output.T
        noise = hidden.norm(dim=1, keepdim=True) * self.normal(*logits.shape)
        wrong = ((logits + each * noise).argmax(1) != self.examples.y for each in output_deviations)
        return [float(each.double().mean()) for each in wrong]

    def measure(self) -> Measured:
        before = self.before_activation(self.examples.x)
        hidden, output = (float((a - b).square().sum()) for a, b in zip(self.parameters(), self.start, strict=True))
        fixed: dict[str, float] = {"images": len(before), "choices": self.spec.epochs * len(DEVIATIONS) ** 2}
        bounds = {
            (first, second): certificate(error, divergence(hidden, output, first, second), **fixed)
            for first in DEVIATIONS
            for second, error in zip(DEVIATIONS, self.noisy_errors(before, first, DEVIATIONS), strict=True)
        }
        first, second = min(bounds, key=bounds.__getitem__)
        error = fmean(self.noisy_errors(before, first, [second])[0] for _ in range(PASSES))  # with new noise
        terms = {"sampled_error": error, "kl": divergence(hidden, output, first, second)} | fixed
        return Measured(self.examples.error(self), self.test.error(self), terms)
