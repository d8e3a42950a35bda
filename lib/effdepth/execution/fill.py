"""The way from experiments to records: check the device and the data, tell the cost, and train."""

import math
import sys
import time
from collections.abc import Callable, Iterator, Mapping, Sequence
from concurrent.futures import BrokenExecutor
from contextlib import closing, contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path

from effdepth.data.sources import load
from effdepth.errors import EffdepthError
from effdepth.execution.costs import Costs
from effdepth.execution.dispatch import dispatch
from effdepth.execution.plan import Demand, Estimate, estimate, format_plan
from effdepth.execution.workers import LocalWorkers, Workers
from effdepth.experiments.experiment import Experiment
from effdepth.spec import Spec
from effdepth.store import Replicates, Store


@dataclass(frozen=True)
class Resources:
    """Where and how to train. None of this changes a run's key."""

    jobs: int | None = None
    scheduler: str | None = None
    trainer: str = "batched"


class Retraining:
    """The demand to train an experiment's recorded runs again."""

    def __init__(self, experiment: Experiment, replicates: Replicates) -> None:
        self.store: Store = replicates
        self.description = "the recorded runs, as replicates"
        self._specs = [spec for spec in experiment.specs() if experiment.store.get(spec)]

    def specs(self) -> list[Spec]:
        return self._specs

    def missing(self) -> list[Spec]:
        return [spec for spec in self._specs if self.store.get(spec) is None]

    def outlook(self) -> tuple[list[Spec], list[Spec]]:
        return [], []


@contextmanager
def open_workers(device: str, resources: Resources) -> Iterator[Workers]:
    with suppress(ImportError, ValueError, OSError):  # each run in training holds a lock file open
        import resource

        resource.setrlimit(resource.RLIMIT_NOFILE, (resource.getrlimit(resource.RLIMIT_NOFILE)[1],) * 2)
    deaths: tuple[type[Exception], ...] = (BrokenExecutor,)
    try:
        workers: Workers
        if resources.scheduler is None:
            workers = LocalWorkers(device, resources.jobs)
        else:
            try:
                from effdepth.execution.cluster import DEATHS, ClusterWorkers
            except ImportError as error:
                raise EffdepthError("--scheduler needs Dask. Install it with: pip install distributed") from error
            deaths = DEATHS
            workers = ClusterWorkers(device, resources.scheduler)
        with closing(workers):
            yield workers
    except deaths as error:
        raise EffdepthError(
            "A worker died or was cut off, most often for want of memory. Finished runs and checkpoints "
            "are kept. Repeat the command, with fewer --jobs if it happens again."
        ) from error


def _calibrate(workers: Workers, trainer: str, experiments: Sequence[Experiment], demands: Sequence[Demand]) -> Costs:
    facts = {each.facts.fingerprint: each.facts for experiment in experiments for each in experiment.settings}
    specs = [spec for demand in demands for part in (demand.missing(), *demand.outlook()) for spec in part]
    return Costs(workers, trainer, facts, specs)


def _report(demands: Mapping[str, Demand], costs: Costs | None, workers: Workers | None) -> tuple[str, Estimate]:
    count = workers.count() if workers else 1
    entries = [(name, estimate([demand], costs, count), demand.description) for name, demand in demands.items()]
    total = estimate(list(demands.values()), costs, count)
    text = format_plan(entries + [("all", total, "shared runs count once")] * (len(entries) > 1))
    if workers:
        text += f"\nTimes are for {count} worker{'s' * (count > 1)} on {workers.machine.name}."
    if total.to_train[0] != total.to_train[1]:
        text += " A range is the bound's second stage, which depends on the first."
    if workers and workers.machine.lacks_compiler:
        text += "\nNo C compiler works here (cc, or the variable CC). With one, convolutional networks train faster."
    return text, total


def plan(experiments: Mapping[str, Experiment], resources: Resources) -> str:
    """The runs needed and in hand, and the time to train the rest. It needs no data, and trains nothing."""
    if not (incomplete := [experiment for experiment in experiments.values() if experiment.missing()]):
        return _report(experiments, None, None)[0]
    device = incomplete[0].device
    with open_workers("auto" if device == "cuda" else device, resources) as workers:
        text, _ = _report(experiments, _calibrate(workers, resources.trainer, incomplete, incomplete), workers)
        if device == "cuda" and not workers.machine.has_gpu:
            text += "\nThe parameters ask for a GPU, and there is none here: these times are for --device cpu."
    return text


def fill(
    experiments: Mapping[str, Experiment],
    data: Path,
    resources: Resources,
    *,
    retrain: bool = False,
    minutes: float = math.inf,
    approve: Callable[[Estimate], None] = lambda _: None,
    tell: Callable[[str], None] = lambda text: print(text, file=sys.stderr),
) -> int:
    """Train what the experiments lack, and return the number of runs trained.

    `tell` gets the plan, and `approve` may then stop it by raising. With `retrain`, recorded runs are
    trained again, as replicates.
    """
    deadline = time.monotonic() + 60 * minutes
    demands: dict[str, Demand] = dict(experiments)
    owners = dict(experiments)
    if retrain and experiments:
        replicates = Replicates(next(iter(experiments.values())).store)
        owners |= {f"{name}, again": each for name, each in experiments.items()}
        demands |= {f"{name}, again": Retraining(each, replicates) for name, each in experiments.items()}
    if not (missing := {name: specs for name, demand in demands.items() if (specs := demand.missing())}):
        return 0
    incomplete = [owners[name] for name in missing]
    wanted = {spec.fingerprint for specs in missing.values() for spec in specs}
    sources = {each.facts.fingerprint: each.values.dataset for owner in incomplete for each in owner.settings}
    with open_workers(incomplete[0].device, resources) as workers:
        images = {fingerprint: load(source, data) for fingerprint, source in sources.items() if fingerprint in wanted}
        open_demands = [demands[name] for name in missing]
        costs = _calibrate(workers, resources.trainer, incomplete, open_demands)
        text, total = _report(demands, costs, workers)
        tell(text)
        approve(total)
        for fingerprint, each in images.items():
            workers.share(fingerprint, each)
        return dispatch(open_demands, workers, costs, resources.trainer, deadline)
