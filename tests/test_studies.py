"""A study of one's own: other optimisers and networks, a grid, reading its runs, and sending its result."""

import hashlib
import json
import math
import pickle
import shutil
import subprocess
import sys
import zipfile
from pathlib import Path
from unittest.mock import MagicMock

import nbformat
import numpy as np
import pytest
import torch
from helpers import MODULE, TINY, command, made_up, pairs, play, spec

import effdepth as package
from effdepth import EffdepthError
from effdepth.cli.request import Request
from effdepth.data.standard import read_sample
from effdepth.engine import tasks
from effdepth.engine.training.fast.batched import BatchedTrainer
from effdepth.engine.training.group import Group
from effdepth.engine.training.inputs import DeviceData
from effdepth.engine.training.plain import PlainTrainer, initial_network, initial_state
from effdepth.experiments.catalogue import NOTEBOOKS
from effdepth.experiments.parameters.sets import ParameterSet
from effdepth.experiments.profiles import Profile
from effdepth.models import own
from effdepth.spec import at_any_depth, network_name
from effdepth.store.checkpoint import Checkpoint
from effdepth.store.runs import Store

DATA = DeviceData(read_sample(), torch.device("cpu"))
WAYS = [{"optimizer": "adam"}, {"optimizer": "adamw", "momentum": 0.5}, {"momentum": 0}, {"warmup": 2}]


@pytest.mark.parametrize("way", WAYS[:3])
def test_the_fast_trainer_steps_as_torchs_optimisers_do(way):
    run, x, y = (
        spec(architecture="conv", weight_decay=0.1, **way),
        torch.randn(1, 8, 1, 32, 32).double(),
        torch.arange(8)[None],
    )
    trainers = [
        kind(run, [initial_state(initial_network(run, 1, 10).double(), run.optimizer)])
        for kind in (PlainTrainer, BatchedTrainer)
    ]
    plain, fast = (torch.cat([each.step(x, y, 0.01) for _ in range(4)]) for each in trainers)
    assert plain[-1] < plain[0]
    torch.testing.assert_close(fast, plain)


def resumed_and_whole(run, trainer):
    outcome = run
    while outcome is run or isinstance(outcome, Checkpoint):
        (outcome,) = Group([outcome], DATA, trainer).advance(0)
        outcome = type(outcome).from_bytes(outcome.to_bytes(), "here")
    return outcome.digest, Group([run], DATA, trainer).advance()[0].digest


@pytest.mark.parametrize("trainer", ["plain", "batched"])
@pytest.mark.parametrize("way", WAYS)
def test_each_way_resumes_bit_for_bit_and_changes_the_training(way, trainer):
    usual = spec(learning_rate=0.01, epochs=3)
    resumed, whole = resumed_and_whole(usual.but(**way), trainer)
    assert resumed == whole != Group([usual], DATA, trainer).advance()[0].digest


def test_warm_up_rises_with_each_step():
    run = spec(warmup=2, train_size=64)
    assert [run.rate(epoch, step) for epoch in range(3) for step in range(2)] == pytest.approx(
        [0.025, 0.05, 0.075, 0.1, 0.01, 0.01]
    )


def test_an_own_network_with_dropout_resumes_bit_for_bit_and_an_edit_changes_its_key():
    Path("mine.py").write_text(MODULE)
    run = spec(architecture=own.pinned("mine:build"))
    with pytest.raises(EffdepthError, match="never run unasked"):
        Group([run], DATA)
    own.admit(own.source_of(run.architecture))
    assert len(set(resumed_and_whole(run, "batched"))) == 1
    Path("mine.py").write_text(MODULE.replace("Tanh", "GELU"))
    assert spec(architecture=own.pinned("mine:build")).key != run.key


