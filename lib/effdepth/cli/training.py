"""The commands that train, or say what training would take."""

import math
import sys
from collections.abc import Mapping, Sequence
from typing import Any

import click

from effdepth.cli import options
from effdepth.cli.request import Request
from effdepth.data.images import Facts
from effdepth.data.sources import describe
from effdepth.engine.check import SIDE_BY_SIDE, check
from effdepth.engine.plan import Estimate, duration
from effdepth.engine.train import Resources, open_workers, train_listed, train_missing
from effdepth.engine.train import plan as make_plan
from effdepth.engine.workers import cores
from effdepth.errors import EffdepthError
from effdepth.experiments.catalogue import NOTEBOOKS, Notebook
from effdepth.experiments.experiment import Experiment
from effdepth.experiments.frames import is_dead
from effdepth.experiments.listing import distances
from effdepth.experiments.parameters.schema import coerce
from effdepth.experiments.parameters.sets import as_parameters, combine
from effdepth.experiments.profiles import Profile
from effdepth.files import executed_folder
from effdepth.models.own import is_own
from effdepth.notebook.markup import to_terminal
from effdepth.spec import Spec
from effdepth.wording import counted, listed

_ASK_ABOVE_SECONDS = 3600


@click.command()
@options.request
@options.resources
def plan(**asked: Any) -> None:
    """Show the runs needed, the runs in hand and the time to train the rest, cheapest first. Trains nothing."""
    request = Request(**asked)
    click.echo(make_plan(request.experiments(), request.resources))
    if request.profile.name == "paper":
        cpu = Profile.find("cpu")
        recorded = {
            each.id: cpu.experiment(each, request.store) for each in request.notebooks if each in cpu.notebooks()
        }
        for grade, words in (("paper", "with fewer repeats"), ("shortened", "in shortened form")):
            if names := [name for name, each in recorded.items() if grade in {one.grade for one in each.settings}]:
                click.echo(f"The cpu profile has recorded part or all of these {words}: {listed(names)}.")


@click.command("check")
@click.option("--device", default="auto", show_default=True, metavar="NAME", help="auto, cpu, cuda or cuda:N.")
def check_device(device: str) -> int:
    """Check each trainer and precision on a device against the CPU, and time them. Needs no data."""
    line, all_agree = "{:8}  {:9}  {:>9}  {:6}  {:>7}  {:>15}", True
    with open_workers(coerce("device", device, "--device"), Resources(jobs=1)) as workers:
        click.echo(f"{workers.machine.name}; {workers.machine.software}.")
        click.echo("The distance is the gradient's from the CPU's. Speeds are images a second, for CONV-10-50.")
        click.echo(line.format("trainer", "precision", "distance", "agrees", "alone", f"{SIDE_BY_SIDE} side by side"))
        for row in check(workers):
            speeds = (f"{speed:,.0f}" if speed else "" for speed in (row.alone, row.side_by_side))
            cells = (row.trainer, row.precision, f"{row.gradient:.1e}", "yes" if row.agrees else "NO", *speeds)
            click.echo(line.format(*cells).rstrip())
            all_agree &= row.agrees
    return int(not all_agree)


def _how(retrain: bool, yes: bool, minutes: float = math.inf) -> dict[str, Any]:
    """The keywords that `train_missing` and `train_listed` share."""

    def approve(total: Estimate) -> None:
        seconds = min(total.seconds[1], 60 * minutes)
        asks = seconds > _ASK_ABOVE_SECONDS and not yes and sys.stdin.isatty() and sys.stdout.isatty()
        if asks and not click.confirm(f"Training may take {duration(seconds)}. Go ahead?"):
            raise EffdepthError("Nothing was trained.")

    return {"retrain": retrain, "minutes": minutes, "approve": approve, "tell": click.echo}


def _conclude(trained: int, specs: Mapping[Spec, Facts], request: Request, retrain: bool) -> None:
    """`specs` has each run with the facts of its data set."""
    store = request.store
    records = {spec.key: store.get(spec) for spec in specs}
    recorded = [record for record in records.values() if record]
    if missing := len(records) - len(recorded):
        click.echo(f"Trained {counted(trained, 'run')}. {missing:,} or more remain: the same command continues.")
    elif trained:
        click.echo(f"Trained {counted(trained, 'run')}.")
    elif retrain and records:
        click.echo("No run finished: the same command continues.")
    elif records:
        click.echo("Nothing to train: every run is recorded. --retrain trains them again.")
    if failed := sum(is_dead(record, specs[record.spec]) for record in recorded):
        click.echo(f"{counted(failed, 'run')} diverged or learnt nothing. Each is recorded, and counts in no result.")
    if request.resources.keep_weights:
        keys = [
            record.key for record in recorded if record.status == "finished" and record.ending and record.ending.points
        ]
        bare = sum(not store.weights_path(key).exists() for key in keys)
        if bare and not retrain:
            click.echo(f"Recorded earlier, without weights: {counted(bare, 'run')}. Add --retrain to get them.")
    if retrain and (pairs := [(record, again) for record in recorded for again in store.replicates(record.key)]):
        click.echo(to_terminal(distances(pairs)))


