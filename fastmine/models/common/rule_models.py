"""The summary and the evidence of the models that read as rules."""

from collections.abc import Iterator
from functools import cache
from itertools import groupby
from typing import Any

import numpy as np

from fastmine.data.schema import Encoded
from fastmine.data.wording import count
from fastmine.models.base import Estimator, Evidence, used_columns
from fastmine.rules.conditions import names_in
from fastmine.rules.fuzzy import FuzzyRuleSet
from fastmine.rules.ruleset import RuleSet
from fastmine.rules.text import legend

MAX_RULES = 25
_MAX_FUZZY_RULES = 8
_QUICK_CONDITIONS = 400  # units times columns; each takes some 50 microseconds to read out
_MAX_UNITS = 3
_NEGLIGIBLE = 1e-3  # a unit's term, as a share of the greatest


class RuleModel(Estimator):
    """An estimator with `rules_`, which are crisp if it has a `partition_` and otherwise fuzzy."""

    rules_: Any

    def summary(self, *, all_rules: bool = False, quick: bool = False) -> str:
        if getattr(self, "partition_", None) is not None:
            rules = self.rules_
            return str(rules) if all_rules or len(rules) <= MAX_RULES else _abridged(rules)
        if quick and self.size()[0] * len(self.schema_) > _QUICK_CONDITIONS:
            return "`fastmine rules` prints the fuzzy rules of the saved model."
        return _leading(self.rules_)

    def evidence(self, X: Any, predictions: list[Any]) -> Iterator[Evidence]:
        if isinstance(self.rules_, RuleSet):
            return _fired_rules(self.rules_, self._encode(X))
        return _strongest_units(self.rules_, self._encode(X), predictions)


def _abridged(rules: RuleSet) -> str:
    shown, hidden = rules[:MAX_RULES], rules[MAX_RULES:]
    n_rows = sum(rule.covered for rule in hidden)
    rest = f"... and {count(len(hidden), 'more rule')} for {count(n_rows, 'row')}."
    return "\n".join([legend(rules[0]), *map(str, shown), rest])


def _leading(rules: FuzzyRuleSet) -> str:
    """The first fuzzy rules of the first classes."""
    by_label = [list(group) for _, group in groupby(rules, lambda rule: rule.label)]
    each = max(_MAX_FUZZY_RULES // len(by_label), 1)
    shown = [rule for group in by_label for rule in group[:each]][:_MAX_FUZZY_RULES]
    rest = [f"... and {count(len(rules) - len(shown), 'more rule')}."] * (len(shown) < len(rules))
    return "\n".join([rules.text(3, shown), *rest])


def _fired_rules(rules: RuleSet, table: Encoded) -> Iterator[Evidence]:
    @cache
    def columns(fired: int) -> list[int]:
        # In a list, a rule also rests on the failure of those before it.
        tried = rules[fired::-1] if not rules[-1].conditions else [rules[fired]]
        names = (name for rule in tried for each in rule.conditions for name in names_in(each))
        return list(map(table.schema.names.index, dict.fromkeys(names)))

    for fired in rules.apply(table).tolist():
        yield columns(fired), {"rule": rules[fired]}


def _strongest_units(
    rules: FuzzyRuleSet, table: Encoded, predictions: list[Any]
) -> Iterator[Evidence]:
    @cache
    def candidates(label: Any) -> np.ndarray:
        """All nodes of a density. Of networks, one for each class, only that class's units."""
        own = [rules.usual or (rule.conditions and rule.label in (label, None)) for rule in rules]
        return np.flatnonzero(list(map(bool, own)))

    used, classifies = used_columns(table.schema), any(rule.label is not None for rule in rules)
    for terms, prediction in zip(rules.terms(table), predictions, strict=True):
        own = candidates(prediction if classifies else None)
        best = own[np.argsort(-np.abs(terms[own]), kind="stable")[:_MAX_UNITS]].tolist()
        best = [i for i in best if abs(terms[i]) >= _NEGLIGIBLE * abs(terms[best[0]])]
        shown = [getattr(each, "column", None) for i in best for each in rules[i].conditions[:3]]
        first = [table.schema.names.index(name) for name in shown if name is not None]
        units = [(rules[i], terms.item(i)) for i in best]
        yield list(dict.fromkeys(first + used)), {"units": units}
