"""The tables that several notebooks share. A notebook can also make its own, as any DataFrame."""

from effdepth.presentation.tables.assumptions import delta2_estimates, mistake_spread, proof_steps
from effdepth.presentation.tables.bounds import (
    bound_beside_earlier,
    bound_by_depth,
    bound_by_guess,
    bound_under_stress,
    clean_networks,
    measured_rows,
    norm_bounds,
    printed_bounds_completed,
    printed_norm_trends,
    stand_ins,
)
from effdepth.presentation.tables.layers import (
    EPSILONS,
    accuracy_by_depth,
    accuracy_by_noise,
    depths_by_epsilon,
    effective_depths,
    minimal_depths,
    probe_points,
    top_layer_collapse,
)
from effdepth.presentation.tables.layout import NORM_TITLES
from effdepth.presentation.tables.rivals import biggs_and_guedj_again, bounds_by_kind, computed, rivals_for_readers
from effdepth.presentation.tables.runs import (
    all_run_rows,
    attempt_curves,
    distances,
    first_runs,
    replicate_distances,
    run_rows,
    trials,
    trials_by_cell,
)
from effdepth.presentation.tables.side_by_side import papers_layout, printed_and_measured, printed_cells

__all__ = [
    "EPSILONS",
    "NORM_TITLES",
    "accuracy_by_depth",
    "accuracy_by_noise",
    "all_run_rows",
    "attempt_curves",
    "biggs_and_guedj_again",
    "bound_beside_earlier",
    "bound_by_depth",
    "bound_by_guess",
    "bound_under_stress",
    "bounds_by_kind",
    "clean_networks",
    "computed",
    "delta2_estimates",
    "depths_by_epsilon",
    "distances",
    "effective_depths",
    "first_runs",
    "measured_rows",
    "minimal_depths",
    "mistake_spread",
    "norm_bounds",
    "papers_layout",
    "printed_and_measured",
    "printed_bounds_completed",
    "printed_cells",
    "printed_norm_trends",
    "probe_points",
    "proof_steps",
    "replicate_distances",
    "rivals_for_readers",
    "run_rows",
    "stand_ins",
    "top_layer_collapse",
    "trials",
    "trials_by_cell",
]
