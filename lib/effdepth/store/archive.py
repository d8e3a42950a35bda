"""Moving runs between stores as one zip file."""

import io
import re
import zipfile
import zlib
from collections import Counter
from collections.abc import Iterator
from pathlib import Path

from effdepth.errors import EffdepthError
from effdepth.files import open_zip, write_atomically
from effdepth.store.checkpoint import Checkpoint, Weights
from effdepth.store.record import Record
from effdepth.store.runs import Store

RESULT = "result"  # the folder of all that an exported result has besides its runs
_MEMBER = re.compile(
    r"(runs|replicates)/[0-9a-f-]+\.json|(checkpoints|weights)/[0-9a-f]+\.safetensors"
    rf"|{RESULT}/(\w[^/\\:]*/)*\w[^/\\:]*\.(json|yaml|ipynb|csv|tex|png|pdf|txt)"
)
_KINDS: dict[str, type[Record | Checkpoint]] = {
    "runs": Record,
    "replicates": Record,
    "checkpoints": Checkpoint,
    "weights": Weights,
}
LARGEST_RECORD, LARGEST_CHECKPOINT = 64 * 2**20, 4 * 2**30
_MOST_PACKED = 20  # export leaves checkpoints as they are, and weights hardly shrink in any zip


def export_runs(store: Store, target: Path, checkpoints: bool = False) -> Counter[str]:
    """Write the store's own records and kept weights, and on request its checkpoints. Returns how many of each."""
    if target.exists():
        raise EffdepthError(f"{target} exists already. Choose another name, or remove it.")
    counts, buffer = Counter[str](), io.BytesIO()
    with zipfile.ZipFile(buffer, "w", zipfile.ZIP_DEFLATED) as archive:
        for record in store.records():
            archive.writestr(f"runs/{record.key}.json", record.to_bytes())
            counts["records"] += 1
        for record in store.replicates():
            archive.writestr(f"replicates/{record.key}-{record.digest}.json", record.to_bytes())
            counts["replicates"] += 1
        for key in sorted(store.kept_keys()):
            if weights := store.own_weights(key):
                archive.writestr(f"weights/{key}.safetensors", weights.to_bytes(), zipfile.ZIP_STORED)
                counts["weights"] += 1
        for key in sorted(store.checkpointed_keys()) if checkpoints else ():
            if checkpoint := store.checkpoint(key):
                archive.writestr(f"checkpoints/{key}.safetensors", checkpoint.to_bytes(), zipfile.ZIP_STORED)
                counts["checkpoints"] += 1
    if not counts and store.checkpointed_keys():
        raise EffdepthError(f"The store {store.root} has only unfinished runs. Add --checkpoints to export those.")
    if not counts:
        raise EffdepthError(f"The store {store.root} has nothing to export. Check --store.")
    write_atomically(target, buffer.getvalue())
    return counts


def members(source: Path) -> Iterator[tuple[str, bytes]]:
    """Each file of an archive, once its name and its size are known to be an export's."""
    try:
        with open_zip(source) as archive:
            for member in archive.infolist():
                name, limit = member.filename, LARGEST_RECORD
                if member.is_dir():
                    continue
                if not _MEMBER.fullmatch(name):
                    raise EffdepthError(f"{source} holds {name!r}, so `effdepth export` didn't write it.")
                if name.endswith(".safetensors"):
                    limit = min(LARGEST_CHECKPOINT, max(limit, _MOST_PACKED * member.compress_size))
                if member.file_size > limit:
                    raise EffdepthError(
                        f"{name} in {source} unpacks to {member.file_size / 2**20:,.0f} MiB, and the limit for it is "
                        f"{limit / 2**20:,.0f} MiB. Nothing was imported."
                    )
                with archive.open(member) as file:
                    yield name, file.read(member.file_size + 1)  # whatever the stream holds beyond its stated size
    except (zipfile.BadZipFile, zlib.error, EOFError, NotImplementedError) as error:
        raise EffdepthError(f"{source} is damaged, or is no export ({error}). Nothing was imported.") from error


def _contents(source: Path) -> Iterator[tuple[str, Record | Checkpoint]]:
    for name, content in members(source):
        if (folder := name.partition("/")[0]) != RESULT:
            yield folder, _KINDS[folder].from_bytes(content, f"{name} in {source}")


def _adopt(store: Store, folder: str, item: Record | Checkpoint) -> str:
    if isinstance(item, Weights):
        return "new weights" if store.keep(item) else "already here"
    if isinstance(item, Checkpoint):
        ours = store.checkpoint(item.progress.spec.key)
        if store.get(item.progress.spec) or (ours and ours.progress.epochs_done >= item.progress.epochs_done):
            return "already here"
        store.save(item)
        return "new checkpoints"
    present = store.get(item.spec)
    if folder == "runs" and present is None:
        store.add(item)
        return "new records"
    others = store.replicates(item.key) + ([present] if present and folder == "runs" else [])
    if item.digest in [other.digest for other in others]:
        return "already here"
    store.add_replicate(item)
    return "kept as replicates"


def import_runs(store: Store, source: Path) -> dict[str, list[str]]:
    """Check the whole file, then add what is new. Another training of a recorded run becomes a replicate.

    Returns the keys of the runs, by what became of them.
    """
    for _ in _contents(source):
        pass
    outcomes: dict[str, list[str]] = {}
    for folder, item in _contents(source):
        key = item.key if isinstance(item, Record) else item.progress.spec.key
        outcome = "left out, being trained here now"
        if lock := store.lock(key):
            try:
                outcome = _adopt(store, folder, item)
            finally:
                lock.release()
        outcomes.setdefault(outcome, []).append(key)
    return outcomes
