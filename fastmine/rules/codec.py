"""Records of crisp conditions and rule sets."""

from collections.abc import Iterable
from dataclasses import replace
from itertools import chain
from math import inf
from sys import float_info
from typing import Any

from fastmine.data.codec import MAX_DAYS, read_schema, write_schema
from fastmine.data.columns import is_number
from fastmine.data.schema import Kind, Schema
from fastmine.record import Fields, Record, fields_of
from fastmine.rules.conditions import Condition, Interval, Levels, Missing, names_in
from fastmine.rules.rule import Risk, Rule
from fastmine.rules.ruleset import RuleSet

_TESTS: dict[type, tuple[str, str]] = {
    Interval: ("interval", "column low high or_missing dates order"),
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
        "rules": list(map(_write_rule, rules)),
        "fills": rules.fills,
        "schema": write_schema(rules._schema),
    }


def read_rule_set(record: Record) -> RuleSet:
    rules = list(map(_read_rule, record.records("rules")))
    schema = read_schema(record.record("schema"))
    check_kinds(record, [rule.conditions for rule in rules], schema)
    return RuleSet(rules, record.get("fills", dict), schema)


def check_kinds(record: Record, premises: list[tuple[Condition, ...]], schema: Schema) -> None:
    kinds = dict(zip(schema.names, schema.kinds, strict=True))
    for condition in chain.from_iterable(premises):
        found = {kinds.get(name) for name in names_in(condition)}
        fits = None not in found
        if isinstance(condition, Interval):
            fits = found == {Kind.DATE if condition.dates else Kind.NUMBER}
        record.require(fits, "rules", "do not suit their columns")


def _write_rule(rule: Rule) -> Fields:
    fields = write_conditions(rule.conditions) | fields_of(rule, "label covered correct")
    if rule.risk:
        fields |= {"risk": rule.risk._asdict(), "probabilities": rule.probabilities}
    return fields if rule.value is None else fields | fields_of(rule, "value deviation")


def _read_rule(record: Record) -> Rule:
    counts = record.count("covered"), record.count("correct")
    rule = Rule(read_conditions(record), record.get("label"), *counts)
    if record.has("value"):
        return replace(rule, value=record.number("value"), deviation=record.number("deviation", 0))
    if not record.has("risk"):
        return rule
    own, shares = record.record("risk"), record.get("probabilities", dict | None)
    risk = Risk(own.get("label"), *(own.number(name, 0) for name in Risk._fields[1:]))
    record.require(risk.probability <= 1 and risk.low <= risk.high <= 1, "risk")
    are_shares = all(is_number(each) and 0 <= each <= 1 for each in (shares or {}).values())
    record.require(are_shares, "probabilities")
    return replace(rule, risk=risk, probabilities=shares)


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
    dates = record.flag("dates")
    low, high = record.number("low", finite=False), record.number("high", finite=False)
    limit = MAX_DAYS if dates else float_info.max
    record.require(low == -inf or abs(low) <= limit, "low")
    record.require(abs(high) <= limit or (high == inf and low > -inf), "high")
    order = record.get("order", tuple) if record.has("order") else ()
    ranks = [bound for bound in (low, high) if order and abs(bound) < inf]
    record.require(all(0 <= rank < len(order) - 1 for rank in ranks), "order")
    return Interval(column, low, high, or_missing, dates, order)
