import json
import re
import sqlite3
import subprocess
import sys
from contextlib import closing
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from fastmine import MDS, RuleSet, SSVTreeClassifier, evaluate, load, progress
from fastmine.cli import main

WINE = str(Path(__file__).parents[1] / "examples" / "wine.csv")


@pytest.fixture
def mine(tmp_path, capsys):
    def run(table, *options):
        table.to_csv(tmp_path / "data.csv", index=False)
        return main(["mine", str(tmp_path / "data.csv"), *options]), *capsys.readouterr()

    return run


def rules_in(output):
    crisp = output.partition("Crisp FSM")[0]
    return RuleSet.parse("\n".join(re.findall(r"(?m)^(?:if|else|where) .*", crisp)))


def test_the_main_job(wine):
    command = [sys.executable, "-m", "fastmine", "mine", WINE]
    done = subprocess.run(command, capture_output=True, text=True, check=True)
    assert done.stdout.startswith("Target   class (classification)\nClasses  1 (59 rows), 2 (71")
    assert rules_in(done.stdout) == SSVTreeClassifier().fit(*wine).rules_
    assert evaluate(SSVTreeClassifier(), *wine).summary()[0][1] in done.stdout
    assert "The best model is" in done.stdout
    assert done.stderr == ""


def test_options_reach_the_study(mine, wine):
    X, y = wine
    table = X.assign(kind=y, batch=np.arange(178) % 9)
    status, out, _ = mine(
        table, "--target=Kind", "--group=batch", "--folds=3", "--max-rules=2", "--ignore=proline"
    )
    assert status == 0
    assert "12 number columns" in out
    assert "3-fold cross-validation, each group in one fold" in out
    assert len(rules_in(out)) == 2


def test_a_row_counter_is_set_aside_and_a_giveaway_pointed_out(mine, wine):
    X, y = wine
    table = X.assign(row=np.arange(1, 179), y=y)
    _, out, notes = mine(table)
    assert "column 'row' is set aside as a row counter" in notes
    assert "row" not in rules_in(out).columns
    _, out, notes = mine(table, "--keep", "row")
    assert rules_in(out).columns == ["row"]
    assert "column 'row' alone predicts the target almost perfectly" in notes


def test_long_rule_sets_are_abridged_unless_asked_for(mine):
    y = np.arange(300) // 10 % 2
    X = pd.DataFrame({"x": np.arange(300) // 10})
    assert "5 more rules for" in mine(X.assign(y=y), "--folds=2")[1]
    whole = mine(X.assign(y=y), "--folds=2", "--all-rules")[1]
    assert rules_in(whole) == SSVTreeClassifier().fit(X, y).rules_


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["mine", "absent.csv"], "absent.csv: cannot be opened"),
        (["mine", WINE, "--target", "taste"], "the target 'taste' is not among the columns"),
        (["mine", WINE, "--folds", "1"], "--folds"),
        (["mine"], "DATA"),
        (["dig"], "dig"),
    ],
)
def test_an_error_is_one_line_and_a_status(arguments, message, capsys):
    assert main(arguments) != 0
    (line,) = capsys.readouterr().err.splitlines()
    assert line.startswith("error: ")
    assert message in line


def test_a_row_without_a_label_is_set_aside(mine, wine):
    X, y = wine
    status, out, notes = mine(X.assign(y=y.mask(y.index == 4)), "--folds=2")
    assert status == 0
    assert "Classes  1 (58 rows)" in out
    assert "the target 'y' is missing in 1 row of 178" in notes


