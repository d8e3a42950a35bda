"""`estimate_bound`: the protocol of Appendix A.2, with a user's own training function."""

import math
import sys
import warnings
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from itertools import product
from numbers import Real
from typing import Any

import numpy as np
import pandas as pd
import torch
from torch import Tensor, nn
from tqdm import tqdm

from effdepth.bounds import terms
from effdepth.bounds.own_search import require_whole, search_from
from effdepth.bounds.trials import RETRIES, clean_depth, indicator, is_dead, until_enough_live
from effdepth.data import sampling
from effdepth.data.sampling import Stream
from effdepth.errors import EffdepthError
from effdepth.probes.batches import batches, rows
from effdepth.probes.borrowing import borrowed, require_module
from effdepth.probes.choosing import candidates
from effdepth.probes.depth import EPSILON, checked_epsilon, effective_depth
from effdepth.probes.nearest_centre import NonFiniteFeatures
from effdepth.probes.probing import probe
from effdepth.probes.scores import logits_of, require_indices
from effdepth.probes.taps import uncompiled
from effdepth.wording import counted

Fit = Callable[[int, Any, Any, int], nn.Module]
Layers = Callable[[nn.Module], Sequence[str]]


class _Data:
    """The user's images, and subsets of them in the form in which they were given."""

    def __init__(self, data: Any) -> None:
        if not (isinstance(data, tuple | list) and len(data) == 2):
            raise EffdepthError(f"`data` must be an (inputs, labels) pair; got {type(data).__name__}.")
        self._inputs, self._given = data
        labels = np.asarray(self._given.cpu() if isinstance(self._given, Tensor) else self._given)
        if labels.ndim != 1 or labels.dtype.kind not in "iu":
            raise EffdepthError("The labels must be one whole number for each input, which indexes the model's logits.")
        rows(self._inputs, slice(0), len(labels))
        self.classes, self.numbers, counts = np.unique(labels, return_inverse=True, return_counts=True)
        if len(counts) < 2 or counts.min() < 2:
            raise EffdepthError("The data needs two classes or more, and two images or more in each.")
        self.half = int(counts.min()) // 2 * len(counts)

    def pair(self, indices: np.ndarray, numbers: np.ndarray | None = None) -> tuple[Any, Any]:
        labels = self.classes[self.numbers[indices] if numbers is None else numbers]
        inputs = rows(self._inputs, indices, len(self.numbers))
        return inputs, torch.tensor(labels).to(self._given) if isinstance(self._given, Tensor) else labels


def _mistakes(model: nn.Module, pair: tuple[Any, Any]) -> int:
    wrong = 0
    with borrowed(model), torch.no_grad():
        for inputs, labels in batches(pair, model):
            logits = logits_of(inputs.feed(model), "The bound")
            require_indices(labels, logits, "The bound")
            wrong += int((logits.argmax(1).cpu() != torch.tensor(labels)).sum())
    return wrong


