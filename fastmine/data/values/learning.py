"""What one column of training rows holds, and how it is written."""

import re
import warnings
from collections.abc import Iterable
from contextlib import suppress
from datetime import time
from decimal import Decimal
from typing import Any, NamedTuple

import numpy as np

from fastmine.data.columns import (
    Categories,
    Column,
    Factor,
    Zoned,
    as_days,
    as_factor,
    as_numbers,
    days_of,
    is_number,
    loses_digits,
    settle_objects,
    spelling,
    spread,
)
from fastmine.data.values import levels as tidying
from fastmine.data.values.codes import find_codes
from fastmine.data.values.notation import (
    COMPACT_DATES,
    MISSING_WORDS,
    PLAIN,
    Kind,
    Notation,
)
from fastmine.data.values.units import CURRENCY
from fastmine.errors import DataError, DataWarning

# A digit at the start, behind a sign or a currency, or behind the name of a month or a weekday;
# but no range such as 18-25 or 0<=x<5.
_STARTS_AS_VALUE = re.compile(
    rf"(?!\d{{1,3}}-\d{{1,3}}$|.*[<>=])[-+\u2212(.,\s]*({CURRENCY})?[-\u2212(.,\s]*\d"
    rf"|\s*([^\W\d]{{3,10}}[-/., ]+){{1,2}}\d\d?\D.*\d\d"
    r"|[^\W\d]{3,10}[-/., ]+\d{4}|Q\d.\d{4}"
)
_FULL_DATE = re.compile(r"\d{4}([-/.]\d\d?){2}\b|(\d\d?[-/.]){2}\d{4}\b")
_SAMPLE = 40
_WHOLE = re.compile(r"[-+]?\d+(\.0+)?|nan|None|<NA>|")  # what astype(str) makes of codes
_FEW_VALUES = 20


class Learnt(NamedTuple):
    kind: Kind
    values: Any  # by row, as the schema's matrix has them
    notation: Notation = PLAIN
    levels: list[Any] | None = None


_IGNORED = Learnt(Kind.IGNORED, 0.0)


def declared_missing(words: Iterable[Any]) -> tuple[str | float, ...]:
    """What the user says stands for a missing value, as `Notation.missing` has it."""

    def one(word: Any) -> str | float:
        with suppress(ValueError):
            if np.isfinite(number := float(str(word).replace(",", "."))):
                return number
        return str(word).strip().lower()

    return tuple(dict.fromkeys(map(one, [words] if isinstance(words, str) else words)))


def learn_column(
    column: Column,
    name: str,
    known: Notation,
    *,
    as_typed: bool = False,
    verbatim: bool = False,
    keep: bool = False,
) -> Learnt:
    """`known` is what the user or the reader of the file has said of the column already.

    The options are those of `learn_schema`. Codes for missing values are not sought.
    """
    if isinstance(column, Categories):
        if len(column.order) > 2 and not (verbatim or known.text):
            ranks = {level: rank for rank, level in enumerate(column.order)}
            values = column.translate(map(ranks.get, column.levels), np.nan, np.float64)
            return Learnt(Kind.NUMBER, values, Notation(order=column.order))
        if not (known.text or verbatim) and all(_FULL_DATE.match(str(v)) for v in column.levels):
            column, known = _as_values(column, name, known, as_typed)
    elif isinstance(column, Factor) and not known.text:
        column, known = _as_values(column, name, known, as_typed)
    elif not isinstance(column, Factor) and column.dtype.kind in "iu" and loses_digits(column):
        column = as_factor(column)
    if isinstance(column, Factor):
        return _learn_levels(column, name, known, as_typed, verbatim, keep)
    if np.isnan(column).all():  # its type is unknown, and it teaches nothing
        return _IGNORED
    if isinstance(column, Zoned):
        from fastmine.data.values.dates import on_clock_of

        known = known._replace(zone=column.zone)
        column = on_clock_of(known.zone, column)
    if column.dtype.kind == "M":
        return Learnt(Kind.DATE, as_days(column, name), known._replace(decimal=".", text=False))
    values = known.without_codes(as_numbers(column, name))
    if as_typed and not keep and (dates := _compact_dates(values)) is not None:
        return Learnt(Kind.DATE, days_of(dates), Notation(known.missing, dates=COMPACT_DATES))
    return Learnt(Kind.NUMBER, values, known._replace(text=False) if known.text else known)


def _with_all_levels(factor: Factor, known: Notation) -> Learnt:
    values, levels = factor.in_order(np.nan, float)
    if Decimal in map(type, levels):
        levels = [_from_decimal(each) if isinstance(each, Decimal) else each for each in levels]
    return Learnt(Kind.CATEGORICAL, values, known, levels)


