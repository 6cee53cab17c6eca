import numpy as np

SPLIT: np.dtype

def link(
    splits: np.ndarray, roots: np.ndarray, covers: np.ndarray
) -> tuple[np.ndarray, np.ndarray]: ...
def add_contributions(
    splits: np.ndarray,
    bin_sets: np.ndarray,
    roots: np.ndarray,
    sizes: np.ndarray,
    values: np.ndarray,
    codes: np.ndarray,
    out: np.ndarray,
    n_threads: int,
) -> None: ...
