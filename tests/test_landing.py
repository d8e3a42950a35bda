"""Landing new runs, and the prose that is checked against the records."""

import re
from dataclasses import replace
from pathlib import Path

import land
import numpy as np
import pytest
from helpers import executed_here, made_up, spec

from effdepth import EffdepthError
from effdepth.experiments.catalogue import NOTEBOOKS
from effdepth.experiments.profiles import Profile
from effdepth.notebook.article import REPLAY_VARIABLE
from effdepth.store.archive import export_runs
from effdepth.store.checkpoint import Checkpoint, Progress, Weights
from effdepth.store.runs import Store


def first_run(profile, notebook_id):
    return Profile.find(profile).experiment(NOTEBOOKS[notebook_id], Store(Path("nowhere"), None)).specs()[0]


def test_wanted_records_and_witnesses_ship_and_nothing_else_does(capsys):
    host, package = Store(Path("host"), None), Store(Path("package"), None)
    trained, search, shipped = first_run("gpu", "fig01"), first_run("paper", "witnesses"), first_run("gpu", "fig18")
    unwanted = [first_run("quick", "fig01"), spec(dataset="own")]
    package.add(first := made_up(shipped, test_error=0.2))
    for run in (trained, search, shipped, *unwanted):
        host.keep(Weights(Progress(spec=run), {"weight": np.ones(1)}))
        host.add(made_up(run))
    host.save(Checkpoint(Progress(spec=spec(seed=2)), {"weight": np.ones(1)}))
    export_runs(host, Path("runs.zip"), checkpoints=True)
    land.adopt([Path("runs.zip")], Path("scratch"), package)
    assert {each.key: each.digest for each in package.records()} == {
        each.key: each.digest for each in (made_up(trained), made_up(search), first)
    }
    assert (package.kept_keys(), package.checkpointed_keys()) == ({search.key}, set())
    assert set(re.findall(r"Left out.*: (\w{20}):", capsys.readouterr().out)) == {each.key for each in unwanted}


def test_a_missing_archive_is_named():
    with pytest.raises(EffdepthError, match=r"There is no file lost\.zip"):
        land.adopt([Path("lost.zip")], Path("scratch"), Store(Path("package"), None))


def test_only_files_that_a_notebook_made_are_removed_and_all_others_are_named(capsys):
    for name in ("made.csv", "stale.csv", "mine.csv"):
        Path(name).touch()
    land.tidy(Path(), {"made.csv", "stale.csv"}, {"made.csv"})
    assert sorted(each.name for each in Path().iterdir()) == ["made.csv", "mine.csv"]
    assert re.findall(r"\w+\.csv", capsys.readouterr().out) == ["mine.csv", "stale.csv"]


def prose_of(notebook_id, change, monkeypatch):
    """The findings that stand and those that don't, once `change` has been made to the profile's settings."""
    parameters = Profile.parameters

    def changed(profile, notebook):
        own = parameters(profile, notebook)
        is_meant = (profile.name, notebook.id) == ("cpu", notebook_id)
        return replace(own, settings=change(own.settings)) if is_meant else own

    monkeypatch.setattr(Profile, "parameters", changed)
    monkeypatch.setenv(REPLAY_VARIABLE, "")  # which spares the pictures
    about = executed_here(notebook_id)["article"]._about
    return about["findings"], about["contradicted"]


@pytest.mark.parametrize("notebook_id", ["fig13", "witnesses"])
def test_prose_finds_its_rows_in_any_order(notebook_id, monkeypatch):
    findings, contradicted = prose_of(notebook_id, lambda settings: settings[::-1], monkeypatch)
    assert (len(findings) > 1, contradicted) == (True, [])


def test_every_contradicted_text_is_listed_and_the_notebook_ends(monkeypatch):
    findings, contradicted = prose_of("fig13", lambda _: [{"depths": (3,)}], monkeypatch)
    assert (findings, len(contradicted)) == ([], 2)


def test_the_shipped_prose_is_borne_out():
    assert land.contradicted_prose() == []
