import pickle
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy.spatial.distance import cdist, pdist, squareform
from scipy.stats import zscore
from sklearn.cluster import KMeans
from sklearn.datasets import make_classification
from sklearn.metrics import adjusted_rand_score
from sklearn.pipeline import make_pipeline
from sklearn.utils.estimator_checks import parametrize_with_checks

from fastmine import MDS, DataError, DataWarning, WeightedKNNClassifier, evaluate, stress
from fastmine.models.mds import estimator, scoring

POWERS = {"global": 0, "sammon": 1, "local": 2}


@parametrize_with_checks(
    [MDS(), MDS(3, stress="local", init="classical", p=1, n_init=2), MDS(metric="precomputed")],
    expected_failed_checks=lambda model: (
        {"check_estimators_nan_inf": "its NaN is in a matrix whose shape is refused first"}
        if model.metric == "precomputed"
        else {}
    ),
)
@pytest.mark.filterwarnings("ignore::sklearn.exceptions.SkipTestWarning")
def test_estimator_checks(estimator, check):
    check(estimator)


def reference(R, embedding, kind="sammon", resized=False):
    counted = (R > 0) | (kind == "global")
    R, r = R[counted], pdist(embedding)[counted]
    weights = R ** -float(POWERS[kind])
    if resized:
        r *= np.sum(weights * R * r) / np.sum(weights * r**2)
    return np.sum(weights * (R - r) ** 2) / np.sum(weights * R**2)


@pytest.mark.parametrize("kind", POWERS)
@pytest.mark.parametrize("n_dims", [1, 2, 3])
def test_the_stress_is_that_of_the_returned_map(simd, dataset, kind, n_dims):
    X = dataset("iris")[0].to_numpy()[[*range(150), 0, 0, 7]]
    model = MDS(n_dims, stress=kind).fit(X)
    assert model.stress_ == pytest.approx(reference(pdist(zscore(X)), model.embedding_, kind), 1e-5)
    assert model.stress_ == pytest.approx(model.point_stress_.sum())
    assert model.stress_ == pytest.approx(model.stress_history_[-1], 1e-4)
    assert (np.diff(model.stress_history_) < 0).all()
    assert_array_equal(model.embedding_[[101, 150, 151]], model.embedding_[[142, 0, 0]])
    assert_array_equal(model.transform(X), model.embedding_)


@pytest.mark.parametrize(("kind", "best_peer"), [("global", 0.05064), ("sammon", 0.06196)])
def test_the_wine_map_has_low_stress_and_three_clusters(simd, wine, kind, best_peer):
    X, y = wine
    model = MDS(stress=kind).fit(X)
    assert model.stress_ < best_peer
    assert (
        adjusted_rand_score(y, KMeans(3, n_init=5, random_state=0).fit_predict(model.embedding_))
        > 0.8
    )


@pytest.mark.parametrize("init", ["pca", "classical", "random"])
def test_flat_data_is_mapped_without_stress(init):
    rng = np.random.default_rng(0)
    X = rng.normal(size=(200, 2)) @ rng.normal(size=(2, 7))
    model = MDS(init=init, n_init=2, scale=None).fit(X[:150])
    assert_allclose(pdist(model.transform(X)), pdist(X), atol=1e-3)


@pytest.mark.parametrize("factor", [1e-6, 1e6])
def test_the_map_is_free_of_scale(wine, factor):
    X = zscore(wine[0])
    plain, scaled = (MDS(scale=None).fit(X * each) for each in (1, factor))
    assert_allclose(scaled.embedding_ / factor, plain.embedding_, atol=0.02)
    assert scaled.stress_ == pytest.approx(reference(pdist(X * factor), scaled.embedding_), 1e-6)


@pytest.mark.parametrize("X", [np.ones((5, 3)), np.ones((1, 3)), np.full((4, 2), np.nan)])
def test_equal_rows_lie_on_one_spot(X):
    model = MDS().fit(X)
    assert (model.stress_, model.embedding_.any()) == (0, False)
    assert np.isfinite(model.transform(np.zeros((1, X.shape[1])))).all()
    assert stress(X, model.embedding_) == 0


