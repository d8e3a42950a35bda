"""NC1, NC2 and NC4, after Papyan, Han and Donoho (2020). No array is larger than the class means."""

import math
from collections import Counter
from collections.abc import Hashable

import torch
from torch import Tensor

from effdepth.probes.nearest_centre import Moments

METRICS = ("nc1", "nc2", "nc4")
_RANK_TOLERANCE = 1e-7  # directions of the class means that are this much shorter than the longest are rounding


def distance_from_simplex(centred_means: Tensor) -> float:
    """NC2: how far the class means (C, D), less their own mean, are from being equally long and equally far apart."""
    gram, classes = centred_means @ centred_means.T, len(centred_means)
    simplex = (torch.eye(classes).to(gram) - 1 / classes) / math.sqrt(classes - 1)
    return float((gram / gram.norm() - simplex).norm())


class Collapse:
    """Follows a pass over the training set, once the class means are known.

    With M for the centred means, Σ_B⁺ = C M⁺M⁺ᵀ. So NC1 = Tr(Σ_W Σ_B⁺) / C is the mean of ‖rM⁺‖², over the
    images' distances r from their own class mean.
    """

    def __init__(self) -> None:
        self._inverses: dict[Hashable, Tensor] = {}
        self._nc2: dict[Hashable, float] = {}
        self._squares: dict[Hashable, float] = {}
        self._images, self._disagreements = Counter[Hashable](), Counter[Hashable]()
        self._nearest: dict[Hashable, Tensor] = {}
        self.classes = torch.empty(0)  # of the batch that was just added

    def add(self, name: Hashable, moments: Moments, features: Tensor, labels: Tensor, nearest: Tensor) -> None:
        """One layer's features (N, D) for a batch, with their classes and their nearest centres."""
        if name not in self._inverses:
            centred = moments.means - moments.means.mean(0)
            self._inverses[name] = torch.linalg.pinv(centred, rtol=_RANK_TOLERANCE)
            self._nc2[name], self._squares[name] = distance_from_simplex(centred), 0.0
        self._squares[name] += float(((features - moments.means[labels]) @ self._inverses[name]).square().sum())
        self._images[name] += len(labels)
        self._nearest[name] = nearest.cpu()
        self.classes = labels

    @property
    def awaits_predictions(self) -> bool:
        return bool(self._nearest)

    def compare(self, predicted: Tensor) -> None:
        """The network's own predictions for the batch that was just added."""
        while self._nearest:
            name, nearest = self._nearest.popitem()
            self._disagreements[name] += int((nearest != predicted).sum())

    def of(self, name: Hashable) -> dict[str, float]:
        images = self._images[name]
        return {"nc1": self._squares[name] / images, "nc2": self._nc2[name], "nc4": self._disagreements[name] / images}