def _train(request: Request, experiments: Mapping[str, Experiment], how: dict[str, Any]) -> None:
    first = request.profile.first_runs(experiments)
    trained = train_missing(experiments, request.folders.data, request.resources, first=first, **how)
    specs = {run.spec: run.setting.facts for experiment in experiments.values() for run in experiment.needed()}
    _conclude(trained, specs, request, how["retrain"])


@click.command()
@options.request
@options.resources
@options.training
@click.option("--key", "keys", multiple=True, metavar="KEY", help="Train only this run. `effdepth runs` has the keys.")
@click.option("--minutes", type=click.FloatRange(0, min_open=True), metavar="N", help="Stop cleanly within this time.")
def train(retrain: bool, yes: bool, keys: tuple[str, ...], minutes: float | None, **asked: Any) -> None:
    """Fill the store with the runs that notebooks need, without Jupyter."""
    request, how = Request(**asked), _how(retrain, yes, minutes or math.inf)
    if not keys:
        return _train(request, request.experiments(), how)
    specs = [request.spec(key) for key in dict.fromkeys(keys)]
    for spec in specs:
        if is_own(spec.architecture) and spec.architecture != request.values.get("architecture"):
            raise EffdepthError(
                f"Run {spec.key} has a network of your own, whose code is never run unasked. "
                f"Add -p architecture {spec.architecture.partition('@')[0]}, with its file as it was then."
            )
    datasets, device = [request.dataset_of(spec) for spec in specs], request.values.get("device", "auto")
    facts = {spec: describe(dataset) for spec, dataset in zip(specs, datasets, strict=True)}
    for account in filter(None, {each.account for each in facts.values()}):
        click.echo(account, err=True)
    trained = train_listed(specs, datasets, request.store, device, request.folders.data, request.resources, **how)
    return _conclude(trained, facts, request, retrain)


def _print_new_answers(notebooks: Sequence[Notebook], request: Request) -> None:
    from effdepth.publish.answering import answers_with

    try:
        found = answers_with(notebooks, request.profile, request.folders)
    except EffdepthError as error:  # another notebook's copy can't be read, which takes nothing from this result
        click.echo(f"The answers are not shown: {error}", err=True)
        return
    for each in found.itertuples():
        click.echo(f"{each.answer:9}  {each.claim}: {each.statement}")
    if len(found):
        click.echo("These answers join this result with the other notebooks'. Its page has its own verdicts.")


def _has_a_part_to_show(experiment: Experiment) -> bool:
    return experiment.can_be_partial and len(experiment.unfinished(experiment.store.find)) < len(experiment.needed())


@click.command()
@options.request
@options.resources
@options.training
@click.option(
    "--minutes",
    type=click.FloatRange(0),
    default=math.inf,
    metavar="N",
    help="Train for at most this long, then show what is recorded. 0 trains nothing.",
)
@click.option("--recorded-only", is_flag=True, help="Fail if a run is missing, instead of training it.")
def run(retrain: bool, yes: bool, minutes: float, recorded_only: bool, **asked: Any) -> None:
    """Train what is missing, then execute notebooks: by default all of the profile's, then the summaries."""
    request = Request(**asked)
    from effdepth.notebook.article import PARTIAL_VARIABLE
    from effdepth.publish.runner import execute_all

    experiments = request.experiments()
    if recorded_only:
        for name, experiment in experiments.items():
            if lacking := experiment.missing():
                raise EffdepthError(f"{name} lacks {counted(len(lacking), 'run')}, such as {lacking[0].key}.")
    _train(request, experiments, _how(retrain, yes, minutes))
    profile, overrides, notebooks = request.profile, request.overrides, list(request.notebooks)
    for name, experiment in experiments.items():
        if experiment.missing() and not _has_a_part_to_show(experiment):
            click.echo(f"{name} has too few runs to be shown yet.")
            notebooks.remove(NOTEBOOKS[name])
    if experiments and not any(each.experiment for each in notebooks):
        return
    parameters = {
        each: as_parameters(profile.values(each, overrides))
        if each.experiment
        else combine(overrides, each.parameters)[0]
        for each in notebooks
    }
    is_partial = {PARTIAL_VARIABLE: "yes" * any(each.missing() for each in experiments.values())}
    for summaries in (False, True):
        batch = {each: values for each, values in parameters.items() if each.is_summary == summaries}
        execute_all(batch, profile, request.folders, request.resources.jobs or min(cores(), 8), **is_partial)
    if (summary := NOTEBOOKS["summary_findings"]) in request.notebooks:
        click.echo(f"The summary is {executed_folder(request.folders.out, profile.name) / summary.source.name}")
    elif any(each.names - {"device"} for each in overrides) and not profile.is_demonstration:
        _print_new_answers(notebooks, request)
