"""The `gpu` profile and the real scheduler, on a simulated card whose lanes share one budget of time."""

import math
from concurrent.futures import Future
from contextlib import nullcontext
from dataclasses import dataclass
from pathlib import Path
from types import SimpleNamespace

import pytest
from helpers import made_up, pairs
from helpers import spec as small_spec

from effdepth import EffdepthError
from effdepth.data.named import NAMED
from effdepth.engine import costs, dispatch, tasks, timings, train
from effdepth.engine.timings import count_products, count_weights
from effdepth.experiments.catalogue import NOTEBOOKS
from effdepth.experiments.profiles import Profile
from effdepth.notebook import header
from effdepth.store.checkpoint import Checkpoint, Progress
from effdepth.store.runs import Store

PRODUCTS_A_SECOND = {"bfloat16": 4e13, "float32": 7e12}  # about an H100's


@dataclass
class Slice:
    specs: list
    epochs: float
    until: float
    future: Future


class Card:
    """Training takes `slowness` times as long as the timings foretold. Saving takes time too."""

    is_local = True

    def __init__(self, lanes, slowness=1, agrees=True):
        self.machine = tasks.Machine(["cuda:0"], "simulated card", 80 * 2**30, lanes=lanes)
        self.slowness, self.agrees, self.now = slowness, agrees, 0
        self.slices, self.kept, self.started, self.together = [], {}, [], []

    def count(self):
        return 1

    def share(self, *_):
        pass

    def in_use(self):
        return nullcontext()

    def step(self, spec, members):
        return 1e-4 * spec.depth + members * count_products(spec, 3) / PRODUCTS_A_SECOND[spec.precision]

    def epoch(self, specs):
        return self.slowness * self.step(specs[0], len(specs)) * specs[0].steps_per_epoch

    def submit(self, task, *arguments, on=None):
        future = Future()
        if task is tasks.calibrate:
            self.now += 1
            future.set_result((self.step(arguments[0], arguments[3]), 0))
        elif task is tasks.compare:
            future.set_result((0.5, self.agrees))
        elif task is tasks.resume:
            self.slices.append(Slice(*self.kept.pop(arguments[0]), self.now + arguments[1], future))
        else:
            runs = [each.progress if isinstance(each, Checkpoint) else Progress(spec=each) for each in arguments[0]]
            self.started.append(specs := [run.spec for run in runs])
            self.slices.append(Slice(specs, runs[0].epochs_done, self.now + arguments[2], future))
        self.together.append([each.specs[0] for each in self.slices])
        return future

    def wait(self, *_):
        """Go on to the end of a slice. It ends with an epoch: the run's last, or the last for which it has time."""
        while True:
            paces = [self.epoch(each.specs) * len(self.slices) for each in self.slices]
            to_go = [
                (math.floor(each.epochs) + 1 - each.epochs) * pace
                for each, pace in zip(self.slices, paces, strict=True)
            ]
            self.now += min(to_go)
            for each, pace in zip(self.slices, paces, strict=True):
                each.epochs = round(each.epochs + min(to_go) / pace, 6)
            ended = [
                each
                for each, pace in zip(self.slices, paces, strict=True)
                if each.epochs % 1 == 0 and (each.epochs == each.specs[0].epochs or self.now + pace > each.until)
            ]
            if ended:
                return SimpleNamespace(done=[self.end(each) for each in ended])

    def end(self, ended):
        self.slices.remove(ended)
        if ended.epochs == ended.specs[0].epochs:
            outcomes = [made_up(spec) for spec in ended.specs]
        else:
            self.kept[ended.specs[0].key] = ended.specs, ended.epochs
            self.now += 8 * count_weights(ended.specs[0], 3) * len(ended.specs) / 50e6
            outcomes = [Checkpoint(Progress(spec=spec, epochs_done=ended.epochs), {}) for spec in ended.specs]
        ended.future.set_result(outcomes)
        return ended.future


