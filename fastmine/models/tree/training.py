"""The rows that a tree learns from."""

from typing import NamedTuple

import numpy as np

from fastmine.data.schema import Encoded


class Training(NamedTuple):
    table: Encoded
    labels: np.ndarray  # by row: the index of its class
    n_classes: int
    weights: np.ndarray | None  # positive
    costs: np.ndarray | None
    n_threads: int

    def weight_of(self, rows: np.ndarray | slice = slice(None)) -> np.ndarray:
        return np.ones(len(self.labels[rows])) if self.weights is None else self.weights[rows]

    def mask(self, rows: np.ndarray) -> np.ndarray:
        mask = np.zeros(len(self.labels), dtype=bool)
        mask[rows] = True
        return mask
