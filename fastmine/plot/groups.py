"""Splits rows into the groups that a figure tells apart: classes, or quarters of a target."""

from itertools import pairwise
from typing import Any, NamedTuple

import numpy as np

from fastmine.data.columns import MISSING, Column, Factor, as_days
from fastmine.data.tables import as_column
from fastmine.data.target import as_target, rows_by_class
from fastmine.data.wording import amount
from fastmine.plot import style

MAX_CLASSES = 56
REST: dict[str, Any] = {"color": style.GREY, "marker": "o"}


class Group(NamedTuple):
    """Some rows, with their label in the legend and their colour and marker."""

    label: str
    look: dict[str, Any]
    rows: np.ndarray
    code: int = MISSING  # of its class


def target_of(y: Any, n_rows: int, task: str | None = None) -> Column:
    """Without `y`, all rows are of one class. Dates become years with a fraction."""
    if y is None:
        return Factor(np.zeros(n_rows, dtype=np.int8), ["all rows"])
    if getattr(getattr(y, "dtype", None), "kind", None) == "M" and task is None:
        return as_target(1970 + as_days(as_column(y), "y") / 365.2425, n_rows, "regression")
    return as_target(y, n_rows, task)


def by_class(classes: Factor, limit: int = MAX_CLASSES) -> list[Group]:
    """A group for each of the largest classes, and a last, grey one for all other rows."""
    named = style.largest(classes.sizes(), limit)
    group_of = np.full(len(classes.levels) + 1, len(named), dtype=np.int8)
    group_of[named] = range(len(named))
    labels = style.labels_of([classes.levels[code] for code in named])
    labels.append("other" if len(named) < len(classes.levels) else "no label")
    *parts, rest = rows_by_class(Factor(group_of[classes.codes], labels))
    groups = [
        Group(labels[i], style.class_style(i), rows, int(named[i])) for i, rows in enumerate(parts)
    ]
    return groups + [Group(labels[-1], REST, rest)] * bool(len(rest))


def groups_of(y: Any, n_rows: int, limit: int = 40) -> list[Group]:
    """The classes that have rows, or the quarters of a numeric target."""
    target = target_of(y, n_rows)
    if not isinstance(target, Factor):
        known = np.isfinite(target)
        ends = np.unique(np.quantile(target[known], np.linspace(0, 1, 5), method="nearest"))
        ends = ends if len(ends) > 1 else ends.repeat(2)
        codes = np.where(known, np.searchsorted(ends[1:-1], target), MISSING)
        spans = [f"{amount(low)} to {amount(high)}" for low, high in pairwise(ends)]
        target = Factor(codes, spans)
    return [group for group in by_class(target, limit) if len(group.rows)]
