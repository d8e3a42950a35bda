"""Every claim: what it says, where it is shown, and which rule decides it."""

from collections.abc import Callable
from dataclasses import dataclass

from effdepth.claims import bounds, layers
from effdepth.claims.cases import Case, Scope
from effdepth.claims.ruling import Ruling
from effdepth.published import original_of, printed_rows, published


@dataclass(frozen=True)
class Claim:
    id: str
    statement: str
    test: str
    notebooks: tuple[str, ...]
    decide: Callable[[Case, str], Ruling]  # takes a case, and the id of the notebook that it comes from
    scope: Scope = "family"
    paper_scale_only: bool = False  # it concerns one network or one number, so it is never compared otherwise
    variant: str = ""


def _figures(*numbers: int) -> tuple[str, ...]:
    return tuple(f"fig{number:02}" for number in numbers)


def _beats_earlier(case: Case, _: str) -> Ruling:
    quoted = printed_rows("earlier_bounds")
    if (earlier := quoted.loc[quoted["dataset"] == original_of(case.dataset), "bound"]).empty:
        return Ruling("not run", "The paper quotes no earlier bound for this data set.")
    return bounds.beats_earlier(case.cells, case.clean, earlier.min())


def _layer_six(case: Case, _: str) -> Ruling:
    printed = published()["figure3"]
    return layers.layer_six(case.nets, printed["layer"], printed["accuracy"], printed["noise_from"])


def _variation(statistic: str) -> Claim:
    return Claim(
        "variation-values",
        "The variation of the error probability is as printed",
        "within 20%, read as deviation over mean and again as variance over mean",
        _figures(4),
        lambda case, _: bounds.variation_value(
            case.statistic(statistic), published()["figure4"]["variation"][case.dataset]
        ),
        "network",
        paper_scale_only=True,
        variant=statistic.replace("_", " "),
    )


_SEPARABILITY, _NOISE = _figures(1, 5, 7, 9, 11, 13), _figures(3, 15, 16, 17, 18, 19)

