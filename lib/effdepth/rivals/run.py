"""One run of a rival method, which a worker advances as it does a group of the paper's networks."""

import math
import time
from importlib import import_module
from typing import Literal

import torch

from effdepth.data import sampling
from effdepth.data.sampling import Stream
from effdepth.engine.training.group import origin_of
from effdepth.engine.training.inputs import DeviceData
from effdepth.engine.training.resuming import flat_state, load_flat_state
from effdepth.engine.training.timing import random_data, typical_seconds
from effdepth.rivals.method import Method
from effdepth.spec import Spec
from effdepth.store.checkpoint import Checkpoint, Progress
from effdepth.store.record import NO_LAYERS, Ending, Measurement, Record


class RivalRun:
    def __init__(self, run: Spec | Checkpoint, data: DeviceData) -> None:
        progress = Progress(spec=run) if isinstance(run, Spec) else run.progress
        self.spec, self.epochs_done, self._seconds = progress.spec, progress.epochs_done, progress.seconds
        self._module = import_module(f"effdepth.rivals.methods.{self.spec.rival.replace('-', '_')}")
        self._method: Method = self._module.Training(self.spec, data)
        if isinstance(run, Checkpoint):
            load_flat_state(self._method, self._method.optimisers, run.tensors)

    def _seed(self, stream: Stream) -> None:
        seed = sampling.generator(stream, self.spec.seed, self.epochs_done).integers(2**63)
        self._method.random = torch.Generator(self._method.device).manual_seed(int(seed))

    def epoch(self) -> float:
        """Train for one epoch, and return its mean loss."""
        self._seed(Stream.ORDER)
        loss = float(torch.stack(list(self._method.steps(self.epochs_done))).mean())
        self.epochs_done += 1
        return loss

    def _measure(self, loss: float) -> tuple[list[Measurement], Ending]:
        self._seed(Stream.MEASURING)
        with torch.no_grad():
            train_error, test_error, terms = self._method.measure()
        last = Measurement(
            epoch=self.epochs_done, loss=loss, train_error=train_error, test_error=test_error, layers=NO_LAYERS
        )
        with_bound: dict[str, float | None] = {**terms, "bound": self._module.certificate(**terms)}
        return [last], Ending(
            points={}, margin=None, log10_bounds={}, test_images=len(self._method.test.y), terms=with_bound
        )

    def advance(self, seconds: float = math.inf) -> list[Record | Checkpoint]:
        """Train for at least one epoch, and for as many more as fit in `seconds`. It can be called again."""
        start, device = time.perf_counter(), self._method.device
        while True:
            began, loss = time.perf_counter(), self.epoch()
            is_over = self._method.has_stopped or self.epochs_done == self.spec.epochs or not math.isfinite(loss)
            if is_over or 2 * time.perf_counter() - began - start > seconds:
                break
        history, ending = self._measure(loss) if is_over and math.isfinite(loss) else ([], None)
        self._seconds += (time.perf_counter() - start) * (torch.get_num_threads() if device.type == "cpu" else 1)
        if not is_over:
            progress = Progress(spec=self.spec, epochs_done=self.epochs_done, seconds=self._seconds)
            return [Checkpoint(progress, flat_state(self._method, self._method.optimisers))]
        origin = origin_of(device, "plain", 1, self._seconds)
        status: Literal["finished", "diverged"] = "finished" if ending else "diverged"
        return [Record(key=self.spec.key, spec=self.spec, status=status, history=history, ending=ending, origin=origin)]


def time_rival(like: Spec, channels: int, classes: int, device: torch.device) -> float:
    """Seconds for a batch's worth of the training set, in the middle of a run."""
    batches = max(2, 1200 // like.batch_size)
    count = max(batches * like.batch_size, classes)
    run = RivalRun(like.but(subset="all", train_size=count), random_data(count, channels, classes, device))

    def middle_epoch() -> None:
        run.epochs_done = like.epochs // 2
        run.epoch()

    return typical_seconds(middle_epoch) / batches
