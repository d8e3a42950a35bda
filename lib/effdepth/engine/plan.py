"""What is left to train, and how long that will take."""

import math
from collections.abc import Iterable, Sequence
from typing import NamedTuple, Protocol

from tabulate import tabulate

from effdepth.engine.costs import Costs
from effdepth.spec import Spec
from effdepth.store.runs import Store


class LacksRuns(Protocol):
    @property
    def store(self) -> Store: ...

    def missing(self) -> list[Spec]: ...


class WantsRuns(LacksRuns, Protocol):
    """An experiment, as training sees it."""

    @property
    def description(self) -> str: ...

    def specs(self) -> list[Spec]: ...

    def possible_later_runs(self) -> tuple[list[Spec], list[Spec]]: ...


class Estimate(NamedTuple):
    """Each pair is the least and the most. They differ where the bound's second stage isn't known yet."""

    in_hand: int
    to_train: tuple[int, int]
    seconds: tuple[float, float]


def seconds_left(costs: Costs, specs: Iterable[Spec], store: Store, workers: int) -> dict[str, float]:
    """Each run's share of a worker's time, less what its checkpoint has done."""
    seconds = costs.each(specs, workers)
    for key in store.checkpointed_keys() & seconds.keys():
        if checkpoint := store.checkpoint(key):
            seconds[key] *= 1 - checkpoint.progress.epochs_done / checkpoint.progress.spec.epochs
    return seconds


def estimate(demands: Sequence[WantsRuns], costs: Costs | None, workers: int) -> Estimate:
    """For some experiments together, with each shared run counted once. Without `costs`, their seconds are NaN."""
    in_hand: set[tuple[Store, str]] = set()
    ends: tuple[dict[tuple[Store, str], float], ...] = ({}, {})
    longest = [0.0, 0.0]  # a single run takes its time, however many workers there are
    for demand in demands:
        store, missing = demand.store, demand.missing()
        in_hand |= {(store, spec.key) for spec in demand.specs() if store.get(spec)}
        for index, later in enumerate(demand.possible_later_runs()) if missing else ():
            if costs is None:
                ends[index].update({(store, spec.key): math.nan for spec in missing + later})
                continue
            seconds = seconds_left(costs, missing + later, store, workers)
            ends[index].update({(store, key): each for key, each in seconds.items()})
            slowest = max(missing + later, key=lambda spec: seconds[spec.key])
            longest[index] = max(longest[index], seconds[slowest.key] / costs.speed_up(slowest, workers))
    least, most = (max(sum(end.values()) / workers, alone) for end, alone in zip(ends, longest, strict=True))
    return Estimate(len(in_hand), (len(ends[0]), len(ends[1])), (least, max(least, most)))


def duration(seconds: float) -> str:
    for unit, size, below in (("s", 1, 100), ("min", 60, 100), ("h", 3600, 48)):
        if seconds / size < below:
            return f"{seconds / size:.{int(unit != 's' and seconds / size < 10)}f} {unit}"
    return f"{seconds / 86400:,.{int(seconds < 864_000)}f} days"


def _span(texts: Iterable[str]) -> str:
    return " to ".join(dict.fromkeys(texts))


def time_span(seconds: Iterable[float]) -> str:
    return _span(map(duration, seconds))


def format_plan(entries: Iterable[tuple[str, Estimate, str]]) -> str:
    """A line for each name, estimate and description."""
    rows = []
    for name, each, description in entries:
        needed = _span(f"{each.in_hand + count:,}" for count in each.to_train)
        time = "not timed" if math.isnan(each.seconds[0]) else time_span(each.seconds)
        rows.append((name, needed, f"{each.in_hand:,}", time if each.to_train[1] else "none", description))
    header = ("notebook", "runs needed", "in hand", "time to train", "settings")
    return tabulate(rows, header, "plain", disable_numparse=True, colalign=("left", "right", "right") if rows else None)
