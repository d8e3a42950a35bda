"""Workers on a Dask cluster. Data, checkpoints and records travel as values, so no disk is shared."""

import logging
import math
import sys
import time
import warnings
from collections.abc import Callable, Iterator
from concurrent.futures import BrokenExecutor, CancelledError, Future
from contextlib import contextmanager
from typing import Any

from distributed import Client, KilledWorker, WorkerPlugin
from distributed.comm import CommClosedError

from effdepth.data.images import Images
from effdepth.engine import tasks
from effdepth.errors import EffdepthError
from effdepth.models.own import Source

CONNECT_SECONDS = 15
# Dask's client logs a traceback for each thing that fails once its scheduler has gone. That is reported from here.
for _name in ("distributed", "distributed.client", "tornado.application", "asyncio"):
    logging.getLogger(_name).setLevel(logging.CRITICAL)


class _Shared(WorkerPlugin):
    """The scheduler keeps a plugin, so a worker that joins later or restarts gets the data too."""

    idempotent = True

    def __init__(self, name: str, item: Images | Source) -> None:
        self.name, self._name, self._item = f"effdepth-{name}", name, item

    def setup(self, worker: object) -> None:
        tasks.receive(self._name, self._item)


class ClusterWorkers:
    is_local = False

    def __init__(self, device: str, address: str, deadline: float = math.inf) -> None:
        try:
            self._client = Client(address, timeout=CONNECT_SECONDS, set_as_default=False)
        except (OSError, ValueError) as error:
            raise EffdepthError(f"No Dask scheduler answers at {address}. Start one, or check the address.") from error
        self._device, self._address, self._executor = device, address, self._client.get_executor(pure=False)
        with self._explaining():
            if not self._client.nthreads():
                print(f"Waiting for a worker to join {address}.", file=sys.stderr)
            while not self._client.nthreads():
                if time.monotonic() > deadline:
                    raise EffdepthError(f"No worker joined {address} within --minutes, so nothing was trained.")
                time.sleep(0.2)
            self.machine: tasks.Machine = self.submit(tasks.survey).result()

    @contextmanager
    def _explaining(self) -> Iterator[None]:
        """On an error, let the cluster go. A lost scheduler shows as many kinds of error, so the client is asked."""
        try:
            yield
        except BaseException as error:
            is_lost = isinstance(error, (CommClosedError, CancelledError)) or self._client.status != "running"
            self._client.close()
            if isinstance(error, KilledWorker):  # Dask moves a task when its worker dies, and this is when it gives up
                raise BrokenExecutor from error
            if is_lost and isinstance(error, Exception):
                raise EffdepthError(
                    f"The Dask scheduler at {self._address} has gone. Finished runs and checkpoints are kept. "
                    "Start it again, and repeat the command."
                ) from error
            raise

    @contextmanager
    def in_use(self) -> Iterator[None]:
        with self._explaining():
            yield
        self._client.close()

    def count(self) -> int:
        return max(1, sum(self._client.nthreads().values()))

    def share(self, name: str, item: Images | Source) -> None:
        self._client.register_plugin(_Shared(name, item))

    def submit(self, task: Callable[..., Any], *arguments: Any, on: int | None = None) -> Future[Any]:
        with warnings.catch_warnings():
            warnings.filterwarnings("ignore", "Sending large graph")  # checkpoints, which change every time
            return self._executor.submit(task, self._device, *arguments)
