"""`certify`: limits on the true error of a model and of its cuts, from a hold-out set."""

import logging
from collections import defaultdict
from collections.abc import Sequence
from numbers import Real
from typing import Any

import numpy as np
import pandas as pd
import torch
from torch import Tensor, nn
from torch.utils.data import DataLoader, IterableDataset

from effdepth.bounds.repeats import fingerprints, is_augmented, repeats
from effdepth.bounds.terms import DELTA, holdout_limit
from effdepth.errors import EffdepthError
from effdepth.probes.batches import Unpack, batches, settled
from effdepth.probes.borrowing import borrowed, random_states_kept, require_module
from effdepth.probes.counting import count_weights
from effdepth.probes.heads import Heads, seeded_pass
from effdepth.probes.loaders import require_unweighted
from effdepth.probes.pooling import Pool
from effdepth.probes.probing import with_progress
from effdepth.probes.scores import logits_of, require_indices
from effdepth.probes.taps import check_options, uncompiled
from effdepth.wording import counted

_LOG = logging.getLogger("effdepth")


def _require_repeatable(train: Any, model: nn.Module, unpack: Unpack | None, first_batch: np.ndarray) -> None:
    """`cut` will read the training set again, and must find the same class means."""
    if isinstance(train, DataLoader) and not isinstance(train.dataset, IterableDataset):
        inputs, _ = next(seeded_pass(train, model, unpack))
        if not np.array_equal(fingerprints(model, inputs), first_batch):
            raise EffdepthError(
                "The training set is augmented by a random generator of its own, so `cut` would get other class means "
                "than those certified here. Give both functions the training set without that augmentation."
            )


def _predictions(
    model: nn.Module, heads: Heads, holdout: Any, unpack: Unpack | None
) -> tuple[pd.DataFrame, dict[str | None, np.ndarray]]:
    """Each hold-out input's fingerprint and label, and the label that each cut gives it. None stands for the model."""
    rows, chosen = list[tuple[int, Any]](), defaultdict[str | None, list[int]](list)

    def choose(name: str, features: Tensor) -> None:
        chosen[name] += heads.by_layer[name](features).argmax(1).tolist()

    kept = {name: heads.needs.kept(name).keys() for name in heads.by_layer}
    for inputs, labels in with_progress(batches(holdout, model, unpack), "hold-out"):
        rows += zip(fingerprints(model, inputs), labels, strict=True)
        output = heads.needs.run(inputs, choose)
        if heads.model_has_head:
            require_indices(labels, logits := logits_of(output, "certify"), "certify")
            chosen[None] += logits.argmax(1).tolist()
    for name in (name for name, parts in kept.items() if heads.needs.kept(name).keys() != parts):
        raise EffdepthError(
            f"Some hold-out inputs reach {name!r} by a path that no training input took, and that its cut lacks."
        )
    classes = np.array(heads.classes, object)
    return pd.DataFrame(rows, columns=["fingerprint", "label"]), {name: classes[each] for name, each in chosen.items()}


def _limit(is_counted: np.ndarray, is_copy: np.ndarray, delta: float) -> float:
    """Equal inputs may be copies of one draw, or honest repeats. The larger of the two limits is true in both cases."""
    return max(holdout_limit(int(each.sum()), len(each), delta) for each in (is_counted, is_counted[~is_copy]))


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
    """A row for each layer's `cut`, and a last one, "model", for the whole network if it has a head for these labels.

    With probability 1 − `delta`, every row's true error is at most its `error_limit`. With the same probability, no
    cut's true error exceeds the model's by more than its `added_error_limit`. That needs `holdout` to be an independent
    sample that played no part in making or choosing the model. An input that is in `train` too counts as a mistake and
    as a disagreement. The other arguments are as in `probe`.
    """
    require_module(model)
    check_options(pool, unpack)
    if not (isinstance(delta, Real) and 0 < float(delta) < 1):
        raise EffdepthError(f"`delta` is a probability above 0 and below 1; got {delta!r}.")
    require_unweighted(holdout)
    with borrowed(model, train, holdout), torch.no_grad():
        with random_states_kept():  # so that the hold-out set's draws have nothing to do with the training set's
            seen: list[np.ndarray] = []
            heads = Heads(model, train, layers, pool, unpack, lambda inputs: seen.append(fingerprints(model, inputs)))
            _require_repeatable(heads.train, model, unpack, seen[0])
        held_out, predicted = _predictions(uncompiled(model), heads, holdout := settled(holdout), unpack)
        trained_on = np.concatenate(seen)

        def either_is_augmented() -> bool:
            sets = (heads.train, trained_on), (holdout, held_out["fingerprint"].to_numpy())
            return any(is_augmented(model, seeded_pass(data, model, unpack, draw=1), first) for data, first in sets)

        is_shared, is_copy = repeats(heads.train, trained_on, holdout, held_out, either_is_augmented)
    if is_shared.any():
        shared = counted(int(is_shared.sum()), "hold-out input")
        _LOG.warning("The training set also has %s. Each counts as a mistake, which keeps the limits true.", shared)
    if not heads.model_has_head:
        _LOG.warning("The model's outputs aren't scores for these labels, so only its cuts have limits.")
    rows = []
    for name, labels in predicted.items():
        is_wrong = (labels != held_out["label"].to_numpy(object)) | is_shared
        row = {"layer": "model" if name is None else name, "holdout_error": is_wrong.mean()}
        row["error_limit"] = _limit(is_wrong, is_copy, delta / len(predicted))
        row |= dict.fromkeys(["disagreement", "added_error_limit"], 0.0 if name is None else np.nan)
        if name is not None and heads.model_has_head:
            differs = (labels != predicted[None]) | is_shared
            row["disagreement"] = differs.mean()
            row["added_error_limit"] = _limit(differs, is_copy, delta / len(heads.by_layer))
        rows.append(row | {"weights": count_weights(*([model] if name is None else heads.needs.kept(name).values()))})
    table = pd.DataFrame(rows)
    table.attrs = {"inputs": len(held_out), "shared_inputs": int(is_shared.sum()), "copies": int(is_copy.sum())}
    return table
