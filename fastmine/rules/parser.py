"""Reading rules from text, as printed or as written by hand. docs/rules.md has the grammar."""

import io
import json
import re
from collections.abc import Callable, Iterator
from dataclasses import replace
from datetime import datetime
from math import inf, isfinite, nextafter
from typing import Any, NamedTuple, TypeVar

import numpy as np

from fastmine.data.columns import days_of, is_number, match
from fastmine.data.values.cycles import PARTS
from fastmine.data.values.notation import Notation
from fastmine.errors import DataError
from fastmine.rules.conditions import Condition, Interval, Levels, Missing, Sum, merge
from fastmine.rules.rule import Risk, Rule
from fastmine.rules.tokens import KEYWORDS, WORD

MAX_CHARACTERS = 50_000_000

_TOKEN = re.compile(
    r"""\s*(?:
        (?P<text>"(?:[^"\\]++|\\.)*+"?)
      | (?P<date>\d{4,5}-\d\d-\d\d(?:T[\d:.]+)?)
      | (?P<number>-?(?:\d+\.?\d*|\.\d+)(?:[eE][-+]?\d+)?)
      | (?P<word>WORD)
      | (?P<comment>\#.*)
      | (?P<sign>[<>!]=|\S)
    )""".replace("WORD", WORD),
    re.VERBOSE,
)
_PROPERTIES = re.compile(r"(?i)where\s+(?!missing\s)")
_MIRRORED = {"<": ">", "<=": ">=", ">": "<", ">=": "<="}
_SPOKEN = {
    "text": "a name",
    "number": "a number",
    "date": "a date",
    "truth": "true or false",
    "end": "the end of the line",
}
T = TypeVar("T")


class Parsed(NamedTuple):
    rules: list[Rule]
    fills: dict[str, Any]
    twins: dict[str, list[Any]]
    notations: dict[str, Notation]
    parts: dict[str, tuple[str, ...]]  # by column of dates: the cycles that the rules test


class _Token(NamedTuple):
    kind: str  # a keyword or a sign itself, or "text", "number", "date", "truth" or "end"
    value: Any
    source: str


_END = _Token("end", None, "")


def parse(text: str) -> Parsed:
    if not isinstance(text, str):
        raise TypeError(f"rules are read from text, not from a {type(text).__name__}")
    if len(text) > MAX_CHARACTERS:
        raise DataError(
            f"the rules have {len(text):,} characters, and the limit is {MAX_CHARACTERS:,}"
        )
    parsed = Parsed([], {}, {}, {}, {})
    lines = enumerate(map(str.strip, io.StringIO(text.removeprefix("\ufeff"), newline=None)), 1)
    # The rules cannot be read without the order of a column's levels, which may stand below them.
    for number, line in sorted(lines, key=lambda each: not _PROPERTIES.match(each[1])):
        try:
            if line:
                _Line(line, parsed).read()
        except ValueError as error:
            raise DataError(f"line {number} of the rules: {error}") from None
    return parsed


def _tokens(line: str) -> Iterator[_Token]:
    for found in _TOKEN.finditer(line):
        kind = str(found.lastgroup)
        source = found[kind]
        try:
            yield _token(kind, source)
        except ValueError:
            raise ValueError(f"{source!r:.60} is not a valid {kind}") from None


def _token(kind: str, source: str) -> _Token:
    if kind == "text":
        return _Token(kind, json.loads(source, strict=False), source)
    if kind == "date":
        return _Token(kind, np.datetime64(source, "us"), source)
    if kind == "number":
        if not isfinite(float(source)):
            raise ValueError(source)
        return _Token(kind, int(source) if source.lstrip("-").isdigit() else float(source), source)
    word = source.lower()
    if word in ("true", "false"):
        return _Token("truth", word == "true", source)
    if kind == "word" and word not in KEYWORDS:
        return _Token("text", source, source)
    return _Token("end" if kind == "comment" else word, None, source)


