"""What a reader is told of settings: a label for each, and one line for them all."""

from collections.abc import Sequence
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


def subjects(settings: Sequence[Setup]) -> str:
    """Which networks are trained on which data."""
    networks: dict[str, list[str]] = {}
    for setting in settings:
        networks.setdefault(setting.facts.title, []).append(setting.values.family)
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
