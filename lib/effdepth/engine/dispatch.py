"""Keeping the workers busy. A group trains in slices, and this process stores what each slice returns."""

import math
import sys
import time
from collections.abc import Sequence
from concurrent.futures import FIRST_COMPLETED, Future, wait

from tqdm import tqdm

from effdepth.engine import tasks
from effdepth.engine.backlog import Backlog, Lease, epochs_done
from effdepth.engine.costs import Costs
from effdepth.engine.plan import WantsRuns
from effdepth.engine.progress import ProgressBar
from effdepth.engine.workers import Workers
from effdepth.errors import OutOfMemory
from effdepth.store.checkpoint import Checkpoint, Weights
from effdepth.store.record import Record

# A slice is a tenth of the time so far, within these limits. It is the most that an interruption loses.
_SHORTEST_SLICE, _LONGEST_SLICE = 4, 60
_TIME_TO_SAVE = 1.5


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
) -> int:
    """Train until no run is missing, or until `deadline` on the monotonic clock. Returns how many finished."""
    backlog, progress = Backlog(demands, costs), ProgressBar(demands, costs, workers.count())
    running: dict[Future[list[Record | Checkpoint]], tuple[Lease, int]] = {}  # each with its threads
    ready: list[Lease] = []
    began, has_told_of_waiting = time.monotonic(), False

    def seconds_left() -> float:
        return deadline - time.monotonic() - _TIME_TO_SAVE

    def held() -> list[Lease]:
        return ready + [lease for lease, _ in running.values()]

    def free() -> int:
        return workers.count() * costs.lanes - sum(threads for _, threads in running.values())

    def start(lease: Lease, threads: int) -> None:
        seconds = min(max((time.monotonic() - began) / 10, _SHORTEST_SLICE), _LONGEST_SLICE, seconds_left())
        if lease.kept_by:
            future = workers.submit(tasks.resume, lease.spec.key, seconds, threads, after=lease.kept_by)
        else:
            future = workers.submit(
                tasks.advance, lease.runs, trainer, seconds, threads, workers.is_local, keep_weights
            )
        running[future] = lease, threads

    def start_what_can_be() -> None:
        if free() > len(ready):
            backlog.refresh({key for lease in held() for key in lease.locks})
        # Runs are spread over workers, but not over one worker's lanes: there, one group is the faster.
        while (idle := free() - len(ready)) > 0 and seconds_left() > 0:
            if not (lease := backlog.lease(math.ceil(idle / costs.lanes), seconds_left())):
                break
            ready.append(lease)
        if ready and seconds_left() > 0:
            wanted = [costs.threads(lease.spec, len(lease.runs)) for lease in ready]
            shares = share_cores(wanted, free(), fair=math.ceil(workers.count() / len(held())))
            for lease, threads in zip(ready, shares, strict=True):  # kept groups come first, and keep their workers
                start(lease, threads)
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
            lease.kept_by = future if workers.is_local and len(lease.runs) == len(outcomes) else None
            if lease.runs:
                ready.insert(0 if lease.kept_by else len(ready), lease)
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
