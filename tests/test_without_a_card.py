"""As much of the GPU path as can be checked on a machine that has none."""

import warnings
from concurrent.futures import ThreadPoolExecutor

import pytest
import torch
from helpers import spec
from test_trainers import batch, both_trainers
from torch.utils._python_dispatch import TorchDispatchMode

import effdepth
from effdepth.data.standard import read_sample
from effdepth.engine.training import checking, devices
from effdepth.engine.training.fast.batched import BatchedTrainer
from effdepth.engine.training.fast.stack import Stack
from effdepth.engine.training.group import Group
from effdepth.engine.training.inputs import DeviceData
from effdepth.engine.training.measuring import Measurer

CPU = torch.device("cpu")


def pose_as(monkeypatch, kind):
    monkeypatch.setattr(torch.Tensor, kind, True, raising=False)
    monkeypatch.setattr(torch.Tensor, "is_cpu", False, raising=False)


@pytest.mark.parametrize("shape", [("mlp", 16, 3), ("conv", 16, 1), ("conv", 10, 3), ("convres", 10, 2)])
def test_the_trainers_cuda_branches_in_float64(shape, monkeypatch):
    plain, batched = both_trainers(*shape, torch.float64)
    x, y = batch(shape[2], torch.float64)
    expected = plain.step(x, y, 0.1)
    with monkeypatch.context() as patch:
        pose_as(patch, "is_cuda")
        found = batched.step(x, y, 0.1)
    torch.testing.assert_close((found, batched.state(0)), (expected, plain.state(0)))


@pytest.mark.parametrize("kind", ["is_cuda", "is_mps"])
def test_the_probes_branches_for_other_devices(kind, monkeypatch):
    torch.manual_seed(0)
    model, data = effdepth.network("MLP-2-8").double(), (torch.randn(60, 1, 32, 32).double(), torch.arange(60) % 3)
    expected, moved, to_cpu = effdepth.probe(model, data, data), [], torch.Tensor.cpu
    pose_as(monkeypatch, kind)
    monkeypatch.setattr(torch.mps, "get_rng_state", torch.get_rng_state)
    monkeypatch.setattr(torch.mps, "set_rng_state", torch.set_rng_state)
    monkeypatch.setattr(torch.Tensor, "cpu", lambda tensor: moved.append(tensor.shape) or to_cpu(tensor))
    found = effdepth.probe(model, data, data)
    assert found.select_dtypes(float).to_numpy() == pytest.approx(expected.select_dtypes(float).to_numpy())
    assert ((60, 8) in moved) == (kind == "is_mps")


def test_tf32_is_on_for_the_steps_and_off_for_the_probes(monkeypatch):
    seen, step, walker = [], BatchedTrainer.step, BatchedTrainer.walker

    def spied(method):
        def spy(*arguments):
            seen.append((method.__name__, torch.backends.cudnn.allow_tf32, torch.backends.cuda.matmul.allow_tf32))
            return method(*arguments)

        return spy

    monkeypatch.setattr(BatchedTrainer, "step", spied(step))
    monkeypatch.setattr(BatchedTrainer, "walker", spied(walker))
    Group([spec(precision="tf32", epochs=1)], DeviceData(read_sample(), CPU)).advance()
    assert set(seen) == {("step", True, True), ("walker", False, False)}


def test_an_old_driver_is_named(monkeypatch):
    monkeypatch.setattr(torch.backends.cuda, "is_built", lambda: True)
    monkeypatch.setattr(torch.cuda, "is_available", lambda: warnings.warn("The driver is too old", stacklevel=1))
    with pytest.raises(effdepth.EffdepthError, match=r"-p device cpu.*torch says: The driver is too old"):
        devices.resolve("cuda")
    with pytest.warns(UserWarning, match="Training on the CPU.*too old"):
        assert devices.resolve("auto") == ["cpu"]


