"""Speed and accuracy of IncNet, and of its filter alone."""

import numpy as np
import pytest
from filterpy.kalman import KalmanFilter
from scipy.linalg.blas import dsymv, dsyr
from sklearn.compose import TransformedTargetRegressor
from sklearn.datasets import load_diabetes, make_friedman1
from sklearn.metrics import mean_squared_error
from sklearn.neural_network import MLPClassifier, MLPRegressor
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

import fastmine as fm
from benchmarks import accuracy, cases, datasets
from benchmarks.harness.contender import Contender, grid
from fastmine._core import dispatch
from fastmine._core.common.arrays import aligned_zeros

pytestmark = pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning")
N_UPDATES = 200


def our_filter(jacobians, targets):
    n = jacobians.shape[1]
    n_blocks = -(-n // 8)
    blocks = aligned_zeros((n_blocks * (n_blocks + 1) // 2, 8, 8), float)
    blocks[np.arange(1, n_blocks + 1).cumsum() - 1] = np.eye(8)
    padded, parameters = aligned_zeros((len(targets), 8 * n_blocks), float), np.zeros(8 * n_blocks)
    padded[:, :n] = jacobians
    dispatch.kalman.filter_linear(blocks.ravel(), parameters, padded, targets, 1.0)
    return parameters[:n]


def blas_filter(jacobians, targets):
    covariance, parameters = np.eye(jacobians.shape[1], order="F"), np.zeros(jacobians.shape[1])
    for d, target in zip(jacobians, targets, strict=True):
        product = dsymv(1.0, covariance, d)
        precision = 1 / (1 + d @ product)
        parameters += (target - d @ parameters) * precision * product
        dsyr(-precision, product, a=covariance, overwrite_a=True)
    return parameters


def filterpy_filter(jacobians, targets):
    kalman = KalmanFilter(jacobians.shape[1], 1)
    for d, target in zip(jacobians, targets, strict=True):
        kalman.update(target, H=d[None])
    return kalman.x.ravel()


@grid(
    [50, 200, 800],
    [
        Contender("fastmine", our_filter),
        Contender("dsymv + dsyr", blas_filter, "scipy"),
        Contender("filterpy", filterpy_filter, "filterpy"),
    ],
)
def bench_incnet_kalman_kernel(measure, case, contender):
    rng = np.random.default_rng(0)
    D, targets = rng.normal(size=(N_UPDATES, case)), rng.normal(size=N_UPDATES)
    exact = np.linalg.solve(D.T @ D + np.eye(case), D.T @ targets)
    measure(lambda: contender.make(D, targets), lambda found: {"error": abs(found - exact).max()})


@grid(
    datasets.NAMES,
    [
        Contender("fastmine", lambda: fm.IncNetClassifier()),
        Contender("bicentral", lambda: fm.IncNetClassifier(transfer="bicentral")),
        accuracy.MLP,
    ],
)
def bench_incnet_accuracy(record, case, contender):
    size = None if contender.is_peer else lambda fitted: fitted.n_units_.mean()
    record(**accuracy.cross_validate(contender.make(), case, size, timed=True))


def regression(name, n_rows, X, y):
    return cases.Case(name, 0, lambda: cases.Split(X[:n_rows], y[:n_rows], X[n_rows:], y[n_rows:]))


def noisy_sinc():
    rng = np.random.default_rng(0)
    x = rng.uniform(-5, 5, 6000)
    return x[:, None], np.sinc(x) + rng.normal(0, 0.1, len(x))


def converged_mlp():
    mlp = make_pipeline(StandardScaler(), MLPRegressor(max_iter=5000, random_state=0))
    return TransformedTargetRegressor(mlp, transformer=StandardScaler())


@grid(
    [
        regression("Friedman 1, 2,000 rows", 2000, *make_friedman1(7000, noise=1, random_state=0)),
        regression("diabetes, 330 rows", 330, *load_diabetes(return_X_y=True)),
        regression("sinc, 1,000 rows", 1000, *noisy_sinc()),
    ],
    [
        Contender("fastmine", lambda: fm.IncNetRegressor()),
        Contender("MLP", converged_mlp, "scikit-learn"),
    ],
)
def bench_incnet_regression(measure, case, contender):
    split = cases.load(case)
    measure(
        lambda: contender.make().fit(split.X, split.y),
        lambda fitted: {"mse": mean_squared_error(split.y_test, fitted.predict(split.X_test))},
    )


@grid(cases.GROWING, [Contender("fastmine", lambda: fm.IncNetClassifier())])
def bench_incnet_scaling(measure, case, contender):
    split = cases.load(case)
    measure(lambda: contender.make().fit(split.X, split.y), split.accuracy)


@grid(
    [1, 1_000_000],
    [
        Contender("fastmine", lambda: fm.IncNetClassifier()),
        Contender("MLP", lambda: MLPClassifier(random_state=0), "scikit-learn"),
    ],
)
def bench_incnet_predict(measure, case, contender):
    split = cases.load(cases.GROWING[-1])
    model = contender.make().fit(split.X[:10_000], split.y[:10_000])
    measure(lambda: model.predict(split.X[:case]), lambda _: split.accuracy(model))
