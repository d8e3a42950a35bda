"""Which inputs of a hold-out set aren't new: those that are in the training set too, and copies of each other."""

from collections.abc import Callable, Iterator
from contextlib import suppress
from typing import Any

import numpy as np
import pandas as pd
import torch
from torch import Tensor, nn
from torch.nn.utils.rnn import PackedSequence, unpack_sequence
from torch.utils.data import DataLoader

from effdepth.errors import EffdepthError
from effdepth.probes import hooks
from effdepth.probes.batches import Inputs
from effdepth.probes.origins import origins
from effdepth.probes.taps import uncompiled

_READ_AGAIN = 64  # inputs, of which an augmentation is all but sure to change some


def _padding_tokens(model: nn.Module) -> list[int]:
    """Those that the model's embeddings name, or its configuration, as Hugging Face's models do."""
    named = {each.padding_idx for each in model.modules() if isinstance(each, nn.Embedding | nn.EmbeddingBag)}
    named |= {getattr(getattr(each, "config", None), "pad_token_id", None) for each in model.modules()}
    return [each for each in named if isinstance(each, int)]


def _unpadded(array: np.ndarray, mask: np.ndarray | None, tokens: list[int]) -> np.ndarray | None:
    """The places that `mask` shows, less the padding `tokens` at either end of a text. None if that is all of them."""
    shown = mask if mask is not None and array.shape[:2] == mask.shape else None
    if not tokens or array.ndim != 2 or not np.issubdtype(array.dtype, np.integer):
        return shown
    is_word = ~np.isin(array, tokens) if shown is None else ~np.isin(array, tokens) & shown
    is_within = (is_word.cumsum(1) > 0) & (is_word[:, ::-1].cumsum(1) > 0)[:, ::-1]
    return is_within if shown is None else is_within & shown


def _rows(value: Any, size: int, mask: np.ndarray | None, tokens: list[int]) -> Iterator[object]:
    """Each input's share of one argument, without its padding, and without any zeros at the end."""
    if isinstance(value, PackedSequence):
        yield from (each.cpu().double().numpy().tobytes() for each in unpack_sequence(value))
    elif isinstance(value, Tensor) and value.shape[:1] == (size,):
        array = (value.float() if value.dtype == torch.bfloat16 else value).cpu().numpy()
        kept = _unpadded(array, mask, tokens)
        for at, row in enumerate(array):
            yield (row if kept is None else row[kept[at]]).tobytes().rstrip(b"\0")
    else:
        yield from map(repr, value) if isinstance(value, list | tuple) and len(value) == size else [None] * size


def fingerprints(model: nn.Module, inputs: Inputs) -> np.ndarray:
    mask = hooks.attention_mask(inputs, hooks.names_of_given(uncompiled(model), inputs))
    mask = mask.cpu().numpy() != 0 if isinstance(mask, Tensor) else None
    tokens = _padding_tokens(model)
    arguments = (_rows(each, inputs.size, mask, tokens) for each in inputs.values)
    return np.array([hash(row) for row in zip(*arguments, strict=True)])


def is_augmented(model: nn.Module, another_pass: Iterator[tuple[Inputs, Any]], seen: np.ndarray) -> bool:
    """Whether a further pass starts with inputs that the first, whose fingerprints are `seen`, didn't have."""
    again: list[int] = []
    with suppress(EffdepthError):  # a stream that can be read only once
        for inputs, _ in another_pass:
            again.extend(fingerprints(model, inputs))
            if len(again) >= _READ_AGAIN:
                break
    return not np.isin(again, seen).all()


def repeats(
    train: Any, trained_on: np.ndarray, holdout: Any, held_out: pd.DataFrame, either_is_augmented: Callable[[], bool]
) -> tuple[np.ndarray, np.ndarray]:
    """For each hold-out input: whether the training set has it, and whether it is a copy of an earlier one.

    `trained_on` has the fingerprints of the training inputs, and `held_out` a fingerprint and a label for each of its
    own. An augmented input is known only by the stored example that it was made from.
    """
    is_shared, is_copy = held_out["fingerprint"].isin(trained_on).to_numpy(), held_out.duplicated().to_numpy()
    are_plain = not any(isinstance(each, DataLoader) for each in (train, holdout))  # then the values tell all
    theirs, own = (set(), []) if are_plain else (set(origins(train)), origins(holdout))
    if len(own) == len(held_out):
        is_shared = is_shared | np.array([each in theirs for each in own])
        is_copy = is_copy | held_out.assign(fingerprint=list(map(hash, own))).duplicated().to_numpy()
    elif theirs.intersection(own):  # an item is a whole batch, or a whole stream
        is_shared = np.ones_like(is_shared)
    if is_shared.all():
        raise EffdepthError("The hold-out set's inputs are in the training set too. It needs inputs of its own.")
    are_comparable = theirs and own and len({each.kind for each in (*theirs, *own)}) == 1
    if not (are_plain or are_comparable) and either_is_augmented():
        raise EffdepthError(
            "The inputs are augmented at random, and the two sets don't store their examples in a form that can be "
            "compared. So `certify` can't tell whether they overlap, which would make its limits false. Pass them "
            "without the random augmentation, or as two Subsets of one data set."
        )
    return is_shared, is_copy
