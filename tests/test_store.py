"""Keys, records, the store, and moving runs between stores."""

import errno
import json
import os
import zipfile
from pathlib import Path

import numpy as np
import pytest
from helpers import ROOT, made_up, settings, spec

from effdepth import EffdepthError
from effdepth.experiments.sweep import Sweep
from effdepth.files import write_together
from effdepth.spec import Spec
from effdepth.store.archive import export_runs, import_runs
from effdepth.store.checkpoint import Checkpoint, Progress, Weights
from effdepth.store.record import Ending, Record
from effdepth.store.runs import Replicates, Store, record_path


@pytest.fixture
def store():
    return Store(Path("store"), packaged=None)


def keys(store, **changes):
    return [run.key for run in Sweep([settings(**changes)], store).specs()]


def checkpoint(run):
    return Checkpoint(Progress(spec=run, epochs_done=1), {"w": np.arange(3, dtype=np.float32)})


def test_known_keys(store):
    """If this fails, recorded runs would no longer be found."""
    assert spec().key == "5ceb97c60049c62bb202"
    assert keys(store, dataset="cifar10", architecture="conv", width=400, depths=[3]) == ["7d114fbb16f353a95d05"]


def test_what_is_in_a_key_and_what_is_not(store):
    usual = keys(store)
    same = [{"epsilon": 0.1}, {"device": "cuda"}, {"milestones": [0.12, 0.24, 0.32]}, {"measure_on": "augmented"}]
    assert all(keys(store, **change) == usual for change in same)
    others = [{"precision": "bfloat16"}, {"measure_every": 10}, {"recipe": "code"}, {"dataset": "mnist"}]
    assert all(keys(store, **change) != usual for change in others)
    assert keys(store, seeds=3)[:1] == usual


def test_every_packaged_record_opens_whole():
    packaged = ROOT / "figures" / "data"
    records = list(Store(packaged, packaged=None).records())
    assert records
    for record in records:
        assert json.loads(record.to_bytes()) == json.loads(record_path(packaged / "runs", record.key).read_bytes())


def test_a_packaged_record_is_never_hidden(store):
    Store(Path("shipped"), None).add(shipped := made_up(spec(), test_error=0.1))
    store.add(own := made_up(spec(), test_error=0.2))
    layered = Store(store.root, Path("shipped/runs"))
    again = Replicates(layered)
    assert again.get(spec()) is None
    again.add(replicate := made_up(spec(), test_error=0.3))
    assert (layered.get(spec()), layered.replicates(spec().key)) == (shipped, [replicate, own])


@pytest.mark.parametrize(
    ("damage", "message"),
    [
        (lambda text: text[:100], "damaged: it is not the JSON"),
        (lambda text: "[]", "damaged"),
        (lambda text: text.replace('"width":16', '"width":17'), "damaged: its key"),
        (lambda text: text.replace('"test_error":0.1', '"test_error":7'), "damaged: history.0.test_error"),
        (lambda text: text.replace('"format":2', '"format":3'), "has format 3.*Upgrade"),
    ],
)
def test_a_bad_record_is_named_and_costs_no_other(store, damage, message):
    store.add(made_up(spec()))
    store.add(other := made_up(spec(seed=1)))
    path = record_path(store.root / "runs", spec().key)
    path.write_text(damage(path.read_text()))
    with pytest.raises(EffdepthError, match=f"{spec().key}.*{message}"):
        Store(store.root, None).get(spec())
    assert Store(store.root, None).get(spec(seed=1)) == other


def test_a_full_disk_loses_nothing(store, monkeypatch):
    def full(_):
        raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))

    store.save(checkpoint(spec()))
    before = sorted(path for path in store.root.rglob("*") if path.is_file())
    monkeypatch.setattr(os, "fsync", full)
    with pytest.raises(EffdepthError, match="No space left"):
        store.add(made_up(spec()))
    assert sorted(path for path in store.root.rglob("*") if path.is_file()) == before
    assert store.get(spec()) is None


