"""A set of parameters: one file, or the command line. Later sets override earlier ones."""

import json
import math
from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from itertools import product
from pathlib import Path
from typing import Any

import yaml

from effdepth.data.named import NAMED
from effdepth.errors import EffdepthError
from effdepth.experiments.parameters.schema import coerce, require_no_decimal_comma

MOST_SETTINGS = 256
_LARGEST = 200_000  # bytes of a file, and characters once its aliases are written out


class _Located(dict[str, Any]):
    """A mapping from a file, which knows the line of each of its names."""

    lines: dict[str, int]


@dataclass
class ParameterSet:
    values: dict[str, Any] = field(default_factory=dict)
    settings: list[dict[str, Any]] | None = None
    profile: str | None = None
    grid: dict[str, list[Any]] = field(default_factory=dict)
    source: str = field(default="", compare=False)

    @classmethod
    def of(
        cls, given: Mapping[str, Any] | Sequence[tuple[str, Any]], source: str, inside_settings: bool = False
    ) -> "ParameterSet":
        """Check and coerce names and values. `source` says in an error where they came from."""
        parameters, seen = cls(source=source), set[str]()
        for typed, value in given.items() if isinstance(given, Mapping) else given:
            where = f"{source}, line {given.lines[typed]}" if isinstance(given, _Located) else source
            if (name := _plain_name(typed)) in seen:
                raise EffdepthError(f"{where}: {name} is given twice. Leave one out.")
            seen.add(name)
            if inside_settings and name in ("settings", "grid", "profile", "device"):
                raise EffdepthError(f"{where}: {name} applies to a whole notebook. Move it out of settings.")
            if name == "profile":
                if not (isinstance(value, str) and value.strip()):
                    raise EffdepthError(f"{where}: profile takes a profile's name, or a folder.")
                parameters.profile = value.strip()
            elif name == "settings":
                entries = _parse(value, where) if isinstance(value, str) else value
                if not entries or not isinstance(entries, list) or not all(isinstance(e, dict) for e in entries):
                    raise EffdepthError(f"{where}: settings takes a list of entries, such as '- width: 50'.")
                parameters.settings = [cls.of(entry, source, inside_settings=True).values for entry in entries]
            elif name == "grid":
                parameters.grid = _grid(_parse(value, where) if isinstance(value, str) else value, where)
            else:
                parameters.values[name] = coerce(name, value, where)
        if twice := sorted(parameters.grid.keys() & set(parameters.values).union(*parameters.settings or ())):
            raise EffdepthError(f"{source}: {twice[0]} is given twice, in grid and outside it. Leave one out.")
        return parameters

    @classmethod
    def read(cls, path: Path) -> "ParameterSet":
        try:
            with path.open("rb") as file:
                content = file.read(_LARGEST + 1)
            if len(content) > _LARGEST:
                raise EffdepthError(f"{path} is over the limit of {_LARGEST:,} bytes for a parameter file.")
            text = content.decode(json.detect_encoding(content))
        except OSError as error:
            raise EffdepthError(f"Cannot read the parameter file {path}: {error.strerror}.") from None
        except UnicodeDecodeError as error:
            line = content[: error.start].count(b"\n") + 1
            raise EffdepthError(f"{path}, line {line}: this is not Unicode text. Save it as UTF-8.") from None
        given = _parse(text, str(path))
        if not isinstance(given, dict):
            raise EffdepthError(f"{path}, line 1: there are no parameters. Write lines of the form 'name: value'.")
        return cls.of(given, str(path))

    @property
    def names(self) -> set[str]:
        return {*self.values, *self.grid}.union(*self.settings or ())

    def require_effect(self, names: Collection[str], notebooks: str) -> None:
        """`names` are those that have an effect on the notebooks."""
        if idle := sorted(self.names - {"device", *names}):
            raise EffdepthError(f"{self.source}: {idle[0]} has no effect on {notebooks}. Leave it out.")


def _grid(given: Any, where: str) -> dict[str, list[Any]]:
    if not isinstance(given, Mapping) or not all(isinstance(each, list | tuple) and each for each in given.values()):
        raise EffdepthError(f"{where}: grid takes a list for each name, as in {{weight_decay: [0, 5e-4]}}.")
    _require_few(math.prod(map(len, given.values())), where)
    if "device" in (grid := {_plain_name(name): values for name, values in given.items()}):
        raise EffdepthError(f"{where}: device applies to a whole notebook. Move it out of grid.")
    return {name: [coerce(name, each, where) for each in values] for name, values in grid.items()}


def _require_few(count: int, where: str) -> None:
    if count > MOST_SETTINGS:
        raise EffdepthError(f"{where}: the grid makes {count:,} settings, and the limit is {MOST_SETTINGS:,}.")


def _plain_name(typed: object) -> str:
    return str(typed).strip().lower().replace("-", "_")


