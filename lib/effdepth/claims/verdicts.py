"""Verdicts: a rule's outcome on one group of a frame's rows, as a row with its grade and its repeats."""

import hashlib
import math
from collections.abc import Callable, Sequence
from functools import cache
from typing import Any

import pandas as pd
import yaml

from effdepth.claims.ruling import Ruling, needs
from effdepth.experiments import grades
from effdepth.files import BUNDLED
from effdepth.wording import counted, listed

Rule = Callable[[pd.DataFrame], Ruling]
COLUMNS = ["claim", "subject", *Ruling._fields, "grade", "repeats", "runs", "paper_runs", "basis", "notebook"]
_ONE_EXPERIMENT = ["dataset", "network", "split", "noise"]
_OF_A_NETWORK = ("setting", "data", "network", "grade")


@cache
def claims() -> dict[str, dict[str, Any]]:
    """The claims, by id. A rule of any other name gives verdicts, and no answer."""
    return yaml.safe_load((BUNDLED / "parameters" / "claims.yaml").read_text(encoding="utf-8"))


def statement(claim: str) -> str:
    return claims().get(claim, {}).get("statement", claim)


def claim_of(rule: Rule) -> str:
    return rule.__name__.replace("_", "-")


def _subject(rows: pd.DataFrame, by: Sequence[str]) -> str:
    first = rows.iloc[0]
    if "setting" in by:
        name = first["setting"]
    elif rows["data"].nunique() > 1:
        name = listed(rows["data"])
    else:
        name = f"{first['data']}, {first['family'] if 'network' in by else listed(rows['family'])}"
    name = name.replace(first["family"], first["network"]) if "network" in by else name
    others = (
        f"{'p' if each == 'guess' else each.replace('_', ' ')} = {first[each]}"
        for each in by
        if each not in _OF_A_NETWORK
    )
    return ", ".join([name, *others])


def _repeat_numbers(runs: pd.DataFrame) -> pd.Series:
    """Which repeat of its own experiment each row is. A seed that replaces a dead one is no further repeat."""
    return runs.groupby(_ONE_EXPERIMENT, dropna=False)["seed"].rank(method="dense")


def _with_one_seed(rows: pd.DataFrame, number: int) -> pd.DataFrame:
    """Only that repeat of each network. A network with fewer repeats keeps all that it has."""
    numbers = _repeat_numbers(rows)
    most = numbers.groupby([rows[each] for each in _ONE_EXPERIMENT], dropna=False).transform("max")
    return rows[(numbers == number) | (most < number)]


def _repeats(rule: Rule, rows: pd.DataFrame, runs: pd.DataFrame) -> str:
    if runs.empty:
        return ""
    nouns = {"split": "split", "depth": "depth", "noise": "noise level"}
    parts = [counted(runs[column].nunique(), noun) for column, noun in nouns.items() if runs[column].nunique() > 1]
    parts += ["the authors' code"] if (runs["recipe"] == "code").all() else []
    parts += [counted(len(rows), "trial")] if "indicator" in rows else []
    counts = _repeat_numbers(runs).groupby([runs[each] for each in _ONE_EXPERIMENT], dropna=False).max().astype(int)
    fewest, most = counts.min(), counts.max()
    parts += ["one seed" if most == 1 else f"{most} seeds" if fewest == most else f"{fewest} to {most} seeds"]
    if "seed" in rows and len(rows) and most > 1:
        alone = [rule(_with_one_seed(rows, number)).outcome for number in range(1, most + 1)]
        parts += [f"holds for {alone.count('holds')} of them"] if {"holds", "fails"} & set(alone) else []
    return ", ".join(parts)


def _deciding_networks(rule: Rule, layers: pd.DataFrame, outcome: str) -> str:
    """A sentence that names each network without which a rule on layers would have the opposite outcome."""
    opposite, names = {"holds": "fails", "fails": "holds"}.get(outcome), []
    networks = layers.groupby(["network", "noise"], sort=False)["key"].unique()
    for (network, noise), keys in networks.items() if opposite and len(networks) > 1 else ():
        if rule(layers[~layers["key"].isin(keys)]).outcome == opposite:
            names.append(f"{network} at {noise:.0%} noise" if layers["noise"].any() else network)
    return f"One network decides this: it {opposite} without {', or without '.join(names)}." if names else ""


def _ruling(rule: Rule, rows: pd.DataFrame, counting: pd.DataFrame, grade: str) -> Ruling:
    if grade == "stand-in" and claims().get(claim_of(rule), {}).get("printed"):
        return Ruling("not run", note="It needs the paper's own network, data and training.")
    ruling = rule(counting) if len(counting) else needs("a network that fits its training set")
    notes = [ruling.note]
    if "layer" in rows and claim_of(rule) in claims():
        notes.append(_deciding_networks(rule, counting, ruling.outcome))
    if len(counting) < len(rows):
        others = rows[~rows["counts"]].drop_duplicates("key")
        notes.append(f"Left out, as dead or not fitted: {counted(len(others), 'run')} of {listed(others['network'])}.")
    return ruling._replace(note=" ".join(filter(None, notes)))


def judge(frame: pd.DataFrame, rule: Rule, by: Sequence[str], runs: pd.DataFrame) -> pd.DataFrame:
    """A verdict for each group of `frame`. The rule sees only the rows of networks that count.

    A row names its run by `key`, or by `keys` several of the frame `runs`.
    """
    verdicts = []
    for _, rows in frame.groupby(list(by), sort=False):
        counting = rows[rows["counts"]] if "counts" in rows else rows
        own = rows if "key" in rows else runs[runs["key"].isin(" ".join(rows["keys"]).split())]
        grade, keys = grades.worst(list(set(rows["grade"]))), sorted(set(own["key"]))
        variant = [str(rows[each].iloc[0]) for each in by if each not in _OF_A_NETWORK]
        basis = keys, variant, sorted(set(rows.get("guess", ())))
        verdict = {"claim": claim_of(rule), "subject": _subject(rows, by), "grade": grade, "runs": len(keys)}
        repeated = next((own[each] for each in (own["counts"], ~own["dead"]) if each.any()), own)
        verdict["repeats"] = _repeats(rule, counting, repeated)
        verdict |= {"basis": hashlib.sha256(repr(basis).encode()).hexdigest()[:12], "dataset": rows["dataset"].iloc[0]}
        verdicts.append(verdict | _ruling(rule, rows, counting, grade)._asdict())
    return pd.DataFrame(verdicts) if verdicts else not_run([claim_of(rule)], "These settings have no run for it.")


def not_run(ids: Sequence[str], reason: str, grade: str = "stand-in") -> pd.DataFrame:
    blank = {"subject": "", "repeats": "", "basis": "", "dataset": "", "runs": 0, "paper_runs": 0, "grade": grade}
    rows = [{"claim": each} | blank | Ruling("not run", note=reason)._asdict() for each in ids]
    return pd.DataFrame(rows, columns=[*COLUMNS[:-1], "dataset"])


def evidence(verdict: Any) -> str:
    """A verdict's number beside its threshold, and its note."""
    if math.isnan(verdict.number):
        return verdict.note
    number = f"{verdict.number:.3g} (needs {verdict.relation} {verdict.threshold:.3g})"
    return f"{verdict.measure[0].upper()}{verdict.measure[1:]}: {number}. {verdict.note}".strip()
