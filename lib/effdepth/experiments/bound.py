"""The frames of the bound: its clean networks, attempts, searches, trials and cells."""

import math
from collections.abc import Iterator
from fractions import Fraction
from functools import cached_property
from typing import Any

import pandas as pd

from effdepth.bounds import terms
from effdepth.experiments.bound_runs import BoundRuns, Trial
from effdepth.experiments.delta2 import Delta2
from effdepth.experiments.frames import depth_of, is_dead
from effdepth.experiments.searches import search_rows
from effdepth.probes.depth import first_separable
from effdepth.spec import Spec
from effdepth.store.record import Record

_ON_SECOND_HALF = ["holdout_limit", "proof_step_error", "proof_step", "proof_step_later", "repaired_depth"]
_TRIAL = ["setting", "depth", "reading", "guess", "split", "corruption"]
_KINDS = {"network": "str", "blocks": "Int64", "most_attempts": int, "searched": bool, "search": "str"}
_KINDS |= {"attempts": int, "attempt_keys": "str", "protocol": "boolean", "witness": "str", "indicator": bool}
_KINDS |= {"alpha": float, "delta2": float}
CELL = ["setting", "dataset", "family", "network", "depth", "guess", "reading", "grade"]


def cells_of(trials: pd.DataFrame) -> pd.DataFrame:
    """A row for each cell. F₀ is `protocol_ones` of the `attempted` trials, and F is `ones` of all `trials`.

    `protocol` is F₀ + p. `bound` is F + p, unless the cell was not searched and has no witness either.
    """
    cells = trials.groupby(CELL, sort=False, as_index=False).agg(
        F0=("protocol", "mean"),
        protocol_ones=("protocol", "sum"),
        attempted=("protocol", "count"),
        F=("indicator", "mean"),
        ones=("indicator", "sum"),
        trials=("indicator", "size"),
        splits=("split", "nunique"),
        searched=("searched", "all"),
        never_separate=("blocks", lambda blocks: blocks.isna().sum()),
        test_error=("test_error", "mean"),
        holdout_limit=("holdout_limit", "max"),
        alpha=("alpha", "first"),
        delta2=("delta2", "first"),
    )
    cells["protocol"] = cells["F0"].astype(float) + cells["guess"]
    return cells.assign(bound=(cells["F"] + cells["guess"]).where(cells["searched"] | (cells["ones"] > 0)))


