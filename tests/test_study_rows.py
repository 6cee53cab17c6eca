"""Labels as people type them, weights, groups, and what else a study knows of its rows."""

import itertools
import json
from pathlib import Path

import numpy as np
import pandas as pd
import polars as pl
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import stats
from sklearn import metrics
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.linear_model import LogisticRegression, Ridge
from sklearn.model_selection import KFold, PredefinedSplit, ShuffleSplit, cross_val_score
from sklearn.neighbors import KNeighborsClassifier
from sklearn.pipeline import make_pipeline
from sklearn.svm import SVC

import fastmine as fm
from fastmine.cli import main
from fastmine.evaluation.comparison import Comparison
from fastmine.project import plan
from fastmine.project.records import as_evaluation, as_record

TREE = fm.SSVTreeClassifier()
FOLDS = KFold(4, shuffle=True, random_state=0)


@pytest.fixture
def rng(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    return np.random.default_rng(5)


@pytest.fixture
def noisy(rng):
    X = pd.DataFrame(rng.normal(size=(240, 3)), columns=list("abc"))
    return X, pd.Series(np.where(X.a + rng.normal(0, 0.7, 240) > 0, "good", "bad"), name="y")


def mistyped(y):
    y = y.astype(object)
    y[1::9] = " " + y[1::9].str.upper()
    y[::12], y[5::24] = "?", None
    return y, (y != "?") & y.notna()


def test_labels_are_joined_and_unlabelled_rows_set_aside(noisy):
    X, y = noisy
    typed, known = mistyped(y)
    with pytest.warns(fm.DataWarning) as caught:
        found = fm.evaluate(TREE, X, typed)
    said = " ".join(str(each.message) for each in caught)
    assert "30 rows of 240" in said
    assert "' GOOD' as 'good'" in said
    clean = fm.evaluate(TREE, X[known], y[known])
    assert_array_equal(found.predictions.mask, ~known)
    assert_array_equal(found.predictions.compressed(), clean.predictions)
    assert np.isnan(found.probabilities[~known]).all()


@pytest.mark.filterwarnings("ignore::fastmine.DataWarning")
def test_test_labels_are_matched_and_listed_folds_name_the_users_rows(noisy):
    X, y = noisy
    typed, known = mistyped(y)
    found = fm.evaluate(TREE, X, y, test=(X, typed.str.title()))
    assert found.classes.tolist() == ["bad", "good"]
    assert found.score == pytest.approx(TREE.fit(X, y).score(X[known], y[known]))
    folds = PredefinedSplit(np.where(np.arange(240) < 200, -1, 0))
    tested = ~fm.evaluate(TREE, X, typed, cv=folds).predictions.mask
    assert_array_equal(tested, known & (np.arange(240) >= 200))


def test_a_study_says_what_it_made_of_the_file(noisy, rng):
    X, _ = noisy
    price = (100 + 10 * X.a).round(1).mask(X.index % 40 == 0).mask(X.index % 40 == 1, -1)
    town = rng.choice(["Ely", "Ely", "ely ", "Bath", "unknown"], 240)
    X.assign(b=X.b.mask(X.index < 9, -9999), town=town, price=price).to_csv("t.csv", index=False)
    assert main(["mine", "t.csv", "--out=p", "--folds=2", "--missing=-1", "--missing=unknown"]) == 0
    page, project = Path("p/report.html").read_text(), fm.Project("p")
    assert all(each in page for each in ("12 rows of 240", "-9999", "&#39;ely"))
    assert list(project.model("linear").schema_.levels.values()) == [["Bath", "Ely"]]
    assert project.add("ridge", Ridge()).comparison.evaluations["ridge"].rmse < 0.2


def test_symbolic_and_keep_win_over_guesses(noisy, rng):
    X, y = noisy
    size = rng.choice(["1.5", "2.5", "3.5"], 240)
    X.assign(b=X.b.mask(X.index < 9, -9999), size=size, y=y).to_csv("t.csv", index=False)
    assert main(["train", "t.csv", "--out=m", "--symbolic=size", "--keep=b"]) == 0
    schema = fm.load("m").schema_
    assert (len(schema.levels[3]), schema.profile.low[1]) == (3, -9999)


@pytest.mark.parametrize(
    ("cell", "option", "message"),
    [("inf,1,g", "", "infinity"), ("3,-2,g", "--weight=w", "-2"), ("3,1,", "--group=g", "missing")],
)
def test_an_error_names_its_line_after_rows_are_set_aside(rng, capsys, cell, option, message):
    Path("t.csv").write_text(f"x,w,g,y\n1,1,g,\n2,1,h,u\n1,1,h,?\n{cell},v\n4,1,g,u\n")
    assert main(["evaluate", "t.csv", *option.split()]) == 1
    error = capsys.readouterr().err.splitlines()[-1]
    assert message in error
    assert "on line 5" in error


@pytest.mark.parametrize(
    "labels",
    [[10, 20, 30, 40], pd.date_range("2020", periods=4), pd.MultiIndex.from_product([[1, 2]] * 2)],
)
def test_columns_need_not_be_named_by_text(noisy, labels):
    X, _ = noisy
    frame = X.assign(y=X.a + X.b + X.c).set_axis(labels, axis=1)
    project = fm.Project.mine(frame, target=frame.columns[0], folds=2)
    assert project.model("linear").score(frame, frame.iloc[:, 0]) > 0.99


def test_one_index_in_two_orders_is_pointed_out(noisy):
    X, y = noisy
    with pytest.warns(fm.DataWarning, match="same index"):
        fm.compare({"tree": TREE}, X.sort_values("b"), y, cv=2)


def test_weighted_figures_are_scikit_learns(noisy, rng):
    (X, y), w = noisy, rng.lognormal(6, 1, 240)
    found = fm.evaluate(
        LogisticRegression(), X, y, cv=FOLDS, sample_weight=w, costs={("bad", "good"): 3}
    )
    train, test = next(FOLDS.split(X))
    first = LogisticRegression().fit(X.iloc[train], y[train], w[train])
    assert_allclose(found.probabilities[test], first.predict_proba(X.iloc[test]))
    weighted, guess, shares = {"sample_weight": w}, found.predictions, found.probabilities
    assert_allclose(found.confusion, metrics.confusion_matrix(y, guess, **weighted))
    assert found.score == pytest.approx(metrics.accuracy_score(y, guess, **weighted))
    assert found.auc == pytest.approx(metrics.roc_auc_score(y, shares[:, 1], **weighted))
    assert found.log_loss == pytest.approx(metrics.log_loss(y, shares, **weighted))
    assert found.cost == pytest.approx(np.average((guess != y) * (1 + 2 * (y == "bad")), weights=w))
    assert found.baseline == pytest.approx(max(w[y == own].sum() for own in set(y)) / w.sum())
    assert found.n_tested == round(w.sum() ** 2 / (w @ w))
    assert (found.rmse, found.mae, found.r2) == (None, None, None)
    assert str(as_evaluation(json.loads(json.dumps(as_record(found))))) == str(found)


def test_the_figures_of_a_numeric_target_and_of_many_classes(noisy, rng, wine):
    X, w = noisy[0], rng.random(240)
    y = X.a + rng.normal(size=240)
    found = fm.evaluate(fm.BaselineRegressor(), pl.from_pandas(X.assign(w=w)), y, sample_weight="w")
    scores = metrics.root_mean_squared_error, metrics.mean_absolute_error, metrics.r2_score
    expected = [score(y, found.predictions, sample_weight=w) for score in scores]
    assert_allclose([found.rmse, found.mae, found.r2], expected)
    assert (found.auc, found.size[0]) == (None, 4)
    found = fm.evaluate(TREE, *wine)
    assert found.auc == pytest.approx(
        metrics.roc_auc_score(wine[1], found.probabilities, multi_class="ovr")
    )


def test_a_weight_of_zero_removes_a_row_and_survey_weights_add_no_evidence(noisy, rng):
    (X, y), w = noisy, rng.integers(800, 3000, 240)
    kept = np.arange(240) % 5 > 0
    found = fm.evaluate(TREE, X, y, sample_weight=w * kept)
    without = fm.evaluate(TREE, X[kept], y[kept], sample_weight=w[kept])
    assert_array_equal(found.fold_scores, without.fold_scores)
    assert np.ptp(found.interval()) > 0.11
    assert np.ptp(fm.evaluate(TREE, X[:18], y[:18], sample_weight=w[:18], cv=3).interval()) > 0.3
    with pytest.raises(fm.DataError, match="takes no sample_weight"):
        fm.evaluate(KNeighborsClassifier(), X, y, sample_weight=w)


def test_a_frequency_table_gives_the_estimate_of_its_rows(rng, capsys):
    cells = itertools.product("abc", "uv", "pqrs", ["ill", "well"])
    table = pd.DataFrame(cells, columns=["ward", "sex", "diet", "y"])
    table["n"] = rng.poisson(np.where((table.ward == "a") == (table.y == "ill"), 40, 10))
    table.to_csv("cells.csv", index=False)
    table.loc[table.index.repeat(table.n)].drop(columns="n").to_csv("rows.csv", index=False)
    found = []
    for arguments in (["cells.csv", "--weight=n"], ["rows.csv"]):
        assert main(["evaluate", *arguments, "--json"]) == 0
        found.append(json.loads(capsys.readouterr().out))
    assert found[0]["interval"] == found[1]["interval"]
    assert found[0]["confusion"] == found[1]["confusion"]


def test_a_project_and_train_learn_with_weights_and_not_from_them(noisy):
    X, y = noisy
    w = np.where(y == "bad", 4.5, 1)
    X.assign(y=y, w=w).to_csv("t.csv", index=False)
    assert main(["train", "t.csv", "--weight=w", "--model=linear", "--out=m"]) == 0
    expected = fm.Baseline().fit(X, y, w).predict_proba(X)
    assert_allclose(fm.load("m").predict_proba(X), expected, atol=1e-6)
    fm.Project.mine(X.assign(y=y), "p", sample_weight=w, folds=2)
    project = fm.Project("p", X.assign(y=y)).add("again", fm.Baseline())
    assert_allclose(project.model("again").predict_proba(X), expected, atol=1e-6)
    evaluations = project.comparison.evaluations
    assert evaluations["majority"].score == pytest.approx(w[y == "bad"].sum() / w.sum())
    assert evaluations["committee"].confusion.sum() == pytest.approx(w.sum())
    assert evaluations["again"].auc == evaluations["linear"].auc > 0.8


@pytest.mark.parametrize("model", [TREE, make_pipeline("passthrough", TREE)], ids=str)
def test_groups_reach_the_models_own_choices(rng, model):
    centres, groups = rng.normal(size=(90, 5)), np.arange(900) // 10
    X, y = centres[groups] + rng.normal(0, 0.02, (900, 5)), (rng.normal(centres[:, 0]) > 0)[groups]
    assert fm.evaluate(model, X, y, cv=3).train_score > 0.95
    assert fm.evaluate(model, X, y, groups=groups, cv=3).train_score < 0.93


def test_a_large_table_keeps_its_shares_in_every_model(rng, monkeypatch):
    monkeypatch.setattr(plan, "_SAMPLE_ROWS", 4000)
    monkeypatch.setattr(plan, "_MIN_SAMPLE_ROWS", 4000)
    X = pd.DataFrame(rng.normal(size=(30_000, 2)), columns=["a", "b"])
    y = rng.random(30_000) < 1 / (1 + np.exp(6 - 1.6 * X.a))
    project = fm.Project.mine(X.assign(y=y), folds=2).add("other", KNeighborsClassifier())
    for name, evaluation in project.comparison.evaluations.items():
        assert project.model(name).predict_proba(X)[:, 1].mean() == pytest.approx(y.mean(), 0.35)
        assert evaluation.confusion.sum(axis=1).tolist() == np.bincount(y).tolist()
        assert evaluation.score > 1 - 1.2 * y.mean()


class Column(ClassifierMixin, BaseEstimator):
    def __init__(self, j=0):
        self.j = j

    def fit(self, X, y):
        return self

    def predict(self, X):
        return X[:, self.j].astype(int)


def test_the_sign_test_counts_the_rows_that_each_model_wins():
    y, place = np.arange(500) % 2, np.arange(500) % 100
    X = np.column_stack([y ^ (place < 9), y ^ ((place >= 4) & (place < 16))])
    found = fm.compare({"a": Column(0), "b": Column(1)}, X, y, cv=KFold(5), baselines=False)
    expected = stats.binomtest(35, 55).pvalue
    assert found.p_value("a", "b") == found.p_value("b", "a") == pytest.approx(expected)

    def reopened(marks):
        records = {name: as_record(own, marks) for name, own in found.evaluations.items()}
        records = json.loads(json.dumps(records))
        return Comparison({name: as_evaluation(own) for name, own in records.items()})

    assert reopened(True).p_value("a", "b") == pytest.approx(expected)
    assert reopened(False).p_value("a", "b") == pytest.approx(stats.binomtest(60, 105).pvalue)


def test_a_precomputed_kernel(noisy):
    X, y = noisy
    kernel, model = X.to_numpy() @ X.to_numpy().T, SVC(kernel="precomputed")
    found = fm.compare({"svm": model}, kernel, y, cv=FOLDS, baselines=False)
    assert_allclose(
        found.evaluations["svm"].fold_scores, cross_val_score(model, kernel, y, cv=FOLDS)
    )
    w = np.arange(240) % 4 > 0
    found = fm.evaluate(model, kernel, y, sample_weight=w, test=(kernel[:50], y[:50]))
    assert_array_equal(found.predictions, SVC(kernel="linear").fit(X[w], y[w]).predict(X[:50]))


@pytest.mark.parametrize("folds", [FOLDS, ShuffleSplit(3, test_size=0.4, random_state=0)], ids=str)
def test_a_project_takes_a_splitter(noisy, folds):
    X = noisy[0]
    fm.Project.mine(X, "p", folds=folds)
    project = fm.Project("p", X).add("ridge", Ridge())
    expected = cross_val_score(
        Ridge(), X[["a", "b"]], X.c, cv=folds, scoring="neg_mean_squared_error"
    )
    assert_allclose(project.comparison.evaluations["ridge"].fold_scores, expected)
    assert "ridge" in fm.Project.mine(X, "p", folds=folds).results["models"]
    with pytest.raises(fm.DataError, match="other data or settings"):
        fm.Project.mine(X, "p", folds=KFold(4))
