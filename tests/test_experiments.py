"""The estimator's two stages, played on made-up records."""

from pathlib import Path

import pandas as pd
import pytest
from effdepth.claims.cases import cases
from effdepth.presentation import findings, tables, variations
from effdepth.presentation.scale import differences, scale_line
from helpers import made_up, play, settings

from effdepth import plots
from effdepth.claims.verdicts import judge
from effdepth.experiments.bound import Bound
from effdepth.experiments.delta2 import Delta2
from effdepth.experiments.sweep import Sweep
from effdepth.store.runs import Store


@pytest.fixture
def store():
    return Store(Path("store"), packaged=None)


def bound(store, **changes):
    repeats = {"train_size": 1000, "splits": 2, "seeds": 2, "corruptions": 1, "attempts": 3, "guesses": [0.1]}
    return Bound([settings(**repeats | changes)], store)


def second_stage(experiment):
    return [(run.split, run.depth, run.seed) for run in experiment.specs() if run.subset == "s1+s2"]


def test_attempts_have_the_floor_of_the_mean_depth_and_stop_at_the_first_that_separates(store):
    def outcome(run):
        if run.subset == "s1":
            return made_up(run, [[3, 4], [4, 4]][run.split][run.seed], test_error=0.1 + 0.1 * run.seed)
        return made_up(run, run.depth if (run.split, run.seed) == (0, 1) else None)

    experiment = bound(store)
    assert [run.subset for run in experiment.missing()] == ["s1"] * 4
    assert [len(end) for end in experiment.possible_later_runs()] == [2, 6]
    assert second_stage(play(experiment, outcome)) == [(0, 3, 0), (0, 3, 1), (1, 4, 0), (1, 4, 1), (1, 4, 2)]
    assert {run.random_labels for run in experiment.specs()} == {0, 100}
    cell = experiment.cells.iloc[0]
    assert (cell["ones"], cell["trials"], cell["tabulated"]) == (1, 2, 0.6)
    assert cell["complete"] == pytest.approx(0.5 + 0.2 + 0.96032, abs=1e-5)
    assert (cell["test_error"], cell["holdout_limit"]) == pytest.approx((0.15, 1 - 0.05 ** (1 / 1000)))


def test_the_extra_block_must_not_do_the_separating(store):
    experiment = play(bound(store, reading="both"), lambda run: made_up(run, 3 if run.subset == "s1" else run.depth))
    assert dict(zip(experiment.cells["reading"], experiment.cells["ones"], strict=True)) == {
        "top-layer": 2,
        "extra-block": 0,
    }
    assert {depth for _, depth, _ in second_stage(experiment)} == {3, 4}


def test_cells_with_the_same_depth_share_their_attempts(store):
    experiment = play(bound(store, depths=[5, 8]), lambda run: made_up(run, 3))
    assert (len(experiment.cells), len(second_stage(experiment))) == (2, 2)


def test_a_clean_network_that_never_separates_forces_its_split_to_one(store):
    def outcome(run):
        return made_up(run, 3 if run.subset == "s1" and (run.split, run.seed) != (0, 0) else None)

    experiment = play(bound(store), outcome)
    assert {split for split, _, _ in second_stage(experiment)} == {1}
    row = tables.bound_by_guess(experiment).iloc[0]
    assert row["F"] == "1/2"
    assert "1 of 2 splits: a clean network never separates" in row["note"]
    assert {v.outcome for v in judge("table2", experiment, experiment) if v.claim == "bound-valid"} == {"undecided"}


def test_diverged_attempts_do_not_lower_the_bound(store):
    experiment = play(bound(store), lambda run: made_up(run, 3, diverged=run.subset != "s1"))
    assert tuple(tables.bound_by_guess(experiment).iloc[0][["F", "note"]]) == ("2/2", "6 runs diverged")


def test_a_diverged_run_is_counted_aloud_and_not_averaged(store):
    sweep = play(Sweep([settings(seeds=3)], store), lambda run: made_up(run, 2 + run.seed, diverged=run.seed == 2))
    row = tables.effective_depths(sweep).iloc[0]
    assert tuple(row[["runs", "diverged", "never separate", "mean effective depth"]]) == (3, 1, 0, 2.5)
    assert "3 runs, of which 1 diverged" in scale_line(sweep)
    assert set(sweep.layers["seed"]) == {0, 1}


def test_each_panel_of_depth_against_epsilon_says_how_many_seeds_it_has(store):
    sweep = Sweep([settings(depths=[3, 5], seeds=1), settings(depths=[3, 5], seeds=3, width=20)], store)
    depths = play(sweep, lambda run: made_up(run, 2)).depths_by_epsilon([0.01, 0.1])
    labels = [panel.get_ylabel() for panel in plots.depth_against_epsilon(depths).axes]
    assert labels == ["effective depth, one seed", "effective depth, mean of 3 seeds"]


