"""Probes layer by layer: over training, and at its end."""

import math

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.cm import ScalarMappable
from matplotlib.colors import BoundaryNorm, ListedColormap
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator

from effdepth.plots.style import PALE, error_scale, log_scale, ordered_colours, panels, plain, shared_legend, styled

_TITLES = {
    "ncc_train_error": "train NCC accuracy",
    "ncc_test_error": "test NCC accuracy",
    "cdnv_train": "train CDNV",
    "cdnv_test": "test CDNV",
}
_ABOVE_INSET = 0.65  # the share of a panel that an inset leaves free
_LATE, _HIGH = 0.4, 0.97  # the inset shows epochs after this share of training, and accuracies above this


def _values(frame: pd.DataFrame, column: str) -> pd.Series:
    """Errors are drawn as accuracies, as in the paper. A CDNV of 0 has no place on a log scale."""
    return 1 - frame[column] if column.endswith("error") else frame[column].where(frame[column] > 0)


def _networks(layers: pd.DataFrame) -> list[pd.DataFrame]:
    """Seeds are averaged, but one that didn't fit is kept apart."""
    return [rows for _, rows in layers.groupby(["setting", "depth", "noise", "fits"], sort=False)]


def _fits(rows: pd.DataFrame) -> bool:
    return bool(rows["fits"].iloc[0])


def _any_fits(layers: pd.DataFrame) -> bool:
    """Judged at the lowest noise, since a corrupted network is never marked as not fitting."""
    return bool(layers.loc[layers["noise"] == layers["noise"].min(), "fits"].any())


def _is_apart(rows: pd.DataFrame, among: pd.DataFrame) -> bool:
    """A network that didn't fit is grey, and sets no axis. But where none fits, they are all that there is to see."""
    return not _fits(rows) and _any_fits(among)


def _name(rows: pd.DataFrame, among: pd.DataFrame) -> str:
    first, is_noisy, parts = rows.iloc[0], among["noise"].any(), []
    if among["setting"].nunique() > 1:
        parts.append(first["setting"])
    if among["depth"].nunique() > 1 or not is_noisy:
        parts.append(f"L = {first['depth']}")
    if is_noisy:
        parts.append(f"{100 * first['noise']:g}% noise")
    return ", ".join(parts) + ("" if _fits(rows) else " (did not fit)")


def draw_curves(ax: Axes, rows: pd.DataFrame, probe: str, colours: list[object], width: float = 1.2) -> None:
    """One network's probe against the epoch, a curve for each layer, averaged over seeds."""
    curves = rows.assign(value=_values(rows, probe)).groupby(["layer", "epoch"])["value"].mean()
    marker = "o" if rows["epoch"].nunique() == 1 else ""
    for layer, curve in curves.groupby("layer"):
        ax.plot(curve.droplevel("layer"), color=colours[layer - 1], lw=width, marker=marker)
    if probe.startswith("ncc"):
        own = 1 - rows.groupby("epoch")[probe.removeprefix("ncc_")].mean()
        ax.plot(
            own,
            "--",
            color="black",
            lw=width * 0.8,
            marker=marker and "x",
            label="the network's own accuracy",
        )
    elif curves.notna().any():
        log_scale(ax)
    if (defined := curves.dropna().index.get_level_values("epoch")).max() < rows["epoch"].max():
        ax.set_xlim(0, rows["epoch"].max())
        ax.text(0.5, 0.5, f"undefined after epoch {defined.max()}", ha="center", transform=ax.transAxes)


def _add_insets(axes: list[Axes], groups: list[pd.DataFrame], colours: list[object]) -> None:
    """Make room under the late curves of train accuracy, and magnify them there, where that hides none."""
    lates = [rows[rows["epoch"] >= _LATE * rows["epoch"].max()] for rows in groups]
    worst = [late["ncc_train_error"].max() for late in lates]
    span = min(1, max(max(worst) / _ABOVE_INSET, 1 - axes[0].get_ylim()[0], 0.01))
    axes[0].set_ylim(1 - span, 1 + 0.03 * span)
    for ax, late, error in zip(axes, lates, worst, strict=False):
        has_room = error <= span * _ABOVE_INSET + 1e-9
        if has_room and late["epoch"].nunique() > 1 and 1 - late["ncc_train_error"].min() > _HIGH:
            inset = ax.inset_axes((0.56, 0.09, 0.42, 0.23), ylim=(_HIGH, 1.002), yticks=(_HIGH, 0.99))
            draw_curves(inset, late, "ncc_train_error", colours, width=0.8)
            inset.tick_params(labelsize=6, length=2, pad=1)
            inset.spines[:].set_visible(True)


