import sqlite3
from contextlib import closing

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.datasets import make_moons
from sklearn.model_selection import StratifiedShuffleSplit
from sklearn.utils.estimator_checks import parametrize_with_checks

from fastmine import (
    DataError,
    DataWarning,
    FSMClassifier,
    IncNetClassifier,
    RuleSet,
    SSVTreeClassifier,
    evaluate,
)

CRISP = {"membership": "rectangular"}
RISKS = {**CRISP, "objective": "probability"}
FUZZY = [{}, {"rotation": True}, {"membership": "triangular"}, {"membership": "trapezoidal"}]
every_form = pytest.mark.parametrize("form", [*FUZZY, CRISP], ids=str)
WINE_RULES = """
if od280/od315_of_diluted_wines <= 2.115 and hue <= 0.9 then 3
if proline > 755 and color_intensity > 3.4 then 1
else 2
"""


@parametrize_with_checks([FSMClassifier(**form) for form in (*FUZZY[:3], CRISP, RISKS)])
@pytest.mark.filterwarnings("ignore::sklearn.exceptions.SkipTestWarning")
def test_estimator_checks(estimator, check):
    check(estimator)


def mixed(n_rows, seed):
    rng = np.random.default_rng(seed)
    X = pd.DataFrame({"size": rng.normal(1e4, 50, n_rows), "tiny": rng.normal(0, 1e-12, n_rows)})
    X["colour"] = rng.choice(["red", "green", "blue", None], n_rows)
    X["day"] = pd.Timestamp("2020-01-01") + pd.to_timedelta(rng.integers(900, size=n_rows), "D")
    X["noise"], X["constant"] = rng.normal(size=n_rows), 14.62
    X.loc[rng.random(n_rows) < 0.2, "size"] = np.nan
    late = (X.tiny > 0) & (X.day > "2021-01-01")
    return X, np.select(
        [X["size"].isna(), X.colour == "red", late], ["<50K", "red", "late"], "it's"
    )


@every_form
def test_a_raw_table_is_learnt_and_the_rules_are_the_model(form, simd):
    (X, y), (new, truth) = mixed(1000, 0), mixed(500, 1)
    model = FSMClassifier(**form).fit(X, y)
    assert model.score(new, truth) > 0.94
    assert model.feature_importances_[4] < 0.03
    assert model.feature_importances_[5] == 0
    assert len(model.rules_) == model.n_nodes_
    assert_array_equal(np.bincount(model.apply(X)), [rule.covered for rule in model.rules_])
    new.loc[:30, "tiny"], new.loc[20:50, "colour"] = np.nan, "pink"
    with pytest.warns(DataWarning, match="'colour'"):
        table = model.schema_.encode(new)
    assert_array_equal(model.rules_.predict(table), model.predict(table))
    assert_array_equal(
        model.classes_[model.predict_proba(table).argmax(axis=1)], model.predict(table)
    )
    if form is not CRISP:
        terms = model.rules_.degrees(X) * [rule.weight for rule in model.rules_]
        ratios = terms.sum(axis=1) / np.exp(model.score_samples(X))
        whole = X["size"].notna().to_numpy()
        assert_allclose(np.percentile(ratios[whole], [5, 95]), np.median(ratios[whole]), 0.01)


@pytest.mark.parametrize("name", ["wine", "hepatitis", "vote", "soybean", "credit-g"])
def test_crisp_rules_predict_as_the_model_in_text_and_sql(dataset, name):
    X, y = dataset(name)
    model = FSMClassifier(**CRISP, target_accuracy=0.9).fit(X, y)
    new = X.apply(
        lambda column: column.sample(frac=1, random_state=len(column.name)).to_numpy()
    ).mask(np.eye(*X.shape) > 0)
    assert_array_equal(RuleSet.parse(str(model.rules_)).predict(new), model.predict(new))
    with closing(sqlite3.connect(":memory:")) as database:
        new.to_sql("rows", database)
        answers = database.execute(f"select {model.rules_.to_sql()} from rows").fetchall()
    assert_array_equal(np.ravel(answers), model.predict(new))


def test_wine_needs_few_crisp_rules(wine):
    assert len(FSMClassifier(**CRISP).fit(*wine).rules_) <= 5
    assert evaluate(FSMClassifier(**CRISP), *wine, repeats=3).score > 0.91


