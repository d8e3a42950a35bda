"""One result, whole, as a zip file: its parameters, runs, witnesses, executed notebook and figures."""

import hashlib
import io
import json
import os
import re
import subprocess
import sys
import tempfile
import zipfile
from collections.abc import Iterator, Sequence
from dataclasses import asdict
from pathlib import Path
from typing import Any

import yaml

from effdepth import __version__
from effdepth.data.sources import FACTS_ENDING, describe
from effdepth.errors import EffdepthError
from effdepth.experiments.catalogue import FOLDER_VARIABLE, NOTEBOOKS, Notebook
from effdepth.experiments.parameters.sets import ParameterSet, as_parameters
from effdepth.experiments.profiles import BUILT_IN, Profile
from effdepth.files import Folders, executed_folder, figures_folder, write_atomically
from effdepth.models import own
from effdepth.notebook.scraps import Executed
from effdepth.publish.verify import obstacle_to, result_root, verify
from effdepth.store.archive import RESULT, import_runs, members
from effdepth.store.record import Record
from effdepth.store.runs import Store

MANIFEST = f"{RESULT}/manifest.json"


def _parameters(name: str, entries: list[dict[str, Any]]) -> Iterator[tuple[str, bytes]]:
    """A parameter file. A user's own data stays at home, and only its facts travel; an architecture's source does."""
    entries = [dict(entry) for entry in entries]
    for entry in entries:
        if (facts := describe(entry["dataset"])).name == "own":
            entry["dataset"] = f"data/{facts.fingerprint}{FACTS_ENDING}"
            yield entry["dataset"], json.dumps(asdict(facts)).encode()
        if own.is_own(architecture := entry.get("architecture", "")):
            for module, file in own.source_of(architecture.partition("@")[0]).files.items():
                yield f"code/{module}.py.txt", file.code
    yield name, yaml.safe_dump(as_parameters(entries), sort_keys=False).encode()


def _parts(
    notebook: Notebook, profile: Profile, overrides: Sequence[ParameterSet], folders: Folders
) -> Iterator[tuple[str, bytes]]:
    store, root = Store(folders.store), result_root(notebook, profile, folders)
    if notebook.experiment is None:
        raise EffdepthError(f"{notebook.id} has no runs of its own. Export the notebooks that have.")
    if root is None:
        raise EffdepthError(f"{notebook.id} is not executed with the profile {profile.name}. `effdepth run` does that.")
    path = executed_folder(root, profile.name) / notebook.source.name
    executed = Executed.read(path)
    about, made = executed.about, executed.files
    experiment = profile.experiment(notebook, store, overrides, bool(about.get("absent")))
    if obstacle := obstacle_to(about, experiment, profile):
        raise EffdepthError(f"{path} {obstacle}. Give export the --profile, -p and -f that made it.")
    others = [NOTEBOOKS[each] for each in about["others"]]
    records = experiment.records()
    records += [record for each in others for record in profile.experiment(each, store).records()]
    records += [record for record in store.records() if record.digest in about["seen_unasked"]]
    for record in records:
        yield f"runs/{record.key}.json", (store.find(record.key) or record).to_bytes()
        if weights := store.weights(record.key):
            yield f"weights/{record.key}.safetensors", weights.to_bytes()
    for again in experiment.replicates():
        yield f"replicates/{again.key}-{again.digest}.json", again.to_bytes()
    files = [path, *(each for each in figures_folder(root, profile.name).iterdir() if each.name in made)]
    result = [(each.relative_to(root).as_posix(), each.read_bytes()) for each in sorted(files)]
    result += [(f"notebooks/{notebook.source.name}", notebook.source.read_bytes())]
    result += _parameters(f"{notebook.name}.yaml", profile.values(notebook, overrides))
    for each in (notebook, *others) if profile.name not in BUILT_IN else ():
        if each in profile.notebooks():
            result += _parameters(f"profiles/{profile.name}/{each.name}.yaml", profile.values(each))
    yield from ((f"{RESULT}/{name}", content) for name, content in result)


def export_results(
    target: Path, notebooks: Sequence[Notebook], profile: Profile, overrides: Sequence[ParameterSet], folders: Folders
) -> list[str]:
    """Write the file, and return the names of its parts."""
    if target.exists():
        raise EffdepthError(f"{target} exists already. Choose another name, or remove it.")
    parts = dict(part for notebook in notebooks for part in _parts(notebook, profile, overrides, folders))
    if problems := verify(notebooks, profile, overrides, folders)[1]:
        raise EffdepthError("\n".join([*problems, "Nothing was exported, since the result doesn't verify."]))
    manifest = {"effdepth": __version__, "profile": profile.name, "notebooks": [each.name for each in notebooks]}
    sums = {name: hashlib.sha256(content).hexdigest() for name, content in parts.items()}
    with zipfile.ZipFile(buffer := io.BytesIO(), "w", zipfile.ZIP_DEFLATED) as archive:
        for name, content in (parts | {MANIFEST: json.dumps(manifest | {"sha256": sums}, indent=1).encode()}).items():
            archive.writestr(name, content)
    write_atomically(target, buffer.getvalue())
    return list(parts)


