"""Probes and norm bounds against outside implementations: see reference/README.md."""

import json
from pathlib import Path

import numpy as np
import pytest
import torch
from safetensors.torch import load_file
from torch import nn

import effdepth

FOLDER = Path(__file__).with_name("reference")


def build(family, prefix):
    if family == "conv":
        stem = [nn.Conv2d(1, 8, 2, 2), nn.BatchNorm2d(8), nn.Conv2d(8, 8, 2, 2), nn.BatchNorm2d(8), nn.ReLU()]
        blocks = [part for _ in range(3) for part in (nn.Conv2d(8, 8, 3, padding=1), nn.BatchNorm2d(8), nn.ReLU())]
        model = nn.Sequential(*stem, *blocks, nn.Flatten(), nn.Linear(512, 10))
    else:
        blocks = [part for n in (1024, 16, 16, 16, 16) for part in (nn.Linear(n, 16), nn.BatchNorm1d(16), nn.ReLU())]
        model = nn.Sequential(nn.Flatten(), *blocks, nn.Linear(16, 10))
    weights = load_file(FOLDER / f"{family}_mnist.safetensors")
    model.load_state_dict({name.removeprefix(prefix): w for name, w in weights.items() if name.startswith(prefix)})
    return model


def digits(role):
    with np.load(FOLDER / "mnist.npz") as arrays:
        images = np.pad(arrays[f"{role}_images"], ((0, 0), (2, 2), (2, 2)))[:, None]
        return torch.tensor(images) / 255, arrays[f"{role}_labels"]


@pytest.mark.parametrize("family", ["conv", "mlp"])
def test_reference_network(family):
    expected, model = json.loads((FOLDER / f"{family}_mnist.json").read_text()), build(family, "trained.")
    found = effdepth.probe(model, digits("train"), digits("test"), expected["layers"])
    assert list(found) == [
        "layer",
        "ncc_train_error",
        "ncc_test_error",
        "cdnv_train",
        "cdnv_test",
        "leave_one_out_error",
    ]
    assert list(found["layer"]) == expected["layers"]
    for column in ("ncc_train_error", "ncc_test_error"):
        assert list(found[column]) == pytest.approx(expected[column], abs=1e-8)
    for column in ("cdnv_train", "cdnv_test"):
        assert list(found[column]) == pytest.approx(expected[column], rel=1e-4)
    bounds = effdepth.norm_bounds(model, build(family, "initial."), digits("train"))
    assert bounds == pytest.approx(expected["log10_bounds"], abs=1e-5)
