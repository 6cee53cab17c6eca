"""Dates and times in text: ISO's, with the day or the month first, or with the month's name."""

import re
from contextlib import suppress
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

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
from fastmine.data.values.notation import COMPACT_DATES, Notation, Reading
from fastmine.data.values.numbers import on_24_hour_clock
from fastmine.errors import DataError

FIRST_SHORT_YEAR = 1940  # a year of two digits lies in the century that starts here
# In English, German, French, Spanish, Italian, Portuguese and Dutch. Any start of a name that has
# three letters or more stands for it, unless it is the start of two months.
_MONTHS = (
    "january januar jänner janvier enero gennaio janeiro januari",
    "february februar février febrero febbraio fevereiro februari",
    "march märz mrz mars marzo março maart mrt",
    "april avril abril aprile",
    "may mai mayo maggio maio mei",
    "june juni juin junio giugno junho",
    "july juli juillet julio luglio julho",
    "august août agosto augustus",
    "september septembre septiembre settembre setembro",
    "october oktober octobre octubre ottobre outubro",
    "november novembre noviembre novembro",
    "december dezember décembre diciembre dicembre dezembro",
)
MONTH_OF_WORD = {
    name[:end]: month
    for month, names in enumerate(_MONTHS, 1)
    for name in names.split()
    for end in range(3, len(name) + 1)
    if name[:end] != "jui"
}
_FIELD, _BETWEEN = (
    r"\d{1,4}|[a-z\x{e0}-\x{ff}]{3,}",
    r"(?:st|nd|rd|th)?(?:[-/., \x{5e74}\x{6708}]+(?:de )?)",
)
_DATE = (
    r"(?i)^(?:(?:mon|tue|wed|thu|fri|sat|sun)[a-z]*\.?,? )?"
    rf"(?P<a>{_FIELD})(?P<ab>{_BETWEEN})(?P<b>{_FIELD})(?:(?P<bc>{_BETWEEN})(?P<c>\d{{1,4}}))?"
    r"[.\x{6708}\x{65e5}]?"
    r"(?:(?:T|,? +|_)(?P<h>\d\d?):(?P<m>\d\d)(?::(?P<s>\d\d)(?:[.,](?P<fraction>\d+))?)?"
    r" ?(?P<half>[ap]\.?m\.?)? ?(?P<utc>Z|UTC|GMT)? ?"
    r"(?:(?P<east>[-+])(?P<oh>\d\d):?(?P<om>\d\d)?)?)?$"
)
# Rarer forms, and the common ones that they are rewritten to.
_REWRITTEN = {
    r"[\x{a0}\x{202f}]": " ",
    r"^(\d\d?)([A-Za-z]{3})(\d{4}):?": r"\1 \2 \3 ",
    r"^(\d{4})(\d\d)(\d\d)T(\d\d)(\d\d)(\d\d)": r"\1-\2-\3T\4:\5:\6",
    r"^(\d{4})\x{b144} ?(\d\d?)\x{c6d4} ?(\d\d?)\x{c77c}": r"\1-\2-\3",
    **{
        rf"^(?:(\d{{4}})[- ]?Q{quarter}|Q{quarter}[-/ ](\d{{4}}))$": rf"\1\2-{3 * quarter - 2:02}"
        for quarter in range(1, 5)
    },
}
RARER_FORMS = "|".join(_REWRITTEN)
_NO_TIME = np.datetime64("NaT", "us")
_ORDERS = ("DMY", "MDY", "YMD")
_MINUTE = np.timedelta64(1, "m")


class _Field(NamedTuple):
    numbers: np.ndarray  # a month's for its name, and 0 for other words
    digits: np.ndarray  # how many; 0 for a word, and for no field at all
    is_word: np.ndarray


def read_dates(cells: pa.Array, notation: Notation) -> tuple[np.ndarray, np.ndarray]:
    """Text cells as times in the notation's zone, and a mask of those that cannot be read."""
    rows, texts = distinct(cells)
    texts = pc.utf8_trim_whitespace(texts)
    present = pc.invert(is_missing(texts, notation)).to_numpy(zero_copy_only=False)
    values, texts = np.full(len(texts), _NO_TIME), texts.filter(present)
    if (iso := iso_dates(texts)) is None:
        if notation.dates == COMPACT_DATES:
            texts = pc.replace_substring_regex(texts, r"^(\d{4})(\d\d)(\d\d)(\.0)?$", r"\1-\2-\3")
        order = "".join(dict.fromkeys(re.sub("[^DMY]", "", notation.dates.partition(" h:")[0])))
        cut = _Cut(texts)
        if order not in ("DMY", "MDY") and cut.needs_order.any():
            order = cut.only_order(order)
        iso = cut.times(cut.days(order), notation.zone)
    values[present] = iso
    return values[rows], (present & np.isnat(values))[rows]


