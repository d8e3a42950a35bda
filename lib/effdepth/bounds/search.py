"""The search for a witness: weights with which the nearest class mean gets a labelled set right.

It knows a network only as a function from some images to their features, so it serves any model.
"""

import math
from collections.abc import Callable, Iterator, Sequence

import torch
from torch import Tensor, nn
from torch.nn.functional import cross_entropy, one_hot

from effdepth.bounds.soap import Soap

RATE = 0.02
MARGIN = 2.0  # by which the right class's score should lead
TIE, PULL = 3.0, 0.3  # the weight of the centres' distance from the means, and the share of it that moves the means
FIRST_ROUND = 2000  # steps
SPARE = 0.9  # the search ends at this share of the allowed errors, so that no rounding can undo a witness


def rounds(epochs: int, steps: int) -> Iterator[range]:
    """The epochs of each round, at `steps` to an epoch. Each is twice the one before, and the last takes the rest."""
    start, length = 0, math.ceil(FIRST_ROUND / steps)
    while start + 2 * length <= epochs:
        yield range(start, start := start + length)
        length *= 2
    yield range(start, epochs)


class Search(nn.Module):
    """Trains on the distances to learnt centres, and draws the centres and the class means together.

    Half of a batch goes through the set in turn, and keeps the means up to date. The other half repeats the images
    that were hard, the sooner the harder they were. Nothing is drawn after the start, so it resumes from its state.
    """

    order: Tensor
    means: Tensor
    hardness: Tensor
    last_seen: Tensor
    steps_done: Tensor

    def __init__(
        self,
        features: Callable[[Tensor], Tensor],
        weights: Sequence[Tensor],
        labels: Tensor,
        size: int,
        batch: int,
        seed: int,
    ) -> None:
        """`features` takes positions in `labels`, and gives `size` values for each, by way of `weights`."""
        super().__init__()
        self._features, self._labels, self._half = features, labels, max(1, min(batch, len(labels)) // 2)
        self._shares = labels.bincount() / len(labels)
        self.centres = nn.Parameter(torch.zeros(len(self._shares), size))
        self.log_scale = nn.Parameter(torch.tensor(1 - math.log(size) / 2))
        self.register_buffer("order", torch.randperm(len(labels), generator=torch.Generator().manual_seed(seed)))
        self.register_buffer("means", torch.zeros_like(self.centres))
        self.register_buffer("hardness", torch.full((len(labels),), 0.02))
        self.register_buffer("last_seen", -self.order / len(labels))
        self.to(labels.device)
        self.register_buffer("steps_done", torch.tensor(0))  # it stays with the host
        vectors = [each for each in weights if each.ndim < 2]
        self.soap = Soap([each for each in weights if each.ndim >= 2])
        self.optimisers: list[torch.optim.Optimizer] = [
            self.soap,
            torch.optim.AdamW([*vectors, *self.parameters()], betas=(0.9, 0.99), foreach=True),
        ]

    def _next_batch(self) -> Tensor:
        step, half = int(self.steps_done), self._half
        in_turn = self.order[torch.arange(step * half, (step + 1) * half, device=self.order.device) % len(self.order)]
        self.last_seen[in_turn] = step + 1
        due = (self.hardness * (step + 1 - self.last_seen)).topk(half).indices
        self.last_seen[due] = step + 1
        return torch.cat([in_turn, due])

    def step(self, rate: float, progress: float) -> Tensor:
        """One step at a share `rate` of the full rate, a share `progress` into a round.

        Returns the mean loss, and the share of the images taken in turn that the means got wrong.
        """
        batch, half = self._next_batch(), self._half
        features, labels = self._features(batch), self._labels[batch]
        members = one_hot(labels, len(self.means)).to(features.dtype)
        origin = self._shares @ self.means

        def scores_for(centres: Tensor) -> Tensor:
            return ((features - origin) @ centres.T - centres.square().sum(1) / 2) * self.log_scale.exp()

        # Learnt centres make the faster start. As a round goes on, the loss becomes that of the class means.
        scores = scores_for(self.means - origin)
        by_centres = cross_entropy(scores_for(self.centres) - MARGIN * members, labels, reduction="none")
        losses = by_centres.lerp(cross_entropy(scores - MARGIN * members, labels, reduction="none"), progress**2)

        # How far this batch's first half says that the means are off. The gradient passes through it to the network.
        expected = (half * self._shares).clamp(min=1e-6)[:, None]
        drift = members[:half].T @ (features[:half] - self.means[labels[:half]]) / expected
        means = self.means - origin + PULL * (drift - drift.detach())
        apart = (self.centres - means).square().sum() / (self.centres.detach().square().sum() + 1)

        for optimiser in self.optimisers:
            optimiser.zero_grad()
        (losses.mean() + TIE * progress * apart).backward()
        for optimiser in self.optimisers:
            optimiser.param_groups[0]["lr"] = rate * RATE
            optimiser.step()
        with torch.no_grad():
            self.steps_done += 1
            speed = max(0.1 * (1 - progress) + 0.003, 1 / (int(self.steps_done) + 1))
            most = expected / members[:half].sum(0).clamp(min=1)[:, None]  # a rare class's mean mustn't overshoot
            self.means += drift * most.clamp(max=speed)
            doubt = 1 - (-losses).exp()
            self.hardness[batch] = torch.maximum(0.002 + doubt.square(), 0.3 * self.hardness[batch])
            return torch.stack([losses.mean(), (scores[:half].argmax(1) != labels[:half]).to(losses.dtype).mean()])

    def epoch(self, epoch: int, epochs: int, steps: int, allowed: int) -> tuple[float, bool]:
        """Take the steps of one of `epochs`. Returns their mean loss, and whether it is worth counting the errors."""
        own = next(each for each in rounds(epochs, steps) if epoch in each)
        total, results = len(own) * steps, []
        for step in range(own.index(epoch) * steps, (own.index(epoch) + 1) * steps):
            rate = min((step + 1) / (0.05 * total), (1 - step / total) / 0.95, 1)  # it rises briefly, and falls to 0
            results.append(self.step(rate, step / total))
        loss, wrong = torch.stack(results).mean(0).tolist()
        return loss, epoch == own[-1] or wrong * len(self._labels) <= allowed
