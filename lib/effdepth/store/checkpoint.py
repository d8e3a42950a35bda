"""A checkpoint: an unfinished run, as one safetensors file that can be inspected without torch."""

import hashlib
import json
from dataclasses import dataclass
from typing import Self

import numpy as np
import safetensors.numpy
from pydantic import BaseModel
from safetensors import SafetensorError

from effdepth.errors import EffdepthError
from effdepth.spec import Spec
from effdepth.store.record import Measurement, Record, are_alike

FORMAT = 2


class Progress(BaseModel):
    """How far a run has come."""

    spec: Spec
    epochs_done: int = 0
    seconds: float = 0
    silent_epochs: int = 0  # the latest epochs in which the head has seen only zeros
    history: list[Measurement] = []


def _checksum(progress: str, tensors: dict[str, np.ndarray]) -> str:
    digest = hashlib.sha256(progress.encode())
    for name, array in sorted(tensors.items()):
        digest.update(f"{name} {array.dtype} {array.shape}".encode())
        digest.update(array.tobytes())
    return digest.hexdigest()


@dataclass(frozen=True)
class Checkpoint:
    """Every random draw is a function of the epoch, so weights and momentum are the only other state."""

    progress: Progress
    tensors: dict[str, np.ndarray]

    def to_bytes(self) -> bytes:
        progress = self.progress.model_dump_json()
        notes = {"format": str(FORMAT), "progress": progress, "sha256": _checksum(progress, self.tensors)}
        return safetensors.numpy.save(self.tensors, notes)

    @classmethod
    def from_bytes(cls, content: bytes, source: str) -> Self:
        kind = f"The {cls.__name__.lower()} file {source}"
        try:
            tensors = safetensors.numpy.load(content)
            notes = json.loads(content[8 : 8 + int.from_bytes(content[:8], "little")])["__metadata__"]
            if notes.keys() != {"progress"}:  # which is all that format 1 has
                if (version := int(notes["format"])) > FORMAT:
                    raise EffdepthError(
                        f"{kind} has format {version}, and this effdepth reads up to {FORMAT}. Upgrade effdepth."
                    )
                if notes["sha256"] != _checksum(notes["progress"], tensors):
                    raise ValueError("the checksum differs")
            return cls(Progress.model_validate_json(notes["progress"]), tensors)
        except EffdepthError:
            raise
        except (SafetensorError, ValueError, KeyError) as error:
            raise EffdepthError(f"{kind} is damaged. Delete it to train that run from its start.") from error


class Weights(Checkpoint):
    """A finished network: the state dict of its `Network`, with no momentum. A witness lacks the head's matrix."""

    @property
    def checksum(self) -> str:
        """Of the tensors alone."""
        return _checksum("", self.tensors)

    def are_those_of(self, record: Record) -> bool:
        """Whether they are from the training that made the record, or from one that ended just as it did."""
        return are_alike(self.progress.history, record.history)
