"""How evenly mistakes spread over test images (Definition 3, Figure 4)."""

import math
from typing import NamedTuple

import numpy as np


class Spread(NamedTuple):
    mean: float
    deviation_over_mean: float
    variance_over_mean: float


def spread(counts: np.ndarray, rates: np.ndarray) -> Spread:
    """The spread of the images' error probabilities, from how many networks got each wrong, and their error rates.

    The variance is estimated as the mean covariance of two networks' mistakes. That leaves out the sampling noise in
    a frequency, even where some networks err more than others. It is not allowed below zero.
    """
    networks = len(rates)
    frequencies = counts / networks
    mean = float(frequencies.mean())
    if networks < 2 or mean == 0:
        return Spread(mean, math.nan, math.nan)
    variance = max(0.0, float(networks * frequencies.var() - (rates * (1 - rates)).mean()) / (networks - 1))
    return Spread(mean, math.sqrt(variance) / mean, variance / mean)


def jackknife_errors(mistakes: np.ndarray) -> Spread:
    """The standard errors of `spread`, from leaving out each network of `mistakes` (networks, images) in turn."""
    counts, rates = mistakes.sum(0), mistakes.mean(1)
    if len(rates) < 3:
        return Spread(math.nan, math.nan, math.nan)
    without = [spread(counts - row, np.delete(rates, index)) for index, row in enumerate(mistakes)]
    return Spread(*np.sqrt((len(rates) - 1) * np.var(without, axis=0)).tolist())


def shuffled_counts(mistakes: np.ndarray, shuffles: int, seed: int = 0) -> np.ndarray:
    """Counts (shuffles, images) after moving each network's mistakes (networks, images) to random images.

    Each shuffle adds up one network at a time, so memory doesn't grow with their number.
    """
    random, images = np.random.default_rng(seed), mistakes.shape[1]
    counts = np.zeros((shuffles, images), np.int32)
    totals = mistakes.sum(1).tolist()
    for row in counts:
        for total in totals:
            row[random.choice(images, total, replace=False, shuffle=False)] += 1
    return counts
