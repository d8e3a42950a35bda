"""Effective depth (Definition 1)."""

from collections.abc import Iterable

from effdepth.errors import EffdepthError

EPSILON = 0.005
_ROUNDING = 1e-12  # so that an error computed as 1 − 0.995 counts as 0.005


def effective_depth(ncc_train_errors: Iterable[float], epsilon: float = EPSILON) -> int | None:
    """The first layer, counted from 1, whose train NCC error is at most `epsilon`.

    Returns None if no layer separates, where Definition 1 would give the number of layers.
    """
    errors = [float(error) for error in ncc_train_errors]
    if not 0 <= epsilon < 1:
        raise EffdepthError(f"epsilon is an error rate, at least 0 and below 1; got {epsilon}.")
    for layer, error in enumerate(errors, 1):
        if not 0 <= error <= 1:
            raise EffdepthError(f"NCC errors lie between 0 and 1, but layer {layer} has {error}.")
    return next((layer for layer, error in enumerate(errors, 1) if error <= epsilon + _ROUNDING), None)
