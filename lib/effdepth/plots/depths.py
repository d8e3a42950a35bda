"""Effective and minimal depths."""

import numpy as np
import pandas as pd
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator

from effdepth.plots.style import BLUE, ORANGE, ordered_colours, panels, plain, shared_legend, styled


@styled
def depth_against_epsilon(depths: pd.DataFrame) -> Figure:
    """From `Sweep.depths_by_epsilon`. A hollow mark includes a network that didn't separate, counted as L."""
    groups = list(depths.groupby(["setting", "last"], sort=False))
    figure, axes = panels(len(groups), 2, (4.2, 3), sharey=True)
    order = sorted(depths["depth"].unique())
    for ax, ((label, last), rows) in zip(axes, groups, strict=True):
        for depth, runs in rows.groupby("depth"):
            points = runs.groupby("epsilon").agg(
                mean=("effective_depth", "mean"),
                deviation=("effective_depth", "std"),
                whole=("separates", "min"),
            )
            colour = ordered_colours(len(order))[order.index(depth)]
            x = points.index * 1.03 ** (order.index(depth) - (len(order) - 1) / 2)  # apart, where lines coincide
            ax.errorbar(
                x,
                points["mean"],
                points["deviation"].fillna(0),
                color=colour,
                lw=1.3,
                elinewidth=0.8,
                label=f"L = {depth}",
            )
            ax.scatter(
                x,
                points["mean"],
                20,
                [colour if whole == 1 else "white" for whole in points["whole"]],
                edgecolors=[colour],
                zorder=3,
            )
        epochs = "last epoch" if last == 1 else f"last {last} epochs"
        ax.set(
            xscale="log",
            xlabel="ε",
            ylabel="effective depth",
            title=plain(f"{label}; {epochs}", 50),
        )
        ticks = sorted(rows["epsilon"].unique())
        ax.set_xticks(ticks, [f"{tick:g}" for tick in ticks])
        ax.minorticks_off()
        ax.yaxis.set_major_locator(MaxNLocator(integer=True))
    if axes:
        axes[0].set_ylim(bottom=0)
    shared_legend(figure, axes)
    return figure


@styled
def depth_by_probe_point(table: pd.DataFrame) -> Figure:
    """From `tables.probe_points`."""
    groups = list(table.groupby("data and network", sort=False))
    figure, axes = panels(len(groups), 2, (4.2, 2.9), sharey=True)
    for ax, (label, rows) in zip(axes, groups, strict=True):
        for shift, point, colour in ((-0.2, "output", BLUE), (0.2, "before-norm", ORANGE)):
            bars = ax.bar(
                np.arange(len(rows)) + shift,
                rows[f"d, {point}"].fillna(0),
                0.38,
                color=colour,
                label=f"probe point: {point}",
            )
            labels = [f"{never} never" if never else "" for never in rows[f"never, {point}"]]
            ax.bar_label(bars, labels, fontsize=7, rotation=90, padding=3)
        ax.set_xticks(range(len(rows)), rows["L"])
        ax.set(title=plain(label, 48), xlabel="L", ylabel="mean effective depth", axisbelow=True)
    shared_legend(figure, axes)
    return figure


@styled
def minimal_depth(table: pd.DataFrame) -> Figure:
    """From `tables.minimal_depths`. A triangle above the deepest network tried means that none separated."""
    wholly = table["noise"] == 1
    groups = [
        (title, rows)
        for title, rows in (("All labels random", table[wholly]), ("Some labels random", table[~wholly]))
        if len(rows)
    ]
    figure, axes = panels(len(groups), size=(4.2, 2.9), sharey=True)
    for ax, (title, rows) in zip(axes, groups, strict=True):
        rows = rows.sort_values("random labels")
        beyond = rows[rows["minimal depth"].isna()]
        ax.plot(rows["random labels"], rows["minimal depth"], "o-", color=BLUE, label="least depth that separated")
        ax.plot(
            beyond["random labels"],
            [table["deepest tried"].max() + 1] * len(beyond),
            "^",
            color=ORANGE,
            ms=7,
            label="none separated",
        )
        ax.set(
            title=title,
            xlabel="number of random labels",
            ylabel="blocks",
            ylim=(0, table["deepest tried"].max() + 1.5),
        )
        ax.locator_params("x", integer=True)
        tried = range(1, table["deepest tried"].max() + 1)
        ax.set_yticks([*tried, len(tried) + 1], [*map(str, tried), "none"])
    shared_legend(figure, axes)
    return figure
