import pickle

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.compose import make_column_transformer
from sklearn.ensemble import VotingClassifier
from sklearn.frozen import FrozenEstimator
from sklearn.linear_model import LinearRegression, LogisticRegression
from sklearn.naive_bayes import GaussianNB
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder, StandardScaler
from sklearn.svm import LinearSVC
from sklearn.tree import DecisionTreeClassifier
from sklearn.utils.estimator_checks import parametrize_with_checks

from fastmine import (
    Baseline,
    BaselineRegressor,
    BootstrapCommittee,
    BootstrapCommitteeRegressor,
    Committee,
    CommitteeRegressor,
    DataWarning,
    KClassifier,
    SSVTreeClassifier,
    WeightedKNNClassifier,
    evaluate,
)

TREE = SSVTreeClassifier()


@parametrize_with_checks(
    [
        Committee(),
        CommitteeRegressor(),
        Committee([("tree", TREE), ("bayes", GaussianNB())], voting="soft"),
        BootstrapCommittee(n_estimators=20),
        BootstrapCommittee(TREE, 5),
        BootstrapCommitteeRegressor(n_estimators=20),
        BootstrapCommitteeRegressor(BaselineRegressor(), 5),
        KClassifier(TREE),
        Baseline(),
        Baseline("constant"),
        BaselineRegressor(),
    ]
)
@pytest.mark.filterwarnings("ignore::sklearn.exceptions.SkipTestWarning")
def test_estimator_checks(estimator, check):
    check(estimator)


def test_votes_are_scikit_learns_and_the_mean_probability_breaks_ties(dataset):
    X, y = dataset("sonar")
    members = [
        ("bayes", GaussianNB()),
        ("tree", DecisionTreeClassifier(max_depth=2, random_state=0)),
    ]
    three = [*members, ("linear", LogisticRegression())]
    for ours, theirs, own in (
        ("soft", "soft", three),
        ("majority", "hard", three),
        ("majority", "soft", members),
    ):
        committee = Committee(own, voting=ours).fit(X[::2], y[::2])
        reference = VotingClassifier(own, voting=theirs).fit(X[::2], y[::2])
        assert_array_equal(committee.predict(X), reference.predict(X))
    votes = [member.predict(X) == committee.predict(X) for member in committee.estimators_]
    assert_array_equal(committee.agreement(X), np.mean(votes, axis=0))
    assert set(committee.agreement(X)) == {0.5, 1}


def test_any_kind_of_member_gets_what_it_can_read(dataset):
    X, y = dataset("credit-g")
    X.loc[::7, "age"] = np.nan
    by_name = make_column_transformer(
        (OneHotEncoder(), ["checking_status"]), (StandardScaler(), ["duration"])
    )
    frozen = SSVTreeClassifier().fit(X[X.columns[::-1]][:300], y[:300])
    members = [
        ("pipeline", make_pipeline(by_name, LogisticRegression())),
        ("bare", GaussianNB()),
        ("declared", SSVTreeClassifier(categorical_features=["existing_credits"])),
        ("inner", Committee([("forest", BootstrapCommittee()), ("k", KClassifier(TREE))])),
    ]
    committee = Committee([*members, ("frozen", FrozenEstimator(frozen))], voting="soft").fit(X, y)
    fitted = pickle.loads(pickle.dumps(committee)).named_estimators_
    assert fitted["frozen"].rules_ == frozen.rules_
    assert X.columns.get_loc("existing_credits") in fitted["declared"].schema_.levels
    assert committee.score(X, y) > 0.75
    assert evaluate(Committee(members), X, y, cv=3).score > 0.71
    with pytest.raises(ValueError, match="FrozenEstimator may have seen the test rows"):
        evaluate(Committee([("outer", committee)]), X, y)


def test_members_have_parameters_by_name():
    committee = Committee([("a", SSVTreeClassifier()), ("b", GaussianNB())])
    committee.set_params(a__max_depth=2, b=WeightedKNNClassifier(), b__p=1)
    assert (committee.get_params()["a__max_depth"], committee.estimators[1][1].p) == (2, 1)


@pytest.mark.parametrize(
    ("model", "message"),
    [
        (Committee([TREE]), r"list of \(name, model\)"),
        (Committee([("a", TREE), ("a", TREE)]), "more than one member is called 'a'"),
        (Committee([("a", LinearRegression())]), "'a' must be a scikit-learn classifier"),
        (CommitteeRegressor([("a", TREE)]), "'a' must be a scikit-learn regressor"),
        (CommitteeRegressor(voting="hard"), "voting must be one of 'weighted'"),
        (BootstrapCommittee(voting="weighted"), "voting must be one of"),
    ],
)
def test_bad_committees_are_refused(wine, model, message):
    with pytest.raises(ValueError, match=message):
        model.fit(*wine)


