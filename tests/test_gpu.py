"""The GPU path against the CPU's. These skip where there is no GPU."""

from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest
import torch
from helpers import TINY, command, spec

from effdepth.data.standard import read_sample
from effdepth.engine.training import checking, devices
from effdepth.engine.training.group import Group
from effdepth.engine.training.inputs import DeviceData
from effdepth.store.runs import Store

pytestmark = pytest.mark.skipif(not torch.cuda.is_available(), reason="there is no GPU")


@pytest.fixture(scope="module")
def gpu():
    return DeviceData(read_sample(), devices.prepare("cuda:0", 1))


def runs(**changes):
    """Slow enough that rounding isn't amplified, with a change of rate after the graph's first capture."""
    return [spec(seed=seed, learning_rate=1e-3, epochs=2, milestones=(1,), **changes) for seed in range(3)]


@pytest.mark.parametrize("trainer", ["plain", "batched", "graph"])
@pytest.mark.parametrize("precision", ["float32", "tf32", "bfloat16"])
@pytest.mark.parametrize("architecture", ["mlp", "conv", "convres"])
def test_gradients_and_probes_match_the_cpu(gpu, trainer, precision, architecture):
    like = spec(architecture=architecture, width=50, precision=precision, augmentation="full-turn")
    assert checking.distances(like, gpu.device, trainer).are_within(precision)


@pytest.mark.parametrize("trainer", ["batched", "graph"])
@pytest.mark.parametrize(("architecture", "width"), [("conv", 50), ("convres", 50), ("conv", 72), ("mlp", 50)])
def test_bfloat16_stays_near_float32(gpu, trainer, architecture, width):
    half, full = (
        Group(runs(architecture=architecture, width=width, precision=p), gpu, trainer).advance()
        for p in ("bfloat16", "float32")
    )
    assert [run.history[-1].loss for run in half] == pytest.approx([run.history[-1].loss for run in full], rel=0.05)


@pytest.mark.parametrize("trainer", ["batched", "graph"])
@pytest.mark.parametrize("architecture", ["conv", "convres"])
def test_bfloat16_gradients_are_as_near_to_float32_as_autocasts(gpu, trainer, architecture):
    def gradient(trainer, precision):
        group = Group(runs(architecture=architecture, width=50, precision=precision, weight_decay=0), gpu, trainer)
        group.take_steps([part[:1] for part in group.batches()])
        state = group.trainer.state(1)
        return torch.cat([state[name].flatten() for name in sorted(state) if name.startswith("momentum.")])

    exact = gradient("plain", "float32")
    ours, autocasts = ((gradient(each, "bfloat16") - exact).norm() for each in (trainer, "plain"))
    assert ours < 1.5 * autocasts < 0.5 * exact.norm()


def test_groups_that_share_the_card_end_bit_for_bit_as_they_do_alone_without_replay(gpu, monkeypatch):
    like = spec(measure_every=1)  # an MLP, since cuDNN may add in another order each time
    groups = [[like.but(depth=1 + n % 3, seed=seed) for seed in range(1 + n)] for n in range(10)]

    def digests(runs):
        return [record.digest for record in Group(runs, gpu, "graph").advance()]

    with ThreadPoolExecutor(4) as threads:
        together = list(threads.map(digests, groups))
    monkeypatch.setattr("effdepth.engine.training.group.Replay", lambda *_: None)
    assert together == [digests(runs) for runs in groups]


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
    from effdepth.experiments.catalogue import NOTEBOOKS

    papermill.execute_notebook(NOTEBOOKS["fig11"].source, "out.ipynb", {"profile": str(TINY), "device": "cuda"})
    assert {record.origin.device for record in Store(Path("out/store")).records()} == {torch.cuda.get_device_name(0)}


def test_a_gpu_that_is_not_there():
    assert "the GPUs here are cuda:0" in command("train", "fig1", "--device", "cuda:99").stderr