def typed_target(column: Column, name: str, missing: Iterable[Any] = ()) -> Column:
    """A target as people type it, with its spellings joined and its unlabelled rows as missing.

    Amounts such as `$5` become numbers. The user is told of what is changed.
    """
    known = Notation(declared_missing(missing))
    if type(column) is Factor and (
        len(column.levels) > _FEW_VALUES or any(map(is_number, column.levels))
    ):
        column, known = _as_values(column, name, known, True)
    if isinstance(column, Factor):
        return tidying.join_spellings(tidying.without_missing(column, name, known.missing)[0], name)
    if column.dtype.kind not in "iuf":
        return column
    column = known.without_codes(column)
    # Of a few classes, 99 may be one.
    if len(np.unique(column[:10_000])) > _FEW_VALUES or (column <= -99).any():
        column = Notation(find_codes(column, name, known.is_money)).without_codes(column)
    return column


def may_be_values(texts: list[str]) -> bool:
    """A quick look at a few distinct cells, which spares columns of words any parsing."""
    n_values = n_others = 0
    some = texts[:: 1 + len(texts) // _SAMPLE]
    most_others = len(some) // 2 if len(some) > 10 else 1
    for text in some:
        if _STARTS_AS_VALUE.match(text):
            n_values += 1
        elif text.strip().lower() not in MISSING_WORDS and (n_others := n_others + 1) > most_others:
            return False
    return n_values >= max(n_others, 1)


def may_be_compact_dates(numbers: np.ndarray) -> np.ndarray:
    return (numbers >= 19000101) & (numbers <= 21001231)


def _as_values(
    factor: Factor, name: str, known: Notation, as_typed: bool
) -> tuple[Column, Notation]:
    """The numbers or dates that a program left as text or as objects, or else the same column."""
    texts, is_mixed = factor.levels, False
    if set(map(type, texts)) != {str}:
        if not any(isinstance(level, str | time) for level in texts):
            return settle_objects(factor, keep_digits=loses_digits(texts)), known
        texts, is_mixed = list(map(spelling, texts)), any(map(is_number, texts))
    present = texts
    if known.missing:
        present = [text for text in texts if text.strip().lower() not in known.missing]
    # Whole numbers that are all text were made so on purpose, as postcodes are.
    if not is_mixed and (not may_be_values(present) or all(map(_WHOLE.fullmatch, texts))):
        return factor, known

    import pyarrow as pa

    from fastmine.data.values.guessing import guess

    cells = pa.array([text.strip() for text in texts], pa.string())
    readings, remark = guess(cells, factor.sizes(), ".,", known)
    if remark and (readings or not is_mixed):
        # A study prints its warnings in the report, which must name no person.
        cell = "a cell" if as_typed else repr(remark.cell)
        warnings.warn(f"column {name!r} has {cell}, {remark.reason}", DataWarning, stacklevel=2)
    if not readings and is_mixed:
        word = next(level for level in factor.levels if isinstance(level, str))
        raise DataError(
            f"column {name!r} mixes numbers with text such as {word!r}: make the text missing, "
            "or name the column in categorical_features"
        )
    if not readings:
        return factor, known
    values, _, notation = readings.get(known.decimal) or next(iter(readings.values()))
    return spread(values, factor.codes), notation._replace(missing=known.missing)


def _learn_levels(
    factor: Factor, name: str, known: Notation, as_typed: bool, verbatim: bool, keep: bool
) -> Learnt:
    if as_typed:
        factor, found = tidying.without_missing(factor, name, known.missing)
        factor = factor if keep and not known.text else tidying.join_spellings(factor, name)
        known = known._replace(missing=tuple(dict.fromkeys((*known.missing, *found))))
    known = Notation(known.missing) if known is not PLAIN else known
    if not (factor.levels or keep):
        return _IGNORED
    if keep:
        return _with_all_levels(factor, known)
    if not verbatim and (pooled := tidying.pool_rare_levels(factor, name)) is not factor:
        if pooled is None:
            return _IGNORED
        return _with_all_levels(pooled, known._replace(pooled=True))
    n_levels = len(factor.levels)
    if n_levels >= tidying.MIN_LEVELS and tidying.names_rows(name, n_levels, factor.sizes().sum()):
        return _IGNORED
    return _with_all_levels(factor, known)


def _from_decimal(level: Decimal) -> int | float:
    return int(level) if abs(level) >= 2**53 and level == level.to_integral() else float(level)


def _compact_dates(values: np.ndarray) -> np.ndarray | None:
    """Whole numbers such as 20240131 as dates, if there are many and all of them are dates."""
    if not may_be_compact_dates(values[:100]).any():
        return None
    from fastmine.data.values.dates import from_numbers

    missing = np.isnan(values)
    whole = np.where(missing, 0, values).clip(0, 10**8).astype(np.int64)
    dates = from_numbers(whole // 10_000, whole // 100 % 100, whole % 100)
    fits = ~np.isnat(dates) & (whole == values) & may_be_compact_dates(whole)
    return dates if (fits | missing).all() and len(np.unique(whole // 100)) > 2 else None
