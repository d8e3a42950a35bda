"""One run on two threads against one, on an idle machine and beside a busy core. It needs two cores, and Linux."""

import os
import statistics
import subprocess
import sys
import tempfile
from pathlib import Path

from effdepth.store.runs import Store

RUN = {"architecture": "conv", "width": 50, "depths": 5, "train_size": 1280, "epochs": 6, "measure_every": 0}


def wall_seconds(threads: int) -> float:
    with tempfile.TemporaryDirectory() as folder:
        pairs = [text for name, value in (RUN | {"retries": 0}).items() for text in ("-p", name, str(value))]
        line = [sys.executable, "-m", "effdepth", "train", "fig1", *pairs, "--jobs", str(threads), "--store", folder]
        subprocess.run(line, check=True, capture_output=True)
        return (next(Store(Path(folder), None).records()).origin.seconds or 0) / threads


def compare(case: str) -> None:
    ratios = [wall_seconds(2) / wall_seconds(1) for _ in range(3)]
    print(
        f"{case}: two threads take {statistics.median(ratios):.2f} ({min(ratios):.2f} to {max(ratios):.2f}) of one's time"
    )


def main() -> None:
    os.sched_setaffinity(0, cores := sorted(os.sched_getaffinity(0))[:2])
    compare("Idle")
    with subprocess.Popen([sys.executable, "-c", "while True: pass"]) as busy:
        try:
            os.sched_setaffinity(busy.pid, cores[:1])
            compare("Beside a busy core")
        finally:
            busy.kill()


if __name__ == "__main__":
    main()
