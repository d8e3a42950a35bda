"""Which axis of a layer's output has its channels. Pooling averages over the others.

A shape can't tell (N, C, T) from (N, T, C). So one channel of the last operation whose layout is known is marked
with NaN, and the mark is looked for in the output.
"""

from collections.abc import Callable, Mapping
from contextlib import suppress
from typing import Any

import torch
from torch import Tensor, nn
from torch.overrides import TorchFunctionMode

from effdepth.probes import hooks
from effdepth.probes.batches import Inputs

_FIRST = ["batch_norm", "group_norm", "instance_norm"]
_FIRST += [f"{kind}{axes}d" for kind in ("conv", "conv_transpose") for axes in (1, 2, 3)]
_LAST = ["linear", "embedding", "multi_head_attention_forward", "lstm", "gru", "rnn_tanh", "rnn_relu"]
_CHANNELS = dict.fromkeys(_FIRST, 1) | dict.fromkeys(_LAST, -1)  # by the name of the function


class _Operations(TorchFunctionMode):
    """Notes the channel axis and the number of axes of each known operation. It marks the one numbered `marked`."""

    def __init__(self, marked: int = 0) -> None:
        super().__init__()
        self.layouts: list[tuple[int, int]] = []
        self._marked = marked

    def __torch_function__(self, func: Callable[..., Any], types: Any, args: Any = (), kwargs: Any = None) -> Any:
        result = func(*args, **kwargs or {})
        if axis := _CHANNELS.get(getattr(func, "__name__", "")):
            tensor = result[0] if isinstance(result, tuple) else result
            self.layouts.append((axis, tensor.ndim))
            if len(self.layouts) == self._marked and not (tensor.is_nested or tensor.is_quantized):
                tensor.select(axis, 0).fill_(torch.nan)
        return result


def _axis_of_mark(output: Tensor) -> int | None:
    marks = output.isnan()
    varying = [axis for axis in range(1, marks.ndim) if (marks != marks.narrow(axis, 0, 1)).any()]
    return varying[0] if len(varying) == 1 else None


def channel_axes(
    model: nn.Module, modules: Mapping[str, nn.Module], example: Inputs, batch_axes: Mapping[hooks.Call, int]
) -> dict[hooks.Call, int]:
    """For each output with positions, once its batch axis is first. With no sign, (N, T, D) or (N, C, H, W)."""
    operations, axes, before = _Operations(), dict[hooks.Call, int](), dict[hooks.Call, int]()

    def note(call: hooks.Call, output: hooks.Output) -> None:
        if call in batch_axes and (count := output.tensor.ndim) > 2:
            axis, its_count = operations.layouts[-1] if operations.layouts else (0, 0)
            axes[call] = axis if its_count == count else -1 if count == 3 else 1
            before[call] = len(operations.layouts)

    with operations:
        hooks.run(model, modules, example.first(2), note)
    for wanted, marked in before.items():

        def look(call: hooks.Call, output: hooks.Output, wanted: hooks.Call = wanted) -> None:
            if call == wanted:
                axes[call] = _axis_of_mark(output.tensor.movedim(batch_axes[call], 0)) or axes[call]
                raise hooks.Reached  # before the mark meets code that refuses NaN

        with suppress(hooks.Reached), _Operations(marked):
            hooks.run(model, modules, example.first(2), look)
    return axes
