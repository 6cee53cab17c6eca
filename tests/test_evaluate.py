import numpy as np
import pandas as pd
import polars as pl
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import stats
from sklearn.ensemble import HistGradientBoostingClassifier, RandomForestClassifier
from sklearn.linear_model import LogisticRegression, Ridge
from sklearn.metrics import confusion_matrix
from sklearn.model_selection import KFold, ShuffleSplit, cross_val_predict, cross_validate
from sklearn.naive_bayes import GaussianNB
from sklearn.pipeline import make_pipeline

from fastmine import Committee, DataError, DataWarning, SSVTreeClassifier, evaluate, parallel
from fastmine.data.folds import find_copies, make_folds
from fastmine.evaluation.intervals import standard_error

FOLDS = KFold(5, shuffle=True, random_state=0)


@pytest.mark.parametrize("model", [SSVTreeClassifier(), GaussianNB()])
@pytest.mark.parametrize("scoring", [None, "f1_macro", "neg_log_loss"])
def test_figures_agree_with_scikit_learn(wine, model, scoring):
    X, y = wine
    found = evaluate(model, pl.from_pandas(X), y, cv=FOLDS, scoring=scoring)
    expected = cross_validate(model, X, y, cv=FOLDS, scoring=scoring, return_train_score=True)
    assert_allclose(found.fold_scores, expected["test_score"])
    assert found.train_score == pytest.approx(expected["train_score"].mean())
    assert_array_equal(found.predictions, cross_val_predict(model, X, y, cv=FOLDS))
    assert_array_equal(found.confusion, confusion_matrix(y, found.predictions))


def test_a_numeric_target_is_scored_by_squared_error(wine):
    X, _ = wine
    y = X.pop("hue")
    found = evaluate(Ridge(), X, y, cv=FOLDS)
    expected = cross_validate(Ridge(), X, y, cv=FOLDS, scoring="neg_mean_squared_error")
    assert_allclose(found.fold_scores, expected["test_score"])
    assert f"Mean squared error  {-found.score:.4g}" in str(found)


def test_workers_give_the_same_scores(wine, monkeypatch):
    expected = evaluate(GaussianNB(), *wine).fold_scores
    monkeypatch.setattr(parallel, "_SECONDS_WORTH_PROCESSES", 0)
    assert_array_equal(evaluate(GaussianNB(), *wine, n_jobs=2).fold_scores, expected)


def test_the_corrected_t_statistic():
    differences = 0.01 + 0.02 * stats.zscore(np.arange(10), ddof=1)
    assert 0.01 / standard_error(differences, 1 / 9) == pytest.approx(1.088, abs=1e-3)
    assert 0.01 / standard_error(differences, 0) == pytest.approx(1.581, abs=1e-3)


def test_intervals(dataset):
    found = evaluate(SSVTreeClassifier(), *dataset("pima"), repeats=3)
    scores = found.fold_scores
    textbook = stats.t.interval(0.9, 29, scores.mean(), stats.sem(scores))
    assert found.interval(0.9, corrected=False) == pytest.approx(textbook)
    margin = (textbook[1] - found.score) * np.sqrt(1 + 30 / 9)
    assert found.interval(0.9) == pytest.approx([found.score - margin, found.score + margin], 3e-3)
    assert found.confusion.sum() == 3 * 768
    assert len(set(map(tuple, scores.reshape(3, 10)))) == 3


def test_a_perfect_model_has_wilsons_interval():
    y = np.arange(100) % 2
    found = evaluate(SSVTreeClassifier(), y[:, None], y)
    assert found.interval() == pytest.approx(
        stats.binomtest(100, 100).proportion_ci(method="wilson")
    )


def test_folds_are_stratified_and_groups_stay_together():
    rng = np.random.default_rng(0)
    y, groups = rng.choice(3, 600, p=[0.1, 0.2, 0.7]), rng.integers(40, size=600)
    counts = [np.bincount(y[fold.test]) for fold in make_folds(7, y, y)]
    assert np.ptp(counts, axis=0).max() == 1
    folds = make_folds(7, y, y, groups=groups)
    assert sorted(np.concatenate([fold.test for fold in folds])) == list(range(600))
    assert not any(set(groups[fold.train]) & set(groups[fold.test]) for fold in folds)


def test_groups_stop_a_model_from_recognising_its_subjects():
    rng = np.random.default_rng(0)
    subject = np.arange(600) // 10
    X, y = rng.random((60, 2))[subject] + rng.random((600, 2)) / 1e4, subject % 2
    assert evaluate(SSVTreeClassifier(), X, y).score > 0.95
    assert evaluate(SSVTreeClassifier(), X, y, groups=subject.astype(str)).score < 0.7
    with pytest.raises(DataError, match="parts a group"):
        evaluate(SSVTreeClassifier(), X, y, groups=subject, cv=list(FOLDS.split(X)))


def test_copies_of_rows_share_a_fold(dataset):
    X, y = dataset("credit-g")
    X, y = pd.get_dummies(pd.concat([X, X])), pd.concat([y, y])
    found = evaluate(RandomForestClassifier(10, random_state=0), X, y, cv=5)
    assert found.score < 0.78
    assert "identical rows in one fold" in str(found)


