"""The one error that means bad input, as opposed to a fault in this package."""

from collections.abc import Iterable
from difflib import get_close_matches


class EffdepthError(ValueError):
    """Something a user can put right. The message names the cause and the cure."""

    def _render_traceback_(self) -> list[str]:
        """Jupyter shows these lines in place of a traceback."""
        return [f"effdepth: {self}"]


def suggestion(wrong: str, choices: Iterable[str]) -> str:
    """A sentence that offers the closest choice, or lists them where none is close."""
    choices = list(choices)
    if close := get_close_matches(wrong.lower(), choices, n=1):
        return f"Did you mean '{close[0]}'?"
    return f"Choose from {', '.join(choices[:40])}{', …' if len(choices) > 40 else ''}."


class OutOfMemory(EffdepthError):
    """Made from the name of the network that was in training."""

    def __str__(self) -> str:
        return (
            f"One {self.args[0]} doesn't fit in the device's free memory. Finished runs and checkpoints are kept. "
            "Free it of other work, or lower --jobs, width, depths or batch_size."
        )
