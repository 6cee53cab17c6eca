import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from scipy.optimize import minimize
from scipy.special import log_softmax

from fastmine import BootstrapCommittee, BootstrapCommitteeRegressor
from fastmine._core import dispatch
from fastmine._core.forest import calibration, predictor
from fastmine.data.preprocessing.bins import Bins
from fastmine.data.schema import learn_schema
from fastmine.models.committees.sampling import Sampling

NODE = np.dtype([("child", "u4"), ("column", "u2"), ("threshold", "u1"), ("kind", "u1")])
SHARE = np.dtype([("label", "u4"), ("share", "f4")])


def draws(seed, n):
    """The bootstrap sample's weights, from SplitMix64."""
    z = np.uint64(seed) + np.arange(2, n + 2, dtype=np.uint64) * np.uint64(0x9E3779B97F4A7C15)
    z = (z ^ z >> 30) * np.uint64(0xBF58476D1CE4E5B9)
    z = (z ^ z >> 27) * np.uint64(0x94D049BB133111EB)
    return np.bincount((((z ^ z >> 31) >> 32) * np.uint64(n) >> 32).astype(int), minlength=n)


def goes_right(nodes, at, codes):
    child, column, threshold, kind = nodes[at].tolist()
    if kind == 2:
        return (
            np.unpackbits(nodes[child - 4 : child].view("u1"), bitorder="little")[codes[:, column]]
            > 0
        )
    return codes[:, column] + np.uint8(kind) > threshold


def gini(counts, right):
    sides = counts[right].sum(axis=0), counts[~right].sum(axis=0)
    return sum(side @ side / side.sum() for side in sides) if all(map(np.sum, sides)) else 0


def covariances(left, contrasts, unseen):
    """By batch: the covariance of a row's side with its contrast."""
    pair, weights = np.array([left, contrasts])[:, unseen["row"]], unseen["weight"]
    centred = pair - np.average(pair, axis=1, weights=weights, keepdims=True)
    return np.bincount(unseen["batch"], weights * centred.prod(axis=0), 32)


@given(
    st.integers(0, 2**32),
    st.sampled_from([1, 2, 40, 600]),
    st.integers(1, 4),
    st.booleans(),
    st.sampled_from([1, 3]),
)
def test_each_node_takes_the_best_cut_and_rows_get_their_leafs_shares(
    seed, n, k, categorical, size
):
    rng = np.random.default_rng(seed)
    k = min(k, 2) if categorical else k  # the best subset is sure only for two classes
    codes = rng.choice(np.array([0, 3, 254, 255], np.uint8), (n, 3))
    labels, is_categorical = (
        rng.integers(k, size=n, dtype=np.int32),
        np.array([categorical, False, False]),
    )
    rows, in_bag = np.arange(n, dtype=np.int32), np.zeros((1, n), np.uint8)
    units, rates = rows // size, rng.integers(1, 4, n).astype("f4") if size > 1 else None
    oob_rows = np.zeros(n, dispatch.builder.OUT_OF_BAG_ROW)
    oob_rows["row"], oob_rows["label"], oob_rows["batch"] = rows, labels, rows % 32
    oob_rows["weight"] = rng.uniform(0.5, 2, n)
    sampling, gains = Sampling(units, None, rates, rows, oob_rows), np.zeros((3, 32))
    ((tree, _),) = dispatch.builder.grow(
        codes, is_categorical, labels, k, 3, np.array([seed], "u8"), sampling, in_bag, gains, 1, 1
    )
    weights = draws(seed, units[-1] + 1)[units] * (1 if rates is None else rates)
    nodes, counts = np.frombuffer(tree, NODE), weights[:, None] * np.eye(k)[labels]
    assert_array_equal(in_bag[0], counts.any(axis=1))

    cuts = [
        (c > t) ^ (missing_left & (c == 255))
        for c in codes.T
        for t in (-1, 0, 3, 254)
        for missing_left in (False, True)
    ]
    cuts += [
        np.isin(codes[:, 0], [0, a, b]) for a in (0, 3, 254) for b in (0, 254, 255) if categorical
    ]
    shares, waiting = np.zeros((n, k)), [(k, np.ones(n, bool))]
    while waiting:
        at, rows = waiting.pop()
        own = counts * rows[:, None]
        best = max(gini(own, cut) for cut in cuts)
        if nodes[at]["kind"] > 2:
            assert best == 0 or np.count_nonzero(own.sum(axis=0)) == 1
            shares[rows] = own.sum(axis=0) / own.sum()
        else:
            right = goes_right(nodes, at, codes)
            assert gini(own, right) > best - 1e-4
            waiting += [(nodes[at]["child"], rows & ~right), (nodes[at]["child"] + 1, rows & right)]
            if (unseen := rows & (weights == 0)).sum() >= 6:
                first, second = (
                    own[side].sum(axis=0) / own[side].sum() for side in (~right, right)
                )
                contrasts = (first - second)[labels]
                gains[nodes[at]["column"]] -= covariances(~right, contrasts, oob_rows[unseen])
    assert_allclose(gains, 0, atol=1e-4)

    skipped = (rng.random((2, n)) < 0.3).astype(np.uint8)
    votes, corrections = predictor.vote(
        nodes.view("u8"), np.zeros(2, int), codes, k, categorical, 2, skipped
    )
    n_votes = 2 - skipped.sum(axis=0, dtype=int)[:, None]
    assert_allclose(votes + corrections, n_votes * shares, atol=1e-6)
    assert_array_equal(votes, n_votes * np.eye(k)[shares.argmax(axis=1)])


