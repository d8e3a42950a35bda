"""From a result to the networks behind it, whether they are recorded or not."""

from collections.abc import Iterable, Mapping
from typing import Any

import numpy as np
import pandas as pd

from effdepth.errors import EffdepthError
from effdepth.experiments import grades
from effdepth.experiments.experiment import Experiment, depth_of
from effdepth.probes.depth import EPSILON
from effdepth.store.record import Record, are_alike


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
        status: str = "not recorded" if record is None else record.status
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
        raise EffdepthError("The summaries and the tutorial have no runs of their own.")
    rows = pd.concat([run_rows(each).assign(notebooks=name) for name, each in experiments.items()])
    by_key = rows.groupby("key")
    rows = rows.assign(notebooks=by_key["notebooks"].transform(" ".join), grade=by_key["grade"].transform(grades.best))
    return rows.drop_duplicates("key", ignore_index=True)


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
