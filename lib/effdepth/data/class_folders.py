"""Reading the pictures in a folder, zip or tar of class folders."""

import gzip
import hashlib
import io
import lzma
import tarfile
import warnings
import zipfile
import zlib
from pathlib import Path
from typing import NamedTuple

import numpy as np
from PIL import Image, ImageOps
from PIL.TiffImagePlugin import EXTRASAMPLES, SAMPLESPERPIXEL, TiffImageFile

from effdepth.data import levels, pictures
from effdepth.data.layout import Place, find_layout
from effdepth.data.levels import Span
from effdepth.data.limits import require_within
from effdepth.data.listing import FORMATS, Entry, visible_files
from effdepth.data.reading import Reading, layout_bytes
from effdepth.errors import EffdepthError
from effdepth.wording import listed

_TOPS = (1, 255, 65535)


class _Decoded(NamedTuple):
    digest: bytes
    square: np.ndarray | None  # None for a picture that is deeper than 8 bits, until the data set's scale is known
    span: Span | None = None  # of such a picture
    sample: np.ndarray | None = None  # some of its values
    lost_low_bits: bool = False


def _deep_to_levels(picture: Image.Image, scale: Span) -> tuple[np.ndarray, bool]:
    """A deep picture's grey levels, and whether they are simply its 8 bits, or the high 8 of its 16."""
    values = np.asarray(picture)
    if scale[:2] in ((0, 255), (0, 65535)):
        is_16_bit = scale.high == 65535
        return (values // (256 if is_16_bit else 1)).astype(np.uint8), is_16_bit == picture.mode.startswith("I;16")
    return levels.to_levels(values, scale), False


def _require_three_bands(picture: Image.Image, name: str) -> None:
    """A TIFF says whether its further bands are transparency. Pillow would take them for that, or drop them."""
    if isinstance(picture, TiffImageFile) and picture.mode != "CMYK":
        tags = picture.tag_v2
        if tags.get(SAMPLESPERPIXEL, 1) not in (1, 3) and tags.get(EXTRASAMPLES) not in ((1,), (2,)):
            raise EffdepthError(f"{name} has a band beyond its colours. Only 1 or 3 channels are read: choose them.")


def _decode(entry: Entry, source: Path, scale: Span | None = None) -> _Decoded:
    try:
        content = entry.read()
        digest = hashlib.sha256(content).digest()
        with warnings.catch_warnings(action="ignore"), Image.open(io.BytesIO(content), "r", list(FORMATS)) as opened:
            require_within("pixels in one image", opened.width * opened.height, f"{entry.name} in {source}")
            _require_three_bands(opened, f"{entry.name} in {source}")
            has_16_bits = ";16" in str(opened.tile)  # Pillow keeps only the high 8 of a colour picture
            picture = ImageOps.exif_transpose(opened)
            if not picture.mode.startswith(("I", "F")):
                return _Decoded(digest, pictures.to_square(picture), lost_low_bits=has_16_bits)
            if scale is None:
                values = np.asarray(picture)
                sample = np.random.default_rng(0).choice(values.ravel(), 256)
                return _Decoded(digest, None, Span.of(values, f"{entry.name} in {source}"), sample)
            grey, is_plain = _deep_to_levels(picture, scale)
            # Where the file alone doesn't settle the pixels, they join it in the fingerprint.
            square = pictures.to_square(Image.fromarray(grey))
            return _Decoded(digest if is_plain else hashlib.sha256(digest + square.tobytes()).digest(), square)
    except EffdepthError:
        raise
    except Exception as error:  # decoders raise many kinds
        raise EffdepthError(f"Cannot read the image {entry.name} in {source}. Repair or remove it.") from error


def _deep_scale(decoded: dict[Place, _Decoded], source: Path) -> Span | None:
    """What is black and white in the pictures that are deeper than 8 bits, if there are any."""
    spans: dict[str, list[Span]] = {}
    for place, each in decoded.items():
        if each.span:
            spans.setdefault(place.role, []).append(each.span)
    if not spans:
        return None
    parts = {role: Span.around(own) for role, own in spans.items()}
    whole = Span.around(list(parts.values()))
    if any(each.span is None for each in decoded.values()):
        if not (top := whole.usual_top(_TOPS)) or whole.high < levels.LEAST_SHARE * top:
            raise EffdepthError(
                f"{source} mixes 8-bit pictures with deeper ones whose values run from {whole}. Put all on one scale."
            )
        return Span(0, top)
    if len(parts) > 1:
        levels.require_one_scale(parts["train"], parts["test"], source)
    scale = levels.black_and_white(whole, _TOPS)
    levels.require_detail(np.array([each.sample for each in decoded.values()]), scale, source)
    return scale


def _read(source: Path) -> Reading:
    names = {entry.name: entry.is_image for entry in visible_files(source)}
    layout = find_layout([name for name in names if names[name]], [name for name in names if not names[name]], source)
    places, remarks = layout.places, list[str]()
    require_within("classes", len({place.label for place in places.values()}), source)
    decoded = {places[entry.name]: _decode(entry, source) for entry in visible_files(source) if entry.name in places}
    if scale := _deep_scale(decoded, source):
        deep = (each for each in visible_files(source) if each.name in places and decoded[places[each.name]].span)
        decoded |= {places[entry.name]: _decode(entry, source, scale) for entry in deep}
        remarks.append(f"in the pictures deeper than 8 bits, values from {scale} are black to white")
    if layout.left_out:
        remarks.append(f"left out: {listed(layout.left_out)}")
    decoded = dict(sorted(decoded.items()))
    images = pictures.stack([each.square for each in decoded.values() if each.square is not None])
    cut_down = [each.lost_low_bits for each in decoded.values()]
    if any(cut_down) and images[cut_down].max() < levels.LEAST_SHARE * 255:
        raise EffdepthError(
            f"The 16-bit colour pictures in {source} use only their low bits, which the picture reader drops. "
            "Save them as 8-bit pictures, or as arrays in an .npz file."
        )
    labels, is_test = np.array([each.label for each in decoded]), np.array([each.role == "test" for each in decoded])
    content = layout_bytes(labels, is_test) + b"".join(each.digest for each in decoded.values())
    return Reading(images, labels, is_test, hashlib.sha256(content).hexdigest()[:16], layout.test_folder, remarks)


def read_class_folders(source: Path) -> Reading:
    try:
        return _read(source)
    except (tarfile.TarError, zipfile.BadZipFile, gzip.BadGzipFile, lzma.LZMAError, EOFError, zlib.error) as error:
        raise EffdepthError(f"The archive {source} is damaged or cut short ({error}). Pack it again.") from error
