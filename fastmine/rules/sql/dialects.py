"""What database engines spell differently. The base class runs on all four where it can."""

from collections.abc import Iterable
from datetime import date
from typing import Any, NamedTuple

import numpy as np

from fastmine.data.columns import as_instant
from fastmine.errors import DataError

_MANY_CONSTANTS = 250
_DIGITS = "'0123456789'"
_NUMBER = "'^[-+]?([0-9]+[.]?[0-9]*|[.][0-9]+)(e[-+]?[0-9]+)?$'"


class Variable(NamedTuple):
    name: str
    value: str
    kind: type  # float, int or str


Steps = list[list[Variable]]


class Dialect:
    """Every argument is SQL text unless it is called `name`, `value` or `message`."""

    ignores_case_of_names = True
    max_columns = 2000  # of a query
    is_slow_to_plan_sums = True  # of large terms, as DuckDB is
    _fence = " LIMIT 1 OFFSET 0"  # keeps SQLite from copying a value into each of its uses

    def identifier(self, name: str) -> str:
        return '"' + name.replace('"', '""') + '"'

    def string(self, value: str) -> str:
        if "\\" not in value:
            return _quoted(value)
        # MariaDB takes a backslash for an escape. Of two, every engine reads at least the first.
        return "(" + r" || SUBSTR('\\', 1, 1) || ".join(map(_quoted, value.split("\\"))) + ")"

    def literal(self, value: Any) -> str:
        if isinstance(value, bool):
            return str(value).upper()
        if isinstance(value, int | float):
            # Without an exponent it is a decimal, which may become another float if it is long.
            long = isinstance(value, float) and len(repr(value)) > 15 and "e" not in repr(value)
            return repr(value) + "e0" * long
        if isinstance(value, date | np.datetime64):
            value = str(as_instant(value)).replace("T", " ")
        return self.string(str(value))

    def literals(self, values: Iterable[Any]) -> str:
        return ", ".join(map(self.literal, values))

    def lowered(self, value: str) -> str:
        """A literal to compare with `LOWER(...)`, which in SQLite knows only ASCII's letters."""
        plain = all(char.isascii() or char.lower() == char.upper() for char in value)
        return self.string(value.lower()) if plain else f"LOWER({self.string(value)})"

    def concat(self, *texts: str) -> str:
        return " || ".join(texts)

    def text(self, column: str) -> str:
        """A cell of any type as text."""
        return f"{column} || ''"

    def number(self, text: str) -> str:
        return f"CAST({text} AS FLOAT8)"

    def integer(self, number: str) -> str:
        return f"CAST({number} AS INTEGER)"

    def position(self, text: str, part: str) -> str:
        return f"INSTR({text}, {part})"

    def stripped(self, text: str, characters: str) -> str:
        """Without those characters at either end. They are plain text, and end with any `-`."""
        return f"LTRIM(RTRIM({text}, '{characters}'), '{characters}')"

    def holds_text(self, column: str) -> str:
        return f"UPPER(TYPEOF({column})) IN ('TEXT', 'VARCHAR')"

    def is_number(self, text: str) -> str:
        """Whether some text in lower case is a number as programs write it."""
        rest = f"LTRIM(LTRIM(LTRIM(LTRIM({text}, '+-'), {_DIGITS}), '.'), {_DIGITS})"
        first = starts_with_digit(f"LTRIM({text}, '+-.')")
        exponent = f"RTRIM({rest}, {_DIGITS}) IN ('', 'e', 'e-', 'e+') AND {text} NOT LIKE '%e'"
        return f"{first} AND {exponent}"

    def casts(self, text: str) -> str:
        """The same, where an error of the engine's own is as good an answer as "no".

        SQLite and MariaDB cast whatever number a text starts with. If that is not the whole text,
        what is appended makes no difference.
        """
        digits = replaced(text, {"'e-'": "''", "'e+'": "''", "'e'": "''"})
        one, ten = (self.number(self.concat(digits, end)) for end in ("'1'", "'1e1'"))
        return f"{one} <> {ten}"

    def fails(self, condition: str, message: str) -> str:
        """A test that is false, and stops the query if `condition` holds.

        The only error that all engines can be made to raise is an overflow.
        """
        return f"ABS(-9223372036854775807 - CASE WHEN {condition} THEN 1 ELSE 0 END) < 0"

    def arms(self, numbers: dict[str, int]) -> str:
        """Those of a `CASE` that gives a number for each of some literals."""
        return " ".join(f"WHEN {literal} THEN {number}" for literal, number in numbers.items())

    def element(self, table: np.ndarray, index: str) -> str:
        """One of some numbers, counted from 0. Without arrays, they are fields of a string."""
        texts = _numerals(table)
        width = max(map(len, texts))
        fields = self._sliceable("".join(each.rjust(width) for each in texts))
        cast = self.integer if table.dtype.kind == "i" else self.number
        return cast(f"SUBSTR({fields},{width}*{index}+1,{width})")

    def _sliceable(self, value: str) -> str:
        return f"'{value}'"

    def subquery(self, steps: Steps, kept: list[list[str]], result: str) -> str:
        """The result of steps. `kept` has, for each, the earlier variables that outlive it."""
        tables = []
        for i, (step, names) in enumerate(zip(steps, kept, strict=True)):
            columns = ",\n".join([*names, *(f"{own.value} AS {own.name}" for own in step)])
            source = f"\nFROM step{i - 1}{self._fence}" * (i > 0)
            tables.append(f"step{i} AS (SELECT\n{columns}{source})")
        return "(WITH " + ",\n".join(tables) + f"\nSELECT {result}\nFROM step{len(steps) - 1})"


