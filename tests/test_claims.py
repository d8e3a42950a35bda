"""Every claim as the notebooks reach it: from made-up records at the paper's settings to a verdict and an answer."""

from functools import partial
from pathlib import Path

import numpy as np
import pytest
from effdepth.claims.register import CLAIMS
from helpers import made_up, play

from effdepth.bounds.norms import NAMES as NORMS
from effdepth.claims.answers import answers
from effdepth.claims.verdicts import Verdict, judge
from effdepth.experiments.catalogue import NOTEBOOKS
from effdepth.experiments.parameters.sets import ParameterSet
from effdepth.experiments.profiles import Profile, paper_experiment
from effdepth.experiments.published import printed_rows
from effdepth.store.record import pack_mistakes
from effdepth.store.runs import Store


class InMemory(Store):
    def add(self, record):
        self._known[record.key] = record


def record(run, depth=3, test_error=0.0075, train_error=0, cdnv=1, since=lambda layer: 0, **ending):
    """Layers from `depth` on separate, each from the epoch `since(layer)`."""
    fields = made_up(run.but(keep_mistakes=False), depth, test_error).model_dump()
    for each in fields["history"]:
        errors = enumerate(each["layers"]["ncc_train_error"], 1)
        each["train_error"] = train_error
        each["layers"]["ncc_train_error"] = [error if each["epoch"] >= since(n) else 0.2 for n, error in errors]
        each["layers"]["cdnv_train"] = [cdnv] * run.depth
    fields["ending"] |= {"points": dict.fromkeys(["output", "before-norm"], each["layers"])} | ending
    return type(made_up(run, diverged=True)).model_validate(fields | {"key": run.key, "spec": run})


def verdicts(notebook_id, outcome, **values):
    store, notebook = InMemory(Path("store"), packaged=None), NOTEBOOKS[notebook_id]
    experiment = Profile.find("paper").experiment(notebook, store, [ParameterSet.of(values, "the test")])
    return judge(notebook_id, play(experiment, outcome), paper_experiment(notebook, store))


def on_mnist(notebook_id, outcome, depths=(10,), guesses=(0.05, 0.075, 0.1), **values):
    setting = {"dataset": "mnist", "architecture": "conv", "width": 50, "depths": depths, "guesses": guesses}
    values = {"seeds": 2, "attempts": 1, "reading": "top-layer"} | values
    return verdicts(notebook_id, outcome, settings=[setting], **values)


def ones(*counts, guesses=(0.05, 0.075, 0.1), **clean):
    """At each guess, that many of the 15 trials separate."""

    def outcome(run):
        if run.subset == "s1":
            return record(run, **clean)
        count = counts[guesses.index(round(run.random_labels / run.train_size, 3))]
        return record(run, 1 if 3 * run.split + run.corruption < count else None)

    return outcome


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


PRINTED_NORMS = np.log10(printed_rows("table1").loc[0, list(NORMS)].astype(float).to_numpy())
fig01 = partial(verdicts, "fig01", seeds=1, measure_every=50)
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
PRINTED_DELTA2 = [round(10 * each) for each in printed_rows("delta2")["delta2"]]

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
    "bound-valid": (table2, ones(15, 6, 0, test_error=0.09), ones(15, 0, 0, test_error=0.09)),
    "bound-non-vacuous": (table2, AS_PRINTED, ones(15, 15, 12)),
    "bound-complete": (table2, ones(15, 15, 1), ones(15, 15, 2)),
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
        norms(lambda run: PRINTED_NORMS + 1.9),
        norms(lambda run: PRINTED_NORMS - 2.1),
    ),
    "beats-earlier": (table3, ones(15, 15, 1), ones(15, 15, 2)),
    "errors-constant": (table1, record, lambda run: record(run, test_error=0.01 + 0.005 * run.seed)),
    "mistakes-uniform": (fig04, mistakes([0.1]), mistakes([0.05, 0.15])),
    # Deviation over mean is then 0.52 and 0.8.
    "variation-values": (fig04, mistakes([0.048, 0.152]), mistakes([0.02, 0.18])),
    "delta2-small": (delta2, out_of_order(1, 1, 1, 1), out_of_order(0, 2, 0, 0)),
    "delta2-values": (delta2, out_of_order(*PRINTED_DELTA2), out_of_order(10, 10, 10, 10)),
    "proof-step": (table2, AS_PRINTED, ones(15, 6, 0, proof_step_errors=[0.0053] * 10)),
}


def first(found, claim):
    return next(each for each in found if each.claim == claim)


@pytest.mark.parametrize("claim", [each.id for each in CLAIMS])
def test_each_claim_can_hold_and_can_fail(claim):
    decide, *records = CASES[claim]
    found = [first(decide(each), claim) for each in records]
    assert [(each.outcome, each.grade) for each in found] == [("holds", "paper"), ("fails", "paper")], found


@pytest.mark.parametrize(
    ("claim", "decide"),
    [
        ("minimal-depth", lambda: fig01(AT_THE_TOP, depths=[3, 5, 8, 12])),
        ("bound-valid", lambda: table2(AS_PRINTED)),  # every p is above the error
        ("bound-values", lambda: table2(ones(15, 0, 0), splits=1)),  # one split's interval is too wide to tell
        ("bound-non-vacuous", lambda: table2(ones(0, 0, 0, depth=None))),
        ("delta2-small", lambda: delta2(partial(record, depth=None))),
        ("separate-together", lambda: fig01(record, measure_every=100)),
    ],
)
def test_a_rule_that_can_come_out_only_one_way_decides_nothing(claim, decide):
    assert first(decide(), claim).outcome == "undecided"


def test_a_network_that_did_not_fit_is_left_out_and_counted():
    found = first(
        fig01(lambda run: record(run, None, train_error=0.3) if run.depth == 20 else record(run)), "layers-agree"
    )
    assert found.outcome == "holds"
    assert "not fitted: 1 run of CONV-20-400" in found.evidence


def test_where_no_network_fits_that_is_the_reason_given():
    for found in fig01(lambda run: record(run, None, train_error=0.2 + run.depth / 100)):
        assert (found.outcome, found.repeats) == ("undecided", "6 depths, one seed")
        assert found.deciding == "No network fits. The least train error is 23.0%, against at most 1%."


@pytest.mark.parametrize(
    ("values", "grade"),
    [
        ({"epochs": 200}, "shortened"),
        ({"epochs": 199}, "stand-in"),
        ({"width": 399}, "stand-in"),
        ({"recipe": "code"}, "stand-in"),
    ],
)
def test_grades(values, grade):
    found = fig01(record, **values)
    assert {each.grade for each in found} == {grade}
    assert (first(found, "layer-eight").outcome == "not run") == (grade == "stand-in")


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
    shared = {"claim": CLAIMS[0].id, "scale": "reduced", "evidence": "", "notebook": "fig01"}
    found = answers(
        [Verdict(outcome=outcome, grade=grade, basis=str(n), **shared) for n, (outcome, grade) in enumerate(given)]
    )
    assert [each.answer for each in found] == [answer] + ["not run"] * 26
