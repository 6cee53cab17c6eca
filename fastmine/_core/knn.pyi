from typing import Protocol

import numpy as np

from fastmine._core.neighbors.distances import Space, _Points

class _Prefilter(Protocol):
    @property
    def centre(self) -> np.ndarray: ...
    @property
    def zoom(self) -> float: ...
    @property
    def axes(self) -> np.ndarray | None: ...
    def bounds(self, expanded: bool) -> tuple[float, float, float, float]: ...

class Tiles:
    def __init__(
        self,
        space: Space,
        prefilter: _Prefilter,
        points: _Points,
        rows: np.ndarray,
        next_copy: np.ndarray | None,
        boxed: bool,
        n_threads: int,
    ) -> None: ...
    def search(
        self,
        points: _Points,
        k: int,
        n_threads: int,
        n_parts: int = 1,
        left_out: np.ndarray | None = None,
        groups: np.ndarray | None = None,
    ) -> tuple[np.ndarray, np.ndarray, int]: ...
