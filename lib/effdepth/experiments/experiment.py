"""What all experiments share: naming the runs that they need, and giving the records of those as frames."""

from collections.abc import Callable, Sequence
from functools import cached_property
from typing import Any, ClassVar

import pandas as pd

from effdepth.data.sources import describe
from effdepth.errors import EffdepthError
from effdepth.experiments import frames, grades, labels
from effdepth.experiments.parameters.schema import NAMES, Settings
from effdepth.experiments.setups import Run, Setup
from effdepth.spec import Spec
from effdepth.store.record import Record
from effdepth.store.runs import Store

SPLIT_NAMES = frozenset(
    {"splits", "corruptions", "attempts", "guesses", "reading", "corrupted_epochs_share", "corrupted_measure_every"}
    | {"attempted_trials", "once_corrupted", "search_epochs", "search_blocks"}
)
MOST_RUNS = 200_000


class Experiment:
    """Names the runs that it needs, given the records so far, and then tabulates them."""

    names: ClassVar[frozenset[str]] = frozenset(NAMES) - {"rival", "redraw"}  # the parameters that have an effect
    uses_splits: ClassVar[bool] = False
    can_be_partial: ClassVar[bool] = False

    def __init__(self, settings: Sequence[Settings], store: Store) -> None:
        self.store = store
        if (most := sum(map(self._most_runs, settings))) > MOST_RUNS:
            raise EffdepthError(
                f"These parameters may need {most:,} runs, and the limit for a notebook is {MOST_RUNS:,}. "
                "Use fewer seeds, splits or attempts."
            )
        facts = {dataset: describe(dataset) for dataset in {values.dataset for values in settings}}
        self.settings = [Setup(values, facts[values.dataset], self.uses_splits) for values in dict.fromkeys(settings)]
        self.device = settings[0].device
        # Where it is set, these are the only records and replicates of the user's store that are seen unasked.
        self.only_seen: set[str] | None = None
        self.asked = self.settings  # a partial result may show other settings than those asked for
        self.absent: dict[str, str] = {}  # the runs that a partial result leaves out: their keys and their names
        (labels.tell_apart if self.uses_splits else labels.pool_and_tell_apart)(self.settings)

    def _most_runs(self, values: Settings) -> int:
        return len(values.depths) * len(values.noise_levels) * values.seeds

    def _epochs(self, values: Settings) -> int:
        return values.epochs

    @property
    def accounts(self) -> list[str]:
        """For each data set of the user's own, what was read."""
        return list(dict.fromkeys(setting.facts.account for setting in self.settings if setting.facts.account))

    def grade_against(self, paper: "Experiment") -> None:
        for ours in self.settings:
            ours.grade = grades.grade(ours, paper.settings)

    def extent(self, settings: Sequence[Setup]) -> str:
        return labels.extent(settings, self.uses_splits, {self._epochs(setting.values) for setting in settings})

    @property
    def description(self) -> str:
        return f"{labels.subjects(self.settings)}: {self.extent(self.settings)}"

    def parameters(self) -> list[dict[str, Any]]:
        """All that decides the results, as plain data. A data set is given by content, not by path."""
        return [
            setting.values.model_dump(mode="json", include=set(self.names) - {"device"})
            | {"dataset": f"{setting.facts.name} {setting.facts.fingerprint}"}
            for setting in self.asked
        ]

    def with_retries(self, setting: Setup, spec: Spec) -> list[Spec]:
        """A run, and for as long as the last is dead, the next unused seed in its place."""
        specs = [spec]
        while len(specs) <= setting.values.retries and (last := self.store.get(specs[-1])):
            if not frames.is_dead(last, setting.facts):
                break
            specs.append(spec.but(seed=last.spec.seed + setting.values.seeds))
        return specs

    def _with_all_retries(self, runs: Sequence[Run]) -> list[Run]:
        every = (run._replace(spec=spec) for run in runs for spec in self.with_retries(run.setting, run.spec))
        return [run for run in every if run.spec.key not in self.absent]

    def first_stage(self) -> Sequence[Run]:
        """The runs that the settings alone decide."""
        raise NotImplementedError

    def needed(self) -> Sequence[Run]:
        """Every run that is known to be needed, whether it is in hand or not."""
        return [run for run in self.first_stage() if run.spec.key not in self.absent]

    def name_of(self, run: Run) -> str:
        """The part of a result to which a run belongs."""
        noise = f" at {100 * run.noise:g}% noise" if len(run.setting.values.noise_levels) > 1 else ""
        return run.spec.network + (f" on split {run.spec.split}" if self.uses_splits else noise)

    def unfinished(self, is_recorded: Callable[[str], object]) -> list[Run]:
        """The runs that a partial result leaves out. `is_recorded` takes a key."""
        return [run for run in self.needed() if not is_recorded(run.spec.key)]

    def possible_later_runs(self) -> tuple[list[Spec], list[Spec]]:
        """Runs like the fewest and the most that may be named once those now missing are in hand."""
        return [], []

    def specs(self) -> list[Spec]:
        return list({run.spec.key: run.spec for run in self.needed()}.values())

    def missing(self) -> list[Spec]:
        return [spec for spec in self.specs() if self.store.get(spec) is None]

    def record(self, spec: Spec) -> Record:
        if (record := self.store.get(spec)) is None:
            raise EffdepthError(f"Run {spec.key} ({spec.network}) is not recorded. `effdepth train` trains it.")
        return record

    def records(self) -> list[Record]:
        """Every record that the results rest on."""
        return [self.record(spec) for spec in self.specs()]

    def replicates(self) -> list[Record]:
        """Later trainings of those runs."""
        found = [again for spec in self.specs() for again in self.store.replicates(spec.key)]
        return [again for again in found if self.only_seen is None or again.digest in self.only_seen]

    def seen_unasked(self) -> set[str]:
        """The digests of what is shown beside the runs that the parameters ask for."""
        return {again.digest for again in self.replicates()}

    def _with_settings(self, frame: pd.DataFrame) -> pd.DataFrame:
        """`frame`, with the columns of each row's setting."""
        settings = (
            pd.DataFrame([each.columns for each in self.settings]).drop_duplicates("setting").set_index("setting")
        )
        return frame.join(settings.drop(columns=frame.columns, errors="ignore"), on="setting")

    @cached_property
    def runs(self) -> pd.DataFrame:
        """A row for each trained network. `effective_depth` is NaN where no layer separates."""
        trained = {(run.setting.label, run.noise, run.spec.key): run for run in self.needed() if not run.spec.is_search}
        return frames.run_frame(
            frames.run_row(spec, self.record(spec), setting, noise) for setting, spec, noise in trained.values()
        )

    @cached_property
    def layers(self) -> pd.DataFrame:
        """A row for each layer at each measured epoch, of the runs that didn't diverge."""
        return frames.layer_frame(self.runs, self.store)

    @cached_property
    def final_layers(self) -> pd.DataFrame:
        """The rows of `layers` at the end of training."""
        return self.layers[self.layers["epoch"] == self.layers.groupby("key")["epoch"].transform("max")]

    @cached_property
    def final_points(self) -> pd.DataFrame:
        """As `final_layers`, but at both probe points. `is_own_point` marks the one that the recipe names."""
        return frames.layer_frame(self.runs, self.store, at_both_points=True)
