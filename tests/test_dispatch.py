"""The dispatcher's choices, with workers in this process that can pose as a GPU."""

import math
import os
import time
from concurrent.futures import Future, ProcessPoolExecutor
from multiprocessing import Pipe, get_context
from unittest.mock import MagicMock

import pytest
import torch
from helpers import settings, spec

from effdepth.data.named import NAMED
from effdepth.data.standard import read_sample
from effdepth.engine import costs as costs_module
from effdepth.engine import dispatch, tasks, timings
from effdepth.engine.backlog import Backlog
from effdepth.engine.costs import Costs
from effdepth.engine.plan import estimate
from effdepth.engine.train import Resources, open_workers
from effdepth.engine.training.group import Group
from effdepth.engine.workers import _start_worker
from effdepth.errors import EffdepthError
from effdepth.experiments.sweep import Sweep
from effdepth.store.runs import Store

SAMPLE = NAMED["mnist-sample"]


class Inline:
    """A step takes a second, and each member adds a tenth of one."""

    is_local = True

    def __init__(self, cores=1, gpu=False):
        self.machine = tasks.Machine(["cuda:0" if gpu else "cpu"], "a machine", 80 * 2**30)
        self.cores, self.calls = cores, []
        tasks.receive(SAMPLE.fingerprint, read_sample())

    def count(self):
        return self.cores

    def submit(self, task, *arguments, on=None):
        self.calls.append((task.__name__, *arguments))
        future = Future()
        try:
            future.set_result((1 + arguments[3] / 10, 0) if task is tasks.calibrate else task("cpu", *arguments))
        except EffdepthError as error:
            future.set_exception(error)
        return future

    def asked(self, name):
        return [call[1:] for call in self.calls if call[0] == name]


@pytest.fixture(autouse=True)
def own_cache_and_threads(tmp_path, monkeypatch):
    monkeypatch.setattr(timings, "cache_folder", lambda: tmp_path)
    threads = torch.get_num_threads()
    yield
    torch.set_num_threads(threads)


def job(tmp_path, workers, **changes):
    sweep = Sweep([settings(**{"train_size": 130, "epochs": 3, "depths": [1]} | changes)], Store(tmp_path, None))
    return sweep, Costs(workers, "batched", {SAMPLE.fingerprint: SAMPLE}, sweep.specs())


def train(tmp_path, workers, **changes):
    sweep, costs = job(tmp_path, workers, **changes)
    dispatch.dispatch([sweep], workers, costs, "batched", math.inf)
    return sweep.records()


@pytest.mark.parametrize(
    ("wanted", "free", "fair", "threads"),
    [([16], 16, 16, [16]), ([16] * 3, 16, 6, [6, 5, 5]), ([1, 16], 4, 2, [1, 2]), ([16, 16], 2, 1, [1, 1])],
)
def test_cores_are_shared_evenly(wanted, free, fair, threads):
    assert dispatch.share_cores(wanted, free, fair) == threads


@pytest.mark.parametrize(("seeds", "threads"), [(1, [2]), (2, [1, 1]), (3, [1, 1, 2])])
def test_a_run_gets_the_idle_cores_and_only_those(tmp_path, seeds, threads):
    train(tmp_path, workers := Inline(cores=2), architecture="conv", width=32, epochs=1, seeds=seeds)
    assert [arguments[3] for arguments in workers.asked("advance")] == threads


def test_a_small_network_keeps_to_one_core_and_the_plan_knows_of_lent_ones(tmp_path):
    train(tmp_path, workers := Inline(cores=2))
    assert [arguments[3] for arguments in workers.asked("advance")] == [1]
    sweep, costs = job(tmp_path, workers, architecture="conv", width=32)
    alone, helped = (estimate([sweep], costs, cores).seconds[0] for cores in (1, 2))
    assert 1.5 < alone / helped < 2


def test_a_group_stays_in_its_worker_between_slices(tmp_path, monkeypatch):
    whole = train(tmp_path / "whole", Inline(), seeds=2)
    monkeypatch.setattr(dispatch, "_LONGEST_SLICE", 0)
    sliced = train(tmp_path / "sliced", workers := Inline(), seeds=2)
    assert (len(workers.asked("advance")), len(workers.asked("resume"))) == (1, 2)
    assert [each.digest for each in sliced] == [each.digest for each in whole]
    assert not tasks._KEPT


def process_id(device):
    return os.getpid()


def test_a_task_can_be_sent_to_a_chosen_worker():
    with open_workers("cpu", Resources(jobs=2)) as workers:
        first, second, again = (workers.submit(process_id, on=number).result() for number in (0, 1, 1))
    assert first != second == again


def with_room_for(most, monkeypatch):
    advance = Group.advance

    def cramped(group, seconds):
        if len(group._runs) > most:
            raise torch.OutOfMemoryError("CUDA out of memory")
        return advance(group, seconds)

    monkeypatch.setattr(Group, "advance", cramped)


def test_a_group_that_runs_out_of_memory_is_halved(tmp_path, monkeypatch):
    with_room_for(2, monkeypatch)
    records = train(tmp_path, workers := Inline(gpu=True), seeds=8)
    assert [len(arguments[0]) for arguments in workers.asked("advance")] == [8, 4, 2, 2, 2, 2]
    assert len(records) == 8


def test_a_single_run_that_does_not_fit_gets_one_message(tmp_path, monkeypatch):
    with_room_for(0, monkeypatch)
    with pytest.raises(EffdepthError, match="One MLP-1-8 doesn't fit in the device's free memory"):
        train(tmp_path, Inline(gpu=True), seeds=2)