class _Line:
    def __init__(self, source: str, parsed: Parsed) -> None:
        self._rest, self._parsed = _tokens(source), parsed
        self._next, self._second = next(self._rest, _END), next(self._rest, _END)

    def read(self) -> None:
        parsed = self._parsed
        start = self._expect("if", "else", "always", "where", "also", "end").kind
        if start == "end":
            return
        if start == "where" and self._next.kind == "text" and self._second.source == "has":
            self._properties()
        elif start == "where":
            self._expect("missing")
            self._expect("take")
            parsed.fills.update(self._series(self._fill, ","))
        elif start == "also":
            self._expect("known")
            twins = self._condition()
            if not isinstance(twins, Levels):
                raise ValueError('"also known" lists the levels of a column')
            parsed.twins[twins.column] = list(twins.levels)
        elif parsed.rules and not parsed.rules[-1].conditions:
            raise ValueError("no row can reach a rule below the default")
        else:
            parsed.rules.append(self._rule(has_premises=start == "if"))
        self._expect("end")

    def _rule(self, has_premises: bool) -> Rule:
        conditions = merge(self._series(self._condition, "and")) if has_premises else ()
        if has_premises:
            self._expect("then")
        rule = Rule(conditions, self._value())
        if self._accept("("):
            has_classes = self._second.kind == "/"
            rule = self._class_figures(rule) if has_classes else self._value_figures(rule)
            self._expect(")")
        return rule

    def _class_figures(self, rule: Rule) -> Rule:
        correct, _, covered = self._count(), self._take(), self._count()
        if correct > covered:
            raise ValueError(f"{correct} of {covered} rows cannot be correct")
        rule = replace(rule, covered=covered, correct=correct)
        if not self._accept(",") or self._accept("number"):
            return rule
        label, rate = self._probability()
        _, low = self._expect("["), self._percent()
        _, high = self._expect(","), self._percent()
        self._expect("]")
        self._expect(",")
        if low > high:
            raise ValueError("an interval must start with its lower end")
        risk = Risk(label, rate, low, high, self._figure("lift"))
        others = self._series(self._probability, ",") if self._accept(",") else []
        if not others and rule.label != label:
            others = [(rule.label, 1 - rate)]
        return replace(rule, risk=risk, probabilities=dict([(label, rate), *others]))

    def _value_figures(self, rule: Rule) -> Rule:
        covered = self._count()
        self._word("rows", "row")
        if not is_number(rule.label):
            raise ValueError("only a rule that predicts a number has rows and an sd")
        self._expect(",")
        deviation = self._figure("sd")
        return Rule(rule.conditions, None, covered, value=float(rule.label), deviation=deviation)

    def _probability(self) -> tuple[Any, float]:
        self._word("P")
        _, label, _, _ = self._expect("("), self._value(), self._expect(")"), self._expect("=")
        share = self._percent()
        self._expect("%")
        return label, share

    def _percent(self) -> float:
        if not 0 <= (percent := self._expect("number").value) <= 100:
            raise ValueError(f"{percent}% is not a probability")
        return percent / 100

    def _figure(self, name: str) -> float:
        self._word(name)
        if (figure := float(self._expect("number").value)) < 0:
            raise ValueError(f"the {name} cannot be negative")
        return figure

    def _count(self) -> int:
        if not 0 <= (count := self._expect("number").value) < 2**53 or count % 1:
            raise ValueError(f"{count} is not a number of rows")
        return int(count)

    def _word(self, *words: str) -> None:
        if self._next.source not in words:
            raise self._unexpected(repr(words[0]))
        self._take()

    def _properties(self) -> None:
        name, _ = self._take().value, self._take()
        fields = dict(self._series(self._property, ","))
        parts = self._parsed.parts[name] = fields.pop("parts", ())
        if type(parts) is not tuple or not set(parts) <= set(PARTS):
            raise ValueError(f"the parts of a date are among {{{', '.join(PARTS)}}}")
        self._parsed.notations[name] = Notation.checked(fields)

    def _property(self) -> tuple[str, Any]:
        key = self._expect("text", "missing").source
        self._expect("=")
        return key, self._set() if self._next.kind == "{" else self._value()

    def _set(self) -> tuple[Any, ...]:
        self._expect("{")
        values = [] if self._next.kind == "}" else self._series(self._value, ",")
        self._expect("}")
        return tuple(values)

    def _fill(self) -> tuple[str, Any]:
        name = self._expect("text").value
        self._expect("=")
        return name, self._value()

    def _condition(self) -> Condition:
        if not self._accept("("):
            return self._test()
        test = self._test()
        for kind in ("or", "missing", ")"):
            self._expect(kind)
        if isinstance(test, Missing):
            raise ValueError('"or missing" cannot follow a test for missing values')
        return replace(test, or_missing=True)

    def _test(self) -> Condition:
        if self._next.kind in ("number", "date") and self._second.kind in _MIRRORED:
            bound, sign = self._take(), self._take()
            subject = self._subject()
            outer = _interval(subject, _MIRRORED[sign.kind], bound)
            if inner := self._accept(*_MIRRORED):
                other = _interval(subject, inner.kind, self._expect(bound.kind))
                low, high = max(outer.low, other.low), min(outer.high, other.high)
                return replace(outer, low=low, high=high)
            return outer
        subject = self._subject()
        if not isinstance(subject, str):
            return _interval(subject, self._expect(*_MIRRORED).kind, self._expect("number"))
        relation = self._expect(*_MIRRORED, "=", "!=", "in", "not", "is").kind
        if relation in _MIRRORED and (own := self._parsed.notations.get(subject)) and own.order:
            return _ranks(subject, relation, self._value(), own.order)
        if relation in _MIRRORED:
            return _interval(subject, relation, self._expect("number", "date"))
        if relation in ("=", "!="):
            return Levels(subject, (self._value(),), negated=relation == "!=")
        if relation == "is":
            negated = bool(self._accept("not"))
            self._expect("missing")
            return Missing(subject, negated)
        if relation == "not":
            self._expect("in")
        return Levels(subject, self._set(), negated=relation == "not")

    def _subject(self) -> str | Sum:
        terms = [self._term(1)]
        while sign := self._accept("+", "-"):
            terms.append(self._term(1 if sign.kind == "+" else -1))
        return terms[0][1] if len(terms) == 1 and terms[0][0] == 1 else tuple(terms)

    def _term(self, sign: int) -> tuple[float, str]:
        if weight := self._accept("number"):
            self._expect("*")
        return sign * float(weight.value if weight else 1), self._expect("text").value

    def _value(self) -> Any:
        token = self._expect("text", "number", "truth", "date")
        if token.kind != "date":
            return token.value
        if not isinstance(value := token.value.item(), datetime):
            raise ValueError(f"{token.source} is not in the years 1 to 9999")
        return value

    def _series(self, item: Callable[[], T], separator: str) -> list[T]:
        items = [item()]
        while self._accept(separator):
            items.append(item())
        return items

    def _accept(self, *kinds: str) -> _Token | None:
        return self._take() if self._next.kind in kinds else None

    def _take(self) -> _Token:
        taken, self._next, self._second = self._next, self._second, next(self._rest, _END)
        return taken

    def _expect(self, *kinds: str) -> _Token:
        if token := self._accept(*kinds):
            return token
        raise self._unexpected(" or ".join(_SPOKEN.get(kind, repr(kind)) for kind in kinds))

    def _unexpected(self, expected: str) -> ValueError:
        found = _SPOKEN["end"] if self._next.kind == "end" else repr(self._next.source)
        return ValueError(f"expected {expected}, found {found:.60}")


def _ranks(name: str, relation: str, level: Any, order: tuple[Any, ...]) -> Interval:
    (rank,) = match([level], order)
    if rank is None:
        raise ValueError(f"{level!r:.60} is not in the order of {name!r}")
    bound = float(rank - (relation in ("<", ">=")))
    if not 0 <= bound < len(order) - 1:
        raise ValueError(f"{name} {relation} {level!r:.60} holds for all levels or for none")
    low, high = (bound, inf) if relation[0] == ">" else (-inf, bound)
    return Interval(name, low, high, order=order)


def _interval(subject: str | Sum, relation: str, bound: _Token) -> Interval:
    dates = bound.kind == "date"
    if dates and not isinstance(subject, str):
        raise ValueError("a sum cannot be compared with a date")
    value = float(days_of(bound.value) if dates else bound.value)
    if relation in ("<", ">="):
        value = nextafter(value, -inf)
    if value == -inf:
        raise ValueError(f"{bound.source:.60} is too small for a bound")
    low, high = (value, inf) if relation[0] == ">" else (-inf, value)
    return Interval(subject, low, high, dates=dates)
