"""A user's own data set: decoded once, and cached until one of its files changes."""

import hashlib
import io
import zipfile
from contextlib import suppress
from pathlib import Path

import numpy as np

from effdepth.data.arrays import read_arrays
from effdepth.data.class_folders import read_class_folders
from effdepth.data.images import Images
from effdepth.data.limits import require_within
from effdepth.data.listing import visible_files
from effdepth.errors import EffdepthError
from effdepth.files import cache_folder, write_atomically

_HELD_OUT_ONE_IN = 5
_READING = 3  # raise it when any file is read differently, so that nothing decoded before is used
_CLASSES_NAMED = 12


def _decode(source: Path) -> tuple[Images, str, str]:
    reader = read_arrays if source.suffix.lower() == ".npz" and source.is_file() else read_class_folders
    images, names, is_test, fingerprint, test_source, remarks = reader(source)
    classes, labels = np.unique(names, return_inverse=True)
    require_within("classes", len(classes), source)
    if len(classes) < 2:
        raise EffdepthError(f"{source} has a single class, {classes[0].item()!r}. At least two are needed.")
    if not is_test.any():
        random = np.random.default_rng(0)
        for label in range(len(classes)):
            is_test[random.permutation(np.flatnonzero(labels == label))[::_HELD_OUT_ONE_IN]] = True
    counts = np.bincount(labels[~is_test], minlength=len(classes))
    if counts.min() < 2:
        raise EffdepthError(
            f"The class {classes[counts.argmin()].item()!r} in {source} has {counts.min()} training images. "
            "Each class needs at least two, besides its test images."
        )
    named = [f"{name} {count:,}" for name, count in zip(classes[:_CLASSES_NAMED], counts, strict=False)]
    if len(rest := counts[_CLASSES_NAMED:]):
        named.append(f"{len(rest):,} more with {rest.min():,} to {rest.max():,} each")
    tested = f"{is_test.sum():,} test images, {f'from {test_source}' if test_source else 'a fifth of each class'}"
    account = "; ".join(
        [f"{counts.sum():,} training images in {len(classes):,} classes ({', '.join(named)})", tested, *remarks]
    )
    labels = labels.astype(np.int64)
    return Images(images[~is_test], labels[~is_test], images[is_test], labels[is_test]), fingerprint, account


def read_with_account(source: Path) -> tuple[Images, str, str]:
    """The data set at a path, its fingerprint, and a line on what was read."""
    files = sorted(source / entry.name for entry in visible_files(source)) if source.is_dir() else [source]
    stats = ((file, file.lstat() if not file.exists() else file.stat()) for file in files)
    state = _READING, [(str(file.absolute()), stat.st_size, stat.st_mtime_ns, stat.st_ctime_ns) for file, stat in stats]
    cached = cache_folder() / "decoded" / f"{hashlib.sha256(ascii(state).encode()).hexdigest()[:20]}.npz"
    with suppress(OSError, ValueError, EOFError, zipfile.BadZipFile), np.load(cached) as arrays:
        images = Images(*(arrays[name] for name in Images.__annotations__))
        return images, str(arrays["fingerprint"]), str(arrays["account"])
    images, fingerprint, account = _decode(source)
    buffer = io.BytesIO()
    np.savez(buffer, fingerprint=fingerprint, account=account, **vars(images))
    with suppress(EffdepthError, OSError):  # a cache that can't be written only costs time
        cached.parent.mkdir(parents=True, exist_ok=True)
        cached.parent.chmod(0o700)  # the images may be private
        write_atomically(cached, buffer.getvalue(), mode=0o600)
    return images, fingerprint, account


def read_own(source: Path) -> tuple[Images, str]:
    """The data set at a path, and its fingerprint. If it has no test set, a fifth of each class becomes one."""
    return read_with_account(source)[:2]
