"""A column of numbers in SQL, whether the table holds them as numbers or as they were written."""

import re
from functools import cached_property

from fastmine.data.schema import Schema
from fastmine.data.values import units
from fastmine.data.values.notation import CLOCK, MISSING_WORDS, Notation
from fastmine.rules.sql.dialects import Dialect, replaced, starts_with_digit

_SPACES = " \u00a0\u202f"
_UNIT = re.compile(f"({units.CURRENCY})?(.*)")


class Cells:
    """The input at position `j` of a schema."""

    def __init__(self, dialect: Dialect, schema: Schema, j: int) -> None:
        self.dialect, self.name, self.notation = dialect, schema.names[j], schema.notation(j)
        self.column = dialect.identifier(self.name)
        self.trimmed = f"TRIM({dialect.text(self.column)})"
        self.lowered = f"LOWER({self.trimmed})"
        profile = schema.profile
        known = profile is not None and profile.low[j] <= profile.high[j]
        self.range = (profile.low.item(j), profile.high.item(j)) if profile and known else None

    @property
    def is_filled(self) -> str:
        """Whether a cell is no word for a missing number or date."""
        declared = (each for each in self.notation.missing if isinstance(each, str))
        words = map(self.dialect.lowered, sorted({*MISSING_WORDS, *declared}))
        return f"{self.lowered} NOT IN ({', '.join(words)})"

    @property
    def written(self) -> str:
        """In lower case, and NULL for a word for a missing value that might pass for a value."""
        text = self.lowered
        for word in self.notation.missing:
            if isinstance(word, str) and any(map(str.isdigit, word)):
                text = f"NULLIF({text}, {self.dialect.lowered(word)})"
        return text


