"""The way from experiments to records: check the device and the data, tell the cost, and train."""

import math
import sys
import time
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from concurrent.futures import BrokenExecutor
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from effdepth.data.images import Facts
from effdepth.data.sources import describe, load
from effdepth.engine.check import require_true_replay
from effdepth.engine.costs import Costs
from effdepth.engine.dispatch import dispatch
from effdepth.engine.plan import Estimate, LacksRuns, WantsRuns, estimate, format_plan
from effdepth.engine.tasks import Machine
from effdepth.engine.workers import LocalWorkers, Workers
from effdepth.errors import EffdepthError
from effdepth.experiments.experiment import Experiment
from effdepth.models.own import is_own, source_of
from effdepth.spec import Spec
from effdepth.store.runs import Replicates, Store
from effdepth.wording import counted, listed

_OPEN_FILES = 10_240  # the most that macOS grants
_LONG_SECONDS = 60  # training that takes longer is worth a check of the card first


@dataclass(frozen=True)
class Resources:
    """Where and how to train. None of this changes a run's key."""

    jobs: int | None = None
    scheduler: str | None = None
    trainer: str = "graph"  # which is the batched one, wherever steps can't be replayed
    keep_weights: bool = False


class ListedRuns:
    """Runs that are known from the start, as a demand of their own."""

    def __init__(self, specs: Sequence[Spec], store: Store, description: str) -> None:
        self._specs, self.store, self.description = list(specs), store, description

    def specs(self) -> list[Spec]:
        return self._specs

    def missing(self) -> list[Spec]:
        return [spec for spec in self._specs if self.store.get(spec) is None]

    def possible_later_runs(self) -> tuple[list[Spec], list[Spec]]:
        return [], []


@contextmanager
def open_workers(device: str, resources: Resources, deadline: float = math.inf) -> Iterator[Workers]:
    with suppress(ImportError, ValueError, OSError):  # each run in training holds a lock file open
        import resource

        soft, hard = resource.getrlimit(resource.RLIMIT_NOFILE)
        if 0 <= soft < _OPEN_FILES:  # a negative limit is none
            resource.setrlimit(resource.RLIMIT_NOFILE, (_OPEN_FILES if hard < 0 else min(_OPEN_FILES, hard), hard))
    try:
        workers: Workers
        if resources.scheduler is None:
            workers = LocalWorkers(device, resources.jobs)
        else:
            try:
                from effdepth.engine.cluster import ClusterWorkers
            except ImportError as error:
                raise EffdepthError("--scheduler needs Dask. Install it with: pip install distributed") from error
            workers = ClusterWorkers(device, resources.scheduler, deadline)
        with workers.in_use():
            yield workers
    except BrokenExecutor as error:
        raise EffdepthError(
            "A worker died or was cut off, most often for want of memory. Finished runs and checkpoints "
            "are kept. Repeat the command, with fewer --jobs if it happens again."
        ) from error


def _datasets(experiments: Iterable[Experiment]) -> dict[str, Facts]:
    return {each.values.dataset: each.facts for experiment in experiments for each in experiment.settings}


def _calibrate(workers: Workers, trainer: str, datasets: Mapping[str, Facts], demands: Iterable[WantsRuns]) -> Costs:
    specs = [spec for demand in demands for part in (demand.missing(), *demand.possible_later_runs()) for spec in part]
    for architecture in {spec.architecture for spec in specs if is_own(spec.architecture)}:
        workers.share((source := source_of(architecture)).digest, source)
    return Costs(workers, trainer, {facts.fingerprint: facts for facts in datasets.values()}, specs)


def _report(
    demands: Mapping[str, WantsRuns], costs: Costs | None, workers: Workers | None, cheapest_first: bool = False
) -> tuple[str, Estimate]:
    count = workers.count() if workers else 1
    entries = [(name, estimate([demand], costs, count), demand.description) for name, demand in demands.items()]
    if cheapest_first:
        entries.sort(key=lambda entry: entry[1].seconds)
    total = estimate(list(demands.values()), costs, count)
    if len(entries) > 1:
        entries.append(("all", total, "shared runs count once"))
    text = format_plan(entries)
    if workers:
        text += f"\nTimes are for {counted(count, 'worker')} on {workers.machine.name}."
    if total.to_train[0] != total.to_train[1]:
        text += " A range is the bound's second stage, which depends on the first."
    if workers and workers.machine.compiler_fault:
        text += "\nNo C compiler works here (cc, or the variable CC). With one, convolutional networks train faster."
        text += f"\nIt said: {workers.machine.compiler_fault}"
    return text, total


