from typing import Any

import numpy as np

def adapt(
    all_nodes: list[Any],
    orders: list[np.ndarray],
    inputs: Any,
    labels: np.ndarray,
    settings: dict[str, float],
    batch_size: int,
    n_steps: int,
    n_threads: int,
) -> None: ...
