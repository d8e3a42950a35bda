"""From a layer's output to a feature vector for each input."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Literal

import torch
from torch import Tensor

from effdepth.errors import EffdepthError
from effdepth.probes.hooks import Output

Pool = Literal["mean", "first", "last"] | Callable[[Tensor], Tensor] | None


@dataclass(frozen=True)
class Reader:
    """Reads one layer. `axis` is the batch's, and once that is first, `channels` is the one that pooling keeps."""

    name: str
    pool: Pool
    axis: int
    channels: int
    # torch's transformer leaves padding out where it needs no gradients. The features must not depend on that.
    drops_padding: bool = False

    def features(self, output: Output) -> Tensor:
        """An array of shape (inputs, features)."""
        tensor, mask, count = output.tensor, output.mask, output.tensor.shape[self.axis]
        if self.drops_padding and output.padding is not None:
            mask = output.padding == 0
            tensor = tensor.masked_fill(~mask[:, :, None], 0)
        if callable(self.pool):
            pooled = self.pool(tensor.clone())  # the forward pass still needs the original
            if not isinstance(pooled, Tensor) or pooled.ndim != 2 or pooled.shape[0] != count:
                got = tuple(pooled.shape) if isinstance(pooled, Tensor) else type(pooled).__name__
                raise EffdepthError(
                    f"`pool` must return a tensor of shape ({count}, features); at {self.name!r} it gave {got}."
                )
            return pooled
        tensor = tensor.movedim(self.axis, 0)
        if self.pool is None or tensor.ndim <= 2:
            return tensor[:, None] if tensor.ndim == 1 else tensor.flatten(1)
        tensor = tensor.to(torch.promote_types(tensor.dtype, torch.float32))
        if tensor.ndim == 3:
            return self._of_tokens(tensor.movedim(self.channels, 2), mask)
        if self.pool != "mean":
            raise EffdepthError(
                f'pool="{self.pool}" needs tokens (N, T, D), but {self.name!r} has shape {tuple(tensor.shape)}.'
            )
        return tensor.movedim(self.channels, 1).flatten(2).mean(2)

    def _of_tokens(self, tokens: Tensor, mask: Tensor | None) -> Tensor:
        mask = tokens.new_ones(tokens.shape[:2], dtype=torch.bool) if mask is None else mask.to(tokens.device) != 0
        if mask.shape != tokens.shape[:2]:
            raise EffdepthError(
                f"The layer {self.name!r} has shape {tuple(tokens.shape)}, and the attention_mask {tuple(mask.shape)}. "
                "Give `pool` a function that knows where the tokens are."
            )
        if self.pool != "mean":  # a mean over the one token that is wanted
            rank = mask.long().cumsum(1)
            mask = mask & (rank == (1 if self.pool == "first" else rank[:, -1:]))
        return tokens.masked_fill(~mask[:, :, None], 0).sum(1) / mask.sum(1, keepdim=True).clamp(min=1)
