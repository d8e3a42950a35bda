"""The rules that several tables share. F₀ is the bound's first term by the paper's protocol, and e the test error."""

from fractions import Fraction

import pandas as pd

from effdepth.bounds.terms import interval
from effdepth.claims.ruling import Ruling, compare, needs, share
from effdepth.experiments.published import as_printed, printed, published
from effdepth.wording import counted

NO_DEPTH = needs("a split whose clean networks all fit and separate")


def test_errors(clean: pd.DataFrame) -> Ruling:
    """The mean test error is within the larger of three printed deviations and 10% of the printed one.
    A network that did not fit counts too. A recipe that we chose because it gives the printed error decides nothing."""
    theirs = printed("table1").merge(as_printed(clean)[["dataset", "network"]].drop_duplicates())
    if theirs.empty:
        return needs("a network that the paper prints")
    (error, deviation), ours = theirs.loc[0, ["test_error", "test_deviation"]], clean["test_error"].mean()
    note = f"Measured {ours:.3g}, printed {error:g}. This is 1 of the {len(printed('table1'))} printed networks."
    ruling = compare("the gap", abs(ours - error), "≤", max(3 * deviation, 0.1 * error), note)
    is_chosen = (clean["dataset"] == "cifar10") & (clean["augmentation"] == "none")
    return ruling.undecided(f"{note} We chose this recipe partly for that agreement.") if is_chosen.any() else ruling


def bound_values(trials: pd.DataFrame) -> Ruling:
    """F₀ is within 3/15 of the printed bound minus p. It fails only if that is also outside F₀'s 95% interval.
    Fewer attempts or epochs than the paper's can only lower F₀, so with those it is undecided unless F₀ is higher."""
    cells = pd.concat([printed("table1"), printed("table2")]).drop_duplicates(["dataset", "network", "guess"])
    if (cell := as_printed(trials).merge(cells[["dataset", "network", "guess", "bound"]])).empty:
        return Ruling("not run", note="The paper prints no such cell.")
    if cell["blocks"].isna().all():
        return NO_DEPTH
    first, ours = cell.iloc[0], share(cell["protocol"])
    theirs = Fraction(str(first["bound"])) - Fraction(str(first["guess"]))
    note = f"F₀ is {cell['protocol'].sum()}/{len(cell)}, and the printed one {float(theirs):.2g}."
    ruling = compare("the gap", abs(ours - theirs), "≤", Fraction(3, 15), f"{note} This is 1 of {len(cells)} cells.")
    is_weaker = first["grade"] != "paper" or first["most_attempts"] < published()["protocol"]["attempts"]
    if is_weaker and ours <= theirs:
        return ruling.undecided(f"{note} More attempts or epochs could raise ours.")
    low, high = interval(ours, cell["split"].nunique())
    if ruling.outcome == "fails" and low <= theirs <= high:
        return ruling.undecided(f"{note} That is within our interval, {low:.2g} to {high:.2g}.")
    return ruling


def bound_valid(trials: pd.DataFrame) -> Ruling:
    """F₀ + p is at least the mean test error e in every cell. Only a cell with p < e can fail.
    A cell that two settings measure counts once, with the most trials."""
    if trials["blocks"].isna().all():
        return NO_DEPTH
    cell = ["train_size", "epochs", "guess"]
    cells = trials.groupby(["setting", *cell], as_index=False).agg(
        ones=("protocol", "sum"), trials=("protocol", "size"), error=("test_error", "mean")
    )
    cells = cells.sort_values("trials").drop_duplicates(cell, keep="last")
    if not (cells["guess"] < cells["error"]).any():
        return needs("a p below the test error, or it can't fail")
    cells["bound"] = cells["ones"] / cells["trials"] + cells["guess"]
    worst = cells.loc[(cells["bound"] - cells["error"]).idxmin()]
    note = f"The threshold is e. F₀ is {worst['ones']}/{worst['trials']} there."
    return compare(f"F₀ + p at p = {worst['guess']:g}", worst["bound"], "≥", worst["error"], note)


def proof_step(clean: pd.DataFrame) -> Ruling:
    """In at least 90% of runs, the network's effective layer also separates S₁ with S₂ as the network labels it."""
    if (runs := clean.drop_duplicates("key").dropna(subset="proof_step")).empty:
        return needs("a clean network that fits and separates")
    note = f"The median error is {runs['proof_step_error'].median():.2g}, beside ε = {runs['epsilon'].iloc[0]:g}. "
    note += f"One layer later, {runs['proof_step_later'].mean():.0%} pass."
    return compare(f"the share of {counted(len(runs), 'run')}", runs["proof_step"].mean(), "≥", 0.9, note)
