"""The schema: how any table becomes one float matrix, the same way at fit and at predict time."""

import warnings
from collections import Counter
from collections.abc import Callable, Collection, Iterable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property, lru_cache
from numbers import Integral
from typing import Any

import numpy as np

from fastmine._core.table.scan import find_nonfinite
from fastmine._core.threads import usable_threads
from fastmine.data.columns import Column, Factor, as_factor, match
from fastmine.data.profile import Profile, profile_of, quantiles_of
from fastmine.data.tables import Table, as_table, found_notation
from fastmine.data.values import codes
from fastmine.data.values.converting import (
    NEW_LEVEL,
    as_written,
    in_known_unit,
    to_codes,
    to_values,
)
from fastmine.data.values.cycles import PARTS, Cycle, cycle_name, part_of, varying_parts
from fastmine.data.values.learning import (
    Learnt,
    declared_missing,
    learn_column,
    may_be_compact_dates,
)
from fastmine.data.values.notation import PLAIN, Kind, Notation
from fastmine.data.wording import listed
from fastmine.errors import DataError, DataWarning
from fastmine.limits import MAX_ROWS

_BATCH_CELLS = 2**22
_BATCH_ROWS = 2**17  # which a forest answers in a fifth of a second, deaf to Ctrl-C


@dataclass(frozen=True, eq=False)
class Schema:
    """The columns that a model was fitted on. In its matrices, NaN is a missing value.

    The table's own columns, its inputs, come first. After them come the `cycles` of its dates.
    """

    names: tuple[str, ...]  # x0, x1, ... if the table had none
    named: bool
    kinds: tuple[Kind, ...]
    levels: dict[int, list[Any]]  # by the position of each categorical column
    knows_all_levels: bool = True  # rules read from text know only those that they name
    profile: Profile | None = None  # of the training rows, in which ignored columns count as blank
    notations: dict[int, Notation] = field(default_factory=dict)  # of inputs, unless plain
    cycles: dict[int, Cycle] = field(default_factory=dict)  # by the position of each
    quantiles: np.ndarray | None = None  # of the inputs, as a background for contributions

    def __len__(self) -> int:
        return len(self.names)

    @property
    def n_inputs(self) -> int:
        return len(self.names) - len(self.cycles)

    @property
    def input_names(self) -> tuple[str, ...]:
        return self.names[: self.n_inputs]

    @cached_property
    def input_kinds(self) -> tuple[Kind, ...]:
        """How each input is read. A date that is ignored is still read for its cycles."""
        kinds = list(self.kinds[: self.n_inputs])
        for j, cycle in self.cycles.items():
            if self.kinds[j] is not Kind.IGNORED:
                kinds[cycle.source] = Kind.DATE
        return tuple(kinds)

    @cached_property
    def sources(self) -> np.ndarray:
        """By column: the position of the input that it comes from."""
        derived = [self.cycles[j].source for j in range(self.n_inputs, len(self))]
        return np.array([*range(self.n_inputs), *derived], dtype=np.intp)

    def by_input(self, by_column: np.ndarray, combine: np.ufunc = np.add) -> np.ndarray:
        """Figures such as importances, with those of a date's cycles added to the date's."""
        if not self.cycles:
            return by_column
        own = np.array(by_column[: self.n_inputs])
        combine.at(own, self.sources[self.n_inputs :], by_column[self.n_inputs :])
        return own

    def notation(self, j: int) -> Notation:
        return self.notations.get(j, PLAIN)

    @property
    def usual_decimal(self) -> str | None:
        """The decimal mark that the training file showed, for new files that fit either."""
        shown = (own for own in self.notations.values() if own.decimal == "," or own.thousands)
        return next((own.decimal for own in shown), None)

    def levels_of(self, j: int) -> list[Any]:
        """What the values of a categorical column stand for, ordered or not. Empty for others."""
        return self.levels.get(j) or list(self.notation(j).order)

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
        has_units = table.notations and any("units" in own for own in table.notations.values())
        as_they_are = self._takes_numbers_as_they_are and not has_units
        values = table.numbers(positions) if as_they_are else None
        if values is None:
            places = positions or range(self.n_inputs)
            values = self.assemble(table.shape[0], lambda j: self._read(j, table, places[j]))
        elif self.notations:
            values = _without_codes(_as_floats(values), self.notations)
        return _checked(self, values, n_threads)

    def assemble(self, n_rows: int, read: Callable[[int], Any]) -> np.ndarray:
        """The matrix, from a function that gives the values of each input that is needed."""
        values = np.zeros((n_rows, len(self)), order="F")
        for j, kind in enumerate(self.input_kinds):
            if kind is not Kind.IGNORED:
                values[:, j] = read(j)
        for j, (source, part) in self.cycles.items():
            if self.kinds[j] is not Kind.IGNORED:
                values[:, j] = part_of(values[:, source], part)
        for source in {cycle.source for cycle in self.cycles.values()}:
            if self.kinds[source] is Kind.IGNORED:
                values[:, source] = 0
        return values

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
        notations = dict(self.notations)
        for j in sorted({*levels, *blank} - {*self.cycles}):
            column = table.column(positions[j])
            if j in blank:
                learnt = learn_column(column, self.names[j], PLAIN, verbatim=True)
                kinds[j], notations[j] = learnt.kind, learnt.notation
            if kinds[j] is Kind.CATEGORICAL and not self.notation(j).pooled:
                known, found = levels.get(j, []), as_factor(column).in_order().levels
                coded = to_codes(found, known, self.notation(j))
                new = [each for each, code in zip(found, coded, strict=True) if code == NEW_LEVEL]
                levels[j] = known + new[: max(max_levels - len(known), 0)]
        return replace(self, kinds=tuple(kinds), levels=levels, notations=_special(notations))

    def locate(self, names: list[str] | None, width: int, owner: str) -> list[int] | None:
        """Where a table has each input; None if all are in their places."""
        own = self.input_names
        if not self.named and names is not None:
            # A frame that was labelled 0, 1, ... or x0, x1, ... may have been reordered since.
            for labels in (own, range(len(own))):
                if None not in (numbered := match(labels, names)):
                    return [position or 0 for position in numbered]
        if not self.named or names is None:
            if width != len(own):
                raise DataError(
                    f"X has {width} features, but {owner} is expecting {len(own)} features as input"
                )
            return None
        if tuple(names) == own:
            return None
        found = match(own, names)
        # A column that is one of ours to the letter cannot stand in for another.
        claims, lacking = Counter(found), []
        for name, kind, position in zip(own, self.input_kinds, found, strict=True):
            taken = position is None or (claims[position] > 1 and names[position] != name)
            if taken and kind is not Kind.IGNORED:
                lacking.append(name)
        if lacking:
            repeated = [name for name in lacking if name in names]
            problem = "has more than one" if repeated else "lacks the"
            raise DataError(f"the table {problem} column {listed(repeated or lacking)}")
        return [position or 0 for position in found]

    def encode_column(self, j: int, column: Column) -> np.ndarray:
        """The values of one input."""
        name, kind, notation = self.names[j], self.input_kinds[j], self.notation(j)
        if kind is not Kind.CATEGORICAL and not notation.order:
            return to_values(column, kind, notation, name)
        factor = as_factor(column)
        found = to_codes(factor.levels, self.levels_of(j), notation)
        values = factor.translate(found, np.nan, float)
        if NEW_LEVEL in found and self.knows_all_levels:
            new = [level for level, f in zip(factor.levels, found, strict=True) if f == NEW_LEVEL]
            warnings.warn(
                f"column {name!r} has a level that training never saw in "
                f"{np.count_nonzero(values == NEW_LEVEL)} of {len(values)} rows: {listed(new)}",
                DataWarning,
                stacklevel=4,
            )
        # A new level has no place in an order.
        return np.where(values == NEW_LEVEL, np.nan, values) if notation.order else values

    @cached_property
    def _takes_numbers_as_they_are(self) -> bool:
        converted = any(own.order for own in self.notations.values())
        return self.kinds.count(Kind.NUMBER) == len(self) and not (converted or self.cycles)

    def _read(self, j: int, table: Table, position: int) -> np.ndarray:
        column = table.column(position)
        if isinstance(column, Factor) or not (found := found_notation(table, position)).units:
            return self.encode_column(j, column)
        if levels := self.levels_of(j):  # in a few rows, 3G and 4G look like numbers with a unit
            return self.encode_column(j, as_written(as_factor(column), levels, found))
        values, high = self.encode_column(j, column), self.profile.high[j] if self.profile else 0
        return in_known_unit(values, found, self.notation(j), high, self.names[j])


