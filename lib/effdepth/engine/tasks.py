"""What a worker does. Each task takes the worker's device, returns a value and writes no file.

torch is imported inside the tasks, so that the process that hands them out never loads it.
"""

import traceback
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from functools import lru_cache
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple

from effdepth import __version__
from effdepth.data.images import SIDE, Images
from effdepth.errors import EffdepthError, OutOfMemory
from effdepth.models.own import Source, admit, is_own
from effdepth.spec import Spec
from effdepth.store.checkpoint import Checkpoint
from effdepth.store.record import Record

if TYPE_CHECKING:
    import torch

    from effdepth.engine.training.group import Group
    from effdepth.engine.training.inputs import DeviceData
    from effdepth.engine.training.search_run import SearchRun
    from effdepth.rivals.run import RivalRun

_IMAGES: dict[str, Images] = {}
_SOURCES: list[Source] = []
_KEPT: dict[str, "Group | RivalRun | SearchRun"] = {}  # between two slices, by the key of the first run


class Machine(NamedTuple):
    devices: list[str]
    name: str
    free_bytes: int
    compiler_fault: str = ""
    lanes: int = 1
    software: str = ""
    has_bfloat16: bool = True  # an older card emulates it, without any error

    @property
    def has_gpu(self) -> bool:
        return self.devices != ["cpu"]


@lru_cache
def _device(device: str) -> "torch.device":
    from effdepth.engine.training import devices

    return devices.prepare(devices.resolve(device)[0], threads=1)


@lru_cache(maxsize=3)
def _data(fingerprint: str, device: str) -> "DeviceData":
    from effdepth.engine.training.inputs import DeviceData

    return DeviceData(_IMAGES[fingerprint], _device(device))


def survey(device: str) -> Machine:
    import torch

    from effdepth.engine.training import devices
    from effdepth.engine.training.fast.kernels import library

    found = _device(device)
    compiler_fault = library.fault() if found.type == "cpu" else ""
    name, software = devices.device_name(found), f"effdepth {__version__}, torch {torch.__version__}"
    machine = Machine(devices.resolve(device), name, devices.free_bytes(found), compiler_fault, software=software)
    cards = machine.devices if machine.has_gpu else []
    return machine._replace(has_bfloat16=all(torch.cuda.get_device_capability(each) >= (8, 0) for each in cards))


def warm_up(device: str) -> None:
    """Load torch, and leave the device alone: a context on a GPU takes memory from the worker that trains there."""
    import torch  # noqa: F401


def receive(name: str, item: Images | Source) -> None:
    """A data set by its fingerprint, or the source of a user's architecture."""
    if isinstance(item, Source):
        _SOURCES.append(item)
    else:
        _IMAGES[name] = item


@contextmanager
def _working(device: str, spec: Spec, threads: int = 1) -> Iterator[None]:
    import torch

    from effdepth.engine.training.devices import idle_cores

    if (found := _device(device)).type == "cuda":
        torch.cuda.set_device(found)  # it holds for one thread, and a task may run on any
    torch.set_num_threads(max(1, min(threads, idle_cores())) if threads > 1 else 1)
    for source in _SOURCES:
        admit(source)
    try:
        yield
    except (torch.OutOfMemoryError, MemoryError):
        raise OutOfMemory(spec.network) from None
    except Exception as error:
        if "DefaultCPUAllocator" in str(error):  # torch has no class for this
            raise OutOfMemory(spec.network) from None
        if not is_own(spec.architecture) or isinstance(error, EffdepthError):
            raise
        own = {str(file.path) for source in _SOURCES for file in source.files.values()}
        places = [each for each in traceback.extract_tb(error.__traceback__) if each.filename in own]
        place = f" in line {places[-1].lineno} of {Path(places[-1].filename).name}" if places else ""
        raise EffdepthError(
            f"{spec.network} fails{place}, on images of {SIDE}×{SIDE}: {type(error).__name__}: {error}"
        ) from None


def advance(
    device: str,
    runs: Sequence[Spec | Checkpoint],
    trainer: str,
    seconds: float,
    threads: int = 1,
    keep: bool = False,
    with_weights: bool = False,
) -> list[Record | Checkpoint]:
    """Train a group for about `seconds`. With `keep`, it then waits here for `resume`, unless one of its runs ended."""
    from effdepth.engine.training.group import Group
    from effdepth.engine.training.search_run import SearchRun
    from effdepth.rivals.run import RivalRun

    spec = runs[0] if isinstance(runs[0], Spec) else runs[0].progress.spec
    with _working(device, spec, threads):
        data = _data(spec.fingerprint, device)
        if spec.is_search:
            return _slice(SearchRun(runs[0], data), seconds, keep)
        group = RivalRun(runs[0], data) if spec.rival else Group(runs, data, trainer, with_weights)
        return _slice(group, seconds, keep)


def resume(device: str, key: str, seconds: float, threads: int) -> list[Record | Checkpoint]:
    """Another slice of the group that waits here, whose first run has this key."""
    group = _KEPT.pop(key)
    with _working(device, group.spec, threads):
        return _slice(group, seconds, keep=True)


def _slice(group: "Group | RivalRun | SearchRun", seconds: float, keep: bool) -> list[Record | Checkpoint]:
    outcomes = group.advance(seconds)
    if keep and all(isinstance(outcome, Checkpoint) for outcome in outcomes):
        _KEPT[group.spec.key] = group
    return outcomes


def calibrate(device: str, like: Spec, channels: int, classes: int, members: int, trainer: str) -> tuple[float, float]:
    from effdepth.engine.training.timing import time_group, time_search
    from effdepth.rivals.run import time_rival

    with _working(device, like):
        if like.is_search:
            return time_search(like, channels, classes, _device(device)), 0
        if like.rival:
            return time_rival(like, channels, classes, _device(device)), 0
        return time_group(like, channels, classes, members, _device(device), trainer)


def compare(device: str, like: Spec, trainer: str, on_cpu: bool) -> tuple[float, bool]:
    """How far a trainer's steps are from the plain one's, here or `on_cpu`, and whether rounding explains that."""
    import torch

    from effdepth.engine.training.checking import distances

    with _working(device, like):
        found = distances(like, _device(device), trainer, torch.device("cpu") if on_cpu else _device(device))
    return found.gradient, found.are_within(like.precision)
