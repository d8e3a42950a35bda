"""One cell of the bound, which is an experiment's first setting, beside settings that change it."""

from collections.abc import Hashable
from typing import Any

import pandas as pd

from effdepth.experiments.bound import Bound
from effdepth.parameters.schema import RECIPES, Settings
from effdepth.wording import counted, listed

CELL = "the cell"
# The parameters that the notebook explains, each with the words for its not having been varied.
_EXPLAINED = {
    "corrupted_epochs_share": "longer training of the corrupted networks",
    "recipe": "the other recipe",
    "reading": "the other reading",
    "guesses": "another guess",
}


def _changed(values: Settings, cell: Settings) -> list[str]:
    """A recipe stands for all that it sets."""
    names = [name for name in Settings.model_fields if getattr(values, name) != getattr(cell, name)]
    return [name for name in names if "recipe" not in names or name not in RECIPES[values.recipe]]


def _words(name: str, values: Settings) -> str:
    if name == "corrupted_epochs_share":
        return f"corrupted networks for {round(values.epochs * values.corrupted_epochs_share)} epochs"
    if name == "guesses":
        return f"p = {listed(f'{guess:g}' for guess in values.guesses)}"
    return f"{name}: {getattr(values, name)}"


def names(bound: Bound) -> dict[str, str]:
    """For each setting's label, how it differs from the cell."""
    cell, *others = bound.settings
    return {cell.label: CELL} | {
        each.label: listed(_words(name, each.values) for name in _changed(each.values, cell.values)) for each in others
    }


def _evidence(row: dict[Hashable, Any]) -> str:
    """The earlier error tells a network that has levelled off from one that was stopped on its way."""
    least, earlier = row["least NCC error"], row["one measurement earlier"]
    if pd.isna(least):
        return "No corrupted network was measured, which counts as F = 1."
    sentence = f"The least NCC error is {least:.3g}, beside ε = {row['ε']:g}"
    if pd.notna(earlier):
        sentence += f"; one measurement earlier it was {earlier:.3g}"
    return f"{sentence}. That network's train error is {row['train error']:.2g}."


def findings(bound: Bound, cells: pd.DataFrame) -> list[str]:
    """`cells` is the notebook's table. What was not varied is named too."""
    sentences = []
    for row in cells.to_dict("records"):
        where = "In the cell" if row["variation"] == CELL else f"With {row['variation']}"
        opening = f"{where}, F + p is {row['F + p']:.3g}"
        sentences.append(f"{opening}, from {counted(row['trials'], 'trial')}. {_evidence(row)} Grade: {row['grade']}.")
    cell = bound.settings[0].values
    varied = {name for each in bound.settings for name in _changed(each.values, cell)}
    if left := [words for name, words in _EXPLAINED.items() if name not in varied]:
        sentences.append(f"Not measured: {listed(left)}.")
    return sentences
