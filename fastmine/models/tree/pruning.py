"""The pruning path of a grown tree, and the choice of a size on it by cross-validation.

This is cost-complexity pruning (Breiman et al., 1984), where alpha is the penalty for each leaf,
counted in errors. A split's strength is the alpha at which it is pruned, or with `pruning="degree"`
its degree.
"""

from collections.abc import Iterable
from typing import NamedTuple

import numpy as np

from fastmine._core.tree import pruning
from fastmine.models.tree.training import Training
from fastmine.rules.routing import Router

# In pruning, a leaf's risk is its errors plus this many standard deviations of them, like C4.5's
# pessimistic estimate. If a tree is only cut to size, a little entropy breaks ties between splits.
_PESSIMISM = 0.7
_ENTROPY_SHARE = 0.02
# On a few hundred rows the held-out error is noisy, and a fixed alpha of 2 does as well. So a size
# is penalised by this many standard errors for each factor e between its alpha and that one. Clear
# evidence outweighs the penalty, and accuracy hardly depends on either constant.
_PRIOR_ALPHA = 2.0
_PRIOR_WEIGHT = 1.5


class PruningCurve(NamedTuple):
    """Error, or mean cost, against size. Fold trees are pruned to the same `level`."""

    n_leaves: np.ndarray
    level: np.ndarray  # alpha, or the degree, in errors
    train_error: np.ndarray
    cv_error: np.ndarray


class PruningPath:
    """The nested subtrees of a grown tree: the one with k leaves has the k - 1 strongest splits."""

    def __init__(self, tree: Router, method: str | None) -> None:
        self._tree, nodes = tree, tree.nodes
        self.prior_weight = _PRIOR_WEIGHT if method == "leaves" else 0
        if method == "degree":
            strengths = pruning.degrees(nodes)
        else:
            strengths = pruning.weakest_links(nodes, _risk(nodes, pessimistic=bool(method)))
        # No split is stronger than its parent, and a stable sort keeps the parent first.
        self._order = (-strengths).argsort(kind="stable")[: len(nodes) // 2]
        self.strengths: np.ndarray = strengths[self._order]

    def __len__(self) -> int:
        return len(self.strengths) + 1

    def tree(self, n_leaves: int) -> Router:
        keep = np.zeros(len(self._tree.nodes), dtype=bool)
        keep[self._order[: n_leaves - 1]] = True
        return collapse(self._tree, keep)

    def alternatives(self, n_leaves: int) -> list[Router]:
        return []

    def training_costs(self) -> np.ndarray:
        cost, splits = self._tree.nodes["cost"], self._order
        gains = cost[splits] - cost[splits + 1] - cost[splits + self._tree.nodes["right"][splits]]
        return _running_cost(cost[0], gains)

    def held_out_costs(self, training: Training, rows: np.ndarray) -> np.ndarray:
        """The cost of `rows` for each size."""
        at_root, gains = held_out_gains(self._tree, training, rows)
        return _running_cost(at_root, gains[self._order])


def held_out_gains(tree: Router, training: Training, rows: np.ndarray) -> tuple[float, np.ndarray]:
    leaves = tree.find_leaves(training.table.values, training.n_threads, rows)
    weights = None if training.weights is None else training.weights[rows]
    return pruning.held_out_gains(
        tree.nodes, leaves, training.labels[rows], weights, training.costs
    )


def collapse(tree: Router, keep: np.ndarray) -> Router:
    nodes = pruning.collapse(tree.nodes, keep)
    if not len(tree.terms):
        return Router(nodes, tree.terms)
    n_terms = nodes["n_terms"]
    first = n_terms.cumsum() - n_terms
    terms = tree.terms[np.repeat(nodes["first_term"] - first, n_terms) + np.arange(n_terms.sum())]
    nodes["first_term"] = first
    return Router(nodes, terms)


def without_idle_splits(tree: Router) -> Router:
    """Collapse the subtrees that remove no error."""
    return collapse(tree, pruning.degrees(tree.nodes) > 0)


def choose_size(
    path: PruningPath,
    folds: Iterable[tuple[np.ndarray, np.ndarray]],
    max_leaves: int,
    training_weight: float,
    tested_weight: float,
    unit: float,
) -> tuple[int, PruningCurve]:
    """Choose the number of leaves, given each fold's strengths and held-out costs.

    `unit` is the weight of one independent row. The prior's alpha and the standard error are
    measured in it.
    """
    # The tree of k leaves is the best at any alpha from edges[k] up to edges[k - 1].
    edges = np.concatenate([[np.inf], path.strengths[path.strengths > 0], [0]])
    edges = edges[: max_leaves + 1]
    upper, lower = edges[:-1], edges[1:]
    levels = np.concatenate([[np.inf], np.sqrt(upper[1:] * lower[1:])])
    costs = np.zeros(len(levels))
    for fold_strengths, fold_costs in folds:
        costs += fold_costs[(-fold_strengths).searchsorted(-levels)]

    nearest = np.clip(_PRIOR_ALPHA, lower / unit, upper / unit)
    distance = np.abs(np.log((nearest + 0.3) / (_PRIOR_ALPHA + 0.3)))
    score = costs + path.prior_weight * np.sqrt(max(costs.min(), 0) * unit) * distance
    # Splits of equal strength are pruned together, so the sizes between them are not allowed.
    score[:-1][(upper == lower)[:-1]] = np.inf
    best = int((score <= score.min() + 1e-9).argmax())
    sizes = np.arange(1, len(levels) + 1)
    train_error = path.training_costs()[: len(sizes)] / training_weight
    return best + 1, PruningCurve(sizes, levels, train_error, costs / tested_weight)


def _risk(nodes: np.ndarray, pessimistic: bool) -> np.ndarray:
    cost = nodes["cost"]
    if not pessimistic:
        return cost + _ENTROPY_SHARE * nodes["entropy"]
    return cost + _PESSIMISM * np.sqrt((cost + 0.5) * np.maximum(1 - cost / nodes["weight"], 0.25))


def _running_cost(at_root: float, gains: np.ndarray) -> np.ndarray:
    return np.concatenate([[at_root], at_root - gains.cumsum()])
