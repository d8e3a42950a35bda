"""Inputs on which a plain reading of the definitions gives a wrong result."""

import copy
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import torch
from helpers import made_up, play, settings, spec
from torch import nn
from torchvision.models.convnext import CNBlock
from torchvision.models.swin_transformer import SwinTransformer

import effdepth
from effdepth import EffdepthError
from effdepth.data.standard import read_sample
from effdepth.engine.training.group import Group
from effdepth.engine.training.inputs import DeviceData
from effdepth.experiments.bound import Bound
from effdepth.experiments.sweep import Sweep
from effdepth.store.runs import Store


@pytest.fixture(autouse=True)
def seeded():
    torch.manual_seed(0)


def test_the_leave_one_out_error_is_that_of_really_leaving_each_image_out():
    x, y = torch.randn(31, 12).double(), torch.arange(31) % 5
    y[0] = 5  # alone in its class
    wrong = 1
    for left in range(1, 31):
        means = [x[(y == label) & (torch.arange(31) != left)].mean(0) for label in range(6)]
        wrong += int((torch.stack(means) - x[left]).norm(dim=1).argmin() != y[left])
    probes = effdepth.probe(nn.Identity(), (x, y))
    assert probes["ncc_train_error"][0] < probes["leave_one_out_error"][0] == wrong / 31


def test_noise_in_small_classes_has_no_effective_depth():
    probes = effdepth.probe(nn.Identity(), (torch.randn(60, 500), torch.arange(60) % 12))
    assert (probes["ncc_train_error"][0], effdepth.effective_depth(probes)) == (0, None)
    assert effdepth.effective_depth(probes["ncc_train_error"]) == 1  # a list is taken as it is


def test_nor_has_it_in_a_record():
    run = spec(
        architecture="conv", depth=1, train_size=20, batch_size=20, random_labels=20, learning_rate=1e-9, epochs=1
    )
    sample = read_sample()
    sample.train_images[:] = np.random.default_rng(0).integers(256, size=sample.train_images.shape, dtype=np.uint8)
    (record,) = Group([run], DeviceData(sample, torch.device("cpu"))).advance()
    layers = record.history[-1].layers
    assert (layers.ncc_train_error, layers.depth(0.005)) == ([0], None)


@pytest.mark.parametrize("value", [0, 0.3])
def test_a_constant_layer_gets_every_image_wrong(value):
    data = torch.full((1000, 4), value).float(), (torch.arange(1000) >= 996).long()
    assert effdepth.probe(nn.Identity(), data, data).loc[0, ["ncc_train_error", "ncc_test_error"]].tolist() == [1, 1]


def test_a_third_item_needs_unpack():
    data = torch.utils.data.TensorDataset(torch.randn(40, 3), torch.arange(40), torch.arange(40) % 2)
    with pytest.raises(EffdepthError, match=r"3 items.*unpack"):
        effdepth.probe(nn.Identity(), data)
    assert effdepth.probe(nn.Identity(), data, unpack=lambda batch: batch[::2])["ncc_train_error"][0] > 0.2


class Turned(nn.Module):
    def forward(self, x):
        return x.transpose(1, -1)


@pytest.mark.parametrize(
    ("make", "shape", "positions"),
    [
        (lambda: nn.Sequential(nn.Conv1d(6, 6, 1), nn.ReLU()), (6, 6), (2,)),
        (lambda: nn.Sequential(nn.Conv1d(6, 6, 1), Turned()), (6, 6), (1,)),
        (lambda: nn.TransformerEncoderLayer(6, 2, 8, batch_first=True), (6, 6), (1,)),
        (lambda: nn.Sequential(nn.Linear(6, 6), Turned()), (6, 6), (2,)),
        (lambda: nn.Sequential(nn.Conv2d(6, 6, 1), nn.ReLU()), (6, 6, 6), (2, 3)),
        (lambda: CNBlock(6, 1, 0), (6, 6, 6), (2, 3)),
        (lambda: SwinTransformer([4, 4], 8, [2], [2], [4, 4]).features, (3, 32, 32), (1, 2)),
        (nn.Identity, (6, 6), (1,)),
        (nn.Identity, (6, 6, 6), (2, 3)),
    ],
)
def test_mean_pooling_finds_the_positions_even_where_all_sides_are_equal(make, shape, positions):
    model, data = nn.Sequential(make()), (torch.randn(30, *shape), torch.arange(30) % 3)
    found, right = (
        effdepth.probe(model, data, layers="0", pool=pool) for pool in ("mean", lambda x: x.mean(positions))
    )
    assert found["cdnv_train"][0] == pytest.approx(right["cdnv_train"][0], rel=1e-4)


