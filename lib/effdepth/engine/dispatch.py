"""Keeping the workers busy. A group trains in slices, and this process stores what each slice returns."""

import math
import sys
import time
from collections.abc import Sequence
from concurrent.futures import FIRST_COMPLETED, Future, wait
from dataclasses import replace

from tqdm import tqdm

from effdepth.engine import tasks
from effdepth.engine.backlog import Backlog, Lease, epochs_done, seconds_to_finish
from effdepth.engine.costs import Costs
from effdepth.engine.plan import LacksRuns, WantsRuns
from effdepth.engine.progress import ProgressBar
from effdepth.engine.workers import Workers
from effdepth.errors import OutOfMemory
from effdepth.spec import Spec
from effdepth.store.checkpoint import Checkpoint, Weights
from effdepth.store.record import Record

# A slice is a tenth of the time so far, within these limits. It is the most that an interruption loses.
_SHORTEST_SLICE, _LONGEST_SLICE = 4, 60
_SLICE_OVER_SAVING = 20  # a slice of a wide network lasts longer, since its worker is idle while it is saved
_TIME_TO_STOP = 1.5
# Groups on one card share its time, so if the estimates are too low, they all end late. Under a time limit, groups
# start side by side only while they would all finish at this multiple of their estimates.
_MARGIN_FOR_SHARING = 2


def _store(lease: Lease, outcomes: Sequence[Record | Checkpoint]) -> None:
    for outcome in outcomes:
        if isinstance(outcome, Record):
            lease.store.add(outcome)
            lease.locks.pop(outcome.key).release()
        else:
            lease.store.save(outcome)
    lease.runs = [outcome for outcome in outcomes if isinstance(outcome, Checkpoint)]


def _tell_of_waiting(demands: Sequence[WantsRuns]) -> bool:
    for demand in demands:
        for spec in demand.missing():
            if lock := demand.store.lock(spec.key):
                lock.release()
                continue
            tqdm.write(
                f"Waiting for another effdepth on this store, which is training run {spec.key} ({spec.network}). "
                f"If none is running, its lock has outlived it: delete {demand.store.lock_path(spec.key)}.",
                file=sys.stderr,
            )
            return True
    return False


def share_cores(wanted: Sequence[int], free: int, fair: int) -> list[int]:
    """Threads for the groups that start now. Each gets one, and then more in turn, up to what it wants and `fair`."""
    threads = [1] * len(wanted)
    for count in range(2, fair + 1):
        for index, most in enumerate(wanted):
            if count <= most and sum(threads) < free:
                threads[index] = count
    return threads


def dispatch(
    demands: Sequence[WantsRuns],
    workers: Workers,
    costs: Costs,
    trainer: str,
    deadline: float,
    keep_weights: bool = False,
    first: Sequence[LacksRuns] = (),
) -> int:
    """Train until no run is missing, or until `deadline` on the monotonic clock. Returns how many finished.

    `first` has some of the demands' runs, which go ahead of the others.
    """
    backlog, progress = Backlog([*first, *demands], costs), ProgressBar(demands, costs, workers.count())
    running: dict[Future[list[Record | Checkpoint]], tuple[Lease, int]] = {}  # each with its threads
    ready: list[Lease] = []
    began, has_told_of_waiting = time.monotonic(), False

    def seconds_left() -> float:
        saving = sum(costs.seconds_to_save(lease.spec, len(lease.runs)) for lease in held())
        return deadline - time.monotonic() - _TIME_TO_STOP - saving

    def held() -> list[Lease]:
        return ready + [lease for lease, _ in running.values()]

    def free() -> int:
        return workers.count() * costs.lanes - sum(threads for _, threads in running.values())

    def start(lease: Lease, threads: int, left: float) -> None:
        seconds = min(max((time.monotonic() - began) / 10, _SHORTEST_SLICE), _LONGEST_SLICE)
        if workers.machine.has_gpu:
            seconds = max(seconds, _SLICE_OVER_SAVING * costs.seconds_to_save(lease.spec, len(lease.runs)))
        seconds = min(seconds, left)
        if lease.is_kept:
            future = workers.submit(tasks.resume, lease.spec.key, seconds, threads, on=lease.worker)
        else:
            options = trainer, seconds, threads, workers.is_local, keep_weights
            future = workers.submit(tasks.advance, lease.runs, *options, on=lease.worker)
        running[future] = lease, threads

    def idle_workers() -> list[int]:
        """On a CPU, a core that is lent to another worker's group isn't idle."""
        return sorted(set(range(workers.count())) - {lease.worker for lease in held()})[: max(0, free() - len(ready))]

    def lease_beside(worker: int) -> Lease | None:
        """The group that would come next on a card, if it can as well start now, beside those that are there."""
        there = [lease for lease in held() if lease.worker == worker]
        if not 0 < len(there) < costs.lanes or not all(costs.can_share(each.spec, len(each.runs)) for each in there):
            return None
        promised, left = sum(seconds_to_finish(costs, each.runs[0], len(each.runs)) for each in there), seconds_left()

        def may_start(spec: Spec, members: int, seconds: float) -> bool:
            return costs.can_share(spec, members) and _MARGIN_FOR_SHARING * (promised + seconds) <= left

        return backlog.lease(workers.count(), left - promised, may_start)

    def start_what_can_be() -> None:
        if free() > len(ready):
            backlog.refresh({key for lease in held() for key in lease.locks})
        while seconds_left() > 0 and (idle := idle_workers()) and (lease := backlog.lease(len(idle), seconds_left())):
            ready.append(replace(lease, worker=idle[0]))
        for worker in range(workers.count()) if costs.lanes > 1 else ():
            while lease := lease_beside(worker):
                ready.append(replace(lease, worker=worker))
        if ready and (left := seconds_left()) > 0:
            wanted = [costs.threads(lease.spec, len(lease.runs)) for lease in ready]
            shares = share_cores(wanted, free(), fair=math.ceil(workers.count() / len(held())))
            for lease, threads in zip(ready, shares, strict=True):
                start(lease, threads, left)
            ready.clear()

    def receive(future: Future[list[Record | Checkpoint]]) -> None:
        lease, _ = running[future]
        try:
            outcomes = future.result()
        except OutOfMemory:
            if not costs.make_room(lease.spec, len(lease.runs)):
                raise
            lease.release()  # the backlog finds its runs again
        else:
            for weights in [each for each in outcomes if isinstance(each, Weights)]:
                lease.store.keep(weights)
            outcomes = [each for each in outcomes if not isinstance(each, Weights)]
            progress.note(epochs_done(lease.runs[0]), outcomes)
            _store(lease, outcomes)
            lease.is_kept = workers.is_local and len(lease.runs) == len(outcomes)
            if lease.runs:
                ready.append(lease)
        del running[future]

    try:
        while time.monotonic() < deadline:
            start_what_can_be()
            if not running and (backlog.is_complete or seconds_left() <= 0):
                break
            progress.show()
            if not running:  # another process holds all that is missing
                if not has_told_of_waiting:
                    has_told_of_waiting = _tell_of_waiting(demands)
                time.sleep(0.3)
            for future in wait(running, min(1, max(0, deadline - time.monotonic())), FIRST_COMPLETED).done:
                receive(future)
    finally:
        for lease in held():
            lease.release()
        progress.close(backlog.is_complete)
    return progress.finished
