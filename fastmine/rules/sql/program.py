"""Named values within one expression, so that a cell is read once however often it is used."""

import re
from collections.abc import Iterable, Sequence
from string import ascii_lowercase

import numpy as np

from fastmine.data.columns import twins_among
from fastmine.data.schema import Schema
from fastmine.data.values.notation import OTHER_LEVEL
from fastmine.errors import DataError
from fastmine.rules.sql.dialects import Dialect, Variable, without_nul
from fastmine.rules.sql.inputs import Inputs

_VARIABLE = re.compile(r"\b[a-z_]+\d+")
_GROUP = 16  # operands within one pair of brackets


class Program:
    """Steps that each name some values, which are computed from those of earlier steps."""

    def __init__(self, dialect: Dialect, schema: Schema) -> None:
        self.dialect, self.schema = dialect, schema
        self._steps: list[list[Variable]] = []
        self._places: dict[str, int] = {}  # by variable: its step
        self._named: dict[str, str] = {}  # by value that `let` was given: its variable
        self._prefix = ""  # which keeps a variable from hiding one of the table's columns
        while any(re.fullmatch(rf"{self._prefix}[a-z]+\d+", n.lower()) for n in schema.input_names):
            self._prefix += "_"

    def read(self, columns: Iterable[int]) -> dict[int, str]:
        """By column of the schema, its variable.

        A number is NULL where it is missing. A categorical column has 0 for a missing value, 1 for
        a new level, and 2 and up for the levels.
        """
        schema = self.schema
        twins = {schema.names[j]: twins_among(own) for j, own in schema.levels.items()}
        inputs = Inputs(self.dialect, schema, twins, self.let)
        names = {j: inputs.value(j) for j in sorted(set(columns))}
        for j in sorted(names.keys() & schema.levels.keys()):
            if j in schema.cycles:
                code = self.dialect.integer(f"{names[j]} + 2")
            else:
                new = 2 + schema.levels[j].index(OTHER_LEVEL) if schema.notation(j).pooled else 1
                code = f"CASE {names[j]} {inputs[j].arms(2)} ELSE {new} END"
            names[j] = self.let(f"CASE WHEN {names[j]} IS NULL THEN 0 ELSE {code} END", int)
        return names

    def let(self, value: str, kind: type) -> str:
        """Name a float, int or str, in the first step that can compute it."""
        if value not in self._named:
            needed = (self._places.get(name, -1) for name in _VARIABLE.findall(value))
            self._named[value] = self._add(1 + max(needed, default=-1), value, kind)
        return self._named[value]

    def bind(self, values: Iterable[str], kind: type | Sequence[type] = float) -> list[str]:
        """Name some values in a step of their own."""
        values, step = list(values), len(self._steps)
        kinds = [kind] * len(values) if isinstance(kind, type) else kind
        return [self._add(step, *own) for own in zip(values, kinds, strict=True)]

    def _add(self, step: int, value: str, kind: type) -> str:
        if step == len(self._steps):
            self._steps.append([])
        turn, letter = divmod(step, len(ascii_lowercase))
        name = f"{self._prefix}{ascii_lowercase[letter] * (turn + 1)}{len(self._steps[step])}"
        self._steps[step].append(Variable(name, value, kind))
        self._places[name] = step
        return name

    def finish(self, result: str) -> str:
        """The whole as a scalar subquery."""
        if not self._steps:
            return without_nul(result)
        # An engine may have to hand each variable on from step to step, up to its last use.
        later, kept = set(_VARIABLE.findall(result)), []
        for i, step in reversed(list(enumerate(self._steps))):
            kept.append([own.name for each in self._steps[:i] for own in each if own.name in later])
            later.update(*(_VARIABLE.findall(own.value) for own in step))
            if (width := len(step) + len(kept[-1])) > self.dialect.max_columns:
                raise DataError(
                    f"this model's SQL needs {width:,} values at a time, but the engine holds "
                    f"{self.dialect.max_columns:,}: fit it on fewer columns"
                )
        return without_nul(self.dialect.subquery(self._steps, kept[::-1], result))

    def interval(self, number: str, cuts: np.ndarray, first: int, missing: int) -> str:
        """`first` plus the count of the ascending `cuts` that lie below a number."""
        bounds = enumerate(map(self.dialect.literal, cuts.tolist()), first)
        arms = "".join(f" WHEN {number}<={cut} THEN {i}" for i, cut in bounds)
        return f"CASE WHEN {number} IS NULL THEN {missing}{arms} ELSE {first + len(cuts)} END"

    def double(self, value: float) -> str:
        """A literal that no engine takes for a decimal."""
        return self.dialect.number(self.dialect.literal(float(value)))

    def total(self, terms: Sequence[str], start: float = 0) -> str:
        """The sum in floating point, also of whole numbers, which might overflow."""
        groups = [terms[i : i + _GROUP] for i in range(0, len(terms) or 1, _GROUP)]
        sums = ("\n+".join([self.double(0 if i else start), *own]) for i, own in enumerate(groups))
        return joined([f"({each})" for each in sums], "\n+")


def joined(operands: Sequence[str], operator: str) -> str:
    """In nested groups, since engines limit the depth of an expression, which a chain adds to."""
    while len(operands) > _GROUP:
        starts = range(0, len(operands), _GROUP)
        operands = [f"({operator.join(operands[i : i + _GROUP])})" for i in starts]
    return f"({operator.join(operands)})" if len(operands) > 1 else operands[0]
