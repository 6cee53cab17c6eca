"""A table as beam search reads it: ranks for numbers, and a few slots for a column's levels."""

from collections.abc import Sequence

import numpy as np

from fastmine._core.beam.ranks import N_LEVEL_SLOTS, rank_columns
from fastmine._core.table.presort import SortedColumns
from fastmine._core.tree import nodes as tree_nodes
from fastmine.data.schema import Kind
from fastmine.models.tree.training import Training
from fastmine.rules.routing import Router

_RARE_ROWS = 1.5, 5  # a level is rare below half the mean weight, held within these bounds
_SHRINKAGE = 10  # the rows by which a level's mean is drawn to that of all
_LARGEST = np.finfo(np.float64).max


class CodedTable:
    """The arrays that _core/beam/problem.pxd describes, with one more column for each hyperplane.

    Slot 0 of a categorical column has its rare levels, which no test lists. Where the others are
    too many for a slot each, those with like targets among `rows` share one.
    """

    def __init__(
        self,
        columns: SortedColumns,
        training: Training,
        rows: np.ndarray,
        hyperplanes: Sequence[np.ndarray] = (),
    ) -> None:
        table = training.table
        self.values, self._hyperplanes = table.values, hyperplanes
        if hyperplanes:
            sums = [_project(table.values, terms) for terms in hyperplanes]
            self.values = np.column_stack([table.values, *sums])
            columns = SortedColumns.sort(self.values, np.zeros(len(table), np.int32), 1, 1)
        self.codes, self.slots, self.edges, self.n_slots = rank_columns(columns)
        self.categorical, self.is_date = (
            np.append(table.schema.mask(kind), np.zeros(len(hyperplanes), bool))
            for kind in (Kind.CATEGORICAL, Kind.DATE)
        )
        self.crowding = np.zeros(self.edges.shape, np.float32)
        self._slots_of_levels: dict[int, np.ndarray] = {}
        for j, levels in table.schema.levels.items():
            self._code_levels(j, len(levels), training, rows)

    def router(self, nodes: np.ndarray, listed: np.ndarray) -> Router:
        """Give the climber's nodes their terms."""
        n_columns = self.values.shape[1] - len(self._hyperplanes)
        parts, counts = [np.zeros(0, tree_nodes.TERM)], np.zeros(len(nodes), int)
        for i in np.flatnonzero(listed | (nodes["column"] >= n_columns)):
            if listed[i]:
                levels = np.flatnonzero(listed[i] >> self._slots_of_levels[nodes["column"][i]] & 1)
                parts.append(np.zeros(len(levels), tree_nodes.TERM))
                parts[-1]["index"] = levels
            else:
                parts.append(self._hyperplanes[nodes["column"][i] - n_columns])
                nodes["kind"][i], nodes["column"][i] = tree_nodes.Kind.OBLIQUE, 0
            counts[i] = len(parts[-1])
        nodes["n_terms"], nodes["first_term"] = counts, counts.cumsum() - counts
        return Router(nodes, join_records(parts))

    def _code_levels(self, j: int, n_levels: int, training: Training, rows: np.ndarray) -> None:
        column = self.values[:, j]
        levels = np.where(column >= 0, column, n_levels).astype(np.intp)
        slots = np.arange(1, n_levels + 1, dtype=np.uint32)
        if n_levels >= N_LEVEL_SLOTS:
            slots = self._pool(j, training.totals(levels[rows], n_levels + 1, rows)[:-1], training)
        self._slots_of_levels[j], self.n_slots[j] = slots, slots.max(initial=0) + 1
        self.codes[j] = self.slots[:, j] = np.append(slots, N_LEVEL_SLOTS)[levels]

    def _pool(self, j: int, totals: np.ndarray, training: Training) -> np.ndarray:
        """The slot of each level, from the totals of its rows."""
        is_numeric = training.amounts is not None
        weights = totals[:, 0] if is_numeric else totals.sum(axis=1)
        slots = np.zeros(len(weights), np.uint32)
        least = np.clip(weights.sum() / max(np.count_nonzero(weights), 1) / 2, *_RARE_ROWS)
        common = np.flatnonzero(weights >= least)
        sums, weights = totals[common, 1:2] if is_numeric else totals[common], weights[common]
        if len(common) < N_LEVEL_SLOTS:
            slots[common] = np.arange(1, len(common) + 1)
            return slots
        excess = sums - np.outer(weights, sums.sum(axis=0) / weights.sum())
        direction = np.ones(1) if is_numeric else _first_component(excess, weights)
        keys = (excess * direction).sum(axis=1) / (weights + _SHRINKAGE * training.unit)
        keys = keys.round(9)
        order = keys.argsort(kind="stable")
        keys, weights = keys[order], weights[order]
        # Slots are evenly spaced in a mix of weight and distance, so wide gaps fall between them.
        progress = (weights.cumsum() - weights) / weights.sum()
        progress += (keys - keys[0]) / (np.ptp(keys) or 1)
        slots[common[order]] = own = 1 + (progress * (N_LEVEL_SLOTS - 1.001) / 2).astype(np.intp)
        sizes = np.bincount(own)
        self.crowding[j, : len(sizes)] = (sizes - 1).clip(0) / np.bincount(own, weights).clip(1e-9)
        return slots


def join_records(arrays: Sequence[np.ndarray]) -> np.ndarray:
    """Concatenate as bytes, since NumPy spends far longer on matching the fields of records."""
    return np.frombuffer(bytearray().join(array.tobytes() for array in arrays), arrays[0].dtype)


def _first_component(excess: np.ndarray, weights: np.ndarray) -> np.ndarray:
    """The mix of classes in which the levels differ most, by the power method."""
    direction = excess[np.square(excess).sum(axis=1).argmax()]
    for _ in range(8):
        scores = (excess * direction).sum(axis=1) / weights
        direction = (excess * scores[:, None]).sum(axis=0)
        direction /= np.abs(direction).max() or 1
    return direction


def _project(values: np.ndarray, terms: np.ndarray) -> np.ndarray:
    """The weighted sums, added in the router's order so that they round alike."""
    total = np.zeros(len(values))
    with np.errstate(over="ignore", invalid="ignore"):
        for column, weight in terms.tolist():
            total += weight * values[:, column].astype(np.float64)
    return total.clip(-_LARGEST, _LARGEST)
