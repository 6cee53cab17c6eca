"""Columns of numbers that name the rows, and so must not be learnt from."""

import warnings
from typing import Any

import numpy as np

from fastmine.errors import DataWarning

_MIN_COUNTER_ROWS = 10


def find_identifiers(frame: Any, names: list[str]) -> set[str]:
    """Those of some columns of a pandas frame that are identifiers. The user is told of each."""
    found = [name for name in names if _counts_rows(frame[name].to_numpy())]
    for name in found:
        message = f"column {name!r} is set aside as a row counter: --keep uses it"
        warnings.warn(message, DataWarning, stacklevel=4)
    return set(found)


def _counts_rows(column: np.ndarray) -> bool:
    """Whole numbers that only rise or only fall, or that are a shuffle of consecutive ones."""
    if column.dtype.kind not in "iuf":
        return False
    n_rows, column = len(column), column[~np.isnan(column)]
    if len(column) < max(_MIN_COUNTER_ROWS, 0.9 * n_rows) or (column != np.floor(column)).any():
        return False
    if (column[1:] > column[:-1]).all() or (column[1:] < column[:-1]).all():
        return True
    consecutive = float(column.max()) - float(column.min()) < n_rows
    return consecutive and len(np.unique(column)) == len(column)
