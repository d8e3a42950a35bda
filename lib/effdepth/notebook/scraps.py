"""Reading what an executed notebook has glued. The summaries, `verify`, the report and the README use nothing else.

A table's scrap has its name, and is a DataFrame. So are `verdicts` and `runs`. `about` is a dict.
"""

from dataclasses import dataclass
from itertools import product
from pathlib import Path
from typing import Any

import nbformat
import pandas as pd
import scrapbook

from effdepth.errors import EffdepthError


def glue_frame(name: str, frame: pd.DataFrame) -> None:
    """The encoder needs one type to a column, and names that are text."""
    mixed = frame.select_dtypes(object, exclude="str").columns
    scrapbook.glue(name, frame.astype(dict.fromkeys(mixed, "str")).rename(columns=str), encoder="pandas")


def glue_view(name: str, view: object) -> None:
    """What is shown needs a name of its own, since a scrap that is displayed reads back with no data."""
    scrapbook.glue(f"view of {name}", view, encoder="display")


@dataclass
class Executed:
    about: dict[str, Any]
    scraps: Any

    @classmethod
    def read(cls, source: Path | nbformat.NotebookNode) -> "Executed":
        try:
            scraps = scrapbook.read_notebook(nbformat.read(source, 4) if isinstance(source, Path) else source).scraps
            about, shown = dict(scraps["about"].data), [name.removeprefix("view of ") for name in scraps]
            for kind, ending in (("figures", ".png"), ("tables", "")):  # a notebook's file has its keys sorted
                about[kind] = dict(sorted(about.get(kind, {}).items(), key=lambda item: shown.index(item[0] + ending)))
            return cls(about, scraps)
        except (ValueError, KeyError, TypeError, AttributeError, OSError, nbformat.ValidationError) as error:
            raise EffdepthError(
                f"{source} is damaged, is from an earlier version, or wasn't executed to its end. Run it again."
            ) from error

    @property
    def files(self) -> list[str]:
        """The names of the pictures and the tables that the notebook saved."""
        tables = [*self.about["tables"], f"{self.about['id']}_runs"]
        pairs = (*product(self.about["figures"], ["png", "pdf"]), *product(tables, ["csv", "tex"]))
        return [f"{name}.{ending}" for name, ending in pairs]

    def frame(self, name: str) -> pd.DataFrame:
        return self.scraps[name].data

    def view(self, name: str, kind: str) -> str:
        return self.scraps[f"view of {name}"].display["data"][kind]
