"""The commands that move runs between stores."""

from collections import Counter
from pathlib import Path
from typing import Any

import click

from effdepth.cli import options
from effdepth.cli.request import Request
from effdepth.errors import EffdepthError
from effdepth.store import archive
from effdepth.wording import counted, listed


def _tally(counts: Counter[str]) -> str:
    return "; ".join(f"{what}: {count:,}" for what, count in counts.items()) or "nothing"


@click.command()
@click.argument("file", type=options.PATH)
@options.request
@click.option("--checkpoints", is_flag=True, help="Include the store's unfinished runs.")
def export(file: Path, checkpoints: bool, **asked: Any) -> None:
    """Write the store's runs to one zip file. With notebooks, write their results whole, for `effdepth verify FILE`."""
    request = Request(**asked)
    if not request.named:
        if asked["profile"] or asked["pairs"] or asked["files"]:
            raise EffdepthError(
                "--profile, -p and -f choose a notebook's result. Name the notebook, or leave them out."
            )
        click.echo(f"Wrote {file} ({_tally(archive.export_runs(request.store, file, checkpoints))}).")
        if not checkpoints and (unfinished := len(request.store.checkpointed_keys())):
            click.echo(
                f"Left out: {counted(unfinished, 'unfinished run')}. To keep the training done so far, "
                "export again with --checkpoints."
            )
        return
    from effdepth.publish.bundle import export_results

    if checkpoints:
        raise EffdepthError("A result has no unfinished runs. Leave out --checkpoints, or the notebook.")
    parts = export_results(file, request.named, request.profile, request.overrides, request.folders)
    click.echo(f"Wrote {file} ({_tally(Counter(name.partition('/')[0] for name in parts))}).")
    if code := [Path(name).name.removesuffix(".txt") for name in parts if name.endswith(".py.txt")]:
        click.echo(f"It holds the source of your own {listed(code)}. Read them before you send it.")


@click.command("import")
@click.argument("file", type=options.PATH)
@options.folders
def import_(file: Path, **asked: Any) -> None:
    """Check an exported file, and add its runs to the store. No record is overwritten."""
    store = Request(**asked).store
    outcomes = archive.import_runs(store, file)
    for outcome, keys in outcomes.items():
        for key in keys if outcome != "already here" else ():
            spec = record.spec if (record := store.find(key)) else None
            click.echo(f"{outcome}: {key}" + (f", {spec.network} on {spec.dataset}, seed {spec.seed}" if spec else ""))
    click.echo(f"Read {file} ({_tally(Counter({outcome: len(keys) for outcome, keys in outcomes.items()}))}).")
