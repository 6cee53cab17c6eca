"""Shapley values of trees, against the definition."""

from itertools import combinations
from math import comb

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import fastmine as fm
from fastmine.models.boosting.ensemble import NODE as BOOSTED_NODE
from fastmine.models.committees.forest_codec import CATEGORICAL, NODE, PURE_LEAF
from fastmine.models.common.tree_shap import CoveredTrees, new_splits
from fastmine.rules.routing import Router, fill_missing

# Here a tree is a leaf `(cover, value)`, or `(cover, player, goes_right, left, right)`.


def split(player, goes_right, left, right):
    return left[0] + right[0], player, goes_right, left, right


def worth(tree, present):
    """By row: the tree's mean where only these players are known."""
    if len(tree) == 2:
        return tree[1]
    cover, player, goes_right, left, right = tree
    share = goes_right if player in present else right[0] / cover if cover else 0.5
    return (1 - share) * worth(left, present) + share * worth(right, present)


def brute_force(trees, n_rows, n):
    """By row: the value of each of n players, and then the base."""
    sets = [frozenset(each) for size in range(n + 1) for each in combinations(range(n), size)]
    worths = {each: sum(worth(tree, each) for tree in trees) for each in sets}
    found = np.zeros((n_rows, n + 1))
    for each in sets:
        for j in set(range(n)) - each:
            found[:, j] += (worths[each | {j}] - worths[each]) / (n * comb(n - 1, len(each)))
    found[:, n] = worths[frozenset()]
    return found


def table(n_rows=400):
    """With missing values, few and many levels, and a date that has cycles."""
    generator = np.random.default_rng(0)
    a, b, noise = generator.normal(size=(3, n_rows))
    few, many, days = (generator.integers(n, size=n_rows) for n in (4, 30, 700))
    X = pd.DataFrame(
        {
            "a": a,
            "b": np.where(b > 1, np.nan, b),
            "few": np.array(["p", "q", "r", None])[few],
            "many": [f"m{each}" for each in many],
            "day": np.datetime64("2020-01-01") + days.astype("m8[D]"),
        }
    )
    return X, a * b + (few % 2) * a + many % 3 + 2 * (days % 7 > 4) + noise / 3


@pytest.mark.parametrize("seed", range(4))
def test_random_trees_with_empty_leaves(seed, simd):
    generator, tests, leaves = np.random.default_rng(seed), [], []
    codes = generator.integers(256, size=(6, 70), dtype=np.uint8)

    def grow(depth):
        if generator.random() < depth / 12:
            leaves.append((generator.integers(4), generator.normal()))
            return -len(leaves), leaves[-1]
        number, (j, shift, threshold) = len(tests), generator.integers([6, 256, 256]).tolist()
        tests.append(None)
        (first, left), (second, right) = grow(depth + 1), grow(depth + 1)
        tests[number] = [first, second], j, j, shift, threshold
        return number, split(j, (codes[j] + np.uint8(shift) > threshold) * 1.0, left, right)

    roots, trees = zip(*(grow(depth) for depth in (0, 12, 0, 3)), strict=True)
    splits, (covers, values) = new_splits(len(tests)), np.transpose(leaves)
    for i, name in enumerate(["children", "column", "player", "shift", "threshold"]):
        splits[name] = [test[i] for test in tests]
    covered = CoveredTrees(splits, np.array(roots), covers)
    found, base = covered.contributions(values, codes.T, np.transpose, 6, 1)
    assert_allclose(np.c_[found, [base] * 70], brute_force(trees, 70, 6), atol=1e-12)


def test_a_path_of_more_players_than_the_quadrature_is_exact_for():
    n = 150
    splits = new_splits(n)
    splits["children"] = np.c_[~np.arange(n), np.r_[1:n, ~n]]
    splits["column"] = splits["player"] = range(n)
    covered = CoveredTrees(splits, np.zeros(1), np.r_[0.5 ** np.arange(1, n + 1), 0.5**n])
    row = np.ones((1, n), np.uint8)
    found, _ = covered.contributions(np.r_[np.zeros(n), 1], row, np.transpose, n, 1)
    assert_allclose(found, 1 / n, rtol=1e-9)


