"""The rows that a study works on, with the target, the weight, the group and the time of each."""

import warnings
from collections.abc import Callable, Collection
from dataclasses import dataclass, replace
from typing import Any

import narwhals.stable.v2 as nw
import numpy as np

from fastmine.data.alignment import warn_of_other_orders
from fastmine.data.columns import Column, Factor, as_numbers
from fastmine.data.folds import Grouping, encode_groups
from fastmine.data.labels import encode_labels, encode_targets, target_column
from fastmine.data.lookup import find_column
from fastmine.data.schema import Encoded, Kind
from fastmine.data.tables import as_array, as_table, take_rows
from fastmine.data.target import Amounts, Target, means_classes, name_of, read_as_typed
from fastmine.data.weights import encode_weights, weigh_rows
from fastmine.data.wording import count
from fastmine.errors import DataError, DataWarning, numbering_as_given
from fastmine.evaluation.raw_time import raw_time_helps
from fastmine.evaluation.time_order import (
    PossibleTime,
    TimeOrder,
    find_time_order,
    given_time_order,
    names_column,
    possible_times,
)

_MAX_UNORDERED = 3  # each costs some small fits


@dataclass(frozen=True)
class Dataset:
    """The checked and encoded input of a study.

    Rows without a label or with a weight of 0 are gone, and a frequency table is expanded.
    """

    X: Any  # in the container that it came in
    table: Encoded | None  # with groups and times; None for an input that is no table
    target: Target
    n_given: int
    source: np.ndarray | None = None  # each row's index among those given; None if they are all
    weights: np.ndarray | None = None  # in the user's unit, for scores
    fit_weights: np.ndarray | None = None  # in rows' worth of evidence, for our models
    groups: np.ndarray | None = None
    time: TimeOrder | None = None
    raw_table: Encoded | None = None  # as it was encoded, before the time was hidden
    unordered_dates: tuple[PossibleTime, ...] = ()  # these may be the rows' time, or may not
    categorical_features: Any = "auto"  # of the models that `table` is encoded for
    missing: Collection[str] = ()  # what the user says stands for a missing value

    @classmethod
    def of(
        cls,
        X: Any,
        y: Any,
        task: str | None,
        encode: Callable[[Any], Encoded | None],
        *,
        groups: Any = None,
        time: Any = None,
        sample_weight: Any = None,
        missing: Collection[str] = (),
        keep: Collection[str] = (),
        as_typed: bool = True,
        raw_time: bool | None = None,
    ) -> "Dataset":
        """`encode` learns the schema from the rows that count.

        `raw_time` says whether a series' raw time is learnt from, and None finds out. The rest is
        as in `evaluate`.
        """
        warn_of_other_orders(X=X, y=y, groups=groups, time=time, sample_weight=sample_weight)
        if not hasattr(X, "shape") and isinstance(
            lazy := nw.from_native(X, pass_through=True), nw.LazyFrame
        ):
            X = lazy.collect().to_native()
        if not (n_given := count_rows(X)):
            raise DataError("the table has no rows")
        if isinstance(sample_weight, str):
            X, sample_weight = _pop_weights(X, sample_weight)
        weights = None if sample_weight is None else _checked_weights(sample_weight, n_given)
        target, rows = _read_target(y, n_given, task, missing if as_typed else None, weights)
        X = X if rows is None else take(X, rows)
        with numbering_as_given(rows):
            table = encode(X)
        if time is None:
            order = find_time_order(X, table, keep) if table else None
        else:
            order = None if time is False else _read_time(time, table, keep, n_given, rows)
        own_groups = table.groups if table else None
        self = cls(
            X,
            table,
            target,
            n_given,
            rows,
            groups=own_groups if groups is None else encode_groups(groups, n_given, rows),
            time=order,
            missing=missing,
        )
        if weights is not None:
            self = self._weighed(weights if rows is None else weights[rows])
        if not (raw := self.table):
            return self
        if order := self.time:
            if raw_time is None:
                raw_time = raw_time_helps(raw, order, self.target, self.fit_weights)
            self = replace(self, time=order._replace(is_learnt=raw_time))
        elif time is None:
            possible = possible_times(self.X, raw)
            self = replace(self, unordered_dates=tuple(possible[:_MAX_UNORDERED]))
        return replace(self, table=self.annotated(raw), raw_table=raw)

    def __len__(self) -> int:
        return len(self.target)

    def annotated(self, table: Encoded) -> Encoded:
        """An encoding of these rows with their groups and times, as the models see it."""
        table = self.time.applied_to(table) if self.time else table
        return table if self.groups is None else replace(table, groups=self.groups)

    def grouping(self, rows: np.ndarray) -> Grouping | None:
        """The groups and times of some rows, for a model that does not get the encoded table."""
        if self.groups is None and not self.time:
            return None
        return Grouping(
            None if self.groups is None else self.groups[rows],
            self.time.values[rows] if self.time else None,
        )

    def _weighed(self, weights: np.ndarray) -> "Dataset":
        """The dataset with weights, or with repeated rows if they are a frequency table's."""
        if not self.table:  # nothing shows whether the weights are counts
            return replace(self, weights=weights, fit_weights=weights / weights.mean())
        rows, fit_weights = weigh_rows(self.table, self.target, weights)
        if rows is None:
            return replace(self, weights=weights, fit_weights=fit_weights)
        if _has_measurement(self.table):
            # Copies of one case would be tested on each other. Fractions are never counts.
            _, fit_weights = weigh_rows(self.table, self.target, weights / (2 * weights.max()))
            return replace(self, weights=weights, fit_weights=fit_weights)
        table = self.table.take(rows)
        return replace(
            self,
            X=table if self.X is self.table else take(self.X, rows),
            table=table,
            target=self.target.take(rows),
            source=rows if self.source is None else self.source[rows],
            weights=fit_weights,
            fit_weights=fit_weights,
            groups=None if self.groups is None else self.groups[rows],
            time=self.time._replace(values=self.time.values[rows]) if self.time else None,
        )


