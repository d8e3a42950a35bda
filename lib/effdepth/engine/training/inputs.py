"""From stored bytes to network inputs, a whole batch at a time and on the device."""

import numpy as np
import torch
from torch import Tensor

from effdepth.data.images import SIDE, Images


def augment(images: Tensor, draws: Tensor) -> Tensor:
    """A padded crop, a flip and then a rotation, as one lookup of nearest pixels. New pixels are black.

    `images` has shape (N, C, 32, 32), and `draws` (N, 4), as from `sampling.augmentation_draws`.
    """
    down, right, flip, degrees = draws[:, :, None, None].unbind(1)
    # At 45° the diagonals fall midway between two pixels, and the last bit of float32's cosine can vary by device.
    angle, centre = degrees.deg2rad().double(), (SIDE - 1) / 2
    cos, sin = angle.cos().float(), angle.sin().float()
    across = torch.arange(SIDE, device=images.device) - centre
    row = (centre + cos * across[:, None] + sin * across).round_()
    column = (centre - sin * across[:, None] + cos * across).round_()
    inside = (torch.minimum(row, column) >= 0) & (torch.maximum(row, column) < SIDE)
    row, column = row + down, column * (1 - 2 * flip) + (flip * (SIDE - 1) + right)
    inside &= (torch.minimum(row, column) >= 0) & (torch.maximum(row, column) < SIDE)
    source = ((row * SIDE + column) * inside).long().flatten(1)[:, None].expand(-1, images.shape[1], -1)
    return images.flatten(2).gather(2, source).view_as(images) * inside[:, None]


class DeviceData:
    """A data set held on a device as bytes, and standardised as it is read."""

    def __init__(self, images: Images, device: torch.device) -> None:
        self.device, self.classes, self.channels = device, images.classes, images.train_images.shape[1]
        self.train_labels, self.test_labels = images.train_labels, images.test_labels
        self.train, self.test = self.upload(images.train_images), self.upload(images.test_images)
        mean, deviation = images.statistics()
        self._scale = self.upload(1 / deviation).float()[:, None, None]
        self._shift = self.upload(-mean / deviation).float()[:, None, None]

    def upload(self, array: np.ndarray) -> Tensor:
        return torch.from_numpy(np.require(array, requirements=["C", "W"])).to(self.device)

    def inputs(self, images: Tensor, indices: Tensor, draws: Tensor | None = None) -> Tensor:
        """Float32 inputs of shape (*indices.shape, C, 32, 32), augmented if there are `draws`."""
        batch = images.index_select(0, indices.flatten())
        if draws is not None:
            batch = augment(batch, draws.reshape(-1, 4))
        return batch.float().mul_(self._scale).add_(self._shift).unflatten(0, indices.shape)