@dataclass(frozen=True, eq=False)
class Encoded:
    """A table as a matrix. Every estimator takes it in place of the table, at no further cost."""

    schema: Schema
    values: np.ndarray  # float64, or float32 if the table was; possibly the user's own memory
    has_missing: np.ndarray  # by column: whether it has a missing value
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
            yield Encoded(self.schema, self.values[rows], self.has_missing, own_rows)

    def take(self, rows: np.ndarray) -> "Encoded":
        values = self.values[rows]
        has_missing = find_nonfinite(values, 1)[0] if self.has_missing.any() else self.has_missing
        groups = (
            None if self.groups is None else np.unique(self.groups[rows], return_inverse=True)[1]
        )
        times = None if self.times is None else self.times[rows]
        return Encoded(self.schema, values, has_missing, None, groups, times)

    def with_cycles_only(self, columns: Collection[int]) -> "Encoded":
        """The table with some columns of dates ignored, so that only their cycles are learnt."""
        schema, columns = self.schema, sorted(columns)
        values, has_missing = self.values.copy(order="K"), self.has_missing.copy()
        values[:, columns], has_missing[columns] = 0, False
        schema = schema.only({name for j, name in enumerate(schema.names) if j not in columns})
        schema = replace(schema, profile=schema.profile and schema.profile.without(columns))
        return replace(self, schema=schema, values=values, has_missing=has_missing)

    def without_cycles(self) -> "Encoded":
        """The table's own columns alone, for what describes them and predicts nothing."""
        schema, n = self.schema, self.schema.n_inputs
        if not schema.cycles:
            return self
        schema = replace(
            schema,
            names=schema.names[:n],
            kinds=schema.kinds[:n],
            levels={j: own for j, own in schema.levels.items() if j < n},
            profile=schema.profile and schema.profile.first(n),
            cycles={},
        )
        return replace(
            self, schema=schema, values=self.values[:, :n], has_missing=self.has_missing[:n]
        )


