"""The batched trainer, for CPU and GPU alike: the plain trainer's mathematics, on a `Stack`."""

from collections.abc import Sequence
from typing import Any

import torch
from torch import Tensor
from torch.nn.functional import cross_entropy
from torch.optim.adam import adam
from torch.optim.sgd import sgd

from effdepth.engine.training.fast.stack import Stack
from effdepth.engine.training.trainer import BETA_2, MOMENTUM_PREFIX, SQUARE_PREFIX, STEPS, Walk
from effdepth.spec import Spec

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
        names.sort(key=idle.__contains__)
        self._momenta = [self._tensors[MOMENTUM_PREFIX + name] for name in names]
        self._squares = [self._tensors[SQUARE_PREFIX + name] for name in names] if STEPS in self._tensors else []
        self._stack = Stack(spec, self._tensors, self._members, training=True)
        self.head_inputs = self._stack.head_inputs

    def step(self, inputs: Tensor, labels: Tensor, rate: float | Tensor) -> Tensor:
        logits = self._stack(inputs.bfloat16() if self._spec.precision == "bfloat16" else inputs)
        losses = cross_entropy(logits.flatten(0, 1), labels.T.flatten(), reduction="none")
        losses = losses.view(-1, self._members).mean(0)
        gradients = torch.autograd.grad(losses.sum(), self._learning, materialize_grads=True)
        with torch.no_grad():
            self._update([gradient.contiguous() for gradient in gradients] + self._zeros, rate)
        return losses.detach()

    def _update(self, gradients: list[Tensor], rate: float | Tensor) -> None:
        spec = self._spec
        shared: dict[str, Any] = {"fused": True, "weight_decay": spec.weight_decay, "lr": rate, "maximize": False}
        if spec.optimizer == "sgd":
            momenta: list[Tensor | None] = list(self._momenta) if spec.momentum else [None] * len(gradients)
            sgd(self._weights, gradients, momenta, momentum=spec.momentum, dampening=0, nesterov=False, **shared)
            return
        steps = list(self._tensors[STEPS][0].float().repeat(len(gradients)))  # torch counts them for each weight
        shared |= {"beta1": spec.momentum, "beta2": BETA_2, "eps": 1e-8, "amsgrad": False}
        is_decoupled = spec.optimizer == "adamw"
        adam(
            self._weights,
            gradients,
            self._momenta,
            self._squares,
            [],
            steps,
            decoupled_weight_decay=is_decoupled,
            **shared,
        )
        self._tensors[STEPS] += 1

    def state(self, member: int) -> dict[str, Tensor]:
        return {name: tensor.detach().chunk(self._members)[member] for name, tensor in self._tensors.items()}

    def walker(self, member: int) -> Walk:
        stack = Stack(self._spec, self.state(member), members=1, training=False)
        return lambda inputs, visit: stack(inputs[None], visit)[:, 0]
