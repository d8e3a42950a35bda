"""NCC error (Equation 2) and CDNV (Appendix A.3), from features that arrive a batch at a time.

Memory is bounded by one batch and the class means. All sums are taken in float64.
"""

from collections import defaultdict
from collections.abc import Callable, Hashable, Iterable
from typing import Any, NamedTuple

import torch
from torch import Tensor
from torch.nn.functional import pad

from effdepth.errors import EffdepthError
from effdepth.models.networks import Visit
from effdepth.probes.memory import KEPT_BYTES

Forward = Callable[[Any, Visit], object]  # runs a batch of inputs, and visits each layer in turn
Batches = Callable[[], Iterable[tuple[Any, Tensor]]]  # starts a pass over (inputs, labels)
Watch = Callable[[Any, "Moments", Tensor, Tensor, Tensor], None]  # name, moments, features, labels, nearest centres


class NonFiniteFeatures(EffdepthError):
    pass


class Probe(NamedTuple):
    ncc_train_error: float
    ncc_test_error: float
    cdnv_train: float
    cdnv_test: float
    leave_one_out_error: float


class Moments:
    """Each class's count, mean, and sum of squared distances from that mean.

    Batches are merged by the update of Chan, Golub and LeVeque. It never subtracts two large sums, so
    the variance stays accurate when a class has collapsed to a point.
    """

    def __init__(self, like: Tensor) -> None:
        self.counts = like.new_zeros(0, dtype=torch.float64)
        self.means = like.new_zeros(0, like.shape[1], dtype=torch.float64)
        self.squares = torch.zeros_like(self.counts)

    def add(self, features: Tensor, labels: Tensor, classes: int = 0) -> None:
        """Given the number of `classes`, it needn't look at the labels, for which the host would wait on a GPU."""
        if (new := (classes or int(labels.max()) + 1) - len(self.counts)) > 0:
            self.counts, self.squares = pad(self.counts, (0, new)), pad(self.squares, (0, new))
            self.means = pad(self.means, (0, 0, 0, new))
        features = features.to(torch.float64, copy=True)
        members = features.new_zeros(len(self.counts), len(labels)).scatter_(0, labels[None], 1)
        counts = members.sum(1)
        # Adding by index is the faster on a CPU. On a GPU it would add in a different order each time.
        sums = torch.zeros_like(self.means).index_add_(0, labels, features) if features.is_cpu else members @ features
        means = sums.div_(counts.clamp(min=1)[:, None])
        if features.is_cpu:
            residuals = features.sub_(means.index_select(0, labels))
        else:
            residuals = features.addmm_(members.T, means, alpha=-1)
        shift, weight = means - self.means, counts / (self.counts + counts).clamp(min=1)
        self.squares += members @ torch.linalg.vector_norm(residuals, dim=1).square()
        self.squares += torch.linalg.vector_norm(shift, dim=1).square() * self.counts * weight
        self.means.addcmul_(shift, weight[:, None])
        self.counts += counts

    def cdnv(self) -> float:
        """(Var₁ + Var₂) / 2‖μ₁ − μ₂‖², averaged over the pairs of classes that are present."""
        present = self.counts > 0
        variances, means = (self.squares / self.counts)[present], self.means[present]
        first, second = torch.triu_indices(len(means), len(means), 1, device=means.device)
        return float(((variances[first] + variances[second]) / (2 * torch.pdist(means).square())).mean())


class NearestCentre:
    """The classifier that picks the class with the nearest mean, as one matrix product. A tie is a mistake."""

    def __init__(self, moments: Moments) -> None:
        origin = moments.counts @ moments.means / moments.counts.sum()
        centres = moments.means - origin
        self._origin, self._counts = origin, moments.counts
        self._columns = centres.T.contiguous()  # with few classes, this way round is over twice as fast
        self._offsets = -(centres @ origin) - centres.square().sum(1) / 2
        self._offsets[moments.counts == 0] = -torch.inf

    def _scores(self, features: Tensor, labels: Tensor) -> tuple[Tensor, Tensor, Tensor]:
        """Each image's nearest class, and the scores of its own class and of the best other one."""
        scores = torch.addmm(self._offsets, features, self._columns)
        nearest, own = scores.argmax(1), scores.gather(1, labels[:, None])[:, 0]
        return nearest, own, scores.scatter_(1, labels[:, None], -torch.inf).amax(1)

    def mistakes(self, features: Tensor, labels: Tensor) -> Tensor:
        _, own, other = self._scores(features.double(), labels)
        return (own <= other).sum()

    def on_training_set(self, features: Tensor, labels: Tensor) -> tuple[Tensor, Tensor, Tensor]:
        """The nearest classes, the mistakes, and the mistakes if each image were left out of its own class's mean.

        Leaving an image out of a class of n multiplies its distance from that mean by n / (n − 1).
        """
        nearest, own, other = self._scores(features := features.double(), labels)
        square = torch.linalg.vector_norm(features, dim=1).square() - 2 * features @ self._origin
        square += self._origin @ self._origin  # a squared distance is this, less twice the score
        size = self._counts[labels]
        is_right = (own > other) & ((square - 2 * own) * size**2 < (square - 2 * other) * (size - 1) ** 2) & (size > 1)
        return nearest, (own <= other).sum(), (~is_right).sum()


