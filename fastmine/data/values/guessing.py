"""Whether a column of text holds numbers, dates or neither. The whole column decides."""

from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from fastmine.data.columns import MISSING, spread
from fastmine.data.values.cells import count, is_missing
from fastmine.data.values.dates import RARER_FORMS, guess_dates
from fastmine.data.values.notation import PLAIN, Notation, Reading
from fastmine.data.values.numbers import (
    FEW_LEVELS,
    LIMIT_SIGNS,
    are_few_levels,
    guess_clock,
    guess_numbers,
)

# A column of values may have strays in a tenth of its distinct cells, and in half of its rows.
_STRAY_CELLS, _STRAY_ROWS = 0.1, 0.5
_WORDLESS_ROWS = 0.02  # or words without a digit in this share of its rows
# Beside so few numbers a recurring word is a level, as X is among the chromosomes 1 to 22.
_MOST_LEVELS = 30
_DIGIT = r"[\d\x{ff10}-\x{ff19}]"
_DATE_LIKE = r"[\d\x{ff10}-\x{ff19}][-/., Q\x{5e74}]+\w+[-/., \x{6708}]|\d{4}[-/Q]|[-/ ]\d{4}$|\d,"

_AMBIGUOUS = (
    "and the column does not settle whether the day or the month comes first, so it is text; "
    "for its dates to have an order, write them as 2024-12-31"
)


class Remark(NamedTuple):
    """A cell that the user should hear about, and the end of a sentence that says why."""

    cell: str
    reason: str


class Guess(NamedTuple):
    readings: dict[str, Reading]  # by each decimal mark that fits: one, if it makes no difference
    remark: Remark | None = None


def guess(texts: pa.Array, counts: np.ndarray, marks: str, known: Notation = PLAIN) -> Guess:
    """What the distinct, stripped cells of a column are, given how often each occurs.

    `marks` are the decimal marks to try, and `known` has the declared words for missing values.
    """
    present = pc.invert(is_missing(texts, known)).to_numpy(zero_copy_only=False)
    texts, counts = texts.filter(present), counts[present]
    if not count(texts, _DIGIT):
        return Guess({})
    # Among few levels, <1 and 1 are better kept apart.
    censored = len(texts) > _MOST_LEVELS and 0 < 2 * count(texts, LIMIT_SIGNS) < len(texts)
    bare = pc.replace_substring_regex(texts, LIMIT_SIGNS, "") if censored else texts
    readings, noun = _as_numbers(bare, counts, marks), "number"
    if 2 * _n_misfits(readings) > len(texts) or not readings:
        if 2 * count(texts, r"^[^:]{1,3}:") > len(texts):
            readings = dict.fromkeys(marks, guess_clock(texts))
        elif 2 * count(texts, f"{_DATE_LIKE}|{RARER_FORMS}") > len(texts):
            reading, ambiguous = guess_dates(texts)
            readings, noun = dict.fromkeys(marks, reading), "date"
            if ambiguous.mean() > _STRAY_CELLS and 2 * (reading.misfits ^ ambiguous).sum() < len(
                texts
            ):
                return Guess({}, Remark(texts[int(ambiguous.argmax())].as_py(), _AMBIGUOUS))
    if not readings or 2 * _n_misfits(readings) > len(texts):
        return Guess({})
    misfits = next(iter(readings.values())).misfits
    remark, n_rows = None, int(counts[misfits].sum())
    if n_rows:
        stray = texts[int(misfits.argmax())].as_py()
        if not _are_strays(texts, counts, misfits):
            return Guess({}, _why_text(stray, noun, next(iter(readings.values())), counts))
        more = f"it and {n_rows - 1:,} more such cells count" if n_rows > 1 else "it counts"
        remark = Remark(stray, f"which is no {noun} like the column's others, so {more} as missing")
    whole = {id(each): _with_missing(each, present, censored) for each in readings.values()}
    return Guess({mark: whole[id(each)] for mark, each in readings.items()}, remark)


def _as_numbers(texts: pa.Array, counts: np.ndarray, marks: str) -> dict[str, Reading]:
    """Under the decimal marks that fit the most cells."""
    if not count(texts, r"\d[.,]|[.,]\d|[\x{ff0c}\x{ff0e}]"):
        reading = guess_numbers(texts, counts, marks[0])
        return dict.fromkeys(marks, reading) if reading else {}
    found = {mark: own for mark in marks if (own := guess_numbers(texts, counts, mark))}
    least = _n_misfits(found)
    found = {mark: own for mark, own in found.items() if own.misfits.sum() == least}
    if len(found) > 1:
        # Where people write $ or £ first, a comma marks thousands.
        if 2 * count(texts, r"^[-(]?[$£¥₹]") > len(texts):
            return {".": found["."]}
        # Whoever pads decimals, as in 1,230, would not write 950 without any.
        for mark, other in (".,", ",."):
            if count(texts, rf"\d[{other}]\d\d0\b") and count(texts, r"^\D*[1-9]\d*\D*$") >= 3:
                return {mark: found[mark]}
    return found


def _n_misfits(readings: dict[str, Reading]) -> int:
    return min((int(each.misfits.sum()) for each in readings.values()), default=0)


def _are_strays(texts: pa.Array, counts: np.ndarray, misfits: np.ndarray) -> bool:
    n_rows, strays = counts[misfits].sum(), texts.filter(misfits)
    if count(strays, r"^([A-Za-z]+\d+|\d+[A-Za-z])$") >= 3:  # such as 207a, among other codes
        return False
    is_rare = n_rows <= (_WORDLESS_ROWS * counts.sum() if len(texts) > FEW_LEVELS else 2)
    if is_rare and 10 * n_rows <= counts.sum() and not count(strays, _DIGIT):
        return True
    if len(texts) <= _MOST_LEVELS and counts[misfits].max() > 2:
        return False
    return bool(misfits.mean() <= _STRAY_CELLS and n_rows <= _STRAY_ROWS * counts.sum())


def _why_text(stray: str, noun: str, reading: Reading, counts: np.ndarray) -> Remark | None:
    """Nothing is said of codes or of a few levels, some of which happen to be numbers."""
    if noun == "date":
        return Remark(stray, "which is no date, so the column is text; correct it")
    if reading.notation.units and any(map(str.isdigit, stray)) and not are_few_levels(counts):
        unit = reading.notation.units[0]
        return Remark(stray, f"which is no number of {unit}, so the column is text; use one unit")
    return None


def _with_missing(reading: Reading, present: np.ndarray, censored: bool) -> Reading:
    """For all cells, from the reading of those that are present."""
    values = spread(reading.values, np.where(present, present.cumsum() - 1, MISSING))
    misfits = np.zeros(len(present), bool)
    misfits[present] = reading.misfits
    notation = reading.notation._replace(strays=bool(misfits.any()), censored=censored)
    return Reading(values, misfits, notation)
