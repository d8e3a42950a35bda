"""The runs that are still to be trained, and the choice of which group goes next."""

import math
from collections import deque
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field

from filelock import BaseFileLock

from effdepth.engine.costs import Costs
from effdepth.engine.plan import LacksRuns
from effdepth.spec import Spec
from effdepth.store.checkpoint import Checkpoint
from effdepth.store.runs import Store

_MARGIN = 1.1  # times are estimates, and a run that misses the deadline by an epoch gives no result


@dataclass
class Lease:
    """A group of runs whose locks this process holds. Each is a spec until it has a checkpoint."""

    store: Store
    runs: list[Spec | Checkpoint] = field(default_factory=list)
    locks: dict[str, BaseFileLock] = field(default_factory=dict)
    worker: int = 0
    is_kept: bool = False  # whether that worker still has the whole group, from its last slice

    @property
    def spec(self) -> Spec:
        first = self.runs[0]
        return first if isinstance(first, Spec) else first.progress.spec

    def release(self) -> None:
        for lock in self.locks.values():
            lock.release()


def epochs_done(run: Spec | Checkpoint) -> int:
    return 0 if isinstance(run, Spec) else run.progress.epochs_done


def seconds_to_finish(costs: Costs, run: Spec | Checkpoint, members: int) -> float:
    """For a group that stands where `run` does, if it has a worker to itself."""
    spec = run if isinstance(run, Spec) else run.progress.spec
    return members * costs.seconds(spec, members) * (1 - epochs_done(run) / spec.epochs)


class Backlog:
    """Experiments are served in order. Within one, unfinished runs go first, and then the longest."""

    def __init__(self, demands: Sequence[LacksRuns], costs: Costs) -> None:
        self._demands, self._costs = demands, costs
        self._queues: list[list[deque[Spec]]] = [[] for _ in demands]  # for each experiment, one per shape
        self._complete: set[int] = set()

    @property
    def is_complete(self) -> bool:
        return len(self._complete) == len(self._demands)

    def refresh(self, in_training: set[str]) -> None:
        """Ask each experiment whose queues have run dry for its next runs."""
        for store, queue in self._waiting():
            while queue and store.get(queue[0]):  # another experiment needed it too
                queue.popleft()
        for index, demand in enumerate(self._demands):
            if index in self._complete or any(self._queues[index]):
                continue
            if not (missing := demand.missing()):
                self._complete.add(index)
                continue
            begun, shapes = demand.store.checkpointed_keys(), dict[object, deque[Spec]]()
            for spec in sorted(missing, key=lambda spec: spec.key not in begun):
                if spec.key not in in_training:
                    shapes.setdefault(spec.shape, deque()).append(spec)
            self._queues[index] = sorted(
                shapes.values(),
                key=lambda queue: (queue[0].key not in begun, -self._costs.seconds(queue[0], 1)),
            )

    def lease(
        self, idle_workers: int, seconds_left: float, may_start: Callable[[Spec, int, float], bool] | None = None
    ) -> Lease | None:
        """The first group that can finish in the time. Only if there is none, one run that can't.

        `may_start` is asked about that first group, its size and its seconds. If it declines, there is no lease.
        """
        for store, queue in self._waiting():
            waiting = sum(len(queue) for queues in self._queues for queue in queues)
            most = min(self._costs.group_size(queue[0]), math.ceil(waiting / idle_workers))
            full = math.ceil(len(queue) / math.ceil(len(queue) / most))  # equal groups, not a small last one
            first = (math.isfinite(seconds_left) and store.checkpoint(queue[0].key)) or queue[0]
            for size in range(full, 0, -1):
                if (seconds := seconds_to_finish(self._costs, first, size)) * _MARGIN <= seconds_left:
                    if may_start and not may_start(queue[0], size, seconds):
                        return None
                    if lease := self._take(queue, store, size):
                        return lease
                    break
        leases = (self._take(queue, store, 1) for store, queue in self._waiting())
        return None if may_start else next(filter(None, leases), None)

    def _waiting(self) -> Iterator[tuple[Store, deque[Spec]]]:
        for demand, queues in zip(self._demands, self._queues, strict=True):
            yield from ((demand.store, queue) for queue in queues if queue)

    @staticmethod
    def _take(queue: deque[Spec], store: Store, size: int) -> Lease | None:
        """Lock up to `size` runs that stand at one epoch. A run that another process has is passed over."""
        lease, at_other_epochs = Lease(store), list[Spec]()
        while queue and len(lease.runs) < size and len(at_other_epochs) < 4 * size:
            spec = queue.popleft()
            if store.get(spec) or not (lock := store.lock(spec.key)):
                continue
            if store.get(spec):  # it was finished just before the lock came free
                lock.release()
                continue
            run = store.checkpoint(spec.key) or spec
            if lease.runs and epochs_done(run) != epochs_done(lease.runs[0]):
                lock.release()
                at_other_epochs.append(spec)
                continue
            lease.runs.append(run)
            lease.locks[spec.key] = lock
        queue.extendleft(reversed(at_other_epochs))
        return lease if lease.runs else None
