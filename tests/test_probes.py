"""NCC error, CDNV and effective depth: by hand, against scikit-learn, and by their invariances."""

from decimal import Decimal
from fractions import Fraction

import numpy as np
import pytest
import torch
from scipy.stats import ortho_group
from sklearn.neighbors import NearestCentroid

from effdepth import EffdepthError, effective_depth
from effdepth.probes import nearest_centre as probes


def measure(train, test=None, batch=1000, passes=None):
    def batches(pair):
        x, y = torch.as_tensor(np.array(pair[0])), torch.as_tensor(pair[1])

        def start():
            if passes is not None:
                passes.append(len(y))
            return zip(x.split(batch), y.split(batch), strict=True)

        return start

    return probes.probe_layers(lambda x, visit: visit("x", x), batches(train), test and batches(test))["x"]


def blobs(seed, count=120):
    random = np.random.default_rng(seed)
    centres, labels = random.normal(size=(4, 6)), random.choice(4, 2 * count, p=[0.4, 0.3, 0.2, 0.1])
    features = centres[labels] + random.normal(size=(2 * count, 6))
    return (features[:count], labels[:count]), (features[count:], labels[count:])


def test_by_hand():
    # Centres 2 and 6, so 5 is on the wrong side. Variances 14/3 and 1, so CDNV is (17/3) / (2 × 16).
    train = ([[0.0], [1.0], [5.0], [5.0], [7.0]], [0, 0, 0, 1, 1])
    # Test NCC keeps the centres 2 and 6, so 4.5 is wrong. Test CDNV has centres 4 and 10, variances 1/4 and 0.
    test = ([[3.5], [4.5], [10.0]], [0, 0, 1])
    assert measure(train, test) == pytest.approx((1 / 5, 1 / 3, 17 / 96, 0.25 / 72, 1 / 5))


def test_two_unit_circles_that_touch():
    angles = (np.arange(50) + 0.25) * 2 * np.pi / 50
    circle = np.c_[np.cos(angles), np.sin(angles)]
    found = measure((np.r_[circle - [1, 0], circle + np.array([1, 0])], np.repeat([0, 1], 50)))
    assert (found.ncc_train_error, found.cdnv_train) == pytest.approx((0, 0.25))
    assert np.isnan([found.ncc_test_error, found.cdnv_test]).all()


@pytest.mark.parametrize("seed", range(5))
def test_ncc_is_nearest_centroid(seed):
    train, test = blobs(seed)
    classifier = NearestCentroid().fit(*train)
    assert measure(train, test)[:2] == pytest.approx((1 - classifier.score(*train), 1 - classifier.score(*test)))


@pytest.mark.parametrize("seed", range(10))
def test_rotation_scale_shift_and_batch_size_change_nothing(seed):
    (train, test), random = blobs(seed), np.random.default_rng(seed)
    rotation, scale = ortho_group.rvs(6, random_state=seed), 10 ** random.uniform(-3, 3)
    shift = 1e3 * random.normal(size=6)
    for move in (lambda x: x @ rotation, lambda x: x * scale, lambda x: x + shift):
        moved = measure((move(train[0]), train[1]), (move(test[0]), test[1]), batch=int(random.integers(1, 50)))
        assert moved == pytest.approx(measure(train, test), rel=1e-8)


def test_variance_survives_strong_collapse():
    wobble, labels = np.tile([-1, 1], 100) * 2.0**-10, np.repeat([0, 1], 100)
    features = (4096 + labels + wobble).astype(np.float32)[:, None]
    assert measure((features, labels), batch=7).cdnv_train == pytest.approx(2.0**-20, rel=1e-7)


def test_a_class_without_images_is_never_predicted():
    found = measure(([[-5.0], [-3.0], [3.0], [5.0]], [0, 0, 2, 2]), ([[0.1], [-0.1]], [2, 0]))
    assert found[:3] == pytest.approx((0, 0, 1 / 64))


def test_two_passes_if_features_fit_and_three_if_not(monkeypatch):
    (train, test), kept, streamed = blobs(0), [], []
    expected = measure(train, test, batch=16, passes=kept)
    monkeypatch.setattr(probes, "KEPT_BYTES", 2000)
    assert measure(train, test, batch=16, passes=streamed) == expected
    assert (len(kept), len(streamed)) == (2, 3)


@pytest.mark.parametrize(
    ("errors", "depth"),
    [([0.3, 0.005, 0], 2), ([0, 0.3], 1), ([0.3, 0.0051], None), ([], None), ([0.1, 1 - 0.995], 2)],
)
def test_effective_depth(errors, depth):
    assert effective_depth(errors) == depth


@pytest.mark.parametrize("kind", [Decimal, Fraction, np.float32, torch.tensor])
def test_epsilon_may_be_any_kind_of_number(kind):
    assert effective_depth([0.3, 0.25, 0], kind(0.25)) == 2


@pytest.mark.parametrize(("errors", "epsilon"), [([np.nan], 0.1), ([35.0], 0.1), ([0.1], -1), ([0.1], 5)])
def test_effective_depth_refuses_what_is_no_error_rate(errors, epsilon):
    with pytest.raises(EffdepthError):
        effective_depth(errors, epsilon)
