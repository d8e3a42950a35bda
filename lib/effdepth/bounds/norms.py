"""The five norm-based bounds of Table 1, in log₁₀. They leave out constants, as the paper's do."""

import math
from collections.abc import Sequence

import numpy as np

NAMES = ("l1_inf", "l3_1_5", "frobenius", "spec_l1", "spec_fro")


def margin(logits: np.ndarray, labels: np.ndarray) -> float:
    """γ: the 5th percentile of the true logit minus the best other. Shapes (N, classes) and (N,)."""
    others, rows = logits.astype(np.float64), np.arange(len(labels))
    true = others[rows, labels]
    others[rows, labels] = -np.inf
    return float(np.percentile(true - others.max(1), 5))


def _largest_singular_value(matrix: np.ndarray) -> float:
    gram = matrix @ matrix.T if len(matrix) <= matrix.shape[1] else matrix.T @ matrix
    return math.sqrt(np.linalg.eigvalsh(gram)[-1])


def log10_bounds(
    trained: Sequence[np.ndarray], initial: Sequence[np.ndarray], gamma: float, images: int, input_size: int
) -> dict[str, float]:
    """The bounds by name, from float64 weight matrices with a row per output. NaN unless γ > 0."""
    if not gamma > 0:
        return dict.fromkeys(NAMES, math.nan)
    layers, weights = len(trained), sum(matrix.size + len(matrix) for matrix in trained)
    moves = [now - then for now, then in zip(trained, initial, strict=True)]
    spectral = np.array([_largest_singular_value(matrix) for matrix in trained])
    row_moves = np.array([np.linalg.norm(move, axis=1).sum() for move in moves])
    square_moves = np.array([len(move) * np.square(move).sum() for move in moves])
    depth_factor = math.sqrt(layers + math.log(input_size))
    # Each bound is a product of these factors, over γ and a power of the number of images.
    factors = {
        "l1_inf": [depth_factor, *(np.abs(matrix).sum(1).max() for matrix in trained)],
        "l3_1_5": [depth_factor, *(np.linalg.norm(np.linalg.norm(each, 3, 1), 1.5) for each in trained)],
        "frobenius": [depth_factor, *(np.linalg.norm(matrix) for matrix in trained)],
        "spec_l1": [
            math.log(images) * math.log(weights),
            *spectral,
            ((row_moves / spectral) ** (2 / 3)).sum() ** 1.5,
        ],
        "spec_fro": [layers, *spectral, math.sqrt((square_moves / spectral**2).sum())],
    }
    with np.errstate(divide="ignore"):  # a network that hasn't moved has spectral bounds of zero
        return {
            name: float(np.log10(terms).sum() - np.log10(gamma * images ** (1 / 3 if name == "l3_1_5" else 0.5)))
            for name, terms in factors.items()
        }
