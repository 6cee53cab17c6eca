"""Batches of a file as a model's matrix. The model's types decide, never the file's looks."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from fastmine.data.columns import Symbols, as_instant, is_number
from fastmine.data.files.cells import MISSING, as_dates, is_hole, numbers_of
from fastmine.data.schema import Kind, Schema
from fastmine.data.tables import as_column
from fastmine.errors import DataError

_EXPECTED = {Kind.NUMBER: "numbers", Kind.DATE: "ISO dates"}
_MOST_REMEMBERED = 100_000


class Inputs:
    """Where a file has the model's columns, and how its cells become values."""

    def __init__(self, schema: Schema, names: Sequence[str], headed: bool, decimal: str) -> None:
        # New levels are counted over the whole file, not warned of in each batch.
        self._schema, self._decimal = replace(schema, knows_all_levels=False), decimal
        by_position = not headed and len(names) == len(schema)
        try:
            found = schema.locate(None if by_position else list(names), len(names), "the model")
        except DataError:
            if headed:
                raise
            raise DataError(
                f"the file has no header and {len(names)} columns, but the model has {len(schema)}"
            ) from None
        self._positions = found or range(len(schema))
        # By column, the code of each text that was met: matching thousands of levels is slow.
        self._codes: dict[int, dict[str, float]] = {}

    def read(self, columns: Sequence[pa.Array]) -> tuple[np.ndarray, dict[int, str]]:
        """The matrix, and for each row that cannot be read the first reason."""
        schema, problems = self._schema, dict[int, str]()
        values = np.zeros((len(columns[0]), len(schema)), order="F")
        for j, (name, kind) in enumerate(zip(schema.names, schema.kinds, strict=True)):
            if kind is Kind.IGNORED:
                continue
            cells = columns[self._positions[j]]
            values[:, j], unreadable = self._column(j, cells)
            for row in np.flatnonzero(unreadable | np.isinf(values[:, j])).tolist():
                found = "infinity" if np.isinf(values[row, j]) else repr(cells[row].as_py())
                reason = f"column {name!r} should hold {_EXPECTED[kind]}, but holds {found}"
                problems.setdefault(row, reason)
        return values, problems

    def _column(self, j: int, cells: pa.Array) -> tuple[Any, Any]:
        """The cells' values, and a mask of those that are not of the column's kind."""
        schema = self._schema
        if cells.null_count == len(cells):
            return np.nan, False
        if pa.types.is_dictionary(cells.type):
            cells = cells.dictionary_decode()
        if cells.type not in (pa.string(), pa.large_string(), pa.string_view()):
            return schema.encode_column(j, as_column(pa.chunked_array([cells]))), False
        cells = cells.cast(pa.string())
        if schema.kinds[j] is Kind.NUMBER:
            return numbers_of(cells, self._decimal)
        if schema.kinds[j] is Kind.DATE:
            instants, unreadable = _dates_of(cells)
            return schema.encode_column(j, instants), unreadable
        return self._coded(j, cells), False

    def _coded(self, j: int, cells: pa.Array) -> np.ndarray:
        indices, distinct = _distinct(cells)
        texts, codes = distinct.to_pylist(), self._codes.setdefault(j, {})
        if new := [text for text in texts if text not in codes]:
            symbols = self._symbols(pa.array(new, pa.string()), self._schema.levels[j])
            codes.update(zip(new, self._schema.encode_column(j, symbols).tolist(), strict=True))
        if len(codes) > _MOST_REMEMBERED:
            self._codes[j] = {}  # another thread may still read the old one
        return np.array([codes[text] for text in texts])[indices]

    def _symbols(self, texts: pa.Array, known: list[Any]) -> Symbols:
        exact, levels = set(known), texts.to_pylist()
        levels = [text if text in exact else text.strip() for text in levels]
        if all(map(is_number, known)):
            numbers, words = numbers_of(texts, self._decimal)
            levels = np.where(words, np.array(levels, dtype=object), numbers).tolist()
        elif not any(isinstance(level, str) for level in known):
            levels = [None if text.lower() in MISSING else text for text in levels]
        return Symbols(np.arange(len(levels)), levels).without_blanks()


def _dates_of(cells: pa.Array) -> tuple[np.ndarray, np.ndarray]:
    codes, texts = _distinct(cells)
    texts = pc.utf8_trim_whitespace(texts)
    texts = pc.if_else(is_hole(texts), None, texts)
    unreadable = np.zeros(len(texts), dtype=bool)
    if (dates := as_dates(texts)) is not None:
        return dates.to_numpy(zero_copy_only=False)[codes], unreadable[codes]
    instants = np.full(len(texts), "NaT", dtype="datetime64[us]")
    for i, text in enumerate(texts.to_pylist()):
        try:
            instants[i] = "NaT" if text is None else as_instant(text)
        except ValueError:
            unreadable[i] = True
    return instants[codes], unreadable[codes]


def _distinct(cells: pa.Array) -> tuple[np.ndarray, pa.Array]:
    coded = cells.fill_null("").dictionary_encode()
    return coded.indices.to_numpy(), coded.dictionary
