"""The grower on numeric targets, against brute force and scikit-learn."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from sklearn.tree import DecisionTreeRegressor

from fastmine._core.ssv import Grower
from fastmine._core.table.presort import SortedColumns
from fastmine._core.tree.nodes import Kind, find_leaves
from tests.core.test_ssv import all_tests, problems
from tests.core.test_ssv import grow as grow_classes

CRITERIA = ["auto", "variance"]


@st.composite
def regressions(draw):
    X, labels, weights, categorical, _ = draw(problems())
    rng = np.random.default_rng(draw(st.integers(0, 2**32)))
    y = labels + rng.normal(size=len(X)) * draw(st.sampled_from([0, 0.1, 3]))
    return X, y, weights, categorical


def prepare(X, y, weights=None, categorical=None, **options):
    columns = SortedColumns.sort(X, np.zeros(len(X), np.int32), 1, 1)
    categorical = np.zeros(X.shape[1], bool) if categorical is None else categorical
    return Grower(columns, categorical, amounts=y, weights=weights, **options), columns


def grow(*problem, **options):
    grower, columns = prepare(*problem, **options)
    return grower.grow(columns)


def squared_error(y, weights, *sides):
    weights = np.ones(len(y)) if weights is None else weights
    return sum(weights[s] @ (y[s] - np.average(y[s], weights=weights[s])) ** 2 for s in sides)


@given(
    problem=regressions(),
    limits=st.sampled_from([(1, 0), (1, 0), (5, 0), (100, 0), (1, 0.2)]),
    columns=st.sampled_from([[0], [1], [2], [0, 1], [0, 1, 2]]),
)
def test_the_root_has_the_least_squared_error(problem, limits, columns):
    X, y, weights, categorical = problem
    X, categorical = X[:, columns], categorical[columns]
    # With a limit, the best set of levels need not be a prefix of their order.
    min_leaf, min_share = (1, 0) if categorical.any() else limits
    options = {"min_leaf": min_leaf, "min_share": min_share, "max_depth": 1}
    nodes, terms = grow(X, y, weights, categorical, criterion="variance", **options)
    errors = [
        squared_error(y, weights, left, ~left)
        for x, kind in zip(X.T, categorical, strict=True)
        for left in all_tests(x, kind)
        if min_leaf <= left.sum() <= len(y) - min_leaf
        and min(np.average(side, weights=weights) for side in (left, ~left)) >= min_share
    ]
    if not errors or len(set(y)) == 1:
        assert len(nodes) == 1
        return
    left = find_leaves(nodes, terms, X, 1) == 1
    assert squared_error(y, weights, left, ~left) == pytest.approx(min(errors), abs=1e-7)


@pytest.mark.parametrize("criterion", CRITERIA)
@given(problem=regressions(), oblique=st.booleans(), outlier=st.sampled_from([1, 1e12, 1e-200]))
def test_leaves_describe_their_rows_and_mix_only_identical_ones(
    criterion, problem, oblique, outlier
):
    X, y, weights, categorical = problem
    y[:2] *= outlier
    summable = ~categorical & ~np.isnan(X).any(axis=0) if oblique else None
    nodes, terms = grow(*problem, criterion=criterion, summable=summable)
    leaves = find_leaves(nodes, terms, X, 1)
    assert set(leaves) == set(np.flatnonzero(nodes["kind"] == Kind.LEAF))
    assert nodes["cost"][0] == pytest.approx(squared_error(y, weights, leaves >= 0))
    for leaf in set(leaves):
        rows, node = leaves == leaf, nodes[leaf]
        assert rows[node["label"]]
        assert node["weight"] == (rows.sum() if weights is None else weights[rows].sum())
        if len(set(y[rows])) == 1:
            assert node["cost"] == node["entropy"] == 0
        else:
            assert 0 < node["cost"] == pytest.approx(squared_error(y, weights, rows))
            assert len(np.unique(np.nan_to_num(X[rows], nan=99), axis=0)) == 1


@pytest.mark.parametrize("criterion", CRITERIA)
@pytest.mark.parametrize("min_leaf", [1, 7])
def test_numeric_columns_are_split_as_in_scikit_learn(criterion, min_leaf):
    rng = np.random.default_rng(0)
    X = rng.normal(size=(3000, 7)).astype(np.float32).astype(float)
    X[:, 0] = np.round(X[:, 0])
    y = X[:, 0] * X[:, 1] + X[:, 2] + rng.normal(size=3000)
    nodes, _ = grow(X, y, criterion=criterion, min_leaf=min_leaf)
    peer = DecisionTreeRegressor(min_samples_leaf=min_leaf, random_state=0).fit(X, y).tree_
    costs = peer.impurity * peer.n_node_samples
    np.testing.assert_allclose(np.sort(nodes["cost"]), np.sort(costs), atol=1e-8)


@pytest.mark.parametrize("criterion", CRITERIA)
@given(problem=regressions())
def test_whole_weights_equal_repeated_rows(criterion, problem):
    X, y, _, categorical = problem
    counts = np.random.default_rng(0).integers(1, 4, len(y))
    weighted, terms = grow(X, y, counts * 1.0, categorical, criterion=criterion)
    rows = np.repeat(np.arange(len(y)), counts)
    repeated, same_terms = grow(X[rows], y[rows], None, categorical, criterion=criterion)
    fields = ["column", "threshold", "right", "missing_left", "weight"]
    assert weighted[fields].tolist() == repeated[fields].tolist()
    assert terms.tolist() == same_terms.tolist()


def test_the_tree_does_not_depend_on_the_number_of_threads():
    rng = np.random.default_rng(0)
    X = np.column_stack([rng.normal(size=(5000, 5)), rng.integers(40, size=5000)])
    X[rng.random(5000) < 0.1, 1] = np.nan
    problem = X, X[:, 0] + X[:, 5] % 3 + rng.normal(size=5000), None, np.arange(6) == 5
    for one, three in zip(grow(*problem), grow(*problem, n_threads=3), strict=True):
        assert one.tolist() == three.tolist()


def test_an_outlier_does_not_hide_the_other_rows():
    X = np.random.default_rng(0).random((2000, 3))
    y = (X[:, 1] > 0.5) * 1.0
    y[X[:, 0].argmax()] = -1e15
    nodes, _ = grow(X, y)
    assert nodes["column"][nodes["right"] > 0].tolist() == [0, 1]


def test_an_oblique_test_follows_the_regression():
    X = np.random.default_rng(0).normal(size=(2000, 3))
    _, terms = grow(X, X @ [2, -1, 0], summable=np.ones(3, bool), max_depth=1)
    assert terms.tolist() == [(0, 1), (1, -0.5)]


def grow_guarded(X, y, categorical, for_classes, **options):
    if not for_classes:
        return grow(X, y, None, categorical, **options)
    labels = (y > 0.5).astype(np.int32)
    return grow_classes(X, labels, None, categorical, 2, criterion="entropy", **options)


@pytest.mark.parametrize("for_classes", [False, True])
def test_many_levels_win_by_their_signal_and_not_by_luck(for_classes):
    rng = np.random.default_rng(0)
    levels = rng.zipf(1.3, 20000) % 3000
    X, categorical = np.column_stack([levels, rng.normal(size=20000)]), np.array([True, False])
    y = 0.1 * X[:, 1] + rng.normal(size=20000)
    assert grow_guarded(X, y, categorical, for_classes, max_depth=1)[0]["column"][0] == 1

    effects = rng.choice([-0.5, 0.5], 3000)
    nodes, terms = grow_guarded(X, y + effects[levels], categorical, for_classes, max_depth=1)
    left = find_leaves(nodes, terms, X, 1) == 1
    assert abs(np.corrcoef(left, effects[levels])[0, 1]) > 0.7
    assert len(terms) < len(set(levels)) / 4


@pytest.mark.parametrize("for_classes", [False, True])
def test_levels_without_signal_are_fitted_by_a_shallow_tree(for_classes):
    X, y = np.arange(4000.0)[:, None], np.random.default_rng(0).normal(size=4000)
    nodes, _ = grow_guarded(X, y, np.ones(1, bool), for_classes)
    assert not nodes["cost"][nodes["right"] == 0].any()
    assert nodes["weight"].sum() < 40 * len(y)
