"""The run store: a user's records and checkpoints, beside the read-only records that ship in the package.

Every file is found from its key, so training never has to list the store.
"""

import json
from collections.abc import Iterable, Iterator
from contextlib import suppress
from functools import cached_property
from pathlib import Path

from filelock import BaseFileLock, FileLock, Timeout

from effdepth.errors import EffdepthError
from effdepth.files import BUNDLED, write_atomically
from effdepth.spec import Spec
from effdepth.store.checkpoint import Checkpoint, Weights
from effdepth.store.record import Record


def record_path(folder: Path, key: str) -> Path:
    return folder / key[:2] / f"{key}.json"


def _read(path: Path, key: str) -> Record:
    record = Record.from_bytes(path.read_bytes(), str(path))
    if record.key != key:
        raise EffdepthError(f"The record {path} holds another run, {record.key}. Delete or rename it.")
    return record


def _read_weights(path: Path, key: str) -> Weights | None:
    if not path.exists():
        return None
    weights = Weights.from_bytes(path.read_bytes(), str(path))
    if weights.progress.spec.key != key:
        raise EffdepthError(f"{path} holds the weights of another run, {weights.progress.spec.key}.")
    return weights


class Store:
    def __init__(self, root: Path, packaged: Path | None = BUNDLED / "figures" / "data" / "runs") -> None:
        self.root = root
        self._packaged = packaged
        self._known: dict[str, Record] = {}

    def is_packaged(self, key: str) -> bool:
        return self._packaged is not None and record_path(self._packaged, key).exists()

    def get(self, spec: Spec) -> Record | None:
        """The record of a run. A packaged record comes first, so that nothing can hide it."""
        return self.find(spec.key)

    def find(self, key: str) -> Record | None:
        if key not in self._known:
            paths = (record_path(folder, key) for folder in (self._packaged, self.root / "runs") if folder)
            if (path := next(filter(Path.exists, paths), None)) is None:
                return None
            self._known[key] = _read(path, key)
        return self._known[key]

    def add(self, record: Record) -> None:
        """Keep a run's first record. The caller holds the run's lock."""
        write_atomically(record_path(self.root / "runs", record.key), record.to_bytes())
        self._known[record.key] = record
        self._checkpoint_path(record.key).unlink(missing_ok=True)

    def records(self) -> Iterator[Record]:
        """The user's own records, one at a time."""
        for path in sorted(self.root.glob("runs/??/[!.]*.json")):
            yield _read(path, path.stem)

    @cached_property
    def index(self) -> dict[str, Spec]:
        """The spec of every record, packaged or not, when first asked for. A damaged one is passed over."""
        specs = {}
        for folder in filter(None, (self.root / "runs", self._packaged)):
            for path in folder.glob("??/[!.]*.json"):
                with suppress(ValueError, KeyError, TypeError):
                    specs[path.stem] = Spec.model_validate(json.loads(path.read_bytes())["spec"])
        return dict(sorted(specs.items()))

    def lock_path(self, key: str) -> Path:
        return self.root / "locks" / key[:2] / key

    def lock(self, key: str) -> BaseFileLock | None:
        """Claim a run, unless another process has it. The system frees the claim when its holder dies."""
        lock = FileLock(self.lock_path(key), thread_local=False)
        try:
            lock.acquire(blocking=False)
        except Timeout:
            return None
        return lock

    def _checkpoint_path(self, key: str) -> Path:
        return self.root / "checkpoints" / f"{key}.safetensors"

    def checkpoint(self, key: str) -> Checkpoint | None:
        path = self._checkpoint_path(key)
        try:
            return Checkpoint.from_bytes(path.read_bytes(), str(path))
        except FileNotFoundError:
            return None

    def checkpointed_keys(self) -> set[str]:
        return {path.stem for path in self.root.glob("checkpoints/[!.]*.safetensors")}

    def save(self, checkpoint: Checkpoint) -> None:
        write_atomically(self._checkpoint_path(checkpoint.progress.spec.key), checkpoint.to_bytes())

    def weights_path(self, key: str) -> Path:
        return self.root / "weights" / f"{key}.safetensors"

    def own_weights(self, key: str) -> Weights | None:
        return _read_weights(self.weights_path(key), key)

    def weights(self, key: str) -> Weights | None:
        """A run's kept network. Those of packaged runs are in a checkout, and not in a wheel."""
        packaged = self._packaged and self._packaged.with_name("weights") / self.weights_path(key).name
        return (packaged and _read_weights(packaged, key)) or self.own_weights(key)

    def kept_keys(self) -> set[str]:
        return {path.stem for path in self.root.glob("weights/[!.]*.safetensors")}

    def keep(self, weights: Weights) -> bool:
        """Keep a run's weights, and say whether they were. The record's own replace others, and are never replaced."""
        key = weights.progress.spec.key
        if record := self.find(key):
            ours = self.own_weights(key)
            if ours and (ours.are_those_of(record) or not weights.are_those_of(record)):
                return False
        write_atomically(self.weights_path(key), weights.to_bytes())
        return True

    def replicates(self, key: str = "*") -> list[Record]:
        """Later trainings of a run that already had a record, or of all runs."""
        found = [_read(path, path.parent.name) for path in sorted(self.root.glob(f"replicates/{key}/[!.]*.json"))]
        if self.is_packaged(key) and (path := record_path(self.root / "runs", key)).exists():
            own = _read(path, key)  # it was trained here before the package had a record of it
            if own.digest not in [each.digest for each in (*found, self.find(key)) if each]:
                found.append(own)
        return found

    def add_replicate(self, record: Record) -> None:
        write_atomically(self.root / "replicates" / record.key / f"{record.digest}.json", record.to_bytes())


class Replicates(Store):
    """A view of a store in which every run is missing until it has been trained again.

    It remembers what it has finished until it is told to forget, so that an interrupted retraining goes on.
    """

    def __init__(self, originals: Store) -> None:
        super().__init__(originals.root / "retraining", packaged=None)
        self._originals = originals

    def add(self, record: Record) -> None:
        self._originals.add_replicate(record)
        super().add(record)

    def keep(self, weights: Weights) -> bool:
        return self._originals.keep(weights)

    def forget(self, keys: Iterable[str]) -> None:
        for key in keys:
            record_path(self.root / "runs", key).unlink(missing_ok=True)
