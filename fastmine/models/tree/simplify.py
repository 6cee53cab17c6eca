"""From a tree to a short ordered list of rules."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from fastmine._core.threads import usable_threads
from fastmine._core.tree.rule_list import ListSearch, pass_bits
from fastmine.models.tree.fitted import Tree
from fastmine.models.tree.objective import believable_rows, class_of_interest
from fastmine.models.tree.training import Training
from fastmine.parallel import on_threads
from fastmine.rules.conditions import Condition, merge

# The search holds a bit for each split and row: at most 256 MB.
MAX_LEAVES = 4096
_MAX_BITS = 2**31
# The cost that a rule and a premise must save, in alphas. A rule replaces about two leaves.
_RULE_PENALTY = 2.0
_PREMISE_PENALTY = 0.3
# For probabilities and numbers: the same in nats, and how many tests any rule may borrow.
_RULE_NATS, _PREMISE_NATS = 3.0, 2.0
_OFFERED_TESTS = 64
_MAX_SWEEPS = 4  # at one length of the list

_Draft = tuple[list[int], int]  # premises and a decision, as ListSearch has them


class _List(NamedTuple):
    loss: float  # on the training rows, plus the penalties for its rules and premises
    drafts: list[_Draft]


def shorten(
    tree: Tree, training: Training, alpha: float, max_rules: int | None
) -> tuple[list[tuple[Condition, ...]], np.ndarray]:
    """The conditions of each rule, down to the default, and the nodes that they come from."""
    kind = _ErrorList if training.objective == "errors" else _RiskList
    search = kind(tree, training, alpha, (max_rules or len(tree)) - 1)
    drafts, splits = search.best(), search.splits
    premises = [
        merge(tree.condition(splits[max(p, ~p)], left=p >= 0) for p in draft) for draft, _ in drafts
    ]
    return [*premises, ()], np.unique(splits[[max(p, ~p) for draft, _ in drafts for p in draft]])


class _Simplifier:
    """The tree's tests, the most informative first, as bits for each training row."""

    def __init__(self, tree: Tree, training: Training, alpha: float, max_drafts: int) -> None:
        (nodes, terms), n_rows = tree.router, len(training.labels)
        splits = np.flatnonzero(nodes["right"])
        self.splits = splits[np.argsort(-tree.gains(splits), kind="stable")]
        step = -(-n_rows * max(len(splits), 1) // _MAX_BITS)
        leaves = tree.find_leaves(training.table, training.n_threads)
        self._rows = rows = np.lexsort((training.labels, leaves))[::step]
        self._passed = pass_bits(
            nodes[self.splits], terms, training.table.values, rows, training.n_threads
        )
        self._sample = training.labels[rows], training.weight_of(rows) * step
        self._tree, self._training = tree, training
        self._alpha, self._max_drafts = alpha, max_drafts

    def _paths(self) -> Iterator[list[int]]:
        """The premises of each leaf."""
        right = self._tree.router.nodes["right"].tolist()
        premise = {node: i for i, node in enumerate(self.splits.tolist())}
        waiting: list[tuple[int, list[int]]] = [(0, [])]
        while waiting:
            node, path = waiting.pop()
            if right[node]:
                waiting.append((node + right[node], [*path, ~premise[node]]))
                waiting.append((node + 1, [*path, premise[node]]))
            else:
                yield path


class _ErrorList(_Simplifier):
    """Starts from the tree's own rules in a few orders, and keeps the cheapest list it reaches."""

    def best(self) -> list[_Draft]:
        leaves = self._tree.outcomes
        decisions = leaves.decisions
        drafts = list(zip(self._paths(), decisions.tolist(), strict=True))
        quality = leaves.correct / (leaves.covered + 1)
        class_size = np.bincount(decisions, leaves.covered)[decisions]
        class_rules = np.bincount(decisions)[decisions]
        orders = [
            np.lexsort((-quality, decisions, key)) for key in (class_size, -class_size, class_rules)
        ]
        orders.append(np.argsort(-quality, kind="stable"))
        distinct = dict.fromkeys(tuple(order.tolist()) for order in orders)
        starts = [[drafts[i] for i in order] for order in distinct]
        n_threads = usable_threads(self._training.n_threads, self._passed.size)
        return min(on_threads(self._shorten, starts, n_threads), key=lambda each: each.loss).drafts

    def _shorten(self, drafts: list[_Draft]) -> _List:
        drafts.pop()  # its rows fall to the default
        search, costs = ListSearch(self._passed, *self._sample), self._training.costs
        costs = 1 - np.eye(self._training.n_classes) if costs is None else costs
        for_rule, for_premise = _RULE_PENALTY * self._alpha, _PREMISE_PENALTY * self._alpha
        while True:
            shorter, savings, cost = search.sweep(drafts, costs, for_rule, for_premise)
            if len(reachable := _reachable(shorter)) < len(shorter):
                shorter = reachable
            elif shorter == drafts:
                if len(drafts) <= self._max_drafts:
                    break
                shorter = _without_weakest(drafts, savings, len(drafts) - self._max_drafts)
            drafts = shorter
        # Size breaks ties even where alpha is 0.
        return _List(cost + _penalty(drafts, for_rule + 1e-3, for_premise + 1e-6), drafts)


class _RiskList(_Simplifier):
    """A list whose risks or values fall from the first rule to the last (Wang and Rudin, 2015).

    It alternates between two steps. With the rules' estimates held fixed, a sweep changes their
    premises. Then the rules are estimated again, and sorted.
    """

    def best(self) -> list[_Draft]:
        training, paths = self._training, list(self._paths())
        amounts = None if training.amounts is None else training.amounts[self._rows]
        n_offered = min(len(self.splits), _OFFERED_TESTS)
        self._search = ListSearch(self._passed, *self._sample, amounts, n_offered)
        self._risk = class_of_interest(training)
        leaves = self._tree.router.nodes[self._tree.router.leaves]
        nat = training.nat(leaves["entropy"].sum() / leaves["weight"].sum())
        penalties = max(_RULE_NATS * nat, self._alpha), max(_PREMISE_NATS * nat, self._alpha / 4)
        drafts = [(paths[leaf], 0) for leaf in self._tree.outcomes.order[:-1].tolist()]
        while True:
            drafts, savings = self._converge(drafts, penalties)
            if len(drafts) <= self._max_drafts:
                return drafts
            drafts = _without_weakest(drafts, savings, len(drafts) - self._max_drafts)

    def _converge(
        self, drafts: list[_Draft], penalties: tuple[float, float]
    ) -> tuple[list[_Draft], list[float]]:
        """The best list that a few sweeps reach, and what each of its rules saves."""
        found = []
        for _ in range(_MAX_SWEEPS + 1):
            drafts, costs, loss = self._falling(drafts)
            found.append((loss + _penalty(drafts, *penalties), drafts, costs))
            changed = _reachable(self._search.sweep(drafts, costs, *penalties)[0])
            if changed == drafts:
                break
            drafts = changed
        _, drafts, costs = min(found, key=lambda each: each[0])
        return drafts, self._search.sweep(drafts, costs, -np.inf, penalties[1])[1]

    def _falling(self, drafts: list[_Draft]) -> tuple[list[_Draft], np.ndarray, float]:
        """Sort the rules, and drop those with too few rows or no more risk than the default.

        Returns them with their positions as decisions, the costs of those, and the loss.
        """
        training, n_sorts = self._training, 0
        least = believable_rows(len(training.labels)) * len(self._rows) / len(training.labels)
        while True:
            fired = self._search.apply(drafts)
            totals = training.totals(fired, len(drafts) + 1, self._rows)
            estimates = training.list_estimates(totals)
            risks = estimates if estimates.ndim == 1 else estimates[:, self._risk]
            sizes = np.bincount(fired, minlength=len(risks))
            order = np.argsort(-risks[:-1], kind="stable")
            faulty = np.flatnonzero((sizes[:-1] < least) | (risks[:-1] <= risks[-1]))
            if drafts and sizes[-1] < least:
                del drafts[-1]
            elif len(faulty):
                del drafts[faulty[sizes[faulty].argmin()]]
            elif (order == np.arange(len(order))).all():
                break
            elif (n_sorts := n_sorts + 1) % _MAX_SWEEPS:
                drafts = [drafts[i] for i in order]
            else:  # rules that overlap can change places for ever
                del drafts[(np.diff(risks) > 0).argmax() + 1]
        loss = training.losses(totals, estimates).sum() * len(training.labels) / len(self._rows)
        costs = estimates[None] if estimates.ndim == 1 else -np.log(estimates.T.clip(1e-12))
        drafts = [(premises, i) for i, (premises, _) in enumerate(drafts)]
        return drafts, np.ascontiguousarray(costs), loss


def _reachable(drafts: list[_Draft]) -> list[_Draft]:
    """The rules above the first that has lost all its premises, and so is the default."""
    return drafts[: next((i for i, (premises, _) in enumerate(drafts) if not premises), None)]


def _without_weakest(drafts: list[_Draft], savings: list[float], excess: int) -> list[_Draft]:
    """Drop a few rules at a time, so that the others can widen to take their rows."""
    weakest = set(np.argsort(savings, kind="stable")[: 1 + excess // 4].tolist())
    return [draft for i, draft in enumerate(drafts) if i not in weakest]


def _penalty(drafts: list[_Draft], for_rule: float, for_premise: float) -> float:
    return for_rule * len(drafts) + for_premise * sum(len(premises) for premises, _ in drafts)