def _sweep(forward: Forward, batches: Batches, take: Callable[[Hashable, Tensor, Tensor], None]) -> None:
    for inputs, labels in batches():

        def visit(name: Hashable, features: Tensor, labels: Tensor = labels) -> None:
            if features.is_mps:  # Apple's GPUs have no float64
                features = features.cpu()
            take(name, features, labels.to(features.device))

        forward(inputs, visit)


def accumulate(layers: dict[Any, Moments], name: Hashable, features: Tensor, labels: Tensor, classes: int = 0) -> None:
    if name not in layers:
        layers[name] = Moments(features)
    layers[name].add(features, labels, classes)


def require_finite(layers: dict[Any, Moments], role: str) -> None:
    for name, moments in layers.items():
        if not moments.squares.isfinite().all():
            raise NonFiniteFeatures(
                f"Layer {name!r} has non-finite features (NaN or infinity) on the {role} set. "
                "Check the inputs and the weights, and try float32 if the model is in half precision."
            )


def probe_layers(
    forward: Forward, train: Batches, test: Batches | None, room: int = 0, watch: Watch | None = None, classes: int = 0
) -> dict[Any, Probe]:
    """Probe every layer that `forward` visits, in at most three passes. Labels count from 0.

    Test NCC uses the training means, and test CDNV the test set's own. `room` raises `KEPT_BYTES`.
    `watch` follows the second pass over the training set, which is then always made.
    With the number of `classes`, the host waits for the device only between the passes.
    """
    trained: dict[Any, Moments] = {}
    tested: dict[Any, Moments] = {}
    kept: list[tuple[Hashable, Tensor, Tensor]] = []
    size, room = 0, 0 if watch else max(room, KEPT_BYTES)

    def learn_means(name: Hashable, features: Tensor, labels: Tensor) -> None:
        nonlocal size
        accumulate(trained, name, features, labels, classes)
        size += features.nbytes
        if size <= room:
            kept.append((name, features.clone(), labels))  # a later in-place operation may change them
        else:
            kept.clear()

    _sweep(forward, train, learn_means)
    require_finite(trained, "training")
    centres = {name: NearestCentre(moments) for name, moments in trained.items()}
    train_wrong, left_out_wrong, train_seen, test_wrong = (defaultdict[Hashable, Any](int) for _ in range(4))

    def count_train(name: Hashable, features: Tensor, labels: Tensor) -> None:
        nearest, wrong, wrong_if_left_out = centres[name].on_training_set(features, labels)
        train_wrong[name] += wrong
        left_out_wrong[name] += wrong_if_left_out
        train_seen[name] += len(labels)
        if watch:
            watch(name, trained[name], features, labels, nearest)

    def count_test(name: Hashable, features: Tensor, labels: Tensor) -> None:
        test_wrong[name] += centres[name].mistakes(features, labels)
        accumulate(tested, name, features, labels, classes)

    if size > room:
        _sweep(forward, train, count_train)
    while kept:
        count_train(*kept.pop())
    if test is not None:
        _sweep(forward, test, count_test)
        require_finite(tested, "test")
    return {
        name: Probe(
            int(train_wrong[name]) / train_seen[name],
            int(test_wrong[name]) / float(tested[name].counts.sum()) if tested else torch.nan,
            moments.cdnv(),
            tested[name].cdnv() if tested else torch.nan,
            int(left_out_wrong[name]) / train_seen[name],
        )
        for name, moments in trained.items()
    }
