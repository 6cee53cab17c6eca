"""A column of dates in SQL: typed by the engine, as ISO text, or in the form that training saw.

Engines share no function for dates, so a cell is cut into fields and the rest is arithmetic. That
has a leap day in every fourth year, which keeps all dates in order and is exact in 1901 to 2099.
"""

import re
from collections.abc import Callable
from functools import cached_property
from typing import Any

import numpy as np

from fastmine.data.schema import Schema
from fastmine.data.values.dates import FIRST_SHORT_YEAR, MONTH_OF_WORD, on_clock_of
from fastmine.data.values.notation import COMPACT_DATES
from fastmine.rules.conditions import last_instant
from fastmine.rules.sql.dialects import Dialect, replaced, starts_with_digit
from fastmine.rules.sql.numbers import Cells, on_24_hour_clock

# With a run of spaces for each separator, the n-th field lies within the n-th window of this width.
_WINDOW = 24
_SPACES = f"'{' ' * _WINDOW}'"
_ISO_PLACES = {"Y": (1, 4), "M": (6, 2), "D": (9, 2)}
_COMPACT_PLACES = {"Y": (1, 4), "M": (5, 2), "D": (7, 2)}
_MORE_YEARS = 10  # around the training rows, for which a zone's changes of clock are written out
_EPOCH = 719_574  # the number that `Dates._day` gives to 1 January 1970

Let = Callable[[str, type], str]  # names a value of some type


