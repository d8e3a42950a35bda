"""A run spec: everything that decides one trained network, and the key that names it."""

import hashlib
import json
import re
from functools import cached_property
from typing import Annotated, Any, Literal

from pydantic import (
    BaseModel,
    ConfigDict,
    Field,
    NonNegativeInt,
    PositiveInt,
    SerializerFunctionWrapHandler,
    model_serializer,
)

from effdepth.errors import EffdepthError

# Raise this when a change to training or measuring makes earlier records mean something else.
ALGORITHM = 1
MOMENTUM = 0.9
SEARCH_BATCH = 128
DEEPEST, WIDEST, MOST_WEIGHTS = 200, 8192, 1_000_000_000
_WEIGHTS_PER_PAIR = {"mlp": 1, "convres": 18}  # of units, in a block; otherwise those of a 3×3 convolution

Architecture = Literal["mlp", "conv", "convres"]  # each has a module of its name in models/architectures
OWN = r"[A-Za-z_][\w.]*:[A-Za-z_]\w*"  # a user's own architecture, as module:function
Optimizer = Literal["sgd", "adam", "adamw"]
Augmentation = Literal["none", "full-turn", "small-turn"]
ProbePoint = Literal["output", "before-norm"]
MeasureOn = Literal["plain", "augmented"]
Precision = Literal["float32", "tf32", "bfloat16"]
# The whole training set; one balanced draw from it; S₁ of a split; S₁ together with S₂.
Subset = Literal["all", "balanced", "s1", "s1+s2"]


# Format 1 writes these even at their defaults.
_ALWAYS_WRITTEN = frozenset({"algorithm", "format", "mistakes", "holdout_mistakes", "proof_step_errors"})


def network_name(architecture: str, depth: int | str, width: int) -> str:
    return f"{architecture.partition('@')[0] if ':' in architecture else architecture.upper()}-{depth}-{width}"


def at_any_depth(network: str) -> str:
    """CONV-10-50 becomes CONV-L-50."""
    return re.sub(r"-\d+(-\d+)$", r"-L\1", network)


def require_size(architecture: str, depth: int, width: int, ends: int = 0) -> None:
    """`ends` counts the weights that meet the image and the classes, where a caller chooses those."""
    weights = depth * width**2 * _WEIGHTS_PER_PAIR.get(architecture, 9) + ends
    for amount, limit, what in (
        (depth, DEEPEST, "blocks"),
        (width, WIDEST, "units a layer"),
        (weights, MOST_WEIGHTS, "weights"),
    ):
        if amount > limit:
            raise EffdepthError(
                f"{network_name(architecture, depth, width)} has about {amount:,} {what}, and the limit is {limit:,}. "
                "Lower its width or its depth."
            )


class Stored(BaseModel):
    """A part of a spec or a record. A new field needs a default, or stored files wouldn't open, and at its default it
    isn't written. So adding one changes no key, no digest and no file."""

    model_config = ConfigDict(frozen=True, extra="forbid")

    @model_serializer(mode="wrap")
    def _without_defaults(self, write: SerializerFunctionWrapHandler) -> dict[str, Any]:
        fields = type(self).model_fields
        return {
            name: value
            for name, value in write(self).items()
            if name in _ALWAYS_WRITTEN or fields[name].is_required() or getattr(self, name) != fields[name].default
        }


class Spec(Stored):
    """The settings of one run, with defaults and presets expanded."""

    algorithm: int = ALGORITHM
    dataset: str
    fingerprint: str
    subset: Subset
    train_size: PositiveInt  # of S₁ alone, where the subset is "s1+s2"
    split: NonNegativeInt
    random_labels: NonNegativeInt  # how many are redrawn: among S₂, where the subset is "s1+s2"
    corruption: NonNegativeInt
    architecture: Architecture | Annotated[str, Field(pattern=f"^{OWN}@[0-9a-f]+$")]
    width: PositiveInt
    depth: PositiveInt
    seed: NonNegativeInt
    epochs: PositiveInt
    batch_size: PositiveInt
    learning_rate: float
    milestones: tuple[int, ...]
    decay: float
    weight_decay: float
    augmentation: Augmentation
    precision: Precision
    probe_point: ProbePoint
    measure_on: MeasureOn
    measure_every: NonNegativeInt
    measure_last: PositiveInt
    keep_mistakes: bool
    rival: str = ""  # another paper's method, which brings its own network and training
    allowed_errors: NonNegativeInt | None = None  # set only in a search for a witness, whose budget is `epochs`
    all_wrong: bool = False  # whether each redrawn label differs from the true one
    optimizer: Optimizer = "sgd"
    momentum: float = MOMENTUM
    warmup: NonNegativeInt = 0

    @cached_property
    def key(self) -> str:
        return hashlib.sha256(json.dumps(self.model_dump(), sort_keys=True).encode()).hexdigest()[:20]

    @cached_property
    def shape(self) -> tuple[object, ...]:
        """Runs of one shape take the same steps on the same data set, so they can train side by side."""
        return tuple(self.model_dump(exclude={"split", "random_labels", "corruption", "seed"}).items())

    @property
    def network(self) -> str:
        return self.rival or network_name(self.architecture, self.depth, self.width)

    @property
    def is_search(self) -> bool:
        return self.allowed_errors is not None

    @property
    def is_replayable(self) -> bool:
        """Whether a GPU can replay its steps as a CUDA graph: those of SGD, on the paper's networks."""
        is_papers = self.architecture in ("mlp", "conv", "convres") and not (self.rival or self.is_search)
        return is_papers and self.optimizer == "sgd"

    @property
    def images(self) -> int:
        return self.train_size * (2 if self.subset == "s1+s2" else 1)

    @property
    def steps_per_epoch(self) -> int:
        """Every batch is full: an epoch's remainder is left out."""
        return self.images // self.batch_size

    def but(self, **changes: object) -> "Spec":
        return Spec.model_validate(self.model_dump() | changes)

    def rate(self, epochs_done: int, steps_done: int = 0) -> float:
        """The learning rate of a step. During warm-up it rises with each one."""
        rate = self.learning_rate * self.decay ** sum(epochs_done >= step for step in self.milestones)
        if epochs_done >= self.warmup:
            return rate
        return rate * (epochs_done * self.steps_per_epoch + steps_done + 1) / (self.warmup * self.steps_per_epoch)

    @property
    def measured_epochs(self) -> list[int]:
        regular = range(self.measure_every, self.epochs, self.measure_every) if self.measure_every else ()
        return sorted({*regular, *range(self.epochs - self.measure_last + 1, self.epochs + 1)})
