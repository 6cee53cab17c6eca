import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import stats
from sklearn import metrics
from sklearn.ensemble import RandomForestClassifier
from sklearn.frozen import FrozenEstimator
from sklearn.linear_model import LogisticRegression, Ridge
from sklearn.model_selection import (
    GridSearchCV,
    KFold,
    LeaveOneOut,
    PredefinedSplit,
    cross_val_predict,
    cross_val_score,
)
from sklearn.naive_bayes import GaussianNB
from sklearn.neighbors import KNeighborsClassifier
from sklearn.pipeline import Pipeline, make_pipeline
from sklearn.preprocessing import FunctionTransformer

import fastmine as fm
from fastmine.evaluation.intervals import holm, paired_p_value

TREE = fm.SSVTreeClassifier()
FOLDS = KFold(5, shuffle=True, random_state=0)


def test_the_figures_by_class_are_scikit_learns(dataset):
    X, y = dataset("pima")
    result = fm.evaluate(GaussianNB(), X, y, cv=FOLDS)
    probabilities = cross_val_predict(GaussianNB(), X, y, cv=FOLDS, method="predict_proba")
    precision, recall, *_ = metrics.precision_recall_fscore_support(
        y, result.predictions, average=None
    )
    assert_allclose([result.precision, result.recall], [precision, recall])
    assert_allclose(result.probabilities, probabilities)
    assert result.balanced_accuracy == pytest.approx(recall.mean())
    assert result.log_loss == pytest.approx(metrics.log_loss(y, probabilities))


@pytest.mark.parametrize("model", [TREE, fm.Committee(voting="soft")], ids=str)
def test_a_separate_set_is_scored_by_the_decisions_of_the_final_model(dataset, model):
    X, y = dataset("credit-g")
    costs = {("bad", "good"): 5}
    result = fm.evaluate(
        model, X[:700], y[:700], test=(X[700:][X.columns[::-1]], y[700:]), costs=costs
    )
    final = type(model)(**model.get_params(deep=False) | {"costs": costs}).fit(X[:700], y[:700])
    assert_array_equal(result.predictions, final.predict(X[700:]))
    wrong = result.predictions != y[700:]
    assert result.cost == pytest.approx(np.mean(wrong * np.where(y[700:] == "bad", 5, 1)))
    assert result.constant_cost == pytest.approx(np.mean(y[700:] == "good"))
    assert result.cost < result.constant_cost
    assert 0.05 < np.ptp(result.interval()) < 0.12
    assert "cheapest constant decision" in str(result)


def test_a_class_that_only_the_test_set_has_counts_as_missed(wine):
    X, y = wine
    result = fm.evaluate(TREE, X[y < 3], y[y < 3], test=(X, y))
    assert (result.classes.tolist(), result.recall[2]) == ([1, 2, 3], 0)


def test_leave_one_out(wine):
    result = fm.evaluate(GaussianNB(), *wine, cv="loo", scoring="neg_log_loss")
    assert_array_equal(result.predictions, cross_val_predict(GaussianNB(), *wine, cv=LeaveOneOut()))
    assert result.score == pytest.approx(-result.log_loss)
    with pytest.raises(fm.DataError, match="limit is 5,000"):
        fm.evaluate(TREE, np.arange(6000.0)[:, None], np.arange(6000) % 2, cv="loo")


@pytest.mark.parametrize("model", [TREE, fm.FSMClassifier(membership="rectangular")], ids=str)
def test_a_true_rule_is_stable(model):
    X = pd.DataFrame(np.random.default_rng(0).random((500, 3)), columns=list("abc"))
    y = (X.a > 0.7) & (X.b > 0.4)
    result, final = fm.evaluate(model, X, y), model.fit(X, y).rules_
    assert {each.rule.label for each in result.stable_rules if each.share == 1} == {False, True}
    assert [s for rule, s in zip(final, result.stability(final), strict=True) if rule.label] == [1]
    assert result.stability(fm.RuleSet.parse("if c > 0.5 then true")) == [0]


def test_the_curve_shows_overfitting(dataset):
    curve = fm.complexity_curve(TREE, *dataset("pima"))
    assert (np.diff(curve.train_error) <= 0).all()
    assert curve.train_error[-1] < 0.02
    assert curve.test_error.min() < min(curve.test_error[[0, -1]]) - 0.02
    assert list(curve.table) == ["max_leaf_nodes", "size", "train_error", "test_error"]


def test_tuning_is_scikit_learns_nested_search(dataset):
    X, y = dataset("sonar")
    grid = {"n_neighbors": [1, 5, 25], "p": [1, 2]}
    tuned = fm.tune(KNeighborsClassifier(), grid, X[:200], y[:200], cv=FOLDS)
    search = GridSearchCV(KNeighborsClassifier(), grid, cv=FOLDS)
    assert_allclose(
        tuned.evaluation.fold_scores, cross_val_score(search, X[:200], y[:200], cv=FOLDS)
    )
    assert_allclose(
        tuned.table.accuracy, search.fit(X[:200], y[:200]).cv_results_["mean_test_score"]
    )
    assert tuned.best_params == search.best_params_
    assert_array_equal(tuned.model.predict(X), search.predict(X))


def test_tuning_on_noise_promises_nothing():
    scores = []
    for seed in range(3):
        X, y = np.random.default_rng(seed).normal(size=(60, 2000)), np.arange(60) % 2
        grid = {"random_state": range(12)}
        tuned = fm.tune(fm.SSVTreeClassifier(max_features=1, pruning=None), grid, X, y, cv=4)
        scores.append((tuned.table.accuracy.max(), tuned.evaluation.score))
    assert np.mean(scores, axis=0).tolist() == [
        pytest.approx(0.62, abs=0.05),
        pytest.approx(0.5, abs=0.08),
    ]


