from collections.abc import Iterator
from typing import Any

import numpy as np

OUT_OF_BAG_ROW: np.dtype
GAIN_BATCHES: int

def grow(
    codes: np.ndarray,
    is_categorical: np.ndarray,
    y: np.ndarray,
    n_classes: int,
    max_features: int,
    seeds: np.ndarray,
    sampling: Any,
    in_bag: np.ndarray,
    gains: np.ndarray,
    n_measured: int,
    n_threads: int,
) -> Iterator[tuple[bytes, bytes]]: ...
