"""The folds of a study, checked and described."""

import warnings
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from fastmine.data.folds import Fold, encode_groups, find_copies, make_folds
from fastmine.data.schema import listed
from fastmine.errors import DataError, DataWarning
from fastmine.evaluation.study import Study
from fastmine.models.parameters import check_count, check_cv, is_count

_MAX_LEFT_OUT = 5000  # folds, whose indices take the square of that in memory
_MEANS_OVER_ROWS = ("accuracy", "neg_log_loss", "neg_mean_squared_error", "neg_mean_absolute_error")


class Splitting(NamedTuple):
    folds: list[Fold]
    description: str
    n_distinct: int | None = None  # rows, if identical ones were kept together


class Splitter:
    """Makes folds of a study's rows, or of some of them, always keeping groups together."""

    def __init__(self, study: Study, cv: Any, repeats: int, groups: Any) -> None:
        self.leaves_one_out = isinstance(cv, str) and cv == "loo"
        if not self.leaves_one_out:
            check_cv(cv)
        self.study, self.repeats = study, repeats
        self.cv = study.n_rows if self.leaves_one_out else cv
        check_count("repeats", repeats)
        if repeats > 1 and not is_count(cv):
            raise ValueError("repeats needs a number of folds: a splitter does its own repeating")
        if not is_count(self.cv) and not hasattr(cv, "split"):
            self.cv = list(cv)
        self.groups, self.together, self.n_distinct = None, "", None
        if groups is not None:
            self.groups = encode_groups(groups, study.n_rows)
            self.together = ", each group in one fold"
        elif is_count(self.cv) and (copies := self._find_copies()) is not None:
            self.groups, self.together = copies, ", identical rows in one fold"
            self.n_distinct = int(copies.max()) + 1
        n_parts = study.n_rows if self.groups is None else self.groups.max() + 1
        if is_count(self.cv) and min(self.cv, n_parts) > _MAX_LEFT_OUT:
            raise DataError(
                f"{min(self.cv, n_parts):,} folds are too many: the limit is {_MAX_LEFT_OUT:,}"
            )
        labels = study.labels
        self.strata = labels.codes if labels else np.zeros(study.n_rows, dtype=np.int32)

    def split(self, random_state: Any) -> Splitting:
        study = self.study
        folds = make_folds(
            self.cv,
            study.table.values if study.table else study.X,
            self.strata,
            groups=self.groups,
            repeats=self.repeats,
            random_state=random_state,
        )
        self._check(folds)
        if study.scoring not in _MEANS_OVER_ROWS and all(len(fold.test) == 1 for fold in folds):
            raise ValueError(
                f"folds of one row can be scored only by {', '.join(_MEANS_OVER_ROWS)}; the "
                "result has the balanced accuracy and all predictions too"
            )
        if not is_count(self.cv):
            self._check_given(folds)
            return Splitting(folds, f"{len(folds)} given folds{self.together}")
        if self.leaves_one_out:
            return Splitting(folds, f"leave-one-out{self.together}", self.n_distinct)
        n_folds, labels = len(folds) // self.repeats, study.labels
        rare = labels.classes[np.bincount(self.strata) < n_folds].tolist() if labels else []
        if rare and n_folds < study.n_rows:
            warnings.warn(
                f"{'each ' * (len(rare) > 1)}class {listed(rare)} has fewer rows than there are "
                f"folds ({n_folds}), so little can be learnt or said about it",
                DataWarning,
                stacklevel=3,
            )
        times = f"{self.repeats} x " if self.repeats > 1 else ""
        description = f"{times}{n_folds}-fold cross-validation{self.together}"
        return Splitting(folds, description, self.n_distinct)

    def split_within(self, rows: np.ndarray, random_state: Any) -> list[Fold]:
        """Folds of a fold's training rows: ten, where the user's own do not fit a part."""
        groups = (
            None if self.groups is None else np.unique(self.groups[rows], return_inverse=True)[1]
        )
        split = partial(
            make_folds,
            values=rows[:, None],
            strata=self.strata[rows],
            groups=groups,
            random_state=random_state,
        )
        try:
            folds = split(10 if self.leaves_one_out or isinstance(self.cv, list) else self.cv)
        except (ValueError, IndexError):
            folds = split(10)
        self._check(folds)
        return [Fold(rows[train], rows[test]) for train, test in folds]

    def _find_copies(self) -> np.ndarray | None:
        return find_copies(self.study.table.values) if self.study.table else None

    def _check_given(self, folds: list[Fold]) -> None:
        groups, overlap = self.groups, partial(np.isin, kind="table")
        for train, test in folds:
            if overlap(test, train).any():
                raise DataError("a fold tests on some of its own training rows")
            if groups is not None and overlap(groups[test], groups[train]).any():
                raise DataError("the splitter parts a group: give a number of folds, or GroupKFold")
        if groups is None and self._find_copies() is not None:
            warnings.warn(
                "many rows are copies of others, and given folds do not keep them together, so "
                "the estimate may be too good: give a number of folds",
                DataWarning,
                stacklevel=4,
            )

    def _check(self, folds: list[Fold]) -> None:
        if not folds:
            raise DataError(
                f"cross-validation needs two {'rows' if self.groups is None else 'groups'}"
            )
        if not all(len(fold.train) and len(fold.test) for fold in folds):
            raise DataError("a fold has no training rows or no test rows")
