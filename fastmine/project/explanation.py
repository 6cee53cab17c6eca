"""Why a model decides as it does about a row."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import cache
from typing import Any

import numpy as np

from fastmine.data.restoring import NEW_LEVEL, decode_column
from fastmine.data.tables import take_rows
from fastmine.data.wording import listed
from fastmine.errors import DataError, numbering_as_given
from fastmine.evaluation.display import aligned
from fastmine.models.base import Estimator
from fastmine.project.jsonable import as_jsonable
from fastmine.rules.rule import Rule, format_rule
from fastmine.rules.tokens import format_value

_MAX_SHOWN = 12  # classes, columns or members


@dataclass(frozen=True, repr=False)
class Explanation:
    """The evidence for one row's prediction, as `explain` returns it.

    Attributes
    ----------
    prediction : label or float
        What the model predicts.
    probabilities : dict or None
        By class, or None for a regressor.
    values : dict
        The row's values in the columns that the evidence rests on.
    missing : list of str
        Those of the columns that have no value, or a level that training never saw.
    rule : Rule or None
        The crisp rule that fired.
    units : list of tuple of (Rule, float)
        The strongest fuzzy rules, each with its term in the output.
    cases : list of dict
        The nearest training rows, each with its `row`, `distance`, `outcome` and `values`.
    members : dict of str to Explanation
        Those of a committee's members.
    agreement : float or None
        The share of a committee's members that agree with it.
    fills : dict
        What the rule took for each missing value.

    Examples
    --------
    >>> import pandas as pd
    >>> import fastmine as fm
    >>> X = pd.DataFrame({"age": [20, 30, 60, 70] * 5})
    >>> tree = fm.SSVTreeClassifier().fit(X, ["no", "no", "yes", "yes"] * 5)
    >>> found = fm.explain(tree, X, 0)
    >>> found.prediction, found.rule.label, found.missing
    ('no', 'no', [])
    """

    prediction: Any
    probabilities: dict[Any, float] | None
    values: dict[str, Any]
    missing: list[str]
    rule: Rule | None = None
    units: list[tuple[Rule, float]] = field(default_factory=list)
    cases: list[dict[str, Any]] = field(default_factory=list)
    members: dict[str, "Explanation"] = field(default_factory=dict)
    agreement: float | None = None
    fills: dict[str, Any] = field(default_factory=dict)

    def to_dict(self) -> dict[str, Any]:
        """Give the explanation in a form for JSON.

        Returns
        -------
        dict
            The attributes, with rules as text.
        """
        own = {
            "rule": self.rule and str(self.rule),
            "units": [{"rule": str(rule), "term": term} for rule, term in self.units],
            "members": {name: each.to_dict() for name, each in self.members.items()},
        }
        return as_jsonable(vars(self) | own)

    def __str__(self) -> str:
        shares = self.probabilities or {}
        by_cost = shares and shares[self.prediction] < max(shares.values())
        reason = " (not the likeliest, but the least costly)" if by_cost else ""
        lines = [f"Prediction     {_spell(self.prediction)}{reason}"]
        if self.probabilities:
            likely = sorted(self.probabilities.items(), key=lambda pair: -pair[1])
            lines.append(
                f"Probabilities  {listed(likely, 5, lambda p: f'{_spell(p[0])}: {p[1]:.3f}')}"
            )
        if self.agreement is not None:
            lines.append(f"Agreement      {self.agreement:.0%} of the members")
        if self.rule:
            lines.append(f"Rule           {self.rule}")
        lines += [
            f"Unit {term:<+9.3g} {format_rule(rule, 'always', 3)}" for rule, term in self.units
        ]
        if self.values and not self.cases and not self.members:
            pairs = [
                f"{format_value(name)} = {_spell(value)}" for name, value in self.values.items()
            ]
            lines.append(f"Values         {listed(pairs, _MAX_SHOWN, str)}")
        if self.missing:
            taken = {name: f" (taken as {_spell(fill)})" for name, fill in self.fills.items()}
            names = [format_value(name) + taken.get(name, "") for name in self.missing]
            lines.append(f"No evidence    {listed(names, _MAX_SHOWN, str)}")
        if self.cases:
            lines += ["", self._table()]
        for name, each in list(self.members.items())[:_MAX_SHOWN]:
            lines += [
                "",
                f"Member {name}",
                *(f"  {line}".rstrip() for line in str(each).splitlines()),
            ]
        return "\n".join(lines)

    __repr__ = __str__

    def _table(self) -> str:
        rows = [["Nearest cases", "this row", *(f"row {case['row']}" for case in self.cases)]]
        rows += [
            [key, "", *(_spell(case[key]) for case in self.cases)]
            for key in ("outcome", "distance")
        ]
        for name in list(self.cases[0]["values"])[: 2 * _MAX_SHOWN]:
            cells = (self.values[name], *(case["values"][name] for case in self.cases))
            rows.append([format_value(name), *map(_spell, cells)])
        return aligned(rows)


def explain(model: Any, X: Any, row: int | None = None) -> Any:
    """Show what a model's prediction for a row rests on.

    Parameters
    ----------
    model : estimator
        One of fastmine's classifiers or regressors, fitted.
    X : table, dict, Series or list
        A table, or the values of a single row.
    row : int, default=None
        The position of a row in the table, from 0. By default all rows are explained.

    Returns
    -------
    Explanation or list of Explanation
        A list for a table of several rows without a `row`.

    Examples
    --------
    >>> import pandas as pd
    >>> import fastmine as fm
    >>> X = pd.DataFrame({"age": [20, 30, 60, 70] * 5})
    >>> tree = fm.SSVTreeClassifier().fit(X, ["no", "no", "yes", "yes"] * 5)
    >>> found = fm.explain(tree, {"age": 65})
    >>> found.prediction, found.values
    ('yes', {'age': 65.0})
    """
    if not isinstance(model, Estimator) or not hasattr(model, "predict"):
        raise TypeError(
            f"explain takes one of fastmine's classifiers or regressors; got {type(model).__name__}"
        )
    if isinstance(X, Mapping) or (hasattr(X, "iloc") and X.ndim == 1):
        import pandas as pd

        X = pd.DataFrame([dict(X)])
    elif isinstance(X, list | tuple | np.ndarray) and len(X) and np.ndim(X[0]) == 0:
        X = [list(X)]
    if row is None:
        found = _explain(model, X)
        return found[0] if len(found) == 1 else found
    if not 0 <= row < len(X):
        raise DataError(f"row {row} is not among the table's {len(X):,}, which count from 0")
    with numbering_as_given(rows := np.array([row])):
        return _explain(model, take_rows(X, rows))[0]


def _explain(model: Any, X: Any) -> list[Explanation]:
    table, rules = model._encode(X), getattr(model, "rules_", None)
    X, schema = table if model.takes_encoded() else X, table.schema
    predictions = model.predict(X).tolist()
    probabilities: list[Any] = [None] * len(table)
    if hasattr(model, "predict_proba"):
        classes, shares = model.classes_.tolist(), model.predict_proba(X).tolist()
        probabilities = [dict(zip(classes, each, strict=True)) for each in shares]
    named = getattr(model, "named_estimators_", {})
    members = {name: _explain(own, X) for name, own in named.items() if isinstance(own, Estimator)}

    decoded = cache(lambda j: decode_column(schema, j, table.values[:, j]))
    all_fills, found = getattr(rules, "fills", {}), []
    for i, (columns, own) in enumerate(model.evidence(X, predictions)):
        values = {schema.names[j]: decoded(j)[i] for j in columns}
        missing = [name for name, value in values.items() if value is None or value is NEW_LEVEL]
        own["fills"] = {n: all_fills[n] for n in missing if n in all_fills and values[n] is None}
        own["members"] = {name: each[i] for name, each in members.items()}
        found.append(Explanation(predictions[i], probabilities[i], values, missing, **own))
    return found


def _spell(value: Any) -> str:
    if isinstance(value, float):
        return f"{value:.6g}"
    return "missing" if value is None else value if value is NEW_LEVEL else format_value(value)
