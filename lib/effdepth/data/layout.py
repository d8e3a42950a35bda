"""From the paths of a user's files to classes, and to a training and a test set."""

import re
import unicodedata
from collections import Counter, defaultdict
from collections.abc import Collection, Sequence
from pathlib import Path, PurePosixPath
from typing import NamedTuple

from effdepth.errors import EffdepthError
from effdepth.wording import counted, listed

Parts = tuple[str, ...]
_TRAIN = ("train", "training")
_TESTS = ("test", "testing", "val", "valid", "validation", "dev", "eval", "holdout")  # in order of preference
_NO_PICTURE = re.compile(
    r"\.(txt|md|rst|csv|tsv|xlsx?|jsonl?|xml|ya?ml|toml|ini|log|db|html?|pdf|docx?|py|ipynb|sh)", re.I
)
_HIDDEN = re.compile(r"\.\D.*")  # a folder such as .5mg is a class
_HOW = "Lay it out as CLASS/IMAGE, or as train/CLASS/IMAGE and test/CLASS/IMAGE."


class Place(NamedTuple):
    role: str  # "train" or "test"
    label: str
    rest: str


class Layout(NamedTuple):
    places: dict[str, Place]  # by the name of each image that is used
    test_folder: str
    left_out: list[str]


def _parts(name: str) -> Parts:
    return PurePosixPath(unicodedata.normalize("NFC", name)).parts


def _named_like(words: Sequence[str], folders: Collection[str]) -> list[str]:
    """The folders that are called one of the words, or else those with it in their name, as in seg_train or TestSet."""
    pattern = rf"(?<![a-z])({'|'.join(words)})(set|data|images)?(?![a-z])"
    exact = [name for name in folders if name.lower() in words]
    return sorted(exact or (name for name in folders if re.search(pattern, name.lower())))


def _only(folders: list[str], role: str, source: Path) -> str:
    if len(folders) > 1:
        raise EffdepthError(f"In {source}, each of {listed(folders)} could be the {role} set. Merge or rename them.")
    return "".join(folders)


def _require_plain_classes(paths: Sequence[Parts], source: Path) -> None:
    """The top folders are about to be taken for classes. Refuse if they could as well be sets."""
    tops, inner = {parts[0] for parts in paths}, {parts[:2] for parts in paths if len(parts) > 2}
    shared = sorted(name for name, count in Counter(name for _, name in inner).items() if count > 1)
    if len(shared) > 1 or _named_like(_TESTS, shared) or any(name in tops - {top} for top, name in inner):
        raise EffdepthError(
            f"{source} has two readings: its classes could be {listed(sorted(tops)[:4])}, "
            f"or the folders in them. {_HOW}"
        )
    if len(tops) <= 3 and _named_like(_TRAIN, tops) and _named_like(_TESTS[:5], tops):
        raise EffdepthError(f"{source} has folders for training and testing, but no class folders in them. {_HOW}")


def _sets(paths: Sequence[Parts], source: Path) -> tuple[str, str]:
    """The folders of the training and the test set. Each is empty if there is none."""
    with_classes = {parts[0] for parts in paths if len(parts) > 2}
    if not (train := _only(_named_like(_TRAIN, with_classes), "training", source)):
        _require_plain_classes(paths, source)
        return "", ""
    counts = Counter(parts[0] for parts in paths if len(parts) > 1)
    others = [top for top in counts if not _named_like(_TRAIN + _TESTS, [top])]
    if len(others) > 1 and sum(counts[top] for top in others) > counts[train]:
        raise EffdepthError(f"{source} has two readings: {train} could be the training set, or a class. {_HOW}")
    classes = {parts[1].casefold() for parts in paths if len(parts) > 2 and parts[0] == train}
    # A folder with none of those classes, such as Tiny ImageNet's val/images, has pictures that aren't sorted.
    labelled = {parts[0] for parts in paths if len(parts) > 2 and parts[1].casefold() in classes}
    tests = (_named_like([word], labelled - {train}) for word in _TESTS)
    return train, _only(next(filter(None, tests), []), "test", source)


