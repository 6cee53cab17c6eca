"""What a table holds: its classes, and statistics of each column."""

import warnings
from collections.abc import Collection
from dataclasses import replace
from functools import cached_property
from html import escape
from numbers import Integral
from typing import Any

import numpy as np

from fastmine._core.table.moments import column_moments
from fastmine._core.threads import usable_threads
from fastmine.data.columns import Column, Factor, spelling
from fastmine.data.preprocessing.scaling import METHODS, learn_scaling
from fastmine.data.restoring import as_dates, decode, scale_rows, without_dates
from fastmine.data.schema import Encoded, Kind, learn_schema
from fastmine.data.tables import as_table
from fastmine.data.target import as_target, name_of, rows_by_class
from fastmine.data.wording import amount, listed
from fastmine.errors import DataError, DataWarning

_MOMENTS = ("min", "max", "mean", "deviation")
_FIELDS = ("name", "type", *_MOMENTS, "missing", "levels")
_MAX_CLASSES_SHOWN = 30

Record = dict[str, Any]


class Description:
    """The classes of a table, and statistics of each column, as `describe` returns them.

    Statistics are of the values that are present. A deviation is the sample's (n - 1), and in days
    for dates. A column's type is "number", "date" or "symbol" (categorical). One that models pass
    over is "identifier" or "empty"; an encoded table has lost those, and says "ignored".

    Attributes
    ----------
    n_rows : int
        The number of rows.
    classes : dict or None
        The number of rows of each class, or None without a target of classes.
    n_unlabelled : int
        The number of rows whose target is missing.
    target : dict or None
        The statistics of a numeric target.

    Examples
    --------
    >>> from fastmine import describe
    >>> found = describe([[1.0], [2.0], [6.0]], [0.5, 1.5, None])
    >>> found.n_rows, found.n_unlabelled, found.target["mean"]
    (3, 1, 1.0)
    """

    def __init__(self, table: Encoded, types: list[str], y: Column | None, name: str) -> None:
        self._table, self._types, self._y = table, types, y
        self._columns = _summarise(table, types)
        self.n_rows = len(table)
        self.classes: dict[Any, int] | None = None
        self.n_unlabelled = 0
        self.target: Record | None = None  # the statistics of a numeric one
        if isinstance(y, Factor):
            self.classes = dict(zip(y.levels, y.sizes().tolist(), strict=True))
            self.n_unlabelled = self.n_rows - sum(self.classes.values())
        elif y is not None:
            if np.isinf(y).any():
                raise DataError.about_row(f"{name!r} holds infinity at ", np.isinf(y).argmax())
            self.target = _summarise(learn_schema(y[:, None]), ["number"])[0] | {"name": name}
            self.n_unlabelled = self.target["missing"]

    @property
    def table(self) -> Any:
        """A pandas frame with a row for each column."""
        return _frame(self._columns).set_index("name")

    @property
    def by_class(self) -> Any:
        """The same for each class: a pandas frame indexed by class and column."""
        records = [
            {"class": label, **each} for label, own in self._by_class.items() for each in own
        ]
        return _frame(records).set_index(["class", "name"])

    def rows(self, n: int = 5, scale: str | None = None) -> Any:
        """Show the first rows.

        Parameters
        ----------
        n : int, default=5
            How many.
        scale : {"standard", "range", "trimmed"}, default=None
            A method of `Scaler`, which uses the statistics of all rows. By default they are raw.

        Returns
        -------
        pandas.DataFrame
        """
        if not isinstance(n, Integral) or n < 0:
            raise ValueError(f"n must be a whole number from 0 up; got {n!r}")
        if scale not in METHODS:
            raise ValueError(f"scale must be one of {', '.join(map(repr, METHODS))}; got {scale!r}")
        schema, values = self._table.schema, self._table.values
        if scale is None:
            return decode(schema, values[:n])
        scaling = learn_scaling(values, scale, None)
        return decode(without_dates(schema), scale_rows(schema, values[:n], scaling))

    def to_dict(self, by_class: bool = False) -> dict[str, Any]:
        """Give the counts and statistics in a form for JSON.

        Parameters
        ----------
        by_class : bool, default=False
            Whether to add the statistics of each class.

        Returns
        -------
        dict
            Labels are text, dates are ISO text, and what does not apply is None.
        """
        sizes = self.classes
        found = {
            "rows": self.n_rows,
            "classes": None if sizes is None else {spelling(k): n for k, n in sizes.items()},
            "unlabelled": self.n_unlabelled,
            "target": self.target and _plain(self.target),
            "columns": list(map(_plain, self._columns)),
        }
        if by_class:
            found["by_class"] = {
                spelling(label): list(map(_plain, own)) for label, own in self._by_class.items()
            }
        return found

    def text(self, by_class: bool = False) -> str:
        """Format the description as it prints.

        Parameters
        ----------
        by_class : bool, default=False
            Whether to add a table for each class.

        Returns
        -------
        str
        """
        head = "\n".join(f"{title:8} {value}" for title, value in self._summary())
        parts = [head, _as_text(self._columns)]
        for label, own in self._by_class.items() if by_class else ():
            parts.append(f"Class {self._spell_class(label)}\n{_as_text(own)}")
        return "\n\n".join(parts)

    def __repr__(self) -> str:
        return self.text()

    def _repr_html_(self) -> str:
        head = "<br>".join(f"<b>{title}</b> {escape(value)}" for title, value in self._summary())
        # The class keeps a notebook from typesetting a label between dollar signs.
        return f'<div class="tex2jax_ignore">{head}{_cells(self._columns).to_html(border=0)}</div>'

    @cached_property
    def _by_class(self) -> dict[Any, list[Record]]:
        if not isinstance(self._y, Factor) or not self._y.levels:
            raise DataError("statistics by class need a target of classes")
        parts = zip(self._y.levels, rows_by_class(self._y), strict=True)
        return {label: _summarise(self._table.take(rows), self._types) for label, rows in parts}

    def _spell_class(self, label: Any) -> str:
        assert self.classes is not None
        return f"{_printable(spelling(label))} ({self.classes[label]:,})"

    def _summary(self) -> list[list[str]]:
        lines = [["Rows", f"{self.n_rows:,}"], ["Columns", f"{len(self._columns):,}"]]
        if self.n_unlabelled:
            lines[0][1] += f", {self.n_unlabelled:,} of them without a target value"
        if self.classes:
            lines.append(
                ["Classes", listed(list(self.classes), _MAX_CLASSES_SHOWN, self._spell_class)]
            )
        if self.target:
            parts = (f"{key} {_spell(self.target[key]) or 'none'}" for key in _MOMENTS)
            lines.append(["Values", ", ".join(parts)])
        return lines


