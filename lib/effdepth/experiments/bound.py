"""The two-stage estimate of the bound (Appendix A.2): clean networks first, then corrupted ones."""

import math
from collections.abc import Iterator, Sequence
from functools import cached_property
from itertools import product
from typing import Any, NamedTuple

import pandas as pd

from effdepth.experiments.delta2 import Delta2
from effdepth.experiments.experiment import Experiment, Run, Setup, depth_of
from effdepth.experiments.searches import search_rows
from effdepth.experiments.trials import clean_depth, indicator
from effdepth.maths import bound
from effdepth.parameters.schema import Settings
from effdepth.record import Record
from effdepth.spec import Spec

_ON_SECOND_HALF = ["holdout_mistakes", "holdout_limit", "proof_step_error", "proof_step", "proof_step_later"]
_TRIAL = ["setting", "depth", "reading", "guess", "split", "corruption"]


class Cell(NamedTuple):
    """One value of the bound: a row of `Bound.cells`."""

    setting: str
    network: str
    depth: int
    reading: str
    guess: float
    ones: int  # F is ones over trials
    trials: int
    splits: int
    tabulated: float
    complete: float
    alpha: float
    delta2: float
    delta2_measured: bool
    at_its_best: float
    low: float  # F's interval over the splits
    high: float
    ones_in_any_record: int  # as `ones`, but any recorded network on the same corrupted set counts
    grade: str
    holdout_limit: float  # the largest of the clean networks'
    test_error: float
    test_deviation: float
    guessing_error: float
    forced_splits: int  # those whose indicators are 1 because a clean network doesn't fit or never separates
    diverged: int  # the dead runs, whether they diverged or learnt nothing
    dataset: str


class Trial(NamedTuple):
    """One indicator of Equation 8."""

    setting: Setup
    depth: int
    reading: str
    guess: float
    split: int
    corruption: int

    @property
    def epsilon(self) -> float:
        return self.setting.values.epsilon

    @property
    def is_attempted(self) -> bool:
        """Whether the protocol is run on it. A cell's trials are counted through the splits first."""
        values = self.setting.values
        number = self.corruption * values.splits + self.split
        return values.attempted_trials == "all" or number < values.attempted_trials

    def search(self, blocks: int) -> Spec:
        """The search for a witness of at most `blocks` blocks."""
        blocks = min(blocks, self.setting.values.search_blocks or blocks)
        return self.setting.search(blocks, self.guess, self.split, self.corruption)

    def attempts(self, blocks: int) -> Iterator[Spec]:
        """The corrupted networks that try to separate within `blocks` blocks, in seed order."""
        values, depth = self.setting.values, blocks + (self.reading == "extra-block")
        for seed in range(values.first_seed, values.first_seed + values.attempts):
            yield self.setting.spec(
                "s1+s2", depth, seed, self.guess, self.split, self.corruption, values.corrupted_epochs_share
            )


