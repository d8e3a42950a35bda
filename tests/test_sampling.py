"""Splits, corruption, batch order and augmentation."""

import numpy as np
import pytest
import torch
from helpers import spec
from torchvision.transforms import functional

from effdepth.data import sampling
from effdepth.data.standard import read_sample
from effdepth.engine.training.inputs import DeviceData, augment

LABELS = np.random.default_rng(0).integers(10, size=5000)


@pytest.mark.parametrize("split", range(3))
def test_a_split_is_balanced_and_disjoint(split):
    first, second = sampling.balanced_split(LABELS, 2000, split)
    assert len({*first, *second}) == 4000
    assert list(np.bincount(LABELS[first])) == list(np.bincount(LABELS[second])) == [200] * 10
    assert set(first) != set(sampling.balanced_split(LABELS, 2000, split + 1)[0])


def test_exactly_the_floor_is_redrawn_from_all_classes():
    assert (sampling.share_of(0.29, 100), sampling.share_of(0.075, 27_100)) == (29, 2032)
    redrawn = sampling.corrupt(np.full(1000, -1), 290, 10, np.random.default_rng(0))
    assert (redrawn >= 0).sum() == 290
    assert set(redrawn) == set(range(-1, 10))


def test_only_the_second_half_is_corrupted():
    indices, labels = sampling.training_set(spec(subset="s1+s2", train_size=2000, random_labels=1000), LABELS)
    changed = labels != LABELS[indices]
    assert not changed[:2000].any()
    assert 860 < changed.sum() < 940  # a tenth get their own label back
    assert list(indices[:2000]) == list(sampling.training_set(spec(subset="s1", train_size=2000), LABELS)[0])


def test_the_seed_changes_weights_and_order_but_not_the_data():
    one, other = spec(random_labels=50), spec(random_labels=50, seed=1)
    assert np.array_equal(sampling.training_set(one, LABELS), sampling.training_set(other, LABELS))
    assert sampling.weights_seed(one) != sampling.weights_seed(other)
    assert not np.array_equal(sampling.batch_order(one, 0), sampling.batch_order(other, 0))


def test_every_batch_is_full_and_each_epoch_is_new():
    order = sampling.batch_order(spec(), 0)
    assert (order.shape, len(np.unique(order))) == ((6, 32), 192)
    assert not np.array_equal(order, sampling.batch_order(spec(), 1))


def test_the_recipes_draw_their_own_angles():
    full = sampling.augmentation_draws(spec(train_size=2000, augmentation="full-turn"), 0)
    small = sampling.augmentation_draws(spec(train_size=2000, augmentation="small-turn"), 0)
    assert (set(full[:, 3]), set(full[:, 0])) == (set(range(0, 360, 15)), set(range(-4, 5)))
    assert 14.9 < abs(small[:, 3]).max() <= 15


@pytest.mark.parametrize("draw", [(0, 0, 0, 0), (3, -4, 1, 0), (-2, 1, 0, 90), (4, 4, 1, 195), (-1, 2, 0, -11.3)])
def test_augmentation_is_torchvisions_crop_flip_and_rotation(draw):
    image = torch.randint(1, 256, (3, 32, 32), dtype=torch.uint8, generator=torch.Generator().manual_seed(0))
    down, right, flip, degrees = draw
    expected = functional.crop(functional.pad(image, 4), 4 + down, 4 + right, 32, 32)
    expected = functional.rotate(functional.hflip(expected) if flip else expected, degrees)
    found = augment(image[None], torch.tensor([draw], dtype=torch.float32))[0]
    assert torch.equal(found, expected)


def test_a_rotation_does_not_depend_on_the_last_bit_of_a_devices_cosine(monkeypatch):
    draws = torch.tensor([(0.0, 0, 0, degrees) for degrees in range(0, 360, 15)])
    images = torch.arange(1024).view(1, 1, 32, 32).repeat(len(draws), 1, 1, 1)
    expected = augment(images, draws)
    monkeypatch.setattr(torch.Tensor, "cos", lambda x: torch.cos(x).nextafter(x.new_tensor(2)))
    assert torch.equal(augment(images, draws), expected)


def test_the_sample_is_balanced_padded_and_standardised():
    images = read_sample()
    assert list(np.bincount(images.train_labels)) == [1000] * 10
    assert images.test_images.shape == (2000, 1, 32, 32)
    assert not images.train_images[:, :, [0, 1, 30, 31]].any()
    data = DeviceData(images, torch.device("cpu"))
    inputs = data.inputs(data.train, torch.arange(10_000))
    assert (inputs.mean().item(), inputs.std().item()) == pytest.approx((0, 1), abs=1e-4)
