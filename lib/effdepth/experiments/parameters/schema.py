"""Every parameter's name, type, range and default. Values arrive as people type them."""

import re
from decimal import Decimal
from functools import cache
from pathlib import Path
from textwrap import shorten
from typing import Annotated, Any, Literal, Self, get_args

from pydantic import (
    AfterValidator,
    BaseModel,
    BeforeValidator,
    ConfigDict,
    Field,
    TypeAdapter,
    ValidationError,
    model_validator,
)

from effdepth.bounds.trials import RETRIES
from effdepth.data.named import NAMED, find_name
from effdepth.errors import EffdepthError, suggestion
from effdepth.models.own import pinned
from effdepth.probes.depth import EPSILON
from effdepth.rivals import METHODS
from effdepth.spec import (
    DEEPEST,
    MOMENTUM,
    OWN,
    WIDEST,
    Architecture,
    Augmentation,
    MeasureOn,
    Optimizer,
    Precision,
    ProbePoint,
    network_name,
    require_size,
)

# What a recipe sets, unless the same name is given outright. Only CIFAR-10 is augmented.
RECIPES: dict[str, dict[str, Any]] = {
    "text": {
        "milestones": (60, 120, 160),
        "decay": 0.1,
        "probe_point": "output",
        "measure_on": "plain",
        "augmentation": "full-turn",
    },
    "code": {
        "milestones": (60, 100, 200),
        "decay": 0.2,
        "probe_point": "before-norm",
        "measure_on": "augmented",
        "augmentation": "small-turn",
    },
}


def preset(recipe: str, dataset: str | None) -> dict[str, Any]:
    return RECIPES[recipe] | ({} if dataset in ("cifar10", "cifar10-jpeg") else {"augmentation": "none"})


def _number(value: Any) -> Any:
    """`5e-4` and `10%` are numbers. `true` is not."""
    if isinstance(value, bool):
        raise ValueError
    if isinstance(value, str) and (match := re.fullmatch(r"([-+]?[\d.]+(?:[eE][-+]?\d{1,3})?)\s*(%?)", value.strip())):
        try:
            return float(Decimal(match[1]) / (100 if match[2] else 1))
        except ArithmeticError:
            raise ValueError from None
    return value


def _without_thousands(value: Any) -> Any:
    if isinstance(value, str) and re.fullmatch(r"[1-9]\d{0,2}([.,]\d{3})+", value.strip()):
        raise EffdepthError("the mark may part thousands or decimals: write a whole number with digits alone")
    return value


def _whole(value: Any) -> Any:
    if isinstance(value, str) and "%" in value:
        raise ValueError
    return _number(_without_thousands(value))


def _without_the_end(values: Any) -> Any:
    """A milestone at 100% is never reached. As a number it would be epoch 1."""
    kept = []
    for value in values:
        is_percentage = isinstance(value, str) and "%" in value and isinstance(share := _number(value), float)
        if is_percentage and share > 1:
            raise ValueError
        if not (is_percentage and share == 1):
            kept.append(_without_thousands(value))
    return kept


def _one_kind(milestones: tuple[float, ...]) -> tuple[float, ...]:
    if 1 in milestones and min(milestones) < 1:
        raise EffdepthError("beside fractions, 1 could be the first epoch or the end: leave it out")
    return milestones


def require_no_decimal_comma(text: str) -> None:
    if re.search(r"(^|[;\s])0,\d+($|[;\s%\]]|, )|\[0,\d+, |\d,0\d|(?<![\d.])\d+,\d+\s*%", text):
        raise EffdepthError(
            "the comma may be a decimal mark: write decimals with a point, and a list as [0, 1] or 10%, 25%"
        )


def _items(value: Any) -> Any:
    """`3,5,8`, `3 5 8` and `[3, 5, 8]` are lists, and so is one number alone."""
    if not isinstance(value, str):
        return value if isinstance(value, list | tuple | range) else [value]
    require_no_decimal_comma(value)
    text = re.sub(r"\s+%", "%", value.strip().strip("[]()"))
    return [] if text.lower() == "none" else re.findall(r"[^,;\s]+", text)


def _word(value: Any) -> Any:
    return re.sub(r"[_ ]", "-", value.strip().lower()) if isinstance(value, str) else value


def _no_augmentation(value: Any) -> Any:
    return "none" if _word(str(value)) in ("false", "no", "off") else _word(value)


