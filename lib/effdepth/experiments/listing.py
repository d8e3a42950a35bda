"""From a result to the networks behind it, whether they are recorded or not."""

from collections.abc import Iterable, Iterator, Mapping
from typing import Any

import numpy as np
import pandas as pd

from effdepth.bounds.norms import NAMES as NORMS
from effdepth.errors import EffdepthError
from effdepth.experiments.experiment import Experiment
from effdepth.experiments.frames import depth_of, measured_names, run_frame, run_row
from effdepth.probes.depth import EPSILON
from effdepth.store.record import Record, are_alike

_ALWAYS = ["key", "data", "network", "noise", "seed", "train_error", "test_error", "effective_depth", "images"]
_ALWAYS += ["epochs", "split", "corruption", "grade", "status", *NORMS, "holdout_mistakes"]
_WHERE_VARIED = ["architecture", "depth", "width", "optimizer", "learning_rate", "momentum", "warmup", "milestones"]
_WHERE_VARIED += ["decay", "weight_decay", "batch_size", "augmentation", "precision", "probe_point", "measure_on"]
_WHERE_VARIED += ["epsilon"]


def _listing(rows: Iterable[dict[str, Any]], last: str) -> pd.DataFrame:
    table = run_frame(rows).astype(dict.fromkeys(["effective_depth", "holdout_mistakes", "depth", "warmup"], "Int64"))
    measured = [name for name in measured_names() if name not in _ALWAYS]
    return table[[*_ALWAYS, *measured, *(name for name in _WHERE_VARIED if table[name].nunique() > 1), last]]


def described(experiment: Experiment) -> Iterator[dict[str, Any]]:
    """A run that is read at two values of ε has two rows, since its depth may differ."""
    runs = {(run.spec.key, run.setting.values.epsilon): run for run in experiment.needed()}
    return (run_row(spec, experiment.store.get(spec), setting, noise) for setting, spec, noise in runs.values())


def run_rows(experiment: Experiment) -> pd.DataFrame:
    """A row for each run that the experiment needs, whether it is recorded or not."""
    return _listing(described(experiment), "setting")


def in_reading_order(runs: pd.DataFrame) -> pd.DataFrame:
    """The paper's networks before the stand-ins, and the dead runs last."""
    places = 2 * runs["status"].isin(["dead", "diverged"]) + (runs["grade"] == "stand-in")
    return runs.iloc[np.argsort(places.to_numpy(), kind="stable")]


def short_rows(experiment: Experiment) -> pd.DataFrame:
    """What an executed notebook keeps of each run: which it is, the digest of its record, and how it was judged."""
    digests = {record.key: record.digest for record in experiment.records()}
    table = run_frame(row | {"digest": digests[row["key"]]} for row in described(experiment))
    columns = ["key", "digest", "data", "network", "split", "random_labels", "seed", "status", "grade", "epsilon"]
    return table[[*columns, "effective_depth", "recipe"]]


def all_run_rows(experiments: Mapping[str, Experiment], others: Iterable[Record] = ()) -> pd.DataFrame:
    """`run_rows` of several notebooks, and then of other records. A run that they share has one row."""
    if not experiments:
        raise EffdepthError("The summaries and the tutorial have no runs of their own.")
    rows: dict[tuple[str, float], dict[str, Any]] = {}
    for name, experiment in experiments.items():
        for row in described(experiment):
            first = rows.setdefault((row["key"], row["epsilon"]), row | {"notebooks": ""})
            first["notebooks"] = f"{first['notebooks']} {name}".strip()
    keys = {key for key, _ in rows}
    unasked = (run_row(each.spec, each) | {"notebooks": ""} for each in others if each.key not in keys)
    return _listing([*rows.values(), *unasked], "notebooks")


def distances(pairs: Iterable[tuple[Record, Record]], epsilon: float = EPSILON) -> pd.DataFrame:
    """How far each later training of a run landed from its record."""
    rows = []
    for record, again in pairs:
        row: dict[str, Any] = {"run": record.key, "network": record.spec.network}
        row["status"] = f"{record.status}, {again.status}"
        if record.ending and again.ending:
            old, new = record.history[-1], again.history[-1]
            row["effective depth"] = ", ".join(str(depth_of(each, epsilon) or "none") for each in (record, again))
            row |= {"train error": old.train_error, "train error again": new.train_error}
            row |= {"test error": old.test_error, "again": new.test_error}
            if record.ending.terms and again.ending.terms:
                row |= {"bound": record.ending.terms["bound"], "bound again": again.ending.terms["bound"]}
            elif record.ending.points:
                gaps = np.subtract(old.layers.ncc_train_error, new.layers.ncc_train_error)
                row["largest NCC gap"] = np.abs(gaps).max()
            row["identical"] = are_alike(again.history, record.history)
        rows.append(row)
    return pd.DataFrame(rows)
