"""`probe`: NCC error, CDNV and the other measures of collapse, at the layers of any torch module."""

from collections.abc import Iterable, Iterator, Sequence
from typing import Any

import pandas as pd
import torch
from torch import Tensor, nn
from tqdm import tqdm

from effdepth.errors import EffdepthError
from effdepth.probes.batches import Inputs, Unpack, batches, peeked
from effdepth.probes.borrowing import borrowed, require_module
from effdepth.probes.collapse import METRICS, Collapse
from effdepth.probes.nearest_centre import Probe, Visit, probe_layers
from effdepth.probes.pooling import Pool
from effdepth.probes.scores import Predictions, logits_of, require_indices
from effdepth.probes.taps import Taps, as_list, check_options, uncompiled

Pass = Iterable[tuple[Inputs, list[Any]]]


class Classes:
    """Numbers the classes in the order in which the training set shows them."""

    def __init__(self) -> None:
        self.numbers: dict[Any, int] = {}
        self.images = 0

    def of_train(self, one_pass: Pass) -> Iterator[tuple[Inputs, Tensor]]:
        images = 0
        for inputs, labels in with_progress(one_pass, "training", self.images):
            images += len(labels)
            yield inputs, torch.tensor([self.numbers.setdefault(label, len(self.numbers)) for label in labels])
        self.images = images
        if len(self.numbers) < 2:
            raise EffdepthError(f"The training set has a single class, {next(iter(self.numbers))!r}. Two are needed.")

    def of_test(self, one_pass: Pass) -> Iterator[tuple[Inputs, Tensor]]:
        for inputs, labels in with_progress(one_pass, "test"):
            if absent := [label for label in labels if label not in self.numbers]:
                raise EffdepthError(f"The test class {absent[0]!r} is absent from training, so it has no centre.")
            yield inputs, torch.tensor([self.numbers[label] for label in labels])

    def labels(self, numbers: Tensor) -> list[Any]:
        labels = list(self.numbers)
        return [labels[each] for each in numbers.tolist()]

    def predicted(self, output: Any) -> Tensor:
        """The number of the class that the model predicts, or −1 for one that the training set lacks."""
        logits = logits_of(output, "nc4")
        require_indices(self.numbers, logits, "nc4")
        return torch.tensor([self.numbers.get(label, -1) for label in logits.argmax(1).tolist()])


def with_progress(one_pass: Pass, role: str, total: int = 0) -> Pass:
    with tqdm(
        desc=f"Probing the {role} set", total=total or None, unit=" images", delay=2, leave=False, disable=None
    ) as bar:
        for inputs, labels in one_pass:
            yield inputs, labels
            bar.update(len(labels))


def probe(
    model: nn.Module,
    train: Any,
    test: Any = None,
    layers: Sequence[str] | None = None,
    *,
    pool: Pool = None,
    unpack: Unpack | None = None,
    metrics: Sequence[str] = (),
) -> pd.DataFrame:
    """NCC error and CDNV of a model's layers: a row for each, in the order of the forward pass.

    `train` and `test` are an (inputs, labels) pair, a Dataset or a DataLoader. `layers` holds names as
    `named_modules` gives them. Without it, this package's networks are probed at their L blocks; for any
    other model layers are chosen, and logged. A module that runs twice has the rows "name#1" and "name#2".
    Without `test`, the test columns are NaN. The model and every random state are left as they were.

    `pool` is None to flatten a layer's output, "mean", "first", "last", or a function from it to (N, features).
    `unpack` is a function from a batch to (inputs, labels), where inputs are a tensor, a tuple of arguments
    or a dict of keywords. `metrics` adds a column for each of "nc1", "nc2" and "nc4" that it names.
    """
    require_module(model)
    metrics = as_list(metrics, "metrics")
    check_options(pool, unpack)
    if unknown := [name for name in metrics if name not in METRICS]:
        raise EffdepthError(f"There is no metric {unknown[0]!r}. Choose from {', '.join(METRICS)}.")
    classes, predictions = Classes(), Predictions()
    collapse = Collapse() if metrics else None
    with borrowed(model, train, test), torch.no_grad():
        example, first_pass = peeked(batches(train, model, unpack))
        taps, model = Taps(model, layers, pool, example), uncompiled(model)

        def forward(inputs: Inputs, visit: Visit) -> None:
            taps.check_padding(model, inputs)
            output = taps.run(model, inputs, visit)
            if collapse and collapse.awaits_predictions and "nc4" in metrics:
                predictions.add(classes.labels(collapse.classes), output)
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
    if "nc4" in metrics and not predictions.are_of_the_labels():
        table["nc4"] = torch.nan
    return table
