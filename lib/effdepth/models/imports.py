"""The modules that a user's architecture imports, found from their source alone. Nothing is executed."""

import ast
import site
import sys
from collections.abc import Iterable, Iterator
from importlib.machinery import PathFinder
from importlib.util import find_spec, resolve_name
from pathlib import Path
from typing import NamedTuple

from effdepth.errors import EffdepthError

_LIBRARIES = {"effdepth", "torch", "torchvision", *sys.stdlib_module_names}
_NEVER_TRUE = {"__name__ == '__main__'", "'__main__' == __name__", "TYPE_CHECKING", "typing.TYPE_CHECKING"}
_CHANGE_THE_PATH = {"sys.path", "site.addsitedir"}


class File(NamedTuple):
    path: Path
    code: bytes


def find(name: str, folders: list[str]) -> File | None:
    found = None
    for part in name.split("."):
        if (found := PathFinder.find_spec(part, folders)) is None:
            return None
        folders = list(found.submodule_search_locations or ())
    path = Path(found.origin or "") if found else Path()
    return File(path, path.read_bytes()) if path.suffix == ".py" else None


def _parsed(file: File) -> ast.Module:
    try:
        return ast.parse(file.code, file.path.name)
    except SyntaxError as error:
        raise EffdepthError(f"{file.path.name} can't be imported: {error}") from error


def _is_idle(node: ast.AST, used: set[str]) -> bool:
    """Whether it is a function that nothing names. A decorator may register one, which is then called unnamed."""
    return isinstance(node, ast.FunctionDef) and node.name not in used and not node.decorator_list


def _running(node: ast.AST, used: set[str]) -> Iterator[ast.AST]:
    """The code that may run once a module is imported: not a script's own part, nor a function that isn't `used`."""
    yield node
    children: Iterable[ast.AST] = ast.iter_child_nodes(node)
    if isinstance(node, ast.If) and ast.unparse(node.test) in _NEVER_TRUE:
        children = node.orelse
    for child in children:
        if not (isinstance(node, ast.Module) and _is_idle(child, used)):
            yield from _running(child, used)


def _mentioned(nodes: Iterable[ast.AST]) -> set[str]:
    """Names, attributes and texts, by any of which a function may be called."""
    fields = {ast.Name: "id", ast.Attribute: "attr", ast.alias: "name", ast.Constant: "value"}
    return {str(getattr(node, fields[type(node)])) for node in nodes if type(node) in fields}


def _imported(name: str, file: File, nodes: Iterable[ast.AST]) -> Iterator[str]:
    """The names of all that these nodes of a module import, and of the packages around those."""
    package = name if file.path.name == "__init__.py" else name.rpartition(".")[0]
    for node in nodes:
        names = [each.name for each in node.names] if isinstance(node, ast.Import | ast.ImportFrom) else []
        if isinstance(node, ast.ImportFrom) and node.level <= package.count(".") + bool(package):
            base = resolve_name("." * node.level + (node.module or ""), package)
            names = [f"{base}.{each}" for each in names]
        for parts in (each.split(".") for each in names):
            yield from (".".join(parts[:count]) for count in range(1, len(parts) + 1))


class Imports:
    """The user's own files that the module `name` imports. An installed library is none of them.

    With `function`, only those that its import and that function can reach. Without, all that any of its code names.
    """

    def __init__(self, name: str, first: File, function: str | None) -> None:
        self.files, self._name = {name: first}, name
        self._folders = [str(Path.cwd()), *sys.path, str(first.path.parent)]
        self._not_found, self._changes_the_path = set[str](), False
        used, size = {function or ""}, 0
        while size < len(self.files) + len(used):
            size = len(self.files) + len(used)
            for importer, file in list(self.files.items()):
                nodes = list(_running(_parsed(file), used) if function else ast.walk(_parsed(file)))
                used |= _mentioned(nodes)
                attributes = (node for node in nodes if isinstance(node, ast.Attribute))
                self._changes_the_path |= not _CHANGE_THE_PATH.isdisjoint(map(ast.unparse, attributes))
                for other in _imported(importer, file, nodes):
                    self._add(other)

    def _is_library(self, other: str) -> bool:
        top, installed = other.partition(".")[0], [*site.getsitepackages(), site.getusersitepackages()]
        return top != self._name.partition(".")[0] and bool(top in _LIBRARIES or PathFinder.find_spec(top, installed))

    def _add(self, other: str) -> None:
        if other in self.files or self._is_library(other):
            return
        top = other.partition(".")[0]
        if file := find(other, self._folders):
            self.files[other] = file
        elif top and not PathFinder.find_spec(top, self._folders):
            self._not_found.add(top)

    def passed_over(self) -> Iterator[str]:
        """The user's modules that these files name only in code that is taken never to run."""
        for importer, file in self.files.items():
            for other in _imported(importer, file, ast.walk(_parsed(file))):
                if other not in self.files and not self._is_library(other) and find(other, self._folders):
                    yield other

    def require_all_found(self) -> None:
        """A module that is found only through a changed `sys.path` would be run, and wouldn't be in the key."""
        if self._changes_the_path and (lost := sorted(each for each in self._not_found if not find_spec(each))):
            raise EffdepthError(
                f"{self.files[self._name].path.name} changes sys.path and imports {lost[0]}, which can't be found "
                "without running it. An edit to that module would then go unnoticed. Put it in the working folder, "
                "or its folder on PYTHONPATH"
            )
