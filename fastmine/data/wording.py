"""Numbers and text as messages, tables and figures spell them."""

from collections.abc import Callable
from typing import Any


def amount(value: float, digits: int = 5) -> str:
    """Whole from 10,000 up, where an exponent would be harder to read."""
    return f"{value:,.0f}" if 1e4 <= abs(value) < 1e15 else f"{value:z.{digits}g}"


def rounded(value: float) -> str:
    """To three digits, or to a whole number if that has more."""
    return f"{value:,.0f}" if 100 <= abs(value) < 1e15 else amount(value, 3)


def signed(value: float) -> str:
    return f"{'+' if value >= 0 else ''}{rounded(value)}"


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