@pytest.mark.parametrize("name", ["key", "network"])
def test_plot_keeps_networks_apart(name):
    rows = pd.DataFrame({name: [*"aabb"], "epoch": [1, 2, 1, 2], "layer": 1, "ncc_train_error": [0.5, 0, 0.9, 0.8]})
    assert [list(line.get_ydata()) for line in effdepth.plot(rows).lines[:2]] == [[0.5, 0], [0.9, 0.8]]
    with pytest.raises(EffdepthError, match="several probes"):
        effdepth.plot(rows.drop(columns=name))


def test_norm_bounds_refuse_a_trained_model_as_its_own_start():
    model, data = nn.Linear(2, 2), (torch.eye(2), [0, 1])
    model.weight.data = 9 * torch.eye(2)
    for initial in (model, copy.deepcopy(model)):
        with pytest.raises(EffdepthError, match="before training"):
            effdepth.norm_bounds(model, initial, data)


@pytest.mark.parametrize("asked", [("MLP-200-8192",), ("CONV-201-1",), ("MLP-1-9000",), ("MLP-1-100", 10**6)])
def test_a_huge_network_is_refused(asked):
    with pytest.raises(EffdepthError, match="the limit is"):
        effdepth.network(*asked)


def chain(depth, x):
    blocks = [nn.Sequential(nn.Linear(x.shape[1], x.shape[1]), nn.Identity()) for _ in range(depth)]
    return nn.Sequential(*blocks, nn.Linear(x.shape[1], 2))


def bound_of(fit, x, y):
    repeats = {"splits": 1, "seeds": 1, "corruptions": 1, "attempts": 1, "search_epochs": 0}
    return effdepth.estimate_bound(fit, (x, y), 1, [0.1], layers=lambda _: ["0"], **repeats).iloc[0]


def by_first_value(x):
    """A network whose class is the sign of the first input."""
    model = chain(1, x)
    for weights in model.parameters():
        weights.data.zero_()
    model[0][0].weight.data[0, 0], model[1].weight.data[1, 0] = 1, 1
    return model


def test_dead_attempts_do_not_lower_a_users_bound():
    def fit(depth, x, y, seed):
        model = by_first_value(x)
        model[1].weight.data *= len(x) == 100
        return model

    y = torch.arange(200) % 2
    assert bound_of(fit, 2.0 * y[:, None] - 1, y)["first_term"] == 1


def test_a_users_bound_is_never_below_the_hold_out_limit():
    y = torch.arange(40) % 2
    row = bound_of(lambda depth, x, y, seed: by_first_value(x), 2.0 * y[:, None] - 1, y)
    assert (row["tabulated"], row["bound"]) == pytest.approx((0.1, 1 - 0.05 ** (1 / 20)))


@pytest.fixture
def store():
    return Store(Path("store"), packaged=None)


def test_dead_attempts_do_not_lower_the_bound_of_a_table(store):
    values = settings(train_size=1000, splits=2, seeds=1, corruptions=1, attempts=2, retries=0, guesses=[0.1])
    errors = {(0, 0): 0.86, (0, 1): 0.9, (1, 0): 0.9, (1, 1): 0.85}  # dead from 0.855 on

    def outcome(run):
        return made_up(run, 3) if run.subset == "s1" else made_up(run, None, train_error=errors[run.split, run.seed])

    assert play(Bound([values], store), outcome).trials["protocol"].tolist() == [True, False]


@pytest.mark.parametrize(
    ("attempts", "dead", "seeds", "protocol"),
    [(1, {0}, [0, 1], False), (2, {1}, [0, 1, 2], False), (1, {0, 1, 2}, [0, 1, 2], True), (2, set(), [0, 1], False)],
)
def test_a_dead_attempt_gives_way_to_the_next_seed(store, attempts, dead, seeds, protocol):
    values = settings(train_size=1000, splits=1, seeds=1, corruptions=1, attempts=attempts, guesses=[0.1])

    def outcome(run):
        return made_up(run, 3) if run.subset == "s1" else made_up(run, None, train_error=0.9 * (run.seed in dead))

    experiment = play(Bound([values], store), outcome)
    assert experiment.attempts["seed"].tolist() == seeds
    assert experiment.trials["protocol"].tolist() == [protocol]


def test_a_dead_run_gives_way_to_the_next_seed_at_most_twice(store):
    sweep = Sweep([settings(noise_levels=[0.25, 0.5, 0.75], train_size=1000)], store)
    dead_until = {250: 0, 500: 1, 750: 9}
    runs = play(sweep, lambda run: made_up(run, train_error=0.9 * (run.seed < dead_until[run.random_labels]))).runs
    assert runs["seed"].tolist() == [0, 0, 1, 0, 1, 2]
    assert runs["counts"].tolist() == (~runs["dead"]).tolist() == [True, False, True, False, False, False]


def test_a_dead_clean_network_gives_way_too(store):
    experiment = Bound([settings(train_size=1000, splits=1, seeds=1, corruptions=1, guesses=[0.1])], store)
    play(experiment, lambda run: made_up(run, 3, train_error=0.9 * (run.subset == "s1" and run.seed == 0)))
    assert experiment.trials["blocks"].tolist() == [3]
