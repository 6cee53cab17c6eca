"""Measures how much a model's answers for a batch depend on the columns that have odd values.

Those values are swapped for ones from the training range, and the model is asked again. That works
for every kind of model, and also shows the harm that a column does only far outside its range.
"""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from fastmine.data.profile import Profile
from fastmine.data.schema import Encoded

_FEW_ROWS, _MANY_ROWS = 16, 128  # tried for a column with some odd values, and with mostly such
_MIN_ROWS = 20  # fewer do not show how answers vary
_BEYOND = 0.5  # the weight of a move outside the range, which even a useless column brings about


class Sensitivity:
    """`odd` has, by column, a mask of the rows whose values are unlike the training data's."""

    def __init__(
        self, model: Any, profile: Profile, values: np.ndarray, odd: Mapping[int, np.ndarray]
    ) -> None:
        self._model, self._values, self._odd = model, values, odd
        self._columns, self._masks = np.array(list(odd)), np.array(list(odd.values()))
        self._low, self._high, self._rng = profile.low, profile.high, np.random.default_rng(0)
        self._n_levels = np.zeros(values.shape[1], np.intp)
        for j, levels in model.schema_.levels.items():
            self._n_levels[j] = len(levels)

    def of(self, sets: Sequence[Sequence[int]]) -> np.ndarray:
        """For each set of columns, how far it moves the answers.

        The unit is the usual distance between the answers for two rows.
        """
        samples = [self._reference(), *map(self._variants, sets)]
        ends = np.cumsum([len(each) for each in samples])
        usual, *tried = np.split(self._answers(np.concatenate(samples)), ends[:-1])
        unit = _distances(usual[1:], usual[:-1]).mean()
        return np.array([_move(*np.split(each, 4)) for each in tried]) / max(unit, 1e-12)

    def _reference(self) -> np.ndarray:
        sample = self._without_anomalies(self._rng.integers(len(self._values), size=2 * _MANY_ROWS))
        if len(self._values) < _MIN_ROWS:
            known = np.flatnonzero(~np.isnan(self._low))
            sample[:, known] = self._within_range(
                known, self._rng.random((len(sample), len(known)))
            )
        return sample

    def _variants(self, columns: Sequence[int]) -> np.ndarray:
        """Four copies of some rows: as given, anywhere in the range, near its low and high ends."""
        rng, odd = self._rng, np.any([self._odd[j] for j in columns], axis=0)
        rows = np.flatnonzero(odd)
        if 2 * len(rows) > len(odd):
            rows = rng.choice(rows, _MANY_ROWS)
        elif len(rows) > _FEW_ROWS:
            rows = rng.choice(rows, _FEW_ROWS)
        # Other rows are tried too, so that a column counts even where it decides no odd row.
        rows = np.append(rows, rng.integers(len(odd), size=_FEW_ROWS))
        sample = np.tile(self._without_anomalies(rows), (4, 1))
        for j in columns:
            places = rng.random(len(rows))
            swaps = self._within_range(j, np.concatenate([places, places**4, 1 - places**4]))
            sample[:, j] = np.append(self._values[rows, j], swaps)
        return sample

    def _without_anomalies(self, rows: np.ndarray) -> np.ndarray:
        """The rows without odd values, since one such column could hide the effect of another."""
        sample = self._values[rows]
        which, at = np.nonzero(self._masks[:, rows])
        columns = self._columns[which]
        sample[at, columns] = self._within_range(columns, self._rng.random(len(at)))
        return sample

    def _within_range(self, columns: Any, places: np.ndarray) -> np.ndarray:
        """The values at those places, from 0 to 1, of the columns' training ranges or levels."""
        numbers = self._low[columns] * (1 - places) + self._high[columns] * places
        n_levels = self._n_levels[columns]
        return np.where(n_levels, np.minimum(np.floor(places * n_levels), n_levels - 1), numbers)

    def _answers(self, values: np.ndarray) -> np.ndarray:
        table = Encoded(self._model.schema_, values, np.isnan(values).any(axis=0))
        predict = getattr(self._model, "predict_proba", self._model.predict)
        return predict(table).reshape(len(values), -1)


def _move(given: np.ndarray, anywhere: np.ndarray, low: np.ndarray, high: np.ndarray) -> float:
    """From the answers for the copies of a trial."""
    within = np.maximum(_distances(low, high), _distances(low, anywhere))
    beyond = np.min([_distances(given, each) for each in (anywhere, low, high)], axis=0)
    by_row = np.maximum(within, _BEYOND * beyond)
    return max(by_row[:-_FEW_ROWS].mean(), by_row.mean())


def _distances(a: np.ndarray, b: np.ndarray) -> np.ndarray:
    with np.errstate(over="ignore", invalid="ignore"):
        return np.fmin(abs(a - b).sum(axis=1), 1e100)  # also for NaN
