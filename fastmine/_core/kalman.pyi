from typing import Any

import numpy as np

def learn(
    networks: Any,
    inputs: Any,
    targets: np.ndarray,
    folds: np.ndarray,
    order: np.ndarray,
    n_threads: int,
) -> None: ...
def outputs(predictor: Any, inputs: Any, n_threads: int) -> np.ndarray: ...
def output_variances(networks: Any, inputs: Any, n_threads: int) -> np.ndarray: ...
def filter_linear(
    blocks: np.ndarray,
    parameters: np.ndarray,
    jacobians: np.ndarray,
    targets: np.ndarray,
    noise: float,
) -> None: ...
