"""A training step as a CUDA graph. Each thread replays on a stream of its own, so several groups share a GPU."""

import threading
from collections.abc import Callable, Hashable, Sequence
from contextlib import AbstractContextManager, nullcontext

import torch
from torch import Tensor

_TURN, _THREAD = threading.RLock(), threading.local()
_FEW = 8  # a group this small waits on its many short kernels, so they go ahead of larger groups' long ones
_AHEAD = 4  # steps between waits, so that no thread fills the driver's queue


def turn(device: torch.device) -> AbstractContextManager[object]:
    """Threads take turns to capture and to measure: a capture can't bear every CUDA call, and probes need memory."""
    return _TURN if device.type == "cuda" else nullcontext()


def _capture(step: Callable[[], object], beside: torch.cuda.CUDAGraph | None = None) -> torch.cuda.CUDAGraph:
    graph = torch.cuda.CUDAGraph()  # torch.cuda.graph would first wait for every other stream
    graph.capture_begin(beside.pool() if beside else None, capture_error_mode="thread_local")
    try:
        step()
    finally:
        graph.capture_end()
    return graph


class _Lane:
    """A stream, and the one graph that runs on it."""

    def __init__(self, device: torch.device, priority: int) -> None:
        self.stream = torch.cuda.Stream(device, priority)
        self._graph: torch.cuda.CUDAGraph | None = None
        self._name: Hashable = None
        with _TURN, torch.cuda.stream(self.stream):
            # This graph is never replayed. It holds a memory pool open, which each later one reuses.
            self._anchor = _capture(lambda: torch.zeros(1, device=device))

    def repeat(self, step: Callable[[], object], times: int, name: Hashable) -> None:
        """Take a step `times` times. It is captured again only when its `name` changes."""
        if self._graph is None or name != self._name:
            with _TURN, torch.autograd.set_multithreading_enabled(False):
                self._graph = None  # first, since dropping a graph can free cuBLAS's workspace on its stream
                step()  # libraries set themselves up and kernels compile, which a graph can't hold
                self.stream.synchronize()
                self._graph, self._name, times = _capture(step, self._anchor), name, times - 1
        last = None
        for index in range(times):
            self._graph.replay()
            if index % _AHEAD == 0:
                if last:
                    last.synchronize()
                last = self.stream.record_event()


class Replay:
    """One group's steps. The graph fetches its own batch, so a step costs the host one call."""

    def __init__(self, device: torch.device, members: int) -> None:
        self._device, self._priority = device, -1 if members <= _FEW else 0
        self._position, self._total = torch.zeros(1, dtype=torch.long, device=device), torch.zeros(members).to(device)
        self._batches: list[Tensor] = []
        self._name = object()

    @property
    def _lane(self) -> _Lane:
        """The calling thread's own: a group's next slice may fall to another thread."""
        lanes = vars(_THREAD)
        if (name := f"{self._device} {self._priority}") not in lanes:
            lanes[name] = _Lane(self._device, self._priority)
        return lanes[name]

    def total(self, step: Callable[..., Tensor], batches: Sequence[Tensor]) -> Tensor:
        """The sum of `step` over the first axis of `batches`. Neither the step nor their shapes may ever change."""
        self._batches = self._batches or [torch.empty_like(part) for part in batches]
        for fixed, part in zip(self._batches, batches, strict=True):
            fixed.copy_(part)
        self._position.zero_()
        self._total.zero_()

        def next_step() -> None:
            self._total += step(*(part.index_select(0, self._position)[0] for part in self._batches))
            self._position += 1

        stream = self._lane.stream
        stream.wait_stream(torch.cuda.current_stream(stream.device))
        with torch.cuda.stream(stream):
            self._lane.repeat(next_step, len(batches[0]), self._name)
        stream.record_event().synchronize()  # the host waits: the default stream would hold up every other thread
        return self._total
