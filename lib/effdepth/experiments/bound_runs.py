"""The runs of the bound (Appendix A.2): clean networks first, then corrupted ones, then searches for witnesses."""

from collections.abc import Iterator, Sequence
from functools import cached_property
from itertools import product
from typing import NamedTuple

from effdepth.bounds import terms
from effdepth.bounds.trials import clean_depth, indicator, until_enough_live
from effdepth.experiments.experiment import Experiment
from effdepth.experiments.frames import is_dead
from effdepth.experiments.parameters.schema import Settings
from effdepth.experiments.setups import Run, Setup
from effdepth.spec import Spec
from effdepth.store.record import Record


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

    @property
    def is_searched(self) -> bool:
        """A witness has no head, so the readings don't differ for it, and the first stands for both."""
        values = self.setting.values
        return values.search_epochs > 0 and (self.reading == "top-layer" or values.reading != "both")

    def search(self, blocks: int) -> Spec:
        """The search for a witness of at most `blocks` blocks."""
        blocks = min(blocks, self.setting.values.search_blocks or blocks)
        return self.setting.search(blocks, self.guess, self.split, self.corruption)

    def attempts(self, blocks: int, dead: int = 0) -> Iterator[Spec]:
        """The corrupted networks that try to separate within `blocks` blocks, in seed order, if `dead` of them die."""
        values, depth = self.setting.values, blocks + (self.reading == "extra-block")
        for seed in range(values.first_seed, values.first_seed + values.attempts + dead):
            yield self.setting.spec(
                "s1+s2", depth, seed, self.guess, self.split, self.corruption, values.corrupted_epochs_share
            )


class BoundRuns(Experiment):
    names = Experiment.names - {"noise_levels"}
    uses_splits = True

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
        return [trial for trial in self._all_trials if trial.is_searched]

    def _clean_runs(self, trial: Trial) -> list[Spec]:
        """Those that decide the trial's depth: a dead one gives way to its retry."""
        return [
            self.with_retries(trial.setting, spec)[-1] for spec in self._clean[trial.setting, trial.depth, trial.split]
        ]

    def _clean_is_known(self, trial: Trial) -> bool:
        return all(map(self.store.get, self._clean_runs(trial)))

    def _blocks(self, trial: Trial) -> int | None:
        records = map(self.record, self._clean_runs(trial))
        return terms.blocks_to_beat([_clean_depth(record, trial.epsilon) for record in records])

    def _play(self, trial: Trial) -> tuple[list[Spec], bool | None]:
        """The attempts that a trial has come to, and its indicator, or None while that isn't known."""
        if not self._clean_is_known(trial):
            return [], None
        tried, blocks, values = list[Spec](), self._blocks(trial), trial.setting.values

        def recorded_attempts() -> Iterator[list[float] | None]:
            for spec in trial.attempts(blocks or 0, dead=values.attempts * values.retries):
                tried.append(spec)
                if (record := self.store.get(spec)) is None:
                    return
                yield None if is_dead(record, trial.setting.facts) else record.history[-1].layers.ncc_train_error

        outcome = indicator(until_enough_live(recorded_attempts(), values.attempts), blocks, trial.epsilon)
        return tried, None if tried and self.store.get(tried[-1]) is None else outcome

    def _search(self, trial: Trial) -> Run | None:
        """A trial's search, once it is known that neither its clean networks nor its attempts make it 1."""
        if not (trial.is_searched and self._clean_is_known(trial)) or (blocks := self._blocks(trial)) is None:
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
                dead = sum(is_dead(self.record(spec), trial.setting.facts) for spec in tried[:-1])
                most += list(trial.attempts(self._blocks(trial) or 0, dead))[len(tried) :]
        for trial in self._searched_trials:
            if not self._clean_is_known(trial):
                most.append(trial.search(trial.depth))
            elif trial.is_attempted and self._play(trial)[1] is None:
                most.append(trial.search(self._blocks(trial) or 0))
        return fewest, most


def _clean_depth(record: Record, epsilon: float) -> int | None:
    if record.ending is None:
        return None
    last = record.history[-1]
    return clean_depth(last.layers.depth(epsilon), last.train_error)
