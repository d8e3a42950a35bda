"""The search for witnesses as a kind of run, the check of its weights, and its place in the bound."""

import subprocess
import sys
from dataclasses import replace
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pytest
import torch
from helpers import MODULE, made_up, pairs, play, settings, spec
from sklearn.neighbors import NearestCentroid

import effdepth as package
from effdepth import EffdepthError
from effdepth.bounds.search import Search, rounds
from effdepth.bounds.witnesses import check, count_errors
from effdepth.data import sampling
from effdepth.data.named import NAMED
from effdepth.data.standard import read_sample
from effdepth.engine.training import timing
from effdepth.engine.training.inputs import DeviceData
from effdepth.engine.training.search_run import SearchRun
from effdepth.experiments.bound import Bound
from effdepth.experiments.catalogue import NOTEBOOKS
from effdepth.experiments.profiles import Profile
from effdepth.experiments.searches import Searches
from effdepth.experiments.setups import Setup
from effdepth.store.checkpoint import Checkpoint
from effdepth.store.runs import Store

SAMPLE = read_sample()
IMAGES = replace(SAMPLE, test_images=SAMPLE.test_images[:50], test_labels=SAMPLE.test_labels[:50])


def search(blocks=2, split=0, **changes):
    values = settings(**{"train_size": 100, "width": 32, "search_epochs": 100, "epsilon": 0.02} | changes)
    return Setup(values, NAMED["mnist-sample"], True).search(blocks, 0.5, split, 0)


def searched(run, images=IMAGES):
    return SearchRun(run, DeviceData(images, torch.device("cpu"))).advance()


@pytest.fixture(scope="module")
def witness():
    return searched(search())


@pytest.fixture
def store():
    return Store(Path("store"), packaged=None)


@pytest.mark.parametrize(("architecture", "channels"), [("mlp", 3), ("conv", 1), ("convres", 3)])
def test_a_search_finds_weights_that_separate_random_labels(store, architecture, channels):
    pixels = {name: getattr(IMAGES, name).repeat(channels, 1) for name in ("train_images", "test_images")}
    images = replace(IMAGES, **pixels)
    record, weights = searched(search(architecture=architecture, width=32 if architecture == "mlp" else 12), images)
    assert record.is_witness
    assert check(record, weights, images) == (record.ending.found.errors, [])


def test_a_search_that_fails_counts_its_errors_exactly():
    run = SearchRun(search(architecture="conv", width=2, search_epochs=2), DeviceData(IMAGES, torch.device("cpu")))
    (record,) = run.advance()
    weights = SimpleNamespace(tensors={name: each.numpy() for name, each in run._as_stored().items()})
    assert record.ending.found.errors == count_errors(record.spec, weights, IMAGES) > 50


def test_a_loaded_witness_separates_its_set_for_scikit_learn_too(witness, store):
    record, weights = witness
    store.keep(weights)
    store.add(record)
    model, ((x, y), _) = package.load(record.key, store="store"), package.load_data(record.key, store="store")
    features = model.blocks(model.stem(x)).detach().numpy()
    assert (NearestCentroid().fit(features, y).predict(features) != y.numpy()).sum() == record.ending.found.errors <= 4
    assert (y.numpy() != SAMPLE.train_labels[sampling.training_set(record.spec, SAMPLE.train_labels)[0]]).sum() >= 40


def test_a_search_stops_once_it_has_a_margin():
    record, _ = searched(search(search_epochs=5000))
    assert record.history[-1].epoch < 1000


def test_a_search_that_fails_keeps_its_least_error_and_no_weights():
    (record,) = searched(search(width=2, search_epochs=3))
    assert (record.status, record.is_witness, record.history[-1].epoch) == ("finished", False, 3)
    assert record.ending.found.errors > 50


def test_a_resumed_search_ends_bit_for_bit_where_a_whole_one_does():
    run, data = search(architecture="conv", width=10, search_epochs=36), DeviceData(IMAGES, torch.device("cpu"))
    whole, outcomes = SearchRun(run, data).advance(), SearchRun(run, data).advance(0)
    while type(outcomes[0]) is Checkpoint:
        outcomes = SearchRun(Checkpoint.from_bytes(outcomes[0].to_bytes(), "here"), data).advance(0)
    assert outcomes[0].digest == whole[0].digest


