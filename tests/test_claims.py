"""Every claim as the notebooks reach it: from made-up records at the paper's settings to a verdict and an answer."""

import math
import re
from functools import partial
from itertools import combinations, product
from pathlib import Path
from types import SimpleNamespace

import nbformat
import numpy as np
import pandas as pd
import pytest
from helpers import made_up, play

from effdepth.bounds.norms import NAMES as NORMS
from effdepth.claims.answers import answers
from effdepth.claims.layers import depth_independent
from effdepth.claims.verdicts import claims, judge
from effdepth.experiments.catalogue import NOTEBOOKS
from effdepth.experiments.frames import NUMBERS
from effdepth.experiments.parameters.sets import ParameterSet
from effdepth.experiments.profiles import Profile
from effdepth.experiments.published import printed
from effdepth.store.record import Layers, pack_mistakes
from effdepth.store.runs import Store


class Silent:
    """An article that shows nothing, and keeps the verdicts."""

    def __init__(self, experiment):
        self.experiment, self.verdicts = lambda: experiment, []
        self.table = self.other = lambda *_, **__: None

    def judge(self, frame, rule, by=("setting",)):
        self.verdicts.append(judge(frame, rule, by, self.experiment().runs))


class InMemory(Store):
    def add(self, record):
        self._known[record.key] = record


def record(run, depth=3, test_error=0.0075, train_error=0, cdnv=1, since=lambda layer: 0, **ending):
    """Layers from `depth` on separate, each from the epoch `since(layer)`."""
    if run.is_search:
        return made_up(run, depth)
    fields = made_up(run.but(keep_mistakes=False), depth, test_error).model_dump()
    for each in fields["history"]:
        errors = enumerate(each["layers"]["ncc_train_error"], 1)
        each["train_error"] = train_error
        each["layers"]["ncc_train_error"] = [error if each["epoch"] >= since(n) else 0.2 for n, error in errors]
        each["layers"]["cdnv_train"] = [cdnv] * run.depth
    fields["ending"] |= {"points": dict.fromkeys(["output", "before-norm"], each["layers"])} | ending
    return type(made_up(run, diverged=True)).model_validate(fields | {"key": run.key, "spec": run})


def verdicts(notebook_id, outcome, edit=("", ""), **values):
    """The notebook's own imports, derivations and rules, on made-up records."""
    store, notebook = InMemory(Path("store"), packaged=None), NOTEBOOKS[notebook_id]
    experiment = Profile.find("paper").experiment(notebook, store, [ParameterSet.of(values, "the test")])
    names, cells = {"article": Silent(play(experiment, outcome))}, nbformat.read(notebook.source, 4).cells
    exec(re.sub(r"article = Article.*", "", cells[2].source), names)
    for cell in cells:
        if {"result", "derivation", "rule", "verdicts"} & set(cell.metadata.get("tags", ())):
            exec(cell.source.replace(*edit), names)
    return pd.concat(names["article"].verdicts)


def on_mnist(notebook_id, outcome, depths=(10,), guesses=(0.05, 0.075, 0.1), **values):
    setting = {"dataset": "mnist", "architecture": "conv", "width": 50, "depths": depths, "guesses": guesses}
    values = {"seeds": 2, "reading": "top-layer", "search_epochs": 0} | values
    return verdicts(notebook_id, outcome, settings=[setting], **values)


def ones(*counts, guesses=(0.05, 0.075, 0.1), **clean):
    """At each guess, that many of the 15 trials separate."""

    def outcome(run):
        if run.subset == "s1":
            return record(run, **clean)
        count = counts[guesses.index(round(run.random_labels / run.train_size, 3))]
        return record(run, 1 if 3 * run.split + run.corruption < count else None)

    return outcome


def only_searches(run):
    return record(run, 3 if run.subset == "s1" or run.is_search else None)


def by_depth(depth_of, **options):
    return lambda run: record(run, depth_of(run.depth), **options)


def by_noise(depth_of):
    return lambda run: record(run, depth_of(run.random_labels / run.train_size))


def norms(logs_of):
    return lambda run: record(run, log10_bounds=dict(zip(NORMS, logs_of(run), strict=True)))


