"""`probe`: NCC error, CDNV and the other measures of collapse, at the layers of any torch module."""

import logging
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from typing import Any
from weakref import WeakSet

import pandas as pd
import torch
from torch import Tensor, nn
from tqdm import tqdm

from effdepth.errors import EffdepthError, suggestion
from effdepth.models.networks import Network
from effdepth.probes import hooks
from effdepth.probes.batches import Inputs, Unpack, batches, peeked
from effdepth.probes.borrowing import borrowed, logits_of, require_indices, require_module
from effdepth.probes.channels import channel_axes
from effdepth.probes.choosing import SCRIPTED, candidates, hidden_by_script
from effdepth.probes.collapse import METRICS, Collapse
from effdepth.probes.nearest_centre import Probe, Visit, probe_layers

_TOLD = WeakSet[nn.Module]()  # the models whose choice of layers has been logged
Pass = Iterable[tuple[Inputs, list[Any]]]


class _Classes:
    """Numbers the classes in the order in which the training set shows them."""

    def __init__(self) -> None:
        self.numbers: dict[Any, int] = {}
        self.images = 0

    def of_train(self, one_pass: Pass) -> Iterator[tuple[Inputs, Tensor]]:
        images = 0
        for inputs, labels in _with_progress(one_pass, "training", self.images):
            images += len(labels)
            yield inputs, torch.tensor([self.numbers.setdefault(label, len(self.numbers)) for label in labels])
        self.images = images
        if len(self.numbers) < 2:
            raise EffdepthError(f"The training set has a single class, {next(iter(self.numbers))!r}. Two are needed.")

    def of_test(self, one_pass: Pass) -> Iterator[tuple[Inputs, Tensor]]:
        for inputs, labels in _with_progress(one_pass, "test"):
            if absent := [label for label in labels if label not in self.numbers]:
                raise EffdepthError(f"The test class {absent[0]!r} is absent from training, so it has no centre.")
            yield inputs, torch.tensor([self.numbers[label] for label in labels])

    def predicted(self, output: Any) -> Tensor:
        """The number of the class that the model predicts, or −1 for one that the training set lacks."""
        logits = logits_of(output, "nc4")
        require_indices(self.numbers, logits, "nc4")
        return torch.tensor([self.numbers.get(label, -1) for label in logits.argmax(1).tolist()])


def _with_progress(one_pass: Pass, role: str, total: int = 0) -> Pass:
    with tqdm(
        desc=f"Probing the {role} set", total=total or None, unit=" images", delay=2, leave=False, disable=None
    ) as bar:
        for inputs, labels in one_pass:
            yield inputs, labels
            bar.update(len(labels))


def _as_list(given: Any, argument: str) -> list[str]:
    if isinstance(given, str):
        return [given]
    if not isinstance(given, Iterable):
        raise EffdepthError(f"`{argument}` must be a list of names; got {type(given).__name__}.")
    return [str(each) for each in given]


def _check(pool: Any, unpack: Any, metrics: list[str]) -> None:
    if not (pool is None or callable(pool) or pool in ("mean", "first")):
        raise EffdepthError(f'`pool` must be None, "mean", "first" or a function; got {pool!r}.')
    if not (unpack is None or callable(unpack)):
        raise EffdepthError(f"`unpack` must be a function from a batch to (inputs, labels); got {unpack!r}.")
    if unknown := [name for name in metrics if name not in METRICS]:
        raise EffdepthError(f"There is no metric {unknown[0]!r}. Choose from {', '.join(METRICS)}.")


def uncompiled(model: nn.Module) -> nn.Module:
    return getattr(model, "_orig_mod", model)


