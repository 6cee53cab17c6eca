from itertools import combinations_with_replacement, product

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose

from fastmine._core.fsm.box_risks import RiskList
from fastmine._core.fsm.box_search import BOX, BoxList


def passes(bound, bins):
    return np.unpackbits(bound["bins"].view("u1"), bitorder="little")[bins[:, bound["column"]]] > 0


def route(boxes, bins):
    owners = np.full(len(bins), len(boxes))
    for k, box in reversed(list(enumerate(boxes))):
        bounds = [passes(bound, bins) for bound in box["bounds"][: box["n_bounds"]]]
        owners[np.all([*bounds, np.ones(len(bins), bool)], axis=0)] = k
    return owners


def decide(boxes, default, bins):
    return np.r_[boxes["label"], default][route(boxes, bins)]


def search(bins, labels, n_training, costs, alpha):
    missing = (bins == 255).any(axis=0).tolist()
    outside = np.zeros((0, len(bins)), np.uint8)
    own = BoxList(bins, labels, n_training, [5] * 3, [False, False, True], missing, costs, outside)
    own.start(np.zeros(0, BOX))
    while own.improve(alpha, 0.25):
        pass
    return own


@given(st.integers(0, 2**32), st.integers(1, 150), st.sampled_from([0, 0.2]))
def test_the_list_costs_what_it_says_and_no_bound_of_its_first_box_can_do_better(seed, n, missing):
    rng = np.random.default_rng(seed)
    bins = np.where(rng.random((n + 9, 3)) < missing, 255, rng.integers(5, size=(n + 9, 3))).astype(
        "u1"
    )
    labels = ((bins[:, 0] > 2) + (bins[:, 2] % 2) * (rng.random(n + 9) < 0.8)).astype(np.int32)
    costs = rng.integers(1, 4, (3, 3)) * (1 - np.eye(3))
    own = search(bins, labels, n, costs, 0.5)
    boxes, true = own.to_array(), costs[labels, decide(own.to_array(), own.default, bins)]
    assert own.errors() == (true[:n].sum(), true[n:].sum(), np.count_nonzero(true[:n]))
    if not len(boxes):
        return
    gains = (
        costs[labels, decide(boxes[1:], own.default, bins)] - costs[labels, boxes[0]["label"]]
    )[:n]
    bounds, bins = boxes[0]["bounds"][: boxes[0]["n_bounds"]], bins[:n]
    for j in range(3):
        others = [passes(bound, bins) for bound in bounds if bound["column"] != j]
        near = gains * np.all([*others, np.ones(n, bool)], axis=0)
        present = [passes(bound, bins) for bound in bounds if bound["column"] == j] or [True]
        ranges = (range(a, b + 1) for a, b in combinations_with_replacement(range(5), 2))
        subsets = (np.flatnonzero(each) for each in product([0, 1], repeat=5))
        best = max(
            near @ np.isin(bins[:, j], list(each)) for each in (subsets if j == 2 else ranges)
        )
        assert (near * present[0]).sum() >= best - 0.5  # two premises' alpha


def test_boxes_that_split_one_region_become_one():
    bins = np.array(list(product(range(5), repeat=3)), dtype=np.uint8)
    labels = (bins[:, 0] < 2).astype(np.int32)
    own = search(bins, labels, len(bins), 1 - np.eye(2), 1)
    halves = own.to_array().repeat(2)
    halves["n_bounds"] = 2
    halves["bounds"][:, 1] = [([0b00011, 0, 0, 0], 1, 0, 1, 1), ([0b11100, 0, 0, 0], 1, 2, 4, 1)]
    own.start(halves)
    own.improve(1, 0.25)
    assert (own.to_array()["n_bounds"].tolist(), own.errors()[2]) == ([1], 0)


def test_blocks_and_threads_change_nothing():
    rng = np.random.default_rng(0)
    bins = rng.integers(5, size=(17_000, 32), dtype=np.uint8)
    concept = (bins[:, 0] > 2) & (bins[:, 9] < 2)
    labels = (concept ^ (rng.random(17_000) < 0.1)).astype(np.int32)
    costs, lists = np.array([[0, 0.3], [1.7, 0]]), []
    for n_threads in (1, 3):
        columns = [5] * 32, [False] * 32, [False] * 32
        own = BoxList(bins, labels, 16_500, *columns, costs, bins.T[:0], n_threads)
        own.start(np.zeros(0, BOX))
        while own.improve(20, 5):
            pass
        lists.append(decide(own.to_array(), own.default, bins))
        true = costs[labels, lists[-1]]
        assert_allclose(own.errors()[:2], (true[:16_500].sum(), true[16_500:].sum()), 1e-6)
    assert (np.array(lists) == concept).all()


