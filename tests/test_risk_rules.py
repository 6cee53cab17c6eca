"""Trees and their lists under objective="probability"."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.base import clone
from sklearn.datasets import load_digits, load_wine
from sklearn.metrics import roc_auc_score

import fastmine as fm
from fastmine.models.tree import simplify

LISTS = [{}, {"simplify": True}, {"max_rules": 4}]


def loans(n_rows=6000, seed=0):
    """A rare class that is nowhere the commonest, its true chance, and 40 idle states."""
    rng = np.random.default_rng(seed)
    X = pd.DataFrame({"rate": rng.uniform(5, 25, n_rows).round(1), "age": rng.normal(size=n_rows)})
    X["owner"], X["state"] = rng.random(n_rows) < 0.5, rng.integers(40, size=n_rows).astype(str)
    chance = 1 / (1 + np.exp(5 - 0.17 * X["rate"].to_numpy() + X["owner"].to_numpy()))
    return X, np.where(rng.random(n_rows) < chance, "bad", "good"), chance


def test_auto_finds_the_signal_that_counting_errors_leaves_unused():
    (X, y, _), (new, truth, chance) = loans(), loans(seed=1)
    assert fm.SSVTreeClassifier(objective="errors").fit(X, y).n_leaves_ == 1
    model = fm.SSVTreeClassifier().fit(X, y)
    assert model.objective_ == "probability"
    best = roc_auc_score(truth == "bad", chance)
    assert roc_auc_score(truth == "bad", model.predict_proba(new)[:, 0]) > best - 0.03
    assert "state" not in model.rules_.columns


@pytest.mark.parametrize("load", [load_wine, load_digits])
def test_auto_counts_errors_where_classes_can_be_told_apart(load):
    assert fm.SSVTreeClassifier().fit(*load(return_X_y=True)).objective_ == "errors"


@pytest.mark.parametrize("given", [{"pruning": None}, {"class_weight": "balanced"}])
def test_auto_leaves_unpruned_and_reweighted_trees_alone(given):
    assert fm.SSVTreeClassifier(**given).fit(*loans()[:2]).objective_ == "errors"


@pytest.mark.parametrize("given", LISTS)
def test_rules_are_the_model_and_their_risks_fall(given):
    X, y, _ = loans()
    model = fm.SSVTreeClassifier(**given).fit(X, y)
    rules, fired = model.rules_, model.rules_.apply(X)
    assert 2 < len(rules) <= given.get("max_rules", 15)
    stated = np.array([list(rule.probabilities.values()) for rule in rules])
    assert_array_equal(stated[fired], model.predict_proba(X))
    assert (np.diff(stated[:, 0]) <= 0).all()
    assert [rule.covered for rule in rules] == np.bincount(fired).tolist()
    for rule in rules:
        assert rule.covered >= 20
        assert rule.risk[:2] == ("bad", rule.probabilities["bad"])
        assert 0 <= rule.risk.low < rule.risk.probability < rule.risk.high < 1
        assert rule.risk.lift == pytest.approx(rule.risk.probability / np.mean(y == "bad"))


def test_intervals_hold_the_true_rate_of_most_rules():
    hits = []
    for seed in range(8):
        X, y, chance = loans(seed=seed)
        rules = fm.SSVTreeClassifier().fit(X, y).rules_
        true = pd.Series(chance).groupby(rules.apply(X)).mean()
        hits += [rule.risk.low <= p <= rule.risk.high for rule, p in zip(rules, true, strict=True)]
    assert np.mean(hits) > 0.85


@pytest.mark.parametrize("given", LISTS)
@pytest.mark.parametrize("n_classes", [2, 3])
def test_the_text_reads_back(given, n_classes):
    X, y, _ = loans()
    y = np.where((n_classes == 3) & (X["age"] > 0.5), "paid early", y)
    rules = fm.SSVTreeClassifier(objective="probability", **given).fit(X, y).rules_
    parsed = fm.RuleSet.parse(str(rules))
    assert parsed == rules
    assert str(parsed) == str(rules)
    assert_array_equal(parsed.predict(X), rules.predict(X))
    for own, exact in zip(parsed, rules, strict=True):
        assert own.probabilities == pytest.approx(exact.probabilities, abs=6e-4)


def test_the_text_of_a_rule():
    text = "if rate > 20 then good   (820/1000, P(bad) = 18.0% [15.7, 20.5], lift 3.50)"
    (rule,) = fm.RuleSet.parse(text)
    assert str(rule) == text
    assert rule.probabilities == pytest.approx({"bad": 0.18, "good": 0.82})
    assert rule.risk == ("bad", 0.18, 0.157, 0.205, 3.5)
    with pytest.raises(fm.DataError, match="180% is not a probability"):
        fm.RuleSet.parse(text.replace("18.0", "180"))


def test_costs_name_the_class_of_interest_and_the_decisions():
    X, y, _ = loans()
    rules = fm.SSVTreeClassifier(costs={("bad", "good"): 9}).fit(X, y).rules_
    assert {rule.label for rule in rules} == {"bad", "good"}
    assert all((rule.label == "bad") == (rule.risk.probability > 0.1) for rule in rules)
    model = fm.SSVTreeClassifier(objective="probability", costs={("good", "bad"): 9}).fit(X, y)
    assert model.rules_[0].risk.label == "good"


def test_noise_gives_the_base_rate():
    X, y, _ = loans()
    y = np.random.default_rng(1).permutation(y)
    model = fm.SSVTreeClassifier(objective="probability").fit(X, y)
    assert_allclose(model.predict_proba(X)[:, 0], np.mean(y == "bad"))


@pytest.mark.parametrize("objective", ["errors", "probability"])
def test_a_list_is_searched_on_a_sample_of_a_large_table(objective, monkeypatch):
    monkeypatch.setattr(simplify, "_MAX_BITS", 4000)
    X, y, _ = loans()
    model = fm.SSVTreeClassifier(objective=objective, costs={("bad", "good"): 9}, max_rules=3)
    rules = model.fit(X, y).rules_
    assert (rules[0].label, rules[-1].label) == ("bad", "good")
    assert sum(rule.covered for rule in rules) == len(y)


def test_a_picture_has_the_risks():
    model = fm.SSVTreeClassifier(max_leaf_nodes=3).fit(*loans()[:2])
    texts = [each.get_text() for each in fm.plot.tree(model).texts]
    top = model.rules_[0]
    assert f"{top.risk.probability:.1%}\n{top.covered:,} rows" in texts


MODELS = [
    fm.SSVTreeClassifier(objective="probability"),
    fm.FSMClassifier(membership="rectangular", objective="probability"),
]


@pytest.mark.parametrize("model", MODELS, ids=str)
def test_lifts_and_intervals_go_by_the_weights(model):
    X, y, _ = loans(2000)
    weights = np.where(y == "bad", 1, 7.3)
    for rule in clone(model).fit(X, y, weights).rules_:
        base_rate = np.average(y == "bad", weights=weights)
        assert rule.risk.lift == pytest.approx(rule.risk.probability / base_rate)
        assert rule.risk.high < rule.risk.probability + 0.1


@pytest.mark.parametrize("model", MODELS, ids=str)
def test_whole_weights_are_no_more_evidence_than_the_rows(model):
    (X, y, _), weights = loans(2000), np.random.default_rng(0).integers(1, 6, 2000)
    plain, weighted = (
        clone(model).set_params(max_rules=1).fit(X, y, each).rules_[0].risk
        for each in (None, weights)
    )
    assert weighted.high - weighted.low > plain.high - plain.low
    assert min(rule.covered for rule in clone(model).fit(X, y, weights).rules_) >= 20


@pytest.mark.parametrize("model", MODELS, ids=str)
def test_an_interval_allows_for_groups(model):
    rng, groups = np.random.default_rng(0), np.arange(4000) // 40
    y = rng.random(4000) < rng.beta(1, 4, 100)[groups]
    model = clone(model).set_params(max_rules=1).fit(rng.normal(size=(4000, 2)), y, groups=groups)
    risk, error = model.rules_[0].risk, y.reshape(100, 40).mean(axis=1).std() / 10
    assert risk.high - risk.low == pytest.approx(2 * 1.96 * error, rel=0.1)


@pytest.mark.parametrize("class_weight", ["balanced", {"bad": 12}, {"good": 0}])
def test_class_weights_leave_the_rare_class_of_interest(class_weight):
    model = fm.SSVTreeClassifier(objective="probability", class_weight=class_weight)
    for rule in model.fit(*loans(2000)[:2]).rules_:
        assert rule.risk.label == "bad"
        assert rule.risk.low <= rule.risk.probability <= rule.risk.high


@pytest.mark.parametrize("labels", [("bad", "good"), (True, False)])
def test_risk_rules_survive_as_prior_rules_in_a_file(labels, tmp_path):
    X, y, _ = loans(2000)
    y = np.where(y == "bad", *labels)
    given = fm.SSVTreeClassifier(objective="probability", max_rules=3).fit(X, y).rules_
    model = fm.FSMClassifier(membership="rectangular", prior_rules=given).fit(X, y)
    assert model.objective_ == "probability"
    fm.save(model, tmp_path / "model.fastmine")
    loaded = fm.load(tmp_path / "model.fastmine").prior_rules
    assert list(map(vars, loaded)) == list(map(vars, given))


@pytest.mark.parametrize(
    ("figures", "problem"),
    [
        ("3/4, P(1) = 50% [90, 10], lift 2", "lower end"),
        ("3/4, P(1) = 50% [10, 90], lift -2", "lift cannot be negative"),
        ("4 rows, sd -1", "sd cannot be negative"),
    ],
)
def test_impossible_figures_are_refused(figures, problem):
    with pytest.raises(fm.DataError, match=problem):
        fm.RuleSet.parse(f"always 1 ({figures})")
