"""On a wide table, the columns that units of membership functions are built on.

A unit spans every column. Thousands that are noise would drown the few that matter.
"""

import numpy as np

from fastmine.data.relevance import MAX_RANKED_ROWS, relevance
from fastmine.data.schema import Encoded
from fastmine.models.holdout import Plan

_NARROW = 256  # columns
_ROWS_FOR_A_COLUMN = (
    4  # with more, a model can tell for itself, and find columns that work in pairs
)


def screen(table: Encoded, strata: np.ndarray, plan: Plan) -> np.ndarray | bool:
    """A mask, or True for all. The plan's held-out rows have no say, so they still judge fairly."""
    if plan.n_folds != 1 or len(table.schema) <= max(_NARROW, len(table) / _ROWS_FOR_A_COLUMN):
        return True
    rows = np.flatnonzero(plan.folds < 0)
    rows = rows[:: 1 + len(rows) // MAX_RANKED_ROWS]
    return relevance(table.take(rows), strata[rows]).promising()
