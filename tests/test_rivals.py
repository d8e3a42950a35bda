"""The rival bounds: their formulas on values worked out apart from this code, and their runs."""

import copy
import math
from dataclasses import replace
from pathlib import Path

import pytest
import torch
from helpers import TINY

from effdepth.bounds.terms import kl_inverse
from effdepth.data.standard import read_sample
from effdepth.engine.training.inputs import DeviceData
from effdepth.experiments.catalogue import NOTEBOOKS
from effdepth.experiments.profiles import Profile
from effdepth.rivals import METHODS, gaussian
from effdepth.rivals.methods import biggs_guedj, dziugaite_roy, perez_ortiz, ratt, zhou
from effdepth.rivals.run import RivalRun
from effdepth.store.checkpoint import Checkpoint
from effdepth.store.record import Record
from effdepth.store.runs import Store


def near(value):
    return pytest.approx(value, abs=6e-5)


@pytest.fixture(scope="module")
def data():
    sample = read_sample()
    sample = replace(sample, test_images=sample.test_images[::10], test_labels=sample.test_labels[::10])
    return DeviceData(sample, torch.device("cpu"))


def spec_of(method):
    specs = Profile.find(str(TINY)).experiment(NOTEBOOKS["rivals"], Store(Path("store"), None)).specs()
    return next(each for each in specs if each.rival == method)


def test_biggs_and_guedj():
    assert biggs_guedj.divergence(90, 60, 0.1, 0.1) == pytest.approx(8625)
    assert biggs_guedj.certificate(0.1, 8625, 60_000, 4000 * 16 * 16) == near(0.6600)


@pytest.mark.parametrize(("limit", "kl", "bound"), [(0.028, 5144, 0.1610), (0.027, 5791, 0.1708)])
def test_dziugaite_and_roy(limit, kl, bound, monkeypatch):
    prior = 100 * (6 + math.log(0.1))
    assert dziugaite_roy.certificate(limit, kl, 55_000, prior) > bound + 0.0005  # the sampling has its price
    monkeypatch.setattr(gaussian, "PASSES", 1e12)
    assert dziugaite_roy.certificate(limit, kl, 55_000, prior) == near(bound)


def test_zhou():
    others = math.log(400_001) + math.log(16) + 32 * 15 * math.log(2) + 6000 * math.log(15)
    assert zhou.code_length(400_000, 6000, 15) - others == pytest.approx(31147.7, abs=0.06)
    assert zhou.code_length(50, 0, 0) == math.log(51)
    assert zhou.certificate(0.015, 35_000, 60_000) == near(0.4835)


def test_perez_ortiz():
    assert kl_inverse(0.02, math.log(100) / 600_000) == pytest.approx(0.02055, abs=6e-6)
    assert perez_ortiz.certificate(0.02, 10, 30_000) == pytest.approx(0.02610, abs=6e-6)


def test_ratt():
    assert ratt.certificate(0.02, 0.895, 40_000, 10_000, 10) == near(0.070 + 0.3440)


def test_the_divergence_is_that_of_two_normal_distributions():
    mean, variance, centre = torch.rand(3, 7, generator=torch.manual_seed(0), dtype=torch.float64)
    pair = torch.distributions.Normal(mean, variance.sqrt()), torch.distributions.Normal(centre, 0.3)
    expected = torch.distributions.kl_divergence(*pair).sum()
    assert gaussian.divergence([mean], [variance], [centre], 0.09) == pytest.approx(expected)


def test_a_draw_for_each_example_has_the_law_of_a_drawn_network():
    torch.manual_seed(0)
    means = [torch.randn(shape) for shape in ((3, 2), (3,), (1, 3), (1,))]
    variances, x = [torch.rand_like(each) for each in means], torch.tensor([[1.0, -2.0]])
    whole = torch.cat([gaussian.with_one_draw(x, means, variances, torch.randn) for _ in range(3000)])
    each = gaussian.with_a_draw_each(x.expand(30_000, 2), means, variances, torch.randn)
    assert abs(each.mean() - whole.mean()) < 0.08 * whole.std()
    assert abs(each.std() - whole.std()) < 0.08 * whole.std()


@pytest.mark.parametrize("method", METHODS)
def test_a_resumed_run_ends_where_a_whole_one_does(method, data):
    spec = spec_of(method)
    (whole,), run = RivalRun(spec, data).advance(), spec
    while not isinstance(run, Record):
        (run,) = RivalRun(run, data).advance(0)
        run = type(run).from_bytes(run.to_bytes(), "a test")
    assert run.digest == whole.digest
    assert run.history[-1].epoch == 4


@pytest.mark.parametrize("method", ["biggs-guedj", "perez-ortiz", "ratt"])
def test_a_method_learns(method, data):
    spec = spec_of(method).but(train_size=1000, width=32, epochs=5, learning_rate=0.005)
    (record,) = RivalRun(spec.but(learning_rate=0.1) if method == "biggs-guedj" else spec, data).advance()
    assert record.history[-1].test_error < 0.45
    if method == "perez-ortiz":  # the others' bounds are 1 or more on so few images, and couldn't fail
        assert record.history[-1].test_error < record.ending.terms["bound"] < 0.9


def test_dziugaite_and_roy_lower_their_objective_and_pull_the_means_towards_the_prior(data):
    training = dziugaite_roy.Training(spec_of("dziugaite-roy").but(epochs=20), data)
    losses = [sum(training.steps(epoch)) for epoch in range(20)]
    assert losses[-1] < losses[2]
    training.means[0].data[:, 0] += 1  # the corner is black, so only KL gives these weights a gradient
    next(training.steps(19))
    assert (training.means[0].grad[:, 0] > 0).all()


def test_zhou_prunes_to_the_stated_shares_and_to_fifteen_values(data):
    spec = spec_of("zhou").but(epochs=20, train_size=40, batch_size=4)
    training = zhou.Training(spec, data)
    for epoch in range(spec.epochs):
        list(training.steps(epoch))
    assert training.is_quantised
    assert training.codes[1].all()
    assert (training.codes[2] > 0).float().mean() < 0.1
    assert 1 < len(training.codes[2].unique()) <= 16


def test_a_run_that_diverges_is_recorded_so(data):
    (record,) = RivalRun(spec_of("ratt").but(learning_rate=1e20), data).advance()
    assert not isinstance(record, Checkpoint)
    assert (record.status, record.ending) == ("diverged", None)


@pytest.mark.parametrize("method", ["biggs-guedj", "dziugaite-roy", "ratt"])
def test_what_is_drawn_again_on_resuming_comes_from_the_cpus_generator(method, data):
    elsewhere = copy.copy(data)
    elsewhere.device = torch.device("meta")
    elsewhere.train, elsewhere.test = data.train.to("meta"), data.test.to("meta")
    here, there = (RivalRun(spec_of(method), each)._method.random for each in (data, elsewhere))
    assert there.device.type == "cpu"
    assert torch.equal(here.get_state(), there.get_state())
