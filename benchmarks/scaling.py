"""Memory and time at scale. Each case runs in a process of its own. docs/speed.md gives the results."""

import resource
import tempfile
import time
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

import click
import numpy as np
import torch
from speed import DATA, job, time_workers

from effdepth import network, probe
from effdepth.data.standard import read_sample
from effdepth.engine.train import Resources, open_workers
from effdepth.engine.training.group import Group
from effdepth.engine.training.inputs import DeviceData
from effdepth.experiments.sweep import Sweep
from effdepth.store.record import Record
from effdepth.store.runs import Store, record_path


def probing(name: str, images: int) -> float:
    model, inputs = network(name, 3), torch.randn(images, 3, 32, 32)
    began = time.perf_counter()
    probe(model, (inputs, torch.arange(images) % 10))
    return time.perf_counter() - began


def training(runs: int, images: int) -> float:
    with tempfile.TemporaryDirectory() as folder, open_workers("cpu", Resources()) as workers:
        workers.share(DATA.fingerprint, read_sample())
        return time_workers(job("MLP-3-100", runs, folder, train_size=images, epochs=4), workers, "batched")[0]


def reading(runs: int) -> float:
    """Finding and reading a store's records, which are copies of one run under different seeds."""
    with tempfile.TemporaryDirectory() as folder:
        sweep = job("MLP-10-8", runs, folder, train_size=200, epochs=1)
        (record,) = Group(sweep.specs()[:1], DeviceData(read_sample(), torch.device("cpu"))).advance()
        assert isinstance(record, Record)
        for spec in sweep.specs():
            (path := record_path(Path(folder) / "runs", spec.key)).parent.mkdir(parents=True, exist_ok=True)
            path.write_bytes(record.model_copy(update={"key": spec.key, "spec": spec}).to_bytes())
        began = time.perf_counter()
        table = Sweep([sweep.settings[0].values], Store(Path(folder), None)).runs
        assert np.isfinite(table["test_error"]).sum() == runs
        return time.perf_counter() - began


def _with_peak(case: Callable[..., float], *arguments: object) -> tuple[float, float]:
    seconds = case(*arguments)
    peaks = (resource.getrusage(who).ru_maxrss for who in (resource.RUSAGE_SELF, resource.RUSAGE_CHILDREN))
    return seconds, max(peaks) * 1024 / 1e9


CASES: dict[str, tuple[object, ...]] = {
    "Probe MLP-20-400, 5,000 images": (probing, "MLP-20-400", 5_000),
    "Probe MLP-20-400, 50,000 images": (probing, "MLP-20-400", 50_000),
    "Probe CONV-20-400, 512 images": (probing, "CONV-20-400", 512),
    "Train 32 MLP-3-100 for 4 epochs on 1,000 images": (training, 32, 1_000),
    "Train 320 of them": (training, 320, 1_000),
    "Train 32 of them on 10,000 images": (training, 32, 10_000),
    "Find and read 1,000 records": (reading, 1_000),
    "Find and read 10,000 records": (reading, 10_000),
}


@click.command()
@click.argument("words", nargs=-1)
def main(words: tuple[str, ...]) -> None:
    """Run the cases whose titles start with one of WORDS, or all of them."""
    print("| Case | Time | Peak memory of the largest process |\n|:--|--:|--:|")
    for title, case in CASES.items():
        if not title.startswith(words or ""):
            continue
        with ProcessPoolExecutor(1, max_tasks_per_child=1) as fresh:
            seconds, gigabytes = fresh.submit(_with_peak, *case).result()  # type: ignore[arg-type]
        print(f"| {title} | {seconds:.1f} s | {gigabytes:.2f} GB |", flush=True)


if __name__ == "__main__":
    main()
