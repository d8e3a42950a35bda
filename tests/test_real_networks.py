"""Networks as their libraries build them: the default layers, adapters, and padding."""

import copy

import pytest
import torch
from torch import nn
from torch.utils.data import DataLoader
from torchvision import models
from transformers import GPT2Config, GPT2Model, LlamaConfig, LlamaModel

import effdepth
from effdepth import EffdepthError
from effdepth.probes.batches import Inputs
from effdepth.probes.choosing import candidates


@pytest.fixture(autouse=True)
def seeded():
    torch.manual_seed(0)


@pytest.mark.parametrize(
    ("name", "kinds", "count"),
    [
        ("efficientnet_b0", "MBConv", 16),
        ("mnasnet0_5", "_InvertedResidual", 16),
        ("regnet_y_400mf", "ResBottleneckBlock", 16),
        ("googlenet", "Inception", 9),
        ("inception_v3", "InceptionA InceptionB InceptionC InceptionD InceptionE", 11),
        ("resnet18", "BasicBlock", 8),
    ],
)
def test_the_default_layers_have_every_block_and_no_part_of_one(name, kinds, count):
    model = models.get_model(name, **({"init_weights": False} if "Inception" in kinds else {})).eval()
    with torch.no_grad():
        chosen = candidates(model, Inputs((torch.zeros(2, 3, 75, 75),), {}, 2))[0]
    blocks = [path for path, module in model.named_modules() if type(module).__name__ in kinds.split()]
    assert len(blocks) == count
    assert [each for each in chosen if each.startswith(tuple(blocks))] == blocks


class Adapted(nn.Module):
    """Evaluation mode adds an update to its child's weight, and training mode takes it out."""

    def __init__(self):
        super().__init__()
        self.base, self.update = nn.Linear(6, 6), nn.Parameter(torch.randn(6, 6))

    def train(self, mode=True):
        if mode != self.training:
            self.base.weight.data += self.update.data * (-1 if mode else 1)
        return super().train(mode)

    def forward(self, x):
        return (self.base(x) + self.training * x @ self.update.T).relu()


CALLS = {
    "probe": lambda model, data: effdepth.probe(model, data, layers="1"),
    "certify": lambda model, data: effdepth.certify(model, data, (data[0].flip(1), data[1]), "1"),
    "cut": lambda model, data: effdepth.cut(model, data, "1"),
    "find_witness": lambda model, data: effdepth.find_witness(model, data, "1", epochs=1),
}


@pytest.mark.parametrize("call", CALLS)
@pytest.mark.parametrize("kind", ["training", "evaluating", "embedding"])
def test_no_call_changes_a_bit_of_the_model(call, kind):
    x, y = torch.randn(60, 6), torch.arange(60) % 3
    model = nn.Sequential(Adapted(), Adapted(), nn.Linear(6, 3)).train(kind == "training")
    if kind == "embedding":
        x = torch.randint(50, (60, 6))
        model = nn.Sequential(nn.Embedding(50, 2, max_norm=0.1), nn.Flatten(), nn.Linear(12, 3))
    before = copy.deepcopy(model)
    CALLS[call](model, (x, y))
    torch.testing.assert_close(model.state_dict(), before.state_dict(), rtol=0, atol=0)
    assert torch.equal(model(x), before(x))


def test_a_cut_of_an_adapted_model_has_its_features():
    x, y = torch.randn(60, 6), torch.arange(60) % 3
    model = nn.Sequential(Adapted(), Adapted(), nn.Linear(6, 3))
    features = model[:2](x).detach()
    means = torch.stack([features[y == label].mean(0) for label in range(3)])
    assert torch.equal(effdepth.cut(model, (x, y), "1")(x).argmax(1), torch.cdist(features, means).argmin(1))


def sentences(size, side, with_positions=False):
    """The first eight are equally long, so that the first batch has no padding."""
    source = torch.Generator().manual_seed(0)
    rows = [(torch.randint(1, 30, (3 + (at > 7) * at % 5,), generator=source), at % 2) for at in range(24)]

    def collate(batch):
        ids = nn.utils.rnn.pad_sequence([each for each, _ in batch], batch_first=True, padding_side=side)
        given = {"input_ids": ids, "attention_mask": (ids > 0).long(), "labels": [label for _, label in batch]}
        return given | ({"position_ids": ((ids > 0).cumsum(1) - 1).clamp(min=0)} if with_positions else {})

    return DataLoader(rows, size, collate_fn=collate)


def decoder(kind):
    sizes = {"vocab_size": 30, "hidden_size": 16, "num_hidden_layers": 1, "num_attention_heads": 2}
    sizes |= {"bos_token_id": 0, "eos_token_id": 0}
    return GPT2Model(GPT2Config(**sizes)) if kind == "h.0" else LlamaModel(LlamaConfig(**sizes, intermediate_size=16))


@pytest.mark.parametrize(("layer", "padding"), [("h.0", ["right"]), ("h.0", ["left", True]), ("layers.0", ["left"])])
def test_padding_that_a_model_ignores_gives_the_values_of_single_inputs(layer, padding):
    model = decoder(layer)
    alone, padded = (effdepth.probe(model, sentences(size, *padding), layers=layer, pool="last") for size in (1, 8))
    assert padded["cdnv_train"].item() == pytest.approx(alone["cdnv_train"].item(), rel=1e-4)


def test_padding_that_shifts_the_positions_is_refused_in_any_batch_of_any_set():
    model, left, right = decoder("h.0"), sentences(8, "left"), sentences(8, "right")
    for call in (
        lambda: effdepth.probe(model, left, layers="h.0", pool="last"),
        lambda: effdepth.probe(model, right, left, layers="h.0", pool="mean"),
        lambda: effdepth.certify(model, right, left, "h.0", pool="last"),
        lambda: effdepth.cut(model, left, "h.0", pool="last"),
    ):
        with pytest.raises(EffdepthError, match=r"Pad on the right.*position_ids"):
            call()
