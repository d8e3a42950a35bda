"""`effdepth verify --witnesses`."""

from collections.abc import Sequence
from contextlib import suppress
from functools import cache

import click

from effdepth.cli.request import Request
from effdepth.data import sources
from effdepth.data.images import Images
from effdepth.data.named import title_of
from effdepth.engine.plan import duration
from effdepth.errors import EffdepthError
from effdepth.experiments.bound import corrupted_set
from effdepth.files import BUNDLED
from effdepth.models import own
from effdepth.spec import Spec
from effdepth.store.record import Record
from effdepth.store.runs import Store
from effdepth.wording import counted

_LINE = "{:20}  {:13}  {:13}  {:>13}  {:>5}  {:>6}  {:>7}  {}"


def _why_not(spec: Spec, store: Store) -> str:
    """Why a run can't be checked as a witness, and what can be in its place."""
    if spec.is_search or spec.subset != "s1+s2":
        return f"Run {spec.key} is no witness. `effdepth runs witnesses` lists those."
    alike = (store.find(key) for key, other in store.index.items() if corrupted_set(other) == corrupted_set(spec))
    found = [each.key for each in alike if each and each.is_witness and each.spec.depth <= spec.depth]
    if found:
        remedy = f"A search has found a witness for the same trial: check that one with --key {found[0]}."
    else:
        remedy = f"To train it again, run: effdepth train --key {spec.key} --retrain"
    return f"Run {spec.key} is an attempt by SGD, and only a search's weights can be checked here. {remedy}"


def _witnesses(request: Request, keys: Sequence[str], is_whole: bool) -> list[Record]:
    if keys:
        specs = [request.spec(key) for key in keys]
    elif is_whole and not request.named:
        specs = [spec for spec in request.store.index.values() if spec.is_search]
    else:
        specs = [spec for experiment in request.experiments().values() for spec in experiment.specs()]
    records = {spec.key: request.store.get(spec) for spec in specs}
    witnesses = {key: record for key, record in records.items() if record and record.is_witness}
    if others := [key for key in keys if key not in witnesses]:
        raise EffdepthError(_why_not(request.spec(others[0]), request.store))
    if not witnesses:
        raise EffdepthError("No search that was asked for has found a witness, so there is nothing to check.")
    return list(witnesses.values())


def _admit_named_architectures(request: Request, records: Sequence[Record], is_whole: bool) -> None:
    """A user's code is run only if the parameters name it."""
    needed = {record.spec.architecture for record in records if own.is_own(record.spec.architecture)}
    named = {request.values.get("architecture", "")}
    if needed - named and (request.named or not is_whole):
        named |= {
            each.values.architecture for experiment in request.experiments().values() for each in experiment.settings
        }
    for architecture in needed:
        if architecture.partition("@")[0] not in {each.partition("@")[0] for each in named}:
            raise EffdepthError(
                "A witness has a network of your own, whose code is never run unasked. "
                f"Add -p architecture {architecture.partition('@')[0]}."
            )
        own.admit(own.source_of(architecture))


def check_witnesses(request: Request, keys: Sequence[str], is_whole: bool) -> int:
    """Those with these keys, or else those of the notebooks. With `is_whole` and none named, all that are recorded."""
    from effdepth.bounds.witnesses import check, seconds_to_check

    store, records, load = request.store, _witnesses(request, keys, is_whole), cache(sources.load)
    is_wheel = not (BUNDLED / "figures" / "data" / "weights").exists()
    if absent := [
        each for each in records if is_wheel and store.is_packaged(each.key) and not store.own_weights(each.key)
    ]:
        told = (
            f"The weights of {counted(len(absent), 'witness')} are not here, so those are not checked. "
            "A checkout of the repository has them, and an installed wheel doesn't."
        )
        if not (records := [each for each in records if each not in absent]):
            raise EffdepthError(told)
        click.echo(told)
    _admit_named_architectures(request, records, is_whole)

    def images_of(record: Record) -> Images:
        return load(request.dataset_of(record.spec), request.folders.data)

    seconds, failed = 0.0, 0
    for record in records:
        images = images_of(record)
        with suppress(EffdepthError):  # which the check itself reports
            seconds += seconds_to_check(record.spec, weights, images) if (weights := store.weights(record.key)) else 0
    click.echo(
        f"Checking {counted(len(records), 'witness')} will take about {duration(seconds)}. --key KEY checks one."
    )
    click.echo(_LINE.format("key", "data", "network", "random labels", "split", "errors", "allowed", "").rstrip())
    for record in records:
        spec = record.spec
        try:
            if (weights := store.weights(record.key)) is None:
                raise EffdepthError("its weights are missing")
            errors, faults = check(record, weights, images_of(record))
        except EffdepthError as error:
            errors, faults = None, [str(error)]
        outcome = f"FAILS: {'; '.join(faults)}" if faults else "passes"
        numbers = (spec.random_labels, spec.split, "" if errors is None else errors, spec.allowed_errors)
        click.echo(_LINE.format(record.key, title_of(spec.dataset), spec.network, *numbers, outcome))
        failed += bool(faults)
    click.echo(f"Checked {counted(len(records), 'witness')} in float64: {failed or 'none'} failed.")
    return int(bool(failed))
