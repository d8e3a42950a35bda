"""Parameter files as people type them, how layers combine, and the profiles that ship."""

import codecs
from pathlib import Path

import pytest
from helpers import TINY, settings

from effdepth import EffdepthError
from effdepth.cli.request import Request
from effdepth.experiments.catalogue import NOTEBOOKS, find_notebooks
from effdepth.experiments.parameters.schema import NAMES, coerce
from effdepth.experiments.parameters.sets import ParameterSet, combine
from effdepth.experiments.profiles import Profile, paper_experiment
from effdepth.experiments.published import printed as printed_table
from effdepth.notebook.namespace import read_parameters
from effdepth.store.runs import Store

CLEAN = "dataset: cifar10\ndepths: [3, 5, 8]\nweight_decay: 0.001\nguesses: [0.1]\nsettings:\n  - width: 50\n"


def read(content):
    Path("p.yaml").write_bytes(content if isinstance(content, bytes) else content.encode())
    return ParameterSet.read(Path("p.yaml"))


@pytest.mark.parametrize(
    "typed",
    [
        CLEAN,
        codecs.BOM_UTF8 + CLEAN.encode(),
        CLEAN.replace("\n", "\r\n").encode("utf-16"),
        CLEAN.replace("  ", "\t").replace(": ", ":\t"),
        CLEAN.replace("0.001", "1e-3"),
        CLEAN.replace("[0.1]", "10%"),
        CLEAN.replace("[0.1]", "0.1"),
        CLEAN.replace("cifar10", "CIFAR-10"),
        CLEAN.replace("[3, 5, 8]", "3,5,8"),
        CLEAN.replace("[3, 5, 8]", "8 5 3 3"),
        CLEAN.replace("50", "050").replace("weight_decay", "Weight-Decay"),
    ],
)
def test_each_spelling_gives_the_clean_files_values(typed):
    values = {"dataset": "cifar10", "depths": (3, 5, 8), "weight_decay": 0.001, "guesses": (0.1,)}
    assert read(typed) == ParameterSet(values, [{"width": 50}])


@pytest.mark.parametrize(
    ("typed", "message"),
    [
        ("width: 5\nepoch: 3\n", "line 2: there is no parameter 'epoch'. Did you mean 'epochs'"),
        ("width: 5\n\nwidth: 6\n", "line 3: width is already set on line 1"),
        ("settings:\n  - width: 5\n  - width: -5\n", "line 3: width can't be '-5'"),
        ("dataset: mnsit\n", "line 1: .*Did you mean 'mnist'"),
        ("noise_levels: 0,1\n", "line 1: .*decimal mark"),
        ("guesses: 0,1;0,2\n", "line 1: .*decimal mark"),
        ("guesses: 10\n", "line 1: .*such as 0.1 or 10%"),
        ("width: 5\nepochs:3\nseeds: 1\n", "line 2: not YAML"),
        ("epochs:\n", "line 1: epochs can't be ''"),
        ("", "line 1: there are no parameters"),
        ("width: 5\nprofile:\n", "line 2: profile takes"),
        ("just words", "line 1: .*'name: value'"),
        ("settings:\n  - device: cpu\n", "line 2: device applies to a whole notebook"),
        (b"width: 5\n# caf\xe9\n", "line 2: .*UTF-8"),
    ],
)
def test_a_fault_is_given_with_file_line_and_cause(typed, message):
    with pytest.raises(EffdepthError, match=f"p.yaml, {message}"):
        read(typed)


@pytest.mark.parametrize(
    ("name", "value"),
    [("epochs", 0), ("epochs", True), ("epochs", "2.5"), ("epsilon", "nan"), ("device", "gpu"), ("milestones", "1.5")],
)
def test_values_out_of_range(name, value):
    with pytest.raises(EffdepthError, match=f"{name} can't be"):
        coerce(name, value, "-p")


