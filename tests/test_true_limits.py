"""`certify` and `probe` with loaders and models as people have them."""

import numpy as np
import pytest
import torch
from PIL import Image
from scipy.stats import beta
from torch import nn
from torch.utils import data
from torch.utils.data import DataLoader, Subset, TensorDataset
from torchvision import transforms
from torchvision.datasets import ImageFolder
from torchvision.models.feature_extraction import create_feature_extractor

import effdepth
from effdepth import EffdepthError


@pytest.fixture(autouse=True)
def seeded():
    torch.manual_seed(0)


def clouds(count=90, first_label=0):
    """Sorted by class, so that a dropped tail is one class."""
    y = torch.arange(count) * 3 // count
    return torch.randn(count, 6) + 2 * torch.eye(6)[y], y + first_label


def network(outputs=3, first_label=0):
    """Its logits are the first three coordinates, at the places of the labels."""
    head = nn.Linear(6, outputs, bias=False)
    head.weight.data = torch.eye(outputs, 6).roll(first_label, 0) * (torch.arange(6) < 3)
    return nn.Sequential(nn.Identity(), nn.Identity(), head).eval()


class Redrawing(data.Sampler):
    def __iter__(self):
        return iter(torch.randint(90, (900,)).tolist())


class Buckets:
    def __iter__(self):
        return iter(np.random.default_rng().permutation(90).reshape(2, 45))


LOADERS = {
    "drop_last": lambda own: DataLoader(own, 64, drop_last=True),
    "shuffled": lambda own: DataLoader(own, 64, shuffle=True, drop_last=True),
    "with replacement": lambda own: DataLoader(own, 64, sampler=data.RandomSampler(own, True, 40)),
    "equal weights": lambda own: DataLoader(own, 64, sampler=data.WeightedRandomSampler([2] * 90, 500)),
    "a shard": lambda own: DataLoader(own, 64, sampler=data.DistributedSampler(own, 4, 0)),
    "a sampler of one's own": lambda own: DataLoader(own, 64, sampler=Redrawing()),
    "batches that overlap": lambda own: DataLoader(own, batch_sampler=[range(60), range(30, 90)]),
    "random batches": lambda own: DataLoader(own, batch_sampler=Buckets()),
    "whole batches": lambda own: DataLoader(own, None, sampler=data.BatchSampler(range(90), 64, True)),
}


@pytest.mark.parametrize("kind", LOADERS)
def test_every_function_sees_each_example_once(kind):
    pairs, model, initial = (clouds(), clouds()), network(), nn.Linear(6, 3)
    loaders = [LOADERS[kind](TensorDataset(*pair)) for pair in pairs]
    for call in (effdepth.certify, effdepth.probe):
        found, right = (call(model, *given, ["1"]).select_dtypes("number") for given in (loaders, pairs))
        np.testing.assert_allclose(found, right)
    found, right = (effdepth.norm_bounds(model, initial, each, unpack=own_labels) for each in (loaders[0], pairs[0]))
    assert found == pytest.approx(right)


def own_labels(batch):
    return batch[0], batch[0][:, :3].argmax(1)


def test_unequal_weights_are_refused_for_the_hold_out_set_only():
    train, holdout = (
        DataLoader(TensorDataset(*clouds()), sampler=data.WeightedRandomSampler(range(1, 91), 9)) for _ in range(2)
    )
    assert effdepth.certify(network(), train, holdout.dataset).attrs["inputs"] == 90
    with pytest.raises(EffdepthError, match="unequal weights"):
        effdepth.certify(network(), train.dataset, holdout)


class Jittered(TensorDataset):
    draw = staticmethod(torch.randn)

    def __getitem__(self, index):
        x, y = super().__getitem__(index)
        return x + torch.as_tensor(self.draw(6)).float(), y


@pytest.mark.parametrize("kind", [TensorDataset, Jittered])
def test_copied_rows_do_not_narrow_a_limit(kind):
    holdout = Subset(kind(*clouds(30)), list(range(30)) * 20)
    table = effdepth.certify(network(), clouds(), holdout, ["1"])
    assert table.attrs["copies"] == 570
    assert table["error_limit"].min() >= beta.ppf(1 - 0.025, 1, 30)


def test_an_augmented_example_is_known_by_its_place():
    whole = Jittered(*clouds())
    train, holdout = Subset(whole, range(0, 90, 2)), data.ConcatDataset([Subset(whole, [0, 1, 2]), Jittered(*clouds())])
    assert effdepth.certify(network(), train, holdout).attrs["shared_inputs"] == 2
    with pytest.raises(EffdepthError, match="in the training set too"):
        effdepth.certify(network(), whole, DataLoader(whole, 7, shuffle=True))


