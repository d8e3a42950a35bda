"""The GPU path against the CPU's. These skip where there is no GPU."""

from pathlib import Path

import pytest
import torch
from helpers import TINY, command, spec

from effdepth.data.standard import read_sample
from effdepth.store import Store
from effdepth.training import devices
from effdepth.training.group import Group
from effdepth.training.inputs import DeviceData

pytestmark = pytest.mark.skipif(not torch.cuda.is_available(), reason="there is no GPU")


@pytest.fixture(scope="module")
def gpu():
    return DeviceData(read_sample(), devices.prepare("cuda:0", 1))


def runs(**changes):
    """Slow enough that rounding isn't amplified, with a change of rate after the graph's first capture."""
    return [spec(seed=seed, learning_rate=1e-3, epochs=2, milestones=(1,), **changes) for seed in range(3)]


@pytest.mark.parametrize("trainer", ["plain", "batched", "graph"])
@pytest.mark.parametrize("architecture", ["mlp", "conv", "convres"])
def test_training_matches_the_cpu(gpu, trainer, architecture):
    specs = runs(architecture=architecture, augmentation="full-turn")
    ours, reference = Group(specs, gpu, trainer), Group(specs, DeviceData(read_sample(), torch.device("cpu")), "plain")
    found, expected = (group.advance()[2].history[-1].layers for group in (ours, reference))
    torch.testing.assert_close(
        ours.trainer.state(2), reference.trainer.state(2), rtol=0.02, atol=0.02, check_device=False
    )
    assert found.cdnv_train == pytest.approx(expected.cdnv_train, rel=0.02)


@pytest.mark.parametrize("trainer", ["batched", "graph"])
def test_bfloat16_stays_near_float32(gpu, trainer):
    half, full = (
        Group(runs(architecture="conv", precision=p), gpu, trainer).advance() for p in ("bfloat16", "float32")
    )
    assert [run.history[-1].loss for run in half] == pytest.approx([run.history[-1].loss for run in full], rel=0.05)


@pytest.mark.parametrize("trainer", ["batched", "graph"])
def test_the_host_does_not_wait_within_an_epoch(gpu, trainer):
    group = Group(runs(architecture="conv", augmentation="small-turn"), gpu, trainer)
    group.take_steps(batches := group.batches())
    torch.cuda.set_sync_debug_mode("error")
    try:
        losses = group.take_steps(batches)
    finally:
        torch.cuda.set_sync_debug_mode("default")
    assert losses.isfinite().all()


def test_a_notebook_through_papermill():
    papermill = pytest.importorskip("papermill")
    from effdepth.catalogue import NOTEBOOKS

    papermill.execute_notebook(NOTEBOOKS["fig11"].source, "out.ipynb", {"profile": str(TINY), "device": "cuda"})
    assert {record.origin.device for record in Store(Path("out/store")).records()} == {torch.cuda.get_device_name(0)}


def test_a_gpu_that_is_not_there():
    assert "the GPUs here are cuda:0" in command("train", "fig1", "--device", "cuda:99").stderr