def learn_schema(
    X: Any,
    categorical_features: Any = "auto",
    n_threads: int | None = None,
    *,
    as_typed: bool = False,
    missing: Iterable[Any] = (),
    keep: Collection[str] = (),
    verbatim: bool = False,
) -> Encoded:
    """Training rows as a matrix, with the schema that will treat new rows alike.

    Parameters
    ----------
    X : table
        Text, categories and booleans are factor, unless the text spells numbers or dates.
    categorical_features : "auto", or names, positions or a mask
        More columns of factor.
    n_threads : int or None
    as_typed : bool
        Whether people have typed the table. Then the spellings of a level are joined, levels such
        as `?` are missing, and whole numbers such as 20240131 may be dates.
    missing : iterable of str or float
        What stands for a missing value in any column.
    keep : collection of str
        Columns that keep all their levels, and in which no number is taken for a code.
    verbatim : bool
        Leaves codes for missing values, rare levels and ordered categories as they are, and
        derives no cycles: for tables that are given back, or that have only begun.
    """
    if isinstance(X, Encoded):
        return X
    table = as_table(X)
    names, absent = _checked_names(table), declared_missing(missing)
    declared = _declared_categorical(categorical_features, names)
    kinds, levels, cycles = [Kind.NUMBER] * len(names), dict[int, list[Any]](), dict[int, Cycle]()

    values = None if declared or absent else table.numbers()
    if values is not None:
        profile = profile_of(values := _as_floats(values), n_threads)
        notations = {j: found_notation(table, j) for j in range(len(names) * bool(table.notations))}
    if values is None or _needs_a_closer_look(profile, as_typed, values.dtype == np.float64):
        values, notations = np.zeros((table.shape[0], len(names)), order="F"), {}
        for j, name in enumerate(names):
            column, known = table.column(j), found_notation(table, j)
            known = known._replace(missing=(*known.missing, *absent)) if absent else known
            if j in declared:
                column, known = as_factor(column), known._replace(text=True)
            kept = j in declared or name in keep
            learnt = learn_column(
                column, name, known, as_typed=as_typed, verbatim=verbatim, keep=kept
            )
            kinds[j], values[:, j], notations[j] = learnt[:3]
            if learnt.levels is not None:
                levels[j] = learnt.levels
        if not verbatim and (derived := _cycles_of(values, names, kinds)):
            for j, (cycle, learnt) in enumerate(derived.items(), len(names)):
                names += (cycle_name(names[cycle.source], cycle.part),)
                cycles[j], kinds = cycle, [*kinds, learnt.kind]
                levels |= {j: learnt.levels} if learnt.levels else {}
            values = np.concatenate([values.T, [own.values for own in derived.values()]]).T
        profile = profile_of(values, n_threads)
    _refuse_infinity(names, values, np.isinf(profile.low) | np.isinf(profile.high))

    coded = {}
    for j in () if verbatim else codes.suspects(values, profile.low, profile.high):
        known = notations.get(j, PLAIN)
        measured = kinds[j] is Kind.NUMBER and not known.order and names[j] not in keep
        if measured and (found := codes.find_codes(values[:, j], names[j], known.is_money)):
            coded[j] = known._replace(missing=(*known.missing, *found))
    if coded:
        profile = profile_of(values := _without_codes(values, coded), n_threads)
    notations = _special(notations | coded)
    remembered, named = profile.without(_ignored(kinds)), table.names is not None
    described = remembered, notations, cycles, quantiles_of(values[:, : table.shape[1]])
    schema = Schema(names, named, tuple(kinds), levels, True, *described)
    return Encoded(schema, values, profile.missing > 0)


