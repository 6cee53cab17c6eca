import csv
import json
import os
import signal
import subprocess
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from distributed import LocalCluster
from numpy.testing import assert_allclose, assert_array_equal

import fastmine as fm
from fastmine.cli import main
from fastmine.output import as_cell
from fastmine.project.scoring import inputs, pipeline, predict_file, run, scorer
from fastmine.store import save

pytestmark = pytest.mark.filterwarnings("ignore:.*contains training rows")

OUT = ("--out", "out.csv")


def people(n, seed=1):
    rng = np.random.default_rng(seed)
    X = pd.DataFrame(
        {
            "weight": rng.uniform(50, 100, n).round(1),
            "code": rng.choice(["01", "1", "NA"], n),
            "seen": np.datetime64("2020-01-01") + rng.integers(300, size=n).astype("m8[D]"),
            "gappy": np.where(rng.random(n) < 0.3, np.nan, rng.normal(size=n).round(2)),
        }
    )
    return X, np.where((X.weight > 70) & (X.code != "1"), "yes", "no")


@pytest.fixture(autouse=True)
def model(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(scorer, "_BATCH_CELLS", 240)  # many batches, also on threads
    monkeypatch.setattr(pipeline, "usable_threads", lambda: 2)
    model = fm.SSVTreeClassifier().fit(*people(300, 0))
    save(model, "model")
    return model


@pytest.fixture
def predict(capsys):
    def call(data, *options):
        if isinstance(data, pd.DataFrame):
            data = data.to_csv(index=False)
        if "\n" in data:
            Path("in.csv").write_text(data, encoding="utf-8", newline="")
            data = "in.csv"
        return main(["predict", "model", data, *(options or OUT)]), *capsys.readouterr()

    return call


def written(path="out.csv", **options):
    return pd.read_csv(path, dtype=str, keep_default_na=False, **options)


def files():
    return sorted(path.name for path in Path().iterdir())


def test_the_command(model):
    X = people(100)[0]
    X.to_csv("in.csv", index=False)
    command = [sys.executable, "-m", "fastmine", "predict", "model", "in.csv", *OUT]
    environment = {**os.environ, "PYTHONPATH": str(Path(fm.__file__).parents[1])}
    done = subprocess.run(command, capture_output=True, text=True, check=True, env=environment)
    assert done.stdout.startswith("Rows     100 in, 100 out\n")
    assert done.stderr == ""
    assert list(written())[4:] == ["prediction", "probability_no", "probability_yes", "doubt"]
    assert_array_equal(written().prediction, model.predict(X))


@pytest.mark.parametrize(
    "other",
    [
        fm.SSVTreeClassifier(max_depth=1, costs={("no", "yes"): 9}),
        fm.SSVTreeClassifier(simplify=True),
        fm.WeightedKNNClassifier(),
        fm.WeightedKNNRegressor(),
        fm.IncNetClassifier(),
        fm.IncNetRegressor(),
        fm.FSMClassifier(),
        fm.FSMClassifier(membership="rectangular"),
        fm.Committee(),
        fm.BootstrapCommittee(n_estimators=4),
        fm.KClassifier(fm.SSVTreeClassifier()),
        fm.Baseline(),
    ],
    ids=lambda model: type(model).__name__,
)
def test_every_model_answers_as_in_python(predict, other):
    X, y = people(120, 0)
    classifies = hasattr(other, "predict_proba")
    save(other.fit(X, y if classifies else X.weight * 2), "model")
    X = people(100)[0]
    assert predict(X, "--out", "out.parquet")[0] == 0
    out = pd.read_parquet("out.parquet")
    assert_array_equal(out.prediction, other.predict(X))
    expected = other.predict_proba(X) if classifies else np.empty((100, 0))
    assert_allclose(out.filter(like="probability"), expected, rtol=1e-12)


@pytest.mark.parametrize("out", ["out.csv", "out.tsv", "out.csv.gz", "OUT.TSV.gz", "out.parquet"])
def test_cells_are_carried_as_written(predict, model, out):
    X = people(100)[0]
    notes = ["007", "1.50", "a,b", 'say "x"', "two\nlines", "", " é ", "=1+1", "NA", "a\tb"] * 10
    given = X.assign(note=notes, Prediction="mine").iloc[:, ::-1].rename(columns={"code": "CODE"})
    assert predict(given, "--out", out)[0] == 0
    separator = "\t" if "tsv" in out.lower() else ","
    found = pd.read_parquet(out) if "parquet" in out else written(out, sep=separator)
    assert found.iloc[:, :6].to_dict("list") == written("in.csv").to_dict("list")
    assert_array_equal(found.prediction_, model.predict(X))


def test_semicolons_and_decimal_commas_stay(predict):
    X, y = people(300, 0)
    save(model := fm.Baseline().fit(X, y), "model")
    assert predict(X.to_csv(index=False, sep=";", decimal=","))[0] == 0
    out = pd.read_csv("out.csv", sep=";", decimal=",")
    assert_allclose(out.probability_yes, model.predict_proba(X)[:, 1])
    assert_array_equal(out.weight, X.weight)


def test_parquet_keeps_its_types(predict, model):
    X = people(100)[0]
    table = pa.table(X.astype({"code": "category"})).append_column("list", [[[1, 2]] * 100])
    pq.write_table(table, "in.parquet")
    assert predict("in.parquet", "--out", "out.parquet")[0] == predict("in.parquet")[0] == 0
    assert pq.read_table("out.parquet", columns=table.column_names) == pq.read_table("in.parquet")
    assert_array_equal(written().prediction, model.predict(X))
    assert set(written()["list"]) == {"[1, 2]"}


def test_a_file_without_a_header_goes_by_position(predict, model):
    X = people(50)[0]
    assert predict(X.to_csv(index=False, header=False))[0] == 0
    assert_array_equal(written().prediction, model.predict(X))
    error = predict(X.assign(more=1).to_csv(index=False, header=False), "--out", "more.csv")[2]
    assert "no header and 5 columns, but the model has 4" in error


def test_numbers_and_booleans_as_symbols(predict):
    X = pd.DataFrame({"n": [1, 2.5, np.nan] * 10, "b": [True, False, None] * 10})
    save(fm.SSVTreeClassifier(categorical_features=["n"]).fit(X, list("abc") * 10), "model")
    assert predict("n,b\n1.0,TRUE\n2.50,false\nNA,NA\n")[::2] == (0, "")
    assert written().prediction.tolist() == list("abc")


@pytest.mark.parametrize(
    ("labels", "cells"),
    [
        ([-1, 1], ["-1", "1"]),
        (["-1", "<50K"], ["-1", "<50K"]),
        (["+", "-"], ["+", "-"]),
        (["=1+1", "@a,b"], ["'=1+1", "'@a,b"]),
    ],
)
def test_labels_are_usable_and_no_formulas(predict, labels, cells):
    save(fm.SSVTreeClassifier(pruning=None).fit(pd.DataFrame({"x": [0, 1]}), labels), "model")
    predict("x\n0\n1\n")
    predict("in.csv", "--out", "out.parquet")
    assert written().prediction.tolist() == cells
    assert pd.read_parquet("out.parquet").prediction.tolist() == labels
    assert as_cell("-1+1") == "'-1+1"


def test_doubtful_rows_say_why(predict):
    rows = ["101,1,2020-02-02,", "700,2,2020-02-02,0", "?,1,2031-01-01,0", "0.07,,2020-02-02,0"]
    status, out, _ = predict("\n".join(["weight,code,seen,gappy", *rows]), *OUT, "--json")
    assert written().doubt.tolist() == [
        "",
        "out of range: weight; new level: code",
        "missing: weight",
        "out of range: weight; missing: code",
    ]
    counts = {"rows_in": 4, "rows_out": 4, "rejected": 0, "doubtful": 3}
    assert status == 0
    assert json.loads(out).items() >= counts.items()


def test_forgetting_the_codes_of_levels_changes_no_answer(predict, model, monkeypatch):
    monkeypatch.setattr(inputs, "_MOST_REMEMBERED", 1)
    X, _ = people(200)
    predict(X)
    assert_array_equal(pd.read_csv("out.csv").prediction, model.predict(X))


def test_new_levels_are_noted_once(predict):
    X = people(200)[0]
    X.loc[::10, "code"] = [f"new{i}" for i in range(20)]
    note = "note: column 'code' has a level that training never saw in 20 of 200 rows\n"
    assert predict(X)[::2] == (0, note)


BAD = {
    "70,1,2020-02-02": "line 152",
    "heavy,1,2020-02-02,0": "data row 151: column 'weight' should hold numbers, but holds 'heavy'",
    "70,1,2020-02-02,-inf": "data row 151: column 'gappy' should hold numbers, but holds infinity",
    "70,1,2020-02-31,0": "data row 151: column 'seen' should hold dates",
}


@pytest.mark.parametrize("row", BAD)
def test_an_unreadable_row_is_an_error_and_leaves_nothing(predict, row):
    save(fm.Baseline().fit(*people(300, 0)), "model")  # which reads every column
    Path("out.csv").write_text("earlier")
    status, _, error = predict(people(150)[0].to_csv(index=False) + row, *OUT, "--overwrite")
    assert status == 1
    assert error.startswith(f"error: in.csv: {BAD[row]}")
    assert files() == ["in.csv", "model", "out.csv"]
    assert Path("out.csv").read_text() == "earlier"


@pytest.mark.parametrize("stop", [signal.SIGINT, signal.SIGTERM])
def test_a_stopped_run_leaves_nothing(predict, monkeypatch, stop):
    monkeypatch.setattr(run._Guard, "conclude", lambda *_: signal.raise_signal(stop))
    assert predict(people(99)[0], *OUT, "--rejects", "bad.csv")[0] == 130
    assert files() == ["in.csv", "model"]


@pytest.mark.parametrize("out", ["out.csv", "out.parquet"])
def test_a_full_disk_leaves_the_old_output(predict, out):
    resource = pytest.importorskip("resource")
    people(1000)[0].to_csv("in.csv", index=False)
    Path(out).write_text("old")
    before = resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (5000, before[1]))
    try:
        status, _, error = predict("in.csv", "--out", out, "--overwrite")
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, before)
    assert (status, Path(out).read_text()) == (1, "old")
    assert "too large" in error
    assert sorted(os.listdir()) == ["in.csv", "model", out]


