"""A record: all that is kept of one trained network. It holds measurements, and no weights."""

import base64
import hashlib
import json
import math
import zlib
from collections.abc import Iterator
from itertools import zip_longest
from typing import Annotated, Any, Literal, Self

import numpy as np
from pydantic import AfterValidator, Field, ValidationError, model_validator

from effdepth.errors import EffdepthError
from effdepth.probes.depth import first_separable
from effdepth.spec import ProbePoint, Spec, Stored

FORMAT = 2  # which adds the status "dead" to format 1


def _six_digits(value: float | None) -> float | None:
    return float(f"{value:.6g}") if value is not None and math.isfinite(value) else None


Status = Literal["finished", "diverged", "dead"]  # a dead run was stopped early, and measured there
Error = Annotated[float, Field(ge=0, le=1), AfterValidator(_six_digits)]
Number = Annotated[float | None, AfterValidator(_six_digits)]  # None where it is undefined


class Layers(Stored):
    """The probes at one point of every block, from the first block to the last."""

    ncc_train_error: list[Error]
    ncc_test_error: list[Error]
    cdnv_train: list[Number]
    cdnv_test: list[Number]
    leave_one_out_error: list[Error] | None = None  # on the training set; the first records lack it

    def by_layer(self) -> Iterator[tuple[float | None, ...]]:
        return zip_longest(*(values or () for _, values in self))

    def depth(self, epsilon: float) -> int | None:
        return first_separable(self.ncc_train_error, self.leave_one_out_error, epsilon)


NO_LAYERS = Layers(ncc_train_error=[], ncc_test_error=[], cdnv_train=[], cdnv_test=[])  # of a run that isn't probed


class Measurement(Stored):
    """The network after `epoch` epochs. `layers` are taken at the spec's probe point."""

    epoch: int
    loss: Number
    train_error: Error
    test_error: Error
    layers: Layers


def _agree(one: Any, other: Any) -> bool:
    if isinstance(one, dict) and isinstance(other, dict):
        return all(_agree(one[name], other[name]) for name in one.keys() & other.keys())
    return one == other


def are_alike(one: list[Measurement], other: list[Measurement]) -> bool:
    """Whether two histories are of the same training, bit for bit, in all the values that both have."""
    return len(one) == len(other) and all(
        _agree(a.model_dump(), b.model_dump()) for a, b in zip(one, other, strict=True)
    )


class Found(Stored):
    """How a search for a witness ended."""

    errors: int  # the fewest NCC errors that it counted on its training set
    weights_sha256: str | None = None  # of the witness's tensors, if it found one


class Ending(Stored):
    """What is measured only once training is over."""

    points: dict[ProbePoint, Layers]
    margin: Number
    log10_bounds: dict[str, Number]
    test_images: int
    mistakes: str | None = None  # see pack_mistakes
    holdout_mistakes: int | None = None  # on S₂, for a network trained on S₁
    proof_step_errors: list[Error] | None = None  # NCC errors on S₁ with S₂ as the network labels it
    terms: dict[str, Number] | None = None  # of a rival method: its bound, and the numbers that it follows from
    found: Found | None = None


class Origin(Stored):
    """Where the run was trained. None of this is in the key: it changes only the rounding."""

    device: str
    trainer: str
    side_by_side: int
    seconds: Number
    date: str
    versions: dict[str, str]


class Record(Stored):
    format: int = FORMAT
    key: str
    spec: Spec
    status: Status
    history: list[Measurement]
    ending: Ending | None
    origin: Origin

    @model_validator(mode="after")
    def _is_whole(self) -> Self:
        if self.key != self.spec.key:
            raise ValueError("its key is not the key of its settings")
        if self.spec.rival:
            if self.status == "finished" and not (self.history and self.ending and self.ending.terms):
                raise ValueError("it lacks the terms of its bound")
            return self
        if self.spec.allowed_errors is not None:
            found = self.ending and self.ending.found
            if self.status == "finished" and not (self.history and found):
                raise ValueError("it lacks the result of its search")
            if found and (found.errors <= self.spec.allowed_errors) != bool(found.weights_sha256):
                raise ValueError("its errors and its weights disagree on whether it found a witness")
            return self
        probes = [measurement.layers for measurement in self.history]
        if self.status != "diverged":
            last = self.history[-1].epoch if self.history and self.status == "dead" else self.spec.epochs
            due = [*(epoch for epoch in self.spec.measured_epochs if epoch < last), last]
            if self.ending is None or [each.epoch for each in self.history] != due:
                raise ValueError("it lacks measurements that its settings ask for")
            if self.spec.keep_mistakes and self.ending.mistakes is None:
                raise ValueError("it lacks the test mistakes")
            on_s2 = (self.ending.holdout_mistakes, self.ending.proof_step_errors)
            if self.spec.subset == "s1" and None in on_s2:
                raise ValueError("it lacks the measurements on S₂")
            if len(self.ending.points) != 2 or self.ending.points[self.spec.probe_point] != probes[-1]:
                raise ValueError("its last measurement differs from its final probes")
            probes += self.ending.points.values()
        if any(len(values) != self.spec.depth for layers in probes for _, values in layers if values is not None):
            raise ValueError("it doesn't have one value for each layer")
        return self

    @property
    def is_witness(self) -> bool:
        """Whether it is a search that succeeded."""
        return bool(self.ending and self.ending.found and self.ending.found.weights_sha256)

    @property
    def digest(self) -> str:
        """Changes whenever a measured number does."""
        measured = self.model_dump_json(include={"status", "history", "ending"})
        return hashlib.sha256(measured.encode()).hexdigest()[:12]

    def to_bytes(self) -> bytes:
        return self.model_dump_json().encode() + b"\n"

    @classmethod
    def from_bytes(cls, content: bytes, source: str) -> "Record":
        """Read and check a record. `source` names it in an error."""
        try:
            fields = json.loads(content)
            version = fields["format"]
            if version <= FORMAT:
                return cls.model_validate(fields)
        except ValidationError as error:
            first = error.errors()[0]
            cause = f"{'.'.join(map(str, first['loc']))} {first['msg'].removeprefix('Value error, ')}".strip()
        except (ValueError, KeyError, TypeError):
            cause = "it is not the JSON of a record"
        else:
            raise EffdepthError(
                f"The record {source} has format {version}, and this effdepth reads up to {FORMAT}. Upgrade effdepth."
            )
        raise EffdepthError(
            f"The record {source} is damaged: {cause}. Restore it, or delete it to train that run again."
        )


def pack_mistakes(wrong: np.ndarray) -> str:
    """One bit for each test image, deflated, as base 64."""
    return base64.b64encode(zlib.compress(np.packbits(wrong).tobytes(), 9)).decode()


def unpack_mistakes(text: str, images: int) -> np.ndarray:
    packed = np.frombuffer(zlib.decompress(base64.b64decode(text)), np.uint8)
    return np.unpackbits(packed, count=images).astype(bool)
