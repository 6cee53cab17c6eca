"""Why a model decides as it does about a row."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import cache
from typing import Any

import numpy as np

from fastmine.data.restoring import NEW_LEVEL, decode_column
from fastmine.data.schema import Encoded, Kind
from fastmine.data.tables import take_rows
from fastmine.data.wording import listed
from fastmine.errors import DataError, numbering_as_given
from fastmine.evaluation.contributions import attribute
from fastmine.evaluation.display import aligned
from fastmine.models.base import Estimator
from fastmine.models.common.probing import Probe
from fastmine.models.common.sampled_shap import sampling_work
from fastmine.project.jsonable import as_jsonable
from fastmine.rules.rule import Rule, format_rule
from fastmine.rules.tokens import format_value

_MAX_SHOWN = 12  # classes, columns or members
_MAX_REASONS = 5
_MAX_WORK = 3e9  # of sampling the contributions of all rows, as `prediction_work` counts it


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
    reasons : list of dict
        The five strongest contributions to the prediction or its class, each with its `column`,
        `value` and `contribution`. There are none if sampling them would take seconds.
    total : dict or None
        What they are parts of: the `scale`, the `base`, the `rest` of the columns and the `sum`.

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
    reasons: list[dict[str, Any]] = field(default_factory=list)
    total: dict[str, Any] | None = None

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
        is_telling = self.rule or self.units or not (self.cases or self.members or self.reasons)
        if self.values and is_telling:
            pairs = [
                f"{format_value(name)} = {_spell(value)}" for name, value in self.values.items()
            ]
            lines.append(f"Values         {listed(pairs, _MAX_SHOWN, str)}")
        if self.missing:
            taken = {name: f" (taken as {_spell(fill)})" for name, fill in self.fills.items()}
            names = [format_value(name) + taken.get(name, "") for name in self.missing]
            lines.append(f"No evidence    {listed(names, _MAX_SHOWN, str)}")
        if self.reasons and self.total:
            lines += ["", *self._account(self.total)]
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

    def _account(self, total: dict[str, Any]) -> list[str]:
        """The way from the base to the model's answer."""
        subject = total["scale"] + f" of {_spell(self.prediction)}" * bool(self.probabilities)
        steps = [
            (each["contribution"], f"{format_value(each['column'])} = {_spell(each['value'])}")
            for each in self.reasons
        ]
        steps += [(total["rest"], "the other columns")] * bool(total["rest"])
        # All get the decimals that give the strongest three digits, so that they can be added up.
        decimals = max(2 - int(np.floor(np.log10(abs(steps[0][0])))), 0)
        style = f",.{decimals}f" if decimals < 7 and abs(steps[0][0]) < 1e15 else ".3g"
        cells = [
            (f"{total['base']:{style}}", "base"),
            *((f"{step:+{style}}", text) for step, text in steps),
            (f"{total['sum']:{style}}", "this row"),
        ]
        width = max(len(number) for number, _ in cells)
        lines = [f"  {number:>{width}}  {text}" for number, text in cells]
        return [f"Contributions to the {subject}", *lines]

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


def _explain(model: Any, X: Any, with_reasons: bool = True) -> list[Explanation]:
    table, rules = model._encode(X), getattr(model, "rules_", None)
    X, schema = table if model.takes_encoded() else X, table.schema
    predictions = model.predict(X).tolist()
    probabilities: list[Any] = [None] * len(table)
    if hasattr(model, "predict_proba"):
        classes, shares = model.classes_.tolist(), model.predict_proba(X).tolist()
        probabilities = [dict(zip(classes, each, strict=True)) for each in shares]
    named = getattr(model, "named_estimators_", {})
    members = {
        name: _explain(own, X, False) for name, own in named.items() if isinstance(own, Estimator)
    }

    decoded = cache(lambda j: decode_column(schema, j, table.values[:, j]))
    accounts = _accounts(model, table, predictions) if with_reasons else {}
    all_fills, found = getattr(rules, "fills", {}), []
    for i, (columns, own) in enumerate(model.evidence(X, predictions)):
        values = {schema.names[j]: decoded(j)[i] for j in columns}
        missing = [name for name, value in values.items() if value is None or value is NEW_LEVEL]
        own["fills"] = {n: all_fills[n] for n in missing if n in all_fills and values[n] is None}
        own["members"] = {name: each[i] for name, each in members.items()}
        own |= accounts.get(i, {})
        found.append(Explanation(predictions[i], probabilities[i], values, missing, **own))
    return found


def _accounts(model: Any, table: Encoded, predictions: list[Any]) -> dict[int, dict[str, Any]]:
    """By row: its `reasons` and their `total`."""
    if not model.has_exact_contributions() and (
        not model.takes_encoded() or len(table) * sampling_work(Probe(model, table)) > _MAX_WORK
    ):
        return {}
    classes = None
    if hasattr(model, "classes_"):
        places = {label: i for i, label in enumerate(model.classes_.tolist())}
        classes = np.array([places[label] for label in predictions], np.intp)
    values, bases, scale = attribute(model, table, classes)
    schema, accounts = table.schema, {}
    decoded = cache(lambda j: _input_values(table, j))
    for i, (own, base) in enumerate(zip(values, bases.tolist(), strict=True)):
        order = np.argsort(-abs(own), kind="stable")[: np.count_nonzero(own)]
        reasons = [
            {"column": schema.names[j], "value": decoded(j)[i], "contribution": own.item(j)}
            for j in order[:_MAX_REASONS].tolist()
        ]
        rest, whole = own[order[_MAX_REASONS:]].sum().item(), base + own.sum().item()
        total = {"scale": scale, "base": base, "rest": rest, "sum": whole}
        accounts[i] = {"reasons": reasons, "total": total}
    return accounts


def _input_values(table: Encoded, j: int) -> list[Any]:
    """By row. Of a date that is read only for its cycles, those are all that is left."""
    schema = table.schema
    if schema.kinds[j] is not Kind.IGNORED:
        return decode_column(schema, j, table.values[:, j])
    cycles = (k for k, cycle in schema.cycles.items() if cycle.source == j)
    parts = (decode_column(schema, k, table.values[:, k]) for k in cycles)
    return [None if None in row else " ".join(map(_spell, row)) for row in zip(*parts, strict=True)]


def _spell(value: Any) -> str:
    if isinstance(value, float):
        return f"{value:.6g}"
    return "missing" if value is None else value if value is NEW_LEVEL else format_value(value)
