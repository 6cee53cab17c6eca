import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy.special import expit
from sklearn.metrics import log_loss

from fastmine import FSMClassifier, RuleSet
from fastmine.models import registry

each_objective = pytest.mark.parametrize("objective", ["errors", "probability"])


def crisp(**parameters):
    return FSMClassifier(membership="rectangular", **parameters)


def loans(n_rows, seed=0):
    """A rare class that is nowhere the commoner one, and 50 states that say nothing."""
    rng = np.random.default_rng(seed)
    X = pd.DataFrame({"rate": rng.uniform(0, 1, n_rows), "debt": rng.uniform(0, 1, n_rows)})
    X["state"] = rng.choice([f"s{i}" for i in range(50)], n_rows)
    risk = expit(-5 + 3 * X.rate + 1.2 * (X.debt > 0.7)).to_numpy()
    return X, np.where(rng.random(n_rows) < risk, "bad", "good"), risk


def risks(model):
    return np.array([rule.risk.probability for rule in model.rules_])


@pytest.mark.parametrize("n_rows", [3000, 12_000])
def test_a_rare_class_gets_a_falling_list_near_the_true_risk(n_rows):
    (X, y, _), (new, truth, risk) = loans(n_rows), loans(20_000, 1)
    model = crisp().fit(X, y)
    assert model.objective_ == "probability"
    assert 3 <= len(model.rules_) <= 10
    assert (np.diff(risks(model)) < 0).all()
    assert min(rule.covered for rule in model.rules_) >= 20
    assert "state" not in model.rules_.columns
    shares = model.predict_proba(new)
    assert_array_equal(shares[:, 0], risks(model)[RuleSet.parse(str(model.rules_)).apply(new)])
    assert log_loss(truth, shares) < 1.05 * log_loss(truth, np.c_[risk, 1 - risk])


def test_costs_choose_each_label_and_the_class_on_top():
    X, y, _ = loans(8000)
    model = crisp(costs={("bad", "good"): 15}).fit(X, y)
    assert [rule.label == "bad" for rule in model.rules_] == (risks(model) > 1 / 16).tolist()
    assert {rule.label for rule in model.rules_} == {"bad", "good"}
    other = crisp(objective="probability", costs={("good", "bad"): 3}).fit(X, y)
    assert other.rules_[0].risk.label == "good"
    assert (np.diff(risks(other)) < 0).all()


@each_objective
@pytest.mark.parametrize("n_rows", [400, 8000])
def test_dear_mistakes_buy_no_rule_of_a_few_rows_or_of_chance_levels(objective, n_rows):
    X, y, _ = loans(n_rows)
    rules = crisp(objective=objective, costs={("bad", "good"): 15}).fit(X, y).rules_
    assert min(rule.covered for rule in rules) >= min(n_rows // 50, 20)
    assert "state" not in rules.columns


def test_a_set_of_levels_that_matters_is_kept_whole():
    X, _, _ = loans(8000)
    risky = [f"s{i}" for i in range(12)]
    y = np.random.default_rng(1).random(8000) < np.where(X.state.isin(risky), 0.3, 0.03)
    first, _ = crisp().fit(X, y).rules_
    assert set(first.conditions[0].levels) == set(risky)


@each_objective
@pytest.mark.parametrize("max_rules", [1, 2, 6])
def test_max_rules_counts_the_default(dataset, objective, max_rules):
    X, y = dataset("satellite")
    model = crisp(objective=objective, max_rules=max_rules).fit(X, y)
    assert len(model.rules_) == max_rules
    assert model.score(X, y) > {1: 0.2, 2: 0.4, 6: 0.7}[max_rules]


def test_max_rules_binds_prior_rules_and_a_target_accuracy(wine):
    prior = "if proline > 755 then 1\nif hue <= 0.8 then 3\nif alcohol <= 12.7 then 2"
    assert len(crisp(prior_rules=prior, max_rules=3).fit(*wine).rules_) == 3
    with pytest.warns(match="reached only"):
        assert len(crisp(target_accuracy=1, max_rules=2).fit(*wine).rules_) == 2


def test_a_study_limits_only_the_crisp_rules():
    models = registry.create(registry.Role.STUDY, "classification", max_rules=4)
    assert (models["rules"].max_rules, models["fsm"].max_rules) == (4, None)


def test_a_prior_rule_of_low_risk_is_kept():
    X, y, _ = loans(6000)
    prior = RuleSet.parse("if rate <= 0.3 then good")
    rules = crisp(objective="probability", prior_rules=prior).fit(X, y).rules_
    (kept,) = (rule for rule in rules if rule.conditions == prior[0].conditions)
    assert kept.risk.lift < 0.5


@each_objective
def test_of_several_classes_the_rare_one_comes_first(objective):
    x = np.random.default_rng(0).random((2000, 1))
    y = np.array(["a", "rare", "b", "c"])[np.digitize(x[:, 0], [0.4, 0.45, 0.7])]
    model = crisp(objective=objective).fit(x, y)
    assert model.rules_[0].label == "rare"
    assert model.score(x, y) > 0.99


def test_a_lone_test_is_worded_for_the_costly_class():
    X = pd.DataFrame({"x": np.r_[:60, 100:240]})
    for dear, test in (0, "x <="), (1, "x >"):
        model = crisp(objective="errors", costs={(dear, 1 - dear): 2}).fit(X, (X.x >= 60) * 1)
        assert model.rules_[0].label == dear
        assert str(model.rules_[0].conditions[0]).startswith(test)
        assert model.score(X, (X.x >= 60) * 1) == 1


def test_weights_count_in_the_risks():
    X, y, _ = loans(6000)
    weights = np.where(y == "bad", 3.3, 1)
    shares = crisp(objective="probability").fit(X, y, weights).predict_proba(X)[:, 0]
    assert_allclose(*(np.average(each, weights=weights) for each in (shares, y == "bad")), 0.02)


def test_risks_fall_over_levels_that_are_scored():
    rng = np.random.default_rng(0)
    shops, x = rng.integers(600, size=20_000), rng.random(20_000)
    y = rng.random(20_000) < expit(-3.5 + 2 * x + rng.normal(0, 1.2, 600)[shops])
    model = crisp().fit(pd.DataFrame({"shop": shops.astype(str), "x": x}), y)
    assert set(model.rules_.columns) == {"shop", "x"}
    assert (np.diff(risks(model)) < 0).all()


def test_noise_gets_one_rule():
    rng = np.random.default_rng(0)
    model = crisp(objective="probability").fit(rng.normal(size=(500, 200)), rng.random(500) < 0.2)
    assert len(model.rules_) == 1
