"""From a tree to a short ordered list of rules."""

from collections.abc import Iterator
from operator import attrgetter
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
_MAX_LEAVES = 4096
_MAX_BITS = 2**31
# For errors: the cost that a rule must save, in alphas, since it replaces about two leaves.
_RULE_ALPHAS = 2.0
_PREMISE_ALPHAS = 0.3
# For probabilities and numbers a rule must save an alpha and this many nats, and a premise a third
# of that. Each further level or column in its test counts as half a premise.
_RULE_NATS = 3.0
_PREMISE_SHARE, _SIZE_OF_TERM = 1 / 3, 0.5
_OFFERED_TESTS = 64  # the tree's most informative, which any rule may take
_LEAVES_FOR_RULE = 4
_MAX_SEARCHED_ROWS = 50_000
_MAX_SWEEPS = 4  # at one length of the list

_Draft = tuple[list[int], int]  # premises and a decision, as ListSearch has them


class _List(NamedTuple):
    loss: float  # on the training rows, plus the penalties for its rules and premises
    drafts: list[_Draft]
    costs: np.ndarray  # of the decisions, as a sweep takes them


def most_leaves(objective: str, max_rules: int | None) -> int:
    """The size of the largest tree that a list is made from."""
    if objective == "errors" or max_rules is None:
        return _MAX_LEAVES
    return min(max(_LEAVES_FOR_RULE * max_rules, _OFFERED_TESTS), _MAX_LEAVES)


def shorten(
    tree: Tree, training: Training, alpha: float, max_rules: int | None
) -> tuple[list[tuple[Condition, ...]], np.ndarray]:
    """The conditions of each rule, down to the default, and the nodes that they come from."""
    kind = _ErrorList if training.objective == "errors" else _FallingList
    search = kind(tree, training, alpha, (max_rules or len(tree)) - 1)
    drafts, splits = search.best().drafts, search.splits
    premises = [
        merge(tree.condition(splits[max(p, ~p)], left=p >= 0) for p in draft) for draft, _ in drafts
    ]
    return [*premises, ()], np.unique(splits[[max(p, ~p) for draft, _ in drafts for p in draft]])


class _Simplifier:
    """The tree's tests, the most informative first, as bits for a sample of the training rows."""

    def __init__(self, tree: Tree, training: Training, alpha: float, max_drafts: int) -> None:
        self._tree, self._alpha, self._max_drafts = tree, alpha, max_drafts
        nodes, terms = tree.router
        splits = np.flatnonzero(nodes["right"])
        self.splits = splits[np.argsort(-tree.gains(splits), kind="stable")]
        n_rows = _MAX_BITS // max(len(splits), 1)
        if training.objective != "errors":
            n_rows = min(n_rows, _MAX_SEARCHED_ROWS)
        rows, self._copies = _sample(training, training.leaves_in(tree.router), n_rows)
        values, amounts = training.table.values, training.amounts
        self._passed = pass_bits(nodes[self.splits], terms, values, rows, training.n_threads)
        self._training = training
        self._sample = training._replace(
            labels=training.labels[rows],
            weights=training.weight_of(rows) * self._copies,
            amounts=None if amounts is None else amounts[rows],
        )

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

    def best(self) -> _List:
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
        if self._training.costs is not None:  # the costly class must come first
            others = decisions != class_of_interest(self._training)
            orders = [order[others[order].argsort(kind="stable")] for order in orders]
        distinct = dict.fromkeys(tuple(order.tolist()) for order in orders)
        starts = [[drafts[i] for i in order] for order in distinct]
        n_threads = usable_threads(self._training.n_threads, self._passed.size)
        return min(on_threads(self._shorten, starts, n_threads), key=attrgetter("loss", "drafts"))

    def _shorten(self, drafts: list[_Draft]) -> _List:
        drafts.pop()  # its rows fall to the default
        sample = self._sample
        search = ListSearch(self._passed, sample.labels, sample.weight_of())
        costs = 1 - np.eye(sample.n_classes) if sample.costs is None else sample.costs
        for_rule, for_premise = _RULE_ALPHAS * self._alpha, _PREMISE_ALPHAS * self._alpha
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
        n_premises = sum(len(premises) for premises, _ in drafts)
        penalty = (for_rule + 1e-3) * len(drafts) + (for_premise + 1e-6) * n_premises
        return _List(cost + penalty, drafts, costs)


