"""The training loop, for a group of runs of one shape that stand at the same epoch."""

import math
import time
from collections.abc import Sequence
from contextlib import nullcontext
from datetime import UTC, datetime
from typing import Any

import numpy as np
import torch
from torch import Tensor

from effdepth import __version__
from effdepth.data import sampling
from effdepth.engine.training.devices import device_name, in_tf32, in_use
from effdepth.engine.training.fast.batched import ARCHITECTURES, BatchedTrainer
from effdepth.engine.training.fast.replay import Replay, turn
from effdepth.engine.training.inputs import DeviceData
from effdepth.engine.training.measuring import Measurer
from effdepth.engine.training.plain import PlainTrainer, initial_network, initial_state, seeded
from effdepth.engine.training.trainer import MOMENTUM_PREFIX, Trainer
from effdepth.models.own import is_own
from effdepth.probes.nearest_centre import NonFiniteFeatures
from effdepth.spec import Spec
from effdepth.store.checkpoint import Checkpoint, Progress, Weights
from effdepth.store.record import Ending, Origin, Record, Status

# A run stops as dead after this many epochs in which every feature that its head sees was zero. No gradient then
# reaches any block. A zero gradient alone is no reason to stop, since a network that is sure of every label has one
# too. Nor is a loss at the level of guessing: heavy noise can hold it there for long.
SILENT_EPOCHS = 5


def origin_of(device: torch.device, trainer: str, side_by_side: int, seconds: float) -> Origin:
    return Origin(
        device=device_name(device),
        trainer=trainer,
        side_by_side=side_by_side,
        seconds=round(seconds, 2),
        date=datetime.now(UTC).date().isoformat(),
        versions={"effdepth": __version__, "torch": str(torch.__version__), "numpy": np.__version__},
    )


