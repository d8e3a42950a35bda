"""The batched trainer against the plain one, and what the training loop records."""

import sys
from dataclasses import replace
from types import SimpleNamespace

import numpy as np
import pytest
import torch
from helpers import both_trainers, spec
from torch.nn.functional import cross_entropy

import effdepth
from effdepth.data import sampling
from effdepth.data.standard import read_sample
from effdepth.engine.training.fast import dense
from effdepth.engine.training.fast.batched import BatchedTrainer
from effdepth.engine.training.fast.kernels import library
from effdepth.engine.training.group import Group
from effdepth.engine.training.inputs import DeviceData
from effdepth.engine.training.plain import PlainTrainer, initial_network, initial_state, restore
from effdepth.experiments.frames import run_row
from effdepth.store.checkpoint import Checkpoint
from effdepth.store.record import Record, unpack_mistakes

# One convolutional network of width 16 goes by Winograd; several, or a narrow one, by grouped convolution.
SHAPES = [("mlp", 16, 1), ("mlp", 16, 3), ("conv", 16, 1), ("conv", 4, 1), ("conv", 4, 3), ("convres", 16, 1)]
SHAPES += [("convres", 4, 2), ("mlp", 4, 1), ("conv", 11, 1)]


@pytest.fixture(scope="module")
def data():
    images = read_sample()
    fewer = replace(images, test_images=images.test_images[:200], test_labels=images.test_labels[:200])
    return DeviceData(fewer, torch.device("cpu"))


def batch(members, dtype=torch.float32):
    return torch.randn(members, 8, 3, 32, 32, dtype=dtype), torch.randint(10, (members, 8))


@pytest.mark.skipif(not dense.is_available(), reason="this torch has no oneDNN")
def test_a_wide_mlp_through_onednn_takes_the_plain_trainers_step(monkeypatch):
    calls, product = [], dense._linear
    monkeypatch.setattr(dense, "pays_here", lambda: True)
    monkeypatch.setattr(dense, "_linear", lambda *operands: calls.append(1) or product(*operands))
    plain, batched = both_trainers("mlp", 260, 1)
    x, y = batch(1)
    torch.testing.assert_close(batched.step(x, y, 0.1), plain.step(x, y, 0.1))
    torch.testing.assert_close(batched.state(0), plain.state(0), rtol=1e-3, atol=1e-4)
    assert len(calls) == 8  # three for each block, but for the images' gradient


@pytest.mark.parametrize("shape", SHAPES)
def test_batched_gradients_are_autograds(shape):
    """Without weight decay, the momentum after one step is the gradient."""
    _, batched = both_trainers(*shape, torch.float64, weight_decay=0)
    x, y = batch(shape[2], torch.float64)
    losses = batched.step(x, y, 0.1)
    for member in range(shape[2]):
        model = initial_network(spec(architecture=shape[0], width=shape[1], seed=member), 3, 10).double()
        (loss := cross_entropy(model(x[member]), y[member])).backward()
        torch.testing.assert_close(losses[member], loss)
        for name, weight in model.named_parameters():
            torch.testing.assert_close(batched.state(member)[f"momentum.{name}"], weight.grad)


@pytest.mark.parametrize("shape", SHAPES)
def test_weights_statistics_and_outputs_agree_after_some_steps(shape):
    plain, batched = both_trainers(*shape, torch.float64, weight_decay=0.05)
    for rate in (0.1, 0.1, 0.01, 0.01):
        x, y = batch(shape[2], torch.float64)
        torch.testing.assert_close(batched.step(x, y, rate), plain.step(x, y, rate))
    for member in range(shape[2]):
        torch.testing.assert_close(batched.state(member), plain.state(member))
        outputs = [trainer.walker(member)(x[0], lambda *_: None) for trainer in (batched, plain)]
        torch.testing.assert_close(*outputs)


