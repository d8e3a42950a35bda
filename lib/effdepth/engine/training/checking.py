"""A device's training against the plain trainer's. It needs no data but the MNIST sample."""

from dataclasses import replace
from functools import cache
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from effdepth.data.standard import read_sample
from effdepth.engine.training.group import Group
from effdepth.engine.training.inputs import DeviceData
from effdepth.engine.training.measuring import Measurer
from effdepth.engine.training.trainer import MOMENTUM_PREFIX
from effdepth.spec import MOMENTUM, Precision, Spec

# The largest relative distances that rounding explains. Most of it comes from ReLUs that fall on the other side.
GRADIENT_TOLERANCES: dict[Precision, float] = {"float32": 0.03, "tf32": 0.1, "bfloat16": 0.25}
PROBE_TOLERANCE = 0.01
_STEPS = 3  # a CUDA graph is replayed from the second


class Distances(NamedTuple):
    gradient: float
    probes: float

    def are_within(self, precision: Precision) -> bool:
        return self.gradient <= GRADIENT_TOLERANCES[precision] and self.probes <= PROBE_TOLERANCE


@cache
def _data(device: torch.device) -> DeviceData:
    sample = read_sample()
    return DeviceData(replace(sample, test_images=sample.test_images[:64], test_labels=sample.test_labels[:64]), device)


def _few_steps(like: Spec, device: torch.device, trainer: str) -> tuple[Tensor, Tensor, np.ndarray]:
    """Of a group's second member: its momentum, how far its head has moved, and its layers' CDNV."""
    group = Group([like.but(seed=seed) for seed in range(2)], _data(device), trainer)
    start = group.trainer.state(1)["head.bias"].clone()
    group.take_steps([part[:_STEPS] for part in group.batches()])
    state = group.trainer.state(1)
    momentum = torch.cat([state[name].flatten().cpu() for name in sorted(state) if name.startswith(MOMENTUM_PREFIX)])
    measurement, _ = Measurer(like.but(seed=1), _data(device), group.trainer, 1, epoch=0).measure(0)
    return momentum, (state["head.bias"] - start).cpu(), np.array(measurement.layers.cdnv_train)


_reference = cache(_few_steps)


def distances(like: Spec, device: torch.device, trainer: str, reference: torch.device) -> Distances:
    """From the plain trainer in float32 on `reference`. The rate rises with each step, as in a warm-up.

    It stays so small that the momentum is a sum of gradients, and nothing amplifies rounding.
    """
    small = {"subset": "balanced", "train_size": 100, "random_labels": 0, "batch_size": 32, "depth": 2, "epochs": 2}
    like = like.but(**small, learning_rate=1e-5, warmup=1, milestones=(), momentum=MOMENTUM, weight_decay=0)
    *vectors, cdnv = _few_steps(like, device, trainer)
    *true_vectors, true_cdnv = _reference(like.but(precision="float32"), reference, "plain")
    gaps = [(ours - true).norm() / true.norm() for ours, true in zip(vectors, true_vectors, strict=True)]
    return Distances(float(torch.stack(gaps).max()), float(np.abs(cdnv / true_cdnv - 1).max()))
