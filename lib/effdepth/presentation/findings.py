"""Results in sentences. They are made from the records, so they are true in every profile."""

from collections.abc import Iterator

import pandas as pd

from effdepth.data.named import NAMED
from effdepth.experiments.bound import Bound
from effdepth.experiments.delta2 import Delta2
from effdepth.experiments.experiment import Experiment
from effdepth.experiments.sweep import Sweep
from effdepth.experiments.uniformity import Uniformity
from effdepth.maths.norms import NAMES as NORMS
from effdepth.presentation import tables
from effdepth.published import original_of, printed_rows
from effdepth.wording import counted, listed


def _each(frame: pd.DataFrame) -> Iterator[tuple[str, pd.DataFrame]]:
    return iter(frame.groupby("setting", sort=False))


def _depth(runs: pd.DataFrame) -> str:
    depths = runs.loc[runs["fits"], "effective_depth"]
    if depths.empty:
        return "unknown (diverged)" if runs["diverged"].all() else "unknown (did not fit)"
    if depths.isna().all():
        return "none"
    return f"{depths.mean():.3g}" + (
        f" ({depths.isna().sum()} of {len(depths)} never separate)" if depths.hasnans else ""
    )


def _number(value: float, digits: int = 3) -> str:
    return "none" if pd.isna(value) else f"{value:.{digits}g}"


def _range(values: pd.Series, form: str = ".3g") -> str:
    if values.isna().all():
        return "not measured"
    return " to ".join(dict.fromkeys(format(value, form) for value in (values.min(), values.max())))


def _epsilon(experiment: Experiment, label: str) -> float:
    return next(setting.values.epsilon for setting in experiment.settings if setting.label == label)


def _unfitted(sweep: Sweep) -> list[str]:
    """The paper's claims are about networks that fit, so a reader must be told of one that doesn't."""
    finished = sweep.runs[~sweep.runs["diverged"]]
    some_fit = finished.groupby("setting")["fits"].transform("any").astype(bool)
    runs = finished[some_fit & ~finished["fits"]]
    losses = {record.key: record.history[-1].loss for record in sweep.records() if record.ending}
    return [
        f"{label}: no network fits its training set, so no rule counts any. The train error is "
        f"{listed(f'{group.train_error.mean():.1%} at L = {depth}' for depth, group in rows.groupby('depth'))}, "
        f"and the test error {_range(rows['test_error'], '.1%')}."
        for label, rows in _each(finished[~some_fit])
    ] + [
        f"{label}: {counted(len(rows), 'network')} with L = {depth} did not fit, and no rule counts it. "
        "Its train error "
        f"is {_range(rows['train_error'], '.1%')}; the last epoch's loss was {_range(rows['key'].map(losses), '.2g')}."
        for (label, depth), rows in runs.groupby(["setting", "depth"], sort=False)
    ]


def depth_sweep(sweep: Sweep) -> list[str]:
    return [
        f"{label}: at ε = {_epsilon(sweep, label)} the effective depth is "
        f"{listed(f'{_depth(group)} at L = {depth}' for depth, group in runs.groupby('depth'))}."
        for label, runs in _each(sweep.runs)
        if runs["fits"].any() or runs["diverged"].all()
    ] + _unfitted(sweep)


def noise_sweep(sweep: Sweep) -> list[str]:
    depths = [
        f"{label}: at ε = {_epsilon(sweep, label)} the effective depth is "
        f"{listed(f'{_depth(group)} at {100 * noise:g}% noise' for noise, group in runs.groupby('noise'))}. "
        f"The train error is {_range(runs['train_error'], '.2%')}, "
        f"and the test error {_range(runs['test_error'], '.1%')}."
        for label, runs in _each(sweep.runs)
    ]
    return depths + _unfitted(sweep)


