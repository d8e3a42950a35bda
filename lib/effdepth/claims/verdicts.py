"""Verdicts: a rule's outcome on one case, with the scale at which it was reached."""

from collections.abc import Iterable
from dataclasses import replace
from typing import Literal

import pandas as pd
from pydantic import BaseModel

from effdepth.claims.cases import Case, cases, is_papers
from effdepth.claims.register import CLAIMS, Claim
from effdepth.claims.ruling import Outcome, Ruling
from effdepth.experiments.bound import Bound
from effdepth.experiments.experiment import Experiment
from effdepth.published import original_of
from effdepth.wording import counted


class Verdict(BaseModel):
    claim: str
    outcome: Outcome
    scale: Literal["paper", "reduced"]
    evidence: str
    notebook: str
    subject: str = ""
    runs: int = 0  # for the bound, the clean ones
    paper_runs: int = 0

    @property
    def extent(self) -> str:
        return f"{self.scale} scale, {counted(self.runs, 'run')} against the paper's {self.paper_runs:,}"


def distinct(claims: Iterable[Claim]) -> list[Claim]:
    """Each claim once, though it may be decided in several variants."""
    return list({claim.id: claim for claim in claims}.values())


def claims_of(notebook: str) -> list[Claim]:
    return [claim for claim in CLAIMS if notebook in claim.notebooks]


def not_run(notebook: str, reason: str, scale: Literal["paper", "reduced"] = "reduced") -> list[Verdict]:
    ids = dict.fromkeys(claim.id for claim in claims_of(notebook))
    return [Verdict(claim=each, outcome="not run", scale=scale, evidence=reason, notebook=notebook) for each in ids]


def _decide(claim: Claim, case: Case, notebook: str) -> Ruling:
    outcome, evidence = claim.decide(case, notebook)
    if isinstance(case.experiment, Bound) and not (other := replace(case, reading="extra-block")).cells.empty:
        second = claim.decide(other, notebook)
        if second != (outcome, evidence):
            evidence += f" In the extra-block reading it {_VERBS[second.outcome]}: {second.evidence}"
    if diverged := sum(case.experiment.record(run.spec).ending is None for run in case.runs):
        evidence += f" {diverged} of the runs diverged."
    return Ruling(outcome, evidence)


_VERBS = {"holds": "holds", "fails": "fails", "undecided": "is undecided", "not run": "is not run"}


def judge(notebook: str, experiment: Experiment, paper: Experiment) -> list[Verdict]:
    """A notebook's verdicts. `paper` is the same experiment at the paper's settings; it needs no records."""
    verdicts = []
    for claim in claims_of(notebook):
        for case in cases(experiment, claim.scope):
            at_scale = all(
                any(is_papers(ours, case.depths, theirs) for theirs in paper.settings) for ours in case.settings
            )
            counterpart = max(cases(paper, claim.scope), key=lambda other: other.dataset == original_of(case.dataset))
            if claim.paper_scale_only and not at_scale:
                ruling = Ruling("not run", "It needs the paper's own network, data and training.")
            else:
                ruling = _decide(claim, case, notebook)
            verdicts.append(
                Verdict(
                    claim=claim.id,
                    outcome=ruling.outcome,
                    scale="paper" if at_scale else "reduced",
                    evidence=ruling.evidence,
                    notebook=notebook,
                    subject=", ".join(filter(None, (case.subject, claim.variant))),
                    runs=len(case.runs),
                    paper_runs=len(counterpart.runs),
                )
            )
    return verdicts


def verdict_table(verdicts: list[Verdict]) -> pd.DataFrame:
    """A row for each verdict, in the order of the claims."""
    rows = [
        (
            f"{claim.statement} ({claim.id})",
            each.outcome,
            f"{each.notebook}: {each.subject}",
            each.extent,
            each.evidence,
        )
        for claim in distinct(CLAIMS)
        for each in verdicts
        if each.claim == claim.id
    ]
    return pd.DataFrame(rows, columns=["claim", "outcome", "where", "scale", "evidence"])
