"""Checks of the trainers on the device at hand: all of them for `effdepth check`, and replay before a long run."""

from collections.abc import Iterable, Iterator
from itertools import product
from typing import NamedTuple, get_args

from effdepth.data.named import NAMED
from effdepth.engine import tasks
from effdepth.engine.workers import Workers
from effdepth.errors import EffdepthError
from effdepth.experiments.parameters.schema import Settings
from effdepth.experiments.setups import Setup
from effdepth.spec import Architecture, Precision, Spec

SIDE_BY_SIDE = 16
_DATA = NAMED["mnist-sample"]


class Checked(NamedTuple):
    trainer: str
    precision: str
    gradient: float  # the largest relative distance from the CPU's, over the architectures
    agrees: bool
    alone: float  # images a second, for CONV-10-50
    side_by_side: float | None


def _spec(architecture: str, precision: str, augmentation: str = "none") -> Spec:
    values = {"dataset": _DATA.name, "architecture": architecture, "width": 50, "depths": [10]}
    settings = Settings.of(values | {"precision": precision, "augmentation": augmentation})
    return Setup(settings, _DATA, False).spec("balanced", depth=10, seed=0)


def _speed(workers: Workers, like: Spec, members: int, trainer: str) -> float:
    seconds, _ = workers.submit(tasks.calibrate, like, _DATA.channels, _DATA.classes, members, trainer).result()
    return members * like.batch_size / seconds


def check(workers: Workers) -> Iterator[Checked]:
    """Graph replay, TF32 and groups of convolutional networks exist only on a GPU."""
    on_gpu = workers.machine.has_gpu
    trainers = ("plain", "batched", "graph") if on_gpu else ("plain", "batched")
    precisions: tuple[Precision, ...] = get_args(Precision) if on_gpu else ("float32",)
    for trainer, precision in product(trainers, precisions):
        specs = [_spec(architecture, precision, "full-turn") for architecture in get_args(Architecture)]
        found = [workers.submit(tasks.compare, spec, trainer, True).result() for spec in specs]
        like, is_grouped = _spec("conv", precision), on_gpu and trainer != "plain"
        yield Checked(
            trainer,
            precision,
            gradient=max(distance for distance, _ in found),
            agrees=all(agrees for _, agrees in found),
            alone=_speed(workers, like, 1, trainer),
            side_by_side=_speed(workers, like, SIDE_BY_SIDE, trainer) if is_grouped else None,
        )


def require_true_replay(workers: Workers, specs: Iterable[Spec]) -> None:
    """Compare a few replayed steps of each kind of network with the plain trainer's, on the same device."""
    kinds = {
        (spec.architecture, spec.width, spec.precision, spec.augmentation): spec for spec in specs if spec.is_replayable
    }
    for like in kinds.values():
        distance, agrees = workers.submit(tasks.compare, like, "graph", False).result()
        if not agrees:
            raise EffdepthError(
                f"On the {workers.machine.name}, replayed steps of {like.network} in {like.precision} disagree with "
                f"the plain trainer's, at a relative distance of {distance:.2g}. Nothing was trained. Use `effdepth "
                "train --trainer plain`, which is slower, and please send us the output of `effdepth check`."
            )
