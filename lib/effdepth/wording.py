"""Lists and counts, as prose."""

from collections.abc import Iterable


def listed(items: Iterable[object]) -> str:
    """Distinct items as prose: "a", "a and b", "a, b and c"."""
    *most, last = [*dict.fromkeys(map(str, items))] or ["none"]
    return f"{', '.join(most)} and {last}" if most else last


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 'es' if noun.endswith(('s', 'ch')) else 's'}"
