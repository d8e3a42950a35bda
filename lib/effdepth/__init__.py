"""Effective depth of neural networks, after Galanti, Galanti and Ben-Shaul (TMLR 2023).

The names in ``__all__`` are the public interface. They load on first use, because most of them need
torch and reading recorded runs doesn't.
"""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from effdepth.errors import EffdepthError

if TYPE_CHECKING:
    from effdepth.bounds.estimate import estimate_bound
    from effdepth.bounds.folding import norm_bounds
    from effdepth.bounds.limits import certify
    from effdepth.bounds.own_search import find_witness
    from effdepth.experiments.recorded import layers, load, load_data, runs
    from effdepth.models.networks import network
    from effdepth.notebook.probe_plot import plot
    from effdepth.probes.cutting import cut
    from effdepth.probes.depth import effective_depth
    from effdepth.probes.probing import probe

__version__ = "0.4.0"
__all__ = [
    "EffdepthError",
    "certify",
    "cut",
    "effective_depth",
    "estimate_bound",
    "find_witness",
    "layers",
    "load",
    "load_data",
    "network",
    "norm_bounds",
    "plot",
    "probe",
    "runs",
]

_HOMES = {
    "certify": "bounds.limits",
    "cut": "probes.cutting",
    "effective_depth": "probes.depth",
    "estimate_bound": "bounds.estimate",
    "find_witness": "bounds.own_search",
    "layers": "experiments.recorded",
    "load": "experiments.recorded",
    "load_data": "experiments.recorded",
    "network": "models.networks",
    "norm_bounds": "bounds.folding",
    "plot": "notebook.probe_plot",
    "probe": "probes.probing",
    "runs": "experiments.recorded",
}


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module 'effdepth' has no attribute {name!r}")
    return getattr(import_module(f"effdepth.{_HOMES[name]}"), name)


def __dir__() -> list[str]:
    return [*__all__, "__version__"]