@pytest.mark.parametrize("kind", POWERS)
def test_raw_tables_have_the_neighbours_distances(dataset, kind):
    X, y = dataset("vote")
    X = X.assign(number=np.where(X.iloc[:, 0].isna(), np.nan, X.index % 2))
    options = {"p": 1, "feature_weights": {"number": 3}}
    distances, rows = WeightedKNNClassifier(1, **options).fit(X, y).kneighbors(X, len(X))
    R = np.take_along_axis(distances, rows.argsort(axis=1), 1)
    copies = X.groupby(list(X), dropna=False).ngroup().to_numpy()
    R = squareform(R * (copies[:, None] != copies), checks=False)
    model = MDS(stress=kind, **options).fit(X)
    assert model.stress_ == pytest.approx(reference(R, model.embedding_, kind), 1e-5)
    assert stress(X, model.embedding_, kind, **options) == pytest.approx(model.stress_, 1e-4)


def test_precomputed_distances_give_the_same_map(wine):
    X = zscore(wine[0])
    train, new = X[::2], X[1::2]
    direct = MDS(init="classical", scale=None).fit(train)
    for R in (pdist(train), squareform(pdist(train))):
        model = MDS(metric="precomputed").fit(R)
        assert_allclose(model.embedding_, direct.embedding_, atol=0.02)
        assert_allclose(model.transform(cdist(new, train)), direct.transform(new), atol=0.05)
        assert stress(R, model.embedding_, metric="precomputed") == pytest.approx(
            model.stress_, 1e-4
        )


@pytest.mark.parametrize(
    ("R", "message"),
    [
        ([[0, 1], [2, 0]], "not symmetric"),
        ([[0, -1], [-1, 0]], "Negative"),
        ([[1, 0.5], [0.5, 1]], "diagonal"),
        ([[0, 1, 2], [1, 0, 3]], "square"),
        ([1, np.nan, 3], "missing"),
        ([1, 2], "condensed"),
    ],
)
def test_a_bad_matrix_is_refused(R, message):
    with pytest.raises(DataError, match=message):
        MDS(metric="precomputed").fit(R)


@pytest.mark.parametrize("kind", POWERS)
@pytest.mark.parametrize("size", [1e-9, 1, 1e9])
def test_any_embedding_is_scored_at_its_best_size(wine, kind, size):
    X = zscore(wine[0].to_numpy())
    X[1] = X[0]
    embedding = np.random.default_rng(0).normal(size=(178, 2)) / 9 + X[:, :2]
    embedding[5] *= 1000 if size < 1 else 1
    expected = reference(pdist(X), embedding, kind, resized=True)
    assert stress(X, (embedding + 5) * size, kind, scale=None) == pytest.approx(expected, 1e-5)
    assert stress(X, X * size, kind, scale=None) < 1e-9
    assert stress(X, np.zeros(178), kind) == pytest.approx(1)


def test_a_given_start_keeps_its_orientation(wine):
    X = wine[0]
    turned = MDS().fit_transform(X)[:, ::-1] * [1, -1]
    for size in (1, 1e4):
        assert np.median(abs(MDS(init=turned * size).fit_transform(X) - turned)) < 0.05


def test_an_outlier_has_the_greatest_stress():
    X = np.c_[np.random.default_rng(0).normal(size=(100, 2)), np.zeros(100)]
    X[17] = 0, 0, 2
    assert MDS(scale=None).fit(X).outliers_[0] == 17


def test_the_sampled_method_is_nearly_as_good_and_says_that_it_estimates(monkeypatch):
    monkeypatch.setattr(estimator, "_N_LANDMARKS", 1000)
    monkeypatch.setattr(estimator, "_MAX_AUTO_EXACT", 2000)
    X = make_classification(3000, 10, n_informative=6, random_state=0)[0]
    X[1500:] = X[:1500]
    exact, sampled = MDS(method="exact").fit(X), MDS().fit(X)
    assert (exact.stress_is_estimate_, sampled.stress_is_estimate_) == (False, True)
    true = stress(X, sampled.embedding_)
    assert true < 1.02 * exact.stress_
    assert sampled.stress_ == pytest.approx(true, 0.01)
    assert_array_equal(sampled.embedding_[:1500], sampled.embedding_[1500:])
    monkeypatch.setattr(scoring, "MAX_EXACT_ROWS", 2000)
    assert stress(X, sampled.embedding_) == pytest.approx(true, 0.01)