def _dataset(value: Any) -> str:
    text = str(value).strip()
    if name := find_name(text):
        return name
    if not text or not Path(text).expanduser().exists():
        raise EffdepthError(f"there is no such data set, file or folder. {suggestion(text, NAMED)}")
    return str(Path(text).expanduser())


def _architecture(value: Any) -> str:
    if re.fullmatch(rf"{OWN}(@[0-9a-f]+)?", text := str(value).strip()):
        return pinned(text)
    if _word(text) not in get_args(Architecture):
        raise ValueError
    return _word(text)


def _milestone(value: float) -> float:
    if value >= 1 and value % 1:
        raise ValueError
    return int(value) if value >= 1 else value


def _ascending(values: tuple[Any, ...]) -> tuple[Any, ...]:
    return tuple(sorted(set(values)))


Word, Listed, Sorted = BeforeValidator(_word), BeforeValidator(_items), AfterValidator(_ascending)
Real = Annotated[float, Field(allow_inf_nan=False), BeforeValidator(_number)]
Whole = Annotated[int, Field(ge=0, le=1_000_000), BeforeValidator(_whole)]
Count = Annotated[Whole, Field(ge=1)]
Share = Annotated[Real, Field(ge=0, le=1)]
PositiveShare = Annotated[Real, Field(gt=0, le=1)]
Milestone = Annotated[Real, Field(gt=0), AfterValidator(_milestone)]
Milestones = Annotated[
    tuple[Milestone, ...], BeforeValidator(_without_the_end), Listed, Sorted, AfterValidator(_one_kind)
]
_COUNT = "a whole number from 1 to 1,000,000"


