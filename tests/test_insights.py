"""What a study says beyond its scores: the yardstick, the drivers and whom to act on."""

import html
import json
import re
import shlex
import warnings
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from sklearn.metrics import f1_score, log_loss, precision_score, recall_score
from sklearn.svm import LinearSVC
from typer.testing import CliRunner

import fastmine as fm
from fastmine.cli import app
from fastmine.data.target import Amounts, Labels
from fastmine.evaluation.comparison import Comparison
from fastmine.project.insights.held_out import HeldOut, residuals, worst_groups
from fastmine.project.insights.targeting import targeting
from fastmine.project.plan import Settings
from fastmine.project.provenance import pose_with


def loans(n_rows=2500):
    """A rare class that no rule makes the commonest, with a copy and a shuffled copy of a cause."""
    rng = np.random.default_rng(0)
    X = pd.DataFrame({"rate": rng.uniform(5, 25, n_rows), "owner": rng.choice(["y", "n"], n_rows)})
    X["percent"], X["shuffled"] = X["rate"] * 100 + rng.random(n_rows), rng.permutation(X["rate"])
    chance = 1 / (1 + np.exp(6 - 0.2 * X["rate"] + 1.5 * (X["owner"] == "y")))
    return X.assign(state=np.where(rng.random(n_rows) < chance, "bad", "good"))


def steep_loans():
    """Few rows, on which models still beat the constant clearly."""
    rng = np.random.default_rng(0)
    X = pd.DataFrame({"rate": rng.uniform(5, 25, 900)})
    return X.assign(state=np.where(X["rate"] + rng.normal(size=900) > 23.7, "bad", "good"))


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    fm.Project.mine(loans(), out := tmp_path_factory.mktemp("loans"))
    return out


def test_a_rare_class_is_ranked_by_log_loss_and_beats_the_constant(folder):
    project = fm.Project(folder)
    evaluations = project.comparison.evaluations
    assert project.beats_constant
    assert project.best == min(evaluations, key=lambda name: evaluations[name].log_loss)
    assert project.comparison.cells()[0][1:5] == ["Log loss", "95% interval", "Accuracy", "AUC"]
    assert evaluations["linear"].plan == "5-fold cross-validation"
    assert project.best_readable in ("linear", "additive")
    assert project.comparison.winner[0] <= project.comparison.merit(project.best)


def test_the_drivers_and_the_threshold_are_in_the_report(folder):
    project, page = fm.Project(folder), (folder / "report.html").read_text()
    assert {"rate", "percent"} & set(project.drivers["important"])
    assert "shuffled" not in project.drivers["important"]
    assert list(map(set, project.drivers["copies"])) == [{"rate", "percent"}]
    rising = next(own for own in project.drivers["curves"] if "values" in own)["effects"]
    assert rising[-1] > rising[0]
    assert any(f"(with {name})" in str(project) for name in ("rate", "percent"))
    assert project.positive_name == "bad"
    assert 0.05 < project.threshold < 0.3
    assert f"--positive=bad --threshold {project.threshold}" in page
    assert all(sentence.replace("'", "&#39;") in page for sentence in project.conclusions)


def test_costs_rank_and_set_the_threshold_and_a_class_can_be_named():
    project = fm.Project.mine(loans(), costs={("bad", "good"): 9}, folds=3)
    assert project.comparison.cells()[0][1:3] == ["Cost per row", "95% interval"]
    assert project.threshold == pytest.approx(0.1, abs=0.04)
    assert project.checks["worst"]["title"] == "Cost per row"
    assert fm.Project.mine(loans(300), positive="good", folds=2).positive_name == "good"
    with pytest.raises(fm.DataError, match="positive names 'fine'"):
        fm.Project.mine(loans(300), positive="fine")