def mistakes(probabilities):
    def outcome(run):
        wrong = np.random.default_rng(run.seed).random(4000) < np.resize(probabilities, 4000)
        return record(run, test_error=wrong.mean(), test_images=4000, mistakes=pack_mistakes(wrong))

    return outcome


def out_of_order(*splits):
    """At each level but the last, that many splits are deeper than at the next."""

    def outcome(run):
        level = [0.01, 0.05, 0.1, 0.15, 0.2].index(round(run.random_labels / run.train_size, 2))
        return record(run, 9 - level if level < 4 and run.split < splits[level] else 2)

    return outcome


PRINTED_NORMS = np.log10(printed("table1").loc[0, list(NORMS)].astype(float).to_numpy())
fig01 = partial(verdicts, "fig01", seeds=1, measure_every=50, measure_last=1)
fig03 = partial(verdicts, "fig03", seeds=1, measure_every=0)
fig04 = partial(on_mnist, "fig04", seeds=30)
fig14 = partial(verdicts, "fig14", seeds=1, measure_every=0)
table1 = partial(on_mnist, "table1", depths=(10, 12), guesses=(0.1,))
table2, table3 = partial(on_mnist, "table2"), partial(on_mnist, "table3", depths=(15,))
delta2 = partial(verdicts, "delta2")
AT_THREE, AT_THE_TOP = by_depth(lambda depth: 3), by_depth(lambda depth: depth)
AS_PRINTED = ones(15, 6, 0)
NOISE_DEEPENS, NOISE_HELPS = (
    by_noise(lambda noise: 5 + round(6 * noise + 0.1)),
    by_noise(lambda noise: 6 - round(4 * noise)),
)
PRINTED_DELTA2 = [round(10 * each) for each in printed("delta2")["delta2"]]

# For each claim: where it is decided, records under which it holds, and records under which it fails.
CASES = {
    "shallow-separation": (fig01, by_depth(lambda depth: depth - 2), by_depth(lambda depth: depth - 1)),
    "minimal-depth": (fig01, AT_THREE, AT_THE_TOP),
    "layers-agree": (fig01, AT_THREE, by_depth(lambda depth: 3 if depth < 20 else 4)),
    "separate-together": (
        fig01,
        partial(record, since=lambda layer: 100 if layer > 8 else 150),
        partial(record, since=lambda layer: 100 if layer > 8 else 200),
    ),
    "layer-eight": (fig01, by_depth(lambda depth: 8), by_depth(lambda depth: 9)),
    "depth-independent": (
        fig01,
        by_depth(lambda depth: 3 + (depth > 12)),
        by_depth(lambda depth: 3 + 2 * (depth > 12)),
    ),
    "deeper-collapses": (fig14, lambda run: record(run, cdnv=1 / run.depth), record),
    "noise-deepens": (fig03, NOISE_DEEPENS, NOISE_HELPS),
    "noise-blurs": (fig03, NOISE_DEEPENS, NOISE_HELPS),
    "layer-six": (fig03, NOISE_DEEPENS, AT_THREE),
    "test-errors": (table2, ones(0, 0, 0, test_error=0.0092), ones(0, 0, 0, test_error=0.0094)),
    "bound-values": (table2, ones(12, 9, 3), ones(0, 6, 0)),
    "sgd-finds-a-witness": (partial(table2, search_epochs=9), ones(15, 15, 0), only_searches),
    "bound-valid": (table2, ones(15, 6, 0, test_error=0.09), ones(15, 0, 0, test_error=0.09)),
    "first-term-falls": (table2, ones(14, 15, 0), ones(13, 15, 0)),
    "bound-flat": (
        table1,
        ones(0, 0, 0),
        lambda run: record(run, run.depth - 7 if run.subset == "s1" else 4),  # only the deeper one leaves room
    ),
    "norms-vacuous": (table1, norms(lambda run: [0.1] * 5), norms(lambda run: [9, 9, 9, 9, -0.1])),
    "norms-grow": (table1, norms(lambda run: [run.depth] * 5), norms(lambda run: [run.depth] * 4 + [run.depth / 10])),
    "norm-values": (
        partial(table1, depths=(10,)),
        norms(lambda run: PRINTED_NORMS + 1.79),
        norms(lambda run: PRINTED_NORMS - 2.21),
    ),
    "errors-constant": (partial(table1, seeds=3), record, lambda run: record(run, test_error=0.01 + 0.005 * run.seed)),
    "mistakes-uniform": (fig04, mistakes([0.1]), mistakes([0.05, 0.15])),
    # Variance over mean is then 0.51, and 0.02. In the second, deviation over mean is near the printed value.
    "variation-values": (fig04, mistakes([0.57] + [0] * 9), mistakes([0.048, 0.152])),
    "delta2-small": (delta2, out_of_order(1, 1, 1, 1), out_of_order(0, 2, 0, 0)),
    "delta2-values": (delta2, out_of_order(*PRINTED_DELTA2), out_of_order(10, 10, 10, 10)),
    "proof-step": (table2, AS_PRINTED, ones(15, 6, 0, proof_step_errors=[0.0053] * 10)),
}


