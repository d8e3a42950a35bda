"""How near a setting is to the paper's. A stand-in never answers for the paper."""

from collections.abc import Iterable, Iterator, Sequence
from typing import get_args

from effdepth.experiments.parameters.schema import RECIPES, preset
from effdepth.experiments.setups import Grade, Setup

SHORTEST, AFTER_LAST_DROP = 200, 20  # epochs
# Repeats may differ, and so may how often a run is measured, and its precision, which the paper doesn't state.
_ALIKE = {"fingerprint", "train_size", "architecture", "width", "batch_size", "learning_rate", "milestones", "decay"}
_ALIKE |= {"weight_decay", "augmentation", "probe_point", "measure_on", "rival", "optimizer", "momentum", "warmup"}


def _training(setting: Setup) -> dict[str, object]:
    return setting.spec("all", 1, 0).model_dump(include=_ALIKE)


def _readings(paper: Setup) -> Iterator[Setup]:
    """Its text, and its authors' code with the augmentation on or off. That code computes CONVRES as CONV."""
    if paper.values.rival:
        yield paper
        return
    text, code = (preset(recipe, paper.values.dataset) for recipe in RECIPES)
    by_code = [code, code | {"augmentation": "none"}]
    by_code += [each | {"architecture": "conv"} for each in by_code if paper.values.architecture == "convres"]
    yield from map(paper.but, [text, *by_code])


def _grade(ours: Setup, paper: Setup) -> Grade:
    """Any depth within the paper's range is its network."""
    own, theirs = ours.values, paper.values
    if _training(ours) != _training(paper) or own.depths[0] < theirs.depths[0] or own.depths[-1] > theirs.depths[-1]:
        return "stand-in"
    if own.epochs == theirs.epochs:
        return "paper"
    fewest = max(SHORTEST, *(drop + AFTER_LAST_DROP for drop in theirs.milestones))
    return "shortened" if not own.rival and fewest <= own.epochs < theirs.epochs else "stand-in"


def grade(ours: Setup, papers: Sequence[Setup]) -> Grade:
    """Against the settings of the `paper` profile. A trial has the grade of its clean networks."""
    residual = {(each.facts, each.values.width) for each in papers if each.values.architecture == "convres"}
    # Where that profile has both readings of CONVRES, the plain one is no network of the paper's text.
    named = (
        each for each in papers if each.values.architecture != "conv" or (each.facts, each.values.width) not in residual
    )
    return best(_grade(ours, reading) for paper in named for reading in _readings(paper))


def best(grades: Iterable[Grade]) -> Grade:
    return min(grades, key=get_args(Grade).index, default="stand-in")


def worst(grades: Sequence[Grade]) -> Grade:
    return max(grades, key=get_args(Grade).index)
