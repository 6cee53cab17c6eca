"""Why a model decides as it does about a row."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from fastmine.data.schema import Encoded, Kind, Schema, listed
from fastmine.data.tables import take_rows
from fastmine.errors import DataError
from fastmine.evaluation.display import aligned
from fastmine.models.base import Estimator
from fastmine.project.records import plain
from fastmine.rules.conditions import last_instant, names_in
from fastmine.rules.fuzzy import FuzzyRuleSet
from fastmine.rules.rule import Rule
from fastmine.rules.ruleset import RuleSet
from fastmine.rules.text import format_rule, format_value

_MAX_UNITS = 3
_MAX_CASES = 7
_MAX_SHOWN = 12  # classes, columns or members


@dataclass(frozen=True, repr=False)
class Explanation:
    prediction: Any
    probabilities: dict[Any, float] | None
    values: dict[str, Any]  # of the row, in the columns that the evidence rests on
    missing: list[str]  # those of them that have no value, or a level that training never saw
    rule: Rule | None = None  # the crisp one that fired
    units: list[tuple[Rule, float]] = field(default_factory=list)  # fuzzy rules, with their terms
    cases: list[dict[str, Any]] = field(
        default_factory=list
    )  # "row", "distance", "outcome", "values"
    members: dict[str, "Explanation"] = field(default_factory=dict)
    agreement: float | None = None  # of a committee's members
    fills: dict[str, Any] = field(default_factory=dict)  # what the rule took for missing values

    def to_dict(self) -> dict[str, Any]:
        """For JSON."""
        own = {
            "rule": self.rule and str(self.rule),
            "units": [{"rule": str(rule), "term": term} for rule, term in self.units],
            "members": {name: each.to_dict() for name, each in self.members.items()},
        }
        return plain(vars(self) | own)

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
            taken = (
                f" (taken as {_spell(self.fills[n])})" if n in self.fills else ""
                for n in self.missing
            )
            names = [
                format_value(name) + fill for name, fill in zip(self.missing, taken, strict=True)
            ]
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
    """The evidence for one row: the `row`-th of a table, or a dict, a series or a list of values.

    A table of several rows without a `row` gives a list of explanations.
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
    if row is not None and not 0 <= row < len(X):
        raise DataError(f"row {row} is not among the table's {len(X):,}, which count from 0")
    rows = range(len(X)) if row is None else [row]
    found = [_explain(model, take_rows(X, np.array([i]))) for i in rows]
    return found[0] if len(found) == 1 else found


def _explain(model: Any, X: Any) -> Explanation:
    table = model._encode(X)
    X, schema = table if model.takes_encoded() else X, table.schema
    probabilities = None
    if hasattr(model, "predict_proba"):
        probabilities = dict(
            zip(model.classes_.tolist(), model.predict_proba(X)[0].tolist(), strict=True)
        )
    prediction = model.predict(X).tolist()[0]
    columns, evidence = _evidence(model, X, table, prediction)
    values = {schema.names[j]: _decode(schema, j, table.values[0, j]) for j in columns}
    missing = [name for name, value in values.items() if value is None or value is _NEW]
    fills = getattr(getattr(model, "rules_", None), "fills", {})
    fills = {name: fills[name] for name in missing if name in fills and values[name] is None}
    return Explanation(prediction, probabilities, values, missing, fills=fills, **evidence)


def _evidence(
    model: Any, X: Any, table: Encoded, prediction: Any
) -> tuple[list[int], dict[str, Any]]:
    """The columns that count for the row, the strongest first, and the other fields."""
    schema, rules = table.schema, getattr(model, "rules_", None)
    used = np.flatnonzero(~schema.mask(Kind.IGNORED)).tolist()
    if isinstance(rules, RuleSet):
        (fired,) = rules.apply(table)
        # In a list, a rule also rests on the failure of those before it.
        tried = rules[fired::-1] if not rules[-1].conditions else [rules[fired]]
        names = dict.fromkeys(
            n for rule in tried for each in rule.conditions for n in names_in(each)
        )
        return [schema.names.index(name) for name in names], {"rule": rules[fired]}
    if isinstance(rules, FuzzyRuleSet):
        terms = rules.terms(table)[0]
        own = [i for i, rule in enumerate(rules) if rule.conditions or rules.usual]
        if not rules.usual:  # the other classes' networks speak of those
            own = [i for i in own if rules[i].label in (prediction, None)]
        units = [
            (rules[i], terms.item(i))
            for i in sorted(own, key=lambda i: -abs(terms[i]))[:_MAX_UNITS]
        ]
        shown = [getattr(each, "column", None) for rule, _ in units for each in rule.conditions[:3]]
        first = [schema.names.index(name) for name in shown if name is not None]
        return list(dict.fromkeys(first + used)), {"units": units}
    if hasattr(model, "kneighbors"):
        (distances,), (rows,) = model.kneighbors(table, min(model.n_neighbors_, _MAX_CASES))
        outcomes = model.target_.y[rows]
        outcomes = model.classes_[outcomes] if hasattr(model, "classes_") else outcomes
        known, weights = model.cases(rows), model.feature_weights_
        order = sorted(np.flatnonzero(weights).tolist(), key=lambda j: -weights[j])
        cases = [
            {"row": row, "distance": distances.item(i), "outcome": outcomes.tolist()[i]}
            | {
                "values": {
                    schema.names[j]: _decode(schema, j, known[j][i]) for j in order if j in known
                }
            }
            for i, row in enumerate(rows.tolist())
        ]
        return order, {"cases": cases}
    evidence: dict[str, Any] = {}
    if hasattr(model, "agreement"):
        evidence["agreement"] = model.agreement(X).item()
    named = getattr(model, "named_estimators_", {})
    return used, evidence | {
        "members": {n: _explain(m, X) for n, m in named.items() if isinstance(m, Estimator)}
    }


_NEW = "(a new level)"


def _decode(schema: Schema, j: int, value: float) -> Any:
    if np.isnan(value):
        return None
    if schema.kinds[j] is Kind.SYMBOL:
        return schema.levels[j][int(value)] if value >= 0 else _NEW
    return last_instant(value).item() if schema.kinds[j] is Kind.DATE else float(value)


def _spell(value: Any) -> str:
    if isinstance(value, float):
        return f"{value:.6g}"
    return "missing" if value is None else value if value is _NEW else format_value(value)
