"""Effective depth of neural networks, after Galanti, Galanti and Ben-Shaul (TMLR 2023).

The names in ``__all__`` are the public interface. They load on first use, because most of them need
torch and reading recorded runs doesn't.
"""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from effdepth.errors import EffdepthError

if TYPE_CHECKING:
    from effdepth.experiments.own_bound import estimate_bound
    from effdepth.maths.depth import effective_depth
    from effdepth.models.networks import network
    from effdepth.models.norms import norm_bounds
    from effdepth.models.probing import probe
    from effdepth.notebook.probe_plot import plot
    from effdepth.recorded import load, load_data, runs

__version__ = "0.1.0"
__all__ = [
    "EffdepthError",
    "effective_depth",
    "estimate_bound",
    "load",
    "load_data",
    "network",
    "norm_bounds",
    "plot",
    "probe",
    "runs",
]

_HOMES = {
    "effective_depth": "maths.depth",
    "estimate_bound": "experiments.own_bound",
    "load": "recorded",
    "load_data": "recorded",
    "network": "models.networks",
    "norm_bounds": "models.norms",
    "plot": "notebook.probe_plot",
    "probe": "models.probing",
    "runs": "recorded",
}


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module 'effdepth' has no attribute {name!r}")
    return getattr(import_module(f"effdepth.{_HOMES[name]}"), name)


def __dir__() -> list[str]:
    return [*__all__, "__version__"]
