"""Effective and minimal depths."""

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from effdepth.plots.style import BLUE, ORANGE, ordered_colours, panels, plain, shared_legend, styled


def _depth_label(seeds: int) -> str:
    return "effective depth, one seed" if seeds == 1 else f"effective depth, mean of {seeds} seeds"


@styled
def depth_against_epsilon(depths: pd.DataFrame, ax: Axes | None = None) -> Figure:
    """From `Sweep.depths_by_epsilon`: the networks that fit, where they separate. A triangle marks one that doesn't."""
    depths = depths[depths["fits"]]
    groups = list(depths.groupby(["setting", "last"], sort=False))
    figure, axes = panels(len(groups), 2, (4.2, 3), ax, sharey=True)
    order = sorted(depths["depth"].unique())
    top = int(np.nan_to_num(depths["where_it_separates"].max())) + 2
    for panel, ((label, last), rows) in zip(axes, groups, strict=True):
        for depth, runs in rows.groupby("depth"):
            points = runs.groupby("epsilon")["where_it_separates"].agg(["mean", "std"])
            colour = ordered_colours(len(order))[order.index(depth)]
            x = points.index * 1.06 ** (order.index(depth) - (len(order) - 1) / 2)  # apart, where lines coincide
            look = {"color": colour, "lw": 1.3, "elinewidth": 0.8, "label": f"L = {depth}"}
            panel.errorbar(x, points["mean"], points["std"].fillna(0), fmt="o-", **look)
            never = x[runs.groupby("epsilon")["separates"].min() < 1]
            panel.plot(never, [top] * len(never), "^", color=colour, ms=6)
        epochs = "last epoch" if last == 1 else f"last {last} epochs"
        measure = _depth_label(rows.groupby("depth")["key"].nunique().max())
        panel.set(xscale="log", xlabel="ε", ylabel=measure, title=plain(f"{label}; {epochs}", 50))
        ticks, levels = sorted(rows["epsilon"].unique()), range(0, top, 1 + top // 12)
        panel.set_xticks(ticks, [f"{tick:g}" for tick in ticks])
        panel.set_yticks([*levels, top], [*map(str, levels), "some never\nseparate"])
        panel.set_ylim(0, top + 0.5)
        panel.minorticks_off()
    shared_legend(figure, axes)
    return figure


@styled
def depth_by_probe_point(table: pd.DataFrame, ax: Axes | None = None) -> Figure:
    """From `tables.probe_points`."""
    groups = list(table.groupby("data and network", sort=False))
    figure, axes = panels(len(groups), 2, (4.2, 2.9), sharey=True, ax=ax)
    for panel, (label, rows) in zip(axes, groups, strict=True):
        for shift, point, colour in ((-0.2, "output", BLUE), (0.2, "before-norm", ORANGE)):
            bars = panel.bar(
                np.arange(len(rows)) + shift,
                rows[f"d, {point}"].fillna(0),
                0.38,
                color=colour,
                label=f"probe point: {point}",
            )
            labels = [f"{never} never" if never else "" for never in rows[f"never, {point}"]]
            panel.bar_label(bars, labels, fontsize=7, rotation=90, padding=3)
        panel.set_xticks(range(len(rows)), rows["L"])
        panel.set(title=plain(label, 48), xlabel="L", ylabel=_depth_label(rows["runs"].max()), axisbelow=True)
    shared_legend(figure, axes)
    return figure


@styled
def minimal_depth(table: pd.DataFrame, ax: Axes | None = None) -> Figure:
    """From `tables.minimal_depths`. A triangle above the deepest network tried means that none separated."""
    wholly = table["noise"] == 1
    groups = [
        (title, rows)
        for title, rows in (("All labels random", table[wholly]), ("Some labels random", table[~wholly]))
        if len(rows)
    ]
    figure, axes = panels(len(groups), size=(4.2, 2.9), sharey=True, ax=ax)
    for panel, (title, rows) in zip(axes, groups, strict=True):
        rows = rows.sort_values("random labels")
        beyond = rows[rows["minimal depth"].isna()]
        panel.plot(rows["random labels"], rows["minimal depth"], "o-", color=BLUE, label="least depth that separated")
        panel.plot(
            beyond["random labels"],
            [table["deepest tried"].max() + 1] * len(beyond),
            "^",
            color=ORANGE,
            ms=7,
            label="none separated",
        )
        panel.set(
            title=title,
            xlabel="number of random labels",
            ylabel="blocks",
            ylim=(0, table["deepest tried"].max() + 1.5),
        )
        panel.locator_params("x", integer=True)
        tried = range(1, table["deepest tried"].max() + 1)
        panel.set_yticks([*tried, len(tried) + 1], [*map(str, tried), "none"])
    shared_legend(figure, axes)
    return figure
