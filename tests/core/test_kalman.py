import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose
from scipy.special import expit

from fastmine._core import dispatch
from fastmine.data.preprocessing.coder import CodedRows
from fastmine.models.common.fuzzy_units import parameters_by_unit
from fastmine.models.incnet.networks import Networks
from fastmine.models.incnet.settings import NUMBERS

pytestmark = pytest.mark.usefixtures("simd")
FROZEN = {"growth": np.inf, "pruning": 0, "merging": 0, "drift": 0}
EAGER = FROZEN | {"growth": -1, "pause": 0}


def network(shape, height, full, max_units, **settings):
    return Networks.empty(shape, height, full, max_units, NUMBERS._replace(**settings), 1)


def numbers(X):
    X = np.asarray(X, dtype=np.float32)
    return CodedRows(X.reshape(len(X), -1), np.zeros((len(X), 0), np.int32))


def learn(net, inputs, y, **settings):
    net.settings.update(settings)
    y = np.asarray(y, dtype=float)
    net.learn(inputs, y, np.zeros(len(y), np.int32), np.arange(len(y)), 1)
    return net.states[0]


def unpack(blocks, size):
    n_blocks = -(-size // 8)
    P = np.zeros((n_blocks, 8, n_blocks, 8))
    for block, i, j in zip(blocks.reshape(-1, 8, 8), *np.tril_indices(n_blocks), strict=False):
        P[j, :, i], P[i, :, j] = block.T, block
    return P.reshape(8 * n_blocks, -1)[:size, :size]


def whole_state(net):
    """All parameters, the bias and then each unit's weight and lines, and their covariance."""
    n_units = net.states["n_units"][0]
    lines, variances = (parameters_by_unit(each[0], n_units) for each in (net.tiles, net.variances))
    parameters = np.r_[net.weights[0, 0], np.c_[net.weights[0, 1:][:n_units], lines].ravel()]
    P = np.diag(np.r_[0, np.c_[np.zeros(n_units), variances].ravel()])
    coupled = np.r_[0, 1 : len(P) : 1 if net.stride > 1 else 1 + lines.shape[1]]
    P[np.ix_(coupled, coupled)] = unpack(net.covariance[0], len(coupled))
    return parameters, P


def reference_output(parameters, shape, height, x, slots):
    units = parameters[1:].reshape(-1, 1 + height)
    first_slot = 1 + (2 + shape) * len(x)
    centre, sharpness, *skirt = (
        units[:, 1:first_slot].reshape(len(units), len(x), -1).transpose(2, 0, 1)
    )
    z = (x - centre) * sharpness
    if shape:
        h = 2 * np.arccosh(1 / skirt[0])
        grades = expit(2 * z + h) * (1 - expit(2 * z - h)) / expit(h) ** 2
    else:
        grades = np.exp(-(z**2))
    penalties = units[:, first_slot + slots].sum(axis=1)
    return parameters[0] + units[:, 0] @ (grades.prod(axis=1) * np.exp(-penalties))


@pytest.mark.parametrize("label", [-1, 0])
@pytest.mark.parametrize(("full", "n_units"), [(False, 3), (False, 35), (True, 3), (True, 35)])
@pytest.mark.parametrize("shape", [0, 1])
def test_a_step_is_the_textbooks_with_finite_differences(shape, full, n_units, label):
    rng = np.random.default_rng(0)
    slots = (rng.integers(2, size=(300, 2)) + np.array([0, 2])).astype(np.int32)
    inputs, y = CodedRows(rng.normal(size=(300, 2)).astype("f4"), slots), rng.integers(2, size=300)
    height = 2 * (2 + shape) + 4
    net = network(shape, height, full, n_units, sharpness=0.4, narrowing=1, sharpness_prior=0.01)
    net.states["label"] = label
    assert learn(net, inputs.take(slice(295)), y[:295], **EAGER)["n_units"] == n_units
    net.tiles[0, :, -4:] += 0.3  # away from where they are clipped

    for i in range(295, 300):
        (parameters, P), row = whole_state(net), inputs.take(slice(i, i + 1))

        def f(at, i=i):
            return reference_output(at, shape, height, inputs.numbers[i], slots[i])

        d = np.array([f(parameters + h) - f(parameters - h) for h in 1e-6 * np.eye(len(P))]) / 2e-6
        variance = d @ P @ d
        assert_allclose(net.predictor().outputs(row, 1), f(parameters), 1e-4, 1e-6)
        assert_allclose(net.output_variances(row, 1), variance, 1e-4, 1e-6)
        if label < 0:
            noise = net.states["noise"][0]
            precision = 1 / (noise + ((y[i] - f(parameters)) ** 2 - noise) / (i + 20) + variance)
            gain = (y[i] - f(parameters)) * precision
        else:
            slope = (1 + np.pi / 8 * variance) ** -0.5
            share = expit(slope * f(parameters))
            gain, precision = slope * ((y[i] == label) - share), slope**2 * share * (1 - share)
        learn(net, row, y[i : i + 1], **FROZEN)
        new_parameters, new_P = whole_state(net)
        assert_allclose(new_parameters - parameters, gain * P @ d, 1e-3, 1e-6)
        assert_allclose(new_P, (P - precision * np.outer(P @ d, P @ d)) * (new_P != 0), 1e-4, 1e-7)
        assert np.count_nonzero(new_P) >= ((1 + n_units) ** 2 if not full else len(P) ** 2 / 2)


@given(st.integers(1, 6), st.integers(1, 60), st.integers(0, 99))
def test_the_linear_filter_is_ridge_regression(n_blocks, n_rows, seed):
    rng = np.random.default_rng(seed)
    D, y = rng.normal(size=(n_rows, 8 * n_blocks)), rng.normal(size=n_rows)
    blocks, parameters = np.zeros((n_blocks * (n_blocks + 1) // 2, 8, 8)), np.zeros(8 * n_blocks)
    blocks[np.arange(1, n_blocks + 1).cumsum() - 1] = np.eye(8)
    dispatch.kalman.filter_linear(blocks.ravel(), parameters, D, y, 0.5)
    P = np.linalg.inv(np.eye(8 * n_blocks) + D.T @ D / 0.5)
    assert_allclose(unpack(blocks, 8 * n_blocks), P, atol=1e-12)
    assert_allclose(parameters, P @ D.T @ y / 0.5, atol=1e-10)


@pytest.mark.parametrize("full", [False, True])
def test_a_unit_is_added_where_a_row_surprises_and_nowhere_else(full):
    net = network(0, 2, full, 9, **FROZEN | {"growth": 3.84, "sharpness": 1.0})
    x = np.random.default_rng(0).uniform(-1, 1, 100)
    assert learn(net, numbers(x), np.zeros(100))["n_units"] == 1
    assert learn(net, numbers([6.0]), [0.1], pause=0)["n_units"] == 1
    assert learn(net, numbers([8.0]), [5.0])["n_units"] == 2
    assert net.tiles[0, 0, 0, 1] == 8


@pytest.mark.parametrize("full", [False, True])
def test_a_unit_that_does_nothing_is_pruned(full):
    rng = np.random.default_rng(0)
    net = network(0, 2, full, 3, sharpness=1.0, weight_prior=4.0, centre_prior=1e-3)
    learn(net, numbers([-6, 0, 6]), [0, 0, 0], **EAGER)
    x = rng.uniform(-9, 9, 2000)
    y = 2 * np.exp(-((x - 6) ** 2)) - 2 * np.exp(-(x**2)) + rng.normal(0, 0.1, 2000)
    state = learn(net, numbers(x), y, **FROZEN | {"pruning": 3.84})
    assert (state["n_units"], state["n_pruned"]) == (2, 1)
    assert_allclose(net.tiles[0, 0, 0, :2], [6, 0], atol=0.1)
    assert_allclose(net.weights[0, :4], [0, 2, -2, 0], atol=0.2)
    assert np.linalg.eigvalsh(whole_state(net)[1]).min() > 0


@pytest.mark.parametrize("full", [False, True])
def test_duplicate_units_merge_and_their_sum_stays(full):
    net = network(0, 2, full, 3, sharpness=1.0, narrowing=1)
    learn(net, numbers([0, 0, 5]), [0, 0, 0], **EAGER)
    net.weights[0, 1:4] = 1, 2, 4
    grid = numbers(np.linspace(-2, 7, 10))
    before = net.predictor().outputs(grid, 1)
    # A row far from all units, that is predicted exactly, only starts a review.
    state = learn(net, numbers([99]), [0], **FROZEN | {"merging": 1, "period": 0})
    assert (state["n_units"], state["n_merged"]) == (2, 1)
    assert sorted(net.weights[0, 1:3]) == [3, 4]
    assert_allclose(net.predictor().outputs(grid, 1), before, 1e-6)
    assert np.linalg.eigvalsh(whole_state(net)[1]).min() > 0


@pytest.mark.parametrize("size", [1e-6, 1, 1e6])
@pytest.mark.parametrize("full", [False, True])
@pytest.mark.parametrize("shape", [0, 1])
def test_identical_units_and_endless_repeats_leave_the_covariance_positive(shape, full, size):
    net = network(shape, 2 * (2 + shape), full, 2, narrowing=1)
    learn(net, numbers([[0, 0], [0, 0]]), [0, 0], **EAGER)
    rows, y = numbers(np.tile([[0, 0], [size, 1]], (100_000, 1))), np.tile([1.0, -1.0], 100_000)
    assert learn(net, rows, y, drift=NUMBERS.drift)["n_units"] == 2
    P = whole_state(net)[1]
    assert (P == P.T).all()
    np.linalg.cholesky(P)
    assert_allclose(net.predictor().outputs(rows.take(slice(2)), 1), [[1, -1]], atol=1e-2)


@pytest.mark.parametrize("full", [False, True])
def test_slices_of_time_and_threads_change_nothing(full):
    rng = np.random.default_rng(0)
    X = rng.normal(size=(700 if full else 20_000, 10))
    y, outputs = np.sin(X[:, 0] * X[:, 1]), []
    for n_threads in (1, 2, 3):
        nets = Networks.empty(0, 20, full, 24, NUMBERS._replace(**EAGER), 3)
        nets.learn(numbers(X), y, np.zeros(len(y), np.int32), np.arange(len(y)), n_threads)
        outputs += list(nets.predictor().outputs(numbers(X[:50]), 1))
    assert (np.array(outputs) == outputs[0]).all()
