import pickle

import joblib
import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.datasets import make_classification, make_friedman1
from sklearn.utils.estimator_checks import parametrize_with_checks

from fastmine import DataError, DataWarning, IncNetClassifier, IncNetRegressor, evaluate
from fastmine._core import dispatch

FORMS = [{"transfer": t, "kalman": k} for t in ("gaussian", "bicentral") for k in ("fast", "full")]


@parametrize_with_checks([IncNetClassifier(), IncNetRegressor(), IncNetRegressor(**FORMS[-1])])
@pytest.mark.filterwarnings("ignore::sklearn.exceptions.SkipTestWarning")
def test_estimator_checks(estimator, check):
    check(estimator)


def mixed(n_rows, seed=0):
    rng = np.random.default_rng(seed)
    X = pd.DataFrame({"size": rng.normal(1e4, 50, n_rows), "tiny": rng.normal(0, 1e-12, n_rows)})
    X["colour"] = rng.choice(["red", "green", "blue", None], n_rows)
    X["day"] = pd.Timestamp("2020-01-01") + pd.to_timedelta(rng.integers(900, size=n_rows), "D")
    X["constant"] = 14.62
    X.loc[rng.random(n_rows) < 0.2, "size"] = np.nan
    return X, X.tiny * 1e12 + 2 * (X.colour == "red") + 2 * X["size"].isna()


@pytest.mark.parametrize("form", FORMS, ids=str)
def test_every_form_learns_a_raw_table_and_its_rules_are_the_model(form, simd):
    (X, y), (new, truth) = mixed(400), mixed(400, 1)
    regressor = IncNetRegressor(**form).fit(X, y)
    classifier = IncNetClassifier(**form).fit(X, y > 1)
    assert regressor.score(new, truth) > 0.98
    assert classifier.score(new, truth > 1) > 0.94
    new.loc[:9, "tiny"], new.loc[5:20, "colour"] = np.nan, "pink"
    with pytest.warns(DataWarning, match="'colour'"):
        new = regressor.schema_.encode(new), classifier.schema_.encode(new)
    assert_allclose(regressor.rules_.predict(new[0]), regressor.predict(new[0]), atol=1e-3)
    assert_array_equal(classifier.rules_.predict(new[1]), classifier.predict(new[1]))
    assert len(classifier.rules_) == classifier.n_units_.sum() + 2
    assert "constant" not in regressor.rules_.text()
    dated = [c for rule in regressor.rules_ for c in rule.conditions if c.column == "day"]
    assert dated
    assert all(each.is_flat or " 202" in str(each) for each in dated)


def test_a_rule_reads_in_the_datas_own_units():
    x = np.linspace(0, 200, 400)
    model = IncNetRegressor(max_units=1).fit(
        pd.DataFrame({"x": x}), 5 + 30 * 0.5 ** ((x - 120) / 40) ** 2
    )
    assert str(model.rules_).splitlines()[2:] == ["if x about 120 +- 40 then [+30]", "always [+5]"]


def test_size_follows_the_problem():
    x = np.random.default_rng(0).uniform(-5, 5, (2000, 2))
    plain, wavy = (IncNetClassifier().fit(x, y) for y in (x[:, 0] > 0, np.sin(x).prod(axis=1) > 0))
    assert 2 * plain.n_units_.sum() < wavy.n_units_.sum()
    history = wavy.history_
    assert_array_equal(history.n_units, history.n_added - history.n_pruned - history.n_merged)
    assert history.error[-1] < history.error[0] / 2
    assert IncNetClassifier(max_units=3).fit(x, x.prod(axis=1) > 0).n_units_.max() <= 3


@pytest.mark.parametrize("n_classes", [2, 5])
def test_probabilities_are_calibrated(n_classes):
    X, y = make_classification(
        23_000, 8, n_informative=5, n_classes=n_classes, flip_y=0.1, class_sep=0.7, random_state=0
    )
    model = IncNetClassifier().fit(X[:3000], y[:3000])
    sure, right = model.predict_proba(X[3000:]).max(axis=1), model.predict(X[3000:]) == y[3000:]
    for part in np.array_split(sure.argsort(), 4):
        assert sure[part].mean() == pytest.approx(right[part].mean(), abs=0.07)