def test_a_plan_counts_the_slow_steps_of_a_search_as_rarely_as_they_come(monkeypatch):
    now, eigh, step = [0.0], torch.linalg.eigh, Search.step

    def taking(seconds, function):
        def slowed(*arguments, **named):
            now[0] += seconds
            return function(*arguments, **named)

        return slowed

    monkeypatch.setattr(timing, "time", SimpleNamespace(perf_counter=lambda: now[0]))
    monkeypatch.setattr(Search, "step", taking(1, step))
    monkeypatch.setattr(torch.linalg, "eigh", taking(16, eigh))
    planned = timing.time_search(search(), 1, 10, torch.device("cpu"))
    run = SearchRun(search(), DeviceData(IMAGES, torch.device("cpu"))).search
    for number in range(128):
        now[0] *= number != 64
        run.step(0.01, 0)
    assert planned == now[0] / 64 > 1


def test_rounds_double_and_use_the_whole_budget():
    assert [len(each) for each in rounds(40, steps=400)] == [5, 10, 25]
    assert [list(each) for each in rounds(2, steps=400)] == [[0, 1]]


@pytest.mark.parametrize("kept_images", [0, 57, 115, 143, 171])
def test_the_check_counts_the_same_when_only_some_features_fit_in_memory(witness, kept_images, monkeypatch):
    record, weights = witness
    other_labels = record.spec.but(corruption=1)
    whole = count_errors(other_labels, weights, IMAGES)
    monkeypatch.setattr("effdepth.bounds.witnesses._KEPT_BYTES", kept_images * 32 * 8)
    assert count_errors(other_labels, weights, IMAGES) == whole > 20


def test_the_check_fails_on_changed_weights(witness):
    record, weights = witness
    name = "blocks.1.layer.weight"
    errors, faults = check(record, replace(weights, tensors=weights.tensors | {name: -weights.tensors[name]}), IMAGES)
    assert (errors > 4, len(faults)) == (True, 2)


def test_the_check_fails_on_another_trials_labels(witness):
    record, weights = witness
    other = record.model_copy(update={"spec": record.spec.but(corruption=1)})
    errors, faults = check(other, weights, IMAGES)
    assert faults == [f"it has {errors} errors, and 4 are allowed"]


def test_the_check_fails_on_a_network_that_is_too_deep(witness):
    record, weights = witness
    shallower = record.model_copy(update={"spec": record.spec.but(depth=1)})
    assert check(shallower, weights, IMAGES)[1] == ["it has 2 blocks, and its trial allows 1"]


@pytest.mark.parametrize("value", [0, np.nan])
def test_ties_and_nan_are_errors(witness, value):
    record, weights = witness
    gain = {f"blocks.1.norm.{name}": np.full(32, value, np.float32) for name in ("weight", "bias")}
    assert count_errors(record.spec, replace(weights, tensors=weights.tensors | gain), IMAGES) == 200


def test_all_wrong_labels_differ_from_the_true_ones_at_the_same_places():
    usual = spec(subset="s1+s2", train_size=1000, random_labels=500)
    (indices, some), (_, every) = (
        sampling.training_set(each, SAMPLE.train_labels) for each in (usual, usual.but(all_wrong=True))
    )
    wrong = some != SAMPLE.train_labels[indices]
    assert 400 < wrong.sum() < 500 == (every != SAMPLE.train_labels[indices]).sum()
    assert (every[wrong] == some[wrong]).all()


def test_the_command_searches_exports_and_checks_without_a_trainer(effdepth):
    values = "dataset: mnist-sample\ntrain_size: 100\narchitecture: mlp\nwidth: 32\ndepths: 2\nguesses: 0.5\n"
    Path("mine").mkdir()
    Path("mine/witnesses.yaml").write_text(values + "splits: 1\ncorruptions: 1\nsearch_epochs: 100\nepsilon: 0.02")
    assert "Trained 1 run." in effdepth("train", "witnesses", "--profile", "mine", "--jobs", 1)[1]
    effdepth("export", "runs.zip")
    effdepth("import", "runs.zip", "--store", "home")
    asked = ["verify", "--witnesses", "--profile", "mine", "--store", "home"]
    script = f"import sys; from effdepth.cli.commands import invoke; print(invoke({asked}), *sys.modules)"
    *lines, last = subprocess.check_output([sys.executable, "-c", script], text=True).splitlines()
    assert (lines[-1], last.split()[0]) == ("Checked 1 witness in float64: none failed.", "0")
    assert [name for name in last.split() if name.startswith("effdepth.engine.training")] == []
    next(Path("home/weights").iterdir()).unlink()
    status, printed, _ = effdepth(*asked)
    assert (status, "its weights are missing" in printed) == (1, True)


