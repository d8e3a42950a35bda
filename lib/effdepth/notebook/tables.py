"""The kinds of table that several figures have. Each takes frames."""

from collections.abc import Iterable

import pandas as pd

from effdepth.claims.seeds import effective_depths, joined
from effdepth.experiments.published import published
from effdepth.probes.depth import depths_at


def _naming(runs: pd.DataFrame) -> list[str]:
    return ["network", *["noise"] * bool(runs["noise"].any()), "seed", "setting", "grade", "status", "train_error"]


def depths(runs: pd.DataFrame, final: pd.DataFrame, tolerances: Iterable[float]) -> pd.DataFrame:
    """Each run's errors, and its effective depth at its own ε and at each of `tolerances`."""
    table = runs[[*_naming(runs), "test_error"]].copy()
    for tolerance in sorted({*tolerances, *runs["epsilon"]}):
        table[f"d({tolerance:g})"] = runs["key"].map(depths_at(final, tolerance)).astype("Int64")
    return table


def joined_depths(final: pd.DataFrame, epsilon: float, by: str = "depth") -> dict[float, int | None]:
    """The effective depth of the networks that count, with their seeds joined. None where no layer separates."""
    found = effective_depths(final[final["counts"]], epsilon, by)
    return {each: None if pd.isna(depth) else int(depth) for each, depth in found.items()}


def top_layer(final: pd.DataFrame) -> pd.DataFrame:
    """Each run's CDNV at its last layer."""
    return final.query("layer == depth")[[*_naming(final), "cdnv_train", "cdnv_test"]]


def accuracies(final: pd.DataFrame, by: list[str]) -> pd.DataFrame:
    """The train NCC accuracy, joined over seeds: a row for each network, named by `by`, and a column for each layer."""
    return (1 - joined(final).pivot_table("ncc_train_error", by, "layer", sort=False)).round(4).reset_index()


def beside_figure_one(final: pd.DataFrame) -> pd.DataFrame:
    """The accuracies of the first eight layers, beside those that were read from the paper's Figure 1.

    Dead runs are left out, and a network that did not fit is never joined with one that did.
    """
    ours = accuracies(final.query("layer <= 8 and noise == 0 and not dead"), ["depth", "setting", "grade", "status"])
    printed = published()["figure1"]
    theirs = pd.DataFrame([{"depth": depth} | dict(enumerate(row, 1)) for depth, row in printed["accuracy"].items()])
    theirs["setting"] = f"printed for {printed['network']}, model-read"
    return pd.concat([ours, theirs]).sort_values("depth", kind="stable")
