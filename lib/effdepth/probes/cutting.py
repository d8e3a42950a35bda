"""`cut`: a network up to one of its layers, with that layer's class means as its head."""

import inspect
from functools import partial
from typing import Any
from unittest.mock import patch

import torch
from torch import Tensor, nn

from effdepth.errors import EffdepthError
from effdepth.probes import hooks
from effdepth.probes.batches import Inputs, Unpack
from effdepth.probes.borrowing import borrowed, require_module
from effdepth.probes.heads import Heads, NearestMean
from effdepth.probes.pooling import Pool, Reader
from effdepth.probes.pruning import Removed, copy_of
from effdepth.probes.taps import check_options

__all__ = ["Cut", "NearestMean", "Removed", "cut"]  # a saved cut may look for all its classes here

_MODULE_CALL = nn.Module.__call__


class _Forward:
    """A cut's `forward`, with its model's signature, by which exporters name the inputs and find their free sizes."""

    def __get__(self, cut: "Cut | None", _: type) -> Any:
        if cut is None:
            return Cut.scores
        if torch.compiler.is_dynamo_compiling():
            return cut.scores
        forward: Any = partial(cut.scores)
        forward.__signature__ = cut.signature
        return forward


class Cut(nn.Module):
    """It takes the model's own arguments. `classes` has the label of each score."""

    forward = _Forward()

    def __init__(self, body: nn.Module, path: str, call: int, reader: Reader, head: NearestMean) -> None:
        super().__init__()
        self.body, self.head, self.layer, self.classes = body, head, reader.name, head.classes
        self._end_at(path, call, reader)

    def _end_at(self, path: str, call: int, reader: Reader) -> None:
        self._reader, self._end, self._names = reader, hooks.End(call), hooks.argument_names(self.body)
        hooks.attach(self.body.get_submodule(path), self._end)
        parameters = inspect.signature(self.body.forward).parameters.values()
        self.signature = inspect.Signature([each.replace(annotation=each.empty) for each in parameters])

    def scores(self, *arguments: Any, **keywords: Any) -> Tensor:
        if torch.compiler.is_exporting() and not torch.compiler.is_dynamo_compiling():
            # This tracer has put its own call on every module, and loses its place when an exception passes one.
            with patch.object(nn.Module, "__call__", _MODULE_CALL):
                return self.head(self._features(Inputs(arguments, keywords, 0)))
        return self.head(self._features(Inputs(arguments, keywords, 0)))

    def _features(self, inputs: Inputs) -> Tensor:
        output = None
        self._end.begin()
        try:
            inputs.feed(self.body)
        except hooks.Ended as ended:
            end, keywords, given = ended.args
            if end is not self._end:  # this cut is a part of another
                raise
            output = hooks.output_of(given, keywords, inputs, self._names)
        if output is None:
            raise EffdepthError(f"The layer {self.layer!r} isn't run for this input, so the cut can't end there.")
        return self._reader.features(output)

    def __setstate__(self, state: dict[str, Any]) -> None:
        """A cut that version 0.2 saved has the taps of a probe in the place of its own end."""
        taps = state.pop("_taps", None)
        super().__setstate__(state)
        if taps is not None:
            old = vars(taps)
            (call,) = (call for call, name in old["names"].items() if name == self.layer)
            reader = Reader(self.layer, old["_pool"], old["_axes"][call], old["_channels"].get(call, 1))
            self._end_at(old["_paths"][call[0]], call[1], reader)


def cut(model: nn.Module, train: Any, layer: str, *, pool: Pool = None, unpack: Unpack | None = None) -> nn.Module:
    """A copy of `model` that ends at `layer`, and gives each input the class whose mean on `train` is nearest there.

    Where the labels index the model's logits, its score in column i is for label i. Otherwise the labels are in sorted
    order, as in its `classes`. It computes nothing above the layer, and holds none of those weights. `train`, `pool`
    and `unpack` are as in `probe`, and `model` is left as it was.
    """
    require_module(model)
    check_options(pool, unpack)
    if not isinstance(layer, str):
        raise EffdepthError(f"`layer` must be one name from the column `layer` of `probe`'s table; got {layer!r}.")
    with borrowed(model, train), torch.inference_mode(False), torch.no_grad():
        heads = Heads(model, train, layer, pool, unpack)
        if layer not in heads.taps.names:
            raise EffdepthError(f"{layer!r} runs several times. Cut at one of {', '.join(heads.taps.names)}.")
        (((name, call), reader),), example = heads.taps.readers.items(), heads.example.first(2)
        body, head = copy_of(model, example), heads.by_layer[layer]
        torch.default_generator.manual_seed(0)  # for a model that draws at random
        expected = head(heads.taps.up_to(body, example, layer))
        heads.needs.prune(body, layer)
        short = Cut(body, heads.taps.paths[name], call, reader, head).eval()
        try:
            torch.default_generator.manual_seed(0)
            torch.testing.assert_close(example.feed(short), expected)
        except Exception as error:  # a model's own code may raise anything
            raise EffdepthError(
                f"The model can't be cut at {layer!r}: without its later parts, it doesn't get the same features "
                f"there ({type(error).__name__}: {error})."
            ) from error
    short.zero_grad()
    return short