@pytest.fixture
def trained(effdepth, monkeypatch):
    """The runs that the command finishes on a card."""

    def call(card, *arguments, minutes=20, load=lambda *_: None):
        folder, clock = Path(f"card {len(list(Path().iterdir()))}"), SimpleNamespace(monotonic=lambda: card.now)
        folder.mkdir()
        monkeypatch.setattr(train, "LocalWorkers", lambda *_: card)
        monkeypatch.setattr(train, "load", load)
        monkeypatch.setattr(train, "time", clock)
        monkeypatch.setattr(dispatch, "time", clock)
        monkeypatch.setattr(dispatch, "wait", card.wait)
        monkeypatch.setattr(timings, "cache_folder", lambda: folder)
        monkeypatch.setattr("os.fsync", lambda _: None)
        effdepth("train", *arguments, "--minutes", minutes, "--store", folder)
        return [record.spec for record in Store(folder).records()]

    return call


GPU = ["--profile", "gpu"]
SCENARIOS = {
    "the profile": GPU,
    "figure 1": ["fig1", *GPU],
    "figure 3": ["fig3", *GPU],
    "figure 18": ["fig18", *GPU],
    "delta2": ["delta2", *GPU],
    "figure 1 in float32": ["fig1", *GPU, *pairs(precision="float32")],
    "narrow networks": ["fig1", *GPU, *pairs(width=50, depths="3,5,8,10,12,14,16,18,20")],
}


@pytest.mark.parametrize("slowness", [0.7, 1, 1.5])
@pytest.mark.parametrize("scenario", SCENARIOS)
def test_ten_lanes_finish_as_many_runs_as_one_and_stop_in_time(trained, scenario, slowness):
    one, ten = Card(1, slowness), Card(10, slowness)
    assert len(trained(ten, *SCENARIOS[scenario])) >= len(trained(one, *SCENARIOS[scenario])) >= (slowness <= 1)
    assert ten.now <= 20 * 60 + ten.epoch(ten.started[-1])


def test_the_runs_that_decide_most_come_first(trained):
    trained(card := Card(10), *GPU, minutes=45)
    first = [(group[0].network, {spec.random_labels for spec in group}) for group in card.started[:7]]
    assert first[:5] == [(f"CONV-{depth}-400", {0}) for depth in (8, 12, 5, 10)] + [("CONV-10-400", {12_500})]
    assert first[5][0] == "CONV-10-100"


def test_a_run_that_cannot_finish_is_saved_by_the_deadline(trained):
    card = Card(10)
    assert trained(card, "fig1", *GPU, *pairs(depths=20), minutes=3) == []
    (store,) = map(Store, Path().iterdir())
    (key,) = store.checkpointed_keys()
    assert (card.now <= 180, store.checkpoint(key).progress.epochs_done > 50) == (True, True)


def test_only_narrow_groups_whose_steps_are_replayed_share_the_card(trained):
    settings = "[{warmup: 1}, {warmup: 2}, {optimizer: adam}, {width: 400}, {width: 60}]"
    asked = pairs(width=50, depths="4,5", epochs=30, settings=settings)
    card = Card(10)
    assert len(trained(card, "fig1", *GPU, *asked)) == 10
    shared = {spec for specs in card.together if len(specs) > 1 for spec in specs}
    assert {(spec.optimizer, spec.width < 400) for spec in shared} == {("sgd", True)}
    assert {spec.warmup for spec in shared} >= {1, 2}


def test_replayed_steps_that_disagree_stop_a_long_run(trained):
    with pytest.raises(EffdepthError, match=r"replayed steps of CONV-\d+-400 in bfloat16 disagree.*--trainer plain"):
        trained(card := Card(10, agrees=False), "fig1", *GPU)
    assert card.started == []
    assert trained(Card(10, agrees=False), "fig1", *GPU, "--trainer", "batched")


def with_recorded(depths, profile, store):
    for spec in Profile.find("gpu").experiment(NOTEBOOKS["fig01"], store).specs():
        if spec.depth in depths:
            store.add(made_up(spec))
    return Profile.find(profile).experiment(NOTEBOOKS["fig01"], store, is_partial=profile == "gpu")


