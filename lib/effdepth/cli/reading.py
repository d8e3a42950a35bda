"""The commands that read notebooks and records. None of them trains."""

import textwrap
from pathlib import Path
from typing import Any

import click
import pandas as pd

from effdepth.bounds.norms import NAMES as NORMS
from effdepth.claims.answers import answers, tally
from effdepth.claims.verdicts import claims, evidence, statement
from effdepth.cli import options
from effdepth.cli.request import Request
from effdepth.cli.witnesses import check_witnesses
from effdepth.errors import EffdepthError
from effdepth.experiments.catalogue import NOTEBOOKS
from effdepth.experiments.frames import measured_names
from effdepth.experiments.listing import all_run_rows
from effdepth.experiments.profiles import BUILT_IN, Profile
from effdepth.notebook.markup import to_csv, to_terminal
from effdepth.wording import counted, listed

_ONLY_IN_CSV = ["images", "notebooks", "architecture", "depth", "width", *NORMS]
_ONLY_IN_CSV += [name for name in measured_names() if name not in ("train_error", "test_error")]


@click.command("list")
@options.profile
def list_notebooks(profile: str | None) -> None:
    """List the notebooks, and the paper's item that each reproduces."""
    profiles = {each.name: each.notebooks() for each in map(Profile.find, [profile] if profile else BUILT_IN)}
    table = pd.DataFrame(columns=["notebook", "item", "title", "profiles"])
    for each in NOTEBOOKS.values():
        if names := " ".join(name for name, has in profiles.items() if each in has) if each.experiment else "any":
            table.loc[each.id] = [each.name, each.item, each.title, names]
    click.echo(to_terminal(table))


@click.command()
@options.request
@click.option("--csv", "as_csv", is_flag=True, help="Print every column, as CSV.")
def runs(as_csv: bool, **asked: Any) -> None:
    """List the networks behind notebooks, a row for each run. Here the default profile is cpu."""
    table = all_run_rows(Request(**asked, default_profile="cpu").experiments())
    if as_csv:
        click.echo(to_csv(table), nl=False)
    else:
        click.echo(to_terminal(table.drop(columns=_ONLY_IN_CSV, errors="ignore")))


def _print_verdicts(verdicts: pd.DataFrame) -> None:
    untested = []
    for claim in dict.fromkeys([*claims(), *verdicts["claim"]]):
        own = verdicts[verdicts["claim"] == claim]
        if (given := own[own["outcome"] != "not run"]).empty:
            untested += [claim] * bool(len(own))
            continue
        click.echo(f"{claim}: {statement(claim)}")
        for each in given.itertuples():
            text = f"{each.outcome:9}  {each.notebook}, {each.subject} ({each.grade}; {each.repeats}). {evidence(each)}"
            click.echo(textwrap.fill(text, 110, initial_indent="  ", subsequent_indent=" " * 13))
    if untested:
        click.echo(textwrap.fill(f"Not run: {listed(untested)}.", 110, break_on_hyphens=False))


def _print_answers(found: pd.DataFrame) -> None:
    for each in found.itertuples():
        click.echo(f"{each.answer:9}  {each.claim}: {each.statement}")
        click.echo(textwrap.indent(textwrap.fill(each.evidence, 99), " " * 11))
    click.echo(tally(found))


def _for_json(verdicts: pd.DataFrame) -> pd.DataFrame:
    scales = ["paper" if grade == "paper" else "reduced" for grade in verdicts["grade"]]
    rows = verdicts.assign(scale=scales, evidence=[evidence(each) for each in verdicts.itertuples()])
    return rows.drop(columns=["basis", "dataset", "measure", "note"], errors="ignore")


@click.command()
@options.request
@click.option("--answers", "as_answers", is_flag=True, help="Print one answer for each claim, by default from cpu.")
@click.option("--json", "as_json", is_flag=True, help="Print the verdicts, or the answers, as a JSON list.")
@click.option("--witnesses", is_flag=True, help="Count each witness's errors again, from its weights and the data.")
@click.option("--key", "keys", multiple=True, metavar="KEY", help="With --witnesses: check only this one.")
@click.option("--run-code", is_flag=True, help="For FILE.zip: execute its own notebook, which may do anything.")
def verify(
    as_answers: bool, as_json: bool, witnesses: bool, keys: tuple[str, ...], run_code: bool, **asked: Any
) -> int:
    """Recompute the tables from the records, check the notebooks against them, and print the verdicts.

    In place of a notebook, give FILE.zip to check a result that `effdepth export` packed.
    """
    if keys and not witnesses:
        raise EffdepthError("--key chooses a witness. Add --witnesses, or leave it out.")
    if files := [name for name in asked["notebooks"] if name.lower().endswith(".zip")]:
        from effdepth.publish.bundle import verify_results

        if witnesses or len(asked["notebooks"]) > 1 or any(asked[name] for name in ("profile", "pairs", "files")):
            raise EffdepthError(f"{files[0]} has its own notebooks and parameters. Verify it alone.")
        return verify_results(Path(files[0]), run_code, ["--answers"] * as_answers + ["--json"] * as_json)
    if witnesses:
        if as_answers or as_json:
            raise EffdepthError("--witnesses is a check of its own. Leave out --answers and --json.")
        return check_witnesses(Request(**asked, default_profile="cpu"), keys, is_whole=not asked["profile"])
    from effdepth.publish.verify import verify as compare

    request = Request(**asked, default_profile="cpu" if as_answers else "quick")
    found, problems = compare(
        request.named or list(NOTEBOOKS.values()), request.profile, request.overrides, request.folders
    )
    if request.named:
        absent = (each.notebook for each in found if each.path is None and each.notebook.experiment)
        problems += [f"{each.id} is not executed with the profile {request.profile.name}." for each in absent]
    elif not any(each.path for each in found):
        problems.append(f"No notebook is executed with the profile {request.profile.name}, so nothing was checked.")
    verdicts = pd.concat([each.verdicts for each in found], ignore_index=True)
    answered = answers(verdicts).drop(columns="notebooks")
    answered = answered[answered["claim"].isin(verdicts["claim"])]
    if as_json:
        click.echo((answered if as_answers else _for_json(verdicts)).to_json(orient="records", indent=1))
    elif as_answers:
        _print_answers(answered)
    else:
        for name, table in (item for each in found if not each.problems for item in each.tables.items()):
            click.echo(f"{name}\n{to_terminal(table)}\n")
        if request.profile.is_demonstration:
            click.echo("The quick profile is a demonstration, and gives no verdicts.")
        else:
            _print_verdicts(verdicts)
    for problem in problems:
        click.echo(f"effdepth: {problem}", err=True)
    outcome = counted(len(problems), "disagreement") if problems else "no disagreement"
    checked = sum(each.path is not None for each in found)
    click.echo(f"Checked {counted(checked, 'executed notebook')}: {outcome}.", err=as_json)
    expected = request.profile.with_summaries()
    if unexecuted := [each.notebook.id for each in found if each.path is None and each.notebook in expected]:
        click.echo(textwrap.fill(f"Not executed, so not checked: {listed(unexecuted)}.", 110), err=as_json)
    return int(bool(problems))


@click.command()
@options.profile
@options.folders
def report(**asked: Any) -> None:
    """Write the executed notebooks and the manual as a site that opens offline."""
    from effdepth.publish.report import write_report

    request = Request(**asked)
    click.echo(f"The report is {write_report(request.profile, request.folders)}")
