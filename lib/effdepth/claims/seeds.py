"""The one way in which seeds are joined: by their median, so that an unstable run can't outweigh the sound ones."""

import pandas as pd

from effdepth.probes.depth import separates
from effdepth.store.record import Layers


def joined(layers: pd.DataFrame, by_epoch: bool = False) -> pd.DataFrame:
    """A row for each network, noise level and layer, with each measured value as its median over the seeds.

    `layers` has one measurement of each run, or several with `by_epoch`.
    On true labels, a run that did not fit is never joined with one that did, and a dead one never with a living one.
    """
    measured = [*Layers.model_fields, "train_error", "test_error"]
    places = ["setting", "depth", "noise", "probe_point", "dead", "counts", *["epoch"] * by_epoch, "layer"]
    medians = layers.groupby(places, sort=False)[measured].transform("median").round(9)
    rows = layers.assign(**medians).drop_duplicates(places)
    return rows.drop(columns=["key", "seed", "effective_depth", "other_point_depth"])


def effective_depths(final: pd.DataFrame, epsilon: float, by: str | list[str]) -> pd.Series:
    """The effective depth that the joined errors give, for each value of `by`. NaN where no layer separates."""
    rows = joined(final, by_epoch="epoch" in by)
    within = separates(rows["ncc_train_error"], rows["leave_one_out_error"], epsilon)
    return rows.assign(layer=rows["layer"].where(within)).groupby(by)["layer"].min()
