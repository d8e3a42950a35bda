"""A checkpoint: an unfinished run, as one safetensors file that can be inspected without torch."""

import json
from dataclasses import dataclass

import numpy as np
import safetensors.numpy
from pydantic import BaseModel
from safetensors import SafetensorError

from effdepth.errors import EffdepthError
from effdepth.record import Measurement
from effdepth.spec import Spec


class Progress(BaseModel):
    """How far a run has come."""

    spec: Spec
    epochs_done: int = 0
    seconds: float = 0
    history: list[Measurement] = []


@dataclass(frozen=True)
class Checkpoint:
    """Every random draw is a function of the epoch, so weights and momentum are the only other state."""

    progress: Progress
    tensors: dict[str, np.ndarray]

    def to_bytes(self) -> bytes:
        return safetensors.numpy.save(self.tensors, {"progress": self.progress.model_dump_json()})

    @classmethod
    def from_bytes(cls, content: bytes, source: str) -> "Checkpoint":
        try:
            tensors = safetensors.numpy.load(content)
            header = json.loads(content[8 : 8 + int.from_bytes(content[:8], "little")])
            progress = Progress.model_validate_json(header["__metadata__"]["progress"])
        except (SafetensorError, ValueError, KeyError) as error:
            raise EffdepthError(
                f"The checkpoint {source} is damaged. Delete it to train that run from its start."
            ) from error
        return cls(progress, tensors)
