import gc
import pickle
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_array_equal
from sklearn.datasets import make_classification
from sklearn.utils.estimator_checks import parametrize_with_checks

from fastmine import DataWarning, RuleSet, SSVTreeClassifier, evaluate

VARIANTS = [
    {},
    {"pruning": "degree", "criterion": "gini"},
    {"pruning": None, "criterion": "ssv", "max_features": "sqrt"},
    {"splits": "oblique", "simplify": True},
    {"search": "beam", "beam_width": 2, "max_leaf_nodes": 6},
]


@parametrize_with_checks([SSVTreeClassifier(**options) for options in VARIANTS])
@pytest.mark.filterwarnings("ignore::sklearn.exceptions.SkipTestWarning")
def test_estimator_checks(estimator, check):
    check(estimator)


def unpruned(X, y, **options):
    return SSVTreeClassifier(pruning=None, **options).fit(X, y)


def test_ssv_gives_the_published_wine_cuts(wine):
    X, y = wine
    high = X["od280/od315_of_diluted_wines"] > 2.505
    for rows, cut in [
        (high, "proline <= 726.5"),
        (high & (X.proline > 726.5), "color_intensity <= 3.435"),
        (~high, "hue <= 0.875"),
        (~high & (X.hue > 0.875), "malic_acid <= 2.82"),
        (high | ~high, "proline <= 719"),
    ]:
        assert cut in str(unpruned(X[rows], y[rows], criterion="ssv", max_depth=1).rules_)


@pytest.mark.parametrize("criterion", ["ssv", "auto"])
@pytest.mark.parametrize(("n_leaves", "published"), [(4, 10), (5, 6), (6, 3), (8, 1)])
def test_the_beam_does_as_well_as_the_published_trees(wine, criterion, n_leaves, published):
    X, y = wine
    model = unpruned(X, y, criterion=criterion, search="beam", max_leaf_nodes=n_leaves)
    errors = [np.sum(rules.predict(X) != y) for rules in [model.rules_, *model.alternatives_]]
    assert model.n_leaves_ == n_leaves or errors[0] == 0
    assert errors[0] <= published
    assert errors == sorted(errors)
    assert len(set(map(str, model.alternatives_))) == model.beam_width - 1


def test_beyond_its_horizon_the_beam_grows_to_the_end(dataset):
    X, y = dataset("credit-g")
    model = unpruned(X, y, search="beam", beam_width=3, splits="oblique")
    assert model.score(X, y) == 1
    assert unpruned(X, y, search="beam", beam_width=3, max_leaf_nodes=40).n_leaves_ == 40


@pytest.mark.parametrize(
    "pair",
    [
        (0, 1e-7),
        (16777216, 16777217),
        (1, np.nextafter(1, 2)),
        (1e308, 1.7e308),
        (-1.7e308, 1.7e308),
        (0, 5e-324),
        (0.001, 0.002),
    ],
)
def test_any_two_values_are_separated(pair):
    X = np.array(pair)[:, None]
    model = unpruned(X, ["a", "b"])
    assert model.predict(X).tolist() == ["a", "b"]
    assert RuleSet.parse(str(model.rules_)).predict(X).tolist() == ["a", "b"]
    assert pair[0] <= model.tree_.router.nodes["threshold"][0] < pair[1]


@pytest.mark.parametrize("present", [0, "p"])
@pytest.mark.parametrize("n_missing", [2, 6])
def test_a_missing_value_gets_a_test_of_its_own(present, n_missing):
    X = pd.DataFrame({"x": [present] * 3 + [None] * n_missing})
    rules = SSVTreeClassifier().fit(X, ["a"] * 3 + ["b"] * n_missing).rules_
    assert {(str(rule.conditions[0]), rule.label) for rule in rules} == {
        ("x is not missing", "a"),
        ("x is missing", "b"),
    }


