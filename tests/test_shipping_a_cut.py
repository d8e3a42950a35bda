"""A cut as an ordinary module: under threads, in training, in half precision, compiled, exported and saved."""

import copy
import functools
import threading
import weakref
from concurrent.futures import ThreadPoolExecutor

import onnxruntime
import pytest
import torch
import transformers
from helpers import ROOT
from torch import nn
from torchvision.models.resnet import BasicBlock, ResNet

import effdepth
from effdepth import EffdepthError

pytestmark = pytest.mark.filterwarnings("ignore:The PyTorch API of nested")
LABELS, FREE = torch.arange(24) % 3, torch.export.Dim.AUTO
SMALL = {"vocab_size": 50, "num_hidden_layers": 3, "num_attention_heads": 2, "num_labels": 3, "pad_token_id": 0}


def texts():
    mask = (torch.arange(7) < torch.randint(3, 8, (24, 1))).long()
    return {"input_ids": torch.randint(1, 50, (24, 7)) * mask, "attention_mask": mask}


def pictures():
    return {"x": torch.randn(24, 3, 32, 32)}


def classifier(kind, **sizes):
    return transformers.AutoModelForSequenceClassification.from_config(
        transformers.AutoConfig.for_model(kind, **SMALL, **sizes)
    )


CASES = {
    "distilbert": (
        lambda: classifier("distilbert", dim=16, hidden_dim=16),
        texts,
        "distilbert.transformer.layer.1",
        "mean",
    ),
    "bert": (lambda: classifier("bert", hidden_size=16, intermediate_size=16), texts, "bert.encoder.layer.1", "first"),
    "gpt2": (lambda: classifier("gpt2", n_embd=16, bos_token_id=1, eos_token_id=1), texts, "transformer.h.1", "last"),
    "resnet": (lambda: ResNet(BasicBlock, [1] * 4, 3), pictures, "layer1.0.relu#2", None),
}


@functools.cache
def case(name):
    """A model, some inputs, and its cut."""
    torch.manual_seed(0)
    make, draw, layer, pool = CASES[name]
    model, inputs = make(), draw()
    return model, inputs, effdepth.cut(model, (inputs, LABELS), layer, pool=pool)


@pytest.mark.parametrize("name", CASES)
def test_a_cut_trains_all_its_weights_and_holds_as_many_as_certify_says(name):
    (model, inputs, short), (_, draw, layer, pool) = case(name), CASES[name]
    trained = copy.deepcopy(short).train()
    nn.functional.cross_entropy(trained(**inputs), LABELS).backward()
    assert all(each.grad is not None for each in trained.parameters())
    assert all(each.grad is None for each in (*short.parameters(), *model.parameters()))
    cut, whole = effdepth.certify(model, (inputs, LABELS), (draw(), LABELS), layer, pool=pool)["weights"]
    assert sum(each.numel() for each in short.parameters()) == cut < whole


@pytest.mark.parametrize("dtype", [torch.float16, torch.bfloat16])
@pytest.mark.parametrize("name", ["distilbert", "resnet"])
def test_half_precision(name, dtype):
    _, inputs, short = case(name)
    rough = copy.deepcopy(short).to(dtype)(
        **{key: x.to(dtype) if x.is_floating_point() else x for key, x in inputs.items()}
    )
    assert (rough - short(**inputs)).norm() < 0.1 * rough.norm()


def test_the_last_token_is_the_last_that_the_mask_shows():
    model, inputs, short = case("gpt2")
    states = copy.deepcopy(model).eval()(**inputs, output_hidden_states=True).hidden_states[2]
    last = states[torch.arange(24), inputs["attention_mask"].sum(1) - 1]
    torch.testing.assert_close(short(**inputs), short.head(last))


def few_and_free(inputs):
    return {key: x[:4].clone() for key, x in inputs.items()}, {key: {0: FREE} for key in inputs}


@pytest.mark.parametrize("way", ["compile", "export", "strict export"])
def test_compiled_and_exported(way):
    _, inputs, short = case("resnet")
    few, free = few_and_free(inputs)
    if way == "compile":
        program = torch.compile(short, fullgraph=True, backend="eager")
    else:
        program = torch.export.export(short, (), few, dynamic_shapes=free, strict=way != "export").module()
    torch.testing.assert_close(program(**inputs), short(**inputs))


