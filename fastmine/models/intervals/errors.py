"""What a regressor knows of its own errors, and the intervals that follow from that."""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from fastmine.data.schema import Encoded, Schema
from fastmine.models.boosting.ensemble import Ensemble
from fastmine.models.common.holdout import Answers
from fastmine.models.intervals.quantiles import N_STEPS, Quantiles, Windows
from fastmine.models.intervals.scale import fit_scale
from fastmine.record import Fields, Record, fields_of

_MAX_ROWS = 10_000
_MIN_TIED, _MIN_TIED_SHARE = 10, 0.005  # rows at the least or greatest target, to make it a bound
_MAX_LOG_SCALE = 5
_FAR = 1e100  # in units of the largest target
_LARGEST = float(np.finfo(np.float64).max)


@dataclass(frozen=True, eq=False)
class ErrorModel:
    """An interval reaches from the prediction by `unit` times a quantile times the row's scale."""

    quantiles: Quantiles
    scale: Ensemble | None  # gives its logarithm
    unit: float  # which keeps sums of any targets finite
    low: float  # what no interval passes
    high: float

    @classmethod
    def fit(
        cls, table: Encoded, y: np.ndarray, weights: np.ndarray | None, answers: Answers
    ) -> Self:
        """From the answers for two or more of the rows."""
        unit, (low, high) = float(abs(y).max()) or 1.0, _bounds(y)
        rows, predictions = answers.thinned(_MAX_ROWS)
        weights = np.ones(len(rows)) if weights is None else weights[rows]
        predictions = _in_units(predictions.clip(low, high), unit)
        errors, windows = y[rows] / unit - predictions, Windows.of(predictions)
        usual = np.interp(predictions, windows.knots, windows.means(abs(errors), weights))
        scale, scales = fit_scale(table.take(rows), abs(errors) / (usual + 1e-300), weights)
        quantiles = Quantiles.fit(windows, predictions, errors / scales, weights)
        return cls(quantiles, scale, unit, low, high)

    def intervals(
        self, table: Encoded, predictions: np.ndarray, level: float, n_threads: int | None
    ) -> np.ndarray:
        predictions = predictions.clip(self.low, self.high)
        reaches = self.quantiles.at(_in_units(predictions, self.unit), level)
        reaches *= self._scales(table, n_threads)[:, None]
        with np.errstate(over="ignore"):
            return (predictions[:, None] + reaches * [-self.unit, self.unit]).clip(
                self.low, self.high
            )

    def updated(
        self, table: Encoded, y: np.ndarray, weights: np.ndarray | None, predictions: np.ndarray
    ) -> Self:
        """With the errors on a stream's batch, which is about to be learnt."""
        low = self.low if y.min() >= self.low else 0.0 if y.min() >= 0 else -_LARGEST
        high = self.high if y.max() <= self.high else 0.0 if y.max() <= 0 else _LARGEST
        predictions = _in_units(predictions.clip(low, high), self.unit)
        errors = (_in_units(y, self.unit) - predictions) / self._scales(table, 1)
        weights = np.ones(len(y)) if weights is None else weights
        quantiles = self.quantiles.updated(predictions, errors, weights)
        return replace(self, quantiles=quantiles, low=low, high=high)

    def fields(self) -> Fields:
        scale = self.scale and self.scale.fields()
        return self.quantiles._asdict() | fields_of(self, "unit low high") | {"scale": scale}

    @classmethod
    def read(cls, record: Record, schema: Schema) -> Self:
        knots = record.floats("knots", None)
        record.require(knots[1:] > knots[:-1], "knots", "are not in order")
        reaches = record.floats("reaches", 2, len(knots), N_STEPS + 1, least=0)
        record.require(np.diff(reaches) >= 0, "reaches", "are not in order")
        scale = Ensemble.read(record.record("scale"), schema, 1) if record.has("scale") else None
        unit, low = record.number("unit", np.nextafter(0, 1)), record.number("low")
        return cls(Quantiles(knots, reaches), scale, unit, low, record.number("high", low))

    def _scales(self, table: Encoded, n_threads: int | None) -> np.ndarray:
        if self.scale is None:
            return np.ones(len(table))
        logs = self.scale.outputs(table.values, n_threads)[0]
        return np.exp(logs.clip(-_MAX_LOG_SCALE, _MAX_LOG_SCALE))


def _in_units(values: np.ndarray, unit: float) -> np.ndarray:
    with np.errstate(over="ignore"):
        return (values / unit).clip(-_FAR, _FAR)


def _bounds(y: np.ndarray) -> tuple[float, float]:
    """A target keeps its sign, and does not pass an extreme that many rows share."""

    def floor(values: np.ndarray) -> float:
        least = float(values.min())
        if np.count_nonzero(values == least) >= max(_MIN_TIED, _MIN_TIED_SHARE * len(values)):
            return least
        return 0.0 if least >= 0 else -_LARGEST

    return floor(y), 0 - floor(-y)
