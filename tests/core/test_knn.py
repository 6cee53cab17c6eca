"""The index against distances from NumPy, by every method and at every SIMD level."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from scipy.spatial.distance import cdist

from fastmine._core.neighbors.kdtree import kd_order
from fastmine._core.table.moments import column_moments
from fastmine.data.preprocessing.distance import Distance
from fastmine.data.schema import learn_schema
from fastmine.models.neighbors.index import Index

POWERS = [0.5, 1, 1.5, 2, 3, 40, np.inf]
CLOUDS = {
    "normal": lambda rng, shape: rng.normal(size=shape),
    "ties": lambda rng, shape: rng.integers(3, size=shape).astype(float),
    "near ties": lambda rng, shape: rng.integers(3, size=shape) + rng.normal(size=shape) * 1e-8,
    "far clusters": lambda rng, shape: (
        rng.normal(size=shape) + rng.choice([-1e9, 1e9], shape[:1])[:, None]
    ),
    "wild": lambda rng, shape: (
        rng.normal(size=shape) * 10.0 ** rng.integers(-40, 40, (shape[0], 1))
    ),
    "tiny": lambda rng, shape: rng.normal(size=shape) * 1e-200,
}


def build(X, method, metric="minkowski", p=2, scale=None, categorical="auto", weights=None):
    table = learn_schema(X, categorical)
    distance = Distance.learn(table, metric, p, scale, 1)
    distance = distance if weights is None else distance.but(weights=weights)
    index = Index(distance, distance.embed(table.values, table.has_missing, 1), 5, 2, method)
    assert index.method == method or method == "auto"
    return index


def norm(differences, p):
    unit = differences.max(axis=-1, keepdims=True)
    return unit[..., 0] * np.linalg.norm(differences / np.where(unit, unit, 1), p, axis=-1)


def check(index, expected, k, n_threads=2):
    """The first rows' neighbours among all points are those of the exact distances, in order."""
    n_queries, n = expected.shape
    pairs = np.arange(n_queries).repeat(n), np.tile(np.arange(n), n_queries)
    exact = index.distance.space().between(index.points, pairs[0], index.points, pairs[1], 1)
    exact = exact.reshape(expected.shape)
    atol = 1e-14 * (index.distance.metric == "cosine")
    assert_allclose(index.distance.from_space(exact), expected, rtol=1e-11, atol=atol)
    distances, rows = index.search(index.points.take(slice(n_queries)), k, n_threads)
    assert_array_equal(rows, exact.argsort(kind="stable")[:, :k])
    assert_array_equal(distances, index.distance.from_space(np.take_along_axis(exact, rows, 1)))
    np.fill_diagonal(exact, np.inf)
    rows = index.search_own(np.arange(n_queries), min(k, n - 1), n_threads)[1]
    assert_array_equal(rows, exact.argsort(kind="stable")[:, : min(k, n - 1)])


@pytest.mark.parametrize("method", ["scan", "tree"])
@pytest.mark.parametrize("cloud", CLOUDS)
@settings(max_examples=25)
@given(
    seed=st.integers(0, 2**32),
    shape=st.tuples(st.sampled_from([33, 64, 1100]), st.sampled_from([1, 3, 19])),
    p=st.sampled_from(POWERS),
    k=st.sampled_from([1, 5, 33]),
)
def test_minkowski_neighbours_are_exact(simd, method, cloud, seed, shape, p, k):
    rng = np.random.default_rng(seed)
    X, weights = CLOUDS[cloud](rng, shape), rng.choice([0.5, 1, 3], shape[1])
    index = build(X, method, p=p, weights=weights)
    check(index, norm(abs(X[:11, None] - X) * weights, p), k)