def are_dates(texts: pa.Array) -> np.ndarray:
    """A mask of the cells that are dates in some order of day, month and year."""
    cut = _Cut(texts)
    return np.any([~np.isnat(cut.days(order)) for order in _ORDERS], axis=0)


def iso_dates(cells: pa.Array) -> np.ndarray | None:
    """None unless all cells are ISO dates or times without an offset, which Arrow reads quickly."""
    for unit in ("us", "ns"):
        with suppress(pa.ArrowInvalid):
            times = cast(cells, pa.timestamp(unit)).cast(pa.timestamp("us"), safe=False)
            return times.to_numpy(zero_copy_only=False)
    return None


def guess_dates(texts: pa.Array) -> tuple[Reading, np.ndarray]:
    """Distinct cells as dates, and a mask of those that are misfits only for being ambiguous."""
    if (iso := iso_dates(texts)) is not None:
        none = np.zeros(len(iso), bool)
        return Reading(iso, none, Notation()), none
    cut = _Cut(texts)
    days = {order: cut.days(order) for order in _ORDERS}
    fits = {order: ~np.isnat(own) for order, own in days.items()}
    best, second, _ = sorted(fits, key=lambda order: -fits[order].sum())
    if second == "YMD" and cut.varies_most_in_front():  # few people write a short year first
        second = "MDY" if best == "DMY" else "DMY"
    # One slip of the hand does not outweigh a column, but a second order of its own does.
    evidence, against = (fits[best] & ~fits[second]).sum(), (fits[second] & ~fits[best]).sum()
    ambiguous = cut.needs_order & (fits[best] | fits[second]) & (evidence <= 20 * against)
    zone = cut.commonest_zone()
    values = np.where(ambiguous, _NO_TIME, cut.times(days[best], zone))
    misfits = np.isnat(values)
    return Reading(values, misfits, Notation(dates=cut.form(best, ~misfits), zone=zone)), ambiguous


def on_clock_of(zone: str, utc: np.ndarray) -> np.ndarray:
    """Times in UTC as the clock of a zone shows them."""
    if not zone:
        return utc
    times = pa.array(np.asarray(utc, "datetime64[us]")).cast(pa.timestamp("us", zone))
    try:
        return pc.local_timestamp(times).to_numpy(zero_copy_only=False)
    except pa.ArrowInvalid:
        raise DataError(f"the time zone {zone!r:.60} is unknown") from None


def from_numbers(years: np.ndarray, months: np.ndarray, days: np.ndarray) -> np.ndarray:
    """Dates, and NaT for those that the calendar lacks."""
    starts = (12 * (years - 1970) + months - 1).astype("datetime64[M]")
    dates = starts.astype("datetime64[D]") + (days - 1).astype("timedelta64[D]")
    valid = (years > 0) & (months >= 1) & (months <= 12) & (dates.astype(starts.dtype) == starts)
    return np.where(valid, dates, _NO_TIME)


