"""A categorical column in SQL: every way in which a table may hold each of its levels."""

import re
import unicodedata
from collections.abc import Collection, Iterable, Sequence
from contextlib import suppress
from datetime import date
from functools import cached_property
from math import inf
from typing import Any

from fastmine.data.columns import as_instant, identity, is_number, spelling, truth_of
from fastmine.data.schema import Schema
from fastmine.data.values.converting import NEW_LEVEL, to_codes
from fastmine.data.values.notation import MISSING_WORDS
from fastmine.rules.sql.dialects import PORTABLE, Dialect, replaced
from fastmine.rules.sql.numbers import Cells, Numbers

_TRUTH_WORDS = ("true", "yes", "t", "y", "1", "1.0", "false", "no", "f", "n", "0", "0.0")
_UNORDERED_DATE = re.compile(r"\d\d?[-/. ]\d\d?[-/. ]\d\d(\d\d)?\b")


class Categories(Cells):
    """`twins` are the levels that differ from another in letter case or spaces alone."""

    def __init__(self, dialect: Dialect, schema: Schema, j: int, twins: Collection[Any]) -> None:
        super().__init__(dialect, schema, j)
        self.levels, self._twins = list(schema.levels_of(j)), set(twins)
        truths = [truth_of(level) for level in self.levels]
        self._are_truths = None not in truths and len(set(truths)) == len(truths)
        numeric = self.levels and all(map(_fits_double, self.levels)) and not self._are_truths
        self._numbers = Numbers(dialect, schema, j) if numeric else None
        if any(isinstance(level, str) for level in self.levels):
            spaced = replaced(dialect.text(self.column), {"'\u00a0'": "' '", "'\t'": "' '"})
            self.trimmed = f"TRIM({spaced})"
            self.lowered = f"LOWER({self.trimmed})"

    @cached_property
    def value(self) -> str:
        """NULL where it is missing. In an order it is the rank, which a new level lacks."""
        return f"CASE {self.key} {self.arms(0)} END" if self.notation.order else self._key(())

    @property
    def is_numeric(self) -> bool:
        return self._numbers is not None

    @cached_property
    def key(self) -> str:
        """What `arms` match: a number if it `is_numeric`, or else text. NULL is missing."""
        return self._key(self.levels)

    def arms(self, first: int) -> str:
        """Those of a `CASE` on the `key`, which number the levels from `first`."""
        numbers: dict[str, int] = {}
        for number, level in enumerate(self.levels, first):
            for literal in self._literals(level):
                numbers.setdefault(literal, number)
        return self.dialect.arms(numbers)

    def among(self, levels: Sequence[Any], key: str = "") -> str:
        """Whether a cell, or its `key`, is one of some levels, and NULL if it is missing."""
        literals = dict.fromkeys(each for level in levels for each in self._literals(level))
        return f"{key or self._key(levels)} IN ({', '.join(literals)})"

    def _key(self, levels: Sequence[Any]) -> str:
        """A cell in the form that tells these levels from all others."""
        if self._numbers:
            return self._numbers.value
        subject, twins = self.lowered, [level for level in levels if level in self._twins]
        if twins:  # a twin is itself, and anything else that resembles one is a new level
            padded = any(spelling(each) != spelling(each).strip() for each in self._twins)
            exact = self.dialect.text(self.column) if padded else self.trimmed
            alike = self._lowered(_cleaned(spelling(level)) for level in twins)
            subject = f"CASE WHEN {subject} IN ({alike}) THEN {exact} ELSE {subject} END"
        return self._unless_missing(subject)

    def _literals(self, level: Any) -> Iterable[str]:
        if self._numbers or level in self._twins:
            return [self.dialect.literal(level if self._numbers else spelling(level))]
        return map(self.dialect.lowered, self._spellings[level])

    @property
    def unreadable(self) -> str:
        if self._numbers:
            return self._numbers.unreadable
        texts = [level for level in self.levels if isinstance(level, str)]
        found = []
        if texts and all(map(_UNORDERED_DATE.match, texts)):  # which the engine has made dates
            found.append(f"{self.lowered} LIKE '____-__-__%'")
        if texts and None not in map(truth_of, texts) and not self._are_truths:  # or booleans
            unknown = {"true", "false"} - set(map(identity, texts))
            found += [f"{self.lowered} = '{word}'" for word in sorted(unknown)]
        if self.dialect is PORTABLE and len(set(map(_unaccented, texts))) < len(texts):
            found.append("'a' = 'A'")  # this collation takes different levels for one
        return " OR ".join(found)

    def _unless_missing(self, subject: str) -> str:
        words = {text for each in self.notation.missing for text in _spellings_of(each)}
        if not any(isinstance(level, str) for level in self.levels) and self.levels:
            words |= MISSING_WORDS
        words -= {text for own in self._spellings.values() for text in own}
        if not words:
            return f"NULLIF({subject}, '')"
        absent = self._lowered(sorted({"", *words}))
        return f"CASE WHEN {self.lowered} NOT IN ({absent}) THEN {subject} END"

    def _lowered(self, texts: Iterable[str]) -> str:
        return ", ".join(dict.fromkeys(map(self.dialect.lowered, texts)))

    @cached_property
    def _spellings(self) -> dict[Any, list[str]]:
        """By level, its own spelling and those others that the model takes for no other level."""
        found = {level: _spellings_of(level) for level in self.levels}
        for level, own in found.items() if self._are_truths else ():
            own += [word for word in _TRUTH_WORDS if truth_of(word) is truth_of(level)]
        texts = [text for own in found.values() for text in own]
        plain = self.notation._replace(pooled=False, missing=())
        codes = dict(zip(texts, to_codes(texts, self.levels, plain), strict=True))
        return {
            level: [own[0], *(text for text in own[1:] if codes[text] in (code, NEW_LEVEL))]
            for code, (level, own) in enumerate(found.items())
        }


def _spellings_of(level: Any) -> list[str]:
    """As it was written, and as an engine writes it once it has given the column a type."""
    text = _cleaned(spelling(level))
    found = [text]
    if not text.isascii():
        cases = (text, text.lower(), text.upper(), text.title(), text.capitalize())
        found += [unicodedata.normalize(form, each) for each in cases for form in ("NFC", "NFD")]
    if isinstance(level, date):
        day, clock = str(as_instant(level)).split("T")
        clocks = {clock, clock.removesuffix(".000000")}
        found += [f"{day}{gap}{each}" for each in sorted(clocks) for gap in " t"]
        found += [day] * ("00:00:00" in clocks)
    elif re.fullmatch(r"-?\d+(\.\d+)?", text):
        with suppress(ValueError):
            whole = str(int(identity(text)))
            found += [whole, f"{whole}.0"]
        found += [repr(float(text))] * (len(text) < 16)
    return found


def _cleaned(text: str) -> str:
    return text.replace("\u00a0", " ").replace("\t", " ").strip(" ")


def _unaccented(text: str) -> str:
    parts = unicodedata.normalize("NFKD", text.strip().casefold())
    return "".join(char for char in parts if not unicodedata.combining(char))


def _fits_double(level: Any) -> bool:
    return is_number(level) and abs(level) < (2**53 if isinstance(level, int) else inf)
