"""A date that does not order the rows may still be their time. Forward folds along it tell."""

import shlex
import warnings
from typing import Any

import numpy as np

from fastmine.data.folds import Fold, as_generator, forward_folds
from fastmine.errors import DataWarning
from fastmine.evaluation.result import Evaluation
from fastmine.evaluation.study import Study, Trial

_MAX_DATES = 3
_MIN_ROWS, _MAX_ROWS = 60, 4000
_STARTS = np.array([0.4, 0.6, 0.8])  # of the tested blocks, as shares of the rows
_STANDARD_ERRORS = 3
_LEAST_DROP = 0.03  # of a score that ends at 1
_LEAST_RISE = 0.1  # of a loss, as a share of it


def check_unordered_dates(study: Study, model: Any, evaluation: Evaluation) -> str | None:
    """Warn if the model does clearly worse on later rows than in its evaluation. Returns that.

    It costs three small fits for each date, and three more only if those do badly.
    """
    table = study.data.table
    if not table or study.test or len(evaluation.fold_scores) < 2:
        return None
    for j in study.data.unordered_dates[:_MAX_DATES]:
        generator = as_generator(0)
        rows = np.flatnonzero(~np.isnan(table.values[:, j]))
        rows = np.sort(generator.permutation(rows)[:_MAX_ROWS])
        if len(rows) < _MIN_ROWS:
            continue
        dates, margin = table.values[rows, j], _margin(evaluation, len(rows) * (1 - _STARTS[0]))
        later = _forward_score(study, model, rows, dates)
        # These folds learn from fewer rows. The same folds on shuffled dates show what that costs.
        if later < evaluation.score - margin and later < (
            _forward_score(study, model, rows, generator.permutation(dates)) - margin
        ):
            name = table.schema.names[j]
            message = (
                f"column {name!r} may be the time of the rows: the {evaluation.title.lower()} is "
                f"{evaluation.spell(evaluation.score)} on shuffled folds, but "
                f"{evaluation.spell(later)} on rows later than those learnt from. If new rows "
                f"will be later ones, give --time {shlex.quote(name)} (time={name!r}), and "
                "otherwise --no-time (time=False)"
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
