import errno
import json
import re
import shutil
import subprocess
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_array_equal
from sklearn.naive_bayes import GaussianNB

import fastmine as fm
from fastmine.project import plan, report

ROOT = Path(__file__).parents[1]
WINE = ROOT / "examples" / "wine.csv"
NAMES = {
    "majority",
    "linear",
    "ssv",
    "rules",
    "fsm",
    "knn",
    "incnet",
    "forest",
    "boosted",
    "additive",
    "committee",
}
FOR_NUMBERS = NAMES - {"majority", "rules", "fsm"} | {"mean"}


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    out = tmp_path_factory.mktemp("project")
    fm.Project.mine(WINE, out)
    return out


def test_the_folder_has_every_model_and_what_it_came_from(folder, wine):
    assert {each.stem for each in (folder / "models").iterdir()} == NAMES
    results = json.loads((folder / "results.json").read_text())
    assert re.fullmatch("[0-9a-f]{64}", results["data"]["sha256"])
    assert (results["settings"]["seed"], results["versions"]["fastmine"]) == (0, fm.__version__)
    project = fm.Project(folder)
    assert project.model().score(*wine) > 0.97
    assert project.beats_constant
    assert project.model("ssv").rules_ == fm.SSVTreeClassifier().fit(*wine).rules_


def test_a_model_that_fails_to_save_is_not_passed_over(folder, tmp_path, monkeypatch):
    shutil.copytree(folder, tmp_path / "copy")
    monkeypatch.setattr("fastmine.store.archive.MAX_DOCUMENT_BYTES", 10)
    with pytest.raises(fm.DataError, match="the limit is 10"):
        fm.Project(tmp_path / "copy").add("stump", fm.SSVTreeClassifier(max_depth=1))


def test_another_model_joins_on_the_same_folds(folder, tmp_path, wine):
    shutil.copytree(folder, tmp_path / "copy")
    fm.Project(tmp_path / "copy").add("Naive Bayes", GaussianNB()).add(
        "../stump", fm.SSVTreeClassifier(max_depth=1)
    )
    project = fm.Project(tmp_path / "copy")
    scores = project.comparison.evaluations["Naive Bayes"].fold_scores
    assert_array_equal(scores, fm.evaluate(GaussianNB(), *wine).fold_scores)
    assert project.model("../stump").n_leaves_ == 2
    assert "Naive Bayes" in (tmp_path / "copy" / "report.html").read_text()
    with pytest.raises(ValueError, match="called 'SSV' already"):
        project.add("SSV", GaussianNB())
    with pytest.raises(fm.DataError, match="has changed"):
        fm.Project(tmp_path / "copy", fm.read_table(WINE)[1:]).add("other", GaussianNB())


def raising(error):
    def fail(*_):
        raise error

    return fail


def test_a_run_resumes_and_outlives_a_failure(folder, tmp_path, monkeypatch):
    with monkeypatch.context() as patch:
        patch.setattr(fm.IncNetClassifier, "fit", raising(KeyboardInterrupt))
        with pytest.raises(KeyboardInterrupt):
            fm.Project.mine(WINE, tmp_path)
    monkeypatch.setattr(fm.FSMClassifier, "fit", raising(AssertionError("fitted again")))
    with monkeypatch.context() as patch:
        patch.setattr(fm.IncNetClassifier, "fit", raising(MemoryError("no room")))
        with pytest.warns(fm.DataWarning, match="incnet failed"):
            project = fm.Project.mine(WINE, tmp_path)
    assert project.failures == {"incnet": "MemoryError: no room"}
    assert "no room" in (tmp_path / "report.html").read_text()
    whole, resumed = (
        each.comparison.evaluations
        for each in (fm.Project(folder), fm.Project.mine(WINE, tmp_path))
    )
    for name in NAMES:
        assert_array_equal(resumed[name].confusion, whole[name].confusion)


def test_nothing_is_overwritten_unasked(folder, tmp_path):
    (tmp_path / "report.html").write_text("mine")
    (tmp_path / "notes.txt").write_text("mine too")
    with pytest.raises(fm.DataError, match=r"has a report\.html"):
        fm.Project.mine(WINE, tmp_path)
    with pytest.raises(fm.DataError, match="other data or settings"):
        fm.Project.mine(WINE, folder, folds=3)
    with pytest.raises(fm.DataError, match="costs names 9"):
        fm.Project.mine(WINE, tmp_path, force=True, costs={(9, 1): 2})
    assert (tmp_path / "report.html").read_text() == "mine"
    fm.Project.mine(WINE, tmp_path, force=True, folds=2, target="hue")
    assert (tmp_path / "notes.txt").read_text() == "mine too"
    assert set(fm.Project(tmp_path).comparison.evaluations) == FOR_NUMBERS


def contents(folder):
    paths = (each for each in folder.rglob("*") if ".fastmine-unfinished" not in each.parts)
    return {each.relative_to(folder): each.read_bytes() for each in paths if each.is_file()}


