import json

import numpy as np
import pandas as pd
import polars as pl
import pytest
import typer
from numpy.testing import assert_allclose
from pandas.testing import assert_frame_equal
from scipy.stats import zscore
from sklearn.pipeline import make_pipeline
from sklearn.utils.estimator_checks import parametrize_with_checks
from typer.testing import CliRunner

import fastmine as fm
from fastmine.cli import main
from fastmine.cli.describe import describe
from fastmine.data.labels import encode_labels
from fastmine.data.schema import learn_schema

MOMENTS = ["min", "max", "mean", "deviation"]


@pytest.fixture
def mixed():
    return pd.DataFrame(
        {
            "size": [1, np.nan, 3, 8],
            "colour": ["red", "blue", np.nan, "red"],
            "day": pd.to_datetime(["2020-01-01", "2020-01-03", "2020-01-05", None]),
            "same": 7.0,
            "blank": np.nan,
        }
    )


def test_statistics_agree_with_pandas(wine):
    X, y = wine
    X = X.mask(np.random.default_rng(0).random(X.shape) < 0.1)
    found, functions = fm.describe(X, y), ["min", "max", "mean", "std"]
    assert (found.n_rows, found.classes) == (178, {1: 59, 2: 71, 3: 48})
    assert_allclose(found.table[MOMENTS], X.agg(functions).T)
    assert found.table.missing.tolist() == X.isna().sum().tolist()
    for label, own in X.groupby(y):
        assert_allclose(found.by_class.loc[label][MOMENTS], own.agg(functions).T)
        assert found.by_class.loc[label].missing.tolist() == own.isna().sum().tolist()


def test_every_container_gives_the_same(dataset):
    X, y = dataset("credit-g")
    expected = fm.describe(X, y).to_dict(by_class=True)
    for given in ((learn_schema(X), encode_labels(y, len(y))), (pl.from_pandas(X), y.tolist())):
        assert fm.describe(*given).to_dict(by_class=True) == expected


def test_symbols_dates_and_holes(mixed):
    found = fm.describe(mixed, ["a", "a", "b", None])
    table, plain = found.table, json.loads(json.dumps(found.to_dict(True), allow_nan=False))
    assert table["type"].tolist() == ["number", "symbol", "date", "number", "empty"]
    assert table.missing.tolist() == [1, 1, 1, 0, 4]
    assert table.loc["day", "max"] == pd.Timestamp("2020-01-05")
    assert [plain["columns"][2][key] for key in MOMENTS] == [
        *("2020-01-01", "2020-01-05", "2020-01-03"),
        pytest.approx(2),
    ]
    assert (plain["classes"], plain["unlabelled"]) == ({"a": 2, "b": 1}, 1)
    assert [own[1]["levels"] for own in plain["by_class"].values()] == [2, 0]
    assert "1 of them without a target value" in str(found)


def test_an_identifier_is_described_but_not_disclosed():
    X = pd.DataFrame({"id": [None, *(f"case{i}" for i in range(30))], "x": 1.0})
    found = fm.describe(X)
    assert found.table.loc["id", ["type", "missing", "levels"]].tolist() == ["identifier", 1, 30]
    assert found.rows(2)["id"][1] == "case0"
    assert "case" not in json.dumps(found.to_dict())


def test_a_numeric_target_has_no_classes(wine):
    X, y = wine
    found = fm.describe(X, X.hue)
    assert found.classes is None
    assert found.target["mean"] == pytest.approx(X.hue.mean())
    assert fm.describe(X, y, task="regression").target["max"] == 3
    with pytest.raises(fm.DataError, match="need a target of classes"):
        _ = found.by_class
    with pytest.raises(fm.DataError, match="y has 5 values for 178 rows"):
        fm.describe(X, y[:5])


def test_rows_are_scaled_by_the_whole_table(wine):
    found = fm.describe(X := wine[0])
    assert_allclose(found.rows(3), X[:3])
    assert_allclose(found.rows(3, "standard"), zscore(X.to_numpy())[:3])
    with pytest.raises(ValueError, match="scale must be one of"):
        found.rows(scale="z")


