"""Several tasks at once in one worker process, each on a thread. Processes can't run kernels on a GPU together."""

import time
from collections.abc import Callable
from concurrent.futures import Executor, Future, ThreadPoolExecutor
from functools import cache
from itertools import count
from typing import Any

_POLL_SECONDS = 0.03
_RUNNING: dict[int, Future[Any]] = {}  # in the worker, by ticket


@cache
def _threads(lanes: int) -> ThreadPoolExecutor:
    return ThreadPoolExecutor(lanes)


def _begin(lanes: int, ticket: int, task: Callable[..., Any], *arguments: Any) -> None:
    _RUNNING[ticket] = _threads(lanes).submit(task, *arguments)


def _is_done(ticket: int) -> bool:
    return _RUNNING[ticket].done()


def _collect(ticket: int) -> Any:
    return _RUNNING.pop(ticket).result()


class Lanes:
    """Wraps the executor of one process, which takes one call at a time, so that no call to it lasts long."""

    def __init__(self, process: Executor, lanes: int) -> None:
        self._process, self._lanes, self._tickets = process, lanes, count()
        self._followers = ThreadPoolExecutor(lanes)

    def submit(self, task: Callable[..., Any], *arguments: Any) -> Future[Any]:
        return self._followers.submit(self._follow, next(self._tickets), task, *arguments)

    def _follow(self, ticket: int, task: Callable[..., Any], *arguments: Any) -> Any:
        self._process.submit(_begin, self._lanes, ticket, task, *arguments).result()
        while not self._process.submit(_is_done, ticket).result():
            time.sleep(_POLL_SECONDS)
        return self._process.submit(_collect, ticket).result()