@every_form
def test_the_joint_density_integrates_to_one_and_flags_strangers(form):
    X, y = make_moons(400, noise=0.15, random_state=0)
    frame = pd.DataFrame(
        {"a": 100 * X[:, 0], "b": X.sum(axis=1), "s": np.where(X[:, 1] > 0, "u", "v")}
    )
    model = FSMClassifier(**form).fit(frame, y)
    axes = {"a": np.arange(-900, 900, 3.0), "b": np.arange(-9, 9, 0.03), "s": ["u", "v"]}
    grid = pd.MultiIndex.from_product(axes.values(), names=list(axes)).to_frame()
    density = model.joint_density(grid)
    assert density.sum() * 3 * 0.03 == pytest.approx(1, abs=0.01)
    if not form.get("rotation"):  # a missing number is integrated out
        marginal = density.sum(axis=1).reshape(600, 600, 2).sum(axis=1).ravel() * 0.03
        incomplete = grid[grid.b == -9].assign(b=np.nan)
        assert_allclose(np.exp(model.score_samples(incomplete)), marginal, 0.05, 1e-5)
    strangers = frame[:2].assign(a=[900, 1e300])
    assert model.score_samples(strangers).max() < model.score_samples(frame).min()


@pytest.mark.parametrize("form", FUZZY, ids=str)
def test_rows_that_no_node_covers_get_cautious_probabilities(form):
    X = np.random.default_rng(0).normal(size=(200, 200))
    model = FSMClassifier(**form).fit(X, X[:, 0] > 0)
    probabilities = model.predict_proba(np.array([[3], [-50], [1e308]]) * np.ones(200))
    assert_allclose(probabilities.sum(axis=1), 1)
    assert probabilities[1:].max() < 0.8


@pytest.mark.parametrize("form", [{}, CRISP], ids=str)
def test_the_target_accuracy_sets_the_size(dataset, form):
    X, y = dataset("sonar")
    models = [FSMClassifier(**form, target_accuracy=t).fit(X.iloc[:, 8:14], y) for t in (0.7, 0.82)]
    assert [m.score(X, y) >= m.target_accuracy for m in models] == [True, True]
    assert models[0].n_nodes_ < models[1].n_nodes_
    with pytest.warns(DataWarning, match="reached only 0.5"):
        FSMClassifier(**form, target_accuracy=1).fit(np.zeros((4, 1)), [0, 1, 0, 1])


def test_rotation_follows_a_thin_band_with_half_the_nodes():
    X = np.random.default_rng(0).uniform(-1, 1, (6000, 2))
    X[::2, 1] = X[::2, 0] + 0.08 * X[::2, 1]
    y = abs(X[:, 0] - X[:, 1]) < 0.08
    plain, rotated, chosen = (
        FSMClassifier(rotation=each).fit(X[:1000], y[:1000]) for each in (False, True, "auto")
    )
    assert rotated.score(X[1000:], y[1000:]) >= plain.score(X[1000:], y[1000:]) - 0.002
    assert 2 * rotated.n_nodes_ <= plain.n_nodes_
    assert chosen.rotation_
    assert "+1 * (x" in str(rotated.rules_).replace("-1 *", "+1 *")


@pytest.mark.parametrize("form", [{}, CRISP], ids=str)
def test_true_prior_rules_help_on_fifteen_rows(wine, form):
    splits = StratifiedShuffleSplit(20, train_size=15, random_state=0)
    scores = [
        evaluate(FSMClassifier(**form, prior_rules=prior), *wine, cv=splits).score
        for prior in (None, WINE_RULES)
    ]
    assert scores[1] > scores[0] + 0.01


@pytest.mark.parametrize("form", [{}, CRISP], ids=str)
def test_rows_overrule_false_prior_rules_and_keep_true_ones(wine, form):
    false = FSMClassifier(**form, prior_rules="if proline > 755 then 3")
    assert evaluate(false, *wine).score > 0.88
    tree = SSVTreeClassifier(splits="oblique").fit(*wine)
    model = FSMClassifier(**form, prior_rules=tree.rules_).fit(*wine)
    assert model.score(*wine) > 0.97
    if form:
        assert tree.rules_[0].conditions in [rule.conditions for rule in model.rules_]


