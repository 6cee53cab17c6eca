"""The inputs that one expression reads, and the tests that stop it at a cell that it cannot."""

from collections import Counter
from collections.abc import Mapping, Sequence
from math import inf
from typing import Any

from fastmine.data.columns import identity
from fastmine.data.schema import Kind, Schema
from fastmine.data.values.notation import MISSING_WORDS
from fastmine.errors import DataError
from fastmine.rules.sql.dates import Dates, Let
from fastmine.rules.sql.dialects import PORTABLE, Dialect
from fastmine.rules.sql.levels import Categories
from fastmine.rules.sql.numbers import Numbers

_Input = Numbers | Dates | Categories


class Inputs(dict[int, Any]):
    """By position in the schema, the reader of each input that has been asked for.

    `twins` has, by column, the levels that differ in letter case or spaces alone. With
    `let`, each input is read once into a variable, which then holds its check.
    """

    def __init__(
        self, dialect: Dialect, schema: Schema, twins: Mapping[str, Any], let: Let | None = None
    ) -> None:
        self._let, self._checked = let, dict[int, str]()
        self._dialect, self._schema, self._twins = dialect, schema, twins
        self._counts = Counter(name.lower() for name in schema.input_names)

    def __missing__(self, j: int) -> _Input:
        dialect, schema, name = self._dialect, self._schema, self._schema.names[j]
        if dialect.ignores_case_of_names and self._counts[name.lower()] > 1:
            raise DataError(
                f"the name {name!r} differs from another only in letter case, which only the "
                "dialect 'postgres' tells apart: rename the column"
            )
        if schema.input_kinds[j] is Kind.CATEGORICAL or schema.notation(j).order:
            self[j] = Categories(dialect, schema, j, self._twins.get(name, ()))
        elif schema.input_kinds[j] is Kind.NUMBER:
            self[j] = Numbers(dialect, schema, j)
        else:
            self[j] = Dates(dialect, schema, j, self._let)
        return self[j]

    def value(self, j: int) -> str:
        """That of any column of the schema, which may be a date's cycle. NULL is missing."""
        if cycle := self._schema.cycles.get(j):
            return self._once(cycle.source, self[cycle.source].part(cycle.part))
        if self._let and isinstance(own := self[j], Categories) and not own.notation.order:
            return self.key(j)
        return self._once(j, self[j].value)

    def key(self, j: int) -> str:
        return self._once(j, self[j].key, float if self[j].is_numeric else str)

    def among(self, j: int, levels: Sequence[Any]) -> str:
        return self[j].among(levels, self.key(j) if self._let else "")

    def checks(self) -> list[str]:
        """Arms of a `CASE` that are never taken, but may stop the query."""
        return [arm for j in self if j not in self._checked and (arm := self._check(j))]

    def _once(self, j: int, value: str, kind: type = float) -> str:
        if self._let is None:
            return value
        if j not in self._checked:
            self._checked[j] = self._check(j)
        arm = self._checked[j]
        return self._let(f"CASE {arm} ELSE {value} END" if arm else value, kind)

    def _check(self, j: int) -> str:
        own = self[j]
        found = [own.unreadable, _is_lacking(own) if self._dialect is PORTABLE else ""]
        test = " OR ".join(filter(None, found))
        message = f"fastmine: column {own.name} has a cell that this SQL cannot read"
        return test and f"WHEN {self._dialect.fails(test, message)} THEN NULL"


def _is_lacking(column: _Input) -> str:
    """SQLite takes an unknown name in double quotes for a string, which then equals that name."""
    name, dialect = column.name, column.dialect
    text = dialect.text(column.column)
    if not _may_be_a_cell(column):
        return f"{text} = {dialect.string(name)}"
    # A cell does not change with the spelling of its column's name, but a string does.
    other = name.encode().swapcase().decode()
    return f"{text} <> {dialect.text(dialect.identifier(other))}" if other != name else ""


def _may_be_a_cell(column: _Input) -> bool:
    """Whether a cell of the column may hold the column's own name."""
    name = identity(column.name)
    if isinstance(column, Categories):
        return column.range is None or name in map(identity, column.levels)
    try:
        low, high = column.range or (-inf, inf)
        return 2 * low - high <= float(name) <= 2 * high - low
    except ValueError:
        return name in MISSING_WORDS
