"""Prose that states a shipped result. It is checked against the records each time that it is shown."""

from collections.abc import Callable
from contextlib import suppress


def checked(text: str, holds: Callable[[], object], contradicted: list[str]) -> str:
    """The text, or else a notice, and then it is added to `contradicted`. A check that can't find its rows fails."""
    with suppress(LookupError, ValueError, TypeError):
        if holds():
            return text
    contradicted.append(text)
    return f"**The records no longer bear out this text:** {text}"
