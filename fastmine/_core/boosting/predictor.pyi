from typing import Any

import numpy as np

class Predictor:
    def __init__(
        self,
        nodes: np.ndarray,
        values: np.ndarray,
        sizes: np.ndarray,
        features: Any,
        offsets: np.ndarray,
        unit: float,
    ) -> None: ...
    def outputs(self, rows: np.ndarray, n_threads: int) -> np.ndarray: ...

def weigh_leaves(
    nodes: np.ndarray, sizes: np.ndarray, bins: np.ndarray, weights: np.ndarray
) -> np.ndarray: ...
