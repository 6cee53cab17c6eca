"""Numbers and text as messages, tables and figures spell them."""

from collections.abc import Callable
from typing import Any


def amount(value: float, digits: int = 5) -> str:
    """Whole from 10,000 up, where an exponent would be harder to read."""
    return f"{value:,.0f}" if 1e4 <= abs(value) < 1e15 else f"{value:z.{digits}g}"


def printable(text: str) -> str:
    """With escapes for control characters, which a terminal would obey."""
    return "".join(char if char.isprintable() else repr(char)[1:-1] for char in text)


def count(n: int, noun: str) -> str:
    return f"{n:,} {noun}{'s' * (n != 1)}" if n else f"no {noun}s"


def sized(size: float, plural: str) -> str:
    singular = "leaf" if plural == "leaves" else plural.removesuffix("s")
    return f"{size:,.0f} {singular if round(size) == 1 else plural}"


def listed(items: list[Any], limit: int = 5, spell: Callable[[Any], str] = repr) -> str:
    more = f" and {len(items) - limit} more" if len(items) > limit else ""
    return ", ".join(map(spell, items[:limit])) + more
