"""The interface that the two trainers share."""

from collections.abc import Callable
from typing import Protocol

from torch import Tensor

from effdepth.probes.nearest_centre import Visit

Walk = Callable[[Tensor, Visit], Tensor]  # as Network.walk
MOMENTUM_PREFIX = "momentum."
SQUARE_PREFIX, STEPS = f"{MOMENTUM_PREFIX}square.", f"{MOMENTUM_PREFIX}steps"  # Adam's further state
BETA_2 = 0.999


class Trainer(Protocol):
    """Takes steps for G networks of one shape.

    A trainer is made from a spec and a state for each network. A state is the state dict of a `Network`,
    and each parameter's momentum under `MOMENTUM_PREFIX`. Either trainer continues from the other's.
    """

    name: str
    head_inputs: Tensor  # for each network, the size of the features that its head saw, added up until it is zeroed

    def step(self, inputs: Tensor, labels: Tensor, rate: float) -> Tensor:
        """One step on inputs (G, B, C, 32, 32) and labels (G, B). Returns the G losses."""

    def state(self, member: int) -> dict[str, Tensor]:
        """One network's state. The tensors may be views, which the next step changes."""

    def walker(self, member: int) -> Walk:
        """One network's forward pass, in evaluation mode and float32."""
