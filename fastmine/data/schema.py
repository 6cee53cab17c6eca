"""The schema: how any table becomes one float matrix, the same way at fit and at predict time."""

import warnings
from collections import Counter
from collections.abc import Callable, Collection, Iterator, Sequence
from dataclasses import dataclass, replace
from decimal import Decimal
from enum import StrEnum
from functools import lru_cache
from numbers import Integral
from typing import Any

import numpy as np

from fastmine._core.cells import find_nonfinite
from fastmine._core.threads import usable_threads
from fastmine.data.columns import (
    Column,
    Symbols,
    as_days,
    as_numbers,
    as_symbols,
    is_number,
    match,
)
from fastmine.data.profile import Profile, profile_of
from fastmine.data.tables import as_table
from fastmine.errors import DataError, DataWarning
from fastmine.limits import MAX_ROWS

NEW_LEVEL = -1.0

# Text that differs in nine rows of ten names the rows. Fewer rows than this prove nothing.
_IDENTIFIER_SHARE = 0.9
_IDENTIFIER_ROWS = 20
_BATCH_CELLS = 2**22
_BATCH_ROWS = 2**17  # which a forest answers in a fifth of a second, deaf to Ctrl-C


class Kind(StrEnum):
    NUMBER = "number"
    DATE = "date"  # days since 1970
    SYMBOL = "symbol"  # the index of its level, or NEW_LEVEL
    IGNORED = "ignored"  # all zeros, and not needed at predict time


@dataclass(frozen=True, eq=False)
class Schema:
    """The columns that a model was fitted on. In its matrices, NaN is a missing value."""

    names: tuple[str, ...]  # x0, x1, ... if the table had none
    named: bool
    kinds: tuple[Kind, ...]
    levels: dict[int, list[Any]]  # by the position of each symbolic column
    knows_all_levels: bool = True  # rules read from text know only those that they name
    profile: Profile | None = None  # of the training rows, in which ignored columns count as blank

    def __len__(self) -> int:
        return len(self.names)

    def only(self, names: Collection[str]) -> "Schema":
        """The same matrix from tables that need have no other columns."""
        pairs = zip(self.names, self.kinds, strict=True)
        return replace(self, kinds=tuple(k if n in names else Kind.IGNORED for n, k in pairs))

    def mask(self, kind: Kind) -> np.ndarray:
        return np.array([own is kind for own in self.kinds], dtype=bool)

    def encode(self, X: Any, n_threads: int | None = None, owner: str = "the model") -> "Encoded":
        """New rows as a matrix. Named columns are matched by name, others by position."""
        if isinstance(X, Encoded):
            if X.schema is self or (X.schema.names, X.schema.levels) == (self.names, self.levels):
                return X
            raise DataError(f"the table was encoded for another model than {owner}")
        table = as_table(X)
        positions = self.locate(table.names, table.shape[1], owner)
        values = None
        if self.kinds.count(Kind.NUMBER) == len(self):
            values = table.numbers(positions)
        if values is None:
            values = np.zeros((table.shape[0], len(self)), order="F")
            for j, kind in enumerate(self.kinds):
                if kind is not Kind.IGNORED:
                    column = table.column(positions[j] if positions else j)
                    values[:, j] = self.encode_column(j, column)
        return _checked(self, values, n_threads)

    def extended(self, X: Any, blank: Collection[int], max_levels: int, owner: str) -> "Schema":
        """With the levels and ranges of more rows, and kinds for `blank` columns that now show."""
        grown = self._with_levels(X, blank, max_levels, owner)
        if self.profile is None:
            return grown
        values = replace(grown, knows_all_levels=False).encode(X, owner=owner).values
        more = profile_of(values).without(_ignored(grown.kinds))
        return replace(grown, profile=self.profile.joined(more))

    def _with_levels(self, X: Any, blank: Collection[int], max_levels: int, owner: str) -> "Schema":
        if not self.levels and not blank:
            return self
        table, kinds, levels = as_table(X), list(self.kinds), dict(self.levels)
        wanted = replace(
            self, kinds=tuple(Kind.NUMBER if j in blank else k for j, k in enumerate(kinds))
        )
        positions = wanted.locate(table.names, table.shape[1], owner) or range(len(self))
        for j in sorted({*levels, *blank}):
            column = table.column(positions[j])
            if j in blank:
                kinds[j] = _guess_kind(column, self.names[j])
            if kinds[j] is Kind.SYMBOL:
                known, found = levels.get(j, []), as_symbols(column).in_order().levels
                new = [
                    each for each, f in zip(found, match(found, known), strict=True) if f is None
                ]
                levels[j] = known + new[: max(max_levels - len(known), 0)]
        return replace(self, kinds=tuple(kinds), levels=levels)

    def warn_of_pooling(self, j: int) -> None:
        """Tell the user that a model treats the rarest levels of a column as one."""
        warnings.warn(
            f"column {self.names[j]!r} has {len(self.levels[j])} levels, and the model tells only "
            "about the 255 commonest apart: a tree or nearest neighbours can use them all",
            DataWarning,
            stacklevel=1,
        )

    def locate(self, names: list[str] | None, width: int, owner: str) -> list[int] | None:
        """Where a table has each column; None if all are in their places."""
        if not self.named and names is not None:
            # A frame that was labelled 0, 1, ... or x0, x1, ... may have been reordered since.
            for labels in (self.names, range(len(self))):
                if None not in (numbered := match(labels, names)):
                    return [position or 0 for position in numbered]
        if not self.named or names is None:
            if width != len(self):
                raise DataError(
                    f"X has {width} features, but {owner} is expecting {len(self)} "
                    "features as input"
                )
            return None
        if tuple(names) == self.names:
            return None
        found = match(self.names, names)
        # A column that is one of ours to the letter cannot stand in for another.
        claims, lacking = Counter(found), []
        for name, kind, position in zip(self.names, self.kinds, found, strict=True):
            taken = position is None or (claims[position] > 1 and names[position] != name)
            if taken and kind is not Kind.IGNORED:
                lacking.append(name)
        if lacking:
            repeated = [name for name in lacking if name in names]
            problem = "has more than one" if repeated else "lacks the"
            raise DataError(f"the table {problem} column {listed(repeated or lacking)}")
        return [position or 0 for position in found]

    def encode_column(self, j: int, column: Column) -> np.ndarray:
        name = self.names[j]
        if self.kinds[j] is not Kind.SYMBOL:
            return (as_days if self.kinds[j] is Kind.DATE else as_numbers)(column, name)
        symbols = as_symbols(column)
        found = match(symbols.levels, self.levels[j])
        codes = symbols.translate((NEW_LEVEL if f is None else f for f in found), np.nan, float)
        if None in found and self.knows_all_levels:
            new = [level for level, f in zip(symbols.levels, found, strict=True) if f is None]
            warnings.warn(
                f"column {name!r} has a level that training never saw in "
                f"{np.count_nonzero(codes == NEW_LEVEL)} of {len(codes)} rows: {listed(new)}",
                DataWarning,
                stacklevel=4,
            )
        return codes