def test_a_run_is_claimed_once(store):
    claim = store.lock("abcd")
    assert Store(store.root).lock("abcd") is None
    claim.release()
    assert store.lock("abcd")


def test_export_and_import_never_overwrite(store):
    for seed in range(3):
        store.add(made_up(spec(seed=seed)))
    store.save(checkpoint(spec(seed=9)))
    assert export_runs(store, Path("plain.zip")) == {"records": 3}
    assert export_runs(store, Path("runs.zip"), checkpoints=True) == {"records": 3, "checkpoints": 1}
    with pytest.raises(EffdepthError, match="exists already"):
        export_runs(store, Path("runs.zip"))
    home = Store(Path("home"), None)
    home.add(made_up(spec(seed=0)))
    home.add(mine := made_up(spec(seed=1), test_error=0.5))
    seeds = {"already here": 0, "kept as replicates": 1, "new records": 2, "new checkpoints": 9}
    assert import_runs(home, Path("runs.zip")) == {what: [spec(seed=seed).key] for what, seed in seeds.items()}
    assert {what: len(keys) for what, keys in import_runs(home, Path("runs.zip")).items()} == {"already here": 4}
    assert Store(home.root, None).get(spec(seed=1)) == mine
    assert list(home.checkpoint(spec(seed=9).key).tensors["w"]) == [0, 1, 2]


@pytest.mark.parametrize("name", ["runs/ab.json", "../outside.json", "checkpoints/ab.safetensors"])
def test_import_checks_everything_before_it_adds_anything(store, name):
    with zipfile.ZipFile("runs.zip", "w") as archive:
        archive.writestr(f"runs/{spec().key}.json", made_up(spec()).to_bytes())
        archive.writestr(name, "{}")
    with pytest.raises(EffdepthError, match=name):
        import_runs(store, Path("runs.zip"))
    assert not store.root.exists()


def test_a_new_field_changes_no_key_digest_or_file():
    class LaterSpec(Spec):
        dropout: float = 0

    class LaterEnding(Ending):
        sharpness: float | None = None

    class LaterRecord(Record):
        spec: LaterSpec
        ending: LaterEnding | None

    path = record_path(ROOT / "figures" / "data" / "runs", "cfc61566016de5d6a4ba")
    later = LaterRecord.from_bytes(path.read_bytes(), "")
    assert (later.spec.key, later.digest, later.to_bytes()) == (path.stem, "b695b1dfda1d", path.read_bytes())
    assert later.spec.model_copy(update={"dropout": 0.1}).model_dump()["dropout"] == 0.1


def test_import_takes_a_checkpoint_that_is_further_on_and_no_other(store):
    host = Store(Path("host"), None)
    for epoch in (1, 3, 2):
        host.save(Checkpoint(Progress(spec=spec(), epochs_done=epoch), {"w": np.zeros(3, np.float32)}))
        export_runs(host, Path(f"{epoch}.zip"), checkpoints=True)
        import_runs(store, Path(f"{epoch}.zip"))
    assert store.checkpoint(spec().key).progress.epochs_done == 3


def weights_of(record):
    return Weights(Progress(spec=record.spec, history=record.history), {"w": np.zeros(3, np.float32)})


def test_the_records_own_weights_replace_others_stay_and_are_exported(store):
    record, other = made_up(spec()), made_up(spec(), test_error=0.2)
    store.add(record)
    assert [Replicates(store).keep(weights_of(each)) for each in (other, record, other)] == [True, True, False]
    export_runs(store, Path("runs.zip"))
    import_runs(home := Store(Path("home"), None), Path("runs.zip"))
    assert home.weights(record.key).are_those_of(record)


def test_files_that_belong_together_are_all_replaced_or_none():
    write_together({Path("a"): b"old"})
    with pytest.raises(EffdepthError, match="Nothing saved earlier was changed"):
        write_together({Path("a"): b"new", Path("a/b"): b"can't be written"})
    assert [(path.name, path.read_bytes()) for path in Path().iterdir()] == [("a", b"old")]
