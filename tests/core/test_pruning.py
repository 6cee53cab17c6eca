import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from fastmine._core.ssv import Grower
from fastmine._core.table.presort import SortedColumns
from fastmine._core.tree import pruning
from fastmine._core.tree.nodes import find_leaves
from fastmine._core.tree.rule_list import ListSearch, pass_bits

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
