"""What a rule returns, and the guard that several rules share."""

from collections.abc import Sequence
from fractions import Fraction
from typing import Literal, NamedTuple

Outcome = Literal["holds", "fails", "undecided", "not run"]
ROUNDING = 1e-9  # a value that equals a tolerance on paper must not miss it in floating point


class Ruling(NamedTuple):
    outcome: Outcome
    evidence: str


def ruled(holds: object, evidence: str) -> Ruling:
    return Ruling("holds" if holds else "fails", evidence)


def needs(what: str) -> Ruling:
    return Ruling("undecided", f"The rule needs {what}.")


def undertrained(separates: Sequence[bool], which: str = "clean") -> Ruling | None:
    """Undecided, if over a fifth of the networks that ought to separate never do."""
    never = len(separates) - sum(separates)
    if separates and Fraction(never, len(separates)) > Fraction(1, 5):
        return Ruling("undecided", f"{never} of {len(separates)} {which} networks never separate.")
    return None
