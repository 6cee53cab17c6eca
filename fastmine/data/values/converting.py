"""A column of new rows, in any carrier, as the values that a model learnt from."""

import warnings
from collections.abc import Sequence
from datetime import time
from typing import Any

import numpy as np

from fastmine.data.columns import (
    Column,
    Factor,
    Zoned,
    as_days,
    as_factor,
    as_numbers,
    days_of,
    identity,
    match,
    settle_objects,
    spelling,
    truth_of,
)
from fastmine.data.values.notation import COMPACT_DATES, MISSING_WORDS, OTHER_LEVEL, Kind, Notation
from fastmine.errors import DataError, DataWarning

NEW_LEVEL = -1.0


def to_values(column: Column, kind: Kind, notation: Notation, name: str) -> np.ndarray:
    """A column of numbers, or of dates as days. Text is read by the notation."""
    if isinstance(column, Factor):
        if any(isinstance(level, str | time) for level in column.levels):
            return _from_text(column, kind, notation, name)
        column = settle_objects(column)
    if kind is not Kind.DATE:
        return notation.without_codes(as_numbers(column, name))
    if isinstance(column, Zoned):
        from fastmine.data.values.dates import on_clock_of

        column = on_clock_of(notation.zone, column)
    elif notation.dates == COMPACT_DATES and getattr(column, "dtype", np.dtype("O")).kind in "iuf":
        return _from_text(as_factor(column), kind, notation, name)
    return as_days(column, name)


def read_cells(cells: Any, kind: Kind, notation: Notation) -> tuple[np.ndarray, np.ndarray]:
    """An Arrow array of text as numbers or days, and a mask of the cells that cannot be read."""
    from fastmine.data.values import dates, numbers  # which import Arrow

    if kind is Kind.DATE:
        times, unreadable = dates.read_dates(cells, notation)
        return days_of(times), unreadable
    values, unreadable = numbers.read_numbers(cells, notation)
    if unreadable.any() and not notation.units:  # another program may write 0 and 1 as no and yes
        rows, texts = np.flatnonzero(unreadable), cells.filter(unreadable).dictionary_encode()
        truths = np.array(list(map(truth_of, texts.dictionary.to_pylist())), np.float64)
        if np.isin(values[~np.isnan(values)], (0, 1)).all():
            values[rows] = truths[texts.indices.to_numpy()]
            unreadable[rows] = np.isnan(values[rows])
    return values, unreadable


def refused(cells: Any, unreadable: np.ndarray, kind: Kind, notation: Notation) -> np.ndarray:
    """Which of the unreadable cells are errors. The others count as missing.

    A column that had strays in training may have them again, but values in another unit or form
    are no strays once they are a fifth of the distinct cells.
    """
    if not (notation.strays and unreadable.any()):
        return unreadable
    import pyarrow.compute as pc

    from fastmine.data.values import dates, numbers

    texts, others = pc.utf8_trim_whitespace(cells.filter(unreadable)), np.zeros_like(unreadable)
    others[unreadable] = dates.are_dates(texts) if kind is Kind.DATE else numbers.are_amounts(texts)
    return others & (5 * len(cells.filter(others).unique()) > len(cells.unique()))


def to_codes(own: list[Any], levels: Sequence[Any], notation: Notation) -> list[float]:
    """For each of a column's `own` levels, its index in `levels`, or NaN, or `NEW_LEVEL`."""
    found = match(own, levels)
    if None not in found:
        return [float(each or 0) for each in found]
    absent = set(map(identity, notation.missing))
    if not any(isinstance(level, str) for level in levels):
        absent |= MISSING_WORDS
    unknown = float(levels.index(OTHER_LEVEL)) if notation.pooled else NEW_LEVEL
    return [
        float(code) if code is not None else np.nan if identity(level) in absent else unknown
        for level, code in zip(own, found, strict=True)
    ]


def as_written(numbers: Factor, levels: list[Any], found: Notation) -> Factor:
    """Numbers that the reader of a file made of cells, as the known levels that spell them."""
    import pyarrow as pa

    values, _ = read_cells(pa.array(map(spelling, levels), pa.string()), Kind.NUMBER, found)
    spelt = dict(zip(values.tolist(), levels, strict=True))
    return Factor(numbers.codes, [spelt.get(each, each) for each in numbers.levels])


def in_known_unit(
    values: np.ndarray, found: Notation, known: Notation, high: float, name: str
) -> np.ndarray:
    """Numbers that the reader of a file found in some unit, in the unit that a model knows.

    `high` is the greatest value in training.
    """
    if not known.units:
        if found.units[0] == "%" and high > 2:
            raise DataError(
                f"column {name!r} holds percentages, of which 100% is 1, but in training it ran "
                f"up to {high:g}: remove the signs"
            )
        return values
    unit = found.units[0]
    if (power := known.power_of(unit)) is None:
        raise DataError(f"column {name!r} should hold numbers of {known.units[0]}, not of {unit}")
    power -= found.power_of(unit) or 0
    return values * 10.0**power if power >= 0 else values / 10.0**-power


def expectation(kind: Kind, notation: Notation) -> str:
    """What a column should hold, in words."""
    if kind is Kind.DATE:
        return f"dates as {notation.dates}" if notation.dates else "dates"
    return f"numbers of {notation.units[0]}" if notation.units else "numbers"


def _from_text(factor: Factor, kind: Kind, notation: Notation, name: str) -> np.ndarray:
    import pyarrow as pa

    cells = pa.array(map(spelling, factor.levels), pa.string())
    values, unreadable = read_cells(cells, kind, notation)
    if unreadable.any() and kind is Kind.NUMBER:
        other = notation._replace(decimal="." if notation.decimal == "," else ",")
        if not (again := read_cells(cells, kind, other))[1].any():
            values, unreadable = again
    if unreadable.any():
        errors = refused(cells, unreadable, kind, notation)
        first = factor.levels[(errors if errors.any() else unreadable).argmax()]
        problem = f"column {name!r} should hold {expectation(kind, notation)}, but holds {first!r}"
        if errors.any():
            raise DataError(problem)
        warnings.warn(f"{problem}, which counts as missing", DataWarning, stacklevel=2)
    return factor.translate(values.tolist(), np.nan, np.float64)
