"""A user's data as batches of arguments for a user's model."""

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from itertools import chain
from typing import Any, NamedTuple

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn.utils.rnn import PackedSequence, pack_sequence, unpack_sequence
from torch.utils.data import DataLoader, Dataset

from effdepth.errors import EffdepthError
from effdepth.probes.loaders import once_each

BATCH = 256
Unpack = Callable[[Any], tuple[Any, Any]]
_LABEL_KEYS = ("labels", "label")
_USE_UNPACK = "`unpack` can say how a batch becomes (inputs, labels)."


class Inputs(NamedTuple):
    """The arguments of one forward pass, for `size` images."""

    arguments: tuple[Any, ...]
    keywords: dict[str, Any]
    size: int

    @property
    def values(self) -> list[Any]:
        return [*self.arguments, *self.keywords.values()]

    def changed(self, change: Callable[[Any], Any], size: int) -> "Inputs":
        keywords = {name: change(value) for name, value in self.keywords.items()}
        return Inputs(tuple(map(change, self.arguments)), keywords, size)

    def at(self, places: Sequence[int]) -> "Inputs":
        """Some of the images, in this order."""

        def picked(value: Any) -> Any:
            if isinstance(value, PackedSequence):
                sequences = unpack_sequence(value)
                return pack_sequence([sequences[place] for place in places], enforce_sorted=False)
            if _length(value) != self.size:
                return value
            return value[list(places)] if isinstance(value, Tensor) else [value[place] for place in places]

        return self.changed(picked, len(places))

    def first(self, times: int) -> "Inputs":
        """The first image alone, several times."""
        return self.at([0] * times)

    def feed(self, model: nn.Module) -> Any:
        return model(*self.arguments, **self.keywords)


def _length(value: Any) -> int | None:
    if isinstance(value, PackedSequence):
        return int(value.batch_sizes[0])
    if isinstance(value, Tensor | np.ndarray):
        return len(value) if value.ndim else None
    return len(value) if isinstance(value, list | tuple) else None


def _are_arguments(inputs: Any, count: int) -> bool:
    """Whether these are several arrays with a row for each image, and not one array for each image."""
    return isinstance(inputs, tuple | list) and all(
        isinstance(each, Tensor | np.ndarray | PackedSequence) and _length(each) == count for each in inputs
    )


def rows(inputs: Any, which: slice | np.ndarray, count: int) -> Any:
    """Some of `count` images: from an array, or from each of a tuple or dict of arrays."""
    if isinstance(inputs, Mapping):
        return {name: rows(each, which, count) for name, each in inputs.items()}
    if not hasattr(inputs, "__len__"):
        raise EffdepthError(f"Inputs must be arrays with a row for each label; got {type(inputs).__name__}.")
    if len(inputs) == count:
        return inputs[which] if isinstance(which, slice) or hasattr(inputs, "shape") else [inputs[at] for at in which]
    if len(inputs) and _are_arguments(inputs, count):
        return tuple(each[which] for each in inputs)
    raise EffdepthError(f"There are {len(inputs)} inputs but {count} labels.")


def settled(data: Any) -> Any:
    """A Dataset or a DataLoader as a loader that gives each example once. Anything else is left as it is."""
    if isinstance(data, DataLoader):
        return once_each(data)
    return DataLoader(data, BATCH) if isinstance(data, Dataset) else data


def _raw_batches(data: Any) -> Iterable[Any]:
    if isinstance(data, Dataset | DataLoader):
        return settled(data)
    if not (isinstance(data, tuple | list) and len(data) == 2 and hasattr(data[1], "__len__")):
        raise EffdepthError(
            f"Data must be an (inputs, labels) pair, a Dataset or a DataLoader; got {type(data).__name__}."
        )
    inputs, labels = data
    rows(inputs, slice(0), len(labels))
    parts = (slice(at, at + BATCH) for at in range(0, len(labels), BATCH))
    return ((rows(inputs, part, len(labels)), labels[part]) for part in parts)


