"""The bound's terms, the norm bounds and the uniformity statistics, on cases worked by hand."""

import math
from fractions import Fraction

import numpy as np
import pytest
from scipy.stats import binom

from effdepth.bounds import norms
from effdepth.bounds import terms as bound
from effdepth.probes.uniformity import shuffled_counts, spread


def test_blocks_to_beat_is_the_floor_of_the_mean():
    assert [bound.blocks_to_beat(depths) for depths in ([3, 4, 4], [4, 4], [3, None])] == [3, 4, None]


def test_the_three_forms_of_the_bound():
    first = bound.first_term([True] * 6 + [False] * 9)
    assert (first, bound.as_tabulated(first, 0.075)) == (Fraction(2, 5), 0.475)
    assert bound.sampling_term(5) == pytest.approx(0.60736, abs=1e-5)
    assert bound.with_all_terms(first, 0.1, 5, alpha=0.5, delta2=0.4) == pytest.approx(0.95 + 0.60736, abs=1e-5)


def test_holdout_limit():
    assert bound.holdout_limit(0, 100) == pytest.approx(1 - 0.05 ** (1 / 100))
    assert binom.cdf(7, 200, bound.holdout_limit(7, 200)) == pytest.approx(0.05)
    assert bound.holdout_limit(9, 9) == 1


def test_delta2_counts_strict_reversals_and_ties_apart():
    depths = [[3, 4, 5], [4, 5, 3], [3, 3, 4], [None, None, None]]
    assert bound.delta2(depths) == [(Fraction(1, 4), Fraction(2, 4)), (Fraction(1, 4), Fraction(1, 4))]


def test_margin_interpolates_the_fifth_percentile():
    assert norms.margin(np.c_[np.arange(11.0), np.ones(11), np.zeros(11)], np.zeros(11, int)) == pytest.approx(-0.5)


def test_norm_bounds_of_one_diagonal_layer():
    found = norms.log10_bounds([np.diag([3.0, 4.0])], [np.zeros((2, 2))], gamma=2, images=64, input_size=2)
    a = math.sqrt(1 + math.log(2))
    expected = {"l1_inf": a * 4 / 16, "frobenius": a * 5 / 16, "l3_1_5": a * (3**1.5 + 8) ** (2 / 3) / 8}
    expected |= {"spec_l1": math.log(64) * math.log(6) * 7 / 16, "spec_fro": math.sqrt(50) / 16}
    assert {name: 10**value for name, value in found.items()} == pytest.approx(expected)


def of_mistakes(mistakes):
    return spread(np.sum(mistakes, 0), np.mean(mistakes, 1))


def test_spread_by_hand():
    # The two networks err together on one image of four. Their rates are 1/2 and 1/4, so their covariance is 1/8.
    assert of_mistakes([[1, 1, 0, 0], [1, 0, 0, 0]]) == pytest.approx((3 / 8, math.sqrt(1 / 8) / (3 / 8), 1 / 3))
    assert math.isnan(of_mistakes([[1, 0]]).deviation_over_mean)


@pytest.mark.parametrize("handicaps", [[0] * 8, [0] * 7 + [0.7]], ids=["alike", "one far worse"])
def test_spread_recovers_a_known_variance_from_few_networks(handicaps):
    random = np.random.default_rng(0)
    probabilities = random.choice([0.05, 0.15], 200_000) + np.array(handicaps)[:, None]
    found = of_mistakes(random.random(probabilities.shape) < probabilities)
    assert found.variance_over_mean * found.mean == pytest.approx(0.05**2, rel=0.06)


def test_shuffling_keeps_the_number_of_mistakes_and_spreads_them():
    mistakes = np.tile(np.arange(2000) < 100, (20, 1))
    counts = shuffled_counts(mistakes, 5)
    assert (counts.sum(1) == 2000).all()
    assert max(spread(row, mistakes.mean(1)).deviation_over_mean for row in counts) < 0.4
    assert of_mistakes(mistakes).deviation_over_mean == pytest.approx(math.sqrt(19))
