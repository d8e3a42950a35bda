"""How Tables 1 to 3 show the paper's cells."""

import pandas as pd

from effdepth.data.named import title_of


def _network(dataset: str, network: str, never_separate: int, trials: int) -> str:
    name = f"{title_of(dataset)}, {network}"
    if not never_separate:
        return name
    return f"{name} (never separates{'' if never_separate == trials else f' in {never_separate} of the trials'})"


def for_reading(table: pd.DataFrame) -> pd.DataFrame:
    """One column names the network, and says where it has no depth, so that a narrow screen has room for the values."""
    counts = table[["never_separate", "trials"]].astype(float).fillna(0).astype(int)
    names = map(_network, table["dataset"], table["network"], counts["never_separate"], counts["trials"])
    return table.assign(network=list(names)).drop(columns=["dataset", "never_separate"])
