from typing import Any

import numpy as np

def derive_tiles(nodes: Any, inputs: Any) -> None: ...
def evaluate(
    nodes: Any, inputs: Any, n_threads: int
) -> tuple[np.ndarray, np.ndarray, np.ndarray]: ...
