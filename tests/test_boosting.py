import pickle

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy.special import expit
from sklearn.base import clone
from sklearn.metrics import log_loss
from sklearn.utils.estimator_checks import parametrize_with_checks

import fastmine as fm
from fastmine import BoostedTreesClassifier, BoostedTreesRegressor
from fastmine.data.folds import Grouping
from fastmine.data.schema import learn_schema
from fastmine.models.boosting.training import hold_out


@parametrize_with_checks(
    [
        BoostedTreesClassifier(),
        BoostedTreesClassifier(20),
        BoostedTreesRegressor(),
        BoostedTreesRegressor(30, loss="absolute"),
    ]
)
def test_scikit_learns_checks(estimator, check):
    check(estimator)


def normal(n_rows, n_columns=4, seed=0):
    rng = np.random.default_rng(seed)
    return rng.normal(size=(n_rows, n_columns)), rng


def test_it_sizes_itself():
    X, rng = normal(3000)
    of_noise = BoostedTreesRegressor().fit(X, rng.normal(size=len(X)))
    of_signal = BoostedTreesRegressor().fit(X[:2000], (y := X[:, 0] * X[:, 1])[:2000])
    assert of_noise.n_estimators_ < 60 < 300 < of_signal.n_estimators_
    assert of_noise.predict(X).std() < 0.15
    assert of_signal.score(X[2000:], y[2000:]) > 0.9
    assert of_signal.feature_importances_[:2].sum() > 0.9


def test_given_sizes_are_kept():
    X, _ = normal(2000)
    model = BoostedTreesRegressor(7, learning_rate=0.5, max_leaf_nodes=5).fit(X, X[:, 0])
    assert model.ensemble_.trees.sizes.tolist() == [5] * 7
    stump = BoostedTreesRegressor(1, learning_rate=0.25, max_leaf_nodes=2).fit(X, y := X[:, 0] > 1)
    assert np.ptp(stump.predict(X)) == pytest.approx(0.25, abs=0.01)
    assert stump.predict(X).mean() == pytest.approx(y.mean(), abs=0.002)
    assert BoostedTreesRegressor(max_leaf_nodes=3).fit(X, X[:, 0]).ensemble_.trees.sizes.max() == 3


@pytest.mark.parametrize("origin", [0, -5])
def test_probabilities_are_calibrated(origin):
    X, rng = normal(30_000)
    truth = expit(origin + X[:, 0] - (X[:, 1] > 0))
    y = rng.random(len(X)) < truth
    p = BoostedTreesClassifier().fit(X[:20_000], y[:20_000]).predict_proba(X[20_000:])[:, 1]
    for tercile in np.array_split(np.argsort(p), 3)[1:]:
        assert p[tercile].mean() == pytest.approx(truth[20_000:][tercile].mean(), rel=0.25)
    assert log_loss(y[20_000:], p) < 1.06 * log_loss(y[20_000:], truth[20_000:])


def test_many_classes_share_their_trees():
    X, _ = normal(4000)
    y = 4 * np.digitize(X[:, 0], [-0.7, 0, 0.7]) + np.digitize(X[:, 1], [-0.7, 0, 0.7])
    model = BoostedTreesClassifier(40).fit(X[:3000], y[:3000])
    assert model.n_estimators_ == 40
    assert model.score(X[3000:], y[3000:]) > 0.96


@pytest.mark.parametrize("n_levels", [7, 100, 1500])
def test_levels_are_learnt_and_new_ones_are_average(n_levels):
    X, rng = normal(15_000, 1)
    codes, effects = rng.integers(n_levels, size=len(X)), rng.normal(size=n_levels)
    X = pd.DataFrame({"x": X[:, 0], "shop": pd.Series(codes).map("s{}".format)})
    X["noise"] = rng.permutation(X.shop.to_numpy())
    y = X.x + effects[codes]
    model = BoostedTreesRegressor().fit(X[:12_000], (y + rng.normal(size=len(y)) / 2)[:12_000])
    assert model.score(X[12_000:], y[12_000:]) > 0.9
    with pytest.warns(fm.DataWarning, match="never saw"):
        assert abs(model.predict(X[:1].assign(x=0, shop="new"))[0] - effects.mean()) < 0.8


