"""`effdepth verify --witnesses`."""

from functools import cache

import click

from effdepth.cli.request import Request
from effdepth.data import sources
from effdepth.errors import EffdepthError
from effdepth.store.record import Record
from effdepth.wording import counted

_LINE = "{:20}  {:13}  {:13}  {:>13}  {:>5}  {:>6}  {:>7}  {}"


def _witnesses(request: Request, is_whole: bool) -> list[Record]:
    if is_whole and not request.named:
        specs = list(request.store.index.values())
    else:
        specs = [spec for experiment in request.experiments().values() for spec in experiment.specs()]
    records = {spec.key: request.store.get(spec) for spec in specs if spec.is_search}
    return [record for record in records.values() if record and record.is_witness]


def check_witnesses(request: Request, is_whole: bool) -> int:
    """Those of the notebooks asked for, or with `is_whole` and none named, all that are recorded."""
    from effdepth.bounds.witnesses import check

    if not (records := _witnesses(request, is_whole)):
        raise EffdepthError("No search that was asked for has found a witness, so there is nothing to check.")
    load, failed = cache(sources.load), 0
    click.echo(_LINE.format("key", "data", "network", "random labels", "split", "errors", "allowed", "").rstrip())
    for record in records:
        spec, images = record.spec, load(request.dataset_of(record.spec), request.folders.data)
        try:
            if (weights := request.store.weights(record.key)) is None:
                raise EffdepthError("its weights are missing. Those that ship are in a checkout, and not in a wheel")
            errors, faults = check(record, weights, images)
        except EffdepthError as error:
            errors, faults = None, [str(error)]
        outcome = f"FAILS: {'; '.join(faults)}" if faults else "passes"
        numbers = (spec.random_labels, spec.split, "" if errors is None else errors, spec.allowed_errors)
        click.echo(_LINE.format(record.key, spec.dataset, spec.network, *numbers, outcome))
        failed += bool(faults)
    click.echo(f"Checked {counted(len(records), 'witness')} in float64: {failed or 'none'} failed.")
    return int(bool(failed))
