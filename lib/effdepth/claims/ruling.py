"""What a rule returns: an outcome, and the number that decided it beside its threshold."""

import math
import operator
from fractions import Fraction
from typing import Literal, NamedTuple

import pandas as pd

Outcome = Literal["holds", "fails", "undecided", "not run"]
_RELATIONS = {"≤": operator.le, "≥": operator.ge, "<": operator.lt, ">": operator.gt}


class Ruling(NamedTuple):
    outcome: Outcome
    measure: str = ""  # what `number` is
    number: float = math.nan
    relation: str = ""  # in which the claim needs it to stand to `threshold`
    threshold: float = math.nan
    note: str = ""

    def undecided(self, note: str) -> "Ruling":
        return self._replace(outcome="undecided", note=note)


def compare(
    measure: str, number: float | Fraction, relation: str, threshold: float | Fraction, note: str = ""
) -> Ruling:
    """Both are rounded first, so that a value that equals its threshold on paper doesn't miss it in floating point."""
    number, threshold = round(float(number), 9), round(float(threshold), 9)
    outcome: Outcome = "holds" if _RELATIONS[relation](number, threshold) else "fails"
    return Ruling(outcome, measure, number, relation, threshold, note)


def all_of(*clauses: Ruling) -> Ruling:
    """The first clause that fails, or else the first."""
    return next((each for each in clauses if each.outcome == "fails"), clauses[0])


def needs(what: str) -> Ruling:
    return Ruling("undecided", note=f"The rule needs {what}.")


def share(indicators: pd.Series) -> Fraction:
    """The share of ones among the indicators that were measured, exactly."""
    return Fraction(int(indicators.sum()), int(indicators.count()))