def test_unreadable_rows_can_be_set_aside(predict):
    save(model := fm.Baseline().fit(*people(300, 0)), "model")
    X = people(150)[0]
    lines = X.to_csv(index=False).splitlines()
    text = "\n".join([*lines[:100], *BAD, *lines[100:]])
    assert "154 in, 150 out, 4 rejected" in predict(text, *OUT, "--rejects", "bad.csv")[1]
    assert_array_equal(written().prediction, model.predict(X))
    assert written("bad.csv").text.tolist() == list(BAD)
    assert written("bad.csv").line[0] == "101"


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"weight": np.nan}, "'weight' is blank in 200 of 200 rows"),
        ({"weight": lambda X: X.weight * 1000}, "other units"),
        ({"weight": lambda X: X.weight / 1000}, "other units"),
        ({"weight": lambda X: X.weight * 2.2}, "other units"),
        ({"code": "x"}, "'code' has a new level in 200 of 200 rows"),
        ({"weight": ["x"] * 150 + ["70"] * 50}, "150 of 200 rows cannot be read"),
    ],
)
def test_grossly_different_files_are_refused_unless_forced(predict, change, message):
    X, options = people(200)[0].assign(**change), (*OUT, "--rejects", "bad.csv")
    status, _, error = predict(X, *options)
    assert (status, files()) == (1, ["in.csv", "model"])
    assert message in error
    status, _, note = predict(X, *options, "--force")
    assert status == 0
    assert message in note
    assert predict(X[:5], *options, "--overwrite")[0] == 0


