"""The column that a user means."""

from collections.abc import Iterable
from numbers import Integral
from typing import Any

from fastmine.data.columns import match
from fastmine.data.wording import listed
from fastmine.errors import DataError


def find_column(column: Any, names: Iterable[str], role: str = "column") -> str:
    """Its name as the table spells it. A whole number that names none is a position."""
    names = list(names)
    (j,) = match([column], names) if isinstance(column, str | Integral) else (None,)
    if j is None and isinstance(column, Integral) and -len(names) <= int(column) < len(names):
        j = int(column)
    if j is None:
        raise DataError(f"the {role} {column!r} is not among the columns {listed(names, 20)}")
    return names[j]
