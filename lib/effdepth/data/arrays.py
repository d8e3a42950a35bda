"""Reading a data set from an .npz file, without unpickling anything."""

import hashlib
import math
import zipfile
import zlib
from collections.abc import Collection
from pathlib import Path

import numpy as np
from numpy.lib import format as npy
from PIL import Image

from effdepth.data import levels, pictures
from effdepth.data.limits import require_within
from effdepth.data.reading import Reading, layout_bytes
from effdepth.errors import EffdepthError
from effdepth.files import open_zip
from effdepth.wording import listed

Pair = tuple[str, str]  # the names of images and of their labels


def _named(*parts: str) -> list[Pair]:
    forms = (("x_{}", "y_{}"), ("{}_images", "{}_labels"), ("{}_x", "{}_y"), ("images_{}", "labels_{}"))
    return [(images.format(part), labels.format(part)) for part in parts for images, labels in forms]


# In order of preference.
_TRAIN = [*_named("train"), ("images", "labels"), ("x", "y")]
_TEST = _named("test", "val", "valid", "validation", "dev")


def _find(pairs: list[Pair], names: Collection[str], source: Path, is_needed: bool) -> Pair | None:
    if pair := next((pair for pair in pairs if set(pair) <= set(names)), None):
        return pair
    if halves := [pair for pair in pairs if set(pair) & set(names)]:
        raise EffdepthError(f"{source} needs arrays named {' and '.join(halves[0])}, but has only one of them.")
    if is_needed:
        raise EffdepthError(f"{source} needs arrays named x_train and y_train, or images and labels: see docs/data.md.")
    return None


def _require_small_images(archive: zipfile.ZipFile, source: Path) -> None:
    """From the arrays' headers, before any is unpacked."""
    for name in archive.namelist():
        if name.lower().removesuffix(".npy") in {images for images, _ in _TRAIN + _TEST}:
            with archive.open(name) as file:
                is_first = npy.read_magic(file) == (1, 0)
                shape, _, _ = (npy.read_array_header_1_0 if is_first else npy.read_array_header_2_0)(file)
            require_within("pixels in one image", math.prod(sorted(shape[1:])[-2:]), source)


def _load(source: Path) -> tuple[dict[Pair, tuple[np.ndarray, np.ndarray]], list[str]]:
    """The training arrays and any for testing, by name, and the names of all others."""
    try:
        with open_zip(source) as archive:
            require_within("bytes when unpacked", sum(info.file_size for info in archive.infolist()), source)
            _require_small_images(archive, source)
        with np.load(source, allow_pickle=False) as file:
            names = {name.lower(): name for name in file.files}
            pairs = filter(None, (_find(_TRAIN, names, source, True), _find(_TEST, names, source, False)))
            found = {(x, y): (np.asarray(file[names.pop(x)]), np.asarray(file[names.pop(y)])) for x, y in pairs}
            return found, list(names.values())
    except EffdepthError:
        raise
    except (ValueError, zipfile.BadZipFile, EOFError, zlib.error, MemoryError) as error:
        cause = "holds Python objects, which are never unpickled" if "pickle" in str(error) else "is damaged"
        raise EffdepthError(f"{source} {cause}. Save plain arrays of numbers with numpy.savez.") from error


def _channels_last(images: np.ndarray, labels: np.ndarray, source: Path) -> np.ndarray:
    if images.ndim == 3:
        images = images[..., None]
    elif images.ndim == 4 and images.shape[1] in (1, 3) and images.shape[3] not in (1, 3):
        images = images.transpose(0, 2, 3, 1)
    if images.ndim != 4 or images.shape[3] not in (1, 3, 4) or images.dtype.kind not in "buif" or not images.size:
        raise EffdepthError(
            f"Images in {source} must be numbers of shape (N, H, W), (N, H, W, C) or (N, C, H, W), "
            f"with 1 or 3 channels; got {images.dtype} of shape {images.shape}."
        )
    if images.shape[3] == 4:
        if not (images[..., 3] == images.max()).all():  # or it is plainly an opaque alpha channel
            raise EffdepthError(
                f"Images in {source} have a fourth band, which could be transparency or a measurement. "
                "Only 1 or 3 channels are read: choose them, as with x[..., :3]."
            )
        images = images[..., :3]
    if labels.shape not in ((len(images),), (len(images), 1)):
        raise EffdepthError(f"{source} needs one label for each of {len(images)} images; got shape {labels.shape}.")
    if labels.dtype.kind == "f" and (labels % 1 != 0).any():
        raise EffdepthError(f"Labels in {source} must name classes, but some are fractions or NaN.")
    return images


def read_arrays(source: Path) -> Reading:
    found, others = _load(source)
    parts = [_channels_last(images, labels, source) for images, labels in found.values()]
    labels = np.concatenate([labels.ravel() for _, labels in found.values()])
    require_within("images", len(labels), source)
    spans = [levels.Span.of(part, source) for part in parts]
    levels.require_one_scale(spans[0], spans[-1], source)
    scale = levels.black_and_white(levels.Span.around(spans), tops=(1, 255))
    levels.require_detail(parts[0][:: 1 + len(parts[0]) // 200], scale, source)
    grey = (levels.to_levels(image, scale) for part in parts for image in part)
    images = pictures.stack(
        [pictures.to_square(Image.fromarray(each[..., 0] if each.shape[2] == 1 else each)) for each in grey]
    )
    is_test = np.arange(len(labels)) >= len(parts[0])
    fingerprint = hashlib.sha256(layout_bytes(labels, is_test) + images.tobytes()).hexdigest()[:16]
    remarks = [f"values from {scale} are black to white"]
    if others:
        remarks.append(f"left out: {listed(others)}")
    return Reading(images, labels, is_test, fingerprint, [*found][1][0] if len(found) > 1 else "", remarks)