# More search can only raise F, so these can fail or be undecided, and never hold.
SEARCHED2, SEARCHED3 = partial(table2, search_epochs=9), partial(table3, search_epochs=9)
ONE_SIDED = {
    "bound-non-vacuous": (SEARCHED2, ones(15, 15, 11), ones(15, 15, 12)),
    "bound-complete": (SEARCHED2, ones(15, 15, 1), ones(15, 15, 2)),
    "beats-earlier": (SEARCHED3, ones(15, 15, 1), ones(15, 15, 2)),
}


def first(found, claim):
    return next(found[found["claim"] == claim].itertuples())


def test_every_claim_has_a_case():
    assert {*CASES, *ONE_SIDED, "proposition-three"} == set(claims())


@pytest.mark.parametrize("claim", [*CASES, *ONE_SIDED])
def test_each_claim_can_hold_where_it_may_and_can_fail(claim):
    decide, *records = (CASES | ONE_SIDED)[claim]
    found = [first(decide(each), claim) for each in records]
    best = "holds" if claim in CASES else "undecided"
    assert [(each.outcome, each.grade) for each in found] == [(best, "paper"), ("fails", "paper")], found


@pytest.mark.parametrize("claim", ONE_SIDED)
def test_witnesses_decide_the_bound_where_sgd_finds_none(claim):
    found = first(ONE_SIDED[claim][0](only_searches), claim)
    assert (found.outcome, found.number > 1) == ("fails", True)


def test_a_trial_whose_attempts_all_died_says_nothing_of_sgd():
    def outcome(run):
        made = ones(15, 15, 0)(run)
        return made if run.subset == "s1" or run.split else record(run, 3, train_error=0.9)

    assert first(SEARCHED2(outcome), "sgd-finds-a-witness").number == 1


def test_the_counter_example_refutes_proposition_three_only_with_its_contrived_learner():
    honest = ("x[:, 0], -x[:, 0])", "x[:, 0], x[:, 0])")
    found = [first(verdicts("theory", record, edit), "proposition-three") for edit in (("", ""), honest)]
    assert [(each.outcome, each.threshold) for each in found] == [("fails", 1), ("undecided", 0)]
    assert found[0].number == pytest.approx(0.075, abs=1e-6)


@pytest.fixture
def theory():
    names, cells = (
        {"article": Silent(None)},
        [cell.source for cell in nbformat.read(NOTEBOOKS["theory"].source, 4).cells],
    )
    examples = [cell for cell in cells if re.search("def (learn|exact_terms|second_terms)", cell)]
    exec("\n".join([cells[2].partition("article = ")[0], *examples]), names)
    return SimpleNamespace(**names)


def test_the_first_counter_example_has_the_terms_of_binomial_tails(theory):
    def tail(counts):
        return sum(math.comb(100, count) for count in counts) / 2**100

    found = theory.example[["first term", "δ²"]].to_numpy().ravel()
    assert found == pytest.approx([tail(range(21)), tail(range(76, 101)), 0, 0], rel=1e-9, abs=0)


@pytest.mark.parametrize("wrong", [21, 100, 1999])
def test_its_wrong_labels_are_its_errors_and_a_layer_mends_one(theory, wrong):
    points = np.vstack([theory.first, theory.second])
    labels = points[:, 0].copy()
    labels[-wrong:] *= -1
    assert theory.ncc_errors(points, labels) == wrong
    points[len(points) + 1 - theory.minimal_depth(wrong) :, 0] *= -1
    assert theory.ncc_errors(points, labels) == 20


