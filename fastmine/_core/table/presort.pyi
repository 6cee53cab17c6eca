import numpy as np

def fits_in_keys(n_rows: int, n_classes: int) -> bool: ...

class SortedColumns:
    values: np.ndarray
    keys: np.ndarray
    n_distinct: np.ndarray
    n_classes: int
    @staticmethod
    def sort(
        values: np.ndarray, labels: np.ndarray, n_classes: int, n_threads: int
    ) -> SortedColumns: ...
    def subset(
        self, keep: np.ndarray, n_threads: int, buffer: np.ndarray | None = None
    ) -> SortedColumns: ...
    def medians(self) -> np.ndarray: ...