def _split(batch: Any, unpack: Unpack | None) -> tuple[Any, Any]:
    if unpack is not None:
        if not isinstance(pair := unpack(batch), tuple | list) or len(pair) != 2:
            raise EffdepthError("`unpack` must return two things: the inputs and the labels.")
        return pair[0], pair[1]
    if isinstance(batch, Mapping):
        if (key := next((key for key in _LABEL_KEYS if key in batch), None)) is None:
            raise EffdepthError(f"A batch has the keys {list(batch)}, and no 'labels' or 'label'. {_USE_UNPACK}")
        return {name: value for name, value in batch.items() if name not in _LABEL_KEYS}, batch[key]
    if not isinstance(batch, tuple | list) or len(batch) < 2:
        raise EffdepthError(f"Each item of the data must be an (input, label) pair, or a dict. {_USE_UNPACK}")
    if len(batch) > 2:
        raise EffdepthError(f"A batch has {len(batch)} items, and any of them could be the labels. {_USE_UNPACK}")
    return batch[0], batch[1]


def _labels(given: Any) -> list[Any]:
    labels = np.array(given.tolist() if isinstance(given, Tensor) else given)
    if labels.ndim == 0 or labels.size != len(labels):
        raise EffdepthError(
            f"Each input needs one class label. For one-hot labels, pass labels.argmax(1). {_USE_UNPACK}"
        )
    if labels.dtype.kind == "f" and (labels % 1 != 0).any():
        raise EffdepthError("Labels must name classes, but some are fractions or NaN.")
    return labels.ravel().tolist()


def _placed(value: Any, like: Tensor | None) -> Any:
    """A copy of an array, on the model's device and in its precision. Anything else is passed on as it is."""
    if isinstance(value, np.ndarray):
        value = torch.tensor(value.copy())
    elif isinstance(value, Tensor):
        value = value.detach().clone()
    elif not isinstance(value, PackedSequence):
        return value
    if like is None:
        return value
    return value.to(like.device, like.dtype) if value.data.is_floating_point() else value.to(like.device)


def _one_array(inputs: Any) -> Any:
    if isinstance(inputs, Tensor | PackedSequence):
        return inputs
    try:
        return torch.tensor(np.array(inputs))
    except (TypeError, ValueError) as error:
        raise EffdepthError(f"The inputs aren't arrays of numbers of one shape ({error}). {_USE_UNPACK}") from error


def batches(data: Any, model: nn.Module, unpack: Unpack | None = None) -> Iterator[tuple[Inputs, list[Any]]]:
    """One pass over the data: each batch's arguments and labels."""
    like = next((each for each in chain(model.parameters(), model.buffers()) if each.is_floating_point()), None)
    several: bool | None = None  # decided by the first batch, since a short last one can look either way
    for batch in _raw_batches(data):
        given, labels = _split(batch, unpack)
        labels = _labels(labels)
        if several is None and unpack is not None:
            several = isinstance(given, tuple | list) and not isinstance(given, PackedSequence)
        elif several is None:
            is_one_each = isinstance(data, tuple | list) and _length(data[0]) == len(data[1])
            several = not is_one_each and _are_arguments(given, len(labels))
        if isinstance(given, Mapping):
            inputs = Inputs((), dict(given), len(labels))
        else:
            inputs = Inputs(tuple(given) if several else (_one_array(given),), {}, len(labels))
        if len(labels) not in map(_length, inputs.values):
            raise EffdepthError(f"Each input needs one class label, but no input has {len(labels)} rows. {_USE_UNPACK}")
        yield inputs.changed(lambda value: _placed(value, like), len(labels)), labels
    if several is None:
        raise EffdepthError("The data is empty, or is a stream that has been read. It must be readable more than once.")


def peeked(first_pass: Iterator[Any]) -> tuple[Inputs, Iterator[Any]]:
    """A pass's first inputs, and the whole pass still. A stream may not give that batch again."""
    first = next(first_pass)
    return first[0], chain([first], first_pass)