@dataclass
class _Protocol:
    fit: Fit
    layers: Layers | None
    data: _Data
    epsilon: float
    seed: int
    search_epochs: int
    bar: tqdm

    def _blocks_of(self, model: nn.Module, depth: int, pair: tuple[Any, Any]) -> Sequence[str]:
        if self.layers:
            return self.layers(model)
        with borrowed(model), torch.no_grad():
            ways = candidates(uncompiled(model), next(batches(pair, model))[0])
        return next((way for way in ways if len(way) == depth), ways[0])

    def _train(
        self, depth: int, pair: Callable[[], tuple[Any, Any]], *place: int
    ) -> tuple[nn.Module, pd.DataFrame | None]:
        """A model and its blocks' probes, or None if it diverged. `pair` makes a copy, which `fit` may change."""
        model = self.fit(depth, *pair(), int(sampling.generator(Stream.WEIGHTS, self.seed, *place).integers(2**31)))
        require_module(model, "What `fit` returns")
        self.bar.update()
        try:
            probes = probe(model, pair(), layers=self._blocks_of(model, depth, pair()))
        except NonFiniteFeatures:
            return model, None
        if len(probes) != depth:
            raise EffdepthError(
                f"`fit` was asked for {counted(depth, 'block')}, but its model is probed at {list(probes['layer'])}. "
                "Pass `layers`, a function from the model to the names of its blocks."
            )
        return model, probes

    def _add_to_the_bar(self, trainings: int) -> None:
        self.bar.total = (self.bar.total or 0) + trainings

    def split_indices(self, split: int) -> tuple[np.ndarray, np.ndarray]:
        return sampling.balanced_split(self.data.numbers, self.data.half, split + 2**16 * self.seed)

    def clean(self, depth: int, split: int, repeat: int, seeds: int) -> tuple[int | None, int]:
        """A clean network's effective depth, and its mistakes on S₂. A dead one gives way to the next unused seed."""
        first, second = self.split_indices(split)
        for retry in range(1 + RETRIES):
            self._add_to_the_bar(retry > 0)
            model, probes = self._train(depth, lambda: self.data.pair(first), split, 0, repeat + retry * seeds)
            train_error = _mistakes(model, self.data.pair(first)) / len(first)
            if probes is not None and not is_dead(train_error, 1 / len(self.data.classes)):
                break
        found = None if probes is None else effective_depth(probes, self.epsilon)
        return clean_depth(found, train_error), _mistakes(model, self.data.pair(second))

    def trial(self, blocks: int | None, guess: float, split: int, corruption: int, attempts: int) -> dict[str, Any]:
        """One indicator, by `fit` alone and with a search, and the errors behind it."""
        (first, second), numbers = self.split_indices(split), self.data.numbers
        count = sampling.share_of(guess, len(second))
        random = sampling.generator(Stream.CORRUPTION, split + 2**16 * self.seed, corruption, count)
        corrupted = sampling.corrupt(numbers[second], count, len(self.data.classes), random)
        both = np.concatenate([first, second]), np.concatenate([numbers[first], corrupted])
        row: dict[str, Any] = {"guess": guess, "split": split, "corruption": corruption, "blocks": blocks, "dead": 0}
        row |= dict.fromkeys(["least_error", "train_error", "search_error"], math.nan)
        nearest: list[tuple[nn.Module, str]] = []  # the attempt that came nearest, and its last block

        def attempted(attempt: int) -> list[float] | None:
            self._add_to_the_bar(attempt >= attempts)
            model, probes = self._train(blocks or 0, lambda: self.data.pair(*both), split, 1 + corruption, attempt)
            train_error = _mistakes(model, self.data.pair(*both)) / len(both[1])
            if probes is None or is_dead(train_error, np.bincount(both[1]).max() / len(both[1])):
                row["dead"] += 1
                return None
            errors = probes["ncc_train_error"].tolist()
            if not row["least_error"] <= min(errors):
                row.update(least_error=min(errors), train_error=train_error)
                nearest[:] = [(model, probes["layer"].iloc[-1])]
            return errors

        untried = iter(range(attempts * (1 + RETRIES)))
        outcomes = until_enough_live(map(attempted, untried), attempts)
        row["protocol"] = row["indicator"] = indicator(outcomes, blocks, self.epsilon)
        self.bar.update(sum(attempt < attempts for attempt in untried))
        if self.search_epochs and not row["protocol"]:
            (model, layer), options = nearest[0], (self.epsilon, self.search_epochs, self.seed)
            _, row["search_error"] = search_from(model, self.data.pair(*both), layer, *options, is_quiet=True)
            row["indicator"] = effective_depth([row["search_error"]], self.epsilon) is not None
        self.bar.update(bool(self.search_epochs))
        return row


def _warning(row: dict[str, Any], trials: pd.DataFrame, epsilon: float, guessing: float) -> str:
    """What a reader of this row must know, if anything."""
    sentences, zeros = [], trials[~trials["indicator"]]
    if row["bound"] >= guessing:
        sentences.append(f"The bound says nothing: guessing has an error of {guessing:.3g}.")
    if forced := int((trials["least_error"].isna()).sum()):
        sentences.append(
            f"{forced} of {len(trials)} trials count as 1 only because a network didn't train or separate."
        )
    if row["tabulated"] < row["holdout_limit"]:
        sentences.append("F + p is below the hold-out limit, and may be below the true error.")
    if len(zeros) and zeros["search_error"].isna().all():
        sentences.append("No witness was searched for, so weak training may have made F too small.")
    elif (least := zeros[["least_error", "search_error"]].min(axis=None)) <= 2 * epsilon:
        sentences.append(f"A trial that counts as 0 came near, at an NCC error of {least:.2g}. Search for longer.")
    return " ".join(sentences)


def _checked_guesses(guesses: Any) -> list[float]:
    given = list(guesses) if isinstance(guesses, Iterable) else [guesses]
    if not given or not all(isinstance(each, Real) and 0 < float(each) < 1 for each in given):
        raise EffdepthError(f"`guesses` must be error rates above 0 and below 1, such as [0.05, 0.1]; got {guesses!r}.")
    return list(dict.fromkeys(float(str(each)) for each in given))