def test_a_grid_makes_each_combination_and_a_later_value_overrides_it():
    def asked(*more):
        grid = ("grid", "{weight_decay: [0, 5e-4], optimizer: [sgd, adam]}")
        Path("grid.yaml").write_text(": ".join(grid))
        experiment = Request(["fig1"], files=[Path("grid.yaml")], pairs=more).experiments()["fig01"]
        return [
            (each.values.weight_decay, each.values.optimizer, each.values.learning_rate) for each in experiment.settings
        ]

    assert asked() == [(0, "sgd", 0.1), (0, "adam", 0.001), (5e-4, "sgd", 0.1), (5e-4, "adam", 0.001)]
    assert asked(("weight_decay", "1")) == [(1, "sgd", 0.1), (1, "adam", 0.001)]
    with pytest.raises(EffdepthError, match="10,000 settings, and the limit is 256"):
        asked(("grid", str({"epochs": list(range(1, 101)), "width": list(range(1, 101))})))


@pytest.fixture(scope="module")
def study(tmp_path_factory):
    """Its folder, with private data and a network of its own, and the arguments that name it."""
    folder, sample = tmp_path_factory.mktemp("study"), read_sample()
    (folder / "mine.py").write_text(MODULE)
    np.savez(folder / "private.npz", x=sample.train_images[::50], y=sample.train_labels[::50])
    asked = ["what_changes_the_depth", "--profile", TINY, *pairs(architecture="mine:build", dataset="private.npz")]
    for line in (["run", *asked, "--jobs", 1, "--keep-weights"], ["export", "result.zip", *asked]):
        finished = command(*line, cwd=folder)
        assert finished.returncode == 0, finished.stderr
    (folder / "imported").unlink()
    return folder


def test_reading_a_study_imports_neither_its_module_nor_torch(study):
    script = """import effdepth, sys
runs = effdepth.runs(store="out/store").query("notebooks == ''")
asked = {"architecture": "mine:build", "dataset": "private.npz"}
layers = effdepth.layers("what_changes_the_depth", sys.argv[1], parameters=asked)
ways = runs.drop_duplicates(["optimizer", "warmup"])
print(len(ways), set(layers["warmup"].tolist()), set(layers["layer"]), "torch" in sys.modules)"""
    assert (
        subprocess.check_output([sys.executable, "-c", script, TINY], cwd=study, text=True) == "4 {0, 2} {1, 2} False\n"
    )
    key = next(study.glob("out/store/weights/*")).stem
    assert "never run unasked" in command("train", "--key", key, "--retrain", cwd=study).stderr
    assert not (study / "imported").exists()


def test_an_own_network_is_loaded_only_by_its_name(study, monkeypatch):
    monkeypatch.setattr(own, "_MODULES", {})
    Path("mine.py").write_text(MODULE)
    key, store = next(study.glob("out/store/weights/*")).stem, study / "out/store"
    with pytest.raises(EffdepthError, match="never run unasked"):
        package.load(key, store=store)
    assert isinstance(package.load(key, store=store, architecture="mine:build").blocks[0][1], torch.nn.Tanh)


def test_a_result_is_verified_and_imported_in_an_empty_folder(study, effdepth):
    finished = command("verify", study / "result.zip")
    assert "Checked 1 executed notebook: no disagreement." in finished.stdout, finished.stderr
    assert (finished.returncode, list(Path().iterdir())) == (0, [])
    assert not [name for name in zipfile.ZipFile(study / "result.zip").namelist() if name.endswith(".npz")]
    assert "mine:build-2-24 on own, seed 0" in effdepth("import", study / "result.zip")[1]


def edited(study, ending, change, mend_the_sum=False):
    with zipfile.ZipFile(study / "result.zip") as old, zipfile.ZipFile("edited.zip", "w") as new:
        parts = {name: old.read(name) for name in old.namelist()}
        name = next(name for name in parts if name.endswith(ending))
        before, parts[name] = parts[name], change(parts[name])
        if mend_the_sum:
            sums = (hashlib.sha256(each).hexdigest().encode() for each in (before, parts[name]))
            parts["result/manifest.json"] = parts["result/manifest.json"].replace(*sums)
        for name, content in parts.items():
            new.writestr(name, content)
    return "edited.zip"


