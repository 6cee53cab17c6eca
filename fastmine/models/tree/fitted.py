"""A fitted tree or list of rules with its training counts, and its conversion to rules and text."""

from collections.abc import Iterator
from functools import cached_property
from math import inf
from typing import Any

import numpy as np

from fastmine._core.tree.nodes import Kind as Test
from fastmine.data.schema import Encoded, Kind
from fastmine.limits import require_memory
from fastmine.models.base import decide
from fastmine.models.tree.training import Training
from fastmine.rules import text
from fastmine.rules.conditions import (
    Condition,
    Interval,
    interval_of,
    last_instant,
    levels_of,
    merge,
)
from fastmine.rules.routing import Router, fill_missing
from fastmine.rules.rule import Rule, format_outcome, format_rule
from fastmine.rules.ruleset import RuleSet


class Partition:
    """A router, with the class frequencies of the training rows in each of its leaves.

    `fills` replaces missing values in the columns that had none in training. It is NaN for the
    other columns.
    """

    def __init__(
        self, router: Router, training: Training, classes: np.ndarray, fills: np.ndarray
    ) -> None:
        self.router, self.classes, self.fills = router, classes, fills.copy()
        self.schema = training.table.schema
        for j, notation in self.schema.notations.items():
            if notation.order:  # a median may lie between two levels
                self.fills[j] = np.floor(fills[j])
        counts, weights = self._count(training, router.nodes[router.leaves])
        self.covered = counts.sum(axis=1)
        self.probabilities = weights / weights.sum(axis=1, keepdims=True)
        self.decisions = decide(self.probabilities, training.costs)
        self.correct = counts[np.arange(len(counts)), self.decisions]

    @cached_property
    def labels(self) -> np.ndarray:
        return self.classes[self.decisions]

    @cached_property
    def _leaf_of_node(self) -> np.ndarray:
        return (self.router.nodes["right"] == 0).cumsum(dtype=np.int32) - 1

    @cached_property
    def _label_of_node(self) -> np.ndarray:
        return self.labels[self._leaf_of_node]

    def _count(self, training: Training, leaves: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The training rows of each leaf and class, and their weight."""
        shape = (len(leaves), training.n_classes)
        require_memory(
            24 * shape[0] * shape[1],
            f"a tree of {shape[0]:,} leaves for {shape[1]:,} classes",
            "set max_leaf_nodes",
        )
        plain = training.weights is None and training.costs is None
        if plain and leaves["weight"].all() and not leaves["cost"].any():
            counts = np.zeros(shape, dtype=np.intp)  # pure leaves, which the grower has counted
            counts[np.arange(len(leaves)), leaves["label"]] = leaves["weight"]
            return counts, counts
        reached = self.router.find_leaves(training.table.values, training.n_threads)
        cells = np.multiply(self._leaf_of_node[reached], shape[1], dtype=np.intp)
        cells += training.labels
        counts = np.bincount(cells, minlength=shape[0] * shape[1]).reshape(shape)
        if training.weights is None:
            return counts, counts
        return counts, np.bincount(cells, training.weights, counts.size).reshape(shape)

    def __len__(self) -> int:
        return len(self.covered)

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
        return self._label_of_node[self._descend(table, n_threads)]

    def _descend(self, table: Encoded, n_threads: int | None) -> np.ndarray:
        return self.router.find_leaves(fill_missing(table, self.fills), n_threads)

    def rule(self, leaf: int, conditions: tuple[Condition, ...]) -> Rule:
        label = self.labels[leaf, ...].item()
        return Rule(conditions, label, int(self.covered[leaf]), int(self.correct[leaf]))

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


class Tree(Partition):
    """A fitted tree. It prints as indented text."""

    @cached_property
    def rules(self) -> RuleSet:
        """One rule for each leaf, the largest first. They do not overlap."""
        paths: list[tuple[Condition, ...]] = [()]
        rules = [self.rule(0, ())] if len(self) == 1 else []
        for depth, condition, leaf in self._branches():
            paths[depth + 1 :] = [merge((*paths[depth], condition))]
            if leaf is not None:
                rules.append(self.rule(leaf, paths[-1]))
        return self.rule_set(sorted(rules, key=lambda rule: -rule.covered))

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

    def importances(self, splits: np.ndarray | None = None) -> np.ndarray:
        """Each input's share of the information that all splits, or `splits`, gain."""
        nodes, terms = self.router
        splits = np.flatnonzero(nodes["right"]) if splits is None else splits
        entropy, tests = nodes["entropy"], nodes[splits]
        gains = (entropy[splits] - entropy[splits + 1] - entropy[splits + tests["right"]]).clip(0)
        oblique = tests["kind"] == Test.OBLIQUE
        shares = np.bincount(tests["column"], gains * ~oblique, len(self.schema)).astype(float)
        for test, gain in zip(tests[oblique], gains[oblique], strict=True):
            shares[terms["index"][test["first_term"] :][: test["n_terms"]]] += (
                gain / test["n_terms"]
            )
        return self.schema.by_input(shares) / (shares.sum() or 1)

    def __str__(self) -> str:
        lines = [text.LEGEND, *[format_rule(self.rule(0, ()), "always")] * (len(self) == 1)]
        for depth, condition, leaf in self._branches():
            outcome = "" if leaf is None else f": {format_outcome(self.rule(leaf, ()))}"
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
