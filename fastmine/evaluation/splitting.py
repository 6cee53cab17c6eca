"""The folds of a study, checked and described."""

import warnings
from functools import partial
from typing import Any, NamedTuple

import numpy as np
from sklearn.model_selection import PredefinedSplit

from fastmine.data.folds import Fold, as_generator, find_copies, forward_folds, make_folds
from fastmine.data.wording import count, listed
from fastmine.errors import DataError, DataWarning
from fastmine.evaluation.study import Study
from fastmine.models.common.parameters import check_count, check_cv, is_count

_MAX_LEFT_OUT = 5000  # folds, whose indices take the square of that in memory
_MEANS_OVER_ROWS = ("accuracy", "neg_log_loss", "neg_mean_squared_error", "neg_mean_absolute_error")
# Forward folds test none of the earliest rows: models of so few would say little of the final one.
_FIRST_TESTED = 0.3
_MIN_FORWARD_FOLDS = 4


class Splitting(NamedTuple):
    folds: list[Fold]
    description: str
    n_distinct: int | None = None  # rows, if identical ones were kept together
    forward: bool = False  # whether every fold tests on later rows than it learns from


class Splitter:
    """Makes folds of a study's rows, or of some of them, always honouring groups and times."""

    def __init__(self, study: Study, cv: Any, repeats: int) -> None:
        self.leaves_one_out = isinstance(cv, str) and cv == "loo"
        if not self.leaves_one_out:
            check_cv(cv)
        self.study, self.repeats, self.time = study, repeats, study.data.time
        self.cv = study.n_rows if self.leaves_one_out else cv
        check_count("repeats", repeats)
        if repeats > 1 and not is_count(cv):
            raise ValueError("repeats needs a number of folds: a splitter does its own repeating")
        if self.time and self.leaves_one_out:
            raise ValueError("leave-one-out learns from later rows: with time, give a number as cv")
        if isinstance(cv, PredefinedSplit) or not (is_count(self.cv) or hasattr(cv, "split")):
            self.cv = self._as_own_rows(cv)
        self.groups, self.together, self.n_distinct = study.data.groups, "", None
        if self.groups is not None:
            self.together = ", no group on both sides" if self.time else ", each group in one fold"
        elif is_count(self.cv) and not self.time and (copies := self._find_copies()) is not None:
            self.groups, self.together = copies, ", identical rows in one fold"
            self.n_distinct = int(copies.max()) + 1
        n_parts = study.n_rows if self.groups is None else self.groups.max() + 1
        if is_count(self.cv) and min(self.cv, n_parts) > _MAX_LEFT_OUT:
            raise DataError(
                f"{min(self.cv, n_parts):,} folds are too many: the limit is {_MAX_LEFT_OUT:,}"
            )
        self.strata = study.target.strata

    def split(self, random_state: Any) -> Splitting:
        study, data = self.study, self.study.data
        if self.time and is_count(self.cv):
            return self._split_forward(as_generator(random_state))
        folds = make_folds(
            self.cv,
            data.table.values if data.table else data.X,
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
            description = f"{len(folds)} given folds{self._in_time}{self.together}"
            return Splitting(folds, description, forward=bool(self.time))
        if self.leaves_one_out:
            return Splitting(folds, f"leave-one-out{self.together}", self.n_distinct)
        n_folds = len(folds) // self.repeats
        self._warn_of_rare_classes(n_folds)
        times = f"{self.repeats} x " if self.repeats > 1 else ""
        description = f"{times}{n_folds}-fold cross-validation{self.together}"
        return Splitting(folds, description, self.n_distinct)

    def split_within(self, rows: np.ndarray, random_state: Any) -> list[Fold]:
        """Folds of a fold's training rows: ten, where the user's own do not fit a part."""
        if self.time:
            n_folds = self.cv if is_count(self.cv) else 10
            # Rows that all have one time can only be shuffled.
            if folds := self._forward(rows, n_folds, as_generator(random_state)):
                return folds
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

    def _split_forward(self, generator: np.random.Generator) -> Splitting:
        """There is nothing to shuffle, so these folds are not repeated."""
        assert self.time
        folds = self._forward(np.arange(self.study.n_rows), self.cv, generator)
        if not folds:
            raise DataError(
                f"no rows are later by {self.time.title} than rows of another group: leave out "
                "the groups, or give --no-time (time=False)"
            )
        self._warn_of_rare_classes(len(folds))
        description = count(len(folds), "forward fold")
        if len(folds) < min(self.cv, _MIN_FORWARD_FOLDS):
            # The scores of so few periods could give neither an interval nor a test.
            parts = [self._parts(fold, self.cv // len(folds), generator) for fold in folds]
            if sum(map(len, parts)) > len(folds):
                folds = [part for own in parts for part in own]
                description += f" in {len(folds)} parts"
        return Splitting(folds, f"{description}{self._in_time}{self.together}", forward=True)

    def _forward(self, rows: np.ndarray, most: int, generator: np.random.Generator) -> list[Fold]:
        """As many folds as can each be scored: an area under a curve needs every class."""
        assert self.time
        times, groups = self.time.values[rows], None if self.groups is None else self.groups[rows]
        needs_classes, n_classes = "roc_auc" in self.study.scoring, self.strata.max() + 1
        for n_folds in range(most, 0, -1):
            starts = np.linspace(max(_FIRST_TESTED, 1 / (n_folds + 1)), 1, n_folds, endpoint=False)
            folds = [
                Fold(rows[a], rows[b]) for a, b in forward_folds(times, starts, groups, generator)
            ]
            if not needs_classes:
                break
            folds = [fold for fold in folds if np.ptp(self.strata[fold.train])] or folds
            if all(
                np.bincount(self.strata[fold.test], minlength=n_classes).all() for fold in folds
            ):
                break
        return folds

    def _parts(self, fold: Fold, n_parts: int, generator: np.random.Generator) -> list[Fold]:
        """The same training rows, with the test rows dealt into parts."""
        train, test = fold
        groups = None if self.groups is None else np.unique(self.groups[test], False, True)[1]
        parts = make_folds(n_parts, test, self.strata[test], groups=groups, random_state=generator)
        return [Fold(train, test[part.test]) for part in parts] or [fold]

    @property
    def _in_time(self) -> str:
        if not self.time:
            return ""
        n_untimed = int(np.isnan(self.time.values).sum()) * is_count(self.cv)
        untimed = f", leaving out {count(n_untimed, 'row')} without a time" * bool(n_untimed)
        time = self.time.title + ", whose raw values are learnt" * self.time.is_learnt
        return f", each on later rows than it learns from (time: {time}){untimed}"

    def _as_own_rows(self, cv: Any) -> list[Any]:
        """Listed folds name the user's rows, of which some may be set aside or repeated."""
        pairs, data = list(cv.split() if hasattr(cv, "split") else cv), self.study.data
        if data.source is None:
            return pairs
        given = np.arange(data.n_given)
        return [
            [np.flatnonzero(np.isin(data.source, given[own])) for own in pair] for pair in pairs
        ]

    def _warn_of_rare_classes(self, n_folds: int) -> None:
        sizes = self.study.target.class_sizes
        rare = [label for label, size in sizes.items() if size < n_folds]
        if rare and n_folds < self.study.n_rows:
            warnings.warn(
                f"{'each ' * (len(rare) > 1)}class {listed(rare)} has fewer rows than there are "
                f"folds ({n_folds}), so little can be learnt or said about it",
                DataWarning,
                stacklevel=5,
            )

    def _find_copies(self) -> np.ndarray | None:
        table = self.study.data.table
        return find_copies(table.values) if table else None

    def _check_given(self, folds: list[Fold]) -> None:
        groups, overlap = self.groups, partial(np.isin, kind="table")
        for train, test in folds:
            if overlap(test, train).any():
                raise DataError("a fold tests on some of its own training rows")
            if groups is not None and overlap(groups[test], groups[train]).any():
                raise DataError("the splitter parts a group: give a number of folds, or GroupKFold")
            if self.time and not self.time.values[train].max() < self.time.values[test].min():
                raise DataError(
                    f"a fold tests on rows that are not later by {self.time.title} than all that "
                    "it learns from: give a number of folds"
                )
        if groups is None and not self.time and self._find_copies() is not None:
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