class Dates(Cells):
    """All values are NULL where the date is missing. The cell must not be `unreadable`."""

    def __init__(self, dialect: Dialect, schema: Schema, j: int, let: Let | None = None) -> None:
        super().__init__(dialect, schema, j)
        self._let = let
        self._form, _, self._clock = self.notation.dates.partition(" h:")
        self._order = "".join(dict.fromkeys(re.sub("[^DMY]", "", self._form)))
        self._is_iso = f"{self.written} LIKE '____-__-__%'"
        whole_days = self.range is not None and all(end.is_integer() for end in self.range)
        has_hours = (j, "hour") in schema.cycles.values()
        self._timed = bool(has_hours or self._clock or self.notation.zone or not whole_days)

    def beside(self, days: float) -> tuple[str, str]:
        """A value and a bound that compare as the date does with so many days since 1970."""
        instant = last_instant(days)
        day, clock = str(instant).split("T")
        year, month, date = map(int, day.rsplit("-", 2))
        if not self._timed:
            key = f"10000 * {self._year} + 100 * {self._month} + {self._date}"
            return self._if_present(key), str(10_000 * year + 100 * month + date)
        hour, minute, second = map(float, clock.split(":"))
        later = f" + CASE WHEN {self._second} > {second!r} THEN 0.5 ELSE 0 END"
        bound = 1440 * _day_number(year, month, date) + 60 * hour + minute
        value = self._if_present(f"{self._midnight} + {self._time}" + later * (second < 59.999999))
        return value, f"{bound:.0f} /* {day} {clock.removesuffix('.000000')} */"

    @property
    def value(self) -> str:
        """Days since 1970."""
        days = f"{self.dialect.number(self._day)} - {self._skipped_leap_days} - {_EPOCH - 15}"
        if self._timed:  # only the last step rounds, so a time on a threshold stays on it
            days = f"(86400 * ({days}) + 60 * {self._time} + {self._second}) / 86400"
        return self._if_present(days)

    def part(self, part: str) -> str:
        """The hour, or the index of the month or weekday."""
        time = f"{self._time} + 2880"  # two days keep it positive
        if part == "hour":
            return self._if_present(f"{self._quotient(time, 60)} % 24")
        if part == "weekday":
            day = f"{self._day} - {self._skipped_leap_days} + {(3 + 15 - _EPOCH) % 7}"
            moved = f" + {self._quotient(time, 1440)} - 2" * self._timed
            return self._if_present(f"({day}{moved}) % 7")
        if not self._timed:
            return self._if_present(f"{self._month} - 1")
        minute = f"1440 * ({self._date} - 1) + {self._time}"
        moved = f"WHEN {minute} < 0 THEN -1 WHEN {minute} >= 1440 * {self._month_length} THEN 1"
        return self._if_present(f"({self._month} + 11 + CASE {moved} ELSE 0 END) % 12")

    def _once(self, value: str, kind: type = int, of_time: bool = False) -> str:
        """A field as a variable, if there are any. Other cells must not reach its casts."""
        if self._let is None:
            return value
        has_it = self._is_shaped + f" AND {self.written} LIKE '%:%'" * of_time
        return self._let(f"CASE WHEN {has_it} THEN {value} END", kind)

    def _if_present(self, value: str) -> str:
        if self.notation.strays:
            value = f"CASE WHEN {self._is_valid} THEN {value} END"
        return f"CASE WHEN {self._is_shaped} THEN {value} END"

    @property
    def unreadable(self) -> str:
        """Whether a cell is in another form, or has a time that the values would get wrong."""
        text = self.written
        wrong = [f"{self._month} = 0" if self.notation.strays else f"NOT ({self._is_valid})"]
        if self._form.count("Y") == 2 and self._order[0] != "Y" and self.range:
            # DuckDB's import takes the first of three short fields for the year.
            first, last = map(_year_of, self.range)
            unlikely = f"{self._year} NOT BETWEEN {first - 2} AND {last + 5}"
            wrong.append(f"{self._is_iso} AND {self._year} BETWEEN 2001 AND 2031 AND {unlikely}")
        if self._timed:
            checks = [f"{self._hour} > 24", f"{self._second} > 60", f"ABS({self._offset}) > 24"]
            if not self._clock:
                checks.append(f"{text} LIKE '%:%m%'")
            if not self._zone.lstrip("-").isdigit():
                checks.append(f"{self._offset} IS NOT NULL AND {self._zone} IS NULL")
            rest = f"{text} LIKE '____-__-___%'"  # such as an hour without minutes
            wrong.append(f"CASE WHEN {text} LIKE '%:%' THEN {' OR '.join(checks)} ELSE {rest} END")
        else:
            clock = replaced(f"SUBSTR({text}, 12)", {f"'{char}'": "''" for char in "0:.+z"})
            wrong.append(f"CASE WHEN {self._is_iso} THEN {clock} <> '' ELSE {text} LIKE '%:%' END")
        stray = self.is_filled
        if self.notation.strays:  # what starts or ends with a digit may be a date in another form
            end = f"SUBSTR({text}, LENGTH({text}))"
            stray = f"{starts_with_digit(text)} OR {starts_with_digit(end)}"
        return f"CASE WHEN {self._is_shaped} THEN {' OR '.join(wrong)} ELSE {stray} END"

    @cached_property
    def _is_shaped(self) -> str:
        if not self._form:
            return f"{self._is_iso} AND {starts_with_digit(self.written)}"
        year = self._field("Y")
        if self._form == COMPACT_DATES:
            shaped = f"REPLACE({self.written}, '.0', '') LIKE '________'"
        else:
            shaped = f"LENGTH({year}) = {self._form.count('Y')}"
        return f"({self._is_iso} OR {shaped} AND {starts_with_digit(year)})"

    @property
    def _is_valid(self) -> str:
        return f"{self._date} BETWEEN 1 AND {self._month_length}"

    @property
    def _month_length(self) -> str:
        february = f"CASE WHEN {self._year} % 4 = 0 THEN 29 ELSE 28 END"
        lengths = enumerate([31, february, 31, 30, 31, 30, 31, 31, 30, 31, 30, 31], 1)
        return _chosen(self._month, dict(lengths), 0)

    def _field(self, letter: str) -> str:
        """The text of the year, month or day, in a cell that has the training rows' form."""
        dialect, text = self.dialect, self.written
        if self._form == COMPACT_DATES:
            return "SUBSTR({}, {}, {})".format(text, *_COMPACT_PLACES[letter])
        marks = re.sub("[DMY ]|de", "", self._form) + "\u65e5" * ("\u6708" in self._form)
        changes = {"' de '": "' '"} if " de " in self._form else {}
        if "D" not in self._form:
            changes |= {f"'q{i + 1}'": f"' {3 * i + 1}'" for i in range(4)}
        changes |= dict.fromkeys(map(dialect.string, marks + ".," * ("MMM" in self._form)), "' '")
        if " " in self._form or "D" not in self._form:
            changes["'  '"] = "' '"
        spread = replaced(text, changes | {"' '": _SPACES})
        return f"TRIM(SUBSTR({spread}, {self._order.index(letter) * _WINDOW + 1}, {_WINDOW}))"

    def _whole(self, letter: str, own: str | None = None) -> str:
        """That field as a number. `own` is its value in the training rows' form."""
        iso = self.dialect.integer("SUBSTR({}, {}, {})".format(self.written, *_ISO_PLACES[letter]))
        if not self._form:
            return self._once(iso)
        own = own or self.dialect.integer(self._field(letter))
        return self._once(f"CASE WHEN {self._is_iso} THEN {iso} ELSE {own} END")

    @cached_property
    def _year(self) -> str:
        if self._form.count("Y") != 2:
            return self._whole("Y")
        since = f"({self.dialect.integer(self._field('Y'))} + {-FIRST_SHORT_YEAR % 100}) % 100"
        year = self._whole("Y", f"{FIRST_SHORT_YEAR} + {since}")
        if self.range and _year_of(self.range[0]) >= 1969:
            return year
        # An engine that has made dates of the cells puts the years up to 68 in this century.
        return f"({FIRST_SHORT_YEAR} + ({year} - {FIRST_SHORT_YEAR}) % 100)"

    @cached_property
    def _month(self) -> str:
        if "MMM" not in self._form:
            return self._whole("M")
        # Three letters settle a month, except in French. SQLite does not lower accented capitals.
        start = replaced(self._field("M"), {"'juin'": "'jun'", "'juil'": "'jul'"})
        months = {f"'{word}'": n for word, n in MONTH_OF_WORD.items() if len(word) == 3}
        return self._whole("M", _chosen(f"SUBSTR({start}, 1, 3)", months, 0))

    @cached_property
    def _date(self) -> str:
        if self._form and "D" not in self._form:
            return self._whole("D", "1")
        if "MMM" not in self._form:
            return self._whole("D")
        bare = replaced(self._field("D"), dict.fromkeys(("'st'", "'nd'", "'rd'", "'th'"), "''"))
        return self._whole("D", self.dialect.integer(bare))

    @cached_property
    def _day(self) -> str:
        """`_day_number` in SQL."""
        year, month = self._year, self._month
        years = self._quotient(f"7 * ({year} + CASE WHEN {month} > 2 THEN 1 ELSE 0 END)", 4)
        months = self._quotient(f"275 * {month}", 9)
        return self._once(f"(367 * {year} - {years} + {months} + {self._date})")

    @property
    def _skipped_leap_days(self) -> str:
        """Those of the centuries so far, which are 15 in 1901 to 2099."""
        centuries = self._quotient(f"12 * {self._year} + {self._month} - 3", 1200)
        return self._quotient(f"3 * {centuries} + 3", 4)

    @cached_property
    def _colon(self) -> str:
        if self._form:
            return self.dialect.position(self.written, "':'")
        return f"CASE SUBSTR({self.trimmed}, 13, 1) WHEN ':' THEN 13 ELSE 14 END"

    @cached_property
    def _hour(self) -> str:
        hour = self.dialect.integer(f"TRIM(SUBSTR({self.written}, {self._colon} - 2, 2))")
        return on_24_hour_clock(hour, self.written) if self._clock else hour

    @cached_property
    def _after_minutes(self) -> str:
        return f"SUBSTR({self.written}, {self._colon} + 3)"

    @cached_property
    def _second(self) -> str:
        ends = ["' '", "'+'", "'-'", "'z'", *(["'a'", "'p'"] if self._clock else [])]
        spread = replaced(self._after_minutes, dict.fromkeys(ends, f"'{' ' * 9}'"))
        second = self.dialect.number(f"TRIM(SUBSTR({spread}, 2, 9))")
        return self._once(
            f"CASE WHEN {self._after_minutes} LIKE ':%' THEN {second} ELSE 0 END", float
        )

    @cached_property
    def _offset(self) -> str:
        """In hours, or NULL for a time without one."""
        concat = self.dialect.concat
        signs = {f"'{sign}'": f"'{' ' * _WINDOW}{sign}'" for sign in "+-"}
        spread = replaced(self._after_minutes, {"'z'": "'+00'", "'utc'": "'+00'"} | signs)
        ended = concat(f"TRIM(SUBSTR(REPLACE({spread}, ':', ''), {_WINDOW}))", "'|'")
        hours = replaced(ended, {"'30|'": "'.5'", "'45|'": "'.75'", "'00|'": "'.0'", "'|'": "''"})
        return self._once(self.dialect.number(f"NULLIF({hours}, '')"), float, of_time=True)

    @cached_property
    def _written_time(self) -> str:
        minute = self.dialect.number(f"SUBSTR({self.written}, {self._colon} + 1, 2)")
        return f"60 * {self._hour} + {minute}"

    @cached_property
    def _time(self) -> str:
        """Whole minutes since the written day began, on the clock of the column's zone."""
        time = f"{self._written_time} + COALESCE({self._zone} - 60 * {self._offset}, 0)"
        return self._once(f"CASE WHEN {self.written} LIKE '%:%' THEN {time} ELSE 0 END", float)

    @cached_property
    def _midnight(self) -> str:
        return f"1440 * {self.dialect.number(self._day)}"

    @cached_property
    def _zone(self) -> str:
        """The minutes that the zone is ahead of UTC. NULL in years that are not written out."""
        if not (zone := self.notation.zone):
            return "0"
        first, last = (_year_of(days) for days in self.range or (10_957, 21_915))  # 2000 to 2030
        years = range(max(first - _MORE_YEARS, 1970), min(last + _MORE_YEARS, 2099) + 1)
        seasons = {year: _seasons(zone, year) for year in years or [2000]}
        winter, summer = (seasons.get(last) or seasons[max(seasons)] or (0, 0))[:2]
        if all(own and own[:2] == (winter, winter) for own in seasons.values()):
            return str(winter)
        usual = {year: own for year, own in seasons.items() if own and own[:2] == (winter, summer)}
        middles, halves = ({year: own[i] for year, own in usual.items()} for i in (2, 3))
        utc = f"{self._midnight} + {self._written_time} - 60 * {self._offset}"
        inside = f"ABS({utc} - {_chosen(self._year, middles)}) < {_chosen(self._year, halves)}"
        return f"CASE {inside} WHEN TRUE THEN {summer} WHEN FALSE THEN {winter} END"

    def _quotient(self, whole: str, divisor: int) -> str:
        """Rounded down. Engines disagree on what `/` does with integers, and some lack FLOOR."""
        return self.dialect.integer(f"ROUND(({whole} - {(divisor - 1) / 2}) / {divisor})")


