"""A user's own architecture, `module:function`. In a spec it is pinned to its source, as `module:function@digest`.

Finding the source imports nothing. It is executed only once `admit` has been given it, which a record never causes.
"""

import hashlib
import sys
from collections.abc import Callable
from importlib.machinery import PathFinder
from importlib.util import find_spec
from pathlib import Path
from types import ModuleType
from typing import Any, NamedTuple

from effdepth.errors import EffdepthError

_MODULES: dict[str, ModuleType] = {}  # by digest


class Source(NamedTuple):
    path: Path
    code: bytes

    @property
    def digest(self) -> str:
        return hashlib.sha256(self.code.replace(b"\r\n", b"\n")).hexdigest()[:16]


def is_own(architecture: str) -> bool:
    return ":" in architecture


def source_of(architecture: str) -> Source:
    """From the working folder, or else from wherever Python would import it."""
    name, digest = architecture.partition(":")[0], architecture.partition("@")[2]
    top, *inner = name.split(".")
    found = PathFinder.find_spec(top, [str(Path.cwd())]) or find_spec(top)
    for part in inner:
        found = found and PathFinder.find_spec(part, list(found.submodule_search_locations or ()))
    if not (found and found.origin and found.origin.endswith(".py")):
        raise EffdepthError(f"there is no file {name.replace('.', '/')}.py in the working folder, or on Python's path")
    source = Source(Path(found.origin), Path(found.origin).read_bytes())
    if digest and digest != source.digest:
        raise EffdepthError(f"{source.path.name} has changed since {architecture} was asked for.")
    return source


def pinned(architecture: str) -> str:
    return architecture if "@" in architecture else f"{architecture}@{source_of(architecture).digest}"


def admit(source: Source) -> None:
    """Execute a module's source in this process. A worker is sent it, and needs no copy of the file."""
    if source.digest not in _MODULES:
        module = sys.modules[f"effdepth_own_{source.digest}"] = ModuleType(f"effdepth_own_{source.digest}")
        module.__file__ = str(source.path)
        sys.path.append(str(source.path.parent))  # for the files beside it that it may import
        try:
            exec(compile(source.code, source.path, "exec"), vars(module))
        except Exception as error:  # a user's code may raise anything
            raise EffdepthError(f"{source.path.name} can't be imported: {type(error).__name__}: {error}") from error
        _MODULES[source.digest] = module


def builder(architecture: str) -> Callable[..., Any]:
    name, digest = architecture.split("@")
    if digest not in _MODULES:
        raise EffdepthError(
            f"This run's network is {name}, whose code is never run unasked. Give it as the architecture."
        )
    if not callable(build := getattr(_MODULES[digest], name.partition(":")[2], None)):
        raise EffdepthError(f"The module of {name} has no such function.")
    return build
