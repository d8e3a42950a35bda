"""From one entry of a notebook's settings to the specs of its runs."""

import copy
from typing import Any, Literal, NamedTuple

from effdepth.data.images import Facts
from effdepth.data.sampling import require_some, share_of
from effdepth.errors import EffdepthError
from effdepth.experiments.parameters.schema import Settings
from effdepth.spec import MOMENTUM, SEARCH_BATCH, Spec, Subset

Grade = Literal["no grade", "paper", "shortened", "stand-in"]  # mathematics and witnesses need none
# A search has its own way to train. Its spec has these values, whatever the recipe, so that equal searches share a key.
OF_EVERY_SEARCH = {"learning_rate": 0, "milestones": (), "decay": 1, "weight_decay": 0, "precision": "float32"}
OF_EVERY_SEARCH |= {"augmentation": "none", "probe_point": "output", "measure_on": "plain"}
OF_EVERY_SEARCH |= {"measure_every": 0, "measure_last": 1, "optimizer": "sgd", "momentum": MOMENTUM, "warmup": 0}
_IN_EVERY_ROW = {"recipe", "epsilon", "corrupted_epochs_share", "architecture", "width", "epochs", "batch_size"}
_IN_EVERY_ROW |= OF_EVERY_SEARCH.keys() - {"milestones", "measure_every", "measure_last"}


class Setup:
    """One entry of `settings`, made concrete: with its data set's facts, its size, its label and its grade."""

    grade: Grade = "stand-in"

    def __init__(self, values: Settings, facts: Facts, uses_splits: bool) -> None:
        """With `uses_splits`, the training set has to hold two disjoint sets of `train_size` images."""
        self.values, self.facts, self.family = values, facts, values.family
        self.label = f"{facts.title}, {self.family}"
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

    def but(self, changes: dict[str, Any]) -> "Setup":
        """The same data, with other values."""
        other = copy.copy(self)
        other.values = self.values.model_copy(update=changes)
        return other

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
        if values.warmup > epochs:
            raise EffdepthError(
                f"warmup is {values.warmup:,} epochs, and a run has only {epochs:,}, so it would never reach its "
                "learning rate. Lower warmup, or raise epochs."
            )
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
        own = self.values.model_dump(include=_IN_EVERY_ROW)
        own["train_size"] = self.size
        return {"setting": self.label, "family": self.family, "grade": self.grade} | data | own

    def search(self, blocks: int, guess: float, split: int, corruption: int) -> Spec:
        """The spec of a search for a witness. It has its own way to train, so none of the recipe is in its key."""
        return self.spec("s1+s2", blocks, self.values.first_seed, guess, split, corruption).but(
            allowed_errors=share_of(self.values.epsilon, 2 * self.size),
            all_wrong=self.values.redraw == "other-class",
            epochs=max(1, self.values.search_epochs),
            batch_size=min(SEARCH_BATCH, self.size),
            **OF_EVERY_SEARCH,
        )


class Run(NamedTuple):
    """A spec, with the part that it plays in an experiment."""

    setting: Setup
    spec: Spec
    noise: float = 0
