from typing import Any

import numpy as np

def vote(
    twigs: np.ndarray,
    roots: np.ndarray,
    rows: np.ndarray,
    n_classes: int,
    has_symbols: bool,
    n_threads: int,
    barred: np.ndarray | None = None,
    hurries: bool = False,
    bins: Any = None,
    soft: bool = False,
) -> tuple[np.ndarray, np.ndarray]: ...
