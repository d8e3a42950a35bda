"""One run on two threads against one, on an idle machine and beside a busy core. It needs two cores, and Linux."""

import os
import subprocess
import sys
import tempfile

from speed import DATA, job, read_data, summary, time_workers

from effdepth.engine.train import Resources, open_workers


def wall_seconds(threads: int) -> float:
    with tempfile.TemporaryDirectory() as folder, open_workers("cpu", Resources(jobs=threads)) as workers:
        workers.share(DATA.fingerprint, read_data())
        time_workers(job("CONV-1-50", 1, folder, epochs=1), workers, "batched")  # to warm up
        return time_workers(job("CONV-5-50", 1, folder), workers, "batched")[0]


def compare(case: str) -> None:
    ratios = [wall_seconds(2) / wall_seconds(1) for _ in range(3)]
    print(f"{case}: two take {summary(ratios, '')} of the time")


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
