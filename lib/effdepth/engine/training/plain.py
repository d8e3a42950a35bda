"""The plain trainer: the definition of training, against which the batched one is tested."""

import threading
from collections.abc import Iterator, Sequence
from contextlib import contextmanager

import torch
from torch import Tensor
from torch.nn.functional import cross_entropy

from effdepth.data.sampling import weights_seed
from effdepth.engine.training.trainer import BETA_2, MOMENTUM_PREFIX, SQUARE_PREFIX, STEPS, Walk
from effdepth.models.networks import Network
from effdepth.models.own import is_own
from effdepth.spec import Optimizer, Spec

_GLOBAL_GENERATOR = threading.Lock()  # torch initialises modules from it, and a Dask worker has threads


def initial_network(spec: Spec, channels: int, classes: int) -> Network:
    """PyTorch's default initialisation, from the run's own seed."""
    with _GLOBAL_GENERATOR, torch.random.fork_rng(devices=[]):
        torch.default_generator.manual_seed(weights_seed(spec))
        return Network(spec.architecture, spec.depth, spec.width, channels, classes)


@contextmanager
def seeded(spec: Spec, epoch: int) -> Iterator[None]:
    """For a network that draws as it trains, as with dropout. Its draws depend on the epoch, so it resumes exactly."""
    with _GLOBAL_GENERATOR, torch.random.fork_rng(devices=[]):
        torch.manual_seed((weights_seed(spec) + epoch + 1) % 2**63)
        yield


def _weights(network: Network) -> dict[str, Tensor]:
    """The state dict without the batch norms' step counters, which nothing reads."""
    return {name: each for name, each in network.state_dict().items() if not name.endswith("num_batches_tracked")}


def initial_state(network: Network, optimizer: Optimizer = "sgd") -> dict[str, Tensor]:
    state, parameters = _weights(network), dict(network.named_parameters())
    for prefix in _moments(optimizer).values():
        state |= {prefix + name: torch.zeros_like(each) for name, each in parameters.items()}
    return state if optimizer == "sgd" else state | {STEPS: torch.zeros(1)}


def _moments(optimizer: Optimizer) -> dict[str, str]:
    """torch's name for each part of a weight's state, and the prefix that it has in ours."""
    if optimizer == "sgd":
        return {"momentum_buffer": MOMENTUM_PREFIX}
    return {"exp_avg": MOMENTUM_PREFIX, "exp_avg_sq": SQUARE_PREFIX}


def _optimiser(spec: Spec, network: Network) -> torch.optim.Optimizer:
    if spec.optimizer == "sgd":
        return torch.optim.SGD(network.parameters(), momentum=spec.momentum, weight_decay=spec.weight_decay, fused=True)
    kind = torch.optim.Adam if spec.optimizer == "adam" else torch.optim.AdamW
    return kind(network.parameters(), betas=(spec.momentum, BETA_2), weight_decay=spec.weight_decay, fused=True)


def _for_grey_images(spec: Spec, state: dict[str, Tensor], classes: int) -> Network | None:
    """A state doesn't say whether its images are grey or in colour, but its shapes do."""
    try:
        network = initial_network(spec, 1, classes)
    except (RuntimeError, ValueError):  # a user's own network may be made for colour only
        return None
    fits = all(name not in state or state[name].shape == each.shape for name, each in _weights(network).items())
    return network if fits else None


def restore(spec: Spec, state: dict[str, Tensor]) -> Network:
    """The network that a state describes, on the state's device."""
    classes = len(state["head.bias"])
    network = _for_grey_images(spec, state, classes) or initial_network(spec, 3, classes)
    network.to(state["head.bias"].device, state["head.bias"].dtype)
    state = {"head.weight": torch.zeros_like(network.head.weight)} | state  # a witness has none
    network.load_state_dict({name: state[name] for name in _weights(network)}, strict=False)
    return network


class PlainTrainer:
    """One `nn.Module` and one of torch's optimisers for each network."""

    name = "plain"

    def __init__(self, spec: Spec, states: Sequence[dict[str, Tensor]]) -> None:
        self._half, self._moments = spec.precision == "bfloat16", _moments(spec.optimizer)
        self._networks, self._optimisers = [], []
        self.head_inputs = states[0]["head.bias"].new_zeros(len(states))
        for state in states:
            network = restore(spec, state)
            if not is_own(spec.architecture):  # whose code may count on the usual layout, as `view` does
                network.to(memory_format=torch.channels_last)
            optimiser = _optimiser(spec, network)
            for name, weight in network.named_parameters():
                for part, prefix in self._moments.items():
                    optimiser.state[weight][part] = torch.empty_like(weight).copy_(state[prefix + name])
                if STEPS in state:
                    optimiser.state[weight]["step"] = state[STEPS][0].float().clone()
            self._networks.append(network)
            self._optimisers.append(optimiser)

    def step(self, inputs: Tensor, labels: Tensor, rate: float) -> Tensor:
        losses, sizes = [], []
        for network, optimiser, x, y in zip(self._networks, self._optimisers, inputs, labels, strict=True):
            if not network.training:
                network.train()
            optimiser.param_groups[0]["lr"] = rate
            with torch.autocast(x.device.type, torch.bfloat16, enabled=self._half):
                features = network.features(x)
                loss = cross_entropy(network.head(features), y)
            optimiser.zero_grad()
            loss.backward()
            optimiser.step()
            losses.append(loss.detach())
            sizes.append(features.detach().abs().sum())
        self.head_inputs += torch.stack(sizes)
        return torch.stack(losses)

    def state(self, member: int) -> dict[str, Tensor]:
        network, moving = self._networks[member], self._optimisers[member].state
        state, parameters = _weights(network), dict(network.named_parameters())
        for part, prefix in self._moments.items():
            state |= {prefix + name: moving[weight][part] for name, weight in parameters.items()}
        return state | ({STEPS: moving[network.head.bias]["step"][None]} if "exp_avg" in self._moments else {})

    def walker(self, member: int) -> Walk:
        return self._networks[member].eval().walk
