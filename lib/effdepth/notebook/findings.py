"""Prose that states a shipped result. It is checked against the records each time that it is shown."""

from collections.abc import Callable
from contextlib import suppress


def is_borne_out(holds: Callable[[], object]) -> bool:
    """A check that can't find its rows fails."""
    with suppress(LookupError, ValueError, TypeError):
        return bool(holds())
    return False


def contradicted(text: str) -> str:
    return f"**The records no longer bear out this text:** {text}"
