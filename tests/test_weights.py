"""Weights, from their reading to the tree, the committees and the baselines."""

from itertools import product

import numpy as np
import pandas as pd
import polars as pl
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy.special import expit
from sklearn.base import clone
from sklearn.ensemble import RandomForestClassifier
from sklearn.linear_model import LogisticRegression, Ridge
from sklearn.model_selection import GridSearchCV
from sklearn.neighbors import KNeighborsClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

import fastmine as fm
from fastmine.data.labels import encode_labels
from fastmine.data.target import Amounts
from fastmine.data.weights import design_effect, weigh_rows, with_class_weights
from fastmine.models.common.sklearn_adapter import fit_model

TREE = fm.SSVTreeClassifier()
TREES = [
    TREE,
    fm.SSVTreeClassifier(simplify=True),
    fm.SSVTreeClassifier(search="beam", beam_width=3),
]
FOREST = fm.BootstrapCommittee(n_estimators=40)
CLASSIFIERS = [*TREES, FOREST, fm.BootstrapCommittee(TREE, 5), fm.KClassifier(TREE), fm.Baseline()]


def frequency_table(size):
    """Claims by region, age and cover. Young drivers claim most, except in the north."""
    cells = product(["north", "east", "south", "west"], [20, 40, 60], ["basic", "full"], [0, 1])
    X = pd.DataFrame(cells, columns=["region", "age", "cover", "claim"])
    y, rng = X.pop("claim"), np.random.default_rng(0)
    risky = (X.age == 20) != (X.region == "north")
    return X, y, rng.poisson(size * np.where(risky == y, 0.7, 0.3)), risky


def survey(n_rows, seed=0):
    rng = np.random.default_rng(seed)
    X = rng.normal(size=(n_rows, 4))
    return X, X[:, 0] + rng.normal(0, 0.8, n_rows) > 0


@pytest.mark.parametrize("model", CLASSIFIERS, ids=str)
def test_a_frequency_table_gives_the_model_of_its_rows(model):
    X, y, counts, _ = frequency_table(100)
    rows = np.arange(len(X)).repeat(counts)
    expected = clone(model).fit(X.iloc[rows], y[rows]).predict_proba(X)
    assert_array_equal(clone(model).fit(X, y, counts).predict_proba(X), expected)


@pytest.mark.parametrize("model", [TREE, fm.BootstrapCommittee(n_estimators=5)], ids=str)
def test_a_rare_cell_is_learnt_beside_counts_in_the_millions(model):
    X, y, counts, risky = frequency_table(10**6)
    rare = ((X.region == "west") & (X.age == 60) & (X.cover == "full")).to_numpy()
    counts[rare] = [100, 900]
    assert_array_equal(clone(model).fit(X, y, counts).predict(X), risky | rare)


def test_the_expansion_is_bounded_and_keeps_the_counts():
    X, y, counts, _ = frequency_table(10**9)
    counts[:2] = 0, 7
    rows, weights = weigh_rows(X, y, counts)
    assert 90_000 < len(rows) <= 100_000
    assert_allclose(np.bincount(rows, weights), counts)
    assert weights[rows == 1].tolist() == [1] * 7


def test_counts_are_told_from_a_surveys_weights():
    def are_counts(X, y, weights):
        return weigh_rows(X, y, weights)[0] is not None

    X, y, counts, _ = frequency_table(3000)
    assert are_counts(X, y, counts)
    assert are_counts(X.drop(columns="cover"), y, counts)
    assert are_counts(X.assign(coast=X.region == "west", old=X.age > 50), y, counts)
    assert not are_counts(X, y, counts + 0.5)
    assert not are_counts(X, counts / 7, counts)  # a mean for each cell is one observation
    rng = np.random.default_rng(0)
    for n_columns in (1, 2, 5, 8, 30):
        for n_rows in (60, 600):
            answers, labels = rng.integers(4, size=(n_rows, n_columns)), rng.random(n_rows) < 0.5
            assert not are_counts(answers, labels, rng.integers(500, 5000, n_rows))
    assert not are_counts(*survey(50), rng.integers(500, 5000, 50))


@pytest.mark.parametrize("model", [*CLASSIFIERS, fm.Committee()], ids=str)
@pytest.mark.parametrize("top", [4, 9000])
def test_a_common_factor_changes_nothing(model, top):
    (X, y), weights = survey(150), np.random.default_rng(1).integers(1, top, 150)
    first, *others = (clone(model).fit(X, y, f * weights).predict_proba(X) for f in (1, 0.37, 1e6))
    for other in others:
        assert_array_equal(other, first)


@pytest.mark.parametrize("model", TREES, ids=str)
def test_uneven_survey_weights_do_not_grow_a_tree(model):
    sizes = []
    for seed in range(5):
        weights = np.random.default_rng(seed).lognormal(8, 1.5, 800).round()
        sizes.append(clone(model).fit(*survey(800, seed), weights).size()[0])
    assert np.median(sizes) <= 3


@pytest.mark.parametrize("container", [pd.DataFrame, pl.DataFrame], ids=["pandas", "polars"])
@pytest.mark.parametrize("model", [TREE, FOREST, fm.Baseline()], ids=str)
def test_a_row_of_weight_zero_leaves_no_trace(model, container):
    X, y = survey(90)
    columns = {"x": [*X[:, 0], 1e9, np.inf], "kind": ["a", "b"] * 45 + ["secret", None]}
    labels, weights = [*np.where(y, "yes", "no"), "maybe", None], [1.5, 2, 3] * 30 + [0, 0]
    table, groups = container(columns), [*range(45), *range(45), None, 3]
    weighted = clone(model).fit(table, labels, weights, groups)
    without = clone(model).fit(table[:90], labels[:90], weights[:90], groups[:90])
    assert weighted.schema_.levels == {1: ["a", "b"]}
    assert_array_equal(weighted.schema_.profile.high, without.schema_.profile.high)
    assert_array_equal(weighted.predict_proba(table[:90]), without.predict_proba(table[:90]))


