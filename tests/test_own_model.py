"""`find_witness`, `certify` and `cut`, on models that the package doesn't know."""

import copy
from types import SimpleNamespace

import numpy as np
import pytest
import torch
from scipy.stats import beta, norm
from sklearn.neighbors import NearestCentroid
from torch import nn
from torch.utils.data import DataLoader, IterableDataset, SubsetRandomSampler, TensorDataset
from torch.utils.flop_counter import FlopCounterMode
from torchvision.models.resnet import BasicBlock, ResNet

import effdepth
from effdepth import EffdepthError


@pytest.fixture(autouse=True)
def seeded():
    torch.manual_seed(0)


def mlp(inputs=20):
    blocks = [nn.Sequential(nn.Linear(size, 48), nn.ReLU(), nn.Dropout(0.2)) for size in (inputs, 48)]
    return nn.Sequential(*blocks, nn.Linear(48, 3))


def noise(count=150, *shape):
    return torch.randn(count, *shape or (20,)), torch.arange(count) % 3


class Encoder(nn.Module):
    def __init__(self):
        super().__init__()
        self.embedding, self.scale = nn.Embedding(50, 16), nn.Parameter(torch.ones(3))
        self.encoder = nn.TransformerEncoder(nn.TransformerEncoderLayer(16, 2, 32, batch_first=True), 3)
        self.head = nn.Linear(16, 3)

    def forward(self, ids, attention_mask):
        tokens = self.encoder(self.embedding(ids), src_key_padding_mask=attention_mask == 0)
        return self.head(tokens[:, 0]) * self.scale


def texts(count=60):
    mask = (torch.arange(7) < torch.randint(4, 8, (count, 1))).long()
    return {"ids": torch.randint(50, (count, 7)), "attention_mask": mask}, torch.arange(count) % 3


class Stream(IterableDataset):
    def __init__(self, x, y):
        self.pairs = list(zip(x, y, strict=True))

    def __iter__(self):
        return iter(self.pairs)


FORMS = {
    "pair": lambda x, y: (x, y),
    "arrays and words": lambda x, y: (x.numpy(), np.array(["a", "b", "c"])[y]),
    "dataset": TensorDataset,
    "part of a loader": lambda x, y: DataLoader(TensorDataset(x, y), 32, sampler=SubsetRandomSampler(range(30, 150))),
    "stream": Stream,
}


@pytest.mark.parametrize("form", FORMS)
def test_a_witness_separates_noise_and_leaves_all_else_alone(form):
    model, data = mlp().requires_grad_(False), FORMS[form](*noise())
    before, state = copy.deepcopy(model.state_dict()), torch.get_rng_state()
    witness = effdepth.find_witness(model, data)
    assert torch.equal(state, torch.get_rng_state())
    torch.testing.assert_close(model.state_dict(), before)
    assert (model.training, witness.training) == (True, False)
    errors = [effdepth.probe(each, data)["ncc_train_error"].iloc[-1] for each in (model, witness)]
    assert errors[0] > 0.2 > 0.005 >= errors[1]


@pytest.mark.filterwarnings("ignore:The PyTorch API of nested")
def test_a_witness_in_a_transformer():
    data, options = texts(), {"pool": "mean"}
    witness = effdepth.find_witness(Encoder(), data, "encoder.layers.0", **options)
    assert effdepth.probe(witness, data, layers="encoder.layers.0", **options)["ncc_train_error"][0] == 0


def test_a_search_that_fails_returns_no_worse_a_copy():
    model, data = nn.Sequential(nn.Linear(1, 1), nn.Linear(1, 3)), noise(150, 1)
    errors = [
        effdepth.probe(each, data, layers="0")["ncc_train_error"][0]
        for each in (model, effdepth.find_witness(model, data, "0", epochs=2))
    ]
    assert errors[0] >= errors[1] > 0.4


def test_a_witness_overturns_a_bound_that_weak_training_gave():
    y = torch.arange(240) % 3
    x = torch.randn(240, 20) + 12 * torch.eye(3, 20)[y]

    def fit(depth, x, y, seed):
        model = nn.Sequential(nn.Sequential(nn.Linear(20, 200), nn.ReLU()), nn.Linear(200, 3))
        optimiser = torch.optim.Adam(model[1].parameters(), 0.01)
        for _ in range(30):
            optimiser.zero_grad()
            nn.functional.cross_entropy(model(x), y).backward()
            optimiser.step()
        return model

    asked = {"layers": lambda _: ["0"], "splits": 1, "seeds": 1, "corruptions": 1, "attempts": 1}
    weak, true = (effdepth.estimate_bound(fit, (x, y), 1, [0.1], search_epochs=each, **asked) for each in (0, 30))
    assert (weak["tabulated"][0], true["tabulated"][0]) == (0.1, 1.1)
    assert "No witness was searched" in weak["warning"][0]
    assert true["warning"][0] == "The bound says nothing: guessing has an error of 0.667."
    (trial,) = true.attrs["trials"]
    assert (trial["protocol"], trial["train_error"] > 0, trial["search_error"] <= 0.005) == (False, True, True)
    assert true.attrs["search_epochs"] == 30


