"""Every random draw of a run. Each kind has a stream of its own, so no draw disturbs another."""

import math
from enum import IntEnum
from fractions import Fraction

import numpy as np

from effdepth.errors import EffdepthError
from effdepth.spec import Spec


class Stream(IntEnum):
    SPLIT = 1
    CORRUPTION = 2
    WEIGHTS = 3
    ORDER = 4
    AUGMENTATION = 5
    MEASURING = 6


def generator(stream: Stream, *indices: int) -> np.random.Generator:
    return np.random.default_rng([stream, *indices])


def share_of(share: float, total: int) -> int:
    """⌊share × total⌋ for the share as it was typed: 0.29 of 100 is 29, where floats make it 28."""
    return math.floor(Fraction(str(share)) * total)


def require_some(share: float, total: int, name: str) -> None:
    if share and not share_of(share, total):
        raise EffdepthError(
            f"{name} {share:g} redraws none of {total:,} labels, so the set would be clean. "
            f"Use at least {math.ceil(1e6 / total) / 1e6:g}, or more images."
        )


def balanced_split(labels: np.ndarray, size: int, split: int) -> tuple[np.ndarray, np.ndarray]:
    """Indices of S₁ and S₂: disjoint, balanced, `size` each. S₂ is shorter where the data runs out."""
    classes = int(labels.max()) + 1
    random, each = generator(Stream.SPLIT, split), size // classes
    shuffled = [random.permutation(np.flatnonzero(labels == label)) for label in range(classes)]
    return (
        np.concatenate([indices[:each] for indices in shuffled]),
        np.concatenate([indices[each : 2 * each] for indices in shuffled]),
    )


def corrupt(
    labels: np.ndarray, count: int, classes: int, random: np.random.Generator, all_wrong: bool = False
) -> np.ndarray:
    """Redraw exactly `count` labels uniformly from all classes, so that some come out unchanged.

    With `all_wrong`, those are drawn once more, from the other classes.
    """
    drawn = random.integers(classes, size=count)
    chosen = random.permutation(len(labels))[:count]
    if all_wrong:
        other = (drawn + random.integers(1, classes, size=count)) % classes
        drawn = np.where(drawn == labels[chosen], other, drawn)
    corrupted = labels.copy()
    corrupted[chosen] = drawn
    return corrupted


def training_set(spec: Spec, labels: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The indices of a run's training images, and the labels that it is given for them."""
    clean = np.arange(0)
    if spec.subset == "all":
        exposed = np.arange(len(labels))
    elif spec.subset == "s1+s2":
        clean, exposed = balanced_split(labels, spec.train_size, spec.split)
    else:
        exposed, _ = balanced_split(labels, spec.train_size, spec.split)
    random = generator(Stream.CORRUPTION, spec.split, spec.corruption, spec.random_labels)
    corrupted = corrupt(labels[exposed], spec.random_labels, int(labels.max()) + 1, random, spec.all_wrong)
    return np.concatenate([clean, exposed]), np.concatenate([labels[clean], corrupted])


def weights_seed(spec: Spec) -> int:
    return int(generator(Stream.WEIGHTS, spec.split, spec.corruption, spec.seed).integers(2**63))


def batch_order(spec: Spec, epoch: int) -> np.ndarray:
    """Positions in the training set, of shape (steps, batch size)."""
    order = generator(Stream.ORDER, spec.split, spec.corruption, spec.seed, epoch).permutation(spec.images)
    return order[: spec.steps_per_epoch * spec.batch_size].reshape(-1, spec.batch_size)


def augmentation_draws(spec: Spec, epoch: int, stream: Stream = Stream.AUGMENTATION) -> np.ndarray:
    """For each training image: shift down, shift right, flip (0 or 1), and the angle in degrees."""
    random, count = generator(stream, spec.split, spec.corruption, spec.seed, epoch), spec.images
    shifts, flips = random.integers(-4, 5, (count, 2)), random.integers(2, size=count)
    if spec.augmentation == "full-turn":
        angles = 15.0 * random.integers(24, size=count)
    else:
        angles = random.uniform(-15, 15, count)
    return np.column_stack([shifts, flips, angles]).astype(np.float32)
