"""How evenly mistakes spread over test images (Definition 3, Figure 4)."""

import math
from typing import NamedTuple

import numpy as np


class Spread(NamedTuple):
    mean: float
    deviation_over_mean: float
    variance_over_mean: float


def spread(counts: np.ndarray, networks: int) -> Spread:
    """The spread of the images' error probabilities, from how many networks got each image wrong.

    A frequency f over n networks has sampling noise of its own, so the mean of f(1 − f)/(n − 1) is
    taken off the variance. What is left is not allowed below zero.
    """
    frequencies = counts / networks
    mean = float(frequencies.mean())
    if networks < 2 or mean == 0:
        return Spread(mean, math.nan, math.nan)
    noise = (frequencies * (1 - frequencies)).mean() / (networks - 1)
    variance = max(0.0, float(frequencies.var() - noise))
    return Spread(mean, math.sqrt(variance) / mean, variance / mean)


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
