"""From a result to the networks behind it, whether they are recorded or not."""

from collections.abc import Iterable, Iterator, Mapping
from typing import Any

import numpy as np
import pandas as pd

from effdepth.bounds.norms import NAMES as NORMS
from effdepth.data.named import NAMED
from effdepth.errors import EffdepthError
from effdepth.experiments import grades
from effdepth.experiments.experiment import Experiment, Setup, depth_of, status_of
from effdepth.probes.depth import EPSILON
from effdepth.spec import Spec
from effdepth.store.record import Layers, Record, are_alike
from effdepth.store.runs import Store

SETTINGS: tuple[str, ...] = (
    "architecture",
    "depth",
    "width",
    "optimizer",
    "learning_rate",
    "momentum",
    "warmup",
    "milestones",
    "decay",
)
SETTINGS += ("weight_decay", "batch_size", "augmentation", "precision", "probe_point", "measure_on")


def run_row(
    spec: Spec, record: Record | None, setting: Setup | None = None, noise: float | None = None
) -> dict[str, Any]:
    """A run's settings and results. One that no parameters asked for has no `setting`, and so no grade."""
    epsilon, named = setting.values.epsilon if setting else EPSILON, NAMED.get(spec.dataset)
    row: dict[str, Any] = {"key": spec.key, "data": setting.facts.title if setting else named.title if named else "own"}
    row |= {"network": spec.network, "noise": spec.random_labels / spec.train_size if noise is None else noise}
    row |= {"seed": spec.seed, "train_error": None, "test_error": None, "effective_depth": None}
    row |= {"images": spec.images, "epochs": spec.epochs, "split": spec.split, "corruption": spec.corruption}
    row |= {"grade": setting.grade if setting else None, "status": record.status if record else "not recorded"}
    row |= dict.fromkeys([*NORMS, "holdout_mistakes"])
    if record and (ending := record.ending):
        row |= record.history[-1].model_dump(include={"train_error", "test_error"}) | ending.log10_bounds
        row |= {"effective_depth": depth_of(record, epsilon), "holdout_mistakes": ending.holdout_mistakes}
        if spec.is_search:
            row["status"] = "search: witness" if record.is_witness else "search: none found"
        elif setting and ending.points and setting.is_dead(record):
            row["status"] = "dead"
    row |= {name: getattr(spec, name) for name in SETTINGS}
    return row | {"milestones": " ".join(map(str, spec.milestones)), "epsilon": epsilon}


def _frame(rows: Iterable[dict[str, Any]]) -> pd.DataFrame:
    """Of the settings, only those that vary among the trained runs have a column."""
    table = pd.DataFrame(rows).astype(dict.fromkeys(["noise", "train_error", "test_error", *NORMS], float))
    trained = table[~table["status"].str.startswith("search")]
    constant = [name for name in (*SETTINGS, "epsilon") if trained[name].nunique() < 2]
    return table.astype({"effective_depth": "Int64", "holdout_mistakes": "Int64"}).drop(columns=constant)


def _rows(experiment: Experiment) -> Iterator[dict[str, Any]]:
    for setting, spec, noise in {run.spec.key: run for run in experiment.needed()}.values():
        yield run_row(spec, experiment.store.get(spec), setting, noise)


def run_rows(experiment: Experiment) -> pd.DataFrame:
    """A row for each run that the experiment needs, whether it is recorded or not."""
    return _frame(_rows(experiment))


def short_rows(experiment: Experiment) -> pd.DataFrame:
    """What an executed notebook keeps of each run: which it is, the digest of its record, and how it was judged."""
    rows = []
    for setting, spec, _ in {run.spec.key: run for run in experiment.needed()}.values():
        row = run_row(spec, record := experiment.record(spec), setting)
        row |= {"digest": record.digest, "random_labels": spec.random_labels}
        rows.append(row | ({"status": status_of(setting, record)} if record.ending and record.ending.points else {}))
    columns = ["key", "digest", "data", "network", "split", "random_labels", "seed", "status", "grade", "epsilon"]
    return pd.DataFrame(rows)[columns].replace({"status": {"fits": "finished"}})


def all_run_rows(experiments: Mapping[str, Experiment], others: Iterable[Record] = ()) -> pd.DataFrame:
    """`run_rows` of several notebooks, and then of other records. A shared run has one row, with its best grade."""
    if not experiments:
        raise EffdepthError("The summaries and the tutorial have no runs of their own.")
    rows: dict[str, dict[str, Any]] = {}
    for name, experiment in experiments.items():
        for row in _rows(experiment):
            first = rows.setdefault(row["key"], row | {"notebooks": ""})
            first |= {
                "notebooks": f"{first['notebooks']} {name}".strip(),
                "grade": grades.best([first["grade"], row["grade"]]),
            }
    return _frame(
        [*rows.values(), *(run_row(each.spec, each) | {"notebooks": ""} for each in others if each.key not in rows)]
    )


def layer_rows(runs: pd.DataFrame, store: Store) -> pd.DataFrame:
    """For the recorded ones of `all_run_rows`: a row for each measured epoch and layer."""
    probes = list(Layers.model_fields)
    rows = [
        (record.key, at.epoch, at.train_error, at.test_error, layer, *values)
        for record in filter(None, map(store.find, runs["key"]))
        for at in record.history
        for layer, values in enumerate(at.layers.by_layer(), 1)
    ]
    measured = pd.DataFrame(rows, columns=["key", "epoch", "train_error", "test_error", "layer", *probes])
    measured = measured.astype(dict.fromkeys(probes, float) | {"key": "str"})
    return runs.drop(columns=["train_error", "test_error", *NORMS, "holdout_mistakes"]).merge(measured, on="key")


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
