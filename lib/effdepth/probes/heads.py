"""The heads of a model's cuts. `certify` and `cut` both get them here, so that they speak of the same networks."""

import random
from collections import Counter
from collections.abc import Callable, Iterator
from functools import partial
from numbers import Integral
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn

from effdepth.probes.batches import Inputs, Unpack, batches, peeked, settled
from effdepth.probes.borrowing import random_states_kept, scores_in
from effdepth.probes.nearest_centre import Moments, accumulate, require_finite
from effdepth.probes.pooling import Pool
from effdepth.probes.probing import Classes
from effdepth.probes.pruning import Needs
from effdepth.probes.taps import Taps, uncompiled

_SEED = 20_230_862  # not one that a user is likely to have drawn the data with


class NearestMean(nn.Module):
    """Features to a score for each of `classes`. The nearest mean's is the highest, and a class without one has −∞."""

    origin: Tensor
    centres: Tensor
    absent: Tensor

    def __init__(self, means: dict[Any, Tensor], classes: list[Any], like: Tensor) -> None:
        """`like` gives the features' device and precision."""
        super().__init__()
        self.classes, origin = classes, torch.stack(list(means.values())).mean(0)
        centres = torch.stack([means.get(label, origin) - origin for label in classes])
        kind = torch.promote_types(like.dtype, torch.float32)
        self.register_buffer("origin", origin.to(like.device, kind))
        self.register_buffer("centres", centres.to(like.device, kind))
        self.register_buffer("absent", torch.tensor([label not in means for label in classes], device=like.device))

    def forward(self, features: Tensor) -> Tensor:
        kind = torch.promote_types(self.centres.dtype, torch.float32)  # in half precision the squares could overflow
        centres = self.centres.to(kind)
        scores = (features.to(kind) - self.origin.to(kind)) @ centres.T - centres.square().sum(1) / 2
        return scores.masked_fill(self.absent, -torch.inf)

    def __setstate__(self, state: dict[str, Any]) -> None:
        """A head that version 0.2 saved has a mean for every class."""
        centres = state["_buffers"]["centres"]
        state["_buffers"].setdefault("absent", centres.new_zeros(len(centres), dtype=torch.bool))
        super().__setstate__(state)


def _seed() -> None:
    random.seed(_SEED)
    np.random.seed(_SEED)
    torch.default_generator.manual_seed(_SEED)


def seeded_pass(train: Any, model: nn.Module, unpack: Unpack | None) -> Iterator[tuple[Inputs, list[Any]]]:
    """A pass in which any random augmentation is the same each time. The model must be `borrowed`."""
    _seed()
    return batches(train, model, unpack)


def _are_its_classes(pairs: Counter[tuple[Any, int]], outputs: int) -> bool:
    """Whether a model's outputs are scores for the labels, and not features. `pairs` counts (label, prediction).

    With more outputs than labels, most of its predictions must be labels, and it must beat guessing.
    """
    labels = Counter[Any]()
    for (label, _), count in pairs.items():
        labels[label] += count
    if not labels or not all(isinstance(label, Integral | float) and label in range(outputs) for label in labels):
        return False
    right = sum(count for (label, predicted), count in pairs.items() if label == predicted)
    among = sum(count for (_, predicted), count in pairs.items() if predicted in labels)
    return len(labels) == outputs or (2 * among > labels.total() and right > max(labels.values()))


class Heads:
    """One pass over the training set, which gives each layer its head. The model must be `borrowed`."""

    def __init__(
        self,
        model: nn.Module,
        train: Any,
        layers: Any,
        pool: Pool,
        unpack: Unpack | None,
        see: Callable[[Inputs], object] = lambda _: None,
    ) -> None:
        _seed()  # a sampler may draw its batches at random
        self.train = settled(train)
        self.example, one_pass = peeked(seeded_pass(self.train, model, unpack))
        with random_states_kept():  # or the augmentation would depend on which layers are asked for
            self.taps = Taps(model, layers, pool, self.example)
            self.needs = Needs(uncompiled(model), self.taps, self.example)
        classes, moments, like = Classes(), dict[str, Moments](), dict[str, Tensor]()
        pairs, outputs = Counter[tuple[Any, int]](), 0

        def add(name: str, features: Tensor, numbers: Tensor) -> None:
            like[name] = features.new_empty(0)
            features = features.cpu() if features.is_mps else features  # Apple's GPUs have no float64
            accumulate(moments, name, features, numbers.to(features.device), len(classes.numbers))

        for inputs, numbers in classes.of_train(one_pass):
            see(inputs)
            scores = scores_in(self.needs.run(inputs, partial(add, numbers=numbers)))
            if scores is not None and len(scores) == inputs.size:
                labels, outputs = list(classes.numbers), scores.shape[1]
                pairs.update(zip((labels[each] for each in numbers.tolist()), scores.argmax(1).tolist(), strict=True))
        require_finite(moments, "training")
        self.model_has_head = _are_its_classes(pairs, outputs)
        self.classes = list(range(outputs)) if self.model_has_head else sorted(classes.numbers)
        self.by_layer = {
            name: NearestMean(
                {label: each.means[at] for label, at in classes.numbers.items()}, self.classes, like[name]
            )
            for name, each in moments.items()
        }
