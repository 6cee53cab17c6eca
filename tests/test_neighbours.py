import os
import pickle
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn import neighbors
from sklearn.datasets import make_classification, make_friedman1
from sklearn.metrics import accuracy_score, r2_score
from sklearn.model_selection import LeaveOneOut, cross_val_predict
from sklearn.utils.estimator_checks import parametrize_with_checks

from fastmine import DataError, DataWarning, WeightedKNNClassifier, WeightedKNNRegressor, evaluate
from fastmine.data.preprocessing.scaling import learn_scaling
from fastmine.models.neighbors import search

PLAIN = {"p": 2, "feature_weights": None, "scale": None}


@parametrize_with_checks(
    [
        WeightedKNNClassifier(),
        WeightedKNNRegressor(),
        WeightedKNNClassifier(3, weights="distance", metric="canberra", scale="trimmed"),
        WeightedKNNRegressor(3, p=1.5, feature_weights=None, scale="range"),
    ]
)
@pytest.mark.filterwarnings("ignore::sklearn.exceptions.SkipTestWarning")
def test_estimator_checks(estimator, check):
    check(estimator)


@pytest.mark.parametrize("weights", ["uniform", "distance"])
@pytest.mark.parametrize(
    ("ours", "theirs", "score"),
    [
        (WeightedKNNClassifier, neighbors.KNeighborsClassifier, accuracy_score),
        (WeightedKNNRegressor, neighbors.KNeighborsRegressor, r2_score),
    ],
)
def test_predictions_and_the_curve_agree_with_scikit_learn(weights, ours, theirs, score):
    X, y = make_classification(90, 6, n_informative=4, n_classes=3, random_state=0)
    model, peer = ours(4, weights=weights, **PLAIN), theirs(4, weights=weights)
    model.fit(X[:60], y[:60]), peer.fit(X[:60], y[:60])
    assert_allclose(model.predict(X), peer.predict(X), atol=1e-9)
    assert_allclose(model.kneighbors(X[60:], 9), peer.kneighbors(X[60:], 9))
    assert_allclose(model.kneighbors(), peer.kneighbors())
    for k in (1, 4, 11):
        left_out = cross_val_predict(theirs(k, weights=weights), X[:60], y[:60], cv=LeaveOneOut())
        assert model.loo_curve_[k - 1] == pytest.approx(score(y[:60], left_out))
    assert model.loo_score_ == model.loo_curve_[3]


def test_a_row_is_left_out_by_index_and_not_by_distance():
    assert WeightedKNNClassifier(1).fit([[0], [0]], ["a", "b"]).loo_score_ == 0


def test_the_training_score_of_an_evaluation_leaves_each_row_out():
    rng = np.random.default_rng(0)
    found = evaluate(WeightedKNNClassifier(1, **PLAIN), rng.random((300, 2)), np.arange(300) % 2)
    assert found.train_score == pytest.approx(0.5, abs=0.1)


def test_large_offsets_do_not_blur_neighbours():
    X = 1e9 + np.arange(4.0)[:, None]
    found = WeightedKNNClassifier(4, **PLAIN).fit(X, [0, 1, 0, 1]).kneighbors(X[2:3] + 0.25)
    assert np.array(found)[:, 0].tolist() == [[0.25, 0.75, 1.25, 2.25], [2, 3, 1, 0]]


