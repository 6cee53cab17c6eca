"""Which models a project tries, and on which rows."""

import hashlib
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from numbers import Integral
from typing import Any, NamedTuple

import numpy as np

from fastmine.data.folds import Fold
from fastmine.data.labels import cost_matrix, find_classes
from fastmine.data.target import Target
from fastmine.errors import DataError
from fastmine.evaluation.splitting import Splitter, Splitting
from fastmine.evaluation.study import Study
from fastmine.models import registry
from fastmine.models.common.parameters import is_count
from fastmine.models.registry import Role
from fastmine.models.tree.objective import class_of_interest
from fastmine.models.tree.training import Training
from fastmine.project.problem import Problem

# A table with more than twice so many rows or cells is large.
_SAMPLE_ROWS = 50_000
_SAMPLE_CELLS = 2_500_000
_MIN_SAMPLE_ROWS = 5000
_LARGE_FOLDS = 5
_FOLDS = {8000: 3, 1500: 5, 0: 10}  # by the least number of rows
_UNEVEN = 1.2  # classes are sampled at different rates if those differ by more than this factor


@dataclass(frozen=True)
class Settings:
    """What the user decides about a study. `costs` has (true, predicted, cost) triples."""

    target: str | None = None
    task: str | None = None
    group: str | None = None
    keep: tuple[str, ...] = ()
    folds: int | str | None = None  # None goes by the size; given folds have their checksum here
    seed: int = 0
    costs: tuple[tuple[Any, Any, float], ...] | None = None
    scoring: str | None = None
    max_rules: int | None = None
    time: str | bool | None = None
    weight: str | None = None
    missing: tuple[str, ...] = ()
    positive: Any = None

    @classmethod
    def of(
        cls, costs: Mapping[Any, float] | None, keep: Any = (), missing: Any = (), **rest: Any
    ) -> "Settings":
        triples = None if costs is None else tuple((a, b, c) for (a, b), c in costs.items())
        roles = rest.keys() & {"target", "group", "time", "weight"}
        rest |= {role: _as_name(rest[role], role) for role in roles}
        kept = tuple(_as_name(name, "column to keep") for name in as_tuple(keep))
        return cls(costs=triples, keep=kept, missing=as_tuple(missing), **rest)

    @property
    def cost_mapping(self) -> dict[tuple[Any, Any], float] | None:
        return None if self.costs is None else {(a, b): cost for a, b, cost in self.costs}

    def ranked_by(self, task: str) -> str:
        """The kind of yardstick that ranks a new study's models."""
        if self.scoring is not None:
            return "score"
        return "cost" if self.costs else "rmse" if task == "regression" else "log_loss"

    def interest(self, problem: Problem) -> int | None:
        """The index of the class of interest, or None for a numeric target."""
        y = problem.y
        if y.classes is None:
            if self.positive is not None:
                raise DataError(f"positive names a class, but {problem.target!r} is a number")
            return None
        if self.positive is not None:
            return find_classes([self.positive], y.classes, "positive")[0]
        costs = cost_matrix(self.cost_mapping, y.classes)
        rows = Training(problem.table, y.values, len(y.classes), problem.data.weights, costs, 1)
        return class_of_interest(rows)

    def models(self, task: str) -> dict[str, Any]:
        return registry.create(Role.STUDY, task, random_state=self.seed, max_rules=self.max_rules)


