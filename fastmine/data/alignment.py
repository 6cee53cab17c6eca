"""Rows are paired by position, which a pandas index may contradict."""

import sys
import warnings
from typing import Any

from fastmine.errors import DataWarning


def warn_of_other_orders(**by_row: Any) -> None:
    """Warn if two of the arguments, such as `X=` and `y=`, have one index in two orders."""
    if (pandas := sys.modules.get("pandas")) is None:
        return
    indexed = (pandas.DataFrame, pandas.Series)
    indexes = [(name, each.index) for name, each in by_row.items() if isinstance(each, indexed)]
    for name, index in indexes[1:]:
        first, reference = indexes[0]
        if _is_reordering(index, reference):
            title = "".join(f" {each!r}" for each in index.names if each is not None)
            warnings.warn(
                f"{first} and {name} have the same index{title} in different orders, and rows are "
                f"paired by position: to pair them by index, pass {name}.loc[{first}.index]",
                DataWarning,
                stacklevel=4,
            )


def _is_reordering(index: Any, other: Any) -> bool:
    if len(index) != len(other) or index.nlevels != other.nlevels or index.equals(other):
        return False
    if index.is_monotonic_increasing and other.is_monotonic_increasing:
        return False
    return bool(index.isin(other).all() and other.isin(index).all())
