import numpy as np

def pass_bits(
    tests: np.ndarray, terms: np.ndarray, values: np.ndarray, rows: np.ndarray, n_threads: int
) -> np.ndarray: ...

class ListSearch:
    def __init__(
        self,
        passed: np.ndarray,
        labels: np.ndarray,
        n_classes: int,
        weights: np.ndarray,
        costs: np.ndarray | None,
    ) -> None: ...
    def sweep(
        self,
        rules: list[tuple[list[int], int]],
        rule_penalty: float,
        premise_penalty: float,
    ) -> tuple[list[tuple[list[int], int]], list[float], float]: ...
