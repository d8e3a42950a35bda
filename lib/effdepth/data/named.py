"""The data sets that have names. Their facts are pinned, so that a run's key needs no data."""

import hashlib
import re

from effdepth.data.images import Facts

# The MD5 sum of each file once it is unpacked. Archives are often packed again, so theirs say nothing.
CONTENTS = {
    "mnist": {
        "train-images-idx3-ubyte": "6bbc9ace898e44ae57da46a324031adb",
        "train-labels-idx1-ubyte": "a25bea736e30d166cdddb491f175f624",
        "t10k-images-idx3-ubyte": "2646ac647ad5339dbf082846283269ea",
        "t10k-labels-idx1-ubyte": "27ae3e4e09519cfbb04c329615203637",
    },
    "fashion-mnist": {
        "train-images-idx3-ubyte": "f4a8712d7a061bf5bd6d2ca38dc4d50a",
        "train-labels-idx1-ubyte": "9018921c3c673c538a1fc5bad174d6f9",
        "t10k-images-idx3-ubyte": "8181f5470baa50b63fa0f6fddb340f0a",
        "t10k-labels-idx1-ubyte": "15d484375f8d13e6eb1aabb0c3f46965",
    },
    "cifar10": {
        "data_batch_1": "c99cafc152244af753f735de768cd75f",
        "data_batch_2": "d4bba439e000b95fd0a9bffe97cbabec",
        "data_batch_3": "54ebc095f3ab1f0389bbae665268c751",
        "data_batch_4": "634d18415352ddfa80567beed471001a",
        "data_batch_5": "482c414d41f54cd18b22e5b47cb7c3cb",
        "test_batch": "40351d587109b95175f43aff81a1287e",
    },
}
PADDED = ("mnist-sample", "mnist", "fashion-mnist")  # their images are 28×28


def _fingerprint(name: str) -> str:
    return hashlib.sha256("".join(CONTENTS[name].values()).encode()).hexdigest()[:16]


NAMED = {
    facts.name: facts
    for facts in (
        Facts("mnist-sample", "MNIST sample", "0772930e3a55a304", 1, 10, 10_000, 1_000, 2_000, 1_000),
        Facts("mnist", "MNIST", _fingerprint("mnist"), 1, 10, 60_000, 5_421, 10_000, 6_742),
        Facts("fashion-mnist", "Fashion-MNIST", _fingerprint("fashion-mnist"), 1, 10, 60_000, 6_000, 10_000, 6_000),
        Facts("cifar10", "CIFAR-10", _fingerprint("cifar10"), 3, 10, 50_000, 5_000, 10_000, 5_000),
        Facts("cifar10-jpeg", "CIFAR-10 (JPEG copy)", "0d2a414b40460d30", 3, 10, 50_000, 5_000, 10_000, 5_000),
    )
}


def title_of(name: str) -> str:
    """A data set's name as readers see it. A user's own has no other."""
    return NAMED[name].title if name in NAMED else name


def find_name(text: str) -> str | None:
    """The name that `text` spells, in any case and with any hyphens: `CIFAR-10` is `cifar10`."""
    squeezed = re.sub(r"[-_ ]", "", text.lower())
    return next((name for name in NAMED if name.replace("-", "") == squeezed), None)