def test_a_refusal_comes_before_most_rows_are_scored(model, monkeypatch):
    people(2000)[0].assign(weight=0.07).to_csv("in.csv", index=False)
    sizes, score = [], model.predict_proba
    monkeypatch.setattr(model, "predict_proba", lambda X: sizes.append(len(X)) or score(X))
    with pytest.raises(fm.DataError, match="in 2,000 of 2,000 rows"):
        predict_file(model, "in.csv", "out.csv")
    assert sum(sizes) < 1000  # most of which try whether the column matters


def test_sorted_files_and_later_dates_are_not_refused(predict):
    X = people(400)[0].assign(seen="2030-01-01")
    X.loc[:99, ["gappy", "code", "weight"]] = np.nan, "new", 500
    assert predict(X)[0] == 0
    assert len(written()) == 400


def test_an_empty_part_keeps_its_types(predict):
    X = people(10)[0].astype({"code": "string"})
    for name, rows in {"none": X[:0], "some": X}.items():
        rows.to_parquet(f"{name}.parquet")
        printed = predict(f"{name}.parquet", "--out", f"{name}.pq")[1]
        assert f"{len(rows)} in, {len(rows)} out" in printed
    assert pq.read_schema("none.pq") == pq.read_schema("some.pq")


def test_the_models_names_are_a_header_even_if_they_are_numbers(predict):
    X = pd.DataFrame(np.random.default_rng(0).integers(99, size=(40, 2)), columns=["31", "7"])
    save(model := fm.SSVTreeClassifier().fit(X, X["7"] > 50), "model")
    predict(X[["7", "31"]])
    assert_array_equal(pd.read_csv("out.csv").prediction, model.predict(X))


