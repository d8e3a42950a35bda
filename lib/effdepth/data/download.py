"""Fetching MNIST, Fashion-MNIST and CIFAR-10 from where torchvision does, with a time-out."""

import os
import sys
from collections.abc import Callable
from http.client import HTTPException
from pathlib import Path
from urllib.request import urlopen

from effdepth.errors import EffdepthError
from effdepth.files import write_atomically

TIMEOUT_SECONDS = 20


def mirrors(name: str) -> list[str]:
    """Addresses of folders that hold a data set's files. EFFDEPTH_MIRROR replaces them; `off` leaves none."""
    if chosen := os.environ.get("EFFDEPTH_MIRROR"):
        return [] if chosen == "off" else [f"{base.rstrip('/')}/{name}/" for base in chosen.split()]
    from torchvision import datasets  # slow to import, and needed nowhere else

    if name == "cifar10":
        return [datasets.CIFAR10.url.removesuffix(datasets.CIFAR10.filename)]
    return list((datasets.MNIST if name == "mnist" else datasets.FashionMNIST).mirrors)


def download(name: str, target: Path, is_right: Callable[[bytes], bool]) -> None:
    """Fetch the file called `target.name`, from the first mirror that sends the right content."""
    cause = "downloads are off"
    for mirror in mirrors(name):
        if sys.stderr.isatty():
            print(f"Downloading {mirror}{target.name}", file=sys.stderr)
        try:
            with urlopen(mirror + target.name, timeout=TIMEOUT_SECONDS) as response:
                content = response.read()
        except TimeoutError:
            cause = "the server stopped answering"
        except HTTPException:
            cause = "the download was cut short"
        except (OSError, ValueError) as error:
            cause = f"the download failed: {getattr(error, 'reason', error)}"
        else:
            if is_right(content):
                write_atomically(target, content)
                return
            cause = "the download was damaged"
    raise EffdepthError(
        f"The data set {name} is missing ({cause}). Put {target.name} and the data set's other files in "
        f"{target.parent}, or point --data at a folder that has them."
    )
