"""Binds the user's prior rules to the training table, and draws synthetic rows from them."""

import warnings
from dataclasses import replace
from math import inf, nextafter
from typing import Any

import numpy as np

from fastmine.data.columns import is_number, match
from fastmine.data.preprocessing.coder import CodedRows, Coder
from fastmine.data.preprocessing.target_encoding import TargetEncoding
from fastmine.data.schema import Encoded, Kind, Schema
from fastmine.data.wording import listed
from fastmine.errors import DataError, DataWarning
from fastmine.rules.conditions import Condition, Interval, Levels, Missing, interval_of, names_in
from fastmine.rules.routing import compile_rules
from fastmine.rules.rule import Rule
from fastmine.rules.ruleset import RuleSet

_SYNTHETIC_ROWS = 20  # for each rule, which thus weighs as much as so many real rows
_POOL_ROWS = 4000


def bind(prior: Any, schema: Schema, classes: np.ndarray) -> list[Rule]:
    """The rules with the table's own names and levels, and with indices of classes as labels."""
    if prior is None:
        return []
    if not isinstance(prior, str | RuleSet):
        raise ValueError(f"prior_rules must be crisp rules as text or a RuleSet; got {type(prior)}")
    rules = RuleSet.parse(prior) if isinstance(prior, str) else prior
    bound = []
    codes = match([rule.prediction for rule in rules], classes.tolist())
    for rule, code in zip(rules, codes, strict=True):
        if code is None:
            raise DataError(
                f"prior_rules names the class {rule.prediction!r}, but the classes are "
                f"{listed(classes.tolist())}"
            )
        conditions = tuple(_bind(each, schema) for each in rule.conditions)
        bound.append(Rule(conditions, code, risk=rule.risk))
    return bound


def holds(rule: Rule, table: Encoded) -> np.ndarray:
    router = compile_rules([rule], table.schema)
    return router.find_leaves(table.values, 1) == router.leaves[0]


def synthesize(
    rules: list[Rule],
    table: Encoded,
    encoding: TargetEncoding,
    coder: Coder,
    generator: np.random.Generator,
) -> tuple[CodedRows, np.ndarray]:
    """Synthetic rows that the rules cover, and the labels that the rules give them.

    They are training rows with noise added. Columns that no rule mentions are missing.
    """
    schema = table.schema
    names = {name for rule in rules for each in rule.conditions for name in names_in(each)}
    mentioned = np.array([name in names for name in schema.names])
    values = table.values[generator.integers(len(table), size=_POOL_ROWS)].astype(np.float64)
    numbers = encoding.sources[coder.numbers]
    jittered = np.flatnonzero(mentioned[numbers] & ~encoding.is_score[coder.numbers])
    values[:, coder.numbers[jittered]] += (
        generator.normal(0, 0.5, (_POOL_ROWS, len(jittered))) / coder.factor[jittered]
    )
    for j in np.flatnonzero(mentioned & schema.mask(Kind.CATEGORICAL)):
        swapped = generator.random(_POOL_ROWS) < 0.3
        values[swapped, j] = generator.permutation(values[:, j])[swapped]

    router = compile_rules(rules, schema)
    fired = router.leaves.searchsorted(router.find_leaves(values, 1))
    chosen = np.flatnonzero(fired < len(rules))[: _SYNTHETIC_ROWS * len(rules)]
    inputs = coder.code(encoding.transform(replace(table, values=values[chosen])), 1, np.nan)
    inputs.numbers[:, ~mentioned[numbers]] = np.nan
    inputs.slots[:, ~mentioned[coder.categoricals]] = len(coder.shares)
    return inputs, np.array([rule.label for rule in rules], dtype=np.int32)[fired[chosen]]


def _bind(condition: Condition, schema: Schema) -> Condition:
    wanted, positions = names_in(condition), []
    for name, j in zip(wanted, match(wanted, schema.names), strict=True):
        if j is None or schema.kinds[j] is Kind.IGNORED:
            raise DataError(
                f"prior_rules names {name!r}, which is not a column that is learnt from"
            )
        positions.append(j)
    names, kinds = [schema.names[j] for j in positions], {schema.kinds[j] for j in positions}
    if isinstance(condition, Missing):
        return replace(condition, column=names[0])
    if schema.notation(positions[0]).order and (isinstance(condition, Levels) or condition.order):
        return _bind_ranks(condition, schema, positions[0])
    if isinstance(condition, Levels) and kinds == {Kind.CATEGORICAL}:
        known = schema.levels[positions[0]]
        found = match(condition.levels, known)
        if None in found:
            unknown = [each for each, k in zip(condition.levels, found, strict=True) if k is None]
            message = f"prior_rules names {listed(unknown)}, which column {names[0]!r} never holds"
            warnings.warn(message, DataWarning, stacklevel=2)
        levels = tuple(dict.fromkeys(known[k] for k in found if k is not None))
        return replace(condition, column=names[0], levels=levels)
    if isinstance(condition, Levels):
        value: Any
        value, *others = condition.levels or ("",)
        if kinds == {Kind.NUMBER} and is_number(value) and not others and not condition.negated:
            return Interval(names[0], nextafter(value, -inf), value, condition.or_missing)
    elif kinds == {Kind.DATE if condition.dates else Kind.NUMBER} and not condition.order:
        if isinstance(condition.column, str):
            return replace(condition, column=names[0])
        weights = [weight for weight, _ in condition.column]
        return replace(condition, column=tuple(zip(weights, names, strict=True)))
    raise DataError(f"prior_rules has '{condition}', which does not suit a column of {min(kinds)}s")


def _bind_ranks(condition: Interval | Levels, schema: Schema, j: int) -> Condition:
    """A condition on an ordered categorical, as a range in the table's own order."""
    order = schema.notation(j).order
    if isinstance(condition, Levels):
        named, negated = condition.levels, condition.negated
    else:
        ranks = enumerate(condition.order)
        named, negated = tuple(x for k, x in ranks if condition.low < k <= condition.high), False
    chosen = set(match(named, order))
    passing = [k for k in range(len(order)) if (k in chosen) != negated]
    if not passing or passing[-1] - passing[0] >= len(passing):
        raise DataError(
            f"prior_rules has '{condition}', but column {schema.names[j]!r} is ordered: "
            "name adjacent levels, in a rule for each range"
        )
    low = passing[0] - 1 if passing[0] else -inf
    high = passing[-1] if passing[-1] < len(order) - 1 else inf
    return interval_of(schema, j, low, high, condition.or_missing)