def test_a_number_is_shown_in_its_units_with_few_rules_worst_groups_and_time(tmp_path):
    rng = np.random.default_rng(0)
    X = pd.DataFrame({"area": rng.uniform(40, 200, 3000), "kind": rng.choice(list("abcd"), 3000)})
    X["age"], X["sold"] = rng.random(3000), np.datetime64("2020-01-01") + np.arange(3000) // 3
    noise = rng.normal(size=3000) * np.where(X["kind"] == "d", 40_000, 4000)
    project = fm.Project.mine(
        X.assign(price=1000 * X["area"] + 100_000 * X["age"] + noise),
        tmp_path,
        folds=3,
        time="sold",
    )
    page, checks = (tmp_path / "report.html").read_text(), project.checks
    assert project.comparison.cells()[0][1:5] == ["RMSE", "95% interval", "MAE", "R squared"]
    assert (-project.comparison.winner[0]) ** 0.5 == pytest.approx(noise.std(), rel=0.15)
    assert "e+0" not in project.verdict + str(project.comparison)
    assert all("kind = d" in group["conditions"] for group in checks["worst"]["groups"])
    assert checks["worst"]["groups"][0]["loss"] == pytest.approx(40_000, rel=0.25)
    assert checks["time"]["are_dates"]
    assert "RMSE over time" in page
    assert len(project.model("ssv").rules_) > 12 >= len(project.model(project.short_rules).rules_)
    with pytest.raises(fm.DataError, match="'price' is a number"):
        fm.Project.mine(X.assign(price=noise), positive=1, time=False)


def test_a_model_without_probabilities_comes_last_by_log_loss(wine):
    X, y = wine
    project = fm.Project.mine(X.assign(y=y), folds=2).add("svm", LinearSVC())
    assert project.comparison.ranking[-1] == "svm"
    assert np.isfinite(project.comparison.winner[0])
    assert "svm" in str(project)


def test_the_headline_is_free_of_the_winners_luck(wine):
    """Of twenty models that are all the same but for noise, the best one's own score flatters."""
    example, rng = fm.evaluate(fm.Baseline(), *wine), np.random.default_rng(0)
    own, picked = [], []
    for _ in range(200):
        scores = 0.8 + 0.05 * rng.normal(size=(20, 10))
        found = Comparison({str(i): replace(example, fold_scores=s) for i, s in enumerate(scores)})
        own.append(found.merit(found.ranking[0]))
        picked.append(found.winner[0])
    assert np.mean(own) > 0.825
    assert np.mean(picked) == pytest.approx(0.8, abs=0.006)


def test_folds_have_their_log_losses(wine):
    found = fm.evaluate(fm.Baseline(), *wine, cv=[(np.arange(0, 178, 2), np.arange(1, 178, 2))])
    assert found.fold_log_losses == pytest.approx(
        [log_loss(wine[1][1::2], found.probabilities[1::2])]
    )


@pytest.mark.parametrize("weighted", [False, True])
@pytest.mark.parametrize("costs", [None, np.array([[0, 1.0], [4, 0]])])
def test_targeting_against_scikit_learn(weighted, costs):
    rng = np.random.default_rng(0)
    chances = rng.beta(1, 5, 20_000).round(2)
    y, weights = (
        (rng.random(20_000) < chances).astype(int),
        rng.random(20_000) if weighted else None,
    )
    truth, both = Labels(np.array([0, 1]), y), np.c_[1 - chances, chances]
    found = targeting(HeldOut(np.arange(len(y)), truth, y, both, weights, costs), 1)
    own = found["threshold"]
    acted, options = chances >= own["recommended"], {"sample_weight": weights}
    assert own["recall"] == pytest.approx(recall_score(y, acted, **options))
    assert own["precision"] == pytest.approx(precision_score(y, acted, **options))
    if costs is None:
        assert own["figure"] == pytest.approx(f1_score(y, acted, **options))
    else:
        assert own["recommended"] == 0.2
        assert own["figure"] == pytest.approx(np.average(costs[y, 1 * acted], weights=weights))
    assert np.interp(own["share"], found["shares"], found["recall"]) == pytest.approx(
        own["recall"], abs=0.005
    )
    assert_allclose(found["calibration"]["stated"], found["calibration"]["observed"], atol=0.05)


def test_the_printed_commands_run_whatever_the_label(tmp_path, monkeypatch):
    label, table = '-it\'s\t\\ "bad"', steep_loans()
    table.replace({"bad": label}).to_csv(tmp_path / "new.csv", index=False)
    monkeypatch.chdir(tmp_path)
    project = fm.Project.mine("new.csv", ".", folds=2)
    assert project.positive_name == '-it\'s\\t\\ "bad"'
    assert shlex.split(project.advice.partition("--costs")[2]) == [f"{label}:good=10"]
    page = html.unescape((tmp_path / "report.html").read_text())
    commands = re.findall(r"fastmine (?:predict|rules) models[^\n<]*", page)
    assert len(commands) == 2
    for command in commands:
        assert CliRunner().invoke(app, shlex.split(command)[1:]).exit_code == 0
    scored = pd.read_csv("scored.csv")
    is_likely = scored[f"probability_{label}"] >= project.threshold
    assert is_likely.equals(scored["prediction"] != "good")


