"""From a column of text cells to numbers, dates or text. The whole column decides."""

import re
from contextlib import suppress
from itertools import product
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

# In lower case. Apart from the empty cell, these are holes only among numbers and dates.
MISSING = frozenset(
    {"", "?", "-", "--", ".", "na", "n/a", "n.a.", "nan", "nat", "null", "none", "<na>", "\\n"}
    | {"#n/a", "#div/0!", "#value!", "#num!", "#ref!", "#name?", "#null!"}
)
_MISSING = pa.array(MISSING)

_SPACES = " '\u00a0\u202f\u2019"
_THOUSANDS = {".": f"[,{_SPACES}]", ",": f"[.{_SPACES}]"}
_NUMBER = {
    mark: "(?i)^[-+\u2212]?(inf|infinity|"
    rf"((\d+|[1-9]\d?\d?({thousands}\d\d\d)+)([{mark}]\d*)?|[{mark}]\d+)(e[-+]?\d+)?)$"
    for mark, thousands in _THOUSANDS.items()
}
_LEDGER_NEGATIVE = r"^(\([\d.,]+\)|[\d.,]+-)$"
ISO_DATE = re.compile(r"^\d{4}-\d\d-\d\d")
_CODE = re.compile(r"0\d+")
_SAMPLE = 1000
_INTEGER = re.compile(r"-?\d+")
# A number whose point cannot be a mark of thousands, as that of 1.234 can.
_FRACTION = re.compile(r"-?(?![1-9]\d?\d?\.\d\d\d$)\d*\.\d+([eE][-+]?\d+)?")


class Column(NamedTuple):
    """What a column may be, until the file's decimal mark is known."""

    cells: pa.ChunkedArray
    # Under each decimal mark that fits every cell: the same array, if the mark makes no difference.
    values: dict[str, np.ndarray]
    # A cell that alone, or with a few others, keeps a column of numbers from being numeric.
    stray: str | None = None

    def stray_under(self, mark: str) -> str | None:
        if not self.values or mark in self.values:
            return self.stray
        cells = _narrowed(self.cells)
        misfits = pc.invert(pc.match_substring_regex(cells, _NUMBER[mark]))
        marked = pc.match_substring_regex(cells, r"\d[.,]|[.,]\d")
        return self.cells.filter(pc.and_(misfits, marked))[0].as_py()


def read_column(cells: pa.ChunkedArray, marks: str) -> Column:
    """Try the cells as numbers, with each of the decimal `marks`, and as dates."""
    # A cast that fails takes ten times as long as one that works, so look before trying.
    head = [cell for cell in cells[:12].to_pylist() if cell]
    if any(map(_CODE.fullmatch, head)) and pc.all(pc.ascii_is_decimal(cells)).as_py():
        return Column(cells, {})
    if values := _plain_numbers(cells, head, marks):
        return Column(cells, values)
    if head and all(map(ISO_DATE.match, head)) and (dates := as_dates(cells)) is not None:
        return Column(cells, dict.fromkeys(marks, dates.to_numpy()))
    cells = stripped(cells)
    if len(cells) > _SAMPLE and _is_wordy(cells[:_SAMPLE].unique()):
        return Column(cells, {})
    levels = cells.unique().drop_null()
    if not len(levels):
        return Column(cells, dict.fromkeys(marks, np.full(len(cells), np.nan)))
    levels = levels.filter(pc.invert(is_hole(levels)))
    if not _count(levels, r"\pN"):
        return Column(cells, {})
    dated = pc.match_substring_regex(levels, ISO_DATE.pattern)
    if not dated.false_count and (dates := as_dates(levels)) is not None:
        return Column(cells, dict.fromkeys(marks, _spread(dates, levels, cells)))
    narrow = _narrowed(levels)
    fits = {mark: pc.match_substring_regex(narrow, _NUMBER[mark]) for mark in marks}
    if fitting := [mark for mark in marks if not fits[mark].false_count]:
        return Column(cells, _numbers(levels, cells, fitting))
    best = max(fits.values(), key=lambda fit: fit.true_count)
    strays = levels.filter(pc.invert(best))
    if best.true_count >= max(1, 9 * (len(strays) - _count(strays, _LEDGER_NEGATIVE))):
        return Column(cells, {}, strays[0].as_py())
    return Column(cells, {})


def as_dates(cells: pa.Array) -> pa.Array | None:
    """ISO dates, in UTC if they have offsets; None unless all cells are such."""
    for unit, zone in product(("us", "ns"), (None, "UTC")):
        with suppress(pa.ArrowInvalid):
            return _cast(cells, pa.timestamp(unit, zone)).cast(pa.timestamp("us"), safe=False)
    return None


