"""From a result to the networks behind it."""

from collections.abc import Iterable, Mapping
from typing import Any

import numpy as np
import pandas as pd

from effdepth.errors import EffdepthError
from effdepth.experiments import grades
from effdepth.experiments.bound import Bound
from effdepth.experiments.experiment import Experiment, depth_of
from effdepth.maths.depth import EPSILON
from effdepth.presentation.tables.layout import graded, titled
from effdepth.record import Record, are_alike

_SHOWN = 24  # a longer table of runs is shown as its first rows


def run_rows(experiment: Experiment) -> pd.DataFrame:
    """A row for each run that the experiment needs, whether it is recorded or not."""
    rows = []
    for run in {run.spec.key: run for run in experiment.needed()}.values():
        spec, record = run.spec, experiment.store.get(run.spec)
        row: dict[str, Any] = {"key": spec.key, "data": run.setting.facts.title, "network": spec.network}
        row |= {"noise": run.noise, "seed": spec.seed, "train_error": None, "test_error": None, "effective_depth": None}
        if record and record.ending:
            row |= record.history[-1].model_dump(include={"train_error", "test_error"})
            row["effective_depth"] = depth_of(record, run.setting.values.epsilon)
        row |= {"images": spec.images, "epochs": spec.epochs, "split": spec.split, "corruption": spec.corruption}
        status = "not recorded" if record is None else record.status
        if record and record.ending and record.ending.points and run.setting.is_dead(record):
            status = "dead"
        if spec.is_search:
            status = f"search: {'witness' if record.is_witness else 'none found'}" if record else status
        rows.append(row | {"grade": run.setting.grade, "status": status})
    return pd.DataFrame(rows).astype(
        dict.fromkeys(["noise", "train_error", "test_error"], float) | {"effective_depth": "Int64"}
    )


def all_run_rows(experiments: Mapping[str, Experiment]) -> pd.DataFrame:
    """`run_rows` of several notebooks. A run that they share has one row, with its best grade."""
    if not experiments:
        raise EffdepthError("Summaries, the tutorial and the theory notebook have no runs of their own.")
    rows = pd.concat([run_rows(each).assign(notebooks=name) for name, each in experiments.items()])
    by_key = rows.groupby("key")
    rows = rows.assign(notebooks=by_key["notebooks"].transform(" ".join), grade=by_key["grade"].transform(grades.best))
    return rows.drop_duplicates("key", ignore_index=True)


def first_runs(runs: pd.DataFrame) -> pd.DataFrame:
    """A view of `run_rows`: the paper's own networks first."""
    runs = runs.sort_values("grade", key=lambda grades: grades == "stand-in", kind="stable")
    columns = ["key", "data", "network", "noise", "seed", "train_error", "test_error", "effective_depth"]
    return runs[columns].head(_SHOWN).rename(columns=lambda name: name.replace("_", " "))


def trials(bound: Bound) -> pd.DataFrame:
    """A row for each indicator, with the keys of its clean networks and of its attempts."""
    clean = bound.clean.groupby(["setting", "depth", "split"])["key"].agg(" ".join).rename("clean_keys")
    rows = bound.trials.join(clean, on=["setting", "depth", "split"]).rename(columns={"keys": "attempt_keys"})
    rows = rows.astype({"indicator": int, "in_any_record": int})
    errors = {"least_error": "least NCC error", "earlier_error": "NCC error one measurement earlier"}
    return titled(graded(bound, rows).rename(columns=errors | {"any_error": "least NCC error in any record"}))


def trials_by_cell(table: pd.DataFrame) -> pd.DataFrame:
    """A view of `trials`: for each cell, the trial that came nearest to separating, or that did so best."""
    cell = ["data and network", "L", "reading", "p"]
    groups = table.groupby(cell, sort=False)
    table = table.assign(trials=groups["ε"].transform("size"), median=groups["least NCC error"].transform("median"))
    best = table.sort_values("least NCC error", kind="stable").drop_duplicates(cell).sort_index()
    return best[[*cell, "trials", "ε", "least NCC error", "train error", "median"]]


def attempt_curves(bound: Bound) -> pd.DataFrame:
    """A row for each corrupted network and measured epoch, with its least NCC error within the blocks to beat."""
    cell, errors = ["setting", "depth", "reading", "guess"], ["ncc_train_error", "train_error", "epsilon"]
    trial = [*cell, "split", "corruption"]
    attempts = bound.attempts[[*trial, "key"]].merge(bound.trials[[*trial, "blocks"]])
    layers = attempts.merge(bound.layers[["setting", "key", "epoch", "layer", *errors]])
    within = layers[layers["layer"] <= layers["blocks"]]
    return within.groupby([*cell, "key", "epoch"], sort=False)[errors].min().reset_index()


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


def replicate_distances(experiment: Experiment) -> pd.DataFrame:
    pairs = ((experiment.record(again.spec), again) for again in experiment.replicates())
    return distances(pairs, experiment.settings[0].values.epsilon)
