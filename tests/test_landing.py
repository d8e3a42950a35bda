"""Landing new runs, and the prose that is checked against the records."""

from dataclasses import replace
from pathlib import Path

import land
import nbformat
import numpy as np
import pytest
from helpers import made_up, spec

from effdepth.experiments.catalogue import NOTEBOOKS
from effdepth.experiments.profiles import Profile
from effdepth.notebook.article import REPLAY_VARIABLE
from effdepth.store.archive import export_runs
from effdepth.store.checkpoint import Checkpoint, Progress, Weights
from effdepth.store.runs import Store


def test_records_and_witnesses_ship_and_nothing_else_does():
    host, package = Store(Path("host"), None), Store(Path("package"), None)
    trained, search, shipped = spec(), spec(allowed_errors=0), spec(seed=1)
    package.add(first := made_up(shipped, test_error=0.2))
    for run in (trained, search, shipped):
        host.keep(Weights(Progress(spec=run), {"weight": np.ones(1)}))
        host.add(made_up(run))
    host.save(Checkpoint(Progress(spec=spec(seed=2)), {"weight": np.ones(1)}))
    export_runs(host, Path("runs.zip"), checkpoints=True)
    land.adopt([Path("runs.zip")], Path("scratch"), package)
    assert {each.key: each.digest for each in package.records()} == {
        each.key: each.digest for each in (made_up(trained), made_up(search), first)
    }
    assert (package.kept_keys(), package.checkpointed_keys()) == ({search.key}, set())


def prose_of(notebook_id, change, monkeypatch):
    """The findings that stand and those that don't, once `change` has been made to the profile's settings."""
    parameters = Profile.parameters

    def changed(profile, notebook):
        own = parameters(profile, notebook)
        is_meant = (profile.name, notebook.id) == ("cpu", notebook_id)
        return replace(own, settings=change(own.settings)) if is_meant else own

    monkeypatch.setattr(Profile, "parameters", changed)
    monkeypatch.setenv(REPLAY_VARIABLE, "")  # which spares the pictures
    names = {}
    for cell in nbformat.read(NOTEBOOKS[notebook_id].source, 4).cells:
        if cell.cell_type == "code" and "figure = plots." not in cell.source:
            exec(cell.source.replace("profile = None", "profile = 'cpu'"), names)
    return [names["article"]._about[kind] for kind in ("findings", "contradicted")]


@pytest.mark.parametrize("notebook_id", ["fig13", "witnesses"])
def test_prose_finds_its_rows_in_any_order(notebook_id, monkeypatch):
    findings, contradicted = prose_of(notebook_id, lambda settings: settings[::-1], monkeypatch)
    assert (len(findings) > 1, contradicted) == (True, [])


def test_every_contradicted_text_is_listed_and_the_notebook_ends(monkeypatch):
    findings, contradicted = prose_of("fig13", lambda _: [{"depths": (3,)}], monkeypatch)
    assert (findings, len(contradicted)) == ([], 2)


def test_the_shipped_prose_is_borne_out():
    assert land.contradicted_prose() == []