def depth_spans(sweep: Sweep) -> list[str]:
    depths = sweep.depths_by_epsilon(tables.EPSILONS).query("fits and last == 1")
    means = depths.groupby(["setting", "epsilon", "depth"], sort=False)["where_it_separates"].mean().rename("mean")
    sentences = []
    for label, rows in _each(means.reset_index()):
        spans = listed(f"{_range(group['mean'])} at ε = {epsilon}" for epsilon, group in rows.groupby("epsilon"))
        sentences.append(f"{label}: for L from {_range(rows['depth'], 'd')}, the mean effective depth is {spans}.")
    for label, rows in _each(depths.query("separates == 0").drop_duplicates(["setting", "key"])):
        sentences.append(
            f"{label}: {counted(len(rows), 'network')} with L = {listed(rows['depth'])} fitted without separating "
            "at the strictest ε. The means are over those that separate."
        )
    return sentences + _unfitted(sweep)


def collapse(sweep: Sweep) -> list[str]:
    return [
        f"{label}: the top layer's train CDNV is "
        f"{listed(f'{group.cdnv_train.mean():.2g} at L = {depth}' for depth, group in rows.groupby('depth'))}. "
        f"On test images it is {_range(rows['cdnv_test'], '.2g')}."
        for label, rows in _each(sweep.final_layers.query("fits and layer == depth"))
    ] + _unfitted(sweep)


def mistakes(uniformity: Uniformity) -> list[str]:
    runs = uniformity.runs
    errors = runs[runs["fits"]].groupby(["setting", "network"])["test_error"]
    return [
        f"{row.setting}: over {counted(row.networks, 'network')}, the error probability's deviation is "
        f"{_number(row.deviation_over_mean)} times its mean. Evenly spread mistakes would give at most "
        f"{_number(row.shuffled_deviation_over_mean)}, 99 times in 100. Variance over mean is "
        f"{_number(row.variance_over_mean)}, with a standard error of {_number(row.error_of_variance_over_mean, 1)}. "
        f"A single network's test error is {_range(errors.get_group((row.setting, row.network)), '.1%')}."
        for row in uniformity.statistics.itertuples()
    ] + [
        f"{label}: {counted(len(rows), 'network')} stayed at chance level (seed {listed(rows['seed'])}), "
        "and no statistic or picture includes it."
        for label, rows in _each(runs[~runs["fits"] & ~runs["diverged"]])
    ]


def _main_reading(cells: pd.DataFrame) -> pd.DataFrame:
    return cells[cells["reading"] == cells["reading"].iloc[0]]


def _warning(bound: Bound) -> list[str]:
    if (forced := bound.cells.loc[bound.cells["forced_splits"] > 0, "setting"]).empty:
        return []
    return [f"For {listed(forced)}, some clean network doesn't fit or never separates, so its split counts as F = 1."]


def best_bound(bound: Bound) -> list[str]:
    sentences = []
    for label, both in _each(bound.cells):
        cells = _main_reading(both)
        best = cells.loc[cells["tabulated"].idxmin()]
        if pd.isna(best["test_error"]):
            sentences.append(f"{label}: every clean run diverged, so nothing is measured.")
            continue
        sentences.append(
            f"{label}: the least tabulated bound is {best['tabulated']:.3g}, at p = {best['guess']:g} in the "
            f"{best['reading']} reading, against a test error of {best['test_error']:.3g}. With Proposition 4's terms "
            f"it is {best['complete']:.3g}, or {best['at_its_best']:.3g} at its best, and the hold-out limit is "
            f"{best['holdout_limit']:.3g}. F is {best['ones']}/{best['trials']} there, and "
            f"{best['ones_in_any_record']}/{best['trials']} if any recorded network counts. Grade: {best['grade']}."
        )
    return sentences + _warning(bound)


def against_earlier(bound: Bound) -> list[str]:
    quoted = printed_rows("earlier_bounds").sort_values("bound").drop_duplicates("dataset")
    ours = quoted[quoted["dataset"].isin([original_of(setting.facts.name) for setting in bound.settings])]
    return best_bound(bound) + [
        f"The least quoted bound for {NAMED[row.dataset].title} is {row.bound:g} ({row.work})."
        for row in ours.itertuples()
    ]


