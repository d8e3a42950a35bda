"""Reading a data set from an .npz file, without unpickling anything."""

import hashlib
import zipfile
import zlib
from pathlib import Path

import numpy as np
from PIL import Image

from effdepth.data import pictures
from effdepth.data.limits import require_within
from effdepth.errors import EffdepthError

# Accepted names of (images, labels), for training and then for testing.
_TRAIN = (("x_train", "y_train"), ("train_images", "train_labels"), ("images", "labels"), ("x", "y"))
_TEST = (("x_test", "y_test"), ("test_images", "test_labels"))


def _load(source: Path) -> dict[str, np.ndarray]:
    known = {name for pair in _TRAIN + _TEST for name in pair}
    try:
        with zipfile.ZipFile(source) as archive:
            require_within("bytes when unpacked", sum(info.file_size for info in archive.infolist()), source)
        with np.load(source, allow_pickle=False) as file:
            return {name.lower(): np.asarray(file[name]) for name in file.files if name.lower() in known}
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
    if labels.shape not in ((len(images),), (len(images), 1)):
        raise EffdepthError(f"{source} needs one label for each of {len(images)} images; got shape {labels.shape}.")
    if labels.dtype.kind == "f" and (labels % 1 != 0).any():
        raise EffdepthError(f"Labels in {source} must name classes, but some are fractions or NaN.")
    return images


def read_arrays(source: Path) -> tuple[np.ndarray, np.ndarray, np.ndarray, str]:
    """Images, labels, which images are for testing, and a fingerprint of the content."""
    arrays, parts = _load(source), []
    for pairs in (_TRAIN, _TEST):
        if pair := next((pair for pair in pairs if arrays.keys() >= set(pair)), None):
            parts.append((_channels_last(arrays[pair[0]], arrays[pair[1]], source), arrays[pair[1]].ravel()))
        elif pairs is _TRAIN or any(arrays.keys() & set(pair) for pair in pairs):
            raise EffdepthError(f"{source} needs arrays named {', or '.join(map(' and '.join, pairs))}.")
    labels = np.concatenate([labels for _, labels in parts])
    require_within("images", len(labels), source)
    extremes = np.array([(images.min(), images.max()) for images, _ in parts], float)
    if not np.isfinite(extremes).all():
        raise EffdepthError(f"Images in {source} hold NaN or infinite values.")
    low, high = extremes.min(), extremes.max()
    if low >= 0 and high <= 255:  # any other range is stretched to the grey levels
        low, high = 0, 1 if high <= 1 else 255
    levels = (
        np.rint((image.astype(float) - low) * 255 / ((high - low) or 1)).astype(np.uint8)
        for images, _ in parts
        for image in images
    )
    images = pictures.stack(
        [pictures.to_square(Image.fromarray(each[..., 0] if each.shape[2] == 1 else each)) for each in levels]
    )
    is_test = np.arange(len(labels)) >= len(parts[0][1])
    layout = np.c_[is_test, np.unique(labels, return_inverse=True)[1]].astype("<i8").tobytes()
    return images, labels, is_test, hashlib.sha256(layout + images.tobytes()).hexdigest()[:16]
