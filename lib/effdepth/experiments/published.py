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
