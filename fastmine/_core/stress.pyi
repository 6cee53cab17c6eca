import numpy as np

def stress_and_gradient(
    triangle: np.ndarray, points: np.ndarray, masses: np.ndarray, power: int, n_threads: int
) -> tuple[float, np.ndarray, np.ndarray]: ...
def total_weights(
    triangle: np.ndarray, masses: np.ndarray, power: int
) -> tuple[np.ndarray, float]: ...
def place(
    distances: np.ndarray, anchors: np.ndarray, masses: np.ndarray, power: int, n_threads: int
) -> np.ndarray: ...
