"""`plot`: what `probe` found in a user's own model."""

from itertools import cycle
from typing import Any

import numpy as np
import pandas as pd
from matplotlib import pyplot as plt
from matplotlib.axes import Axes

from effdepth.errors import EffdepthError
from effdepth.notebook.plots import error_axis
from effdepth.notebook.style import unset_style
from effdepth.probes.depth import EPSILON

_CURVES = (
    ("ncc_train_error", "train", "C0"),
    ("ncc_test_error", "test", "C1"),
    ("leave_one_out_error", "train, leaving one out", "C2"),  # only where it is far above the train error
)
_MEASURED = (*(column for column, _, _ in _CURVES), "cdnv_train", "cdnv_test", "nc1", "nc2", "nc4")


def _networks(probes: pd.DataFrame) -> dict[str, pd.DataFrame]:
    """The rows of each network, by a name. They are never averaged, since a mean could hide that one reaches ε."""
    places = [name for name in ("epoch", "layer") if name in probes]
    if not probes.duplicated(places).any() and ("key" not in probes or probes["key"].nunique() == 1):
        return {"": probes}
    others = [name for name in probes if name not in (*places, *_MEASURED) and probes[name].nunique() > 1]
    names = ["key"] if "key" in probes else others
    if not names or probes.duplicated([*places, *names]).any():
        raise EffdepthError(
            "The table holds several probes. Tell them apart by a column, such as `epoch` or `network`."
        )
    return {", ".join(map(str, name)): rows for name, rows in probes.groupby(names, sort=False, dropna=False)}


def _by_epoch(ax: Axes, probes: pd.DataFrame) -> None:
    layers, networks = probes["layer"].unique(), _networks(probes).values()
    for layer, colour in zip(layers, plt.get_cmap("viridis")(np.linspace(0, 0.92, len(layers))), strict=True):
        curves = [rows[rows["layer"] == layer].sort_values("epoch") for rows in networks]
        for number, curve in enumerate(each for each in curves if len(each)):
            label = None if number else f" {layer}"
            ax.plot(curve["epoch"], curve["ncc_train_error"], "o-", color=colour, ms=3, label=label, clip_on=False)
    ax.locator_params("x", integer=True)
    ax.set(xlabel="epoch", ylabel="train NCC error")


def _by_layer(ax: Axes, probes: pd.DataFrame) -> None:
    places = {layer: place for place, layer in enumerate(probes["layer"].unique(), 1)}
    for (name, rows), marker in zip(_networks(probes).items(), cycle("osD^v<>"), strict=False):
        is_far = (rows.get("leave_one_out_error", 0) > 2 * rows["ncc_train_error"] + 0.05).any()
        for column, label, colour in _CURVES:
            if column in rows and rows[column].notna().any() and (is_far or column != "leave_one_out_error"):
                look: dict[str, Any] = {"marker": marker, "color": colour, "label": f"{label} {name}".strip()}
                ax.plot(rows["layer"].map(places), rows[column], clip_on=False, **look)
    ax.set_xticks(list(places.values()), list(map(str, places)), rotation=35, ha="right")
    ax.set(xlabel="layer", ylabel="NCC error")


def _limits(ax: Axes, table: pd.DataFrame) -> None:
    places = range(1, len(table) + 1)
    for column, limit, colour in (("holdout_error", "error_limit", "C0"), ("disagreement", "added_error_limit", "C1")):
        if table[limit].isna().all():  # the model has no head
            continue
        ax.plot(places, table[limit], "v-", color=colour, label=limit.replace("_", " "), clip_on=False)
        ax.plot(places, table[column], "o:", color=colour, ms=3, label=column.replace("_", " "), clip_on=False)
    ax.set_xticks(places, list(map(str, table["layer"])), rotation=35, ha="right")
    ax.set(xlabel="the network, cut at this layer", ylabel="error rate")


def plot(probes: pd.DataFrame, ax: Axes | None = None) -> Axes:
    """NCC error by layer, or by epoch if the table has that column; or `certify`'s limits. Returns the axes."""
    columns = set(probes) if isinstance(probes, pd.DataFrame) and len(probes) else set()
    has_limits = {"layer", "holdout_error", "error_limit", "disagreement", "added_error_limit"} <= columns
    if not (has_limits or {"layer", "ncc_train_error"} <= columns):
        raise EffdepthError(
            "`plot` takes the table that `probe` or `certify` returns, with its columns. "
            "For a series, give each a column `epoch` and join them with pandas.concat."
        )
    if not (ax is None or isinstance(ax, Axes)):
        raise EffdepthError(f"`ax` must be one matplotlib Axes; got {type(ax).__name__}.")
    with plt.style.context(unset_style()):
        ax = ax or plt.subplots(figsize=(6.5, 3.4), layout="constrained")[1]
        (_limits if has_limits else _by_epoch if "epoch" in probes else _by_layer)(ax, probes)
        error_axis(ax)
        if not has_limits:
            ax.axhline(EPSILON, color="black", ls=":", lw=1, label=f"ε = {EPSILON:g}")
        ax.legend(loc="center left", bbox_to_anchor=(1, 0.5), ncols=1 + len(ax.get_legend_handles_labels()[1]) // 16)
    return ax
