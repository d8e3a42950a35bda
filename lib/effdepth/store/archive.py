"""Moving runs between stores as one zip file."""

import io
import re
import zipfile
import zlib
from collections import Counter
from collections.abc import Iterator
from pathlib import Path

from effdepth.errors import EffdepthError
from effdepth.files import write_atomically
from effdepth.store.checkpoint import Checkpoint, Weights
from effdepth.store.record import Record
from effdepth.store.runs import Store

_MEMBER = re.compile(r"(runs|replicates)/[0-9a-f-]+\.json|(checkpoints|weights)/[0-9a-f]+\.safetensors")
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
    if not counts:
        raise EffdepthError(f"The store {store.root} has nothing to export. Check --store, or add --checkpoints.")
    write_atomically(target, buffer.getvalue())
    return counts


def _contents(source: Path) -> Iterator[tuple[str, Record | Checkpoint]]:
    try:
        with zipfile.ZipFile(source) as archive:
            for member in archive.infolist():
                name = member.filename
                if not _MEMBER.fullmatch(name):
                    raise EffdepthError(f"{source} holds {name!r}, so `effdepth export` didn't write it.")
                kind = _KINDS[name.partition("/")[0]]
                limit = LARGEST_RECORD
                if kind is not Record:
                    limit = min(LARGEST_CHECKPOINT, max(limit, _MOST_PACKED * member.compress_size))
                if member.file_size > limit:
                    raise EffdepthError(
                        f"{name} in {source} unpacks to {member.file_size / 2**20:,.0f} MiB, and the limit for it is "
                        f"{limit / 2**20:,.0f} MiB. Nothing was imported."
                    )
                with archive.open(member) as file:
                    content = file.read(member.file_size + 1)  # whatever the stream holds beyond its stated size
                yield name.partition("/")[0], kind.from_bytes(content, f"{name} in {source}")
    except (zipfile.BadZipFile, zlib.error, EOFError, NotImplementedError) as error:
        raise EffdepthError(f"{source} is damaged, or is no export ({error}). Nothing was imported.") from error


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


def import_runs(store: Store, source: Path) -> Counter[str]:
    """Check the whole file, then add what is new. Another training of a recorded run becomes a replicate."""
    for _ in _contents(source):
        pass
    counts = Counter[str]()
    for folder, item in _contents(source):
        if lock := store.lock(item.key if isinstance(item, Record) else item.progress.spec.key):
            try:
                counts[_adopt(store, folder, item)] += 1
            finally:
                lock.release()
        else:
            counts["left out, being trained here now"] += 1
    return counts