class Bound(Experiment):
    names = Experiment.names - {"noise_levels"}
    uses_splits = True
    delta2: Delta2 | None = None  # supplies α and δ², where it has decided them for the same data and network

    def _most_runs(self, values: Settings) -> int:
        corrupted = len(values.guesses) * values.corruptions * (values.attempts * (1 + (values.reading == "both")) + 1)
        return len(values.depths) * values.splits * (values.seeds + corrupted)

    @cached_property
    def _clean(self) -> dict[tuple[Setup, int, int], list[Spec]]:
        return {
            (setting, depth, split): [setting.spec("s1", depth, seed, split=split) for seed in values.seed_numbers]
            for setting, values in ((setting, setting.values) for setting in self.settings)
            for depth, split in product(values.depths, range(values.splits))
        }

    @cached_property
    def _all_trials(self) -> list[Trial]:
        trials = []
        for setting in self.settings:
            values = setting.values
            readings = ("top-layer", "extra-block") if values.reading == "both" else (values.reading,)
            grid = product(values.depths, readings, values.guesses, range(values.splits), range(values.corruptions))
            trials += [Trial(setting, *cell) for cell in grid]
        return [each for each in trials if not (each.corruption and each.guess in each.setting.values.once_corrupted)]

    @cached_property
    def _trials(self) -> list[Trial]:
        """Those on which the protocol is run."""
        return [trial for trial in self._all_trials if trial.is_attempted]

    @cached_property
    def _searched_trials(self) -> list[Trial]:
        """A witness has no head, so the readings don't differ for it, and the first stands for both."""
        trials = (trial for trial in self._all_trials if trial.setting.values.search_epochs)
        return [each for each in trials if each.reading == "top-layer" or each.setting.values.reading != "both"]

    def _clean_runs(self, trial: Trial) -> list[Spec]:
        """Those that decide the trial's depth: a dead one gives way to its retry."""
        return [
            self.with_retries(trial.setting, spec)[-1] for spec in self._clean[trial.setting, trial.depth, trial.split]
        ]

    def _clean_is_known(self, trial: Trial) -> bool:
        return all(map(self.store.get, self._clean_runs(trial)))

    def _blocks(self, trial: Trial) -> int | None:
        records = map(self.record, self._clean_runs(trial))
        return bound.blocks_to_beat([_clean_depth(record, trial.epsilon) for record in records])

    def _play(self, trial: Trial) -> tuple[list[Spec], bool | None]:
        """The attempts that a trial has come to, and its indicator, or None while that isn't known."""
        if not self._clean_is_known(trial):
            return [], None
        tried, blocks = list[Spec](), self._blocks(trial)

        def recorded_attempts() -> Iterator[list[float] | None]:
            for spec in trial.attempts(blocks or 0):
                tried.append(spec)
                if (record := self.store.get(spec)) is None:
                    return
                yield None if trial.setting.is_dead(record) else record.history[-1].layers.ncc_train_error

        outcome = indicator(recorded_attempts(), blocks, trial.epsilon)
        return tried, None if tried and self.store.get(tried[-1]) is None else outcome

    def _search(self, trial: Trial) -> Run | None:
        """A trial's search, once it is known that neither its clean networks nor its attempts make it 1."""
        if not self._clean_is_known(trial) or (blocks := self._blocks(trial)) is None:
            return None
        if trial.is_attempted and self._play(trial)[1] is not False:
            return None
        return Run(trial.setting, trial.search(blocks), trial.guess)

    def first_stage(self) -> Sequence[Run]:
        return [Run(setting, spec) for (setting, _, _), specs in self._clean.items() for spec in specs]

    def needed(self) -> Sequence[Run]:
        attempts = (Run(each.setting, spec, each.guess) for each in self._trials for spec in self._play(each)[0])
        clean = (Run(each, spec) for each, first, _ in self.first_stage() for spec in self.with_retries(each, first))
        return [*clean, *attempts, *filter(None, map(self._search, self._searched_trials))]

    def possible_later_runs(self) -> tuple[list[Spec], list[Spec]]:
        """At best one shallow attempt settles a trial. At worst it takes all of them, at the full depth."""
        fewest: list[Spec] = []
        most: list[Spec] = []
        for trial in self._trials:
            tried, outcome = self._play(trial)
            if not self._clean_is_known(trial):
                fewest.append(next(trial.attempts(1)))
                most += trial.attempts(trial.depth)
            elif outcome is None:
                most += list(trial.attempts(self._blocks(trial) or 0))[len(tried) :]
        for trial in self._searched_trials:
            if not self._clean_is_known(trial):
                most.append(trial.search(trial.depth))
            elif trial.is_attempted and self._play(trial)[1] is None:
                most.append(trial.search(self._blocks(trial) or 0))
        return fewest, most

    @cached_property
    def _measured_delta2(self) -> dict[tuple[str, str, float], tuple[float, float]]:
        if self.delta2 is None or self.delta2.missing():
            return {}
        rows = self.delta2.estimates.query("decided").to_dict("records")
        return {(row["fingerprint"], row["network"], row["guess"]): (row["alpha"], row["delta2"]) for row in rows}

    @cached_property
    def clean(self) -> pd.DataFrame:
        """The rows of `runs` that were trained on S₁, with their hold-out limit and the proof's unstated step."""
        extra, sizes = [], {run.spec.key: run.spec.train_size for run in self.needed()}
        for _, run, record in self._described():
            if run.spec.subset == "s1":
                extra.append(_on_second_half(record, run.setting.values.epsilon))
        clean = self.runs[self.runs["subset"] == "s1"].reset_index(drop=True)
        clean["images"] = clean["key"].map(sizes)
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
                is_dead = trial.setting.is_dead(record)
                rows.append(row if is_dead else (*row, errors[-1], earlier, record.history[-1].train_error))
        numbers = ["ncc_error", "earlier_error", "train_error"]
        columns = [*_TRIAL, "network", "seed", "key", *numbers]
        frame = pd.DataFrame([dict(zip(columns, row, strict=False)) for row in rows], columns=columns)
        return frame.astype(
            dict.fromkeys([*numbers, "guess"], float) | dict.fromkeys(["depth", "split", "corruption"], int)
        )

    @cached_property
    def _by_corrupted_set(self) -> dict[tuple[object, ...], list[str]]:
        found: dict[tuple[object, ...], list[str]] = {}
        for key, spec in self.store.index.items():
            found.setdefault(_corrupted_set(spec), []).append(key)
        return found

    def _on_same_set(self, spec: Spec) -> Iterator[Record]:
        for key in self._by_corrupted_set.get(_corrupted_set(spec), ()):
            other = self.store.find(key)
            if other and (self.only_seen is None or self.store.is_packaged(key) or other.digest in self.only_seen):
                yield other

    def _least_in_any_record(self, trial: Trial, tried: list[Spec]) -> tuple[float, Record] | None:
        """The minimal depth is a minimum over all weights, so any network of this kind and width is evidence."""
        if not tried:
            return None
        records = [*map(self.record, tried), *(each for each in self._on_same_set(tried[0]) if not each.spec.is_search)]
        point, blocks = tried[0].probe_point, self._blocks(trial)
        errors = [(min(each.ending.points[point].ncc_train_error[:blocks]), each) for each in records if each.ending]
        return min(errors, key=lambda pair: pair[0], default=None)

    def seen_unasked(self) -> set[str]:
        others = map(self.store.find, [*self.trials["any_key"].dropna(), *self.witnessed["witness"].dropna()])
        return super().seen_unasked() | {other.digest for other in others if other}

    @cached_property
    def trials(self) -> pd.DataFrame:
        """A row for each indicator: its attempts' keys and least NCC error, and the least of any recorded network."""
        rows = []
        for trial in self._trials:
            tried, outcome = self._play(trial)
            row = dict(zip(_TRIAL, (trial.setting.label, *trial[1:]), strict=True))
            row |= {"blocks": self._blocks(trial), "indicator": outcome, "attempts": len(tried)}
            row["diverged"] = sum(trial.setting.is_dead(self.record(spec)) for spec in tried)
            row |= {"keys": " ".join(spec.key for spec in tried), "epsilon": trial.epsilon, "in_any_record": outcome}
            if least := self._least_in_any_record(trial, tried):
                error, record = least
                row |= {"any_error": error, "any_key": record.key, "in_any_record": outcome or error <= trial.epsilon}
            rows.append(row)
        columns = [
            "blocks",
            "indicator",
            "attempts",
            "diverged",
            "keys",
            "epsilon",
            "in_any_record",
            "any_error",
            "any_key",
        ]
        trials = pd.DataFrame(rows, columns=_TRIAL + columns).astype({"blocks": float, "any_error": float})
        best = self.attempts.sort_values("ncc_error", kind="stable").drop_duplicates(_TRIAL)
        best = best[[*_TRIAL, "ncc_error", "earlier_error", "train_error"]].rename(columns={"ncc_error": "least_error"})
        return trials.astype(best.dtypes[_TRIAL[1:]].to_dict()).merge(best, how="left")

    @cached_property
    def searches(self) -> pd.DataFrame:
        """A row for each search for a witness, failed ones too."""
        return search_rows(self, (run for run in self.needed() if run.spec.is_search))

    def _witness(self, trial: Trial, blocks: int) -> str | None:
        """The key of a recorded network that separates the trial's set within `blocks`: its own search's, or any."""
        own = trial.search(blocks)
        asked = [self.record(own)] if self._search(trial) else []
        for record in (*asked, *self._on_same_set(own)):
            if _fewest_errors(record, blocks) <= (own.allowed_errors or 0):
                return record.key
        return None

    @cached_property
    def witnessed(self) -> pd.DataFrame:
        """A row for each trial of the settings that search. `indicator` is the bound's, and `protocol` SGD's alone."""
        rows = []
        for trial in self._searched_trials:
            blocks, search = self._blocks(trial), self._search(trial)
            protocol = self._play(trial)[1] if trial.is_attempted else None
            witness = self._witness(trial, blocks) if blocks else None
            row = (trial.setting.facts.name, trial.setting.values.network(trial.depth), trial.setting.grade, blocks)
            outcome = (protocol, search and search.spec.key, witness, bool(blocks is None or protocol or witness))
            rows.append((trial.setting.label, *trial[1:], *row, *outcome))
        columns = [*_TRIAL, "dataset", "network", "grade", "blocks", "protocol", "search", "witness", "indicator"]
        kinds = {"blocks": "Int64", "protocol": "boolean", "search": "str", "witness": "str", "indicator": bool}
        return pd.DataFrame(rows, columns=columns).astype(kinds | {"guess": float, "depth": int})

    @cached_property
    def cells(self) -> pd.DataFrame:
        """A row for each setting, depth, reading and p: the bound in its three forms, and the test error."""
        settings, rows = {setting.label: setting for setting in self.settings}, []
        for (label, depth, reading, guess), trials in self.trials.groupby(_TRIAL[:4], sort=False):
            setting, first = settings[label], bound.first_term(trials["indicator"].tolist())
            splits = trials["split"].nunique()
            clean = self.clean[(self.clean["setting"] == label) & (self.clean["depth"] == depth)]
            network, living = clean["network"].iloc[0], clean[~clean["dead"]]
            measured = self._measured_delta2.get((setting.facts.fingerprint, network, guess))
            alpha, delta2 = measured or (1.0, 0.0)
            rows.append(
                Cell(
                    setting=label,
                    network=network,
                    depth=depth,
                    reading=reading,
                    guess=guess,
                    ones=int(trials["indicator"].sum()),
                    trials=len(trials),
                    splits=splits,
                    tabulated=bound.as_tabulated(first, guess),
                    complete=bound.with_all_terms(first, guess, splits, alpha, delta2),
                    alpha=alpha,
                    delta2=delta2,
                    delta2_measured=measured is not None,
                    at_its_best=bound.at_its_best(first, guess, splits, alpha, delta2),
                    low=bound.interval(first, splits)[0],
                    high=bound.interval(first, splits)[1],
                    ones_in_any_record=int(trials["in_any_record"].sum()),
                    grade=setting.grade,
                    holdout_limit=living["holdout_limit"].max(),
                    test_error=living["test_error"].mean(),
                    test_deviation=living["test_error"].std(),
                    guessing_error=1 - 1 / setting.facts.classes,
                    forced_splits=trials.loc[trials["blocks"].isna(), "split"].nunique(),
                    diverged=int(trials["diverged"].sum() + clean["dead"].sum()),
                    dataset=setting.facts.name,
                )
            )
        return pd.DataFrame(rows, columns=Cell._fields)


