"""Evaluates a model on a grid over two columns, for drawing its decision regions."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from fastmine._core.tree.nodes import Kind as Test
from fastmine.data.columns import as_factor, match
from fastmine.data.restoring import decode
from fastmine.data.schema import Encoded, Kind
from fastmine.data.tables import as_column
from fastmine.data.values.cycles import Cycle, part_of
from fastmine.plot.variables import Variable

_CELLS = 385  # 48 * 8 + 1, so that every stride ends on the last cell
_STRIDES = (8, 4, 2, 1)
_SHADED_CELLS = 96
_MAX_CUTS = 300
_MAX_CYCLE_STEPS = 1000  # months, days or hours on one axis; more would be thinner than a pixel
_DAYS_IN_STEP = {"month": 30, "weekday": 1, "hour": 1 / 24}
_MAX_OUTLINED_STRIPES = 40
_MEDIAN_ROWS = 100_000
_BATCH_VALUES = 4_000_000


@dataclass(frozen=True)
class Regions:
    """Predictions on a rectangular grid of cells."""

    across: np.ndarray  # the cells' edges
    up: np.ndarray
    predictions: np.ndarray  # [up, across]: an index into the classes, or a regressor's number
    parts: np.ndarray | None  # likewise, the leaf or rule; lines are drawn where it changes


class Plane:
    """A slice through the data, in which two columns vary.

    The others are held at their median, or at their commonest level. The month, weekday and hour
    of a date that varies follow that date, unless they change too often to be drawn.

    Attributes
    ----------
    held_cycles : list of str
        The names of the cycles that the model uses, but that are too fine to be drawn.
    """

    def __init__(self, model: Any, table: Encoded, across: Variable, up: Variable) -> None:
        self._model, self._table, self._pair = model, table, (across, up)
        some = table.values[:: 1 + len(table) // _MEDIAN_ROWS]
        self._held = np.array(
            [_typical_value(some[:, j], kind) for j, kind in enumerate(table.schema.kinds)]
        )
        self._partition = getattr(model, "partition_", None)
        self._cycles: dict[int, Cycle] = {}  # by position, those that follow their date
        self.held_cycles: list[str] = []
        shown = {each.position: each for each in self._pair}
        for j, cycle in table.schema.cycles.items():
            if cycle.source in shown and j not in shown and _may_test(self._partition, j):
                n_steps = np.ptp(shown[cycle.source].span()) / _DAYS_IN_STEP[cycle.part]
                if n_steps <= _MAX_CYCLE_STEPS:
                    self._cycles[j] = cycle
                else:
                    self.held_cycles.append(table.schema.names[j])

    def regions(self, across: tuple[float, float], up: tuple[float, float]) -> Regions:
        """Predict for each cell of a grid that spans these horizontal and vertical limits."""
        model, classes = self._model, getattr(self._model, "classes_", None)
        partition, n_cells = self._partition, _SHADED_CELLS if classes is None else _CELLS
        edges = [
            np.union1d(_edges(variable, span, n_cells, partition), self._steps(variable, span))
            for variable, span in zip(self._pair, (across, up), strict=True)
        ]
        xs, ys = np.meshgrid(*((each[1:] + each[:-1]) / 2 for each in edges))
        if classes is None:
            predictions = self._evaluate(model.predict, xs.ravel(), ys.ravel()).reshape(xs.shape)
            return Regions(edges[0], edges[1], predictions, None)

        def classify(rows: Any) -> np.ndarray:
            found = as_factor(as_column(model.predict(rows)))
            return found.translate(match(found.levels, classes.tolist()), -1, np.intp)

        if partition is not None:
            parts = self._evaluate(model.apply, xs.ravel(), ys.ravel()).reshape(xs.shape)
            predictions = partition.outcomes.decisions[parts]
        else:
            predictions = parts = self._trace(classify, xs, ys)
        n_stripes = max(np.count_nonzero(np.diff(parts, axis=k), axis=k).max() for k in (0, 1))
        outlined = not self._cycles or n_stripes <= _MAX_OUTLINED_STRIPES
        return Regions(edges[0], edges[1], predictions, parts if outlined else None)

    def _parts_of(self, variable: Variable) -> list[str]:
        """Which of month, weekday and hour follow this variable."""
        return [part for source, part in self._cycles.values() if source == variable.position]

    def _steps(self, variable: Variable, span: tuple[float, float]) -> np.ndarray:
        """The times within the span, in days, at which one of the variable's cycles changes."""
        if not (parts := self._parts_of(variable)):
            return np.empty(0)
        per_day = 24 if "hour" in parts else 1
        times = np.arange(np.floor(span[0] * per_day), np.ceil(span[1] * per_day)) / per_day
        return times[1:][np.any([np.diff(part_of(times, part)) for part in parts], axis=0)]

    def _trace(self, classify: Any, xs: np.ndarray, ys: np.ndarray) -> np.ndarray:
        """Classify a coarse grid, and refine it only where neighbouring points disagree."""
        predictions = np.full(xs.shape, -1, dtype=np.intp)
        # Neighbouring levels, or days of a week, say nothing about each other: all are asked.
        stepwise = [each.is_categorical or bool(self._parts_of(each)) for each in self._pair[::-1]]
        for stride in _STRIDES:
            down, along = (1 if each else stride for each in stepwise)
            grid = predictions[::down, ::along]
            if stride < _STRIDES[0]:
                rows, columns = (
                    (np.arange(n),) * 2 if each else _even_neighbours(n)
                    for n, each in zip(grid.shape, stepwise, strict=True)
                )
                corners = np.array([grid[np.ix_(i, j)] for i in rows for j in columns])
                grid[:] = np.where((corners == corners[0]).all(axis=0), corners[0], -1)
            if (unknown := grid < 0).any():
                coords = (each[::down, ::along][unknown] for each in (xs, ys))
                grid[unknown] = self._evaluate(classify, *coords)
        return predictions

    def _evaluate(self, method: Any, *coords: np.ndarray) -> np.ndarray:
        """Call one of the model's methods, in batches, on points of the plane."""
        schema, found = self._table.schema, []
        size = max(_BATCH_VALUES // len(schema), 1)
        for start in range(0, len(coords[0]), size):
            own = [each[start : start + size] for each in coords]
            values = np.tile(self._held, (len(own[0]), 1))
            for variable, at in zip(self._pair, own, strict=True):
                values[:, variable.position] = variable.encode(at)
            for j, (source, part) in self._cycles.items():
                values[:, j] = part_of(values[:, source], part)
            found.append(np.asarray(method(self._as_input(values))))
        return np.concatenate(found)

    def _as_input(self, values: np.ndarray) -> Any:
        """Convert encoded rows to the kind of table that the model was fitted on."""
        schema = self._table.schema
        if getattr(self._model, "schema_", None) is schema and self._model.takes_encoded():
            return Encoded(schema, values, np.isnan(values).any(axis=0))
        if schema.named:
            return decode(schema, values)
        return values if schema.mask(Kind.NUMBER).all() else decode(schema, values).to_numpy()


def _may_test(partition: Any, j: int) -> bool:
    """Whether a model may depend on column j. Only crisp rules can tell that they do not."""
    if partition is None:
        return True
    tests = _tests(partition)
    return bool(((tests["column"] == j) | (tests["kind"] == Test.OBLIQUE)).any())


def _tests(partition: Any) -> np.ndarray:
    """The nodes that are no leaves."""
    nodes = partition.router.nodes
    return nodes[nodes["right"] > 0]


def _even_neighbours(n: int) -> tuple[np.ndarray, np.ndarray]:
    """For each index below n, the nearest even index on either side."""
    return np.arange(n) // 2 * 2, (np.arange(n) + 1) // 2 * 2


def _typical_value(column: np.ndarray, kind: Kind) -> float:
    """The commonest level of a categorical column, or else the median."""
    if not len(present := column[~np.isnan(column)]):
        return np.nan
    if kind is Kind.CATEGORICAL:
        codes, counts = np.unique(present, return_counts=True)
        return float(codes[counts.argmax()])
    return float(np.median(present))


def _edges(
    variable: Variable, span: tuple[float, float], n_cells: int, partition: Any
) -> np.ndarray:
    """The edges of cells along one axis: even ones, or the thresholds of crisp rules."""
    if variable.is_categorical:
        return variable.edges(0)
    even = np.linspace(*span, n_cells + 1)
    if partition is None:
        return even
    tests = _tests(partition)
    cuts = tests["threshold"][tests["column"] == variable.position]
    cuts = np.unique(cuts[(span[0] < cuts) & (cuts < span[1])])
    if len(cuts) > _MAX_CUTS or (tests["kind"] == Test.OBLIQUE).any():
        return even
    return np.r_[span[0], cuts, span[1]]
