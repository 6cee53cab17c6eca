"""The climber and its coded table, against brute force."""

from functools import cache

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from fastmine import SSVTreeClassifier, SSVTreeRegressor
from fastmine._core import dispatch
from fastmine._core.beam.ranks import rank_columns
from fastmine._core.table.presort import SortedColumns
from fastmine.data.schema import learn_schema
from fastmine.models.tree.coded import CodedTable
from fastmine.models.tree.training import Training

COSTS = np.array([[0, 1, 4], [2, 0, 1], [1, 3, 0]], float)


def problem(objective, seed, n_rows=60, costs=None):
    """Numbers with ties and missing values, and weights in quarters."""
    rng = np.random.default_rng(seed)
    X = rng.normal(size=(n_rows, 3)).round(1)
    score = X[:, 0] * X[:, 1] + X[:, 2] / 2 + rng.normal(0, 0.3, n_rows)
    X[rng.random(n_rows) < 0.2, 1] = np.nan
    table, weights = learn_schema(X), rng.integers(1, 9, n_rows) / 4
    if objective == "squared":
        return Training(table, np.zeros(n_rows, np.int32), 1, weights, None, 1, objective, score)
    labels = np.digitize(score, [-0.4, 0.4]).astype(np.int32)
    return Training(table, labels, 3, weights, costs, 1, objective)


def search(training, max_depth, n_leaves, n_steps, min_rows=1):
    rows = np.arange(len(training.labels))
    columns = SortedColumns.sort(training.table.values, training.labels, training.n_classes, 1)
    table = CodedTable(columns, training, rows)
    climber = dispatch.climber.Climber(
        *(table, rows, training.objective, training.labels, training.weights, training.amounts),
        *(training.costs, np.full(training.n_classes, 1e-6)),
        **{"price": 0, "min_rows": min_rows, "min_weight": 0, "wanted_weight": 0, "seed": 0},
        max_depth=max_depth,
        max_features=len(table.codes),
    )
    best = climber.climb(climber.resize(climber.leaf, n_leaves), n_leaves, n_steps)
    return table.router(*climber.nodes(best))


def leaf_loss(training, rows):
    weights = training.weight_of(rows)
    if training.objective == "squared":
        y = training.amounts[rows]
        return weights @ (y - np.average(y, weights=weights)) ** 2
    totals = np.bincount(training.labels[rows], weights, 3)
    if training.objective == "probability":
        return -totals[totals > 0] @ np.log(totals[totals > 0] / totals.sum())
    return (totals @ (1 - np.eye(3) if training.costs is None else training.costs)).min()


def least_loss(training, depth):
    @cache
    def solve(rows, depth):
        rows = np.array(rows)
        best = leaf_loss(training, rows)
        for x in training.table.values[rows].T if depth else ():
            for cut in np.unique(x[~np.isnan(x)]):
                for left in (x <= cut, ~(x > cut)):
                    if not left.all():
                        sides = (solve(tuple(rows[side]), depth - 1) for side in (left, ~left))
                        best = min(best, sum(sides))
        return best

    return solve(tuple(range(len(training.labels))), depth)


def loss_of(tree, training):
    """The loss of the routed rows, which each leaf must have recorded."""
    ends = tree.find_leaves(training.table.values, 1)
    rows = [np.flatnonzero(ends == leaf) for leaf in tree.leaves]
    losses, leaves = [leaf_loss(training, own) for own in rows], tree.nodes[tree.leaves]
    assert_allclose(
        leaves["cost" if training.objective == "errors" else "entropy"], losses, atol=1e-9
    )
    assert_allclose(leaves["weight"], [training.weight_of(own).sum() for own in rows])
    return sum(losses)


CASES = [("errors", None), ("errors", COSTS), ("probability", None), ("squared", None)]


@pytest.mark.parametrize(("objective", "costs"), CASES)
@pytest.mark.parametrize("seed", range(2))
@pytest.mark.parametrize("depth", [1, 2])
def test_shallow_trees_are_optimal(objective, costs, seed, depth):
    training = problem(objective, seed, 30, costs)
    tree = search(training, depth, 2**depth, 2000)
    assert loss_of(tree, training) == pytest.approx(least_loss(training, depth), abs=1e-4)


@pytest.mark.parametrize(("objective", "costs"), CASES)
def test_all_instruction_sets_give_one_tree_within_the_limits(objective, costs, monkeypatch):
    training, trees = problem(objective, 0, 3000, costs), set()
    for level in dispatch.LEVELS:
        monkeypatch.setattr(dispatch, "level", level)
        tree = search(training, 7, 32, 30, min_rows=25)
        trees.add(tree.nodes.tobytes())
    assert len(trees) == 1
    assert 16 < len(tree.leaves) <= 32
    assert loss_of(tree, training) < 0.7 * least_loss(training, 0)
    assert np.bincount(tree.find_leaves(training.table.values, 1))[tree.leaves].min() >= 25


def test_ranks_and_slots_keep_the_order_of_values():
    rng = np.random.default_rng(0)
    X = np.column_stack([rng.lognormal(size=500), rng.integers(31, size=500), np.ones(500)])
    X[::7, :2] = np.nan
    codes, slots, edges, n_slots = rank_columns(SortedColumns.sort(X, np.zeros(500, "i4"), 1, 1))
    assert n_slots.tolist() == [31, 31, 1]
    for j, x in enumerate(X.T):
        present = ~np.isnan(x)
        ranks = 1 + np.unique(x[present], return_inverse=True)[1]
        assert_array_equal(codes[j, present], ranks)
        assert_array_equal(
            slots[present, j], edges[j, : n_slots[j]].searchsorted(ranks, "right") - 1
        )
        assert (codes[j, ~present] == 2**32 - 1).all()
        assert (slots[~present, j] == 31).all()


def test_a_threshold_is_exact_among_many_values():
    x = np.random.default_rng(0).permutation(50_000)
    model = SSVTreeClassifier(search="beam", max_leaf_nodes=2, pruning=None)
    assert "12345.5" in str(model.fit(x[:, None], x > 12_345).rules_)


@pytest.mark.parametrize("pruning", ["leaves", "degree", None])
def test_a_chessboard_is_found_among_noise(pruning):
    X = np.random.default_rng(0).uniform(-1, 1, (1000, 6))
    y = X[:, 2] * X[:, 4] > 0
    model = SSVTreeClassifier(search="beam", max_leaf_nodes=4, pruning=pruning).fit(X, y)
    assert model.score(X, y) == 1


def test_many_levels_are_listed_if_they_matter_and_are_not_rare():
    rng = np.random.default_rng(0)
    town = np.r_[rng.integers(100, size=4000), 100:120]
    X = pd.DataFrame({"town": town, "noise": rng.integers(200, size=len(town))}).astype(str)
    y = (town % 4 == 0) + rng.normal(0, 0.3, len(town))
    model = SSVTreeRegressor(search="beam", max_leaf_nodes=2, pruning=None).fit(X, y)
    assert_array_equal(model.predict(X) > 0.5, (town % 4 == 0) & (town < 100))
    noise = SSVTreeRegressor(search="beam", max_leaf_nodes=8, pruning=None).fit(X[["noise"]], y)
    assert noise.score(X[["noise"]], y) < 0.02
