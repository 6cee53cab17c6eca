import numpy as np

def kd_order(
    values: np.ndarray, rows: np.ndarray, centre: np.ndarray, factors: np.ndarray, n_threads: int
) -> np.ndarray: ...
