"""A step of Figure 1's CONV-8-400 on all cores, by each trainer and precision. docs/speed.md gives the results."""

import resource
import statistics
import tempfile
import time

import torch
from speed import job, summary

from effdepth.engine.training import devices
from effdepth.engine.training.fast import fourier
from effdepth.engine.training.fast.batched import BatchedTrainer
from effdepth.engine.training.plain import PlainTrainer, initial_network, initial_state
from effdepth.engine.training.trainer import Trainer
from effdepth.engine.workers import cores

REPEATS, STEPS = 5, 5
TARGETS = {"plain, bfloat16": 2, "plain, float32": 3.5}  # how many times as fast as these our step is to be
MOST_GB = 4


def trainer_for(kind: type[PlainTrainer | BatchedTrainer], precision: str) -> Trainer:
    with tempfile.TemporaryDirectory() as folder:
        (spec,) = job("CONV-8-400", 1, folder, precision=precision).specs()
    return kind(spec, [initial_state(initial_network(spec, 3, 10))])


def time_step(trainer: Trainer) -> float:
    """The median of some steps, in seconds. The rate is so low that the network stays alive."""
    images, labels = torch.randn(1, 128, 3, 32, 32), torch.randint(10, (1, 128))
    times = []
    for _ in range(STEPS):
        began = time.perf_counter()
        trainer.step(images, labels, 1e-4)
        times.append(time.perf_counter() - began)
    return statistics.median(times)


def main() -> None:
    if not fourier.pays_here():
        print("This processor has no bfloat16 instructions, so CONV-8-400 is not timed.")
        return
    devices.prepare("cpu", cores())
    ours = trainer_for(BatchedTrainer, "bfloat16")
    time_step(ours)
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * 1024 / 1e9  # before the others exist
    trainers = {
        "batched, bfloat16": ours,
        "batched, float32": trainer_for(BatchedTrainer, "float32"),
        "plain, bfloat16": trainer_for(PlainTrainer, "bfloat16"),
        "plain, float32": trainer_for(PlainTrainer, "float32"),
    }
    rounds = [{name: time_step(trainer) for name, trainer in trainers.items()} for _ in range(REPEATS)]
    print(f"CONV-8-400 on {cores()} cores: medians of {REPEATS} interleaved timings, with their range\n")
    print("| Trainer | A step | Over the first | Target |\n|:--|--:|--:|--:|")
    for name in trainers:
        step = summary([times[name] for times in rounds], " s")
        ratio = summary([times[name] / times["batched, bfloat16"] for times in rounds], "×")
        print(f"| {name} | {step} | {ratio} | {TARGETS.get(name, '')} |")
    print(f"\nThe first takes {peak:.1f} GB at most, where the target is under {MOST_GB}.")


if __name__ == "__main__":
    main()
