"""Checking a witness from its weights and the data alone. Nothing here, or imported here, trains."""

import time

import numpy as np
import torch

from effdepth.data import sampling
from effdepth.data.images import Images
from effdepth.errors import EffdepthError
from effdepth.models.networks import Network
from effdepth.spec import Spec
from effdepth.store.checkpoint import Weights
from effdepth.store.record import Record

_BATCH = 32
_KEPT_BYTES = 2 * 2**30  # of features. Beyond it they are computed twice.


def _network(spec: Spec, weights: Weights, channels: int, classes: int) -> Network:
    """A witness as a module, in evaluation mode. Its head plays no part, and is zero."""
    with torch.random.fork_rng(devices=[]):
        network = Network(spec.architecture, spec.depth, spec.width, channels, classes)
    state = {name: torch.tensor(array) for name, array in weights.tensors.items()}
    try:
        network.load_state_dict(state | {"head.weight": torch.zeros_like(network.head.weight)})
    except RuntimeError as error:
        raise EffdepthError(f"The weights of run {spec.key} are not those of a {spec.network}.") from error
    return network.eval()


@torch.no_grad()
def count_errors(spec: Spec, weights: Weights, images: Images) -> int:
    """The images of a trial that are no nearer to their own class's mean than to another's, at the last block."""
    indices, given = sampling.training_set(spec, images.train_labels)
    labels = torch.tensor(given)
    mean, deviation = (each[:, None, None] for each in images.statistics())
    network = _network(spec, weights, images.train_images.shape[1], images.classes).double()
    parts = np.array_split(np.arange(len(labels)), 1 + len(labels) // _BATCH)

    def features(part: np.ndarray) -> torch.Tensor:
        inputs = torch.tensor((images.train_images[indices[part]] - mean) / deviation)
        return network.blocks(network.stem(inputs)).flatten(1)

    sums = torch.zeros(images.classes, network.head.in_features, dtype=torch.float64)
    kept: dict[int, torch.Tensor] = {}
    for index, part in enumerate(parts):
        sums.index_add_(0, labels[part], found := features(part))
        if (part[-1] + 1) * found[0].nbytes <= _KEPT_BYTES:
            kept[index] = found
    counts = labels.bincount(minlength=images.classes)
    means, errors = sums / counts.clamp(min=1)[:, None], 0
    for index, part in enumerate(parts):
        found = kept[index] if index in kept else features(part)
        distances = torch.cdist(found, means, compute_mode="donot_use_mm_for_euclid_dist")
        distances[:, counts == 0] = torch.inf
        own = distances.gather(1, labels[part, None])
        errors += int(((distances > own).sum(1) < images.classes - 1).sum())  # so a tie or a NaN is an error
    return errors


@torch.no_grad()
def seconds_to_check(spec: Spec, weights: Weights, images: Images) -> float:
    """An estimate, from the time of one batch."""
    network = _network(spec, weights, images.train_images.shape[1], images.classes).double()
    inputs, times = torch.randn(_BATCH, *images.train_images.shape[1:], dtype=torch.float64), []
    for _ in range(3):
        began = time.perf_counter()
        network.blocks(network.stem(inputs))
        times.append(time.perf_counter() - began)
    computed_twice = max(0, spec.images - _KEPT_BYTES / (8 * network.head.in_features))
    return min(times) * (spec.images + computed_twice) / _BATCH


def check(record: Record, weights: Weights, images: Images) -> tuple[int | None, list[str]]:
    """A search's errors, counted again, and each reason why its weights are no witness for its trial."""
    spec, faults = record.spec, []
    assert record.ending and record.ending.found and spec.allowed_errors is not None
    if (blocks := len({name.split(".")[1] for name in weights.tensors if name.startswith("blocks.")})) > spec.depth:
        return None, [f"it has {blocks} blocks, and its trial allows {spec.depth}"]
    if weights.checksum != record.ending.found.weights_sha256:
        faults.append("its weights are not those that the search recorded")
    if (errors := count_errors(spec, weights, images)) > spec.allowed_errors:
        faults.append(f"it has {errors:,} errors, and {spec.allowed_errors:,} are allowed")
    return errors, faults
