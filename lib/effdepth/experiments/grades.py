"""How near a setting is to the paper's. A stand-in never answers for the paper."""

from collections.abc import Iterable, Sequence
from typing import Literal, get_args

from effdepth.data.images import Facts
from effdepth.experiments.parameters.schema import RECIPES, Settings

Grade = Literal["no grade", "paper", "shortened", "stand-in"]  # mathematics and witnesses need none
SHORTEST = 200  # epochs; by then the paper's rate has been at its last value for 40
# Repeats may differ, and so may precision, which the paper doesn't state.
_ALIKE = ("architecture", "width", "batch_size", "learning_rate", "milestones", "decay", "weight_decay")
_ALIKE_TOO = ("augmentation", "probe_point", "measure_on", "rival", "optimizer", "momentum", "warmup")


def grade(ours: Settings, data: tuple[Facts, int], paper: Settings, papers_data: tuple[Facts, int]) -> Grade:
    """Each data set comes with the size of its training set. Any depth within the paper's range is its network.

    The paper's training is that of its text or of its authors' code. A trial has the grade of its clean networks.
    """
    by_its_code = RECIPES["code"] | ({"augmentation": "none"} if paper.augmentation == "none" else {})
    trainings = (paper, paper.model_copy(update=by_its_code))
    is_papers = (
        data == papers_data
        and paper.depths[0] <= ours.depths[0] <= ours.depths[-1] <= paper.depths[-1]
        and any(all(getattr(ours, name) == getattr(each, name) for name in _ALIKE + _ALIKE_TOO) for each in trainings)
    )
    if is_papers and ours.epochs == paper.epochs:
        return "paper"
    return "shortened" if is_papers and not ours.rival and SHORTEST <= ours.epochs < paper.epochs else "stand-in"


def best(grades: Iterable[Grade]) -> Grade:
    return min(grades, key=get_args(Grade).index, default="stand-in")


def worst(grades: Sequence[Grade]) -> Grade:
    return max(grades, key=get_args(Grade).index)
