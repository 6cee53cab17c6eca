"""How a committee weighs its members, by itself and in a study."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy.special import softmax
from sklearn.base import clone
from sklearn.compose import make_column_transformer
from sklearn.frozen import FrozenEstimator
from sklearn.linear_model import LinearRegression
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder
from sklearn.svm import LinearSVC
from sklearn.tree import DecisionTreeRegressor

import fastmine as fm
from fastmine.data.target import Amounts, Labels
from fastmine.evaluation.splitting import Splitter
from fastmine.evaluation.study import Study, dataset_for
from fastmine.models import registry
from fastmine.models.committees.pooling import Pool
from fastmine.project.votes import JointStudy, Votes
from fastmine.store import contains_rows

LINEAR, CONSTANT = fm.BaselineRegressor(), fm.BaselineRegressor("constant")
NEAREST = fm.WeightedKNNRegressor(1, p=2, feature_weights=None)
BY_HEART = fm.CommitteeRegressor([("constant", CONSTANT), ("nearest", NEAREST)])


def plane(n_rows=600):
    rng = np.random.default_rng(0)
    X = rng.normal(size=(n_rows, 6))
    return X, X.sum(axis=1) + rng.normal(size=n_rows)


def only(column):
    return make_pipeline(make_column_transformer(("passthrough", [column])), LinearRegression())


@pytest.mark.parametrize("sharpness", [0.6, 1.5])
def test_the_pool_that_made_the_labels_is_found(sharpness):
    rng, weights = np.random.default_rng(0), np.array([0.7, 0, 0.3])
    outputs = softmax(rng.normal(size=(3, 10_000, 4)), axis=2)
    truth = softmax(sharpness * np.tensordot(weights, np.log(outputs), 1), axis=1)
    labels = Labels(np.arange(4), rng.multinomial(1, truth).argmax(axis=1))
    pool = Pool.fit(list(outputs), labels, None)
    assert_allclose([*pool.weights, pool.sharpness], [*weights, sharpness], rtol=0.08)
    assert_allclose(pool.combine(outputs[[0, 2]]), truth, atol=0.06)


def test_numbers_are_weighed_by_their_precision():
    rng = np.random.default_rng(0)
    y = 100 * rng.normal(size=10_000)
    outputs = y + rng.normal(size=(3, 10_000)) * [[1], [2], [30]]
    pool = Pool.fit(list(outputs), Amounts(y), None)
    assert_allclose(pool.weights, [0.8, 0.2, 0], rtol=0.08)
    assert_allclose(pool.combine(outputs[:2]), pool.weights @ outputs)


def test_a_member_that_earns_nothing_is_dropped_with_its_rows():
    X, y = plane()
    committee = fm.CommitteeRegressor([("nearest", clone(NEAREST)), ("linear", LINEAR)])
    committee.set_params(nearest__feature_weights=[1, 0, 0, 0, 0, 0]).fit(X, y)
    assert committee.weights_.to_dict() == {"nearest": 0, "linear": 1}
    assert list(committee.named_estimators_) == ["linear"]
    assert not contains_rows(committee)
    assert committee.summary() == "Weights: linear 1.00\nDropped: nearest"
    assert_allclose(committee.predict(X), clone(LINEAR).fit(X, y).predict(X))


def test_members_of_any_library_are_weighed():
    X, y = plane()
    frozen = FrozenEstimator(fm.Baseline().fit(X[:300, :], X[:300, 0] > 0))
    members = [("svm", LinearSVC()), ("linear", fm.Baseline()), ("frozen", frozen)]
    committee = fm.Committee(members).fit(X[300:], y[300:] > 0)
    assert committee.weights_.idxmax() == "linear"
    assert committee.weights_["frozen"] == 0


def test_a_frozen_member_that_knows_the_rows_is_warned_of():
    X, y = plane()
    frozen = FrozenEstimator(DecisionTreeRegressor().fit(X, y))
    with pytest.warns(fm.DataWarning, match="frozen member 'old' does far better"):
        fm.CommitteeRegressor([("old", frozen), ("linear", LINEAR)]).fit(X, y)


def test_a_member_that_fails_on_a_fold_says_so():
    X, y = plane(40)
    strict = make_pipeline(OneHotEncoder(), LinearRegression())
    with pytest.raises(ValueError, match="weighed on folds"):
        fm.CommitteeRegressor([("strict", strict), ("linear", LINEAR)]).fit(X, y)


def test_groups_and_copies_do_not_reward_learning_by_heart():
    rng, person = np.random.default_rng(0), np.arange(900) // 3
    X, y = rng.random((300, 4))[person], rng.normal(size=300)[person]
    near = X + rng.random(X.shape) / 1e4
    assert clone(BY_HEART).fit(near, y).weights_["nearest"] > 0.8
    assert clone(BY_HEART).fit(near, y, groups=person).weights_["nearest"] < 0.2
    assert clone(BY_HEART).fit(X, y).weights_["nearest"] < 0.2


def test_members_are_weighed_on_later_rows():
    rng, day = np.random.default_rng(0), np.arange(900) // 3
    X, y = rng.random((300, 4))[day] + rng.random((900, 4)) / 1e4, rng.normal(size=300)[day]
    table = dataset_for([BY_HEART], X, y, 5, None, day, None).table
    assert clone(BY_HEART).fit(table, y).weights_["nearest"] < 0.2


@pytest.mark.parametrize("column", [0, 1])
def test_heavy_rows_decide_the_weights(column):
    X, _ = plane()
    half = np.arange(600) % 2
    members = [(str(j), FrozenEstimator(only(j).fit(X, X[:, j]))) for j in (0, 1)]
    weights = np.where(half == column, 1, 0.01)
    committee = fm.CommitteeRegressor(members).fit(X, X[np.arange(600), half], weights)
    assert committee.weights_[str(column)] > 0.9


@pytest.mark.parametrize(("voting", "combine"), [("soft", np.mean), ("majority", np.median)])
def test_numbers_may_be_averaged_plainly(voting, combine):
    X, y = plane()
    committee = fm.CommitteeRegressor([(str(j), only(j)) for j in range(3)], voting=voting)
    each = [member.predict(X) for member in committee.fit(X, y).estimators_]
    assert_allclose(committee.predict(X), combine(each, axis=0))
    assert_allclose(committee.weights_, 1 / 3)


def test_the_default_boosted_trees_are_repeated():
    X, y = plane()
    y = y + 3 * np.sign(X[:, 0] * X[:, 1]) + 5 * (X[:, 2] > 0)
    kept = fm.CommitteeRegressor().fit(X, y).named_estimators_["boosted"]
    assert kept.n_estimators_ > 2 * fm.BoostedTreesRegressor().fit(X, y).n_estimators_


def test_the_threads_change_nothing(wine):
    one, two = (fm.Committee(n_threads=n).fit(*wine).predict_proba(wine[0]) for n in (1, 2))
    assert_array_equal(one, two)


@pytest.mark.parametrize("forward", [False, True])
def test_a_folds_weights_come_from_its_training_rows_alone(forward):
    X, y = plane()
    data = dataset_for([LINEAR], X, y, 4, None, np.arange(600) if forward else False, None)
    study = Study.of([LINEAR], data, None, None)
    folds = Splitter(study, 4, 1).split(0).folds
    tested = np.concatenate([fold.test for fold in folds])
    votes = [Votes((y + X[:, j])[tested], np.zeros((4, 2))) for j in (0, 1)]

    def predicted(changed):
        """For the third fold, if the first member were exactly right on some rows."""
        target = Amounts(np.where(np.isin(np.arange(600), changed), y + X[:, 0], y))
        return JointStudy(replace(study, target=target), folds, votes).outcomes()[2].predicted

    assert_array_equal(predicted(folds[2].test), predicted([]))
    assert np.array_equal(predicted(folds[3].test), predicted([])) == forward
    assert not np.array_equal(predicted(folds[1].test), predicted([]))


@pytest.mark.parametrize(
    "options",
    [
        {"target": "y"},
        {"target": "y", "costs": {(1, 2): 5}},
        {"target": "y", "scoring": "roc_auc_ovr"},
        {"target": "alcohol", "scoring": "neg_mean_absolute_error"},
    ],
    ids=str,
)
def test_a_study_weighs_its_members_on_its_own_folds(wine, options):
    frame = wine[0].iloc[:, :3].assign(y=wine[1])
    project = fm.Project.mine(frame, folds=3, **options)
    committee, evaluations = project.model("committee"), project.comparison.evaluations
    assert np.ptp(committee.weights_) > 0
    assert all(own is project.model(name) for name, own in committee.named_estimators_.items())

    options = {name: value for name, value in options.items() if name != "target"}
    y = frame.pop(project.results["target"])
    direct = fm.evaluate(committee, frame, y, cv=3, **options)
    assert evaluations["committee"].score == pytest.approx(direct.score, rel=0.05)
    assert_array_equal(evaluations["committee"].cost_matrix, direct.cost_matrix)


def test_a_finished_study_takes_in_a_new_member(monkeypatch, tmp_path):
    X, y = plane(100)
    frame, entries = pd.DataFrame(X).add_prefix("x").assign(y=y), registry.ENTRIES
    monkeypatch.setattr(registry, "ENTRIES", [each for each in entries if each.name != "incnet"])
    assert "incnet" not in fm.Project.mine(frame, tmp_path, folds=2).model("committee").weights_
    monkeypatch.setattr(registry, "ENTRIES", entries)
    weights = fm.Project.mine(frame, tmp_path, folds=2).model("committee").weights_
    assert weights.equals(fm.Project.mine(frame, folds=2).model("committee").weights_)
    assert "Weights: incnet" in (tmp_path / "report.html").read_text("utf-8")
