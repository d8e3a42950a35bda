"""`certify`: limits on the true error of a model and of its cuts, from a hold-out set."""

from collections import Counter
from collections.abc import Iterator, Sequence
from functools import partial
from numbers import Real
from typing import Any

import numpy as np
import pandas as pd
import torch
from torch import Tensor, nn
from torch.nn.utils.rnn import PackedSequence, unpack_sequence

from effdepth.bounds.terms import DELTA, holdout_limit
from effdepth.errors import EffdepthError
from effdepth.probes.batches import Inputs, Unpack, batches, peeked
from effdepth.probes.borrowing import borrowed, logits_of, require_indices, require_module
from effdepth.probes.cutting import Means
from effdepth.probes.hooks import Pool
from effdepth.probes.probing import with_progress
from effdepth.probes.taps import Taps, check_options, uncompiled


def _rows(value: Any, size: int, mask: Any) -> Iterator[object]:
    """Each input's share of one argument. Padding is left out, since it depends on the batch."""
    if isinstance(value, PackedSequence):
        yield from (each.cpu().double().numpy().tobytes() for each in unpack_sequence(value))
    elif isinstance(value, Tensor) and value.shape[:1] == (size,):
        array = (value.float() if value.dtype == torch.bfloat16 else value).cpu().numpy()
        is_padded = mask is not None and array.shape[:2] == mask.shape
        yield from ((row[mask[at]] if is_padded else row).tobytes() for at, row in enumerate(array))
    else:
        yield from map(repr, value) if isinstance(value, list | tuple) and len(value) == size else [None] * size


def _fingerprints(inputs: Inputs) -> np.ndarray:
    mask = inputs.keywords.get("attention_mask")
    mask = mask.cpu().numpy() != 0 if isinstance(mask, Tensor) else None
    return np.array(
        [hash(row) for row in zip(*(_rows(each, inputs.size, mask) for each in inputs.values), strict=True)]
    )


def certify(
    model: nn.Module,
    train: Any,
    holdout: Any,
    layers: Sequence[str] | None = None,
    *,
    delta: float = DELTA,
    pool: Pool = None,
    unpack: Unpack | None = None,
) -> pd.DataFrame:
    """A row for each layer's `cut`, and a last one, "model", for the whole network.

    With probability 1 − `delta`, every row's true error is at most its `error_limit`. With the same probability, no
    cut's true error exceeds the model's by more than its `added_error_limit`. That needs `holdout` to be an independent
    sample that played no part in making or choosing the model. The other arguments are as in `probe`.
    """
    require_module(model)
    check_options(pool, unpack)
    if not (isinstance(delta, Real) and 0 < float(delta) < 1):
        raise EffdepthError(f"`delta` is a probability above 0 and below 1; got {delta!r}.")
    means, seen, images = Means(), list[np.ndarray](), 0
    mistakes, disagreements, chosen = Counter[str | None](), Counter[str](), dict[str, Tensor]()
    with borrowed(model, train, holdout), torch.no_grad():
        example, one_pass = peeked(batches(train, model, unpack))
        taps, model = Taps(model, layers, pool, example), uncompiled(model)
        for inputs, numbers in means.classes.of_train(one_pass):
            seen.append(_fingerprints(inputs))
            logits = logits_of(taps.run(model, inputs, partial(means.add, labels=numbers)), "certify")
        require_indices(means.classes.numbers, logits, "certify")
        heads, trained_on = means.heads(), np.unique(np.concatenate(seen))

        def choose(name: str, features: Tensor) -> None:
            chosen[name] = torch.tensor(heads[name].classes)[heads[name](features).argmax(1).cpu()]

        for inputs, labels in with_progress(batches(holdout, model, unpack), "hold-out"):
            own = _fingerprints(inputs)
            if (shared := trained_on[np.searchsorted(trained_on, own) % len(trained_on)] == own).any():
                raise EffdepthError(
                    f"Input {images + shared.argmax():,} of the hold-out set is also in the training set, so the "
                    "limits would not be true. Remove the shared inputs from the hold-out set."
                )
            logits = logits_of(taps.run(model, inputs, choose), "certify")
            require_indices(labels, logits, "certify")
            predicted, right = logits.argmax(1).cpu(), torch.tensor(labels)
            for name, classes in (*chosen.items(), (None, predicted)):
                mistakes[name] += int((classes != right).sum())
            disagreements.update({name: int((classes != predicted).sum()) for name, classes in chosen.items()})
            images += len(labels)
    rows = [
        {
            "layer": "model" if name is None else name,
            "holdout_error": mistakes[name] / images,
            "error_limit": holdout_limit(mistakes[name], images, delta / (len(heads) + 1)),
            "disagreement": 0.0 if name is None else disagreements[name] / images,
            "added_error_limit": 0.0
            if name is None
            else holdout_limit(disagreements[name], images, delta / len(heads)),
        }
        for name in (*heads, None)
    ]
    return pd.DataFrame(rows)