class _Named(Dialect):
    is_slow_to_plan_sums = False

    def string(self, value: str) -> str:
        return _quoted(value)

    def casts(self, text: str) -> str:
        return self.is_number(text)


class _SQLite(_Named):
    def identifier(self, name: str) -> str:
        return _backticked(name)  # an unknown name in double quotes would be a string

    def is_number(self, text: str) -> str:
        return f"{self.number(text)} = {text}"  # which converts the text only if all of it fits

    def fails(self, condition: str, message: str) -> str:
        path = f"CASE WHEN {condition} THEN {self.string(message)} END"
        return f"JSON_EXTRACT('0', {path}) IS NOT NULL"

    def arms(self, numbers: dict[str, int]) -> str:
        # The compiler compares each constant with all before it, except with calls of functions.
        if len(numbers) > _MANY_CONSTANTS:
            numbers = {f"IFNULL({literal},0)": number for literal, number in numbers.items()}
        return super().arms(numbers)

    def _sliceable(self, value: str) -> str:
        return f"CAST('{value}' AS BLOB)"  # a place in text is found by a scan


class _DuckDB(_Named):
    max_columns = 100_000
    is_slow_to_plan_sums = True
    _fence = ""

    def is_number(self, text: str) -> str:
        return f"REGEXP_MATCHES({text}, {_NUMBER})"

    def fails(self, condition: str, message: str) -> str:
        return f"CASE WHEN {condition} THEN ERROR({self.string(message)}) ELSE FALSE END"

    def element(self, table: np.ndarray, index: str) -> str:
        return f"CAST('[{','.join(_numerals(table))}]' AS {_array_type(table)})[{index}+1]"


class _Postgres(_Named):
    ignores_case_of_names = False
    max_columns = 1599

    def position(self, text: str, part: str) -> str:
        return f"STRPOS({text}, {part})"

    def holds_text(self, column: str) -> str:
        return f"CAST(PG_TYPEOF({column}) AS TEXT) ~ 'text|char'"

    def is_number(self, text: str) -> str:
        return f"{text} ~ {_NUMBER}"

    def fails(self, condition: str, message: str) -> str:
        return f"CAST(CASE WHEN {condition} THEN {self.string(message)} ELSE 'f' END AS BOOLEAN)"

    def element(self, table: np.ndarray, index: str) -> str:
        return f"('{{{','.join(_numerals(table))}}}'::{_array_type(table)})[{index}+1]"

    def subquery(self, steps: Steps, kept: list[list[str]], result: str) -> str:
        """Each step is the first of two rows of VALUES, which the planner cannot inline.

        Such a row is also spared the JIT compiler, which would take minutes over large trees. With
        a subquery in it, it is prepared once and not for each row of the table.
        """
        tables = []
        for i, step in enumerate([*steps, [Variable("result", result, float)]]):
            values = ",\n".join(own.value for own in step)
            rows = f"(\n{values}, 0 IN (SELECT 0)),\n({'NULL,' * len(step)}NULL)"
            # Left to its default name, the last column might hide one of the table's.
            names = ",".join([*(own.name for own in step), f"{step[0].name}0"])
            tables.append(f"LATERAL (VALUES {rows} LIMIT 1) AS step{i}({names})")
        return f"(SELECT step{len(steps)}.result FROM " + ",\n".join(tables) + ")"


