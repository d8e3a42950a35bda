"""A user's own architecture, `module:function`. In a spec it is pinned to its source, as `module:function@digest`.

The source is that module, and each of the user's own modules that it imports. Finding it imports nothing. It is
executed only once `admit` has been given it, which a record never causes.
"""

import ast
import builtins
import hashlib
import site
import sys
from collections.abc import Callable, Iterator
from importlib import import_module
from importlib.abc import Loader, MetaPathFinder
from importlib.machinery import ModuleSpec, PathFinder
from importlib.util import resolve_name
from pathlib import Path
from types import ModuleType
from typing import Any, NamedTuple

from effdepth.errors import EffdepthError

_MODULES: dict[str, ModuleType] = {}  # by digest
_LIBRARIES = {"effdepth", "torch", "torchvision", *sys.stdlib_module_names}


class File(NamedTuple):
    path: Path
    code: bytes


class Source(NamedTuple):
    digest: str
    files: dict[str, File]  # by module name. The architecture's own is the first.


def is_own(architecture: str) -> bool:
    return ":" in architecture


def _find(name: str, folders: list[str]) -> File | None:
    found = None
    for part in name.split("."):
        if (found := PathFinder.find_spec(part, folders)) is None:
            return None
        folders = list(found.submodule_search_locations or ())
    path = Path(found.origin or "") if found else Path()
    return File(path, path.read_bytes()) if path.suffix == ".py" else None


def _imported(name: str, file: File) -> Iterator[str]:
    """The names of all that a module may import, anywhere in its code, and of the packages around those."""
    package = name if file.path.name == "__init__.py" else name.rpartition(".")[0]
    try:
        nodes = list(ast.walk(ast.parse(file.code, file.path.name)))
    except SyntaxError as error:
        raise EffdepthError(f"{file.path.name} can't be imported: {error}") from error
    for node in nodes:
        names = [each.name for each in node.names] if isinstance(node, ast.Import | ast.ImportFrom) else []
        if isinstance(node, ast.ImportFrom) and node.level <= package.count(".") + bool(package):
            base = resolve_name("." * node.level + (node.module or ""), package)
            names = [f"{base}.{each}" for each in names]
        for parts in (each.split(".") for each in names):
            yield from (".".join(parts[:count]) for count in range(1, len(parts) + 1))


def _digest(files: dict[str, File]) -> str:
    first, *helpers = files
    parts = [files[first].code, *(part for name in sorted(helpers) for part in (name.encode(), files[name].code))]
    return hashlib.sha256(b"\0".join(parts).replace(b"\r\n", b"\n")).hexdigest()[:16]


def source_of(architecture: str) -> Source:
    """From the working folder, or else from wherever Python would import it. An installed library is no part of it."""
    name, pin = architecture.partition(":")[0], architecture.partition("@")[2]
    if (first := _find(name, [str(Path.cwd()), *sys.path])) is None:
        raise EffdepthError(f"there is no file {name.replace('.', '/')}.py in the working folder, or on Python's path")
    files, unread, installed = {name: first}, [name], [*site.getsitepackages(), site.getusersitepackages()]
    while unread:
        for other in _imported(importer := unread.pop(), files[importer]):
            top = other.partition(".")[0]
            is_library = top != name.partition(".")[0] and (top in _LIBRARIES or PathFinder.find_spec(top, installed))
            folders = [str(Path.cwd()), *sys.path, str(first.path.parent)]
            if other not in files and not is_library and (file := _find(other, folders)):
                files[other] = file
                unread.append(other)
    # Version 0.2 pinned the first file alone, and its runs are still loaded by that pin.
    if pin and pin not in (_digest(files), _digest({name: first})):
        names = " or ".join(file.path.name for file in files.values())
        raise EffdepthError(f"{names} has changed since {architecture} was asked for.")
    return Source(pin or _digest(files), files)


def pinned(architecture: str) -> str:
    return architecture if "@" in architecture else f"{architecture}@{source_of(architecture).digest}"


class _Importer(MetaPathFinder, Loader):
    """Imports a source's modules from memory, into a package of their own. So two versions of one never mix."""

    def __init__(self, source: Source) -> None:
        self.package, self._files = f"effdepth_own_{source.digest}", source.files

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
