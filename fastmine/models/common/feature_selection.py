"""Univariate selection of columns on wide tables, for IncNet and FSM.

A unit is a product over all columns, so thousands of noisy ones would hide the few that matter.
"""

import numpy as np

from fastmine.data.preprocessing.relevance import MAX_RANKED_ROWS, relevance
from fastmine.data.schema import Encoded
from fastmine.models.common.holdout import HoldOut

_MIN_COLUMNS = 256
# With fewer, the models can still find two columns that matter only through their interaction.
_MIN_COLUMNS_PER_ROW = 2


def held_out(holdout: HoldOut) -> np.ndarray | None:
    """A mask of the validation rows, to keep them out of preprocessing; None unless one fold."""
    return holdout.folds >= 0 if holdout.n_folds == 1 else None


def select_columns(table: Encoded, strata: np.ndarray, holdout: HoldOut) -> np.ndarray | None:
    """A mask of the columns to use, or None for all. The validation rows are not looked at."""
    is_wide = len(table.schema) >= max(_MIN_COLUMNS, _MIN_COLUMNS_PER_ROW * len(table))
    if not is_wide or holdout.n_folds != 1:
        return None
    rows = np.flatnonzero(holdout.folds < 0)
    rows = rows[:: 1 + len(rows) // MAX_RANKED_ROWS]
    return relevance(table.take(rows), strata[rows]).promising()
