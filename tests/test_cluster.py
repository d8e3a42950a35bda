"""A real Dask scheduler and two workers on loopback, each in a folder of its own."""

import json
import os
import subprocess
import sys
from contextlib import ExitStack
from pathlib import Path

import pytest
from distributed import Client, LocalCluster
from helpers import TINY, command, pairs, start, wait_until
from test_studies import MODULE

from effdepth import EffdepthError
from effdepth.engine import cluster
from effdepth.store.runs import Store


@pytest.fixture
def scheduler():
    with ExitStack() as stack:

        def launch(name, *arguments):
            Path(name).mkdir()
            local = ["--host", "127.0.0.1", "--no-dashboard", "--dashboard-address", "127.0.0.1:0"]
            line = [sys.executable, "-m", "dask", *arguments, *local]
            process = stack.enter_context(subprocess.Popen(line, cwd=name, stderr=subprocess.DEVNULL))
            stack.callback(process.kill)
            return process

        process = launch("scheduler", "scheduler", "--port", "0", "--scheduler-file", "address.json")
        file = Path("scheduler/address.json")
        wait_until(lambda: file.exists() and file.read_text().endswith("}"))
        address = json.loads(file.read_text())["address"]

        def add_worker(name):
            return launch(name, "worker", address, "--nthreads", "1", "--no-nanny", "--name", name)

        yield address, process, add_worker


@pytest.fixture
def dask(scheduler):
    address, _, add_worker = scheduler
    workers = {name: add_worker(name) for name in "ab"}
    with Client(address) as client:
        client.wait_for_workers(2, timeout=120)
        yield address, workers, client


def test_minutes_end_the_wait_for_a_worker(scheduler, effdepth):
    with pytest.raises(EffdepthError, match=r"No worker joined .* within --minutes"):
        effdepth("train", "fig2", "--profile", TINY, "--scheduler", scheduler[0], "--minutes", 0.01)


def test_a_scheduler_that_dies_gives_one_message_and_loses_no_checkpoint(scheduler):
    address, its_process, add_worker = scheduler
    add_worker("a")
    job = pairs(depths=1, seeds=1, width=8, epochs=1_000_000, measure_last=1, device="cpu")
    process = start("train", "fig2", "--profile", TINY, *job, "--scheduler", address)
    store = Store(Path("out/store"), None)
    wait_until(store.checkpointed_keys)
    its_process.kill()
    output = process.communicate(timeout=200)[0]
    assert process.returncode == 1
    assert f"The Dask scheduler at {address} has gone." in output
    assert "Traceback" not in output, output
    assert all(store.checkpoint(key).progress.epochs_done for key in store.checkpointed_keys())


def test_every_run_is_recorded_once_though_a_worker_is_killed(dask):
    address, workers, client = dask
    job = pairs(depths="1,2", seeds=3, width=8, batch_size=2, epochs=100, learning_rate=0.001, device="cpu")
    process = start("train", "fig2", "--profile", TINY, *job, "--scheduler", address)
    victim = next(at for at, facts in client.scheduler_info()["workers"].items() if facts["name"] == "a")
    wait_until(lambda: any(str(key).startswith("advance") for key in client.processing()[victim]))
    workers["a"].kill()
    output = process.communicate(timeout=400)[0]
    assert process.returncode == 0, output
    assert "Trained 6 runs." in output
    store = Store(Path("out/store"), None)
    assert sorted((each.spec.depth, each.spec.seed) for each in store.records()) == [
        (d, s) for d in (1, 2) for s in range(3)
    ]
    assert not store.replicates()
    assert not store.checkpointed_keys()
    assert not list(Path("b").iterdir())


def test_a_scheduler_that_is_not_there(monkeypatch):
    monkeypatch.setattr(cluster, "CONNECT_SECONDS", 0.5)
    with pytest.raises(EffdepthError, match="No Dask scheduler answers"):
        cluster.ClusterWorkers("cpu", "tcp://127.0.0.1:1")


def test_a_cluster_with_tls_is_joined_through_dasks_variables():
    options = {"n_workers": 1, "threads_per_worker": 1, "host": "127.0.0.1", "dashboard_address": None}
    with LocalCluster(security=True, **options) as secured:
        keys, prefix = secured.security, "DASK_DISTRIBUTED__COMM__TLS__"
        given = {"CA_FILE": keys.tls_ca_file, "CLIENT__CERT": keys.tls_client_cert, "CLIENT__KEY": keys.tls_client_key}
        job = ["train", "fig2", "--profile", TINY, *pairs(depths=1, seeds=1), "--scheduler", secured.scheduler_address]
        finished = command(*job, env=os.environ | {prefix + name: value for name, value in given.items()})
    assert secured.scheduler_address.startswith("tls://")
    assert "Trained 1 run." in finished.stdout, finished.stderr


def test_a_worker_is_sent_the_source_of_a_users_architecture(scheduler, effdepth):
    address, _, add_worker = scheduler
    add_worker("a")
    Path("mine.py").write_text(MODULE)
    job = pairs(architecture="mine:build", depths=1, seeds=1, retries=0)
    assert "Trained 1 run." in effdepth("train", "fig2", "--profile", TINY, *job, "--scheduler", address)[1]
    assert (Path("a/imported").exists(), Path("imported").exists()) == (True, False)