def fall_in_error(weights, y, right, sizes):
    """Of a cut, where `sizes` by row stand for the weights in the two sides' sizes."""
    excess = weights * (y - np.average(y, weights=weights))
    both = sizes[right].sum() * sizes[~right].sum()
    return excess[right].sum() ** 2 / both if both else -1


@given(st.integers(0, 2**32), st.sampled_from([1, 2, 40, 500]), st.booleans())
def test_a_tree_for_numbers_takes_the_best_cuts_and_its_leaves_hold_means(seed, n, binary):
    rng = np.random.default_rng(seed)
    codes = rng.choice(np.array([3, 255] if binary else [0, 3, 254, 255], np.uint8), (n, 4))
    y, rows = rng.normal(size=n).round(1).astype("f4"), np.arange(n, dtype=np.int32)
    oob_rows, rates = np.zeros(n, dispatch.builder.OUT_OF_BAG_ROW), rng.integers(1, 4, n)
    oob_rows["row"], oob_rows["batch"], oob_rows["weight"] = rows, rows % 32, rng.uniform(1, 2, n)
    sampling, gains = Sampling(rows, None, rates.astype("f4"), rows, oob_rows), np.zeros((4, 32))
    seeds, in_bag = np.array([seed], "u8"), np.zeros((1, n), np.uint8)
    ((tree, _),) = dispatch.builder.grow(
        codes, np.arange(4) == 0, y, 0, 4, seeds, sampling, in_bag, gains, 1, 1
    )
    nodes, drawn, y = np.frombuffer(tree, NODE), draws(seed, n) * rates, y.astype(float)
    cuts = [(c > t) ^ (m & (c == 255)) for c in codes.T for t in (0, 3, 254) for m in (False, True)]
    cuts += [np.isin(codes[:, 0], [0, a, b]) for a in (0, 3, 254) for b in (0, 254, 255)]

    means, waiting = np.zeros(n), [(0, np.ones(n, bool))]
    while waiting:
        at, rows = waiting.pop()
        weights, seen = drawn * rows, rows & (drawn > 0)
        is_small = seen.sum() <= n // 4
        sizes = seen if is_small else weights
        best = max(fall_in_error(weights, y, cut, sizes) for cut in cuts)
        if nodes[at]["kind"] == 5:
            assert best < 0 or not np.ptp(y[seen]) or seen.sum() <= 4
            means[rows] = np.average(y, weights=weights)
            continue
        right = goes_right(nodes, at, codes)
        # A random cut is sure to be a column's best only where there is no other.
        least = 0 if is_small and not binary else max(0.98 * best - 1e-3, 0)
        assert fall_in_error(weights, y, right, sizes) >= least
        waiting += [(nodes[at]["child"], rows & ~right), (nodes[at]["child"] + 1, rows & right)]
        if (unseen := rows & ~seen).sum() >= 6:
            first, second = (np.average(y, weights=weights * side) for side in (~right, right))
            gains[nodes[at]["column"]] -= covariances(
                ~right, (first - second) * y, oob_rows[unseen]
            )
    assert_allclose(gains, 0, atol=1e-3)

    skipped = (rng.random((2, n)) < 0.3).astype(np.uint8)
    sums = predictor.sum_leaves(nodes.view("u8"), np.zeros(2, int), codes, True, 2, skipped)
    assert_allclose(sums, (2 - skipped.sum(axis=0, dtype=int)) * means, atol=1e-5)


@pytest.mark.parametrize("kind", [BootstrapCommittee, BootstrapCommitteeRegressor])
def test_the_trees_are_the_same_at_every_level_and_on_any_threads(kind, simd, monkeypatch):
    rng = np.random.default_rng(0)
    X = np.where(rng.random((5000, 40)) < 0.05, np.nan, rng.normal(size=(5000, 40)))
    y = np.nansum(X[:, -3:], axis=1).round()
    found = kind(n_estimators=4, n_threads=2).fit(X, y.clip(-2, 2)).forest_
    monkeypatch.setattr(dispatch, "level", "baseline")
    expected = kind(n_estimators=4, n_threads=1).fit(X, y.clip(-2, 2)).forest_
    assert_array_equal(found.nodes, expected.nodes)
    assert_array_equal(found.importances, expected.importances)


