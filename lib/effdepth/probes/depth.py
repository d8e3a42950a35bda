"""Effective depth (Definition 1)."""

from collections.abc import Iterable, Sequence
from typing import Any, SupportsFloat

import numpy as np
import pandas as pd

from effdepth.errors import EffdepthError

EPSILON = 0.005
UNRELIABLE = 0.1  # above this leave-one-out error, images may be separated only by their own weight in their centres
_ROUNDING = 1e-12  # so that an error computed as 1 − 0.995 counts as 0.005


def _errors(given: Any) -> list[float]:
    if isinstance(given, pd.DataFrame):
        if "ncc_train_error" not in given:
            raise EffdepthError("The table has no column ncc_train_error. Pass the one that `probe` returns.")
        if "layer" in given and given["layer"].duplicated().any():
            raise EffdepthError("The table holds several probes. Pass the rows of one, as with groupby('epoch').")
        given = given["ncc_train_error"]
    try:
        return [float(error) for error in given]
    except (TypeError, ValueError) as error:
        raise EffdepthError("Pass the table that `probe` returns, or a train NCC error for each layer.") from error


def checked_epsilon(epsilon: Any) -> float:
    if not (isinstance(epsilon, SupportsFloat) and 0 <= float(epsilon) < 1):
        raise EffdepthError(f"epsilon is an error rate, at least 0 and below 1; got {epsilon!r}.")
    return float(epsilon)


def separates(error: Any, leave_one_out_error: Any, epsilon: float) -> Any:
    """For numbers or for arrays. A leave-one-out error of NaN was not measured, and rules nothing out."""
    return (error <= epsilon + _ROUNDING) & ~np.greater(leave_one_out_error, max(UNRELIABLE, epsilon) + _ROUNDING)


def first_separable(errors: Sequence[float], leave_one_out_errors: Any, epsilon: float) -> int | None:
    found = np.flatnonzero(separates(np.array(errors), np.array(leave_one_out_errors, float), epsilon))
    return int(found[0]) + 1 if len(found) else None


def effective_depth(ncc_train_errors: pd.DataFrame | Iterable[float], epsilon: float = EPSILON) -> int | None:
    """The first layer, counted from 1, whose train NCC error is at most `epsilon`.

    It takes the table that `probe` returns, or the errors alone.
    Returns None if no layer separates, where Definition 1 would give the number of layers. A layer of a table
    doesn't count if its leave-one-out error is above both 10% and `epsilon`.
    """
    errors = _errors(ncc_train_errors)
    epsilon = checked_epsilon(epsilon)
    for layer, error in enumerate(errors, 1):
        if not 0 <= error <= 1:
            raise EffdepthError(f"NCC errors lie between 0 and 1, but layer {layer} has {error}.")
    left_out = ncc_train_errors.get("leave_one_out_error") if isinstance(ncc_train_errors, pd.DataFrame) else None
    return first_separable(errors, left_out, epsilon)


def depths_at(layers: pd.DataFrame, epsilon: float) -> pd.Series:
    """Each run's effective depth, by key, from a frame with a row for each of its layers. NaN if none separates."""
    within = separates(layers["ncc_train_error"], layers["leave_one_out_error"], epsilon)
    return layers["layer"].where(within).groupby(layers["key"], sort=False).min()
