"""IncNet, FSM and the neighbours on columns with very many levels."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.base import clone

import fastmine as fm

pytestmark = pytest.mark.filterwarnings("ignore:.*(never saw|contains training rows)")
FUZZY = [
    fm.FSMClassifier(),
    fm.FSMClassifier(rotation=True),
    fm.FSMClassifier(membership="triangular"),
    fm.IncNetClassifier(),
]
CRISP = fm.FSMClassifier(membership="rectangular")
CLASSIFIERS = [*FUZZY, CRISP, fm.WeightedKNNClassifier()]
REGRESSORS = [fm.BootstrapCommitteeRegressor(), fm.IncNetRegressor(), fm.WeightedKNNRegressor()]


def products(n_rows=5000, n_levels=500, seed=3):
    rng = np.random.default_rng(seed)
    codes = rng.integers(n_levels, size=n_rows)
    X = pd.DataFrame(rng.normal(size=(n_rows, 2)), columns=["a", "b"])
    X.insert(1, "product", [f"p{each}" for each in codes])
    return X, codes, rng


def with_strangers(X):
    X = X.copy()
    X.iloc[:10, 1], X.iloc[10:20, 1] = "unheard of", None
    return X


@pytest.mark.parametrize("n_classes", [2, 4, 20])
@pytest.mark.parametrize("model", CLASSIFIERS, ids=repr)
def test_every_level_is_learnt_and_saved(model, n_classes, tmp_path):
    X, codes, rng = products()
    y = rng.integers(n_classes, size=500)[codes]
    model = clone(model).fit(X[:4000], y[:4000])
    assert model.score(X[4000:], y[4000:]) > 0.97
    shares = getattr(model, "feature_importances_", getattr(model, "feature_weights_", None))
    assert shares is None or (len(shares) == 3 and shares[1] > 0.9)
    fm.save(model, tmp_path / "m.fastmine")
    new = with_strangers(X[4000:])
    assert_array_equal(
        fm.load(tmp_path / "m.fastmine").predict_proba(new), model.predict_proba(new)
    )


@pytest.mark.parametrize("model", REGRESSORS, ids=repr)
def test_levels_add_to_a_number(model):
    X, codes, rng = products()
    y = 100 + 2 * rng.normal(size=500)[codes] + X.a + rng.normal(0, 0.3, len(X))
    assert clone(model).fit(X[:4000], y[:4000]).score(X[4000:], y[4000:]) > 0.9


@pytest.mark.parametrize("model", CLASSIFIERS, ids=repr)
def test_levels_of_noise_do_no_harm(model):
    X, _, rng = products(n_levels=900)
    y = X.a + rng.logistic(size=len(X)) > 0
    tables = (X, X[["a", "b"]])
    found = [clone(model).fit(T[:4000], y[:4000]).score(T[4000:], y[4000:]) for T in tables]
    assert found[0] > found[1] - 0.015


@pytest.mark.parametrize("n_classes", [2, 3])
@pytest.mark.parametrize("model", [*FUZZY, CRISP], ids=repr)
def test_the_rules_name_real_levels_and_are_the_model(model, n_classes):
    X, codes, rng = products()
    y = (rng.normal(size=(500, n_classes))[codes] + np.outer(X.a + X.b, range(n_classes))).argmax(1)
    X.iloc[::40, 1] = None
    model, new = clone(model).fit(X[:4000], y[:4000]), with_strangers(X[4000:])
    # Far from all nodes, FSM leans towards the shares of the classes, which may tip a tie.
    clear = np.diff(np.sort(model.predict_proba(new)))[:, -1] > 0.05
    assert_array_equal(model.rules_.predict(new)[clear], model.predict(new)[clear])
    assert "product" in str(model.rules_)
    assert "score" not in str(model.rules_)
    if model.get_params().get("membership") == "rectangular":
        assert_array_equal(fm.RuleSet.parse(str(model.rules_)).predict(new), model.predict(new))


def test_crisp_rules_do_not_promise_what_only_their_own_rows_show():
    X, codes, rng = products(n_rows=9000, n_levels=1200)
    y = rng.random(len(X)) < np.where(codes % 2, 0.75, 0.25)
    model = clone(CRISP).fit(X[:6000], y[:6000])
    promised = model.predict_proba(X[6000:]).max(axis=1).mean()
    assert promised == pytest.approx(model.score(X[6000:], y[6000:]), abs=0.03)


def test_a_new_level_leaves_fsm_the_shares_of_the_classes():
    X, codes, _ = products()
    model = fm.FSMClassifier().fit(X, codes % 4 == 0)
    assert model.predict_proba(X[:200].assign(product="new"))[:, 1].mean() == pytest.approx(
        0.25, abs=0.12
    )


@pytest.mark.parametrize("membership", ["gaussian", "rectangular"])
def test_a_prior_rule_may_name_one_of_many_levels(membership):
    X, codes, _ = products()
    prior = "if product in {p1, p3} and a > 0 then 1"
    model = fm.FSMClassifier(membership=membership, prior_rules=prior).fit(X, codes % 2)
    assert model.score(X, codes % 2) > 0.99


def test_a_stream_goes_on_learning_levels(tmp_path):
    X, codes, rng = products(n_rows=13_000, n_levels=700)
    X["product"] = np.where(np.arange(len(X)) < 6000, X["product"], X["product"] + "x")
    y, model = rng.integers(2, size=700)[codes], fm.IncNetClassifier()
    for start in range(0, 12_000, 400):
        model.partial_fit(X[start:][:400], y[start:][:400])
    assert model.score(X[12_000:], y[12_000:]) > 0.95
    fm.save(model, tmp_path / "m.fastmine")
    twins = model, fm.load(tmp_path / "m.fastmine")
    assert_allclose(*(m.partial_fit(X[-500:], y[-500:]).predict_proba(X[:99]) for m in twins))


@pytest.mark.parametrize("model", [*CLASSIFIERS, fm.BootstrapCommittee()], ids=repr)
def test_a_level_may_turn_the_effect_of_another_column_round(model, tmp_path):
    X, codes, _ = products(n_rows=7000, n_levels=300)
    y = (X.b > 0) ^ (codes % 2 == 0)
    model = clone(model).fit(X[:6000], y[:6000])
    assert model.score(X[6000:], y[6000:]) > 0.93
    fm.save(model, tmp_path / "m.fastmine")
    assert_array_equal(fm.load(tmp_path / "m.fastmine").predict(X), model.predict(X))
    if hasattr(model, "partial_fit"):
        assert model.partial_fit(X[:2000], y[:2000]).score(X[6000:], y[6000:]) > 0.93


def test_columns_that_locate_a_level_do_not_flatter_the_neighbours():
    X, codes, rng = products(n_rows=9000, n_levels=1100)
    X["a"], X["b"] = rng.normal(size=(2, 1100))[:, codes]
    y = rng.normal(size=1100)[codes] + rng.logistic(size=len(X)) > 0
    model = fm.WeightedKNNClassifier().fit(X[:6000], y[:6000])
    assert model.loo_score_ == pytest.approx(model.score(X[6000:], y[6000:]), abs=0.04)