def _named(model: nn.Module, names: list[str]) -> dict[str, nn.Module]:
    known = dict(model.named_modules(remove_duplicate=False))
    known |= dict(uncompiled(model).named_modules(remove_duplicate=False))
    if not names:
        raise EffdepthError("`layers` is empty. Name some modules, or leave it out to have them chosen.")
    if unknown := [name for name in names if name not in known]:
        raise EffdepthError(f"The model has no layer {unknown[0]!r}. {suggestion(unknown[0], filter(None, known))}")
    if hidden_by_script(model) & {known[name] for name in names}:
        raise EffdepthError(SCRIPTED)
    return {name: known[name] for name in names}


def _chosen(model: nn.Module, example: Inputs) -> list[str]:
    names = candidates(model, example)[0]
    if model not in _TOLD and not isinstance(model, Network):
        _TOLD.add(model)
        logging.getLogger("effdepth").warning("Probing %s. Pass `layers` for others.", ", ".join(names) or "the output")
    return names


def probe(
    model: nn.Module,
    train: Any,
    test: Any = None,
    layers: Sequence[str] | None = None,
    *,
    pool: hooks.Pool = None,
    unpack: Unpack | None = None,
    metrics: Sequence[str] = (),
) -> pd.DataFrame:
    """NCC error and CDNV of a model's layers: a row for each, in the order of the forward pass.

    `train` and `test` are an (inputs, labels) pair, a Dataset or a DataLoader. `layers` holds names as
    `named_modules` gives them. Without it, this package's networks are probed at their L blocks; for any
    other model layers are chosen, and logged. A module that runs twice has the rows "name#1" and "name#2".
    Without `test`, the test columns are NaN. The model and every random state are left as they were.

    `pool` is None to flatten a layer's output, "mean", "first", or a function from it to (N, features).
    `unpack` is a function from a batch to (inputs, labels), where inputs are a tensor, a tuple of arguments
    or a dict of keywords. `metrics` adds a column for each of "nc1", "nc2" and "nc4" that it names.
    """
    require_module(model)
    metrics = _as_list(metrics, "metrics")
    _check(pool, unpack, metrics)
    modules = None if layers is None else _named(model, _as_list(layers, "layers"))
    model, classes, sizes = uncompiled(model), _Classes(), dict[str, int]()
    collapse = Collapse() if metrics else None
    with borrowed(model, train, test), torch.no_grad():
        example, first_pass = peeked(batches(train, model, unpack))
        modules = modules or _named(model, _chosen(model, example))
        axes = hooks.batch_axes(model, modules, example)
        counts = Counter(name for name, _ in axes)
        if silent := [name for name in modules if not counts[name]]:
            raise EffdepthError(f"The layer {silent[0]!r} isn't run, or gives no tensor with an entry for each input.")
        channels = channel_axes(model, modules, example, axes) if isinstance(pool, str) else {}

        def forward(inputs: Inputs, visit: Visit) -> None:
            def see(call: hooks.Call, output: hooks.Output) -> None:
                if call in axes:
                    name = call[0] if counts[call[0]] == 1 else f"{call[0]}#{call[1]}"
                    features = hooks.features(name, output, axes[call], inputs.size, pool, channels.get(call, 1))
                    if sizes.setdefault(name, features.shape[1]) != features.shape[1]:
                        raise EffdepthError(
                            f"The layer {name!r} changes size between batches. Pad the inputs alike, or use `pool`."
                        )
                    visit(name, features)

            output = hooks.run(model, modules, inputs, see)
            if collapse and collapse.awaits_predictions and "nc4" in metrics:
                collapse.compare(classes.predicted(output))

        probes = probe_layers(
            forward,
            lambda: classes.of_train(batches(train, model, unpack) if classes.images else first_pass),
            None if test is None else lambda: classes.of_test(batches(test, model, unpack)),
            watch=collapse.add if collapse else None,
        )
    table = pd.DataFrame([(name, *values) for name, values in probes.items()], columns=["layer", *Probe._fields])
    if collapse:
        table = table.assign(**{metric: [collapse.of(name)[metric] for name in probes] for metric in metrics})
    return table
