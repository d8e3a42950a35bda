"""What all experiments share: turning settings into run specs, and records into tidy rows."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import cached_property
from typing import Any, ClassVar, NamedTuple

import pandas as pd

from effdepth.bounds.norms import NAMES as NORM_NAMES
from effdepth.bounds.trials import FITS, is_dead
from effdepth.data.images import Facts
from effdepth.data.sampling import require_some, share_of
from effdepth.data.sources import describe
from effdepth.errors import EffdepthError
from effdepth.experiments import grades
from effdepth.experiments.parameters.schema import NAMES, Settings
from effdepth.spec import MOMENTUM, SEARCH_BATCH, ProbePoint, Spec, Subset
from effdepth.store.record import Layers, Measurement, Record
from effdepth.store.runs import Store
from effdepth.wording import listed

SPLIT_NAMES = frozenset(
    {"splits", "corruptions", "attempts", "guesses", "reading", "corrupted_epochs_share", "corrupted_measure_every"}
    | {"attempted_trials", "once_corrupted", "search_epochs", "search_blocks"}
)
MOST_RUNS = 200_000
_OF_EVERY_SEARCH = {"learning_rate": 0, "milestones": (), "decay": 1, "weight_decay": 0, "precision": "float32"}
_OF_EVERY_SEARCH |= {"augmentation": "none", "probe_point": "output", "measure_on": "plain"}
_OF_EVERY_SEARCH |= {"measure_every": 0, "measure_last": 1, "optimizer": "sgd", "momentum": MOMENTUM, "warmup": 0}
_OF_A_RUN = {"architecture", "width", "epochs", "batch_size", "learning_rate", "decay", "weight_decay"}
_OF_A_RUN |= {"augmentation", "precision", "probe_point", "measure_on", "optimizer", "momentum", "warmup"}
_OF_ITS_SET = {"depth", "split", "corruption", "seed", "subset", "train_size", "random_labels"}
_LABELS = {
    "train_size": "m = {:,}",
    "recipe": "recipe {}",
    "corrupted_epochs_share": "control (epochs × {:g})",
    "seeds": "{} seeds",
    "epochs": "{} epochs",
    "guesses": "p = {}",
}


def _label(name: str, value: Any) -> str:
    if name == "guesses":
        value = listed(f"{guess:g}" for guess in value)
    return _LABELS.get(name, f"{name} {{}}").format(value)


class Setup:
    """One entry of `settings`, made concrete: with its data set's facts, its size, its label and its grade."""

    grade: grades.Grade = "stand-in"

    def __init__(self, values: Settings, facts: Facts, uses_splits: bool) -> None:
        """With `uses_splits`, the training set has to hold two disjoint sets of `train_size` images."""
        self.values, self.facts, self.label = values, facts, f"{facts.title}, {values.family}"
        largest = facts.smallest_class // (2 if uses_splits else 1) * facts.classes
        if values.train_size == "all":
            self.size = largest if uses_splits else facts.train_images
            return
        self.size = values.train_size
        if self.size > largest:
            sets = "two disjoint balanced sets" if uses_splits else "a balanced set"
            raise EffdepthError(
                f"train_size is {self.size:,}, but {facts.title} has room for {sets} of at most {largest:,} "
                "images. Lower it, or use all."
            )
        if self.size % facts.classes:
            raise EffdepthError(
                f"train_size is {self.size:,}, which can't be balanced over {facts.classes} classes. "
                f"Use a multiple of {facts.classes}, or all."
            )

    def spec(
        self,
        subset: Subset,
        depth: int,
        seed: int,
        noise: float = 0,
        split: int = 0,
        corruption: int = 0,
        epochs_share: float = 1,
        keep_mistakes: bool = False,
    ) -> Spec:
        """A run's spec. Settings that have no effect get one value, so that equal runs have equal keys."""
        values = self.values
        require_some(noise, self.size, "The guess" if subset == "s1+s2" else "The noise level")
        epochs = max(1, round(values.epochs * epochs_share))
        # A shorter run has its schedule compressed. A longer one keeps it, and so continues the usual run.
        span, compression = min(epochs, values.epochs), min(epochs_share, 1)
        steps = [round(step * (span if step < 1 else compression)) for step in values.milestones]
        milestones = tuple(sorted(step for step in steps if step < epochs))
        measure_every = values.measure_every
        if subset == "s1+s2" and values.corrupted_measure_every:
            measure_every = values.corrupted_measure_every
        return Spec(
            dataset=self.facts.name,
            fingerprint=self.facts.fingerprint,
            subset=subset,
            train_size=self.size,
            split=split,
            random_labels=share_of(noise, self.size),
            corruption=corruption,
            architecture=values.architecture,
            width=values.width,
            depth=depth,
            seed=seed,
            epochs=epochs,
            batch_size=min(values.batch_size, self.size),
            learning_rate=values.learning_rate,
            milestones=milestones,
            decay=values.decay if milestones else 1,
            weight_decay=values.weight_decay,
            augmentation=values.augmentation,
            precision=values.precision,
            probe_point="output" if values.architecture == "convres" else values.probe_point,
            measure_on="plain" if values.augmentation == "none" else values.measure_on,
            measure_every=measure_every if measure_every < epochs else 0,
            measure_last=min(values.measure_last, epochs),
            keep_mistakes=keep_mistakes,
            rival=values.rival,
            optimizer=values.optimizer,
            momentum=values.momentum,
            warmup=values.warmup,
        )

    @property
    def columns(self) -> dict[str, Any]:
        """What each row of a frame says of its setting."""
        data = {"dataset": self.facts.name, "data": self.facts.title, "guessing_error": 1 - 1 / self.facts.classes}
        own = self.values.model_dump(include={"recipe", "epsilon", "corrupted_epochs_share", *_OF_A_RUN})
        own["train_size"] = self.size
        return {"setting": self.label, "family": self.values.family, "grade": self.grade} | data | own

    def is_dead(self, record: Record) -> bool:
        """Whether a run diverged or learnt nothing. That is a failure to train, and no evidence of anything."""
        if record.ending is None:
            return True
        spec, even = record.spec, 1 / self.facts.classes
        commonest = self.facts.largest_class / self.facts.train_images if spec.subset == "all" else even
        commonest += (even - commonest) * spec.random_labels / spec.images
        return is_dead(record.history[-1].train_error, commonest)

    def search(self, blocks: int, guess: float, split: int, corruption: int) -> Spec:
        """The spec of a search for a witness. It has its own way to train, so none of the recipe is in its key."""
        return self.spec("s1+s2", blocks, self.values.first_seed, guess, split, corruption).but(
            allowed_errors=share_of(self.values.epsilon, 2 * self.size),
            all_wrong=self.values.redraw == "other-class",
            epochs=max(1, self.values.search_epochs),
            batch_size=min(SEARCH_BATCH, self.size),
            **_OF_EVERY_SEARCH,
        )


