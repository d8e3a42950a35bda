"""One answer for each claim, from its verdicts on the paper's own networks. Stand-ins never vote."""

from typing import Any

import pandas as pd

from effdepth.claims.verdicts import claims, evidence
from effdepth.experiments import grades
from effdepth.wording import counted, listed

_VERBS = {
    "holds": ("holds", "hold"),
    "fails": ("fails", "fail"),
    "mixed": ("is mixed", "are mixed"),
    "undecided": ("is undecided", "are undecided"),
    "not run": ("is not run", "are not run"),
}


def deciding(verdicts: pd.DataFrame, claim: str) -> pd.DataFrame:
    """The verdicts that a claim's answer rests on. Two notebooks may show the same runs, which count once."""
    voting = verdicts[(verdicts["claim"] == claim) & (verdicts["grade"] != "stand-in")]
    decided = voting[voting["outcome"].isin(["holds", "fails"])]
    return (decided if len(decided) else voting[voting["outcome"] == "undecided"]).drop_duplicates("basis")


def _line(verdict: Any, with_outcome: bool) -> str:
    extent = "; ".join(filter(None, [verdict.outcome if with_outcome else "", verdict.grade, verdict.repeats]))
    return f"{verdict.subject} ({extent}). {evidence(verdict)}"


def answers(verdicts: pd.DataFrame) -> pd.DataFrame:
    """A row for each claim."""
    rows = []
    for claim, about in claims().items():
        own = deciding(verdicts, claim)
        answer = "mixed" if own["outcome"].nunique() > 1 else next(iter(own["outcome"]), "not run")
        lines = [_line(each, with_outcome=answer == "mixed") for each in own.itertuples()]
        row = {"claim": claim, "statement": about["statement"], "answer": answer}
        row["evidence"] = " ".join(lines) or "Not measured on the paper's networks."
        row["grade"] = grades.worst(list(own["grade"])) if len(own) else None
        rows.append(row | {"notebooks": " ".join(dict.fromkeys(own["notebook"])) or about["notebooks"][0]})
    return pd.DataFrame(rows)


def tally(found: pd.DataFrame) -> str:
    """Some of the claims are the paper's sentences, and some are checks that this project set."""
    counts = found["answer"].value_counts()
    parts = [
        f"{counts[name]} {one if counts[name] == 1 else many}" for name, (one, many) in _VERBS.items() if name in counts
    ]
    return f"Of {counted(len(found), 'claim')} judged here, {listed(parts)}."
