from collections.abc import Sequence

import numpy as np

BOUND: np.dtype
BOX: np.dtype

class BoxList:
    n_boxes: int
    default: int
    def __init__(
        self,
        bins: np.ndarray,
        labels: np.ndarray,
        n_training: int,
        n_bins: Sequence[int],
        is_categorical: Sequence[bool],
        has_missing: Sequence[bool],
        costs: np.ndarray,
        outside: np.ndarray,
        n_threads: int = 1,
        weights: np.ndarray | None = None,
        premiums: np.ndarray | None = None,
        min_rows: int = 0,
        n_synthetic: int = 0,
    ) -> None: ...
    def start(self, boxes: np.ndarray) -> None: ...
    def to_array(self) -> np.ndarray: ...
    def route(self, boxes: np.ndarray) -> np.ndarray: ...
    def errors(self) -> tuple[float, float, float]: ...
    def improve(self, box_alpha: float, premise_alpha: float, room: int = ...) -> bool: ...
