"""Reading rules from text, as printed or as written by hand. docs/rules.md has the grammar."""

import json
import re
from collections.abc import Callable
from dataclasses import replace
from math import inf, isfinite, nextafter
from typing import Any, NamedTuple, TypeVar

import numpy as np

from fastmine.data.columns import days_of
from fastmine.errors import DataError
from fastmine.rules.conditions import Condition, Interval, Levels, Missing, Sum, merge
from fastmine.rules.rule import Rule
from fastmine.rules.text import KEYWORDS, WORD

_TOKEN = re.compile(
    r"""\s*(?:
        (?P<text>"(?:[^"\\]|\\.)*")
      | (?P<date>\d{4}-\d\d-\d\d(?:T[\d:.]+)?)
      | (?P<number>-?(?:\d+\.?\d*|\.\d+)(?:[eE][-+]?\d+)?)
      | (?P<word>WORD)
      | (?P<comment>\#.*)
      | (?P<sign>[<>!]=|\S)
    )""".replace("WORD", WORD),
    re.VERBOSE,
)
_MIRRORED = {"<": ">", "<=": ">=", ">": "<", ">=": "<="}
T = TypeVar("T")


class Parsed(NamedTuple):
    rules: list[Rule]
    fills: dict[str, Any]
    twins: dict[str, list[Any]]


class _Token(NamedTuple):
    kind: str  # a keyword or a sign itself, or "text", "number", "date", "truth" or "end"
    value: Any
    source: str


def parse(text: str) -> Parsed:
    parsed = Parsed([], {}, {})
    for number, source in enumerate(text.splitlines(), 1):
        try:
            _Line(source).read_into(parsed)
        except (ValueError, OverflowError) as error:
            raise DataError(f"line {number} of the rules: {error}") from None
    if not parsed.rules:
        raise DataError("the text holds no rules")
    return parsed


def _token(match: re.Match[str]) -> _Token:
    kind = str(match.lastgroup)
    source = match[kind]
    if kind == "text":
        return _Token(kind, json.loads(source), source)
    if kind == "date":
        return _Token(kind, np.datetime64(source, "us"), source)
    if kind == "number":
        if not isfinite(float(source)):
            raise ValueError(f"{source} is too large")
        return _Token(kind, int(source) if source.lstrip("-").isdigit() else float(source), source)
    if source.lower() in ("true", "false"):
        return _Token("truth", source.lower() == "true", source)
    if kind == "word" and source.lower() not in KEYWORDS:
        return _Token("text", source, source)
    return _Token("end" if kind == "comment" else source.lower(), None, source)


class _Line:
    def __init__(self, source: str) -> None:
        tokens = [*map(_token, _TOKEN.finditer(source.rstrip())), _Token("end", None, "")]
        self._tokens = tokens[::-1]

    def read_into(self, parsed: Parsed) -> None:
        start = self._expect("if", "else", "always", "where", "also", "end").kind
        if start == "end":
            return
        if start == "where":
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
            correct = self._expect("number").value
            self._expect("/")
            covered = self._expect("number").value
            if not 0 <= correct <= covered:
                raise ValueError(f"{correct} of {covered} rows cannot be correct")
            if self._accept(","):
                self._expect("number")
            self._expect(")")
            rule = replace(rule, covered=int(covered), correct=int(correct))
        return rule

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
        if self._tokens[-1].kind in ("number", "date") and self._tokens[-2].kind in _MIRRORED:
            bound, sign = self._tokens.pop(), self._tokens.pop()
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
        self._expect("{")
        levels = [] if self._tokens[-1].kind == "}" else self._series(self._value, ",")
        self._expect("}")
        return Levels(subject, tuple(levels), negated=relation == "not")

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
        return token.value.item() if token.kind == "date" else token.value

    def _series(self, item: Callable[[], T], separator: str) -> list[T]:
        items = [item()]
        while self._accept(separator):
            items.append(item())
        return items

    def _accept(self, *kinds: str) -> _Token | None:
        return self._tokens.pop() if self._tokens[-1].kind in kinds else None

    def _expect(self, *kinds: str) -> _Token:
        if token := self._accept(*kinds):
            return token
        words = {"text": "a name", "number": "a number", "date": "a date", "truth": "true or false"}
        words["end"] = "the end of the line"
        found = self._tokens[-1]
        raise ValueError(
            f"expected {' or '.join(words.get(kind, repr(kind)) for kind in kinds)}, "
            f"found {words['end'] if found.kind == 'end' else repr(found.source)}"
        )


def _interval(subject: str | Sum, relation: str, bound: _Token) -> Interval:
    dates = bound.kind == "date"
    if dates and not isinstance(subject, str):
        raise ValueError("a sum cannot be compared with a date")
    value = float(days_of(bound.value) if dates else bound.value)
    if relation in ("<", ">="):
        value = nextafter(value, -inf)
    low, high = (value, inf) if relation[0] == ">" else (-inf, value)
    return Interval(subject, low, high, dates=dates)
