"""How the values of one column are written."""

import re
from enum import StrEnum
from typing import Any, NamedTuple

import numpy as np

from fastmine.data.values.units import CURRENCY, power_between

# In lower case. These stand for a missing value wherever they are found among levels in a study.
MISSING_LEVELS = frozenset(
    {"?", "na", "n/a", "n.a.", "nan", "null", "<na>", "\\n"}
    | {"#n/a", "#div/0!", "#value!", "#num!", "#ref!", "#name?", "#null!"}
)
# Among numbers and dates these do too, though they can be the names of levels.
MISSING_WORDS = MISSING_LEVELS | {"", "-", "--", ".", "nat", "none"}

OTHER_LEVEL = "(other)"
CLOCK = "h:mm"  # the unit of times of day and durations, whose values are hours
COMPACT_DATES = "YYYYMMDD"


class Kind(StrEnum):
    NUMBER = "number"
    DATE = "date"  # days since 1970, on the clock of the column's zone
    CATEGORICAL = "symbol"  # the index of its level, or NEW_LEVEL
    IGNORED = "ignored"  # all zeros, and not needed at predict time


class Notation(NamedTuple):
    """What a model remembers of a column, so that it reads new rows as it read the first.

    Attributes
    ----------
    missing : tuple of str and float
        Words, in lower case, and numbers that stand for a missing value in this column.
    strays : bool
        Whether text that is no number, or no date, counts as missing. Otherwise it is an error.
    censored : bool
        Whether cells such as `<5` and `800+` were found, which are read as their limits.
    decimal : "." or ","
    thousands : str
        The marks between thousands that were found. All the usual ones are read.
    ledger : bool
        Whether the signs of accounting or typesetting were found: `(5)`, `5-` or a long minus for
        negatives, and `$ -` for zero. They are always read.
    units : tuple of str
        What was found beside the numbers, the commonest first, such as `"$"`, `"kg"` or `"%"`. A
        sign before the number and a word after it are joined, as in `"$k"`.
    dates : str
        The commonest form of the dates, such as `"D/M/YYYY"` or `"MMM D, YY h:mm AM"`, which
        settles the order of day and month. Empty for ISO dates. All other forms are read too.
    zone : str
        The time zone whose clock the values follow: a name or an offset. A time without a zone is
        taken to be in it. Where training showed none, times with a zone are converted to UTC.
    order : tuple
        The levels of an ordered categorical. A value is its level's position.
    pooled : bool
        Whether every level that the schema does not list is `OTHER_LEVEL`.
    text : bool
        Whether the column was declared to be text, whatever its cells look like.
    """

    missing: tuple[str | float, ...] = ()
    strays: bool = False
    censored: bool = False
    decimal: str = "."
    thousands: str = ""
    ledger: bool = False
    units: tuple[str, ...] = ()
    dates: str = ""
    zone: str = ""
    order: tuple[Any, ...] = ()
    pooled: bool = False
    text: bool = False

    @classmethod
    def from_fields(cls, fields: dict[str, Any]) -> "Notation":
        """The reverse of `fields`, also after JSON has made lists of the tuples."""
        return cls._make(
            tuple(own) if isinstance(own := fields.get(name, default), list) else own
            for name, default in cls._field_defaults.items()
        )

    @classmethod
    def checked(cls, fields: dict[str, Any]) -> "Notation":
        """From fields that a person or a file gives. Raises ValueError for one that is wrong."""
        for name, value in fields.items():
            if name not in cls._fields or type(value) is not type(cls._field_defaults[name]):
                raise ValueError(f"{name} = {value!r:.60} is no property of a column")
        own = cls(**fields)
        texts = (*own.units, *(each for each in own.missing if not isinstance(each, int | float)))
        if own.decimal not in (".", ",") or not all(isinstance(each, str) for each in texts):
            raise ValueError("a decimal mark, a unit or a word for missing values is wrong")
        if len(set(own.order)) < len(own.order):
            raise ValueError("an order repeats a level")
        return own

    def fields(self) -> dict[str, Any]:
        """Those that differ from the defaults."""
        return {k: v for k, v in self._asdict().items() if v != self._field_defaults[k]}

    @property
    def codes(self) -> list[float]:
        """The numbers that stand for a missing value."""
        return [each for each in self.missing if not isinstance(each, str)]

    @property
    def is_money(self) -> bool:
        return any(re.search(CURRENCY, unit) for unit in self.units)

    def power_of(self, unit: str) -> int | None:
        """The power of ten that brings a number with this unit to the column's values, if any."""
        return power_between(unit, self.units[0] if self.units else "")

    def without_codes(self, values: np.ndarray) -> np.ndarray:
        """The values with NaN for each of `codes`. They are copied only if they hold any."""
        for code in self.codes:
            if (coded := values == code).any():
                values = np.where(coded, np.nan, values)
        return values


PLAIN = Notation()


class Reading(NamedTuple):
    """The distinct cells of a column, under one guess of how they are written."""

    values: np.ndarray  # float64, or datetime64 on the clock of the notation's zone
    misfits: np.ndarray  # a mask of the cells that cannot be read so, whose values are missing
    notation: Notation


class FoundNotations(dict[str, dict[str, Any]]):
    """What `read_table` leaves in a frame's `attrs`: by column, its notation's `fields`."""

    def __deepcopy__(self, memo: Any) -> "FoundNotations":
        """pandas copies `attrs` for each column that is taken, which is slow on wide tables."""
        return self