def test_a_value_missing_for_the_first_time_counts_as_the_typical_one():
    X = pd.DataFrame({"n": [1, 2, 3, 4, 50], "s": list("uvvvw")})
    missing = pd.DataFrame({"n": [np.nan], "s": [None]})
    assert unpruned(X[["n"]], list("aabcc")).predict(missing) == ["b"]
    assert unpruned(X[["s"]], list("abbbc")).predict(missing) == ["b"]


def test_a_very_deep_tree_fits_prints_and_pickles():
    X, y = np.arange(1501.0)[:, None], np.arange(1501) % 2
    model = unpruned(X, y, criterion="gini")
    assert "|  " * 1499 in str(model.tree_)
    assert len(RuleSet.parse(str(model.rules_))) == 1501
    assert_array_equal(pickle.loads(pickle.dumps(model)).predict(X), y)


@pytest.mark.parametrize("options", VARIANTS)
def test_threads_and_batches_change_nothing(options):
    X, y = make_classification(6000, 12, n_informative=6, n_classes=3, random_state=0)
    X[::7, 0], X[:, 1] = np.nan, np.round(X[:, 1] * 3)
    weights = np.random.default_rng(0).random(len(y))
    models = [
        SSVTreeClassifier(n_threads=n, categorical_features=[1], **options).fit(X, y, weights)
        for n in (1, 2, 8)
    ]
    assert models[0].rules_ == models[1].rules_ == models[2].rules_
    expected = models[0].predict_proba(X)
    with ThreadPoolExecutor(4) as pool:
        for found in pool.map(models[2].predict_proba, [X] * 4):
            assert_array_equal(found, expected)
    assert_array_equal(models[1].predict_proba(X[7:8]), expected[7:8])


def test_whole_weights_are_copies_of_rows(dataset):
    X, y = dataset("credit-g")
    weights = np.random.default_rng(0).integers(4, size=len(y))
    rows = np.arange(len(y)).repeat(weights)
    weighted = SSVTreeClassifier(pruning=None).fit(X, y, weights)
    assert_array_equal(weighted.apply(X), unpruned(X.iloc[rows], y[rows]).apply(X))


@pytest.mark.parametrize("pruning", ["leaves", "degree"])
def test_pruning_recovers_a_simple_truth_from_noisy_labels(pruning):
    rng = np.random.default_rng(0)
    X = rng.random((4000, 5))
    truth = (X[:, 1] > 0.5) & (X[:, 3] > 0.3)
    model = SSVTreeClassifier(pruning=pruning).fit(X, truth ^ (rng.random(4000) < 0.2))
    assert model.n_leaves_ <= 4
    assert model.score(X, truth) > 0.99
    assert model.feature_ranking_ == ["x1", "x3"]
    assert model.feature_importances_.sum() == pytest.approx(1)
    curve = model.pruning_curve_
    assert curve.cv_error[model.n_leaves_ - 1] == pytest.approx(0.2, abs=0.02)
    assert curve.train_error[-1] < 0.1 < 0.25 < curve.cv_error[-1]


def test_copies_of_rows_do_not_stop_the_pruning(dataset):
    X, y = dataset("credit-g")
    twice = SSVTreeClassifier().fit(pd.concat([X, X]), pd.concat([y, y]))
    assert twice.n_leaves_ < unpruned(X, y).n_leaves_ / 3


def test_columns_of_many_levels_do_not_take_over(wine):
    X, y = wine
    noise = np.random.default_rng(0).integers(40, size=len(X)).astype(str)
    with pytest.warns(DataWarning, match="'id' is ignored"):
        model = SSVTreeClassifier().fit(X.assign(id=X.index.astype(str), noise=noise), y)
    assert model.rules_ == SSVTreeClassifier().fit(X, y).rules_


