"""The compiled kernels against torch's own operations, and how they are built."""

import shutil
from pathlib import Path

import pytest
import torch
from helpers import spec
from torch.nn.functional import batch_norm, conv2d

from effdepth.engine.training.fast.batched import BatchedTrainer
from effdepth.engine.training.fast.kernels import library
from effdepth.engine.training.fast.kernels.convolution import Convolution
from effdepth.engine.training.fast.kernels.norm import Norm
from effdepth.engine.training.plain import PlainTrainer, initial_network, initial_state

pytestmark = pytest.mark.skipif(shutil.which("cc") is None, reason="there is no C compiler")


def build(dtype):
    return library.load.__wrapped__(dtype, 4)  # without its memory of earlier calls


@pytest.fixture(params=[(4, 1), (8, 3), (16, 1), (16, 2)], ids=lambda each: "{} lanes, {} threads".format(*each))
def each_build(request, monkeypatch):
    """A compiler makes vectors of any width from the registers that it has."""
    lanes, threads = request.param
    monkeypatch.setattr(library, "widest_lanes", lambda: lanes)
    monkeypatch.setattr(library, "parts_for", lambda _: threads)


def assert_same_with_gradients(found, expected, inputs):
    upstream = torch.randn_like(expected)
    ours, theirs = ((out, *torch.autograd.grad(out, inputs, upstream)) for out in (found, expected))
    for one, other in zip(ours, theirs, strict=True):
        assert (one - other).norm() / other.norm() < 1e-5


# Whole and overlapping vectors, each way of cutting a product into strips, and whole and partial chunks of images.
@pytest.mark.parametrize(("images", "channels"), [(1, 9), (4, 16), (5, 20), (7, 32), (2, 33), (13, 50), (23, 100)])
def test_winograd_is_convolution(images, channels, each_build):
    torch.manual_seed(0)
    maps = torch.randn(64 * images, channels, requires_grad=True)
    kernel = torch.randn(channels, channels, 3, 3, requires_grad=True)
    expected = conv2d(maps.view(images, 8, 8, -1).permute(0, 3, 1, 2), kernel, padding=1)
    expected = expected.permute(0, 2, 3, 1).reshape(maps.shape)
    assert_same_with_gradients(Convolution.apply(maps, kernel), expected, (maps, kernel))


@pytest.mark.parametrize("rectify", [False, True])
@pytest.mark.parametrize(("rows", "channels"), [(15, 9), (64, 16), (130, 50), (8192, 12)])
def test_the_norm_is_batch_norm(rows, channels, rectify, each_build):
    torch.manual_seed(0)
    x = (torch.randn(rows, channels) + 20).requires_grad_()  # a mean that sums of plain squares would lose digits to
    gain, shift, bias = (torch.randn(channels, requires_grad=True) for _ in range(3))
    ours = torch.rand(2, channels)
    theirs = ours.double()

    def both(training):
        found = Norm.apply(x, gain, shift, (bias, *ours), rectify, training)
        expected = batch_norm(x.double() + bias, *theirs, gain.double(), shift.double(), training).float()
        return found, expected.relu() if rectify else expected

    assert_same_with_gradients(*both(training=True), (x, gain, shift))
    torch.testing.assert_close(ours, theirs.float())
    torch.testing.assert_close(*both(training=False), rtol=1e-5, atol=1e-4)


@pytest.mark.parametrize(("architecture", "width"), [("conv", 50), ("convres", 17), ("mlp", 35)])
def test_each_build_trains_as_the_plain_trainer_does(architecture, width, each_build):
    torch.manual_seed(0)
    run = spec(architecture=architecture, width=width, depth=2)
    states = [initial_state(initial_network(run, 1, 10).double())]
    plain, batched = PlainTrainer(run, states), BatchedTrainer(run, states)
    for _ in range(3):
        x, y = torch.randn(1, 13, 1, 32, 32, dtype=torch.float64), torch.randint(10, (1, 13))
        torch.testing.assert_close(batched.step(x, y, 0.01), plain.step(x, y, 0.01))
    torch.testing.assert_close(batched.state(0), plain.state(0))
    assert library.serve(torch.zeros(1, width, dtype=torch.float64))