@pytest.mark.parametrize("n_splits", [0, 4])
def test_no_target_can_be_read_back_from_the_level_means(n_splits):
    codes, rng = np.arange(400) % 20, np.random.default_rng(0)
    table = learn_schema(pd.DataFrame({"x": np.arange(400), "c": pd.Categorical(codes)}))
    splits, fittings = hold_out(table, None, n_splits, rng)
    # By row and row: whether the second's target enters the first's mean.
    enters = [each.totals(codes, np.eye(400), 20) > 0 for each in fittings]
    assert all(each.any() for each in enters)
    for split, own in zip(splits, enters, strict=False):
        assert not own[:, split.scored].any()
    assert splits or not (enters[0] & enters[0].T).any()


def test_a_missing_value_is_learnt_or_else_filled():
    X, _ = normal(1000, 2)
    X[::4, 0] = np.nan
    model = BoostedTreesRegressor().fit(X, 5 * np.isnan(X[:, 0]) + X[:, 1])
    assert_allclose(model.predict([[np.nan, 1], [0, 1], [0, np.nan]]), [6, 1, 0], atol=0.2)


@pytest.mark.parametrize("n_estimators", ["auto", 60])
@pytest.mark.parametrize("loss", ["squared", "absolute", "poisson", None])
def test_monotonic_constraints_hold_everywhere(loss, n_estimators):
    X, rng = normal(3000, 3)
    y = np.exp(np.sin(3 * X[:, 0]) + X[:, 0] - X[:, 1] * (X[:, 2] + 1) / 3) * rng.random(len(X))
    X[::9, 0] = np.nan
    model = BoostedTreesRegressor(loss=loss) if loss else BoostedTreesClassifier()
    model.set_params(n_estimators=n_estimators, monotonic={0: 1, 1: -1}).fit(
        X, y if loss else y > 1
    )
    for j, sign in model.monotonic.items():
        grid = X[:40].repeat(100, axis=0)
        grid[:, j] = np.tile(np.linspace(-4, 4, 100), 40)
        outputs = model.predict(grid) if loss else model.predict_proba(grid)[:, 1]
        steps = sign * np.diff(outputs.reshape(40, 100))
        assert steps.min() >= 0 < steps.sum()


def test_a_monotonic_date_has_no_cycles():
    X = pd.DataFrame({"day": pd.date_range("2022-01-01", periods=800)})
    y = X.index / 100 + 3 * (X.day.dt.day_of_week == 2)
    assert np.diff(BoostedTreesRegressor(monotonic={"day": 1}).fit(X, y).predict(X)).min() >= 0
    assert BoostedTreesRegressor().fit(X, y).score(X, y) > 0.98


def test_the_absolute_loss_withstands_wild_targets():
    X, rng = normal(4000)
    y = 3 * X[:, 0] + rng.normal(size=len(X)) + 1e9 * (rng.random(len(X)) < 0.05)
    predicted = BoostedTreesRegressor(loss="absolute").fit(X[:3000], y[:3000]).predict(X[3000:])
    assert abs(predicted - 3 * X[3000:, 0]).mean() < 0.3


def test_the_poisson_loss_predicts_positive_means():
    X, rng = normal(8000)
    means = np.exp(X[:, 0] - 2)
    predicted = BoostedTreesRegressor(loss="poisson").fit(X, rng.poisson(means)).predict(X)
    assert predicted.min() > 0
    assert abs(predicted - means).mean() < 0.2 * means.mean()


def test_the_absolute_loss_reaches_a_far_group():
    X, rng = normal(5000)
    X[:, 0] = np.arange(5000) % 50 == 0
    model = BoostedTreesRegressor(loss="absolute").fit(X, 1e4 * X[:, 0] + rng.normal(size=len(X)))
    errors = abs(model.predict(X) - 1e4 * X[:, 0])
    assert errors[X[:, 0] == 1].max() < 200
    assert np.median(errors) < 0.4


