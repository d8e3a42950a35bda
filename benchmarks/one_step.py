"""Where a convolutional training step spends its time, on one core."""

import tempfile
from collections import Counter
from typing import Any

from speed import job
from torch.profiler import ProfilerActivity, profile

from effdepth.data.standard import read_sample
from effdepth.training import devices
from effdepth.training.group import Group
from effdepth.training.inputs import DeviceData

STEPS = 5


def stage(event: Any) -> str:
    if event.key == "aten::bmm":
        return "Winograd products"
    if event.key == "aten::mm":
        return "Winograd transforms" if {9, 12, 36} & set(event.input_shapes[0]) else "Stem and head"
    return "Batch norm and ReLU" if any(part in event.key for part in ("batch_norm", "thresh", "clamp")) else "Other"


def main() -> None:
    data = DeviceData(read_sample(), devices.prepare("cpu", threads=1))
    for network in ("CONV-10-50", "CONV-10-100"):
        with tempfile.TemporaryDirectory() as folder:
            group = Group(job(network, 1, folder).specs(), data)
        group.take_steps((batches := group.batches())[:2])
        with profile(activities=[ProfilerActivity.CPU], record_shapes=True) as profiler:
            group.take_steps(batches[:STEPS])
        times = Counter[str]()
        for event in profiler.key_averages(group_by_input_shape=True):
            times[stage(event)] += event.self_cpu_time_total
        shares = ", ".join(f"{name} {time / times.total():.0%}" for name, time in times.most_common())
        print(f"{network}: {times.total() / STEPS / 1000:.0f} ms a step. {shares}")


if __name__ == "__main__":
    main()
