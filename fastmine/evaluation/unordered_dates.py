"""Checks with forward folds whether an ambiguous date or number is the time of the rows."""

import warnings
from shlex import quote
from typing import Any

import numpy as np

from fastmine.data.folds import Fold, as_generator, forward_folds
from fastmine.errors import DataWarning
from fastmine.evaluation.result import Evaluation
from fastmine.evaluation.study import Study, Trial
from fastmine.evaluation.yardstick import Yardstick

_MIN_ROWS, _MAX_ROWS = 60, 4000
_STARTS = np.array([0.4, 0.6, 0.8])  # of the tested blocks, as shares of the rows
_STANDARD_ERRORS = 3
_LEAST_DROP = 0.03  # of a score that ends at 1
_LEAST_RISE = 0.1  # of a loss, as a share of it


def check_unordered_dates(study: Study, model: Any, evaluation: Evaluation) -> str | None:
    """Warn if the model does clearly worse on later rows than in its evaluation. Returns that.

    It costs three small fits for each date, and three more only if those do badly.
    """
    if study.test or len(evaluation.fold_scores) < 2:
        return None
    for name, times, *_ in study.data.unordered_dates:
        generator = as_generator(0)
        rows = np.flatnonzero(~np.isnan(times))
        rows = np.sort(generator.permutation(rows)[:_MAX_ROWS])
        if len(rows) < _MIN_ROWS:
            continue
        dates, margin = times[rows], _margin(evaluation, len(rows) * (1 - _STARTS[0]))
        later = _forward_score(study, model, rows, dates)
        # These folds learn from fewer rows. The same folds on shuffled dates show what that costs.
        if later < evaluation.score - margin and later < (
            _forward_score(study, model, rows, generator.permutation(dates)) - margin
        ):
            subject, advice = "the index", "sort the rows by it"
            if name is not None:
                subject, advice = f"column {name!r}", f"give --time {quote(name)} (time={name!r})"
            is_squared = evaluation.scoring == "neg_mean_squared_error"
            stick = Yardstick("rmse" if is_squared else "score", evaluation)
            message = (
                f"{subject} may be the time of the rows: the {stick.noun} is "
                f"{stick.spell(evaluation.score)} on shuffled folds, but "
                f"{stick.spell(later)} on rows later than those learnt from. If new rows "
                f"will be later ones, {advice}, and otherwise give --no-time (time=False)"
            )
            warnings.warn(message, DataWarning, stacklevel=4)
            return message
    return None


def _margin(evaluation: Evaluation, n_rows: float) -> float:
    """The least difference between two scores on so many rows that is neither chance nor slight."""
    scores = evaluation.fold_scores
    variance = scores.var(ddof=1) * evaluation.fold_sizes.mean() / n_rows
    is_loss = evaluation.scoring.startswith("neg_") or evaluation.scoring == "score"
    least = _LEAST_RISE * abs(evaluation.score) if is_loss else _LEAST_DROP
    return max(_STANDARD_ERRORS * float(np.sqrt(2 * variance)), least)


def _forward_score(study: Study, model: Any, rows: np.ndarray, dates: np.ndarray) -> float:
    groups = None if study.data.groups is None else study.data.groups[rows]
    folds = forward_folds(dates, _STARTS, groups, as_generator(0))
    trials = [Trial(model, Fold(rows[train], rows[test]), brief=True) for train, test in folds]
    try:
        with warnings.catch_warnings(action="ignore"):
            scores = [study(trial).score for trial in trials]
    except ValueError:  # a model or a score that needs more rows or classes than these folds have
        return np.nan
    sizes = [study.weight_of(trial.fold.test) for trial in trials]
    return float(np.average(scores, weights=sizes)) if folds else np.nan
