"""The convolution by Fourier transform against torch's own. These tests run on any processor."""

import pytest
import torch
from helpers import both_trainers, spec
from torch.nn.functional import conv2d

from effdepth.engine.training import checking
from effdepth.engine.training.fast import fourier

CPU = torch.device("cpu")


@pytest.fixture
def calls(monkeypatch):
    """The shapes of the maps that it is given."""
    seen, apply = [], fourier.Convolution.apply
    monkeypatch.setattr(fourier.Convolution, "apply", lambda x, kernel: seen.append(x.shape) or apply(x, kernel))
    return seen


def errors(images, channels, dtype):
    """Relative to `conv2d` in float64: those of the result, and of the gradients by the maps and by the kernel."""
    torch.manual_seed(0)
    maps = torch.randn(images, channels, 8, 8, dtype=torch.float64, requires_grad=True)
    kernel = torch.randn(channels, channels, 3, 3, dtype=torch.float64, requires_grad=True)
    upstream = torch.randn_like(maps)
    found = fourier.Convolution.apply(maps.flatten(2).permute(2, 1, 0).to(dtype), kernel)
    results = found.permute(2, 1, 0).reshape(maps.shape).double(), conv2d(maps, kernel, padding=1)
    ours, theirs = ((out, *torch.autograd.grad(out, (maps, kernel), upstream)) for out in results)
    return [((one - other).norm() / other.norm()).item() for one, other in zip(ours, theirs, strict=True)]


@pytest.mark.parametrize(("images", "channels"), [(1, 1), (3, 5), (7, 100)])
def test_it_is_convolution_with_its_gradients(images, channels):
    assert max(errors(images, channels, torch.float64)) < 1e-13


def test_it_loses_under_one_per_cent_in_bfloat16():
    assert max(errors(4, 100, torch.bfloat16)) < 0.01


@pytest.mark.parametrize("architecture", ["conv", "convres"])
def test_a_network_that_goes_by_it_takes_the_plain_trainers_steps(architecture, calls, monkeypatch):
    monkeypatch.setattr(fourier, "serves", lambda _: True)
    plain, batched = both_trainers(architecture, 12, 1, torch.float64, weight_decay=0.05)
    for rate in (0.1, 0.1, 0.01):
        x, y = torch.randn(1, 5, 3, 32, 32, dtype=torch.float64), torch.randint(10, (1, 5))
        torch.testing.assert_close(batched.step(x, y, rate), plain.step(x, y, rate))
    torch.testing.assert_close(batched.state(0), plain.state(0))
    torch.testing.assert_close(batched.head_inputs, plain.head_inputs)
    assert set(calls) == {(64, 12, 5)}


def test_its_steps_in_bfloat16_pass_the_check_against_float32(calls, monkeypatch):
    monkeypatch.setattr(fourier, "pays_here", lambda: True)
    monkeypatch.setattr(fourier, "NARROWEST", 16)
    like = spec(architecture="conv", width=16, precision="bfloat16")
    assert checking.distances(like, CPU, "batched", CPU).are_within("bfloat16")
    assert calls


@pytest.mark.parametrize(
    ("width", "precision", "members", "has_instructions", "is_used"),
    [
        (100, "bfloat16", 1, True, True),
        (50, "bfloat16", 1, True, False),
        (50, "bfloat16", 2, True, False),
        (100, "float32", 1, True, False),
        (100, "bfloat16", 1, False, False),
    ],
)
def test_it_serves_only_the_steps_that_it_speeds_up(
    width, precision, members, has_instructions, is_used, calls, monkeypatch
):
    monkeypatch.setattr(fourier, "pays_here", lambda: has_instructions)
    _, trainer = both_trainers("conv", width, members, depth=1, precision=precision)
    x = torch.randn(members, 2, 3, 32, 32)
    trainer.step(x, torch.randint(10, (members, 2)), 0.1)
    trainer.walker(0)(x[0], lambda *_: None)  # a measurement is in float32
    assert len(calls) == is_used
