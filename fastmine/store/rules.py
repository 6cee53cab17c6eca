"""Records of crisp conditions and rule sets."""

from collections.abc import Iterable
from math import isinf, isnan
from typing import Any

from fastmine.rules.conditions import Condition, Interval, Levels, Missing
from fastmine.rules.rule import Rule
from fastmine.rules.ruleset import RuleSet
from fastmine.store.record import Fields, Record, fields_of
from fastmine.store.tables import MAX_DAYS, read_schema, write_schema

_TESTS: dict[type, tuple[str, str]] = {
    Interval: ("interval", "column low high or_missing dates"),
    Levels: ("levels", "column levels negated or_missing"),
    Missing: ("missing", "column negated"),
}


def write_conditions(conditions: Iterable[Condition]) -> Fields:
    tests = ((each, *_TESTS[type(each)]) for each in conditions)
    return {"conditions": [{"test": test, **fields_of(each, names)} for each, test, names in tests]}


def read_conditions(record: Record) -> tuple[Condition, ...]:
    return tuple(map(_read_condition, record.records("conditions")))


def write_rule_set(rules: RuleSet) -> Fields:
    return {
        "rules": [
            write_conditions(rule.conditions) | fields_of(rule, "label covered correct")
            for rule in rules
        ],
        "fills": rules.fills,
        "schema": write_schema(rules._schema),
    }


def read_rule_set(record: Record) -> RuleSet:
    rules = [
        Rule(read_conditions(each), each.get("label"), each.count("covered"), each.count("correct"))
        for each in record.records("rules")
    ]
    return RuleSet(rules, record.get("fills", dict), read_schema(record.record("schema")))


def _read_condition(record: Record) -> Condition:
    test = record.choice("test", [name for name, _ in _TESTS.values()])
    if test == "missing":
        return Missing(record.get("column", str), record.flag("negated"))
    or_missing = record.flag("or_missing")
    if test == "levels":
        levels = record.get("levels", tuple)
        return Levels(record.get("column", str), levels, record.flag("negated"), or_missing)
    column: Any = record.get("column", str | tuple)
    if isinstance(column, tuple):
        column = tuple((float(weight), name) for weight, name in column)
    dates, bounds = record.flag("dates"), []
    for name in ("low", "high"):
        bounds.append(bound := record.number(name, finite=False))
        record.require(
            not isnan(bound) and (not dates or isinf(bound) or abs(bound) <= MAX_DAYS), name
        )
    return Interval(column, bounds[0], bounds[1], or_missing, dates)
