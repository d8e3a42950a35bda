"""Keeping the workers busy. A group trains in slices, and this process stores what each slice returns."""

import math
import time
from collections.abc import Sequence
from concurrent.futures import FIRST_COMPLETED, Future, wait

from effdepth.checkpoint import Checkpoint
from effdepth.execution import tasks
from effdepth.execution.backlog import Backlog, Claim, epochs_done
from effdepth.execution.costs import Costs
from effdepth.execution.plan import Demand
from effdepth.execution.progress import Progress
from effdepth.execution.workers import Workers
from effdepth.record import Record

# A slice is a tenth of the time so far, within these limits. It is the most that an interruption loses.
_SHORTEST_SLICE, _LONGEST_SLICE = 4, 60
_TIME_TO_SAVE = 1.5


def _store(claim: Claim, outcomes: Sequence[Record | Checkpoint]) -> None:
    for outcome in outcomes:
        if isinstance(outcome, Record):
            claim.store.add(outcome)
            claim.locks.pop(outcome.key).release()
        else:
            claim.store.save(outcome)
    claim.runs = [outcome for outcome in outcomes if isinstance(outcome, Checkpoint)]


def dispatch(demands: Sequence[Demand], workers: Workers, costs: Costs, trainer: str, deadline: float) -> int:
    """Train until no run is missing, or until `deadline` on the monotonic clock. Returns how many finished."""
    backlog, progress = Backlog(demands, costs), Progress(demands, costs, workers.count())
    running: dict[Future[list[Record | Checkpoint]], Claim] = {}
    began = time.monotonic()

    def seconds_left() -> float:
        return deadline - time.monotonic() - _TIME_TO_SAVE

    def start(claim: Claim) -> None:
        if not claim.runs or seconds_left() <= 0:
            claim.release()
            return
        seconds = min(max((time.monotonic() - began) / 10, _SHORTEST_SLICE), _LONGEST_SLICE, seconds_left())
        running[workers.submit(tasks.advance, claim.runs, trainer, seconds)] = claim

    try:
        while time.monotonic() < deadline:
            if (idle := workers.count() * costs.lanes - len(running)) > 0:
                backlog.refresh({key for claim in running.values() for key in claim.locks})
            # Runs are spread over workers, but not over one worker's lanes: there, one group is the faster.
            while idle > 0 and seconds_left() > 0:
                if not (claim := backlog.claim(math.ceil(idle / costs.lanes), seconds_left())):
                    break
                start(claim)
                idle -= 1
            if not running and (backlog.is_complete or seconds_left() <= 0):
                break
            progress.show()
            if not running:  # another process holds all that is missing
                time.sleep(0.3)
            for future in wait(running, min(1, max(0, deadline - time.monotonic())), FIRST_COMPLETED).done:
                outcomes, claim = future.result(), running[future]
                progress.note(epochs_done(claim.runs[0]), outcomes)
                _store(claim, outcomes)
                start(running.pop(future))
    finally:
        for claim in running.values():
            claim.release()
        progress.close(backlog.is_complete)
    return progress.finished
