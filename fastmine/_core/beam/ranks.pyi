import numpy as np

from fastmine._core.table.presort import SortedColumns

N_LEVEL_SLOTS: int

def rank_columns(
    columns: SortedColumns,
) -> tuple[np.ndarray, np.ndarray, np.ndarray, np.ndarray]: ...
