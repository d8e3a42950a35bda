"""The bound, beside the test error and its rivals."""

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from effdepth.maths.norms import NAMES as NORMS
from effdepth.plots.style import (
    BLUE,
    GREEN,
    GREY,
    ORANGE,
    PURPLE,
    log_scale,
    ordered_colours,
    panels,
    plain,
    shared_legend,
    styled,
)
from effdepth.presentation.tables import NORM_TITLES


def draw_bound(ax: Axes, cells: pd.DataFrame, x: str) -> None:
    """The bound's three forms and the test error against a column of `Bound.cells`."""
    for reading, rows in cells.groupby("reading", sort=False):
        look = (
            {"ls": "-", "marker": "o"} if reading == "top-layer" else {"ls": ":", "marker": "s", "mfc": "none", "ms": 7}
        )
        ax.plot(rows[x], rows["tabulated"], color=BLUE, label=f"F + p, {reading}", **look)
        ax.plot(rows[x], rows["complete"], color=ORANGE, label=f"with all terms, {reading}", **look)
    levels = cells.drop_duplicates(x)
    for column, label, colour, dashes in (
        ("holdout_limit", "hold-out limit", GREEN, "-"),
        ("test_error", "test error", "black", "--"),
    ):
        if levels[column].nunique() == 1:
            ax.axhline(levels[column].iloc[0], color=colour, ls=dashes, lw=1.1, label=label)
        else:
            ax.plot(levels[x], levels[column], dashes, color=colour, lw=1.1, label=label)
    log_scale(ax)
    ax.minorticks_off()
    ax.axhspan(1, 4, color="0.94", zorder=0, label="vacuous")
    lowest = cells.filter(["tabulated", "test_error", "holdout_limit"]).min(axis=None)
    ax.set_ylim(max(lowest, 1e-3) / 1.6, 4)
    ax.set_xticks(levels[x], [f"{value:g}" for value in levels[x]])
    if len(levels) == 1:  # relative limits centre it on a log axis too
        ax.set_xlim(0.99 * levels[x].iloc[0], 1.01 * levels[x].iloc[0])


@styled
def bound_against_guess(cells: pd.DataFrame) -> Figure:
    groups = list(cells.groupby(["setting", "depth"], sort=False))
    columns = 2 if len(groups) <= 4 else 4
    figure, axes = panels(
        len(groups), columns, (6.5, 3.3) if len(groups) == 1 else (4.4, 3) if columns == 2 else (2.9, 2.7)
    )
    for index, (ax, ((label, depth), rows)) in enumerate(zip(axes, groups, strict=True)):
        ax.set_xscale("log")
        draw_bound(ax, rows, "guess")
        ax.set(
            title=plain(label.replace("-L-", f"-{depth}-"), 50 if columns == 2 else 34),
            xlabel="guess p",
            ylabel="" if index % columns else "error rate",
        )
    if len(groups) > 4:
        for ax in axes:
            ax.set_ylim(min(each.get_ylim()[0] for each in axes), 4)
    shared_legend(figure, axes)
    return figure


@styled
def bounds_against_depth(cells: pd.DataFrame, clean: pd.DataFrame) -> Figure:
    """For each setting: the paper's bound at its largest p, and the five norm bounds, each on its own scale."""
    groups = list(clean.groupby("setting", sort=False))
    figure, axes = panels(2 * len(groups), 2, (4.8, 2.9))
    for left, right, (label, runs) in zip(axes[::2], axes[1::2], groups, strict=True):
        rows = cells[cells["setting"] == label]
        if len(rows):
            draw_bound(left, rows[rows["guess"] == rows["guess"].max()], "depth")
        elif runs["test_error"].notna().any():
            errors = runs.groupby("depth", as_index=False)[["test_error", "holdout_limit"]].mean()
            draw_bound(left, errors.assign(reading=None), "depth")
        left.set(
            title=plain(f"{label}, p = {rows['guess'].max():g}" if len(rows) else f"{label}: no guess p, no bound", 50),
            xlabel="L",
            ylabel="error rate",
        )
        norms = runs.groupby("depth")[list(NORMS)].mean()
        for name, colour, marker in zip(NORMS, ordered_colours(len(NORMS)), "v^<>D", strict=True):
            right.plot(norms[name], marker=marker, color=colour, label=NORM_TITLES[name])
        right.axhline(0, color=GREY, lw=1)
        title = "Norm bounds" + (": undefined" if norms.isna().all(axis=None) else "")
        right.set(title=title, xlabel="L", ylabel="log₁₀ of the bound", xticks=norms.index)
    shared_legend(figure, axes)
    return figure


@styled
def bounds_compared(table: pd.DataFrame) -> Figure:
    """From `tables.bound_beside_earlier`: a bar for each bound, and a tick for the test error under it."""
    bars = []
    for row in table.to_dict("records"):
        name, kind = (
            f"{row['data and network']} ({row['source'].removeprefix('quoted: ')})",
            row["source"].partition(":")[0],
        )
        if kind == "measured":
            forms = (("F + p", BLUE), ("with all terms", ORANGE), ("hold-out limit", GREEN))
            bars += [(name, row[form], row["test error"], f"measured: {form}", colour) for form, colour in forms]
        else:
            bars.append(
                (
                    name,
                    row["F + p"],
                    row["test error"],
                    "printed in the paper" if kind == "printed" else "quoted there",
                    PURPLE if kind == "printed" else "0.65",
                )
            )
    figure, (ax,) = panels(1, size=(9, 0.6 + 0.28 * len(bars)))
    for place, (_, value, error, label, colour) in enumerate(bars):
        ax.bar_label(ax.barh(place, value, 0.7, color=colour, label=label), fmt="{:.3g}", padding=4, fontsize=8)
        ax.plot(error, place, "|", color="black", ms=11, mew=1.5, label="test error")
    ax.axvline(1, color=GREY, ls=":", lw=1)
    ax.set_yticks(range(len(bars)), [plain(bar[0], 70) for bar in bars])
    ax.set(xlabel="bound on the error rate", axisbelow=True)
    ax.margins(x=0.08)
    ax.invert_yaxis()
    shared_legend(figure, [ax])
    return figure


@styled
def delta2(table: pd.DataFrame) -> Figure:
    """From `tables.delta2_estimates`: δ² and the ties at each p, with the printed δ²."""
    theirs = table[table["source"] == "printed"]
    groups = list(table[table["source"] == "measured"].groupby("data and network", sort=False))
    figure, axes = panels(len(groups), 2, (5, 3))
    for ax, (label, rows) in zip(axes, groups, strict=True):
        places = np.arange(len(rows))
        ax.bar_label(ax.bar(places, rows["δ²"], 0.6, color=BLUE, label="measured δ²"), fmt="{:.2g}", padding=2)
        ax.bar(places, rows["ties"], 0.6, bottom=rows["δ²"], color="0.85", label="ties")
        ax.plot(
            places,
            rows["p"].map(theirs.set_index("p")["δ²"]),
            "D",
            color=PURPLE,
            ms=6,
            label="printed δ²",
            clip_on=False,
        )
        ax.set_xticks(places, [f"{guess:g}" for guess in rows["p"]])
        ax.set(title=plain(label, 55), xlabel="p", ylabel="share of splits", ylim=(0, 1.05), axisbelow=True)
    shared_legend(figure, axes)
    return figure