@pytest.mark.parametrize("options", [{}, {"simplify": True}, {"search": "beam", "beam_width": 3}])
def test_costs_move_decisions_pruning_and_rules(dataset, options):
    X, y = dataset("credit-g")
    costs = {("bad", "good"): 5}
    model = SSVTreeClassifier(costs=costs, **options).fit(X, y)
    bad, good = model.predict_proba(X).T
    assert_array_equal(model.predict(X), np.where(5 * bad >= good, "bad", "good"))
    assert_array_equal(model.rules_.predict(X), model.predict(X))
    assert evaluate(model, X, y, cv=3, costs=costs).cost < 0.68  # always "bad" costs 0.7


def test_class_weights_favour_the_rare_class(dataset):
    X, y = dataset("credit-g")
    plain, balanced = (SSVTreeClassifier(class_weight=w).fit(X, y) for w in (None, "balanced"))
    assert balanced.score(X[y == "bad"], y[y == "bad"]) > plain.score(X[y == "bad"], y[y == "bad"])


def test_one_oblique_test_follows_a_thin_diagonal_band():
    rng = np.random.default_rng(0)
    along, y = rng.normal(size=500), np.arange(500) % 2
    X = np.column_stack([along, rng.normal(size=500), 100 * along + y + rng.random(500) / 2])
    model = SSVTreeClassifier(splits="oblique").fit(X, y)
    assert (model.n_leaves_, model.score(X, y)) == (2, 1)
    assert model.feature_importances_.tolist() == [0.5, 0, 0.5]


def test_limits_hold(wine):
    X, y = wine
    assert [unpruned(X, y, max_leaf_nodes=k).n_leaves_ for k in (1, 2, 5)] == [1, 2, 5]
    assert unpruned(X, y, max_depth=2).n_leaves_ == 4
    assert min(rule.covered for rule in unpruned(X, y, min_samples_leaf=20).rules_) >= 20
    assert min(rule.covered for rule in unpruned(X, y, min_weight_fraction_leaf=0.1).rules_) >= 18
    drawn = {str(unpruned(X, y, max_features=2, random_state=seed).rules_) for seed in (0, 0, 1)}
    assert len(drawn) == 2


def test_simplifying_drops_what_earns_nothing():
    X = pd.DataFrame(np.random.default_rng(0).integers(2, size=(400, 5)), columns=list("abcde"))
    y = (X.a & X.b) | (X.c & X.d)
    model = SSVTreeClassifier(simplify=True).fit(X, y)
    assert model.n_leaves_ == 7
    assert {frozenset(map(str, rule.conditions)) for rule in model.rules_} == {
        frozenset({"a > 0.5", "b > 0.5"}),
        frozenset({"c > 0.5", "d > 0.5"}),
        frozenset(),
    }
    assert model.score(X, y) == 1


@pytest.mark.parametrize("max_rules", [1, 3, 12])
def test_max_rules(dataset, max_rules):
    X, y = dataset("soybean")
    model = SSVTreeClassifier(max_rules=max_rules).fit(X, y)
    assert len(model.rules_) == max_rules
    assert not model.rules_[-1].conditions
    assert model.score(X, y) > 0.85 * y.value_counts(normalize=True).iloc[:max_rules].sum()


def test_a_refit_forgets_the_last_fit(wine):
    X, y = wine
    model = SSVTreeClassifier().fit(X, y)
    assert len(model.feature_importances_) == 13
    model.fit(X.to_numpy()[:, :2], y)
    assert len(model.feature_importances_) == 2
    assert not hasattr(model, "feature_names_in_")


@pytest.mark.parametrize(
    "options",
    [
        {"criterion": "entropy"},
        {"max_depth": 0},
        {"cv": 1},
        {"max_features": 1.5},
        {"n_threads": -1},
        {"pruning": False},
        {"class_weight": "even"},
    ],
)
def test_a_bad_parameter_is_named(wine, options):
    with pytest.raises(ValueError, match=next(iter(options))):
        SSVTreeClassifier(**options).fit(*wine)


def test_a_fit_leaves_nothing_for_the_garbage_collector(wine):
    gc.collect()
    SSVTreeClassifier(search="beam", beam_width=3).fit(*wine)
    assert not [each for each in gc.get_objects() if type(each).__name__ == "_Region"]
