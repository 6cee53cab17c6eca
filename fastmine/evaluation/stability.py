"""How often a rule comes back when the rows change."""

from collections import defaultdict
from collections.abc import Hashable, Iterable, Sequence
from math import inf
from typing import NamedTuple

from fastmine.rules.conditions import Condition, Interval, Levels, names_in
from fastmine.rules.rule import Rule


class StableRule(NamedTuple):
    rule: Rule  # of the folds' versions, the one that covers the median number of rows
    share: float  # of the folds that have a version

    def __str__(self) -> str:
        return f"{self.share:4.0%}  {self.rule}"


def stable_rules(rule_sets: Sequence[Iterable[Rule]]) -> list[StableRule]:
    """The most stable first, and among those the largest."""
    found = [
        StableRule(
            sorted(own.values(), key=lambda rule: rule.covered)[len(own) // 2],
            len(own) / len(rule_sets),
        )
        for own in _versions(rule_sets).values()
    ]
    return sorted(found, key=lambda each: (-each.share, -each.rule.covered))


def shares_of(rules: Iterable[Rule], rule_sets: Sequence[Iterable[Rule]]) -> list[float]:
    versions = _versions(rule_sets)
    return [len(versions.get(_key(rule), ())) / len(rule_sets) for rule in rules]


def _versions(rule_sets: Sequence[Iterable[Rule]]) -> dict[Hashable, dict[int, Rule]]:
    versions: dict[Hashable, dict[int, Rule]] = defaultdict(dict)
    for fold, rules in enumerate(rule_sets):
        for rule in rules:
            versions[_key(rule)].setdefault(fold, rule)
    return versions


def _key(rule: Rule) -> Hashable:
    """The class and each condition's columns and direction, or levels. Thresholds may move."""
    return rule.label, frozenset(map(_condition_key, rule.conditions))


def _condition_key(condition: Condition) -> Hashable:
    if isinstance(condition, Interval):
        return frozenset(names_in(condition)), condition.low > -inf, condition.high < inf
    if isinstance(condition, Levels):
        return condition.column, frozenset(condition.levels), condition.negated
    return condition
