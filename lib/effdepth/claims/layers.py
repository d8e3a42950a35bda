"""Rules for the claims about layers: separability, collapse and label noise.

a(L, l) is the final train NCC accuracy at layer l of an L-block network, averaged over seeds.
"""

from collections.abc import Callable, Sequence
from itertools import pairwise
from typing import NamedTuple

import numpy as np
import pandas as pd

from effdepth.claims.ruling import ROUNDING, Ruling, needs, ruled, undertrained
from effdepth.maths.depth import effective_depth

DEEP = 8
SEPARABLE = 0.99


class Net(NamedTuple):
    """One network. `errors` has the train NCC errors by measured epoch, and is empty if it diverged."""

    depth: int
    noise: float
    errors: dict[int, Sequence[float]]
    top_cdnv: float = np.nan

    @property
    def final(self) -> Sequence[float]:
        return self.errors[max(self.errors)] if self.errors else ()


def _groups(nets: Sequence[Net], by: Callable[[Net], float]) -> dict[float, list[Net]]:
    finished = [net for net in nets if net.errors]
    return {value: [net for net in finished if by(net) == value] for value in sorted(set(map(by, finished)))}


def _by_depth(nets: Sequence[Net], least: int = 1) -> dict[float, list[Net]]:
    return _groups([net for net in nets if net.noise == 0 and net.depth >= least], lambda net: net.depth)


def _accuracy(nets: Sequence[Net]) -> np.ndarray:
    return 1 - np.mean([net.final for net in nets], axis=0)


def _mean_depth(nets: Sequence[Net], epsilon: float, beyond: int = 0) -> float:
    """A network that never separates counts as L + `beyond`."""
    return float(np.mean([effective_depth(net.final, epsilon) or net.depth + beyond for net in nets]))


def _undertrained(nets: Sequence[Net], epsilon: float = 0.01) -> Ruling | None:
    deep = [net for net in nets if net.noise == 0 and net.depth >= DEEP]
    return undertrained(
        [effective_depth(net.final, epsilon) is not None for net in deep], f"clean, deep (ε = {epsilon})"
    )


def _spearman(values: dict[float, float]) -> float:
    """Constant values have no trend, and count as a correlation of 0."""
    ranks = pd.Series(list(values.values())).rank()
    return float(np.corrcoef(np.arange(len(ranks)), ranks)[0, 1]) if ranks.nunique() > 1 else 0.0


def _separable_from(groups: dict[float, list[Net]]) -> int:
    """The least L₀ with a(L, l) ≥ 0.99 for all L ≥ l ≥ L₀."""
    below = (np.flatnonzero(_accuracy(group) < SEPARABLE - ROUNDING) for group in groups.values())
    return max((int(layers[-1]) + 2 for layers in below if len(layers)), default=1)


def shallow_separation(nets: Sequence[Net]) -> Ruling:
    if guard := _undertrained(nets):
        return guard
    if not (deep := _by_depth(nets, DEEP)):
        return needs(f"a network with L ≥ {DEEP}")
    mean = _mean_depth(deep[max(deep)], 0.01)
    return ruled(mean <= max(deep) - 2, f"At L = {max(deep)}, mean d(0.01) is {mean:.3g}.")


def minimal_depth(nets: Sequence[Net]) -> Ruling:
    if guard := _undertrained(nets):
        return guard
    if len(groups := _by_depth(nets)) < 2 or max(groups) < DEEP:
        return needs(f"two depths, one of them at least {DEEP}")
    start, second = _separable_from(groups), list(groups)[-2]
    return ruled(start < second, f"The least L₀ is {start}; the second-largest L is {second}.")


def layers_agree(nets: Sequence[Net]) -> Ruling:
    if len(deep := _by_depth(nets, DEEP)) < 2:
        return needs(f"two depths of at least {DEEP}")
    spans = np.ptp([_accuracy(group)[:DEEP] for group in deep.values()], axis=0)
    return ruled(
        spans.max() <= 0.06 + ROUNDING,
        f"The widest span is {spans.max():.3f}, at layer {spans.argmax() + 1}.",
    )


