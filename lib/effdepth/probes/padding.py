"""Refusing padding on the left, where a model counts it as positions. The amount depends on an input's batch."""

from collections.abc import Callable

import torch
from torch import Tensor, nn

from effdepth.errors import EffdepthError
from effdepth.probes import hooks
from effdepth.probes.batches import Inputs

Features = Callable[[Inputs], dict[str, Tensor]]  # by layer


def most_padded(model: nn.Module, inputs: Inputs) -> tuple[Inputs, Inputs] | None:
    """The input with the most padding before it, as it is and without that padding. None if no input has any."""
    mask = hooks.attention_mask(inputs, hooks.names_of_given(model, inputs))
    if not isinstance(mask, Tensor) or mask.ndim != 2 or mask[:, 0].all():
        return None
    starts = (mask != 0).long().argmax(1)
    if not (start := int(starts.max())):
        return None
    padded = inputs.at([int(starts.argmax())] * 2)

    def trimmed(value: object) -> object:
        return value[:, start:] if isinstance(value, Tensor) and value.shape[:2] == (2, mask.shape[1]) else value

    return padded, padded.changed(trimmed, 2)


def require_padding_ignored(model: nn.Module, features: Features, padded: Inputs, bare: Inputs) -> None:
    kinds = {each.dtype for each in model.parameters() if each.is_floating_point()}
    rounding = max([0.01, *(8 * torch.finfo(kind).eps for kind in kinds)])
    with_padding = features(padded)
    try:
        without = features(bare)
    except (EffdepthError, RuntimeError, ValueError, IndexError):  # it takes one length only, so no batch changes that
        return
    for name, each in with_padding.items():
        is_moved = (each.float() - without[name].float()).norm() > rounding * each.float().norm()
        if is_moved and torch.equal(each, features(padded)[name]):  # and not for drawing at random
            raise EffdepthError(
                f"At the layer {name!r}, an input's features depend on the padding before it, and so on its batch. "
                'Pad on the right, with tokenizer.padding_side = "right", or give each batch position_ids that '
                "count only the real tokens."
            )
