"""Layouts and pixel values of users' data: each is read rightly, or refused with its cause."""

import os
import tarfile
import zipfile
from pathlib import Path

import numpy as np
import pytest
from PIL import Image

from effdepth import EffdepthError
from effdepth.data.own import read_own, read_with_account

GREY = np.linspace(0, 255, 1024).round().reshape(32, 32)
BYTES = GREY.astype("u1")


def put(*folders, values=BYTES, ending="png", count=3):
    for folder in folders:
        (place := Path("d", folder)).mkdir(parents=True, exist_ok=True)
        for number in range(count):
            Image.fromarray(values).save(place / f"{number}.{ending}")
    return Path("d")


def sets(*names, **options):
    return put(*(f"{name}/{label}" for name in names for label in ("cat", "dog")), **options)


def arrays(train, test=None, names=("x_test", "y_test")):
    tested = {} if test is None else dict(zip(names, (np.stack([test] * 2), [0, 1]), strict=True))
    np.savez("d.npz", x_train=np.stack([train] * 6), y_train=[0, 1] * 3, **tested)
    return Path("d.npz")


@pytest.mark.parametrize(
    ("train", "test"),
    [("training_set", "test_set"), ("seg_train", "seg_test"), ("TrainSet", "TestSet"), ("train2017", "val2017")],
)
def test_sets_under_other_names(train, test):
    sets(train), sets(test, count=1), put("unlabelled")
    Path("d/README.txt").touch()
    assert read_with_account(Path("d"))[2] == (
        f"6 training images in 2 classes (cat 3, dog 3); 2 test images, from {test}; "
        "left out: 3 images in unlabelled and 1 file of other kinds (.txt)"
    )


@pytest.mark.parametrize(
    ("folders", "message"),
    [
        (["lernen/cat", "lernen/dog", "prüfen/cat", "prüfen/dog"], "two readings"),
        (["cat/train", "cat/test", "dog/train", "dog/test"], "two readings"),
        (["cat", "dog", "test/cat", "test/dog"], "two readings"),
        (["car", "plane", "ship", "train/steam", "train/diesel"], "two readings"),
        (["train", "test"], "no class folders"),
        (["train_a/cat", "train_b/dog"], "could be the training set"),
    ],
)
def test_a_layout_with_two_readings_is_refused(folders, message):
    with pytest.raises(EffdepthError, match=message):
        read_own(put(*folders))


def test_a_class_may_be_called_train_and_may_have_folders_of_its_own():
    assert "(car 4, train 2)" in read_with_account(put("car/red", "car/blue", "train"))[2]


def test_a_class_of_unreadable_pictures_does_not_vanish():
    (put("cat", "dog") / "owl").mkdir()
    Path("d/owl/IMG_1.HEIC").touch()
    with pytest.raises(EffdepthError, match=r"owl.*IMG_1\.HEIC"):
        read_own(Path("d"))


def test_the_command_says_what_was_read(effdepth):
    _, printed, said = effdepth("runs", "fig1", "-p", "dataset", put("cat", "dog"))
    assert said == "Read d: 4 training images in 2 classes (cat 2, dog 2); 2 test images, a fifth of each class.\n"
    assert "not recorded" in printed


@pytest.mark.parametrize("names", [("x_val", "y_val"), ("valid_images", "valid_labels"), ("test_x", "test_y")])
def test_validation_arrays(names):
    assert f"2 test images, from {names[0]}" in read_with_account(arrays(BYTES, BYTES, names))[2]


@pytest.mark.parametrize(
    ("values", "ending"),
    [
        ((GREY * 257).astype("u2"), "pgm"),
        ((GREY * 257).astype("u2"), "png"),
        ((GREY * 16).astype("u2"), "png"),
        (GREY.astype("u2"), "tiff"),
        ((GREY * 1000 - 5).astype("i4"), "tiff"),
        ((GREY / 255).astype("f4"), "tiff"),
        ((GREY / 1e6).astype("f4"), "tiff"),
    ],
)
def test_deep_pictures_keep_their_grey_levels(values, ending):
    assert (read_own(put("cat", "dog", values=values, ending=ending))[0].train_images == GREY).all()


def test_one_scale_serves_the_whole_data_set():
    put("cat", values=(GREY * 16).astype("u2")), put("dog", values=(GREY * 4).astype("u2"))
    assert read_own(Path("d"))[0].train_images.max((1, 2, 3)).tolist() == [255, 255, 64, 64]


@pytest.mark.parametrize("values", [GREY / 255 * 1.0000001, GREY / 100, GREY / 1e6, GREY * 257, GREY / 127.5 - 1, GREY])
def test_arrays_keep_their_grey_levels(values):
    assert (read_own(arrays(values))[0].train_images == GREY).all()


