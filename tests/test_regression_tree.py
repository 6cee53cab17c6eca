"""`SSVTreeRegressor`."""

import sqlite3
from contextlib import closing

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.datasets import make_friedman1
from sklearn.tree import DecisionTreeRegressor
from sklearn.utils.estimator_checks import parametrize_with_checks

import fastmine as fm


@parametrize_with_checks([fm.SSVTreeRegressor(), fm.SSVTreeRegressor(pruning=None)])
def test_scikit_learn_conformance(estimator, check):
    check(estimator)


VARIANTS = [
    {},
    {"pruning": "degree"},
    {"simplify": True},
    {"max_rules": 3},
    {"splits": "oblique"},
    {"search": "beam", "max_leaf_nodes": 6},
    {"pruning": None, "max_depth": 3},
    {"pruning": None},
]


def houses(n_rows=800, seed=0):
    rng = np.random.default_rng(seed)
    X = pd.DataFrame({"area": rng.uniform(40, 200, n_rows).round(), "age": rng.random(n_rows)})
    X["town"] = rng.choice(list("abcdef"), n_rows)
    price = 900 * X["area"] + 60_000 * X["town"].isin(["b", "e"]) + rng.normal(0, 9000, n_rows)
    X.loc[::17, "age"] = np.nan
    return X, price.to_numpy()


@pytest.mark.parametrize("given", VARIANTS)
def test_rules_text_and_sql_are_the_model(given):
    (X, y), (new, truth) = houses(), houses(seed=1)
    model = fm.SSVTreeRegressor(**given).fit(X, y)
    rules, expected = model.rules_, model.predict(new)
    assert model.score(new, truth) > 0.6
    assert len(rules) <= given.get("max_rules", len(y))
    assert (np.diff([rule.value for rule in rules]) <= 0).all()
    assert [rule.covered for rule in rules] == np.bincount(rules.apply(X)).tolist()
    assert_array_equal(rules.predict(new), expected)
    parsed = fm.RuleSet.parse(str(rules))
    assert (parsed, str(parsed)) == (rules, str(rules))
    assert_array_equal(parsed.predict(new), expected)
    with closing(sqlite3.connect(":memory:")) as database:
        new.to_sql("houses", database)
        found = database.execute(f"SELECT {fm.to_sql(model)} FROM houses").fetchall()
    assert_allclose(np.ravel(found), expected, rtol=1e-14)


@pytest.mark.parametrize("weighted", [False, True])
def test_without_pruning_it_is_cart(weighted):
    X, y = make_friedman1(500, noise=1, random_state=0)
    weights = np.random.default_rng(0).uniform(0.5, 2, len(y)) if weighted else None
    limits = {"max_depth": 4, "min_samples_leaf": 3}
    ours = fm.SSVTreeRegressor(pruning=None, **limits).fit(X, y, weights)
    theirs = DecisionTreeRegressor(**limits).fit(X, y, weights)
    assert_allclose(ours.predict(X), theirs.predict(X), rtol=1e-6)
    assert_array_equal(fm.SSVTreeRegressor(pruning=None).fit(X, y, weights).predict(X), y)


@pytest.mark.parametrize("factor", [1e-300, 1, 1e300])
def test_steps_without_noise_are_exact_at_any_scale(factor):
    X = np.arange(300.0)[:, None]
    y = factor * np.repeat([0.1, -7.3, 20.7], 100)
    model = fm.SSVTreeRegressor().fit(X, y)
    assert model.n_leaves_ == 3
    assert_array_equal(model.predict(X), y)


def test_pruning_finds_no_rule_in_noise_and_reports_squared_errors():
    X, y = houses()
    y = np.random.default_rng(0).permutation(y)
    model = fm.SSVTreeRegressor().fit(X, y)
    assert model.n_leaves_ == 1
    assert model.rules_[0].value == pytest.approx(y.mean(), abs=0.1 * y.std() / len(y) ** 0.5)
    assert model.pruning_curve_.train_error[0] == pytest.approx(y.var())
    assert model.pruning_curve_.cv_error[0] == pytest.approx(y.var(), rel=0.02)


def test_importances_and_the_picture():
    model = fm.SSVTreeRegressor(max_leaf_nodes=4).fit(*houses())
    assert model.feature_ranking_ == ["area", "town"]
    top = model.rules_[0]
    texts = [each.get_text() for each in fm.plot.tree(model).texts]
    assert f"{top.value:,.0f}\n{top.covered} rows" in texts


def test_only_a_number_has_a_deviation():
    with pytest.raises(fm.DataError, match="only a rule that predicts a number"):
        fm.RuleSet.parse("else high (3 rows, sd 1)")


def test_a_list_has_the_shrunk_values_that_sorted_it_even_without_pruning():
    X = np.random.default_rng(0).normal(size=(500, 3))
    X, y = X[:, 1:], X.sum(axis=1)
    model = fm.SSVTreeRegressor(pruning=None, max_rules=10).fit(X, y)
    values = [rule.value for rule in model.rules_]
    assert values == sorted(values, reverse=True)
    assert values[0] < y[model.apply(X) == 0].mean() - 0.05


def test_values_that_are_classes_serve_as_prior_rules(tmp_path):
    X = np.arange(100.0)[:, None]
    y = (X[:, 0] > 60).astype(int)
    given = fm.SSVTreeRegressor().fit(X, y).rules_
    model = fm.FSMClassifier(membership="rectangular", prior_rules=given).fit(X, y)
    assert model.score(X, y) == 1
    fm.save(model, tmp_path / "model.fastmine")
    assert str(fm.load(tmp_path / "model.fastmine").prior_rules) == str(given)
