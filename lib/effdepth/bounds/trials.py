"""One indicator of the bound (Equation 8), apart from how its networks are trained.

The notebooks look their networks up in the store, and `estimate_bound` trains them on the spot. Both decide here.
"""

from collections.abc import Iterable, Iterator, Sequence

from effdepth.probes.depth import effective_depth

Errors = Sequence[float]  # a network's NCC error at each layer
RETRIES = 2  # how many further seeds are tried in the place of a dead run, by default
FITS = 0.01  # the largest train error of a clean network that counts as properly trained


def is_dead(train_error: float, commonest_share: float) -> bool:
    """Whether a network is hardly better on its training set than always giving the commonest label."""
    return train_error >= 0.95 * (1 - commonest_share)


def clean_depth(depth: int | None, train_error: float) -> int | None:
    """A clean network's effective depth, as the bound takes it: None unless it fits and separates."""
    return depth if train_error <= FITS else None


def until_enough_live(attempts: Iterable[Errors | None], wanted: int) -> Iterator[Errors | None]:
    """`attempts`, until `wanted` of them have lived. So a dead one, which is None, gives way to the next."""
    living = 0
    for errors in attempts:
        yield errors
        living += errors is not None
        if living == wanted:
            return


def indicator(attempts: Iterable[Errors | None], blocks: int | None, epsilon: float) -> bool:
    """Whether a corrupted network separates within `blocks`. An attempt is its NCC errors, or None if it is dead.

    Attempts are drawn only until one separates. With no depth to beat, or if all are dead, the indicator is 1:
    neither is evidence that the labels need more depth.
    """
    if blocks is None:
        return True
    all_dead = True
    for errors in attempts:
        if errors is not None:
            if effective_depth(errors[:blocks], epsilon):
                return True
            all_dead = False
    return all_dead