def test_the_second_counter_example_agrees_with_sampled_corruptions(theory):
    def sampled_depth(counts):
        return 1 + min(len(some) for some in mended if counts.sum() - counts[list(some)].sum() <= 15)

    mended = [some for size in range(4) for some in combinations(range(3), size)]
    draws = np.random.default_rng(0).multivariate_hypergeometric([500] * 3, 56, 2000)
    found = theory.second_example
    assert found["heavier depth"] == pytest.approx(np.mean([*map(sampled_depth, draws)]), abs=0.03)
    assert found[["bound", "test error", "δ¹", "δ²"]].tolist() == pytest.approx([0.04, 1 / 3, 0, 0], abs=2e-4)


def test_delta2_is_large_where_both_noises_nearly_always_need_the_same_depth(theory):
    assert theory.second_terms(m=1500, guess=0.05)["δ²"] > 0.9


@pytest.mark.parametrize(
    ("claim", "decide"),
    [
        ("minimal-depth", lambda: fig01(AT_THE_TOP, depths=[3, 5, 8, 12])),
        ("shallow-separation", lambda: fig01(AT_THE_TOP, depths=[3, 5, 8, 11])),
        ("bound-valid", lambda: table2(AS_PRINTED)),  # every p is above the error
        (
            "bound-values",
            lambda: table2(ones(0, 0, 0), guesses=[0.075], splits=1),
        ),  # one split's interval is too wide to tell
        ("bound-values", lambda: table2(ones(0, 0, 0), attempts=1)),  # more attempts could raise it
        ("bound-non-vacuous", lambda: table2(ones(0, 0, 0, depth=None))),
        ("bound-non-vacuous", lambda: table2(ones(15, 15, 15), guesses=[0.05])),  # another printed p might do
        ("bound-complete", lambda: SEARCHED2(only_searches, splits=2)),  # the sampling term alone is 0.96
        ("first-term-falls", lambda: table2(ones(0, 0, 0))),
        ("first-term-falls", lambda: table2(AS_PRINTED, splits=4, corruptions=1)),
        ("norm-values", lambda: table1(norms(lambda run: PRINTED_NORMS + 1.81), depths=(10,), guesses=())),
        ("norm-values", lambda: table1(norms(lambda run: PRINTED_NORMS - 2.19), depths=(10,), guesses=())),
        ("errors-constant", lambda: table1(record, splits=1)),
        ("errors-constant", lambda: table1(lambda run: record(run, test_error=0.01 + 0.01 * run.split))),
        ("variation-values", lambda: fig04(mistakes([0.1]), seeds=1)),
        ("delta2-small", lambda: delta2(partial(record, depth=None))),
        ("separate-together", lambda: fig01(record, measure_every=100)),
        (
            "noise-deepens",
            lambda: fig03(lambda run: record(run, None, train_error=0.9) if run.random_labels else record(run)),
        ),
    ],
)
def test_a_rule_that_the_runs_cannot_decide_is_undecided(claim, decide):
    assert first(decide(), claim).outcome == "undecided"


def test_a_network_that_did_not_fit_is_left_out_and_counted():
    found = first(
        fig01(lambda run: record(run, None, train_error=0.3) if run.depth == 20 else record(run)), "layers-agree"
    )
    assert (found.outcome, found.runs, found.repeats) == ("holds", 6, "5 depths, the authors' code, one seed")
    assert "1 run of CONV-20-400" in found.note


@pytest.mark.parametrize(
    ("values", "grade"),
    [
        ({"epochs": 220}, "shortened"),
        ({"epochs": 219}, "stand-in"),
        ({"recipe": "text", "epochs": 200}, "shortened"),
        ({"recipe": "text", "epochs": 199}, "stand-in"),
        ({"recipe": "text", "augmentation": "none"}, "stand-in"),
        ({"augmentation": "none"}, "paper"),
        ({"width": 399}, "stand-in"),
        ({"recipe": "text"}, "paper"),
        ({"decay": 0.1}, "stand-in"),
        ({"epsilon": 0.02}, "paper"),
    ],
)
def test_grades(values, grade):
    found = fig01(record, **values)
    assert set(found["grade"]) == {grade}
    assert (first(found, "layer-eight").outcome == "not run") == (grade == "stand-in")