class _MySQL(_Named):
    def identifier(self, name: str) -> str:
        return _backticked(name)

    def string(self, value: str) -> str:
        # The meaning of a backslash depends on the session's mode.
        return f"_utf8mb4 X'{value.encode().hex()}'" if "\\" in value else _quoted(value)

    def concat(self, *texts: str) -> str:
        return f"CONCAT({', '.join(texts)})"

    def text(self, column: str) -> str:
        # The usual collations take a for A, and e for é.
        return f"CONVERT({column} USING utf8mb4) COLLATE utf8mb4_bin"

    def number(self, text: str) -> str:
        return f"CAST({text} AS DOUBLE)"

    def integer(self, number: str) -> str:
        return f"CAST({number} AS SIGNED)"

    def stripped(self, text: str, characters: str) -> str:
        return f"REGEXP_REPLACE({text}, '^[{characters}]+|[{characters}]+$', '')"

    def holds_text(self, column: str) -> str:
        return f"CHARSET({column}) <> 'binary'"

    def is_number(self, text: str) -> str:
        return f"{text} REGEXP {_NUMBER}"

    def fails(self, condition: str, message: str) -> str:
        """The error of an overflow quotes the start of its expression."""
        start = f"LEAST(LENGTH({self.string(message)}), 0) - 9223372036854775807"
        return f"{start} - CASE WHEN {condition} THEN 2 ELSE 0 END > 0"

    def element(self, table: np.ndarray, index: str) -> str:
        return f"(0e0+ELT({index}+1,{','.join(_numerals(table))}))"

    def subquery(self, steps: Steps, kept: list[list[str]], result: str) -> str:
        """Of all tables in a subquery, only a JSON_TABLE can see the outer row.

        RAND turns off the cache of subqueries, which takes cells that collate alike for the same.
        """
        types = {float: "DOUBLE", int: "INT", str: "TEXT CHARSET utf8mb4 COLLATE utf8mb4_bin"}
        tables = []
        for i, step in enumerate(steps):
            values = ",\n".join(own.value for own in step)
            columns = (f"{own.name} {types[own.kind]} PATH '$[{k}]'" for k, own in enumerate(step))
            layout = f"'$' COLUMNS({', '.join(columns)})"
            tables.append(f"JSON_TABLE(JSON_ARRAY(\n{values}),\n{layout}) AS step{i}")
        return f"(SELECT {result}\nFROM " + ",\n".join(tables) + "\nWHERE RAND() < 2)"


PORTABLE = Dialect()
DIALECTS = {"sqlite": _SQLite(), "duckdb": _DuckDB(), "postgres": _Postgres(), "mysql": _MySQL()}


def find_dialect(name: str | None) -> Dialect:
    if name is not None and name not in DIALECTS:
        raise ValueError(f"dialect must be None or one of {', '.join(DIALECTS)}; got {name!r}")
    return PORTABLE if name is None else DIALECTS[name]


def without_nul(expression: str) -> str:
    if "\0" in expression:
        raise DataError("SQL cannot hold the NUL character that a name, level or label has")
    return expression


def replaced(text: str, changes: dict[str, str]) -> str:
    """With each of some literals replaced by another, in their order."""
    for old, new in changes.items():
        text = f"REPLACE({text}, {old}, {new})"
    return text


def starts_with_digit(text: str) -> str:
    return f"SUBSTR({text}, 1, 1) BETWEEN '0' AND '9'"


def _numerals(table: np.ndarray) -> list[str]:
    return [f"{each:.13g}" for each in table.tolist()]


def _array_type(table: np.ndarray) -> str:
    return "INTEGER[]" if table.dtype.kind == "i" else "FLOAT8[]"


def _quoted(value: str) -> str:
    return "'" + value.replace("'", "''") + "'"


def _backticked(name: str) -> str:
    return "`" + name.replace("`", "``") + "`"