class Numbers(Cells):
    @cached_property
    def value(self) -> str:
        """NULL where it is missing. The cell must not be `unreadable`."""
        dialect, notation = self.dialect, self.notation
        if notation.units == (CLOCK,):
            return self._hours()
        if notation.strays:
            present = self._is_number(dialect.is_number(self._plain))
        else:
            signless = replaced(self._plain, {"'-'": "''", "'+'": "''", "'.'": "''"})
            present = starts_with_digit(signless)
        number = dialect.number(self._plain)
        if self._has_ledger:
            minus_last = (
                f"{self.trimmed} LIKE '%-' AND {self.trimmed} NOT LIKE '%{notation.decimal}-'"
            )
            number += f" * CASE WHEN {minus_last} THEN -1 ELSE 1 END"
        if not (notation.units or notation.censored or self._has_ledger):
            # As text, SQLite keeps only 15 digits of a number.
            direct = dialect.number(self.column)
            unmarked = f"{self._plain} = {self.lowered}"
            number = f"CASE WHEN {unmarked} THEN {direct} ELSE {number} END"
            number = number if self._marks else direct
        value = f"CASE WHEN {present} THEN {number} END"
        for code in notation.codes:
            value = f"NULLIF({value}, {dialect.literal(code)})"
        return value

    @property
    def unreadable(self) -> str:
        """Whether `value` could differ from what the model reads in a cell."""
        if self.notation.units == (CLOCK,):
            shaped = f"{self._padded_clock} LIKE '___:__%'"
            stray = f"{self.lowered} LIKE '%:%'" if self.notation.strays else self.is_filled
            return f"{stray} AND NOT {shaped}"
        if self.notation.strays:
            # Any other text is missing, but a number in a unit that training never saw is not.
            rest = self.dialect.stripped(self._plain, "0123456789. +-")
            others = ", ".join(map(self.dialect.lowered, _convertible(self.notation)))
            return f"{rest} IN ({others}) AND {rest} <> {self.lowered}" if others else ""
        fits = self._is_number(self.dialect.casts(self._plain))
        return f"CASE WHEN {self.is_filled} THEN NOT ({fits}) END"

    @property
    def _has_ledger(self) -> bool:
        notation = self.notation
        return notation.ledger or notation.strays or notation.is_money or notation.decimal == ","

    @cached_property
    def _marks(self) -> str:
        """Those between thousands. Any column of large numbers may get the usual one."""
        notation = self.notation
        is_large = self.range is None or max(map(abs, self.range)) >= 100
        if notation.decimal == "," or notation.units or notation.strays or is_large:
            return "".join(dict.fromkeys(self._usual_mark + notation.thousands))
        return notation.thousands

    @property
    def _usual_mark(self) -> str:
        return "." if self.notation.decimal == "," else ","

    @cached_property
    def _bare(self) -> str:
        """The cell with its usual marks, and with an exponent for a unit such as % or k."""
        dialect, notation = self.dialect, self.notation
        gaps = self._marks.replace(self._usual_mark, "") + _SPACES[:2] * bool(notation.units)
        changes = dict.fromkeys(map(dialect.string, gaps), "''")
        affixes: dict[str, str] = {}
        for unit in notation.units:
            sign, word = _UNIT.fullmatch(unit).groups("")  # type: ignore[union-attr]
            power = notation.power_of(unit)
            affixes |= {sign: "", word.replace(" ", ""): f"e{power}" if power else ""}
        for affix in sorted(filter(None, affixes), key=len, reverse=True):
            changes[dialect.lowered(affix)] = dialect.string(affixes[affix])
        if notation.censored:
            changes |= dict.fromkeys(map(dialect.string, "<>=\u2264\u2265+ "), "''")
        text = self.written
        if notation.ledger:
            changes["'\u2212'"] = "'-'"
        if notation.ledger and notation.is_money:  # an accountant's zero
            zeros = ", ".join(
                map(dialect.lowered, [f"{notation.units[0]}-", f"-{notation.units[0]}"])
            )
            text = f"CASE WHEN REPLACE({text}, ' ', '') IN ({zeros}) THEN '0' ELSE {text} END"
        text = replaced(text, changes)
        if not self._has_ledger:
            return text
        text = replaced(dialect.concat(text, "')'"), {"'('": "'-'", "'-)'": "''"})
        return replaced(text, {"')'": "''"})

    @cached_property
    def _plain(self) -> str:
        """The cell as a program would write it."""
        if self.notation.decimal == ",":
            point = f"CASE WHEN {self.dialect.holds_text(self.column)} THEN '' ELSE '.' END"
            return replaced(self._bare, {"'.'": point, "','": "'.'"})
        return replaced(self._bare, {"','": "''"} if "," in self._marks else {})

    def _is_number(self, fits: str) -> str:
        """`fits` says so of the cell without its marks, which must have stood between thousands."""
        dialect, mark, decimal = self.dialect, self._usual_mark, self.notation.decimal
        if mark not in self._marks:
            return fits
        ended = dialect.concat(f"REPLACE({self._bare}, 'e', '{decimal}')", f"'{decimal}'")
        placed = [f"{self._bare} NOT LIKE '%{mark}%'", f"{ended} LIKE '%{mark}___{decimal}%'"]
        if decimal == ",":
            placed.append(f"NOT {dialect.holds_text(self.column)}")
        return f"({' OR '.join(placed)}) AND {fits}"

    @property
    def _padded_clock(self) -> str:
        text = self.written
        zeros = (
            f"CASE WHEN {text} LIKE '_:%' THEN '00' WHEN {text} LIKE '__:%' THEN '0' ELSE '' END"
        )
        return self.dialect.concat(zeros, text)

    def _hours(self) -> str:
        dialect, text = self.dialect, self._padded_clock
        hours = on_24_hour_clock(dialect.integer(f"SUBSTR({text}, 1, 3)"), self.lowered)
        minutes = dialect.number(f"SUBSTR({text}, 5, 2)")
        rest = replaced(f"SUBSTR({text}, 7)", dict.fromkeys(("':'", "' '", "'am'", "'pm'"), "''"))
        seconds = dialect.number(dialect.concat("'0'", rest))
        value = f"(3600 * {hours} + 60 * {minutes} + {seconds}) / 3600"
        return f"CASE WHEN {text} LIKE '___:__%' THEN {value} END"


def on_24_hour_clock(hours: str, text: str) -> str:
    """The whole `hours` of a time whose text may say am or pm."""
    modulus = f"CASE WHEN {text} LIKE '%:%m%' THEN 12 ELSE 1000 END"
    return f"({hours} % {modulus} + CASE WHEN {text} LIKE '%:%p%m%' THEN 12 ELSE 0 END)"


def _convertible(notation: Notation) -> list[str]:
    """The units that the column was not seen with, but can be read in."""
    fitting = {unit.lower() for unit in units.KNOWN if notation.power_of(unit) is not None}
    return sorted(fitting - {unit.lower() for unit in notation.units})