def separate_together(nets: Sequence[Net]) -> Ruling:
    if guard := _undertrained(nets):
        return guard
    if not (groups := _by_depth(nets, 12)):
        return needs("a network with L ≥ 12")
    spans = {}
    for depth, group in groups.items():
        epochs = np.array(sorted(group[0].errors))
        if np.diff(epochs, prepend=0).max() > epochs[-1] / 10:
            return needs("a measurement in every tenth of training")
        errors = np.mean([[net.errors[epoch] for epoch in epochs] for net in group], axis=0)
        reached = 1 - errors[:, DEEP - 1 :] >= SEPARABLE - ROUNDING
        if not reached.any(0).all():
            return ruled(False, f"At L = {depth}, layer {reached.any(0).argmin() + DEEP} never reaches {SEPARABLE}.")
        spans[depth] = np.ptp(epochs[reached.argmax(0)]) / epochs[-1]
    widest = max(spans, key=spans.__getitem__)
    return ruled(
        spans[widest] <= 0.1 + ROUNDING,
        f"The widest span is {spans[widest]:.0%} of training, at L = {widest}.",
    )


def layer_eight(nets: Sequence[Net], printed_layer: int) -> Ruling:
    if guard := _undertrained(nets):
        return guard
    if not (groups := _by_depth(nets, printed_layer)):
        return needs(f"a network with L ≥ {printed_layer}")
    start = _separable_from(groups)
    return ruled(start <= printed_layer, f"a(L, l) ≥ {SEPARABLE} from layer {start}; printed: {printed_layer}.")


def depth_independent(nets: Sequence[Net]) -> Ruling:
    if guard := _undertrained(nets, 0.005):
        return guard
    if len(deep := _by_depth(nets, DEEP)) < 2:
        return needs(f"two depths of at least {DEEP}")
    spans = {e: np.ptp([_mean_depth(group, e) for group in deep.values()]) for e in (0.005, 0.01, 0.02, 0.05)}
    listed = ", ".join(f"{span:.3g} at ε = {epsilon}" for epsilon, span in spans.items())
    return ruled(max(spans.values()) <= 1 + ROUNDING, f"Mean d spans {listed}.")


def deeper_collapses(nets: Sequence[Net]) -> Ruling:
    tops = {depth: float(np.mean([net.top_cdnv for net in group])) for depth, group in _by_depth(nets).items()}
    if len(tops) < 3 or not np.isfinite(list(tops.values())).all():
        return needs("a finite top-layer CDNV at three depths")
    correlation = _spearman(tops)
    return ruled(correlation <= -0.8 + ROUNDING, f"Spearman correlation of L with top-layer CDNV: {correlation:.2f}.")


def noise_deepens(nets: Sequence[Net]) -> Ruling:
    if guard := _undertrained(nets, 0.02):
        return guard
    if len(levels := _groups(nets, lambda net: net.noise)) < 2:
        return needs("two noise levels")
    means = [_mean_depth(group, 0.02, beyond=1) for group in levels.values()]
    steady = all(later >= earlier - 0.5 - ROUNDING for earlier, later in pairwise(means))
    listed = ", ".join(f"{mean:.3g} at {100 * noise:g}%" for noise, mean in zip(levels, means, strict=True))
    return ruled(steady and means[-1] - means[0] >= 1 - ROUNDING, f"Mean d(0.02), with never as L + 1: {listed}.")


def noise_blurs(nets: Sequence[Net]) -> Ruling:
    if len(levels := _groups(nets, lambda net: net.noise)) < 3:
        return needs("three noise levels")
    correlation = _spearman({noise: float(_accuracy(group).mean()) for noise, group in levels.items()})
    return ruled(correlation <= -0.8 + ROUNDING, f"Spearman correlation of noise with accuracy: {correlation:.2f}.")


def layer_six(nets: Sequence[Net], layer: int, accuracy: float, noise_from: float) -> Ruling:
    levels = _groups([net for net in nets if net.depth >= layer], lambda net: net.noise)
    noisy = [_accuracy(group)[layer - 1] for noise, group in levels.items() if noise >= noise_from]
    if 0 not in levels or not noisy:
        return needs(f"a clean network, and one with {noise_from:.0%} noise or more")
    clean = _accuracy(levels[0])[layer - 1]
    evidence = f"Layer {layer}: {clean:.4f} when clean, and at most {max(noisy):.4f} from {noise_from:.0%} noise."
    return ruled(clean > accuracy > max(noisy), evidence)