def test_a_weight_counts_as_so_many_copies():
    rng = np.random.default_rng(1)
    bins, copies = rng.integers(5, size=(400, 3), dtype=np.uint8), rng.integers(1, 6, 400)
    labels = ((bins[:, 0] > 2) ^ (copies > 4) ^ (rng.random(400) < 0.1)).astype(np.int32)
    rest = [5] * 3, [False, False, True], [False] * 3, 1 - np.eye(2), bins.T[:0]
    own = BoxList(bins, labels, 300, *rest, weights=copies)
    own.start(np.zeros(0, BOX))
    while own.improve(8, 0.25):
        pass
    costs = copies * (decide(own.to_array(), own.default, bins) != labels)
    assert own.errors() == (costs[:300].sum(), costs[300:].sum(), costs[:300].sum())
    rows = np.arange(400).repeat(copies)
    repeated = search(bins[rows], labels[rows], copies[:300].sum(), 1 - np.eye(2), 8)
    assert own.errors() == repeated.errors()


def test_synthetic_rows_do_not_make_a_box_believable():
    bins = np.array([[0]] * 30 + [[1]] * 60, np.uint8)
    rest = 1 - bins[:, 0].astype(np.int32), 90, [2], [False], [False], 1 - np.eye(2), bins.T[:0]
    for n_synthetic, n_boxes in (25, 1), (26, 0):
        own = BoxList(bins, *rest, min_rows=5, n_synthetic=n_synthetic)
        own.start(np.zeros(0, BOX))
        own.improve(1, 0.25)
        assert own.n_boxes == n_boxes


def risk_list(bins, labels, n_training, pseudocounts, falls, **more):
    n_columns = bins.shape[1]
    own = RiskList(
        pseudocounts,
        1,
        falls,
        bins=bins,
        labels=labels,
        n_training=n_training,
        n_bins=[5] * n_columns,
        is_categorical=[j == 2 for j in range(n_columns)],
        has_missing=(bins == 255).any(axis=0).tolist(),
        outside=bins.T[:0],
        **more,
    )
    own.start(np.zeros(0, BOX))
    for alpha in (4, 1, 0.25):
        own.improve(alpha, alpha)
    return own


@given(st.integers(0, 2**32), st.integers(1, 400), st.sampled_from([2, 3]))
def test_a_list_of_risks_has_the_log_loss_of_its_smoothed_shares(seed, n, n_classes):
    rng = np.random.default_rng(seed)
    bins = np.where(rng.random((n + 9, 3)) < 0.1, 255, rng.integers(5, size=(n + 9, 3)))
    labels = rng.binomial(n_classes - 1, (bins % 5).sum(axis=1) / 12).astype(np.int32)
    weights, pseudocounts = rng.uniform(0.5, 2, n + 9), rng.uniform(0.5, 2, n_classes)
    own = risk_list(bins.astype("u1"), labels, n, pseudocounts, n_classes == 2, weights=weights)
    owners, shares = route(own.to_array(), bins), np.tile(pseudocounts, (own.n_boxes + 1, 1))
    np.add.at(shares, (owners[:n], labels[:n]), weights[:n])
    shares /= shares.sum(axis=1, keepdims=True)
    losses = -weights * np.log(shares[owners, labels])
    assert_allclose(own.errors()[:2], (losses[:n].sum(), losses[n:].sum()), 1e-4)
    assert n_classes > 2 or (np.diff(shares[:, 1]) < 0).all()
    assert own.route(own.to_array()).tolist() == owners[:n].tolist()


@pytest.mark.parametrize("n_threads", [1, 3])
def test_nested_risks_are_found_in_falling_order(n_threads):
    rng = np.random.default_rng(0)
    bins = rng.integers(5, size=(17_000, 32), dtype=np.uint8)
    tiers = np.select([(bins[:, 0] > 2) & (bins[:, 9] < 2), bins[:, 0] > 2], [0, 1], 2)
    labels = (rng.random(17_000) < np.array([0.4, 0.15, 0.02])[tiers]).astype(np.int32)
    premiums = np.full(32, 40)
    own = risk_list(bins, labels, 17_000, np.ones(2), True, n_threads=n_threads, premiums=premiums)
    assert (route(own.to_array(), bins) == tiers).all()
