"""Converts a table's columns to coordinates, ticks and labels on an axis."""

from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.dates import AutoDateLocator, ConciseDateFormatter

from fastmine.data.columns import Categories, Factor, as_days, as_numbers, spelling
from fastmine.data.lookup import find_column
from fastmine.data.schema import Encoded, Kind
from fastmine.data.tables import as_table
from fastmine.data.values.codes import find_codes, suspects
from fastmine.data.wording import count
from fastmine.errors import DataError
from fastmine.plot import style

MAX_LEVELS = 20
_QUANTILE_ROWS = 50_000


@dataclass(frozen=True)
class Variable:
    """A column as coordinates on an axis.

    A categorical one stands at 0, 1, ...: its commonest levels, then all others, then missing.
    """

    position: int
    name: str
    kind: Kind
    coords: np.ndarray  # by row; NaN for a missing number
    ticks: list[str] = field(default_factory=list)
    codes: list[float] = field(default_factory=list)  # by tick; the first level for "(other)"
    other: int | None = None  # the tick of the pooled levels
    n_clipped: int = 0

    @property
    def is_categorical(self) -> bool:
        return self.kind is Kind.CATEGORICAL

    def encode(self, coords: np.ndarray) -> np.ndarray:
        """Convert coordinates to the values that an encoded table has for them."""
        return np.take(self.codes, coords.round().astype(int)) if self.is_categorical else coords

    def clipped(self) -> "Variable":
        """The same variable, with far outliers moved to the edge of the figure."""
        if self.is_categorical:
            return self
        coords, n_clipped = clip_outliers(self.coords[:, None])
        return replace(self, coords=coords[:, 0], n_clipped=n_clipped)

    def span(self) -> tuple[float, float]:
        """Limits for an axis that shows all coordinates."""
        if self.is_categorical:
            return -0.5, len(self.ticks) - 0.5
        low, high = float(np.nanmin(self.coords)), float(np.nanmax(self.coords))
        margin = 0.04 * (high - low) or max(0.5, abs(low) * 1e-6)
        return low - margin, high + margin

    def edges(self, n_bins: int) -> np.ndarray:
        """The edges of about `n_bins` bins. For integers, all bins span equally many values."""
        if self.is_categorical:
            return np.arange(len(self.ticks) + 1) - 0.5
        low, high = np.nanmin(self.coords), np.nanmax(self.coords)
        if low == high:
            return np.array(self.span())
        if high - low < 20 * n_bins and self._is_integer:
            step = max(round((high - low) / (1.5 * n_bins)), 1)
            return (
                np.floor(low) - 0.5 + step * np.arange((np.ceil(high) - np.floor(low)) // step + 2)
            )
        return np.linspace(low, high, n_bins + 1)

    def jittered(self) -> np.ndarray:
        """The coordinates, with noise added to levels or a few integers so that dots separate."""
        if not self.needs_jitter:
            return self.coords
        generator = np.random.default_rng(self.position)
        return self.coords + generator.uniform(-0.35, 0.35, len(self.coords))

    @property
    def needs_jitter(self) -> bool:
        return self.is_categorical or (self._is_integer and float(np.ptp(self.span())) <= 33)

    @property
    def _is_integer(self) -> bool:
        some = self.coords[:: 1 + len(self.coords) // 5000]
        return bool((np.floor(some) < some).mean() < 0.02)  # clipped values may not be

    def label(self, ax: Axes, axis: str, size: float = 10) -> None:
        label_axis(ax, axis, self.name, self.kind, self.ticks, size)


class Columns:
    """A raw or encoded table, of which only the columns that are asked for get converted."""

    def __init__(self, X: Any) -> None:
        self._table = table = X if isinstance(X, Encoded) else as_table(X)
        if isinstance(table, Encoded):
            self.n_rows, self.names = len(table), list(table.schema.names)
        else:
            self.n_rows, n_columns = table.shape
            self.names = table.names or [f"x{j}" for j in range(n_columns)]
        if not self.n_rows:
            raise DataError("the table has no rows")

    def pair(self, columns: Any) -> tuple[Variable, Variable]:
        if isinstance(columns, str) or not hasattr(columns, "__len__") or len(columns) != 2:
            raise ValueError(f"columns must be two names or positions; got {columns!r}")
        first, second = (self[column].clipped() for column in columns)
        if first.position == second.position:
            raise ValueError(f"columns names {first.name!r} twice")
        return first, second

    def __getitem__(self, column: Any) -> Variable:
        j = self.names.index(find_column(column, self.names))
        if (variable := self.at(j)) is None:
            raise DataError(f"column {self.names[j]!r} is empty or ignored: it has nothing to draw")
        return variable

    def at(self, j: int) -> Variable | None:
        table, name = self._table, self.names[j]
        if isinstance(table, Encoded):
            kind, values = table.schema.kinds[j], table.values[:, j]
            if levels := table.schema.levels_of(j):
                codes = np.nan_to_num(values, nan=-1).astype(np.intp)
                return _categorical_variable(j, name, Factor(codes, levels))
        elif isinstance(column := table.column(j), Factor):
            return _categorical_variable(j, name, _sorted_levels(column))
        else:
            kind = Kind.DATE if column.dtype.kind == "M" else Kind.NUMBER
            values = (as_days if kind is Kind.DATE else as_numbers)(column, name)
        values = np.ascontiguousarray(values, np.float64)
        if (infinite := np.isinf(values)).any():
            raise DataError.about_row(f"column {name!r} holds infinity at ", infinite.argmax())
        if kind is Kind.NUMBER and not isinstance(table, Encoded):
            values = _without_missing_codes(values, name)
        empty = kind is Kind.IGNORED or np.isnan(values).all()
        return None if empty else Variable(j, name, kind, values)


def label_axis(
    ax: Axes, axis: str, name: str, kind: Kind, ticks: list[str], size: float = 10
) -> None:
    own = getattr(ax, f"{axis}axis")
    own.set_label_text(style.as_text(name, int(4 * size) - 14), fontsize=size)
    own.set_tick_params(labelsize=size)
    if kind is Kind.CATEGORICAL:
        limit = 28 if size > 8 else 12  # small print is for small panels
        style.label_ticks(ax, axis, [style.as_text(tick, limit) for tick in ticks], size)
    elif kind is Kind.DATE:
        own.set_major_locator(locator := AutoDateLocator(minticks=2, maxticks=7))
        own.set_major_formatter(ConciseDateFormatter(locator))


def clip_outliers(points: np.ndarray) -> tuple[np.ndarray, int]:
    """Clip points so far out that the rest would shrink to a dot, and count the clipped ones."""
    some = points[:: 1 + len(points) // _QUANTILE_ROWS]
    low, high = np.nanquantile(points if np.isnan(some).all() else some, [0.01, 0.99], axis=0)
    margin = (high - low).max() / 2
    if not 0 < 8 * margin < (np.nanmax(points, axis=0) - np.nanmin(points, axis=0)).max():
        return points, 0
    inside = points.clip(low - margin, high + margin)
    return inside, int(((inside < points) | (inside > points)).any(axis=1).sum())


def omission_notes(*variables: Variable, missing: str = "Missing, and not drawn") -> list[str]:
    """Sentences that count the missing and the clipped values of these variables."""
    n_missing = int(np.logical_or.reduce([np.isnan(each.coords) for each in variables]).sum())
    n_clipped = sum(each.n_clipped for each in variables)
    return [
        f"{missing}: {count(n_missing, 'row')}." * bool(n_missing),
        f"Far out, and drawn at the edge: {count(n_clipped, 'value')}." * bool(n_clipped),
    ]


def _sorted_levels(factor: Factor) -> Factor:
    """Sort the levels by their declared order if they have one, and otherwise by value."""
    if not (isinstance(factor, Categories) and factor.order):
        return factor.in_order()
    ranks = {level: rank for rank, level in enumerate(factor.order)}
    return Factor(factor.translate(map(ranks.get, factor.levels), -1, np.intp), list(ranks))


def _without_missing_codes(values: np.ndarray, name: str) -> np.ndarray:
    """Replace by NaN the codes, such as -9999, that a model would take for missing values."""
    column = values[:, None]
    if not suspects(column, np.fmin.reduce(column), np.fmax.reduce(column)):
        return values
    return np.where(np.isin(values, find_codes(values, name)), np.nan, values)


def _categorical_variable(j: int, name: str, factor: Factor) -> Variable:
    kept = style.largest(factor.sizes(), MAX_LEVELS).tolist()
    ticks, codes = [spelling(factor.levels[i]) for i in kept], list(map(float, kept))
    by_level = np.full(len(factor.levels) + 1, float(len(kept)))
    by_level[kept] = range(len(kept))
    other = len(kept) if len(kept) < len(factor.levels) else None
    if other is not None:
        ticks, codes = [*ticks, "(other)"], [*codes, 0.0]
    if (factor.codes < 0).any():
        by_level[-1] = len(ticks)
        ticks, codes = [*ticks, "(missing)"], [*codes, np.nan]
    return Variable(j, name, Kind.CATEGORICAL, by_level[factor.codes], ticks, codes, other)
