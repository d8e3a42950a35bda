"""Compiles the C files of this folder for the processor at hand, once, and calls their functions."""

import ctypes
import hashlib
import os
import shlex
import subprocess
import tempfile
from contextlib import suppress
from functools import cache
from pathlib import Path

import torch
from torch import Tensor

from effdepth.errors import EffdepthError
from effdepth.files import cache_folder, write_atomically

LANES = 8  # the values in a vector, as in vectors.h
_FOLDER = Path(__file__).parent
_TYPES = {torch.float32: "float", torch.float64: "double"}
_FLAGS = ["-O2", "-march=native", "-ffp-contract=fast", "-fno-math-errno", "-fPIC", "-Wno-psabi"]


def _compile(*arguments: str) -> bytes:
    compiler = shlex.split(os.environ.get("CC") or "cc")
    command = [*compiler, *_FLAGS, *arguments, *sorted(path.name for path in _FOLDER.glob("*.c"))]
    return subprocess.run(command, cwd=_FOLDER, capture_output=True, check=True).stdout


def _build(real: str) -> ctypes.CDLL:
    # The preprocessed source, with its macros, names the compiler and the processor's instruction sets too.
    # Machines that share a home folder then each find a library that they can run.
    digest = hashlib.sha256(_compile(real, "-E", "-dD") + " ".join(_FLAGS).encode()).hexdigest()
    kept = cache_folder().absolute() / "kernels" / f"{digest[:20]}.so"
    with suppress(OSError):  # it is missing or damaged
        return ctypes.CDLL(str(kept))
    with tempfile.TemporaryDirectory() as folder:
        _compile(real, "-shared", "-o", str(built := Path(folder, "kernels.so")))
        with suppress(EffdepthError, OSError):  # a cache that can't be used only costs time
            write_atomically(kept, built.read_bytes())
            return ctypes.CDLL(str(kept))
        return ctypes.CDLL(str(built))


@cache
def load(dtype: torch.dtype) -> ctypes.CDLL | None:
    """The kernels for one type. None for half precision, and where no C compiler works."""
    try:
        return _build(f"-Dreal={_TYPES[dtype]}") if dtype in _TYPES else None
    except (OSError, subprocess.CalledProcessError):
        return None


def serve(x: Tensor) -> bool:
    """Whether the kernels take this matrix. Its rows must be longer than one vector."""
    return x.is_cpu and x.shape[1] > LANES and load(x.dtype) is not None


def call(name: str, dtype: torch.dtype, *arguments: Tensor | int) -> int:
    """Call a C function. It sees only a tensor's address, so each is checked to be what it expects."""
    given: list[ctypes.c_void_p | ctypes.c_long] = []
    for each in arguments:
        if isinstance(each, int):
            given.append(ctypes.c_long(each))
        elif each.dtype == dtype and each.is_cpu and each.is_contiguous():
            given.append(ctypes.c_void_p(each.data_ptr()))
        else:
            raise TypeError(f"The kernel {name} takes contiguous tensors of {dtype} on the CPU.")
    return getattr(load(dtype), name)(*given)