@pytest.mark.parametrize(("recipe", "grade"), [("code", "paper"), ("text", "stand-in")])
def test_a_plain_network_fills_a_residual_ones_cell_only_by_the_codes_recipe(recipe, grade):
    cell = {"dataset": "cifar10", "architecture": "conv", "width": 50, "depths": [10], "guesses": [0.4]}
    found = verdicts("table2", record, settings=[cell], recipe=recipe, splits=1, seeds=1, reading="top-layer")
    assert (set(found["grade"]), first(found, "bound-values").outcome == "not run") == ({grade}, grade == "stand-in")


@pytest.mark.parametrize(("seeds", "repeats"), [(1, "one seed"), (2, "2 seeds, holds for 2 of them")])
def test_a_seed_that_replaces_a_dead_one_is_no_further_repeat(seeds, repeats):
    def outcome(run):
        if (run.depth, run.seed) == (15, 0):
            return record(run, None, train_error=0.9)
        return norms(lambda run: [run.depth] * 5)(run)

    found = table1(outcome, depths=(10, 12, 15), seeds=seeds, splits=1, guesses=())
    assert first(found, "norms-grow").repeats == f"3 depths, {repeats}"


def test_a_cell_that_two_tables_print_counts_once():
    one, two = (each(AS_PRINTED).query("claim == 'bound-values'") for each in (partial(table1, depths=(10,)), table2))
    assert one["basis"].tolist() == two["basis"].tolist()[2:]
    assert two["basis"].is_unique


@pytest.mark.parametrize(
    ("given", "answer"),
    [
        ([("holds", "paper"), ("fails", "stand-in"), ("undecided", "shortened")], "holds"),
        ([("holds", "paper"), ("fails", "shortened")], "mixed"),
        ([("undecided", "paper"), ("holds", "stand-in")], "undecided"),
        ([("fails", "stand-in")], "not run"),
    ],
)
def test_one_answer_in_which_stand_ins_never_vote(given, answer):
    shared = {
        "claim": "shallow-separation",
        "subject": "",
        "repeats": "",
        "number": np.nan,
        "note": "",
        "notebook": "fig01",
    }
    rows = pd.DataFrame(given, columns=["outcome", "grade"]).assign(basis=range(len(given)), **shared)
    assert answers(rows)["answer"].tolist() == [answer] + ["not run"] * 28


@pytest.mark.parametrize(("gap", "outcome"), [(1, "holds"), (2, "fails")])
def test_table_ones_clean_networks_judge_whether_the_depth_is_independent(gap, outcome):
    found = table1(by_depth(lambda depth: 3 + gap * (depth > 10)), guesses=())
    assert found.query("claim == 'depth-independent'")["outcome"].tolist() == [outcome] * 2


def test_noise_that_prevents_separation_is_told_from_noise_that_delays_it():
    found = [
        first(fig03(each), "noise-deepens") for each in (by_noise(lambda noise: None if noise else 3), NOISE_DEEPENS)
    ]
    assert [(each.outcome, "prevented" in each.note) for each in found] == [("holds", True), ("holds", False)]


def test_sgd_is_judged_for_each_recipe_beside_the_printed_shares():
    def outcome(run):
        return record(run) if run.decay == 0.2 else only_searches(run)

    found = table2(outcome, search_epochs=9, grid={"recipe": ["text", "code"]}).query("claim == 'sgd-finds-a-witness'")
    assert found["outcome"].tolist() == ["fails", "holds"]
    assert all("0 at p = 0.1" in note for note in found["note"])


@pytest.mark.parametrize(("augmentation", "outcome"), [("small-turn", "fails"), ("none", "undecided")])
def test_the_test_error_counts_without_a_fit_but_not_for_a_recipe_chosen_by_it(augmentation, outcome):
    cell = {"dataset": "cifar10", "architecture": "convres", "width": 50, "depths": [10], "recipe": "code"}
    unfitted = partial(record, test_error=0.2, train_error=0.1)
    found = verdicts("table2", unfitted, settings=[cell], augmentation=augmentation, splits=1, guesses=[0.4])
    assert first(found, "test-errors").outcome == outcome