def describe(
    X: Any,
    y: Any = None,
    *,
    task: str | None = None,
    categorical_features: Any = "auto",
    as_typed: bool = False,
    missing: Collection[str] = (),
) -> Description:
    """Count a table's rows and classes, and compute statistics of each column.

    Parameters
    ----------
    X : table
        A data frame, an array or a list of rows.
    y : array-like of shape (n_rows,), default=None
        The target. It may have missing values.
    task : {"classification", "regression"}, default=None
        By default, a target of text or of a few whole numbers means classes.
    categorical_features : "auto" or array-like of str, int or bool, default="auto"
        Further columns to treat as categorical, by name, position or mask.
    as_typed : bool, default=False
        Whether to read the values as a study does: spellings of a level are joined, and `?` or a
        code such as -9999 is missing. By default they are described as they are.
    missing : collection of str, default=()
        Further values that stand for a missing one in `X`, and with `as_typed` in `y`.

    Returns
    -------
    Description
        It prints as a table.

    Examples
    --------
    >>> import pandas as pd
    >>> from fastmine import describe
    >>> X = pd.DataFrame({"age": [20, 30, None, 70], "town": ["Ely", "Rye", "Ely", "Ely"]})
    >>> found = describe(X, ["no", "no", "yes", "yes"])
    >>> found.classes
    {'no': 2, 'yes': 2}
    >>> found.table["missing"].to_dict()
    {'age': 1, 'town': 0}
    """
    if isinstance(X, Encoded):
        table, types = _as_described(X)
    else:
        table, types = _with_all_columns(X, categorical_features, as_typed, missing)
    target = None if y is None else as_target(y, len(table), task, missing if as_typed else None)
    return Description(table, types, target, name_of(y))


def _as_described(table: Encoded) -> tuple[Encoded, list[str]]:
    """A model's table with only its own columns, and the ordered categoricals as levels."""
    table = table.without_cycles()
    schema = table.schema
    orders = {j: list(own.order) for j, own in schema.notations.items() if own.order}
    kinds = tuple(Kind.CATEGORICAL if j in orders else kind for j, kind in enumerate(schema.kinds))
    schema = replace(schema, kinds=kinds, levels=schema.levels | orders)
    return replace(table, schema=schema), [kind.value for kind in kinds]


