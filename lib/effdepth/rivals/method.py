"""What the rival methods' trainings share."""

from collections.abc import Callable, Iterator, Sequence
from typing import NamedTuple

import torch
from torch import Tensor, nn
from torch.nn.functional import linear

from effdepth.data import sampling
from effdepth.data.named import CONTENTS, PADDED
from effdepth.engine.training.inputs import DeviceData
from effdepth.spec import Spec

_CHUNK = 2000


class Examples(NamedTuple):
    x: Tensor  # (N, C, H, W), from 0 to 1
    y: Tensor

    def part(self, rows: slice | Tensor) -> "Examples":
        return Examples(self.x[rows], self.y[rows])

    def error(self, logits: Callable[[Tensor], Tensor]) -> float:
        return float((torch.cat([logits(x).argmax(1) for x in self.x.split(_CHUNK)]) != self.y).double().mean())


class Measured(NamedTuple):
    train_error: float
    test_error: float
    terms: dict[str, float]  # the arguments of the method's `certificate`


class Method(nn.Module):
    """A training whose whole state is its parameters, its buffers and its optimisers', so that it can be resumed.

    Every draw comes from `random`, which is seeded anew for the start, for each epoch and for the measurement.
    The start's is the CPU's: its draws are made again on resuming, and must not depend on the device.
    """

    optimisers: list[torch.optim.Optimizer]
    keeps_order = False  # of a standard data set's files. Any other set may be sorted by class, and is mixed once.

    def __init__(self, spec: Spec, data: DeviceData) -> None:
        super().__init__()
        self.spec, self.classes, self.device = spec, data.classes, data.device
        self.random = torch.Generator().manual_seed(sampling.weights_seed(spec))
        indices, labels = sampling.training_set(spec, data.train_labels)
        order = sampling.generator(sampling.Stream.SPLIT, spec.split).permutation(len(labels))
        if self.keeps_order and spec.subset == "all" and spec.dataset in CONTENTS:
            order.sort()
        inside = slice(2, -2) if spec.dataset in PADDED else slice(None)  # these methods take 28×28 as it is
        images = data.train[data.upload(indices[order])]
        self.examples = Examples(images[..., inside, inside] / 255, data.upload(labels[order]))
        self.test = Examples(data.test[..., inside, inside] / 255, data.upload(data.test_labels))
        self.pixels, self.has_stopped = self.examples.x[0].numel(), False

    def steps(self, epoch: int) -> Iterator[Tensor]:
        """Train for one epoch, and give each step's loss. Setting `has_stopped` makes it the last epoch."""
        raise NotImplementedError

    def measure(self) -> Measured:
        raise NotImplementedError

    def normal(self, *shape: int) -> Tensor:
        return torch.randn(shape, generator=self.random, device=self.random.device).to(self.device)

    def uniform(self, *shape: int) -> Tensor:
        return torch.rand(shape, generator=self.random, device=self.random.device).to(self.device)

    def cut_normal(self, deviation: float, *shape: int) -> Tensor:
        """Normal, but within two deviations."""
        empty = torch.empty(shape, device=self.random.device)
        return nn.init.trunc_normal_(empty, generator=self.random).to(self.device) * deviation

    def usual_layer(self, *shape: int) -> list[Tensor]:
        """A weight and its bias, as PyTorch initialises them."""
        limit = torch.Size(shape[1:]).numel() ** -0.5
        return [(2 * self.uniform(*each) - 1) * limit for each in (shape, shape[:1])]

    def batches(self, examples: Examples, shuffle: bool = True) -> Iterator[Examples]:
        """Full batches only. A smaller set is one batch."""
        count, size = len(examples.y), min(self.spec.batch_size, len(examples.y))
        order = self.uniform(count).argsort() if shuffle else torch.arange(count, device=self.device)
        return map(examples.part, order[: count // size * size].view(-1, size))


def descend(optimiser: torch.optim.Optimizer, loss: Tensor, rate: float | None = None) -> Tensor:
    if rate is not None:
        optimiser.param_groups[0]["lr"] = rate
    optimiser.zero_grad()
    loss.backward()
    optimiser.step()
    return loss.detach()


def dense(x: Tensor, weights: Sequence[Tensor], activation: Callable[[Tensor], Tensor] = torch.relu) -> Tensor:
    """A fully connected network. `weights` has each layer's matrix, and then its bias."""
    x = linear(x.flatten(1), *weights[:2])
    for index in range(2, len(weights), 2):
        x = linear(activation(x), *weights[index : index + 2])
    return x
