"""On a wide table, the columns that units of membership functions are built on.

A unit spans every column. Thousands that are noise would drown the few that matter.
"""

import numpy as np

from fastmine.data.preprocessing.relevance import MAX_RANKED_ROWS, relevance
from fastmine.data.schema import Encoded
from fastmine.models.common.holdout import HoldOut

_MIN_COLUMNS = 256
# With fewer, the models can still find two columns that say nothing alone and much together.
_MIN_COLUMNS_PER_ROW = 2


def held_out(plan: HoldOut) -> np.ndarray | None:
    """A mask of the rows that must have no say in what is learnt of the columns, if one can."""
    return plan.folds >= 0 if plan.n_folds == 1 else None


def select_columns(table: Encoded, strata: np.ndarray, plan: HoldOut) -> np.ndarray | None:
    """A mask, or None for all. The plan's held-out rows have no say, so they still judge fairly."""
    is_wide = len(table.schema) >= max(_MIN_COLUMNS, _MIN_COLUMNS_PER_ROW * len(table))
    if not is_wide or plan.n_folds != 1:
        return None
    rows = np.flatnonzero(plan.folds < 0)
    rows = rows[:: 1 + len(rows) // MAX_RANKED_ROWS]
    return relevance(table.take(rows), strata[rows]).promising()
