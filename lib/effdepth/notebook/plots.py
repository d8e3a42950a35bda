"""The kinds of picture that several notebooks draw. Each takes a frame and its look, and returns the figure."""

import math
import textwrap
from collections.abc import Iterable, Mapping, Sequence
from typing import Any

import numpy as np
import pandas as pd
import seaborn as sns
from matplotlib import pyplot as plt
from matplotlib.axes import Axes
from matplotlib.cm import ScalarMappable
from matplotlib.colors import Colormap, LogNorm
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from matplotlib.ticker import LogLocator, MaxNLocator, NullLocator

from effdepth.notebook.style import SEEDS_BAND

PROBES = {
    "ncc_train_error": "train NCC error",
    "ncc_test_error": "test NCC error",
    "cdnv_train": "train CDNV",
    "cdnv_test": "test CDNV",
}
_OWN_ERRORS = {"ncc_train_error": "train_error", "ncc_test_error": "test_error"}
_MARK = "#d7191c"
_DASHES, _MARKERS = ("-", "--", ":"), "o^s"
_FAR_ABOVE = 0.1  # if every error is above this, an axis that reached the tolerances would squeeze them into a band


def wrapped(texts: pd.Series, width: int = 28) -> pd.Series:
    tied = texts.str.replace(" = ", "\N{NO-BREAK SPACE}=\N{NO-BREAK SPACE}")
    return tied.map({text: textwrap.fill(text, width, break_on_hyphens=False) for text in tied.unique()})


def titles(layers: pd.DataFrame, width: int = 28) -> pd.Series:
    """For each row, a name that tells its network from the others. Seeds share one, unless a run did not fit."""
    settings = layers["setting"]
    for subject in ("data", "family"):
        if layers[subject].nunique() == 1:  # the line under the picture names it
            settings = settings.str.removeprefix(f"{layers[subject].iloc[0]}, ")
    parts = [settings] if settings.nunique() > 1 else []
    if layers["depth"].nunique() > 1 or not layers["noise"].any():
        parts.append(layers["depth"].map("L = {}".format))
    if layers["noise"].any():
        parts.append((100 * layers["noise"]).map("{:g}% noise".format))
    title = parts[0].str.cat(parts[1:], sep=", ") if parts[1:] else parts[0]
    return wrapped(title, width) + ("\n(" + layers["status"] + ")").where(~layers["fits"], "")


def without_replaced(layers: pd.DataFrame) -> pd.DataFrame:
    """Leave out a dead run if another seed of its network lived. Otherwise it stays, to show what became of it."""
    all_dead = layers.groupby(["setting", "depth", "noise"])["dead"].transform("all")
    return layers[~layers["dead"] | all_dead]


def log_axis(ax: Axes, low: float, high: float) -> None:
    """A logarithmic y axis over these values, with plain numbers."""
    margin = max(1.002, (high / low) ** 0.06)
    ax.set(yscale="log", ylim=(low / margin, high * margin))
    decades = LogLocator(subs=(1, 2, 5) if high < 300 * low else (1,), numticks=12)
    ax.yaxis.set(major_locator=decades if high > 4 * low else MaxNLocator(5), minor_locator=NullLocator())
    ax.yaxis.set_major_formatter("{x:g}")


def error_axis(ax: Axes, tolerances: Iterable[float] = ()) -> None:
    """A y axis for errors, logarithmic but for a short stretch that reaches 0, with a dotted line at each ε."""
    ax.set_yscale("symlog", linthresh=1e-3, linscale=0.4)
    ax.set_ylim(-1e-4, 1.15)
    ticks, tolerances = [0.0], set(tolerances)
    # Of two labels that would overprint, the earlier stays. A longer one is likelier to be the user's own.
    for tick in [*sorted(tolerances, key=lambda each: -len(f"{each:g}")), 0.001, 0.01, 0.1, 1]:
        if not any(tick / 1.9 < other < 1.9 * tick for other in ticks):
            ticks.append(tick)
    ax.set_yticks(ticks, [f"{tick:g}" for tick in ticks], fontsize="small")
    ax.yaxis.set_minor_locator(NullLocator())
    for epsilon in tolerances:
        ax.axhline(epsilon, color="black", ls=":", lw=0.9)


def panels(count: int, across: int, width: float, height: float) -> tuple[Figure, list[Axes]]:
    """`count` axes of this size in inches, in rows of at most `across`."""
    across, down = min(count, across), math.ceil(count / across)
    figure = plt.figure(figsize=(width * across + 1, height * down), layout="constrained")
    return figure, [figure.add_subplot(down, across, number + 1) for number in range(count)]