@given(st.integers(0, 2**32), st.sampled_from([1, 2, 5]), st.sampled_from([1, 20]))
def test_calibration_finds_the_best_slopes_and_keeps_the_leading_class(seed, k, most):
    rng = np.random.default_rng(seed)
    truth, weights = rng.dirichlet(np.arange(k) + 0.3, 300), rng.uniform(0.5, 2, 300)
    shares, labels = rng.multinomial(8, truth) / 8, rng.multinomial(1, truth).argmax(axis=1)
    log_priors, floor = np.log(truth.mean(axis=0)), 0.03 / k
    rarity = np.minimum(log_priors - log_priors[shares.argmax(axis=1), None], 0)
    terms = np.dstack([np.log(shares + floor) - shares / (1 + floor), shares, rarity])

    def loss(slopes):
        logs = log_softmax(terms @ slopes, axis=1)[np.arange(300), labels]
        return np.sum((slopes - [1, 1, 0]) ** 2) / 4 - weights @ logs

    slopes = calibration.fit_slopes(shares, log_priors, labels.astype("i4"), weights, most)
    assert ((slopes >= 0.01) & (slopes <= most)).all()
    assert loss(slopes) < minimize(loss, [1, 1, 0.5], bounds=[(0.01, most)] * 3).fun + 0.1
    sums = 8 * shares
    calibration.calibrate(sums, slopes, log_priors, 0.75)
    assert_allclose(sums / 8, 0.25 * shares + 0.75 * np.exp(log_softmax(terms @ slopes, axis=1)))
    assert_array_equal(sums.argmax(axis=1), shares.argmax(axis=1))


@given(st.integers(0, 2**32), st.sampled_from([1, 2, 255, 256, 3000]))
def test_bins(seed, n):
    rng = np.random.default_rng(seed)
    X = pd.DataFrame({"x": rng.lognormal(0, 5, n), "gappy": rng.choice([1, 2, np.nan], n)})
    table = learn_schema(X.assign(s=rng.choice(["a", "b", "b"], n)))
    bins = Bins.learn(table, 2)
    codes = bins.code(table.values, 2)
    assert_array_equal(codes[:, 0], bins.keys_of(0).searchsorted(X.x))
    assert len(np.unique(codes[:, 0])) == bins.counts[0] >= (n if n < 256 else 200)
    assert_array_equal(codes[:, 1] == 255, np.isnan(table.values[:, 1]))
    filled, _, new = bins.code(np.array([[np.nan, 1, -1]]), 1)[0]
    assert (filled, new) == (np.sort(codes[:, 0])[(n - 1) // 2], 254)
    assert np.bincount(codes[:, 2]).argmax() == 0


@given(st.integers(0, 2**32), st.sampled_from([300, 20_000]), st.sampled_from([1, 3]))
def test_cuts_go_evenly_by_rows_values_and_distance(seed, n, digits):
    x = np.sort(np.random.default_rng(seed).lognormal(3, 2, n).round(digits))
    values, starts = np.unique(x, return_index=True)
    way = (values - x[0]) / np.ptp(x)
    due = (255 * (0.4 * starts / n + 0.4 * np.arange(len(values)) / len(values) + 0.2 * way)) // 1
    expected = np.flatnonzero(np.diff(due) if len(values) > 255 else np.diff(values)) + 1
    keys = Bins.learn(learn_schema(x[:, None]), 1).keys_of(0)
    assert_array_equal(values.searchsorted(keys, "right"), expected[:254])


@given(st.integers(0, 2**32), st.sampled_from([0, 0.3]))
def test_values_vote_as_their_bins_do(seed, missing):
    rng = np.random.default_rng(seed)
    X = rng.integers(4, size=(90, 5)) * np.array([1.0, 1, 1, 0, 0])
    X[:60, 1::2][rng.random((60, 2)) < missing] = np.nan
    X[60:] += rng.choice([np.nan, -9, 0, 0.5, 9], (30, 5))
    own = BootstrapCommittee(n_estimators=5).fit(X[:60], rng.integers(2, size=60)).forest_
    by_codes = predictor.vote(own.nodes, own.roots, own.bins.code(X, 1), own.n_classes, False, 1)
    by_values = predictor.vote(own.nodes, own.roots, X, own.n_classes, False, 1, bins=own.bins)
    assert_array_equal(by_values, by_codes)