def _draw_row(row: list[Axes], layers: pd.DataFrame, probe: str, colours: list[object]) -> None:
    groups = _networks(layers)
    together = [(ax, rows) for ax, rows in zip(row, groups, strict=False) if not _is_apart(rows, layers)]
    for ax, _ in together[1:]:
        ax.sharey(together[0][0])
    for ax, rows in zip(row, groups, strict=False):
        greys: list[object] = [str(grey) for grey in np.linspace(0.45, 0.85, rows["depth"].max())]
        draw_curves(ax, rows, probe, greys if _is_apart(rows, layers) else colours)
        ax.xaxis.set_major_locator(MaxNLocator(5, integer=True))
    if probe == "ncc_train_error" and _any_fits(layers):
        _add_insets([ax for ax, _ in together], [rows for _, rows in together], colours)


@styled
def training_curves(layers: pd.DataFrame, *probes: str, ax: Axes | None = None) -> Figure:
    """For each probe, a panel for each network of `Experiment.layers`."""
    groups = _networks(layers)
    columns = len(groups) if len(groups) <= 5 else 3
    slots = math.ceil(len(groups) / columns) * columns if groups else 0
    figure, axes = panels(slots * len(probes), columns, (3.4 if columns < 4 else 2.6, 2.5), ax)
    if not groups:
        return figure
    deepest = int(max(rows["layer"].max() for rows in groups if not _is_apart(rows, layers)))
    colours, drawn = ordered_colours(deepest), []
    for block, probe in enumerate(probes):
        row = axes[block * slots : (block + 1) * slots]
        _draw_row(row, layers, probe, colours)
        for index, (panel, rows) in enumerate(zip(row, groups, strict=False)):
            label = "" if index % columns else _TITLES[probe]
            panel.set(title=plain(_name(rows, layers), 30), xlabel="epoch", ylabel=label)
            drawn.append(panel)
        for spare in row[len(groups) :]:
            spare.remove()
    key = ScalarMappable(BoundaryNorm(np.arange(deepest + 1) + 0.5, deepest), ListedColormap(colours))
    ticks, shrink = range(1, deepest + 1, math.ceil(deepest / 20)), min(1, 2 * columns / len(drawn))
    figure.colorbar(key, ax=drawn, ticks=ticks, label="layer", aspect=30, shrink=shrink, pad=0.015).minorticks_off()
    shared_legend(figure, drawn)
    return figure


@styled
def final_profile(
    final_layers: pd.DataFrame, *probes: str, epsilon: float | None = None, ax: Axes | None = None
) -> Figure:
    """Probes against the layer at the end of training, a line for each network. Errors are drawn as errors."""
    groups = _networks(final_layers)
    together = [rows for rows in groups if not _is_apart(rows, final_layers)]
    others = [rows for rows in groups if _is_apart(rows, final_layers)]
    figure, axes = panels(len(probes) if groups else 0, size=(4.6, 3.1), ax=ax)
    for panel, probe in zip(axes, probes, strict=False):
        for rows, colour in zip(together, ordered_colours(len(together)), strict=True):
            label = plain(_name(rows, final_layers), 60)
            panel.plot(rows.groupby("layer")[probe].mean(), "o-", color=colour, label=label, clip_on=False)
        if probe == "ncc_train_error" and _any_fits(final_layers):
            error_scale(panel)
            if epsilon is not None:
                panel.axhline(epsilon, color="black", ls=":", lw=1, label=f"ε = {epsilon:g}")
        elif probe.startswith("cdnv") and (final_layers[probe] > 0).any():
            log_scale(panel)
        panel.set(xlim=panel.get_xlim(), ylim=panel.get_ylim())
        for rows in others:
            label = plain(_name(rows, final_layers), 60)
            panel.plot(rows.groupby("layer")[probe].mean(), ".--", color=PALE, lw=1, label=label, zorder=1)
        panel.set(xlabel="layer", ylabel=_TITLES[probe].replace("accuracy", "error"))
        panel.xaxis.set_major_locator(MaxNLocator(integer=True))
    shared_legend(figure, axes)
    return figure