def _probe_axis(ax: Axes, values: pd.DataFrame, probe: str, tolerances: Iterable[float]) -> None:
    """An axis that holds all of `values`."""
    positive = values[values > 0]
    if probe == "ncc_train_error" and not values.min(axis=None) > _FAR_ABOVE:
        error_axis(ax, tolerances)
    elif positive.notna().any(axis=None):
        log_axis(ax, positive.min(axis=None), positive.max(axis=None))
    ax.set_ylabel(PROBES[probe])
    ax.xaxis.set_major_locator(MaxNLocator(5, integer=True))


def curves(ax: Axes, rows: pd.DataFrame, x: str, y: str, hue: str | None = None, **look: Any) -> None:
    """A line for each `hue`: the median over seeds, with their range as a band. It breaks where `y` is undefined."""
    rows = rows[[x, y, *filter(None, [hue])]].sort_values(x, kind="stable")
    line = rows[hue] if hue else np.zeros(len(rows))
    is_gap = rows.groupby([line, x])[y].transform("count") == 0
    for _, stretch in rows[~is_gap].groupby(is_gap.groupby(line).cumsum()):
        marker = "o" if stretch[x].nunique() == 1 else ""  # a line through one point can't be seen
        options = {"estimator": "median", "errorbar": ("pi", 100), "marker": marker, "mew": 0} | look
        sns.lineplot(stretch, x=x, y=y, hue=hue, legend=False, err_kws={"gid": SEEDS_BAND}, ax=ax, **options)


class LayerColours:
    """Along one palette, on a logarithmic scale, since the early layers differ most. A marked layer is red."""

    def __init__(self, layers: pd.DataFrame, palette: str | Colormap, marked: float | None = None) -> None:
        self._deepest = layers["layer"].max()
        self._scale = ScalarMappable(LogNorm(1, max(2, self._deepest)), palette)
        self._marked = int(marked) if marked and marked <= self._deepest else None

    def draw(self, ax: Axes, rows: pd.DataFrame, y: str, width: float = 1.2) -> None:
        """A curve over the epochs for each layer."""
        is_marked = rows["layer"] == self._marked
        colours = {layer: tuple(self._scale.to_rgba(layer)) for layer in rows["layer"].unique()}
        curves(ax, rows[~is_marked], "epoch", y, "layer", palette=colours, lw=width)
        curves(ax, rows[is_marked], "epoch", y, color=_MARK, lw=1.7 * width)

    def add_key(self, figure: Figure, axes: Sequence[Axes]) -> None:
        label = f"layer (red: {self._marked})" if self._marked else "layer"
        bar = figure.colorbar(self._scale, ax=axes, label=label, aspect=14, pad=0.01)
        ticks = sorted({each for each in (1, 2, 3, 5, 12, 20, 50, 100) if each <= self._deepest} | {self._marked or 1})
        bar.set_ticks(ticks, labels=list(map(str, ticks)))
        bar.minorticks_off()
        if self._marked:
            bar.ax.axhline(self._marked, color=_MARK, lw=3)


def over_epochs(
    layers: pd.DataFrame,
    probes: Sequence[str],
    palette: str | Colormap,
    tolerances: Iterable[float] = (),
    marked: float | None = None,
) -> Figure:
    """A panel for each network and probe, with a curve for each layer. The network's own error is dashed.

    The networks that fit share their axes.
    """
    layers = without_replaced(layers)
    networks, tolerances = layers.groupby(titles(layers), sort=False), {*tolerances, *layers["epsilon"]}
    figure, axes = panels(len(networks) * len(probes), 4, 2.1, 2.2)
    colours = LayerColours(layers, palette, marked)
    for number, (title, rows) in enumerate(networks):
        for ax, probe in zip(axes[number * len(probes) :], probes, strict=False):
            colours.draw(ax, rows, probe)
            own = [_OWN_ERRORS[probe]] if probe in _OWN_ERRORS else []
            for column in own:
                curves(ax, rows[rows["layer"] == 1], "epoch", column, color="black", ls="--", lw=1)
            sharing = layers[layers["fits"]] if rows["fits"].all() else rows  # a failure would squeeze the others
            _probe_axis(ax, sharing[[probe, *own]], probe, tolerances)
            ax.set(title=title, xlabel="epoch", xlim=(0, 1.04 * rows["epoch"].max()))
            ax.locator_params("x", nbins=3, steps=[1, 2, 5, 10])
    colours.add_key(figure, axes[:4])
    return figure


