from enum import IntEnum

import numpy as np

NODE: np.dtype
TERM: np.dtype

class Kind(IntEnum):
    LEAF = 0
    NUMBER = 1
    CATEGORICAL = 2
    OBLIQUE = 3

def find_leaves(
    nodes: np.ndarray,
    terms: np.ndarray,
    values: np.ndarray,
    n_threads: int,
    rows: np.ndarray | None = None,
) -> np.ndarray: ...
def find_sides(tests: np.ndarray, terms: np.ndarray, values: np.ndarray) -> np.ndarray: ...
