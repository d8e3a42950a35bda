"""What the notebooks' plots share: probes in long form for seaborn, and the axes on which errors are read."""

import textwrap
from collections.abc import Iterable
from typing import TYPE_CHECKING

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.cm import ScalarMappable
from matplotlib.colors import Normalize
from matplotlib.ticker import LogLocator, MaxNLocator, NullLocator

if TYPE_CHECKING:
    from seaborn import FacetGrid

PROBES = {
    "ncc_train_error": "train NCC error",
    "ncc_test_error": "test NCC error",
    "cdnv_train": "train CDNV",
    "cdnv_test": "test CDNV",
}


def wrapped(texts: pd.Series, width: int = 28) -> pd.Series:
    tied = texts.str.replace(" = ", "\N{NO-BREAK SPACE}=\N{NO-BREAK SPACE}")
    return tied.map({text: textwrap.fill(text, width, break_on_hyphens=False) for text in tied.unique()})


def by_probe(layers: pd.DataFrame, *probes: str) -> pd.DataFrame:
    """A row for each `probe` of each row of `layers`, with its `value` and the whole network's `own_error`.

    `title` tells the networks apart. Seeds share one, unless a run is dead or did not fit.
    """
    settings, subjects = layers["setting"], (layers["data"] + ", " + layers["family"] + ", ").unique()
    if len(subjects) == 1:  # the line under the picture names it
        settings = settings.str.removeprefix(subjects[0])
    parts = [settings] if settings.nunique() > 1 else []
    if layers["depth"].nunique() > 1 or not layers["noise"].any():
        parts.append(layers["depth"].map("L = {}".format))
    if layers["noise"].any():
        parts.append((100 * layers["noise"]).map("{:g}% noise".format))
    title = parts[0].str.cat(parts[1:], sep=", ") if parts[1:] else parts[0]
    rows = layers.assign(title=wrapped(title.where(layers["fits"], title + " (" + layers["status"] + ")")))
    kept = ["title", "key", "fits", "epsilon", "epoch", "layer", "train_error", "test_error"]
    rows = rows.melt(kept, list(probes), var_name="probe")
    own = {"ncc_train_error": rows["train_error"], "ncc_test_error": rows["test_error"]}
    return rows.assign(own_error=np.select([rows["probe"] == name for name in own], list(own.values()), np.nan))


def log_axis(ax: Axes, low: float, high: float) -> None:
    """A logarithmic y axis over these values, with plain numbers."""
    ax.set(yscale="log", ylim=(low / 1.15, high * 1.15))
    decades = LogLocator(subs=(1, 2, 5) if high < 300 * low else (1,), numticks=12)
    ax.yaxis.set(major_locator=decades if high > 4 * low else MaxNLocator(5), minor_locator=NullLocator())
    ax.yaxis.set_major_formatter("{x:g}")


def error_axis(ax: Axes, tolerances: Iterable[float] = ()) -> None:
    """A y axis for errors, logarithmic but for a short stretch that reaches 0, with a dotted line at each ε."""
    ax.set_yscale("symlog", linthresh=1e-3, linscale=0.4)
    ax.set_ylim(-1e-4, 1)
    ticks = sorted({0, 0.001, 0.1, 1, *(tolerances := set(tolerances))} | (set() if len(tolerances) > 1 else {0.01}))
    ax.set_yticks(ticks, [f"{tick:g}" for tick in ticks], fontsize="small")
    ax.yaxis.set_minor_locator(NullLocator())
    for epsilon in tolerances:
        ax.axhline(epsilon, color="black", ls=":", lw=0.9)


def dress(grid: "FacetGrid", rows: pd.DataFrame, tolerances: Iterable[float] = ()) -> None:
    """Give each panel of a grid of `by_probe`'s rows the axis of its probe. Networks that fit set its limits."""
    counting = rows[rows["fits"]] if rows["fits"].any() else rows
    for facet, ax in grid.axes_dict.items():
        probe, title = facet if isinstance(facet, tuple) else (facet, "")
        values = counting.loc[counting["probe"] == probe, ["value", "own_error"]].stack()
        values = values[values > 0]
        if probe == "ncc_train_error":
            error_axis(ax, tolerances)
        elif len(values):
            log_axis(ax, values.min(), values.max())
        ax.set(title=title, ylabel=PROBES[probe])
        ax.yaxis.label.set_visible(not title or ax in grid.axes[:, 0])
        ax.xaxis.set_major_locator(MaxNLocator(5, integer=True))
    grid.tight_layout()


def layer_key(grid: "FacetGrid", rows: pd.DataFrame, palette: str) -> None:
    """A colour bar for `hue="layer"`. It is much quicker to lay out than seaborn's legend."""
    from seaborn import color_palette  # `effdepth.plot` needs this module, and not seaborn

    colours = ScalarMappable(Normalize(1, max(2, rows["layer"].max())), color_palette(palette, as_cmap=True))
    place = grid.figure.add_axes((1, 0.3, 0.12 / grid.figure.get_figwidth(), 0.4))
    grid.figure.colorbar(colours, place, label="layer", ticks=MaxNLocator(6, integer=True))