def test_a_forest_is_the_sum_of_its_trees_and_takes_raw_tables(dataset):
    X, y = dataset("soybean")
    forest = BootstrapCommittee(n_estimators=30, voting="soft").fit(X, y)
    assert forest.oob_score_ > 0.9
    trees = [tree.predict_proba(X) for tree in forest.estimators_]
    shares = np.mean(trees, axis=0)
    forest.forest_.calibration.apply(shares)
    assert_allclose(forest.predict_proba(X), shares, atol=1e-6)
    hurried = forest.set_params(voting="majority").predict(X)
    assert_array_equal(hurried, forest.classes_[forest.predict_proba(X).argmax(axis=1)])
    assert_array_equal(forest.predict_proba(X[5:6]), forest.predict_proba(X)[5:6])
    with pytest.warns(DataWarning, match="never saw"):
        assert_allclose(forest.predict_proba(X.assign(date="never")).sum(axis=1), 1, 1e-6)


def test_a_forest_finds_the_columns_that_matter():
    X = np.random.default_rng(0).normal(size=(1000, 10))
    importances = BootstrapCommittee().fit(X, X[:, 3] + X[:, 7] > 0).feature_importances_
    assert importances[[3, 7]].sum() > 0.75


@pytest.mark.parametrize("member", [None, SSVTreeClassifier(pruning=None)], ids=str)
def test_copies_of_rows_do_not_raise_the_out_of_bag_score(dataset, member):
    X, y = dataset("credit-g")
    twice = BootstrapCommittee(member, 60).fit(pd.concat([X, X]), pd.concat([y, y]))
    assert 0.68 < twice.oob_score_ < 0.78


@pytest.mark.parametrize("member", [None, TREE, GaussianNB()], ids=str)
def test_a_class_that_samples_miss_keeps_its_column(member):
    X, y = np.random.default_rng(0).normal(size=(21, 2)), np.repeat(["a", "b", "c"], [10, 1, 10])
    X[:, 0] += 9 * np.repeat([0, 1, 2], [10, 1, 10])
    with pytest.warns(DataWarning, match="class 'b' has only one row"):
        probabilities = BootstrapCommittee(member, 40).fit(X, y).predict_proba(X)
    assert_array_equal(probabilities.argmax(axis=1), np.repeat([0, 1, 2], [10, 1, 10]))


@pytest.mark.parametrize("member", [TREE, make_pipeline(StandardScaler(), LinearSVC())], ids=str)
def test_a_model_for_each_class(wine, member):
    X, y = wine
    model = KClassifier(member).fit(X, y)
    assert model.score(X, y) > 0.95
    assert np.mean(model.estimators_[2].predict(X) == (y == 3)) > 0.95


NEAREST = WeightedKNNClassifier(1, p=2, feature_weights=None)


@pytest.mark.parametrize(
    "model", [KClassifier(NEAREST), Committee([("inner", KClassifier(NEAREST))])], ids=str
)
def test_neighbours_among_the_members_leave_each_training_row_out(model):
    X, y = np.random.default_rng(0).random((200, 2)), np.arange(200) % 2
    assert evaluate(model, X, y, cv=3).train_score == evaluate(NEAREST, X, y, cv=3).train_score


def test_neighbours_on_samples_are_not_asked_by_the_index_of_a_row():
    X = np.random.default_rng(0).random((200, 2))
    bagged = [(name, BootstrapCommittee(NEAREST, 3)) for name in "ab"]
    found = evaluate(Committee([("plain", NEAREST), *bagged]), X, X[:, 0] > 0.5, cv=3)
    assert found.train_score > 0.95


def test_the_linear_baseline_is_scikit_learns(dataset):
    for name in ("wine", "sonar"):
        X, y = dataset(name)
        reference = make_pipeline(StandardScaler(), LogisticRegression()).fit(X, y)
        assert_allclose(
            Baseline().fit(X, y).predict_proba(X), reference.predict_proba(X), atol=5e-3
        )


def test_a_sample_of_one_class_gives_a_constant_member():
    X, y = np.arange(120.0)[:, None], np.arange(120) > 117
    assert BootstrapCommittee(LogisticRegression(), 30).fit(X, y).score(X, y) > 0.98
