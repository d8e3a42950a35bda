"""Compiles the C files of this folder for the processor at hand, once, and calls their functions."""

import ctypes
import hashlib
import os
import shlex
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from contextlib import suppress
from functools import cache
from itertools import product
from pathlib import Path

import torch
from torch import Tensor

from effdepth.errors import EffdepthError
from effdepth.files import cache_folder, write_atomically

NARROWEST = 9  # channels; below this, torch's own operations serve
_FOLDER = Path(__file__).parent
_BUILDS = {
    torch.float32: ["-Dreal=float", "norm.c", "winograd.c"],
    torch.float64: ["-Dreal=double", "norm.c", "winograd.c"],
}
_FLAGS = ["-O2", "-ffp-contract=fast", "-fno-math-errno", "-fPIC", "-Wno-psabi"]
_SEAL = hashlib.sha256().digest_size


def widest_lanes() -> int:
    """The float32 values in one of this processor's registers."""
    return {"AVX512": 16, "AVX2": 8}.get(torch.backends.cpu.get_cpu_capability(), 4)


def lanes_for(channels: int) -> int:
    """A row must hold a whole vector."""
    return min(widest_lanes(), 16 if channels >= 16 else 8)


def _compile(*arguments: str) -> bytes:
    compiler = shlex.split(os.environ.get("CC") or "cc")
    command = [*compiler, *_FLAGS, *arguments]
    return subprocess.run(command, cwd=_FOLDER, capture_output=True, check=True).stdout


def _is_whole(path: Path) -> bool:
    """A kept library ends with its own checksum, since loading a truncated one kills the process."""
    content = path.read_bytes()
    return hashlib.sha256(content[:-_SEAL]).digest() == content[-_SEAL:]


def _build(*options: str) -> ctypes.CDLL:
    # The preprocessed source, with its macros, names the compiler and the processor's instruction sets too.
    # Machines that share a home folder then each find a library that they can run.
    digest = hashlib.sha256(_compile(*options, "-E", "-dD") + " ".join([*_FLAGS, *options]).encode()).hexdigest()
    kept = cache_folder().absolute() / "kernels" / f"{digest[:20]}.so"
    with suppress(OSError):  # it is missing
        if _is_whole(kept):
            return ctypes.CDLL(str(kept))
    with tempfile.TemporaryDirectory() as folder:
        _compile(*options, "-shared", "-o", str(built := Path(folder, "kernels.so")))
        with suppress(EffdepthError, OSError):  # a cache that can't be used only costs time
            content = built.read_bytes()
            write_atomically(kept, content + hashlib.sha256(content).digest())
            return ctypes.CDLL(str(kept))
        return ctypes.CDLL(str(built))


def _options() -> Iterator[list[str]]:
    """The best first. A compiler may lack OpenMP, or refuse to build for the processor at hand."""
    # On Linux, GCC's OpenMP is the one that torch has loaded. Any other would be a second, and could end the process.
    has_ours = sys.platform == "linux" and b"__clang__" not in _compile(
        "-E", "-dM", "-DLANES=4", *_BUILDS[torch.float32]
    )
    for processor, threads in product((["-march=native"], []), (["-fopenmp"], []) if has_ours else ([],)):
        yield [*processor, *threads]


def _load(dtype: torch.dtype, lanes: int) -> ctypes.CDLL:
    *better, last = ([*_BUILDS[dtype], f"-DLANES={lanes}", *options] for options in _options())
    for options in better:
        with suppress(OSError, subprocess.CalledProcessError):
            return _build(*options)
    return _build(*last)


@cache
def load(dtype: torch.dtype, lanes: int) -> ctypes.CDLL | None:
    """The kernels for one type and vector width. None where no C compiler works."""
    with suppress(OSError, subprocess.CalledProcessError):
        return _load(dtype, lanes) if dtype in _BUILDS else None
    return None


def fault() -> str:
    """Why there are no kernels here, in the compiler's words. Empty if there are."""
    try:
        load(torch.float32, widest_lanes()) or _load(torch.float32, widest_lanes())
    except subprocess.CalledProcessError as error:
        return error.stderr.decode(errors="replace").strip()[:500] or str(error)
    except OSError as error:
        return str(error)
    return ""


def serve(x: Tensor) -> bool:
    """Whether the kernels take this matrix (row, channel)."""
    return x.is_cpu and x.shape[1] >= NARROWEST and load(x.dtype, lanes_for(x.shape[1])) is not None


def parts_for(x: Tensor) -> int:
    """The threads to share a matrix among. Each needs the rows of eight images to be worth waking."""
    return max(1, min(torch.get_num_threads(), len(x) // 512))


def call(name: str, x: Tensor, *arguments: Tensor | int) -> int:
    """Call a C function, as built for the matrix `x`. It sees only a tensor's address, so each is checked."""
    given: list[ctypes.c_void_p | ctypes.c_long] = []
    for each in arguments:
        if isinstance(each, int):
            given.append(ctypes.c_long(each))
        elif each.dtype == x.dtype and each.is_cpu and each.is_contiguous():
            given.append(ctypes.c_void_p(each.data_ptr()))
        else:
            raise TypeError(f"The kernel {name} takes contiguous tensors of {x.dtype} on the CPU.")
    return getattr(load(x.dtype, lanes_for(x.shape[1])), name)(*given)
