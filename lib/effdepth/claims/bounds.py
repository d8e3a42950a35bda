"""Rules for the claims about the bound and its assumptions.

F is the bound's first term, B = F + p, and e the mean test error. `cells` are rows of `Bound.cells` in one
reading, `clean` rows of `Bound.clean`, and `printed` rows of one of the paper's tables.
"""

from collections.abc import Callable
from fractions import Fraction
from functools import wraps
from itertools import pairwise
from typing import Concatenate, ParamSpec

import numpy as np
import pandas as pd

from effdepth.claims.ruling import ROUNDING, Ruling, needs, ruled, undertrained
from effdepth.maths.bound import with_all_terms
from effdepth.maths.norms import NAMES as NORMS
from effdepth.wording import counted

_More = ParamSpec("_More")


def _unless_undertrained(clean: pd.DataFrame) -> Ruling | None:
    return undertrained(clean["effective_depth"].notna().tolist())


def _about_the_bound(
    rule: Callable[Concatenate[pd.DataFrame, _More], Ruling],
) -> Callable[Concatenate[pd.DataFrame, pd.DataFrame, _More], Ruling]:
    """Makes rule(cells, …) into rule(cells, clean, …), which is undecided if the clean networks don't separate."""

    @wraps(rule)
    def guarded(cells: pd.DataFrame, clean: pd.DataFrame, /, *more: _More.args, **named: _More.kwargs) -> Ruling:
        return _unless_undertrained(clean) or (needs("a guess p") if cells.empty else rule(cells, *more, **named))

    return guarded


def _first_terms(cells: pd.DataFrame) -> list[Fraction]:
    return [Fraction(int(ones), int(trials)) for ones, trials in zip(cells["ones"], cells["trials"], strict=True)]


@_about_the_bound
def bound_valid(cells: pd.DataFrame) -> Ruling:
    slack = (cells["tabulated"] - cells["test_error"]).to_numpy()
    worst = cells.iloc[slack.argmin()]
    evidence = (
        f"B < e in {(slack < -ROUNDING).sum()} of {counted(len(cells), 'cell')}. The lowest against e is B = "
        f"{worst['tabulated']:.3g} at p = {worst['guess']:g}, from F = {worst['ones']}/{worst['trials']}, "
        f"with e = {worst['test_error']:.3g}."
    )
    if (surest := cells.iloc[cells["trials"].argmax()])["trials"] > worst["trials"]:
        evidence += (
            f" The cell with the most trials has B = {surest['tabulated']:.3g} at p = {surest['guess']:g}, "
            f"from F = {surest['ones']}/{surest['trials']}, with e = {surest['test_error']:.3g}."
        )
    return ruled(slack.min() >= -ROUNDING, evidence)


@_about_the_bound
def bound_non_vacuous(cells: pd.DataFrame) -> Ruling:
    least, guessing = cells["tabulated"].min(), cells["guessing_error"].iloc[0]
    return ruled(least < guessing - ROUNDING, f"The least B is {least:.3g}; guessing errs at {guessing:.3g}.")


def _complete(cells: pd.DataFrame) -> list[float]:
    terms = zip(_first_terms(cells), cells["guess"], cells["splits"], cells["delta2"], strict=True)
    return [with_all_terms(first, guess, splits, 1, delta2) for first, guess, splits, delta2 in terms]


@_about_the_bound
def bound_complete(cells: pd.DataFrame) -> Ruling:
    least = min(_complete(cells))
    return ruled(least < 1, f"At α = 1 and {counted(cells['splits'].max(), 'split')}, the least value is {least:.3g}.")


@_about_the_bound
def first_term_falls(cells: pd.DataFrame) -> Ruling:
    if len(terms := _first_terms(cells.sort_values("guess"))) < 2:
        return needs("two values of p")
    steady = all(later - earlier <= Fraction(1, 15) for earlier, later in pairwise(terms))
    return ruled(steady and terms[-1] < terms[0], f"As p rises, F is {', '.join(map(str, terms))}.")


@_about_the_bound
def bound_flat(cells: pd.DataFrame) -> Ruling:
    if cells["depth"].nunique() < 2:
        return needs("two depths")
    span = max(max(terms) - min(terms) for terms in (_first_terms(group) for _, group in cells.groupby("guess")))
    return ruled(span <= Fraction(2, 15), f"At fixed p, B spans {span} over the depths.")


@_about_the_bound
def bound_values(cells: pd.DataFrame, printed: pd.DataFrame) -> Ruling:
    if (both := cells.merge(printed[["network", "guess", "bound"]])).empty:
        return needs("a network and a p that the paper prints")
    theirs = [
        Fraction(str(bound)) - Fraction(str(guess)) for bound, guess in zip(both["bound"], both["guess"], strict=True)
    ]
    gap = max(abs(ours - other) for ours, other in zip(_first_terms(both), theirs, strict=True))
    return ruled(
        gap <= Fraction(3, 15),
        f"Over {counted(len(both), 'cell')}, F is at most {float(gap):.3g} from the printed one.",
    )


@_about_the_bound
def beats_earlier(cells: pd.DataFrame, earlier: float) -> Ruling:
    least, complete = cells["tabulated"].min(), min(_complete(cells))
    fares = "also below" if complete < earlier else "not below"
    evidence = (
        f"B = {least:.3g} against the quoted {earlier:g}. With Proposition 4's terms it is {complete:.3g}, {fares} it."
    )
    return ruled(least < earlier - ROUNDING, evidence)


