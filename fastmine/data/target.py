"""A target that no model has interpreted yet: classes or numbers, possibly with holes."""

from typing import Any

import numpy as np

from fastmine.data.columns import Column, Factor, as_factor, as_numbers
from fastmine.data.labels import Labels
from fastmine.data.tables import as_column
from fastmine.errors import DataError

MAX_NUMBERED_CLASSES = 20
_TASKS = (None, "classification", "regression")


def means_classes(column: Column, task: str | None) -> bool:
    """Without a `task`, anything but numbers does, and so do a few whole numbers."""
    if task not in _TASKS:
        raise ValueError(f"task must be one of {', '.join(map(repr, _TASKS))}; got {task!r}")
    if task is not None:
        return task == "classification"
    if isinstance(column, Factor) or column.dtype.kind not in "iuf":
        return True
    limit = max(MAX_NUMBERED_CLASSES, min(len(column) / 100, 50))
    for part in (column[:1000], column):  # the first rows of a measurement spare hashing the rest
        levels = as_factor(part).levels
        if len(levels) > limit or any(level % 1 != 0 for level in levels):
            return False
    return True


def as_target(y: Any, n_rows: int, task: str | None = None) -> Column:
    """Sorted symbols for classes, and float64 for numbers. Without a `task`, the values decide."""
    column = Factor(y.codes, y.classes.tolist()) if isinstance(y, Labels) else as_column(y)
    if (n := len(column.codes if isinstance(column, Factor) else column)) != n_rows:
        raise DataError(f"y has {n} values for {n_rows} rows")
    if means_classes(column, task):
        return column if isinstance(y, Labels) else as_factor(column).in_order()
    return as_numbers(column, name_of(y)).astype(np.float64, copy=False)


def name_of(y: Any) -> str:
    name = getattr(y, "name", None)
    return name if isinstance(name, str) and name else "target"


def rows_by_class(classes: Factor) -> list[np.ndarray]:
    """Each class's rows in their order. Rows without a label are in none."""
    narrow = classes.codes.astype(np.min_scalar_type(-len(classes.levels) - 1))  # for radix sort
    ends = np.bincount(classes.codes + 1, minlength=len(classes.levels) + 1).cumsum()
    return np.split(np.argsort(narrow, kind="stable"), ends[:-1])[1:]