def test_certify_counts_the_cuts_own_mistakes_and_shares_delta():
    model, train, (x, y) = mlp().eval(), noise(), noise(90)
    table = effdepth.certify(model, train, (x, y), delta=0.1).set_index("layer")
    assert table.index.tolist() == ["0", "1", "model"]
    chosen = effdepth.cut(model, train, "1")(x).argmax(1)
    wrong, differing = int((chosen != y).sum()), int((chosen != model(x).argmax(1)).sum())
    limits = beta.ppf(1 - 0.1 / 3, wrong + 1, 90 - wrong), beta.ppf(1 - 0.1 / 2, differing + 1, 90 - differing)
    assert table.loc["1"].tolist() == pytest.approx(
        [wrong / 90, limits[0], differing / 90, limits[1], 21 * 48 + 49 * 48]
    )
    assert table.loc["model"].tolist()[::3] == [(model(x).argmax(1) != y).sum() / 90, 0]
    assert len(effdepth.plot(table.reset_index()).lines) == 4


class Coordinates(nn.Module):
    """Each layer sees another coordinate, so their mistakes are independent."""

    def __init__(self, count):
        super().__init__()
        self.layers = nn.ModuleList(nn.Identity() for _ in range(count))

    def forward(self, x):
        last = [layer(x[:, [at]]) for at, layer in enumerate(self.layers)][-1]
        return torch.cat([-last, last], 1)


def test_the_limits_cover_the_true_errors_of_all_rows_at_once():
    model, names, error = Coordinates(12), [f"layers.{at}" for at in range(12)], norm.cdf(-0.5)
    train = torch.tensor([[-0.5] * 12, [0.5] * 12]), [0, 1]  # so each cut's boundary is 0
    misses = alone = 0
    for _ in range(100):
        y = torch.randint(2, (200,))
        table = effdepth.certify(model, train, (torch.randn(200, 12) + y[:, None] - 0.5, y), names, delta=0.2)
        misses += (table["error_limit"] < error).any()
        wrong = (200 * table["holdout_error"]).round()
        alone += (beta.ppf(0.8, wrong + 1, 200 - wrong) < error).any()  # as without the union bound
    assert misses <= 25 < 70 <= alone


def test_a_shared_input_counts_as_a_mistake_and_a_disagreement():
    train, (x, y) = (torch.tensor([[-1.0], [1.0]]), torch.arange(2)), (torch.linspace(1, 2, 300)[:, None], [1] * 300)
    table = effdepth.certify(Coordinates(1), TensorDataset(*train), (x.numpy(), y), ["layers.0"])
    assert table.attrs["shared_inputs"] == 1
    assert table[["holdout_error", "disagreement"]].to_numpy().tolist() == [[1 / 300, 1 / 300], [1 / 300, 0]]


@pytest.mark.filterwarnings("ignore:The PyTorch API of nested")
@pytest.mark.parametrize(
    "unpack", [None, lambda batch: (tuple(batch[0].values()), batch[1])], ids=["named", "in order"]
)
def test_other_padding_does_not_hide_a_shared_text(unpack):
    inputs, labels = texts()
    longer = {name: nn.functional.pad(each, (0, 2)) for name, each in inputs.items()}
    longer["ids"][:, -2:] = 49  # the padding token needn't be 0
    with pytest.raises(EffdepthError, match="in the training set too"):
        effdepth.certify(Encoder(), (inputs, labels), (longer, labels), pool="mean", unpack=unpack)


def test_zeros_at_the_end_do_not_hide_a_shared_text_that_has_no_mask():
    model = nn.Sequential(nn.EmbeddingBag(50, 8, padding_idx=0), nn.Linear(8, 3))
    ids, labels = torch.randint(1, 50, (60, 7)), torch.arange(60) % 3
    holdout = nn.functional.pad(ids[25:], (0, 2)), labels[25:]
    assert effdepth.certify(model, (ids[:30], labels[:30]), holdout, ["0"]).attrs["shared_inputs"] == 5


@pytest.mark.parametrize("ends", [(0, 2), (2, 0)], ids=["right", "left"])
@pytest.mark.parametrize("named_by", ["embedding", "config"])
def test_the_models_own_padding_token_does_not_hide_a_shared_text_that_has_no_mask(named_by, ends):
    model = nn.Sequential(nn.EmbeddingBag(50, 8, padding_idx=1 if named_by == "embedding" else None), nn.Linear(8, 3))
    if named_by == "config":
        model.config = SimpleNamespace(pad_token_id=1)
    ids, labels = torch.randint(2, 50, (60, 7)), torch.arange(60) % 3
    ids[0, 3] = 1
    ids[-1] = ids[0, [0, 1, 3, 2, 4, 5, 6]]  # another text, since the token isn't at an end
    holdout = nn.functional.pad(ids[25:], ends, value=1), labels[25:]
    assert effdepth.certify(model, (ids[:30], labels[:30]), holdout, ["0"]).attrs["shared_inputs"] == 5


