"""Which devices there are, and how a worker sets one up."""

import ctypes
import platform
import re
from contextlib import suppress
from functools import cache
from pathlib import Path

import psutil
import torch

from effdepth.errors import EffdepthError

_M_TRIM_THRESHOLD, _M_MMAP_MAX = -1, -4  # from glibc's malloc.h


def resolve(device: str) -> list[str]:
    """The devices that `device` stands for here: `cuda` is every visible GPU."""
    gpus = [f"cuda:{index}" for index in range(torch.cuda.device_count() if torch.cuda.is_available() else 0)]
    if device == "cpu" or (device == "auto" and not gpus):
        return ["cpu"]
    if not gpus:
        raise EffdepthError(f"device is '{device}', but torch finds no GPU here. Add --device cpu.")
    if device in ("auto", "cuda"):
        return gpus
    if device not in gpus:
        raise EffdepthError(f"device is '{device}', but the GPUs here are {', '.join(gpus)}.")
    return [device]


@cache
def prepare(name: str, threads: int) -> torch.device:
    """Set this process up for training on a device."""
    device = torch.device(name)
    torch.set_num_threads(threads)
    torch.set_flush_denormal(True)  # dead units decay towards zero, where arithmetic is slow
    if device.type == "cuda":
        torch.cuda.set_device(device)
        torch.backends.cudnn.allow_tf32 = False  # float32 means float32, above all in the probes
    elif platform.libc_ver()[0] == "glibc":
        # By default each large activation is mapped afresh, and paid for in page faults at every step.
        libc = ctypes.CDLL(None)
        libc.mallopt(_M_MMAP_MAX, 0)
        libc.mallopt(_M_TRIM_THRESHOLD, 2**30)
    return device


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