@pytest.mark.parametrize("n_rows", [4000, 40_000])
def test_a_rare_class_beside_two_that_overlap_gets_its_share(n_rows):
    rng = np.random.default_rng(0)
    X, draws = rng.normal(size=(n_rows + 20_000, 2)), rng.random(n_rows + 20_000)
    y = np.where(draws < 1 / (1 + np.exp(7 - 2 * X[:, 0])), 0, np.where(draws > 0.7, 1, 2))
    model, new = IncNetClassifier().fit(X[:n_rows], y[:n_rows]), X[n_rows:]
    probabilities = model.predict_proba(new)
    assert probabilities[:, 0].mean() == pytest.approx(np.mean(y[:n_rows] == 0), rel=0.35)
    assert_array_equal(model.predict(new), probabilities.argmax(axis=1))
    assert_array_equal(model.rules_.predict(new[:2000]), model.predict(new[:2000]))


def test_the_standard_deviation_covers_and_grows_away_from_the_rows():
    X, y = make_friedman1(5000, noise=1, random_state=0)
    model = IncNetRegressor().fit(X[:1000], y[:1000])
    values, deviations = model.predict(X[1000:], return_std=True)
    assert_array_equal(values, model.predict(X[1000:]))
    assert 0.92 < np.mean(abs(values - y[1000:]) < 1.96 * deviations) < 0.985
    assert np.median(model.predict(X + 1, return_std=True)[1]) > 1.2 * np.median(deviations)
    assert evaluate(model, X[:1000], y[:1000], cv=3).score > -1.6


@pytest.mark.parametrize("batch", [1, 70, 1500])
def test_a_stream_is_learnt_in_constant_memory(batch):
    X, y = make_classification(9000, 6, n_informative=4, random_state=1)
    model, sizes = IncNetClassifier(), []
    for half in (range(0, 3000, batch), range(3000, 6000, batch)):
        for start in half:
            model.partial_fit(X[start : start + batch], y[start : start + batch], classes=[0, 1])
        sizes.append(len(pickle.dumps(model)))
    whole = IncNetClassifier().fit(X[:6000], y[:6000])
    assert model.score(X[6000:], y[6000:]) > whole.score(X[6000:], y[6000:]) - 0.03
    assert sizes[1] < 1.05 * sizes[0]
    assert model.warm_up_ is None


def test_a_stream_takes_up_columns_and_levels_that_come_late():
    rng = np.random.default_rng(0)
    X = pd.DataFrame(rng.normal(size=(9000, 3)), columns=["late", "blank", "plain"])
    X["kind"] = rng.choice(["a", "b", "c"], len(X))
    X.loc[:1999, "late"], X.loc[:299, "blank"], X.loc[:1999, "kind"] = 0.0, np.nan, "a"
    y = X.late + X.blank.fillna(0) + X.plain + X.kind.map({"a": 0, "b": 2, "c": -2})
    model = IncNetRegressor()
    for start in range(0, 8000, 100):
        model.partial_fit(X[start : start + 100], y[start : start + 100])
    assert model.score(X[8000:], y[8000:]) > 0.98
    assert_allclose(model.rules_.predict(X[8000:]), model.predict(X[8000:]), atol=1e-3)


def test_a_refused_batch_changes_nothing(wine):
    X, y = wine
    model = IncNetClassifier().partial_fit(X, y)
    before = pickle.dumps(model)
    with pytest.raises(DataError, match="names 4, but the classes are 1, 2, 3"):
        model.partial_fit(X, y + 1)
    with pytest.raises(DataError, match="lacks the column 'alcohol'"):
        model.partial_fit(X.iloc[:, 1:], y)
    assert pickle.dumps(model) == before


