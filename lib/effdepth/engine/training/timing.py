"""Timing a few steps on random images, from which the cost of whole runs is estimated."""

import statistics
import time
from collections.abc import Callable

import numpy as np
import torch

from effdepth.bounds.soap import ROTATE_EVERY
from effdepth.data.images import SIDE, Images
from effdepth.engine.training.fast.replay import turn
from effdepth.engine.training.group import Group
from effdepth.engine.training.inputs import DeviceData
from effdepth.engine.training.measuring import Measurer
from effdepth.engine.training.search_run import SearchRun
from effdepth.spec import Spec

_SECONDS = 0.2


def typical_seconds(action: Callable[[], object]) -> float:
    """The median time of `action`, after one call to warm up."""
    action()
    times: list[float] = []
    while sum(times) < _SECONDS:
        began = time.perf_counter()
        action()
        times.append(time.perf_counter() - began)
    return statistics.median(times)


def random_data(count: int, channels: int, classes: int, device: torch.device) -> DeviceData:
    pixels = np.random.default_rng(0).integers(256, size=(count, channels, SIDE, SIDE), dtype=np.uint8)
    labels = np.arange(count) % classes
    return DeviceData(Images(pixels, labels, pixels, labels), device)


def time_group(
    like: Spec, channels: int, classes: int, members: int, device: torch.device, trainer: str
) -> tuple[float, float]:
    """Seconds for one step of a whole group, and for one image in one pass of a measurement."""
    steps = 8 if device.type == "cuda" or like.architecture == "mlp" else 1
    count = max(like.batch_size * steps, classes)
    data = random_data(count, channels, classes, device)
    like = like.but(subset="all", train_size=count, random_labels=0, learning_rate=1e-3, weight_decay=0)
    specs = [like.but(seed=seed) for seed in range(members)]
    with turn(device):  # timings that shared a GPU would each be too slow
        group = Group(specs, data, trainer)
        batches = [part[: None if device.type == "cuda" else 1] for part in group.batches()]
        step = typical_seconds(lambda: group.take_steps(batches).tolist()) / len(batches[0])
        measurer = Measurer(specs[0], data, group.trainer, 0, epoch=0)
        return step, typical_seconds(lambda: measurer.measure(0)) / (2 * count)


def time_search(like: Spec, channels: int, classes: int, device: torch.device) -> float:
    """Mean seconds for one step of a search. A step that renews its optimiser's bases is rare, and far slower."""
    count = max(like.batch_size, classes)
    with turn(device):
        spec = like.but(subset="all", train_size=count, random_labels=0)
        search = SearchRun(spec, random_data(count, channels, classes, device)).search

        def step(renewing: bool) -> None:
            search.soap.choose_next_step(renewing)
            search.step(rate=0.01, progress=0).tolist()

        slow, usual = typical_seconds(lambda: step(renewing=True)), typical_seconds(lambda: step(renewing=False))
        return usual + (slow - usual) / ROTATE_EVERY
