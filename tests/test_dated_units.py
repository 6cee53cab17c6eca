"""Dates and ordered categories in IncNet, FSM, the neighbours and maps."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_array_equal
from sklearn.base import clone

import fastmine as fm
from fastmine.data.schema import learn_schema

pytestmark = pytest.mark.filterwarnings("ignore:.*contains training rows")
GRADES = ["poor", "fair", "good", "fine", "best"]
CRISP = fm.FSMClassifier(membership="rectangular")
MODELS = [fm.FSMClassifier(), CRISP, fm.IncNetClassifier(), fm.WeightedKNNClassifier()]


@pytest.fixture
def sales():
    rng = np.random.default_rng(8)
    days = pd.Timestamp("2021-03-01") + pd.to_timedelta(rng.integers(900, size=1500), "D")
    grade = pd.Categorical.from_codes(rng.integers(5, size=1500), GRADES, ordered=True)
    return pd.DataFrame({"noise": rng.normal(size=1500), "day": days, "grade": grade})


@pytest.mark.parametrize("model", MODELS, ids=repr)
def test_a_weekday_is_learnt_and_credited_to_its_date(model, sales, tmp_path):
    y = sales.day.dt.day_of_week >= 5
    model = clone(model).fit(sales[:1000], y[:1000])
    assert model.score(sales[1000:], y[1000:]) > 0.99
    shares = getattr(model, "feature_importances_", getattr(model, "feature_weights_", None))
    assert shares is None or (len(shares) == 3 and shares[1] > 0.9)
    fm.save(model, tmp_path / "m.fastmine")
    assert_array_equal(fm.load(tmp_path / "m.fastmine").predict(sales), model.predict(sales))
    assert_array_equal(getattr(model, "rules_", model).predict(sales), model.predict(sales))
    assert fm.explain(model, sales, 0).prediction == y[0]


def test_given_feature_weights_are_by_the_own_columns(sales):
    model = fm.WeightedKNNClassifier(1, feature_weights=[1, 0, 2]).fit(sales, sales.noise > 0)
    assert_array_equal(model.feature_weights_, [1, 0, 2])
    assert not model.kneighbors(sales.assign(day=sales.day + pd.Timedelta(days=40)))[0].any()


def test_a_map_takes_no_cycles(sales):
    X = sales[:200]
    model, weights = fm.MDS(feature_weights=[1, 2, 1]).fit(X), {"feature_weights": [1, 2, 1]}
    assert model.schema_.names == ("noise", "day", "grade")
    assert_array_equal(model.transform(learn_schema(X)), model.transform(X))
    assert fm.stress(X, model.embedding_, **weights) == pytest.approx(model.stress_, rel=0.01)


@pytest.mark.parametrize("model", MODELS[:3], ids=repr)
def test_rules_name_the_levels_of_an_ordered_category(model, sales):
    text = str(clone(model).fit(sales[["grade"]], sales.grade > "fair").rules_)
    assert any(grade in text for grade in GRADES)


@pytest.mark.parametrize("premise", ["grade in {good, fine, best}", "grade not in {poor, fair}"])
def test_a_prior_rule_may_name_ordered_levels(premise, sales):
    model = clone(CRISP).set_params(prior_rules=f"if {premise} then high")
    y = np.where(sales.grade > "fair", "high", "low")
    assert model.fit(sales, y).score(sales, y) == 1
    again = clone(CRISP).set_params(prior_rules=str(model.rules_)).fit(sales, y)
    assert str(again.rules_) == str(model.rules_)