@pytest.mark.parametrize("ending", [".json", ".safetensors", ".ipynb", ".yaml", ".csv", ".png", ".pdf", ".txt"])
def test_any_edited_part_fails(study, effdepth, ending):
    with pytest.raises(EffdepthError, match="were edited"):
        effdepth("verify", edited(study, ending, lambda content: content + b" "))


def test_an_edited_table_fails_even_with_its_sum_mended(study):
    finished = command("verify", edited(study, "_depths.csv", lambda text: text.replace(b"adam", b"sgd"), True))
    assert (finished.returncode, "disagrees with the records" in finished.stderr) == (1, True)


def test_a_notebook_that_came_in_the_archive_runs_only_on_request(study):
    code = f"open({str(Path('ran').absolute())!r}, 'w'); study = article".encode()
    file = edited(
        study, "notebooks/what_changes_the_depth.ipynb", lambda text: text.replace(b"study = article", code), True
    )
    assert ("--run-code" in command("verify", file).stderr, Path("ran").exists()) == (True, False)
    assert ("other text in cell" in command("verify", file, "--run-code").stderr, Path("ran").exists()) == (True, True)


@pytest.mark.parametrize("architecture", ["conv", "mine:tower", "my-2-nets.py:tower@0a1b"])
def test_a_network_and_a_search_of_its_family_get_one_name(architecture):
    assert at_any_depth(network_name(architecture, 10, 50)) == network_name(architecture, "L", 50)


def test_the_key_covers_the_users_own_modules_and_a_worker_needs_no_file():
    Path("lib/parts").mkdir(parents=True)
    Path("lib/parts/__init__.py").write_text("from .inner import Activation")
    Path("lib/parts/unused.py").touch()
    Path("mine.py").write_text(
        MODULE.replace("    sizes =", "    import lib.parts\n    sizes =").replace("nn.Tanh", "lib.parts.Activation")
    )
    sources = {}
    for name in ("Tanh", "GELU"):
        Path("lib/parts/inner.py").write_text(f"from torch.nn import {name} as Activation")
        sources[name] = pickle.loads(pickle.dumps(own.source_of("mine:build")))
    assert list(sources["Tanh"].files) == ["mine", "lib.parts", "lib.parts.inner"]
    shutil.rmtree("lib")
    for name, source in sources.items():
        own.admit(source)
        assert (
            type(initial_network(spec(architecture=f"mine:build@{source.digest}"), 1, 10).blocks[0][1]).__name__ == name
        )


def test_a_network_in_one_file_keeps_its_key_and_an_earlier_pin_still_loads():
    Path("mine.py").write_text(MODULE)
    assert own.pinned("mine:build") == f"mine:build@{hashlib.sha256(MODULE.encode()).hexdigest()[:16]}"
    Path("helper.py").touch()
    Path("mine.py").write_text(code := f"import helper\n{MODULE}")
    earlier = hashlib.sha256(code.encode()).hexdigest()[:16]
    assert own.source_of(f"mine:build@{earlier}").digest == earlier != own.source_of("mine:build").digest


ORDINARY = """from torch import nn
class Flat(nn.Module):
    def forward(self, x):
        return x.view(len(x), -1)
def build(depth, width, in_channels):
    stem = nn.Sequential(nn.Conv2d(in_channels, 4, 4, 4), Flat())
    return stem, [nn.Sequential(nn.LazyLinear(width), nn.LazyBatchNorm1d(), nn.ReLU()) for _ in range(depth)], width
"""


def trained_from(code):
    Path("mine.py").write_text(code)
    tasks.receive("source", own.source_of("mine:build"))
    tasks.receive(spec().fingerprint, read_sample())
    return tasks.advance("cpu", [spec(architecture=own.pinned("mine:build"), epochs=2)], "graph", math.inf)[0]


