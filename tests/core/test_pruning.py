import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.special import rel_entr

from fastmine._core.ssv import Grower
from fastmine._core.table.presort import SortedColumns
from fastmine._core.tree import estimates, pruning
from fastmine._core.tree.nodes import find_leaves
from fastmine._core.tree.rule_list import ListSearch, pass_bits
from fastmine.rules.routing import Router

seeds = st.integers(0, 2**32)


def noisy_tree(seed):
    rng = np.random.default_rng(seed)
    X = rng.normal(size=(150, 3))
    y = np.digitize(X[:, 0] + rng.normal(size=150), [-1, 1]).astype(np.int32)
    columns = SortedColumns.sort(X[:100], y[:100], 3, 1)
    return X, y, *Grower(columns, np.zeros(3, bool)).grow(columns)


def cheapest(nodes, alpha, i=0):
    right = nodes["right"][i]
    split = cheapest(nodes, alpha, i + 1) + cheapest(nodes, alpha, i + right) if right else np.inf
    return min(nodes["cost"][i] + alpha, split)


def highest_degree(nodes, i):
    cost, right = nodes["cost"], i + nodes["right"][i]
    if right == i:
        return -np.inf
    below = highest_degree(nodes, i + 1), highest_degree(nodes, right)
    return max(cost[i] - cost[i + 1] - cost[right], *below)


@given(seed=seeds, alpha=st.floats(0, 5))
def test_weakest_links_give_the_cheapest_subtree_at_any_alpha(seed, alpha):
    nodes = noisy_tree(seed)[2]
    pruned = pruning.collapse(nodes, pruning.weakest_links(nodes, nodes["cost"].copy()) > alpha)
    total = (pruned["cost"][pruned["right"] == 0] + alpha).sum()
    assert total == pytest.approx(cheapest(nodes, alpha))


@given(seed=seeds)
def test_degrees(seed):
    nodes = noisy_tree(seed)[2]
    assert pruning.degrees(nodes, nodes["cost"]).tolist() == [
        highest_degree(nodes, i) for i in range(len(nodes))
    ]


@given(seed=seeds, degree=st.integers(0, 3))
def test_held_out_gains_add_up_to_the_cost_of_any_subtree(seed, degree):
    X, y, nodes, terms = noisy_tree(seed)
    costs, weights = np.random.default_rng(seed).random((3, 3)), np.linspace(1, 2, len(y))
    at_root, gains = pruning.held_out_gains(
        nodes, find_leaves(nodes, terms, X, 1), y, weights, costs
    )
    keep = pruning.degrees(nodes, nodes["cost"]) > degree
    pruned = pruning.collapse(nodes, keep)
    decisions = pruned["label"][find_leaves(pruned, terms, X, 1)]
    assert at_root - gains[keep].sum() == pytest.approx(weights @ costs[y, decisions])


@given(seed=seeds)
def test_a_sweep_reports_the_cost_of_its_list_and_never_raises_it(seed):
    X, y, nodes, terms = noisy_tree(seed)
    tests, rng = nodes[nodes["right"] > 0], np.random.default_rng(seed)
    left = (X[:, tests["column"]] <= tests["threshold"]).T
    passed = pass_bits(tests, terms, X, np.arange(len(X)), 2)
    assert (np.unpackbits(passed.view(np.uint8), 1, len(X), "little") == left).all()

    def errors(rules):
        holds = [np.all([left[p] if p >= 0 else ~left[~p] for p in ps], axis=0) for ps, _ in rules]
        labels = [label for _, label in rules]
        return [np.sum(np.select([*holds, y >= 0], [*labels, other]) != y) for other in range(3)]

    rules = [(rng.integers(-len(tests), len(tests), 3).tolist(), i % 3) for i in range(6)]
    shorter, _, cost = ListSearch(passed, y, np.ones(len(y))).sweep(rules, 1 - np.eye(3), 0, 0)
    assert cost in errors(shorter)
    assert cost <= min(errors(rules))


@given(seed=seeds, numeric=st.booleans())
def test_a_sweep_that_may_add_tests_never_raises_the_loss(seed, numeric):
    X, y, nodes, terms = noisy_tree(seed)
    tests, rng = nodes[nodes["right"] > 0], np.random.default_rng(seed)
    left, amounts = (X[:, tests["column"]] <= tests["threshold"]).T, X[:, 0].copy()
    costs, weights = rng.random((1 if numeric else 3, 5)), rng.uniform(1, 2, len(y))
    by_row = (amounts[:, None] - costs) ** 2 if numeric else costs[y]
    passed = pass_bits(tests, terms, X, np.arange(len(X)), 1)
    search = ListSearch(passed, y, weights, amounts if numeric else None, len(tests))

    def first(rules):
        holds = [
            np.all([y >= 0, *(left[p] if p >= 0 else ~left[~p] for p in ps)], 0) for ps, _ in rules
        ]
        return np.argmax([*holds, y >= 0], axis=0)

    def losses(rules):
        decisions = (np.array([d for _, d in rules] + [other])[first(rules)] for other in range(5))
        return np.array([weights @ by_row[np.arange(len(y)), each] for each in decisions])

    rules = [(rng.integers(-len(tests), len(tests), 2).tolist(), i) for i in range(4)]
    changed, _, cost = search.sweep(rules, costs, 0, 0)
    assert search.apply(changed).tolist() == first(changed).tolist()
    assert np.abs(losses(changed) - cost).min() < 1e-9
    assert cost <= losses(rules).min() + 1e-9


def test_a_sweep_adds_the_test_that_a_rule_lacks():
    X, _, nodes, terms = noisy_tree(0)
    tests = nodes[nodes["right"] > 0]
    left = X[:, tests["column"]] <= tests["threshold"]
    other = np.flatnonzero(tests["column"] != tests["column"][0])[0]
    y = (left[:, 0] & ~left[:, other]).astype(np.int32)
    passed = pass_bits(tests, terms, X, np.arange(len(X)), 1)
    search = ListSearch(passed, y, np.ones(len(y)), None, len(tests))
    assert search.sweep([([0], 1)], 1 - np.eye(2), 0.1, 0.1)[2] == 0


@given(seed=seeds)
def test_nodes_are_shrunk_towards_their_parents(seed):
    X, y, nodes, terms = noisy_tree(seed)
    parents, reached = Router(nodes, terms).parents, find_leaves(nodes, terms, X, 1)
    totals = np.zeros((len(nodes), 6))
    np.add.at(totals, reached, by_row := np.c_[np.eye(3)[y], X[:, :1] ** [0, 1, 2]])
    estimates.sum_upwards(parents, totals)
    assert totals[0] == pytest.approx(by_row.sum(axis=0))
    counts, sums, doubts = totals[:, :3].copy(), totals[:, 3:].copy(), np.full(len(nodes), 5.0)
    shares, means = counts / sums[:, :1], sums[:, 1] / sums[:, 0]
    for i, parent in list(enumerate(parents))[1:]:
        g = 2 * sums[i, 0] * rel_entr(shares[i], shares[parent]).sum()
        shares[i] += (shares[parent] - shares[i]) * 5 / (g + 5)
        error = max(sums[i, 2] / sums[i, 0] - means[i] ** 2, 0) / sums[i, 0]
        gap = means[parent] - means[i]
        means[i] += gap * 5 * error / (gap**2 + 5 * error or 1)
    assert estimates.shrunk_shares(parents, counts, doubts) == pytest.approx(shares, abs=1e-9)
    assert estimates.shrunk_means(parents, sums, doubts) == pytest.approx(means, abs=1e-6)
