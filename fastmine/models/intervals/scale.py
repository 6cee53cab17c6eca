"""A few boosted trees that tell which rows err more than others with the same prediction."""

import numpy as np

from fastmine.data.preprocessing.cross_fitting import CrossFitting
from fastmine.data.schema import Encoded
from fastmine.models.boosting.ensemble import Ensemble
from fastmine.models.boosting.features import bin_rows
from fastmine.models.boosting.objective import Objective
from fastmine.models.boosting.settings import TreeSettings
from fastmine.models.boosting.training import Fitted, Trainer

_MIN_ROWS = 500
_MAX_SIZE = 6  # times the usual error: a wild one must not get a leaf of its own
_MAX_BINS = 32
_RATE, _STEP, _MAX_STEPS = 0.25, 8, 8
_MIN_GAIN = 0.003  # of the mean deviance, for each step
_SETTINGS = TreeSettings(
    max_leaves=8, max_depth=4, row_share=0.5, column_share=0.5, min_rows=10, l2=20, parent_l2=0
)


def fit_scale(
    table: Encoded, sizes: np.ndarray, weights: np.ndarray
) -> tuple[Ensemble | None, np.ndarray]:
    """A model of the logarithm of the errors' sizes, unless the columns tell nothing of those.

    It is the mean of two, each fitted to half of the rows. The second result is each row's scale by
    the one that did not learn from it.
    """
    n_rows, sizes = len(table), sizes.clip(max=_MAX_SIZE)
    if n_rows < _MIN_ROWS or not sizes.any():
        return None, np.ones(n_rows)
    half = CrossFitting.of(table, weights, None).folds % 2 == 0
    if not 0.1 < half.mean() < 0.9:
        return None, np.ones(n_rows)
    objective = Objective.of_numbers(sizes, "poisson", weights)
    rows = bin_rows(table, objective, weights, [], _MAX_BINS, 1)
    signs = np.zeros(len(rows.n_bins), np.int8)
    trainer = Trainer(rows, objective, weights / weights.mean(), signs, [], 1)
    pair = [trainer.booster(0, _SETTINGS, learnt, i) for i, learnt in enumerate([~half, half])]

    def loss(logs: np.ndarray) -> float:
        return float(np.average(np.exp(logs) - objective.y * logs, weights=weights))

    parts: list[Fitted] = []
    logs, least = np.zeros(n_rows), 1.0
    for _ in range(_MAX_STEPS):
        grown = [Fitted.grown(booster, _STEP, _RATE) for booster, _ in pair]
        found = np.where(half, *(scores[0, :n_rows] for _, scores in pair))
        if (own := loss(found)) > least - _MIN_GAIN:
            break
        parts, logs, least = parts + grown, found, own
    if not parts:
        return None, np.ones(n_rows)
    return Ensemble.of(rows.features, Fitted.joined(parts).trees, np.zeros(1), 0.5), np.exp(logs)
