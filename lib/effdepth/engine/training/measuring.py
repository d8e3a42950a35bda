"""Everything that goes into a record, measured on one network."""

from collections.abc import Iterator, Sequence
from typing import Any, get_args

import numpy as np
import torch
from torch import Tensor

from effdepth.bounds import norms
from effdepth.bounds.folding import folded_weights
from effdepth.data import sampling
from effdepth.data.sampling import Stream
from effdepth.engine.training.inputs import DeviceData
from effdepth.engine.training.plain import initial_network, restore
from effdepth.engine.training.trainer import MOMENTUM_PREFIX, Trainer
from effdepth.errors import EffdepthError
from effdepth.probes.memory import SHARE_OF_A_CARD
from effdepth.probes.nearest_centre import Batches, Probe, Visit, probe_layers
from effdepth.spec import ProbePoint, Spec
from effdepth.store.record import Ending, Layers, Measurement, pack_mistakes


class Measurer:
    """Measures member `member` of a trainer, as it stands after `epoch` epochs."""

    def __init__(self, spec: Spec, data: DeviceData, trainer: Trainer, member: int, epoch: int) -> None:
        self._spec, self._data, self._epoch = spec, data, epoch
        self._walk, self._state = trainer.walker(member), trainer.state(member)
        self._indices, self._labels = sampling.training_set(spec, data.train_labels)
        # Small enough that a layer's features stay in the CPU's cache; large enough to occupy a GPU.
        self._batch, self._room = 1024 if spec.architecture == "mlp" else 64, 0
        if data.device.type == "cuda":
            self._batch = max(1024, min(2**14, 2**19 // spec.width))
            self._room = torch.cuda.get_device_properties(data.device).total_memory // SHARE_OF_A_CARD

    def _batches(
        self, images: Tensor, indices: np.ndarray, labels: np.ndarray, draws: np.ndarray | None = None
    ) -> tuple[Batches, Tensor]:
        """Passes over some images, and the tensor in which a pass leaves their logits."""
        data = self._data
        logits = torch.empty(len(labels), data.classes, device=data.device)
        chosen, given = data.upload(indices), data.upload(labels)
        drawn = None if draws is None else data.upload(draws)

        def batches() -> Iterator[tuple[Any, Tensor]]:
            for start in range(0, len(labels), self._batch):
                rows = slice(start, start + self._batch)
                inputs = data.inputs(images, chosen[rows], None if drawn is None else drawn[rows])
                yield (inputs, logits[rows]), given[rows]

        return batches, logits

    def _probe(self, points: Sequence[ProbePoint], train: Batches, test: Batches | None) -> dict[Any, Probe]:
        inner: set[int] = set()  # the blocks that have a point before their norm

        def is_wanted(point: ProbePoint, block: int) -> bool:
            if point == "before-norm":
                inner.add(block)
            return point in points or (bool(points) and block not in inner)

        def forward(batch: tuple[Tensor, Tensor], visit: Visit) -> None:
            inputs, logits = batch
            logits.copy_(self._walk(inputs, lambda name, x: visit(name, x) if is_wanted(*name) else None))

        with torch.no_grad():
            return probe_layers(forward, train, test, self._room, classes=self._data.classes)

    def _layers(self, probes: dict[Any, Probe], point: ProbePoint) -> Layers:
        """A block that has no such point, as a residual one, is probed at its output."""
        blocks = (probes.get((point, index)) or probes["output", index] for index in range(self._spec.depth))
        columns = zip(*blocks, strict=True)
        return Layers.model_validate(dict(zip(Probe._fields, columns, strict=True)))

    def measure(self, loss: float, is_stopped: bool = False) -> tuple[Measurement, Ending | None]:
        """The measurement of this epoch, and the ending if it is the last."""
        spec, data, last = self._spec, self._data, is_stopped or self._epoch == self._spec.epochs
        augmented = spec.measure_on == "augmented"
        draws = sampling.augmentation_draws(spec, self._epoch, Stream.MEASURING) if augmented else None
        train, train_logits = self._batches(data.train, self._indices, self._labels, draws)
        test, test_logits = self._batches(data.test, np.arange(len(data.test)), data.test_labels)
        probes = self._probe(get_args(ProbePoint) if last else [spec.probe_point], train, test)
        logits, wrong = train_logits.cpu().numpy(), test_logits.argmax(1).cpu().numpy() != data.test_labels
        measurement = Measurement(
            epoch=self._epoch,
            loss=loss,
            train_error=(logits.argmax(1) != self._labels).mean(),
            test_error=wrong.mean(),
            layers=self._layers(probes, spec.probe_point),
        )
        if not last:
            return measurement, None
        margin = norms.margin(logits, self._labels)
        return measurement, Ending(
            points={point: self._layers(probes, point) for point in get_args(ProbePoint)},
            margin=margin,
            log10_bounds=dict(self._norm_bounds(margin)),
            test_images=len(wrong),
            mistakes=pack_mistakes(wrong) if spec.keep_mistakes else None,
            **(self._on_second_half() if spec.subset == "s1" else {}),
        )

    def _norm_bounds(self, margin: float) -> dict[str, float]:
        spec, data = self._spec, self._data
        example = torch.zeros(2, *data.train.shape[1:])
        weights = {name: each.cpu() for name, each in self._state.items() if not name.startswith(MOMENTUM_PREFIX)}
        try:
            trained = folded_weights(restore(spec, weights), example)
        except EffdepthError:  # they don't cover this architecture, as with skip connections
            return dict.fromkeys(norms.NAMES, np.nan)
        initial = folded_weights(initial_network(spec, data.channels, data.classes), example)
        return norms.log10_bounds(trained, initial, margin, spec.images, example[0].numel())

    def _on_second_half(self) -> dict[str, Any]:
        """The mistakes on S₂, and the step that the proof of Proposition 3 takes without saying so."""
        spec, data = self._spec, self._data
        _, second = sampling.balanced_split(data.train_labels, spec.train_size, spec.split)
        held_out, logits = self._batches(data.train, second, data.train_labels[second])
        self._probe([], held_out, None)
        predicted = logits.argmax(1).cpu().numpy()
        both, _ = self._batches(data.train, np.r_[self._indices, second], np.r_[self._labels, predicted])
        probes = self._probe([spec.probe_point], both, None)
        return {
            "holdout_mistakes": int((predicted != data.train_labels[second]).sum()),
            "proof_step_errors": [probe.ncc_train_error for probe in probes.values()],
        }
