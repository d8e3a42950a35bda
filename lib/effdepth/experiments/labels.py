"""What a reader is told of settings: a label for each, and one line for them all."""

from collections.abc import Sequence
from itertools import chain
from typing import Any

from effdepth.experiments.parameters.schema import NAMES
from effdepth.experiments.setups import Setup
from effdepth.wording import listed

_FORMS = {
    "train_size": "m = {:,}",
    "corrupted_epochs_share": "control (epochs × {:g})",
    "seeds": "{} seeds",
    "epochs": "{} epochs",
    "guesses": "p = {}",
    "epsilon": "ε = {:g}",
}
# A recipe and an optimiser bring other values with them, so they come before those. A list of depths says the least.
_FIRST = ("train_size", "recipe", "optimizer", "corrupted_epochs_share")
_OF_REPEATS = {"seeds", "first_seed", "retries", "depths", "noise_levels", "device"}
ORDER = (*_FIRST, *(name for name in NAMES if name not in (*_FIRST, "depths")), "depths")


def _label(name: str, value: Any) -> str:
    if isinstance(value, tuple):
        value = listed(f"{each:g}" for each in value)
    return _FORMS.get(name, f"{name} {{}}").format(value)


def tell_apart(settings: Sequence[Setup]) -> None:
    """Extend equal labels by the parameters in which their settings differ."""
    for name in ORDER:
        for label in dict.fromkeys(setting.label for setting in settings):
            alike = [setting for setting in settings if setting.label == label]
            values = [each.size if name == "train_size" else getattr(each.values, name) for each in alike]
            for setting, value in zip(alike, values, strict=True):
                if len(set(values)) > 1 and (name, value) != ("corrupted_epochs_share", 1):
                    setting.label += ", " + _label(name, value)


def _trains_alike(one: Setup, other: Setup) -> bool:
    """Whether two entries ask for seeds of the same network, trained and measured in the same way."""
    ours, theirs = one.values, other.values
    share_a_network = set(ours.depths) & set(theirs.depths) and set(ours.noise_levels) & set(theirs.noise_levels)
    return bool(share_a_network) and ours.model_dump(exclude=_OF_REPEATS) == theirs.model_dump(exclude=_OF_REPEATS)


def pool_and_tell_apart(settings: Sequence[Setup]) -> None:
    """As `tell_apart`, but entries with seeds of the same network get one label, and so are one setting."""
    pools: list[list[Setup]] = []
    for setting in settings:
        alike = [pool for pool in pools if any(_trains_alike(setting, each) for each in pool)]
        pools = [pool for pool in pools if pool not in alike] + [[*chain(*alike), setting]]
    wholes = []
    for pool in pools:
        depths = tuple(sorted({depth for each in pool for depth in each.values.depths}))
        wholes.append(whole := pool[0].but({"depths": depths}))
        whole.label = f"{whole.facts.title}, {whole.values.family}"
    tell_apart(wholes)
    for whole, pool in zip(wholes, pools, strict=True):
        for setting in pool:
            setting.label, setting.family = whole.label, whole.values.family


def subjects(settings: Sequence[Setup]) -> str:
    """Which networks are trained on which data."""
    networks: dict[str, list[str]] = {}
    for setting in settings:
        networks.setdefault(setting.facts.title, []).append(setting.family)
    data: dict[str, list[str]] = {}
    for title, families in networks.items():
        data.setdefault(listed(families), []).append(title)
    return "; ".join(f"{families} on {listed(titles)}" for families, titles in data.items())


def extent(settings: Sequence[Setup], uses_splits: bool, epochs: set[int]) -> str:
    """The images and the epochs, and the arithmetic unless it is float32."""
    sizes = listed(f"{size:,}" for size in sorted(setting.size for setting in settings))
    images = f"splits with m = {sizes}" if uses_splits else f"{sizes} training images"
    precisions = sorted({setting.values.precision for setting in settings})
    arithmetic = "" if precisions == ["float32"] else f" in {listed(precisions)}"
    return f"{images}{';' if len(epochs) > 1 else ','} {listed(sorted(epochs))} epochs{arithmetic}"
