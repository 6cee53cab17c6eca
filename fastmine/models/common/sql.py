"""A fitted model as one SQL expression."""

from typing import Any

import numpy as np
from sklearn.base import is_classifier

from fastmine.errors import DataError
from fastmine.models import registry
from fastmine.rules.ruleset import RuleSet
from fastmine.rules.sql.dialects import find_dialect
from fastmine.rules.sql.outputs import check_output, find_label
from fastmine.rules.sql.program import Program, joined

_LEAST_EXPONENT = -500  # PostgreSQL raises an error where a result would round to 0


def to_sql(
    model: Any, dialect: str | None = None, output: str = "prediction", label: Any = None
) -> str:
    """A model as one SQL expression that gives the answers of `predict` or `predict_proba`.

    Parameters
    ----------
    model : fitted estimator or RuleSet
        An SSV tree, an `FSMClassifier` with rectangular membership, or their rules; or a linear,
        additive or boosted model.
    dialect : {"sqlite", "duckdb", "postgres", "mysql"} or None
        The engine that will run it. None gives SQL for both SQLite and DuckDB.
    output : {"prediction", "probability", "rule"}, default="prediction"
        The class or number; a class's probability; or the index of the rule that decides, as
        `RuleSet.apply` gives it.
    label : object, optional
        The class whose probability is wanted. By default it is the second of the sorted classes.

    Returns
    -------
    str
        An expression over the table's columns, to put after `SELECT`.

    Raises
    ------
    DataError
        If the model has no SQL, or cannot give that output.

    Examples
    --------
    >>> import sqlite3
    >>> import fastmine as fm
    >>> model = fm.Baseline().fit([[20], [30], [70], [80]], ["young", "young", "old", "old"])
    >>> answer = fm.to_sql(model, "sqlite")
    >>> risk = fm.to_sql(model, "sqlite", output="probability", label="old")
    >>> database = sqlite3.connect(":memory:")
    >>> database.execute(f"SELECT {answer}, ROUND({risk}, 2) FROM (SELECT 72 AS x0)").fetchall()
    [('old', 0.71)]
    >>> database.close()
    """
    own = find_dialect(dialect)
    check_output(output, label)
    if hasattr(model, "_check_fitted"):
        model._check_fitted()
    name, classes = type(model).__name__, getattr(model, "classes_", None)
    if isinstance(rules := getattr(model, "rules_", model), RuleSet):
        if output == "probability" and classes is not None:
            label = classes.tolist()[find_label(label, classes)]
        return rules.to_sql(dialect, output, label)
    if not hasattr(model, "_sql_outputs"):
        *others, last = registry.names(registry.Role.SQL)
        raise DataError(
            f"this {name} has no SQL: the models that have are {', '.join(others)} and {last}"
        )
    if output == "rule":
        raise DataError(f"this {name} has no rules, and so no rule's number")
    if output == "probability" and not is_classifier(model):
        raise DataError(f"this {name} predicts numbers, which have no probability")

    program = Program(own, model.schema_)
    outputs = model._sql_outputs(program)
    if classes is None:
        return program.finish(outputs[0])
    logits = program.bind([program.double(0)] * (len(classes) - len(outputs)) + outputs)
    if output == "probability":
        odds = _odds(program, logits)
        return program.finish(f"{odds[find_label(label, classes)]} / {joined(odds, ' + ')}")
    labels = list(map(own.literal, classes.tolist()))
    if model.cost_matrix_ is None:
        return program.finish(_first_best(logits, ">=", labels))
    costs = _expected_costs(program, _odds(program, logits), model.cost_matrix_)
    return program.finish(_first_best(costs, "<=", labels))


def _odds(program: Program, logits: list[str]) -> list[str]:
    """Each class's probability over that of the likeliest."""
    (top,) = program.bind([_first_best(logits, ">=", logits)])
    return program.bind(
        f"CASE WHEN {own} - {top} > {_LEAST_EXPONENT} THEN EXP({own} - {top}) ELSE 0 END"
        for own in logits
    )


def _expected_costs(program: Program, odds: list[str], costs: np.ndarray) -> list[str]:
    return program.bind(
        program.total([f"{program.double(c)} * {p}" for c, p in zip(own, odds, strict=True) if c])
        for own in costs.T
    )


def _first_best(scores: list[str], beats: str, results: list[str]) -> str:
    """The result of the first score that no later one is better than."""
    arms = [
        f"WHEN {joined([f'{own} {beats} {other}' for other in scores[i + 1 :]], ' AND ')} "
        f"THEN {results[i]}"
        for i, own in enumerate(scores[:-1])
    ]
    return f"CASE {' '.join(arms)} ELSE {results[-1]} END" if arms else results[0]
