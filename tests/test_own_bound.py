"""`estimate_bound`, with a training function whose outcome is known."""

import math
from decimal import Decimal
from fractions import Fraction

import numpy as np
import pytest
import torch
from torch import nn

from effdepth import EffdepthError, estimate_bound

LABELS = torch.arange(200) % 2
DATA = torch.arange(200), LABELS
FEW = {"splits": 2, "seeds": 2, "corruptions": 2, "attempts": 3}


class Memory(nn.Module):
    """Its blocks know the given labels from block `knows_from` on, and nothing before."""

    def __init__(self, depth, inputs, labels, knows_from):
        super().__init__()
        self.blocks, self.knows_from = nn.ModuleList(nn.Identity() for _ in range(depth)), knows_from
        self.answers = LABELS.index_put((torch.as_tensor(inputs),), torch.as_tensor(labels))

    def forward(self, x):
        logits = nn.functional.one_hot(self.answers[x], 2).float()
        for number, block in enumerate(self.blocks, 1):
            block(logits * (number >= self.knows_from))
        return logits


def layers(model):
    return [f"blocks.{index}" for index in range(len(model.blocks))]


def test_the_protocol(capsys):
    calls = []

    def fit(depth, inputs, labels, seed):
        wrong = int((labels != LABELS[inputs]).sum())
        calls.append((depth, len(inputs), wrong, seed, set(inputs.tolist())))
        return Memory(depth, inputs, labels, 2 if wrong <= 4 else 3)

    table = estimate_bound(fit, DATA, 5, [0.04, 0.6], layers=layers, **FEW)
    assert "up to 28 trainings" in capsys.readouterr().out
    # Clean networks first. Then one attempt settles each trial at 0.04, and all three fail at 0.6.
    assert [call[:2] for call in calls] == [(5, 100)] * 4 + [(2, 200)] * (4 + 12)
    assert calls[0][4] == calls[1][4] != calls[2][4]
    assert len({call[3] for call in calls[:8]}) == 8
    assert table[["first_term", "bound"]].to_numpy().tolist() == [[1, 1.04], [0, 0.6]]
    assert table["with_all_terms"][1] == pytest.approx(1.2 + math.sqrt(math.log(40) / 4))
    assert table["holdout_limit"][0] == pytest.approx(1 - 0.05 ** (1 / 100))
    assert table["least_errors"][0] == [0] * 4
    assert min(table["least_errors"][1]) > 0.3
    assert ["says nothing" in each for each in table["warning"]] == [True, True]


def test_a_clean_network_that_never_separates_certifies_nothing():
    with pytest.warns(UserWarning, match="2 of 2 splits"):
        table = estimate_bound(
            lambda *given: Memory(*given[:3], 9), [each.numpy() for each in DATA], 3, 0.5, layers=layers, **FEW
        )
    assert table["bound"].tolist() == [1.5]


@pytest.mark.parametrize("kind", [Decimal, Fraction, np.float32, torch.tensor])
def test_epsilon_may_be_any_kind_of_number(kind):
    def bound(epsilon):
        return estimate_bound(lambda *given: Memory(*given[:3], 2), DATA, 3, 0.5, layers=layers, epsilon=epsilon, **FEW)

    table = bound(kind(0.25))
    assert table["blocks"][0] == [2, 2]
    assert table.equals(bound(0.25))


def test_blocks_are_found_without_layers():
    def fit(depth, inputs, labels, seed):
        model = nn.Sequential(*(part for _ in range(depth) for part in (nn.Linear(2, 2), nn.ReLU())), nn.Linear(2, 2))
        for layer in model[::2]:
            nn.init.eye_(layer.weight), nn.init.zeros_(layer.bias)
        return model

    table = estimate_bound(fit, (np.eye(2)[LABELS], LABELS), 3, [0.5], **FEW)
    assert (table["blocks"][0], table["bound"][0]) == ([1, 1], 0.5)


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"guesses": [5]}, "above 0 and below 1"),
        ({"splits": 0}, "`splits` must be"),
        ({"data": (DATA[0], LABELS[1:])}, "200 inputs but 199 labels"),
        ({"data": (DATA[0], LABELS * 0)}, "two classes"),
        ({"layers": ["blocks.0"]}, "must be a function"),
        ({"layers": lambda model: ["blocks.0"]}, "asked for 3 blocks"),
        ({"fit": lambda *given: None}, "What `fit` returns"),
    ],
)
def test_a_bad_argument_is_named(change, message):
    arguments = {
        "fit": lambda *given: Memory(*given[:3], 1),
        "data": DATA,
        "depth": 3,
        "guesses": [0.1],
        "layers": layers,
    }
    with pytest.raises(EffdepthError, match=message):
        estimate_bound(**arguments | change)
