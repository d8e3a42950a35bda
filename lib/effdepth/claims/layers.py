"""The rules of the figures. Each takes the layers of the networks that count, and joins their seeds by the median.

d(ε) is the effective depth that the joined errors give.
"""

import numpy as np
import pandas as pd

from effdepth.claims.ruling import Ruling, all_of, compare, needs
from effdepth.claims.seeds import effective_depths, joined
from effdepth.probes.depth import separates
from effdepth.wording import listed

DEEP = 8
SEPARABLE, NOISY = 0.01, 0.02  # the ε of the depth sweeps' rules, and of the noise sweeps'
TOLERANCES = (0.005, 0.01, 0.02, 0.05)


def _errors(layers: pd.DataFrame, by: str) -> pd.DataFrame:
    """Train NCC error: a row for each value of `by`, and a column for each layer."""
    return joined(layers, by_epoch=by == "epoch").pivot(index=by, columns="layer", values="ncc_train_error")


def _depths(final: pd.DataFrame, by: str, epsilon: float, beyond: int = 0) -> pd.Series:
    """A network that never separates counts as L + `beyond`."""
    return effective_depths(final, epsilon, by).fillna(final.groupby(by)["depth"].max() + beyond)


def _spearman(values: pd.Series) -> float:
    """With their index. Constant values have no trend, and count as a correlation of 0."""
    return float(np.corrcoef(np.arange(len(values)), values.rank())[0, 1]) if values.nunique() > 1 else 0.0


def separable_from(final: pd.DataFrame, epsilon: float) -> int:
    """The least L₀ from which every layer of every depth is within ε."""
    rows = joined(final)
    within = separates(rows["ncc_train_error"], rows["leave_one_out_error"], epsilon)
    return 1 + max(rows["layer"][~within], default=0)


def shallow_separation(final: pd.DataFrame) -> Ruling:
    """At the largest L, d(0.01) is at most L − 2. Below L = 12 the paper's own Figure 1 would fail that."""
    if (depth := final["depth"].max()) < 12:
        return needs("a network with L ≥ 12")
    return compare(f"the depth d(0.01) at L = {depth}", _depths(final, "depth", SEPARABLE)[depth], "≤", depth - 2)


def minimal_depth(final: pd.DataFrame) -> Ruling:
    """From some L₀ on, every layer has a train NCC error of at most 0.01, and at least two depths exceed L₀."""
    depths = sorted(set(final["depth"]))
    if sum(depth >= DEEP for depth in depths) < 3:  # with fewer, the rule could hardly hold
        return needs(f"three depths of at least {DEEP}")
    stricter = f"At ε = 0.005 it is {separable_from(final, 0.005)}."
    return compare("the least L₀", separable_from(final, SEPARABLE), "<", depths[-2], stricter)


def layers_agree(points: pd.DataFrame) -> Ruling:
    """For each layer up to 8, the train NCC error spans at most 0.06 over L ≥ 8, at the recipe's own probe point."""
    if (deep := points[points["depth"] >= DEEP])["depth"].nunique() < 2:
        return needs(f"two depths of at least {DEEP}")
    own, other = (
        _errors(deep[deep["is_own_point"] == is_own], "depth").loc[:, :DEEP].agg(np.ptp) for is_own in (True, False)
    )
    note = f"At the other probe point it is {other.max():.3g}."
    return compare(f"the widest span, at layer {own.idxmax()}", own.max(), "≤", 0.06, note)


def separate_together(layers: pd.DataFrame) -> Ruling:
    """For L ≥ 12, the epochs at which layers 8 to L first reach an error of 0.01 span at most 10% of training."""
    if (deep := layers[layers["depth"] >= 12]).empty:
        return needs("a network with L ≥ 12")
    rulings, drops = [], [int(epoch) for epoch in deep["milestones"].iloc[0].split()]
    for depth, rows in deep.groupby("depth"):
        reached = _errors(rows, "epoch").loc[:, DEEP:] <= SEPARABLE
        gap, epochs, first = np.diff(reached.index, prepend=0).max(), reached.index[-1], reached.idxmax()
        if gap > epochs / 10:
            return needs("a measurement in every tenth of training")
        if not reached.any().all():
            return compare(f"layers that never reach it, at L = {depth}", (~reached.any()).sum(), "≤", 0)
        note = f"Measured every {gap} epochs."
        if all(any(0 < epoch - drop <= 2 * gap for drop in drops) for epoch in first):
            note += " All cross within two measurements of a drop in the learning rate, which may be the cause."
        rulings.append(compare(f"the widest span, at L = {depth}", np.ptp(first) / epochs, "≤", 0.1, note))
    return max(rulings, key=lambda ruling: ruling.number)


def depth_independent(final: pd.DataFrame) -> Ruling:
    """For ε = 0.005, 0.01, 0.02 and 0.05, d spans at most 1 over L ≥ 8. Never separating counts as L."""
    if (deep := final[final["depth"] >= DEEP])["depth"].nunique() < 2:
        return needs(f"two depths of at least {DEEP}")
    spans = pd.Series({epsilon: np.ptp(_depths(deep, "depth", epsilon)) for epsilon in TOLERANCES})
    note = ""
    if len(failing := spans.index[spans > 1]):
        looser = spans.index[spans.index > failing.max()]
        note = f"It holds from ε = {looser[0]} on." if len(looser) else f"It also fails at ε = {TOLERANCES[-1]}."
    return compare(f"the widest span, at ε = {spans.idxmax()}", spans.max(), "≤", 1, note)


def deeper_collapses(final: pd.DataFrame) -> Ruling:
    """The Spearman correlation of L with the top layer's train CDNV is at most −0.8."""
    tops = joined(final).query("layer == depth").set_index("depth")["cdnv_train"].sort_index()
    if len(tops) < 3 or tops.hasnans:
        return needs("a finite top-layer CDNV at three depths")
    return compare("the correlation", _spearman(tops), "≤", -0.8)


def noise_deepens(final: pd.DataFrame) -> Ruling:
    """d(0.02) gains at least 1, and never falls by over 0.5 between levels. Never separating counts as L + 1."""
    found, depth = _depths(final, "noise", NOISY, beyond=1), final["depth"].max()
    if len(found) < 2 or found.get(0, depth + 1) > depth:  # or the depth has no room to gain 1
        return needs("a clean network that fits and separates, and a noisy one that isn't dead")
    words = found.map(lambda each: f"more than {depth}" if each > depth else f"{each:g}")
    note = f"It is {listed(f'{each} at {noise:.0%}' for noise, each in words.items())}."
    if (found.iloc[1:] > depth).all():
        note += " No noisy network separates, so noise prevented separation, and did not just delay it."
    return all_of(
        compare("the gain", found.iloc[-1] - found.iloc[0], "≥", 1, note),
        compare("the largest fall", -found.diff().min(), "≤", 0.5, note),
    )


def noise_blurs(final: pd.DataFrame) -> Ruling:
    """The Spearman correlation of noise with train NCC accuracy, averaged over layers, is at most −0.8."""
    means = joined(final).groupby("noise")[["ncc_train_error", "ncc_test_error"]].mean()
    if len(means) < 3:
        return needs("three noise levels with networks that count")
    tested = listed(f"{error:.3f} at {noise:.0%}" for noise, error in means["ncc_test_error"].items())
    return compare("the correlation", _spearman(1 - means["ncc_train_error"]), "≤", -0.8, f"Test NCC error: {tested}.")
