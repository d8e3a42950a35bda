"""The plain trainer: the definition of training, against which the batched one is tested."""

import threading
from collections.abc import Sequence

import torch
from torch import Tensor
from torch.nn.functional import cross_entropy

from effdepth.data.sampling import weights_seed
from effdepth.engine.training.trainer import MOMENTUM_PREFIX, Walk
from effdepth.models.networks import Network
from effdepth.spec import MOMENTUM, Spec

_GLOBAL_GENERATOR = threading.Lock()  # torch initialises modules from it, and a Dask worker has threads


def initial_network(spec: Spec, channels: int, classes: int) -> Network:
    """PyTorch's default initialisation, from the run's own seed."""
    with _GLOBAL_GENERATOR, torch.random.fork_rng(devices=[]):
        torch.default_generator.manual_seed(weights_seed(spec))
        return Network(spec.architecture, spec.depth, spec.width, channels, classes)


def _weights(network: Network) -> dict[str, Tensor]:
    """The state dict without the batch norms' step counters, which nothing reads."""
    return {name: each for name, each in network.state_dict().items() if not name.endswith("num_batches_tracked")}


def initial_state(network: Network) -> dict[str, Tensor]:
    at_rest = {MOMENTUM_PREFIX + name: torch.zeros_like(each) for name, each in network.named_parameters()}
    return _weights(network) | at_rest


def restore(spec: Spec, state: dict[str, Tensor]) -> Network:
    """The network that a state describes, on the state's device."""
    classes = len(state["head.bias"])
    network = initial_network(spec, 1, classes)
    name, first = next(network.named_parameters())  # it meets the image, so its size tells the channels
    if (channels := state[name].numel() // first.numel()) > 1:
        network = initial_network(spec, channels, classes)
    network.to(state[name].device, state["head.bias"].dtype)
    state = {"head.weight": torch.zeros_like(network.head.weight)} | state  # a witness has none
    network.load_state_dict({name: state[name] for name in _weights(network)}, strict=False)
    return network


class PlainTrainer:
    """One `nn.Module` and one `torch.optim.SGD` for each network."""

    name = "plain"

    def __init__(self, spec: Spec, states: Sequence[dict[str, Tensor]]) -> None:
        self._half = spec.precision == "bfloat16"
        self._networks, self._optimisers = [], []
        for state in states:
            network = restore(spec, state)
            network.to(memory_format=torch.channels_last)
            optimiser = torch.optim.SGD(
                network.parameters(), momentum=MOMENTUM, weight_decay=spec.weight_decay, fused=True
            )
            for name, weight in network.named_parameters():
                momentum = torch.empty_like(weight).copy_(state[MOMENTUM_PREFIX + name])
                optimiser.state[weight]["momentum_buffer"] = momentum
            self._networks.append(network)
            self._optimisers.append(optimiser)

    def step(self, inputs: Tensor, labels: Tensor, rate: float) -> Tensor:
        losses = []
        for network, optimiser, x, y in zip(self._networks, self._optimisers, inputs, labels, strict=True):
            if not network.training:
                network.train()
            optimiser.param_groups[0]["lr"] = rate
            with torch.autocast(x.device.type, torch.bfloat16, enabled=self._half):
                loss = cross_entropy(network(x), y)
            optimiser.zero_grad()
            loss.backward()
            optimiser.step()
            losses.append(loss.detach())
        return torch.stack(losses)

    def state(self, member: int) -> dict[str, Tensor]:
        network, moving = self._networks[member], self._optimisers[member].state
        return _weights(network) | {
            MOMENTUM_PREFIX + name: moving[weight]["momentum_buffer"] for name, weight in network.named_parameters()
        }

    def walker(self, member: int) -> Walk:
        return self._networks[member].eval().walk
