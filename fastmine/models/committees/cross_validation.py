"""Weighs a committee's members by their answers on folds of its training rows."""

import warnings
from collections.abc import Iterator
from contextlib import contextmanager, nullcontext
from itertools import compress
from typing import Any

import numpy as np

from fastmine.data.folds import Fold, inner_folds
from fastmine.data.target import Target
from fastmine.data.wording import listed
from fastmine.errors import DataWarning
from fastmine.models.committees.members import MemberTask, Rows, fit_members
from fastmine.models.committees.pooling import (
    MIN_ROWS,
    Pool,
    can_be_predicted,
    enough_of,
    member_losses,
)
from fastmine.models.common.holdout import Answers
from fastmine.models.common.resampling import canonical_order, weights_of
from fastmine.models.common.sklearn_adapter import is_frozen

_N_FOLDS = 5
_ENOUGH_ROWS = 1500  # held out: further folds would hardly change the weights
# Once so many rows have been held out, a member with less than this weight leaves the race.
_RACING_ROWS, _RACING_WEIGHT = 600, 0.02
_SUSPECT = 0.5  # a frozen member's loss, as a share of the best other member's


def weigh_members(
    members: dict[str, Any],
    rows: Rows,
    target: Target,
    weights: np.ndarray | None,
    random_state: Any,
    n_threads: int | None,
    verbose: bool,
) -> tuple[Pool, Answers | None]:
    """The members' weights, and the answers that those give for the held-out rows.

    If no rows are held out, the weights are equal.
    """
    if len(members) == 1 or len(target) < MIN_ROWS:
        return Pool.even(len(members)), None
    order = canonical_order(rows.table, target.values) if rows.given is None else None
    if order is not None:
        rows, target, weights = rows.take(order), target.take(order), weights_of(weights, order)
    if not (folds := _folds(rows, target, random_state, n_threads)):
        return Pool.even(len(members)), None
    models, running = list(members.values()), np.arange(len(members))
    answers, tested = [], np.zeros(0, np.intp)
    for fold in folds:
        tasks = [MemberTask(models[i], fold=fold) for i in running]
        with _on_a_fold(rows):
            found = fit_members(tasks, rows, target, n_threads or -1, verbose, weights=weights)
        answers.append(dict(zip(running, found, strict=True)))
        tested = np.r_[tested, fold.test]
        outputs = [np.concatenate([own[i] for own in answers]) for i in running]
        evidence = outputs, target.take(tested), weights_of(weights, tested)
        if fold is folds[0]:
            _warn_of_frozen_members(members, *evidence)
        if fold is not folds[-1] and len(tested) >= _RACING_ROWS:
            stays = Pool.fit(*evidence, least=_RACING_WEIGHT).weights > 0
            if stays.sum() == 1:
                break
            running = running[stays]
    pool = Pool.fit(*evidence)
    pooled = pool.combine(compress(outputs, pool.weights))
    pool = pool._replace(weights=np.bincount(running, pool.weights, len(members)))
    return pool, Answers(tested if order is None else order[tested], pooled)


def _folds(rows: Rows, target: Target, random_state: Any, n_threads: int | None) -> list[Fold]:
    """As many as hold out enough rows. Of forward folds, those are the latest."""
    folds: list[Fold] = []
    for fold in reversed(inner_folds(rows.table, target.strata, _N_FOLDS, random_state, n_threads)):
        if len(test := fold.test[can_be_predicted(fold, target)]):
            folds.append(Fold(fold.train, enough_of(test, target)))
        if sum(len(each.test) for each in folds) >= _ENOUGH_ROWS:
            break
    return folds


@contextmanager
def _on_a_fold(rows: Rows) -> Iterator[None]:
    """A member that reads the table itself may warn of, or refuse, levels that its fold lacks."""
    quiet = warnings.catch_warnings(action="ignore", category=DataWarning)
    try:
        with nullcontext() if rows.given is None else quiet:
            yield
    except Exception as error:
        error.add_note('The members were being weighed on folds, which voting="soft" leaves out.')
        raise


def _warn_of_frozen_members(
    members: dict[str, Any], outputs: list[np.ndarray], target: Target, weights: np.ndarray | None
) -> None:
    """Nothing tells which rows a frozen member has seen, except that it knows them too well."""
    frozen = np.array([is_frozen(model) for model in members.values()])
    if frozen.all() or not frozen.any() or len(target) < MIN_ROWS:
        return
    losses = member_losses(np.stack(outputs), target, weights)
    if suspects := list(compress(members, frozen & (losses < _SUSPECT * losses[~frozen].min()))):
        warnings.warn(
            f"the frozen member {listed(suspects)} does far better on these rows than the members "
            "that had not seen them. If it learnt from them, its weight is too high: fit the "
            'committee to other rows, or give voting="soft"',
            DataWarning,
            stacklevel=4,
        )