def test_strings_are_coerced_by_their_declared_type():
    assert coerce("weight_decay", "5e-4", "-p") == 0.0005
    assert coerce("augmentation", "false", "-p") == "none"
    assert coerce("noise_levels", "0,0.05,7%", "-p") == (0, 0.05, 0.07)
    assert coerce("milestones", "none", "-p") == ()
    assert coerce("train_size", "ALL", "-p") == "all"


def test_a_recipe_is_a_preset():
    code = settings(recipe="code", dataset="cifar10", decay=0.5)
    assert (code.milestones, code.decay) == ((60, 100, 200), 0.5)
    assert (code.probe_point, code.augmentation, code.measure_on) == ("before-norm", "small-turn", "augmented")
    assert (settings(dataset="cifar10").augmentation, settings().augmentation) == ("full-turn", "none")


def test_p_overrides_every_entry_and_equal_entries_merge():
    table = ParameterSet({"width": 1, "epochs": 9}, [{"width": 2}, {}])
    assert combine([table], NAMES) == [{"width": 2, "epochs": 9}, {"width": 1, "epochs": 9}]
    assert combine([table, ParameterSet({"width": 3})], NAMES) == [{"width": 3, "epochs": 9}] * 2
    assert len(Request(["fig4"], "paper", [("dataset", "mnist")]).experiments()["fig04"].settings) == 1


def test_bare_papermill_with_a_file_and_p_overrides_every_entry_too():
    notebook, paper = NOTEBOOKS["fig02"], Profile.find("paper")
    own = paper.parameters(notebook)
    _, layer = read_parameters(notebook, own.values | {"profile": "paper", "settings": own.settings, "width": "7"})
    assert [entry["width"] for entry in paper.values(notebook, [layer])] == [7, 7, 7]


@pytest.mark.parametrize("text", ["fig1", "Fig01", "figure-1", "notebooks/fig01_separability_by_layer.ipynb"])
def test_notebook_names(text):
    assert find_notebooks(text) == [NOTEBOOKS["fig01"]]


def test_the_paper_and_tiny_profiles_have_every_notebook():
    expected = [notebook for notebook in NOTEBOOKS.values() if notebook.experiment]
    assert Profile.find("paper").notebooks() == Profile.find(str(TINY)).notebooks() == expected


CAPTIONS = {
    "CIFAR-10, CONV-L-400": (1, 7, 8),
    "CIFAR-10, CONV-10-400": (3, 15),
    "CIFAR-10, CONVRES-L-500": (5, 6),
    "CIFAR-10, MLP-L-300": (9, 10),
    "MNIST, CONV-L-50": (11, 12),
    "Fashion-MNIST, MLP-L-100": (13, 14),
    "CIFAR-10, CONVRES-10-500": (16,),
    "CIFAR-10, MLP-10-500": (17,),
    "Fashion-MNIST, CONV-10-100": (18,),
    "MNIST, CONV-10-50": (19,),
}


@pytest.mark.parametrize(("caption", "figures"), CAPTIONS.items())
def test_paper_files_match_the_captions_and_share_their_runs(caption, figures):
    experiments = [paper_experiment(NOTEBOOKS[f"fig{number:02}"], Store(Path("store"))) for number in figures]
    for experiment in experiments:
        assert [setting.label for setting in experiment.settings] == [caption]
        assert experiment.specs() == experiments[0].specs()
    run = experiments[0].specs()[0]
    assert (run.epochs, run.batch_size, run.subset) == (500, 128, "all")
    assert run.milestones == ((60, 100, 200) if "CIFAR" in caption else (60, 120, 160))
    assert run.augmentation == ("small-turn" if "CIFAR-10, CONV" in caption else "none")


def test_figure_two_shares_the_runs_of_figure_one():
    one, two = (paper_experiment(NOTEBOOKS[name], Store(Path("store"))).specs() for name in ("fig01", "fig02"))
    assert set(one) < set(two)


