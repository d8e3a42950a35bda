"""The commands that move runs between stores."""

from collections import Counter
from pathlib import Path
from typing import Any

import click

from effdepth.cli import options
from effdepth.cli.request import Request
from effdepth.store import archive


def _tally(counts: Counter[str]) -> str:
    return "; ".join(f"{what}: {count:,}" for what, count in counts.items()) or "nothing"


@click.command()
@click.argument("file", type=options.PATH)
@click.option("--checkpoints", is_flag=True, help="Include unfinished runs.")
@options.folders
def export(file: Path, checkpoints: bool, **asked: Any) -> None:
    """Write the store's records to one zip file."""
    click.echo(f"Wrote {file} ({_tally(archive.export_runs(Request(**asked).store, file, checkpoints))}).")


@click.command("import")
@click.argument("file", type=options.PATH)
@options.folders
def import_(file: Path, **asked: Any) -> None:
    """Check an exported file, and add its runs to the store. Nothing is overwritten."""
    click.echo(f"Read {file} ({_tally(archive.import_runs(Request(**asked).store, file))}).")