@pytest.mark.parametrize("classifies", [False, True])
def test_a_single_tree(classifies):
    (X, y), weights = table(), np.linspace(0.5, 2, 400)
    make = fm.SSVTreeClassifier if classifies else fm.SSVTreeRegressor
    model = make(max_leaf_nodes=14, pruning=None).fit(X, y > 2 if classifies else y, weights)
    covers = np.bincount(model.apply(X), weights)
    X.loc[:9, "a"] = np.nan
    router, outcomes = model.tree_.router, model.tree_.outcomes
    values = fill_missing(model.schema_.encode(X), model.tree_.fills)
    answers = outcomes.probabilities[:, 1] if classifies else outcomes.predictions

    def read(i):
        if not (right := router.nodes["right"][i]):
            return covers[router.leaf_numbers[i]], answers[router.leaf_numbers[i]]
        stump = router.nodes[[i, -1, -1]]
        stump["right"][0] = 2
        sides = Router(stump, router.terms).find_leaves(values, 1) - 1
        player = model.schema_.sources[router.nodes["column"][i]]
        return split(player, sides, read(i + 1), read(i + right))

    assert_allclose(fm.contributions(model, X), brute_force([read(0)], len(X), 5), atol=1e-5)


def test_boosted_trees(simd):
    (X, y), weights = table(), np.linspace(0.5, 2, 400)
    model = fm.BoostedTreesRegressor(6, max_leaf_nodes=12).fit(X, y, weights)
    ensemble, trees = model.ensemble_, []
    bins = ensemble.features.by_column(model.schema_.encode(X).values, 1)
    players = model.schema_.sources[ensemble.features.sources]
    ends = ensemble.trees.sizes.cumsum()[:-1]

    def read(nodes, values, leaf, first, reached):
        for i in range(first, len(nodes)):
            column, parent, shift, threshold = nodes[i]
            if parent == leaf:
                right = bins[column] + shift > threshold
                sides = (leaf, reached & ~right), (i, reached & right)
                below = (read(nodes, values, own, i + 1, rows) for own, rows in sides)
                return split(players[column], right * 1.0, *below)
        return weights[reached].sum(), ensemble.unit * float(values[leaf])

    for nodes, values in zip(*(np.split(each, ends) for each in ensemble.trees[:2]), strict=True):
        trees.append(read(nodes.view(BOOSTED_NODE), values, 0, 1, np.ones(len(X), bool)))
    expected = brute_force([*trees, (1, ensemble.offsets[0])], len(X), 5)
    assert_allclose(fm.contributions(model, X), expected, atol=1e-5)


def test_a_forest():
    X, y = table()
    model = fm.BootstrapCommitteeRegressor(n_estimators=3).fit(X, y)
    forest = model.forest_
    bins = forest.bins.code(model.schema_.encode(X).values, 1)

    def read(root, place):
        child, column, threshold, kind = forest.nodes.view(NODE)[place]
        if kind >= PURE_LEAF:
            return forest.covers[place], float(child.view(np.float32)) * forest.unit / 3
        right, child = bins[:, column] + kind > threshold, root + child
        if kind == CATEGORICAL:
            members = forest.nodes[child - 4 : child].view(np.uint8)
            right = np.unpackbits(members, bitorder="little")[bins[:, column]]
        player = model.schema_.sources[column]
        return split(player, right * 1.0, read(root, child), read(root, child + 1))

    trees = [read(root, root) for root in forest.roots]
    assert [tree[0] for tree in trees] == [len(X)] * 3
    expected = brute_force([*trees, (1, forest.centre)], len(X), 5)
    assert_allclose(fm.contributions(model, X), expected, atol=1e-5)


def test_threads_and_other_rows_change_nothing():
    X, y = table(700)
    model = fm.BoostedTreesRegressor(40, n_threads=1).fit(X, y)
    found = fm.contributions(model, X)
    assert_array_equal(fm.contributions(model.set_params(n_threads=3), X), found)
    assert_array_equal(fm.contributions(model, X[333:336]), found[333:336])