def test_views_and_lazy_layers_train_the_same_each_time():
    first, second = trained_from(ORDINARY), trained_from(ORDINARY)
    assert (first.digest, first.history[-1].loss < 2) == (second.digest, True)


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("], width", "], 7", "gets 7 features, but its last block gives 16"),
        ("len(x), -1", "len(x), 5", "fails in line 4 of mine.py.*RuntimeError"),
        ("Conv2d(in_channels", "Conv2d(3", "fails, on images of 32×32.*channels"),
        ("return stem,", "return stem,,", "can't be imported"),
    ],
)
def test_a_fault_in_an_own_network_is_named(old, new, message):
    with pytest.raises(EffdepthError, match=message):
        trained_from(ORDINARY.replace(old, new))


def study_of(grid, outcome):
    """The names that the study's own cells leave behind, on made-up records."""
    asked = ParameterSet.of({"grid": {"optimizer": ["sgd"], "warmup": [0]} | grid}, "the test")
    notebook = NOTEBOOKS["what_changes_the_depth"]
    experiment = play(Profile.find(str(TINY)).experiment(notebook, Store(Path("store"), None), [asked]), outcome)
    names, cells = {"article": MagicMock(experiment=lambda: experiment)}, nbformat.read(notebook.source, 4).cells
    for cell in cells[2:]:
        exec(cell.source.partition("article = ")[0] if cell.cell_type == "code" else "", names)
    return names


def test_the_study_credits_a_change_to_what_was_varied():
    found = study_of({"learning_rate": [0.01, 0.1]}, lambda run: made_up(run, 2 if run.learning_rate < 0.1 else 1))
    assert found["changes"][["added", "from", "to", "pairs", "mean"]].to_numpy().tolist() == [
        ["learning_rate", "0.01", "0.1", 1, -1]
    ]
    assert found["table"]["seeds"].tolist() == [1, 1]


def test_a_dead_seed_is_in_no_mean_of_the_study():
    def outcome(run):
        error = 0.9 if run.seed == 0 else 0.005
        return made_up(run, 2, train_error=error, test_error=error)

    table = study_of({"learning_rate": [0.01, 0.1]}, outcome)["table"]
    assert table[["fitted", "train_error", "test_error"]].to_numpy().tolist() == [[1, 0.005, 0.005]] * 2


def test_the_study_follows_architectures_and_draws_no_depth_for_a_network_that_never_separates():
    grid = {"architecture": ["mlp", "conv"], "depths": [2, 5], "optimizer": ["sgd", "adam"]}
    found = study_of(grid, lambda run: made_up(run, 3 if run.depth == 5 else None))
    assert found["varied"] == ["optimizer", "architecture", "depth"]
    assert set(zip(found["shown"]["depth"], found["shown"]["place"], strict=True)) == {(2, 6), (5, 3)}


@pytest.mark.parametrize(
    ("left_out", "added", "message"),
    [
        ("executed", {}, "lacks its executed notebook"),
        ("runs/", {}, "lacks the record"),
        ("\0", {"result/figures/tiny/more.csv": b"1"}, "none of its notebooks made"),
        ("\0", {"result/figures/tiny/what_changes_the_depth.csv": b"1"}, "none of its notebooks made"),
    ],
)
def test_a_result_must_be_whole_even_with_its_sums_made_anew(study, effdepth, left_out, added, message):
    with zipfile.ZipFile(study / "result.zip") as old, zipfile.ZipFile("edited.zip", "w") as new:
        parts = {name: old.read(name) for name in old.namelist() if left_out not in name} | added
        manifest = json.loads(parts.pop("result/manifest.json"))
        manifest["sha256"] = {name: hashlib.sha256(content).hexdigest() for name, content in parts.items()}
        for name, content in (parts | {"result/manifest.json": json.dumps(manifest)}).items():
            new.writestr(name, content)
    with pytest.raises(EffdepthError, match=message):
        effdepth("verify", "edited.zip")
