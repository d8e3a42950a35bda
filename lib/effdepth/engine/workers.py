"""Worker processes on this machine: one for each core, or for each GPU."""

import multiprocessing
import os
import signal
import threading
from collections.abc import Callable
from concurrent.futures import Future, ProcessPoolExecutor
from contextlib import AbstractContextManager, closing, suppress
from dataclasses import dataclass, field
from multiprocessing.connection import Connection
from typing import Any, Protocol

import joblib

from effdepth.data.images import Images
from effdepth.engine import tasks
from effdepth.engine.lanes import Lanes
from effdepth.models.own import Source

_MOST_LANES, _BYTES_FOR_A_LANE = 10, 7 * 2**30


class Workers(Protocol):
    machine: tasks.Machine
    is_local: bool  # then a task can be sent to a chosen worker, and an idle worker's core can be lent

    def count(self) -> int:
        """How many workers there are. Each runs `machine.lanes` tasks at once."""

    def share(self, name: str, item: Images | Source) -> None:
        """Give a data set or an architecture's source to every worker."""

    def submit(self, task: Callable[..., Any], *arguments: Any, on: int | None = None) -> Future[Any]:
        """Run one of `tasks` on a worker. If they are local, `on` picks one by its number."""

    def in_use(self) -> AbstractContextManager[object]:
        """A context at whose end the workers are let go."""


def cores() -> int:
    """The cores that this process may use. Two threads of one core gain little, so they count once."""
    return min(joblib.cpu_count(), joblib.cpu_count(only_physical_cores=True))


def _start_worker(lifeline: Connection) -> None:
    """Leave Ctrl-C to the parent, and end as soon as it closes the lifeline, which it also does by dying."""
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    os.environ.setdefault("CUDA_DEVICE_MAX_CONNECTIONS", "32")  # with the usual 8, lanes wait in each other's queues
    if "OMP_WAIT_POLICY" not in os.environ:
        # By default a thread spins for milliseconds while it waits, which starves its partner if they share a core.
        os.environ.setdefault("GOMP_SPINCOUNT", "10000")
        os.environ.setdefault("KMP_BLOCKTIME", "0")

    def watch() -> None:
        with suppress(EOFError, OSError):
            lifeline.recv()
        os._exit(0)

    threading.Thread(target=watch, daemon=True).start()


class _Process(ProcessPoolExecutor):
    """A pool of one process, which may end at any moment.

    Python's pool keeps its own copy of the pipe's writing end. If the process ended within an answer, the pool would
    then wait for the rest for ever.
    """

    def _spawn_process(self) -> None:
        super()._spawn_process()  # type: ignore[misc]
        self._result_queue._writer.close()  # type: ignore[attr-defined]


@dataclass
class _Worker:
    executor: _Process
    device: str
    tasks: list[Future[Any]] = field(default_factory=list)
    has: set[str] = field(default_factory=set)
    lanes: Lanes | None = None


class LocalWorkers:
    is_local = True

    def __init__(self, device: str, jobs: int | None = None) -> None:
        self._context = multiprocessing.get_context("spawn")
        self._their_end, self._lifeline = self._context.Pipe(duplex=False)
        self._shared: dict[str, Images | Source] = {}
        # A process starts only when it gets a task. Two start now, so that they load torch together.
        self._workers = [self._new(device) for _ in range(jobs or cores())]
        try:
            survey = self._workers[0].executor.submit(tasks.survey, device)
            for worker in self._workers[1:2]:
                worker.executor.submit(tasks.warm_up, device)
            self.machine: tasks.Machine = survey.result()
        except BaseException:
            self.close()
            raise
        if self.machine.has_gpu:
            for spare in self._workers[1:]:
                spare.executor.shutdown()
            self._workers[1:] = [self._new(name) for name in self.machine.devices[1:jobs]]
            lanes = max(1, min(_MOST_LANES, self.machine.free_bytes // _BYTES_FOR_A_LANE))
            self.machine = self.machine._replace(lanes=lanes)
            for worker in self._workers:
                worker.lanes = Lanes(worker.executor, lanes)

    def _new(self, device: str) -> _Worker:
        return _Worker(_Process(1, self._context, _start_worker, (self._their_end,)), device)

    def count(self) -> int:
        return len(self._workers)

    def share(self, name: str, item: Images | Source) -> None:
        self._shared[name] = item

    def submit(self, task: Callable[..., Any], *arguments: Any, on: int | None = None) -> Future[Any]:
        for worker in self._workers:
            worker.tasks = [future for future in worker.tasks if not future.done()]
        worker = min(self._workers, key=lambda worker: len(worker.tasks)) if on is None else self._workers[on]
        for name in self._shared.keys() - worker.has:
            worker.executor.submit(tasks.receive, name, self._shared[name])
            worker.has.add(name)
        worker.tasks.append((worker.lanes or worker.executor).submit(task, worker.device, *arguments))
        return worker.tasks[-1]

    def in_use(self) -> AbstractContextManager[object]:
        return closing(self)

    def close(self) -> None:
        self._lifeline.close()
        for worker in self._workers:
            worker.executor.shutdown(cancel_futures=True)
        self._their_end.close()