def test_a_folder_that_is_opened_with_two_transforms_is_known_by_its_files(tmp_path):
    for number in range(6):
        (folder := tmp_path / str(number % 3)).mkdir(exist_ok=True)
        Image.fromarray(np.random.default_rng(number).integers(256, size=(1, 2, 3), dtype=np.uint8)).save(
            folder / f"{number}.png"
        )
    plain = [transforms.ToTensor(), torch.flatten]
    train, holdout = (ImageFolder(tmp_path, transforms.Compose(each)) for each in ([*plain, torch.neg], plain))
    assert effdepth.certify(network(), Subset(train, range(5)), holdout).attrs["shared_inputs"] == 5


@pytest.mark.parametrize("draw", [torch.randn, np.random.randn])
def test_the_cut_is_the_certified_network_and_its_argmax_is_the_label(draw):
    (own := Jittered(*clouds(first_label=1))).draw, (x, y) = draw, clouds(3000, first_label=1)
    train, model = DataLoader(own, 64, shuffle=True, drop_last=True), network(4, first_label=1)
    certified = effdepth.certify(model, train, (x, y), ["0", "1"])["holdout_error"][1]
    draw(1)
    short = effdepth.cut(model, train, "1")
    assert ((short(x).argmax(1) != y).double().mean(), short.classes) == (certified, [0, 1, 2, 3])


def test_an_augmentation_that_cannot_be_repeated_is_refused():
    (train := Jittered(*clouds())).draw = np.random.default_rng(0).standard_normal
    with pytest.raises(EffdepthError, match="generator of its own"):
        effdepth.certify(network(), train, clouds())


class Tokens(nn.Sequential):
    def forward(self, x):
        return {"last_hidden_state": super().forward(x)[:, None]}


@pytest.mark.parametrize(
    ("make", "names"),
    [(nn.Sequential, [0, 1, 2]), (Tokens, [0, 1, 2]), (nn.Sequential, ["c", "a", "b"]), (nn.Sequential, [-1, 7, 99])],
)
def test_a_backbone_has_limits_for_its_cuts_alone(make, names):
    model = make(nn.Identity(), nn.Linear(6, 40))
    train, (x, y) = ((x, np.array(names)[y]) for x, y in (clouds(), clouds()))
    table, short = effdepth.certify(model, train, (x, y), ["0", "1"]), effdepth.cut(model, train, "1")
    wrong = int((np.array(short.classes)[short(x).argmax(1)] != y).sum())
    assert table[["layer", "weights"]].to_numpy().tolist() == [["0", 0], ["1", 280]]
    assert table["error_limit"][1] == pytest.approx(beta.ppf(1 - 0.05 / 2, wrong + 1, 90 - wrong))
    assert table[["disagreement", "added_error_limit"]].isna().all(axis=None)
    assert len(effdepth.plot(table).lines) == 2


class Routed(nn.Module):
    def __init__(self, route):
        super().__init__()
        self.one, self.two, self.last, self.route = nn.Linear(6, 6), nn.Linear(6, 6), nn.Identity(), route

    def forward(self, x):
        return self.route(self, x)


def sorting(self, x):
    order = x[:, 5].argsort()
    return self.one(x[order])[order.argsort()]


@pytest.mark.parametrize("call", [effdepth.probe, effdepth.certify])
@pytest.mark.parametrize(
    ("model", "layer", "message"),
    [
        (Routed(sorting), "one", "sort its batch"),
        (Routed(lambda self, x: self.one(x - x.mean(0))), "one", "depend on its batch"),
        (nn.Sequential(nn.BatchNorm1d(6, track_running_stats=False)), "0", "no running statistics"),
        (Routed(lambda self, x: x if x.max() > 50 else self.one(x)), "one", "isn't run for every input"),
        (Routed(lambda self, x: self.one(x[x[:, 0] < 50])), "one", "isn't run for every input"),
    ],
)
def test_a_layer_without_features_for_each_input_is_refused(call, model, layer, message):
    train, (x, y) = clouds(), clouds()
    x[7, 0] = 99
    with pytest.raises(EffdepthError, match=message):
        call(model, train, (x, y), [layer])


def test_a_path_that_the_cut_would_lack_is_not_certified():
    (x, y), model = clouds(), Routed(lambda self, x: self.last(self.two(x) if x.max() > 50 else self.one(x)))
    x[7, 0] = 99
    with pytest.raises(EffdepthError, match="path that no training input took"):
        effdepth.certify(model, clouds(), (x, y), ["last"])


