"""Which devices there are, and how a worker sets one up."""

import os
import platform
import re
import threading
import warnings
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from functools import cache
from pathlib import Path

import psutil
import torch

from effdepth.engine.training.fast.tuning import tune
from effdepth.errors import EffdepthError

_ON_GPU: set[int] = set()  # the threads that are training on this process's card


def resolve(device: str) -> list[str]:
    """The devices that `device` stands for here: `cuda` is every visible GPU."""
    if device == "cpu":
        return ["cpu"]
    gpus, complaint = _gpus()
    if not gpus and device == "auto":
        if complaint:
            warnings.warn(f"Training on the CPU.{complaint}", stacklevel=1)
        return ["cpu"]
    if not gpus:
        cause = complaint if torch.backends.cuda.is_built() else " This torch is built without CUDA."
        raise EffdepthError(
            f"device is '{device}', but torch finds no GPU here. Add --device cpu, "
            f"or -p device cpu under papermill.{cause}"
        )
    if device in ("auto", "cuda"):
        return gpus
    if device not in gpus:
        raise EffdepthError(f"device is '{device}', but the GPUs here are {', '.join(gpus)}.")
    return [device]


def _gpus() -> tuple[list[str], str]:
    """The usable GPUs, and torch's reason if there are none. It tells of an old driver only by a warning."""
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        count = torch.cuda.device_count() if torch.cuda.is_available() else 0
    complaint = f" torch says: {' '.join(str(caught[0].message).split())}" if caught else ""
    return [f"cuda:{index}" for index in range(count)], complaint


def _require_kernels(device: torch.device) -> None:
    """A build of torch has code for some generations of card, and none of it runs on an older one."""
    major, minor = torch.cuda.get_device_capability(device)
    built = [int(found[1]) for name in torch.cuda.get_arch_list() if (found := re.match(r"\w+_(\d+)", name))]
    if torch.version.cuda and built and 10 * major + minor < min(built):
        raise EffdepthError(
            f"The {torch.cuda.get_device_name(device)} has compute capability {major}.{minor}, and this torch is built "
            f"for {min(built) / 10} and later. Install a torch that is built for an older CUDA, or add --device cpu."
        )


@cache
def prepare(name: str, threads: int) -> torch.device:
    """Set this process up for training on a device."""
    device = torch.device(name)
    torch.set_num_threads(threads)
    if device.type == "cuda":
        _require_kernels(device)
        torch.cuda.set_device(device)
        _allow_tf32(False)  # float32 means float32, above all in the probes
    tune(device)
    return device


def _allow_tf32(allowed: bool) -> None:
    torch.backends.cudnn.allow_tf32 = torch.backends.cuda.matmul.allow_tf32 = allowed


@contextmanager
def in_tf32() -> Iterator[None]:
    """The switch is the whole process's. Threads that share a GPU step and measure only in their turn."""
    _allow_tf32(True)
    try:
        yield
    finally:
        _allow_tf32(False)


@contextmanager
def in_use(device: torch.device) -> Iterator[Callable[[], float]]:
    """Gives a function that says how much of the device this thread holds: its cores, or an equal share of a GPU."""
    if device.type == "cpu":
        yield torch.get_num_threads
        return
    _ON_GPU.add(threading.get_ident())
    try:
        yield lambda: 1 / len(_ON_GPU)
    finally:
        _ON_GPU.discard(threading.get_ident())


def idle_cores() -> int:
    """Of this process's cores, over the next moment. Threads wait for each other, so one busy core slows them all."""
    busy = psutil.cpu_percent(0.1, percpu=True)
    own = os.sched_getaffinity(0) if hasattr(os, "sched_getaffinity") else range(len(busy))
    return round(sum(1 - share / 100 for core, share in enumerate(busy) if core in own))


def free_bytes(device: torch.device) -> int:
    if device.type == "cuda":
        torch.cuda.empty_cache()
        return torch.cuda.mem_get_info(device)[0]
    return psutil.virtual_memory().available


@cache
def device_name(device: torch.device) -> str:
    if device.type == "cuda":
        return torch.cuda.get_device_name(device)
    with suppress(OSError):
        if found := re.search(r"model name\s*: (.+)", Path("/proc/cpuinfo").read_text()):
            return f"CPU: {found[1]}"
    return f"CPU: {platform.processor() or platform.machine()}"
