"""Numbers in text: with thousands marks, currency signs, units, a ledger's negatives or a clock."""

from contextlib import suppress
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from fastmine.data.values import units
from fastmine.data.values.cells import (
    cast,
    count,
    distinct,
    extract,
    is_missing,
    matches,
    narrowed,
    whole_numbers,
)
from fastmine.data.values.notation import CLOCK, Notation, Reading

FEW_LEVELS = 10  # as many as any model learns without knowing their order

_SPACES = " '\u00a0\u202f\u2019"
_THOUSANDS = {".": f",{_SPACES}", ",": f".{_SPACES}"}
_GAP = "[ \u00a0\u202f]*"
# Classes such as \pL would take longer to compile than a small column takes to read.
_LETTER = r"A-Za-z$%\x{a2}-\x{1fff}\x{2030}\x{20a0}-\x{2211}\x{3001}-\x{d7ff}"
_UNIT = rf"(?:/?[{_LETTER}][{_LETTER}/. ]*)|[kcm]?m[23]|ft[23]"
_NUMBER = {
    mark: rf"^(?P<before>\(?[-+\x{{2212}}]?){_GAP}(?P<sign>{units.CURRENCY})?{_GAP}"
    rf"(?P<inner>[-\x{{2212}}(]?)(?P<digits>(?i:inf|infinity)"
    rf"|(?:(?:\d+|[1-9]\d?\d?(?:[{between}]\d\d\d)+|[1-9]\d?(?:[{between}]\d\d)+[{between}]\d\d\d)"
    rf"(?:[{mark}]\d*)?|[{mark}]\d+)(?:[eE][-+]?\d+)?)"
    rf"(?P<early>\)?)(?P<gap>{_GAP})(?P<word>{_UNIT})?(?P<after>[-)]?)$"
    for mark, between in _THOUSANDS.items()
}
LIMIT_SIGNS = r"^(?:[<>]=?|[\x{2264}\x{2265}]) ?|\+$"
_ACCOUNTING_ZERO = rf"^({units.CURRENCY}){_GAP}-$|^-{_GAP}({units.CURRENCY})$"
_CLOCK = (
    r"^(?P<h>\d{1,3}):(?P<m>[0-5]\d(?:\.\d+)?)(?::(?P<s>[0-5]\d(?:\.\d+)?))?"
    r" ?(?P<half>(?i:[ap]m))?$"
)


class _Parts(NamedTuple):
    """Cells taken apart. All parts are empty for a cell that is no number."""

    fits: np.ndarray
    digits: pa.Array  # as they are written
    negative: np.ndarray
    ledger: np.ndarray  # whether the cell has one of the signs of `Notation.ledger`
    units: list[str]
    unit_of_cell: np.ndarray
    spaced: bool  # whether a space stands before any unit


def read_numbers(cells: pa.Array, notation: Notation) -> tuple[np.ndarray, np.ndarray]:
    """Text cells as float64, and a mask of those that are neither a number nor missing."""
    if (values := _cast_floats(cells, notation.decimal)) is not None:
        return notation.without_codes(values), np.zeros(len(cells), bool)
    cells = pc.utf8_trim_whitespace(cells).fill_null("")
    cells = pc.if_else(is_missing(cells, notation), "", cells)
    if (values := _cast_floats(cells, notation.decimal)) is not None:
        return notation.without_codes(values), np.zeros(len(cells), bool)
    rows, texts = distinct(cells)
    if notation.units == (CLOCK,):
        values, misfits, _ = guess_clock(texts)
    else:
        bare = pc.replace_substring_regex(texts, LIMIT_SIGNS, "") if notation.censored else texts
        values, misfits = _values(_take_apart(narrowed(bare), notation.decimal), notation)
    return notation.without_codes(values)[rows], (misfits & matches(texts, "."))[rows]


def guess_numbers(texts: pa.Array, counts: np.ndarray, mark: str) -> Reading | None:
    """Distinct cells as numbers with this decimal mark. None if they are rather codes."""
    parts = _take_apart(narrowed(texts), mark)
    sizes = np.bincount(parts.unit_of_cell, parts.fits, len(parts.units))
    named = [parts.units[i] for i in np.argsort(-sizes, kind="stable") if sizes[i]]
    # Among plain numbers a rare word is a stray one, and no unit of the whole column.
    usual = next((unit for unit in named if unit), "")
    if usual.isalpha() and units.power_between(usual, "") is None:
        usual = usual if 3 * sizes[parts.units.index(usual)] > sizes.max() else ""
    own = [unit for unit in named if unit and units.power_between(unit, usual) is not None]
    notation = Notation(decimal=mark, units=tuple(own))
    values, misfits = _values(parts, notation)
    if usual == "%" and "" in parts.units:  # 12 could be 12% or 1200%
        misfits |= (parts.unit_of_cell == parts.units.index("")) & (values != 0)
    digits = parts.digits.filter(pa.array(~misfits))
    if count(digits, r"^0\d") and (misfits.any() or not count(digits, "[.,]")):
        return None
    is_word = own and own[0].isalpha() and not (parts.spaced or units.is_known(own[0]))
    if is_word and are_few_levels(counts):  # such as 3G and 4G
        return None
    marks = "".join(each for each in _THOUSANDS[mark] if count(digits, f"[{each}]"))
    notation = notation._replace(thousands=marks, ledger=bool((parts.ledger & ~misfits).any()))
    return Reading(np.where(misfits, np.nan, values), misfits, notation)


