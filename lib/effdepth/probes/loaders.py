"""Reading each example of a DataLoader once, whatever it shuffles, repeats or drops for the sake of training."""

import copy
from collections.abc import Iterable, Iterator
from itertools import chain
from typing import Any

import numpy as np
from torch import Tensor
from torch.utils import data
from torch.utils.data import BatchSampler, DataLoader, IterableDataset

from effdepth.errors import EffdepthError

_MOST_DRAWS = 100


def _plain(index: Any) -> Any:
    return index.item() if isinstance(index, Tensor | np.generic) else index


def _new_in_each(batches: Iterable[Iterable[Any]]) -> Iterator[list[Any]]:
    """Each batch without the indices seen before. A sampler may draw others next time, so it is asked again."""
    seen: set[Any] = set()
    for _ in range(_MOST_DRAWS):
        count = len(seen)
        for batch in batches:
            if new := [index for index in dict.fromkeys(map(_plain, batch)) if index not in seen]:
                seen.update(new)
                yield new
        if len(seen) == count:
            return


def _draws_as(sampler: Any, kind: type[Iterable[Any]]) -> bool:
    return type(sampler).__iter__ is kind.__iter__


def _population(sampler: Any) -> list[Any]:
    """The distinct indices from which a sampler draws, in an order that is the same each time."""
    if _draws_as(sampler, data.RandomSampler):
        return list(range(len(sampler.data_source)))
    if _draws_as(sampler, data.DistributedSampler):
        return list(range(len(sampler.dataset)))
    if _draws_as(sampler, data.WeightedRandomSampler):
        return sampler.weights.nonzero().flatten().tolist()
    return sorted(chain.from_iterable(_new_in_each([sampler])))


def plan_of(loader: DataLoader[Any]) -> list[Any]:
    """What the loader is to ask its data set for, batch by batch."""
    batcher = loader.sampler if loader.batch_sampler is None else loader.batch_sampler
    if isinstance(batcher, BatchSampler) and _draws_as(batcher, BatchSampler):
        return list(BatchSampler(_population(batcher.sampler), batcher.batch_size, drop_last=False))
    if loader.batch_sampler is None and not isinstance(next(iter(batcher), None), list):
        return _population(batcher)  # each item of the data set is a batch
    return list(_new_in_each(batcher))  # they may be grouped by length, so they stay as they come


def once_each(loader: DataLoader[Any]) -> DataLoader[Any]:
    """A copy that gives each example once. It has its own workers: the user's have the random states of a training."""
    own = copy.copy(loader)
    vars(own).update(drop_last=False, generator=None, persistent_workers=False, in_order=True, _iterator=None)
    if not isinstance(loader.dataset, IterableDataset):
        vars(own)["sampler" if loader.batch_sampler is None else "batch_sampler"] = plan_of(loader)
    return own


def samplers_of(loader: Any) -> list[Any]:
    return [getattr(each, "sampler", None) for each in (loader, getattr(loader, "batch_sampler", None))]


def require_unweighted(holdout: Any) -> None:
    for sampler in samplers_of(holdout):
        weights = np.asarray(getattr(sampler, "weights", []), float)
        if len(np.unique(weights[weights > 0])) > 1:
            raise EffdepthError(
                "The hold-out loader's sampler has unequal weights, so it draws from another distribution than its "
                "data set has. The limits are for that of the data set: pass the data set itself."
            )