class _FallingList(_Simplifier):
    """A list whose risks or values fall from the first rule to the last (Wang and Rudin, 2015).

    It alternates between two steps. With the rules' estimates held fixed, a sweep changes their
    premises. Then the rules are estimated again, and sorted.
    """

    def __init__(self, tree: Tree, training: Training, alpha: float, max_drafts: int) -> None:
        super().__init__(tree, training, alpha, max_drafts)
        nodes, sample = tree.router.nodes, self._sample
        self._sizes = 1 + _SIZE_OF_TERM * (nodes["n_terms"][self.splits] - 1).clip(0)
        n_offered = min(len(self.splits), _OFFERED_TESTS)
        self._search = ListSearch(
            self._passed, sample.labels, sample.weight_of(), sample.amounts, n_offered, self._sizes
        )
        self._interest, leaves = class_of_interest(training), nodes[tree.router.leaves]
        nat = training.nat(leaves["entropy"].sum() / leaves["weight"].sum())
        self._for_rule = max(_RULE_NATS * nat, alpha)
        self._for_premise = _PREMISE_SHARE * self._for_rule

    def best(self) -> _List:
        paths = list(self._paths())
        found = self._converge([(paths[i], 0) for i in self._tree.order[:-1]])
        while (excess := len(found.drafts) - self._max_drafts) > 0:
            _, savings, _ = self._search.sweep(*found[1:], -np.inf, self._for_premise)
            found = self._converge(_without_weakest(found.drafts, savings, excess))
        return found

    def _converge(self, drafts: list[_Draft]) -> _List:
        """The best list that a few sweeps reach."""
        found = [self._sorted(drafts)]
        for _ in range(_MAX_SWEEPS):
            drafts, _, _ = self._search.sweep(*found[-1][1:], self._for_rule, self._for_premise)
            if drafts == found[-1].drafts:
                break
            found.append(self._sorted(_reachable(drafts)))
        return min(found, key=attrgetter("loss"))

    def _sorted(self, drafts: list[_Draft]) -> _List:
        """Sort the rules, and drop those with too few rows or less risk than the default."""
        sample, least, n_sorts = self._sample, believable_rows(len(self._training.labels)), 0
        while True:
            fired = self._search.apply(drafts)
            totals = sample.totals(fired, len(drafts) + 1)
            lengths = [sum(self._sizes.item(max(p, ~p)) for p in own) for own, _ in drafts]
            estimates = sample.list_estimates(totals, np.array([*lengths, 0]))
            risks = estimates if estimates.ndim == 1 else estimates[:, self._interest]
            if sample.n_classes > 2:  # below the base rate, rules tell the other classes apart
                risks = risks.clip(totals[:, self._interest].sum() / totals.sum())
            n_rows = np.bincount(fired, self._copies, len(risks))
            faulty = np.flatnonzero((n_rows[:-1] < least) | (risks[:-1] < risks[-1]))
            rising = np.flatnonzero(np.diff(risks) > 0)
            if drafts and n_rows[-1] < least:
                del drafts[-1]
            elif len(faulty):
                del drafts[faulty[n_rows[faulty].argmin()]]
            elif not len(rising):
                break
            elif (n_sorts := n_sorts + 1) % _MAX_SWEEPS:
                drafts = [drafts[i] for i in np.argsort(-risks[:-1], kind="stable")]
            else:  # rules that overlap can change places for ever
                del drafts[rising[0] + 1]
        penalty = self._for_rule * len(drafts) + self._for_premise * sum(lengths)
        return _List(
            sample.losses(totals, estimates).sum() + penalty,
            [(premises, i) for i, (premises, _) in enumerate(drafts)],
            np.ascontiguousarray(sample.costs_of(estimates)),
        )


def _sample(training: Training, leaves: np.ndarray, n_rows: int) -> tuple[np.ndarray, np.ndarray]:
    """At most about `n_rows` rows in order of their leaves, and how many each stands for.

    Only the common classes are thinned out.
    """
    labels = training.labels
    sizes = np.bincount(labels)
    steps = -(-sizes * len(sizes) // n_rows) if len(labels) > n_rows else np.ones_like(sizes)
    rows = np.lexsort((leaves, labels))
    rows = rows[np.arange(len(rows)) % steps[labels[rows]] == 0]
    rows = rows[leaves[rows].argsort(kind="stable")]
    return rows, steps[labels[rows]].astype(float)


def _reachable(drafts: list[_Draft]) -> list[_Draft]:
    """The rules above the first that has lost all its premises, and so is the default."""
    return drafts[: next((i for i, (premises, _) in enumerate(drafts) if not premises), None)]


def _without_weakest(drafts: list[_Draft], savings: list[float], excess: int) -> list[_Draft]:
    """Drop a few rules at a time, so that the others can widen to take their rows."""
    weakest = set(np.argsort(savings, kind="stable")[: 1 + excess // 4].tolist())
    return [draft for i, draft in enumerate(drafts) if i not in weakest]
