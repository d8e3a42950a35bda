"""The heads of a model's cuts. `certify` and `cut` both get them here, so that they speak of the same networks."""

import random
from collections.abc import Callable, Iterator
from functools import partial
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn

from effdepth.probes.batches import Inputs, Unpack, batches, peeked, settled
from effdepth.probes.borrowing import random_states_kept
from effdepth.probes.nearest_centre import Moments, accumulate, require_finite
from effdepth.probes.pooling import Pool
from effdepth.probes.probing import Classes
from effdepth.probes.pruning import Needs
from effdepth.probes.scores import Predictions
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


def _seed(draw: int = 0) -> None:
    random.seed(_SEED + draw)
    np.random.seed(_SEED + draw)
    torch.default_generator.manual_seed(_SEED + draw)


def seeded_pass(
    train: Any, model: nn.Module, unpack: Unpack | None, draw: int = 0
) -> Iterator[tuple[Inputs, list[Any]]]:
    """A pass in which any random augmentation is the same for each `draw`. The model must be `borrowed`."""
    _seed(draw)
    return batches(train, model, unpack)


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
        predictions = Predictions()

        def add(name: str, features: Tensor, numbers: Tensor) -> None:
            like[name] = features.new_empty(0)
            features = features.cpu() if features.is_mps else features  # Apple's GPUs have no float64
            accumulate(moments, name, features, numbers.to(features.device), len(classes.numbers))

        for inputs, numbers in classes.of_train(one_pass):
            see(inputs)
            predictions.add(classes.labels(numbers), self.needs.run(inputs, partial(add, numbers=numbers)))
        require_finite(moments, "training")
        self.model_has_head = predictions.are_of_the_labels()
        self.classes = list(range(predictions.outputs)) if self.model_has_head else sorted(classes.numbers)
        self.by_layer = {
            name: NearestMean(
                {label: each.means[at] for label, at in classes.numbers.items()}, self.classes, like[name]
            )
            for name, each in moments.items()
        }
