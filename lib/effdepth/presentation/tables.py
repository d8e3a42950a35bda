"""The tables. Each is a function of an experiment alone, so that `effdepth verify` can compute it again.

A row's `source` says whether it was measured here, printed in the paper, or quoted there from other work.
"""

from collections.abc import Callable
from typing import Any

import numpy as np
import pandas as pd

from effdepth.data.named import NAMED
from effdepth.experiments.bound import Bound
from effdepth.experiments.delta2 import Delta2
from effdepth.experiments.experiment import Experiment
from effdepth.experiments.sweep import Sweep
from effdepth.experiments.uniformity import Uniformity
from effdepth.maths.norms import NAMES as NORMS
from effdepth.presentation import printed
from effdepth.published import original_of, printed_rows, published
from effdepth.wording import counted

EPSILONS = (0.005, 0.01, 0.02, 0.05)
NORM_TITLES = dict(zip(NORMS, ("L1,∞", "L3,1.5", "Frobenius", "Spec L1", "Spec Frob"), strict=True))
_HEADINGS = NORM_TITLES | {
    "setting": "data and network",
    "depth": "L",
    "guess": "p",
    "test_error": "test error",
    "test_deviation": "its deviation",
    "train_error": "train error",
    "tabulated": "F + p",
    "complete": "with all terms",
    "holdout_limit": "hold-out limit",
    "random_labels": "random labels",
    "alpha": "α",
    "delta2": "δ²",
}


def _titled(table: pd.DataFrame) -> pd.DataFrame:
    """Headings for readers. Counts stay whole numbers beside printed rows that have none."""
    counts = {name: "Int64" for name in ("runs", "networks", "splits", "never_separate", "diverged") if name in table}
    table = table.astype(counts).reset_index(drop=True)
    if "diverged" in table and not table["diverged"].any():
        table = table.drop(columns="diverged")
    return table.rename(columns=lambda name: _HEADINGS.get(name, name.replace("_", " ")))


def _of_network(experiment: Experiment, rows: pd.DataFrame) -> list[str]:
    """Each row's setting, with its own network in place of the family's name."""
    families = {setting.label: setting.values.family for setting in experiment.settings}
    return [
        label.replace(families[label], network) for label, network in zip(rows["setting"], rows["network"], strict=True)
    ]


def _beside(experiment: Experiment, measured: pd.DataFrame, theirs: pd.DataFrame) -> pd.DataFrame:
    """The measured rows, then the paper's rows for the same data sets."""
    if "dataset" in theirs:
        theirs = theirs[theirs["dataset"].isin([original_of(each.facts.name) for each in experiment.settings])]
        theirs = theirs.assign(setting=[f"{NAMED[row.dataset].title}, {row.network}" for row in theirs.itertuples()])
    measured = measured.assign(source="measured")
    theirs = theirs.assign(source=theirs.get("source", "printed"))
    both = pd.concat([measured, theirs[[name for name in theirs if name in measured]]], ignore_index=True)
    return _titled(both[["source", *measured.columns.drop("source")]])


def _per_network(runs: pd.DataFrame, by: list[str]) -> pd.DataFrame:
    return (
        runs.assign(never_separate=runs["effective_depth"].isna() & ~runs["diverged"])
        .groupby(by, sort=False)
        .agg(
            runs=("key", "size"),
            diverged=("diverged", "sum"),
            never_separate=("never_separate", "sum"),
            mean_effective_depth=("effective_depth", "mean"),
            train_error=("train_error", "mean"),
            test_error=("test_error", "mean"),
            test_deviation=("test_error", "std"),
        )
        .reset_index()
    )


def _varying(runs: pd.DataFrame) -> list[str]:
    return ["setting", "depth", *(["noise"] if runs["noise"].any() else [])]


def effective_depths(sweep: Sweep) -> pd.DataFrame:
    table = _per_network(sweep.runs, _varying(sweep.runs))
    return _titled(table if table["runs"].max() > 1 else table.drop(columns="test_deviation"))


def top_layer_collapse(sweep: Sweep) -> pd.DataFrame:
    top = sweep.final_layers[sweep.final_layers["layer"] == sweep.final_layers["depth"]]
    columns = {
        "runs": ("key", "size"),
        "train CDNV": ("cdnv_train", "mean"),
        "test CDNV": ("cdnv_test", "mean"),
    }
    return _titled(top.groupby(_varying(sweep.runs), sort=False).agg(**columns).reset_index())


def _accuracy_by_layer(sweep: Sweep, by: list[str], layers: int) -> pd.DataFrame:
    final = sweep.final_layers[sweep.final_layers["layer"] <= layers]
    errors = final.groupby([*by, "layer"], sort=False)["ncc_train_error"].mean().unstack("layer", sort=False)
    return (1 - errors).round(4).rename(columns=str).rename_axis(columns=None).reset_index()