def test_a_model_that_draws_at_random_is_still_probed():
    model = Routed(lambda self, x: self.one(x + torch.randn_like(x)))
    assert 0 < effdepth.probe(model, clouds(), layers="one")["ncc_train_error"].item() < 0.5


def test_a_mode_that_is_more_than_a_flag_comes_back():
    inner = Routed(lambda self, x: self.two(nn.functional.dropout(self.one(x), 0.5, self.training)))
    model, (x, y) = nn.Sequential(create_feature_extractor(inner, ["two"])).train(), clouds()
    effdepth.probe(model, (x, y), layers="0.one")
    short = effdepth.cut(model[0], (x, y), "two")
    assert not torch.equal(model(x)["two"], model(x)["two"])
    assert torch.equal(short(x), short(x))


@pytest.mark.filterwarnings("ignore")
def test_quantised_layers_are_read_and_counted_and_observers_keep_their_state():
    tools, train = torch.ao.quantization, clouds()
    model = nn.Sequential(tools.QuantStub(), nn.Linear(6, 6), nn.Linear(6, 3), tools.DeQuantStub()).eval()
    model.qconfig = tools.QConfig(tools.default_observer, tools.default_weight_observer)
    (model := tools.prepare(model))(train[0])
    before = {name: each.clone() for name, each in model.state_dict().items()}
    exact = effdepth.probe(model, train, (9 * train[0], train[1]), "1")["cdnv_train"].item()
    torch.testing.assert_close(model.state_dict(), before)
    model = tools.convert(model)
    assert effdepth.probe(model, train, layers="1")["cdnv_train"].item() == pytest.approx(exact, rel=0.05)
    assert effdepth.certify(model, train, clouds(), ["1"])["weights"].tolist() == [42, 63]


def jitter(x):
    return x + 0.1 * torch.randn(6)


class Wrapped(data.Dataset):
    """It reverses the order, so a wrapper's index isn't its data set's."""

    def __init__(self, inner, transform):
        self.inner, self.transform = inner, transform

    def __len__(self):
        return len(self.inner)

    def __getitem__(self, index):
        x, y = self.inner[len(self) - 1 - index]
        return self.transform(x), y


class Holding(Wrapped):
    def __init__(self, x, y, transform):
        self.x, self.y, self.transform = x.clone(), y.clone(), transform

    def __len__(self):
        return len(self.y)

    def __getitem__(self, index):
        return self.transform(self.x[index]), self.y[index]


def opaque(x, y):
    class Opaque(data.Dataset):
        def __len__(self):
            return len(y)

        def __getitem__(self, index):
            return x[index], y[index]

    return Opaque()


@pytest.mark.parametrize("transform", [jitter, torch.neg])
@pytest.mark.parametrize("shared", [0, 7])
@pytest.mark.parametrize("kind", ["one data set", "two copies", "own arrays"])
def test_an_overlap_is_found_behind_any_transform(kind, shared, transform):
    (x, y), first, second = clouds(), list(range(0, 90, 2)), [*range(0, 2 * shared, 2), *range(1, 90, 2)]
    whole = opaque(x, y)

    def part(rows, change):
        if kind == "own arrays":
            return Holding(x[rows], y[rows], change)
        return Wrapped(Subset(whole, rows) if kind == "one data set" else TensorDataset(x[rows], y[rows]), change)

    table = effdepth.certify(network(), part(first, transform), part(second, torch.clone), ["1"])
    assert table.attrs["shared_inputs"] == shared
    wrong = x[second, :3].argmax(1) != y[second]
    assert table["holdout_error"].iloc[-1] == pytest.approx((shared + wrong[shared:].sum().item()) / len(second))


@pytest.mark.parametrize("augmented", [0, 1])
def test_sets_that_cannot_be_compared_are_refused_only_if_one_is_augmented(augmented):
    sets = [opaque(*clouds()), opaque(*clouds())]
    assert effdepth.certify(network(), *sets).attrs["shared_inputs"] == 0
    sets[augmented] = Wrapped(sets[augmented], jitter)
    with pytest.raises(EffdepthError, match="can't tell whether they overlap"):
        effdepth.certify(network(), *sets)


def test_nc4_is_undefined_for_a_backbone():
    values = [
        effdepth.probe(model, clouds(), layers="0", metrics="nc4")["nc4"].item()
        for model in (network(4), nn.Sequential(nn.Identity(), nn.Linear(6, 500)))
    ]
    assert (values[0] < 0.2, np.isnan(values[1])) == (True, True)