class Plan(NamedTuple):
    """The folds that every model is tested on. Of a large table, they learn from a sample only."""

    splitting: Splitting
    sampled: np.ndarray  # a mask

    @classmethod
    def make(cls, problem: Problem, study: Study, cv: Any, seed: int) -> "Plan":
        n_rows, n_columns = problem.table.values.shape
        limit = int(np.clip(_SAMPLE_CELLS // n_columns, _MIN_SAMPLE_ROWS, _SAMPLE_ROWS))
        large = n_rows > 2 * limit
        # Forward folds stay as many: only their number shows how much periods differ.
        if cv is None:
            cv = next(n for least, n in _FOLDS.items() if least <= n_rows * (not problem.data.time))
        elif large and is_count(cv) and not problem.data.time:
            cv = min(cv, _LARGE_FOLDS)
        splitting = Splitter(study, cv, 1).split(seed)
        sampled = problem.sample(limit, seed) if large else np.ones(n_rows, dtype=bool)
        # In the form that they are stored in, so that a model that is added later gets the same.
        draft = cls(splitting, sampled)
        return cls.restore(draft.arrays, draft.record)

    @classmethod
    def restore(cls, arrays: dict[str, np.ndarray], record: dict[str, Any]) -> "Plan":
        sampled = arrays["sampled"]
        if (fold_of_row := arrays.get("fold_of_row")) is not None:  # the first format
            masks: Any = (
                (fold_of_row != i, fold_of_row == i) for i in range(fold_of_row.max() + 1)
            )
        else:
            masks = (np.unpackbits(own, 1, len(sampled)).view(bool) for own in arrays["folds"])
        folds = [
            Fold(np.flatnonzero(train & sampled), np.flatnonzero(test)) for train, test in masks
        ]
        if not all(len(fold.train) for fold in folds):
            raise DataError("a fold has no training rows in the sample of this large table")
        forward = record.get("forward", False)
        return cls(Splitting(folds, record["folds"], record["n_distinct"], forward), sampled)

    @property
    def arrays(self) -> dict[str, np.ndarray]:
        """`folds` has a bit for each fold, side (training or test) and row."""
        folds = []
        for train, test in self.splitting.folds:
            masks = np.zeros((2, len(self.sampled)), dtype=bool)
            masks[0, train] = masks[1, test] = True
            folds.append(np.packbits(masks, 1))
        return {"folds": np.array(folds), "sampled": self.sampled}

    @property
    def checksum(self) -> str:
        return hashlib.sha256(self.arrays["folds"].tobytes()).hexdigest()

    def sample_weights(self, y: Target) -> np.ndarray | None:
        """By row: how many rows it stands for. None if the sample has the table's shares."""
        if self.sampled.all():
            return None
        sizes = np.bincount(strata := y.strata)
        factors = sizes / np.bincount(strata[self.sampled], minlength=len(sizes)).clip(1)
        return factors[strata] if factors.max() > _UNEVEN * factors.min() else None

    def final_rows(self, name: str) -> np.ndarray | None:
        """None for all. Neighbours would carry a large table along, and the rest be slow on it."""
        slow = name in registry.names(Role.SAMPLED)
        return np.flatnonzero(self.sampled) if slow and not self.sampled.all() else None

    @property
    def record(self) -> dict[str, Any]:
        _, description, n_distinct, forward = self.splitting
        return {
            "folds": description,
            "n_distinct": n_distinct,
            "forward": forward,
            "note": self._note,
        }

    @property
    def _note(self) -> str | None:
        if self.sampled.all():
            return None
        return (
            "The table is large, so the plan is a cheaper one. The folds learn from a sample of "
            f"{self.sampled.sum():,} of the {len(self.sampled):,} rows, but test rows outside it "
            "too. It has extra rows of any rare class, weighted so that the classes keep their "
            "shares. The final knn, rules, additive and linear models learn from that sample too. "
            "The others learn from all rows, and are likely to do better than estimated."
        )


def _as_name(label: Any, role: str) -> Any:
    """A frame's columns may have any labels, such as dates or tuples, and a project has text."""
    if label is None or (label is False and role == "time"):
        return label
    if isinstance(label, bool) or (not isinstance(label, tuple) and np.ndim(label)):
        raise DataError(f"the {role} must be a column's name; got a {type(label).__name__}")
    if isinstance(label, tuple):
        return str(tuple(each.item() if isinstance(each, np.generic) else each for each in label))
    return int(label) if isinstance(label, Integral) else str(label)


def as_tuple(given: Any) -> tuple[Any, ...]:
    """One name or value, or several."""
    if given is None:
        return ()
    return tuple(given) if isinstance(given, Iterable) and not isinstance(given, str) else (given,)
