"""The two-stage estimate of the bound (Appendix A.2): clean networks first, then corrupted ones."""

from collections.abc import Iterator, Sequence
from functools import cached_property
from itertools import product
from typing import Any, NamedTuple

import pandas as pd

from effdepth.experiments.delta2 import Delta2
from effdepth.experiments.experiment import Experiment, Run, Setting, depth_of
from effdepth.maths import bound
from effdepth.record import Record
from effdepth.spec import Spec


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
    holdout_limit: float
    test_error: float
    test_deviation: float
    guessing_error: float
    forced_splits: int  # those whose indicators are 1 because a clean network never separates
    diverged: int


class Trial(NamedTuple):
    """One indicator of Equation 8."""

    setting: Setting
    depth: int
    reading: str
    guess: float
    split: int
    corruption: int

    def attempts(self, blocks: int) -> Iterator[Spec]:
        """The corrupted networks that try to separate within `blocks` blocks, in seed order."""
        values, depth = self.setting.values, blocks + (self.reading == "extra-block")
        for seed in range(values.first_seed, values.first_seed + values.attempts):
            yield self.setting.spec(
                "s1+s2", depth, seed, self.guess, self.split, self.corruption, values.corrupted_epochs_share
            )


class Bound(Experiment):
    names = Experiment.names - {"noise_levels"}
    halves = True
    delta2: Delta2 | None = None  # supplies α and δ², where it is complete and has the same data and network

    @cached_property
    def _clean(self) -> dict[tuple[Setting, int, int], list[Spec]]:
        return {
            (setting, depth, split): [setting.spec("s1", depth, seed, split=split) for seed in values.seed_numbers]
            for setting, values in ((setting, setting.values) for setting in self.settings)
            for depth, split in product(values.depths, range(values.splits))
        }

    @cached_property
    def _trials(self) -> list[Trial]:
        trials = []
        for setting in self.settings:
            values = setting.values
            readings = ("top-layer", "extra-block") if values.reading == "both" else (values.reading,)
            grid = product(values.depths, readings, values.guesses, range(values.splits), range(values.corruptions))
            trials += [Trial(setting, *cell) for cell in grid]
        return trials

    def _clean_is_known(self, trial: Trial) -> bool:
        return all(map(self.store.get, self._clean[trial.setting, trial.depth, trial.split]))

    def _blocks(self, trial: Trial) -> int | None:
        specs = self._clean[trial.setting, trial.depth, trial.split]
        return bound.blocks_to_beat([depth_of(self.record(spec), trial.setting.values.epsilon) for spec in specs])

    def _play(self, trial: Trial) -> tuple[list[Spec], bool | None]:
        """The attempts that a trial has come to, and its indicator, or None while that isn't known."""
        if not self._clean_is_known(trial):
            return [], None
        if (blocks := self._blocks(trial)) is None:
            return [], True
        tried = []
        for spec in trial.attempts(blocks):
            tried.append(spec)
            if (record := self.store.get(spec)) is None:
                return tried, None
            if bound.separates_within(depth_of(record, trial.setting.values.epsilon), blocks):
                return tried, True
        # A diverged attempt is no evidence that the labels need more depth.
        return tried, all(self.record(spec).ending is None for spec in tried)

    def first_stage(self) -> Sequence[Run]:
        return [Run(setting, spec) for (setting, _, _), specs in self._clean.items() for spec in specs]

    def needed(self) -> Sequence[Run]:
        attempts = (Run(each.setting, spec, each.guess) for each in self._trials for spec in self._play(each)[0])
        return [*self.first_stage(), *attempts]

    def outlook(self) -> tuple[list[Spec], list[Spec]]:
        """At best one shallow attempt settles a trial. At worst it takes all of them, at the full depth."""
        fewest: list[Spec] = []
        most: list[Spec] = []
        for trial in self._trials:
            tried, indicator = self._play(trial)
            if not self._clean_is_known(trial):
                fewest.append(next(trial.attempts(1)))
                most += trial.attempts(trial.depth)
            elif indicator is None:
                most += list(trial.attempts(self._blocks(trial) or 0))[len(tried) :]
        return fewest, most

    @cached_property
    def _measured_delta2(self) -> dict[tuple[str, str, float], tuple[float, float]]:
        if self.delta2 is None or self.delta2.missing():
            return {}
        rows = self.delta2.estimates.to_dict("records")
        return {(row["fingerprint"], row["network"], row["guess"]): (row["alpha"], row["delta2"]) for row in rows}

    @cached_property
    def clean(self) -> pd.DataFrame:
        """The rows of `runs` that were trained on S₁, with their hold-out limit and the proof's unstated step."""
        extra = []
        for _, run, record in self._described():
            if run.spec.subset == "s1":
                extra.append(_on_second_half(record, run.setting.values.epsilon))
        clean = self.runs[self.runs["subset"] == "s1"].reset_index(drop=True)
        return clean.join(pd.DataFrame(extra, columns=["holdout_limit", "proof_step_error", "proof_step"], dtype=float))

    @cached_property
    def trials(self) -> pd.DataFrame:
        """A row for each indicator, with the keys of the attempts behind it."""
        rows = []
        for trial in self._trials:
            tried, indicator = self._play(trial)
            diverged = sum(self.record(spec).ending is None for spec in tried)
            keys = " ".join(spec.key for spec in tried)
            rows.append((trial.setting.label, *trial[1:], self._blocks(trial), indicator, len(tried), diverged, keys))
        return pd.DataFrame(rows, columns=[*Trial._fields, "blocks", "indicator", "attempts", "diverged", "keys"])

    @cached_property
    def cells(self) -> pd.DataFrame:
        """A row for each setting, depth, reading and p: the bound in its three forms, and the test error."""
        settings, rows = {setting.label: setting for setting in self.settings}, []
        for (label, depth, reading, guess), trials in self.trials.groupby(list(Trial._fields[:4]), sort=False):
            setting, first = settings[label], bound.first_term(trials["indicator"].tolist())
            clean = self.clean[(self.clean["setting"] == label) & (self.clean["depth"] == depth)]
            network = clean["network"].iloc[0]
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
                    splits=setting.values.splits,
                    tabulated=bound.as_tabulated(first, guess),
                    complete=bound.with_all_terms(first, guess, setting.values.splits, alpha, delta2),
                    alpha=alpha,
                    delta2=delta2,
                    delta2_measured=measured is not None,
                    holdout_limit=clean["holdout_limit"].mean(),
                    test_error=clean["test_error"].mean(),
                    test_deviation=clean["test_error"].std(),
                    guessing_error=1 - 1 / setting.facts.classes,
                    forced_splits=trials.loc[trials["blocks"].isna(), "split"].nunique(),
                    diverged=int(trials["diverged"].sum() + clean["diverged"].sum()),
                )
            )
        return pd.DataFrame(rows, columns=Cell._fields)


def _on_second_half(record: Record, epsilon: float) -> dict[str, Any]:
    ending = record.ending
    if ending is None or ending.holdout_mistakes is None or ending.proof_step_errors is None:
        return {}
    row = {"holdout_limit": bound.holdout_limit(ending.holdout_mistakes, record.spec.train_size)}
    if depth := depth_of(record, epsilon):
        error = ending.proof_step_errors[depth - 1]
        row |= {"proof_step_error": error, "proof_step": error <= epsilon}
    return row
