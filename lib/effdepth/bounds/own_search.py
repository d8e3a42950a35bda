"""`find_witness`: the search for a witness, on any torch module."""

import math
from numbers import Integral
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn.modules.batchnorm import _NormBase
from tqdm import tqdm

from effdepth.bounds.search import SPARE, Search
from effdepth.errors import EffdepthError
from effdepth.probes.batches import Inputs, Unpack, batches
from effdepth.probes.borrowing import borrowed, require_module
from effdepth.probes.depth import EPSILON, checked_epsilon
from effdepth.probes.nearest_centre import NonFiniteFeatures
from effdepth.probes.picking import picker
from effdepth.probes.pooling import Pool
from effdepth.probes.probing import probe
from effdepth.probes.pruning import copy_of
from effdepth.probes.taps import Taps, check_options
from effdepth.spec import SEARCH_BATCH

_FEWEST_STEPS = 16  # in an epoch, or a small set's search would end before it had begun


def require_whole(**counts: Any) -> None:
    for name, value in counts.items():
        least = 0 if name in ("seed", "search_epochs") else 1
        if not isinstance(value, Integral) or int(value) < least:
            raise EffdepthError(f"`{name}` must be a whole number, at least {least}; got {value!r}.")


def _trainable(model: nn.Module, example: Inputs) -> nn.Module:
    """A copy in at least single precision, with every weight free. Only its norms are in training mode."""
    trained = copy_of(model, example)
    if any(each.dtype in (torch.float16, torch.bfloat16) for each in trained.parameters()):
        trained.float()
    for module in trained.modules():
        if isinstance(module, _NormBase):
            module.train()
    for weight in trained.parameters():
        weight.requires_grad_(weight.is_floating_point())
    return trained


def search_from(
    model: nn.Module,
    data: Any,
    layer: str | None,
    epsilon: float,
    epochs: int,
    seed: int,
    is_quiet: bool = False,
    pool: Pool = None,
    unpack: Unpack | None = None,
) -> tuple[nn.Module, float]:
    """The best copy that the search finds, and its NCC error."""
    with borrowed(model, data), torch.inference_mode(False), torch.no_grad():
        torch.manual_seed(seed)
        example, _ = next(batches(data, model, unpack))
        name = Taps(model, layer, pool, example).names[-1]
        taps, best, trained = Taps(model, name, pool, example), copy_of(model, example), _trainable(model, example)
        size = taps.up_to(best, example.first(2), name).shape[1]

        def error_of(network: nn.Module) -> float:
            try:
                return probe(network, data, layers=name, pool=pool, unpack=unpack)["ncc_train_error"].item()
            except NonFiniteFeatures:
                return 1.0

        def features(places: Tensor) -> Tensor:
            return taps.up_to(trained, pick(places.cpu().numpy()), name).float()

        least, (pick, labels) = error_of(best), picker(data, trained, unpack)
        with torch.enable_grad():
            if least <= SPARE * epsilon or not features(torch.arange(2)).requires_grad:  # no weight comes before it
                return best.eval(), least
        weights = [each for each in trained.parameters() if each.requires_grad]
        numbers = torch.tensor(np.unique(labels, return_inverse=True)[1], device=weights[0].device)
        search = Search(features, weights, numbers, size, SEARCH_BATCH, seed)
        steps, allowed = max(_FEWEST_STEPS, len(labels) // SEARCH_BATCH), math.floor(epsilon * len(labels))
        with tqdm(range(epochs), "Searching for a witness", unit=" epochs", disable=is_quiet) as bar:
            for epoch in bar:
                with torch.enable_grad():
                    loss, is_promising = search.epoch(epoch, epochs, steps, allowed)
                if is_promising and math.isfinite(loss):
                    (candidate := copy_of(best, example)).load_state_dict(trained.state_dict())
                    if (error := error_of(candidate)) < least:
                        best, least = candidate, error
                    bar.set_postfix_str(f"NCC error {least:.2g}", refresh=False)
                if least <= SPARE * epsilon or not math.isfinite(loss):
                    break
    best.zero_grad()
    return best.eval(), least


def find_witness(
    model: nn.Module,
    data: Any,
    layer: str | None = None,
    *,
    epsilon: float = EPSILON,
    epochs: int = 30,
    seed: int = 0,
    pool: Pool = None,
    unpack: Unpack | None = None,
) -> nn.Module:
    """Search for weights with which `layer` separates `data`, to an NCC error of at most `epsilon`.

    It starts from the model's weights, and returns the best copy that it found, in evaluation mode: `probe` says
    whether that is a witness. `layer` is by default the last that `probe` would choose. `model` is left as it was.
    """
    require_module(model)
    check_options(pool, unpack)
    epsilon = checked_epsilon(epsilon)
    if not (layer is None or isinstance(layer, str)):
        raise EffdepthError(f"`layer` must be one name from the column `layer` of `probe`'s table; got {layer!r}.")
    require_whole(epochs=epochs, seed=seed)
    return search_from(model, data, layer, epsilon, epochs, seed, pool=pool, unpack=unpack)[0]