def test_a_card_that_torch_has_no_code_for_is_named(monkeypatch):
    monkeypatch.setattr(torch.version, "cuda", "13.0")
    monkeypatch.setattr(torch.cuda, "get_arch_list", lambda: ["sm_75", "sm_90a", "compute_120"])
    monkeypatch.setattr(torch.cuda, "get_device_capability", lambda _: (7, 0))
    monkeypatch.setattr(torch.cuda, "get_device_name", lambda _: "Tesla V100")
    with pytest.raises(effdepth.EffdepthError, match=r"V100 has compute capability 7.0.*built for 7.5 and later"):
        devices.prepare.__wrapped__("cuda:0", torch.get_num_threads())


def test_the_check_passes_on_the_cpu(effdepth):
    status, printed, _ = effdepth("check", "--device", "cpu")
    rows = [line.split() for line in printed.splitlines()[3:]]
    (batched,) = (row for row in rows if row[0] == "batched")  # the plain trainer is the yardstick itself
    assert (status, batched[3], 0 < float(batched[2]) < 0.03) == (0, "yes", True)


def test_the_check_admits_bfloat16_and_catches_a_wrong_trainer(monkeypatch):
    like, step = spec(architecture="conv", width=50, precision="bfloat16"), BatchedTrainer.step
    assert checking.distances(like, CPU, "batched", CPU).are_within("bfloat16")
    monkeypatch.setattr(BatchedTrainer, "step", lambda self, x, y, rate: step(self, x.flip(0), y, rate))
    assert not checking.distances(like, CPU, "batched", CPU).are_within("bfloat16")


def test_groups_that_share_a_card_share_its_time():
    card = torch.device("cuda:0")

    def second_group():
        with devices.in_use(card) as held:
            return held()

    with devices.in_use(card) as held, ThreadPoolExecutor(1) as thread:
        assert (held(), thread.submit(second_group).result(), held()) == (1, 0.5, 1)


class Waits(TorchDispatchMode):
    """Counts the values that the host reads from tensors. On a card it would wait for each."""

    count = 0

    def __torch_dispatch__(self, func, types, args=(), kwargs=None):
        self.count += func is torch.ops.aten._local_scalar_dense.default
        return func(*args, **kwargs or {})


def test_the_host_waits_for_no_batch_of_a_measurement():
    data, counts = DeviceData(read_sample(), CPU), []
    for size in (1000, 4000):
        run = spec(train_size=size)
        measurer = Measurer(run, data, Group([run], data).trainer, 0, epoch=1)
        with Waits() as waits:
            measurer.measure(0)
        counts.append(waits.count)
    assert counts[0] == counts[1] > 0


class Rehearsal:
    """Stands for `Replay` on a CPU. As a graph would, it keeps the first step that it is given."""

    def __init__(self, is_rate_stuck=False):
        self.step, self.is_rate_stuck = None, is_rate_stuck

    def total(self, step, batches):
        self.step, (rates, *others) = self.step or step, batches
        rates = rates[:1].expand_as(rates) if self.is_rate_stuck else rates
        return sum(self.step(*batch) for batch in zip(rates, *others, strict=True))


def test_warm_up_and_drops_reach_a_replayed_step_as_tensors():
    run, data = spec(warmup=1, milestones=(1,), epochs=2, learning_rate=0.01), DeviceData(read_sample(), CPU)
    replayed, usual = Group([run], data), Group([run], data)
    replayed._replay = Rehearsal()
    replayed.advance(), usual.advance()
    torch.testing.assert_close(replayed.trainer.state(0), usual.trainer.state(0))


@pytest.mark.parametrize("is_rate_stuck", [False, True])
def test_the_check_catches_a_replay_that_keeps_its_first_rate(is_rate_stuck, monkeypatch):
    def rehearsing(runs, data, trainer):
        group = Group(runs, data, trainer)
        group._replay = Rehearsal(is_rate_stuck) if trainer == "graph" else None
        return group

    monkeypatch.setattr(checking, "Group", rehearsing)
    assert checking.distances(spec(), CPU, "graph", CPU).are_within("float32") != is_rate_stuck


def test_the_comparison_notices_a_fault_that_only_one_network_in_colour_has(monkeypatch):
    stem = Stack._stem

    def faulty(stack, inputs):
        return stem(stack, inputs.flip(2) if len(inputs) == 1 else inputs)

    monkeypatch.setattr(Stack, "_stem", faulty)
    assert not checking.distances(spec(architecture="conv"), CPU, "batched", CPU).are_within("float32")
