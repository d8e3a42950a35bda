"""How many runs to train side by side, and how long they will take on the workers at hand."""

import math
from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from itertools import product

from effdepth.data.images import SIDE, Facts
from effdepth.engine.timings import Sample, count_products, count_weights, family, take_timings
from effdepth.engine.workers import Workers
from effdepth.models.own import is_own
from effdepth.probes.memory import KEPT_BYTES, SHARE_OF_A_CARD
from effdepth.spec import Spec

_MOST_ON_CPU, _MOST_ON_GPU = 16, 128
_MOST_CONVOLUTIONAL = 32
_CPU_GROUP_WEIGHTS = 5_000_000  # beyond this many, a group gains nothing on its members alone
_TIMED_BLOCK_WEIGHTS = 500_000  # deeper networks than this are extrapolated, to keep calibration short
# The last measurement also probes the second point; a clean run of a split then passes over S₂ and S₁ ∪ S₂.
_LAST_MEASUREMENT, _PASSES_FOR_SPLIT = 1.7, 2.5
_MOST_PRODUCTS_ON_GPU = 10**11  # a step of this size fills a card, so a larger group is no cheaper for each member
_MOST_PRODUCTS_IN_A_LANE = 2 * 10**10  # a larger step leaves too little of a card for another group to gain from
_SAVED_BYTES_A_SECOND = 30e6  # of a checkpoint, from the worker to the disk
_PRODUCTS_FOR_A_THREAD, _MOST_THREADS = 50_000_000, 16
_SERIAL_SHARE = 0.15  # of a step, which further threads don't shorten
_CLEARLY_FASTER = 0.9


def _between(x: float, xs: tuple[int, int], ys: list[float]) -> float:
    """The line through two points, at x. Noise in the timings isn't allowed to make it fall."""
    return ys[0] + max(0, ys[1] - ys[0]) * (x - xs[0]) / (xs[1] - xs[0]) if xs[1] > xs[0] else ys[0]


