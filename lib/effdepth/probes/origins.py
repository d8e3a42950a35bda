"""Which stored example each item of a user's data is, however it is transformed on its way to the model."""

from collections.abc import Callable, Hashable
from contextlib import suppress
from operator import index as whole
from os import PathLike
from os.path import realpath
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import torch
from torch import Tensor
from torch.utils.data import ConcatDataset, DataLoader, Dataset, IterableDataset, Subset

from effdepth.probes.loaders import plan_of

_LOOKED_AT = 200  # rows, to see whether some arrays tell the examples apart


class Origin(NamedTuple):
    """Only two origins of one kind show whether their examples are the same."""

    kind: Hashable
    example: Hashable


Finder = Callable[[Any], Origin]  # from an index


class _Asked(BaseException):
    """Its arguments are a data set and an index. It is no `Exception`, so that a wrapper's handlers let it through."""


class _Spy:
    def __init__(self, dataset: Any) -> None:
        self._dataset = dataset

    def __getattr__(self, name: str) -> Any:
        return getattr(self._dataset, name)

    def __len__(self) -> int:
        return len(self._dataset)

    def __getitem__(self, index: Any) -> None:
        raise _Asked(self._dataset, index)


def _as_array(stored: Tensor | np.ndarray) -> np.ndarray:
    if isinstance(stored, np.ndarray):
        return stored
    return (stored.float() if stored.dtype == torch.bfloat16 else stored).numpy(force=True)


def _by_values(parts: list[Any], count: int) -> Finder | None:
    """From the arrays with a row for each example, unless those rows mostly repeat, as one-hot labels do."""
    stored = [each for each in parts if isinstance(each, Tensor | np.ndarray) and each.ndim > 1 and len(each) == count]
    arrays = [_as_array(each) for each in stored if getattr(each, "layout", torch.strided) == torch.strided]
    kind = tuple((each.shape[1:], each.dtype.name) for each in arrays)

    def find(index: Any) -> Origin:
        return Origin(kind, hash(tuple(each[index].tobytes() for each in arrays)))

    some = range(0, count, max(1, count // _LOOKED_AT))
    return find if arrays and 2 * len(set(map(find, some))) > len(some) else None


def _by_files(parts: list[Any], count: int) -> Finder | None:
    """From a list of paths, or of pairs that start with one, as in torchvision's ImageFolder."""

    def path(item: Any) -> Any:
        return item[0] if isinstance(item, tuple) and item else item

    def is_file(item: Any) -> bool:
        with suppress(OSError, ValueError):  # a text may be too long for a name
            return isinstance(item, str | PathLike) and Path(item).is_file()
        return False

    lists = (each for each in parts if isinstance(each, list | tuple) and len(each) == count > 0)
    items = next((each for each in lists if is_file(path(each[0]))), None)
    return (lambda index: Origin("file", realpath(path(items[index])))) if items else None


class _Finders:
    """Follows an index through subsets and wrappers, to the data set that stores the example."""

    def __init__(self) -> None:
        self._known: dict[int, Finder] = {}

    def origin(self, dataset: Any, index: Any) -> Origin:
        try:
            index = whole(index)
        except TypeError:  # a key of the data set's own
            return Origin(id(dataset), index)
        if isinstance(dataset, Subset):
            return self.origin(dataset.dataset, dataset.indices[index])
        if isinstance(dataset, ConcatDataset):
            part = int(np.searchsorted(dataset.cumulative_sizes, index, side="right"))
            return self.origin(dataset.datasets[part], index - [0, *dataset.cumulative_sizes][part])
        if id(dataset) not in self._known:
            self._known[id(dataset)] = self._finder(dataset)
        return self._known[id(dataset)](index)

    def _finder(self, dataset: Any) -> Finder:
        held = getattr(dataset, "__dict__", {})
        parts, count = [*held.values(), *held.get("tensors", ())], len(dataset) if hasattr(dataset, "__len__") else 0
        stored = _by_files(parts, count) or _by_values(parts, count) or (lambda index: Origin(id(dataset), index))
        if not (spies := {name: _Spy(each) for name, each in held.items() if isinstance(each, Dataset)}):
            return stored
        twin = object.__new__(type(dataset))  # a wrapper may change the index, so it is asked, and stopped at once
        vars(twin).update(held | spies)

        def through_wrapper(index: Any) -> Origin:
            try:
                with suppress(Exception):  # a user's code may raise anything
                    twin[index]
            except _Asked as asked:
                return self.origin(*asked.args)
            return stored(index)

        return through_wrapper


def origins(given: Any) -> list[Origin]:
    """For each item that is read from a settled loader or an (inputs, labels) pair. A stream is a single item."""
    if not isinstance(given, DataLoader):
        inputs, labels = given
        find = _by_values(list(inputs) if isinstance(inputs, tuple) else [inputs], len(labels))
        return list(map(find, range(len(labels)))) if find else []
    if isinstance(given.dataset, IterableDataset):
        return [Origin(id(given.dataset), None)]
    finders, batches = _Finders(), (batch if isinstance(batch, list) else [batch] for batch in plan_of(given))
    return [finders.origin(given.dataset, index) for batch in batches for index in batch]
