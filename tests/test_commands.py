"""The commands that plan and train, as a user meets them."""

import os
import pty
import re
import signal
import subprocess
import sys
from pathlib import Path

import psutil
import pytest
import torch
from helpers import COMMAND, TINY, command, is_alive, pairs, start, wait_until

from effdepth.experiments.catalogue import NOTEBOOKS
from effdepth.store.runs import Store

SMALL = ["fig2", "--profile", TINY, "--device", "cpu"]
# The command, with a checkpoint after every epoch, however fast the machine is.
IN_SLICES = """import signal, effdepth.cli, effdepth.engine.dispatch as dispatch
signal.signal(signal.SIGINT, signal.default_int_handler)  # a background job inherits a deaf ear to Ctrl-C
dispatch._LONGEST_SLICE = 0
effdepth.cli.main()"""
LONG = [*SMALL, "--jobs", "1", *pairs(depths=2, seeds=1, width=8, batch_size=2, epochs=80, learning_rate=0.001)]


def digests(folder):
    return {record.key: record.digest for record in Store(Path(folder), None).records()}


def trained(output):
    return sum(map(int, re.findall(r"Trained (\d+) run", output)))


def test_list(effdepth):
    lines = effdepth("list")[1].splitlines()
    assert len(lines) == len(NOTEBOOKS) + 1
    assert re.fullmatch(r"fig01_separability_by_layer +Figure 1 +.* quick .*paper", lines[1])


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["fig1", "-p", "epoch", "3"], "no parameter 'epoch'. Did you mean 'epochs'?"),
        (["fig1", "-p", "epsilon", "2"], "epsilon can't be '2': it takes a number from 0 to below 1"),
        (["table2", "-p", "train_size", "6000"], "two disjoint balanced sets of at most 5,000"),
        (["fig1", "-p", "train_size", "1001"], "multiple of 10"),
        (["fig1", "-p", "guesses", "0.1"], "guesses has no effect on fig01"),
        (["fig1", "-p", "dataset", "mnist"], "Put train-images-idx3-ubyte.gz"),
        (["fig1", "--recorded-only"], "fig01 lacks 4 runs"),
        (["fig99"], "no notebook 'fig99'"),
        (["fig5"], "The profile quick has no parameters for fig05"),
        (["--profile", "papr"], "Did you mean 'paper'?"),
        (["--jobs", "0"], "--jobs"),
        pytest.param(
            ["fig1", "--profile", "paper"],
            "finds no GPU here. Add --device cpu",
            marks=pytest.mark.skipif(torch.cuda.is_available(), reason="there is a GPU"),
        ),
    ],
)
def test_bad_input_stops_before_training_with_one_line(arguments, message):
    finished = command("run", *arguments)
    assert finished.returncode
    (line,) = (finished.stdout + finished.stderr).splitlines()
    assert message in line
    assert not Path("out").exists()


def test_plan_counts_runs_and_gives_a_range_for_the_second_stage(effdepth):
    printed = effdepth("plan", "fig7", "fig8", "table2", "--profile", TINY)[1]
    assert re.search(r"table2 +12 to 24 +0 .*MLP-3-48 on MNIST sample: splits with m = 100, 12 epochs", printed)
    assert re.search(r"all +15 to 27 +0 ", printed)
    assert not Path("out").exists()


def test_training_needs_no_jupyter_dask_or_plots_and_retraining_compares():
    script = "import sys; from effdepth.cli.commands import invoke; invoke(sys.argv[1:]); print(*sys.modules)"
    finished = subprocess.run([sys.executable, "-c", script, "train", *map(str, SMALL)], capture_output=True, text=True)
    loaded = set(finished.stdout.splitlines()[-1].split())
    assert trained(finished.stdout) == 4
    assert "effdepth.store" in loaded
    assert not loaded & {"torch", "IPython", "papermill", "nbformat", "distributed", "matplotlib"}
    before = digests("out/store")
    again = command("train", *SMALL, "-p", "depths", "3", "--retrain", "--trainer", "plain").stdout
    assert trained(again) == 2
    assert "largest NCC gap" in again
    assert digests("out/store") == before
    assert [record.origin.trainer for record in Store(Path("out/store")).replicates()] == ["plain"] * 2


def test_two_commands_on_one_store_train_no_run_twice():
    both = [start("train", *SMALL, "--jobs", "1", *pairs(seeds=24, epochs=40)) for _ in range(2)]
    outputs = [process.communicate(timeout=300)[0] for process in both]
    assert [process.returncode for process in both] == [0, 0]
    assert sum(map(trained, outputs)) == len(digests("out/store")) == 48


def test_interrupted_training_continues_to_the_same_result():
    """Ctrl-C, then kill -9, then a move to another store, and still the uninterrupted run's numbers."""
    store, reached = Store(Path("out/store")), 0

    def epochs_done():
        return sum(store.checkpoint(key).progress.epochs_done for key in store.checkpointed_keys())

    for interrupt in (lambda pid: os.killpg(pid, signal.SIGINT), lambda pid: os.kill(pid, signal.SIGKILL)):
        process = start("train", *LONG, program=[sys.executable, "-c", IN_SLICES], start_new_session=True)
        wait_until(lambda reached=reached: epochs_done() > reached)
        family = psutil.Process(process.pid).children(recursive=True)
        interrupt(process.pid)
        assert "Traceback" not in process.communicate(timeout=60)[0]
        assert process.returncode in (130, -signal.SIGKILL)
        wait_until(lambda family=family: not any(map(is_alive, family)), 30)
        reached = epochs_done()
    assert command("export", "runs.zip", "--checkpoints").returncode == 0
    assert "new checkpoints: 1" in command("import", "runs.zip", "--store", "moved").stdout
    for process in [start("train", *LONG, "--store", folder) for folder in ("moved", "whole")]:
        assert trained(process.communicate(timeout=300)[0]) == 1
    assert digests("moved") == digests("whole")
    assert not Store(Path("moved")).checkpointed_keys()


def test_minutes_stops_cleanly_with_work_left():
    finished = command("train", *SMALL, *pairs(epochs=1_000_000), "--minutes", "0.2", "--jobs", 2)
    assert finished.returncode == 0
    assert "Trained 0 runs. 4 or more remain" in finished.stdout


def test_over_an_hour_it_asks_on_a_terminal():
    ours, theirs = pty.openpty()
    line = [*COMMAND, "train", *map(str, SMALL), *pairs(epochs=1_000_000, train_size=10_000)]
    os.write(ours, b"n\n")
    finished = subprocess.run(line, stdin=theirs, stdout=theirs, stderr=theirs, timeout=200)
    assert finished.returncode == 1
    assert re.search(r"Go ahead\?.*Nothing was trained", os.read(ours, 10_000).decode(), re.S)
    assert not Path("out").exists()
