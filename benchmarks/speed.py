"""Training speed against two baselines, and on more cores. docs/speed.md gives the method and the results."""

import math
import statistics
import tempfile
import time
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

import click
import torch
import usual

from effdepth.data.images import Images
from effdepth.data.named import NAMED
from effdepth.data.standard import read_sample
from effdepth.engine.costs import Costs
from effdepth.engine.dispatch import dispatch
from effdepth.engine.plan import estimate
from effdepth.engine.train import Resources, open_workers
from effdepth.engine.workers import Workers, cores
from effdepth.experiments.parameters.schema import Settings
from effdepth.experiments.sweep import Sweep
from effdepth.spec import Spec
from effdepth.store.runs import Store

# The networks in a job, for each worker.
JOBS = {"cpu": {"MLP-10-100": 8, "CONV-10-50": 1, "CONV-10-100": 1}, "cuda": {"CONV-10-50": 64}}
# The jobs are short, so the test set is too: the measurement then has the share that it has in a run of 5,000 images.
DATA = replace(NAMED["mnist-sample"], test_images=200)


def read_data() -> Images:
    sample, count = read_sample(), DATA.test_images
    return replace(sample, test_images=sample.test_images[:count], test_labels=sample.test_labels[:count])


def job(network: str, count: int, folder: str, **changes: object) -> Sweep:
    architecture, depth, width = network.lower().split("-")
    values = {"dataset": DATA.name, "train_size": 1280, "epochs": 8, "seeds": count, "retries": 0}
    values |= {"architecture": architecture, "width": width, "depths": depth} | changes
    return Sweep([Settings.of(values)], Store(Path(tempfile.mkdtemp(dir=folder)), packaged=None))


def time_workers(sweep: Sweep, workers: Workers, trainer: str) -> tuple[float, float]:
    """The seconds that it takes to fill the store, and those that the plan foretold."""
    costs = Costs(workers, trainer, {DATA.fingerprint: DATA}, sweep.specs())
    planned, began = estimate([sweep], costs, workers.count()).seconds[0], time.perf_counter()
    dispatch([sweep], workers, costs, trainer, math.inf)
    seconds = time.perf_counter() - began
    if any(record.ending is None for record in sweep.records()):
        raise SystemExit("A run diverged and ended early, so its time says nothing.")
    return seconds, planned


def time_usual(specs: list[Spec], images: Images, device: str) -> float:
    mean, deviation = (float(each[0]) / 255 for each in images.statistics())
    # The first optimiser imports much of torch, and the first convolution on a GPU loads cuDNN.
    usual.train_and_measure(specs[0].but(train_size=260, epochs=1), images, (mean, deviation), device)
    began = time.perf_counter()
    for spec in specs:
        usual.train_and_measure(spec, images, (mean, deviation), device)
    return time.perf_counter() - began


def summary(values: Sequence[float], unit: str) -> str:
    return f"{statistics.median(values):.3g}{unit} ({min(values):.3g} to {max(values):.3g})"


def against_baselines(network: str, device: str, workers: Workers, folder: str, repeats: int) -> str:
    """Each repeat times all three in turn, so that a ratio is of neighbours in time. The usual loop trains one network
    after another, so one is timed, and multiplied."""
    count = JOBS[device][network] * workers.count()
    trainer, precision = ("batched", "float32") if device == "cpu" else ("graph", "bfloat16")
    ours, over_careful, over_usual, planned = [], [], [], []
    for _ in range(repeats):
        seconds, foretold = time_workers(job(network, count, folder, precision=precision), workers, trainer)
        ours.append(seconds)
        planned.append(foretold / seconds)
        over_careful.append(time_workers(job(network, count, folder), workers, "plain")[0] / seconds)
        over_usual.append(count * time_usual(job(network, 1, folder).specs(), read_data(), device) / seconds)
    cells = summary(ours, " s"), summary(over_careful, "×"), summary(over_usual, "×"), summary(planned, "")
    return f"| {network} | {count} | {' | '.join(cells)} |"


def on_all_cores(workers: Workers, folder: str, repeats: int) -> str:
    with open_workers("cpu", Resources(jobs=1)) as single:
        single.share(DATA.fingerprint, read_data())
        time_workers(job("CONV-1-16", 1, folder, epochs=1), single, "batched")
        times = [
            [time_workers(job("CONV-10-50", 1, folder, epochs=20), each, "batched")[0] for each in (single, workers)]
            for _ in range(repeats)
        ]
    one, every = zip(*times, strict=True)
    return (
        f"One CONV-10-50 takes {summary(one, ' s')} on one core and {summary(every, ' s')} on {workers.count()}: "
        f"{summary([slow / fast for slow, fast in times], '×')}"
    )


@click.command()
@click.argument("networks", nargs=-1)
@click.option("--device", type=click.Choice(list(JOBS)), default="cpu")
@click.option("--short", is_flag=True, help="Three repeats, and not five.")
def main(networks: tuple[str, ...], device: str, short: bool) -> None:
    """Time NETWORKS, or all of them. The word `cores` stands for one run on all cores."""
    torch.set_num_threads(cores())
    repeats = 3 if short else 5
    with tempfile.TemporaryDirectory() as folder, open_workers(device, Resources()) as workers:
        workers.share(DATA.fingerprint, read_data())
        print(f"{workers.count()} workers on {workers.machine.name}, torch {torch.__version__}")
        print(f"Medians of {repeats} interleaved timings, with their range\n")
        print("| Network | Networks | effdepth | Against careful | Against usual | Planned over actual |")
        print("|:--" + "|--:" * 5 + "|", flush=True)
        for trainer in ("plain", "batched"):  # each worker loads its data and finishes its imports
            time_workers(job("CONV-1-16", 2 * workers.count(), folder, epochs=1), workers, trainer)
        for network in JOBS[device]:
            if network in networks or not networks:
                print(against_baselines(network, device, workers, folder, repeats), flush=True)
        if device == "cpu" and ("cores" in networks or not networks):
            print(f"\n{on_all_cores(workers, folder, repeats)}")


if __name__ == "__main__":
    main()
