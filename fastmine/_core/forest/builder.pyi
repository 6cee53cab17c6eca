from collections.abc import Iterator
from typing import Any

import numpy as np

OUT_OF_BAG_ROW: np.dtype
GAIN_BATCHES: int

def grow(
    codes: np.ndarray,
    symbolic: np.ndarray,
    labels: np.ndarray,
    n_classes: int,
    max_features: int,
    seeds: np.ndarray,
    sampling: Any,
    seated: np.ndarray,
    gains: np.ndarray,
    n_measured: int,
    n_threads: int,
) -> Iterator[bytes]: ...