def test_one_witness_of_an_own_architecture_is_checked_by_its_key_once_it_is_named(effdepth):
    Path("mine.py").write_text(MODULE)
    given = pairs(architecture="mine:build", train_size=100, width=48, depths=1, guesses=0.05, epsilon=0.05)
    effdepth("train", "witnesses", *given, *pairs(search_epochs=40), "--jobs", 1)
    (key,) = Store(Path("out/store")).kept_keys()
    with pytest.raises(EffdepthError, match="Add -p architecture mine:build"):
        effdepth("verify", "--witnesses", "--key", key)
    status, printed, _ = effdepth("verify", "--witnesses", "--key", key, *pairs(architecture="mine:build"))
    assert (status, "will take about" in printed.splitlines()[0], printed.count("passes")) == (0, True, 1)
    with pytest.raises(EffdepthError, match="is no witness"):
        effdepth("verify", "--witnesses", "--key", package.runs("fig13")["key"][0])


def bound(store, **changes):
    repeats = {"train_size": 1000, "splits": 2, "seeds": 1, "corruptions": 2, "attempts": 1, "guesses": [0.1]}
    return Bound([settings(**repeats | {"search_epochs": 9} | changes)], store)


def test_a_witness_sets_the_bounds_indicator_and_leaves_the_protocols(store):
    def outcome(run):
        if run.is_search:
            return made_up(run, run.depth if run.split == 0 else None)
        return made_up(run, 3 if run.subset == "s1" or (run.split, run.corruption) == (1, 1) else None)

    experiment = play(bound(store, search_blocks=2), outcome)
    assert experiment.witnessed["protocol"].tolist() == [False, False, False, True]
    assert experiment.witnessed["indicator"].tolist() == [True, True, False, True]
    assert experiment.searches[["blocks", "found"]].to_numpy().tolist() == [[2, True], [2, True], [2, False]]


def test_a_witness_that_is_deeper_than_the_clean_network_settles_nothing(store):
    experiment = bound(store, splits=1, corruptions=1, search_blocks=4)
    store.add(made_up(experiment.settings[0].search(4, 0.1, 0, 0)))
    play(experiment, lambda run: made_up(run, 3 if run.subset == "s1" else None))
    assert experiment.searches["blocks"].tolist() == [3]
    assert experiment.witnessed["indicator"].tolist() == [False]


def test_the_protocol_can_run_on_fewer_trials_than_the_search(store):
    experiment = bound(store, guesses=[0.1, 0.2], once_corrupted=[0.1], attempted_trials=1)
    play(experiment, lambda run: made_up(run, 3 if run.subset == "s1" else None))
    assert experiment.witnessed.groupby("guess")["protocol"].agg(["size", "count"]).to_numpy().tolist() == [
        [2, 1],
        [4, 1],
    ]


def test_the_staircase_goes_to_the_next_guess_or_else_to_the_next_depth(store):
    values = settings(train_size=1000, depths=[1, 2, 3], guesses=[0.1, 0.2, 0.5, 1], splits=1, corruptions=1)
    experiment = Searches([values.model_copy(update={"search_epochs": 9})], store)
    assert [len(end) for end in experiment.possible_later_runs()] == [3, 5]
    play(experiment, lambda run: made_up(run, 1 if run.random_labels <= {1: 0, 2: 200, 3: 200}[run.depth] else None))
    steps = experiment.searches[["blocks", "guess"]].to_numpy().tolist()
    assert steps == [[1, 0.1], [2, 0.1], [2, 0.2], [2, 0.5], [3, 0.5], [3, 1]]


def test_a_search_stands_in_for_nothing():
    searches = Profile.find("cpu").experiment(NOTEBOOKS["witnesses"], Store(Path("nowhere")))
    assert {setting.grade for setting in searches.settings} == {"no grade"}
