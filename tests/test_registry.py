"""A model that is defined in one place, here, works wherever fastmine's own do."""

from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pytest

import fastmine as fm
from fastmine.cli import main
from fastmine.data.labels import encode_labels, encode_targets
from fastmine.data.target import Amounts
from fastmine.models import registry
from fastmine.models.base import Classifier, Regressor, decide
from fastmine.rules.conditions import Interval
from fastmine.rules.rule import Rule
from fastmine.rules.ruleset import RuleSet
from fastmine.store import contains_rows

WINE = str(Path(__file__).parents[1] / "examples" / "wine.csv")


class NearestMean(Classifier):
    """Names the class whose mean in one column is nearest."""

    saved_as = "nearest_mean"

    def __init__(self, column=6, costs=None, categorical_features="auto", n_threads=None):
        self.column = column
        self.costs = costs
        self.categorical_features = categorical_features
        self.n_threads = n_threads

    def fit(self, X, y, sample_weight=None, groups=None):
        table, y, *_ = self._learn_rows(X, y, sample_weight, groups)
        codes = self._learn_labels(y, len(table)).codes
        self.means_ = np.bincount(codes, table.values[:, self.column]) / np.bincount(codes)
        return self

    def predict_proba(self, X):
        odds = np.exp(-((self._encode(X).values[:, [self.column]] - self.means_) ** 2))
        return odds / odds.sum(axis=1, keepdims=True)

    def predict(self, X):
        return self.classes_[decide(self.predict_proba(X), self.cost_matrix_)]

    def size(self):
        return len(self.means_), "means"

    def summary(self, *, all_rules=False, quick=False):
        return f"Nearest mean of {self.schema_.names[self.column]}"

    def evidence(self, X, predictions):
        return (([self.column], {}) for _ in predictions)

    def complexity_grid(self, n_rows):
        return {}, "column", [2, 6]

    def write_fields(self):
        return {"means": self.means_}

    def read_fields(self, record):
        self.means_ = record.floats("means", len(self.classes_))

    def __sklearn_is_fitted__(self):
        return hasattr(self, "means_")


class Step(Regressor):
    """Predicts one mean up to the median of a column, and another above it."""

    saved_as = "step"

    def __init__(self, categorical_features="auto", n_threads=None):
        self.categorical_features = categorical_features
        self.n_threads = n_threads

    def fit(self, X, y, sample_weight=None, groups=None):
        table, y, *_ = self._learn_rows(X, y, sample_weight, groups)
        self.threshold_ = float(np.median(table.values[:, 0]))
        sides = table.values[:, 0] > self.threshold_
        self.means_ = np.bincount(sides, encode_targets(y, len(table))) / np.bincount(sides)
        return self

    def predict(self, X):
        return np.where(self._encode(X).values[:, 0] > self.threshold_, *self.means_[::-1])

    def size(self):
        return 2, "leaves"

    def write_fields(self):
        return {"numbers": np.r_[self.threshold_, self.means_]}

    def read_fields(self, record):
        self.threshold_, *self.means_ = record.floats("numbers", 3)

    def __sklearn_is_fitted__(self):
        return hasattr(self, "means_")


class StepWithRules(Step):
    @property
    def rules_(self):
        low = Interval(self.schema_.names[0], high=self.threshold_)
        return RuleSet([Rule((low,), self.means_[0], 1), Rule((), self.means_[1], 1)])

    @property
    def partition_(self):
        return SimpleNamespace(rules=self.rules_)


@pytest.fixture
def registered(monkeypatch):
    monkeypatch.setattr(registry, "ENTRIES", list(registry.ENTRIES))
    roles = registry.Role.USUAL | registry.Role.MEMBER
    registry.register(registry.Entry("toy", NearestMean, roles=roles))


