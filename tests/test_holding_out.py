"""Groups, times and the order of rows, wherever a model holds rows out."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_array_equal
from sklearn.base import clone
from sklearn.pipeline import make_pipeline

import fastmine as fm
from fastmine.data.folds import inner_folds, make_folds, rows_together
from fastmine.data.schema import learn_schema
from fastmine.models.common.holdout import HoldOut

TREE = fm.SSVTreeClassifier()


def visits(n_people=100, n_visits=12):
    """Each person's rows are nearly the same, and share a label that is partly noise."""
    rng, person = np.random.default_rng(0), np.arange(n_people).repeat(n_visits)
    people = rng.normal(size=(n_people, 5))
    y = people[:, 0] + rng.normal(0, 0.8, n_people) > 0
    return people[person] + rng.normal(0, 0.02, (len(person), 5)), y[person], person


def test_forward_folds_test_each_later_row_once():
    times = np.random.default_rng(0).integers(40, size=600).astype(float)
    times[:5] = np.nan
    folds = make_folds(5, times[:, None], np.zeros(600, int), times=times)
    assert len(folds) == 5
    for train, test in folds:
        assert_array_equal(train, np.flatnonzero(times < times[test].min()))
        assert 70 < len(test) < 130
    used = np.concatenate([folds[0].train, *(fold.test for fold in folds)])
    assert_array_equal(np.sort(used), np.arange(5, 600))
    assert not make_folds(5, times[:, None], np.zeros(600, int), times=np.ones(600))


@pytest.mark.parametrize(
    "groups", [np.arange(900) // 7, np.arange(900) % 30], ids=["short", "long"]
)
def test_forward_folds_keep_groups_apart(groups):
    times = np.arange(900.0) // 3
    folds = make_folds(4, times[:, None], np.zeros(900, int), groups=groups, times=times)
    assert len(folds) == 4
    for train, test in folds:
        assert times[train].max() < times[test].min()
        assert not set(groups[train]) & set(groups[test])
        assert min(len(train), len(test)) >= 50


@pytest.mark.parametrize("n_rows", [300, 100_000])
@pytest.mark.parametrize("known", ["groups", "times", "groups times"])
def test_a_holdout_honours_groups_and_times(n_rows, known):
    rng = np.random.default_rng(0)
    by_row = {"groups": np.arange(n_rows) % 100, "times": rng.integers(50, size=n_rows) * 1.0}
    table = learn_schema(rng.normal(size=(n_rows, 2)))
    table = replace(table, **{name: by_row[name] for name in known.split()})
    holdout = HoldOut.make(table, rng.integers(2, size=n_rows), rng, 1)
    assert holdout.n_folds
    for fold in range(holdout.n_folds):
        train, test = holdout.folds != fold, holdout.tests(fold)
        assert 20 < len(test) < 12_000
        assert table.groups is None or not set(table.groups[train]) & set(table.groups[test])
        assert table.times is None or table.times[train].max() < table.times[test].min()
    assert table.times is None or holdout.n_sets == 2  # of which the last learns from all rows


def test_copies_join_groups_unless_they_would_join_all():
    X, groups = np.random.default_rng(0).normal(size=(400, 3)), np.arange(400) // 10
    X[10:20] = X[:10]
    together = rows_together(replace(learn_schema(X), groups=groups))
    assert_array_equal(together, np.maximum(groups - 1, 0))
    X[::10] = 0
    assert_array_equal(rows_together(replace(learn_schema(X), groups=groups)), groups)


def test_one_group_or_one_time_still_gives_folds():
    X, y, _ = visits()
    table = replace(learn_schema(X), groups=np.zeros(len(X), int), times=np.ones(len(X)))
    assert len(inner_folds(table, y.astype(int), 5, 0, 1)) == 5


@pytest.mark.parametrize("options", [{}, {"simplify": True}, {"search": "beam", "beam_width": 3}])
def test_groups_keep_a_tree_from_learning_people_by_heart(options):
    X, y, person = visits()
    tree = fm.SSVTreeClassifier(**options)
    assert (
        tree.fit(X, y, groups=[f"p{i}" for i in person]).size()[0] <= 4 < tree.fit(X, y).size()[0]
    )


@pytest.mark.parametrize("member", [TREE, make_pipeline("passthrough", TREE)], ids=str)
def test_groups_reach_the_members(member):
    X, y, person = visits()
    for committee in (fm.Committee([("tree", member)]), fm.KClassifier(member)):
        fitted = committee.fit(X, y, groups=person).estimators_[0]
        assert (fitted if member is TREE else fitted[-1]).n_leaves_ <= 4


@pytest.mark.parametrize("member", [None, fm.SSVTreeClassifier(pruning=None)], ids=str)
def test_the_out_of_bag_score_is_that_of_new_groups(member):
    X, y, person = visits()
    model = fm.BootstrapCommittee(member, 40)
    assert 0.6 < model.fit(X, y, groups=person).oob_score_ < 0.85 < model.fit(X, y).oob_score_


def test_a_tree_is_pruned_on_later_rows():
    rng = np.random.default_rng(0)
    table = learn_schema(rng.normal(size=(1500, 3)).cumsum(axis=0))
    y = (rng.random(50) < 0.5).repeat(30)
    in_time = clone(TREE).fit(replace(table, times=np.arange(1500.0)), y)
    assert 3 * in_time.n_leaves_ < clone(TREE).fit(table, y).n_leaves_
    assert sum(rule.covered for rule in in_time.rules_) == 1500


def test_one_index_in_two_orders_is_named():
    X, y, person = visits(10, 4)
    X = pd.DataFrame(X, index=pd.Index(np.arange(40) * 3, name="visit"))
    given = {"y": y * 1.0, "sample_weight": person + 1.5, "groups": person}
    given = {name: pd.Series(each, X.index) for name, each in given.items()}
    models = [TREE, fm.BootstrapCommittee(), fm.KClassifier(TREE), fm.BaselineRegressor()]
    for model in map(clone, [*models, fm.WeightedKNNRegressor(), fm.IncNetClassifier()]):
        for name, each in given.items():
            with pytest.warns(fm.DataWarning, match=f"X and {name} have the same index 'visit'"):
                model.fit(X, **given | {name: each[::-1]})
        with pytest.warns(fm.DataWarning, match="index 'visit'"):
            model.score(X[::-1], given["y"])


@pytest.mark.filterwarnings("error")
def test_equal_and_unrelated_indexes_give_no_warning():
    X, y, _ = visits(20, 2)
    X = pd.DataFrame(X).sample(30, random_state=0)
    expected = clone(TREE).fit(X.to_numpy(), y[X.index]).predict(X)
    for index in (X.index.copy(), None, [f"r{i}" for i in range(30)]):
        assert_array_equal(clone(TREE).fit(X, pd.Series(y[X.index], index)).predict(X), expected)
