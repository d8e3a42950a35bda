"""Garg, Balakrishnan, Kolter and Lipton, 2021: train with some random labels, and see how badly they are fitted."""

import math
from collections.abc import Iterator

import torch
from torch import Tensor, nn
from torch.nn.functional import cross_entropy

from effdepth.engine.training.inputs import DeviceData
from effdepth.rivals.method import Examples, Measured, Method, dense, descend
from effdepth.spec import Spec


def certificate(clean_error: float, random_error: float, clean: float, random: float, classes: float) -> float:
    """From the training errors on `clean` true labels and on `random` random ones, at δ = 0.05.

    For a deep network it rests on an assumption. The constant of its last term is unconfirmed.
    """
    constant = 2 * classes + math.sqrt(classes) + random / (clean * math.sqrt(classes))
    sampling = constant * math.sqrt(math.log(4 / 0.05) / (2 * random))
    return clean_error + (classes - 1) - classes * random_error + sampling


class Training(Method):
    """Four sixths of the images keep their labels, and one sixth gets random ones."""

    def __init__(self, spec: Spec, data: DeviceData) -> None:
        super().__init__(spec, data)
        sixth = max(1, len(self.examples.y) // 6)
        (x, y), self.clean = self.examples.part(slice(5 * sixth)), 4 * sixth
        drawn = torch.randint(self.classes, (sixth,), generator=self.random).to(self.device)
        self.mixed = Examples(x, torch.cat([y[: self.clean], drawn]))
        layers = self.usual_layer(spec.width, self.pixels) + self.usual_layer(self.classes, spec.width)
        self.weights = nn.ParameterList(layers)
        self.optimisers = [torch.optim.SGD(self.weights, spec.learning_rate, momentum=0.9, weight_decay=5e-4)]

    def forward(self, x: Tensor) -> Tensor:
        return dense(x, list(self.weights))

    def steps(self, epoch: int) -> Iterator[Tensor]:
        for x, y in self.batches(self.mixed):
            yield descend(self.optimisers[0], cross_entropy(self(x), y))

    def measure(self) -> Measured:
        clean, random = self.mixed.part(slice(self.clean)), self.mixed.part(slice(self.clean, None))
        terms = {"clean_error": clean.error(self), "random_error": random.error(self)}
        terms |= {"clean": len(clean.y), "random": len(random.y), "classes": self.classes}
        return Measured(terms["clean_error"], self.test.error(self), terms)
