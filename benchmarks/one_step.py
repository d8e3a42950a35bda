"""Where a convolutional training step spends its time, on one core."""

import tempfile
import time
from collections import Counter
from typing import Any
from unittest.mock import patch

from speed import job

from effdepth.data.standard import read_sample
from effdepth.engine.training import devices
from effdepth.engine.training.fast.kernels import library
from effdepth.engine.training.group import Group
from effdepth.engine.training.inputs import DeviceData

STEPS = 10
STAGES = {"convolve": "convolution", "correlate": "convolution", "normalise": "norm", "differentiate": "norm"}


def profile(group: Group) -> Counter[str]:
    """Nanoseconds over some steps, in each kind of kernel and outside them."""
    times, call, batches = Counter[str](), library.call, group.batches()

    def timed(name: str, *arguments: Any) -> int:
        began = time.perf_counter_ns()
        result = call(name, *arguments)
        times[STAGES.get(name, "other")] += time.perf_counter_ns() - began
        return result

    group.take_steps([part[:3] for part in batches])
    with patch.object(library, "call", timed):
        began = time.perf_counter_ns()
        group.take_steps([part[:STEPS] for part in batches])
        times["other"] += time.perf_counter_ns() - began - times.total()
    return times


def main() -> None:
    data = DeviceData(read_sample(), devices.prepare("cpu", threads=1))
    for network in ("CONV-10-50", "CONV-10-100"):
        with tempfile.TemporaryDirectory() as folder:
            group = Group(job(network, 1, folder).specs(), data)
        times = profile(group)
        shares = ", ".join(f"{name} {part / times.total():.0%}" for name, part in times.most_common())
        print(f"{network}: {times.total() / STEPS / 1e6:.0f} ms a step: {shares}")


if __name__ == "__main__":
    main()
