"""The pruning path of a grown tree, and the choice of a size on it by cross-validation.

This is cost-complexity pruning (Breiman et al., 1984), where alpha is the penalty for each leaf,
counted in errors, log loss or squared error. A split's strength is the alpha at which it is pruned,
or with `pruning="degree"` its degree.
"""

from collections.abc import Iterable
from typing import NamedTuple

import numpy as np

from fastmine._core.tree import pruning
from fastmine.data.folds import Fold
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
# Log loss and squared error go on falling slowly over thousands of leaves. So that the tree can be
# read, a leaf must lower the held-out loss by this share of it, and by this many nats.
_LEAF_SHARE = 5e-4
_LEAF_NATS = 1.0


class PruningCurve(NamedTuple):
    """Mean error, cost, log loss or squared error against size.

    Fold trees are pruned to the same `level`.
    """

    n_leaves: np.ndarray
    level: np.ndarray  # alpha, or the degree, as a sum of losses
    train_error: np.ndarray
    cv_error: np.ndarray


class PruningPath:
    """The nested subtrees of a grown tree: the one with k leaves has the k - 1 strongest splits."""

    prior_alpha = _PRIOR_ALPHA

    def __init__(self, tree: Router, method: str | None, objective: str = "errors") -> None:
        self._tree, nodes, self.method = tree, tree.nodes, method
        self._losses = losses = nodes["cost" if objective == "errors" else "entropy"]
        if method == "degree":
            strengths = pruning.degrees(nodes, losses)
        else:
            risk = _risk(nodes, pessimistic=bool(method)) if objective == "errors" else losses
            strengths = pruning.weakest_links(nodes, risk)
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
        return _running_cost(self._losses[0], self._tree.gains(self._losses)[self._order])

    def held_out_costs(self, training: Training, fold: Fold) -> np.ndarray:
        """For each size, the loss on the test rows of the fold that the tree was grown on."""
        at_root, gains = held_out_gains(self._tree, training, fold)
        return _running_cost(at_root, gains[self._order])


def held_out_gains(tree: Router, training: Training, fold: Fold) -> tuple[float, np.ndarray]:
    """The loss of a fold's test rows at the root, and by node what its split takes off it."""
    rows = fold.test
    if training.objective != "errors":
        estimates = training.estimates(training.tree_totals(tree, fold.train), tree)
        losses = training.losses(training.tree_totals(tree, rows), estimates)
        return losses[0], tree.gains(losses)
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
    return collapse(tree, pruning.degrees(tree.nodes, tree.nodes["cost"]) > 0)


def choose_size(
    path: PruningPath,
    folds: Iterable[tuple[np.ndarray, np.ndarray]],
    max_leaves: int,
    training: Training,
    tested_weight: float,
    keep_small: bool,
) -> tuple[int, PruningCurve]:
    """Choose the number of leaves, given each fold's strengths and held-out costs."""
    # The tree of k leaves is the best at any alpha from edges[k] up to edges[k - 1].
    edges = np.concatenate([[np.inf], path.strengths[path.strengths > 0], [0]])
    edges = edges[: max_leaves + 1]
    upper, lower = edges[:-1], edges[1:]
    levels = np.concatenate([[np.inf], np.sqrt(upper[1:] * lower[1:])])
    costs = np.zeros(len(levels))
    for fold_strengths, fold_costs in folds:
        costs += fold_costs[(-fold_strengths).searchsorted(-levels)]

    sizes, least = np.arange(1, len(levels) + 1), max(costs.min(), 0)
    score, unit = costs.copy(), training.unit
    if training.objective != "errors":
        nat = training.nat(least / tested_weight)
        score += sizes * max(_LEAF_NATS * nat, keep_small * _LEAF_SHARE * least)
    elif path.method == "leaves":
        nearest = np.clip(path.prior_alpha, lower / unit, upper / unit)
        distance = np.abs(np.log((nearest + 0.3) / (path.prior_alpha + 0.3)))
        score += _PRIOR_WEIGHT * np.sqrt(least * unit) * distance
    # Splits of equal strength are pruned together, so the sizes between them are not allowed.
    score[:-1][(upper == lower)[:-1]] = np.inf
    tolerance = 1e-9 if training.amounts is None else 1e-12 * costs[0]
    best = int((score <= score.min() + tolerance).argmax())
    train_error = path.training_costs()[: len(sizes)] / training.weight_of().sum()
    return best + 1, PruningCurve(sizes, levels, train_error, costs / tested_weight)


def _risk(nodes: np.ndarray, pessimistic: bool) -> np.ndarray:
    cost = nodes["cost"]
    if not pessimistic:
        return cost + _ENTROPY_SHARE * nodes["entropy"]
    return cost + _PESSIMISM * np.sqrt((cost + 0.5) * np.maximum(1 - cost / nodes["weight"], 0.25))


def _running_cost(at_root: float, gains: np.ndarray) -> np.ndarray:
    return np.concatenate([[at_root], at_root - gains.cumsum()])