@pytest.mark.parametrize("architecture", ["mlp", "conv"])
@pytest.mark.parametrize(("shift", "goes_back"), [(-100, False), (-2, True)])
def test_only_a_dead_network_skips_the_backward_pass(architecture, shift, goes_back):
    torch.manual_seed(0)
    run = spec(architecture=architecture, width=16, weight_decay=0.05)
    state = initial_state(initial_network(run, 3, 10).double())
    state[f"blocks.{run.depth - 1}.norm.bias"].fill_(shift)
    plain, batched, reached = PlainTrainer(run, [state]), BatchedTrainer(run, [state]), []
    batched._tensors["blocks.0.layer.weight"].register_hook(reached.append)
    for _ in range(3):
        x, y = batch(1, torch.float64)
        torch.testing.assert_close(batched.step(x, y, 0.1), plain.step(x, y, 0.1))
    torch.testing.assert_close(batched.state(0), plain.state(0))
    assert bool(reached) == goes_back


@pytest.mark.parametrize("shape", [("mlp", 16, 2), ("conv", 16, 1), ("convres", 16, 1)])
def test_the_batched_trainer_needs_no_compiled_kernels(shape, monkeypatch):
    monkeypatch.setattr(library, "load", lambda *_: None)
    test_weights_statistics_and_outputs_agree_after_some_steps(shape)


@pytest.mark.parametrize("shape", [("mlp", 16, 2), ("conv", 16, 1)])
def test_bfloat16_computes_on_float32_weights(shape):
    plain, batched = both_trainers(*shape, precision="bfloat16")
    x, y = batch(shape[2])
    torch.testing.assert_close(batched.step(x, y, 0.1), plain.step(x, y, 0.1), rtol=0.02, atol=0)
    assert {tensor.dtype for tensor in batched.state(0).values()} == {torch.float32}
    assert batched.walker(0)(x[0], lambda *_: None).dtype == torch.float32


def test_the_rate_decays_at_the_milestones():
    run = spec(epochs=500, milestones=(60, 120))
    assert [run.rate(done) for done in (0, 59, 60, 119, 120)] == pytest.approx([0.1, 0.1, 0.01, 0.01, 0.001])


@pytest.mark.parametrize("trainer", ["plain", "batched"])
@pytest.mark.parametrize(
    "changes", [{}, {"architecture": "conv", "depth": 1, "augmentation": "full-turn", "epochs": 2}]
)
def test_a_resumed_run_ends_bit_for_bit_where_an_uninterrupted_one_does(data, trainer, changes):
    runs = [spec(seed=seed, measure_every=1, **changes) for seed in range(1 if changes else 2)]
    whole = Group(runs, data, trainer)
    records = whole.advance()
    for _ in range(runs[0].epochs):
        runs = (resumed := Group(runs, data, trainer)).advance(seconds=0)
        runs = [Checkpoint.from_bytes(run.to_bytes(), "") if isinstance(run, Checkpoint) else run for run in runs]
    assert [run.digest for run in runs] == [record.digest for record in records]
    torch.testing.assert_close(resumed.trainer.state(0), whole.trainer.state(0), rtol=0, atol=0)


def test_a_run_does_not_depend_on_its_neighbours(data):
    run = spec(seed=1, epochs=1, augmentation="small-turn", random_labels=20, learning_rate=0.01)
    beside = Group([run.but(seed=5, split=2), run], data)
    alone = Group([run], data, "plain")
    beside.advance(), alone.advance()
    torch.testing.assert_close(beside.trainer.state(1), alone.trainer.state(0), rtol=1e-3, atol=1e-4)


