"""The options that several commands share."""

from collections.abc import Callable
from pathlib import Path
from typing import Any

import click

PATH = click.Path(path_type=Path)
Decorator = Callable[[Callable[..., Any]], Callable[..., Any]]


def _together(*decorators: Decorator) -> Decorator:
    def apply(command: Callable[..., Any]) -> Callable[..., Any]:
        for decorator in reversed(decorators):
            command = decorator(command)
        return command

    return apply


folders = _together(
    click.option("--out", type=PATH, metavar="DIR", help="Results go here.  [default: out]"),
    click.option("--store", type=PATH, metavar="DIR", help="Runs are kept here.  [default: OUT/store]"),
    click.option("--data", type=PATH, metavar="DIR", help="Data sets are found here.  [default: data]"),
)
profile = click.option(
    "--profile", metavar="NAME", help="quick, cpu, gpu, paper, or a folder of parameter files.  [default: quick]"
)
request = _together(
    click.argument("notebooks", nargs=-1, metavar="[NOTEBOOK]..."),
    profile,
    click.option("-p", "pairs", nargs=2, multiple=True, metavar="NAME VALUE", help="Set a parameter."),
    click.option("-f", "files", type=PATH, multiple=True, metavar="FILE.yaml", help="Set parameters from a file."),
    folders,
)
resources = _together(
    click.option("--device", metavar="NAME", help="auto, cpu, cuda or cuda:N."),
    click.option("--jobs", type=click.IntRange(1), metavar="N", help="The cores or GPUs to use.  [default: all]"),
    click.option("--scheduler", metavar="ADDRESS", help="Train on a Dask cluster."),
    click.option(
        "--trainer",
        type=click.Choice(["batched", "plain", "graph"]),
        default="graph",
        show_default=True,
        help="graph is batched, with its steps replayed as CUDA graphs on a GPU.",
    ),
)
training = _together(
    click.option("--retrain", is_flag=True, help="Train recorded runs again, as replicates, and compare."),
    click.option("--keep-weights", is_flag=True, help="Keep each trained network, for effdepth.load."),
    click.option("--yes", "-y", is_flag=True, help="Don't ask before training for over an hour."),
)
