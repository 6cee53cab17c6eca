"""A few wild values count as missing, so that they cannot spoil a column's scale."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy.spatial.distance import pdist
from sklearn.base import clone

import fastmine as fm
from fastmine.data.preprocessing.scaling import learn_robust_scaling, learn_scaling
from fastmine.models.baselines import Baseline, BaselineRegressor

pytestmark = pytest.mark.filterwarnings("ignore:.*contains training rows")
MODELS = [
    fm.FSMClassifier(),
    fm.IncNetClassifier(),
    fm.IncNetClassifier(scale="range"),
    fm.IncNetRegressor(),
    fm.WeightedKNNClassifier(),
    fm.WeightedKNNRegressor(),
    Baseline(),
    BaselineRegressor(),
]
SPOILERS = {
    "one": lambda rng, n: ([7], 3e9),
    "a tenth": lambda rng, n: (np.arange(0, n, 10), 437.5),
    "huge": lambda rng, n: (np.arange(0, n, 25), -2e200),
    "scattered": lambda rng, n: (np.arange(0, n, 50), rng.normal(0, 1e5, n // 50)),
    "another unit": lambda rng, n: (np.arange(0, n, 100), rng.normal(4e4, 8e3, n // 100)),
}


def limits_of(column):
    return learn_robust_scaling(column[:, None], "standard", np.ones(1, bool), 1)[1]


@pytest.mark.parametrize("spoiler", SPOILERS)
@pytest.mark.parametrize("model", MODELS, ids=repr)
def test_wild_values_do_as_well_as_missing_ones(model, spoiler, tmp_path):
    rng = np.random.default_rng(5)
    X = rng.normal([40, 3, 0], [8, 1, 1], (1400, 3))
    y = (X[:, 0] - 40) / 8 + X[:, 1] - 3
    y = y if "Regressor" in repr(model) else y > 0
    (rows, values), wild, blank = SPOILERS[spoiler](rng, len(X)), X.copy(), X.copy()
    wild[rows, 0], blank[rows, 0] = values, np.nan
    expected = clone(model).fit(blank[:700], y[:700]).score(blank[700:], y[700:])
    model = clone(model).fit(wild[:700], y[:700])
    assert model.score(wild[700:], y[700:]) > expected - 0.02
    fm.save(model, tmp_path / "m.fastmine")
    assert_array_equal(fm.load(tmp_path / "m.fastmine").predict(wild), model.predict(wild))
    if hasattr(model, "rules_"):
        assert_allclose(model.rules_.predict(wild), model.predict(wild), atol=1e-4)
        assert "counts as missing" in str(model.rules_)


@pytest.mark.parametrize("n", [30, 500, 20_000])
def test_ordinary_columns_have_no_wild_values(n):
    rng = np.random.default_rng(n)
    columns = [
        rng.normal(size=n),
        rng.lognormal(size=n),
        rng.standard_t(4, size=n),
        rng.poisson(0.2, n),
        1000 * (rng.random(n) < 0.05),
        rng.choice([10, 20, 50, 100, 150], n, p=[0.2, 0.7, 0.04, 0.03, 0.03]),
    ]
    values = np.transpose(columns)
    scaling, limits = learn_robust_scaling(values, "standard", np.ones(len(columns), bool), 1)
    assert not len(limits.columns)
    assert_array_equal(scaling, learn_scaling(values, "standard", 1))


def amounts(rng, share):
    return np.where(rng.random(3000) < share, *rng.uniform([2000, 5], [9000, 50], (3000, 2)).T)


@pytest.mark.parametrize("share", [0.05, 0.1])
@pytest.mark.parametrize("model", MODELS, ids=repr)
def test_a_varied_far_range_stays_usable(model, share):
    rng = np.random.default_rng(5)
    X = np.c_[amounts(rng, share), rng.normal(size=3000)]
    y = X @ [2, 1] if "Regressor" in repr(model) else X[:, 0] > 5000
    assert clone(model).fit(X[:2000], y[:2000]).score(X[2000:], y[2000:]) > 0.98


@pytest.mark.parametrize("sign", [1, -1])
@pytest.mark.parametrize("n_wild", [1, 200])
def test_a_value_beyond_a_far_range_is_still_wild(n_wild, sign):
    column = amounts(np.random.default_rng(0), 0.05)
    assert not len(limits_of(sign * column).columns)
    column[:n_wild], column[-5:] = 1e9, np.nan
    wild = limits_of(sign * column).wild(sign * column[:, None])
    assert_array_equal(np.flatnonzero(wild), np.arange(n_wild))


def test_a_large_share_is_found_wherever_it_lies():
    rng = np.random.default_rng(6)
    values = rng.permuted(
        np.vstack([rng.normal(size=(860, 200)), np.full((140, 200), 31.5)]), axis=0
    )
    assert len(learn_robust_scaling(values, "standard", np.ones(200, bool), 1)[1].columns) == 200


def test_a_typing_error_is_found_in_a_long_or_a_sparse_column():
    rng = np.random.default_rng(0)
    for column in (rng.lognormal(size=100_000), 1.0 * (rng.random(900) < 0.08)):
        top, column[77] = column.max(), 1e8
        assert top < limits_of(column).high.item() < 1e8


@pytest.mark.parametrize(
    "model",
    [fm.FSMClassifier(), fm.IncNetClassifier(), fm.WeightedKNNClassifier(), Baseline()],
    ids=repr,
)
def test_a_rare_class_that_lies_far_away_is_still_found(model):
    X = np.random.default_rng(1).normal(size=(1200, 3))
    X[(y := np.arange(len(X)) % 14 == 0), 0] += 60
    assert clone(model).fit(X[:600], y[:600]).score(X[600:], y[600:]) > 0.995


def test_a_map_sets_wild_values_aside_but_shows_a_far_cluster():
    X = np.random.default_rng(2).normal(size=(200, 2))
    wild, blank, far = X.copy(), X.copy(), X.copy()
    wild[::12, 0], blank[::12, 0], far[::12, 0] = 4321.5, np.nan, X[::12, 0] + 50
    assert_allclose(*(pdist(fm.MDS().fit_transform(T)) for T in (wild, blank)), atol=1e-6)
    assert_array_equal(fm.MDS().fit(wild).outliers_[:17], np.arange(0, 200, 12))
    points = fm.MDS().fit_transform(far)
    assert np.linalg.norm(points[::12].mean(axis=0) - np.median(points, axis=0)) > 3


def test_a_stream_that_moves_on_loses_its_limits():
    rng = np.random.default_rng(4)
    X, model = rng.normal(size=(1000, 2)), fm.IncNetClassifier()
    X[3, 0] = 1e7
    assert len(model.partial_fit(X, X[:, 0] > 0).coder_.limits.columns) == 1
    for _ in range(20):
        X = rng.normal(0, [500, 1], (300, 2))
        model.partial_fit(X, X[:, 0] > 200)
    assert model.score(X, X[:, 0] > 200) > 0.9