def mark_layer(ax: Axes, layer: float | None, deepest: int) -> None:
    """An x axis of layers, with a red line at one of them."""
    ax.set_xlabel("layer")
    ax.xaxis.set_major_locator(MaxNLocator(10, integer=True, steps=[1, 2, 4, 10]))
    if layer and layer <= deepest:
        ax.axvline(layer, color=_MARK, lw=1, zorder=1)


def _looks(final: pd.DataFrame, palette: str | Colormap) -> dict[str, dict[str, Any]]:
    """By title. Colour tells the network and dashes the setting, unless there is one network or many settings."""
    settings, networks = pd.factorize(final["setting"])[0], pd.factorize(titles(final.assign(setting="")))[0]
    if settings.max() >= len(_DASHES) or not networks.any():
        settings, networks = 0 * settings, pd.factorize(final["title"])[0]
    shades = plt.get_cmap(palette)(np.linspace(0, 0.92, networks.max() + 1))  # the very lightest is hard to see
    return {
        title: {"color": tuple(shades[network]), "marker": _MARKERS[setting], "ls": _DASHES[setting]}
        for title, setting, network in zip(final["title"], settings, networks, strict=True)
    }


def by_layer(
    final: pd.DataFrame,
    probes: Sequence[str],
    palette: str | Colormap,
    tolerances: Iterable[float] = (),
    marked: float | None = None,
) -> Figure:
    """A panel for each probe, with a line for each network that runs over its layers."""
    final = without_replaced(final)
    final, tolerances = final.assign(title=titles(final)), {*tolerances, *final["epsilon"]}
    figure, axes = panels(len(probes), 2, 3 + 2.5 / len(probes), 3.4)
    looks = _looks(final, palette)
    for ax, probe in zip(axes, probes, strict=True):
        for title, rows in final.groupby("title", sort=False):
            curves(ax, rows, "layer", probe, **looks[title])
        _probe_axis(ax, final[[probe]], probe, tolerances)
        mark_layer(ax, marked, final["layer"].max())
    keys = [Line2D([], [], label=title, **look) for title, look in looks.items()]
    figure.legend(handles=keys, loc="outside right center", fontsize="small", handlelength=3)
    return figure


def by_guess(trials: pd.DataFrame, errors: Mapping[str, str]) -> Figure:
    """A panel for each setting, with a dot for each trial and error. `errors` has the columns, and their names."""
    settings = trials.groupby(wrapped(trials["setting"]), sort=False)
    figure, axes = panels(len(settings), 3, 2.9, 2.9)
    for ax, (title, rows) in zip(axes, settings, strict=True):
        places, guesses = pd.factorize(rows["guess"], sort=True)
        for number, (column, name) in enumerate(errors.items()):
            ax.plot(places + 0.2 * (number - len(errors) / 2 + 0.5), rows[column], "o", alpha=0.7, label=name)
        error_axis(ax, rows["epsilon"])
        ax.set_xticks(range(len(guesses)), [f"{guess:g}" for guess in guesses])
        ax.set(title=title, xlabel="p", ylabel="error", xlim=(-0.5, len(guesses) - 0.5))
    figure.legend(handles=axes[0].lines[: len(errors)], loc="outside upper center", ncols=min(len(axes), len(errors)))
    return figure


def bounds_by_guess(cells: pd.DataFrame, forms: Mapping[str, str]) -> Figure:
    """A panel for each `title`, with a line over p for each form. `forms` has the columns, and their names.

    A grey band covers the values of 1 and more. The last form has the smallest marker, so that it hides no other.
    """
    cells = cells.astype(dict.fromkeys(forms, float))
    groups = cells.groupby(wrapped(cells["title"], 32), sort=False)
    figure, axes = panels(len(groups), 3, 3, 2.9)
    markers = [*"oDXsP"[: len(forms) - 1], "."]
    for ax, (title, rows) in zip(axes, groups, strict=True):
        means = rows.groupby("guess")[list(forms)].mean()
        for (column, name), marker in zip(forms.items(), markers, strict=True):
            ax.plot(means[column].dropna(), marker=marker, ms=7, label=name)
        log_axis(ax, max(1e-3, cells[list(forms)].min(axis=None)), 3)
        ax.axhspan(1, 4, color="0.93", zorder=0)
        ax.set_xticks(means.index, [f"{guess:g}" for guess in means.index])
        ax.set(title=title, xlabel="p", ylabel="error rate")
    drawn = [line for line, column in zip(axes[0].lines, forms, strict=True) if cells[column].notna().any()]
    figure.legend(handles=drawn, loc="outside upper center", ncols=min(len(axes), 3))
    return figure