def test_answers_depend_on_no_threads_batches_or_units(dataset):
    X, y = dataset("soybean")
    one, two = (IncNetClassifier(n_threads=n).fit(X, y).predict_proba(X) for n in (1, 2))
    assert_array_equal(one, two)
    X, y = dataset("satellite")
    model = IncNetClassifier().fit(X, y)
    alone = [model.predict_proba(X[i : i + 1])[0] for i in range(7)]
    assert_array_equal(alone, model.predict_proba(X)[:7])
    scaled = IncNetClassifier(scale=None).fit(X * 2.0**-500, y).predict_proba(X * 2.0**-500)
    assert_allclose(scaled, IncNetClassifier(scale=None).fit(X, y).predict_proba(X))


@pytest.mark.parametrize("transfer", ["gaussian", "bicentral"])
def test_rows_far_from_every_unit_get_probabilities(transfer):
    X, y = make_classification(200, 200, random_state=0)
    far = np.array([[3.0], [-1e6], [1e308]]) * np.ones(200)
    assert_allclose(IncNetClassifier(transfer=transfer).fit(X, y).predict_proba(far).sum(axis=1), 1)


def test_costs_move_the_decision(dataset):
    X, y = dataset("credit-g")
    model = IncNetClassifier(costs={("bad", "good"): 5}).fit(X, y)
    assert_array_equal(model.predict(X) == "bad", model.predict_proba(X)[:, 0] >= 1 / 6)


def test_noise_is_not_learnt():
    rng = np.random.default_rng(0)
    X, y = rng.normal(size=(60, 2000)), np.arange(60) % 2
    assert 0.3 < evaluate(IncNetClassifier(), X, y, cv=5).score < 0.7
    with pytest.raises(DataError, match="the limit is 8,000"):
        IncNetClassifier(kalman="full").fit(X, y)


def streamed(model, X, y, batch=100):
    for start in range(0, len(y) - 500, batch):
        model.partial_fit(X[start : start + batch], y[start : start + batch])
    return model.score(X[-500:], y[-500:])


def test_a_stream_survives_changes_of_scale():
    X = np.random.default_rng(0).normal(size=(9000, 3))
    wild, late = X[:, 0].copy(), 100 * X[:, 0]
    wild[1500], late[:1000] = 1e40, 0
    assert streamed(IncNetRegressor(), X, wild) > 0.95
    assert streamed(IncNetRegressor(), X, late) > 0.95
    X[:, 0] = np.maximum(np.arange(9000) - 1098, 0)
    assert streamed(IncNetClassifier(), X, X[:, 1] * X[:, 2] > 0) > 0.93


def test_a_stream_of_small_batches_drops_an_identifier():
    X = pd.DataFrame({"id": [f"p{i}" for i in range(2000)], "x": np.sin(np.arange(2000))})
    with pytest.warns(DataWarning, match="'id' is ignored as an identifier") as caught:
        assert streamed(IncNetRegressor(), X, X.x, batch=10) > 0.99
    assert len(caught) == 1


def test_a_model_that_is_mapped_from_a_file_can_go_on_learning(wine, tmp_path):
    X, y = wine
    joblib.dump(IncNetClassifier().fit(X, y), tmp_path / "model")
    assert joblib.load(tmp_path / "model", mmap_mode="r").partial_fit(X, y).score(X, y) > 0.98


def test_trimming_keeps_an_outlier_from_setting_the_scale():
    X = np.random.default_rng(0).normal(size=(2000, 5))
    y, X[0, 0] = X[:, 0] * X[:, 1] > 0, 81234
    assert (
        IncNetClassifier(scale="trimmed").fit(X[:1000], y[:1000]).score(X[1000:], y[1000:]) > 0.93
    )


def test_classes_of_one_row_are_learnt():
    X = np.random.default_rng(0).normal(size=(30, 5))
    assert IncNetClassifier().fit(X, np.arange(30)).score(X, np.arange(30)) > 0.9


def test_a_prediction_during_a_batch_leaves_no_old_network_behind(monkeypatch):
    X = np.random.default_rng(0).normal(size=(3000, 2))
    model = IncNetClassifier().fit(X[:200], X[:200, 0] > 0)
    monkeypatch.setattr(dispatch.kalman, "allow_interrupt", lambda: model.predict(X[:1]))
    assert model.partial_fit(X, X[:, 0] < 0).score(X, X[:, 0] < 0) > 0.9
