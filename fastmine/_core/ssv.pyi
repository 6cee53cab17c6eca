import numpy as np

from fastmine._core.table.presort import SortedColumns

CRITERIA: dict[str, int]
REGRESSION_CRITERIA: dict[str, int]

class Grower:
    def __init__(
        self,
        columns: SortedColumns,
        categorical: np.ndarray,
        *,
        amounts: np.ndarray | None = None,
        weights: np.ndarray | None = None,
        costs: np.ndarray | None = None,
        is_date: np.ndarray | None = None,
        summable: np.ndarray | None = None,
        criterion: str = "auto",
        min_leaf: int = 1,
        min_share: float = 0,
        max_depth: int | None = None,
        max_features: int | None = None,
        seed: int = 0,
        n_threads: int = 1,
    ) -> None: ...
    def grow(self, columns: SortedColumns, depth: int = 0) -> tuple[np.ndarray, np.ndarray]: ...