def numbers_of(cells: pa.Array, decimal: str) -> tuple[np.ndarray, np.ndarray]:
    """Text cells as float64, and a mask of those that are neither a number nor a missing mark.

    Missing and masked cells are both NaN.
    """
    if (values := _cast_floats(cells, decimal)) is not None:
        return values, np.zeros(len(cells), bool)
    cells = pc.utf8_trim_whitespace(cells).fill_null("")
    holes = is_hole(cells)
    if (values := _cast_floats(pc.if_else(holes, None, cells), decimal)) is not None:
        return values, np.zeros(len(cells), bool)
    cells = _narrowed(cells)
    fits = pc.match_substring_regex(cells, _NUMBER[decimal])
    numbers = _plain(pc.if_else(fits, cells, None), decimal).cast(pa.float64())
    unread = pc.invert(pc.or_(fits, holes))
    return numbers.to_numpy(zero_copy_only=False), unread.to_numpy(zero_copy_only=False)


def stripped(cells: pa.ChunkedArray) -> pa.ChunkedArray:
    cells = pc.utf8_trim_whitespace(cells)
    empty = pc.equal(cells, "")
    return pc.if_else(empty, None, cells) if pc.any(empty).as_py() else cells


def _plain_numbers(cells: pa.ChunkedArray, head: list[str], marks: str) -> dict[str, np.ndarray]:
    """A short cut for cells that Arrow can cast as they are; empty where it does not apply."""
    with suppress(pa.ArrowInvalid):
        if "." in marks and any(map(_FRACTION.fullmatch, head)):
            return {".": cells.cast(pa.float64()).to_numpy()}
        if head and all(map(_INTEGER.fullmatch, head)):
            values = cells.cast(pa.int64()).to_numpy()
            exact = not cells.null_count or np.nanmax(np.abs(values)) < 2**53
            # Of the cells that start with 0, all but "0" itself are codes: 01, 00 or 0x1F.
            zeros = cells.filter(pc.starts_with(cells, "0"))
            if exact and (not len(zeros) or pc.max(pc.binary_length(zeros)).as_py() == 1):
                return dict.fromkeys(marks, values)
    return {}


def _numbers(levels: pa.Array, cells: pa.ChunkedArray, marks: list[str]) -> dict[str, np.ndarray]:
    """Empty for codes, which a number would not give back as they were written."""
    narrow = _narrowed(levels)
    marked = _count(narrow, "[.,]")
    if _count(narrow, r"^\+?0\d") and not marked:
        return {}
    values: dict[str, np.ndarray] = {}
    for mark in marks if marked else marks[:1]:
        plain = _plain(narrow, mark)
        numbers = plain.cast(pa.float64())
        if _count(plain, r"^-?\d+$") == len(plain):
            complete = pc.all(pc.is_in(cells, levels)).as_py()
            with suppress(pa.ArrowInvalid):
                numbers = plain.cast(pa.int64()) if complete else numbers
            if numbers.type != pa.int64() and np.abs(numbers.to_numpy()).max() >= 2**53:
                return {}
        values[mark] = _spread(numbers, levels, cells)
    return {mark: values.get(mark, values[marks[0]]) for mark in marks}


def _cast_floats(cells: pa.Array, mark: str) -> np.ndarray | None:
    """None unless Arrow can cast the cells with no other change than of the decimal mark."""
    if mark == ",":
        if pc.any(pc.match_substring(cells, ".")).as_py():
            return None
        cells = pc.replace_substring(cells, ",", ".")
    empty = pc.equal(pc.binary_length(cells), 0)
    if pc.any(empty).as_py():
        cells = pc.if_else(empty, None, cells)
    with suppress(pa.ArrowInvalid):
        return _cast(cells, pa.float64()).to_numpy(zero_copy_only=False)
    return None


def _cast(cells: pa.Array, kind: pa.DataType) -> pa.Array:
    """A cast that fails is slow, so try a few cells first."""
    cells[:100].cast(kind)
    return cells.cast(kind)


def _is_wordy(levels: pa.Array) -> bool:
    """Whether these are too many words for a column of numbers with a few slips."""
    return _count(levels, r"\pL.*\pL.*\pL") > _SAMPLE // 2


def _narrowed(cells: pa.Array) -> pa.Array:
    """East Asian keyboards type full-width digits and signs."""
    wide = pc.match_substring_regex(cells, "[\uff10-\uff19]")
    if not pc.any(wide).as_py():
        return cells
    return pc.if_else(wide, pc.utf8_normalize(cells, "NFKC"), cells)


def _plain(numbers: pa.Array, mark: str) -> pa.Array:
    """Numbers in the spelling that Arrow casts."""
    plain = pc.replace_substring_regex(numbers, rf"^\+|{_THOUSANDS[mark]}", "")
    return pc.replace_substring(pc.replace_substring(plain, mark, "."), "\u2212", "-")


def is_hole(cells: pa.Array) -> pa.Array:
    return pc.is_in(pc.ascii_lower(cells), _MISSING)


def _spread(values: pa.Array, levels: pa.Array, cells: pa.ChunkedArray) -> np.ndarray:
    """For each cell the value of its level, or NaN or NaT if it has none."""
    return values.take(pc.index_in(cells, levels)).to_numpy(zero_copy_only=False)


def _count(levels: pa.Array, pattern: str) -> int:
    return pc.match_substring_regex(levels, pattern).true_count