@pytest.mark.parametrize(
    ("parameters", "message"),
    [
        ({"prior_rules": "if height > 1 then 1"}, "'height', which is not a column"),
        ({"prior_rules": "if hue > 1 then 7"}, "class 7, but the classes are 1, 2, 3"),
        ({"prior_rules": "if hue = red then 1"}, "does not suit a column of numbers"),
        ({"prior_rules": 3}, "text or a RuleSet"),
        ({"target_accuracy": 95}, "from 0 to 1"),
        ({"rotation": True, **CRISP}, "only Gaussians rotate"),
        ({"objective": "auc"}, "objective must be one of"),
        ({"max_rules": 0, **CRISP}, "max_rules must be None or a whole number"),
        ({"max_rules": 5}, "max_rules needs membership='rectangular'"),
        ({"target_accuracy": 0.9, **RISKS}, "target_accuracy counts errors"),
    ],
)
def test_bad_parameters_are_refused(wine, parameters, message):
    with pytest.raises((DataError, ValueError), match=message):
        FSMClassifier(**parameters).fit(*wine)


@every_form
def test_answers_depend_on_no_threads_or_batches(dataset, form):
    X, y = dataset("satellite")
    one, two = (FSMClassifier(**form, n_threads=n).fit(X[::2], y[::2]) for n in (1, 2))
    assert_array_equal(one.predict_proba(X), two.predict_proba(X))
    alone = [one.joint_density(X[i : i + 1])[0] for i in range(6)]
    assert_array_equal(alone, one.joint_density(X)[:6])


@pytest.mark.parametrize("form", [{}, CRISP], ids=str)
def test_costs_make_the_dear_mistake_rarer(dataset, form):
    X, y = dataset("credit-g")
    costs = {("bad", "good"): 5}
    plain, careful = (evaluate(FSMClassifier(**form), X, y, cv=3, costs=c) for c in (None, costs))
    assert careful.confusion[0, 1] < 0.6 * plain.confusion[0, 1]


@pytest.mark.parametrize("form", [{}, CRISP], ids=str)
def test_noise_is_not_learnt(form):
    X = np.random.default_rng(0).normal(size=(60, 2000))
    assert 0.3 < evaluate(FSMClassifier(**form), X, np.arange(60) % 2, cv=5).score < 0.7


def test_a_crisp_concept_comes_back_as_it_is():
    X = pd.DataFrame(np.random.default_rng(0).integers(10, size=(400, 4)), columns=list("abcd"))
    rules = FSMClassifier(**CRISP).fit(X, (X.a > 6) & (X.b < 5)).rules_
    assert {str(each) for each in rules[0].conditions} == {"a > 6.5", "b <= 4.5"}
    assert len(rules) == 2


@pytest.mark.parametrize("model", [FSMClassifier(), IncNetClassifier()], ids=str)
def test_a_few_wild_cells_do_not_blind_a_model(model):
    X = np.random.default_rng(0).normal(size=(2000, 3))
    wild = X.copy()
    wild[0, 0], wild[1:20, 0] = 812_345, -731
    assert model.fit(wild, X[:, 0] > 0).score(X, X[:, 0] > 0) > 0.96


def test_a_rare_class_beyond_a_gap_gets_its_rule():
    X, y = np.random.default_rng(0).normal(size=(20_000, 2)), np.arange(20_000) < 30
    X[y, 0] += 10
    assert FSMClassifier(**CRISP).fit(X, y).score(X, y) == 1


def test_a_refuted_prior_rule_leaves_no_trace():
    X = pd.DataFrame({"k": 1.0, "a": np.random.default_rng(0).normal(size=200)})
    model = FSMClassifier(**CRISP, prior_rules="if a > 1 then 0", costs={(1, 0): 7})
    rules = model.fit(X, (X.a > 0) * 1).rules_
    assert (len(rules), rules.columns) == (2, ["a"])


def test_fuzzy_nodes_find_a_chessboard():
    X = np.random.default_rng(0).random((4000, 2))
    y = (6 * X).astype(int).sum(axis=1) % 2
    assert FSMClassifier().fit(X[:2000], y[:2000]).score(X[2000:], y[2000:]) > 0.9


def test_a_categorical_column_without_values_has_no_effect():
    X = pd.DataFrame({"x": np.arange(40.0), "e": pd.Categorical([None] * 40, categories=["a"])})
    model = FSMClassifier().fit(X, X.x > 20)
    assert_array_equal(model.rules_.predict(X), model.predict(X))