def test_threads_and_batches_change_nothing():
    X = make_classification(1500, 8, random_state=0)[0]
    models = [MDS(n_threads=n).fit(X[:1000]) for n in (1, 2, 8)]
    expected = models[0].transform(X)
    with ThreadPoolExecutor(4) as pool:
        for found in pool.map(lambda model: model.transform(X), [*models, models[2]]):
            assert_array_equal(found, expected)
    assert_array_equal(pickle.loads(pickle.dumps(models[1])).transform(X[-1:]), expected[-1:])
    assert models[0].transform(X[:0]).shape == (0, 2)


def test_a_map_reduces_dimensions_in_a_pipeline(wine):
    pipeline = make_pipeline(MDS(3).set_output(transform="pandas"), WeightedKNNClassifier(5))
    assert evaluate(pipeline, *wine, cv=5).score > 0.92
    assert isinstance(pipeline[0].fit_transform(wine[0]), pd.DataFrame)


Z = np.random.default_rng(0).normal(size=(150, 4))


@pytest.mark.parametrize("kind", POWERS)
def test_rows_that_differ_by_rounding_do_no_harm(kind):
    X = np.r_[Z, Z[:10] * (1 + 1e-15), [[0.1 + 0.2, 1, 1, 1], [0.3, 1, 1, 1]]]
    for model in (
        MDS(stress=kind, scale=None).fit(X),
        MDS(stress=kind, metric="precomputed").fit(pdist(X)),
    ):
        assert model.stress_ == pytest.approx(reference(pdist(X), model.embedding_, kind), 1e-5)
        assert model.stress_ < 1.1 * MDS(stress=kind, scale=None).fit(Z).stress_


@pytest.mark.parametrize("kind", ["sammon", "local"])
def test_an_extreme_value_is_pointed_out_and_the_stress_stays_true(kind):
    X = np.random.default_rng(0).normal(size=(2100, 2))
    X[1, 0] = 1e11
    with pytest.warns(DataWarning, match="look for extreme values"):
        model = MDS(stress=kind, scale=None).fit(X)
    assert model.stress_ == pytest.approx(reference(pdist(X), model.embedding_, kind), 0.01)
    assert stress(X, X, kind, scale=None) < 1e-9


def test_a_row_beyond_reach_is_refused():
    with pytest.raises(DataError, match="row index 1 is too far"):
        MDS().fit(Z).transform([[1e6, 0, 0, 0], [1e12, 0, 0, 0]])


def test_rows_without_a_direction_are_scored_as_they_were_mapped():
    X, options = np.r_[abs(Z), np.zeros((30, 4))], {"metric": "cosine", "scale": None}
    model = MDS(**options).fit(X)
    assert stress(X, model.embedding_, **options) == pytest.approx(model.stress_, 1e-4)


def test_missing_values_in_different_places_make_different_rows():
    embedding = MDS().fit_transform([[np.nan, 2], [2, np.nan], [1, 1], [3, 3]])
    assert pdist(embedding).min() > 1


def test_a_start_may_have_an_offset():
    assert MDS(init=Z[:, :2] + 1e9).fit(Z).stress_ < 1.05 * MDS().fit(Z).stress_


def test_a_given_matrix_may_be_off_by_rounding():
    unit = Z / np.linalg.norm(Z, axis=1, keepdims=True)
    model = MDS(metric="precomputed").fit(R := 1 - unit @ unit.T)
    assert model.stress_ == pytest.approx(MDS(metric="cosine", scale=None).fit(Z).stress_, 0.02)
    with pytest.raises(DataError, match="square"):
        model.sample_distances(R[10:40], 100)
