"""Searches for witnesses, apart from any clean network: how few blocks separate a corrupted set?"""

from collections.abc import Iterable, Iterator, Sequence
from functools import cached_property
from itertools import product

import pandas as pd

from effdepth.errors import EffdepthError
from effdepth.experiments.experiment import Experiment
from effdepth.experiments.frames import run_row
from effdepth.experiments.parameters.schema import Settings
from effdepth.experiments.setups import Run, Setup
from effdepth.spec import Spec
from effdepth.store.runs import Store

COLUMNS = ["key", "dataset", "network", "guess", "split", "corruption", "images", "errors", "allowed", "found"]
COLUMNS += ["all_wrong", "blocks", "epochs", "budget", "seconds", "data", "family", "setting", "status", "grade"]

_OF_THE_SETTING = ["architecture", "width", "train_size", "epsilon", "guessing_error"]  # it has no recipe


def search_rows(experiment: Experiment, runs: Iterable[Run]) -> pd.DataFrame:
    """A row for each search. `errors` is the fewest that it counted, in `epochs` of its `budget`."""
    rows = {}
    for setting, spec, guess in runs:
        record = experiment.record(spec)
        rows[spec.key] = run_row(spec, record, setting, guess) | {
            "guess": guess,
            "errors": record.ending.found.errors if record.ending and record.ending.found else None,
            "allowed": spec.allowed_errors,
            "found": record.is_witness,
            "blocks": spec.depth,
            "epochs": record.history[-1].epoch if record.history else None,
            "budget": spec.epochs,
            "seconds": record.origin.seconds,
            "family": setting.values.network("L"),
        }
    kinds = {"errors": "Int64", "epochs": "Int64", "images": int, "blocks": int}
    kinds |= {"found": bool, "all_wrong": bool, "guess": float, "seconds": float}
    return pd.DataFrame(rows.values(), columns=[*COLUMNS, *_OF_THE_SETTING]).astype(kinds)


class Searches(Experiment):
    """For each trial it climbs a staircase: after a witness to the next guess, and after a failure to the next depth.

    A witness of few blocks serves for more, and more random labels are taken to need no fewer blocks.
    """

    names = frozenset(
        {"dataset", "train_size", "architecture", "width", "depths", "guesses", "splits", "corruptions", "redraw"}
        | {"epsilon", "search_epochs", "first_seed", "device"}
    )
    uses_splits = True

    def __init__(self, settings: Sequence[Settings], store: Store) -> None:
        super().__init__(settings, store)
        if not all(values.guesses and values.search_epochs for values in settings):
            raise EffdepthError("A search needs guesses, and a budget of search_epochs above 0.")
        for setting in self.settings:
            setting.grade = "no grade"

    def grade_against(self, paper: Experiment) -> None:
        """Any method may find a witness, so a search stands in for nothing."""

    def _most_runs(self, values: Settings) -> int:
        return (len(values.depths) + len(values.guesses)) * values.splits * values.corruptions

    def _epochs(self, values: Settings) -> int:
        return values.search_epochs

    def _trials(self) -> Iterator[tuple[Setup, int, int]]:
        for setting in self.settings:
            yield from product([setting], range(setting.values.splits), range(setting.values.corruptions))

    def _climb(self, setting: Setup, split: int, corruption: int) -> Iterator[Run]:
        """With one depth there is nothing to decide, so all its searches are known at once."""
        depths = list(setting.values.depths)
        for guess in setting.values.guesses:
            while True:
                yield Run(setting, spec := setting.search(depths[0], guess, split, corruption), guess)
                if len(depths) == 1:
                    break
                if (record := self.store.get(spec)) is None:
                    return
                if record.is_witness:
                    break
                del depths[0]

    def first_stage(self) -> Sequence[Run]:
        return [next(self._climb(*trial)) for trial in self._trials()]

    def needed(self) -> Sequence[Run]:
        return [run for trial in self._trials() for run in self._climb(*trial)]

    def possible_later_runs(self) -> tuple[list[Spec], list[Spec]]:
        """At best each further guess has a witness at once. At worst every further depth is tried too."""
        fewest: list[Spec] = []
        deeper: list[Spec] = []
        for setting, *trial in self._trials():
            *_, (_, last, guess) = self._climb(setting, *trial)
            if self.store.get(last) is None:
                fewest += [setting.search(last.depth, each, *trial) for each in setting.values.guesses if each > guess]
                deeper += [setting.search(each, guess, *trial) for each in setting.values.depths if each > last.depth]
        return fewest, fewest + deeper

    @cached_property
    def searches(self) -> pd.DataFrame:
        return search_rows(self, self.needed())
