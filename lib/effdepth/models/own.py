"""A user's own architecture, `module:function`. In a spec it is pinned to its source, as `module:function@digest`.

The source is that module, and each of the user's own modules that the network can import. Finding it imports
nothing. It is executed only once `admit` has been given it, which a record never causes.
"""

import builtins
import hashlib
import sys
from collections.abc import Callable
from importlib import import_module
from importlib.abc import Loader, MetaPathFinder
from importlib.machinery import ModuleSpec
from pathlib import Path
from types import ModuleType
from typing import Any, NamedTuple

from effdepth.errors import EffdepthError
from effdepth.models.imports import File, Imports, find

_MODULES: dict[str, ModuleType] = {}  # by digest


class Source(NamedTuple):
    digest: str
    files: dict[str, File]  # by module name. The architecture's own is the first.
    left_out: frozenset[str] = frozenset()  # the user's modules that only other code in those files imports


def is_own(architecture: str) -> bool:
    return ":" in architecture


def _digest(files: dict[str, File]) -> str:
    first, *helpers = files
    parts = [files[first].code, *(part for name in sorted(helpers) for part in (name.encode(), files[name].code))]
    return hashlib.sha256(b"\0".join(parts).replace(b"\r\n", b"\n")).hexdigest()[:16]


def source_of(architecture: str) -> Source:
    """From the working folder, or else from wherever Python would import it."""
    unpinned, _, pin = architecture.partition("@")
    name, _, function = unpinned.partition(":")
    if (first := find(name, [str(Path.cwd()), *sys.path])) is None:
        raise EffdepthError(f"there is no file {name.replace('.', '/')}.py in the working folder, or on Python's path")
    needed = Imports(name, first, function)
    if not pin:
        needed.require_all_found()
    if pin in ("", digest := _digest(needed.files)):
        return Source(digest, needed.files, frozenset(needed.passed_over()))
    # Version 0.2 pinned the first file alone, and 0.3 all that it names. Their runs are still loaded by those pins.
    named = Imports(name, first, None).files
    if pin not in (_digest(named), _digest({name: first})):
        names = " or ".join(file.path.name for file in named.values())
        raise EffdepthError(f"{names} has changed since {architecture} was asked for.")
    return Source(pin, named)


def pinned(architecture: str) -> str:
    return architecture if "@" in architecture else f"{architecture}@{source_of(architecture).digest}"


class _Importer(MetaPathFinder, Loader):
    """Imports a source's modules from memory, into a package of their own. So two versions of one never mix."""

    def __init__(self, source: Source) -> None:
        self.package, self._files = f"effdepth_own_{source.digest}", source.files
        self._left_out = source.left_out

    def find_spec(self, fullname: str, *_: Any) -> ModuleSpec | None:
        package, _dot, name = fullname.partition(".")
        has_parts = not name or any(each.startswith(f"{name}.") for each in self._files)
        if package != self.package or not (has_parts or name in self._files):
            return None
        return ModuleSpec(fullname, self, is_package=has_parts or self._files[name].path.name == "__init__.py")

    def exec_module(self, module: ModuleType) -> None:
        if file := self._files.get(module.__name__.partition(".")[2]):
            vars(module).update(__file__=str(file.path), __builtins__=vars(builtins) | {"__import__": self._import})
            exec(compile(file.code, file.path, "exec"), vars(module))

    def _import(
        self, name: str, scope: Any = None, local: Any = None, fromlist: Any = (), level: int = 0
    ) -> ModuleType:
        if not level and name in self._left_out:
            raise EffdepthError(
                f"The network imports {name} in a function that no code names, so that module isn't in the run's key. "
                "Import it at the top of its file."
            )
        top = name.partition(".")[0]
        if level or not any(each.partition(".")[0] == top for each in self._files):
            return __import__(name, scope, local, fromlist, level)
        module = __import__(f"{self.package}.{name}", fromlist=fromlist)
        return module if fromlist else sys.modules[f"{self.package}.{top}"]


def admit(source: Source) -> None:
    """Execute a source in this process. A worker is sent it, and needs no copy of the files."""
    if source.digest not in _MODULES:
        (name, file), *_ = source.files.items()
        sys.meta_path.insert(0, importer := _Importer(source))
        try:
            _MODULES[source.digest] = import_module(f"{importer.package}.{name}")
        except Exception as error:  # a user's code may raise anything
            raise EffdepthError(f"{file.path.name} can't be imported: {type(error).__name__}: {error}") from error


def builder(architecture: str) -> Callable[..., Any]:
    name, digest = architecture.split("@")
    if digest not in _MODULES:
        raise EffdepthError(
            f"This run's network is {name}, whose code is never run unasked. Give it as the architecture."
        )
    if not callable(build := getattr(_MODULES[digest], name.partition(":")[2], None)):
        raise EffdepthError(f"The module of {name} has no such function.")
    return build