def _check(fit: Any, layers: Any, **counts: Any) -> None:
    if not callable(fit):
        raise EffdepthError("`fit` must be a function fit(depth, inputs, labels, seed) that returns a trained model.")
    if not (layers is None or callable(layers)):
        raise EffdepthError("`layers` must be a function from a model to its blocks' names, since the depths differ.")
    require_whole(**counts)


def estimate_bound(
    fit: Fit,
    data: tuple[Any, Any],
    depth: int,
    guesses: Sequence[float],
    *,
    layers: Layers | None = None,
    splits: int = 5,
    seeds: int = 5,
    corruptions: int = 3,
    attempts: int = 5,
    epsilon: float = EPSILON,
    seed: int = 0,
    search_epochs: int = 30,
) -> pd.DataFrame:
    """The paper's bound on the test error of a network of `depth` blocks: a row for each guess p.

    `fit(depth, inputs, labels, seed)` returns a trained model of that many blocks, and `layers(model)` names
    their modules. Each split halves `data` into balanced sets S₁ and S₂. Where `fit` doesn't separate a trial's set,
    a search for a witness goes on from its best model, for up to `search_epochs`.

    `tabulated` is F + p, with F under `first_term`. That can be below the true error, so `bound` is the larger of it
    and `holdout_limit`, the largest 95% limit of a clean network's error on S₂. `with_all_terms` is Proposition 4 at
    α = 1 and δ¹ = δ² = 0. `attrs` has the settings, and under "trials" a dict for each trial.
    """
    counts = {"depth": depth, "splits": splits, "seeds": seeds, "corruptions": corruptions, "attempts": attempts}
    counts |= {"seed": seed, "search_epochs": search_epochs}
    _check(fit, layers, **counts)
    epsilon, guesses, own = checked_epsilon(epsilon), _checked_guesses(guesses), _Data(data)
    sampling.require_some(min(guesses), own.half, "The guess")
    count = len(guesses) * splits * corruptions
    most, searches = splits * seeds + count * attempts, count * bool(search_epochs)
    print(
        f"The bound needs up to {most:,} trainings: {splits * seeds:,} on {own.half:,} images, "
        f"and the others on {2 * own.half:,} with some random labels. Any that learns nothing is repeated.",
        *[f"Up to {searches:,} searches for a witness follow, of at most {search_epochs} epochs each."]
        * bool(searches),
    )
    seconds = 0.5 if sys.stdout.isatty() else 10  # between updates, which a log or a notebook keeps
    with tqdm(desc="Done or spared", total=most + searches, file=sys.stdout, mininterval=seconds) as bar:
        protocol = _Protocol(fit, layers, own, epsilon, seed, search_epochs, bar)
        clean = [[protocol.clean(depth, split, repeat, seeds) for repeat in range(seeds)] for split in range(splits)]
        blocks = [terms.blocks_to_beat([found for found, _ in networks]) for networks in clean]
        places = product(guesses, range(splits), range(corruptions))
        played = [
            protocol.trial(blocks[split], guess, split, corruption, attempts) for guess, split, corruption in places
        ]
    if forced := blocks.count(None):
        warnings.warn(
            f"In {forced} of {counted(splits, 'split')} a clean network doesn't fit its labels, or has no layer that "
            "separates. Those trials count as 1. Train longer, or use more blocks.",
            stacklevel=2,
        )
    mistakes, rows = [wrong for networks in clean for _, wrong in networks], []
    limit = terms.holdout_limit(max(mistakes), own.half)
    for guess, trials in pd.DataFrame(played).groupby("guess", sort=False):
        first = terms.first_term(trials["indicator"].tolist())
        row = {
            "guess": guess,
            "first_term": float(first),
            "bound": max(terms.as_tabulated(first, guess), limit),
            "tabulated": terms.as_tabulated(first, guess),
            "with_all_terms": terms.with_all_terms(first, guess, splits),
            "at_its_best": terms.at_its_best(first, guess, splits),
            "holdout_limit": limit,
            "holdout_error": float(np.mean(mistakes)) / own.half,
            "blocks": blocks,
            "least_errors": trials[["least_error", "search_error"]].min(axis="columns").tolist(),
        }
        rows.append(row | {"warning": _warning(row, trials, epsilon, 1 - 1 / len(own.classes))})
    table = pd.DataFrame(rows)
    table.attrs = {"trials": played, "epsilon": epsilon, "images": own.half} | counts
    return table
