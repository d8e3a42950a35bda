"""`probe` on batches as people have them, with pooling and the other measures of collapse."""

import random

import numpy as np
import pandas as pd
import pytest
import torch
from sklearn.neighbors import NearestCentroid
from torch import nn
from torch.nn.utils.rnn import pack_padded_sequence, pack_sequence
from torch.utils.data import DataLoader, IterableDataset, TensorDataset

import effdepth
from effdepth import EffdepthError, norm_bounds, probe
from effdepth.probes import nearest_centre as probes

GENERATOR = torch.Generator().manual_seed(0)
Y = torch.arange(122) % 3
X = torch.randn(122, 8, generator=GENERATOR) + 0.4 * Y[:, None]
MASK = torch.arange(6) < (torch.arange(122) // 31 + 2)[:, None]  # never the full six
IDS = (torch.randint(1, 7, (122, 6), generator=GENERATOR) + Y[:, None]) * MASK


def mlp():
    torch.manual_seed(0)
    return nn.Sequential(nn.Linear(8, 16), nn.ReLU(), nn.Linear(16, 16), nn.ReLU(), nn.Linear(16, 3))


def numbers(*arguments, **options):
    return probe(*arguments, **options)[["ncc_train_error", "cdnv_train"]].to_numpy()


def of_features(features):
    found = numbers(nn.Sequential(nn.Identity()), (features.detach().flatten(1), Y), layers=["0"])
    independent = 1 - NearestCentroid().fit(features.detach().flatten(1), Y).score(features.detach().flatten(1), Y)
    assert found[0, 0] == pytest.approx(independent)
    return pytest.approx(found, rel=1e-4)


class Text(nn.Module):
    def __init__(self):
        super().__init__()
        torch.manual_seed(0)
        self.embed = nn.Embedding(9, 4)

    def forward(self, input_ids, attention_mask):
        return {"logits": self.embed(input_ids).sum(1)}


def trimmed(items):
    """A batch that is padded only to its own longest sequence."""
    ids, mask, labels = map(torch.stack, zip(*items, strict=True))
    longest = mask.sum(1).max()
    return {"input_ids": ids[:, :longest], "attention_mask": mask[:, :longest].long(), "labels": labels}


@pytest.mark.parametrize(
    ("data", "unpack"),
    [
        (
            DataLoader(
                [{"input_ids": a, "attention_mask": b, "label": c} for a, b, c in zip(IDS, MASK, Y, strict=True)], 40
            ),
            None,
        ),
        (DataLoader([((a, b), c) for a, b, c in zip(IDS, MASK, Y, strict=True)], 40), None),  # the last batch has two
        (({"input_ids": IDS, "attention_mask": MASK}, Y), None),
        (((IDS, MASK), Y), None),
        (TensorDataset(IDS, MASK, Y), lambda batch: ((batch[0], batch[1]), batch[2])),
        (DataLoader(TensorDataset(IDS, MASK, Y), 31, collate_fn=trimmed), None),
    ],
)
def test_every_form_of_batch_gives_the_mean_of_the_visible_tokens(data, unpack):
    model = Text()
    expected = (model.embed(IDS) * MASK[:, :, None]).sum(1) / MASK.sum(1, keepdim=True)
    assert numbers(model, data, layers=["embed"], pool="mean", unpack=unpack) == of_features(expected)


def test_the_first_token_is_the_first_that_is_not_padding():
    model = Text()
    last = IDS[torch.arange(122), MASK.sum(1) - 1]
    assert numbers(model, ((IDS.flip(1), MASK.flip(1)), Y), layers=["embed"], pool="first") == of_features(
        model.embed(last)
    )


def test_pooling_of_maps():
    model, x = nn.Sequential(nn.Conv2d(2, 3, 1)), X.view(-1, 2, 2, 2)
    assert numbers(model, (x, Y), layers=["0"], pool="mean") == of_features(model(x).mean((2, 3)))
    assert numbers(model, (x, Y), layers=["0"], pool=lambda maps: maps.amax((2, 3))) == of_features(
        model(x).amax((2, 3))
    )


@pytest.mark.filterwarnings("ignore:The PyTorch API of nested")
def test_nested_tensors_and_packed_sequences():
    class Both(nn.Module):
        def __init__(self):
            super().__init__()
            self.embed, self.lstm = nn.Embedding(9, 4), nn.LSTM(4, 3, batch_first=True)
            self.encoder = nn.TransformerEncoder(nn.TransformerEncoderLayer(4, 2, 8, 0, batch_first=True), 1)

        def forward(self, ids):
            self.encoder(self.embed(ids), src_key_padding_mask=ids == 0)
            return self.lstm(pack_padded_sequence(self.embed(ids), (ids > 0).sum(1), True, False))

    model, loader = Both(), DataLoader(TensorDataset(IDS, Y), 31)
    tokens = model.embed(IDS)
    for name, output in (
        ("encoder.layers.0", model.encoder(tokens, src_key_padding_mask=~MASK)),
        ("lstm", model.lstm(tokens)[0]),
    ):
        visible = output * MASK[:, :, None]
        assert numbers(model, loader, layers=[name]) == of_features(visible)
        assert numbers(model, loader, layers=[name], pool="mean") == of_features(visible.sum(1) / MASK.sum(1)[:, None])

    def packed(items):
        return pack_sequence([each[0][each[1]].detach() for each in items], False), torch.stack(
            [each[2] for each in items]
        )

    loader = DataLoader(TensorDataset(tokens, MASK, Y), 31, collate_fn=packed)
    assert numbers(model.lstm, loader, layers=[""], pool="mean") == of_features(visible.sum(1) / MASK.sum(1)[:, None])


def test_the_measures_of_collapse():
    source = np.random.default_rng(0)
    features = np.repeat(source.normal(size=(4, 6)), 50, axis=0) + 0.5 * source.normal(size=(200, 6))
    labels, model = np.repeat([3, 1, 0, 2], 50), nn.Sequential(nn.Identity(), nn.Linear(6, 4)).double()
    passes = []
    model.register_forward_hook(lambda _, inputs, __: passes.append(len(inputs[0])))
    found = probe(model, (features, labels), layers=["0"], metrics=["nc1", "nc2", "nc4"]).iloc[0]
    assert passes.count(200) == 2
    assert found[["nc1", "nc2", "cdnv_train"]].tolist() == pytest.approx([0.26631013, 0.57715880, 0.18979706])
    nearest = NearestCentroid().fit(features, labels).predict(features)
    assert found["nc4"] == (nearest != model(torch.tensor(features)).argmax(1).numpy()).mean()


def test_every_random_state_is_left_as_it_was():
    def drawing(items):
        random.random(), np.random.rand(), torch.rand(1)
        return torch.utils.data.default_collate(items)

    def states():
        return (
            random.getstate(),
            repr(np.random.get_state()),
            *(each.get_state().tolist() for each in (own, torch.default_generator)),
        )

    model, own = mlp(), torch.Generator()
    before = states()
    probe(model, DataLoader(TensorDataset(X, Y), 32, True, collate_fn=drawing, generator=own), TensorDataset(X, Y))
    assert states() == before


def test_the_choice_includes_a_first_hidden_layer_and_is_logged_once(caplog):
    blocks = [nn.Sequential(nn.Linear(16, 16), nn.ReLU()) for _ in range(2)]
    model = nn.Sequential(nn.Linear(8, 16), nn.ReLU(), *blocks, nn.Linear(16, 3))
    assert [list(probe(model, (X, Y))["layer"]) for _ in range(2)] == [["1", "2", "3"]] * 2
    assert len(caplog.records) == 1


def test_a_compiled_model_that_has_already_run():
    compiled = torch.compile(mlp(), backend="eager").eval()
    with torch.no_grad():
        for size in (122, 2, 3):
            compiled(X[:size])
    assert (numbers(compiled, (X, Y)) == numbers(mlp(), (X, Y))).all()
    assert (numbers(compiled, (X, Y), layers=["_orig_mod.1", "3"]) == numbers(mlp(), (X, Y))).all()


def test_a_stream_is_read_whole_or_refused(monkeypatch):
    class Stream(IterableDataset):
        def __init__(self):
            self.items = zip(X, Y, strict=True)

        def __iter__(self):
            return self.items

    assert numbers(mlp(), DataLoader(Stream(), 32)) == pytest.approx(numbers(mlp(), (X, Y)))
    monkeypatch.setattr(probes, "KEPT_BYTES", 0)
    with pytest.raises(EffdepthError, match="readable more than once"):
        probe(mlp(), DataLoader(Stream(), 32))


@pytest.mark.filterwarnings("ignore:.*torch.jit")
@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: probe(torch.jit.script(mlp()), (X, Y)), "TorchScript"),
        (lambda: probe(torch.jit.trace(mlp(), X), (X, Y), layers=["1"]), "TorchScript"),
        (lambda: probe(len, (X, Y)), "torch.nn.Module"),
        (lambda: probe(mlp(), (X, Y), pool="max"), "`pool` must be"),
        (lambda: probe(mlp(), (X, Y), pool=torch.mean), "shape"),
        (lambda: probe(mlp(), (X, Y), metrics=["nc3"]), "no metric 'nc3'"),
        (lambda: probe(mlp(), (X, Y + 5), metrics=["nc4"]), "index the logits"),
        (lambda: probe(mlp(), (X, Y), unpack=lambda batch: batch[0]), "two things"),
        (lambda: probe(mlp(), DataLoader([{"x": X[0], "target": 0}])), "no 'labels'"),
        (lambda: probe(mlp(), DataLoader([{"x": X[0], "label": 0}])), "unexpected keyword argument 'x'"),
        (lambda: probe(Text(), DataLoader(TensorDataset(IDS, MASK, Y), 31, collate_fn=trimmed)), "use `pool`"),
        (lambda: effdepth.effective_depth(pd.concat([probe(mlp(), (X, Y))] * 2)), "several probes"),
        (lambda: effdepth.plot([0.1, 0.2]), "the table that `probe` or"),
    ],
)
def test_a_bad_argument_is_named(call, message):
    with pytest.raises(EffdepthError, match=message):
        call()


