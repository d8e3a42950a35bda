"""The cells of Tables 1 to 3 beside the printed ones, and the way from each cell to its runs."""

from collections.abc import Iterator
from typing import Any

import pandas as pd

from effdepth.data.named import title_of
from effdepth.experiments.bound import CELL
from effdepth.experiments.published import as_printed
from effdepth.notebook.markup import Link, escape, to_markdown
from effdepth.spec import at_any_depth

_WITHOUT_DEPTH = "Trials without a clean depth"
_BESIDE_PRINTED = ["dataset", "network", "guess", "printed", "protocol", "bound", "trials", "attempted"]
_BESIDE_PRINTED += ["never_separate", "printed_error", "test_error", "holdout_limit", "grade", "measured_on", "setting"]


def beside_printed(cells: pd.DataFrame, printed: pd.DataFrame) -> pd.DataFrame:
    """The paper's cells with ours.

    Of several settings on one network, the one with the most trials is taken. In a tie, one that isn't shortened is.
    """
    ours = cells.query("grade != 'stand-in' and reading == 'top-layer'").astype({"dataset": "str", "network": "str"})
    ours = ours.assign(is_whole=ours["grade"] == "paper").sort_values(["trials", "is_whole"], ascending=False)
    ours = ours.drop_duplicates(["dataset", "network", "guess"])
    theirs = printed.rename(columns={"bound": "printed", "test_error": "printed_error"})
    table = theirs.merge(as_printed(ours), how="left")[_BESIDE_PRINTED]
    return table.astype(dict.fromkeys(["trials", "attempted", "never_separate"], "Int64"))


def _heading(setting: str, network: str, guess: float, reading: str = "top-layer") -> str:
    name = f"{setting.replace(at_any_depth(network), network)}, p = {guess:g}"
    return name if reading == "top-layer" else f"{name}, {reading}"


def linked(cells: pd.DataFrame, notebook: str) -> pd.DataFrame:
    """`cells`, with each measured value as a link to its trials in that notebook.

    A bound is marked as a least value if some of its trials count as 0 without having been searched.
    """
    shown = cells.astype({"protocol": object, "bound": object})
    for name in ("protocol", "bound"):
        for index, row in cells.dropna(subset=name).iterrows():
            network, reading = row.get("measured_on", row["network"]), row.get("reading", "top-layer")
            has_depth = row["never_separate"] < row["trials"]
            heading = _heading(row["setting"], network, row["guess"], reading) if has_depth else _WITHOUT_DEPTH
            is_open = name == "bound" and not row.get("searched", True) and row["ones"] < row["trials"]
            shown.loc[index, name] = Link(f"{'≥ ' * is_open}{row[name]:.4g}", notebook, heading)
    return shown


def _network(row: Any) -> str:
    name = f"{title_of(row.dataset)}, {row.network}"
    if pd.isna(row.trials):
        return name
    name += f", as {row.measured_on}" if row.measured_on != row.network else ""
    if not row.never_separate:
        return name
    return f"{name} (never separates{'' if row.never_separate == row.trials else f' in {row.never_separate} trials'})"


def for_reading(table: pd.DataFrame, notebook: str) -> pd.DataFrame:
    """A view of `beside_printed`: the bounds alone. One column names the network, so that a phone has room."""
    shown = linked(table, notebook).assign(network=[_network(row) for row in table.itertuples()])
    return shown[["network", "guess", "printed", "bound", "protocol", "trials", "grade"]]


def errors(table: pd.DataFrame) -> pd.DataFrame:
    """From `beside_printed`: each measured network's test error, beside the printed one."""
    rows = table.dropna(subset="trials").drop_duplicates(["dataset", "network", "measured_on"])
    rows = rows.assign(network=[_network(row) for row in rows.itertuples()])
    return rows[["network", "printed_error", "test_error", "holdout_limit"]]


def trial_sections(trials: pd.DataFrame) -> Iterator[str]:
    """In Markdown, for each cell: a heading to which its values link, and its trials with the keys of their runs."""
    names = {"least_error": "SGD's error", "keys": "clean networks", "attempt_keys": "SGD's attempts"}
    has_depth = trials.groupby(CELL)["blocks"].transform("count") > 0
    for (setting, _, _, network, _, guess, reading, _), own in trials[has_depth].groupby(CELL, sort=False):
        shown = own[["split", "corruption", "blocks", "indicator", "least_error", "witness", "keys", "attempt_keys"]]
        shown = shown.dropna(axis="columns", how="all").astype({"indicator": int})
        yield f"### {escape(_heading(setting, network, guess, reading))}"
        yield to_markdown(shown.rename(columns=names), "–")
    if not has_depth.all():
        yield f"### {_WITHOUT_DEPTH}"
        yield "These clean networks don't fit, or never separate. So each of their trials counts as 1, at every p."
        yield to_markdown(trials.loc[~has_depth, ["setting", "split", "keys"]].drop_duplicates().rename(columns=names))
