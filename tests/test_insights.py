"""What a study says beyond its scores: the yardstick, the drivers and whom to act on."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from sklearn.metrics import f1_score, log_loss, precision_score, recall_score
from sklearn.svm import LinearSVC

import fastmine as fm
from fastmine.data.target import Labels
from fastmine.evaluation.comparison import Comparison
from fastmine.project.insights.held_out import HeldOut
from fastmine.project.insights.targeting import targeting


def loans(n_rows=2500):
    """A rare class that no rule makes the commonest, with a copy and a shuffled copy of a cause."""
    rng = np.random.default_rng(0)
    X = pd.DataFrame({"rate": rng.uniform(5, 25, n_rows), "owner": rng.choice(["y", "n"], n_rows)})
    X["percent"], X["shuffled"] = X["rate"] * 100 + rng.random(n_rows), rng.permutation(X["rate"])
    chance = 1 / (1 + np.exp(6 - 0.2 * X["rate"] + 1.5 * (X["owner"] == "y")))
    return X.assign(state=np.where(rng.random(n_rows) < chance, "bad", "good"))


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
        fm.Project.mine(X.assign(price=noise), positive=1)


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
