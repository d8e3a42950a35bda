"""From a number to its runs, to training one again, and to its weights."""

import io
import json
import os
import shutil
import zipfile
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from helpers import ROOT, command, made_up, pairs, spec

import effdepth as package
from effdepth import EffdepthError
from effdepth.engine import train
from effdepth.experiments.parameters.sets import ParameterSet
from effdepth.experiments.profiles import Profile
from effdepth.notebook.scraps import Executed
from effdepth.store.checkpoint import Checkpoint, Progress
from effdepth.store.runs import Store

BRIEF = [*pairs(width=8, epochs=2, train_size=200, seeds=1, retries=0), "--jobs", 1]
SMALL = [*BRIEF, *pairs(depths=2)]


def store():
    return Store(Path("out/store"))


def test_the_runs_behind_a_table(effdepth):
    table = pd.read_csv(io.StringIO(effdepth("runs", "fig13", "--csv")[1]))
    assert table["key"].tolist() == package.runs("fig13")["key"].tolist()
    record = store().find(table["key"][2])
    expected = [record.spec.network, record.history[-1].test_error, "paper"]
    assert table.loc[2, ["network", "test_error", "grade"]].tolist() == expected
    assert package.runs()["key"].is_unique


def test_no_run_has_two_descriptions():
    """In the executed notebooks, in the frames from which they are made, and in `effdepth.runs`."""
    profile, tables = Profile.find("cpu"), [package.runs()]
    for notebook in profile.notebooks():
        experiment = profile.experiment(notebook, store())
        tables += [Executed.read(ROOT / "notebooks/executed/cpu" / notebook.source.name).frame("runs")]
        tables += [getattr(experiment, name) for name in ("runs", "searches") if hasattr(experiment, name)]
    rows = pd.concat(tables).astype({"effective_depth": "Float64"})
    assert rows.groupby("key")[["data", "network", "status", "grade"]].nunique().max(axis=None) == 1
    assert rows.groupby(["key", "epsilon"])["effective_depth"].nunique(dropna=False).max() == 1
    assert rows.query("status == 'fits'")["train_error"].max() <= 0.01


def test_a_rival_method_is_not_described_as_one_of_our_networks():
    (row,) = package.runs().query("network == 'zhou'").itertuples()
    assert pd.isna([row.architecture, row.depth, row.optimizer]).all()


def test_a_run_that_is_read_at_two_tolerances_is_listed_at_both():
    table = package.runs("fig11", parameters={"depths": 8, "grid": {"epsilon": [0.005, 0.05]}})
    assert (table["key"].nunique(), table["epsilon"].tolist()) == (1, [0.005, 0.05])
    assert table["effective_depth"][0] > table["effective_depth"][1]


@pytest.mark.parametrize("architecture", ["mlp", "conv"])
def test_kept_weights_give_the_records_values(effdepth, architecture):
    effdepth("train", "fig1", *SMALL, *pairs(architecture=architecture, noise_levels=0.3), "--keep-weights")
    (record,) = store().records()
    found = package.probe(package.load(record.key), *package.load_data(record.key))
    for name, values in record.history[-1].layers:
        assert found[name].tolist() == pytest.approx(values, rel=1e-4)


def test_one_run_again_by_its_key(effdepth):
    effdepth("train", "fig1", *SMALL)
    (record,) = store().records()
    with pytest.raises(EffdepthError, match="were not kept") as error:
        package.load(record.key)
    _, printed, _ = effdepth(*str(error.value).partition("with: effdepth ")[2].split(), "--jobs", 1)
    assert printed.split()[-1] == "yes"  # identical
    assert [again.digest for again in store().replicates()] == [record.digest]
    assert len(package.load(record.key).blocks) == 2
    with pytest.raises(EffdepthError, match="No run has the key"):
        effdepth("train", "--key", "0123")


