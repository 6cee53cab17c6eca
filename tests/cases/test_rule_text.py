"""What a model prints is the model."""

import sqlite3
from contextlib import closing

import numpy as np
import pandas as pd
import pytest

import fastmine as fm


def assert_rules_and_sql_agree(model, X):
    """SQLite gets the table as an import of a CSV file leaves it: text, and holes as ''."""
    expected = model.predict(X).tolist()
    assert fm.RuleSet.parse(str(model.rules_)).predict(X).tolist() == expected
    with closing(sqlite3.connect(":memory:")) as database:
        X.map(str).mask(X.isna(), "").to_sql("t", database)
        found = database.execute(f"SELECT {model.rules_.to_sql()} FROM t").fetchall()
    assert np.ravel(found).tolist() == expected


@pytest.mark.parametrize(
    "pair", [(0.001, 0.002), (16777216, 16777217), (1, np.nextafter(1, 2)), (1e308, 1.7e308)]
)
def test_rows_on_and_around_a_threshold_go_the_same_way_everywhere(crisp, pair):
    low, high = pair
    crisp.fit(pd.DataFrame({"x": pair * 10}), ["a", "b"] * 10)
    (condition,) = next(iter(crisp.rules_)).conditions
    cut = condition.low if np.isfinite(condition.low) else condition.high
    assert low <= cut < high
    X = pd.DataFrame({"x": [low, cut, np.nextafter(cut, np.inf), high]})
    assert crisp.predict(X).tolist() == ["a", "a", "b", "b"]
    assert_rules_and_sql_agree(crisp, X)


def test_a_hole_gets_a_test_of_its_own(crisp):
    crisp.set_params(objective="errors")  # five rows are too few for two probabilities
    X = pd.DataFrame({"x": [0, 0, 0, np.nan, np.nan]})
    assert crisp.fit(X, list("aaabb")).predict(X).tolist() == list("aaabb")
    assert "missing" in str(crisp.rules_)
    assert_rules_and_sql_agree(crisp, X)


@pytest.fixture
def awkward():
    rng = np.random.default_rng(0)
    X = pd.DataFrame({"OD280/D315": rng.random(120), "a=b": rng.random(120)})
    X["it's"] = rng.choice(["o'clock", "<b>", "x, y"], 120)
    chosen = (X["OD280/D315"] > 0.3) & (X["a=b"] < 0.8) & (X["it's"] != "o'clock")
    return X, np.where(chosen, "<50K", "<script>")


@pytest.mark.filterwarnings("ignore:.*never saw")
def test_awkward_names_new_levels_and_first_holes_mean_the_same_everywhere(crisp, awkward):
    X, y = awkward
    new = X.replace("<b>", "unheard of").mask(np.random.default_rng(1).random(X.shape) < 0.3)
    assert_rules_and_sql_agree(crisp.fit(X, y), pd.concat([X, new], ignore_index=True))


@pytest.mark.filterwarnings("ignore:.*contains training rows")
def test_awkward_names_survive_a_file(classifier, awkward, tmp_path):
    X, y = awkward
    fm.save(classifier.fit(X, y), tmp_path / "model.fastmine")
    loaded = fm.load(tmp_path / "model.fastmine")
    assert loaded.predict(X).tolist() == classifier.predict(X).tolist()
    assert str(getattr(loaded, "rules_", "")) == str(getattr(classifier, "rules_", ""))


def test_a_tree_of_1500_levels_is_saved(tmp_path):
    X, y = np.arange(1501.0)[:, None], np.arange(1501) % 2
    fm.save(fm.SSVTreeClassifier(criterion="gini", pruning=None).fit(X, y), tmp_path / "deep")
    assert fm.load(tmp_path / "deep").score(X, y) == 1
