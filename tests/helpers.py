"""Small specs, made-up records, and the command as a process."""

import os
import subprocess
import sys
import time
import zipfile
from pathlib import Path

import nbformat
import pandas as pd
import psutil
import torch

from effdepth.bounds.norms import NAMES
from effdepth.data.named import NAMED
from effdepth.engine.training.fast.batched import BatchedTrainer
from effdepth.engine.training.plain import PlainTrainer, initial_network, initial_state
from effdepth.experiments.catalogue import NOTEBOOKS
from effdepth.experiments.parameters.schema import Settings
from effdepth.spec import Spec
from effdepth.store.record import NO_LAYERS, Ending, Found, Layers, Measurement, Origin, Record

ROOT = Path(__file__).parents[1]
TINY = ROOT / "tests" / "tiny"
COMMAND = [sys.executable, "-m", "effdepth"]
# A user's own architecture, which draws as it trains and leaves a file when it is imported.
MODULE = """import pathlib
from torch import nn

pathlib.Path("imported").touch()


def build(depth, width, in_channels):
    sizes = [in_channels * 1024] + [width] * (depth - 1)
    return nn.Flatten(), [nn.Sequential(nn.Linear(size, width), nn.Tanh(), nn.Dropout(0.1)) for size in sizes], width
"""


def all_verdicts(executed):
    return pd.concat([each.frame("verdicts") for each in executed], ignore_index=True)


def spec(**changes):
    fields = {"dataset": "mnist-sample", "fingerprint": NAMED["mnist-sample"].fingerprint, "subset": "balanced"}
    fields |= {"train_size": 200, "split": 0, "random_labels": 0, "corruption": 0, "seed": 0}
    fields |= {"architecture": "mlp", "width": 16, "depth": 3, "epochs": 4, "batch_size": 32}
    fields |= {"learning_rate": 0.1, "milestones": (2,), "decay": 0.1, "weight_decay": 5e-4, "augmentation": "none"}
    fields |= {"precision": "float32", "probe_point": "output", "measure_on": "plain"}
    fields |= {"measure_every": 0, "measure_last": 1, "keep_mistakes": False}
    return Spec(**fields | changes)


def both_trainers(architecture, width, members, dtype=torch.float32, **changes):
    torch.manual_seed(0)
    runs = [spec(architecture=architecture, width=width, seed=seed, **changes) for seed in range(members)]
    states = [initial_state(initial_network(run, 3, 10).to(dtype)) for run in runs]
    return PlainTrainer(runs[0], states), BatchedTrainer(runs[0], states)


def settings(**changes):
    return Settings.of({"dataset": "mnist-sample", "architecture": "mlp", "width": 8, "depths": [5]} | changes)


def made_up(run, depth=1, test_error=0.1, diverged=False, train_error=0):
    """A record whose layers separate from `depth` on, or never if that is None."""
    origin = Origin(device="none", trainer="none", side_by_side=1, seconds=1, date="2000-01-01", versions={})
    if diverged:
        return Record(key=run.key, spec=run, status="diverged", history=[], ending=None, origin=origin)
    if run.is_search:
        found = Found(errors=0, weights_sha256="made up") if depth else Found(errors=run.images // 5)
        last = Measurement(epoch=1, loss=0, train_error=found.errors / run.images, test_error=0, layers=NO_LAYERS)
        ending = Ending(points={}, margin=None, log10_bounds={}, test_images=100, found=found)
        return Record(key=run.key, spec=run, status="finished", history=[last], ending=ending, origin=origin)
    errors = [0.0 if depth and layer >= depth else 0.2 for layer in range(1, run.depth + 1)]
    ones = [1.0] * run.depth
    layers = Layers(ncc_train_error=errors, ncc_test_error=errors, cdnv_train=ones, cdnv_test=ones)
    history = [
        Measurement(epoch=epoch, loss=0, train_error=train_error, test_error=test_error, layers=layers)
        for epoch in run.measured_epochs
    ]
    ending = Ending(
        points={"output": layers, "before-norm": layers},
        margin=1,
        log10_bounds=dict.fromkeys(NAMES, 3),
        test_images=100,
        holdout_mistakes=0,
        proof_step_errors=errors,
    )
    return Record(key=run.key, spec=run, status="finished", history=history, ending=ending, origin=origin)


def play(experiment, outcome):
    """Record `outcome(spec)` for every run that the experiment asks for, until it asks for no more."""
    while missing := experiment.missing():
        for run in missing:
            experiment.store.add(outcome(run))
    return experiment


def executed_here(notebook_id, **parameters):
    """The names of a notebook whose cells have run in this process, by default with the cpu profile."""
    names = {"__name__": "__main__"}
    for cell in nbformat.read(NOTEBOOKS[notebook_id].source, 4).cells:
        if "parameters" in cell.metadata.get("tags", ()):
            names |= {"profile": "cpu"} | parameters
        elif cell.cell_type == "code":
            exec(cell.source, names)
    return names


def command(*arguments, **options):
    return subprocess.run([*COMMAND, *map(str, arguments)], capture_output=True, text=True, timeout=500, **options)


def start(*arguments, program=COMMAND, **options):
    streams = {"stdout": subprocess.PIPE, "stderr": subprocess.STDOUT}
    return subprocess.Popen([*program, *map(str, arguments)], text=True, **streams, **options)


def pairs(**parameters):
    return [text for name, value in parameters.items() for text in ("-p", name, str(value))]


def wait_until(condition, seconds=180):
    deadline = time.monotonic() + seconds
    while not condition():
        assert time.monotonic() < deadline, "the condition never came true"
        time.sleep(0.05)


def is_alive(process):
    try:
        return process.is_running() and process.status() != psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return False


def from_a_wheel(folder):
    """Unpack a fresh wheel there. Returns the environment in which Python imports it, and not the checkout."""
    subprocess.run([sys.executable, "-m", "hatchling", "build", "-t", "wheel", "-d", folder], cwd=ROOT, check=True)
    with zipfile.ZipFile(next(folder.glob("*.whl"))) as wheel:
        wheel.extractall(folder)
    return os.environ | {"PYTHONPATH": str(folder)}