def _unpack(source: Path, folder: Path) -> tuple[dict[str, Any], list[str]]:
    """The manifest, and the parts that differ from it."""
    found = {}
    for name, content in members(source):
        found[name] = hashlib.sha256(content).hexdigest()
        if name.startswith(f"{RESULT}/"):
            write_atomically(folder / name, content)
    if found.pop(MANIFEST, None) is None:
        raise EffdepthError(f"{source} has runs, but no result. `effdepth export FILE.zip NOTEBOOK` packs one.")
    try:
        manifest = json.loads((folder / MANIFEST).read_bytes())
        stated, names = manifest["sha256"], [manifest["effdepth"], manifest["profile"], *manifest["notebooks"]]
        if not (manifest["notebooks"] and all(re.fullmatch(r"\w[^/\\:]*", name) for name in names)):
            raise ValueError
        return manifest, [name for name in sorted({*found, *stated}) if found.get(name) != stated.get(name)]
    except (ValueError, KeyError, TypeError, AttributeError) as error:
        raise EffdepthError(f"The manifest of {source} is damaged.") from error


def _require_whole(source: Path, manifest: dict[str, Any], result: Path) -> None:
    """It must hold its own notebooks and runs, or the package's would be checked in their place, and no stray file."""
    packed = {name: content for name, content in members(source) if name.startswith("runs/")}
    made = set[Path]()
    for name in manifest["notebooks"]:
        if not (path := executed_folder(result, manifest["profile"]) / f"{name}.ipynb").exists():
            raise EffdepthError(f"{source} lacks its executed notebook {path.name}.")
        executed = Executed.read(path)
        made |= {path, *(figures_folder(result, manifest["profile"]) / each for each in executed.files)}
        for key, digest in executed.frame("runs")[["key", "digest"]].to_numpy():
            if (part := f"runs/{key}.json") not in packed or Record.from_bytes(packed[part], part).digest != digest:
                raise EffdepthError(f"{source} lacks the record of run {key} from which {path.name} was made.")
    for file in (*result.glob("figures/**/*.*"), *result.glob("notebooks/executed/**/*.*")):
        if file.is_file() and file not in made:
            raise EffdepthError(f"{source} holds {file.name}, which none of its notebooks made.")


def _is_ours(path: Path) -> bool:
    ours = {each.source.name: each.source for each in NOTEBOOKS.values()}
    return path.name in ours and ours[path.name].read_bytes() == path.read_bytes()


def verify_results(source: Path, run_code: bool, flags: Sequence[str]) -> int:
    """Check each part's sum, then verify each notebook in a scratch folder. `flags` are passed on to that command."""
    with tempfile.TemporaryDirectory(prefix="effdepth-") as name:
        manifest, edited = _unpack(source, scratch := Path(name))
        if edited:
            raise EffdepthError(f"These parts of {source} were edited, added or removed: {', '.join(edited[:20])}.")
        store, result = Store(scratch / "store"), scratch / RESULT
        if again := import_runs(store, source).get("kept as replicates"):
            print(f"These are other trainings than the package's own records: {', '.join(again)}.", file=sys.stderr)
        for record in store.records():
            weights, found = store.weights(record.key), record.ending and record.ending.found
            if found and found.weights_sha256 != (weights and weights.checksum):
                raise EffdepthError(f"{source} lacks the weights that the search {record.key} recorded.")
        if (version := manifest["effdepth"]) != __version__:
            raise EffdepthError(
                f"The sums and the runs of {source} are in order, but its tables are not checked: effdepth {version} "
                f"exported it, and only that version can repeat it. `effdepth import` still takes its runs."
            )
        _require_whole(source, manifest, result)
        profile, status = manifest["profile"], 0
        (result / "profiles" / profile).mkdir(parents=True, exist_ok=True)
        for notebook in manifest["notebooks"]:
            environment = os.environ | Folders(result, store.root, result / "data").environment()
            if run_code:
                environment[FOLDER_VARIABLE] = str(result / "notebooks")
            elif not _is_ours(result / "notebooks" / f"{notebook}.ipynb"):
                raise EffdepthError(
                    f"The sums and the runs of {source} are in order, but its tables are not checked: {notebook} isn't "
                    f"this version's own notebook. Read its code, and add --run-code to execute it."
                )
            line = [sys.executable, "-P", "-m", "effdepth", "verify", notebook, "-f", f"{notebook}.yaml", *flags]
            line += ["--profile", profile if profile in BUILT_IN else f"profiles/{profile}"]
            status |= subprocess.run(line, cwd=result, env=environment, check=False).returncode != 0
    return status
