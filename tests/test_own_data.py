"""A user's folders, archives and arrays."""

import io
import shutil
import tarfile
import zipfile
from pathlib import Path

import numpy as np
import pytest
from PIL import Image

from effdepth import EffdepthError
from effdepth.cli.request import Request
from effdepth.data import limits
from effdepth.data.own import read_own
from effdepth.data.sources import describe


def put(root, classes=("chat", "éléphant", "ours"), count=5, size=(40, 50)):
    for label, name in enumerate(classes):
        (root / name).mkdir(parents=True)
        for index in range(count):
            Image.new("L", size, 50 * label + index).save(root / name / f"{index}.png")
    return root


def test_a_messy_folder():
    root = put(Path("my photos"))
    Image.new("RGB", (300, 20), (200, 0, 0)).save(root / "ours" / "ROUGE.JPG")
    Image.new("RGBA", (9, 9)).save(root / "ours" / "transparent.png")
    Image.fromarray(np.full((9, 9), 40 * 256, np.uint16)).save(root / "chat" / "deep.tiff")
    for stray in (".DS_Store", "chat/Thumbs.db", "chat/._0.png", "notes.txt"):
        (root / stray).write_text("not an image")
    (root / "chat" / "loop").symlink_to(root.absolute())
    images, _ = read_own(root)
    assert (images.train_images.shape, list(images.test_labels)) == ((13, 3, 32, 32), [0, 0, 1, 1, 2])
    colours = {tuple(image[:, 9, 9] // 4) for image in (*images.train_images, *images.test_images)}
    assert {(10, 10, 10), (63, 63, 63), (50, 0, 0)} <= colours


@pytest.mark.parametrize("kind", ["zip", "gztar"])
def test_an_archive_is_the_same_data_set_as_its_folder(kind):
    folder = read_own(put(Path("photos")))
    archive = read_own(Path(shutil.make_archive("packed", kind, ".", "photos")))
    assert archive[1] == folder[1]
    assert np.array_equal(archive[0].train_images, folder[0].train_images)
    assert folder[0].train_images.shape == (12, 1, 32, 32)


def test_train_and_test_folders_are_kept_apart():
    put(Path("photos/Train")), put(Path("photos/test"), ["ours"], 2), put(Path("photos/val"), ["chat"], 1)
    images, _ = read_own(Path("photos"))
    assert (len(images.train_labels), list(images.test_labels)) == (15, [1, 1])


def test_a_changed_image_changes_the_fingerprint():
    before = describe(str(root := put(Path("photos")))).fingerprint
    Image.new("L", (5, 5), 9).save(root / "chat" / "0.png")
    assert describe(str(root)).fingerprint != before


def test_a_profile_uses_all_of_ones_own_data():
    root = put(Path("photos"), count=10)
    experiments = Request(["fig1", "table2"], pairs=[("dataset", str(root))]).experiments()
    runs = [experiment.specs()[0] for experiment in experiments.values()]
    assert [(run.dataset, run.train_size, run.batch_size) for run in runs] == [("own", 24, 24), ("own", 12, 12)]


@pytest.mark.parametrize(
    ("spoil", "message"),
    [
        (lambda root: (root / "ours" / "3.png").write_bytes(b"\x89PNG"), "Cannot read the image ours/3.png"),
        (lambda root: [shutil.rmtree(root / name) for name in ("chat", "éléphant")], "single class, 'ours'"),
        (lambda root: put(root, ["rare"], 1), "class 'rare' .* has 0 training images"),
        (lambda root: shutil.copy(root / "ours" / "3.png", root), "3.png .* in no class folder"),
    ],
)
def test_a_fault_in_a_folder_is_named(spoil, message):
    spoil(root := put(Path("photos")))
    with pytest.raises(EffdepthError, match=message):
        read_own(root)


@pytest.mark.parametrize("what", limits.LIMITS)
def test_limits(monkeypatch, what):
    monkeypatch.setitem(limits.LIMITS, what, 2)
    with pytest.raises(EffdepthError, match=f"limit of 2 {what}"):
        read_own(put(Path("photos")))


def test_an_archive_cannot_write_outside():
    with zipfile.ZipFile("a.zip", "w") as archive:
        archive.writestr("../escaped/0.png", "x")
    with tarfile.open("a.tar", "w") as archive:
        archive.addfile(tarfile.TarInfo(str(Path("escaped/0.png").absolute())), io.BytesIO())
    for name in ("a.zip", "a.tar"):
        with pytest.raises(EffdepthError, match="points outside"):
            read_own(Path(name))
    assert not Path("escaped").exists()
    assert not Path("../escaped").exists()


def test_every_layout_of_an_npz_gives_the_same_images():
    images, labels = np.random.default_rng(0).integers(256, size=(10, 32, 32, 3), dtype=np.uint8), np.arange(10) % 2
    np.savez("a.npz", images=images, labels=labels)
    np.savez("b.npz", X=images.transpose(0, 3, 1, 2) / 255, y=np.array(["no", "yes"])[labels])
    np.savez("c.npz", x_train=images, y_train=labels[:, None] + 5, x_test=images[:1], y_test=[6])
    assert read_own(Path("a.npz"))[1] == read_own(Path("b.npz"))[1]
    found, _ = read_own(Path("c.npz"))
    assert np.array_equal(found.train_images, images.transpose(0, 3, 1, 2))
    assert list(found.test_labels) == [1]


@pytest.mark.parametrize(
    ("arrays", "message"),
    [
        ({"x": np.zeros((2, 4, 4)), "y": np.array([{}, {}])}, "never unpickled"),
        ({"data": np.zeros((2, 4, 4))}, "needs arrays named"),
        ({"x": np.zeros((2, 16)), "y": [0, 1]}, "shape"),
        ({"x": np.full((2, 4, 4), np.nan), "y": [0, 1]}, "NaN"),
        ({"x": np.zeros((2, 4, 4)), "y": [0]}, "one label for each"),
    ],
)
def test_a_fault_in_an_npz_is_named(arrays, message):
    np.savez("a.npz", **arrays)
    with pytest.raises(EffdepthError, match=message):
        read_own(Path("a.npz"))