@pytest.mark.parametrize(("dip", "outcome"), [(0.2, "holds"), (0.21, "fails")])
def test_a_norm_bound_may_dip_by_the_spread_between_splits(dip, outcome):
    logs = {10: 3, 12: 3 - dip, 15: 4}
    found = table1(norms(lambda run: [logs[run.depth]] * 5), depths=(10, 12, 15), guesses=())
    assert first(found, "norms-grow").outcome == outcome


def test_networks_of_different_splits_can_show_that_the_errors_are_constant():
    assert first(table1(record, seeds=1), "errors-constant").outcome == "holds"


def unstable(*seeds):
    """These seeds of the deepest network separate only at its top, and hardly collapse."""

    def outcome(run):
        is_unstable = run.depth == 20 and run.seed in seeds
        return record(run, 20 if is_unstable else 3, cdnv=9 if is_unstable else 1 / run.depth)

    return outcome


@pytest.mark.parametrize(("seeds", "outcome", "alone"), [((0,), "holds", 2), ((0, 2), "fails", 1)])
def test_two_sound_seeds_outvote_an_unstable_one_and_not_the_other_way(seeds, outcome, alone):
    found = pd.concat([each(unstable(*seeds), seeds=3) for each in (fig01, fig14)])
    assert found[["outcome"]].drop_duplicates().to_numpy().tolist() == [[outcome]]
    assert found["repeats"].str.endswith(f"3 seeds, holds for {alone} of them").all()


@pytest.mark.parametrize(("seeds", "outcome"), [((0,), "holds"), ((0, 1), "fails")])
def test_the_noise_rules_take_the_median_too(seeds, outcome):
    def made(run):
        return record(run, 1) if run.random_labels == 37_500 and run.seed in seeds else NOISE_DEEPENS(run)

    assert set(fig03(made, seeds=3)["outcome"]) == {outcome}


def test_seeds_that_are_added_to_the_deciding_network_join_its_verdict():
    doubted = first(fig01(unstable(0)), "minimal-depth")
    assert (doubted.outcome, "it holds without CONV-20-400." in doubted.note) == ("fails", True)
    found = fig01(unstable(0), settings=[{}, {"depths": [20], "seeds": 3}]).query("claim == 'minimal-depth'")
    assert found[["subject", "outcome", "runs"]].to_numpy().tolist() == [[doubted.subject, "holds", 8]]
    assert found["repeats"].item().endswith("1 to 3 seeds, holds for 2 of them")


def test_seeds_of_another_training_are_not_pooled():
    found = fig01(record, settings=[{}, {"depths": [20], "first_seed": 1, "epochs": 220}])
    assert len(found.query("claim == 'minimal-depth'")) == 2


def test_the_span_of_a_layer_is_given_at_the_other_probe_point_too():
    def outcome(run):
        points = {"before-norm": record(run), "output": record(run, 3 + (run.depth == 20))}
        return record(run, points={name: each.history[-1].layers for name, each in points.items()})

    found = first(fig01(outcome), "layers-agree")
    assert (found.outcome, found.number, found.note) == ("holds", 0, "At the other probe point it is 0.2.")


@pytest.mark.parametrize(
    ("error", "note"), [(0.015, "It holds from ε = 0.02 on."), (0.2, "It also fails at ε = 0.05.")]
)
def test_a_depth_that_depends_on_l_says_from_which_tolerance_it_does_not(error, note):
    layers = [{"depth": depth, "layer": layer} for depth in (8, 12) for layer in range(1, depth + 1)]
    final = pd.DataFrame(layers).assign(setting="", noise=0, probe_point="output", dead=False, counts=True)
    final = final.reindex(columns=[*final, *Layers.model_fields, *NUMBERS, "seed"]).assign(key=final["depth"])
    final["ncc_train_error"] = error * ((final["depth"] == 12) & (final["layer"] < 3))
    found = depth_independent(final)
    assert (found.outcome, found.note) == ("fails", note)


# With random labels, a network that did not fit still counts.
@pytest.mark.parametrize(("decide", "train_error"), [(fig03, 0.9), *product([fig01, fig14, table1], [0.9, 0.3])])
def test_several_seeds_of_which_none_counts_decide_no_claim_on_layers(decide, train_error):
    found = decide(partial(record, depth=None, train_error=train_error), seeds=2, retries=1)
    assert set(found.query("claim != 'test-errors'")["outcome"]) == {"undecided"}  # that rule takes unfitted ones too