@pytest.mark.parametrize(
    ("make", "message"),
    [
        (lambda: arrays(BYTES, GREY / 255), "one scale"),
        (lambda: arrays(GREY / 127.5 - 1, GREY / 255), "one scale"),
        (
            lambda: (sets("train", values=(GREY * 257).astype("u2")), sets("test", values=GREY.astype("u2")))[0],
            "one scale",
        ),
        (lambda: (put("cat"), put("dog", values=(GREY * 16).astype("u2")))[0], "mixes 8-bit"),
        (lambda: arrays(np.where(GREY == 0, -9999, GREY / 255)), "extreme values"),
    ],
)
def test_values_that_cannot_share_a_scale_are_refused(make, message):
    with pytest.raises(EffdepthError, match=message):
        read_own(make())


def test_keys_change_only_where_the_reading_did():
    """The fingerprints are those of 0670afa. A PNG file's bytes may differ between systems, so these are PGM."""
    assert read_own(arrays(GREY / 300))[1] == "db116663d8553c33"
    assert read_own(put("cat", "dog", ending="pgm"))[1] == "7a2292a9d150d2cb"
    assert read_own(put("cat", "dog", values=(GREY * 257).astype("u2"), ending="pgm"))[1] != "bdea72e628b17f82"


def test_a_tar_is_read_whole_or_refused():
    put("cat", "dog")
    os.link("d/dog/0.png", "d/dog/copy.png")
    with tarfile.open("d.tar", "w") as tar:
        tar.add("d")
    assert read_own(Path("d.tar"))[1] == read_own(Path("d"))[1]
    with tarfile.open("d.tar") as tar:
        os.truncate("d.tar", tar.getmembers()[-1].offset)
    with pytest.raises(EffdepthError, match="cut short"):
        read_own(Path("d.tar"))


def test_a_fourth_band_is_refused_unless_it_is_plainly_opaque():
    colour = np.stack([BYTES, BYTES.T, BYTES[::-1]], axis=2)
    with pytest.raises(EffdepthError, match="fourth band"):
        read_own(arrays(np.dstack([colour, BYTES])))
    opaque, _ = read_own(arrays(np.dstack([colour, np.full_like(BYTES, 255)])))
    assert (opaque.train_images[0] == colour.transpose(2, 0, 1)).all()


def test_a_tiffs_fourth_band_is_transparency_only_if_it_says_so():
    put("a", "b", values=np.dstack([BYTES] * 4), ending="tif")
    assert read_own(Path("d"))[0].train_images.min() > 150  # on white
    Image.fromarray(np.dstack([BYTES] * 4)).convert("RGBX").save("d/a/infrared.tif")
    with pytest.raises(EffdepthError, match=r"infrared\.tif in d has a band beyond"):
        read_own(Path("d"))


def test_a_folder_with_a_dot_is_a_class_or_a_tools_or_refused():
    put("a", "b", ".5mg", ".ipynb_checkpoints", "a/.old")
    account = read_with_account(Path("d"))[2]
    assert "3 classes (.5mg 2, a 2, b 2)" in account
    assert "left out: 3 images in hidden folders" in account
    with pytest.raises(EffdepthError, match=r"The folder \.net .* Rename it"):
        read_own(put(".net"))


def test_no_ending_makes_a_class_vanish():
    put("a", "b"), put("c", ending="jpe"), put("e", ending="pnm")
    assert read_own(Path("d"))[0].classes == 4
    Path("d/f").mkdir()
    Path("d/f/1.orf").touch()
    with pytest.raises(EffdepthError, match="The class folder f "):
        read_own(Path("d"))


@pytest.mark.parametrize(
    ("folders", "said"),
    [
        (
            ["val/images", "test/images"],
            "a fifth of each class; left out: 3 images in test/images and 3 images in val/images",
        ),
        (["test/unknown", "val/cat", "val/dog"], "6 test images, from val; left out: 3 images in test/unknown"),
        (["test/Cat", "test/dog", "test/unknown"], "6 test images, from test; left out: 3 images in test/unknown"),
    ],
)
def test_a_test_folder_without_a_twin_is_no_class(folders, said):
    sets("train")
    images, _, account = read_with_account(put(*folders))
    assert (images.classes, account[-len(said) :]) == (2, said)


def test_a_misspelt_test_class_is_refused():
    sets("train")
    with pytest.raises(EffdepthError, match="test/dogs has no twin"):
        read_own(put("test/cat", "test/dogs"))


def test_a_huge_array_is_refused_by_its_header():
    with zipfile.ZipFile("d.npz", "w") as archive, archive.open("x.npy", "w") as file:
        np.lib.format.write_array_header_1_0(file, {"descr": "u1", "fortran_order": False, "shape": (1, 9000, 9000)})
    with pytest.raises(EffdepthError, match="limit of 64,000,000 pixels"):
        read_own(Path("d.npz"))


def test_only_their_owner_can_read_cached_images(monkeypatch):
    monkeypatch.setenv("EFFDEPTH_CACHE", "cache")
    read_own(arrays(BYTES))
    assert {path.stat().st_mode & 0o077 for path in Path("cache").rglob("*")} == {0}


def test_the_csv_of_runs_holds_no_formula(effdepth):
    arrays(BYTES).rename("=1+1.npz")
    assert ",'=1+1.npz," in effdepth("runs", "fig1", "--profile", "quick", "--csv", "-p", "dataset", "=1+1.npz")[1]