def test_two_columns_are_seen_together():
    X = np.random.default_rng(0).integers(2, size=(2000, 2))
    y = (X[:, 0] != X[:, 1]) ^ (np.arange(2000) % 10 == 0)
    p = BoostedTreesClassifier().fit(X, y).predict_proba([[0, 1], [1, 1]])[:, 1]
    assert_allclose(p, [0.9, 0.1], atol=0.04)


@pytest.mark.parametrize("n_estimators", ["auto", 100])
def test_rare_flags_are_found_in_a_long_table(n_estimators):
    X, rng = normal(120_000, 7)
    X[:, 1:] = 0
    for j in range(1, 7):
        X[rng.choice(len(X), 22, replace=False), j] = 1
    y = X[:, 0] + 50 * X[:, 1:].sum(axis=1) + rng.normal(size=len(X))
    assert_allclose(
        BoostedTreesRegressor(n_estimators).fit(X, y).predict(np.eye(7)[1:]), 50, atol=5
    )


def test_a_change_among_the_latest_rows_is_learnt():
    days = np.arange(3000.0)
    X, y = days[:, None], 3 * (days > 2500) + np.random.default_rng(0).normal(size=3000) / 3
    model = BoostedTreesRegressor().fit(X, y, groups=Grouping(None, days))
    assert_allclose(model.predict([[1000], [4000]]), [0, 3], atol=0.4)


def test_weights_set_the_shares():
    X, rng = normal(6000)
    y = rng.random(len(X)) < 0.5
    model = BoostedTreesClassifier().fit(X, y, sample_weight=np.where(y, 0.3, 0.1))
    assert model.predict_proba(X)[:, 1].mean() == pytest.approx(0.75, abs=0.02)


def test_groups_and_times_stop_learning_by_heart():
    centres, rng = normal(150)
    groups = np.arange(150).repeat(20)
    X, y = centres[groups] + rng.normal(size=(3000, 4)) / 100, rng.normal(size=150)[groups]
    by_heart = BoostedTreesRegressor().fit(X, y).n_estimators_
    assert BoostedTreesRegressor().fit(X, y, groups=groups).n_estimators_ < by_heart / 4
    in_time = Grouping(None, groups.astype(float))
    assert BoostedTreesRegressor().fit(X, y, groups=in_time).n_estimators_ < by_heart / 2


@pytest.mark.parametrize("model", [BoostedTreesClassifier(), BoostedTreesClassifier(9)], ids=repr)
def test_neither_threads_nor_pickling_nor_batches_change_an_answer(model):
    X, rng = normal(9000, 12)
    y = X[:, 0] + rng.normal(size=len(X)) > 0
    one, two = (clone(model).set_params(n_threads=n).fit(X, y) for n in (1, 2))
    expected = one.predict_proba(X)
    assert_array_equal(two.predict_proba(X), expected)
    assert_array_equal(pickle.loads(pickle.dumps(two)).predict_proba(X[:3]), expected[:3])


@pytest.mark.parametrize(
    ("parameters", "message"),
    [
        ({"n_estimators": 0}, "n_estimators must be"),
        ({"learning_rate": 2}, "learning_rate must be"),
        ({"max_leaf_nodes": 1000}, "from 2 to 256"),
        ({"loss": "huber"}, "loss must be one of"),
        ({"loss": "poisson"}, "no negative target, as at row index 1"),
        ({"monotonic": [1, 0]}, "must be a dict"),
        ({"monotonic": {"z": 1}}, "'z' is not among the columns"),
        ({"monotonic": {"x": 2}}, "must give 'x' 1 or -1"),
        ({"monotonic": {"c": 1}}, "whose levels have no order"),
    ],
)
def test_bad_parameters_are_named(parameters, message):
    X = pd.DataFrame({"x": [1, 2, 3], "c": list("aba")})
    with pytest.raises(ValueError, match=message):
        BoostedTreesRegressor(**parameters).fit(X, [1, -1, 0])


def test_three_classes_have_no_monotonic_direction():
    with pytest.raises(fm.DataError, match="monotonic is for two classes"):
        BoostedTreesClassifier(monotonic={0: 1}).fit([[1], [2], [3]], list("abc"))