def test_the_control_scales_epochs_and_milestones(store):
    experiment = bound(store, epochs=100, milestones=[0.5, 80], corrupted_epochs_share=0.25)
    schedules = {(run.subset, run.epochs, run.milestones) for run in play(experiment, made_up).specs()}
    assert schedules == {("s1", 100, (50, 80)), ("s1+s2", 25, (12, 20))}


def test_longer_corrupted_runs_keep_the_milestones_and_the_clean_networks(store):
    usual = play(bound(store, epochs=100, milestones=[0.5, 80, 200]), made_up)
    longer = bound(store, epochs=100, milestones=[0.5, 80, 200], corrupted_epochs_share=2.5)
    assert {run.subset for run in longer.missing()} == {"s1+s2"}
    schedules = {(run.subset, run.epochs, run.milestones) for run in play(longer, made_up).specs()}
    assert schedules == {("s1", 100, (50, 80)), ("s1+s2", 250, (50, 80, 200))}
    assert list(cases("table2", usual, "family"))
    assert not list(cases("table2", longer, "family"))


def test_measured_delta2_replaces_the_assumed_one(store):
    delta2 = Delta2([settings(train_size=1000, splits=2, guesses=[0.1, 0.15])], store)
    play(delta2, lambda run: made_up(run, 4 if (run.split, run.random_labels) == (0, 100) else 3))
    experiment = bound(store, guesses=[0.1, 0.3])
    experiment.delta2 = delta2
    cells = play(experiment, lambda run: made_up(run, 2)).cells
    assert cells[["alpha", "delta2", "delta2_measured"]].to_numpy().tolist() == [[0.5, 0.5, True], [1, 0, False]]
    assert cells["complete"][0] == pytest.approx(1 + 0.15 + 0.5 + 0.96032, abs=1e-5)


def test_delta2_is_called_empty_where_no_network_separates(store):
    delta2 = Delta2([settings(train_size=1000, splits=2, guesses=[0.05, 0.1, 0.15])], store)
    play(delta2, lambda run: made_up(run, 3 if run.random_labels == 50 else None))
    _, warning = findings.delta2(delta2)
    assert "δ² is not measured at p = 0.1. " in warning


def test_differences_list_only_what_differs(store):
    ours, papers = Sweep([settings(epochs=100)], store), Sweep([settings()], store)
    assert differences(ours, papers).to_numpy().tolist() == [
        ["epochs", "100", "500"],
        ["milestones", "60", "60, 120, 160"],
    ]
    assert differences(papers, papers).empty


@pytest.mark.parametrize("beside_a_bound", [True, False])
def test_a_network_without_a_guess_still_shows_its_test_error(store, beside_a_bound):
    repeats = {"train_size": 1000, "splits": 1, "seeds": 1}
    entries = [settings(guesses=[0.1], **repeats)] * beside_a_bound + [settings(width=9, **repeats)]
    experiment = play(Bound(entries, store), lambda run: made_up(run, test_error=run.width / 100))
    row = tables.bound_by_depth(experiment).iloc[int(beside_a_bound)]
    assert (row["data and network"], row["test error"]) == ("MNIST sample, MLP-5-9", 0.09)
    assert row[["p", "F", "F + p"]].isna().all()
    assert "for L = 5, the test error is 0.09" in findings.bounds_and_depth(experiment)[-1]
    panels = plots.bounds_against_depth(experiment.cells, experiment.clean).axes
    assert [panel.get_ylabel() for panel in panels].count("error rate") == beside_a_bound  # no panel is empty


@pytest.mark.filterwarnings("error")
def test_a_lone_guess_or_depth_is_drawn_in_the_middle_of_its_axis(store):
    experiment = play(Bound([settings(guesses=[0.1], train_size=1000, splits=1, seeds=1)], store), made_up)
    by_guess = plots.bound_against_guess(experiment.cells)
    by_depth = plots.bounds_against_depth(experiment.cells, experiment.clean)
    for panel, value in ((by_guess.axes[0], 0.1), (by_depth.axes[0], 5)):
        place, _ = (panel.transData - panel.transAxes).transform((value, 1))
        assert place == pytest.approx(0.5, abs=0.01)


def test_corrupted_networks_can_be_measured_more_often_than_clean_ones(tmp_path):
    values = settings(epochs=60, corrupted_measure_every=20, guesses=[0.1], splits=1, corruptions=1)
    specs = play(Bound([values], Store(tmp_path, None)), made_up).specs()
    assert {(each.subset, tuple(each.measured_epochs)) for each in specs} == {("s1", (60,)), ("s1+s2", (20, 40, 60))}