def test_it_is_in_a_study_its_report_and_its_committee(registered, tmp_path):
    project = fm.Project.mine(WINE, tmp_path, folds=3)
    assert project.comparison.evaluations["toy"].score > 0.7
    assert "Nearest mean of flavanoids" in (tmp_path / "report.html").read_text("utf-8")
    assert "toy" in fm.Project(tmp_path).model("committee").weights_


def test_it_is_saved_explained_and_varied(registered, wine, tmp_path):
    X, y = wine
    fm.save(model := NearestMean().fit(X, y), tmp_path / "toy")
    loaded = fm.load(tmp_path / "toy")
    assert loaded.predict(X).tolist() == model.predict(X).tolist()
    assert not contains_rows(loaded)
    assert fm.explain(loaded, X, 0).values == {"flavanoids": X.flavanoids[0]}
    assert np.diff(fm.complexity_curve(model, X, y, cv=3).test_error) < 0


def test_it_is_on_the_command_line(registered, tmp_path, capsys):
    saved, scored = str(tmp_path / "toy"), str(tmp_path / "scored.csv")
    assert main(["train", WINE, "--model", "toy", "--set", "column=12", "--out", saved]) == 0
    assert "toy: 3 means" in (printed := capsys.readouterr().out)
    assert "Nearest mean of proline" in printed
    assert main(["train", WINE, "--model", "toy", "--out", saved, "--force"]) == 0
    assert main(["predict", saved, WINE, "--out", scored]) == 0
    assert fm.read_table(scored).prediction[0] == 1


@pytest.mark.parametrize(
    ("regressor", "role"), [(Step, "MEMBER"), (Step, "RULES"), (StepWithRules, "RULES")]
)
def test_a_regressor_can_have_any_role(regressor, role, monkeypatch, tmp_path, capsys):
    entries = [each for each in registry.ENTRIES if each.name != "incnet"]
    monkeypatch.setattr(registry, "ENTRIES", entries)
    roles = registry.Role.USUAL | registry.Role[role]
    registry.register(registry.Entry("step", regressor=regressor, roles=roles))
    assert main(["mine", WINE, "--target", "proline", "--folds", "3", "--out", str(tmp_path)]) == 0
    project, report = fm.Project(tmp_path), (tmp_path / "report.html").read_text("utf-8")
    assert not project.failures
    assert project.comparison.evaluations["step"].r2 > 0.2
    has_rules = regressor is StepWithRules
    assert ("rules" in project.results["models"]["step"]) == has_rules
    assert ("(step): 2 rules" in capsys.readouterr().out) == has_rules
    assert "<th>Right</th>" not in report


def test_another_kind_of_committee_needs_only_its_row(monkeypatch, tmp_path):
    entries = [
        each._replace(regressor=Step) if each.name == registry.COMMITTEE else each
        for each in registry.ENTRIES
    ]
    monkeypatch.setattr(registry, "ENTRIES", entries)
    project = fm.Project.mine(WINE, tmp_path, target="proline", folds=3)
    assert not project.failures
    assert isinstance(fm.Project(tmp_path).model("committee"), Step)


@pytest.mark.parametrize("task", ["classification", "regression"])
def test_every_fit_takes_either_kind_of_target(task, wine):
    X, y = wine
    targets = encode_labels(y, len(y)), Amounts(encode_targets(y, len(y)))
    for model in registry.create(registry.Role.STUDY, task).values():
        expected = model.fit(X, y).predict(X).tolist()
        assert all(model.fit(X, each).predict(X).tolist() == expected for each in targets)


def test_unregistered_it_is_unknown(wine, tmp_path, capsys):
    assert main(["train", WINE, "--model", "toy", "--out", str(tmp_path / "toy")]) == 2
    assert "'toy' is not one of 'ssv'" in capsys.readouterr().err
    with pytest.raises(fm.DataError, match="only fastmine's own models"):
        fm.save(NearestMean().fit(*wine), tmp_path / "toy")


def test_a_name_is_taken_once(registered):
    with pytest.raises(ValueError, match="'toy' is registered already"):
        registry.register(registry.Entry("toy", NearestMean))
