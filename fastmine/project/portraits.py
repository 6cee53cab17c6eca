"""A fitted model in a few lines, for the terminal and the report."""

from itertools import groupby
from typing import Any

import numpy as np

from fastmine.data.schema import listed
from fastmine.data.wording import count
from fastmine.rules.fuzzy import FuzzyRuleSet
from fastmine.rules.ruleset import RuleSet
from fastmine.rules.text import LEGEND, format_value

MAX_RULES = 25
_MAX_FUZZY_RULES = 8
_QUICK_CONDITIONS = 400  # units times columns; each takes some 50 microseconds to read out


def portrait(model: Any, all_rules: bool = False) -> str:
    rules = getattr(model, "rules_", None)
    if isinstance(rules, RuleSet):
        return str(rules) if all_rules or len(rules) <= MAX_RULES else _abridged(rules)
    if isinstance(rules, FuzzyRuleSet):
        return _leading(rules)
    if hasattr(model, "feature_weights_"):
        choice = f"k = {model.n_neighbors_}, p = {model.p_:g}"
        return f"{choice}. Weights: {_heaviest(model.feature_weights_, model)}"
    if hasattr(model, "oob_score_") and hasattr(model, "feature_importances_"):
        return f"Importances: {_heaviest(model.feature_importances_, model)}"
    return f"Members: {', '.join(model.names_)}" if hasattr(model, "names_") else ""


def quick_portrait(model: Any) -> str:
    """Without reading the rules of a large network, which can take longer than fitting it."""
    fuzzy = hasattr(type(model), "rules_") and getattr(model, "partition_", None) is None
    if fuzzy and model.size()[0] * len(model.schema_) > _QUICK_CONDITIONS:
        return "`fastmine rules` prints the fuzzy rules of the saved model."
    return portrait(model)


def _heaviest(weights: np.ndarray, model: Any) -> str:
    order = np.argsort(-weights, kind="stable")[: np.count_nonzero(weights)]
    items = [f"{format_value(model.schema_.names[j])} {weights[j]:.2f}" for j in order]
    summary = "equal" if len(items) > 1 and not np.ptp(weights[order]) else listed(items, 5, str)
    return summary + f"; {len(weights) - len(order)} unused" * (len(order) < len(weights))


def _abridged(rules: RuleSet) -> str:
    shown, hidden = rules[:MAX_RULES], rules[MAX_RULES:]
    n_rows = sum(rule.covered for rule in hidden)
    rest = f"... and {count(len(hidden), 'more rule')} for {count(n_rows, 'row')}."
    return "\n".join([LEGEND, *map(str, shown), rest])


def _leading(rules: FuzzyRuleSet) -> str:
    """The first fuzzy rules of the first classes."""
    by_label = [list(group) for _, group in groupby(rules, lambda rule: rule.label)]
    each = max(_MAX_FUZZY_RULES // len(by_label), 1)
    shown = [rule for group in by_label for rule in group[:each]][:_MAX_FUZZY_RULES]
    rest = [f"... and {count(len(rules) - len(shown), 'more rule')}."] * (len(shown) < len(rules))
    return "\n".join([rules.text(3, shown), *rest])