@pytest.mark.parametrize("scale", ["standard", "range", "trimmed"])
def test_a_constant_column_has_no_influence_and_a_tiny_one_all(scale):
    X = np.c_[np.full(1000, 14.62), np.arange(1000) * 1e-12]
    model = WeightedKNNClassifier(1, scale=scale).fit(X, np.arange(1000) // 100)
    assert model.kneighbors([[99, 500e-12]], 1) == (0, 500)


def test_scalings():
    X = np.c_[np.arange(101.0), np.r_[np.zeros(100), 8]]
    for method, expected in {"range": [[50, 4], [50, 4]], "trimmed": [[50, 4], [45, 4]]}.items():
        scaling = learn_scaling(X, method, 1)
        assert_allclose([scaling.centre, 1 / scaling.factor], expected)


@pytest.mark.parametrize("metric", ["minkowski", "chebyshev", "canberra", "cosine"])
@pytest.mark.parametrize("name", ["hepatitis", "vote", "credit-g"])
def test_raw_tables_go_in(dataset, name, metric):
    X, y = dataset(name)
    model = WeightedKNNClassifier(metric=metric).fit(X, y)
    assert model.loo_score_ > y.value_counts(normalize=True).max()
    assert_array_equal(model.classes_[model.predict_proba(X).argmax(axis=1)], model.predict(X))
    assert_array_equal(pickle.loads(pickle.dumps(model)).kneighbors(X), model.kneighbors(X))


@pytest.mark.parametrize("metric", ["minkowski", "chebyshev", "canberra", "cosine"])
def test_a_table_without_variation_gives_the_first_rows(metric):
    model = WeightedKNNClassifier(3, metric=metric).fit(np.ones((20, 2)), np.arange(20) % 2)
    assert model.kneighbors([[5, np.nan]], return_distance=False).tolist() == [[0, 1, 2]]


def test_a_new_level_differs_from_every_known_one():
    model = WeightedKNNClassifier(2).fit(pd.DataFrame({"c": ["a", "b"]}), [0, 1])
    with pytest.warns(DataWarning, match="never saw"):
        assert_allclose(model.kneighbors(pd.DataFrame({"c": ["z"]}))[0], 2**0.5)


def test_noise_columns_are_dropped(wine):
    X, y = wine
    noisy = np.c_[X, np.random.default_rng(0).normal(size=(178, 30))]
    weights = WeightedKNNClassifier().fit(noisy, y).feature_weights_
    assert np.count_nonzero(weights[13:]) < 15 < 2 * np.count_nonzero(weights[:13])
    assert evaluate(WeightedKNNClassifier(), noisy, y).score > 0.94


def test_columns_that_only_matter_together_are_found():
    X = np.random.default_rng(0).uniform(-1, 1, (1500, 10))
    model = WeightedKNNClassifier().fit(X, X[:, 3] * X[:, 7] > 0)
    assert set(np.argsort(model.feature_weights_)[-2:]) == {3, 7}
    assert model.loo_score_ > 0.95


def test_the_regressor_weighs_its_columns(monkeypatch):
    monkeypatch.setattr(search, "_MAX_ROWS", 700)
    X, y = make_friedman1(1500, noise=1, random_state=0)
    model = WeightedKNNRegressor().fit(X, y)
    assert model.feature_weights_[5:].max() < model.feature_weights_[:5].min()
    assert model.loo_score_ > WeightedKNNRegressor(feature_weights=None).fit(X, y).loo_score_ + 0.1


def test_a_search_among_noise_does_not_flatter_the_estimate():
    rng = np.random.default_rng(0)
    scores = [
        evaluate(
            WeightedKNNClassifier(), rng.normal(size=(60, 2000)), np.arange(60) % 2, cv=5
        ).score
        for _ in range(3)
    ]
    assert np.mean(scores) == pytest.approx(0.5, abs=0.12)


@pytest.mark.parametrize("order", [["a", "b", "y"], ["y"]])
def test_sorted_copies_do_not_bias_the_votes(order):
    rng = np.random.default_rng(0)
    X = pd.DataFrame({"a": rng.choice(list("abcd"), 3000), "b": rng.integers(0, 5, 3000)})
    truth = 1 / (1 + np.exp(2 - 2 * (X.a == "a") - 0.5 * X.b))
    rows = X.assign(y=rng.random(3000) < truth).sort_values(order)
    model = WeightedKNNClassifier().fit(rows[["a", "b"]], rows.y)
    assert np.abs(model.predict_proba(X)[:, 1] - truth).mean() < 0.08
    nearest = model.kneighbors(X, 1, return_distance=False)[:, 0]
    assert_array_equal(rows.iloc[nearest, :2], X)


def test_a_frequency_table_gives_the_model_of_its_repeated_rows():
    rng = np.random.default_rng(1)
    X, y = np.indices((4, 5, 2)).reshape(3, -1)[:2].T, np.arange(40) % 2
    counts = rng.integers(1, 60, 40)
    counted = WeightedKNNClassifier().fit(X, y, counts)
    repeated = WeightedKNNClassifier().fit(X.repeat(counts, axis=0), y.repeat(counts))
    assert_array_equal(counted.predict_proba(X), repeated.predict_proba(X))


def test_copies_of_rows_do_not_make_k_one(dataset):
    X, y = dataset("pima")
    assert WeightedKNNClassifier().fit(pd.concat([X, X]), pd.concat([y, y])).n_neighbors_ > 9


def test_costs_move_decisions(dataset):
    X, y = dataset("credit-g")
    model = WeightedKNNClassifier(costs={("bad", "good"): 5}).fit(X, y)
    bad, good = model.predict_proba(X).T
    assert_array_equal(model.predict(X), np.where(5 * bad >= good, "bad", "good"))


def test_threads_batches_and_levels_change_nothing(simd):
    X, y = make_classification(3000, 12, n_informative=6, n_classes=3, random_state=0)
    models = [WeightedKNNClassifier(n_threads=n).fit(X, y) for n in (1, 2, 8)]
    expected = models[0].kneighbors(X[:500])
    with ThreadPoolExecutor(4) as pool:
        for found in pool.map(lambda model: model.kneighbors(X[:500]), [*models, models[2]] * 2):
            assert_array_equal(found, expected)
    assert_array_equal(models[1].kneighbors(X[7:8]), np.array(expected)[:, 7:8])
    assert models[1].predict_proba(X[:0]).shape == (0, 3)


def test_the_model_keeps_its_own_copy_of_the_rows():
    X, y = np.arange(8.0)[:, None] / 3, np.arange(8.0)
    model = WeightedKNNRegressor(1).fit(X, y)
    X[:], y[:] = 0, 0
    assert model.predict([[1]]) == 3


def test_weights_by_name(wine):
    X, y = wine
    named = WeightedKNNClassifier(feature_weights={"hue": 0, "Proline": 3}).fit(X, y)
    assert named.feature_weights_.tolist() == [1] * 10 + [0, 1, 3]


@pytest.mark.parametrize(
    "options",
    [{"n_neighbors": 179}, {"p": 0}, {"feature_weights": [1, 2]}, {"feature_weights": [-1] * 13}],
)
def test_a_bad_parameter_is_named(wine, options):
    with pytest.raises((ValueError, DataError), match=f"^{next(iter(options))} "):
        WeightedKNNClassifier(**options).fit(*wine)


def test_the_level_can_be_chosen_and_shown():
    def show(level):
        command = [sys.executable, "-c", "import fastmine; fastmine.show_config()"]
        environment = os.environ | {"FASTMINE_SIMD": level, "OMP_NUM_THREADS": "1"}
        return subprocess.run(command, env=environment, capture_output=True, text=True)

    assert "SIMD      baseline" in (shown := show("baseline").stdout)
    assert "Threads   1 " in shown
    assert "FASTMINE_SIMD is 'mmx', but this processor has baseline" in show("mmx").stderr


@pytest.mark.parametrize("p", [2, 60, np.inf])
def test_a_missing_value_counts_beside_a_column_of_far_greater_scale(p):
    X = np.array([[0, np.nan], [0, 0.5], [1e6, 0], [2e6, 3]])
    model = WeightedKNNRegressor(2, **PLAIN | {"p": p}).fit(X, np.arange(4.0))
    distances, rows = model.kneighbors([[0, 1]])
    assert rows.tolist() == [[1, 0]]
    assert distances[0, 1] == pytest.approx(np.nanstd(X[:, 1]), 0.01)


@pytest.mark.parametrize("size", [1e-200, 1e20, 1e200])
def test_extreme_scales_change_no_score(size):
    X, y = make_friedman1(200, noise=1, random_state=0)
    scores = [WeightedKNNRegressor(scale=None).fit(X * k, y * k).loo_score_ for k in (1, size)]
    assert scores[1] == pytest.approx(scores[0], abs=0.1)


@pytest.mark.parametrize("p", [0.001, 1e7])
def test_a_power_beyond_float64_is_refused(wine, p):
    with pytest.raises(ValueError, match=r"^p "):
        WeightedKNNClassifier(p=p).fit(*wine)


@pytest.mark.parametrize("metric", ["cosine", "canberra"])
def test_a_row_whose_distances_overflow_is_named(metric):
    X = np.random.default_rng(0).normal(size=(20, 2)) / 1000
    model = WeightedKNNClassifier(3, metric=metric, feature_weights=None).fit(X, X[:, 0] > 0)
    with pytest.raises(DataError, match=r"row index 1 .* overflow"):
        model.predict([[0, 0], [1.7e308, 0]])


def test_with_its_own_k_a_tie_goes_to_the_nearer_class_whatever_its_name():
    x = np.array([0, 1, 10, 11, 20, 21.0])[:, None]
    for y in (list("ababab"), list("bababa")):
        model = WeightedKNNClassifier().fit(x, y)
        model.n_neighbors_ = 2
        assert model.predict([[0.4], [0.6]]).tolist() == y[:2]
        assert_allclose(model.predict_proba([[0.4]]), 0.5)
        assert WeightedKNNClassifier(2).fit(x, y).predict([[0.4], [0.6]]).tolist() == ["a", "a"]


@pytest.mark.parametrize("metric", ["cosine", "canberra"])
def test_scaled_metrics_span_all_of_float64(metric):
    X = np.c_[[-1.7e308] * 5 + [1.7e308] * 2, np.arange(7)]
    y = X[:, 0] > 0
    assert WeightedKNNClassifier(1, metric=metric).fit(X, y).score(X, y) == 1
