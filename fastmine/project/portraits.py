"""A fitted model or its estimate in a few lines, for the terminal and the report."""

from itertools import groupby
from typing import Any

import numpy as np

from fastmine.data.schema import listed
from fastmine.data.wording import count
from fastmine.evaluation.display import aligned
from fastmine.evaluation.result import Evaluation
from fastmine.rules.fuzzy import FuzzyRuleSet
from fastmine.rules.ruleset import RuleSet
from fastmine.rules.text import LEGEND, format_value

MAX_RULES = 25
MAX_CLASSES = 30  # in a confusion matrix that can still be read
_MAX_FUZZY_RULES = 8
_MAX_MISTAKES = 10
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


def account(evaluation: Evaluation) -> str:
    """As it prints, but with the commonest mistakes in the place of a huge confusion matrix."""
    if evaluation.confusion is None or len(evaluation.confusion) <= MAX_CLASSES:
        return str(evaluation)
    lines = evaluation.summary()
    width = max(len(title) for title, _ in lines)
    text = "\n".join(f"{title:{width}}  {value}" for title, value in lines)
    rows = [[true, guess, f"{n:,}"] for true, guess, n in commonest_mistakes(evaluation)]
    table = aligned([["Commonest mistakes", "taken for", "rows"], *rows])
    return f"{text}\n\n{table}" if rows else text


def commonest_mistakes(evaluation: Evaluation) -> list[tuple[str, str, int]]:
    """The true class, the predicted one and the rows."""
    if evaluation.confusion is None or evaluation.classes is None:
        return []
    counts, labels = evaluation.confusion.copy(), evaluation.classes.tolist()
    np.fill_diagonal(counts, 0)
    first = np.argsort(-counts, axis=None, kind="stable")[:_MAX_MISTAKES]
    return [
        (class_name(labels[true]), class_name(labels[guess]), int(counts[true, guess]))
        for true, guess in zip(*np.unravel_index(first, counts.shape), strict=True)
        if counts[true, guess]
    ]


def class_name(label: Any) -> str:
    return format_value(label).strip('"')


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
