"""Timings of a few steps, from which costs are estimated. A GPU's are kept for later commands."""

import hashlib
import json
from collections.abc import Iterable, Mapping
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from effdepth.data.images import SIDE, Facts
from effdepth.engine import tasks
from effdepth.engine.workers import Workers
from effdepth.errors import EffdepthError, OutOfMemory
from effdepth.files import cache_folder, write_atomically
from effdepth.spec import Spec

Timing = tuple[float, float]  # seconds for a group's step, and for one image in one pass of a measurement


class Sample(NamedTuple):
    """A group to time."""

    like: Spec
    members: int


def count_weights(spec: Spec, channels: int) -> int:
    """Roughly. Whatever isn't an MLP is counted as convolutional."""
    if spec.architecture == "mlp":
        return (channels * SIDE * SIDE + spec.depth * spec.width) * spec.width
    return (9 * spec.depth * (2 if spec.architecture == "convres" else 1) + 4) * spec.width**2


def count_products(spec: Spec, channels: int) -> int:
    """The multiplications in one batch's forward pass."""
    return count_weights(spec, channels) * (1 if spec.architecture == "mlp" else 64) * spec.batch_size


def take_timings(
    samples: Iterable[Sample], workers: Workers, trainer: str, facts: Mapping[str, Facts]
) -> dict[Sample, Timing]:
    def arguments(sample: Sample) -> tuple[object, ...]:
        data = facts[sample.like.fingerprint]
        return sample.like, data.channels, data.classes, sample.members, trainer

    if not workers.machine.has_gpu:  # a CPU's are quick, and its speed changes with its load
        futures = {sample: workers.submit(tasks.calibrate, *arguments(sample)) for sample in samples}
        return {sample: future.result() for sample, future in futures.items()}
    timings: dict[Sample, Timing] = {}
    for sample in sorted(samples, key=lambda each: each.members):
        path = _kept_at(workers.machine, trainer, sample)
        with suppress(OSError, ValueError):  # it is missing or damaged
            step, image = json.loads(path.read_bytes())
            timings[sample] = step, image
            continue
        try:
            timings[sample] = workers.submit(tasks.calibrate, *arguments(sample)).result()
        except OutOfMemory:
            if sample.members == 1:
                raise
            step, image = timings[sample._replace(members=1)]  # they take at most as long as one after another
            timings[sample] = step * sample.members, image
        else:
            with suppress(EffdepthError):  # a cache that can't be used only costs time
                write_atomically(path, json.dumps(timings[sample]).encode())
    return timings


def _kept_at(machine: tasks.Machine, trainer: str, sample: Sample) -> Path:
    name = repr((machine.name, machine.software, trainer, family(sample.like), sample.like.depth, sample.members))
    return cache_folder() / "timings" / f"{hashlib.sha256(name.encode()).hexdigest()[:20]}.json"


def family(spec: Spec) -> tuple[object, ...]:
    """Runs of one family differ in the time of a step only by their depth."""
    network = spec.rival or spec.architecture, spec.width
    training = spec.batch_size, spec.precision, spec.augmentation, spec.is_search, spec.optimizer
    return spec.fingerprint, *network, *training
