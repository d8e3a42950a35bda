"""Where things are kept, and the one safe way to write them."""

import os
import zipfile
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from uuid import uuid4

from platformdirs import user_cache_path

from effdepth.errors import EffdepthError

_PACKAGE = Path(__file__).parent
# The folder that holds notebooks/, parameters/ and figures/: inside a wheel, or the top of a checkout.
BUNDLED = _PACKAGE / "bundled" if (_PACKAGE / "bundled").is_dir() else _PACKAGE.parents[1]
STAGE_VARIABLE = "EFFDEPTH_STAGE"  # where the runner wants a notebook's files until it has succeeded


@dataclass(frozen=True)
class Folders:
    """The three folders that a user chooses."""

    out: Path
    store: Path
    data: Path

    @classmethod
    def find(cls, out: Path | None = None, store: Path | None = None, data: Path | None = None) -> "Folders":
        """Each folder from its argument, else from its environment variable, else its default."""

        def choose(given: Path | None, variable: str, default: Path) -> Path:
            folder = Path(given or os.environ.get(variable) or default).expanduser()
            if folder.is_file():
                raise EffdepthError(f"{folder} is a file, but a folder is needed there.")
            return folder

        out = choose(out, "EFFDEPTH_OUT", Path("out"))
        store = choose(store, "EFFDEPTH_STORE", out / "store")
        return cls(out, store, choose(data, "EFFDEPTH_DATA", Path("data")))

    def environment(self) -> dict[str, str]:
        """The variables with which another process finds the same folders."""
        return {f"EFFDEPTH_{name.upper()}": str(folder.absolute()) for name, folder in vars(self).items()}


def executed_folder(root: Path, profile: str) -> Path:
    return root / "notebooks" / "executed" / profile


def figures_folder(root: Path, profile: str) -> Path:
    return root / "figures" / profile


def cache_folder() -> Path:
    """Where downloads' locks, decoded images and compiled kernels go, since a data folder may be read-only."""
    return Path(os.environ.get("EFFDEPTH_CACHE") or user_cache_path("effdepth"))


def open_zip(source: Path) -> zipfile.ZipFile:
    """A zip file whose members are stored or deflated. zipfile doesn't limit what the other methods unpack to."""
    archive = zipfile.ZipFile(source)
    for member in archive.infolist():
        is_encrypted = member.flag_bits & 1
        if is_encrypted or member.compress_type not in (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED):
            archive.close()
            raise EffdepthError(
                f"{member.filename} in {source} is encrypted, or packed in a way that effdepth doesn't read. "
                "Pack it again as an ordinary zip file, with no password."
            )
    return archive


def write_together(files: Mapping[Path, bytes], mode: int = 0o666) -> None:
    """Replace each file whole, and none until all are on the disk."""
    partials = {path: path.with_name(f".{uuid4().hex}.partial") for path in files}
    try:
        for path, partial in partials.items():
            path.parent.mkdir(parents=True, exist_ok=True)
            partial.touch(mode)
            with partial.open("wb") as file:
                file.write(files[path])
                file.flush()
                os.fsync(file.fileno())
        for path, partial in partials.items():
            partial.replace(path)
    except OSError as error:
        raise EffdepthError(
            f"Cannot write {path}: {error.strerror}. Nothing saved earlier was changed. "
            "Make room or choose another folder, then repeat the command."
        ) from error
    finally:
        for partial in partials.values():
            with suppress(OSError):
                partial.unlink()


def write_atomically(path: Path, content: bytes, mode: int = 0o666) -> None:
    """Replace `path` whole or not at all, whatever happens to the process or the disk."""
    write_together({path: content}, mode)
