from enum import IntEnum
from typing import Protocol

import numpy as np

class Form(IntEnum):
    SQUARE = 0
    ABSOLUTE = 1
    LARGEST = 2
    POWER = 3
    CANBERRA = 4

class _Points(Protocol):
    @property
    def rows(self) -> np.ndarray: ...
    @property
    def apart(self) -> np.ndarray | None: ...

class Space:
    def __init__(
        self, form: Form, p: float, n_numbers: int, factors: np.ndarray, unknown: np.ndarray
    ) -> None: ...
    def between(
        self, a: _Points, a_rows: np.ndarray, b: _Points, b_rows: np.ndarray, n_threads: int
    ) -> np.ndarray: ...
    def differences(
        self, points: _Points, rows: np.ndarray, others: np.ndarray, n_threads: int
    ) -> np.ndarray: ...
