"""Fast data mining of labelled tables: readable rules, accurate models and honest estimates."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from fastmine.config import show_config
    from fastmine.data.description import Description, describe
    from fastmine.data.files.reading import read_table
    from fastmine.errors import DataError, DataWarning
    from fastmine.evaluation.comparison import Comparison, compare
    from fastmine.evaluation.contributions import contributions
    from fastmine.evaluation.curves import complexity_curve
    from fastmine.evaluation.estimate import evaluate
    from fastmine.evaluation.importance import importance
    from fastmine.evaluation.result import Evaluation
    from fastmine.evaluation.tuning import Tuning, tune
    from fastmine.models.additive import AdditiveClassifier, AdditiveRegressor
    from fastmine.models.baselines import Baseline, BaselineRegressor
    from fastmine.models.boosting import BoostedTreesClassifier, BoostedTreesRegressor
    from fastmine.models.committees import (
        BootstrapCommittee,
        BootstrapCommitteeRegressor,
        Committee,
        CommitteeRegressor,
        KClassifier,
    )
    from fastmine.models.common.sql import to_sql
    from fastmine.models.fsm import FSMClassifier
    from fastmine.models.incnet import IncNetClassifier, IncNetRegressor
    from fastmine.models.mds import MDS, stress
    from fastmine.models.neighbors import WeightedKNNClassifier, WeightedKNNRegressor
    from fastmine.models.scaler import Scaler
    from fastmine.models.tree import SSVTreeClassifier, SSVTreeRegressor
    from fastmine.project.explanation import Explanation, explain
    from fastmine.project.project import Project
    from fastmine.rules.fuzzy import FuzzyRuleSet
    from fastmine.rules.rule import Rule
    from fastmine.rules.ruleset import RuleSet
    from fastmine.store import load, save

__all__ = [
    "MDS",
    "AdditiveClassifier",
    "AdditiveRegressor",
    "Baseline",
    "BaselineRegressor",
    "BoostedTreesClassifier",
    "BoostedTreesRegressor",
    "BootstrapCommittee",
    "BootstrapCommitteeRegressor",
    "Committee",
    "CommitteeRegressor",
    "Comparison",
    "DataError",
    "DataWarning",
    "Description",
    "Evaluation",
    "Explanation",
    "FSMClassifier",
    "FuzzyRuleSet",
    "IncNetClassifier",
    "IncNetRegressor",
    "KClassifier",
    "Project",
    "Rule",
    "RuleSet",
    "SSVTreeClassifier",
    "SSVTreeRegressor",
    "Scaler",
    "Tuning",
    "WeightedKNNClassifier",
    "WeightedKNNRegressor",
    "compare",
    "complexity_curve",
    "contributions",
    "describe",
    "evaluate",
    "explain",
    "importance",
    "load",
    "read_table",
    "save",
    "show_config",
    "stress",
    "to_sql",
    "tune",
]

# Each name is imported on first use, so that `fastmine --help` does not wait for scikit-learn.
_HOMES = {
    "AdditiveClassifier": "models.additive",
    "AdditiveRegressor": "models.additive",
    "BoostedTreesClassifier": "models.boosting",
    "BoostedTreesRegressor": "models.boosting",
    "BootstrapCommittee": "models.committees",
    "BootstrapCommitteeRegressor": "models.committees",
    "Committee": "models.committees",
    "CommitteeRegressor": "models.committees",
    "KClassifier": "models.committees",
    "Baseline": "models.baselines",
    "BaselineRegressor": "models.baselines",
    "compare": "evaluation.comparison",
    "Comparison": "evaluation.comparison",
    "tune": "evaluation.tuning",
    "Tuning": "evaluation.tuning",
    "complexity_curve": "evaluation.curves",
    "contributions": "evaluation.contributions",
    "importance": "evaluation.importance",
    "Project": "project.project",
    "explain": "project.explanation",
    "Explanation": "project.explanation",
    "save": "store",
    "load": "store",
    "DataError": "errors",
    "DataWarning": "errors",
    "describe": "data.description",
    "Description": "data.description",
    "Evaluation": "evaluation.result",
    "FSMClassifier": "models.fsm",
    "FuzzyRuleSet": "rules.fuzzy",
    "IncNetClassifier": "models.incnet",
    "IncNetRegressor": "models.incnet",
    "MDS": "models.mds",
    "Rule": "rules.rule",
    "RuleSet": "rules.ruleset",
    "to_sql": "models.common.sql",
    "Scaler": "models.scaler",
    "SSVTreeClassifier": "models.tree",
    "SSVTreeRegressor": "models.tree",
    "WeightedKNNClassifier": "models.neighbors",
    "WeightedKNNRegressor": "models.neighbors",
    "evaluate": "evaluation.estimate",
    "read_table": "data.files.reading",
    "show_config": "config",
    "stress": "models.mds",
}


def __getattr__(name: str) -> Any:
    if name == "__version__":
        return import_module("importlib.metadata").version(__name__)
    if name == "plot":
        return import_module(f"{__name__}.plot")
    if name not in _HOMES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    globals()[name] = getattr(import_module(f"{__name__}.{_HOMES[name]}"), name)
    return globals()[name]


def __dir__() -> list[str]:
    return __all__