class _Cut:
    """Cells cut into the two or three fields of a date, a time of day and an offset."""

    def __init__(self, texts: pa.Array) -> None:
        texts = narrowed(texts)
        for rare, common in _REWRITTEN.items() if count(texts, RARER_FORMS) else ():
            texts = pc.utf8_rtrim(pc.replace_substring_regex(texts, rare, common), " ")
        self._fits, self._parts = extract(texts, _DATE)
        a, b, c = self._fields = [_field(self._parts[name]) for name in "abc"]
        self.needs_order = self._fits & (c.digits > 0) & (a.digits <= 2) & ~a.is_word & ~b.is_word
        # 1.2.10 is the version of a program, and 1-2-3 a code.
        dotted = ~matches(self._parts["ab"], "/") & (a.digits + b.digits < 4) & (c.digits < 4)
        self._fits &= ~(self.needs_order & dotted)
        parts = self._parts
        minutes = 60 * whole_numbers(parts["oh"]) + whole_numbers(parts["om"])
        self._offsets = np.where(matches(parts["east"], "-"), -minutes, minutes)
        self._zoned = matches(parts["east"], ".") | matches(parts["utc"], ".")

    def days(self, order: str) -> np.ndarray:
        """The dates, with the `order` of D, M and Y for the cells that do not show theirs."""
        a, b, c = self._fields
        is_month = c.digits == 0
        year_first = (a.digits == 4) | (self.needs_order & (c.digits == 2) & (order == "YMD"))
        month_first = a.is_word | (is_month & ~year_first) | (self.needs_order & (order == "MDY"))

        def pick(if_year_first: _Field, if_month_first: _Field, otherwise: _Field) -> _Field:
            choices = zip(if_year_first, if_month_first, otherwise, strict=True)
            return _Field(
                *(np.where(year_first, x, np.where(month_first, y, z)) for x, y, z in choices)
            )

        last = _Field(*(np.where(is_month, x, y) for x, y in zip(b, c, strict=True)))
        year, month, day = pick(a, last, last), pick(b, a, b), pick(c, b, a)
        fits = self._fits & ((year.digits == 4) | ((year.digits == 2) & ~is_month))
        fits &= (month.digits <= 2) & (is_month | ((day.digits <= 2) & ~day.is_word))
        # Of two numbers alone, 2024.10 is a fraction, and 10 2024 anything.
        fits &= ~is_month | month.is_word | matches(self._parts["ab"], r"^[-/\x{5e74}]$")
        if order not in ("DMY", "MDY"):
            fits &= ~self.needs_order | year_first
        short = FIRST_SHORT_YEAR + (year.numbers - FIRST_SHORT_YEAR) % 100
        years = np.where(year.digits == 2, short, year.numbers)
        return from_numbers(years * fits, month.numbers, np.where(is_month, 1, day.numbers))

    def only_order(self, otherwise: str) -> str:
        """The one order of day and month that fits all cells with a long year last, if one does."""
        cells = self.needs_order & (self._fields[2].digits == 4)
        fitting = [own for own in _ORDERS[:2] if not np.isnat(self.days(own)[cells]).any()]
        return fitting[0] if len(fitting) == 1 else otherwise

    def times(self, days: np.ndarray, zone: str) -> np.ndarray:
        """The dates with their times of day, on the clock of the zone."""
        parts = self._parts
        hours = on_24_hour_clock(whole_numbers(parts["h"]), parts["half"])
        minutes, seconds = whole_numbers(parts["m"]), whole_numbers(parts["s"])
        fraction = pc.utf8_slice_codeunits(pc.utf8_rpad(parts["fraction"], 6, "0"), 0, 6)
        micros = 10**6 * (3600 * hours + 60 * minutes + seconds) + whole_numbers(fraction)
        valid = (micros <= 86_400 * 10**6) & (minutes < 60) & (seconds <= 60)
        times = np.where(valid, days + micros.astype("timedelta64[us]"), _NO_TIME)
        if self._zoned.any():
            times = np.where(self._zoned, on_clock_of(zone, times - self._offsets * _MINUTE), times)
        return times

    def commonest_zone(self) -> str:
        offsets, sizes = np.unique(self._offsets[self._zoned], return_counts=True)
        if not len(offsets) or abs(offset := int(offsets[sizes.argmax()])) >= 24 * 60:
            return ""
        return f"{'-' if offset < 0 else '+'}{abs(offset) // 60:02}:{abs(offset) % 60:02}"

    def varies_most_in_front(self) -> bool:
        """Whether the first field takes as many values as the last, as a day does beside a year."""
        first, _, last = (np.unique(each.numbers[self.needs_order]) for each in self._fields)
        return len(first) >= len(last)

    def form(self, order: str, read: np.ndarray) -> str:
        """As `Notation.dates` has it. A cell that needs the order is preferred as the pattern."""
        if not len(cells := np.flatnonzero(read & self.needs_order)):
            cells = np.flatnonzero(read)
        if not len(cells):
            return ""
        i = int(cells[len(cells) // 2])
        a, _, c = self._fields
        order = order if self.needs_order[i] else "MDY" if a.is_word[i] else "DMY"
        order = "YMD" if a.digits[i] == 4 else order
        order = order if c.digits[i] else order.replace("D", "")
        words = [
            "Y" * own.digits[i] if letter == "Y" else letter * (3 if own.is_word[i] else 1)
            for letter, own in zip(order, self._fields, strict=False)
        ]
        gaps = [self._parts[name][i].as_py().lstrip("stndrh") for name in ("ab", "bc")]
        form = "".join(word + gap for word, gap in zip(words, [*gaps, ""], strict=False))
        if count(self._parts["half"], "."):
            return f"{form} h:mm AM"
        _, b, _ = self._fields
        padded = ((b.digits == 2) & (c.digits == 2))[read].all()
        return "" if form == "YYYY-M-D" and padded else form


def _field(texts: pa.Array) -> _Field:
    rows, own = distinct(texts)
    words = own.to_pylist()
    numbers = [int(w) if w.isdecimal() else MONTH_OF_WORD.get(w.lower(), 0) for w in words]
    digits = [len(word) * word.isdecimal() for word in words]
    is_word = np.array([word.isalpha() for word in words], bool)
    return _Field(
        np.array(numbers, np.int64)[rows], np.array(digits, np.int64)[rows], is_word[rows]
    )
