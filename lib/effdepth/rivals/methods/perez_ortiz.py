"""Pérez-Ortiz, Rivasplata, Shawe-Taylor and Szepesvári, 2021: PAC-Bayes with a prior that half of the data trains."""

import math
from collections.abc import Iterator
from itertools import pairwise
from statistics import fmean

import torch
from torch import Tensor, nn
from torch.nn.functional import cross_entropy, softplus

from effdepth.bounds.terms import kl_inverse
from effdepth.engine.training.inputs import DeviceData
from effdepth.rivals import gaussian
from effdepth.rivals.method import Measured, Method, dense, descend
from effdepth.spec import Spec

PRIOR_SHARE = 70 / 170  # of the epochs
PRIOR_DEVIATION, DROPOUT, LARGEST_LOSS = 0.03, 0.2, math.log(1e5)


def _confidence_cost(images: float) -> float:
    return math.log(2 * math.sqrt(images) / 0.025)


def certificate(sampled_error: float, kl: float, images: float) -> float:
    """At confidence 0.965. The error and `images` are of the half that the prior never saw."""
    error = kl_inverse(sampled_error, math.log(100) / (gaussian.PASSES * images))
    return kl_inverse(error, (kl + _confidence_cost(images)) / images)


def _standardised(x: Tensor) -> Tensor:
    return (x - 0.1307) / 0.3081


class Training(Method):
    def __init__(self, spec: Spec, data: DeviceData) -> None:
        super().__init__(spec, data)
        start = []
        for inputs, outputs in pairwise([self.pixels, spec.width, spec.width, spec.width, self.classes]):
            start += [self.cut_normal(inputs**-0.5, outputs, inputs), torch.zeros(outputs, device=self.device)]
        self.centres, self.means = (nn.ParameterList(each.clone() for each in start) for _ in range(2))
        self.spreads = nn.ParameterList(torch.full_like(each, math.log(math.expm1(PRIOR_DEVIATION))) for each in start)
        self.half_way = len(self.examples.y) // 2
        self.optimisers = [
            torch.optim.SGD(self.centres, spec.learning_rate, momentum=0.99),
            torch.optim.SGD([*self.means, *self.spreads], 0.001, momentum=0.95),
        ]

    def variances(self) -> list[Tensor]:
        return [softplus(each).square() for each in self.spreads]

    def with_dropout(self, x: Tensor) -> Tensor:
        return x.relu() * (self.uniform(*x.shape) >= DROPOUT) / (1 - DROPOUT)

    def steps(self, epoch: int) -> Iterator[Tensor]:
        if epoch < (first := round(PRIOR_SHARE * self.spec.epochs)):
            for x, y in self.batches(self.examples.part(slice(self.half_way))):
                logits = dense(_standardised(x), list(self.centres), self.with_dropout)
                yield descend(self.optimisers[0], cross_entropy(logits, y))
            return
        if epoch == first:
            self.means.load_state_dict(self.centres.state_dict())
        means, centres, images = list(self.means), [each.detach() for each in self.centres], len(self.examples.y)
        for x, y in self.batches(self.examples):
            variances = self.variances()
            logits = gaussian.with_one_draw(_standardised(x), means, variances, self.normal)
            loss = cross_entropy(logits, y, reduction="none").clamp(max=LARGEST_LOSS).mean() / LARGEST_LOSS
            kl = gaussian.divergence(means, variances, centres, PRIOR_DEVIATION**2)
            cost = (kl + _confidence_cost(images)) / (2 * images)
            yield descend(self.optimisers[1], ((loss + cost).sqrt() + cost.sqrt()).square())

    def forward(self, x: Tensor) -> Tensor:
        return gaussian.with_a_draw_each(_standardised(x), list(self.means), self.variances(), self.normal)

    def measure(self) -> Measured:
        unseen = self.examples.part(slice(self.half_way, None))
        error, test = (fmean(each.error(self) for _ in range(gaussian.PASSES)) for each in (unseen, self.test))
        means, variances = [each.double() for each in self.means], [each.double() for each in self.variances()]
        kl = float(gaussian.divergence(means, variances, list(self.centres), PRIOR_DEVIATION**2))
        return Measured(error, test, {"sampled_error": error, "kl": kl, "images": len(unseen.y)})
