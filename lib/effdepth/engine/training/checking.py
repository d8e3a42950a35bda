"""A device's training against the plain trainer's. It needs no data but the MNIST sample."""

from functools import cache
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from effdepth.data.images import Images
from effdepth.data.standard import read_sample
from effdepth.engine.training.group import Group
from effdepth.engine.training.inputs import DeviceData
from effdepth.engine.training.measuring import Measurer
from effdepth.engine.training.trainer import MOMENTUM_PREFIX
from effdepth.spec import MOMENTUM, Precision, Spec

# The largest relative distances that rounding explains. Most of it comes from ReLUs that fall on the other side.
GRADIENT_TOLERANCES: dict[Precision, float] = {"float32": 0.03, "tf32": 0.1, "bfloat16": 0.25}
PROBE_TOLERANCE = 0.01
# Members and channels. One network takes other branches than a group does, and so do images in colour.
_CASES = ((2, 1), (1, 3))
_STEPS = 3  # a CUDA graph is replayed from the second


class Distances(NamedTuple):
    gradient: float
    probes: float

    def are_within(self, precision: Precision) -> bool:
        return self.gradient <= GRADIENT_TOLERANCES[precision] and self.probes <= PROBE_TOLERANCE


@cache
def _data(device: torch.device, channels: int) -> DeviceData:
    """In colour, each channel has the digit turned another way."""
    sample = read_sample()
    train, test = (
        np.concatenate([np.rot90(images, turns, (2, 3)) for turns in range(channels)], axis=1)
        for images in (sample.train_images, sample.test_images[:64])
    )
    return DeviceData(Images(train, sample.train_labels, test, sample.test_labels[:64]), device)


def _few_steps(
    like: Spec, device: torch.device, trainer: str, members: int, channels: int
) -> tuple[Tensor, Tensor, np.ndarray]:
    """Of a group's last member: its momentum, how far its head has moved, and its layers' CDNV."""
    data, last = _data(device, channels), members - 1
    group = Group([like.but(seed=seed) for seed in range(members)], data, trainer)
    start = group.trainer.state(last)["head.bias"].clone()
    group.take_steps([part[:_STEPS] for part in group.batches()])
    state = group.trainer.state(last)
    momentum = torch.cat([state[name].flatten().cpu() for name in sorted(state) if name.startswith(MOMENTUM_PREFIX)])
    measurement, _ = Measurer(like.but(seed=last), data, group.trainer, last, epoch=0).measure(0)
    return momentum, (state["head.bias"] - start).cpu(), np.array(measurement.layers.cdnv_train)


_reference = cache(_few_steps)


def distances(like: Spec, device: torch.device, trainer: str, reference: torch.device) -> Distances:
    """From the plain trainer in float32 on `reference`. The rate rises with each step, as in a warm-up.

    It stays so small that the momentum is a sum of gradients, and nothing amplifies rounding.
    """
    small = {"subset": "balanced", "train_size": 100, "random_labels": 0, "batch_size": 32, "depth": 2, "epochs": 2}
    like = like.but(**small, learning_rate=1e-5, warmup=1, milestones=(), momentum=MOMENTUM, weight_decay=0)
    gaps, probe_gaps = [], []
    for case in _CASES:
        *vectors, cdnv = _few_steps(like, device, trainer, *case)
        *true_vectors, true_cdnv = _reference(like.but(precision="float32"), reference, "plain", *case)
        gaps += [(ours - true).norm() / true.norm() for ours, true in zip(vectors, true_vectors, strict=True)]
        probe_gaps.append(np.abs(cdnv / true_cdnv - 1))
    return Distances(float(torch.stack(gaps).max()), float(np.max(probe_gaps)))