class Costs:
    """A step's time is taken as linear in the depth and in the size of the group, between timed extremes.

    Beyond the deepest network that was timed, it grows with the multiplications. A line would magnify the noise.
    """

    def __init__(self, workers: Workers, trainer: str, facts: Mapping[str, Facts], specs: Sequence[Spec]) -> None:
        """Calibrate for runs like `specs`. `facts` has their data sets, by fingerprint."""
        self._machine, self._trainer, self._facts = workers.machine, trainer, facts
        self.lanes = workers.machine.lanes if trainer == "graph" else 1  # the most groups that a worker trains at once
        families: dict[tuple[object, ...], list[Spec]] = {}
        for spec in specs:
            families.setdefault(family(spec), []).append(spec)
        self._lends_cores = workers.is_local and not workers.machine.has_gpu
        self._fits: dict[tuple[object, ...], int] = {}  # by shape, once a group has run out of memory
        self._faster_alone: set[tuple[object, ...]] = set()  # families whose groups were timed as the slower
        self._ranges, samples = {}, []
        for name, members in families.items():
            like, depths = members[0], [spec.depth for spec in members]
            in_full = like.architecture == "mlp" or is_own(like.architecture) or self._machine.has_gpu
            deepest = min(max(depths), 200 if in_full else max(2, _TIMED_BLOCK_WEIGHTS // like.width**2 // 4))
            shallowest = min(depths) if deepest == max(depths) else 1
            timed = {depth: like.but(depth=depth) for depth in (shallowest, deepest)}
            largest = min(self.group_size(max(members, key=lambda spec: spec.depth)), len(members))
            self._ranges[name] = timed, (shallowest, deepest), (1, largest)
            samples += [Sample(*each) for each in product(timed.values(), {1, largest})]
        self._timings = take_timings(samples, workers, trainer, facts)
        for name, (timed, (_, deepest), (_, largest)) in self._ranges.items():
            alone, together = (self._timings[Sample(timed[deepest], size)][0] / size for size in (1, largest))
            if self._machine.has_gpu and alone < _CLEARLY_FASTER * together:  # as a grouped convolution can be
                self._faster_alone.add(name)

    def _products(self, spec: Spec) -> int:
        return count_products(spec, self._facts[spec.fingerprint].channels)

    def threads(self, spec: Spec, members: int = 1) -> int:
        """The most cores that it pays to give one group."""
        if not self._lends_cores:
            return 1
        return max(1, min(_MOST_THREADS, members * self._products(spec) // _PRODUCTS_FOR_A_THREAD))

    def speed_up(self, spec: Spec, cores: int) -> float:
        """How much sooner a run ends that has some cores to itself."""
        return 1 / (_SERIAL_SHARE + (1 - _SERIAL_SHARE) / min(cores, self.threads(spec)))

    def make_room(self, spec: Spec, members: int) -> bool:
        """A group has run out of memory. Halve its kind, or else the groups that share a card, if that can be done."""
        if members > 1:
            self._fits[spec.shape] = members // 2
        elif self.lanes > 1:
            self.lanes //= 2
        else:
            return False
        return True

    def can_share(self, spec: Spec, members: int) -> bool:
        """Whether a group may train on a card beside others.

        Steps that aren't replayed would only wait for Python, and would share its random state and its switch for
        TF32. A search's are no trouble, since it takes them in its turn.
        """
        return (spec.is_replayable or spec.is_search) and members * self._products(spec) <= _MOST_PRODUCTS_IN_A_LANE

    def seconds_to_save(self, spec: Spec, members: int) -> float:
        """A checkpoint has each weight and its momentum, in four bytes each."""
        return 8 * members * count_weights(spec, self._facts[spec.fingerprint].channels) / _SAVED_BYTES_A_SECOND

    def group_size(self, spec: Spec) -> int:
        """The most runs of this shape that it pays to train side by side, and that fit in memory."""
        is_always_alone = spec.rival or spec.is_search or is_own(spec.architecture)
        if is_always_alone or self._trainer == "plain" or family(spec) in self._faster_alone:
            return 1
        if spec.shape in self._fits:
            return self._fits[spec.shape]
        channels = self._facts[spec.fingerprint].channels
        weights, activations = count_weights(spec, channels), channels * SIDE * SIDE
        if spec.architecture == "mlp":
            activations += spec.depth * spec.width
        else:
            activations += (spec.depth * (2 if spec.architecture == "convres" else 1) + 6) * 64 * spec.width
        if not self._machine.has_gpu:
            return max(1, min(_MOST_ON_CPU, _CPU_GROUP_WEIGHTS // weights)) if spec.architecture == "mlp" else 1
        needed = 4 * (5 * weights + 4 * spec.batch_size * activations) + 32 * spec.images
        indexable = 2**31 // (256 * max(16, spec.width) * spec.batch_size)  # kernels index a tensor with 32 bits
        most = _MOST_ON_GPU if spec.architecture == "mlp" else _MOST_CONVOLUTIONAL
        most = min(most, _MOST_PRODUCTS_ON_GPU // self._products(spec))
        return max(1, min(most, indexable, self._machine.free_bytes // 2 // self.lanes // needed))

    def _passes(self, spec: Spec) -> int:
        """Over the training set, in a measurement. The timed one kept its few features, and a large one can't."""
        features = spec.depth * spec.width * (1 if spec.architecture == "mlp" else 64)
        room = self._machine.free_bytes // SHARE_OF_A_CARD if self._machine.has_gpu else 0
        return 1 if 4 * features * spec.images <= max(room, KEPT_BYTES) else 2

    def seconds(self, spec: Spec, members: int) -> float:
        """One worker's time for a whole run, as its share of a group of `members`."""
        like, depths, sizes = self._ranges[family(spec)]
        beyond = max(1, self._products(spec) / self._products(like[depths[1]]))

        def timed(size: int, which: int) -> float:
            ends = [self._timings[Sample(like[depth], size)][which] for depth in depths]
            return beyond * _between(min(spec.depth, depths[1]), depths, ends)

        members = min(members, sizes[1])
        step = _between(members, sizes, [timed(size, 0) for size in sizes]) / members
        measurements = len(spec.measured_epochs) - 1 + _LAST_MEASUREMENT
        images = (spec.images * self._passes(spec) + self._facts[spec.fingerprint].test_images) * measurements
        images += spec.images * _PASSES_FOR_SPLIT if spec.subset == "s1" else 0
        return step * spec.steps_per_epoch * spec.epochs + timed(1, 1) * images

    def each(self, specs: Iterable[Spec], workers: int) -> dict[str, float]:
        """Each run's share of a worker's time, by key, when all of them are trained."""
        unique = {spec.key: spec for spec in specs}
        counts = Counter(spec.shape for spec in unique.values())
        fair = math.ceil(len(unique) / workers)
        seconds = {
            spec.shape: self.seconds(spec, min(counts[spec.shape], self.group_size(spec), fair))
            for spec in {spec.shape: spec for spec in unique.values()}.values()
        }
        return {key: seconds[spec.shape] for key, spec in unique.items()}
