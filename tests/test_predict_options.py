"""Thresholds, intervals and reasons in scored files."""

import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from distributed import LocalCluster
from numpy.testing import assert_allclose, assert_array_equal

import fastmine as fm
from fastmine.cli import main
from fastmine.project.scoring import pipeline, predict_file, scorer

pytestmark = pytest.mark.filterwarnings("ignore:.*contains training rows")

_rng = np.random.default_rng(0)
X = pd.DataFrame(
    {
        "debt": _rng.uniform(-50, 100, 400).round(1),
        "code": _rng.choice(["01", "=1+1", "a,b"], 400),
        "@base": np.where(_rng.random(400) < 0.3, np.nan, _rng.normal(size=400).round(2)),
    }
)
AMOUNT = X.debt / 30 + 2 * (X.code == "01") + X["@base"].fillna(1) + _rng.normal(size=400)
RISK = np.where(AMOUNT.rank() > 340, "bad", "good")
GRADE = np.array([*"abc"])[pd.qcut(AMOUNT, 3, labels=False)]


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(scorer, "_BATCH_CELLS", 2000)  # several batches, also on threads
    monkeypatch.setattr(pipeline, "usable_threads", lambda: 2)
    X.to_csv("in.csv", index=False)


@pytest.fixture
def predict(capsys):
    def call(model, options, data="in.csv", out="out.parquet"):
        fm.save(model, "model")
        status = main(["predict", "model", data, "--out", out, "--overwrite", *options.split()])
        return status, "".join(capsys.readouterr())

    return call


def check_reasons(out, model, rows, n_reasons, label=None):
    """The reasons are the largest of `contributions`, with the rows' own values."""
    amounts = fm.contributions(model, rows, label=label).drop(columns="base").to_numpy()
    order = np.argsort(-np.abs(amounts), axis=1, kind="stable")
    for rank in range(n_reasons):
        name, strongest = f"reason_{rank + 1}", order[:, rank]
        expected = amounts[np.arange(len(rows)), strongest]
        assert_allclose(out[f"{name}_contribution"].fillna(0), expected, atol=1e-9)
        assert_array_equal(out[name].fillna(""), np.where(expected, rows.columns[strongest], ""))
        for column in rows:
            own = (out[name] == column).to_numpy()
            found = out[f"{name}_value"][own].replace("", np.nan).astype(rows[column].dtype)
            assert_array_equal(found, rows[column][own])


def test_a_row_at_the_threshold_is_positive(predict):
    model = fm.AdditiveClassifier().fit(X, RISK)
    risks = model.predict_proba(X)[:, 0]
    threshold = np.sort(risks)[-100]
    status, printed = predict(model, f"--positive=bad --threshold {threshold}")
    assert status == 0
    assert "Positive bad, in 100 rows" in printed
    assert_array_equal(pd.read_parquet("out.parquet").prediction == "bad", risks >= threshold)


@pytest.mark.parametrize("costs", [None, {("b", "a"): 9}])
def test_other_rows_get_the_best_of_the_rest(costs):
    model = fm.AdditiveClassifier(costs=costs).fit(X, GRADE)
    summary = predict_file(model, "in.csv", "out.csv", threshold=0.9, positive="c")
    a, b, c = model.predict_proba(X).T
    expected = np.where(c >= 0.9, "c", np.where(a >= b * (9 if costs else 1), "a", "b"))
    assert_array_equal(pd.read_csv("out.csv").prediction, expected)
    assert (summary.positive, summary.flagged) == ("c", sum(c >= 0.9))


@pytest.mark.parametrize("kind", ["SSVTree", "BoostedTrees", "WeightedKNN"])
@pytest.mark.parametrize(
    ("y", "costs", "expected"),
    [
        (RISK, None, "bad"),
        (RISK == "bad", None, "True"),
        (RISK, {("good", "bad"): 3}, "good"),
        (np.where(AMOUNT.rank() > 210, 1, 2), None, "2"),
    ],
)
def test_the_default_class_is_costly_or_rare_or_the_second(predict, kind, y, costs, expected):
    model = getattr(fm, f"{kind}Classifier")(costs=costs).fit(X, y)
    printed = predict(model, "--threshold 0.2 --json")[1]
    assert json.loads(printed)["positive"].lower() == expected.lower()
    assert predict(model, f"--threshold 0.2 --json --positive {expected}")[1] == printed


def test_intervals_and_reasons_keep_clear_of_the_files_own_names(predict):
    model = fm.BoostedTreesRegressor().fit(X, AMOUNT)
    X.assign(Prediction_Low=1, reason_9=2).to_parquet("in.parquet")
    assert predict(model, "--interval 0.8 --reasons 9", "in.parquet")[0] == 0
    out = pd.read_parquet("out.parquet")
    assert_array_equal(out[["prediction_low_", "prediction_high"]], model.predict_interval(X, 0.8))
    assert list(out)[-2:] == ["reason_3_contribution", "doubt"]
    check_reasons(out, model, X, 3)