def test_names_and_labels_stay_text():
    found = fm.describe(pd.DataFrame({"<script>": [1, 2], "a\x1b[2J": 0}), ["<img>", "b"])
    html = found._repr_html_()
    assert "&lt;script&gt;" in html
    assert "&lt;img&gt;" in html
    assert "\x1b" not in str(found)


@parametrize_with_checks([fm.Scaler(), fm.Scaler("range"), fm.Scaler("trimmed")])
@pytest.mark.filterwarnings("ignore::sklearn.exceptions.SkipTestWarning")
def test_the_scaler_passes_estimator_checks(estimator, check):
    check(estimator)


@pytest.mark.parametrize(("scale", "tail"), [("range", 0), ("trimmed", 5)])
def test_scalings_take_their_ends_to_one(wine, scale, tail):
    X, _ = wine
    scaled = (scaler := fm.Scaler(scale)).fit_transform(X)
    assert_allclose(np.percentile(scaled, [tail, 100 - tail], axis=0).T, [[-1, 1]] * 13)
    assert_allclose(scaler.inverse_transform(scaled), X)


def test_symbols_and_holes_pass_through_the_scaler(mixed):
    scaler = fm.Scaler("range").fit(mixed)
    mixed.loc[0, "colour"] = "green"
    scaled = scaler.transform(mixed[mixed.columns[::-1]])
    assert_allclose(scaled[["size", "day", "same"]][:2], [[-1, -1, 0], [np.nan, 0, 0]])
    restored = scaler.inverse_transform(scaled)
    assert_frame_equal(restored.astype(mixed.dtypes), mixed)


def test_the_scaler_need_not_centre():
    X = np.array([[0, 5], [4, 5]])
    assert_allclose(fm.Scaler(with_mean=False).fit_transform(X), [[0, 5], [2, 5]])


def test_a_model_behind_the_scaler_still_sees_symbols(dataset):
    X, y = dataset("credit-g")
    model = make_pipeline(fm.Scaler(), fm.SSVTreeClassifier(max_depth=2)).fit(X, y)
    assert model[-1].schema_.levels == learn_schema(X).schema.levels


def test_the_command(wine, tmp_path):
    app, path = typer.Typer(), tmp_path / "wine.csv"
    app.command()(describe)
    wine[0].assign(kind=wine[1]).to_csv(path, sep=";", index=False)

    def run(*arguments):
        return CliRunner().invoke(app, [str(path), *arguments])

    text = run("--by-class").stdout
    assert text.startswith("Target   kind (classification)")
    assert "separator ';'" in text
    assert "Class 3 (48)" in text
    assert json.loads(run("--json").stdout)["classes"] == {"1": 59, "2": 71, "3": 48}
    assert len(json.loads(run("--json", "--no-target").stdout)["columns"]) == 14
    assert run("--target", "HUE").stdout.startswith("Target   hue (regression)")
    assert run("--no-target", "--by-class").exit_code == 2
    wine[0].assign(note=[f"case {i}" for i in range(178)]).to_csv(path, index=False)
    assert run().stdout.startswith("Target   none")


def test_the_command_reads_a_file_as_a_study_does(tmp_path, capsys):
    table = pd.DataFrame({"kg": [-9999] * 10 + list(range(10, 100)), "n": [-1, 2, 4, 6] * 25})
    table["word"], table["y"] = ["Yes", "yes ", "?", "no"] * 25, ["A1", "a1 ", "?", "b", "A1"] * 20
    table.to_csv(path := tmp_path / "t.csv", index=False)
    assert main(["describe", str(path), "--json", "--missing", "-1"]) == 0
    printed = capsys.readouterr()
    found = json.loads(printed.out)
    assert (found["classes"], found["unlabelled"]) == ({"A1": 60, "b": 20}, 20)
    kg, n, word = found["columns"]
    assert (kg["mean"], kg["missing"], n["mean"]) == pytest.approx((54.5, 10, 4))
    assert (word["levels"], word["missing"]) == (2, 25)
    assert "-9999" in printed.err
    assert fm.describe(table[["kg"]]).table["min"].item() == -9999
