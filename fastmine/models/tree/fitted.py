"""A fitted tree or list of rules with its training counts, and its conversion to rules and text."""

from collections.abc import Callable, Iterator
from functools import cached_property
from math import inf
from typing import Any, Generic, TypeVar

import numpy as np

from fastmine._core.tree.nodes import Kind as Test
from fastmine.data.schema import Encoded, Kind, Schema
from fastmine.models.tree.outcomes import Outcomes
from fastmine.rules import text
from fastmine.rules.conditions import (
    Condition,
    Interval,
    interval_of,
    last_instant,
    levels_of,
    merge,
)
from fastmine.rules.routing import Router, compile_rules, fill_missing
from fastmine.rules.rule import Rule, format_outcome, format_rule
from fastmine.rules.ruleset import RuleSet

_Outcomes = TypeVar("_Outcomes", bound=Outcomes)


class Partition(Generic[_Outcomes]):
    """A router, with what each of its leaves predicts.

    `fills` replaces missing values in the columns that had none in training. It is NaN for the
    other columns.
    """

    def __init__(
        self, router: Router, schema: Schema, fills: np.ndarray, outcomes: _Outcomes
    ) -> None:
        self.router, self.schema, self.outcomes, self.fills = router, schema, outcomes, fills.copy()
        for j, notation in schema.notations.items():
            if notation.order:  # a median may lie between two levels
                self.fills[j] = np.floor(fills[j])

    @cached_property
    def _leaf_of_node(self) -> np.ndarray:
        return self.router.leaf_numbers

    @cached_property
    def _prediction_of_node(self) -> np.ndarray:
        return self.outcomes.predictions[self._leaf_of_node]

    def __len__(self) -> int:
        return len(self.outcomes.covered)

    @property
    def columns(self) -> list[str]:
        """The names that its tests read, found without the cost of writing out the rules."""
        nodes, terms = self.router
        tests = nodes[nodes["right"] != 0]
        oblique = tests["kind"] == Test.OBLIQUE
        sums = (terms["index"][each["first_term"] :][: each["n_terms"]] for each in tests[oblique])
        read = np.unique(np.concatenate([tests["column"][~oblique], *sums]))
        return [self.schema.names[j] for j in read.tolist()]

    def find_leaves(self, table: Encoded, n_threads: int | None) -> np.ndarray:
        """Each row's leaf, counted from 0."""
        return self._leaf_of_node[self._descend(table, n_threads)]

    def predict(self, table: Encoded, n_threads: int | None) -> np.ndarray:
        return self._prediction_of_node[self._descend(table, n_threads)]

    def _descend(self, table: Encoded, n_threads: int | None) -> np.ndarray:
        return self.router.find_leaves(fill_missing(table, self.fills), n_threads)

    def rule_set(self, rules: list[Rule]) -> RuleSet:
        schema = self.schema
        fills: dict[str, Any] = {}
        for j in np.flatnonzero(~np.isnan(self.fills)).tolist():
            fill = self.fills.item(j)
            if levels := schema.levels_of(j):
                fill = levels[int(fill)]
            elif schema.kinds[j] is Kind.DATE:
                fill = last_instant(fill).item()
            fills[schema.names[j]] = fill
        return RuleSet(rules, fills, schema)


class RuleList(Partition[_Outcomes]):
    """Overlapping rules, of which the first that holds decides. The last is a default."""

    def __init__(
        self,
        premises: list[tuple[Condition, ...]],
        schema: Schema,
        fills: np.ndarray,
        outcomes: Callable[[Router], _Outcomes],
    ) -> None:
        """`outcomes` is given the compiled rules, and tells what each predicts."""
        router = compile_rules([Rule(each, None) for each in premises], schema)
        super().__init__(router, schema, fills, outcomes(router))
        self.rules = self.rule_set([self.outcomes.rule(*each) for each in enumerate(premises)])


class Tree(Partition[_Outcomes]):
    """A fitted tree. It prints as indented text."""

    @cached_property
    def rules(self) -> RuleSet:
        """One rule for each leaf. They do not overlap."""
        paths: list[tuple[Condition, ...]] = [()]
        premises = paths[: len(self) == 1]
        for depth, condition, leaf in self._branches():
            paths[depth + 1 :] = [merge((*paths[depth], condition))]
            if leaf is not None:
                premises.append(paths[-1])
        return self.rule_set([self.outcomes.rule(leaf, premises[leaf]) for leaf in self.order])

    @property
    def order(self) -> list[int]:
        """The leaves by falling risk or value, or else by falling size."""
        return np.argsort(-self.outcomes.scores, kind="stable").tolist()

    def condition(self, index: int, left: bool) -> Condition:
        """What holds on one side of a node."""
        node, schema = self.router.nodes[index], self.schema
        kind, j, threshold = int(node["kind"]), int(node["column"]), float(node["threshold"])
        terms = self.router.terms[node["first_term"] :][: node["n_terms"]].tolist()
        # Filled columns have no missing values left to mention.
        or_missing = bool(node["missing_left"] == left and np.isnan(self.fills[j]))
        if kind == Test.CATEGORICAL:
            return levels_of(schema, j, (code for code, _ in terms), not left, or_missing)
        low, high = (-inf, threshold) if left else (threshold, inf)
        if kind == Test.OBLIQUE:
            return Interval(tuple((weight, schema.names[k]) for k, weight in terms), low, high)
        return interval_of(schema, j, low, high, or_missing)

    def gains(self, splits: np.ndarray) -> np.ndarray:
        """The entropy or squared error that each of these nodes removes from its training rows."""
        return self.router.gains(self.router.nodes["entropy"])[splits].clip(0)

    def importances(self, splits: np.ndarray | None = None) -> np.ndarray:
        """Each input's share of what all splits, or `splits`, gain in entropy or squared error."""
        nodes, terms = self.router
        splits = np.flatnonzero(nodes["right"]) if splits is None else splits
        gains, tests = self.gains(splits), nodes[splits]
        oblique = tests["kind"] == Test.OBLIQUE
        shares = np.bincount(tests["column"], gains * ~oblique, len(self.schema)).astype(float)
        for test, gain in zip(tests[oblique], gains[oblique], strict=True):
            shares[terms["index"][test["first_term"] :][: test["n_terms"]]] += (
                gain / test["n_terms"]
            )
        return self.schema.by_input(shares) / (shares.sum() or 1)

    def __str__(self) -> str:
        rule = self.outcomes.rule
        lines = [text.legend(rule(0, ())), *[format_rule(rule(0, ()), "always")] * (len(self) == 1)]
        for depth, condition, leaf in self._branches():
            outcome = "" if leaf is None else f": {format_outcome(rule(leaf, ()))}"
            lines.append(f"{'|  ' * depth}{condition}{outcome}")
        fills = self.rules.fills
        return "\n".join(lines + [text.format_fills(fills)] * bool(fills))

    __repr__ = __str__

    def _branches(self) -> Iterator[tuple[int, Condition, int | None]]:
        """In preorder, each branch's depth, its condition, and its leaf if it ends in one."""
        right = self.router.nodes["right"].tolist()
        waiting = [(0, 0, False), (0, 0, True)] if right[0] else []
        while waiting:
            depth, parent, left = waiting.pop()
            child = parent + (1 if left else right[parent])
            leaf = None if right[child] else int(self._leaf_of_node[child])
            yield depth, self.condition(parent, left), leaf
            if right[child]:
                waiting += [(depth + 1, child, False), (depth + 1, child, True)]