def test_a_divergence_leaves_nothing_in_the_scratch_for_the_next_run(each_build):
    def results(maps):
        kernel = torch.ones(20, 20, 3, 3, requires_grad=True)
        out = Convolution.apply(maps.requires_grad_(), kernel)
        return out, *torch.autograd.grad(out, (maps, kernel), maps)

    before = results(torch.ones(64 * 3, 20))
    results(torch.full((64 * 30, 20), torch.nan))
    torch.testing.assert_close(results(torch.ones(64 * 3, 20)), before, rtol=0, atol=0)


def test_the_norm_does_not_hide_a_nan():
    x, ones = torch.randn(4, 9), torch.ones(9)
    x[2, 3] = torch.nan
    out = Norm.apply(x, ones, ones, tuple(torch.ones(3, 9)), True, True)
    assert out.isnan().all(0).tolist() == [channel == 3 for channel in range(9)]


def test_tensors_that_the_c_code_would_misread_are_refused():
    with pytest.raises(ValueError, match="can't convolve"):
        Convolution.apply(torch.zeros(64, 20), torch.zeros(7, 20, 3, 3))
    with pytest.raises(TypeError, match="contiguous tensors of"):
        Norm.apply(torch.zeros(64, 20), *torch.ones(2, 20).double(), tuple(torch.ones(3, 20)), True, True)


def test_a_built_library_is_kept_and_used_again(tmp_path, monkeypatch):
    monkeypatch.setenv("EFFDEPTH_CACHE", str(tmp_path / "é cache"))
    assert build(torch.float32) is not None
    (path,) = tmp_path.rglob("*.so")
    before = path.stat().st_ino
    assert build(torch.float32) is not None
    assert path.stat().st_ino == before


def test_a_truncated_library_is_built_again(tmp_path, monkeypatch):
    monkeypatch.setenv("EFFDEPTH_CACHE", str(tmp_path / "first"))
    build(torch.float32)
    (whole,) = tmp_path.rglob("*.so")
    (cut := tmp_path / "second" / "kernels" / whole.name).parent.mkdir(parents=True)
    cut.write_bytes(whole.read_bytes()[:6000])
    monkeypatch.setenv("EFFDEPTH_CACHE", str(tmp_path / "second"))
    assert build(torch.float32).scratch_size(16) > 0
    assert cut.stat().st_size == whole.stat().st_size


def test_a_cache_that_cannot_be_written_costs_only_time(tmp_path, monkeypatch):
    (tmp_path / "kernels").write_text("a file, where a folder is needed")
    monkeypatch.setenv("EFFDEPTH_CACHE", str(tmp_path))
    assert build(torch.float32).scratch_size(16) > 0


def test_the_plan_says_when_there_is_no_compiler(effdepth, monkeypatch):
    monkeypatch.setenv("CC", "no-such-compiler")
    status, printed, _ = effdepth("plan", "fig4", "--device", "cpu", "--jobs", 1)
    assert status == 0
    assert "No C compiler works here" in printed


@pytest.mark.parametrize("compiler", ["no-such-compiler", "false"])
def test_without_a_working_compiler_there_are_no_kernels(compiler, monkeypatch):
    monkeypatch.setenv("CC", compiler)
    assert build(torch.float32) is None


def wrapped_compiler(monkeypatch, script):
    Path("cc.sh").write_text(f'{script}\nexec cc "$@"')
    monkeypatch.setenv("CC", f"sh {Path('cc.sh').absolute()}")


def test_a_compiler_that_refuses_native_code_still_builds_the_kernels(monkeypatch):
    wrapped_compiler(monkeypatch, 'case "$*" in *-march=native*) exit 1;; esac')
    assert build(torch.float32).scratch_size(16) > 0


def test_clang_is_given_no_second_openmp(monkeypatch):
    wrapped_compiler(monkeypatch, 'set -- -D__clang__ "$@"')
    assert [options for options in library._options() if "-fopenmp" in options] == []


def test_the_compilers_complaint_is_passed_on(monkeypatch):
    wrapped_compiler(monkeypatch, "echo no such target >&2; exit 1")
    monkeypatch.setattr(library, "load", library.load.__wrapped__)
    assert library.fault() == "no such target"
