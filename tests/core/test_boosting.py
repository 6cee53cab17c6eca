"""The booster and its predictor against plain NumPy."""

from types import SimpleNamespace

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from scipy.special import expit, softmax

from fastmine._core import dispatch
from fastmine.models.boosting.ensemble import NODE
from fastmine.models.boosting.settings import TreeSettings

pytestmark = pytest.mark.usefixtures("simd")
MISSING, N_BINS, L2 = 255, 13, 2.0
EXACT = TreeSettings(6, 256, 1, 1, 1, L2, 0)


def random_bins(seed, n_rows=1500, n_columns=11):
    rng = np.random.default_rng(seed)
    bins = rng.integers(N_BINS, size=(n_rows, n_columns))
    bins[rng.random(n_rows) < 0.2, 0] = MISSING
    signal = np.sin(bins[:, 0]) + 2 * (bins[:, -1] == 5) + (bins[:, n_columns // 2] > 7)
    return bins.astype(np.uint8), signal + rng.normal(size=n_rows) / 3


def booster(bins, y, loss="squared", own=EXACT, weights=None, n_threads=1, signs=None):
    """The last column is categorical."""
    (n, width), padding = bins.shape, (0, -len(bins) % 64)
    rows = SimpleNamespace(
        features=SimpleNamespace(sources=np.arange(width)),
        by_row=bins,
        by_column=np.pad(np.ascontiguousarray(bins.T), ((0, 0), padding)),
        n_bins=np.full(width, N_BINS, np.int32),
        has_levels=np.arange(width) == width - 1,
    )
    scores = np.zeros((int(y.max()) + 1 if loss == "softmax" else 1, n + padding[1]), np.float32)
    y, weights = (v if v is None else np.pad(v, padding).astype("f4") for v in (y, weights))
    signs = np.zeros(width, np.int8) if signs is None else signs
    objective = SimpleNamespace(loss=loss, step_limit=np.inf)
    kernel = dispatch.booster.Booster(rows, signs, y, weights, scores, objective, own, 0, n_threads)
    return kernel, scores[:, :n]


def leaves_of(nodes, bins):
    leaves = np.zeros(len(bins), int)
    for i, node in enumerate(nodes.view(NODE)[1:], 1):
        passes = bins[:, node["column"]] + node["shift"] > node["threshold"]
        leaves[passes & (leaves == node["parent"])] = i
    return leaves


def each_tree(nodes, values, sizes):
    ends = sizes.cumsum()[:-1]
    by_tree = np.split(values, ends * (len(values) // len(nodes)))
    for own, leaf_values in zip(np.split(nodes, ends), by_tree, strict=True):
        yield own, leaf_values.reshape(-1, len(own))


def gain(gradients, weights, sides):
    scores = [gradients[s].sum() ** 2 / (weights[s].sum() + L2) for s in (*sides, np.any(sides, 0))]
    return scores[0] + scores[1] - scores[2]


def best_gain(bins, gradients, weights, inside):
    tests = [column <= b for column in bins.T for b in range(N_BINS)]
    tests += [(bins[:, 0] <= b) | (bins[:, 0] == MISSING) for b in range(N_BINS)]
    tests += [bins[:, -1] == b for b in range(N_BINS)]
    return max(gain(gradients, weights, [inside & left, inside & ~left]) for left in tests)


@settings(max_examples=8, deadline=None)
@given(seed=st.integers(0, 999), n_columns=st.integers(2, 19), weighted=st.booleans())
def test_each_split_is_the_best_of_any_leaf(seed, n_columns, weighted):
    bins, y = random_bins(seed, 1100, n_columns)
    weights = np.random.default_rng(seed).integers(3, size=len(y)) if weighted else np.ones(len(y))
    nodes, *_, gains = booster(bins, y, weights=weights if weighted else None)[0].grow(1, 1)
    assert len(nodes) == EXACT.max_leaves
    total = 0
    for i in range(1, len(nodes)):
        before, after = leaves_of(nodes[:i], bins), leaves_of(nodes[: i + 1], bins)
        made = gain(y * weights, weights, [after == i, after == nodes.view(NODE)["parent"][i]])
        best = max(best_gain(bins, y * weights, weights, before == leaf) for leaf in range(i))
        assert made == pytest.approx(best, rel=0.01)
        total += made
    assert gains.sum() == pytest.approx(total, rel=0.01)


def derivatives(loss, scores, y):
    if loss == "squared":
        return scores - y, np.ones_like(scores)
    if loss == "poisson":
        return np.exp(scores) - y, np.exp(scores)
    p = expit(scores) if loss == "logistic" else softmax(scores, axis=0)
    return p - (y if loss == "logistic" else y == np.arange(len(p))[:, None]), p * (1 - p)


@pytest.mark.parametrize("refits", [False, True])
@pytest.mark.parametrize("loss", ["squared", "poisson", "logistic", "softmax"])
def test_leaves_take_newton_steps(loss, refits):
    bins, y = random_bins(1)
    y = {"poisson": abs(y), "logistic": y > 0.5, "softmax": y.clip(0, 2.5) // 1}.get(loss, y)
    weights = np.arange(len(y)) % 3
    kernel, kept = booster(bins, y, loss, weights=weights)
    nodes, values, sizes, _ = kernel.grow(4, 0.5)
    if refits:
        weights = np.ones(len(y))
        kernel, kept = booster(bins, y, loss)
        values = kernel.refit(nodes, sizes, 0.5)
    scores = np.zeros(kept.shape)
    for own, leaf_values in each_tree(nodes, values, sizes):
        leaves = leaves_of(own, bins)
        g, h = (
            (each * weights) @ np.eye(len(own))[leaves] for each in derivatives(loss, scores, y)
        )
        assert_allclose(leaf_values, -0.5 * g / (h + L2), atol=2e-3)
        scores += leaf_values[:, leaves]
    assert_allclose(kept, scores, atol=1e-5)


def test_each_leaf_rests_on_one_column_or_on_two_partners():
    bins, y = random_bins(6)
    partners = np.eye(11, dtype=bool)
    partners[0, 10] = partners[10, 0] = True
    found = set()
    for nodes, _ in each_tree(
        *booster(bins, y, own=EXACT._replace(partners=partners))[0].grow(9, 0.5)[:3]
    ):
        paths = [frozenset()]
        for node in nodes.view(NODE)[1:]:
            paths[node["parent"]] |= {int(node["column"])}
            paths.append(paths[node["parent"]])
        found |= {path for path in paths if len(path) > 1}
    assert found == {frozenset({0, 10})}


def test_the_absolute_loss_finds_the_median():
    bins, _ = random_bins(2)
    y = np.random.default_rng(2).exponential(size=len(bins)) ** 2
    kernel, scores = booster(0 * bins, y, "absolute")
    kernel.grow(100, 0.5)
    assert np.mean(y < scores[0]) == pytest.approx(0.5, abs=0.04)


def test_a_sample_of_rows_gives_the_same_leaves_on_average():
    bins, y = random_bins(3, 60_000)
    sampled = EXACT._replace(row_share=0.2)
    nodes, values, *_ = booster(bins, y, own=sampled)[0].grow(1, 1)
    leaves = leaves_of(nodes, bins)
    means = np.bincount(leaves, y) / np.bincount(leaves)
    assert 1e-3 < abs(values - means).max() < 0.04


@pytest.mark.parametrize("random_cuts", [False, True])
@pytest.mark.parametrize("loss", ["squared", "softmax"])
def test_threads_change_nothing(loss, random_cuts):
    bins, y = random_bins(4, 20_000)
    own, y = TreeSettings(20, 6, 0.5, 0.7, 3, 1, 2, random_cuts), y.clip(0, 2.5) // 1
    one, three = (booster(bins, y, loss, own, n_threads=n)[0].grow(5, 0.3) for n in (1, 3))
    for a, b in zip(one, three, strict=True):
        assert_array_equal(a, b)


@pytest.mark.parametrize("n_rows", [1, 4, 5, 700])
@pytest.mark.parametrize("loss", ["squared", "softmax"])
def test_the_predictor_adds_up_the_leaves(loss, n_rows):
    bins, y = random_bins(5)
    kernel, scores = booster(bins, y.clip(0, 2.5) // 1, loss)
    trees = kernel.grow(7, 0.5)[:3]
    width = bins.shape[1]
    features = SimpleNamespace(
        sources=np.arange(width)[::-1].copy(),
        keys=np.tile(np.arange(N_BINS - 1) + 0.5, width),
        starts=np.arange(width + 1) * (N_BINS - 1),
        is_categorical=np.zeros(width, bool),
        fills=np.full(width, np.nan),
    )
    predictor = dispatch.predictor.Predictor(*trees, features, np.full(len(scores), 3.0), 2)
    values = np.where(bins == MISSING, np.nan, bins)[:n_rows, ::-1]
    sums = sum(
        own[:, leaves_of(nodes, bins[:n_rows])].astype(float) for nodes, own in each_tree(*trees)
    )
    assert_array_equal(predictor.outputs(values, 2), 3 + 2 * sums)