@pytest.mark.parametrize("profile", ["gpu", "cpu"])
@pytest.mark.parametrize(("depths", "grades"), [({8, 12}, {"shortened", "stand-in"}), ({5, 8, 12}, {"shortened"})])
def test_a_stand_in_is_kept_until_three_depths_are_recorded(profile, depths, grades, monkeypatch):
    store = Store(Path("store"))
    monkeypatch.setattr(store, "is_packaged", store.find)
    experiment = with_recorded(depths, profile, store)
    assert (set(experiment.runs["grade"]), set(experiment.runs.query("width == 400")["depth"])) == (grades, depths)
    told = header.not_recorded(experiment)
    assert {depth for depth in (3, 5, 8, 12, 16, 20) if f"CONV-{depth}-400" not in told} == depths


def test_the_cpu_profile_shows_no_run_of_a_users_own_card():
    assert set(with_recorded({5, 8, 12}, "cpu", Store(Path("store"))).runs["grade"]) == {"stand-in"}


def test_a_partial_delta2_has_whole_splits_only():
    store, gpu = Store(Path("store")), Profile.find("gpu")
    for spec in gpu.experiment(NOTEBOOKS["delta2"], store).specs()[:17]:
        store.add(made_up(spec))
    assert gpu.experiment(NOTEBOOKS["delta2"], store, is_partial=True).estimates["splits"].tolist() == [3] * 4


def test_every_item_of_the_profile_is_the_papers_network():
    gpu, store = Profile.find("gpu"), Store(Path("store"))
    assert {each.grade for notebook in gpu.notebooks() for each in gpu.experiment(notebook, store).settings} == {
        "shortened"
    }


def test_without_a_card_the_plan_gives_no_times(effdepth, monkeypatch):
    (card := Card(1)).machine = tasks.Machine(["cpu"], "a processor", 2**30)
    monkeypatch.setattr(train, "LocalWorkers", lambda *_: card)
    assert effdepth("plan", "fig1", *GPU)[1].splitlines()[1].split()[:5] == ["fig01", "6", "0", "not", "timed"]


def test_export_says_that_it_leaves_out_unfinished_runs(effdepth):
    store = Store(Path("out/store"))
    first, second, *_ = Profile.find("gpu").experiment(NOTEBOOKS["fig01"], store).specs()
    store.save(Checkpoint(Progress(spec=second, epochs_done=1), {}))
    with pytest.raises(EffdepthError, match="Add --checkpoints"):
        effdepth("export", "none.zip")
    store.add(made_up(first))
    assert "1 unfinished run" in effdepth("export", "some.zip")[1]
    assert "unfinished" not in effdepth("export", "all.zip", "--checkpoints")[1]


def test_the_download_does_not_count_against_the_minutes(trained):
    def slow(*_):
        card.now += 3600

    card = Card(10)
    assert trained(card, "fig1", *GPU, load=slow) == trained(Card(10), "fig1", *GPU) != []


def test_bfloat16_is_refused_on_an_old_card_before_any_download(trained):
    card = Card(1)
    card.machine = card.machine._replace(has_bfloat16=False)
    with pytest.raises(EffdepthError, match="Add -p precision float32"):
        trained(card, "fig1", *GPU, load=pytest.fail)
    assert trained(card, "fig1", *GPU, *pairs(precision="float32", depths=3))


@pytest.mark.parametrize(("width", "passes"), [(8, 1), (400, 2)])
def test_a_measurement_whose_features_do_not_fit_is_counted_twice(monkeypatch, width, passes):
    monkeypatch.setattr(costs, "take_timings", lambda samples, *_: dict.fromkeys(samples, (0, 1)))
    run, facts = small_spec(architecture="conv", width=width, depth=8, train_size=50_000), NAMED["mnist-sample"]
    seconds = costs.Costs(Card(1), "graph", {facts.fingerprint: facts}, [run]).seconds(run, 1)
    assert seconds == pytest.approx(1.7 * (passes * 50_000 + facts.test_images))


def test_a_run_that_would_only_just_fit_gives_way_to_one_that_is_sure_to(trained):
    card = Card(1, slowness=1.04)
    deep = Profile.find("gpu").experiment(NOTEBOOKS["fig01"], Store(Path("nowhere"), None)).specs()[2]
    minutes = 1.05 * Card(1).epoch([deep]) * deep.epochs / 60
    assert deep.depth == 8
    assert 5 in [each.depth for each in trained(card, "fig1", *GPU, *pairs(depths="5,8"), minutes=minutes + 0.1)]