def _checked_names(table: Table) -> tuple[str, ...]:
    """The names of a training table, whose shape is checked too."""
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
    return names


def _needs_a_closer_look(profile: Profile, as_typed: bool, may_be_rounded: bool) -> bool:
    """Whether a column of a matrix of numbers may be blank, or hold long keys or dates."""
    size = max(-profile.low.min(), profile.high.max())  # NaN if a column is blank
    if not size < (2**53 if may_be_rounded else np.inf):
        return bool(size < 2**64 or np.isnan(size))
    return as_typed and bool(may_be_compact_dates(profile.low).any())


def _cycles_of(values: np.ndarray, names: Sequence[str], kinds: list[Kind]) -> dict[Cycle, Learnt]:
    return {
        Cycle(j, part): Learnt(
            Kind.CATEGORICAL if PARTS[part] else Kind.NUMBER, own, PLAIN, PARTS[part]
        )
        for j, kind in enumerate(kinds)
        if kind is Kind.DATE
        for part, own in varying_parts(values[:, j]).items()
        if cycle_name(names[j], part) not in names
    }


def _special(notations: dict[int, Notation]) -> dict[int, Notation]:
    return {j: own for j, own in notations.items() if own is not PLAIN and own != PLAIN}


def _without_codes(values: np.ndarray, notations: dict[int, Notation]) -> np.ndarray:
    """The matrix with NaN for the codes of missing values: a copy, if it holds any."""
    kept = values
    for j, notation in notations.items():
        if notation.codes and (own := notation.without_codes(column := values[:, j])) is not column:
            kept = values.copy(order="K") if kept is values else kept
            kept[:, j] = own
    return kept


@lru_cache(maxsize=4)
def _numbered(n_columns: int) -> tuple[str, ...]:
    return tuple(f"x{j}" for j in range(n_columns))


def _checked(schema: Schema, values: np.ndarray, n_threads: int | None) -> Encoded:
    values = _as_floats(values)
    has_missing, infinite = find_nonfinite(values, usable_threads(n_threads, values.size / 4))
    _refuse_infinity(schema.names, values, infinite)
    return Encoded(schema, values, has_missing)


def _as_floats(values: np.ndarray) -> np.ndarray:
    if values.dtype in (np.float32, np.float64) and values.flags.aligned:
        return values
    with np.errstate(over="ignore"):
        return values.astype(np.float64)


def _refuse_infinity(names: tuple[str, ...], values: np.ndarray, infinite: np.ndarray) -> None:
    if np.count_nonzero(infinite):  # quicker than any(), for the sake of single rows
        j = int(infinite.argmax())
        raise DataError.about_row(
            f"column {names[j]!r} holds infinity, first at ",
            np.isinf(values[:, j]).argmax(),
            ": use a number or leave it missing",
        )


def _ignored(kinds: Sequence[Kind]) -> list[int]:
    ignored = Kind.IGNORED  # looking a member up costs more than the rest of a step
    return [j for j, kind in enumerate(kinds) if kind is ignored]


def _declared_categorical(features: Any, names: tuple[str, ...]) -> set[int]:
    if features is None or (isinstance(features, str) and features == "auto"):
        return set()
    features = [features] if isinstance(features, str | Integral) else list(features)
    if len(features) == len(names) and all(isinstance(f, bool | np.bool_) for f in features):
        return set(np.flatnonzero(features).tolist())
    positions = set()  # a whole number that is no position may still be a name, such as 2024
    for feature, position in zip(features, match(features, names), strict=True):
        is_whole = isinstance(feature, Integral) and not isinstance(feature, bool)
        if is_whole and abs(int(feature) + 0.5) < len(names):
            position = int(feature) % len(names)
        if position is None:
            raise DataError(f"categorical_features names {feature!r}, which is not a column")
        positions.add(position)
    return positions