@pytest.mark.parametrize(("gpu", "seconds", "size"), [(True, 5.6, 6), (True, 8.3, 15), (True, 9, 16), (False, 1, 1)])
def test_a_time_limit_shrinks_a_group_to_what_can_finish(tmp_path, gpu, seconds, size):
    """Three steps of n members take 3 + 0.3n seconds."""
    sweep, costs = job(tmp_path, Inline(gpu=gpu), seeds=16)
    (backlog := Backlog([sweep], costs)).refresh(set())
    lease = backlog.lease(1, seconds + 1e-6)
    lease.release()
    assert len(lease.runs) == size


def test_a_gpus_timings_are_all_taken_and_kept(tmp_path):
    def calibrations():
        sweep, costs = job(tmp_path, workers := Inline(gpu=True), depths=[2, 9], seeds=4)
        assert all(costs.seconds(spec, 4) > 0 for spec in sweep.specs())
        return len(workers.asked("calibrate"))

    assert [calibrations(), calibrations()] == [4, 0]


def test_a_command_says_whose_lock_it_awaits_and_how_to_clear_it(tmp_path, capsys):
    workers = Inline()
    sweep, costs = job(tmp_path, workers)
    (key,) = (spec.key for spec in sweep.specs())
    with sweep.store.lock(key):
        assert dispatch.dispatch([sweep], workers, costs, "batched", time.monotonic() + 3) == 0
    told = capsys.readouterr().err
    assert f"training run {key}" in told
    assert f"delete {sweep.store.lock_path(key)}" in told


@pytest.mark.parametrize(("each_member", "size"), [(0.1, 32), (1 + 1e-9, 32), (2, 1)])
def test_a_card_groups_convolutions_only_if_that_is_faster(tmp_path, monkeypatch, each_member, size):
    def timed(samples, *_):
        return {each: (1 + each_member * (each.members - 1), 0) for each in samples}

    monkeypatch.setattr(costs_module, "take_timings", timed)
    sweep, costs = job(tmp_path, Inline(gpu=True), architecture="conv", seeds=40)
    assert costs.group_size(sweep.specs()[0]) == size


@pytest.mark.parametrize(("one_block", "two_blocks"), [(13, 22), (16, 20), (11, 24)])
def test_noise_in_timing_shallow_networks_is_not_magnified_for_a_deep_one(tmp_path, monkeypatch, one_block, two_blocks):
    """At 9 seconds for each block and 4 for the stem, a step of eight blocks takes 76."""

    def timed(samples, *_):
        return {each: ({1: one_block, 2: two_blocks}[each.like.depth], 0) for each in samples}

    monkeypatch.setattr(costs_module, "take_timings", timed)
    sweep, costs = job(tmp_path, Inline(), architecture="conv", width=400, depths=[8])
    run = sweep.specs()[0]
    assert costs.seconds(run, 1) / run.steps_per_epoch / run.epochs == pytest.approx(76, rel=0.1)


def test_want_of_memory_on_a_cpu_is_named(monkeypatch):
    monkeypatch.setattr("effdepth.engine.training.timing.time_group", lambda *_: torch.empty(2**60, dtype=torch.uint8))
    with pytest.raises(EffdepthError, match="MLP-3-16 doesn't fit"):
        tasks.calibrate("cpu", spec(), 1, 10, 1, "plain")


def test_each_task_sets_its_threads_card(monkeypatch):
    chosen = []
    monkeypatch.setattr(tasks, "_device", torch.device)
    monkeypatch.setattr(torch.cuda, "set_device", chosen.append)
    monkeypatch.setattr("effdepth.engine.training.timing.time_group", lambda *_: (1, 1))
    tasks.calibrate("cuda:1", spec(), 1, 10, 1, "plain")
    assert chosen == [torch.device("cuda:1")]


@pytest.mark.parametrize(("users", "spins"), [({}, "10000"), ({"OMP_WAIT_POLICY": "active"}, None)])
def test_a_workers_threads_spin_briefly_unless_the_user_says_otherwise(monkeypatch, users, spins):
    for name, value in users.items():
        monkeypatch.setenv(name, value)
    with ProcessPoolExecutor(1, get_context("spawn"), _start_worker, ((pipe := Pipe(False))[0],)) as worker:
        assert worker.submit(os.getenv, "GOMP_SPINCOUNT").result() == spins
    pipe[1].close()


@pytest.mark.parametrize(("busy", "threads"), [([3, 0, 0], 2), ([100, 4, 100], 1), ([100, 100, 100], 1)])
def test_a_run_takes_no_core_that_other_work_has(monkeypatch, busy, threads):
    monkeypatch.setattr("psutil.cpu_percent", lambda *_, **__: busy)
    monkeypatch.setattr(os, "sched_getaffinity", lambda _: {0, 1, 2}, raising=False)
    tasks.receive(SAMPLE.fingerprint, read_sample())
    tasks.advance("cpu", [spec(epochs=1)], "batched", math.inf, 2)
    assert torch.get_num_threads() == threads


def test_the_limit_on_open_files_is_raised_to_a_number_even_where_there_is_none(monkeypatch):
    asked = []
    monkeypatch.setattr("resource.getrlimit", lambda _: (256, -1))
    monkeypatch.setattr("resource.setrlimit", lambda _, limits: asked.append(limits))
    monkeypatch.setattr("effdepth.engine.train.LocalWorkers", MagicMock())
    with open_workers("cpu", Resources()):
        assert asked == [(10_240, -1)]
