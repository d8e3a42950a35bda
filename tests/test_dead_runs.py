"""Which runs are dead, and that each gives way to the next seed."""

from pathlib import Path

import pytest
import torch
from helpers import made_up, pairs, play, settings, spec
from torch import nn

import effdepth
from effdepth.data.named import NAMED
from effdepth.engine.training.fast.batched import BatchedTrainer
from effdepth.engine.training.plain import PlainTrainer, initial_network, initial_state
from effdepth.experiments.catalogue import NOTEBOOKS
from effdepth.experiments.delta2 import Delta2
from effdepth.experiments.frames import is_dead, run_row
from effdepth.experiments.profiles import Profile
from effdepth.store.record import Record
from effdepth.store.runs import Store


@pytest.mark.parametrize("kind", [PlainTrainer, BatchedTrainer])
@pytest.mark.parametrize("architecture", ["mlp", "conv", "convres"])
def test_a_network_that_is_sure_of_every_label_is_not_silent(kind, architecture):
    torch.manual_seed(0)
    run = spec(architecture=architecture, depth=1)
    sure, switched_off = (initial_state(initial_network(run, 1, 10)) for _ in range(2))
    sure["head.bias"][0] = 1e4
    switched_off["blocks.0.norm.bias"].fill_(-1e4)
    trainer = kind(run, [sure, switched_off])
    losses = trainer.step(torch.randn(2, 8, 1, 32, 32), torch.zeros(2, 8, dtype=torch.long), 0.1)
    assert (losses[0].item(), (trainer.head_inputs > 0).tolist()) == (0, [True, False])


@pytest.mark.parametrize("dataset", ["mnist-sample", "own"])
@pytest.mark.parametrize(("train_error", "status"), [(0, "fits"), (0.9, "dead")])
def test_a_stored_run_that_was_stopped_is_dead_only_if_it_learnt_nothing(dataset, train_error, status):
    whole = made_up(spec(dataset=dataset, epochs=20), train_error=train_error)
    stopped = whole.model_copy(update={"status": "dead", "history": [whole.history[0].model_copy(update={"epoch": 7})]})
    record = Record.from_bytes(stopped.to_bytes(), "here")
    assert run_row(record.spec, record)["status"] == status


def test_no_shipped_run_was_stopped_while_it_lived():
    store = Store(Path("nowhere"))
    stopped = [record for record in map(store.find, store.index) if record.status == "dead"]
    assert stopped and all(is_dead(record, NAMED[record.spec.dataset]) for record in stopped)


def test_the_closing_line_counts_runs_that_learnt_nothing_without_being_stopped(effdepth):
    store = Store(Path("out/store"))
    sweep = Profile.find("quick").experiment(NOTEBOOKS["fig01"], store)
    play(sweep, lambda run: made_up(run, train_error=0.9 * (run.seed == 0)))
    printed = effdepth("train", "fig1", *pairs(depths=sweep.settings[0].values.depths[0]))[1]
    assert "1 run diverged or learnt nothing." in printed


@pytest.mark.parametrize(("retries", "splits", "share"), [(2, 2, 0.5), (0, 1, 0)])
def test_delta2_takes_the_next_seed_in_the_place_of_a_dead_run(retries, splits, share):
    def outcome(run):
        is_special = (run.split, run.random_labels) == (0, 100)
        return made_up(run, 4 if is_special else 3, train_error=0.9 * (is_special and run.seed == 0))

    values = settings(train_size=1000, splits=2, guesses=[0.1, 0.2], retries=retries)
    estimates = play(Delta2([values], Store(Path("store"), None)), outcome).estimates
    assert estimates.loc[0, ["splits", "delta2"]].tolist() == [splits, share]


def estimate(dead_clean=(), dead_attempts=()):
    """The numbers of the trainings that die, counted from 0. Returns the table, and each kind's seeds."""
    labels, seeds = torch.arange(200) % 2, {100: [], 200: []}

    def fit(depth, inputs, labels, seed):
        model = nn.Sequential(nn.Identity(), nn.Linear(1, 2, bias=False))
        is_dead = len(seeds[len(inputs)]) in (dead_clean if len(inputs) == 100 else dead_attempts)
        model[1].weight.data = torch.tensor([[-1.0], [1.0]]) * (not is_dead)
        seeds[len(inputs)].append(seed)
        return model

    repeats = {"splits": 1, "seeds": 2, "corruptions": 1, "attempts": 2, "search_epochs": 0}
    data = 2.0 * labels[:, None] - 1, labels
    return effdepth.estimate_bound(fit, data, 1, [0.2], layers=lambda _: ["0"], **repeats), seeds[100], seeds[200]


def test_a_users_dead_networks_give_way_to_new_seeds():
    whole, clean, attempts = estimate()
    mended, more_clean, more_attempts = estimate(dead_clean={0, 1}, dead_attempts={0, 2})
    assert (len(clean), len(attempts), len(set(more_clean)), len(set(more_attempts))) == (2, 2, 4, 4)
    assert mended["bound"].item() == whole["bound"].item() == 0.2
    assert mended.attrs["trials"][0]["dead"] == 2


def test_a_users_retries_come_to_an_end():
    table, _, attempts = estimate(dead_attempts=range(99))
    assert (len(attempts), table["first_term"].item()) == (6, 1)
