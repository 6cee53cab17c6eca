"""The grower against brute force. Scores are compared, so that ties cannot make a test flaky."""

from itertools import combinations

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.special import xlogy

from fastmine._core.ssv import Grower
from fastmine._core.table.presort import SortedColumns
from fastmine._core.tree.nodes import Kind, find_leaves


@st.composite
def problems(draw):
    rng = np.random.default_rng(draw(st.integers(0, 2**32)))
    n, n_classes = draw(st.sampled_from([3, 12, 60, 400])), draw(st.sampled_from([2, 2, 3, 7]))
    y = rng.choice(n_classes, n, p=rng.dirichlet(np.full(n_classes, 2))).astype(np.int32)
    X = rng.normal(size=(n, 3)) + np.outer(y % 2, rng.normal(size=3))
    X[:, 1] = np.round(X[:, 1] * draw(st.sampled_from([0.5, 2, 10])))
    X[:, 2] = np.clip(np.round(X[:, 2] * 1.5) + 3, 0, 6)
    X[rng.random(X.shape) < draw(st.sampled_from([0, 0, 0.3]))] = np.nan
    weights = rng.integers(1, 9, n) / draw(st.sampled_from([1, 4])) if draw(st.booleans()) else None
    return X, y, weights, np.array([False, False, True]), n_classes


def grow(X, y, weights, categorical, n_classes, **options):
    columns = SortedColumns.sort(X, y, n_classes, 1)
    return Grower(columns, categorical, weights=weights, **options).grow(columns)


def all_tests(x, categorical):
    values, missing = np.unique(x[~np.isnan(x)]), np.isnan(x)
    if categorical:
        subsets = (s for k in range(len(values) + 1) for s in combinations(values, k))
        sides = [np.isin(x, subset) for subset in subsets]
    else:
        sides = [x <= value for value in values]
    return sides + [side | missing for side in sides] * bool(missing.any())


def score(criterion, left, y, weights, n_classes):
    weights = np.ones(len(y)) if weights is None else weights
    L, R = (np.bincount(y[side], weights[side], n_classes) for side in (left, ~left))
    if criterion == "ssv":
        return L.sum() * R.sum() - L @ R, -(L @ R)
    if criterion == "gini":
        return L @ L / L.sum() + R @ R / R.sum(), 0
    return xlogy(L, L / L.sum()).sum() + xlogy(R, R / R.sum()).sum(), 0


@pytest.mark.parametrize("criterion", ["ssv", "gini"])
@given(problem=problems(), min_leaf=st.sampled_from([1, 1, 5, 100]), columns=st.integers(0, 3))
def test_the_root_has_the_best_of_all_tests(criterion, problem, min_leaf, columns):
    X, y, weights, categorical, n_classes = problem
    if columns < 3:
        X, categorical = X[:, [columns]], categorical[[columns]]
    nodes, terms = grow(
        X, y, weights, categorical, n_classes, criterion=criterion, min_leaf=min_leaf, max_depth=1
    )
    tests = [left for x, kind in zip(X.T, categorical, strict=True) for left in all_tests(x, kind)]
    tests = [left for left in tests if min_leaf <= left.sum() <= len(y) - min_leaf]
    if not tests or len(set(y)) == 1:
        assert len(nodes) == 1
        return
    best = max(score(criterion, left, y, weights, n_classes) for left in tests)
    found = score(criterion, find_leaves(nodes, terms, X, 1) == 1, y, weights, n_classes)
    assert found == pytest.approx(best, rel=1e-12)


@given(problem=problems(), min_leaf=st.sampled_from([1, 1, 5, 100]))
def test_entropy_finds_the_most_informative_threshold(problem, min_leaf):
    X, y, weights, categorical, n_classes = problem
    options = {"criterion": "entropy", "min_leaf": min_leaf, "max_depth": 1}
    nodes, terms = grow(X, y, weights, np.zeros_like(categorical), n_classes, **options)
    tests = [left for x in X.T for left in all_tests(x, False)]
    tests = [left for left in tests if min_leaf <= left.sum() <= len(y) - min_leaf]
    if not tests or len(set(y)) == 1:
        assert len(nodes) == 1
        return
    best = max(score("entropy", left, y, weights, n_classes) for left in tests)
    found = score("entropy", find_leaves(nodes, terms, X, 1) == 1, y, weights, n_classes)
    assert found == pytest.approx(best, abs=1e-4)


@given(problem=problems())
def test_auto_cuts_a_column_at_least_as_informatively_as_ssv(problem):
    X, y, weights, categorical, n_classes = problem
    X, categorical, information = X[:, :1], categorical[:1], []
    for criterion in ("ssv", "auto"):
        tree = grow(X, y, weights, categorical, n_classes, criterion=criterion, max_depth=1)
        left = find_leaves(*tree, X, 1) == 1
        information.append(score("entropy", left, y, weights, n_classes)[0] if left.any() else 0)
    assert information[1] >= information[0] - 1e-4


def test_auto_finds_a_class_at_both_ends_of_a_column():
    x = np.random.default_rng(0).uniform(-1, 1, (5000, 3))
    nodes, _ = grow(x, (abs(x[:, 1]) > 0.8).astype(np.int32), None, np.zeros(3, bool), 2)
    assert sorted(nodes["threshold"][nodes["right"] > 0]) == pytest.approx([-0.8, 0.8], abs=2e-3)


@pytest.mark.parametrize("criterion", ["auto", "ssv", "gini", "entropy"])
@given(problem=problems(), oblique=st.booleans())
def test_leaves_describe_their_rows_and_mix_only_identical_ones(criterion, problem, oblique):
    X, y, weights, categorical, n_classes = problem
    summable = ~categorical & ~np.isnan(X).any(axis=0) if oblique else None
    nodes, terms = grow(*problem, criterion=criterion, summable=summable)
    leaves = find_leaves(nodes, terms, X, 1)
    assert set(leaves) == set(np.flatnonzero(nodes["kind"] == Kind.LEAF))
    for leaf in set(leaves):
        rows = leaves == leaf
        totals = np.bincount(y[rows], None if weights is None else weights[rows], n_classes)
        expected = totals.sum(), totals.sum() - totals.max(), totals.argmax()
        assert nodes[["weight", "cost", "label"]][leaf].item() == expected
        assert len(set(y[rows])) == 1 or len(np.unique(np.nan_to_num(X[rows], nan=99), axis=0)) == 1


@pytest.mark.parametrize("n_classes", [2, 5])
def test_many_levels_are_parted_by_their_classes(n_classes):
    rng = np.random.default_rng(0)
    x, class_of_level = rng.integers(300, size=6000), rng.integers(n_classes, size=300)
    y = class_of_level[x].astype(np.int32)
    nodes, _ = grow(x[:, None] * 1.0, y, None, np.ones(1, bool), n_classes)
    assert len(nodes) == 2 * n_classes - 1


def test_an_oblique_test_is_fishers_discriminant():
    rng = np.random.default_rng(0)
    y = np.arange(2000, dtype=np.int32) % 2
    X = rng.normal(size=(2000, 3)) @ rng.normal(size=(3, 3)) + np.outer(y, [1, -1, 1])
    _, terms = grow(X, y, None, np.zeros(3, bool), 2, summable=np.ones(3, bool), max_depth=1)
    fisher = np.linalg.solve(np.cov(X.T), X[y == 1].mean(0) - X[y == 0].mean(0))[terms["index"]]
    assert len(terms) == 3
    np.testing.assert_allclose(terms["weight"], fisher / fisher[0], rtol=5e-3)