@dataclass(frozen=True, eq=False)
class Encoded:
    """A table as a matrix. Every estimator takes it in place of the table, at no further cost."""

    schema: Schema
    values: np.ndarray  # float64, or float32 if the table was; possibly the user's own memory
    holes: np.ndarray  # by column: whether it has a missing value
    own_rows: np.ndarray | None = None  # if set, these are those rows of the training table
    # By row, for every split that a model or a study makes of the training rows:
    groups: np.ndarray | None = None  # whole numbers from 0; rows of one group stay together
    times: np.ndarray | None = None  # rows are held out only if they are later than those learnt

    def __len__(self) -> int:
        return len(self.values)

    def batches(self, n_outputs: int) -> Iterator["Encoded"]:
        """Views to predict for, with so many more cells a row. An empty table is one batch."""
        size = min(_BATCH_CELLS // (len(self.schema) + n_outputs) + 1, _BATCH_ROWS)
        if len(self) <= size:
            yield self
            return
        for start in range(0, len(self), size):
            rows = slice(start, start + size)
            own_rows = None if self.own_rows is None else self.own_rows[rows]
            yield Encoded(self.schema, self.values[rows], self.holes, own_rows)

    def take(self, rows: np.ndarray) -> "Encoded":
        values = self.values[rows]
        holes = find_nonfinite(values, 1)[0] if self.holes.any() else self.holes
        groups = (
            None if self.groups is None else np.unique(self.groups[rows], return_inverse=True)[1]
        )
        times = None if self.times is None else self.times[rows]
        return Encoded(self.schema, values, holes, None, groups, times)


def learn_schema(
    X: Any, categorical_features: Any = "auto", n_threads: int | None = None
) -> Encoded:
    """Training rows as a matrix, with the schema that will treat new rows alike.

    Text, categories and booleans are symbols. `categorical_features` names more such columns, by
    name, by position or as a mask.
    """
    if isinstance(X, Encoded):
        return X
    table = as_table(X)
    n_rows, n_columns = table.shape
    if not n_rows:
        raise DataError("the table has no rows")
    if n_rows > MAX_ROWS:
        raise DataError(f"the table has {n_rows:,} rows, and the limit is {MAX_ROWS:,}")
    if not n_columns:
        raise DataError(
            f"the table has 0 feature(s) (shape={table.shape}) while a minimum of 1 is required."
        )
    names = tuple(table.names) if table.names else _numbered(n_columns)
    if table.names and len(set(names)) < n_columns:
        repeated = [name for name, count in Counter(names).items() if count > 1]
        raise DataError(f"the table has more than one column {listed(repeated)}")
    declared = _declared_symbols(categorical_features, names)

    kinds, levels = [Kind.NUMBER] * n_columns, {}
    values = None if declared else table.numbers()
    if values is None or _has_blank_column(values):
        values = np.zeros((n_rows, n_columns), order="F")
        for j, name in enumerate(names):
            column = table.column(j)
            kinds[j] = Kind.SYMBOL if j in declared else _guess_kind(column, name)
            if kinds[j] is Kind.SYMBOL:
                values[:, j], found = as_symbols(column).in_order(np.nan, float)
                levels[j] = [float(each) if isinstance(each, Decimal) else each for each in found]
            elif kinds[j] is not Kind.IGNORED:
                values[:, j] = (as_days if kinds[j] is Kind.DATE else as_numbers)(column, name)
    values = _as_floats(values)
    profile = profile_of(values, n_threads)
    _refuse_infinity(names, values, np.isinf(profile.low) | np.isinf(profile.high))
    remembered = profile.without(_ignored(kinds))
    schema = Schema(names, table.names is not None, tuple(kinds), levels, profile=remembered)
    return Encoded(schema, values, profile.missing > 0)


def listed(items: list[Any], limit: int = 5, spell: Callable[[Any], str] = repr) -> str:
    more = f" and {len(items) - limit} more" if len(items) > limit else ""
    return ", ".join(map(spell, items[:limit])) + more


@lru_cache(maxsize=4)
def _numbered(n_columns: int) -> tuple[str, ...]:
    return tuple(f"x{j}" for j in range(n_columns))


def _has_blank_column(values: np.ndarray) -> bool:
    ends = np.isnan(values[0]) & np.isnan(values[-1])
    return any(np.isnan(values[:, j]).all() for j in np.flatnonzero(ends))


def _checked(schema: Schema, values: np.ndarray, n_threads: int | None) -> Encoded:
    values = _as_floats(values)
    holes, infinite = find_nonfinite(values, usable_threads(n_threads, values.size / 4))
    _refuse_infinity(schema.names, values, infinite)
    return Encoded(schema, values, holes)


def _as_floats(values: np.ndarray) -> np.ndarray:
    if values.dtype in (np.float32, np.float64) and values.flags.aligned:
        return values
    with np.errstate(over="ignore"):
        return values.astype(np.float64)


def _refuse_infinity(names: tuple[str, ...], values: np.ndarray, infinite: np.ndarray) -> None:
    if infinite.any():
        j = int(infinite.argmax())
        raise DataError(
            f"column {names[j]!r} holds infinity, first at row index "
            f"{np.isinf(values[:, j]).argmax()}: use a number or leave it missing"
        )


def _ignored(kinds: Sequence[Kind]) -> list[int]:
    ignored = Kind.IGNORED  # looking a member up costs more than the rest of a step
    return [j for j, kind in enumerate(kinds) if kind is ignored]


def _declared_symbols(features: Any, names: tuple[str, ...]) -> set[int]:
    if features is None or (isinstance(features, str) and features == "auto"):
        return set()
    features = [features] if isinstance(features, str | Integral) else list(features)
    if len(features) == len(names) and all(isinstance(f, bool | np.bool_) for f in features):
        return set(np.flatnonzero(features).tolist())
    positions = set()
    for feature, position in zip(features, match(features, names), strict=True):
        if isinstance(feature, Integral) and not isinstance(feature, bool):
            position = int(feature) % len(names) if abs(int(feature) + 0.5) < len(names) else None
        if position is None:
            raise DataError(f"categorical_features names {feature!r}, which is not a column")
        positions.add(position)
    return positions


def _guess_kind(column: Column, name: str) -> Kind:
    if not isinstance(column, Symbols):
        if np.isnan(column).all():  # its type is unknown, and it teaches nothing
            return Kind.IGNORED
        return Kind.DATE if column.dtype.kind == "M" else Kind.NUMBER
    text = [level for level in column.levels if isinstance(level, str)]
    if text and any(map(is_number, column.levels)):
        raise DataError(
            f"column {name!r} mixes numbers with text such as {text[0]!r}: make the text missing, "
            "or name the column in categorical_features"
        )
    if names_rows(name, column.levels, len(column.levels), int((column.codes >= 0).sum())):
        return Kind.IGNORED
    return Kind.SYMBOL


def names_rows(name: str, levels: list[Any], n_distinct: int, n_present: int) -> bool:
    """Whether a column of symbols is an identifier, of which the user is then told."""
    if n_present < _IDENTIFIER_ROWS or n_distinct <= _IDENTIFIER_SHARE * n_present:
        return False
    warnings.warn(
        f"column {name!r} is ignored as an identifier: it holds {n_distinct} different symbols, "
        f"such as {levels[0]!r}, in {n_present} rows",
        DataWarning,
        stacklevel=5,
    )
    return True
