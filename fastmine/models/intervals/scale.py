"""A few boosted trees that tell which rows err more than others with the same prediction."""

from typing import NamedTuple, Self

import numpy as np

from fastmine.data.folds import rows_together
from fastmine.data.schema import Encoded
from fastmine.models.boosting.ensemble import Ensemble
from fastmine.models.boosting.features import bin_numbers
from fastmine.models.boosting.objective import Objective
from fastmine.models.boosting.settings import TreeSettings
from fastmine.models.boosting.training import Fitted, Trainer
from fastmine.record import Record

_MIN_ROWS = 500
_MAX_SIZE = 6  # times the usual error, so that a wild one gets no leaf of its own
_POWER = 1.5  # of the sizes whose mean is learnt, since an interval is about the large ones
_MAX_LOG_SCALE = 5
_N_FOLDS = 3
_MAX_BINS, _SAMPLED_ROWS = 64, 1500
_RATE, _STEP = 0.35, 5
_SETTINGS = TreeSettings(
    max_leaves=8, max_depth=4, row_share=0.4, column_share=0.5, min_rows=10, l2=20, parent_l2=0
)


class Scale(NamedTuple):
    """Its trees read a row's columns and its prediction, and give the logarithm of a factor."""

    ensemble: Ensemble

    @classmethod
    def fit(
        cls,
        table: Encoded,
        predictions: np.ndarray,
        sizes: np.ndarray,
        weights: np.ndarray,
        max_trees: int,
    ) -> tuple[Self | None, np.ndarray]:
        """The mean of a model for each fold, and each row's factor by the one that left it out.

        The `sizes` are those of the errors, over what is usual for the prediction. Too few rows
        give no model.
        """
        n_rows = len(table)
        if n_rows < _MIN_ROWS or not sizes.any():
            return None, np.ones(n_rows)
        groups = rows_together(table, 1)
        folds = (np.arange(n_rows) if groups is None else groups) % _N_FOLDS
        if np.bincount(folds).max() > 0.8 * n_rows:
            return None, np.ones(n_rows)
        objective = Objective.of_numbers(sizes.clip(max=_MAX_SIZE) ** _POWER, "poisson", weights)
        rows = bin_numbers(np.column_stack([table.values, predictions]), _MAX_BINS, _SAMPLED_ROWS)
        weights = weights / weights.mean()
        trainer = Trainer(rows, objective, weights, np.zeros(len(rows.n_bins), np.int8), [], 1)
        boosters = [trainer.booster(0, _SETTINGS, folds != i, i) for i in range(_N_FOLDS)]
        places = folds * rows.by_column.shape[1] + np.arange(n_rows)
        parts: list[Fitted] = []
        least = np.inf
        for _ in range(0, max_trees, _STEP):
            grown = [Fitted.grown(booster, _STEP, _RATE) for booster, _ in boosters]
            found = np.concatenate([scores for _, scores in boosters]).take(places)
            if (loss := ((np.exp(found) - objective.y * found) * weights).sum()) > least:
                break
            parts, logs, least = parts + grown, found, loss
        trees, unit = Fitted.joined(parts).trees, 1 / _N_FOLDS / _POWER
        return cls(Ensemble.of(rows.features, trees, np.zeros(1), unit)), _factors(logs / _POWER)

    @classmethod
    def read(cls, record: Record, n_columns: int) -> Self:
        return cls(Ensemble.read(record, np.zeros(n_columns + 1, bool), 1))

    def factors(self, table: Encoded, predictions: np.ndarray, n_threads: int | None) -> np.ndarray:
        parts, start = [], 0
        for batch in table.batches(1):
            values = np.column_stack([batch.values, predictions[start : start + len(batch)]])
            parts.append(self.ensemble.outputs(values, n_threads)[0])
            start += len(batch)
        return _factors(np.concatenate(parts))


def _factors(logs: np.ndarray) -> np.ndarray:
    return np.exp(logs.clip(-_MAX_LOG_SCALE, _MAX_LOG_SCALE), dtype=np.float64)
