"""The map's kernels against NumPy, at every SIMD level."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose
from scipy.optimize import approx_fprime, minimize, rosen, rosen_der
from scipy.spatial.distance import cdist, pdist, squareform

from fastmine._core.mds.lbfgs import Memory
from fastmine.data.schema import learn_schema
from fastmine.models.mds.dissimilarity import learn_dissimilarity
from fastmine.models.mds.pairs import Pairs


def make_pairs(X, power=1, masses=None, metric="minkowski", p=2, categorical="auto"):
    table = learn_schema(X, categorical)
    dissimilarity = learn_dissimilarity(table, metric, p, None, None, 2)
    masses = np.ones(len(X)) if masses is None else masses
    return Pairs(dissimilarity, dissimilarity.embed(table, slice(None), 2), masses, power, 2)


def weights_of(R, masses, power):
    counted = (R > 0) | (power == 0)
    return (
        np.outer(masses, masses) * counted / np.where(R > 0, R, 1) ** power * (1 - np.eye(len(R)))
    )


@pytest.mark.parametrize("power", [0, 1, 2])
@settings(max_examples=20)
@given(seed=st.integers(0, 2**32), n=st.sampled_from([2, 32, 33, 600]), n_dims=st.integers(1, 5))
def test_stress_gradient_and_weights(simd, power, seed, n, n_dims):
    rng = np.random.default_rng(seed)
    X, Y, masses = (
        rng.normal(size=(n, 4)),
        rng.normal(size=(n, n_dims)),
        rng.integers(1, 4, n) * 1.0,
    )
    X[n // 2 :: 7], Y = X[-1] + 1, Y.astype(np.float32).astype(float)
    pairs = make_pairs(X, power, masses)
    R, r = squareform(pdist(X)) / pairs.dissimilarity.unit, squareform(pdist(Y))
    weights = weights_of(R, masses, power)
    pulls = 2 * weights * (r - R) / np.where(r > 0, r, 1)
    gradient = (pulls[:, :, None] * (Y[:, None] - Y)).sum(axis=1)
    value = pairs(Y)
    assert_allclose(value.shares, (weights * (R - r) ** 2).sum(axis=1) / 2, rtol=1e-4)
    assert value.total == pytest.approx(value.shares.sum(), rel=1e-6)
    rounding = 1e-6 * (weights * R).sum(axis=1).max()  # of R, which may nearly cancel r
    assert_allclose(value.gradient, gradient, atol=1e-5 * abs(gradient).max() + rounding)
    assert_allclose(pairs.weights, weights.sum(axis=1), rtol=1e-5)
    assert pairs.norm == pytest.approx((weights * R**2).sum() / 2, rel=1e-6)


@pytest.mark.parametrize("power", [0, 1, 2])
@pytest.mark.parametrize("n_dims", [2, 3, 4])
def test_the_gradient_by_finite_differences(simd, power, n_dims):
    rng = np.random.default_rng(0)
    pairs, Y, step = (
        make_pairs(rng.normal(size=(40, 5)), power),
        rng.normal(size=(40, n_dims)),
        1e-2,
    )
    slopes = [
        approx_fprime(Y.ravel(), lambda y: pairs(y.reshape(Y.shape)).total, h)
        for h in (step, -step)
    ]
    gradient = pairs(Y).gradient.ravel()
    assert_allclose(np.mean(slopes, axis=0), gradient, atol=2e-3 * abs(gradient).max())


@pytest.mark.parametrize(
    ("metric", "p"),
    [("minkowski", p) for p in (0.5, 1, 2, 3)]
    + [(m, 2) for m in ("chebyshev", "canberra", "cosine")],
)
def test_distances_are_the_neighbours_exact_ones(simd, metric, p):
    rng = np.random.default_rng(0)
    X = np.c_[rng.integers(3, size=150), rng.normal(size=(150, 4))]
    X[rng.random(X.shape) < 0.05] = np.nan
    X[100:, 1:] = 50 + rng.normal(size=(50, 4)) / 100  # close together, and far from the centre
    pairs, rows = make_pairs(X, metric=metric, p=p, categorical=[0]), np.arange(150)
    exact = pairs.dissimilarity.between(pairs.items, rows.repeat(150), np.tile(rows, 150)).reshape(
        150, -1
    )
    expected = (
        exact
        / pairs.dissimilarity.unit
        * (exact > 2e-6 * pairs.dissimilarity.unit)
        * (1 - np.eye(150))
    )
    assert_allclose(pairs.distances(rows, rows), expected, rtol=3e-5)


@pytest.mark.parametrize("power", [0, 1, 2])
@pytest.mark.parametrize("n_dims", [2, 3, 4])
def test_placing_finds_the_point_of_least_stress(simd, power, n_dims):
    X = np.random.default_rng(0).normal(size=(320, 6)) * [3, 2.5, 2, 1.5, 0.5, 0.5]
    pairs = make_pairs(X[:300], power)
    X, new = (
        X / pairs.dissimilarity.unit,
        pairs.dissimilarity.embed(learn_schema(X[300:]), slice(None), 1),
    )
    anchors = np.ascontiguousarray(X[:300, :n_dims])
    placed = pairs.as_anchors(anchors).place(new, 2)

    def stress(point, R):
        return np.sum((R - cdist([point], anchors)[0]) ** 2 / R**power)

    rows = list(zip(placed, X[300:, :n_dims], cdist(X[300:], X[:300]), strict=True))
    found = sum(stress(point, R) for point, _, R in rows)
    assert found < 1.01 * sum(minimize(stress, start, R).fun for _, start, R in rows)


def test_lbfgs_directions_are_those_of_the_bfgs_formula():
    points = np.random.default_rng(0).normal(1, 0.01, (4, 11))
    scaling = np.linspace(1, 2, 11)
    steps, changes = np.diff(points, axis=0), np.diff([rosen_der(x) for x in points], axis=0)
    memory = Memory(scaling)
    inverse = np.diag(scaling) * (steps[-1] @ changes[-1]) / (changes[-1] ** 2 @ scaling)
    for step, change in zip(steps, changes, strict=True):
        memory.record(step, change)
        left = np.eye(11) - np.outer(step, change) / (step @ change)
        inverse = left @ inverse @ left.T + np.outer(step, step) / (step @ change)
    direction, slope = memory.direction(gradient := rosen_der(points[-1]))
    assert_allclose(direction, -inverse @ gradient)
    assert slope == pytest.approx(direction @ gradient)
    assert rosen(points[-1] + direction) < rosen(points[-1])