@pytest.mark.filterwarnings("ignore")
def test_onnxruntime_gives_the_cuts_scores():
    _, inputs, short = case("distilbert")
    few, free = few_and_free(inputs)
    torch.onnx.export(short, (), "cut.onnx", kwargs=few, dynamic_shapes=free, verbose=False)
    (scores,) = onnxruntime.InferenceSession("cut.onnx").run(None, {key: x.numpy() for key, x in inputs.items()})
    torch.testing.assert_close(torch.tensor(scores), short(**inputs), atol=1e-4, rtol=1e-4)


class Waiting(nn.Module):
    """Once `barrier` is set, every thread is inside the network at the same time."""

    barrier = None

    def forward(self, x):
        if Waiting.barrier:
            Waiting.barrier.wait(60)
        return x


@pytest.mark.parametrize("layer", ["2", "1#2"])
def test_each_thread_gets_its_own_scores(layer, monkeypatch):
    twice, batches = Waiting(), torch.randn(4, 24, 5)
    short = effdepth.cut(nn.Sequential(nn.Linear(5, 5), twice, nn.Linear(5, 5), twice), (batches[0], LABELS), layer)
    expected = list(map(short, batches))
    monkeypatch.setattr(Waiting, "barrier", threading.Barrier(4))
    with ThreadPoolExecutor(4) as threads:
        torch.testing.assert_close(list(threads.map(short, batches)), expected)


def test_a_cut_can_be_probed_certified_and_cut_again():
    _, inputs, short = case("distilbert")
    last, first = (f"body.distilbert.transformer.layer.{at}" for at in (1, 0))
    error = (short(**inputs).argmax(1) != LABELS).double().mean()
    assert effdepth.probe(short, (inputs, LABELS), layers=last, pool="mean")["ncc_train_error"].item() == error
    assert effdepth.certify(short, (inputs, LABELS), (texts(), LABELS), last, pool="mean")["disagreement"].max() == 0
    assert effdepth.cut(short, (inputs, LABELS), first, pool="mean")(**inputs).shape == (24, 3)


class Encoder(nn.Module):
    """In training it also has a side branch, as GoogLeNet has."""

    def __init__(self):
        super().__init__()
        self.encoder, self.side = (
            nn.TransformerEncoder(nn.TransformerEncoderLayer(4, 2, 8, batch_first=True), 2),
            nn.Linear(4, 4),
        )

    def forward(self, x):
        side = self.side(x) if self.training else None
        return self.encoder(x, src_key_padding_mask=x[:, :, 0] == 0), side


@pytest.mark.parametrize("pool", [None, "mean"])
def test_padding_counts_alike_with_and_without_gradients_and_a_training_branch_is_kept(pool):
    x = torch.randn(24, 7, 4) * texts()["attention_mask"][:, :, None]
    short = effdepth.cut(Encoder(), (x, LABELS), "encoder.layers.0", pool=pool)
    with torch.no_grad():
        expected = short(x)
    torch.testing.assert_close(short(x), expected, atol=1e-4, rtol=1e-4)
    assert short.train()(x).shape == (24, 3)


@pytest.mark.parametrize("call", [effdepth.cut, effdepth.find_witness])
def test_a_copy_that_would_use_the_originals_weights_is_refused(call):
    model = nn.Sequential(nn.Linear(5, 5), nn.Linear(5, 3))
    model[0].forward = functools.partial(lambda held, x: nn.Linear.forward(held(), x), weakref.ref(model[0]))
    with pytest.raises(EffdepthError, match=r"still uses the original's 0\.weight"):
        call(model, (torch.randn(24, 5), LABELS), "0")


def test_cuts_that_release_688497b_saved_give_the_same_scores_and_can_be_saved_again():
    saved = torch.load(ROOT / "tests/reference/cuts-688497b.pt", weights_only=False)
    torch.save(saved, "again.pt")
    for cuts in (saved, torch.load("again.pt", weights_only=False)):
        assert len(cuts) == 4
        for short, arguments, scores in cuts.values():
            torch.testing.assert_close(short(*arguments), scores)
