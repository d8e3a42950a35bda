"""The public functions, on this package's networks and on other people's."""

import copy

import numpy as np
import pytest
import torch
import torchvision
from torch import nn
from torch.utils.data import DataLoader, Dataset, TensorDataset

from effdepth import EffdepthError, network, norm_bounds, probe


@pytest.fixture(autouse=True)
def seeded():
    torch.manual_seed(0)


def data(*shape, count=60):
    labels = torch.tensor([0] * (count // 2) + [1] * (count // 3) + [2] * (count // 6))
    return torch.randn(count, *shape) + 0.5 * labels.view(-1, *[1] * len(shape)), labels


def of_features(features, labels):
    return probe(nn.Sequential(nn.Identity()), (features.detach(), labels), layers=["0"]).iloc[0, [1, 3]].tolist()


def rows(frame):
    return [pytest.approx(row, rel=1e-4) for row in frame[["ncc_train_error", "cdnv_train"]].to_numpy().tolist()]


def mlp():
    return nn.Sequential(nn.Linear(5, 8), nn.BatchNorm1d(8), nn.ReLU(inplace=True), nn.Dropout(), nn.Linear(8, 3))


@pytest.mark.parametrize(
    ("name", "weights"),
    [
        ("MLP-2-4", (1024 * 4 + 4 + 8) + (16 + 4 + 8) + (40 + 10)),
        ("CONV-2-4", (16 + 4 + 8) + (64 + 4 + 8) + 2 * (144 + 4 + 8) + (64 * 4 * 10 + 10)),
        ("convres-2-4", (16 + 4 + 8) + (64 + 4 + 8) + 4 * (144 + 4 + 8) + (64 * 4 * 10 + 10)),
    ],
)
def test_networks_have_the_papers_layers(name, weights):
    model = network(name)
    assert sum(each.numel() for each in model.parameters()) == weights
    assert model(torch.randn(3, 1, 32, 32)).shape == (3, 10)
    assert list(probe(model, data(1, 32, 32))["layer"]) == ["blocks.0", "blocks.1"]


def test_a_residual_block_keeps_its_skip_connection():
    block, x = network("CONVRES-1-4").blocks[0], torch.rand(2, 4, 8, 8)
    nn.init.zeros_(block.norm.weight)
    assert torch.equal(block(x), x)


@pytest.mark.parametrize("name", ["CONV-0-5", "resnet18", "MLP-3"])
def test_a_wrong_network_name_shows_the_form(name):
    with pytest.raises(EffdepthError, match="CONV-10-50"):
        network(name)


def test_resnet18_is_probed_at_its_blocks_and_says_so(caplog):
    model, (x, y) = torchvision.models.resnet18().eval(), data(3, 32, 32, count=12)
    found = probe(model, (x, y))
    assert list(found["layer"]) == [f"layer{stage}.{block}" for stage in (1, 2, 3, 4) for block in (0, 1)]
    assert "layer1.0, layer1.1" in caplog.text
    assert rows(found)[0] == of_features(model.layer1[0](model.maxpool(model.bn1(model.conv1(x)).relu())), y)
    with pytest.raises(EffdepthError, match="skip connections"):
        norm_bounds(model, model, (x, y))


@pytest.mark.parametrize("batch_first", [True, False])
def test_a_block_that_returns_a_tuple(batch_first):
    class Attention(nn.Module):
        def __init__(self):
            super().__init__()
            self.attention = nn.MultiheadAttention(4, 2, batch_first=batch_first)

        def forward(self, x):
            x = x if batch_first else x.transpose(0, 1)
            return self.attention(x, x, x)[0]

    model, (x, y) = Attention().eval(), data(6, 4)
    expected = of_features(model(x) if batch_first else model(x).transpose(0, 1), y)
    # The sequences are as long as a batch, so that the shape alone doesn't give the batch axis away.
    assert rows(probe(model, DataLoader(TensorDataset(x, y), 6), layers=["attention"])) == [expected]


def test_a_transformer_is_probed_at_its_layers():
    model = nn.TransformerEncoder(nn.TransformerEncoderLayer(4, 2, 8, batch_first=True), 3)
    assert list(probe(model, data(6, 4))["layer"]) == ["layers.0", "layers.1", "layers.2"]


def test_an_in_place_relu_changes_neither_the_layer_before_it_nor_the_inputs():
    model, (x, y) = nn.Sequential(nn.ReLU(inplace=True), nn.Linear(5, 8), nn.ReLU(inplace=True)), data(5)
    before = x.clone()
    assert rows(probe(model, (x, y), layers=["1"])) == [of_features(model[1](x.relu()), y)]
    assert torch.equal(x, before)


def test_one_relu_used_twice_has_two_rows():
    relu, (x, y) = nn.ReLU(), data(5)
    model = nn.Sequential(nn.Linear(5, 8), relu, nn.Linear(8, 4), relu)
    found = probe(model, (x, y))
    assert list(found["layer"]) == ["1#1", "1#2"]
    assert rows(found) == [of_features(model[0](x).relu(), y), of_features(model(x), y)]


def test_every_form_of_data_and_label_gives_the_same():
    model, (x, y) = mlp(), data(5)
    expected = rows(probe(model, (x, y)))
    forms = [TensorDataset(x, y), DataLoader(TensorDataset(x, y), 7, shuffle=True), (x.double().numpy(), y.tolist())]
    forms += [(x, y * 100 - 7), (x, np.array(["ant", "bee", "cat"])[y]), (x, y[:, None].float())]
    for form in forms:
        assert probe(model, form, form)[["ncc_test_error", "cdnv_test"]].to_numpy().tolist() == expected


def test_an_augmenting_loader():
    x, y = data(5)

    class Jittered(Dataset):
        def __len__(self):
            return len(y)

        def __getitem__(self, index):
            return x[index] + 100 * y[index] + torch.randn(5), y[index]

    assert list(probe(mlp(), DataLoader(Jittered(), 8, shuffle=True))["ncc_train_error"]) == [0]


@pytest.mark.parametrize("dtype", [torch.float16, torch.bfloat16])
def test_half_precision(dtype):
    model, train = mlp(), data(5)
    full = probe(model, train)["cdnv_train"][0]
    assert probe(model.to(dtype), train)["cdnv_train"][0] == pytest.approx(full, rel=0.03)


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda x, y: {}, None),
        (lambda x, y: {"layers": ["22"]}, "no layer '22'"),
        (lambda x, y: {"train": (x, y * 0)}, "single class"),
        (lambda x, y: {"test": (x, y + 1)}, "test class 3 is absent"),
        (lambda x, y: {"train": (x * torch.nan, y)}, "non-finite"),
        (lambda x, y: {"test": (x * torch.inf, y)}, "non-finite"),
        (lambda x, y: {"train": (x, y[1:])}, "60 inputs but 59 labels"),
        (lambda x, y: {"train": (x[:0], y[:0])}, "empty"),
        (lambda x, y: {"train": (x, nn.functional.one_hot(y))}, "one-hot"),
    ],
)
def test_the_model_is_left_as_it_was_even_after_an_error(change, message):
    model, (x, y) = mlp(), data(5)
    model[3].eval()
    model[2].register_forward_hook(lambda *_: None)
    state, arguments = copy.deepcopy(model.state_dict()), {"train": (x, y)} | change(x, y)
    if message:
        with pytest.raises(EffdepthError, match=message):
            probe(model, **arguments)
    else:
        probe(model, **arguments)
    assert [module.training for module in model.modules()] == [True, True, True, True, False, True]
    assert [len(module._forward_hooks) for module in model] == [0, 0, 1, 0, 0]
    torch.testing.assert_close(model.state_dict(), state, rtol=0, atol=0)


def test_norm_bounds_are_nan_with_a_warning_without_a_margin():
    with pytest.warns(UserWarning, match="margin"):
        bounds = norm_bounds(mlp(), mlp(), data(5))
    assert list(bounds) == ["l1_inf", "l3_1_5", "frobenius", "spec_l1", "spec_fro"]
    assert np.isnan(list(bounds.values())).all()


@pytest.mark.parametrize(
    ("model", "message"),
    [
        (network("CONVRES-1-2"), "skip connections"),
        (network("CONVRES-1-2").requires_grad_(False), "skip connections"),
        (nn.Sequential(nn.Flatten(), nn.LayerNorm(1024), nn.Linear(1024, 3)), "LayerNorm '1'"),
        (nn.Sequential(nn.Flatten(), nn.Linear(1024, 3), nn.ReLU(True), nn.BatchNorm1d(3)), "BatchNorm1d '3'"),
    ],
)
def test_norm_bounds_refuse_what_they_do_not_cover(model, message):
    with torch.no_grad(), pytest.raises(EffdepthError, match=message):
        norm_bounds(model, model, data(1, 32, 32))
