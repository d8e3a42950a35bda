"""Effective depth of neural networks, after Galanti, Galanti and Ben-Shaul (TMLR 2023).

The names in ``__all__`` are the public interface. They load on first use, because most of them need
torch and reading recorded runs doesn't.
"""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from effdepth.errors import EffdepthError

if TYPE_CHECKING:
    from effdepth.maths.depth import effective_depth
    from effdepth.models.networks import network
    from effdepth.models.norms import norm_bounds
    from effdepth.models.probing import probe

__version__ = "0.1.0"
__all__ = ["EffdepthError", "effective_depth", "network", "norm_bounds", "probe"]

_HOMES = {
    "effective_depth": "maths.depth",
    "network": "models.networks",
    "norm_bounds": "models.norms",
    "probe": "models.probing",
}


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module 'effdepth' has no attribute {name!r}")
    return getattr(import_module(f"effdepth.{_HOMES[name]}"), name)


def __dir__() -> list[str]:
    return [*__all__, "__version__"]
