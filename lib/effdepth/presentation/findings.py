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

_UNFITTED = 0.05  # a train error


def _each(frame: pd.DataFrame) -> Iterator[tuple[str, pd.DataFrame]]:
    return iter(frame.groupby("setting", sort=False))


def _depth(runs: pd.DataFrame) -> str:
    depths = runs.loc[~runs["diverged"], "effective_depth"]
    if depths.isna().all():
        return "none" if len(depths) else "unknown (diverged)"
    return f"{depths.mean():.3g}" + (
        f" ({depths.isna().sum()} of {len(depths)} never separate)" if depths.hasnans else ""
    )


def _number(value: float) -> str:
    return "none" if pd.isna(value) else f"{value:.3g}"


def _range(values: pd.Series, form: str = ".3g") -> str:
    if values.isna().all():
        return "not measured"
    return " to ".join(dict.fromkeys(format(value, form) for value in (values.min(), values.max())))


def _epsilon(experiment: Experiment, label: str) -> float:
    return next(setting.values.epsilon for setting in experiment.settings if setting.label == label)


def _unfitted(sweep: Sweep) -> list[str]:
    """The paper's claims are about networks that fit, so a reader must be told of one that plainly doesn't."""
    runs = sweep.runs[(sweep.runs["noise"] == 0) & (sweep.runs["train_error"] > _UNFITTED)]
    losses = {record.key: record.history[-1].loss for record in sweep.records() if record.ending}
    return [
        f"{label}: {counted(len(rows), 'network')} with L = {depth} failed to fit. In evaluation mode the train error "
        f"is {_range(rows['train_error'], '.0%')}; the last epoch's loss was {_range(rows['key'].map(losses), '.2g')}."
        for (label, depth), rows in runs.groupby(["setting", "depth"], sort=False)
    ]


def depth_sweep(sweep: Sweep) -> list[str]:
    return [
        f"{label}: at ε = {_epsilon(sweep, label)} the effective depth is "
        f"{listed(f'{_depth(group)} at L = {depth}' for depth, group in runs.groupby('depth'))}."
        for label, runs in _each(sweep.runs)
    ] + _unfitted(sweep)


def noise_sweep(sweep: Sweep) -> list[str]:
    return [
        f"{label}: at ε = {_epsilon(sweep, label)} the effective depth is "
        f"{listed(f'{_depth(group)} at {100 * noise:g}% noise' for noise, group in runs.groupby('noise'))}. "
        f"The train error is {_range(runs['train_error'], '.2%')}, "
        f"and the test error {_range(runs['test_error'], '.1%')}."
        for label, runs in _each(sweep.runs)
    ]


def depth_spans(sweep: Sweep) -> list[str]:
    depths = sweep.depths_by_epsilon(tables.EPSILONS)
    means = depths[depths["last"] == 1].groupby(["setting", "epsilon", "depth"], sort=False)["effective_depth"].mean()
    return [
        f"{label}: for L from {_range(rows['depth'], 'd')}, the mean effective depth is "
        f"{listed(f'{_range(group.effective_depth)} at ε = {epsilon}' for epsilon, group in rows.groupby('epsilon'))}."
        for label, rows in _each(means.reset_index())
    ]


def collapse(sweep: Sweep) -> list[str]:
    top = sweep.final_layers[sweep.final_layers["layer"] == sweep.final_layers["depth"]]
    return [
        f"{label}: the top layer's train CDNV is "
        f"{listed(f'{group.cdnv_train.mean():.2g} at L = {depth}' for depth, group in rows.groupby('depth'))}. "
        f"On test images it is {_range(rows['cdnv_test'], '.2g')}."
        for label, rows in _each(top)
    ] + _unfitted(sweep)


def mistakes(uniformity: Uniformity) -> list[str]:
    errors = uniformity.runs.groupby(["setting", "network"])["test_error"]
    return [
        f"{row.setting}: over {counted(row.networks, 'network')}, the error probability's deviation is "
        f"{row.deviation_over_mean:.2g} times its mean. Evenly spread mistakes would give at most "
        f"{row.shuffled_deviation_over_mean:.2g}, 99 times in 100. Variance over mean is {row.variance_over_mean:.2g}. "
        f"A single network's test error is {_range(errors.get_group((row.setting, row.network)), '.0%')}."
        for row in uniformity.statistics.itertuples()
    ]


def _main_reading(cells: pd.DataFrame) -> pd.DataFrame:
    return cells[cells["reading"] == cells["reading"].iloc[0]]


def _warning(bound: Bound) -> list[str]:
    forced = bound.cells.loc[bound.cells["forced_splits"] > 0, "setting"]
    return [f"For {listed(forced)}, some clean network never separates, so its split counts as F = 1."] * bool(
        len(forced)
    )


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
            f"it is {best['complete']:.3g}, and the hold-out limit is {best['holdout_limit']:.3g}."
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
            clean.groupby("depth")[list(NORMS)].mean(),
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
    controls = [setting.label for setting in bound.settings if setting.values.corrupted_epochs_share < 1]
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
    clean = bound.clean.drop_duplicates("key").dropna(subset="proof_step")
    if clean.empty:
        return ["No clean network separates, so the proof's unstated step is not measured."]
    return [
        f"The proof's unstated step holds in {clean['proof_step'].sum():.0f} of the {len(clean)} clean runs that "
        f"separate. The NCC error, which it needs to be at most ε, is {_range(clean['proof_step_error'], '.2g')}."
    ]


def delta2(experiment: Delta2) -> list[str]:
    return [
        f"{label}: over {counted(rows['splits'].min(), 'split')}, δ² is "
        f"{listed(f'{row.delta2:.2g} at p = {row.guess:g}' for row in rows.itertuples())}. "
        f"Ties make up {_range(rows['ties'], '.0%')} of the splits."
        for label, rows in _each(experiment.estimates)
    ] + [
        f"{label}: no network separates at p = {listed(f'{guess:g}' for guess in rows['guess'])}. "
        "The depths there can't be compared, so those values of δ² say little."
        for label, rows in _each(experiment.estimates.query("never_separate == splits"))
    ]


def recipes(sweep: Sweep) -> list[str]:
    return [
        f"{row['data and network']}, L = {row['L']}: the mean effective depth is {_number(row['d, output'])} at the "
        f"blocks' outputs, and {_number(row['d, before-norm'])} before their batch norms."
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