def test_a_failing_insight_costs_no_model_and_no_report(tmp_path, monkeypatch):
    for name in ("insights.checks", "insights.drivers", "project.histograms"):
        monkeypatch.setattr(f"fastmine.project.{name}", lambda *_: 1 / 0)
    with pytest.warns(fm.DataWarning, match="The study lacks .* ZeroDivisionError"):
        project = fm.Project.mine(steep_loans(), tmp_path, folds=2)
    assert not project.failures
    assert "lacks the importance of the columns" in (tmp_path / "report.html").read_text()


def test_any_rules_are_readable_and_a_named_log_loss_has_the_same_guess(tmp_path):
    X = pd.DataFrame(np.random.default_rng(0).random((400, 2)), columns=["a", "b"])
    table = X.assign(y=(X["a"] > 0.3) & (X["b"] > 0.3))
    project = fm.Project.mine(table, tmp_path, folds=2, scoring="neg_log_loss", max_rules=1)
    assert project.guess == "always stating the classes' shares"
    for name in ("linear", "additive"):
        del project.results["models"][name]
    (tmp_path / "results.json").write_text(json.dumps(project.results))
    assert project.add("tree", fm.SSVTreeClassifier()).best_readable == "tree"


def test_the_auc_keeps_its_capitals(wine):
    found = fm.compare({"linear": fm.Baseline()}, *wine, cv=2, scoring="roc_auc_ovr")
    assert found.yardstick.noun == "ROC AUC OVR"


def test_the_errors_of_a_number_are_weighted():
    errors, weights = np.repeat([1.0, 50.0], 200), np.repeat([1.9, 0.1], 200)
    found = residuals(HeldOut(np.arange(400), Amounts(errors), np.zeros(400), None, weights, None))
    assert found["within"].tolist() == [1, 1]


def test_calibration_is_as_unsure_as_the_weights_make_it():
    y, weights = np.arange(400) % 2, np.where(np.arange(400) < 10, 1, 1e-9)
    own = HeldOut(np.arange(400), Labels(np.arange(2), y), y, np.full((400, 2), 0.5), weights, None)
    assert targeting(own, 1)["calibration"]["low"] == pytest.approx([0.2366], abs=1e-3)


def test_the_worst_rows_are_weighted_and_one_odd_group_does_not_confirm_itself():
    rng = np.random.default_rng(0)
    table = pd.DataFrame({"x": rng.random(2000), "y": rng.integers(999, size=2000) / 8})
    is_odd = (table["x"] > 0.9).to_numpy()
    table["shop"], table["w"] = (table["x"] * 10).astype(int), np.where(is_odd, 2.25, 0.25)

    def worst(**roles):
        problem = pose_with(Settings.of(None, target="y", **roles), table, {})
        predicted = table["y"].to_numpy() + np.where(is_odd, 20, 0.125)
        own = HeldOut(np.arange(2000), problem.y, predicted, None, problem.data.weights, None)
        return worst_groups(problem, own, "rmse")["groups"]

    assert worst(weight="w")[0]["share"] == pytest.approx(0.5, abs=0.08)
    assert not worst(group="shop")


def test_a_lead_that_one_group_makes_uncertain_is_not_denied():
    rng, groups = np.random.default_rng(0), np.arange(120) // 10
    x = np.r_[rng.normal(size=11), 12][groups] + rng.normal(0, 0.1, 120)
    frame = pd.DataFrame({"x": x, "z": x + rng.normal(size=120), "state": groups})
    frame["y"] = 3 * x + rng.normal(0, 2, 120)
    with warnings.catch_warnings(action="ignore", category=fm.DataWarning):
        project = fm.Project.mine(frame, group="state", folds=4)
    assert not project.beats_constant
    assert project.verdict.startswith("The best model is")
    assert project.verdict.endswith("to rule out chance.")
