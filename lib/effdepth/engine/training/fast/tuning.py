"""Settings of a worker's process that change only its speed."""

import ctypes
import platform

import torch

_M_TRIM_THRESHOLD, _M_MMAP_MAX = -1, -4  # from glibc's malloc.h


def tune(device: torch.device) -> None:
    torch.set_flush_denormal(True)  # dead units decay towards zero, where arithmetic is slow
    if device.type == "cuda":
        torch.backends.cudnn.benchmark = True  # a group's shapes never change, so choosing an algorithm pays
    elif platform.libc_ver()[0] == "glibc":
        # By default each large activation is mapped afresh, and paid for in page faults at every step.
        libc = ctypes.CDLL(None)
        libc.mallopt(_M_MMAP_MAX, 0)
        libc.mallopt(_M_TRIM_THRESHOLD, 2**30)