def test_tuning_keeps_groups_together_and_goes_by_cost(dataset):
    X, y = dataset("credit-g")
    near, groups = pd.concat([X, X.assign(age=X.age + 0.1)]), np.tile(np.arange(1000), 2)
    grid = {"max_depth": [3, None]}
    unpruned = fm.SSVTreeClassifier(pruning=None)
    tuned = fm.tune(
        unpruned, grid, near, np.tile(y, 2), cv=3, groups=groups, costs={("bad", "good"): 5}
    )
    assert tuned.table["chosen in folds"].tolist() == [3, 0]
    assert tuned.model.costs == {("bad", "good"): 5}


def test_the_corrected_test_and_holms_adjustment():
    differences = 0.01 + 0.02 * stats.zscore(np.arange(10.0), ddof=1)
    assert paired_p_value(differences, 1 / 9) == pytest.approx(2 * stats.t.sf(1.088, 9), abs=1e-3)
    assert paired_p_value(np.zeros(10), 1 / 9) == 1
    assert paired_p_value(np.full(4, 0.125), 1 / 3) is None
    assert_allclose(holm(np.array([0.04, 0.01, 0.03, 0.9])), [0.09, 0.04, 0.09, 0.9])


def test_models_meet_on_the_same_folds(dataset):
    X, y = dataset("vote")
    forest = RandomForestClassifier(10, random_state=0)
    result = fm.compare({"tree": TREE, "<twin>": TREE, "forest": forest}, X, y)
    assert_array_equal(result.evaluations["tree"].fold_scores, fm.evaluate(TREE, X, y).fold_scores)
    assert result.p_value("tree", "<twin>") == 1
    assert (
        result.p_value("tree", "majority")
        < result.p_value("tree", "majority", adjusted=True)
        < 1e-3
    )
    table = result.table
    assert table.index[-1] == "majority"
    assert table.size_unit[["tree", "forest", "linear"]].tolist() == ["leaves", "bytes", "weights"]
    assert (table.fit_seconds > 0).all()
    assert "&lt;twin&gt;" in result._repr_html_()


def test_regressors_get_their_own_baselines(wine):
    X = wine[0]
    result = fm.compare({"ridge": Ridge()}, X.drop(columns="flavanoids"), X.flavanoids)
    assert result.beats("linear", "mean")
    with pytest.raises(ValueError, match="all be classifiers, or all regressors"):
        fm.compare({"ridge": Ridge(), "tree": TREE}, *wine)


def test_wins_ties_and_losses(dataset):
    noise = np.random.default_rng(0).normal(size=(100, 2)), np.arange(100) % 2
    sets = {"iris": dataset("iris"), "wine": dataset("wine"), "noise": noise}
    table = fm.compare({"tree": TREE}, sets).table
    assert (table.loc["tree", "majority"], table.loc["majority", "tree"]) == ("2/1/0", "0/1/2")


def test_folds_of_groups_get_their_share_of_a_rare_class():
    X, y = np.random.default_rng(0).normal(size=(125, 3)), np.arange(125) >= 115
    constant = fm.Baseline("constant")
    assert (
        fm.evaluate(constant, X, y, groups=np.arange(125), scoring="balanced_accuracy").score == 0.5
    )
    with pytest.raises(ValueError, match="folds of one row"):
        fm.evaluate(constant, X, y, cv="loo", scoring="balanced_accuracy")


def test_costs_reach_the_end_of_a_pipeline_and_a_scorer_sees_the_users_rows(wine):
    costs = {(1, 2): 50, (3, 2): 50}
    piped = fm.evaluate(make_pipeline("passthrough", TREE), *wine, costs=costs)
    assert piped.cost == fm.evaluate(TREE, *wine, costs=costs).cost
    assert (
        fm.evaluate(TREE, *wine, scoring=lambda model, X, y: X.hue.max()).fold_scores.max() == 1.71
    )


def test_ways_to_a_leak_are_refused_or_pointed_out(wine):
    X, y = wine
    frozen = FrozenEstimator(GaussianNB().fit(X, y))
    with pytest.raises(ValueError, match="FrozenEstimator"):
        fm.evaluate(GridSearchCV(Pipeline([("m", GaussianNB())]), {"m": [frozen]}), X, y)
    with pytest.raises(ValueError, match="FrozenEstimator"):
        fm.BootstrapCommittee(frozen).fit(X, y)
    with pytest.raises(ValueError, match="its own groups"):
        fm.compare({"tree": TREE}, {"wine": wine}, groups=y)
    with pytest.warns(fm.DataWarning, match="copies"):
        fm.evaluate(TREE, pd.concat([X, X]), pd.concat([y, y]), cv=FOLDS)


def test_tuning_takes_fixed_folds_and_a_model_that_knows_only_numbers(dataset):
    X, y = dataset("vote")
    folds, grid = PredefinedSplit(np.arange(len(y)) % 3), {"tol": [1e3, 1e-4]}
    tuned = fm.tune(LogisticRegression(), grid, X.assign(n=np.arange(len(y)) / 400), y, cv=folds)
    assert tuned.model.score(X.assign(n=0), y) > 0.95
    assert tuned.model.coef_.shape == (1, 49)


def test_a_model_that_cannot_be_pickled_has_no_size(wine):
    model = make_pipeline(FunctionTransformer(lambda rows: rows), fm.Baseline())
    found = fm.compare({"own": model}, *wine, cv=3)
    assert found.evaluations["own"].size is None
    assert found.beats("own", "majority")
    assert "own" in str(found)
