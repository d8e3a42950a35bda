"""The batched trainer, for CPU and GPU alike: the plain trainer's mathematics, on a `Stack`."""

from collections.abc import Sequence

import torch
from torch import Tensor
from torch.nn.functional import cross_entropy
from torch.optim.sgd import sgd

from effdepth.engine.training.fast.stack import Stack
from effdepth.engine.training.trainer import MOMENTUM_PREFIX, Walk
from effdepth.spec import MOMENTUM, Spec

ARCHITECTURES = ("mlp", "conv", "convres")  # those that `Stack` computes
_BIASES_BEFORE_NORM = ("layer.bias", "stem.0.bias", "stem.1.bias", "stem.2.bias")


class BatchedTrainer:
    name = "batched"

    def __init__(self, spec: Spec, states: Sequence[dict[str, Tensor]]) -> None:
        self._spec, self._members = spec, len(states)
        self._tensors = {name: torch.cat([state[name] for state in states]).contiguous() for name in states[0]}
        names = [name for name in self._tensors if MOMENTUM_PREFIX + name in self._tensors]
        # A bias before a batch norm takes no part in the loss. Its gradient is zero, and it still decays.
        idle = [name for name in names if name.endswith(_BIASES_BEFORE_NORM)]
        self._learning = [self._tensors[name].requires_grad_() for name in names if name not in idle]
        self._zeros = [torch.zeros_like(self._tensors[name]) for name in idle]
        self._weights = self._learning + [self._tensors[name] for name in idle]
        self._momenta = [self._tensors[MOMENTUM_PREFIX + name] for name in sorted(names, key=idle.__contains__)]
        self._stack = Stack(spec, self._tensors, self._members, training=True)

    def step(self, inputs: Tensor, labels: Tensor, rate: float) -> Tensor:
        logits = self._stack(inputs.bfloat16() if self._spec.precision == "bfloat16" else inputs)
        losses = cross_entropy(logits.flatten(0, 1), labels.T.flatten(), reduction="none")
        losses = losses.view(-1, self._members).mean(0)
        gradients = torch.autograd.grad(losses.sum(), self._learning)
        with torch.no_grad():
            sgd(
                self._weights,
                [gradient.contiguous() for gradient in gradients] + self._zeros,
                list(self._momenta),
                fused=True,
                weight_decay=self._spec.weight_decay,
                momentum=MOMENTUM,
                lr=rate,
                dampening=0,
                nesterov=False,
                maximize=False,
            )
        return losses.detach()

    def state(self, member: int) -> dict[str, Tensor]:
        return {name: tensor.detach().chunk(self._members)[member] for name, tensor in self._tensors.items()}

    def walker(self, member: int) -> Walk:
        stack = Stack(self._spec, self.state(member), members=1, training=False)
        return lambda inputs, visit: stack(inputs[None], visit)[:, 0]