def are_amounts(texts: pa.Array) -> np.ndarray:
    """A mask of the cells that are numbers with some decimal mark and some unit."""
    return matches(texts, _NUMBER["."]) | matches(texts, _NUMBER[","])


def are_few_levels(counts: np.ndarray) -> bool:
    """Whether cells that occur so often lose nothing as the levels of a categorical column."""
    return bool(len(counts) <= FEW_LEVELS and 2 * len(counts) <= counts.sum())


def guess_clock(texts: pa.Array) -> Reading:
    """Times of day, or durations, as hours."""
    fits, parts = extract(narrowed(texts), _CLOCK)
    hours = on_24_hour_clock(whole_numbers(parts["h"]), parts["half"])
    minutes, seconds = (pc.utf8_lpad(parts[n], 1, "0").cast(pa.float64()).to_numpy() for n in "ms")
    values = (3600 * hours + 60 * minutes + seconds) / 3600
    return Reading(np.where(fits, values, np.nan), ~fits, Notation(units=(CLOCK,)))


def on_24_hour_clock(hours: np.ndarray, halves: pa.Array) -> np.ndarray:
    """`halves` has "am", "PM" or the like, or else nothing."""
    return np.where(matches(halves, "."), hours % 12 + 12 * matches(halves, "[pP]"), hours)


def _take_apart(texts: pa.Array, mark: str) -> _Parts:
    zero = np.zeros(len(texts), bool)
    if count(texts, "-$|^-\\D"):
        zero = matches(texts, _ACCOUNTING_ZERO)
        texts = pc.replace_substring_regex(texts, _ACCOUNTING_ZERO, r"\1\2 0")
        texts = pc.replace_substring_regex(texts, r"(\d[.,])-$", r"\10")  # a price such as 765,-
    fits, parts = extract(texts, _NUMBER[mark])

    def joined(*names: str) -> pa.Array:
        return pc.binary_join_element_wise(*(parts[name] for name in names), "")

    signs = joined("before", "inner", "early", "after")
    ledger = matches(signs, r"^\(\)$") | matches(parts["after"], "-")
    fits &= matches(signs, r"^([-+\x{2212}]|\(\))?$")
    fits &= ~(matches(parts["digits"], "[.,]$") & matches(parts["word"], "."))  # as in "1. Yes"
    unit_of_cell, written = distinct(joined("sign", "word"))
    spaced = bool(count(joined("gap", "word"), "^[ \u00a0\u202f]+[^ ]"))
    negative = ledger | matches(signs, r"[-\x{2212}]")
    ledger |= zero | matches(signs, r"\x{2212}")
    return _Parts(
        fits, parts["digits"], negative, ledger, written.to_pylist(), unit_of_cell, spaced
    )


def _values(parts: _Parts, notation: Notation) -> tuple[np.ndarray, np.ndarray]:
    """The numbers, and a mask of the cells that are none in this notation."""
    powers = [notation.power_of(unit) for unit in parts.units]
    fits = parts.fits & np.array([power is not None for power in powers], bool)[parts.unit_of_cell]
    digits = pc.replace_substring_regex(parts.digits, f"[{_THOUSANDS[notation.decimal]}]", "")
    digits = pc.replace_substring(digits, notation.decimal, ".")
    if any(powers):
        # The power is written as an exponent, so that 12.3% is the same float as 0.123.
        exponents = pa.array([f"e{power}" if power else "" for power in powers])
        digits = pc.binary_join_element_wise(digits, exponents.take(parts.unit_of_cell), "")
        fits &= ~matches(digits, "(?i)[ef].*e")
    values = pc.if_else(fits, digits, None).cast(pa.float64()).to_numpy(zero_copy_only=False)
    return np.where(parts.negative, -values, values), ~fits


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
        return cast(cells, pa.float64()).to_numpy(zero_copy_only=False)
    return None
