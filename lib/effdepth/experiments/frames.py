"""The one description of a run. Every frame, listing and page takes its status, grade and depth from `run_row`."""

from collections.abc import Iterable
from typing import Any

import pandas as pd

from effdepth.bounds import trials
from effdepth.bounds.norms import NAMES as NORMS
from effdepth.data.images import Facts
from effdepth.data.named import NAMED
from effdepth.experiments.setups import OF_EVERY_SEARCH, Setup
from effdepth.probes.depth import EPSILON
from effdepth.spec import ProbePoint, Spec
from effdepth.store.record import Ending, Layers, Measurement, Record
from effdepth.store.runs import Store

NUMBERS = ["train_error", "test_error", "effective_depth", "other_point_depth", *NORMS, "holdout_mistakes"]
_NOT_COLUMNS = {"epoch", "layers", "points", "log10_bounds", "mistakes", "proof_step_errors", "terms", "found"}


def _columns(part: type[Measurement | Ending]) -> list[str]:
    """The fields of a part of a record that go into the frames as they are. A new field is one of them."""
    return [name for name in part.model_fields if name not in _NOT_COLUMNS]


def measured_names() -> list[str]:
    return [*_columns(Measurement), *_columns(Ending)]


def is_dead(record: Record, facts: Facts | None) -> bool:
    """Whether a run diverged or learnt nothing. That is a failure to train, and no evidence of anything.

    Its train error decides, and not whether it was stopped: version 0.3 also stopped networks that had no error left.
    """
    if record.ending is None:
        return True
    if record.spec.is_search or record.spec.rival:
        return False
    if facts is None:  # the error of guessing isn't known
        return record.status == "dead" and record.history[-1].train_error > trials.FITS
    spec, even = record.spec, 1 / facts.classes
    commonest = facts.largest_class / facts.train_images if spec.subset == "all" else even
    commonest += (even - commonest) * spec.random_labels / spec.images
    return trials.is_dead(record.history[-1].train_error, commonest)


def depth_of(record: Record, epsilon: float) -> int | None:
    """A run's final effective depth. A diverged run has none, and a rival method or a search isn't probed."""
    if record.ending is None or not record.ending.points:
        return None
    return record.history[-1].layers.depth(epsilon)


def _status(record: Record | None, facts: Facts | None) -> str:
    if record is None:
        return "not recorded"
    if is_dead(record, facts):
        return "dead" if record.ending else "diverged"
    if record.spec.is_search:
        return "witness found" if record.is_witness else "none found"
    if record.spec.rival:
        return "finished"
    return "fits" if record.history[-1].train_error <= trials.FITS else "did not fit"


def settings_of(spec: Spec) -> dict[str, Any]:
    """A spec's fields, with None for those that played no part: searches and rival methods train in their own ways."""
    fields = dict(spec) | {"milestones": " ".join(map(str, spec.milestones))}
    if spec.is_search:
        return fields | dict.fromkeys(OF_EVERY_SEARCH)
    if spec.rival:
        return fields | dict.fromkeys([*OF_EVERY_SEARCH.keys() - {"learning_rate"}, "architecture", "depth"])
    return fields


def run_row(
    spec: Spec, record: Record | None, setting: Setup | None = None, noise: float | None = None
) -> dict[str, Any]:
    """A run's settings and results. One that no parameters asked for has no `setting`, and so no grade.

    `counts` says whether the claims' rules see it: a network on true labels must fit, and any other must not be dead.
    """
    facts = setting.facts if setting else NAMED.get(spec.dataset)
    row: dict[str, Any] = {"data": facts.title if facts else "own", "grade": None, "epsilon": EPSILON}
    row |= setting.columns if setting else {}
    row |= settings_of(spec) | {"key": spec.key, "network": spec.network, "images": spec.images}
    row |= {"noise": spec.random_labels / spec.train_size if noise is None else noise}
    row |= {"grade": "no grade"} if spec.is_search else {}
    row |= {"recipe": None} if spec.is_search or spec.rival else {}
    status = _status(record, facts)
    row |= {"status": status, "fits": status == "fits", "dead": status in ("dead", "diverged")}
    row |= {"diverged": status == "diverged"} | dict.fromkeys([*NUMBERS, *measured_names()])
    row["counts"] = not row["dead"] and (status != "did not fit" or spec.random_labels > 0)
    if record and (ending := record.ending):
        row |= {name: getattr(record.history[-1], name) for name in _columns(Measurement)}
        row |= {name: getattr(ending, name) for name in _columns(Ending)}
        row |= ending.log10_bounds | {"effective_depth": depth_of(record, row["epsilon"])}
        for point in ending.points.keys() - {spec.probe_point}:
            row["other_point_depth"] = ending.points[point].depth(row["epsilon"])
    return row


def run_frame(rows: Iterable[dict[str, Any]]) -> pd.DataFrame:
    rows = list(rows)
    return pd.DataFrame(rows, columns=None if rows else NUMBERS).astype(dict.fromkeys(NUMBERS, float))


def _probed(record: Record | None, at_both_points: bool) -> list[tuple[Measurement, ProbePoint, Layers]]:
    if record is None or record.ending is None:
        return []
    if at_both_points:
        return [(record.history[-1], *each) for each in record.ending.points.items()]
    return [(at, record.spec.probe_point, at.layers) for at in record.history]


def layer_frame(runs: pd.DataFrame, store: Store, at_both_points: bool = False) -> pd.DataFrame:
    """A row for each layer of each measurement of `runs`, or of their last one `at_both_points`."""
    probes, of_the_epoch = list(Layers.model_fields), ["epoch", *_columns(Measurement)]
    whole = ["probe_point", *of_the_epoch]
    rows = [
        (number, point, *(getattr(at, name) for name in of_the_epoch), layer, *values)
        for number, key in enumerate(runs["key"])
        for at, point, layers in _probed(store.find(key), at_both_points)
        for layer, values in enumerate(layers.by_layer(), 1)
    ]
    measured = pd.DataFrame(rows, columns=["run", *whole, "layer", *probes]).astype(dict.fromkeys(probes, float))
    if at_both_points:
        measured["is_own_point"] = measured["probe_point"] == runs["probe_point"].to_numpy()[measured["run"].tolist()]
    described = runs.drop(columns=[*whole, *NORMS, *_columns(Ending)], errors="ignore")
    return described.iloc[measured.pop("run")].reset_index(drop=True).join(measured)
