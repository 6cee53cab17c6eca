"""Batches of a file as a model's matrix. The model's types decide, never the file's looks."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np
import pyarrow as pa

from fastmine.data.columns import Factor
from fastmine.data.schema import Schema
from fastmine.data.tables import as_column
from fastmine.data.values.cells import distinct
from fastmine.data.values.converting import expectation, read_cells, refused
from fastmine.data.values.notation import Notation
from fastmine.data.values.numbers import read_numbers
from fastmine.errors import DataError

_MOST_REMEMBERED = 100_000


class BatchEncoder:
    """Where a file has the model's columns, and how its cells become values."""

    def __init__(self, schema: Schema, names: Sequence[str], headed: bool, decimal: str) -> None:
        # New levels are counted over the whole file, not warned of in each batch.
        self._schema, self._decimal = replace(schema, knows_all_levels=False), decimal
        by_position = not headed and len(names) == schema.n_inputs
        try:
            found = schema.locate(None if by_position else list(names), len(names), "the model")
        except DataError:
            if headed:
                raise
            raise DataError(
                f"the file has no header and {len(names)} columns, "
                f"but the model has {schema.n_inputs}"
            ) from None
        self.positions = found or range(schema.n_inputs)
        # By column, the code of each text that was met: matching thousands of levels is slow.
        self._codes: dict[int, dict[str, float]] = {}

    def read(self, columns: Sequence[pa.Array]) -> tuple[np.ndarray, dict[int, str]]:
        """The matrix, and for each row that cannot be read the first reason."""
        schema, problems = self._schema, dict[int, str]()

        def values_of(j: int) -> np.ndarray:
            cells = columns[self.positions[j]]
            values, unreadable = self._column(j, cells)
            expected = expectation(schema.input_kinds[j], schema.notation(j))
            for row in np.flatnonzero(unreadable | np.isinf(values)).tolist():
                found = "infinity" if np.isinf(values[row]) else repr(cells[row].as_py())
                reason = f"column {schema.names[j]!r} should hold {expected}, but holds {found}"
                problems.setdefault(row, reason)
            return values

        return schema.assemble(len(columns[0]), values_of), problems

    def _column(self, j: int, cells: pa.Array) -> tuple[Any, Any]:
        """The cells' values, and a mask of those that are not of the column's kind."""
        schema, notation = self._schema, self._schema.notation(j)
        if cells.null_count == len(cells):
            return np.nan, False
        if pa.types.is_dictionary(cells.type):
            cells = cells.dictionary_decode()
        if cells.type not in (pa.string(), pa.large_string(), pa.string_view()):
            return schema.encode_column(j, as_column(pa.chunked_array([cells]))), False
        cells = cells.cast(pa.string())
        if schema.levels_of(j):
            return self._coded(j, cells), False
        kind = schema.input_kinds[j]
        values, unreadable = read_cells(cells, kind, notation._replace(decimal=self._decimal))
        # A column of amounts may keep a decimal mark that is not the file's.
        if unreadable.any() and notation.decimal != self._decimal:
            own = read_cells(cells, kind, notation)
            values, unreadable = own if own[1].sum() < unreadable.sum() else (values, unreadable)
        return values, refused(cells, unreadable, kind, notation)

    def _coded(self, j: int, cells: pa.Array) -> np.ndarray:
        indices, own = distinct(cells)
        texts, codes = own.to_pylist(), self._codes.setdefault(j, {})
        if new := [text for text in texts if text not in codes]:
            factor = self._as_factor(pa.array(new, pa.string()), self._schema.levels_of(j))
            codes.update(zip(new, self._schema.encode_column(j, factor).tolist(), strict=True))
        if len(codes) > _MOST_REMEMBERED:
            self._codes[j] = {}  # another thread may still read the old one
        return np.array([codes[text] for text in texts])[indices]

    def _as_factor(self, texts: pa.Array, known: list[Any]) -> Factor:
        levels = texts.to_pylist()
        if all(isinstance(level, int | float) and abs(level) < 2**53 for level in known):
            numbers, words = read_numbers(texts, Notation(decimal=self._decimal))
            levels = np.where(words, np.array(levels, dtype=object), numbers).tolist()
        return Factor(np.arange(len(levels)), levels).without_blanks()
