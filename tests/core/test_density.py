import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose
from scipy.special import log_softmax, logsumexp

from fastmine._core import dispatch
from fastmine.data.preprocessing.coder import Coder
from fastmine.data.schema import learn_schema
from fastmine.models.common.fuzzy_units import parameters_by_unit
from fastmine.models.fsm import merge_prune
from fastmine.models.fsm.nodes import RANK, MixtureSpec, Nodes
from fastmine.models.fsm.settings import FSMSettings

pytestmark = pytest.mark.usefixtures("simd")
SHAPES = [("gaussian", False), ("gaussian", True), ("triangular", False), ("trapezoidal", False)]


def problem(membership, rotated, n_nodes, n_numbers=3, seed=0):
    rng = np.random.default_rng(seed)
    X = pd.DataFrame(rng.normal(size=(50, n_numbers))).add_prefix("x")
    table = learn_schema(X.assign(s=rng.choice(["a", "b", "c"], 50)))
    coder = Coder.learn(table, "standard", 1)
    inputs, labels = coder.code(table, 1, np.nan), np.arange(50, dtype=np.int32) % 2
    inputs.numbers[::5, 0] = np.nan
    spec = MixtureSpec.learn(membership, rotated, np.array([25, 25]), coder, inputs)
    parameters = spec.background + rng.normal(0, 0.2, (n_nodes, len(spec.background))).astype("f4")
    return Nodes.sorted(spec, parameters, np.arange(n_nodes) % 2), inputs, labels


def log_terms(nodes, own, inputs):
    """By row and node: the logarithm of mass * density."""
    spec, slices = nodes.spec, nodes.spec.slices
    z = (inputs.numbers[:, None] - own[:, slices.centres]) * np.exp(own[:, slices.sharpness])
    logs = -(z**2)
    if spec.steepness:
        straight = spec.steepness * (1 - abs(z))
        logs = np.log(straight.clip(1 / 16, 1)) + np.minimum(16 * straight - 1, 0)
    total = np.nansum(logs + own[:, slices.sharpness] - spec.log_area, axis=2)
    if spec.rotated:
        U = own[:, slices.rotations].reshape(len(own), -1, RANK)
        total -= (np.einsum("rnj,njk->rnk", np.nan_to_num(z), U) ** 2).sum(axis=2)
        total += np.linalg.slogdet(np.eye(RANK) + U.transpose(0, 2, 1) @ U)[1] / 2
    levels = log_softmax(own[:, slices.slots][:, 2:5], axis=1)
    return total + levels[:, inputs.slots[:, 0] - 2].T + log_softmax(own[:, -1])


@pytest.mark.parametrize(("membership", "rotated"), SHAPES)
@settings(max_examples=10)
@given(st.sampled_from([2, 32, 70]), st.sampled_from([2, 5, 35]), st.integers(0, 99))
def test_densities(membership, rotated, n_nodes, n_numbers, seed):
    nodes, inputs, _ = problem(membership, rotated, n_nodes, n_numbers, seed)
    tiled = nodes.tiled()
    dispatch.density.derive_tiles(tiled, inputs)
    probabilities, logs, winners = tiled.evaluate(inputs, 2)
    terms = log_terms(nodes, nodes.parameters.astype(float), inputs)
    background = np.nansum(-abs(inputs.numbers) / 3 - np.log(6), axis=1) + np.log(
        1e-4 * nodes.spec.shares[inputs.slots[:, 0]]
    )
    assert_allclose(logs, np.logaddexp(logsumexp(terms, axis=1) - 1e-4, background), 1e-4, 1e-4)
    assert_allclose(terms[np.arange(50), winners], terms.max(axis=1), 1e-5)
    first = np.exp(logsumexp(terms[:, nodes.labels == 0], axis=1) - logsumexp(terms, axis=1))
    prior_share = np.exp(background - logs) / 2
    assert_allclose(probabilities[:, 0], first * (1 - prior_share) + prior_share / 2, atol=1e-3)


@pytest.mark.parametrize(("membership", "rotated"), SHAPES)
def test_adaptation_ends_where_finite_differences_of_the_objective_vanish(membership, rotated):
    nodes, inputs, labels = problem(membership, rotated, 4)
    own, slices = FSMSettings(likelihood=0.5, rotation_prior=3), nodes.spec.slices

    def objective(at):
        terms = log_terms(nodes, at, inputs)
        joint = logsumexp(terms, axis=1, b=nodes.labels == labels[:, None])
        widths = at[:, slices.sharpness] - at[:, slices.sharpness].mean(axis=0)
        levels = log_softmax(at[:, slices.slots][:, 2:5], axis=1) @ nodes.spec.shares[2:5]
        return (
            ((1 + own.likelihood) * joint - logsumexp(terms, axis=1)).sum()
            - own.centre_prior / 2 * (at[:, slices.centres] ** 2).sum()
            - own.width_prior / 2 * (widths**2).sum()
            - own.rotation_prior / 2 * np.log1p(at[:, slices.rotations] ** 2).sum()
            + own.level_prior * levels.sum()
        )

    def gradient(at):
        steps = 1e-2 * np.eye(at.size).reshape(-1, *at.shape)
        return np.array([objective(at + h) - objective(at - h) for h in steps]) / 2e-2

    tiled = nodes.tiled()
    dispatch.adam.adapt([tiled], [np.arange(50)], inputs, labels, own._asdict(), 50, 3000, 1)
    before, after = nodes.parameters.astype(float), parameters_by_unit(tiled.parameters, 4)
    # A straight side has kinks, at which the slope need not vanish.
    limit = 0.02 if membership == "gaussian" else 0.15
    assert np.linalg.norm(gradient(after)) < limit * np.linalg.norm(gradient(before))
    assert objective(after) > objective(before)


def test_nodes_are_added_merged_dropped_and_lose_idle_columns():
    nodes, inputs, _ = problem("gaussian", False, 4)
    nodes.parameters[:, 0] = -3, 3, -3, 3
    row = inputs.take([1])
    row.numbers[0, 0] = 5
    more = merge_prune.with_new_nodes(nodes, row, np.array([0]), 0.5)
    assert more.labels.tolist() == [0, 0, 0, 1, 1]
    assert more.parameters[2, 0] == 4

    duplicates = nodes.take([0, 0, 1, 2, 3])
    merged, correct = merge_prune.with_duplicates_merged(duplicates, np.array([3, 4, 1, 1, 0]), 0.1)
    assert correct.tolist() == [7, 1, 1, 0]
    assert_allclose(merged.masses, [2 * duplicates.masses[0], *duplicates.masses[2:]], 1e-6)
    kept, correct = merge_prune.without_idle(merged, correct)
    assert (kept.labels.tolist(), correct.tolist()) == ([0, 1], [7, 1])

    selected = merge_prune.with_columns_selected(kept, np.array([1, 1]), 3)
    assert selected.used.tolist() == [[True, False, False, False, True]] * 2
    assert_allclose(selected.divergences[:, 1:], 0, atol=1e-9)
