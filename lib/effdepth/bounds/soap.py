"""The optimiser of the search for witnesses. It fits random labels in far fewer steps than SGD or Adam does."""

from collections.abc import Sequence

import torch
from torch import Tensor

_MOMENTUM, _MEMORY, _DECAY = 0.9, 0.99, 0.01
_WIDEST = 1000  # a side of a matrix that is longer than this costs more to rotate than it gains
_FIRST_STEPS, _SAMPLE_EVERY, ROTATE_EVERY = 8, 4, 64


def _turned(matrix: Tensor, left: Tensor | None, right: Tensor | None, back: bool = False) -> Tensor:
    """A matrix in other bases of its rows and columns, or `back` from them. None is the usual basis."""
    if left is not None:
        matrix = (left if back else left.T) @ matrix
    return matrix if right is None else matrix @ (right.T if back else right)


class Soap(torch.optim.Optimizer):
    """Adam in the eigenbases of a weight matrix's gradients (SOAP: Vyas et al., 2024, arXiv 2409.11321).

    Each update is scaled to the size of an orthogonal matrix, so that one rate suits layers of every shape.
    """

    def __init__(self, matrices: Sequence[Tensor]) -> None:
        super().__init__([{"params": list(matrices)}], {"lr": 0.0})

    @torch.no_grad()
    def step(self) -> None:  # type: ignore[override]
        (group,) = self.param_groups
        for weight in group["params"]:
            if weight.grad is not None:
                update = self._update(weight.grad.reshape(len(weight), -1), self.state[weight])
                weight.mul_(1 - group["lr"] * _DECAY).sub_(update.view(weight.shape), alpha=group["lr"])

    def choose_next_step(self, renewing: bool) -> None:
        """For a timing: make the next step one that renews the bases, as one in `ROTATE_EVERY` does, or a usual one."""
        for state in self.state.values():
            state["step"].fill_(ROTATE_EVERY if renewing else ROTATE_EVERY + 1)

    @staticmethod
    def _update(gradient: Tensor, state: dict[str, Tensor]) -> Tensor:
        if not state:
            state.update(step=torch.tensor(0.0), mean=torch.zeros_like(gradient), square=torch.zeros_like(gradient))
        step = int(state["step"])
        state["step"] += 1
        sides = {name: side for name, side in (("rows", gradient), ("columns", gradient.T)) if len(side) <= _WIDEST}
        if step < _FIRST_STEPS or step % _SAMPLE_EVERY == 0:
            for name, side in sides.items():
                state[name] = state.get(name, 0) * _MEMORY**_SAMPLE_EVERY + side @ side.T
        if step < _FIRST_STEPS or step % ROTATE_EVERY == 0:
            mean = _turned(state["mean"], state.get("basis_of_rows"), state.get("basis_of_columns"), back=True)
            for name in sides:
                vectors = torch.linalg.eigh(state[name].double().nan_to_num(0, 0, 0)).eigenvectors
                state[f"basis_of_{name}"] = vectors.to(gradient.dtype).contiguous()
            state["mean"] = _turned(mean, state.get("basis_of_rows"), state.get("basis_of_columns"))
        bases = state.get("basis_of_rows"), state.get("basis_of_columns")
        gradient = _turned(gradient, *bases)
        state["mean"].lerp_(gradient, 1 - _MOMENTUM)
        state["square"].lerp_(gradient.square(), 1 - _MEMORY)
        update = _turned(state["mean"] / (state["square"].sqrt() + 1e-12), *bases, back=True)
        return update * (min(update.shape) ** 0.5 / (update.norm() + 1e-12))
