from typing import Any

import numpy as np

def vote(
    nodes: np.ndarray,
    roots: np.ndarray,
    rows: np.ndarray,
    n_classes: int,
    has_categorical: bool,
    n_threads: int,
    in_bag: np.ndarray | None = None,
    early_exit: bool = False,
    bins: Any = None,
    soft: bool = False,
) -> tuple[np.ndarray, np.ndarray]: ...
def sum_leaves(
    nodes: np.ndarray,
    roots: np.ndarray,
    rows: np.ndarray,
    has_categorical: bool,
    n_threads: int,
    in_bag: np.ndarray | None = None,
    bins: Any = None,
) -> np.ndarray: ...
