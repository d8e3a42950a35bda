"""How large a user's data set may be. It is held in memory, in every worker."""

from pathlib import Path

from effdepth.errors import EffdepthError

LIMITS = {
    "images": 200_000,
    "classes": 1_000,
    "bytes when unpacked": 4 * 2**30,
    "bytes in one image": 64 * 2**20,
    "pixels in one image": 64_000_000,
}


def require_within(what: str, amount: int, source: Path | str) -> None:
    if amount > LIMITS[what]:
        raise EffdepthError(f"{source} is over the limit of {LIMITS[what]:,} {what}. Use a smaller part of it.")