@pytest.mark.parametrize("table", ["table1", "table2"])
def test_paper_tables_have_the_printed_cells(table):
    experiment = paper_experiment(NOTEBOOKS[table], Store(Path("store")))
    cells = [
        (each.facts.name, each.values.network(depth), guess)
        for each in experiment.settings
        for depth in each.values.depths
        for guess in each.values.guesses
    ]
    printed = list(printed_table(table)[["dataset", "network", "guess"]].itertuples(index=False, name=None))
    assert cells == printed + [(data, network.replace("RES", ""), p) for data, network, p in printed[-3:]]
    assert [each.size for each in experiment.settings] == [27_100, 30_000, 25_000, 25_000, 25_000]


@pytest.mark.parametrize(
    ("name", "value"),
    [
        ("noise_levels", "1,5%"),
        ("guesses", "5%; 7,5 %"),
        ("train_size", "10.000"),
        ("depths", "1.000"),
        ("milestones", "1.000"),
    ],
)
def test_a_mark_with_two_readings_is_refused(name, value):
    with pytest.raises(EffdepthError, match="may"):
        coerce(name, value, "here")


def test_marks_with_one_reading():
    assert coerce("noise_levels", "1%,5%", "here") == coerce("noise_levels", "0.010, 5%", "here") == (0.01, 0.05)
    assert (coerce("train_size", "1e4", "here"), coerce("epochs", "10.0", "here")) == (10_000, 10)


@pytest.mark.parametrize(
    "asked",
    [
        {"pairs": [("epochs", "5"), ("epochs", "7")]},
        {"pairs": [("weight_decay", "0"), ("Weight-Decay", "1")]},
        {"pairs": [("device", "cpu")], "device": "cuda"},
    ],
)
def test_a_name_given_twice_is_refused(asked):
    with pytest.raises(EffdepthError, match="given twice"):
        Request(["fig1"], **asked)


def test_a_name_without_effect_is_refused_wherever_it_is_given():
    Path("mine").mkdir()
    (file := Path("mine", NOTEBOOKS["fig01"].name + ".yaml")).write_text("settings:\n  - {splits: 2}")
    for ask in (
        lambda: Request(["fig1"], files=[file]),
        lambda: Request(["fig1"], "mine").experiments(),
        lambda: read_parameters(NOTEBOOKS["fig01"], {"splits": 2}),
    ):
        with pytest.raises(EffdepthError, match="splits has no effect on fig01"):
            ask()


def test_noise_that_redraws_no_label_is_refused():
    with pytest.raises(EffdepthError, match=r"redraws none of 100 labels.*at least 0\.01"):
        Request(["fig3"], pairs=[("train_size", "100"), ("noise_levels", "0.005")]).experiments()["fig03"].specs()


@pytest.mark.parametrize(
    "typed",
    [
        "grid: {weight_decay: [0, 0,0005]}",
        "grid: {decay: [0,5, 1]}",
        "noise_levels: [0, 0,5]",
        "settings: [{guesses: [7,5%]}]",
    ],
)
def test_a_decimal_comma_is_refused_inside_a_list_too(typed):
    with pytest.raises(EffdepthError, match=r"line 1: .*decimal mark"):
        read(typed)


def test_a_list_needs_no_spaces():
    assert read("grid: {warmup: [0,5,10], momentum: [0,0.5]}").grid == {"warmup": [0, 5, 10], "momentum": [0, 0.5]}


@pytest.mark.parametrize(
    ("typed", "sizes"),
    [
        ("dataset: own", ["all"]),
        ("grid: {dataset: [mnist, own]}", [50, "all"]),
        ("settings: [{dataset: own}, {dataset: mnist}]", ["all", 50]),
        ("train_size: 20\ngrid: {dataset: [own]}", [20]),
        ("settings: [{train_size: 20}]\ngrid: {dataset: [own]}", [20]),
    ],
)
def test_own_data_is_used_whole_wherever_it_is_named(typed, sizes):
    Path("own").mkdir()
    assert [entry["train_size"] for entry in combine([ParameterSet({"train_size": 50}), read(typed)], NAMES)] == sizes


def test_a_warm_up_that_is_longer_than_the_run_is_refused():
    with pytest.raises(EffdepthError, match="warmup is 41 epochs, and a run has only 40"):
        Request(["fig1"], pairs=[("warmup", "41")]).experiments()