@pytest.mark.parametrize(
    ("model", "y", "options", "label", "printed"),
    [
        (fm.BoostedTreesClassifier(), RISK, "", "bad", "log-odds of bad"),
        (fm.SSVTreeClassifier(max_depth=1), RISK, "--positive good", "good", "probability of good"),
        (fm.AdditiveClassifier(), GRADE, "", None, "logit of the predicted class"),
        (fm.AdditiveClassifier(), GRADE, "--positive b --threshold 0.3", "b", "logit of b"),
        (fm.WeightedKNNRegressor(), AMOUNT, "", None, "to the prediction\n"),
    ],
)
def test_reasons_are_the_largest_contributions(predict, model, y, options, label, printed):
    X[:40].to_csv("in.csv", index=False)
    assert printed in predict(model.fit(X, y), f"--reasons 2 {options}")[1]
    check_reasons(pd.read_parquet("out.parquet"), model, X[:40], 2, label)


def test_reasons_in_text_stay_text_and_keep_the_decimal_comma(predict):
    Path("in.csv").write_text("debt;code;@base\n-20,50;=1+1;\nmuch;01;1\n1,5;01;-0,5\n")
    model = fm.AdditiveRegressor().fit(X, AMOUNT)
    assert predict(model, "--reasons 3 --rejects bad.csv --decimal ,", out="out.csv")[0] == 0
    out = pd.read_csv("out.csv", sep=";", dtype=str, keep_default_na=False)
    pairs = [
        {row[f"reason_{rank}"]: row[f"reason_{rank}_value"] for rank in "123"}
        for row in out.to_dict("records")
    ]
    assert pairs == [
        {"debt": "-20,50", "code": "'=1+1", "'@base": ""},
        {"debt": "1,5", "code": "01", "'@base": "-0,5"},
    ]
    assert out.reason_1_contribution.str.contains(",").all()


def test_a_file_needs_only_the_columns_that_a_tree_tests_and_no_rows(predict):
    model = fm.SSVTreeClassifier().fit(X, X.debt > 0)
    X[["debt"]].to_csv("in.csv", index=False)
    assert predict(model, "--reasons 2")[0] == 0
    check_reasons(full := pd.read_parquet("out.parquet"), model, X, 2, False)
    X[["debt"]][:0].to_parquet("in.parquet")
    assert predict(model, "--reasons 2", "in.parquet")[0] == 0
    assert list(pd.read_parquet("out.parquet")) == list(full)


@pytest.mark.filterwarnings("ignore::DeprecationWarning", "ignore::ResourceWarning")
@pytest.mark.parametrize("n_threads", [1, 2])
def test_a_folder_on_a_cluster_takes_reasons_from_its_names(predict, n_threads):
    model, address = fm.AdditiveClassifier().fit(X, RISK), "127.0.0.1:0"
    X.assign(id=range(400)).to_parquet("parts", partition_cols=["code"])
    own = {"dashboard_address": None, "scheduler_kwargs": {"dashboard_address": address}}
    with LocalCluster(
        n_workers=1, threads_per_worker=n_threads, host="127.0.0.1", **own
    ) as cluster:
        options = f"--threshold 0.1 --reasons 2 --json --scheduler {cluster.scheduler_address}"
        summary = json.loads(predict(model, options, "parts", "scored")[1])
    out = pd.concat(map(pd.read_parquet, Path("scored").glob("*/*"))).sort_values("id")
    assert summary["flagged"] == sum(out.probability_bad >= 0.1) == sum(out.prediction == "bad")
    check_reasons(out, model, X, 2, "bad")


PLAIN = {"n_estimators": 5, "learning_rate": 0.1, "max_leaf_nodes": 4}


@pytest.mark.parametrize(
    ("model", "y", "options", "message"),
    [
        (fm.SSVTreeClassifier(), RISK, "--threshold 6.2", "from 0 to 1"),
        (fm.SSVTreeClassifier(), RISK, "--threshold nan", "from 0 to 1"),
        (fm.SSVTreeClassifier(), RISK, "--threshold 0.1 --positive ugly", "are 'bad', 'good'"),
        (fm.SSVTreeClassifier(), RISK, "--positive bad", "has no effect"),
        (fm.SSVTreeClassifier(), RISK, "--interval 0.9", "model of numbers"),
        (fm.SSVTreeClassifier(), RISK, "--reasons 0", "--reasons"),
        (fm.SSVTreeClassifier(), GRADE, "--threshold 0.1", "needs --positive"),
        (fm.SSVTreeRegressor(), AMOUNT, "--threshold 0.1", "chooses between classes"),
        (fm.SSVTreeRegressor(), AMOUNT, "--reasons 1 --positive 1", "predicts numbers"),
        (fm.AdditiveRegressor(), AMOUNT, "--interval 90", "between 0 and 1"),
        (fm.BoostedTreesRegressor(**PLAIN), AMOUNT, "--interval 0.9", "held no rows out"),
    ],
)
def test_what_does_not_suit_is_refused_before_any_row_is_read(predict, model, y, options, message):
    Path("in.csv").write_text("")
    status, printed = predict(model.fit(X, y), options)
    assert status > 0
    assert message in printed
    assert sorted(path.name for path in Path().iterdir()) == ["in.csv", "model"]