@pytest.mark.parametrize("method", ["scan", "tree"])
@pytest.mark.parametrize("p", POWERS)
def test_levels_and_missing_values_count_as_documented(simd, method, p):
    rng = np.random.default_rng(0)
    X = np.c_[rng.integers(4, size=(300, 2)), rng.normal(size=(300, 3)) * [1, 50, 1e-6]]
    X[rng.random(X.shape) < 0.2] = np.nan
    weights, categorical, numbers = np.array([1, 0.5, 1, 2, 1]), X[:, :2], X[:, 2:]
    scaled = np.nan_to_num((numbers - np.nanmean(numbers, 0)) / np.nanstd(numbers, 0))
    shares = (categorical[..., None] == np.arange(4)).sum(0) / (categorical >= 0).sum(0)[:, None]
    unknown = (1 - (shares**2).sum(1)) ** (1 / p if p < np.inf else 1)
    apart = categorical[:20, None] - categorical
    terms = [
        np.where(np.isnan(apart), unknown, apart != 0) * 2**0.5 * weights[:2],
        abs(scaled[:20, None] - scaled) * weights[2:],
        *np.broadcast_arrays(
            np.isnan(numbers[:20, None]) * weights[2:], np.isnan(numbers) * weights[2:]
        ),
    ]
    index = build(X, method, p=p, scale="standard", categorical=[0, 1], weights=weights)
    check(index, norm(np.concatenate(terms, axis=-1), p), 7)


@pytest.mark.parametrize("metric", ["canberra", "cosine", "chebyshev"])
@pytest.mark.parametrize("cloud", ["normal", "ties", "near ties", "wild"])
def test_other_metrics_are_exact(simd, metric, cloud):
    X = CLOUDS[cloud](np.random.default_rng(0), (500, 12))
    check(build(X, "scan", metric), cdist(X[:11], X, metric), 6)


def test_principal_axes_lose_no_neighbour(simd):
    rng = np.random.default_rng(0)
    X = rng.normal(size=(5000, 10)) @ rng.normal(size=(10, 200)) + rng.normal(size=(5000, 200)) / 3
    X[1::50] = X[0] + rng.normal(size=(100, 200)) * 1e-7
    index = build(X, "auto")
    assert index.method == "axes"
    check(index, cdist(X[:9], X), 5)


def test_the_index_keeps_only_shortcuts_that_pay():
    X = np.random.default_rng(0).normal(size=(6000, 200))
    assert [build(X[:, :d], "auto").method for d in (3, 30, 200)] == ["tree", "scan", "scan"]


@pytest.mark.parametrize("n_threads", [1, 2, 8])
def test_threads_that_share_the_references_agree(simd, n_threads):
    X = np.random.default_rng(0).integers(4, size=(60_000, 40)).astype(float)
    check(build(X, "scan"), cdist(X[:2], X), 40, n_threads)


def test_a_query_beyond_float32_is_exact(simd):
    X = np.random.default_rng(0).normal(size=(200, 3))
    for method in ("scan", "tree"):
        index, far = build(X, method), np.array([[1e14, 0, 0], [0, -1e300, 0]])
        distances, rows = index.search(index.distance.embed(far, np.zeros(3, bool), 1), 3, 1)
        assert_array_equal(rows, norm(abs(far[:, None] - X), 2).argsort(kind="stable")[:, :3])
        assert_allclose(distances, [[1e14] * 3, [1e300] * 3])


@given(seed=st.integers(0, 2**32), n=st.integers(1, 3000))
def test_the_kd_order_of_one_column_sorts_it_between_tiles(seed, n):
    x = np.random.default_rng(seed).integers(-50, 50, (n, 1)).astype(float)
    order = kd_order(x, np.arange(n, dtype=np.int32), np.zeros(1), np.ones(1), 2)
    tiles = np.split(order, range(32, n, 32))
    assert np.concatenate([sorted(t, key=lambda i: (x[i, 0], i)) for t in tiles]).tolist() == (
        x[:, 0].argsort(kind="stable").tolist()
    )


@given(seed=st.integers(0, 2**32), power=st.sampled_from([-250, 0, 300]))
def test_column_moments(seed, power):
    rng = np.random.default_rng(seed)
    X = rng.normal(size=(1000, 3)) + np.array([0, 1e6, -3])
    X[rng.random(X.shape) < 0.1] = np.nan
    expected = [each(X, axis=0) for each in (np.nanmin, np.nanmax, np.nanmean, np.nanstd)]
    assert_allclose(np.array(column_moments(X * 10.0**power, 2)) / 10.0**power, expected, rtol=1e-8)
