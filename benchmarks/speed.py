"""Training speed against two baselines. docs/speed.md gives the method and the results."""

import math
import tempfile
import time
from dataclasses import replace
from pathlib import Path

import click
import torch
import usual

from effdepth.data.images import Images
from effdepth.data.named import NAMED
from effdepth.data.standard import read_sample
from effdepth.execution.costs import Costs
from effdepth.execution.dispatch import dispatch
from effdepth.execution.fill import Resources, open_workers
from effdepth.execution.plan import estimate
from effdepth.execution.workers import Workers, cores
from effdepth.experiments.sweep import Sweep
from effdepth.parameters.schema import Settings
from effdepth.spec import Spec
from effdepth.store import Store

JOBS = {"cpu": {"MLP-10-100": 16, "CONV-10-50": 4, "CONV-10-100": 4}, "cuda": {"CONV-10-50": 64}}
HEADINGS = "| Network | Networks | Usual | Careful | effdepth | Against usual | Against careful | Share | Planned |"
DATA = NAMED["mnist-sample"]


def job(network: str, count: int, folder: str, **changes: object) -> Sweep:
    architecture, depth, width = network.lower().split("-")
    values = {"dataset": DATA.name, "train_size": 5000, "epochs": 10, "seeds": count}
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
    few = replace(images, test_images=images.test_images[:256], test_labels=images.test_labels[:256])
    usual.train_and_measure(specs[0].but(train_size=260, epochs=1), few, (mean, deviation), device)
    began = time.perf_counter()
    for spec in specs:
        usual.train_and_measure(spec, images, (mean, deviation), device)
    return time.perf_counter() - began


def product_rate(device: str) -> float:
    """Operations a second in a large matrix product on all cores: the best of several."""
    size, dtype = (2048, torch.float32) if device == "cpu" else (8192, torch.bfloat16)
    matrix, times = torch.randn(size, size, device=device, dtype=dtype), []
    for _ in range(8):
        began = time.perf_counter()
        float((matrix @ matrix)[0, 0])
        times.append(time.perf_counter() - began)
    return 2 * size**3 / min(times)


def operations(spec: Spec) -> int:
    """The multiplications and additions of a run's training steps, with convolution done directly."""
    width = spec.width
    if spec.architecture == "mlp":
        first, rest = 1024 * width, (spec.depth - 1) * width**2 + 10 * width
    else:
        first, rest = 1024 * width, 64 * ((4 + 9 * spec.depth) * width**2 + 10 * width)
    return 2 * (2 * first + 3 * rest) * spec.steps_per_epoch * spec.batch_size * spec.epochs


@click.command()
@click.argument("networks", nargs=-1)
@click.option("--device", type=click.Choice(list(JOBS)), default="cpu")
@click.option("--short", is_flag=True, help="Time the baselines on a few networks, and multiply.")
def main(networks: tuple[str, ...], device: str, short: bool) -> None:
    torch.set_num_threads(cores())
    images, rate = read_sample(), product_rate(device)
    ours = (
        {"trainer": "batched", "precision": "float32"}
        if device == "cpu"
        else {"trainer": "graph", "precision": "bfloat16"}
    )
    with tempfile.TemporaryDirectory() as folder, open_workers(device, Resources()) as workers:
        workers.share(DATA.fingerprint, images)
        print(f"{workers.count()} workers on {workers.machine.name}, torch {torch.__version__}")
        print(f"Matrix products run at {rate / 1e9:,.0f} GFLOP/s\n\n{HEADINGS}")
        print("|:--" + "|--:" * 8 + "|", flush=True)
        for trainer in ("plain", ours["trainer"]):  # each worker loads its data and finishes its imports
            time_workers(job("MLP-1-8", 4 * workers.count(), folder, epochs=1), workers, trainer)
        for network, count in JOBS[device].items():
            if networks and network not in networks:
                continue
            sweep = job(network, count, folder, precision=ours["precision"])
            fast, planned = time_workers(sweep, workers, ours["trainer"])
            some = count
            if short and network.startswith("CONV"):
                some = min(count, workers.count() * (4 if device == "cuda" else 1))
            careful = time_workers(job(network, some, folder), workers, "plain")[0] * math.ceil(count / some)
            specs = job(network, 1 if short else count, folder).specs()
            slow = time_usual(specs, images, device) * count / len(specs)
            share = sum(map(operations, sweep.specs())) / fast / rate
            print(
                f"| {network} | {count} | {slow:.0f} s | {careful:.1f} s | {fast:.1f} s | {slow / fast:.1f}× | "
                f"{careful / fast:.2f}× | {share:.0%} | {planned:.1f} s |",
                flush=True,
            )


if __name__ == "__main__":
    main()
