import numpy as np

from fastmine._core.distances import Space, _Points
from fastmine._core.knn import _Screen

def measure(
    space: Space,
    screen: _Screen,
    rows: _Points | None,
    columns: _Points,
    factor: float,
    squared: bool,
    resolution: float,
    out: np.ndarray,
    n_threads: int,
) -> None: ...
