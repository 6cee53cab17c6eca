"""The terms of an additive model: tables of effects, by the cells of one column or of two."""

from itertools import pairwise
from typing import Any, NamedTuple

import numpy as np

from fastmine.data.restoring import NEW_LEVEL, as_dates
from fastmine.data.schema import Kind, Schema
from fastmine.record import Fields, Record

MISSING = "(missing)"


class Axis(NamedTuple):
    """The cells of a column. The first is for a missing value.

    A number then has a cell up to each cut, and one beyond the last. A categorical column has no
    cuts, but a cell for a new level and one for each known level.
    """

    column: int
    cuts: np.ndarray | None

    def size(self, schema: Schema) -> int:
        return 2 + len(schema.levels[self.column] if self.cuts is None else self.cuts)

    def cells(self, values: np.ndarray) -> np.ndarray:
        """The cell of each row of a matrix."""
        column = values[:, self.column]
        if self.cuts is None:
            return np.fmax(column, -2).astype(np.intp) + 2
        return (self.cuts.searchsorted(column) + 1) * (column == column)

    def examples(self, schema: Schema) -> np.ndarray:
        """A value in each cell."""
        if self.cuts is None:
            return np.r_[np.nan, -1 : len(schema.levels[self.column])]
        return np.r_[np.nan, self.cuts, np.inf]

    def edges(self, schema: Schema) -> np.ndarray:
        """Those of a number's cells, from the least value in training to the greatest."""
        assert self.cuts is not None
        known = self.cuts if len(self.cuts) else np.zeros(1)
        low, high = known[0], known[-1]
        if profile := schema.profile:
            known = np.r_[self.cuts, profile.low[self.column], profile.high[self.column]]
            low, high = np.nan_to_num([np.fmin.reduce(known), np.fmax.reduce(known)])
        return np.r_[low, self.cuts, high]

    def labels(self, schema: Schema) -> list[Any]:
        """For each cell a level, a pandas interval, or some levels of an ordered categorical."""
        import pandas as pd

        levels = schema.levels_of(self.column)
        # A level that is spelt like one of the two special cells is told from it by quotes.
        levels = [f'"{each}"' if each in (MISSING, NEW_LEVEL) else each for each in levels]
        if self.cuts is None:
            return [MISSING, NEW_LEVEL, *levels]
        edges: Any = np.r_[-np.inf, self.cuts, np.inf]
        if levels:
            ends = np.floor(edges + 1).clip(0, len(levels)).astype(int)
            return [MISSING, *(", ".join(map(str, levels[a:b])) for a, b in pairwise(ends))]
        if schema.kinds[self.column] is Kind.DATE:
            edges = map(pd.Timestamp, [_FIRST_DAY, *as_dates(self.cuts), _LAST_DAY])
        return [MISSING, *(pd.Interval(*pair) for pair in pairwise(edges))]


_FIRST_DAY, _LAST_DAY = np.array(["0001-01-01", "9999-12-31"], "datetime64[ms]")


class Term(NamedTuple):
    axes: tuple[Axis, ...]
    effects: np.ndarray  # by the cells of each axis, and by output
    spreads: np.ndarray  # likewise: the standard errors
    shares: np.ndarray  # by cell: its share of the training rows

    def name(self, schema: Schema) -> Any:
        names = tuple(schema.names[axis.column] for axis in self.axes)
        return names if len(names) > 1 else names[0]

    def of_rows(self, values: np.ndarray) -> np.ndarray:
        """By row and output."""
        return self.effects[tuple(axis.cells(values) for axis in self.axes)]

    def contributions(self, values: np.ndarray, output: int) -> list[np.ndarray]:
        """By axis and row: the Shapley values, where an absent column has its training shares."""
        effects = self.effects[..., output] - self.mean[output]
        cells = tuple(axis.cells(values) for axis in self.axes)
        if len(cells) == 1:
            return [effects[cells]]
        first = (effects * self.shares.sum(axis=0)).sum(axis=1)[cells[0]]
        second = (effects.T * self.shares.sum(axis=1)).sum(axis=1)[cells[1]]
        half, lead = effects[cells] / 2, (first - second) / 2
        return [half + lead, half - lead]

    def scaled(self, unit: float) -> "Term":
        return self._replace(effects=unit * self.effects, spreads=unit * self.spreads)

    @property
    def mean(self) -> np.ndarray:
        """By output, over the training rows."""
        return (self.effects * self.shares[..., None]).sum(axis=(0, 1)[: len(self.axes)])

    @property
    def importance(self) -> float:
        """The mean size of its effect on the training rows."""
        return float((abs(self.effects).mean(axis=-1) * self.shares).sum())

    def frame(self, schema: Schema, classes: np.ndarray | None) -> Any:
        """A row for each cell, and for each of the `classes` if there are several outputs."""
        import pandas as pd

        labels = [pd.Index(axis.labels(schema), object) for axis in self.axes]
        names = [schema.names[axis.column] for axis in self.axes]
        if self.effects.shape[-1] > 1:
            labels, names = [*labels, pd.Index(classes)], [*names, "class"]
        # Intervals and words cannot be sorted together, as `from_product` would try to do.
        codes = np.indices(list(map(len, labels))).reshape(len(labels), -1)
        index = (
            pd.MultiIndex(labels, codes, names=names) if labels[1:] else labels[0].rename(*names)
        )
        shares = self.shares.repeat(self.effects.shape[-1])
        columns = {"effect": self.effects.ravel(), "spread": self.spreads.ravel(), "share": shares}
        return pd.DataFrame(columns, index)

    def fields(self) -> Fields:
        return self._asdict() | {"axes": [axis._asdict() for axis in self.axes]}

    @classmethod
    def read(cls, record: Record, schema: Schema, n_outputs: int) -> "Term":
        axes = tuple(_read_axis(each, schema) for each in record.records("axes"))
        record.require(len(axes) in (1, 2), "axes", "are too few or too many")
        shape = [axis.size(schema) for axis in axes]
        effects, spreads = (record.floats(n, *shape, n_outputs) for n in ("effects", "spreads"))
        return cls(axes, effects, spreads, record.floats("shares", *shape, least=0))


def _read_axis(record: Record, schema: Schema) -> Axis:
    column = record.count("column", most=len(schema) - 1)
    if column in schema.levels:
        return Axis(column, None)
    cuts = record.floats("cuts", record.length("cuts"))
    record.require(cuts[1:] > cuts[:-1], "cuts", "are not in order")
    return Axis(column, cuts)
