"""The estimator of Proposition 3 (Appendix A.2), and the quantities reported beside it."""

import math
from collections.abc import Sequence
from fractions import Fraction

from scipy.optimize import brentq
from scipy.special import betaincinv, rel_entr

DELTA = 0.05
Depth = int | None  # an effective depth; None where no layer separates


def blocks_to_beat(clean_depths: Sequence[Depth]) -> int | None:
    """⌊dᵢ⌋, the floor of a split's mean effective depth. None if one of its networks never separates."""
    separated = [depth for depth in clean_depths if depth is not None]
    return sum(separated) // len(separated) if len(separated) == len(clean_depths) else None


def first_term(indicators: Sequence[bool]) -> Fraction:
    """F, the left side of Equation 8."""
    return Fraction(sum(indicators), len(indicators))


def as_tabulated(first: Fraction, guess: float) -> float:
    """F + p, which is what Tables 1 and 2 print."""
    return float(first + Fraction(str(guess)))


def sampling_term(splits: int, delta: float = DELTA) -> float:
    """√(ln(2/δ) / 2k₁), the price in Proposition 4 of estimating F from k₁ splits."""
    return math.sqrt(math.log(2 / delta) / (2 * splits))


def with_all_terms(first: Fraction | float, guess: float, splits: int, alpha: float = 1, delta2: float = 0) -> float:
    """Proposition 4's right side, with δ¹ taken as 0."""
    return float(first) + (1 + alpha) * guess + delta2 + sampling_term(splits)


def kl_inverse(mean: float, budget: float) -> float:
    """The largest probability whose binary relative entropy from `mean` is at most `budget`."""

    def excess(probability: float) -> float:
        return rel_entr(mean, probability) + rel_entr(1 - mean, 1 - probability) - budget

    nearly_one = 1 - 1e-15
    return 1.0 if mean >= nearly_one or excess(nearly_one) <= 0 else brentq(excess, max(mean, 1e-300), nearly_one)


def at_its_best(
    first: Fraction | float, guess: float, splits: int, alpha: float = 1, delta2: float = 0, delta: float = DELTA
) -> float:
    """The same, with the exact form of Hoeffding's inequality in place of F plus the sampling term."""
    return kl_inverse(float(first), math.log(1 / delta) / splits) + (1 + alpha) * guess + delta2


def interval(first: Fraction | float, splits: int, delta: float = DELTA) -> tuple[float, float]:
    """F's two-sided Clopper–Pearson interval. A split counts once, since its corruptions share a clean depth."""
    ones = float(first * splits)
    low = betaincinv(ones, splits - ones + 1, delta / 2) if ones > 0 else 0
    high = betaincinv(ones + 1, splits - ones, 1 - delta / 2) if ones < splits else 1
    return float(low), float(high)


def holdout_limit(mistakes: int, images: int, delta: float = DELTA) -> float:
    """The one-sided Clopper–Pearson upper limit of an error rate, at confidence 1 − δ."""
    return 1.0 if mistakes == images else float(betaincinv(mistakes + 1, images - mistakes, 1 - delta))


def delta2(depths: Sequence[Sequence[Depth]]) -> list[tuple[Fraction, Fraction]]:
    """δ² and the share of ties at each noise level but the last, from depths[split][level].

    δ² is the share of splits whose depth is strictly greater than at some higher level. A tie is a split
    whose depth equals the least depth at the higher levels. Never separating is deeper than any depth.
    """
    rows = [[math.inf if depth is None else depth for depth in row] for row in depths]
    return [
        (
            Fraction(sum(row[level] > min(row[level + 1 :]) for row in rows), len(rows)),
            Fraction(sum(row[level] == min(row[level + 1 :]) for row in rows), len(rows)),
        )
        for level in range(len(rows[0]) - 1)
    ]