def _clean_depth(record: Record, epsilon: float) -> int | None:
    if record.ending is None:
        return None
    last = record.history[-1]
    return clean_depth(last.layers.depth(epsilon), last.train_error)


def _fewest_errors(record: Record, blocks: int) -> float:
    """A recorded network's fewest NCC errors on its training set, at the output of one of its first `blocks` blocks."""
    if (ending := record.ending) is None:
        return math.inf
    if ending.found:
        return ending.found.errors if record.is_witness and record.spec.depth <= blocks else math.inf
    return round(min(ending.points["output"].ncc_train_error[:blocks]) * record.spec.images)


def _corrupted_set(spec: Spec) -> tuple[object, ...]:
    """The images and labels of a run, the images on which they are measured, and its kind of network."""
    labels = (spec.fingerprint, spec.subset, spec.train_size, spec.split, spec.corruption, spec.random_labels)
    return *labels, spec.all_wrong, spec.measure_on, spec.architecture, spec.width


def _on_second_half(record: Record, epsilon: float) -> dict[str, Any]:
    ending = record.ending
    if ending is None or ending.holdout_mistakes is None or ending.proof_step_errors is None:
        return {}
    limit = bound.holdout_limit(ending.holdout_mistakes, record.spec.train_size)
    row = {"holdout_mistakes": ending.holdout_mistakes, "holdout_limit": limit}
    if depth := depth_of(record, epsilon):
        error = ending.proof_step_errors[depth - 1]
        row |= {"proof_step_error": error, "proof_step": error <= epsilon}
        row["proof_step_later"] = min(ending.proof_step_errors[depth - 1 : depth + 1]) <= epsilon
    return row
