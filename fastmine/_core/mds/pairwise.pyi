import numpy as np

from fastmine._core.knn import _Prefilter
from fastmine._core.neighbors.distances import Space, _Points

def measure(
    space: Space,
    prefilter: _Prefilter,
    rows: _Points | None,
    columns: _Points,
    factor: float,
    squared: bool,
    resolution: float,
    out: np.ndarray,
    n_threads: int,
) -> None: ...
