"""A model's output as class scores, and whether those are for the user's labels."""

from collections import Counter
from collections.abc import Mapping, Sequence
from numbers import Integral
from typing import Any

from torch import Tensor

from effdepth.errors import EffdepthError


def scores_in(output: Any) -> Tensor | None:
    """The part of a model's output that has the form of class scores, if any has."""
    if isinstance(output, Mapping):
        output = output.get("logits")
    elif isinstance(output, tuple | list) and output:
        output = output[0]
    return output if isinstance(output, Tensor) and output.ndim == 2 and output.shape[1] > 1 else None


def logits_of(output: Any, purpose: str) -> Tensor:
    if (scores := scores_in(output)) is None:
        raise EffdepthError(f"{purpose} needs a model that returns logits of shape (N, classes).")
    return scores


def require_indices(labels: Any, logits: Any, purpose: str) -> None:
    if not set(labels) <= set(range(logits.shape[1])):
        raise EffdepthError(f"{purpose} needs labels that index the logits, from 0 to {logits.shape[1] - 1}.")


class Predictions:
    """Counts the pairs of a label and the place of the model's highest output."""

    def __init__(self) -> None:
        self._pairs, self.outputs = Counter[tuple[Any, int]](), 0

    def add(self, labels: Sequence[Any], output: Any) -> None:
        if (scores := scores_in(output)) is not None and len(scores) == len(labels):
            self._pairs.update(zip(labels, scores.argmax(1).tolist(), strict=True))
            self.outputs = scores.shape[1]

    def are_of_the_labels(self) -> bool:
        """Whether the outputs are scores for the labels, and not features.

        With more outputs than labels, most of the predictions must be labels, and they must beat guessing.
        """
        labels = Counter[Any]()
        for (label, _), count in self._pairs.items():
            labels[label] += count
        are_indices = all(isinstance(label, Integral | float) and label in range(self.outputs) for label in labels)
        if not (labels and are_indices):
            return False
        right = sum(count for (label, predicted), count in self._pairs.items() if label == predicted)
        among = sum(count for (_, predicted), count in self._pairs.items() if predicted in labels)
        return len(labels) == self.outputs or (2 * among > labels.total() and right > max(labels.values()))
