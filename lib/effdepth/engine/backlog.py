"""The runs that are still to be trained, and the choice of which group goes next."""

import math
from collections import deque
from collections.abc import Sequence
from concurrent.futures import Future
from dataclasses import dataclass, field
from typing import Any

from filelock import BaseFileLock

from effdepth.engine.costs import Costs
from effdepth.engine.plan import WantsRuns
from effdepth.spec import Spec
from effdepth.store.checkpoint import Checkpoint
from effdepth.store.runs import Store


@dataclass
class Lease:
    """A group of runs whose locks this process holds. Each is a spec until it has a checkpoint."""

    store: Store
    runs: list[Spec | Checkpoint] = field(default_factory=list)
    locks: dict[str, BaseFileLock] = field(default_factory=dict)
    kept_by: Future[Any] | None = None  # the slice after which a worker still has the whole group

    @property
    def spec(self) -> Spec:
        first = self.runs[0]
        return first if isinstance(first, Spec) else first.progress.spec

    def release(self) -> None:
        for lock in self.locks.values():
            lock.release()


def epochs_done(run: Spec | Checkpoint) -> int:
    return 0 if isinstance(run, Spec) else run.progress.epochs_done


class Backlog:
    """Experiments are served in order. Within one, unfinished runs go first, and then the longest."""

    def __init__(self, demands: Sequence[WantsRuns], costs: Costs) -> None:
        self._demands, self._costs = demands, costs
        self._queues: list[list[deque[Spec]]] = [[] for _ in demands]  # for each experiment, one per shape
        self._complete: set[int] = set()

    @property
    def is_complete(self) -> bool:
        return len(self._complete) == len(self._demands)

    def refresh(self, in_training: set[str]) -> None:
        """Ask each experiment whose queues have run dry for its next runs."""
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

    def lease(self, idle_workers: int, seconds_left: float) -> Lease | None:
        """The next group. With a time limit, one that can finish is preferred to one that can't."""
        for must_finish in (True, False):
            for demand, queues in zip(self._demands, self._queues, strict=True):
                for queue in filter(None, queues):
                    waiting = sum(len(queue) for queues in self._queues for queue in queues)
                    most = min(self._costs.group_size(queue[0]), math.ceil(waiting / idle_workers))
                    size = math.ceil(len(queue) / math.ceil(len(queue) / most))  # equal groups, not a small last one
                    if math.isfinite(seconds_left):
                        sizes = range(size, self._costs.least_size(queue[0], size) - 1, -1)
                        size = self._size_that_finishes(queue[0], demand.store, sizes, seconds_left)
                        if not size and not must_finish:
                            size = sizes[-1]
                    if size and (lease := self._take(queue, demand.store, size)):
                        return lease
        return None

    def _size_that_finishes(self, spec: Spec, store: Store, sizes: range, seconds: float) -> int:
        left = 1 - epochs_done(store.checkpoint(spec.key) or spec) / spec.epochs
        return next((n for n in sizes if n * left * self._costs.seconds(spec, n) <= seconds), 0)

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