class Run(NamedTuple):
    """A spec, with the part that it plays in an experiment."""

    setting: Setup
    spec: Spec
    noise: float = 0


def depth_of(record: Record, epsilon: float) -> int | None:
    """A run's final effective depth. A diverged run has none, and a rival method or a search isn't probed."""
    if record.ending is None or not record.ending.points:
        return None
    return record.history[-1].layers.depth(epsilon)


def status_of(setting: Setup, record: Record) -> str:
    """Only a run that "fits" counts in the claims. So does a corrupted one that learns and doesn't fit its labels."""
    if setting.is_dead(record):
        return "dead" if record.ending else "diverged"
    return "fits" if record.spec.random_labels or record.history[-1].train_error <= FITS else "did not fit"


class Experiment:
    """Names the runs that it needs, given the records so far, and then tabulates them."""

    names: ClassVar[frozenset[str]] = frozenset(NAMES) - {"rival", "redraw"}  # the parameters that have an effect
    uses_splits: ClassVar[bool] = False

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
        self._tell_apart()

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
            ours.grade = grades.best(
                grades.grade(ours.values, (ours.facts, ours.size), theirs.values, (theirs.facts, theirs.size))
                for theirs in paper.settings
            )

    def _tell_apart(self) -> None:
        """Extend equal labels by the parameters in which their settings differ. A list of depths says the least."""
        others = [name for name in NAMES if name != "depths"]
        for name in ("train_size", "recipe", "corrupted_epochs_share", *others, "depths"):
            for label in dict.fromkeys(setting.label for setting in self.settings):
                alike = [setting for setting in self.settings if setting.label == label]
                values = [each.size if name == "train_size" else getattr(each.values, name) for each in alike]
                for setting, value in zip(alike, values, strict=True):
                    if len(set(values)) > 1 and (name, value) != ("corrupted_epochs_share", 1):
                        setting.label += ", " + _label(name, value)

    @property
    def description(self) -> str:
        """Networks, data, images and epochs, in a line."""
        networks: dict[str, list[str]] = {}
        for setting in self.settings:
            networks.setdefault(setting.facts.title, []).append(setting.values.family)
        data: dict[str, list[str]] = {}
        for title, families in networks.items():
            data.setdefault(listed(families), []).append(title)
        subjects = "; ".join(f"{families} on {listed(titles)}" for families, titles in data.items())
        sizes = listed(f"{size:,}" for size in sorted(setting.size for setting in self.settings))
        images = f"splits with m = {sizes}" if self.uses_splits else f"{sizes} training images"
        epochs = sorted({self._epochs(setting.values) for setting in self.settings})
        precisions = sorted({setting.values.precision for setting in self.settings})
        arithmetic = "" if precisions == ["float32"] else f" in {listed(precisions)}"
        return f"{subjects}: {images}{';' if len(epochs) > 1 else ','} {listed(epochs)} epochs{arithmetic}"

    def parameters(self) -> list[dict[str, Any]]:
        """All that decides the results, as plain data. A data set is given by content, not by path."""
        return [
            setting.values.model_dump(mode="json", include=set(self.names) - {"device"})
            | {"dataset": f"{setting.facts.name} {setting.facts.fingerprint}"}
            for setting in self.settings
        ]

    def with_retries(self, setting: Setup, spec: Spec) -> list[Spec]:
        """A run, and for as long as the last is dead, the next unused seed in its place."""
        specs = [spec]
        while len(specs) <= setting.values.retries and (last := self.store.get(specs[-1])) and setting.is_dead(last):
            specs.append(spec.but(seed=last.spec.seed + setting.values.seeds))
        return specs

    def first_stage(self) -> Sequence[Run]:
        """The runs that the settings alone decide."""
        raise NotImplementedError

    def needed(self) -> Sequence[Run]:
        """Every run that is known to be needed, whether it is in hand or not."""
        return self.first_stage()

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

    def _described(self) -> Iterator[tuple[dict[str, Any], Run, Record]]:
        """Each trained run, with the columns that every frame has."""
        trained = (run for run in self.needed() if not run.spec.is_search)
        for run in {(run.setting.label, run.noise, run.spec.key): run for run in trained}.values():
            spec, record = run.spec, self.record(run.spec)
            row = {"key": spec.key, "network": spec.network, "noise": run.noise} | run.setting.columns
            row |= spec.model_dump(include=_OF_A_RUN | _OF_ITS_SET)
            row |= {"images": spec.images, "milestones": " ".join(map(str, spec.milestones))}
            status = status_of(run.setting, record)
            yield row | {"status": status, "fits": status == "fits"}, run, record

    def _with_settings(self, frame: pd.DataFrame) -> pd.DataFrame:
        """`frame`, with the columns of each row's setting."""
        settings = pd.DataFrame([each.columns for each in self.settings]).set_index("setting")
        return frame.join(settings.drop(columns=frame.columns, errors="ignore"), on="setting")

    @cached_property
    def runs(self) -> pd.DataFrame:
        """A row for each run. `effective_depth` is NaN where no layer separates; a diverged run is all NaN."""
        numbers = ["train_error", "test_error", "effective_depth", "other_point_depth", *NORM_NAMES]
        rows = []
        for row, run, record in self._described():
            row |= {"diverged": record.ending is None, "dead": run.setting.is_dead(record)} | dict.fromkeys(numbers)
            if ending := record.ending:
                last, epsilon = record.history[-1], run.setting.values.epsilon
                other = next(layers for point, layers in ending.points.items() if point != run.spec.probe_point)
                row |= {"train_error": last.train_error, "test_error": last.test_error} | ending.log10_bounds
                row |= {"effective_depth": depth_of(record, epsilon), "other_point_depth": other.depth(epsilon)}
            rows.append(row)
        return pd.DataFrame(rows, columns=None if rows else numbers).astype(dict.fromkeys(numbers, float))

    def _by_layer(self, chosen: Callable[[Record], Iterable[tuple[Measurement, ProbePoint, Layers]]]) -> pd.DataFrame:
        described, rows, probes = list(self._described()), [], list(Layers.model_fields)
        for number, (_, _, record) in enumerate(described):
            for at, point, layers in chosen(record) if record.ending else ():
                whole = (number, at.epoch, point, at.train_error, at.test_error)
                rows += [(*whole, layer, *values) for layer, values in enumerate(layers.by_layer(), 1)]
        measured = pd.DataFrame(
            rows, columns=["run", "epoch", "probe_point", "train_error", "test_error", "layer", *probes]
        )
        runs = pd.DataFrame([row for row, _, _ in described]).drop(columns="probe_point")
        return runs.iloc[measured.pop("run")].reset_index(drop=True).join(measured.astype(dict.fromkeys(probes, float)))

    @cached_property
    def layers(self) -> pd.DataFrame:
        """A row for each layer at each measured epoch, of the runs that didn't diverge."""
        return self._by_layer(lambda record: ((at, record.spec.probe_point, at.layers) for at in record.history))

    @cached_property
    def final_layers(self) -> pd.DataFrame:
        """The rows of `layers` at the end of training."""
        return self.layers[self.layers["epoch"] == self.layers.groupby("key")["epoch"].transform("max")]

    @cached_property
    def final_points(self) -> pd.DataFrame:
        """As `final_layers`, but at both probe points."""
        return self._by_layer(
            lambda record: (
                ((record.history[-1], *each) for each in record.ending.points.items()) if record.ending else ()
            )
        )
