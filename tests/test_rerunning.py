"""A notebook with other parameters, beside copies of itself, and with a further measured value."""

import shutil
from pathlib import Path

import nbformat
import pytest
from helpers import ROOT, executed_here, made_up, spec

from effdepth import EffdepthError
from effdepth.experiments import catalogue, frames, listing
from effdepth.experiments.catalogue import NOTEBOOKS
from effdepth.experiments.profiles import Profile
from effdepth.notebook import plots
from effdepth.notebook.article import REPLAY_VARIABLE, picture
from effdepth.store.record import Measurement, are_alike
from effdepth.store.runs import Store

CPU = Profile.find("cpu")


@pytest.fixture(autouse=True)
def without_pictures(monkeypatch):
    monkeypatch.setenv(REPLAY_VARIABLE, "")


@pytest.mark.parametrize("notebook", CPU.notebooks(), ids=lambda each: each.id)
def test_every_notebook_takes_a_single_value_of_everything(notebook):
    first = CPU.values(notebook)[0]
    single = {name: first[name][:1] for name in ("depths", "noise_levels", "guesses") if name in first}
    single |= {name: 1 for name in ("seeds", "splits", "corruptions") if name in first}
    if notebook.id == "delta2":  # which compares two levels
        single["guesses"] = first["guesses"][:2]
    about = executed_here(notebook.id, settings=[first | single])["article"]._about
    assert len(about["parameters"]) == 1
    assert about["tables"]


def test_executions_with_other_parameters_keep_their_own_files():
    tables = {}
    for depths in (None, [3], [3, 5]):
        executed_here("fig10", depths=depths)
        (path,) = set(Path("out/figures").glob("*/fig10_runs.csv")) - tables.keys()
        tables[path] = path.read_text()
    assert all(path.read_text() == text for path, text in tables.items())
    assert next(iter(tables)).parent.name == "cpu"


@pytest.mark.parametrize(("seeds", "explained"), [(1, False), (3, True)])
def test_a_caption_explains_the_bands_of_seeds_and_no_other_shading(seeds, explained):
    article = executed_here("fig10", depths=[3], seeds=seeds)["article"]
    own, (ax,) = plots.panels(1, 1, 3, 3)
    ax.fill_between([0, 1], [1, 2])
    article.figure(own, "An area.", name="own")
    captions = article._about["figures"]
    assert ("bands show their range" in captions["fig10_final"]) == explained
    assert "bands" not in captions["fig10_own"]


def test_a_study_states_the_rate_that_it_used(capsys, monkeypatch):
    monkeypatch.setattr("effdepth.notebook.article.display", lambda shown, **_: print(shown.data))
    values = {"dataset": "mnist-sample", "train_size": 100, "width": 4, "depths": [1], "epochs": 1, "seeds": 1}
    executed_here("what_changes_the_depth", **values, warmup=0, weight_decay=0, optimizer="sgd", learning_rate=0.03)
    assert "The learning rate starts at 0.03 for sgd." in capsys.readouterr().out


def test_a_picture_has_its_text_in_a_form_that_any_ipython_takes():
    assert picture(b"", "a text").metadata == {"alt": "a text"}


def test_neither_a_copy_nor_a_broken_file_displaces_a_notebook(monkeypatch, capsys):
    shutil.copytree(ROOT / "parameters", "parameters")
    Path("notebooks").mkdir()
    for name in (NOTEBOOKS["fig13"].name, "fig13", "fig13_mine", "fig13_mlp_fashion_ncc-Copy1"):
        shutil.copy(NOTEBOOKS["fig13"].source, f"notebooks/{name}.ipynb")
    for name, text in {"Untitled": "", "list": "[]", "plain": "{}"}.items():
        Path(f"notebooks/{name}.ipynb").write_text(text)
    nbformat.write(nbformat.v4.new_notebook(metadata={"effdepth": {"id": "mine"}}), "notebooks/mine.ipynb")
    monkeypatch.setattr(catalogue, "BUNDLED", Path())
    assert [each.name for each in catalogue._find_all().values()] == [NOTEBOOKS["fig13"].name]
    assert capsys.readouterr().err.startswith("mine.ipynb is left out")


@pytest.mark.parametrize("asked", [[], ["fig1", "--answers", "--profile", "quick"]])
def test_a_verification_of_nothing_does_not_pass(effdepth, asked):
    status, printed, _ = effdepth("verify", *asked)
    assert (status, "Checked 0 executed notebooks" in printed) == (1, True)
    assert "the paper's" not in printed.splitlines()[-3]


def test_an_attempt_by_sgd_leads_to_the_witness_of_its_trial(effdepth):
    bound = CPU.experiment(NOTEBOOKS["table2"], Store(Path("nowhere")))
    trial = bound.witnessed.query("protocol").iloc[0]
    assert all(bound.store.find(key).is_witness for key in bound.witnessed["witness"].dropna())
    with pytest.raises(EffdepthError, match=r"an attempt by SGD.*--key \w{20}"):
        effdepth("verify", "--witnesses", "--key", trial["attempt_keys"])


def test_a_further_measured_value_reaches_the_frames_and_leaves_earlier_runs_alike(monkeypatch):
    class Extended(Measurement):
        sharpness: float | None = None

    earlier = made_up(spec())
    later = earlier.model_copy(update={"history": [Extended(**dict(earlier.history[0]), sharpness=2.5)]})
    monkeypatch.setattr(frames, "Measurement", Extended)
    (store := Store(Path("store"), None))._known[later.key] = later
    runs = listing._listing([frames.run_row(later.spec, later)], "fits")
    assert runs["sharpness"].tolist() == frames.layer_frame(runs, store)["sharpness"].unique().tolist() == [2.5]
    assert are_alike(earlier.history, later.history)
    assert not are_alike(earlier.history, made_up(spec(), test_error=0.3).history)