def test_given_folds_count_the_rows_as_they_were_given():
    (X, y), kept = survey(200), np.arange(200) >= 50
    folds = [(np.arange(130), np.arange(130, 200))]
    weighted = fm.SSVTreeClassifier(cv=folds).fit(X, y, kept)
    without = fm.SSVTreeClassifier(cv=[(np.arange(80), np.arange(80, 150))]).fit(X[50:], y[50:])
    assert_array_equal(weighted.pruning_curve_.cv_error, without.pruning_curve_.cv_error)


@pytest.mark.parametrize("model", [*CLASSIFIERS, fm.Baseline("constant")], ids=str)
def test_weights_restore_the_share_of_a_class_that_was_thinned(model):
    rng = np.random.default_rng(0)
    X = rng.normal(size=(12_000, 2))
    y = rng.random(len(X)) < expit(X[:, 0] - 1)
    kept = ~y | (rng.random(len(X)) < 1 / 8)
    fitted = clone(model).fit(X[kept], y[kept], np.where(y, 8, 1)[kept])
    found = fitted.predict_proba(rng.normal(size=(3000, 2)))[:, 1].mean()
    assert found == pytest.approx(y.mean(), rel=0.15)


def test_the_regressors_weigh_their_rows():
    X, heavy = survey(200)[0], np.arange(200) % 2
    y, weights = X[:, 0] + 10 * heavy, 1 + 2 * heavy
    for kind in ("constant", "linear"):
        predicted = fm.BaselineRegressor(kind).fit(X, y, weights).predict(X)
        assert np.average(predicted, weights=weights) == pytest.approx(np.average(y, 0, weights))


def test_class_weights_multiply_the_rows_weights():
    labels = encode_labels(["a", "a", "a", "b"], 4)
    assert with_class_weights(None, labels, {"b": 5}).tolist() == [1, 1, 1, 5]
    assert with_class_weights(None, labels, "balanced") == pytest.approx([2 / 3] * 3 + [2])
    assert with_class_weights(np.array([1.0, 2, 3, 2]), labels, {"b": 0})[3] == 0
    balanced = with_class_weights(np.array([1.0, 2, 3, 2]), labels, "balanced")
    assert balanced == pytest.approx([2 / 3, 4 / 3, 2, 4])
    assert weigh_rows(np.eye(4), labels, [1e-300, 1e300, 1, 1])[1].min() > 0


def test_the_design_effect():
    labels, groups = np.arange(600) // 6 % 2, np.arange(600) // 6
    assert design_effect(labels, np.tile([1.0, 3], 300), None) == 2.5
    assert design_effect(labels, None, groups) == pytest.approx(6)
    assert design_effect(np.arange(600) % 2, None, groups) == 1
    assert design_effect(labels, None, times=np.arange(600.0)) == pytest.approx(2.8, abs=0.1)
    assert design_effect(np.sort(labels), None, times=np.arange(600.0) % 2) < 1.01


@pytest.mark.parametrize(
    ("weights", "message"),
    [
        ([1, -1, 1, 1], "not negative"),
        ([1, None, 1, 1], "must be finite"),
        ([1, 1, 1], r"shape \(3,\) for 4 rows"),
        ("count", r"such as X\['count'\]"),
        ([1, "many", 1, 1], "'many'"),
    ],
)
def test_bad_weights_are_refused(weights, message):
    with pytest.raises(fm.DataError, match=message):
        fm.Baseline().fit(np.eye(4), [0, 1, 0, 1], weights)


def test_weights_reach_other_libraries_models():
    (X, y), weights = survey(200), np.random.default_rng(0).uniform(0.1, 3, 200)
    expected = LogisticRegression().fit(X, y, weights).predict_proba(X)
    piped = make_pipeline("passthrough", make_pipeline(LogisticRegression()))
    for model in (LogisticRegression(), piped, GridSearchCV(piped, {})):
        fitted = fit_model(clone(model), X, encode_labels(y, 200), weights)
        assert_allclose(fitted.predict_proba(X), expected)
    forest = RandomForestClassifier(3, random_state=0)
    searched = fit_model(GridSearchCV(forest, {}), X, encode_labels(y, 200), weights)
    assert_array_equal(searched.predict_proba(X), forest.fit(X, y, weights).predict_proba(X))
    ridge = fit_model(Ridge(), X, Amounts(1.0 * y), weights)
    assert_allclose(ridge.coef_, Ridge().fit(X, 1.0 * y, weights).coef_)


@pytest.mark.parametrize(
    "member", [KNeighborsClassifier(), make_pipeline(StandardScaler(), KNeighborsClassifier())]
)
def test_a_member_that_takes_no_weights_is_refused_unless_it_gets_samples(member):
    (X, y), weights = survey(100), np.linspace(1, 2, 100)
    with pytest.raises(fm.DataError, match="KNeighborsClassifier takes no sample_weight"):
        fm.Committee([("knn", member)]).fit(X, y, weights)
    assert fm.BootstrapCommittee(member, 3).fit(X, y, weights).score(X, y) > 0.7