class Group:
    def __init__(
        self, runs: Sequence[Spec | Checkpoint], data: DeviceData, trainer: str = "batched", with_weights: bool = False
    ) -> None:
        """`trainer` is "plain", "batched", or "graph": the batched one with CUDA graph replay.

        With `with_weights`, the outcomes are followed by the weights of each run that has finished.
        """
        self._with_weights = with_weights
        self._data, self._seconds = data, 0.0
        self._runs = [Progress(spec=run) if isinstance(run, Spec) else run.progress for run in runs]
        self._histories = [list(run.history) for run in self._runs]
        self._silent = [run.silent_epochs for run in self._runs]
        self._endings: dict[int, Ending | None] = {}  # of the members that are over; None if they diverged
        self.spec, self.epochs_done = self._runs[0].spec, self._runs[0].epochs_done
        self._sets = [sampling.training_set(run.spec, data.train_labels) for run in self._runs]
        states = [self._state(run) for run in runs]
        if self.spec.architecture not in ARCHITECTURES:
            trainer = "plain"
        self.trainer: Trainer = (
            PlainTrainer(self.spec, states) if trainer == "plain" else BatchedTrainer(self.spec, states)
        )
        can_replay = trainer == "graph" and data.device.type == "cuda" and self.spec.is_replayable
        self._replay = Replay(data.device, len(runs)) if can_replay else None

    def _state(self, run: Spec | Checkpoint) -> dict[str, Tensor]:
        if isinstance(run, Spec):
            state = initial_state(initial_network(run, self._data.channels, self._data.classes), run.optimizer)
        else:
            state = {name: torch.tensor(array) for name, array in run.tensors.items()}
        return {name: tensor.to(self._data.device) for name, tensor in state.items()}

    def batches(self) -> list[Tensor]:
        """The coming epoch's labels, image indices and any augmentation draws, each of shape (steps, G, B, …)."""
        orders = [sampling.batch_order(run.spec, self.epochs_done) for run in self._runs]
        indices, labels = zip(*self._sets, strict=True)
        parts: list[Sequence[np.ndarray]] = [labels, indices]
        if self.spec.augmentation != "none":
            parts.append([sampling.augmentation_draws(run.spec, self.epochs_done) for run in self._runs])
        ordered = ([column[order] for column, order in zip(part, orders, strict=True)] for part in parts)
        return [self._data.upload(np.stack(part, axis=1)) for part in ordered]

    def take_steps(self, batches: Sequence[Tensor]) -> Tensor:
        """Each member's mean loss over some steps. The host waits for the device only once they are all asked for."""
        data, spec = self._data, self.spec

        def step(rate: Any, labels: Tensor, *which: Tensor) -> Tensor:
            with in_tf32() if spec.precision == "tf32" else nullcontext():
                return self.trainer.step(data.inputs(data.train, *which), labels, rate)

        rates = [spec.rate(self.epochs_done, done) for done in range(len(batches[0]))]
        if self._replay:  # a graph reads its rate from a tensor, as it does its batch
            on_device = torch.tensor(rates).to(data.device, non_blocking=True)
            return self._replay.total(step, [on_device, *batches]) / len(rates)
        total = torch.zeros(len(self._runs), device=data.device)
        for batch in zip(rates, *batches, strict=True):
            total += step(*batch)
        return total / len(rates)

    def _epoch(self) -> None:
        with seeded(self.spec, self.epochs_done) if is_own(self.spec.architecture) else nullcontext():
            losses = self.take_steps(self.batches()).tolist()
        self.epochs_done += 1
        due = self.epochs_done in self.spec.measured_epochs
        sizes = zip(self._silent, self.trainer.head_inputs.tolist(), strict=True)
        self._silent = [0 if size else silent + 1 for silent, size in sizes]
        self.trainer.head_inputs.zero_()
        for member, (run, loss) in enumerate(zip(self._runs, losses, strict=True)):
            if not math.isfinite(loss):
                self._endings.setdefault(member, None)
            is_dead = self._silent[member] >= SILENT_EPOCHS
            if (due or is_dead) and member not in self._endings:
                measurer = Measurer(run.spec, self._data, self.trainer, member, self.epochs_done)
                try:
                    with turn(self._data.device):
                        measurement, ending = measurer.measure(loss, is_dead)
                except NonFiniteFeatures:
                    self._endings[member] = None
                    continue
                self._histories[member].append(measurement)
                if ending:
                    self._endings[member] = ending

    def advance(self, seconds: float = math.inf) -> list[Record | Checkpoint]:
        """Train for at least one epoch, and for as many more as fit in `seconds`. It can be called again."""
        start, longest = time.perf_counter(), 0.0
        with in_use(self._data.device) as held:
            while len(self._endings) < len(self._runs):
                began = time.perf_counter()
                self._epoch()
                taken = time.perf_counter() - began
                self._seconds += taken * held()
                longest = max(longest, taken)
                if time.perf_counter() + longest - start > seconds:
                    break
        share = self._seconds / len(self._runs)
        outcomes = [self._outcome(member, run.seconds + share) for member, run in enumerate(self._runs)]
        if self._with_weights:
            outcomes += [self._weights(member) for member in self._endings if self._status(member) == "finished"]
        return outcomes

    def _arrays(self, member: int) -> dict[str, np.ndarray]:
        return {name: tensor.cpu().numpy().copy(order="C") for name, tensor in self.trainer.state(member).items()}

    def _weights(self, member: int) -> Weights:
        progress = Progress(spec=self._runs[member].spec, epochs_done=self.epochs_done, history=self._histories[member])
        arrays = self._arrays(member).items()
        return Weights(progress, {name: array for name, array in arrays if not name.startswith(MOMENTUM_PREFIX)})

    def _status(self, member: int) -> Status:
        if self._endings[member] is None:
            return "diverged"
        return "finished" if self._histories[member][-1].epoch == self.spec.epochs else "dead"

    def _outcome(self, member: int, seconds: float) -> Record | Checkpoint:
        spec, history = self._runs[member].spec, self._histories[member]
        if member not in self._endings:
            done = {"epochs_done": self.epochs_done, "silent_epochs": self._silent[member]}
            return Checkpoint(Progress(spec=spec, seconds=seconds, history=history, **done), self._arrays(member))
        trainer = self.trainer.name + (", graph" if self._replay else "")
        return Record(
            key=spec.key,
            spec=spec,
            status=self._status(member),
            history=history,
            ending=self._endings[member],
            origin=origin_of(self._data.device, trainer, len(self._runs), seconds),
        )
