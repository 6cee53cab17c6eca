"""Dates in the patterns of Java's SimpleDateFormat, which ARFF uses."""

import re
from datetime import datetime, timedelta

_MONTHS = "january february march april may june july august september october november december"
_NUMERIC = "yMLdDHkhKmsS"
_ZONE = r"[A-Za-z]{0,3}[-+]\d\d?(?::?\d\d)?|[A-Za-z]{1,4}"
_WORDS = {"E": "[A-Za-z]+", "a": "[AaPp][Mm]", "z": _ZONE, "Z": _ZONE, "X": _ZONE}
# Hours east of Greenwich. Names with several meanings, such as IST, are left out.
_OFFSETS = {
    "Z": 0, "UTC": 0, "GMT": 0, "WET": 0, "WEST": 1, "BST": 1, "CET": 1, "CEST": 2, "EET": 2,
    "EEST": 3, "MSK": 3, "SAST": 2, "HKT": 8, "SGT": 8, "AWST": 8, "JST": 9, "KST": 9, "ACST": 9.5,
    "ACDT": 10.5, "AEST": 10, "AEDT": 11, "NZST": 12, "NZDT": 13, "HST": -10, "AKST": -9,
    "AKDT": -8, "PST": -8, "PDT": -7, "MST": -7, "MDT": -6, "CST": -6, "CDT": -5, "EST": -5,
    "EDT": -4, "BRT": -3,
}  # fmt: skip


class DatePattern:
    """Raises ValueError, with the letters as its message, for a field that is not supported."""

    def __init__(self, java: str) -> None:
        parts = [found[0] for found in re.finditer(r"'(?:[^']|'')*'|([A-Za-z])\1*|.", java)]
        self._fields = list(filter(_is_field, parts))
        self._regex = re.compile("".join(map(_regex, parts, [*parts[1:], ""])), re.ASCII)

    def parse(self, text: str) -> datetime:
        """In UTC if the text has a zone. Raises ValueError unless it is a date in this pattern."""
        if not (found := self._regex.fullmatch(text)):
            raise ValueError(text)
        written = {field[0]: part for field, part in zip(self._fields, found.groups(), strict=True)}
        numbers = {letter: int(part) for letter, part in written.items() if part.isdigit()}
        month = _month(written.get("M") or written.get("L") or "1")
        time = _hour(numbers, written.get("a", "")), numbers.get("m", 0), numbers.get("s", 0)

        def in_year(year: int) -> datetime:
            # S counts milliseconds, so that .5 is 5 of them.
            moment = datetime(year, month, numbers.get("d", 1), *time, 1000 * numbers.get("S", 0))
            if "D" in numbers and "d" not in numbers:
                moment += timedelta(numbers["D"] - 1)
            if moment.year != year:
                raise ValueError(text)
            return moment

        year = numbers.get("y", 1970)
        if {"y", "yy"}.intersection(self._fields) and len(written["y"]) == 2:
            # Such a year lies within 80 years before now and 20 after.
            now = datetime.now()
            first = now.year - 80
            year = first + (year - first) % 100
            if year == first and in_year(year).timetuple()[1:6] < now.timetuple()[1:6]:
                year += 100
        zone = written.get("z") or written.get("Z") or written.get("X")
        return in_year(year) - _offset(zone or "UTC")


def _is_field(part: str) -> bool:
    return part.isascii() and part.isalpha()


def _is_numeric(part: str) -> bool:
    return _is_field(part) and part[0] in _NUMERIC and not (part[0] in "ML" and len(part) > 2)


def _regex(part: str, following: str) -> str:
    if not _is_field(part):
        return re.escape(re.sub("'('?)", r"\1", part[1:-1]) or "'" if part[0] == "'" else part)
    if _is_numeric(part):
        # The number of letters matters only where no other sign ends the number.
        return rf"(\d{{{len(part)}}})" if _is_numeric(following) else r" *(\d+)"
    if part[0] in "ML":
        return "([A-Za-z]{3,9})"
    if part[0] not in _WORDS:
        raise ValueError(part)
    return f"({_WORDS[part[0]]})"


def _month(text: str) -> int:
    if text.isdigit():
        return int(text)
    return [name.startswith(text.lower()) for name in _MONTHS.split()].index(True) + 1


def _hour(numbers: dict[str, int], half: str) -> int:
    if "H" in numbers or "k" in numbers:
        return 0 if numbers.get("k") == 24 else numbers.get("H", numbers.get("k", 0))
    if (hour := numbers.get("h", numbers.get("K", 0))) > 12:
        raise ValueError(hour)
    return hour % 12 + 12 * (half.upper() == "PM")


def _offset(zone: str) -> timedelta:
    found = re.fullmatch(r"(?:GMT|UTC)?([-+])(\d\d?):?(\d\d)?", zone.upper())
    if found:
        return int(f"{found[1]}1") * timedelta(hours=int(found[2]), minutes=int(found[3] or 0))
    if zone.upper() not in _OFFSETS:
        raise ValueError(zone)
    return timedelta(hours=_OFFSETS[zone.upper()])