def test_rows_that_repeat_by_chance_are_not_copies():
    rng = np.random.default_rng(0)
    assert find_copies(rng.integers(2, size=(2000, 10)).astype(float)) is None
    assert find_copies(np.tile(rng.integers(2, size=(2000, 1)), 40).astype(float)) is None


def test_a_rare_class_is_named_and_keeps_its_column():
    y = np.repeat(["one", "ten", "ten more"], [1, 10, 10])
    with pytest.warns(DataWarning, match="class 'one' has fewer rows"):
        found = evaluate(SSVTreeClassifier(), np.arange(21)[:, None], y, cv=5, scoring=n_columns)
    assert found.fold_scores.tolist() == [3] * 5
    assert found.confusion.sum(axis=1).tolist() == [1, 10, 10]


def n_columns(model, X, y):
    return model.predict_proba(X).shape[1]


def test_rows_that_were_never_tested_have_no_prediction(wine):
    found = evaluate(GaussianNB(), *wine, cv=ShuffleSplit(1, test_size=50, random_state=0))
    assert found.predictions.count() == found.n_tested == 50
    assert found.interval()[0] < found.score


def test_a_fold_that_has_seen_its_test_rows_is_refused(wine):
    with pytest.raises(DataError, match="its own training rows"):
        evaluate(GaussianNB(), *wine, cv=[(np.arange(178), np.arange(10))])


def test_labels_stay_text_in_a_notebook():
    y = np.tile(["<script>", "a&b"], 20)
    html = evaluate(SSVTreeClassifier(), y[:, None], y)._repr_html_()
    assert "<script>" not in html
    assert "<td>&lt;script&gt;</td><td>a&amp;b</td>" in html


def test_uneven_folds_count_by_their_rows():
    groups, x = np.repeat(np.arange(10), [500] + [5] * 9), np.arange(545) % 2
    found = evaluate(SSVTreeClassifier(), x[:, None], x ^ (np.arange(545) < 250), groups=groups)
    assert found.score == pytest.approx(found.confusion.trace() / 545)
    assert found.interval()[0] < 0.5


def test_many_copies_are_no_more_evidence_than_one(dataset):
    X, y = dataset("credit-g")
    rows = np.tile(np.arange(200), 30)
    found = evaluate(SSVTreeClassifier(pruning=None), X.iloc[rows], y[rows])
    assert found.score < 0.75
    assert found.n_tested == 200


def test_gradient_boosting_gets_text_as_numbers_and_categories_as_they_are(dataset):
    X, y = dataset("vote")
    model = HistGradientBoostingClassifier(max_iter=5, learning_rate=0.5)
    assert evaluate(model, X, y, cv=2).score > 0.9
    assert Committee([("boosted", model)]).fit(X, y).score(X, y) > 0.9
    found = evaluate(model, X.astype("category"), y, cv=2, scoring=n_categorical)
    assert found.score == X.shape[1]


def n_categorical(model, X, y):
    return model.is_categorical_.sum()


def test_a_hole_that_only_the_test_set_has_becomes_the_mean(wine):
    X, y = wine
    holed, filled = X.assign(hue=np.nan), X.assign(hue=X.hue.mean())
    found = evaluate(GaussianNB(), X, y, test=(holed, y))
    assert_allclose(found.probabilities, GaussianNB().fit(X, y).predict_proba(filled))


COSTLY = SSVTreeClassifier(costs={("rare", "a"): 5, ("a", "b"): 2}, class_weight={"rare": 3})


@pytest.mark.parametrize(
    "model",
    [
        COSTLY,
        make_pipeline("passthrough", COSTLY),
        Committee([("piped", make_pipeline(COSTLY)), ("tree", COSTLY)], costs=COSTLY.costs),
        LogisticRegression(class_weight={"rare": 3}),
    ],
)
def test_costs_and_weights_may_name_a_class_that_a_fold_lacks(model):
    y = np.repeat(["a", "b", "rare"], [10, 10, 1])
    X = np.repeat([0.0, 1, 2], [10, 10, 1])[:, None]
    with pytest.warns(DataWarning, match="class 'rare' has fewer rows"):
        assert evaluate(model, X, y, cv=3).recall.tolist() == [1, 1, 0]
    with pytest.raises(DataError, match="costs names 'raer'"):
        evaluate(model, X, y, costs={("raer", "a"): 5})


def test_complete_costs_and_weights_pass_through_scikit_learns_folds():
    X, y = np.repeat([0.0, 1, 2], [4, 4, 1])[:, None], np.repeat(list("abc"), [4, 4, 1])
    costs = {(true, predicted): 2 for true in "abc" for predicted in "abc" if true != predicted}
    model = SSVTreeClassifier(costs=costs, class_weight=dict.fromkeys("abc", 1), pruning=None)
    assert "".join(cross_val_predict(model, X, y, cv=KFold(9))) == "aaaabbbbb"
    with pytest.raises(DataError, match="class_weight names 'bb'"):
        model.set_params(class_weight={"a": 1, "bb": 2, "c": 1}).fit(X, y)


@pytest.mark.parametrize("n_jobs", [0, 1.5, "all"])
def test_a_bad_number_of_jobs_is_refused(wine, n_jobs):
    with pytest.raises(ValueError, match="n_jobs must be"):
        evaluate(SSVTreeClassifier(), *wine, n_jobs=n_jobs)