def _require_readable(others: Sequence[Parts], used: Collection[Parts], sets: Sequence[str], source: Path) -> None:
    """A class of pictures that can't be read must not just vanish. `used` are the folders that gave images."""
    for parts in others:
        folder = parts[:2] if sets else parts[:1]
        is_in_class = len(parts) > len(folder) and (not sets or parts[0] in sets)
        if (
            is_in_class
            and not _HIDDEN.fullmatch(folder[-1])
            and folder not in used
            and not _NO_PICTURE.fullmatch(PurePosixPath(parts[-1]).suffix)
        ):
            raise EffdepthError(
                f"The class folder {'/'.join(folder)} in {source} has only files of a kind that isn't read, such as "
                f"{parts[-1]}. Convert them to PNG or JPEG, or remove the folder."
            )


def _match_test_classes(places: dict[str, Place], test: str, source: Path) -> Counter[str]:
    """Give each test picture its training class, whatever the case. Those without one are removed, and counted."""
    classes = {place.label for place in places.values() if place.role == "train"}
    spellings = Counter(label.casefold() for label in classes)
    twins = {label.casefold(): label for label in classes if spellings[label.casefold()] == 1}
    strays = Counter[str]()
    for name, place in list(places.items()):
        if place.label not in classes and (twin := twins.get(place.label.casefold())):
            places[name] = Place(place.role, twin, f"{place.label}/{place.rest}")
        elif place.label not in classes:
            strays[f"{test}/{places.pop(name).label}"] += 1
    if strays and (untested := classes - {place.label for place in places.values() if place.role == "test"}):
        raise EffdepthError(
            f"In {source}, {min(strays)} has no twin in the training set, and the class {min(untested)} has none in "
            f"{test}. Give a class the same name in both, or remove the folder."
        )
    return strays


def find_layout(images: Sequence[str], others: Sequence[str], source: Path) -> Layout:
    """`images` and `others` are the names of the files that can be read as images, and of the rest."""
    hidden = {name for name in images if any(map(_HIDDEN.fullmatch, _parts(name)))}
    images = [name for name in images if name not in hidden]
    if not (nested := [parts for parts in map(_parts, images) if len(parts) > 1]):
        raise EffdepthError(f"{source} has no class folders with images in a format that is read. {_HOW}")
    wrappers = 0
    while all(len(parts) > wrappers + 2 and parts[wrappers] == nested[0][wrappers] for parts in nested):
        wrappers += 1
    paths = {name: _parts(name)[wrappers:] or _parts(name) for name in images}
    train, test = _sets(list(paths.values()), source)
    sets = [folder for folder in (train, test) if folder]
    places, unused = dict[str, Place](), Counter[str]()
    inner = defaultdict[str, set[Parts]](set)
    for parts in paths.values():
        inner[parts[0]].add(parts[1:2])
    for name, parts in paths.items():
        if sets and parts[0] not in sets:
            is_unsorted = len(parts) > 2 and len(inner[parts[0]]) == 1
            unused["/".join(parts[: 1 + is_unsorted]) if len(parts) > 1 else "no folder"] += 1
            continue
        label, *rest = parts[1:] if sets else parts
        if not rest:
            raise EffdepthError(f"The image {name} in {source} is in no class folder. Move or remove it.")
        places[name] = Place("test" if parts[0] == test else "train", label, "/".join(rest))
    inside = [parts[wrappers:] for parts in map(_parts, others) if parts[:wrappers] == nested[0][:wrappers]]
    _require_readable(inside, {paths[name][: 2 if sets else 1] for name in places}, sets, source)
    unused += _match_test_classes(places, test, source)
    for parts in (_parts(name)[wrappers:] or _parts(name) for name in sorted(hidden)):
        if (not sets or parts[0] in sets) and _HIDDEN.fullmatch(parts[bool(sets)]):
            raise EffdepthError(
                f"The folder {parts[bool(sets)]} in {source} has pictures, and could be a class or a hidden folder. "
                "Rename it without the dot, or move it away."
            )
        unused["hidden folders"] += 1
    left_out = [f"{counted(count, 'image')} in {folder}" for folder, count in sorted(unused.items())]
    if others:
        endings = sorted({PurePosixPath(name).suffix.lower() or "no ending" for name in others})
        left_out.append(f"{counted(len(others), 'file')} of other kinds ({', '.join(endings[:6])})")
    return Layout(places, test, left_out)