@pytest.mark.parametrize("error", [KeyboardInterrupt(), OSError(errno.ENOSPC, "No space left")])
def test_an_earlier_project_stays_whole_until_its_successor_is(
    folder, tmp_path, monkeypatch, error
):
    out = shutil.copytree(folder, tmp_path / "copy")
    with monkeypatch.context() as patch:
        patch.setattr(report, "render", raising(error))
        with pytest.raises(type(error)):
            fm.Project.mine(WINE, out, force=True, folds=2, target="hue")
    assert contents(out) == contents(folder)
    monkeypatch.setattr(fm.IncNetRegressor, "fit", raising(AssertionError("fitted again")))
    fm.Project.mine(WINE, out, force=True, folds=2, target="hue")
    assert {each.stem for each in out.glob("*/*")} == FOR_NUMBERS
    assert "Predicting hue" in (out / "report.html").read_text()


def test_a_replacement_that_was_cut_short_ends_when_the_folder_is_opened(
    folder, tmp_path, monkeypatch
):
    out, replace = shutil.copytree(folder, tmp_path / "copy"), Path.replace

    def fail_midway(path, target):
        if target == out / "map.png":
            raise KeyboardInterrupt
        return replace(path, target)

    with monkeypatch.context() as patch:
        patch.setattr(Path, "replace", fail_midway)
        with pytest.raises(KeyboardInterrupt):
            fm.Project.mine(WINE, out, force=True, folds=2, target="hue")
    project = fm.Project(out)
    assert isinstance(project.model("knn"), fm.WeightedKNNRegressor)
    assert len(contents(out)) == 4 + len(FOR_NUMBERS)


def test_many_classes_get_their_commonest_mistakes_in_the_place_of_a_matrix():
    y = np.arange(400) % 40
    evaluation = fm.evaluate(fm.SSVTreeClassifier(), np.minimum(y, 38)[:, None], y, cv=2)
    table = str(evaluation).partition("Commonest mistakes")[2]
    assert table.split() == ["taken", "for", "rows", "39", "38", "10"]


def test_a_misspelt_task_is_refused():
    with pytest.raises(ValueError, match="task must be one of"):
        fm.Project.mine(WINE, task="regresion")


def test_a_large_table_keeps_its_rare_class_and_noise_beats_nothing(tmp_path, monkeypatch):
    monkeypatch.setattr(plan, "_SAMPLE_ROWS", 300)
    monkeypatch.setattr(plan, "_MIN_SAMPLE_ROWS", 300)
    frame = pd.DataFrame(np.random.default_rng(0).normal(size=(3000, 3))).assign(
        y=np.arange(3000) < 12
    )
    project = fm.Project.mine(frame, tmp_path)
    assert project.model("knn").target_.y.sum() == 12
    assert project.comparison.evaluations["knn"].confusion.sum(axis=1).tolist() == [2988, 12]
    page = (tmp_path / "report.html").read_text()
    assert "Nothing beats the baseline" in page
    assert "the plan is a cheaper one" in page
    assert project.advice.endswith("--costs true:false=10")


def test_a_project_of_the_first_format_opens_whole(tmp_path, wine):
    shutil.copytree(ROOT / "tests" / "saved_project", tmp_path / "old")
    X, y = wine
    project = fm.Project(tmp_path / "old", X.iloc[::4, :3].assign(y=y))
    assert set(project.comparison.evaluations) == NAMES - {"boosted", "additive"}
    assert project.model("ssv").score(X, y) > 0.6
    project.add("again", fm.Baseline())
    assert project.comparison.p_value("again", "linear") == 1


@pytest.mark.skipif(not shutil.which("chromium"), reason="needs Debian's chromium package")
def test_the_report_in_a_browser_keeps_text_as_text_and_holds_no_rows(tmp_path, wine):
    X, y = wine
    hostile = "<script>document.write('pwn' + 'ed')</script>"
    frame = X.rename(columns={"proline": "<b>proline", "flavanoids": "العمر"}).assign(
        who=[f"patient-{i}" for i in y.index]
    )
    with pytest.warns(fm.DataWarning, match="identifier"):
        fm.Project.mine(
            frame.assign(**{"<i>kind": y.map({1: hostile, 2: "$x$", 3: "a&b"})}), tmp_path, folds=3
        )
    command = [
        "chromium",
        "--headless",
        "--no-sandbox",
        "--disable-background-networking",
        "--dump-dom",
    ]
    command += [f"--user-data-dir={tmp_path / 'browser'}", (tmp_path / "report.html").as_uri()]
    page = subprocess.run(command, capture_output=True, text=True, check=True, timeout=120).stdout
    page = re.sub(r'src="data:image/png;base64,[^"]+"', "picture", page)
    assert page.count("picture") == 1
    assert not re.search(r"<(script|b|i)>|pwned|patient-|src=|href=", page)
    assert "&lt;script&gt;" in page
    assert "<bdi>العمر</bdi> &" in page
    assert re.findall(r' id="(\w+)"', page)[:4] == ["verdict", "best", "importance", "rules"]
    assert re.search("The saved knn (model contains|and committee models contain)", page)
