"""Tests as the arrays that the compiled router follows, for trees and for lists of rules."""

from collections.abc import Sequence
from math import inf
from typing import Any, NamedTuple

import numpy as np

from fastmine._core.threads import usable_threads
from fastmine._core.tree import nodes
from fastmine.data.schema import Encoded, Schema
from fastmine.rules.conditions import Condition, Levels, Missing
from fastmine.rules.rule import Rule


class Router(NamedTuple):
    """Nodes and their terms, as described in _core/tree/nodes.pxd."""

    nodes: np.ndarray
    terms: np.ndarray

    def find_leaves(
        self, values: np.ndarray, n_threads: int | None, rows: np.ndarray | None = None
    ) -> np.ndarray:
        n_threads = usable_threads(n_threads, 20 * len(values if rows is None else rows))
        return nodes.find_leaves(self.nodes, self.terms, values, n_threads, rows)

    @property
    def leaves(self) -> np.ndarray:
        return np.flatnonzero(self.nodes["right"] == 0)

    @property
    def leaf_numbers(self) -> np.ndarray:
        """By node: for a leaf, how many leaves come before it."""
        return (self.nodes["right"] == 0).cumsum(dtype=np.int32) - 1

    @property
    def parents(self) -> np.ndarray:
        """By node of a tree, the index of its parent. The root is its own."""
        right = self.nodes["right"]
        parents, splits = np.zeros(len(right), np.int64), np.flatnonzero(right)
        parents[splits + 1] = parents[splits + right[splits]] = splits
        return parents

    def gains(self, losses: np.ndarray) -> np.ndarray:
        """By node of a tree, its loss less those of its children. A leaf's has no meaning."""
        here, right = np.arange(len(losses)), self.nodes["right"]
        return losses - losses[here + (right > 0)] - losses[here + right]


def fill_missing(table: Encoded, fills: np.ndarray) -> np.ndarray:
    """The matrix, with missing values replaced in the columns whose fill is not NaN."""
    if not table.has_missing.any() or np.isnan(fills[table.has_missing]).all():
        return table.values
    return np.where(np.isnan(table.values), fills, table.values)


def compile_rules(rules: Sequence[Rule], schema: Schema) -> Router:
    """A chain of tests for each rule that ends in a leaf. A failed test skips to the next chain.

    The leaves are in the order of the rules. One more, if there is no default, takes what is left.
    """
    compiler = _Compiler(schema)
    records: list[tuple[Any, ...]] = []
    for conditions in [rule.conditions for rule in rules] + [()] * bool(rules[-1].conditions):
        tests = [test for condition in conditions for test in compiler.tests(condition)]
        records += [(*test, len(tests) + 1 - i) for i, test in enumerate(tests)]
        records.append((*_Test(nodes.Kind.LEAF, threshold=-inf), 0))
    array = np.zeros(len(records), nodes.NODE)
    for field, values in zip((*_Test._fields, "right"), zip(*records, strict=True), strict=True):
        array[field] = np.fromiter(values, array.dtype[field])
    return Router(array, np.array(compiler.terms, nodes.TERM))


class _Test(NamedTuple):
    kind: int
    column: int = 0
    first_term: int = 0
    n_terms: int = 0
    missing_left: bool = False
    negated: bool = False
    threshold: float = inf


class _Compiler:
    def __init__(self, schema: Schema) -> None:
        self.terms: list[tuple[int, float]] = []
        self._positions = {name: j for j, name in enumerate(schema.names)}
        self._codes = {
            j: {level: code for code, level in enumerate(levels)}
            for j, levels in schema.levels.items()
        }

    def tests(self, condition: Condition) -> list[_Test]:
        """Tests that all send a row left where the condition holds."""
        kind, column, start = nodes.Kind.NUMBER, 0, len(self.terms)
        if isinstance(condition.column, str):
            column = self._positions[condition.column]
        else:
            kind = nodes.Kind.OBLIQUE
            self.terms += [(self._positions[name], weight) for weight, name in condition.column]
        if isinstance(condition, Levels):
            kind = nodes.Kind.CATEGORICAL
            self.terms += sorted((self._codes[column][level], 0) for level in condition.levels)
        test = _Test(kind, column, start, len(self.terms) - start, condition.or_missing)
        if isinstance(condition, Levels):
            # Where no test has terms, the router compares with the threshold: none may pass it.
            return [test._replace(negated=condition.negated, threshold=-inf)]
        if isinstance(condition, Missing):
            return [test._replace(negated=not condition.negated)]
        above = [test._replace(threshold=condition.low, negated=True)] * (condition.low > -inf)
        below = [test._replace(threshold=condition.high)] * (condition.high < inf)
        return above + below