CLAIMS = (
    Claim(
        "shallow-separation",
        "Deep networks separate well before their last layer",
        "at the largest L, mean d(0.01) ≤ L − 2",
        _SEPARABILITY,
        lambda case, _: layers.shallow_separation(case.nets),
    ),
    Claim(
        "minimal-depth",
        "From some layer L₀ on, every layer of every network separates (Observation 1)",
        "some L₀ below the second-largest L has train NCC accuracy ≥ 0.99 for all L ≥ l ≥ L₀",
        _SEPARABILITY,
        lambda case, _: layers.minimal_depth(case.nets),
    ),
    Claim(
        "layers-agree",
        "A layer's accuracy doesn't depend on L",
        "for each layer up to 8, train NCC accuracy spans at most 0.06 over L ≥ 8",
        _SEPARABILITY,
        lambda case, _: layers.layers_agree(case.nets),
    ),
    Claim(
        "separate-together",
        "Upper layers separate at about the same epoch",
        "for L ≥ 12, the epochs at which layers 8 to L first reach 0.99 span at most 10% of training",
        _figures(1),
        lambda case, _: layers.separate_together(case.nets),
    ),
    Claim(
        "layer-eight",
        "The paper's network is separable from the printed layer on",
        "train NCC accuracy ≥ 0.99 at that layer and all later ones",
        _figures(1),
        lambda case, _: layers.layer_eight(case.nets, published()["figure1"]["separable_from_layer"]),
        paper_scale_only=True,
    ),
    Claim(
        "depth-independent",
        "Effective depth doesn't depend on L",
        "for ε = 0.005, 0.01, 0.02 and 0.05, mean d spans at most 1 over L ≥ 8",
        _figures(2),
        lambda case, _: layers.depth_independent(case.nets),
    ),
    Claim(
        "deeper-collapses",
        "Deeper networks collapse more",
        "the Spearman correlation of L with top-layer train CDNV is at most −0.8",
        _figures(6, 8, 10, 12, 14),
        lambda case, _: layers.deeper_collapses(case.nets),
    ),
    Claim(
        "noise-deepens",
        "Label noise raises effective depth",
        "mean d(0.02) gains at least 1 overall, and never falls by over 0.5 between levels",
        _NOISE,
        lambda case, _: layers.noise_deepens(case.nets),
        "network",
    ),
    Claim(
        "noise-blurs",
        "Label noise lowers separability",
        "the Spearman correlation of noise with train NCC accuracy, averaged over layers, is at most −0.8",
        _NOISE,
        lambda case, _: layers.noise_blurs(case.nets),
        "network",
    ),
    Claim(
        "layer-six",
        "Under noise, the printed layer falls below the printed accuracy",
        "it is above that accuracy when clean, and below it from the printed noise level on",
        _figures(3),
        _layer_six,
        "network",
        paper_scale_only=True,
    ),
    Claim(
        "test-errors",
        "The test errors are as printed",
        "each is within the larger of three printed deviations and 10%",
        ("table1", "table2"),
        lambda case, table: bounds.errors_as_printed(case.clean, case.printed(table)),
        paper_scale_only=True,
    ),
    Claim(
        "bound-values",
        "The bounds are as printed",
        "each F is within 3/15 of the printed bound minus p",
        ("table1", "table2"),
        lambda case, table: bounds.bound_values(case.cells, case.clean, case.printed(table)),
        paper_scale_only=True,
    ),
    Claim(
        "bound-valid",
        "The estimate is an upper bound",
        "B = F + p is at least the mean test error e in every cell, those with p < e included",
        ("table2", "stress_test"),
        lambda case, _: bounds.bound_valid(case.cells, case.clean),
        "pooled",
    ),
    Claim(
        "bound-non-vacuous",
        "The bound is non-vacuous",
        "the least B over p is below the error of guessing",
        ("table2",),
        lambda case, _: bounds.bound_non_vacuous(case.cells, case.clean),
        "network",
    ),
    Claim(
        "bound-complete",
        "The bound stays below 1 with Proposition 4's terms",
        "its least value over p is below 1, at α = 1 and with δ² as measured or else 0",
        ("table2",),
        lambda case, _: bounds.bound_complete(case.cells, case.clean),
        "network",
    ),
    Claim(
        "first-term-falls",
        "F falls as p rises",
        "F never rises by over 1/15 between adjacent p, and ends below its start",
        ("table2",),
        lambda case, _: bounds.first_term_falls(case.cells, case.clean),
        "network",
    ),
    Claim(
        "bound-flat",
        "The bound doesn't depend on L",
        "at fixed p, B spans at most 2/15",
        ("table1",),
        lambda case, _: bounds.bound_flat(case.cells, case.clean),
    ),
    Claim(
        "norms-vacuous",
        "Norm bounds are vacuous",
        "all five exceed 1 in every cell",
        ("table1",),
        lambda case, _: bounds.norms_vacuous(case.clean),
    ),
    Claim(
        "norms-grow",
        "Norm bounds grow with L",
        "each rises at every step, and at least doubles overall",
        ("table1",),
        lambda case, _: bounds.norms_grow(case.clean),
    ),
    Claim(
        "norm-values",
        "The norm bounds are as printed",
        "each is within two orders of magnitude",
        ("table1",),
        lambda case, table: bounds.norm_values(case.clean, case.printed(table)),
        paper_scale_only=True,
    ),
    Claim(
        "beats-earlier",
        "The bound is tighter than earlier ones",
        "B is below the least bound that Table 3 quotes for the data set",
        ("table3",),
        _beats_earlier,
        "network",
        paper_scale_only=True,
    ),
    Claim(
        "errors-constant",
        "The number of errors barely varies with the seed",
        "on one split, deviation over mean of the test error is at most 0.15",
        ("table1",),
        lambda case, _: bounds.errors_constant(case.clean),
    ),
    Claim(
        "mistakes-uniform",
        "Mistakes spread evenly over images",
        "deviation over mean is at most its 99th percentile when each network's mistakes are shuffled",
        _figures(4),
        lambda case, _: bounds.mistakes_uniform(
            case.statistic("deviation_over_mean"), case.statistic("shuffled_deviation_over_mean")
        ),
        "network",
    ),
    _variation("deviation_over_mean"),
    _variation("variance_over_mean"),
    Claim(
        "delta2-small",
        "δ² is negligible",
        "it is at most 0.1 at each p",
        ("delta2",),
        lambda case, _: bounds.delta2_small(case.estimates),
        "network",
    ),
    Claim(
        "delta2-values",
        "δ² is as printed",
        "each value is within 0.3",
        ("delta2",),
        lambda case, _: bounds.delta2_values(case.estimates, printed_rows("delta2")),
        "network",
        paper_scale_only=True,
    ),
    Claim(
        "proof-step",
        "Cut at its effective depth, a clean network also separates S₂ as it labels it",
        "that is so in at least 90% of runs",
        ("stress_test",),
        lambda case, _: bounds.proof_step(case.clean),
        "pooled",
    ),
)