def _day_number(year: int, month: int, date: int) -> int:
    return 367 * year - 7 * (year + (month > 2)) // 4 + 275 * month // 9 + date


def _year_of(days: float) -> int:
    return int(1970 + days // 365.2425)


def _seasons(zone: str, year: int) -> tuple[int, int, float, float] | None:
    """A zone's offsets at the ends of a year and between, and the middle and half of that span.

    All are in minutes. The result is None for a year whose clocks do not change twice or never.
    """
    utc = np.arange(f"{year}", f"{year + 1}", 15, dtype="datetime64[m]")
    offsets = (on_clock_of(zone, utc) - utc) // np.timedelta64(1, "m")
    changes = np.flatnonzero(np.diff(offsets)) + 1
    if not len(changes):
        return offsets.item(0), offsets.item(0), 0, 0
    if len(changes) != 2 or offsets[0] != offsets[-1]:
        return None
    start, end = (utc[changes].astype(np.int64) + 1440 * _EPOCH).tolist()
    return offsets.item(0), offsets.item(changes[0]), (start + end - 1) / 2, (end - start) / 2


def _chosen(subject: str, results: dict[Any, Any], otherwise: Any = "NULL") -> str:
    cases = " ".join(f"WHEN {key} THEN {result}" for key, result in results.items())
    return f"CASE {subject} {cases or 'WHEN 0 THEN 0'} ELSE {otherwise} END"
