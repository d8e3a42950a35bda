"""A search for a witness as a stored run, which a worker advances as it does a group."""

import copy
import math
import time
from collections.abc import Iterator
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn

from effdepth.bounds.search import SPARE, Search
from effdepth.data import sampling
from effdepth.engine.training.devices import in_use
from effdepth.engine.training.fast.batched import ARCHITECTURES
from effdepth.engine.training.fast.replay import turn
from effdepth.engine.training.fast.stack import Stack
from effdepth.engine.training.group import origin_of
from effdepth.engine.training.inputs import DeviceData
from effdepth.engine.training.plain import initial_network
from effdepth.engine.training.resuming import flat_state, load_flat_state
from effdepth.models.networks import Network
from effdepth.probes.nearest_centre import NonFiniteFeatures, Visit, probe_layers
from effdepth.spec import Spec
from effdepth.store.checkpoint import Checkpoint, Progress, Weights
from effdepth.store.record import NO_LAYERS, Ending, Found, Measurement, Record

_BEST = "witness "
_KEPT_BYTES = 2**30  # of features, which spares a second pass


class SearchRun:
    def __init__(self, run: Spec | Checkpoint, data: DeviceData) -> None:
        progress = Progress(spec=run) if isinstance(run, Spec) else run.progress
        self.spec, self._data = progress.spec, data
        self.epochs_done, self._seconds, self._history = progress.epochs_done, progress.seconds, list(progress.history)
        self._indices, self._labels = map(data.upload, sampling.training_set(self.spec, data.train_labels))
        self._network = initial_network(self.spec, data.channels, data.classes).to(data.device)
        self._witness: dict[str, np.ndarray] = {}  # the best so far, while the search goes on for a margin
        self.search = Search(
            self._step_features,
            [*self._network.stem.parameters(), *self._network.blocks.parameters()],
            self._labels,
            self._network.head.in_features,
            self.spec.batch_size,
            sampling.weights_seed(self.spec),
        )
        self._both = nn.ModuleDict({"network": self._network, "search": self.search})
        if isinstance(run, Checkpoint):
            state = dict(run.tensors)
            self._witness = {name.removeprefix(_BEST): state.pop(name) for name in run.tensors if _BEST in name}
            load_flat_state(self._both, self.search.optimisers, state)

    def _step_features(self, batch: Tensor) -> Tensor:
        inputs = self._data.inputs(self._data.train, self._indices[batch])
        return self._features(self._network, inputs, training=True)

    def _features(self, network: Network, inputs: Tensor, training: bool) -> Tensor:
        if self.spec.architecture not in ARCHITECTURES:
            return network.train(training).blocks(network.stem(inputs)).flatten(1)
        seen: dict[Any, Tensor] = {}
        Stack(self.spec, network.state_dict(keep_vars=True), 1, training)(inputs[None], seen.__setitem__)
        return seen["output", self.spec.depth - 1]

    def _as_stored(self) -> dict[str, Tensor]:
        """As a witness's file has them: the matrices in half precision, and of the head only its bias, as zeros."""
        tensors = self._network.state_dict() | {"head.bias": torch.zeros_like(self._network.head.bias)}
        del tensors["head.weight"]
        return {name: each.half() if each.ndim > 1 else each for name, each in tensors.items()}

    def _measure(self, loss: float) -> Measurement:
        """The errors of the nearest class mean, with the weights as they would be stored."""
        data, batch = self._data, 1024 if self.spec.architecture == "mlp" or self._labels.is_cuda else 64
        network = copy.deepcopy(self._network)
        network.load_state_dict(self._as_stored(), strict=False)

        def batches(images: Tensor, indices: Tensor, labels: Tensor) -> Iterator[tuple[Tensor, Tensor]]:
            for part, own in zip(indices.split(batch), labels.split(batch), strict=True):
                yield data.inputs(images, part), own

        def forward(inputs: Tensor, visit: Visit) -> None:
            visit("top", self._features(network, inputs, training=False))

        test = data.test, torch.arange(len(data.test), device=data.device), data.upload(data.test_labels)
        with torch.no_grad():
            (found,) = probe_layers(
                forward,
                lambda: batches(data.train, self._indices, self._labels),
                lambda: batches(*test),
                _KEPT_BYTES,
                classes=data.classes,
            ).values()
        errors = {"train_error": found.ncc_train_error, "test_error": found.ncc_test_error}
        return Measurement(epoch=self.epochs_done, loss=loss, layers=NO_LAYERS, **errors)

    @property
    def _counts(self) -> list[int]:
        return [round(each.train_error * self.spec.images) for each in self._history]

    def _epoch(self) -> bool:
        """Search for one epoch, and say whether the search is over."""
        spec, allowed = self.spec, self.spec.allowed_errors or 0
        loss, is_promising = self.search.epoch(self.epochs_done, spec.epochs, spec.steps_per_epoch, allowed)
        self.epochs_done += 1
        if not math.isfinite(loss):
            return True
        if is_promising:
            try:
                self._history.append(self._measure(loss))
            except NonFiniteFeatures:
                return True
            if self._counts[-1] <= min(allowed, *self._counts):
                self._witness = {name: each.cpu().numpy().copy() for name, each in self._as_stored().items()}
        return min(self._counts, default=math.inf) <= SPARE * allowed or self.epochs_done == spec.epochs

    def advance(self, seconds: float = math.inf) -> list[Record | Checkpoint]:
        """Search for at least one epoch, and for as many more as fit in `seconds`. It can be called again."""
        start = time.perf_counter()
        with in_use(self._data.device) as held:
            while True:
                began = time.perf_counter()
                with turn(self._data.device):
                    is_over = self._epoch()
                self._seconds += (time.perf_counter() - began) * held()
                if is_over or 2 * time.perf_counter() - began - start > seconds:
                    break
        if is_over:
            return self._outcomes()
        progress = Progress(spec=self.spec, epochs_done=self.epochs_done, seconds=self._seconds, history=self._history)
        best = {_BEST + name: array for name, array in self._witness.items()}
        return [Checkpoint(progress, flat_state(self._both, self.search.optimisers) | best)]

    def _outcomes(self) -> list[Record | Checkpoint]:
        """The record, and the weights if they are a witness. Without one count of its errors, it has diverged."""
        spec, weights, ending = self.spec, None, None
        if self._witness:
            weights = Weights(Progress(spec=spec, epochs_done=self.epochs_done, history=self._history), self._witness)
        if self._history:
            found = Found(errors=min(self._counts), weights_sha256=weights.checksum if weights else None)
            ending = Ending(points={}, margin=None, log10_bounds={}, test_images=len(self._data.test), found=found)
        record = Record(
            key=spec.key,
            spec=spec,
            status="finished" if ending else "diverged",
            history=self._history,
            ending=ending,
            origin=origin_of(self._data.device, "search", 1, self._seconds),
        )
        return [record, weights] if weights else [record]
