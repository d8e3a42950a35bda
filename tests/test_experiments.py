"""The estimator's two stages, played on made-up records."""

from pathlib import Path

import matplotlib
import numpy as np
import pandas as pd
import pytest
import seaborn as sns
from helpers import made_up, play, settings

from effdepth.experiments.bound import Bound, cells_of
from effdepth.experiments.delta2 import Delta2
from effdepth.experiments.published import printed
from effdepth.experiments.searches import Searches
from effdepth.experiments.sweep import Sweep
from effdepth.notebook import plots, tables
from effdepth.notebook.cells import beside_printed, linked
from effdepth.notebook.header import differences, scale_line, setting_line
from effdepth.notebook.markup import as_text
from effdepth.notebook.style import unset_style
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
    assert (cell["protocol_ones"], cell["attempted"], cell["tabulated"]) == (1, 2, 0.6)
    assert cell["complete"] == pytest.approx(0.5 + 0.2 + 0.96032, abs=1e-5)
    assert (cell["test_error"], cell["holdout_limit"]) == pytest.approx((0.15, 1 - 0.05 ** (1 / 1000)))


def test_the_extra_block_must_not_do_the_separating(store):
    experiment = play(bound(store, reading="both"), lambda run: made_up(run, 3 if run.subset == "s1" else run.depth))
    assert dict(zip(experiment.cells["reading"], experiment.cells["protocol_ones"], strict=True)) == {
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
    assert experiment.cells.loc[0, ["ones", "trials", "never_separate"]].tolist() == [1, 2, 1]


def test_diverged_attempts_do_not_lower_the_bound(store):
    experiment = play(bound(store), lambda run: made_up(run, 3, diverged=run.subset != "s1"))
    assert experiment.cells.loc[0, ["ones", "trials"]].tolist() == [2, 2]
    assert experiment.runs["dead"].sum() == 2 * 3 * 3  # trials, attempts, and each with its two retries


def test_a_diverged_run_is_counted_aloud_and_has_no_layers(store):
    sweep = play(Sweep([settings(seeds=3)], store), lambda run: made_up(run, 2, diverged=run.seed == 2))
    assert sweep.runs["status"].tolist() == ["fits", "fits", "diverged", "fits"]
    assert "4 runs, of which 1 dead" in scale_line(sweep)
    assert set(sweep.layers["seed"]) == {0, 1, 5}


def test_the_header_names_the_settings_whose_grade_is_not_the_most_common(store):
    paper = {"dataset": "mnist", "train_size": "all", "architecture": "conv", "epochs": 200}
    real, narrow, narrower = (settings(**paper, width=width, depths=[10]) for width in (50, 8, 4))
    other = settings(**paper | {"dataset": "fashion-mnist"}, width=100, depths=[10])

    def grades(*chosen):
        sweep = play(Sweep(chosen, store), made_up)
        sweep.grade_against(Sweep([real, other], store))
        return scale_line(sweep).split("Grade: ")[1]

    assert grades(real, other, narrow) == "stand-in for MNIST, CONV-10-8; paper for the rest."
    assert grades(real, narrow, narrower) == "paper for MNIST, CONV-10-50; stand-in for the rest."
    assert grades(real, narrow) == "paper for MNIST, CONV-10-50; stand-in for the rest."


def test_a_picture_of_one_setting_states_its_own_scale(store):
    sweep = Sweep([settings(seeds=3, epochs=7, precision="bfloat16"), settings(seeds=3, epochs=9)], store)
    sweep = play(sweep, lambda run: made_up(run, 2, diverged=(run.epochs, run.seed) == (7, 2)))
    first, second = (setting_line(sweep, each.label).removeprefix(each.label) for each in sweep.settings)
    assert "images, 7 epochs in bfloat16, 4 runs, of which 1 dead. Recipe: the paper's text. 3 seeds." in first
    assert second.endswith("images, 9 epochs, 3 runs. Recipe: the paper's text. 3 seeds. Grade: stand-in.")


@pytest.mark.parametrize(("splits", "grade"), [(1, "paper"), (2, "shortened")])
def test_a_printed_cell_takes_the_most_trials_and_in_a_tie_the_whole_training(store, splits, grade):
    cell = {"dataset": "mnist", "train_size": "all", "architecture": "conv", "width": 50, "depths": [10]}
    cell |= {"guesses": [0.1], "seeds": 1, "corruptions": 1}
    short, whole = settings(**cell, epochs=200, splits=splits), settings(**cell, epochs=500, splits=1)
    experiment = play(Bound([short, whole], store), made_up)
    experiment.grade_against(Bound([whole], store))
    assert beside_printed(cells_of(experiment.witnessed), printed("table2"))["grade"].dropna().tolist() == [grade]


def test_every_row_says_whose_it_is(store):
    experiment = play(bound(store, weight_decay=0.25), made_up)
    for name in ("runs", "layers", "final_layers", "clean", "attempts", "trials", "witnessed", "cells"):
        row = getattr(experiment, name).iloc[0]
        assert row[["dataset", "grade", "weight_decay"]].tolist() == ["mnist-sample", "stand-in", 0.25]
        assert row["network"].startswith("MLP-")


def test_a_dead_run_is_marked_and_every_curve_is_within_its_axis(store):
    sweep = Sweep([settings(noise_levels=[0, 0.5], train_size=1000, retries=0)], store)
    play(sweep, lambda run: made_up(run, train_error=0.9 * bool(run.random_labels)))
    final = sweep.final_layers.assign(ncc_test_error=sweep.final_layers["fits"].map({True: 0.02, False: 0.9}))
    figure = plots.by_layer(final, ["ncc_train_error", "ncc_test_error"], "viridis", [0.02])
    train, test = figure.axes
    assert [each.get_text() for each in figure.legends[0].texts] == ["0% noise", "50% noise\n(dead)"]
    assert test.get_ylim()[0] < 0.02 < 0.9 < test.get_ylim()[1]
    assert sorted(line.get_ydata()[0] for line in train.lines[2:]) == [0.005, 0.02]


def test_a_curve_is_the_median_of_its_seeds_in_a_band_and_breaks_where_it_is_undefined():
    rows = pd.DataFrame({"x": [1, 2, 3, 4, 5] * 3, "y": np.repeat([1.0, 2, 9], 5)})
    _, (ax,) = plots.panels(1, 1, 3, 3)
    plots.curves(ax, rows.assign(y=rows["y"].mask(rows["x"] == 3)), "x", "y")
    assert [line.get_xydata().tolist() for line in ax.lines] == [[[1, 2], [2, 2]], [[4, 2], [5, 2]]]
    assert set(ax.collections[0].get_paths()[0].vertices[:, 1]) == {1, 9}


def test_a_users_tolerance_has_its_line_and_overprints_no_label():
    _, (ax,) = plots.panels(1, 1, 3, 3)
    plots.error_axis(ax, [0.01, 0.012])
    assert (sorted(ax.get_yticks()), len(ax.lines)) == ([0, 0.001, 0.012, 0.1, 1], 2)


def test_a_dead_run_that_a_seed_replaced_is_in_no_picture_and_no_mean(store):
    sweep = Sweep([settings(train_size=1000)], store)
    play(sweep, lambda run: made_up(run, 1) if run.seed else made_up(run, None, train_error=0.9))
    assert sweep.runs["status"].tolist() == ["dead", "fits"]
    ours = tables.beside_figure_one(sweep.final_layers).query("grade == 'stand-in'")
    assert ours[["status", 1]].to_numpy().tolist() == [["fits", 1]]
    (ax,) = plots.by_layer(sweep.final_layers, ["ncc_test_error"], "viridis").axes
    assert [set(line.get_ydata()) for line in ax.lines] == [{0}]
    panel, _ = plots.over_epochs(sweep.layers, ["ncc_test_error"], "viridis").axes
    assert "dead" not in panel.get_title()


def test_a_network_that_did_not_fit_has_its_own_row_beside_figure_one(store):
    sweep = Sweep([settings(train_size=1000, seeds=2)], store)
    play(sweep, lambda run: made_up(run, 1) if run.seed else made_up(run, None, train_error=0.1))
    ours = tables.beside_figure_one(sweep.final_layers).query("grade == 'stand-in'")
    assert ours[["status", 1]].to_numpy().tolist() == [["did not fit", 0.8], ["fits", 1]]


def test_errors_far_above_the_tolerance_fill_their_axis_in_the_palette_asked_for(store):
    layers = play(Sweep([settings()], store), lambda run: made_up(run, None, train_error=0.3)).layers
    ax, _ = plots.over_epochs(layers, ["ncc_train_error"], "magma").axes
    assert 0.15 < ax.get_ylim()[0] < ax.get_ylim()[1] < 0.4
    assert ax.lines[0].get_color() == matplotlib.colormaps["magma"](0)


def test_a_users_theme_wins_over_the_style_file():
    with matplotlib.rc_context():
        assert unset_style()["font.size"] == 10
        sns.set_theme(context="talk")
        assert {"font.size", "axes.prop_cycle", "grid.color"}.isdisjoint(unset_style())


def test_the_control_scales_epochs_and_milestones(store):
    experiment = bound(store, epochs=100, milestones=[0.5, 80], corrupted_epochs_share=0.25)
    schedules = {(run.subset, run.epochs, run.milestones) for run in play(experiment, made_up).specs()}
    assert schedules == {("s1", 100, (50, 80)), ("s1+s2", 25, (12, 20))}


def test_longer_corrupted_runs_keep_the_milestones_and_the_clean_networks(store):
    play(bound(store, epochs=100, milestones=[0.5, 80, 200]), made_up)
    longer = bound(store, epochs=100, milestones=[0.5, 80, 200], corrupted_epochs_share=2.5)
    assert {run.subset for run in longer.missing()} == {"s1+s2"}
    schedules = {(run.subset, run.epochs, run.milestones) for run in play(longer, made_up).specs()}
    assert schedules == {("s1", 100, (50, 80)), ("s1+s2", 250, (50, 80, 200))}


def test_measured_delta2_replaces_the_assumed_one(store):
    delta2 = Delta2([settings(train_size=1000, splits=2, guesses=[0.1, 0.15])], store)
    play(delta2, lambda run: made_up(run, 4 if (run.split, run.random_labels) == (0, 100) else 3))
    experiment = bound(store, guesses=[0.1, 0.3])
    experiment.delta2 = delta2
    cells = play(experiment, lambda run: made_up(run, 2)).cells
    assert cells[["alpha", "delta2"]].to_numpy().tolist() == [[0.5, 0.5], [1, 0]]
    assert cells["complete"][0] == pytest.approx(1 + 0.15 + 0.5 + 0.96032, abs=1e-5)


def test_delta2_is_called_empty_where_no_network_separates(store):
    delta2 = Delta2([settings(train_size=1000, splits=2, guesses=[0.05, 0.1, 0.15])], store)
    play(delta2, lambda run: made_up(run, 3 if run.random_labels == 50 else None))
    assert delta2.estimates["decided"].tolist() == [True, False]


def test_differences_list_only_what_differs(store):
    ours, papers = Sweep([settings(epochs=100)], store), Sweep([settings()], store)
    assert differences(ours, papers).to_numpy().tolist() == [
        ["epochs", "100", "500"],
        ["milestones", "60", "60, 120, 160"],
    ]
    assert differences(papers, papers).empty


def test_corrupted_networks_can_be_measured_more_often_than_clean_ones(tmp_path):
    values = settings(epochs=60, corrupted_measure_every=20, guesses=[0.1], splits=1, corruptions=1)
    specs = play(Bound([values], Store(tmp_path, None)), made_up).specs()
    assert {(each.subset, tuple(each.measured_epochs)) for each in specs} == {("s1", (60,)), ("s1+s2", (20, 40, 60))}


def test_an_attempts_curve_leaves_out_the_extra_block(store):
    experiment = bound(store, reading="both", splits=1, attempts=1, epochs=4, corrupted_measure_every=2)
    play(experiment, lambda run: made_up(run, 3 if run.subset == "s1" else run.depth))
    assert experiment.attempt_curves[["reading", "epoch", "ncc_train_error"]].to_numpy().tolist() == [
        ["top-layer", 2, 0],
        ["top-layer", 4, 0],
        ["extra-block", 2, 0.2],
        ["extra-block", 4, 0.2],
    ]


def test_panels_are_named_by_what_differs(store):
    entries = [settings(train_size=100, depths=[2, 3], epochs=5), settings(train_size=100, depths=[3, 4], epochs=2)]
    sweep = play(Sweep(entries, store), made_up)
    titles = plots.titles(sweep.final_layers).str.replace("\N{NO-BREAK SPACE}", " ")
    assert titles.unique().tolist() == ["5 epochs, L = 2", "5 epochs, L = 3", "2 epochs, L = 3", "2 epochs, L = 4"]


def test_a_network_has_one_colour_in_every_setting_and_each_line_a_look_of_its_own(store):
    def looks(depths, epochs):
        sweep = play(Sweep([settings(depths=depths, epochs=each) for each in epochs], store), made_up)
        (ax,) = plots.by_layer(sweep.final_layers, ["ncc_test_error"], "viridis").axes
        colours, _ = pd.factorize(pd.Series([line.get_color() for line in ax.lines]))
        return colours.tolist(), [line.get_linestyle() for line in ax.lines]

    assert looks([2, 3], [2, 4]) == ([0, 1, 0, 1], ["-", "-", "--", "--"])
    assert looks([2], [2, 4]) == ([0, 1], ["-", "-"])
    assert looks([2, 3], [2, 4, 6, 8]) == ([*range(8)], ["-"] * 8)


def test_panels_of_two_families_leave_out_their_one_data_set(store):
    sweep = play(Sweep([settings(width=width, depths=[2]) for width in (8, 16)], store), made_up)
    titles = plots.titles(sweep.final_layers).str.replace("\N{NO-BREAK SPACE}", " ")
    assert titles.unique().tolist() == ["MLP-2-8, L = 2", "MLP-2-16, L = 2"]


def test_a_setting_is_labelled_by_what_was_varied_and_not_by_what_follows_from_it(store):
    entries = [settings(optimizer=name, epsilon=epsilon) for name in ("sgd", "adam") for epsilon in (0.01, 0.02)]
    assert [each.label.partition("-8, ")[2] for each in Sweep(entries, store).settings] == [
        f"optimizer {name}, ε = {epsilon}" for name in ("sgd", "adam") for epsilon in (0.01, 0.02)
    ]


def test_a_network_that_does_not_fit_its_random_labels_says_so_and_counts(store):
    sweep = play(Sweep([settings(noise_levels=[0, 0.5])], store), lambda run: made_up(run, train_error=0.3))
    assert sweep.runs[["status", "counts"]].to_numpy().tolist() == [["did not fit", False], ["did not fit", True]]


def test_curves_that_differ_little_still_fill_their_axis():
    _, (ax,) = plots.panels(1, 1, 2, 2)
    plots.log_axis(ax, 0.84, 0.88)
    assert 0.835 < ax.get_ylim()[0] < 0.84 < 0.88 < ax.get_ylim()[1] < 0.885


def test_a_name_means_the_same_in_every_frame_and_a_searched_witness_is_shown_first(store):
    def outcome(run):
        return made_up(run, 3 if run.subset == "s1" or run.is_search or run.split else None)

    experiment = play(bound(store, search_epochs=1), outcome)
    (cell,) = experiment.cells.to_dict("records")
    assert (cell["F0"], cell["F"], cell["tabulated"], cell["bound"]) == (0.5, 1, 0.6, 1.1)
    assert experiment.trials[["indicator", "keys"]].equals(experiment.witnessed[["indicator", "keys"]])
    store.add(made_up(search := experiment.settings[0].search(2, 0.1, split=1, corruption=0)))
    again = bound(Store(store.root, None), search_epochs=1)
    assert again.witnessed["witness"].tolist()[1] == search.key


def test_a_cell_with_a_witness_has_its_bound_without_a_search(store):
    def outcome(run):
        return made_up(run, 3 if run.random_labels <= 100 * (1 + run.split) else None)

    cells = play(bound(store, guesses=[0.1, 0.2, 0.3]), outcome).cells
    assert [as_text(each) for each in linked(cells, "here")["bound"]] == ["1.1", "≥ 0.7", ""]


def test_a_search_has_a_column_for_each_setting_that_affects_it(store):
    searches = play(Searches([settings(train_size=1000, guesses=[0.1], search_epochs=1)], store), made_up).searches
    assert searches.loc[0, ["architecture", "width", "train_size", "epsilon"]].tolist() == ["mlp", 8, 1000, 0.005]