@pytest.mark.parametrize(
    ("options", "message"),
    [
        (["--out", "in.csv", "--overwrite"], "the input"),
        (["--out", "link.csv", "--overwrite"], "the input"),
        ([*OUT, "--rejects", "model", "--overwrite"], "the model"),
        ([*OUT, "--rejects", "out.csv"], "the output"),
        (["--out", "mine.csv", "--force"], "give --overwrite"),
        (["--out", "out.xlsx"], "should end in"),
    ],
)
def test_nothing_is_overwritten_unasked(predict, options, message):
    people(5)[0].to_csv("in.csv", index=False)
    Path("link.csv").symlink_to("in.csv")
    Path("mine.csv").write_text("mine")
    before = {name: Path(name).read_bytes() for name in files()}
    assert message in predict("in.csv", *options)[2]
    assert {name: Path(name).read_bytes() for name in files()} == before


def test_a_lacking_column_and_a_map_are_named(predict):
    X = people(30)[0]
    assert "in.csv: the table lacks the column 'code'" in predict(X.drop(columns="code"))[2]
    save(fm.MDS().fit(X), "model")
    assert "MDS is no fitted classifier or regressor" in predict(X)[2]


@pytest.fixture
def parts():
    X = people(300)[0].assign(id=range(300))
    X.loc[7, "weight"] = np.inf
    X.to_parquet("parts", partition_cols=["code"])
    return X.drop(7)


def check_parts(model, X):
    out = pd.concat(map(pd.read_parquet, Path("scored").glob("code=*/*"))).sort_values("id")
    assert_array_equal(out.prediction, model.predict(X))
    with Path("bad.csv").open() as file:
        (record,) = csv.DictReader(file)
    assert "'weight' should hold numbers, but holds infinity" in record["reason"]
    assert files() == ["bad.csv", "model", "parts", "scored"]
    assert len(list(Path("scored").iterdir())) == 3


def test_a_data_set_is_scored_into_a_folder(predict, model, parts):
    options = "parts", "--out", "scored", "--rejects", "bad.csv", "--overwrite"
    assert predict(*options)[0] == predict(*options)[0] == 0
    check_parts(model, parts)
    Path("scored", "notes.txt").touch()
    assert "also holds notes.txt" in predict(*options)[2]
    assert "into the input" in predict("parts", "--out", "parts/scored")[2]


def test_a_data_set_is_judged_as_a_whole(predict):
    X = people(300)[0].assign(part=np.arange(300) // 100)
    X.assign(weight=X.weight.where(X.part > 0)).to_parquet("some", partition_cols=["part"])
    X.assign(weight=np.nan).to_parquet("all", partition_cols=["part"])
    assert predict("some", "--out", "a")[0] == 0
    assert "blank in 300 of 300 rows" in predict("all", "--out", "b")[2]
    assert files() == ["a", "all", "model", "some"]


@pytest.mark.filterwarnings("ignore::DeprecationWarning", "ignore::ResourceWarning")
def test_a_data_set_on_a_cluster(predict, model, parts):
    own = {
        "host": "127.0.0.1",
        "dashboard_address": None,
        "scheduler_kwargs": {"dashboard_address": "127.0.0.1:0"},
    }
    with LocalCluster(n_workers=2, threads_per_worker=1, **own) as cluster:
        options = "parts", "--out", "scored", "--scheduler", cluster.scheduler_address
        assert "holds infinity" in predict(*options)[2]
        assert files() == ["model", "parts"]
        before = cluster.scheduler.n_tasks
        assert "300 in, 299 out, 1 rejected" in predict(*options, "--rejects", "bad.csv")[1]
        assert cluster.scheduler.n_tasks > before
    check_parts(model, parts)