@pytest.mark.parametrize("one_fits", [True, False])
def test_networks_that_did_not_fit_are_set_apart_only_from_one_that_did(store, one_fits):
    def outcome(run):
        fields = made_up(run, None).model_dump()
        fields["history"][-1]["train_error"] = 0 if one_fits and run.depth == 2 else run.depth / 10
        return type(made_up(run)).model_validate(fields)

    sweep = play(Sweep([settings(depths=[2, 3], train_size=1000)], store), outcome)
    shallow, deep, _ = plots.training_curves(sweep.layers, "ncc_train_error").axes
    assert deep.get_title().endswith("(did not fit)")
    assert shallow.get_shared_y_axes().joined(shallow, deep) != one_fits
    assert (shallow.lines[0].get_color() == deep.lines[0].get_color()) != one_fits
    expected = "L = 3 did not fit" if one_fits else "The train error is 20.0% at L = 2 and 30.0% at L = 3,"
    assert expected in findings.depth_sweep(sweep)[-1]


def test_noise_levels_share_their_axes_where_the_clean_network_did_not_fit(store):
    def outcome(run):
        fields = made_up(run, None).model_dump()
        fields["history"][-1]["train_error"] = 0.4
        return type(made_up(run)).model_validate(fields)

    sweep = play(Sweep([settings(noise_levels=[0, 0.5], train_size=1000)], store), outcome)
    clean, noisy, _ = plots.training_curves(sweep.layers, "ncc_train_error").axes
    assert clean.get_title() == "0% noise (did not fit)"
    assert clean.get_shared_y_axes().joined(clean, noisy)
    assert clean.lines[0].get_color() == noisy.lines[0].get_color()


def test_a_curve_that_ends_early_keeps_its_epochs_and_says_so(store):
    sweep = play(Sweep([settings(epochs=60, measure_every=20, train_size=1000)], store), made_up)
    layers = sweep.layers.assign(cdnv_train=sweep.layers["cdnv_train"].where(sweep.layers["epoch"] == 20))
    panel = plots.training_curves(layers, "cdnv_train").axes[0]
    assert (panel.get_xlim(), panel.texts[0].get_text()) == ((0, 60), "undefined after epoch 20")


def test_only_a_noisy_network_that_is_at_chance_on_both_sets_is_said_to_have_learnt_nothing(store):
    errors = {250: (0.0, 0.88), 500: (0.85, 0.3), 750: (0.89, 0.88)}

    def outcome(run):
        fields = made_up(run, None).model_dump()
        fields["history"][-1] |= dict(zip(("train_error", "test_error"), errors[run.random_labels], strict=True))
        return type(made_up(run)).model_validate(fields)

    sweep = play(Sweep([settings(noise_levels=[0.25, 0.5, 0.75], train_size=1000)], store), outcome)
    _, stuck = findings.noise_sweep(sweep)
    assert "at 75% noise, seed 0 stayed near the level of guessing, with a test error of 88.0%" in stuck


def test_an_attempts_curve_leaves_out_the_extra_block(store):
    experiment = bound(store, reading="both", splits=1, attempts=1, epochs=4, corrupted_measure_every=2)
    play(experiment, lambda run: made_up(run, 3 if run.subset == "s1" else run.depth))
    assert tables.attempt_curves(experiment)[["reading", "epoch", "ncc_train_error"]].to_numpy().tolist() == [
        ["top-layer", 2, 0],
        ["top-layer", 4, 0],
        ["extra-block", 2, 0.2],
        ["extra-block", 4, 0.2],
    ]


def test_a_variation_is_named_by_its_change_and_one_that_is_absent_is_not_measured(store):
    cell = {"train_size": 1000, "epochs": 200, "guesses": [0.05]}
    changes = [{}, {"corrupted_epochs_share": 2.5}, {"recipe": "code"}, {"guesses": [0.025], "width": 9}]
    experiment = Bound([settings(**cell | each) for each in changes], store)
    assert list(variations.names(experiment).values()) == [
        "the cell",
        "corrupted networks for 500 epochs",
        "recipe: code",
        "width: 9 and p = 0.025",
    ]
    assert variations.findings(experiment, pd.DataFrame()) == ["Not measured: the other reading."]


@pytest.mark.parametrize(
    ("least", "earlier", "said"),
    [
        (0.00504, 0.0124, "is 0.00504, beside ε = 0.005; one measurement earlier it was 0.0124. That network's"),
        (0.00504, None, "is 0.00504, beside ε = 0.005. That network's"),
        (None, None, "No corrupted network was measured"),
    ],
)
def test_a_variations_finding_shows_a_near_miss_and_whether_the_error_was_still_moving(store, least, earlier, said):
    row = {"variation": "the cell", "F + p": 0.05, "trials": 1, "grade": "shortened", "ε": 0.005, "train error": 0}
    cells = pd.DataFrame([row | {"least NCC error": least, "one measurement earlier": earlier}])
    assert said in variations.findings(bound(store), cells)[0]