class Settings(BaseModel):
    """One column of a table, or one group of panels. Each description says what the parameter takes."""

    model_config = ConfigDict(frozen=True, extra="forbid")

    dataset: Annotated[str, BeforeValidator(_dataset)] = Field(description="a data set's name or path")
    train_size: Annotated[Literal["all"] | Count, Word, BeforeValidator(_without_thousands)] = Field(
        "all", description="a number of images, or all"
    )
    noise_levels: Annotated[tuple[Share, ...], Field(min_length=1), Listed, Sorted] = Field(
        (0.0,), description="shares from 0 to 1, such as 0.1 or 10%"
    )
    architecture: Annotated[str, BeforeValidator(_architecture)] = Field(
        description=f"{', '.join(get_args(Architecture))}, or module:function"
    )
    width: Annotated[Count, Field(le=WIDEST)] = Field(description="a whole number from 1 to 8,192")
    depths: Annotated[tuple[Annotated[Count, Field(le=DEEPEST)], ...], Field(min_length=1), Listed, Sorted] = Field(
        description="whole numbers from 1 to 200"
    )
    recipe: Annotated[Literal["text", "code"], Word] = Field("text", description="text or code")
    epochs: Count = Field(500, description=_COUNT)
    batch_size: Annotated[Count, Field(ge=2)] = Field(128, description="a whole number, at least 2")
    learning_rate: Annotated[Real, Field(gt=0)] = Field(0.1, description="a number above 0")
    optimizer: Annotated[Optimizer, Word] = Field("sgd", description="sgd, adam or adamw")
    momentum: Annotated[Real, Field(ge=0, lt=1)] = Field(MOMENTUM, description="a number from 0 to below 1")
    warmup: Whole = Field(0, description="a number of epochs")
    milestones: Milestones = Field(description="whole epochs, or fractions of `epochs` below 1, or none")
    decay: PositiveShare = Field(description="a factor above 0 and at most 1")
    weight_decay: Annotated[Real, Field(ge=0)] = Field(5e-4, description="a number, at least 0")
    augmentation: Annotated[Augmentation, BeforeValidator(_no_augmentation)] = Field(
        description="none, full-turn or small-turn"
    )
    probe_point: Annotated[ProbePoint, Word] = Field(description="output or before-norm")
    measure_on: Annotated[MeasureOn, Word] = Field(description="plain or augmented")
    measure_every: Whole = Field(0, description="a number of epochs, or 0 to measure only at the end")
    measure_last: Count = Field(1, description=_COUNT)
    precision: Annotated[Precision, Word] = Field("float32", description="float32, tf32 or bfloat16")
    device: Annotated[str, Field(pattern=r"^(auto|cpu|cuda(:\d+)?)$"), Word] = Field(
        "auto", description="auto, cpu, cuda or cuda:N"
    )
    seeds: Count = Field(1, description=_COUNT)
    first_seed: Whole = Field(0, description="a whole number from 0 to 1,000,000")
    retries: Annotated[Whole, Field(le=5)] = Field(RETRIES, description="a whole number from 0 to 5")
    splits: Count = Field(5, description=_COUNT)
    corruptions: Count = Field(3, description=_COUNT)
    attempts: Count = Field(5, description=_COUNT)
    attempted_trials: Annotated[Literal["all"] | Whole, Word] = Field("all", description="a number of trials, or all")
    once_corrupted: Annotated[tuple[PositiveShare, ...], Listed, Sorted] = Field(
        (), description="some of the guesses, or none"
    )
    search_epochs: Whole = Field(0, description="a number of epochs, or 0 for no search")
    search_blocks: Annotated[Whole, Field(le=DEEPEST)] = Field(
        0, description="up to 200 blocks, or 0 for the clean depth"
    )
    redraw: Annotated[Literal["any-class", "other-class"], Word] = Field(
        "any-class", description="any-class or other-class"
    )
    epsilon: Annotated[Real, Field(ge=0, lt=1)] = Field(EPSILON, description="a number from 0 to below 1")
    guesses: Annotated[tuple[PositiveShare, ...], Listed, Sorted] = Field(
        (), description="shares above 0 and at most 1, such as 0.1 or 10%"
    )
    reading: Annotated[Literal["top-layer", "extra-block", "both"], Word] = Field(
        "top-layer", description="top-layer, extra-block or both"
    )
    corrupted_epochs_share: Annotated[Real, Field(gt=0, le=10)] = Field(
        1.0, description="a factor above 0 and at most 10"
    )
    corrupted_measure_every: Whole = Field(0, description="a number of epochs, or 0 to follow measure_every")
    rival: Annotated[str, Field(pattern=f"^({'|'.join(METHODS)})$"), Word] = Field("", description=" or ".join(METHODS))

    @model_validator(mode="before")
    @classmethod
    def _expand_recipe(cls, given: dict[str, Any]) -> dict[str, Any]:
        rate = {} if given.get("optimizer", "sgd") == "sgd" else {"learning_rate": 1e-3}  # at SGD's, Adam learns little
        return preset(given.get("recipe", "text"), given.get("dataset")) | rate | given

    @classmethod
    def of(cls, values: dict[str, Any]) -> Self:
        """Settings from values that `coerce` has checked."""
        if "rival" in values:  # which has a network of its own
            values = {"architecture": "mlp", "depths": [1], "augmentation": "none"} | values
        if missing := [name for name in ("dataset", "architecture", "width", "depths") if name not in values]:
            raise EffdepthError(f"No value is set for {', '.join(missing)}. Give a profile or a parameter file.")
        settings = cls.model_validate(values)
        require_size(settings.architecture, settings.depths[-1], settings.width)
        return settings

    def network(self, depth: int | str) -> str:
        return self.rival or network_name(self.architecture, depth, self.width)

    @property
    def family(self) -> str:
        return self.network(self.depths[0] if len(self.depths) == 1 else "L")

    @property
    def seed_numbers(self) -> range:
        return range(self.first_seed, self.first_seed + self.seeds)


NAMES = tuple(Settings.model_fields)


@cache
def _adapter(name: str) -> TypeAdapter[Any]:
    return TypeAdapter(Settings.model_fields[name].rebuild_annotation())


def coerce(name: str, value: Any, where: str) -> Any:
    """One parameter's value, of its declared type. `where` starts the message of an error."""
    if name not in NAMES:
        raise EffdepthError(
            f"{where}: there is no parameter {name!r}. {suggestion(name, [*NAMES, 'settings', 'grid'])}"
        )
    try:
        return _adapter(name).validate_python(value)
    except ValidationError as error:
        cause = error.errors()[0].get("ctx", {}).get("error")
        if not isinstance(cause, EffdepthError):
            cause = f"it takes {Settings.model_fields[name].description}"
        raise EffdepthError(
            f"{where}: {name} can't be {shorten(repr(value), 200)}: {cause}{'' if str(cause)[-1] in '.?' else '.'}"
        ) from None