def test_an_interrupted_retraining_goes_on(effdepth, monkeypatch):
    asked = ["train", "fig1", *BRIEF, "-p", "depths", "1,2"]
    effdepth(*asked)

    def one_run(demands, *_):
        demands[0].store.add(made_up(demands[0].missing()[0]))
        raise KeyboardInterrupt

    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr(train, "dispatch", one_run)
        effdepth(*asked, "--retrain")
    assert "Trained 1 run." in effdepth(*asked, "--retrain")[1]
    assert "Trained 2 runs." in effdepth(*asked, "--retrain")[1]


def test_a_changed_checkpoint_is_noticed():
    progress, tensors = Progress(spec=spec(), epochs_done=1), {"weight": np.ones(4, np.float32)}
    content = Checkpoint(progress, tensors).to_bytes()
    for changed in (
        content[:-1] + b"\0",
        content.replace(b'epochs_done\\":1', b'epochs_done\\":2'),
        content.replace(b"sha256", b"sha255"),
    ):
        with pytest.raises(EffdepthError, match="damaged"):
            Checkpoint.from_bytes(changed, "here")
    with pytest.raises(EffdepthError, match="Upgrade"):
        Checkpoint.from_bytes(content.replace(b'"format":"2"', b'"format":"3"'), "here")


def test_an_archive_that_unpacks_to_too_much(effdepth):
    with zipfile.ZipFile("runs.zip", "w", zipfile.ZIP_DEFLATED, compresslevel=1) as archive:
        archive.writestr("runs/ab.json", bytes(65 * 2**20))
    with pytest.raises(EffdepthError, match="the limit for it is 64 MiB"):
        effdepth("import", "runs.zip")


@pytest.mark.parametrize(("method", "flags"), [(zipfile.ZIP_BZIP2, 0), (zipfile.ZIP_LZMA, 0), (zipfile.ZIP_STORED, 1)])
def test_an_archive_that_is_packed_otherwise_or_encrypted_is_not_unpacked(effdepth, method, flags):
    with zipfile.ZipFile("runs.zip", "w", method) as archive:
        archive.writestr("runs/ab.json", "{}")
        archive.infolist()[0].flag_bits |= flags
    shutil.copy("runs.zip", "arrays.npz")
    for line in (
        ["import", "runs.zip"],
        *(["plan", "fig1", "-p", "dataset", name] for name in ("runs.zip", "arrays.npz")),
    ):
        with pytest.raises(EffdepthError, match="is encrypted, or packed in a way"):
            effdepth(*line)


@pytest.mark.parametrize(
    ("values", "message"),
    [
        ({"width": 8192, "depths": 200}, "weights, and the limit"),
        ({"seeds": 1_000_000}, "runs, and the limit"),
        ({"epochs": "100%"}, "whole number"),
        ({"milestones": "50%,200%"}, "whole epochs"),
        ({"milestones": "0.5,1.0"}, "first epoch or the end"),
        ({"settings": "[" * 5000}, "nested too deeply"),
        ({"settings": "[&a [" + "1," * 500 + "], [" + "*a," * 500 + "]]"}, "aliases"),
    ],
)
def test_limits_of_parameters(effdepth, values, message):
    with pytest.raises(EffdepthError, match=message):
        effdepth("plan", "fig1", *pairs(**values))


def test_a_milestone_at_the_end_is_never_reached():
    assert ParameterSet.of({"milestones": "50%, 100%"}, "here").values == {"milestones": (0.5,)}


def test_answers_are_printed_even_where_the_output_is_cp1252():
    finished = command("verify", "delta2", "--answers", env=os.environ | {"PYTHONIOENCODING": "cp1252"})
    assert "delta2-small: δ² is negligible" in finished.stdout


def test_answers_as_json(effdepth):
    found = {each["claim"]: each for each in json.loads(effdepth("verify", "fig13", "--answers", "--json")[1])}
    answer = found["layers-agree"]
    assert "(paper; " in answer["evidence"]
    assert (answer["answer"], answer["grade"]) == ("holds", "shortened")  # the lower of its two verdicts' grades
