"""Reading a folder, zip or tar of class folders. An archive is read in memory, and never extracted."""

import hashlib
import io
import os
import tarfile
import unicodedata
import warnings
import zipfile
import zlib
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path, PurePosixPath
from typing import NamedTuple

import numpy as np
from PIL import Image, ImageOps

from effdepth.data import pictures
from effdepth.data.limits import require_within
from effdepth.errors import EffdepthError

_FORMATS = {"JPEG": ".jpg .jpeg .jfif", "PNG": ".png", "BMP": ".bmp", "GIF": ".gif", "TIFF": ".tif .tiff"}
_FORMATS |= {"WEBP": ".webp", "PPM": ".ppm .pgm .pbm"}
_ENDINGS = " ".join(_FORMATS.values()).split()
_TRAIN, _TESTS = ("train", "training"), ("test", "testing", "val", "valid", "validation")


class Entry(NamedTuple):
    name: str
    size: int
    read: Callable[[], bytes]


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
        with tarfile.open(source) as tar:
            for member in tar:
                if member.isfile() and (file := tar.extractfile(member)):
                    yield Entry(member.name, member.size, file.read)
    elif zipfile.is_zipfile(source):
        with zipfile.ZipFile(source) as archive:
            for info in archive.infolist():
                yield Entry(info.filename.replace("\\", "/"), info.file_size, partial(archive.read, info))
    else:
        raise EffdepthError(f"{source} is not a folder, a whole zip or tar archive, or an .npz file.")


def image_files(source: Path) -> Iterator[Entry]:
    """The image files, without stray and hidden ones. Stops with an error as soon as a limit is passed."""
    count = total = 0
    for entry in _entries(source):
        path = PurePosixPath(entry.name)
        if path.is_absolute() or ".." in path.parts:
            raise EffdepthError(f"{source} holds {entry.name!r}, which points outside it. Pack it again.")
        require_within("bytes when unpacked", total := total + entry.size, source)
        if path.suffix.lower() in _ENDINGS and not any(part.startswith((".", "__MACOSX")) for part in path.parts):
            require_within("images", count := count + 1, source)
            require_within("bytes in one image", entry.size, f"{entry.name} in {source}")
            yield entry


def _decode(entry: Entry, source: Path) -> tuple[bytes, np.ndarray]:
    try:
        content = entry.read()
        with (
            warnings.catch_warnings(action="ignore"),
            Image.open(io.BytesIO(content), "r", list(_FORMATS)) as picture,
        ):
            require_within("pixels in one image", picture.width * picture.height, f"{entry.name} in {source}")
            return hashlib.sha256(content).digest(), pictures.to_square(ImageOps.exif_transpose(picture))
    except EffdepthError:
        raise
    except Exception as error:  # decoders raise many kinds
        raise EffdepthError(f"Cannot read the image {entry.name} in {source}. Repair or remove it.") from error


def _places(names: list[str], source: Path) -> list[tuple[str, str, str]]:
    """For each file: "train", "test" or "unused", its class, and the rest of its path."""
    paths = [PurePosixPath(unicodedata.normalize("NFC", name)).parts for name in names]
    if not (nested := [parts for parts in paths if len(parts) > 1]):
        raise EffdepthError(f"{source} has no class folders with images. Lay it out as CLASS/IMAGE.")
    wrappers = 0
    while all(len(parts) > wrappers + 2 and parts[wrappers] == nested[0][wrappers] for parts in nested):
        wrappers += 1
    paths = [parts[wrappers:] for parts in paths]
    tops = {parts[0].lower() for parts in paths if len(parts) > 2}
    test = next((name for name in _TESTS if name in tops), None)
    places = []
    for name, parts in zip(names, paths, strict=True):
        role = "train"
        if tops & set(_TRAIN):
            top = parts[0].lower() if parts else ""
            role, parts = "train" if top in _TRAIN else "test" if top == test else "unused", parts[1:]
        if len(parts) < 2 and role != "unused":
            raise EffdepthError(f"The image {name} in {source} is in no class folder. Move or remove it.")
        places.append((role, "".join(parts[:1]), "/".join(parts[1:])))
    return places


def read_class_folders(source: Path) -> tuple[np.ndarray, np.ndarray, np.ndarray, str]:
    """Images, class names, which images are for testing, and a fingerprint of the files' content."""
    try:
        names = [entry.name for entry in image_files(source)]
        places = _places(names, source)
        require_within("classes", len({place[1] for place in places}), source)
        place_of = dict(zip(names, places, strict=True))
        used = (entry for entry in image_files(source) if place_of[entry.name][0] != "unused")
        decoded = sorted({place_of[entry.name]: _decode(entry, source) for entry in used}.items())
    except (tarfile.TarError, zipfile.BadZipFile, EOFError, zlib.error) as error:
        raise EffdepthError(f"The archive {source} is damaged or cut short ({error}). Pack it again.") from error
    roles, labels, _ = (np.array(column) for column in zip(*(place for place, _ in decoded), strict=True))
    digests, images = zip(*(content for _, content in decoded), strict=True)
    layout = np.c_[roles == "test", np.unique(labels, return_inverse=True)[1]].astype("<i8").tobytes()
    fingerprint = hashlib.sha256(layout + b"".join(digests)).hexdigest()[:16]
    return pictures.stack(images), labels, roles == "test", fingerprint
