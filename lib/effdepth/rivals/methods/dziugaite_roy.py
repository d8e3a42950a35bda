"""Dziugaite and Roy, 2017: a PAC-Bayes bound that is itself optimised, for the lower digits against the upper."""

import math
from collections.abc import Iterator
from statistics import fmean

import torch
from torch import Tensor, nn
from torch.nn.functional import pad, softplus

from effdepth.bounds.terms import kl_inverse
from effdepth.engine.training.inputs import DeviceData
from effdepth.rivals import gaussian
from effdepth.rivals.method import Examples, Measured, Method, dense, descend
from effdepth.spec import Spec

PLAIN_SHARE = 20 / 384  # of the epochs. The others are 200,000 steps on the bound.


def _confidence_cost(images: float) -> float:
    return math.log(math.pi**2 * images / (6 * 0.025))


def certificate(sampled_error: float, kl: float, images: float, prior: float) -> float:
    """At confidence 0.965. `prior` is j, the whole number for which the prior's variance is 0.1 exp(−j / 100)."""
    error = kl_inverse(sampled_error, math.log(100) / (gaussian.PASSES * images))
    return kl_inverse(error, (kl + 2 * math.log(prior) + _confidence_cost(images)) / (images - 1))


def _logistic_loss(outputs: Tensor, y: Tensor) -> Tensor:
    return softplus((1 - 2 * y) * outputs[:, 0]).mean() / math.log(2)


class Training(Method):
    """On eleven twelfths of the images, which of MNIST are 55,000."""

    def __init__(self, spec: Spec, data: DeviceData) -> None:
        super().__init__(spec, data)
        used = self.examples.part(slice(len(self.examples.y) * 11 // 12))
        self.examples, self.test = (Examples(x, (2 * y >= self.classes).long()) for x, y in (used, self.test))
        self.start = []
        for outputs, inputs, bias in ((spec.width, self.pixels, 0.1), (spec.width, spec.width, 0), (1, spec.width, 0)):
            self.start += [self.cut_normal(0.04, outputs, inputs), torch.zeros(outputs, device=self.device) + bias]
        self.means = nn.ParameterList(each.clone() for each in self.start)
        self.log_variances = nn.ParameterList(torch.full_like(each, -6) for each in self.start)
        self.log_prior = nn.Parameter(torch.tensor(-6.0, device=self.device))
        self.optimisers = [
            torch.optim.SGD(self.means, spec.learning_rate, momentum=0.9),
            torch.optim.RMSprop(self.parameters(), alpha=0.9),
        ]

    def prior(self) -> Tensor:
        return (100 * (math.log(0.1) - self.log_prior)).clamp(min=1)

    def steps(self, epoch: int) -> Iterator[Tensor]:
        plain, images = math.ceil(round(PLAIN_SHARE * self.spec.epochs, 6)), len(self.examples.y)
        means, is_late = list(self.means), epoch - plain >= 0.75 * (self.spec.epochs - plain)
        if epoch == plain:
            for mean, log_variance in zip(means, self.log_variances, strict=True):
                log_variance.data.copy_(mean.data.abs().clamp(min=1e-10).log())
        for x, y in self.batches(self.examples):
            if epoch < plain:
                yield descend(self.optimisers[0], _logistic_loss(dense(x, means), y))
                continue
            variances, prior = [each.exp() for each in self.log_variances], self.prior()
            kl = gaussian.divergence(means, variances, self.start, 0.1 * (-prior / 100).exp())
            budget = (kl + 2 * prior.log() + _confidence_cost(images)) / (images - 1)
            loss = _logistic_loss(gaussian.with_one_draw(x, means, variances, self.normal), y) + (budget / 2).sqrt()
            yield descend(self.optimisers[1], loss, 1e-4 if is_late else 1e-3)

    def forward(self, x: Tensor) -> Tensor:
        variances = [each.exp() for each in self.log_variances]
        return pad(gaussian.with_a_draw_each(x, list(self.means), variances, self.normal), (1, 0))

    def measure(self) -> Measured:
        error, test = (fmean(each.error(self) for _ in range(gaussian.PASSES)) for each in (self.examples, self.test))
        means, variances = [each.double() for each in self.means], [each.double().exp() for each in self.log_variances]
        choices: list[dict[str, float]] = []
        for prior in (math.floor(self.prior()), math.ceil(self.prior())):
            kl = float(gaussian.divergence(means, variances, self.start, 0.1 * math.exp(-prior / 100)))
            choices.append({"sampled_error": error, "kl": kl, "images": len(self.examples.y), "prior": prior})
        return Measured(error, test, min(choices, key=lambda terms: certificate(**terms)))
