from typing import Any

import numpy as np

class Booster:
    def __init__(
        self,
        rows: Any,
        signs: np.ndarray,
        y: np.ndarray,
        weights: np.ndarray | None,
        scores: np.ndarray,
        objective: Any,
        settings: Any,
        seed: int,
        n_threads: int,
    ) -> None: ...
    def grow(
        self, n_trees: int, rate: float
    ) -> tuple[np.ndarray, np.ndarray, np.ndarray, np.ndarray]: ...
    def refit(self, nodes: np.ndarray, sizes: np.ndarray, rate: float) -> np.ndarray: ...
