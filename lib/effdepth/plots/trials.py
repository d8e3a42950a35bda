"""How near the bound's trials came to separating, and what that does to F."""

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from effdepth.plots.style import BLUE, ORANGE, error_scale, ordered_colours, panels, plain, shared_legend, styled


@styled
def trial_errors(trials: pd.DataFrame, ax: Axes | None = None) -> Figure:
    """From `Bound.trials`: each one's least NCC error beside ε, with that network's train error, in one reading."""
    trials = trials[trials["reading"] == next(iter(trials["reading"]), None)]
    groups = list(trials.groupby("setting", sort=False))
    columns = 3 if len(groups) in (3, 5, 6, 9) else 4
    figure, axes = panels(len(groups), columns, (2.9, 2.7), ax, sharey=True)
    for panel, (label, rows) in zip(axes, groups, strict=True):
        cells = list(rows.groupby(["depth", "guess"]))
        for place, (_, cell) in enumerate(cells):
            x = place + np.linspace(-0.35, 0.35, len(cell) + 2)[1:-1]
            cell = cell.sort_values("least_error")
            panel.plot(x, cell["least_error"], "o", color=BLUE, ms=3.5, label="least NCC error", clip_on=False)
            panel.plot(x, cell["train_error"], "x", color=ORANGE, label="that network's train error", clip_on=False)
        panel.axhline(rows["epsilon"].iloc[0], color="black", ls=":", lw=1.2, label="ε: on or under it, the trial is 1")
        error_scale(panel)
        by_depth = rows["depth"].nunique() > 1
        names = [f"{depth}, {guess:g}" if by_depth else f"{guess:g}" for (depth, guess), _ in cells]
        panel.set_xticks(range(len(cells)), names)
        panel.set(title=plain(label, 30), xlabel="L and p" if by_depth else "guess p", xlim=(-0.5, len(cells) - 0.5))
    for panel in axes[::columns]:
        panel.set_ylabel("error rate")
    shared_legend(figure, axes)
    return figure


@styled
def first_term_against_epsilon(first_terms: pd.DataFrame, ax: Axes | None = None) -> Figure:
    """`first_terms` has a row for each ε, and a column of F for each line."""
    figure, (panel,) = panels(1, size=(6.5, 3), ax=ax)
    lines = zip(first_terms.items(), ordered_colours(first_terms.shape[1]), strict=True)
    for index, ((label, values), colour) in enumerate(lines):
        width = 1.3 + 1.2 * (first_terms.shape[1] - 1 - index)  # where lines coincide, each stays in sight
        panel.step(first_terms.index, values, where="post", color=colour, lw=width, label=plain(str(label), 60))
    panel.set(xscale="log", xlabel="ε for the corrupted networks", ylabel="F", ylim=(-0.04, 1.04))
    ticks = [tick for tick in (0.001, 0.002, 0.005, 0.01, 0.02, 0.05, 0.1) if tick >= 0.999 * first_terms.index.min()]
    panel.set_xticks(ticks, [f"{tick:g}" for tick in ticks])
    panel.minorticks_off()
    shared_legend(figure, [panel])
    return figure


@styled
def attempts_over_epochs(curves: pd.DataFrame, ax: Axes | None = None) -> Figure:
    """A panel for each cell, with each corrupted network's `ncc_train_error` and `train_error` by `epoch`.

    A column `title`, if there is one, names the panels.
    """
    cells = list(curves.groupby(["setting", "reading", "guess"], sort=False))
    figure, axes = panels(len(cells), 3, (3.2, 2.7), ax, sharey=True)
    for panel, ((setting, reading, guess), rows) in zip(axes, cells, strict=True):
        for _, run in rows.groupby("key"):
            panel.plot(run["epoch"], run["ncc_train_error"], "o-", color=BLUE, label="least NCC error")
            panel.plot(run["epoch"], run["train_error"], "x-", color=ORANGE, lw=1, label="train error", clip_on=False)
        panel.axhline(rows["epsilon"].iloc[0], color="black", ls=":", label="ε")
        error_scale(panel)
        title = rows["title"].iloc[0] if "title" in rows else f"{setting}, p = {guess:g}, {reading}"
        panel.set(title=plain(title, 32), xlabel="epoch")
    for panel in axes[::3]:
        panel.set_ylabel("error rate")
    shared_legend(figure, axes)
    return figure
