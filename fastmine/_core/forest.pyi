from collections.abc import Iterator

import numpy as np

def grow(
    codes: np.ndarray,
    symbolic: np.ndarray,
    labels: np.ndarray,
    n_classes: int,
    max_features: int,
    seeds: np.ndarray,
    seats: np.ndarray,
    seated: np.ndarray,
    n_threads: int,
) -> Iterator[tuple[bytes, np.ndarray]]: ...