def _parse(text: str, source: str) -> Any:
    """YAML in which every scalar stays text, since only a parameter's declared type says what it is."""

    size = 0

    def plain(node: yaml.Node, depth: int) -> Any:
        nonlocal size
        size += 1 + (len(node.value) if isinstance(node, yaml.ScalarNode) else 0)
        if size > _LARGEST:
            raise EffdepthError(
                f"{source}: with its aliases written out, it is over the limit of {_LARGEST:,} characters."
            )
        if depth > 4:
            raise EffdepthError(f"{source}, line {node.start_mark.line + 1}: this is nested too deeply.")
        if isinstance(node, yaml.SequenceNode):
            if node.flow_style and all(isinstance(item, yaml.ScalarNode) for item in node.value):
                typed = text[node.start_mark.index : node.end_mark.index]  # YAML has split it at every comma
                try:
                    require_no_decimal_comma(typed)
                except EffdepthError as error:
                    raise EffdepthError(f"{source}, line {node.start_mark.line + 1}: in {typed}, {error}.") from None
            return [plain(item, depth + 1) for item in node.value]
        if isinstance(node, yaml.ScalarNode):
            return node.value
        mapping = _Located()
        mapping.lines = {}
        for key, value in node.value:
            if not isinstance(key, yaml.ScalarNode):
                raise EffdepthError(f"{source}, line {key.start_mark.line + 1}: a parameter's name must be a word.")
            name, line = _plain_name(plain(key, depth)), key.start_mark.line + 1
            if name in mapping:
                raise EffdepthError(f"{source}, line {line}: {name} is already set on line {mapping.lines[name]}.")
            mapping[name], mapping.lines[name] = plain(value, depth + 1), line
        return mapping

    text = text.replace("\t", "  ").replace("\N{NO-BREAK SPACE}", " ")
    try:
        root = yaml.compose(text, yaml.BaseLoader)
    except yaml.MarkedYAMLError as error:
        mark = error.context_mark if "simple key" in str(error.context) else error.problem_mark
        raise EffdepthError(f"{source}, line {mark.line + 1 if mark else 1}: not YAML: {error.problem}.") from None
    except RecursionError:
        raise EffdepthError(f"{source}: this is nested too deeply.") from None
    except yaml.reader.ReaderError as error:
        line = text[: error.position].count("\n") + 1
        raise EffdepthError(f"{source}, line {line}: there is a control character. Remove it.") from None
    return None if root is None else plain(root, 0)


def _without(entry: dict[str, Any], names: Collection[str]) -> dict[str, Any]:
    return {name: value for name, value in entry.items() if name not in names}


def _with_size(values: dict[str, Any], is_sized: bool) -> dict[str, Any]:
    """A user's own data is used whole, unless its set gives a size too. An earlier size was chosen for other data."""
    is_own = "dataset" in values and values["dataset"] not in NAMED
    return {"train_size": "all"} | values if is_own and not is_sized else values


def _crossed(entries: list[dict[str, Any]], grid: dict[str, Any], is_sized: bool, source: str) -> list[dict[str, Any]]:
    """An entry for each entry and point of the grid. Entries that differ only in the grid's names count once."""
    rests = []
    for entry in entries:
        if (rest := _without(entry, grid)) not in rests:
            rests.append(rest)
    _require_few(len(rests) * math.prod(map(len, grid.values())), source)
    points = [dict(zip(grid, each, strict=True)) for each in product(*grid.values())]
    return [rest | _with_size(point, is_sized) for rest in rests for point in points]


def combine(sets: Iterable[ParameterSet], names: Collection[str]) -> list[dict[str, Any]]:
    """The values of `names` in each entry of `settings`, once all the sets are applied.

    A set with its own `settings` replaces the entries. One without overrides every entry. A `grid` makes an entry
    of each for every combination.
    """
    shared: dict[str, Any] = {}
    entries: list[dict[str, Any]] = [{}]
    for parameters in sets:
        is_sized = "train_size" in parameters.values or "train_size" in parameters.grid
        values = _with_size(parameters.values, is_sized)
        shared |= values
        if parameters.settings:
            entries = [_with_size(entry, is_sized) for entry in parameters.settings]
        else:
            entries = [entry | values for entry in entries]
        if grid := {name: each for name, each in parameters.grid.items() if name in names}:
            is_sized = is_sized or any("train_size" in entry for entry in parameters.settings or ())
            entries = _crossed(entries, grid, is_sized, parameters.source)
    return [{name: value for name, value in (shared | entry).items() if name in names} for entry in entries]


def as_parameters(entries: list[dict[str, Any]]) -> dict[str, Any]:
    """Entries as papermill parameters: the values that they share, and `settings` for the rest."""
    plain = [
        {name: list(value) if isinstance(value, tuple) else value for name, value in each.items()} for each in entries
    ]
    shared = {name: value for name, value in plain[0].items() if all(each.get(name) == value for each in plain)}
    return shared | {"settings": [{name: each[name] for name in each if name not in shared} for each in plain]}
