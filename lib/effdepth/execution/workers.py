"""Worker processes on this machine: one for each core, or for each GPU."""

import multiprocessing
import os
import signal
import threading
from collections.abc import Callable
from concurrent.futures import Future, ProcessPoolExecutor
from contextlib import suppress
from dataclasses import dataclass, field
from multiprocessing.connection import Connection
from pathlib import Path
from typing import Any, Protocol

import psutil

from effdepth.data.images import Images
from effdepth.execution import tasks
from effdepth.execution.lanes import Lanes

_MOST_LANES, _BYTES_FOR_A_LANE = 10, 7 * 2**30


class Workers(Protocol):
    machine: tasks.Machine

    def count(self) -> int:
        """How many workers there are. Each runs `machine.lanes` tasks at once."""

    def share(self, fingerprint: str, images: Images) -> None:
        """Give a data set to every worker."""

    def submit(self, task: Callable[..., Any], *arguments: Any) -> Future[Any]:
        """Run one of `tasks` on a worker."""

    def close(self) -> None: ...


def cores() -> int:
    """The cores that this process may use. Two threads of one core gain little, so they count once."""
    allowed = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
    with suppress(OSError, ValueError):  # a container's quota
        quota, period = Path("/sys/fs/cgroup/cpu.max").read_text().split()
        allowed = min(allowed, max(1, int(quota) // int(period)))
    return min(allowed, psutil.cpu_count(logical=False) or allowed)


def _start_worker(lifeline: Connection) -> None:
    """Leave Ctrl-C to the parent, and end as soon as it closes the lifeline, which it also does by dying."""
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    os.environ.setdefault("CUDA_DEVICE_MAX_CONNECTIONS", "32")  # with the usual 8, lanes wait in each other's queues

    def watch() -> None:
        with suppress(EOFError, OSError):
            lifeline.recv()
        os._exit(0)

    threading.Thread(target=watch, daemon=True).start()


@dataclass
class _Worker:
    executor: ProcessPoolExecutor
    device: str
    tasks: list[Future[Any]] = field(default_factory=list)
    has: set[str] = field(default_factory=set)
    lanes: Lanes | None = None


class LocalWorkers:
    def __init__(self, device: str, jobs: int | None = None) -> None:
        self._context = multiprocessing.get_context("spawn")
        self._their_end, self._lifeline = self._context.Pipe(duplex=False)
        self._images: dict[str, Images] = {}
        # A process starts only when it gets a task. Two are surveyed, so that they load torch together.
        self._workers = [self._new(device) for _ in range(jobs or cores())]
        try:
            surveys = [worker.executor.submit(tasks.survey, device) for worker in self._workers[:2]]
            self.machine: tasks.Machine = surveys[0].result()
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
        return _Worker(ProcessPoolExecutor(1, self._context, _start_worker, (self._their_end,)), device)

    def count(self) -> int:
        return len(self._workers)

    def share(self, fingerprint: str, images: Images) -> None:
        self._images[fingerprint] = images

    def submit(self, task: Callable[..., Any], *arguments: Any) -> Future[Any]:
        for worker in self._workers:
            worker.tasks = [future for future in worker.tasks if not future.done()]
        worker = min(self._workers, key=lambda worker: len(worker.tasks))
        for fingerprint in self._images.keys() - worker.has:
            worker.executor.submit(tasks.receive, fingerprint, self._images[fingerprint])
            worker.has.add(fingerprint)
        worker.tasks.append((worker.lanes or worker.executor).submit(task, worker.device, *arguments))
        return worker.tasks[-1]

    def close(self) -> None:
        self._lifeline.close()
        for worker in self._workers:
            worker.executor.shutdown(cancel_futures=True)
        self._their_end.close()
