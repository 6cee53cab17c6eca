import numpy as np

def column_moments(
    values: np.ndarray, n_threads: int
) -> tuple[np.ndarray, np.ndarray, np.ndarray, np.ndarray]: ...
def copy_columns(
    values: np.ndarray, columns: np.ndarray, out: np.ndarray, n_threads: int
) -> bool: ...
def scale_columns(
    values: np.ndarray,
    columns: np.ndarray,
    centre: np.ndarray,
    factor: np.ndarray,
    fill: float,
    out: np.ndarray,
    n_threads: int,
) -> None: ...
def look_up_levels(
    values: np.ndarray,
    columns: np.ndarray,
    categorical: np.ndarray,
    starts: np.ndarray,
    table: np.ndarray,
    n_threads: int,
) -> np.ndarray: ...
def gap_limits(ordered: np.ndarray, tail: int) -> np.ndarray: ...
