"""The files of a folder, zip or tar. An archive is read in memory, and never extracted."""

import os
import re
import tarfile
import zipfile
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path, PurePosixPath
from typing import NamedTuple

from effdepth.data.limits import require_within
from effdepth.errors import EffdepthError
from effdepth.files import open_zip

FORMATS = {"JPEG": ".jpg .jpeg .jpe .jfif", "PNG": ".png", "BMP": ".bmp", "GIF": ".gif", "TIFF": ".tif .tiff"}
FORMATS |= {"WEBP": ".webp", "PPM": ".ppm .pgm .pbm .pnm"}
_ENDINGS = " ".join(FORMATS.values()).split()
_OF_A_TOOL = re.compile(
    r"__MACOSX|\.(git|svn|hg|dvc|cache|venv|idea|vscode|ipynb_checkpoints|thumbnails|thumbs|AppleDouble|Trash.*)"
)


class Entry(NamedTuple):
    name: str
    size: int
    read: Callable[[], bytes]

    @property
    def is_image(self) -> bool:
        return PurePosixPath(self.name).suffix.lower() in _ENDINGS


def _in_tar(source: Path) -> Iterator[Entry]:
    with tarfile.open(source) as tar:
        for member in tar:
            try:
                file = tar.extractfile(member)  # which follows a link, as tar stores a second copy of a file
            except (KeyError, RecursionError):
                raise EffdepthError(
                    f"{member.name} in {source} links to a file that isn't in it. Pack it with tar -h."
                ) from None
            if file:
                size = member.size if member.isfile() else file.seek(0, os.SEEK_END)
                file.seek(0)
                yield Entry(member.name, size, file.read)
        # tarfile takes any end of the file for the end of the archive. Reading on also checks a gzip's sum.
        assert tar.fileobj
        tar.fileobj.seek(tar.offset)
        if not tar.fileobj.read(2**20).startswith(bytes(tarfile.BLOCKSIZE)):
            raise tarfile.ReadError("its end mark is missing")


def _entries(source: Path) -> Iterator[Entry]:
    """Every regular file. An entry of an archive can be read only until the listing ends."""
    if source.is_dir():
        for folder, inner, names in os.walk(source, followlinks=True):
            here = Path(folder)
            inner[:] = [name for name in inner if not here.resolve().is_relative_to((here / name).resolve())]
            for path in (here / name for name in names):
                size = path.stat().st_size if path.exists() else 0
                yield Entry(path.relative_to(source).as_posix(), size, path.read_bytes)
    elif tarfile.is_tarfile(source):
        yield from _in_tar(source)
    elif zipfile.is_zipfile(source):
        with open_zip(source) as archive:
            for info in archive.infolist():
                if not info.filename.endswith(("/", "\\")):
                    yield Entry(info.filename.replace("\\", "/"), info.file_size, partial(archive.read, info))
    else:
        raise EffdepthError(f"{source} is not a folder, a whole zip or tar archive, or an .npz file.")


def visible_files(source: Path) -> Iterator[Entry]:
    """All but hidden files and the folders that tools leave. Stops with an error as soon as a limit is passed."""
    count = total = 0
    for entry in _entries(source):
        path = PurePosixPath(entry.name)
        if path.is_absolute() or ".." in path.parts:
            raise EffdepthError(f"{source} holds {entry.name!r}, which points outside it. Pack it again.")
        require_within("bytes when unpacked", total := total + entry.size, source)
        if path.name.startswith(".") or any(map(_OF_A_TOOL.fullmatch, path.parts)):
            continue
        if entry.is_image:
            require_within("images", count := count + 1, source)
            require_within("bytes in one image", entry.size, f"{entry.name} in {source}")
        yield entry
