"""Make exported runs part of the package: `make land RUNS="runs.zip more.zip"`.

It imports them, executes the `cpu` profile's notebooks, and renews the README and the tests' fixtures. Then it lists
all prose that the records contradict, and exits with 1 if there is any. Rewrite that prose, and run it again.
"""

import hashlib
import json
import sys
import tempfile
from pathlib import Path

import nbformat
import pandas as pd

from effdepth.claims.answers import answers
from effdepth.cli.commands import invoke
from effdepth.errors import EffdepthError
from effdepth.experiments.catalogue import NOTEBOOKS, Notebook
from effdepth.experiments.profiles import BUILT_IN, Profile
from effdepth.files import BUNDLED, executed_folder, figures_folder
from effdepth.notebook.markup import relink
from effdepth.notebook.scraps import Executed
from effdepth.publish import readme
from effdepth.publish.comparing import is_injected
from effdepth.store.archive import import_runs
from effdepth.store.runs import Store

CPU, REFERENCE = Profile.find("cpu"), BUNDLED / "tests" / "reference"


def wanted_keys(store: Store) -> set[str]:
    """The runs that a shipped profile asks for. Those of `quick` are a demonstration, and are always trained anew."""
    folders = [each for each in sorted((BUNDLED / "parameters").glob("*/")) if each.name != "quick"]
    profiles = [Profile(folder.name, folder) for folder in folders]
    experiments = (profile.experiment(notebook, store) for profile in profiles for notebook in profile.notebooks())
    return {spec.key for experiment in experiments for spec in experiment.specs()}


def adopt(archives: list[Path], scratch: Path, package: Store) -> None:
    """Add the new records that are wanted, and the weights of witnesses. Nothing else ships."""
    incoming = Store(scratch, packaged=None)
    for archive in archives:
        if not archive.is_file():
            raise EffdepthError(f"There is no file {archive}. `effdepth export {archive}` writes one.")
        import_runs(incoming, archive)
    new = [each for each in incoming.records() if package.get(each.spec) is None]
    wanted = wanted_keys(Store(scratch)) if new else set()  # a later stage depends on the new records too
    for record in new:
        name = f"{record.key}: {record.spec.network} on {record.spec.dataset}, seed {record.spec.seed}"
        if record.key not in wanted:
            print(f"Left out, since no shipped profile asks for it: {name}")
            continue
        if record.is_witness:
            if (weights := incoming.own_weights(record.key)) is None:
                raise EffdepthError(f"The witness {record.key} came without its weights.")
            package.keep(weights)
        package.add(record)
        print(f"Added {name}")


def executed_path(notebook: Notebook) -> Path:
    return executed_folder(BUNDLED, CPU.name) / notebook.source.name


def has_changed(notebook: Notebook) -> bool:
    def text(path: Path) -> list[str]:
        cells = nbformat.read(path, 4).cells
        return [relink(each.source, ()) for each in cells if not is_injected(each)]

    return text(notebook.source) != text(executed_path(notebook))


def made_files() -> set[str]:
    paths = filter(Path.exists, map(executed_path, CPU.notebooks()))
    return {name for path in paths for name in Executed.read(path).files}


def tidy(folder: Path, made_before: set[str], made: set[str]) -> None:
    """Remove the files that a notebook used to make. Any other is somebody's own, and is only named."""
    for file in sorted(each for each in folder.iterdir() if each.name not in made):
        if file.name in made_before:
            file.unlink()
            print(f"Removed {file.name}, which no notebook makes any longer.")
        else:
            print(f"No notebook makes {file}. It is kept: move it, or remove it.")


def execute(store: Path) -> None:
    """The tutorial reads no record, and prints timings. So it is executed only if its source has changed."""
    options = ["--profile", CPU.name, "--out", str(BUNDLED), "--store", str(store), "--recorded-only"]
    made_before = made_files()
    for names in ([], ["tutorial"]) if has_changed(NOTEBOOKS["tutorial"]) else ([],):
        if status := invoke(["run", *names, *options]):
            sys.exit(status)
    tidy(figures_folder(BUNDLED, CPU.name), made_before, made_files())


def asked_runs() -> dict[str, str]:
    """For each profile and notebook, the number of its runs and a hash of their keys."""
    asked, store = {}, Store(Path("nowhere"))
    for profile in map(Profile.find, BUILT_IN):
        for notebook in profile.notebooks():
            keys = sorted(each.key for each in profile.experiment(notebook, store).specs())
            digest = hashlib.sha256(" ".join(keys).encode()).hexdigest()[:12]
            asked[f"{profile.name}/{notebook.id}"] = f"{len(keys)} {digest}"
    return asked


def verdict_lines() -> list[str]:
    given = pd.concat(Executed.read(executed_path(each)).frame("verdicts") for each in CPU.notebooks())
    lines = sorted(f"{each.notebook} {each.claim} {each.grade}: {each.outcome}" for each in given.itertuples())
    return lines + [f"answer {each.claim}: {each.answer}" for each in answers(given).itertuples()]


def contradicted_prose() -> list[str]:
    return [
        f"{notebook.name}: {text}"
        for notebook in CPU.with_summaries()
        for text in Executed.read(executed_path(notebook)).about["contradicted"]
    ]


def main() -> None:
    with tempfile.TemporaryDirectory() as scratch:
        adopt([Path(name) for name in sys.argv[1:]], Path(scratch, "incoming"), Store(BUNDLED / "figures" / "data"))
        execute(Path(scratch, "empty"))
    readme.PATH.write_text(readme.filled(readme.PATH.read_text("utf-8")), "utf-8")
    (REFERENCE / "asked.json").write_text(json.dumps(asked_runs(), indent=1) + "\n", "utf-8")
    (REFERENCE / "verdicts.txt").write_text("\n".join(verdict_lines()) + "\n", "utf-8")
    if prose := contradicted_prose():
        sys.exit("\n\n".join(["The records contradict this prose. Rewrite it, and land again.", *prose]))
    print("Landed. `git diff tests/reference/verdicts.txt` shows which verdicts have moved.")


if __name__ == "__main__":
    try:
        main()
    except EffdepthError as error:
        sys.exit(f"land: {error}")