def accuracy_by_depth(sweep: Sweep) -> pd.DataFrame:
    """The first layers' final train NCC accuracy, beside Figure 1's."""
    figure = published()["figure1"]
    theirs = pd.DataFrame(
        [{"depth": depth} | {str(i): a for i, a in enumerate(row, 1)} for depth, row in figure["accuracy"].items()]
    )
    theirs = theirs.assign(
        source="printed, model-read", setting=f"{NAMED[figure['dataset']].title}, {figure['network']}"
    )
    layers = max(map(len, figure["accuracy"].values()))
    measured = _accuracy_by_layer(sweep, _varying(sweep.runs), layers)
    return _beside(sweep, measured.reindex(columns=[*_varying(sweep.runs), *map(str, range(1, layers + 1))]), theirs)


def accuracy_by_noise(sweep: Sweep) -> pd.DataFrame:
    return _titled(_accuracy_by_layer(sweep, ["setting", "depth", "noise"], 12))


def depths_by_epsilon(sweep: Sweep) -> pd.DataFrame:
    rows = []
    for (setting, depth, last), group in sweep.depths_by_epsilon(EPSILONS).groupby(
        ["setting", "depth", "last"], sort=False
    ):
        row = {"setting": setting, "depth": depth, "last epochs": last, "runs": len(group) // len(EPSILONS)}
        for epsilon, runs in group.groupby("epsilon"):
            depths, never = runs["effective_depth"], 1 - runs["separates"].mean()
            spread = f" ± {depths.std():.2f}" if len(depths) > 1 else ""
            row[f"ε = {epsilon}"] = f"{depths.mean():.2f}{spread}" + (f" ({never:.0%} never)" if never else "")
        rows.append(row)
    return _titled(pd.DataFrame(rows))


def probe_points(sweep: Sweep) -> pd.DataFrame:
    """Mean effective depth of the same networks at both probe points."""
    points, rows = {setting.label: setting.values.probe_point for setting in sweep.settings}, []
    for (label, depth), runs in sweep.runs.groupby(["setting", "depth"], sort=False):
        row = {"setting": label, "depth": depth, "runs": len(runs), "diverged": runs["diverged"].sum()}
        for point in ("output", "before-norm"):
            depths = runs["effective_depth" if point == points[label] else "other_point_depth"]
            row |= {
                f"d, {point}": depths.mean(),
                f"never, {point}": int((depths.isna() & ~runs["diverged"]).sum()),
            }
        rows.append(row | {"test_error": runs["test_error"].mean()})
    return _titled(pd.DataFrame(rows))


def minimal_depths(sweep: Sweep) -> pd.DataFrame:
    """The least depth at which any of the networks separates. It is empty where none does."""
    groups = sweep.runs.groupby(["setting", "noise", "random_labels"], sort=False)
    return _titled(
        groups.agg(
            runs=("key", "size"), minimal_depth=("effective_depth", "min"), deepest_tried=("depth", "max")
        ).reset_index()
    )


def mistake_spread(uniformity: Uniformity) -> pd.DataFrame:
    figure = published()["figure4"]
    theirs = pd.DataFrame({"dataset": list(figure["variation"]), "variation": list(figure["variation"].values())})
    theirs = theirs.assign(network=figure["network"], networks=figure["networks"], source="printed, as either")
    theirs = theirs.assign(deviation_over_mean=theirs["variation"], variance_over_mean=theirs["variation"])
    measured = uniformity.statistics.assign(setting=_of_network(uniformity, uniformity.statistics))
    return _beside(uniformity, measured.drop(columns="network"), theirs)


def _notes(cell: Any) -> str:
    notes = [
        f"F forced to 1 on {cell.forced_splits} of {counted(cell.splits, 'split')}: a clean network never separates"
        * bool(cell.forced_splits),
        f"{counted(cell.diverged, 'run')} diverged" * bool(cell.diverged),
        f"measured α = {cell.alpha:.2g} and δ² = {cell.delta2:.2g}" * cell.delta2_measured,
    ]
    return "; ".join(filter(None, notes))


def _without_a_guess(bound: Bound) -> pd.DataFrame:
    """The networks that have no bound, since their setting has no p. They still have a test error."""
    clean = bound.clean[~bound.clean["setting"].isin(bound.cells["setting"])]
    rows = clean.groupby(["setting", "network"], sort=False, as_index=False).agg(
        holdout_limit=("holdout_limit", "mean"), test_error=("test_error", "mean"), test_deviation=("test_error", "std")
    )
    return rows.assign(setting=_of_network(bound, rows), note="no guess p, so no bound is estimated")


def _bounds(bound: Bound, cells: pd.DataFrame, theirs: pd.DataFrame) -> pd.DataFrame:
    measured = cells.assign(
        setting=_of_network(bound, cells),
        F=[f"{ones}/{trials}" for ones, trials in zip(cells["ones"], cells["trials"], strict=True)],
        note=[_notes(cell) for cell in cells.itertuples()],
    )
    if not (unbounded := _without_a_guess(bound)).empty:
        measured = pd.concat([measured, unbounded], ignore_index=True)
    columns = [
        "setting",
        "reading",
        "guess",
        "F",
        "tabulated",
        "complete",
        "holdout_limit",
        "test_error",
        "test_deviation",
        "note",
    ]
    table = _beside(bound, measured[columns], theirs.rename(columns={"bound": "tabulated"}))
    return table if table["note"].fillna("").astype(bool).any() else table.drop(columns="note")


def bound_by_depth(bound: Bound) -> pd.DataFrame:
    return _bounds(bound, bound.cells, printed_rows("table1"))


def bound_by_guess(bound: Bound) -> pd.DataFrame:
    return _bounds(bound, bound.cells, printed_rows("table2"))


def bound_under_stress(bound: Bound) -> pd.DataFrame:
    table = _bounds(bound, bound.cells, printed_rows("table2").iloc[:0]).drop(columns=["source", "its deviation"])
    return table.assign(**{"F + p below the error": np.where(table["F + p"] < table["test error"], "yes", "")})


def bound_beside_earlier(bound: Bound) -> pd.DataFrame:
    """For each network, the p with the least tabulated bound."""
    best = (
        bound.cells.sort_values("tabulated", kind="stable")
        .drop_duplicates(["setting", "network", "reading"])
        .sort_index()
    )
    quoted = printed_rows("earlier_bounds")
    quoted = quoted.assign(source="quoted: " + quoted["work"])
    theirs = pd.concat([printed_rows("table3").assign(source="printed"), quoted], ignore_index=True)
    return _bounds(bound, best, theirs)


def clean_networks(bound: Bound) -> pd.DataFrame:
    return _titled(_per_network(bound.clean, ["setting", "depth"]))


def norm_bounds(bound: Bound) -> pd.DataFrame:
    """Geometric means over the runs for which the bounds are defined."""
    groups = bound.clean.groupby(["setting", "network"], sort=False)
    measured = (10 ** groups[list(NORMS)].mean()).reset_index()
    measured.insert(2, "runs", groups[NORMS[0]].count().to_numpy())
    measured = measured.assign(setting=_of_network(bound, measured)).drop(columns="network")
    return _beside(bound, measured, printed_rows("table1"))


def proof_steps(bound: Bound) -> pd.DataFrame:
    columns = {"runs": ("proof_step", "count"), "share that hold": ("proof_step", "mean")}
    columns |= {
        "mean NCC error": ("proof_step_error", "mean"),
        "least": ("proof_step_error", "min"),
        "most": ("proof_step_error", "max"),
    }
    trained_alike = [setting.label for setting in bound.settings if setting.values.corrupted_epochs_share == 1]
    clean = bound.clean[bound.clean["setting"].isin(trained_alike or bound.clean["setting"])]
    return _titled(clean.groupby(["setting", "depth"], sort=False).agg(**columns).reset_index())


def delta2_estimates(delta2: Delta2) -> pd.DataFrame:
    measured = delta2.estimates.assign(setting=_of_network(delta2, delta2.estimates))
    measured = measured.drop(columns=["fingerprint", "network"]).rename(columns={"diverged_splits": "diverged"})
    theirs = printed_rows("delta2")
    return _beside(delta2, measured, theirs.assign(setting="data not named, " + theirs["network"]))


def printed_bounds_completed(_: Experiment) -> pd.DataFrame:
    return printed.bounds_completed()


def printed_norm_trends(_: Experiment) -> pd.DataFrame:
    return printed.norm_trends().rename(columns=NORM_TITLES)


def by_name(name: str) -> Callable[[Any], pd.DataFrame] | None:
    return globals().get(name)


def replicate_distances(experiment: Experiment) -> pd.DataFrame:
    """How far each later training of a run landed from its record."""
    rows = []
    for record in experiment.records():
        for again in experiment.store.replicates(record.key):
            row: dict[str, Any] = {
                "run": record.key,
                "network": record.spec.network,
                "status": f"{record.status}, {again.status}",
            }
            if record.ending and again.ending:
                old, new = record.history[-1], again.history[-1]
                gaps = np.subtract(old.layers.ncc_train_error, new.layers.ncc_train_error)
                row |= {
                    "test error": old.test_error,
                    "again": new.test_error,
                    "largest NCC gap": np.abs(gaps).max(),
                }
                row["identical"] = "yes" if again.digest == record.digest else "no"
            rows.append(row)
    return pd.DataFrame(rows)
