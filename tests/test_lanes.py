"""The threads through which several groups share a GPU, tried on the CPU."""

import multiprocessing
import os
import threading
from concurrent.futures import BrokenExecutor, ProcessPoolExecutor

import pytest

from effdepth.engine.lanes import Lanes
from effdepth.errors import EffdepthError

MEETING = threading.Barrier(3, timeout=60)


def meet(number):
    MEETING.wait()
    return number, os.getpid()


def refuse():
    raise EffdepthError("the cause")


@pytest.fixture
def lanes():
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as process:
        yield Lanes(process, 3)


def test_tasks_run_together_in_one_process(lanes):
    numbers, processes = zip(*[future.result() for future in [lanes.submit(meet, n) for n in range(6)]], strict=True)
    assert numbers == tuple(range(6))
    assert len(set(processes)) == 1
    assert processes[0] != os.getpid()


def test_an_error_and_a_death_both_reach_the_caller(lanes):
    with pytest.raises(EffdepthError, match="the cause"):
        lanes.submit(refuse).result()
    with pytest.raises(BrokenExecutor):
        lanes.submit(os._exit, 1).result()
