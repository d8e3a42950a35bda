"""The numbers that the paper prints. They are shown beside measurements, and never feed one."""

from functools import cache
from typing import Any

import pandas as pd
import yaml

from effdepth.files import BUNDLED


@cache
def published() -> dict[str, Any]:
    return yaml.safe_load((BUNDLED / "parameters" / "published.yaml").read_text(encoding="utf-8"))


def printed(item: str) -> pd.DataFrame:
    """A table of the paper, with a row for each cell. A list in an entry has one value for each row."""
    return pd.concat([pd.DataFrame(entry) for entry in published()[item]], ignore_index=True)


def as_printed(frame: pd.DataFrame) -> pd.DataFrame:
    """`frame`, with each `network` under the name that the paper's tables give it, and its own under `measured_on`.

    The authors' code computes CONVRES as CONV. So our CONV is one reading of a cell that is printed as CONVRES.
    """
    names = set(printed("table1")[["dataset", "network"]].itertuples(index=False))
    twins = frame["network"].str.replace("CONV-", "CONVRES-")
    is_printed = [pair in names for pair in zip(frame["dataset"], twins, strict=True)]
    return frame.assign(measured_on=frame["network"], network=twins.where(is_printed, frame["network"]))
