from typing import Any

import numpy as np

HORIZON: int
_Tree = tuple[float, int, int, bytes]

class Climber:
    leaf: _Tree
    def __init__(
        self,
        table: Any,
        rows: np.ndarray,
        objective: str,
        labels: np.ndarray,
        weights: np.ndarray | None,
        amounts: np.ndarray | None,
        costs: np.ndarray | None,
        prior: np.ndarray,
        *,
        price: float,
        min_rows: int,
        min_weight: float,
        wanted_weight: float,
        max_depth: int,
        max_features: int,
        seed: int,
    ) -> None: ...
    def resize(self, start: _Tree, n_leaves: int, n_sweeps: int = 1) -> _Tree: ...
    def restart(self, start: _Tree, n_leaves: int) -> _Tree: ...
    def climb(
        self, best: _Tree, n_leaves: int, n_steps: int, seen: dict[int, _Tree] | None = None
    ) -> _Tree: ...
    def nodes(self, saved: _Tree) -> tuple[np.ndarray, np.ndarray]: ...