def _with_all_columns(
    X: Any, categorical_features: Any, as_typed: bool, missing: Collection[str]
) -> tuple[Encoded, list[str]]:
    """The encoded table with the columns that a model would ignore put back, and their types."""
    source = as_table(X)
    with warnings.catch_warnings():
        # The types tell of ignored columns. Values that are changed deserve their warnings.
        warnings.filterwarnings("ignore", ".* is ignored" if as_typed else "", DataWarning)
        table = learn_schema(
            source, categorical_features, as_typed=as_typed, missing=missing, verbatim=not as_typed
        )
    table, types = _as_described(table)
    schema, has_missing = table.schema, table.has_missing.copy()
    kinds, levels = list(schema.kinds), dict(schema.levels)
    for j in np.flatnonzero(schema.mask(Kind.IGNORED)).tolist():
        if isinstance(column := source.column(j), Factor):
            table.values[:, j] = np.where(column.codes < 0, np.nan, column.codes)
            kinds[j], types[j], levels[j] = Kind.CATEGORICAL, "identifier", column.levels
        else:
            table.values[:, j], kinds[j], types[j] = np.nan, Kind.NUMBER, "number"
        has_missing[j] = np.isnan(table.values[:, j]).any()
    for j in np.flatnonzero(has_missing).tolist():
        types[j] = "empty" if np.isnan(table.values[:, j]).all() else types[j]
    return Encoded(
        replace(schema, kinds=tuple(kinds), levels=levels), table.values, has_missing
    ), types


def _summarise(table: Encoded, types: list[str]) -> list[Record]:
    schema, values, records = table.schema, table.values, []
    moments = np.transpose(column_moments(values, usable_threads(None, values.size))).tolist()
    for j, (kind, (*places, deviation)) in enumerate(zip(schema.kinds, moments, strict=True)):
        record: Record = dict.fromkeys(_FIELDS) | {"name": schema.names[j], "type": types[j]}
        records.append(record)
        if kind is Kind.IGNORED:
            continue
        record["missing"] = (
            int(np.count_nonzero(np.isnan(values[:, j]))) if table.has_missing[j] else 0
        )
        n = len(values) - record["missing"]
        if kind is Kind.CATEGORICAL:
            codes = values[:, j][values[:, j] >= 0].astype(np.intp)
            record["levels"] = int(np.count_nonzero(np.bincount(codes)))
        elif n:
            if kind is Kind.DATE:
                places = [*as_dates(places[:2]), as_dates(places[2]).astype("datetime64[s]")[()]]
            deviation = deviation * (n / (n - 1)) ** 0.5 if n > 1 else None
            record.update(zip(_MOMENTS, (*places, deviation), strict=True))
    return records


def _frame(records: list[Record]) -> Any:
    import pandas as pd

    def cell(value: Any) -> Any:
        if isinstance(value, np.datetime64):
            return pd.Timestamp(value)
        return np.nan if value is None else value

    frame = pd.DataFrame([{key: cell(value) for key, value in each.items()} for each in records])
    return frame.astype({"levels": "Int64"})


def _plain(record: Record) -> Record:
    return {k: _spell(v) if isinstance(v, np.datetime64) else v for k, v in record.items()}


def _as_text(records: list[Record]) -> str:
    return "\n".join(map(str.rstrip, _cells(records).to_string().split("\n")))


def _cells(records: list[Record]) -> Any:
    """A frame of text, with the levels only if there are categorical columns."""
    import pandas as pd

    fields = _FIELDS if any(each["levels"] is not None for each in records) else _FIELDS[:-1]
    rows = []
    for each in records:
        if each["type"] == "date" and each["deviation"] is not None:
            each = each | {"deviation": f"{_spell(each['deviation'])} days"}
            if each["max"] - each["min"] > np.timedelta64(30, "D"):
                each["mean"] = each["mean"].astype("datetime64[D]")
        rows.append([_spell(each[key]) for key in fields])
    return pd.DataFrame(rows, columns=fields).set_index("name").rename_axis(None)


def _spell(value: Any) -> str:
    if isinstance(value, np.datetime64):
        return str(np.datetime_as_string(value, unit="auto"))
    if isinstance(value, float):
        return amount(value)
    return "" if value is None else _printable(str(value))


def _printable(text: str) -> str:
    """A line break or a terminal's escape in a name must not act."""
    return text if text.isprintable() else repr(text)
