"""The GPU path against the CPU's. These skip where there is no GPU."""

from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest
import torch
from helpers import MODULE, TINY, command, spec

import effdepth
from effdepth.bounds.witnesses import check
from effdepth.data.sampling import augmentation_draws
from effdepth.data.standard import read_sample
from effdepth.engine.training import checking, devices
from effdepth.engine.training.group import Group
from effdepth.engine.training.inputs import DeviceData, augment
from effdepth.store.runs import Store

pytestmark = pytest.mark.skipif(not torch.cuda.is_available(), reason="there is no GPU")


@pytest.fixture(scope="module")
def gpu():
    return DeviceData(read_sample(), devices.prepare("cuda:0", 1))


def runs(**changes):
    """Slow enough that rounding isn't amplified, with a change of rate after the graph's first capture."""
    return [spec(seed=seed, learning_rate=1e-3, epochs=2, milestones=(1,), **changes) for seed in range(3)]


@pytest.mark.parametrize("augmentation", ["full-turn", "small-turn"])
def test_augmentation_picks_the_cpus_pixels(gpu, augmentation):
    draws = torch.from_numpy(augmentation_draws(spec(train_size=2000, augmentation=augmentation), 0))
    images = torch.arange(1024).view(1, 1, 32, 32).repeat(len(draws), 1, 1, 1)
    assert torch.equal(augment(images.cuda(), draws.cuda()).cpu(), augment(images, draws))


@pytest.mark.parametrize("trainer", ["plain", "batched", "graph"])
@pytest.mark.parametrize("precision", ["float32", "tf32", "bfloat16"])
@pytest.mark.parametrize("architecture", ["mlp", "conv", "convres"])
def test_gradients_and_probes_match_the_cpu(gpu, trainer, precision, architecture):
    like = spec(architecture=architecture, width=50, precision=precision, augmentation="full-turn")
    assert checking.distances(like, gpu.device, trainer, torch.device("cpu")).are_within(precision)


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
    # An MLP, since cuDNN may add in another order each time. A replayed rate is a float32, so these are exact in it.
    like = spec(measure_every=1, learning_rate=0.125, decay=0.5)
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


def trained_on_the_card(*arguments):
    done = command("train", *arguments, "--profile", TINY, "--device", "cuda", "--store", "store")
    assert done.returncode == 0, done.stderr
    records = list(Store(Path("store")).records())
    assert {record.origin.device for record in records} == {torch.cuda.get_device_name(0)}
    return records


@pytest.mark.parametrize("notebook", ["table2", "rivals", "what_changes_the_depth"])
def test_each_kind_of_run_trains(notebook):
    assert all(record.ending for record in trained_on_the_card(notebook))


@pytest.mark.parametrize(("architecture", "width"), [("mlp", 48), ("conv", 12), ("convres", 12)])
def test_the_cards_witnesses_pass_the_check(architecture, width):
    records = trained_on_the_card("witnesses", "-p", "architecture", architecture, "-p", "width", width)
    witnesses, store = [record for record in records if record.is_witness], Store(Path("store"))
    assert witnesses
    for record in witnesses:
        assert check(record, store.own_weights(record.key), read_sample())[1] == []


def test_an_own_architecture_trains_without_replay():
    Path("mine.py").write_text(MODULE)
    records = trained_on_the_card("fig11", "-p", "architecture", "mine:build")
    assert {record.origin.trainer for record in records} == {"plain"}


def test_a_model_on_the_card_is_measured_as_on_the_cpu(gpu):
    torch.manual_seed(0)
    model, sample = effdepth.network("CONV-3-16"), read_sample()
    x, y = torch.tensor(sample.train_images[::10]) / 255, torch.tensor(sample.train_labels[::10])
    train, holdout = (x[::2], y[::2]), (x[1::2], y[1::2])

    def measures():
        probes, limits = effdepth.probe(model, train, holdout), effdepth.certify(model, train, holdout)
        return [*probes["cdnv_train"], *probes["ncc_test_error"], *limits["error_limit"]]

    expected = measures()
    model.cuda()
    assert measures() == pytest.approx(expected, abs=0.005, rel=0.01)
    assert effdepth.cut(model, train, "blocks.1")(x[:4].cuda()).shape == (4, 10)
    noisy = x[::10], torch.randint(10, (100,))
    assert effdepth.effective_depth(effdepth.probe(effdepth.find_witness(model, noisy), noisy)["ncc_train_error"])


def test_a_notebook_through_papermill():
    papermill = pytest.importorskip("papermill")
    from effdepth.experiments.catalogue import NOTEBOOKS

    papermill.execute_notebook(NOTEBOOKS["fig11"].source, "out.ipynb", {"profile": str(TINY), "device": "cuda"})
    assert {record.origin.device for record in Store(Path("out/store")).records()} == {torch.cuda.get_device_name(0)}


def test_a_gpu_that_is_not_there():
    assert "the GPUs here are cuda:0" in command("train", "fig1", "--device", "cuda:99").stderr
