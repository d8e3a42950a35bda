"""What earlier releases stored still opens, and no key, outcome or grade moves unnoticed."""

import json
from pathlib import Path

import land
import pytest
import torch
from helpers import ROOT, spec

from effdepth import EffdepthError
from effdepth.data.standard import read_sample
from effdepth.engine.training.group import Group
from effdepth.engine.training.inputs import DeviceData
from effdepth.store.archive import import_runs
from effdepth.store.runs import Store

REFERENCE = ROOT / "tests" / "reference"
STORE = Store(Path("nowhere"))


def test_every_released_record_has_its_key_and_digest():
    digests = json.loads((REFERENCE / "digests-374b6ce.json").read_text())
    assert {key: STORE.find(key).digest for key in digests} == digests


def test_each_profile_asks_for_the_same_runs():
    assert land.asked_runs() == json.loads((REFERENCE / "asked.json").read_text())


@pytest.mark.parametrize("release", ["0670afa", "374b6ce"])
def test_a_released_archive_opens_and_its_checkpoint_resumes(release):
    store, run = Store(Path("store"), None), spec(width=2, depth=2)
    added = import_runs(store, REFERENCE / f"runs-{release}.zip")
    assert added == {"new records": [run.but(seed=1).key], "new checkpoints": [run.key]}
    assert store.get(run.but(seed=1)).status == "finished"
    data = DeviceData(read_sample(), torch.device("cpu"))
    (resumed,), (whole,) = (Group([start], data).advance() for start in (store.checkpoint(run.key), run))
    assert resumed.history[-1].loss == pytest.approx(whole.history[-1].loss, rel=0.01)


def test_the_shipped_verdicts_and_answers():
    assert land.verdict_lines() == (REFERENCE / "verdicts.txt").read_text().splitlines()


def test_a_result_that_release_688497b_exported_imports_and_names_the_version_that_repeats_it(effdepth):
    assert "new records: 1" in effdepth("import", REFERENCE / "result-688497b.zip")[1]
    with pytest.raises(EffdepthError, match=r"sums and the runs .* are in order.*effdepth 0\.2\.0"):
        effdepth("verify", REFERENCE / "result-688497b.zip")
