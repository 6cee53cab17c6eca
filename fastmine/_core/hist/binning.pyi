import numpy as np

from fastmine._core.table.presort import SortedColumns

MISSING: int

def cut_columns(
    columns: SortedColumns, dated: np.ndarray, n_threads: int, max_cuts: int = ...
) -> tuple[np.ndarray, np.ndarray]: ...
def find_bins(
    values: np.ndarray,
    keys: np.ndarray,
    starts: np.ndarray,
    is_categorical: np.ndarray,
    fills: np.ndarray,
    out: np.ndarray,
    n_threads: int,
    copy: np.ndarray | None = None,
) -> None: ...