class Bound(BoundRuns):
    delta2: Delta2 | None = None  # supplies α and δ², where it has decided them for the same data and network

    @cached_property
    def _measured_delta2(self) -> dict[tuple[str, str, float], tuple[float, float]]:
        if self.delta2 is None or self.delta2.missing():
            return {}
        rows = self.delta2.estimates.query("decided").to_dict("records")
        return {(row["fingerprint"], row["network"], row["guess"]): (row["alpha"], row["delta2"]) for row in rows}

    @cached_property
    def clean(self) -> pd.DataFrame:
        """The rows of `runs` that were trained on S₁, with their hold-out limit and the proof's unstated step."""
        clean = self.runs[self.runs["subset"] == "s1"].reset_index(drop=True)
        extra = [_on_second_half(self.store.find(run.key), run.epsilon) for run in clean.itertuples()]
        return clean.join(pd.DataFrame(extra, columns=_ON_SECOND_HALF, dtype=float))

    @cached_property
    def attempts(self) -> pd.DataFrame:
        """A row for each corrupted network of each trial. `ncc_error` is its least within the blocks that count.

        `earlier_error` is the same at the measurement before the last, where there is one.
        """
        rows = []
        for trial in self._trials:
            blocks = self._blocks(trial)
            for record in map(self.record, self._play(trial)[0]):
                row = (trial.setting.label, *trial[1:], record.spec.network, record.spec.seed, record.key)
                errors = [min(each.layers.ncc_train_error[:blocks]) for each in record.history]
                earlier = errors[-2] if len(errors) > 1 else None
                is_alive = not is_dead(record, trial.setting.facts)
                rows.append((*row, errors[-1], earlier, record.history[-1].train_error) if is_alive else row)
        numbers = ["ncc_error", "earlier_error", "train_error"]
        columns = [*_TRIAL, "network", "seed", "key", *numbers]
        frame = pd.DataFrame([dict(zip(columns, row, strict=False)) for row in rows], columns=columns)
        kinds = dict.fromkeys([*numbers, "guess"], float) | dict.fromkeys(["depth", "split", "corruption"], int)
        return self._with_settings(frame.astype(kinds))

    @cached_property
    def _by_corrupted_set(self) -> dict[tuple[object, ...], list[str]]:
        found: dict[tuple[object, ...], list[str]] = {}
        for key, spec in self.store.index.items():
            found.setdefault(corrupted_set(spec), []).append(key)
        return found

    def _on_same_set(self, spec: Spec) -> Iterator[Record]:
        for key in self._by_corrupted_set.get(corrupted_set(spec), ()):
            other = self.store.find(key)
            if other and (self.only_seen is None or self.store.is_packaged(key) or other.digest in self.only_seen):
                yield other

    def seen_unasked(self) -> set[str]:
        others = map(self.store.find, self.witnessed["witness"].dropna())
        return super().seen_unasked() | {other.digest for other in others if other}

    @cached_property
    def searches(self) -> pd.DataFrame:
        """A row for each search for a witness, failed ones too."""
        return search_rows(self, (run for run in self.needed() if run.spec.is_search))

    def _witness(self, trial: Trial, blocks: int) -> str | None:
        """The key of a recorded network that separates the trial's set within `blocks`.

        One that a search found comes first, since only those have weights that anyone can check.
        Among those, the one with the fewest blocks does.
        """
        own = trial.search(blocks)
        asked = [own] if self._search(trial) else []
        asked += [spec for spec in self._play(trial)[0] if spec.measure_on == "plain"] if trial.is_attempted else []
        records = (*map(self.record, asked), *self._on_same_set(own))
        for record in sorted(records, key=lambda record: (not record.is_witness, record.spec.depth)):
            if _fewest_errors(record, blocks) <= (own.allowed_errors or 0):
                return record.key
        return None

    def _trial_row(self, trial: Trial) -> dict[str, Any]:
        setting, blocks, search = trial.setting, self._blocks(trial), self._search(trial)
        tried, protocol = self._play(trial) if trial.is_attempted else ([], None)
        witness = self._witness(trial, blocks) if blocks else None
        network = setting.values.network(trial.depth)
        alpha, delta2 = self._measured_delta2.get((setting.facts.fingerprint, network, trial.guess), (1.0, 0.0))
        return trial._asdict() | {
            "setting": setting.label,
            "network": network,
            "blocks": blocks,
            "most_attempts": setting.values.attempts,
            "searched": trial.is_searched,
            "search": search.spec.key if search else None,
            "attempts": len(tried),
            "attempt_keys": " ".join(spec.key for spec in tried) or None,
            "protocol": protocol,
            "witness": witness,
            "indicator": bool(blocks is None or protocol or witness),
            "alpha": alpha,
            "delta2": delta2,
        }

    @cached_property
    def witnessed(self) -> pd.DataFrame:
        """A row for each trial, attempted or not. `indicator` counts witnesses, and `protocol` SGD alone.

        `keys`, `test_error` and `holdout_limit` are of its clean networks, and `least_error`, `earlier_error` and
        `train_error` of the attempt that came nearest. α and δ² are as measured, or else 1 and 0.
        """
        trials = pd.DataFrame(map(self._trial_row, self._all_trials), columns=[*_TRIAL, *_KINDS])
        trials = trials.astype(_KINDS | self.attempts.dtypes[_TRIAL].to_dict())
        clean = self.clean.assign(**self.clean[["test_error", "holdout_limit"]].mask(self.clean["dead"]))
        splits = clean.groupby(["setting", "depth", "split"], as_index=False).agg(
            keys=("key", " ".join), test_error=("test_error", "mean"), holdout_limit=("holdout_limit", "max")
        )
        best = self.attempts.sort_values("ncc_error", kind="stable").drop_duplicates(_TRIAL)
        best = best[[*_TRIAL, "ncc_error", "earlier_error", "train_error"]].rename(columns={"ncc_error": "least_error"})
        return self._with_settings(trials.merge(splits, how="left").merge(best, how="left"))

    @cached_property
    def trials(self) -> pd.DataFrame:
        """The rows of `witnessed` on which the protocol was run."""
        return self.witnessed.dropna(subset="protocol").reset_index(drop=True).astype({"blocks": float})

    @cached_property
    def attempt_curves(self) -> pd.DataFrame:
        """A row for each attempt and measured epoch, with its least NCC error within the blocks to beat."""
        attempts = self.attempts[[*_TRIAL, "key"]].merge(self.trials[[*_TRIAL, "blocks"]])
        layers = attempts.merge(self.layers[["setting", "key", "epoch", "layer", "ncc_train_error", "train_error"]])
        within = layers[layers["layer"] <= layers["blocks"]].groupby([*_TRIAL, "key", "epoch"], sort=False)
        return self._with_settings(within[["ncc_train_error", "train_error"]].min().reset_index())

    @cached_property
    def cells(self) -> pd.DataFrame:
        """The cells on which the protocol was run. `tabulated` is F₀ + p, and `complete` adds Proposition 4's terms."""
        cells = cells_of(self.witnessed).query("attempted > 0").reset_index(drop=True)
        splits = self.trials.groupby(CELL, sort=False)["split"].nunique()
        first_terms = list(map(Fraction, cells["protocol_ones"].tolist(), cells["attempted"].tolist()))
        cells["tabulated"] = list(map(terms.as_tabulated, first_terms, cells["guess"]))
        further = cells["guess"], splits, cells["alpha"], cells["delta2"]
        cells["complete"] = list(map(terms.with_all_terms, first_terms, *further))
        return self._with_settings(cells)


def _fewest_errors(record: Record, blocks: int) -> float:
    """A recorded network's fewest NCC errors on its training set, at the output of one of its first `blocks` blocks."""
    if (ending := record.ending) is None:
        return math.inf
    if ending.found:
        return ending.found.errors if record.is_witness and record.spec.depth <= blocks else math.inf
    return round(min(ending.points["output"].ncc_train_error[:blocks]) * record.spec.images)


def corrupted_set(spec: Spec) -> tuple[object, ...]:
    """The images and labels of a run, the images on which they are measured, and its kind of network."""
    labels = (spec.fingerprint, spec.subset, spec.train_size, spec.split, spec.corruption, spec.random_labels)
    return *labels, spec.all_wrong, spec.measure_on, spec.architecture, spec.width


def _on_second_half(record: Record | None, epsilon: float) -> dict[str, Any]:
    if record is None or (ending := record.ending) is None:
        return {}
    assert ending.holdout_mistakes is not None and ending.proof_step_errors is not None  # as in every record of S₁
    limit = terms.holdout_limit(ending.holdout_mistakes, record.spec.train_size)
    row: dict[str, Any] = {"holdout_limit": limit}
    row["repaired_depth"] = first_separable(ending.proof_step_errors, None, epsilon)
    if depth := depth_of(record, epsilon):
        error = ending.proof_step_errors[depth - 1]
        row |= {"proof_step_error": error, "proof_step": error <= epsilon}
        row["proof_step_later"] = min(ending.proof_step_errors[depth - 1 : depth + 1]) <= epsilon
    return row
