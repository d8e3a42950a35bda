"""The numbers that the paper prints. They are shown beside measurements, and never feed one."""

from functools import cache
from typing import Any

import pandas as pd
import yaml

from effdepth.files import BUNDLED

# A stand-in is shown beside the numbers of the data set that it stands in for.
_ORIGINALS = {"mnist-sample": "mnist", "cifar10-jpeg": "cifar10"}


@cache
def published() -> dict[str, Any]:
    return yaml.safe_load((BUNDLED / "parameters" / "published.yaml").read_text(encoding="utf-8"))


def printed_rows(item: str) -> pd.DataFrame:
    """A table of the paper, with a row for each cell. A list in an entry has one value for each row."""
    return pd.concat([pd.DataFrame(entry) for entry in published()[item]], ignore_index=True)


def original_of(dataset: str) -> str:
    return _ORIGINALS.get(dataset, dataset)