@pytest.mark.parametrize("architecture", ["mlp", "conv"])
def test_a_record_holds_what_the_public_functions_measure(data, architecture):
    run = spec(subset="s1", architecture=architecture, depth=2, epochs=20, milestones=(15,), keep_mistakes=True)
    (record,) = (group := Group([run], data)).advance()
    model = restore(run, group.trainer.state(0)).eval()
    first, second = sampling.balanced_split(data.train_labels, run.train_size, 0)
    train, held_out = ((data.inputs(data.train, torch.tensor(at)), data.train_labels[at]) for at in (first, second))
    test = data.inputs(data.test, torch.arange(len(data.test))), data.test_labels
    for point, suffix in (("output", ""), ("before-norm", ".layer")):
        expected = effdepth.probe(model, train, test, [f"blocks.{index}{suffix}" for index in range(2)])
        for column, values in record.ending.points[point]:
            assert values == pytest.approx(list(expected[column]), rel=1e-3)
    bounds = effdepth.norm_bounds(model, initial_network(run, 1, 10), train)
    assert record.ending.log10_bounds == pytest.approx(bounds, rel=1e-4)
    wrong = model(test[0]).argmax(1).numpy() != test[1]
    assert np.array_equal(unpack_mistakes(record.ending.mistakes, 200), wrong)
    assert record.history[-1].test_error == wrong.mean() < 0.5
    predicted = model(held_out[0]).argmax(1).numpy()
    assert record.ending.holdout_mistakes == (predicted != held_out[1]).sum()
    both = torch.cat([train[0], held_out[0]]), np.r_[train[1], predicted]
    assert record.ending.proof_step_errors == pytest.approx(list(effdepth.probe(model, both)["ncc_train_error"]))


def test_a_diverged_run_is_recorded_as_such_and_spares_its_neighbour(data):
    sick, well = Group([spec(), spec(seed=1)], data).advance(seconds=0)
    sick.tensors["head.weight"][:] = np.nan
    records = Group([sick, well], data).advance()
    assert [record.status for record in records] == ["diverged", "finished"]
    assert records[1].digest == Group([spec(), spec(seed=1)], data).advance()[1].digest


@pytest.mark.parametrize("trainer", ["plain", "batched"])
def test_a_dead_run_stops_after_five_epochs_however_it_is_sliced_and_its_neighbour_goes_on(data, trainer):
    runs = Group([spec(epochs=9, measure_every=4, seed=seed) for seed in range(2)], data, trainer).advance(seconds=0)
    runs[0].tensors["blocks.2.norm.bias"][:] = -100
    dead, alive = Group(runs, data, trainer).advance()
    assert [(each.status, [at.epoch for at in each.history]) for each in (dead, alive)] == [
        ("dead", [4, 6]),
        ("finished", [4, 8, 9]),
    ]
    while isinstance(runs[0], Checkpoint):
        runs = Group([Checkpoint.from_bytes(each.to_bytes(), "here") for each in runs], data, trainer).advance(0)
    assert Record.from_bytes(runs[0].to_bytes(), "here").digest == dead.digest
    assert run_row(dead.spec, dead)["status"] == "dead"


def test_a_loss_at_the_level_of_guessing_does_not_stop_a_run(data):
    (record,) = Group([spec(epochs=7, learning_rate=1e-9)], data).advance()
    assert (record.status, record.history[-1].loss > 2.2) == ("finished", True)


def test_on_two_threads_too_a_resumed_run_ends_bit_for_bit(data):
    run, before = spec(architecture="conv", depth=1, epochs=2), torch.get_num_threads()
    torch.set_num_threads(2)
    try:
        assert library.parts_for(torch.zeros(64 * run.batch_size, 1)) == 2
        (whole,), (resumed,) = Group([run], data).advance(), Group(Group([run], data).advance(0), data).advance()
    finally:
        torch.set_num_threads(before)
    assert resumed.digest == whole.digest


@pytest.mark.parametrize("trainer", ["batched", "graph"])
def test_an_architecture_that_the_batched_trainer_does_not_know_goes_to_the_plain_one(data, trainer, monkeypatch):
    def build(depth, width, in_channels):
        first = torch.nn.Sequential(torch.nn.Flatten(), torch.nn.Linear(1024 * in_channels, width))
        return first, [torch.nn.Sequential(torch.nn.LayerNorm(width), torch.nn.Tanh()) for _ in range(depth)], width

    monkeypatch.setitem(sys.modules, "effdepth.models.architectures.new", SimpleNamespace(build=build))
    unknown = spec(epochs=1, probe_point="before-norm").model_copy(update={"architecture": "new"})
    (record,) = Group([unknown], data, trainer).advance()
    assert (record.status, record.origin.trainer) == ("finished", "plain")
    assert set(record.ending.log10_bounds.values()) == {None}
    assert Group([spec()], data, trainer).trainer.name == "batched"