def take(X: Any, rows: np.ndarray) -> Any:
    return X.take(rows) if isinstance(X, Encoded) else take_rows(X, rows)


def count_rows(X: Any) -> int:
    if shape := getattr(X, "shape", None):
        return shape[0]
    return len(X) if isinstance(X, list | tuple | Encoded) else as_table(X).shape[0]


def _has_measurement(table: Encoded) -> bool:
    """Whether a column of numbers differs in every row, as none does in a table of counts."""
    numbers = table.values[:, table.schema.mask(Kind.NUMBER)]
    return any(len(np.unique(column)) == len(table) for column in numbers.T)


def _pop_weights(X: Any, name: str) -> tuple[Any, np.ndarray]:
    """The table without a column, and the column's numbers."""
    if isinstance(X, Encoded) or not (names := (table := as_table(X)).names):
        raise DataError(f"sample_weight names the column {name!r}, but X has no named columns")
    j = names.index(find_column(name, names, "weight"))
    frame = nw.from_native(X)
    others = [i for i in range(len(names)) if i != j]
    return frame[:, others].to_native(), as_numbers(table.column(j), names[j])


def _checked_weights(sample_weight: Any, n_rows: int) -> np.ndarray:
    given = as_array(sample_weight)
    if given.shape == (n_rows,) and given.dtype.kind in "iuf":
        bad = np.flatnonzero(~(np.isfinite(given) & (given >= 0)))
        if len(bad):
            value = "missing" if np.isnan(given[bad[0]]) else given[bad[0]]
            raise DataError.about_row(
                f"the weight is {value} at ",
                bad[0],
                ": weights must be finite and not negative, and 0 leaves a row out",
            )
    return encode_weights(given, n_rows)


def _read_target(
    y: Any,
    n_rows: int,
    task: str | None,
    missing: Collection[str] | None,
    weights: np.ndarray | None,
) -> tuple[Target, np.ndarray | None]:
    """The target of the rows that have a label and a weight, and their indices unless all do.

    With `missing` as None, labels count as they are spelt.
    """
    if isinstance(y, Target) and task in (None, y.task):
        rows = None if weights is None or weights.all() else np.flatnonzero(weights)
        return (y, None) if rows is None else (y.take(rows), rows)
    name = name_of(y)
    column = target_column(y, n_rows, keep_objects=task == "classification")
    if missing is not None:
        column = read_as_typed(column, name, task, missing)
    kept = column.codes >= 0 if isinstance(column, Factor) else ~np.isnan(column)
    if not kept.all():
        title = "the target" if name == "target" else f"the target {name!r}"
        if not kept.any():
            raise DataError(f"{title} is missing in every row")
        warnings.warn(
            f"{title} is missing in {count(n_rows - int(kept.sum()), 'row')} of {n_rows:,}: "
            "rows without a label are set aside",
            DataWarning,
            stacklevel=5,
        )
    if weights is not None and not (kept := kept & (weights > 0)).any():
        raise DataError("every row that has a label has a weight of zero")
    rows = None if kept.all() else np.flatnonzero(kept)
    with numbering_as_given(rows):
        return _encode_target(column, rows, task, y), rows


def _encode_target(column: Column, rows: np.ndarray | None, task: str | None, y: Any) -> Target:
    def named(values: np.ndarray) -> Any:  # so that an error names the column
        is_series = hasattr(y, "iloc") and y.ndim == 1
        return type(y)(values, name=y.name, dtype=values.dtype) if is_series else values

    if not isinstance(column, Factor):
        values = column if rows is None else column[rows]
        if not means_classes(values, task):
            return Amounts(encode_targets(named(values), len(values)))
        # Missing labels make floats of whole numbers, and so does reading Python objects.
        were_whole = getattr(y, "dtype", None) == np.dtype(object) or np.isnan(column).any()
        if values.dtype.kind == "f" and were_whole and (abs(values) < 2**53).all():
            values = values if (values % 1).any() else values.astype(np.int64)
        return encode_labels(named(values), len(values))
    codes = column.codes if rows is None else column.codes[rows]
    used = np.bincount(codes, minlength=len(column.levels)) > 0
    codes, levels = (used.cumsum() - 1)[codes], np.fromiter(column.levels, dtype=object)[used]
    if not means_classes(column, task):
        return Amounts(encode_targets(named(levels[codes]), len(codes)))
    if isinstance(y, np.ndarray) and y.dtype.kind in "UST":
        levels = levels.astype(y.dtype)
    return encode_labels(named(levels), len(levels)).take(codes)


def _read_time(
    time: Any, table: Encoded | None, keep: Collection[str], n_given: int, rows: np.ndarray | None
) -> TimeOrder:
    if not names_column(time):
        if np.shape(time) != (n_given,):
            raise DataError(
                "time must be a column's name, a date or a number for each of the "
                f"{n_given:,} rows, None to find out, or False"
            )
        time = time if rows is None else take_rows(time, rows)
    with numbering_as_given(rows):
        return given_time_order(time, table, keep)
