"""Which models a project tries, and on which rows."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from fastmine.data.folds import Fold
from fastmine.evaluation.comparison import baselines_for
from fastmine.evaluation.splitting import Splitter, Splitting
from fastmine.evaluation.study import Study
from fastmine.models.baselines import Baseline, BaselineRegressor
from fastmine.models.committees import BootstrapCommittee, Committee
from fastmine.models.fsm import FSMClassifier
from fastmine.models.incnet import IncNetClassifier, IncNetRegressor
from fastmine.models.neighbors import WeightedKNNClassifier, WeightedKNNRegressor
from fastmine.models.tree import SSVTreeClassifier
from fastmine.project.problem import Problem

COMMITTEE = "committee"
MEMBERS = ("forest", "incnet", "fsm", "knn")
RULES = ("ssv", "rules")
# A table with more than twice so many rows or cells is large.
_SAMPLE_ROWS = 50_000
_SAMPLE_CELLS = 2_500_000
_MIN_SAMPLE_ROWS = 5000
_LARGE_FOLDS = 5


def catalogue(regression: bool) -> dict[str, Any]:
    """The models by the names that the command line and a project give them."""
    if regression:
        return {
            "linear": BaselineRegressor(),
            "knn": WeightedKNNRegressor(),
            "incnet": IncNetRegressor(),
        }
    return {
        "ssv": SSVTreeClassifier(),
        "rules": FSMClassifier(membership="rectangular"),
        "linear": Baseline(),
        "fsm": FSMClassifier(),
        "knn": WeightedKNNClassifier(),
        "incnet": IncNetClassifier(),
        "forest": BootstrapCommittee(),
        COMMITTEE: Committee(),
    }


@dataclass(frozen=True)
class Settings:
    """What the user decides about a study. `costs` has (true, predicted, cost) triples."""

    target: str | None = None
    task: str | None = None
    group: str | None = None
    keep: tuple[str, ...] = ()
    folds: int = 10
    seed: int = 0
    costs: tuple[tuple[Any, Any, float], ...] | None = None
    scoring: str | None = None
    max_rules: int | None = None

    @classmethod
    def of(
        cls, costs: Mapping[Any, float] | None, keep: str | Iterable[str] = (), **rest: Any
    ) -> "Settings":
        triples = None if costs is None else tuple((a, b, c) for (a, b), c in costs.items())
        return cls(costs=triples, keep=(keep,) if isinstance(keep, str) else tuple(keep), **rest)

    @property
    def cost_mapping(self) -> dict[tuple[Any, Any], float] | None:
        return None if self.costs is None else {(a, b): cost for a, b, cost in self.costs}

    def models(self, regression: bool) -> dict[str, Any]:
        models = catalogue(regression)
        models |= baselines_for(regression)
        if not regression:
            models["ssv"].set_params(max_rules=self.max_rules)
            models[COMMITTEE] = models.pop(COMMITTEE)
        for model in models.values():
            if "random_state" in model.get_params():
                model.set_params(random_state=self.seed)
        return models


class Plan(NamedTuple):
    """Every row is tested once. Of a large table, the folds learn from a sample only."""

    fold_of_row: np.ndarray
    sampled: np.ndarray  # a mask
    description: str
    n_distinct: int | None

    @classmethod
    def make(cls, problem: Problem, study: Study, settings: Settings) -> "Plan":
        n_rows, n_columns = problem.table.values.shape
        limit = int(np.clip(_SAMPLE_CELLS // n_columns, _MIN_SAMPLE_ROWS, _SAMPLE_ROWS))
        large = n_rows > 2 * limit
        n_folds = min(settings.folds, _LARGE_FOLDS) if large else settings.folds
        folds, description, n_distinct = Splitter(study, n_folds, 1, problem.groups).split(
            settings.seed
        )
        fold_of_row = np.empty(n_rows, np.min_scalar_type(len(folds)))
        for i, fold in enumerate(folds):
            fold_of_row[fold.test] = i
        sampled = problem.sample(limit, settings.seed) if large else np.ones(n_rows, dtype=bool)
        return cls(fold_of_row, sampled, description, n_distinct)

    @property
    def splitting(self) -> Splitting:
        tests = [self.fold_of_row == i for i in range(self.fold_of_row.max() + 1)]
        folds = [Fold(np.flatnonzero(self.sampled & ~test), np.flatnonzero(test)) for test in tests]
        return Splitting(folds, self.description, self.n_distinct)

    def final_rows(self, name: str) -> np.ndarray | None:
        """None for all. Neighbours would carry a large table along, and the rest be slow on it."""
        slow = name in ("knn", "rules", "linear")
        return np.flatnonzero(self.sampled) if slow and not self.sampled.all() else None

    @property
    def record(self) -> dict[str, Any]:
        return {"folds": self.description, "n_distinct": self.n_distinct, "note": self._note}

    @property
    def _note(self) -> str | None:
        if self.sampled.all():
            return None
        return (
            f"The table is large, so the plan is a cheaper one. All {len(self.sampled):,} rows are "
            f"tested, but the folds learn from a sample of {self.sampled.sum():,} that has every "
            "row of any rare class. The final knn, rules and linear models learn from that sample "
            "too. The others learn from all rows, and are likely to do better than estimated."
        )