@pytest.mark.parametrize("command", ["mine", "evaluate", "train --out model"])
def test_an_error_about_a_row_names_its_line(command, tmp_path, capsys, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("data.csv").write_text('A title\na,b,y\n1,"two\nlines",x\n\n2,b,\ninf,b,z\n4,c,x\n')
    assert main([*command.split(), "data.csv"]) == 1
    assert "'a' holds infinity, first on line 7:" in capsys.readouterr().err


def test_long_work_shows_a_bar_on_a_terminal(monkeypatch, capsys):
    monkeypatch.setenv("FORCE_COLOR", "1")
    monkeypatch.setenv("TERM", "xterm")
    assert list(progress.track(range(3), "Digging", show=True)) == [0, 1, 2]
    assert capsys.readouterr().err == ""
    monkeypatch.setattr(progress, "_PATIENCE", -1)
    list(progress.track(range(3), "Digging", show=True))
    assert "Digging" in capsys.readouterr().err


def test_a_counter_may_have_decimals_and_holes_and_a_group_is_never_the_target(mine, wine):
    X, y = wine
    table = X.assign(row=np.r_[np.nan, 2:179], y=y, batch=np.arange(178) % 9)
    _, out, notes = mine(table, "--group=batch")
    assert out.startswith("Target   y ")
    assert "'row' is set aside" in notes


def test_ambiguous_dates_are_pointed_out(mine, wine):
    X, y = wine
    assert "write them as 2024-12-31" in mine(X.assign(day="01.12.2024", y=y))[2]


def test_a_numeric_target_gets_the_regressors(mine, wine):
    assert "Expect its RMSE on new rows to be 0." in mine(wine[0], "--target=flavanoids")[1]
    status, out, _ = mine(wine[0], "--target=flavanoids", "--json")
    results = json.loads(out)
    scores = {name: own["evaluation"]["score"] for name, own in results["models"].items()}
    assert (status, results["task"]) == (0, "regression")
    assert min(scores["knn"], scores["incnet"]) > scores["mean"] / 3


def test_costs_and_scoring_reach_the_saved_models(mine, wine, tmp_path):
    X, y = wine
    options = "--costs=1:2=5, 3:2=.5", "--costs=2:1=2", "--scoring=f1_macro", "--folds=2"
    status, out, _ = mine(X.assign(y=y), f"--out={tmp_path / 'out'}", *options)
    assert status == 0
    assert re.search("F1 macro .* Cost per row", out)
    costs = load(tmp_path / "out" / "models" / "committee.fastmine").cost_matrix_
    assert costs.tolist() == [[0, 5, 1], [2, 0, 1], [1, 0.5, 0]]
    assert "is not like bad:good=5" in mine(X.assign(y=y), "--costs=5")[2]


@pytest.mark.parametrize("name", ["ssv", "rules"])
def test_a_trained_models_sql_and_explanations_are_its_predictions(dataset, tmp_path, capsys, name):
    X, y = dataset("hepatitis")
    X["ward"] = np.where(y == 1, "01", np.where(X.age > 40, "1", "x"))
    data, path = str(tmp_path / "data.csv"), str(tmp_path / "model")
    X.assign(y=y.where(X.age != 30, 3 - y)).to_csv(data, index=False)
    assert main(["train", data, "--model", name, "--out", path]) == 0
    assert main(["train", data, "--out", path]) == 1
    capsys.readouterr()
    assert main(["rules", path, "--sql"]) == 0
    with closing(sqlite3.connect(":memory:")) as database:
        X.to_sql("rows", database)
        answers = database.execute(f"select {capsys.readouterr().out} from rows").fetchall()
    assert np.ravel(answers).tolist() == load(path).predict(X).tolist()
    X[X.ward == "01"].to_csv(data, index=False)
    assert main(["explain", path, data, "--row=1", "--json"]) == 0
    (found,) = json.loads(capsys.readouterr().out)
    assert (found["prediction"], found["values"]["ward"]) == (1, "01")


def test_evaluate_takes_parameters_and_a_test_file(wine, tmp_path, capsys):
    X, y = wine
    assert main(["evaluate", WINE, "--set=max_depth=1", "--set=criterion=gini", "--json"]) == 0
    stump = SSVTreeClassifier(max_depth=1, criterion="gini")
    assert json.loads(capsys.readouterr().out)["score"] == evaluate(stump, X, y).score
    X.assign(**{"class": y})[::9].to_csv(tmp_path / "test.csv", index=False)
    assert main(["evaluate", WINE, "--model=knn", f"--test={tmp_path / 'test.csv'}"]) == 0
    assert "a separate set of 20 rows" in capsys.readouterr().out
    assert main(["evaluate", WINE, "--target=hue", "--model=fsm"]) == 1
    assert "fsm needs classes" in capsys.readouterr().err


def test_map_writes_coordinates_and_a_picture_and_overwrites_nothing(wine, tmp_path, capsys):
    X, y = wine
    data = tmp_path / "data.csv"
    X.assign(stress=y.map({1: "=1+1", 2: "b", 3: None})).to_csv(data, index=False)
    command = ["map", str(data), "--out", str(tmp_path / "out")]
    assert main(command) == 0
    written = pd.read_csv(tmp_path / "out" / "data-map.csv")
    assert written[["mds0", "mds1"]].to_numpy() == pytest.approx(MDS().fit_transform(X))
    assert written["stress_"].fillna("")[[0, 100, 177]].tolist() == ["'=1+1", "b", ""]
    assert (tmp_path / "out" / "data-map.png").read_bytes().startswith(b"\x89PNG")
    assert len(list((tmp_path / "out").iterdir())) == 2

    assert main(command) == 1
    assert main([*command, "--force", "--no-target", "--dimensions=3"]) == 0
    assert main(["map", str(data), "--out", str(data), "--force"]) == 1
    exists, is_input = capsys.readouterr().err.splitlines()
    assert "exists" in exists
    assert "is the input" in is_input


def test_letters_that_no_font_has_get_one_note(wine, tmp_path, capsys):
    X, y = wine
    unassigned = {1: "\u0378", 2: "\u0379", 3: "c"}
    X.assign(y=y.map(unassigned)).to_parquet(tmp_path / "data.parquet")
    assert main(["map", str(tmp_path / "data.parquet"), "--out", str(tmp_path)]) == 0
    (note,) = capsys.readouterr().err.splitlines()
    assert "no installed font" in note


def test_a_map_is_named_after_its_whole_file(wine, tmp_path):
    wine[0].to_csv(tmp_path / "sales.2024.csv.gz", index=False)
    assert main(["map", str(tmp_path / "sales.2024.csv.gz"), "--out", str(tmp_path)]) == 0
    assert (tmp_path / "sales.2024-map.png").exists()


def test_labels_print_on_a_terminal_that_lacks_their_letters(wine, tmp_path, monkeypatch):
    X, y = wine
    X.assign(y=y.map({1: "Łódź", 2: "b", 3: "c"})).to_csv(tmp_path / "data.csv", index=False)
    monkeypatch.setenv("PYTHONIOENCODING", "ascii")
    command = [sys.executable, "-m", "fastmine", "mine", str(tmp_path / "data.csv")]
    assert rb"then \u0141\xf3d\u017a" in subprocess.check_output(command)


@pytest.mark.parametrize("name", ["boosted", "additive"])
def test_monotonic_constraints_reach_the_model(name, wine, tmp_path):
    options = ["--target=hue", f"--model={name}", "--monotonic=alcohol=1, Malic_acid=-1"]
    assert main(["train", WINE, *options, "--monotonic=ash=+1", f"--out={tmp_path / 'm'}"]) == 0
    model, X = load(tmp_path / "m"), wine[0].assign(**{"class": wine[1]})
    assert model.monotonic == {"alcohol": 1, "Malic_acid": -1, "ash": 1}
    assert (model.predict(X.assign(alcohol=X.alcohol + 1)) >= model.predict(X)).all()
    assert main(["evaluate", WINE, *options, "--folds=2"]) == 0


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ("--target=hue --monotonic=ash=1", "needs --model"),
        ("--target=hue --model=boosted --monotonic=ash=2,alcohol=1", "is not like"),
        ("--target=hue --model=boosted --monotonic=age=1", "'age'"),
        ("--model=boosted --monotonic=ash=1", "is for two classes"),
    ],
)
def test_unsuitable_constraints_are_refused(options, message, capsys):
    assert main(["evaluate", WINE, *options.split()]) > 0
    out, error = capsys.readouterr()
    assert message in error
    assert not out