def errors_as_printed(clean: pd.DataFrame, printed: pd.DataFrame) -> Ruling:
    """`printed` has a test error and its deviation for each network."""
    ours = clean.groupby("network")["test_error"].mean().dropna().rename("measured").reset_index()
    if (both := ours.merge(printed).drop_duplicates("network")).empty:
        return needs("a finished network that the paper prints")
    allowed = np.maximum(3 * both["test_deviation"], 0.1 * both["test_error"])
    listed = "; ".join(f"{row.network}: {row.measured:.4f} against {row.test_error:g}" for row in both.itertuples())
    return ruled(((both["measured"] - both["test_error"]).abs() <= allowed + ROUNDING).all(), f"{listed}.")


def _log10_norms(clean: pd.DataFrame) -> pd.DataFrame | None:
    """Means over seeds, by depth. None unless each is defined for every run that finished."""
    finished = clean[~clean["diverged"]]
    if finished.empty or finished[list(NORMS)].isna().any(axis=None):
        return None
    return finished.groupby(["depth", "network"])[list(NORMS)].mean()


_NO_NORMS = needs("norm bounds, which a residual network or a margin that isn't positive doesn't have")


def norms_vacuous(clean: pd.DataFrame) -> Ruling:
    if (norms := _log10_norms(clean)) is None:
        return _NO_NORMS
    return ruled(norms.min(axis=None) > 0, f"The least of them is {10 ** norms.min(axis=None):.3g}.")


def norms_grow(clean: pd.DataFrame) -> Ruling:
    if (norms := _log10_norms(clean)) is None:
        return _NO_NORMS
    if len(norms) < 2:
        return needs("two depths")
    grow = (norms.diff().iloc[1:] > 0).all() & (norms.iloc[-1] - norms.iloc[0] >= np.log10(2) - ROUNDING)
    return ruled(grow.all(), f"{grow.sum()} of {len(grow)} rise at every step and at least double.")


def norm_values(clean: pd.DataFrame, printed: pd.DataFrame) -> Ruling:
    if (norms := _log10_norms(clean)) is None:
        return _NO_NORMS
    gaps = (norms.droplevel("depth") - np.log10(printed.set_index("network")[list(NORMS)])).dropna().abs()
    if gaps.empty:
        return needs("a network that the paper prints")
    gap = gaps.max(axis=None)
    return ruled(gap <= 2 + ROUNDING, f"The largest gap is {gap:.2f} orders of magnitude, in {gaps.max().idxmax()}.")


def errors_constant(clean: pd.DataFrame) -> Ruling:
    errors = clean[clean["split"] == clean["split"].min()].groupby("network")["test_error"]
    if errors.count().min() < 2:
        return needs("two seeds on one split")
    ratio = (errors.std() / errors.mean()).fillna(0).max()
    return ruled(ratio <= 0.15 + ROUNDING, f"On the first split, deviation over mean is at most {ratio:.3f}.")


def proof_step(clean: pd.DataFrame) -> Ruling:
    if guard := _unless_undertrained(clean):
        return guard
    held = clean["proof_step"].dropna()
    return ruled(held.mean() >= 0.9 - ROUNDING, f"It holds in {held.sum():.0f} of the {len(held)} runs that separate.")


def mistakes_uniform(variation: float, shuffled_percentile: float) -> Ruling:
    if not np.isfinite([variation, shuffled_percentile]).all():
        return needs("two networks, and some mistakes")
    evidence = (
        f"Deviation over mean is {variation:.3g}; the 99th percentile under shuffling is {shuffled_percentile:.3g}."
    )
    return ruled(variation <= shuffled_percentile, evidence)  # even mistakes can leave both at 0


def variation_value(measured: float, printed: float) -> Ruling:
    if not np.isfinite(measured):
        return needs("two networks, and some mistakes")
    return ruled(
        abs(measured - printed) <= 0.2 * printed + ROUNDING,
        f"{measured:.3g} against the printed {printed:g}.",
    )


def _listed_delta2(estimates: pd.DataFrame) -> str:
    return ", ".join(f"{row.delta2:.2g} at p = {row.guess:g}" for row in estimates.itertuples())


def delta2_small(estimates: pd.DataFrame) -> Ruling:
    if estimates.empty or estimates["splits"].min() < 2:
        return needs("two splits")
    evidence = f"δ² is {_listed_delta2(estimates)}. Up to {estimates['ties'].max():.0%} of the splits are ties."
    small = estimates["delta2"].max() <= 0.1 + ROUNDING
    # Where no network separates at p or at the next level, δ² is 0 whatever noise does to the depth.
    empty = estimates[(estimates["never_separate"] == estimates["splits"]) & (estimates["ties"] == 1)]
    if small and not empty.empty:
        return Ruling("undecided", f"{evidence} At p = {empty['guess'].min():g} no network separates.")
    return ruled(small, evidence)


def delta2_values(estimates: pd.DataFrame, printed: pd.DataFrame) -> Ruling:
    if list(estimates["guess"]) != list(printed["guess"]) or estimates["splits"].min() < 2:
        return needs("two splits, at the paper's values of p")
    gap = np.abs(estimates["delta2"].to_numpy() - printed["delta2"].to_numpy()).max()
    return ruled(
        gap <= 0.3 + ROUNDING,
        f"δ² is {_listed_delta2(estimates)}: at most {gap:.2g} from the printed values.",
    )
