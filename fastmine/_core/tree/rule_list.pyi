import numpy as np

def pass_bits(
    tests: np.ndarray, terms: np.ndarray, values: np.ndarray, rows: np.ndarray, n_threads: int
) -> np.ndarray: ...

class ListSearch:
    def __init__(
        self,
        passed: np.ndarray,
        labels: np.ndarray,
        weights: np.ndarray,
        amounts: np.ndarray | None = None,
        n_offered: int = 0,
        sizes: np.ndarray | None = None,
    ) -> None: ...
    def sweep(
        self,
        rules: list[tuple[list[int], int]],
        costs: np.ndarray,
        rule_penalty: float,
        premise_penalty: float,
    ) -> tuple[list[tuple[list[int], int]], list[float], float]: ...
    def apply(self, rules: list[tuple[list[int], int]]) -> np.ndarray: ...
