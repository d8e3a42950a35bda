"""A data set in memory, and the facts about it that are known without reading it."""

from dataclasses import dataclass, field

import numpy as np

SIDE = 32


@dataclass(frozen=True)
class Images:
    """Images as uint8 arrays of shape (N, C, 32, 32), and labels as int64 arrays counted from 0."""

    train_images: np.ndarray
    train_labels: np.ndarray
    test_images: np.ndarray
    test_labels: np.ndarray

    @property
    def classes(self) -> int:
        return int(self.train_labels.max()) + 1

    def statistics(self) -> tuple[np.ndarray, np.ndarray]:
        """The training images' mean and deviation in each channel, in grey levels."""
        counts = np.zeros((self.train_images.shape[1], 256))
        for start in range(0, len(self.train_images), 4096):
            for channel, pixels in enumerate(self.train_images[start : start + 4096].swapaxes(0, 1)):
                counts[channel] += np.bincount(pixels.ravel(), minlength=256)
        shares, levels = counts / counts.sum(1, keepdims=True), np.arange(256)
        mean = shares @ levels
        deviation = np.sqrt((shares * (levels - mean[:, None]) ** 2).sum(1))
        return mean, np.where(deviation > 0, deviation, 1)


@dataclass(frozen=True)
class Facts:
    name: str  # as run specs have it
    title: str  # as captions have it
    fingerprint: str
    channels: int
    classes: int
    train_images: int
    smallest_class: int
    test_images: int
    largest_class: int
    account: str = field(default="", compare=False)  # of a user's own: what was read, in a line


def pad_digits(images: np.ndarray) -> np.ndarray:
    """(N, 28, 28) to (N, 1, 32, 32), with two black pixels on each side."""
    return np.pad(images, ((0, 0), (2, 2), (2, 2)))[:, None]