def bounds_and_depth(bound: Bound) -> list[str]:
    sentences = []
    for label, clean in _each(bound.clean):
        cells, norms = (
            bound.cells[bound.cells["setting"] == label],
            clean.query("fits").groupby("depth")[list(NORMS)].mean(),
        )
        ours = f"the tabulated bound is {_range(_main_reading(cells)['tabulated'])}, and " if len(cells) else ""
        others = "undefined" if norms.isna().all(axis=None) else _range(10 ** norms.stack().dropna())
        depths = f"{'from' if clean['depth'].nunique() > 1 else '='} {_range(clean['depth'], 'd')}"
        sentences.append(
            f"{label}: for L {depths}, {ours}the test error is "
            f"{_range(clean.groupby('depth')['test_error'].mean())}. The norm bounds are {others}."
        )
    return sentences + _warning(bound)


def stress(bound: Bound) -> list[str]:
    controls = [setting.label for setting in bound.settings if setting.values.corrupted_epochs_share != 1]
    sentences, is_control = [], bound.cells["setting"].isin(controls)
    for title, cells in (
        ("With equal training", bound.cells[~is_control]),
        ("In the control", bound.cells[is_control]),
    ):
        for reading, rows in cells.groupby("reading", sort=False):
            below = {
                name: (rows[name] < rows["test_error"]).sum() for name in ("tabulated", "complete", "holdout_limit")
            }
            sentences.append(
                f"{title}, {reading} reading: F averages {(rows['ones'] / rows['trials']).mean():.2f}. "
                f"F + p is below the test error in {below['tabulated']} of {counted(len(rows), 'cell')}, "
                f"the bound with all terms in {below['complete']}, and the hold-out limit in {below['holdout_limit']}."
            )
    if len(cells := bound.cells[~is_control].dropna(subset="test_error")):
        cell = cells.loc[cells["trials"].idxmax()]
        side = "below" if cell["tabulated"] < cell["test_error"] else "not below"
        sentences.append(
            f"The cell with the most repeats is {cell['setting']}, at p = {cell['guess']:g}. "
            f"There F is {cell['ones']}/{cell['trials']}, so F + p = {cell['tabulated']:.3g} is {side} "
            f"the test error of {cell['test_error']:.3g}. F + 2p is {cell['tabulated'] + cell['guess']:.3g}."
        )
    return sentences + _warning(bound)


def proof_step(bound: Bound) -> list[str]:
    clean = bound.clean.drop_duplicates("key").query("fits").dropna(subset="proof_step")
    return [
        f"In grade {grade}, the proof's unstated step holds in {runs['proof_step'].sum():.0f} of "
        f"{counted(len(runs), 'clean run')}. The NCC error, which it needs to be at most {listed(runs['epsilon'])}, is "
        f"{_range(runs['proof_step_error'], '.2g')}. One layer later, {runs['proof_step_later'].sum():.0f} pass."
        for grade, runs in clean.groupby("grade", sort=False)
    ] or ["No clean network separates, so the proof's unstated step is not measured."]


def delta2(experiment: Delta2) -> list[str]:
    decided = experiment.estimates["decided"].astype(bool)
    return [
        f"{label}: over {counted(rows['splits'].min(), 'split')}, δ² is "
        f"{listed(f'{row.delta2:.2g} at p = {row.guess:g}' for row in rows.itertuples())}. "
        f"Ties make up {_range(rows['ties'], '.0%')} of the splits."
        for label, rows in _each(experiment.estimates[decided])
    ] + [
        f"{label}: δ² is not measured at p = {listed(f'{guess:g}' for guess in rows['guess'])}. "
        "Too few networks separate there for their depths to be compared."
        for label, rows in _each(experiment.estimates[~decided])
    ]


def recipes(sweep: Sweep) -> list[str]:
    return [
        f"{row['data and network']}, L = {row['L']}: over {counted(row['runs'], 'seed')}, the effective depth is "
        f"{_number(row['d, output'])} at the blocks' outputs, and {_number(row['d, before-norm'])} before their "
        "batch norms."
        for row in tables.probe_points(sweep).to_dict("records")
    ]


def minimal_depth(sweep: Sweep) -> list[str]:
    table = tables.minimal_depths(sweep)
    return [
        f"Where {'all' if wholly else 'only some'} labels are random, the least depth that separates is "
        + listed(f"{_number(row['minimal depth'])} for {row['random labels']:,}" for row in rows.to_dict("records"))
        + " random labels."
        for wholly, rows in table.groupby(table["noise"] == 1, sort=False)
    ]