def test_the_table_is_taken_whole_by_effective_depth_and_plot():
    table = probe(mlp(), (X, Y), (X, Y)).assign(ncc_train_error=[0.3, 0.004], leave_one_out_error=0.01)
    assert effdepth.effective_depth(table) == effdepth.effective_depth(ncc_train_errors=[0.3, 0.004]) == 2
    assert list(effdepth.plot(table).lines[0].get_ydata()) == [0.3, 0.004]
    series = pd.concat([table.assign(epoch=1), table.assign(epoch=2, ncc_train_error=[0.2, 0])])
    assert [list(line.get_ydata()) for line in effdepth.plot(series).lines[:2]] == [[0.3, 0.2], [0.004, 0]]


class Wrapped(nn.Module):
    """The MLP, with its middle layer applied by `middle`."""

    def __init__(self, middle):
        super().__init__()
        self.body, self.middle = mlp(), middle
        self.extra = nn.ParameterList([torch.ones(16)])
        self.register_buffer("fixed", torch.eye(16))

    def forward(self, x):
        return self.body[4](self.middle(self, self.body[0](x).relu()).relu())


def test_norm_bounds_find_a_weight_however_it_is_applied():
    data, parametrized = (X, mlp()(X).argmax(1)), mlp()
    nn.utils.parametrizations.weight_norm(parametrized[2])
    functional = Wrapped(lambda self, x: nn.functional.linear(x, self.body[2].weight, self.body[2].bias))
    initial = mlp()
    nn.init.zeros_(initial[2].weight)
    for model in (parametrized, functional):
        assert norm_bounds(model, initial, data) == pytest.approx(norm_bounds(mlp(), initial, data), abs=1e-4)


@pytest.mark.parametrize(
    "middle",
    [lambda self, x: x @ self.body[2].weight, lambda self, x: x * self.extra[0], lambda self, x: x @ self.fixed],
)
def test_norm_bounds_refuse_a_weight_that_they_cannot_count(middle):
    with pytest.raises(EffdepthError, match="uses a weight"):
        norm_bounds(Wrapped(middle).requires_grad_(False), Wrapped(middle), (X, Y))
