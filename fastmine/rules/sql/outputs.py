"""What an expression answers: a prediction, one class's probability, or a rule's number."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from fastmine.data.columns import Factor, as_label_array
from fastmine.data.labels import find_classes
from fastmine.errors import DataError
from fastmine.rules.rule import Rule

OUTPUTS = ("prediction", "probability", "rule")


def check_output(output: str, label: Any) -> None:
    if output not in OUTPUTS:
        raise ValueError(f"output must be one of {', '.join(OUTPUTS)}; got {output!r}")
    if label is not None and output != "probability":
        raise ValueError("label picks the class of a probability, so it needs output='probability'")


def find_label(label: Any, classes: np.ndarray) -> int:
    """The index of the class whose probability is wanted."""
    if label is None and len(classes) < 2:
        raise DataError(f"there is no second class: give the label {classes.tolist()[0]!r}")
    return 1 if label is None else find_classes([label], classes, "label")[0]


def rule_outputs(rules: Sequence[Rule], output: str, label: Any) -> list[Any]:
    """What each rule answers."""
    check_output(output, label)
    if output != "probability":
        return [i if output == "rule" else rule.prediction for i, rule in enumerate(rules)]
    if any(rule.value is not None for rule in rules):
        raise DataError("these rules predict numbers, which have no probability")
    named = (each for rule in rules for each in (rule.label, *(rule.probabilities or ())))
    classes = Factor(np.zeros(0, np.intp), list(dict.fromkeys(named))).in_order().levels
    label = classes[find_label(label, as_label_array(classes))]
    return [_probability(rule, label, len(classes)) for rule in rules]


def _probability(rule: Rule, label: Any, n_classes: int) -> float:
    """As the rule states it, or as it follows from those that the rule states."""
    stated = rule.probabilities or {}
    if label in stated:
        return stated[label]
    rest = 1 - sum(stated.values())
    if rest < 1e-9:
        return 0.0
    if len(stated) < n_classes - 1 or not stated:
        raise DataError(f"this rule states no probability of {label!r}: {rule}")
    return rest