def with_a_spare(part):
    """A backbone beside a row of blocks, and a part that `forward` never calls."""

    def layer():
        return nn.Sequential(nn.Linear(4, 4), nn.ReLU())

    class Block(nn.Module):
        def __init__(self):
            super().__init__()
            self.layer = nn.Linear(4, 4)

        def forward(self, x):
            return self.layer(x).relu()

    class Model(nn.Module):
        def __init__(self):
            super().__init__()
            self.body, self.spare = nn.Sequential(layer(), layer()), part
            self.a, self.b, self.c = Block(), Block(), Block()
            self.head = nn.Linear(4, 3)

        def forward(self, x):
            return self.head(self.c(self.b(self.a(self.body(x)))))

    return Model()


def test_a_lazy_layer_that_is_never_called_has_no_weights():
    model, train = with_a_spare(nn.LazyLinear(3)), noise(30, 4)
    table = effdepth.certify(model, train, noise(30, 4))
    assert table["weights"].tolist() == [20, 40, 60, 80, 100, 115]
    assert sum(each.numel() for each in effdepth.cut(model, train, "a").parameters()) == 60


def test_a_lazy_norm_that_torch_cannot_copy_is_refused_with_the_cause():
    with pytest.raises(EffdepthError, match=r"can't be copied.*uninitialized"):
        effdepth.cut(with_a_spare(nn.LazyBatchNorm1d()), noise(30, 4), "a")


def operations(model, *arguments):
    with FlopCounterMode(display=False) as counter:
        model(*arguments)
    return counter.get_total_flops()


@pytest.mark.parametrize(
    ("make", "layer", "before"),
    [
        (lambda: effdepth.network("CONVRES-4-6", 3), "blocks.1", lambda m: [m.stem, m.blocks[:2]]),
        (
            lambda: ResNet(BasicBlock, [1] * 4),
            "layer2.0",
            lambda m: [m.conv1, m.bn1, m.relu, m.maxpool, m.layer1, m.layer2],
        ),
    ],
)
def test_a_cut_is_the_first_layers_and_the_nearest_mean(make, layer, before):
    model, (x, y), (new, _) = make().eval(), noise(30, 3, 32, 32), noise(9, 3, 32, 32)
    first, words = nn.Sequential(*before(model), nn.Flatten()), np.array(["c", "a", "b"])[y]
    torch.save(effdepth.cut(model, (x, words), layer), "cut.pt")
    short = torch.load("cut.pt", weights_only=False)
    with torch.no_grad():
        expected = NearestCentroid().fit(first(x), words).predict(first(new))
    assert np.array(short.classes)[short(new).argmax(1)].tolist() == expected.tolist()
    assert sum(each.numel() for each in short.parameters()) == sum(each.numel() for each in first.parameters())
    assert operations(short, new) < 1.02 * operations(first, new) < 0.7 * operations(model, new)


@pytest.mark.filterwarnings("ignore:The PyTorch API of nested")
def test_a_cut_of_a_transformer_encoder():
    model, (inputs, labels) = Encoder(), texts()
    torch.save(effdepth.cut(model, (inputs, labels), "encoder.layers.1", pool="mean"), "cut.pt")
    short = torch.load("cut.pt", weights_only=False)
    probes = effdepth.probe(model, (inputs, labels), layers="encoder.layers.1", pool="mean")
    assert (short(**inputs).argmax(1) != labels).double().mean() == probes["ncc_train_error"][0]
    kept = {name.removeprefix("body.") for name, _ in short.named_parameters()}
    assert kept == {
        name for name, _ in model.named_parameters() if not name.startswith(("head", "scale", "encoder.layers.2"))
    }


class Awkward(nn.Module):
    def __init__(self):
        super().__init__()
        self.first, self.twice, self.head, self.never = (nn.Linear(20, 20) for _ in range(4))

    def forward(self, x):
        return self.head(self.twice(self.twice(self.first(x[:, : self.head.in_features]))))


@pytest.mark.parametrize(
    ("layer", "why"),
    [("first", "without its later parts"), ("twice", "twice#1, twice#2"), ("never", "isn't run"), (2, "one name")],
)
def test_where_a_model_cannot_be_cut_the_reason_is_given(layer, why):
    with pytest.raises(EffdepthError, match=why):
        effdepth.cut(Awkward(), noise(), layer)