def plan(experiments: Mapping[str, Experiment], resources: Resources) -> str:
    """The runs needed and in hand, and the time to train the rest. It needs no data, and trains nothing."""
    if not (incomplete := [experiment for experiment in experiments.values() if experiment.missing()]):
        return _report(experiments, None, None)[0]
    device = incomplete[0].device
    with open_workers("auto" if device == "cuda" else device, resources) as workers:
        if device == "cuda" and not workers.machine.has_gpu:
            return (
                f"{_report(experiments, None, None)[0]}\nThese parameters ask for a GPU, and there is none here to "
                "time. docs/clusters.md has estimates for one. For this processor's times, add --device cpu."
            )
        costs = _calibrate(workers, resources.trainer, _datasets(incomplete), incomplete)
        return _report(experiments, costs, workers, cheapest_first=True)[0]


def _require_fast_arithmetic(machine: Machine, specs: Iterable[Spec]) -> None:
    if not machine.has_bfloat16 and any(spec.precision == "bfloat16" for spec in specs):
        raise EffdepthError(
            f"The {machine.name} is older than compute capability 8.0, so it has no fast bfloat16, and would train far "
            "more slowly than in float32. Add -p precision float32."
        )


def _train(
    demands: Mapping[str, WantsRuns],
    datasets: Mapping[str, Facts],
    device: str,
    data: Path,
    resources: Resources,
    *,
    retrain: bool = False,
    minutes: float = math.inf,
    first: Sequence[LacksRuns] = (),
    approve: Callable[[Estimate], None] = lambda _: None,
    tell: Callable[[str], None] = lambda text: print(text, file=sys.stderr),
) -> int:
    deadline = time.monotonic() + 60 * minutes
    replicates, again = Replicates(next(iter(demands.values())).store), dict[str, WantsRuns]()
    if retrain:
        for name, demand in demands.items():
            recorded = [spec for spec in demand.specs() if demand.store.get(spec)]
            again[f"{name}, again"] = ListedRuns(recorded, replicates, "the recorded runs, as replicates")
    demands, trained = {**demands, **again}, 0
    if minutes and (incomplete := [demand for demand in demands.values() if demand.missing()]):
        wanted = {spec.fingerprint for demand in incomplete for spec in demand.missing()}
        with open_workers(device, resources, deadline) as workers:
            _require_fast_arithmetic(workers.machine, (spec for demand in incomplete for spec in demand.missing()))
            loading_began = time.monotonic()
            images = {
                each.fingerprint: load(name, data) for name, each in datasets.items() if each.fingerprint in wanted
            }
            deadline += time.monotonic() - loading_began  # a download may take longer than all the training
            costs = _calibrate(workers, resources.trainer, datasets, incomplete)
            text, total = _report(demands, costs, workers)
            tell(text)
            approve(total)
            if workers.machine.has_gpu and resources.trainer == "graph" and total.seconds[1] > _LONG_SECONDS:
                require_true_replay(workers, (spec for demand in incomplete for spec in demand.missing()))
            for fingerprint, each in images.items():
                workers.share(fingerprint, each)
            trained = dispatch(incomplete, workers, costs, resources.trainer, deadline, resources.keep_weights, first)
    if not any(demand.missing() for demand in again.values()):
        replicates.forget(spec.key for demand in again.values() for spec in demand.specs())
    return trained


def train_missing(experiments: Mapping[str, Experiment], data: Path, resources: Resources, **how: Any) -> int:
    """Train what the experiments lack, within `minutes`, and return the number of runs trained.

    `tell` gets the plan, and `approve` may then stop it by raising. With `retrain`, recorded runs are
    trained again, as replicates. The runs of `first` go ahead of the others.
    """
    if not experiments:
        return 0
    device = next((each for each in experiments.values() if each.missing()), next(iter(experiments.values()))).device
    return _train(experiments, _datasets(experiments.values()), device, data, resources, **how)


def train_listed(
    specs: Sequence[Spec],
    datasets: Sequence[str],
    store: Store,
    device: str,
    data: Path,
    resources: Resources,
    **how: Any,
) -> int:
    """As `train_missing`, for runs that are given one by one. `datasets` are the names or paths of their data."""
    demand = ListedRuns(specs, store, listed(spec.network for spec in specs))
    return _train({"by key": demand}, {name: describe(name) for name in datasets}, device, data, resources, **how)
