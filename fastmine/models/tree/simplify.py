"""From a tree to a short ordered list of rules."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from fastmine._core.threads import usable_threads
from fastmine._core.tree.rule_list import ListSearch, pass_bits
from fastmine.models.tree.fitted import Partition, Tree
from fastmine.models.tree.training import Training
from fastmine.parallel import on_threads
from fastmine.rules.conditions import merge
from fastmine.rules.routing import compile_rules
from fastmine.rules.rule import Rule

# The search holds a bit for each split and row: at most 256 MB.
MAX_LEAVES = 4096
_MAX_BITS = 2**31
# The cost that a rule and a premise must save, in alphas. A rule replaces about two leaves.
_RULE_PENALTY = 2.0
_PREMISE_PENALTY = 0.3

_Draft = tuple[list[int], int]  # premises, as ListSearch has them, and a class


class _List(NamedTuple):
    loss: float  # the cost of its errors, plus the penalties for its rules and premises
    drafts: list[_Draft]


class RuleList(Partition):
    """Overlapping rules, of which the first that holds decides. The last is a default."""

    def __init__(self, tree: Tree, training: Training, alpha: float, max_rules: int | None) -> None:
        splits = np.flatnonzero(tree.router.nodes["right"])
        drafts = _Simplifier(tree, splits, training, alpha, max_rules).best()
        premises = [
            merge(tree.condition(splits[max(p, ~p)], left=p >= 0) for p in draft)
            for draft, _ in drafts
        ] + [()]
        router = compile_rules([Rule(each, None) for each in premises], tree.schema)
        super().__init__(router, training, tree.classes, tree.fills)
        self.rules = self.rule_set([self.rule(i, each) for i, each in enumerate(premises)])
        self.splits = splits[sorted({max(p, ~p) for draft, _ in drafts for p in draft})]


class _Simplifier:
    """Starts from the tree's own rules in a few orders, and keeps the cheapest list it reaches."""

    def __init__(
        self,
        tree: Tree,
        splits: np.ndarray,
        training: Training,
        alpha: float,
        max_rules: int | None,
    ) -> None:
        n_rows = len(training.labels)
        step = -(-n_rows * max(len(splits), 1) // _MAX_BITS)
        leaves = tree.find_leaves(training.table, training.n_threads)
        rows = np.lexsort((training.labels, leaves))[::step]
        nodes, terms = tree.router
        passed = pass_bits(nodes[splits], terms, training.table.values, rows, training.n_threads)
        labels, weights = training.labels[rows], training.weight_of(rows) * step
        self._rows = passed, labels, training.n_classes, weights, training.costs
        self._n_threads = usable_threads(training.n_threads, passed.size)
        self._tree, self._splits = tree, splits
        self._rule_penalty, self._premise_penalty = _RULE_PENALTY * alpha, _PREMISE_PENALTY * alpha
        self._max_drafts = (max_rules or len(tree)) - 1

    def best(self) -> list[_Draft]:
        tree, drafts = self._tree, list(self._paths())
        quality = tree.correct / (tree.covered + 1)
        class_size = np.bincount(tree.decisions, tree.covered)[tree.decisions]
        class_rules = np.bincount(tree.decisions)[tree.decisions]
        orders = [
            np.lexsort((-quality, tree.decisions, key))
            for key in (class_size, -class_size, class_rules)
        ]
        orders.append(np.argsort(-quality, kind="stable"))
        distinct = dict.fromkeys(tuple(order.tolist()) for order in orders)
        starts = [[drafts[i] for i in order] for order in distinct]
        return min(on_threads(self._shorten, starts, self._n_threads)).drafts

    def _paths(self) -> Iterator[_Draft]:
        right = self._tree.router.nodes["right"].tolist()
        premise = {node: i for i, node in enumerate(self._splits.tolist())}
        decisions = iter(self._tree.decisions.tolist())
        waiting: list[tuple[int, list[int]]] = [(0, [])]
        while waiting:
            node, path = waiting.pop()
            if right[node]:
                waiting.append((node + right[node], [*path, ~premise[node]]))
                waiting.append((node + 1, [*path, premise[node]]))
            else:
                yield path, next(decisions)

    def _shorten(self, drafts: list[_Draft]) -> _List:
        drafts.pop()  # its rows fall to the default
        search = ListSearch(*self._rows)
        while True:
            shorter, savings, cost = search.sweep(drafts, self._rule_penalty, self._premise_penalty)
            bare = [i for i, (premises, _) in enumerate(shorter) if not premises]
            if bare:
                shorter = shorter[: bare[0]]
            elif shorter == drafts:
                excess = len(drafts) - self._max_drafts
                if excess <= 0:
                    break
                # A few at a time, so that the others can widen to take their rows.
                weakest = set(np.argsort(savings, kind="stable")[: 1 + excess // 4].tolist())
                shorter = [draft for i, draft in enumerate(drafts) if i not in weakest]
            drafts = shorter
        # Size breaks ties even where alpha is 0.
        n_premises = sum(len(premises) for premises, _ in drafts)
        loss = (self._rule_penalty + 1e-3) * len(drafts) + (
            self._premise_penalty + 1e-6
        ) * n_premises
        return _List(cost + loss, drafts)
