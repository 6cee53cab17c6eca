"""What a regressor knows of its own errors, and the intervals that follow from that."""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from fastmine.data.schema import Encoded, Schema
from fastmine.models.common.holdout import Answers
from fastmine.models.intervals.quantiles import N_STEPS, Quantiles, Windows
from fastmine.models.intervals.regressor import Effort
from fastmine.models.intervals.scale import Scale
from fastmine.record import Fields, Record, fields_of

_MIN_TIED, _MIN_TIED_SHARE = 10, 0.005  # rows at the least or greatest target, to make it a bound
_FAR = 1e100  # in units of the largest target
_LARGEST = float(np.finfo(np.float64).max)


@dataclass(frozen=True, eq=False)
class ErrorModel:
    """An interval reaches from the prediction by `unit` times a quantile times the row's scale."""

    quantiles: Quantiles
    scale: Scale | None
    unit: float  # which keeps sums of any targets finite
    low: float  # what no interval passes
    high: float

    @classmethod
    def fit(
        cls,
        table: Encoded,
        y: np.ndarray,
        weights: np.ndarray | None,
        answers: Answers,
        effort: Effort,
    ) -> Self:
        unit, (low, high) = float(abs(y).max()) or 1.0, _bounds(y)
        rows, predictions, factor = answers.thinned(effort.n_rows)
        order = np.argsort(predictions, kind="stable")
        rows, predictions = rows[order], predictions[order]
        weights = np.ones(len(rows)) if weights is None else weights[rows]
        predictions = _in_units(predictions.clip(low, high), unit)
        errors, windows = y[rows] / unit - predictions, Windows.of(predictions)
        usual = np.interp(predictions, windows.knots, windows.means(abs(errors), weights))
        sizes = abs(errors) / (usual + 1e-300)
        scale, scales = Scale.fit(table.take(rows), predictions, sizes, weights, effort.n_trees)
        quantiles = Quantiles.fit(windows, predictions, errors / scales, weights, factor)
        return cls(quantiles, scale, unit, low, high)

    @classmethod
    def of_spread(cls, y: np.ndarray) -> Self:
        """For a model that could not be tested, and so is taken to err as much as the mean."""
        unit = float(abs(y).max()) or 1.0
        return cls(Quantiles.student(y / unit), None, unit, *_bounds(y))

    def intervals(
        self, table: Encoded, predictions: np.ndarray, level: float, n_threads: int | None
    ) -> np.ndarray:
        predictions = predictions.clip(self.low, self.high)
        scaled = _in_units(predictions, self.unit)
        factors = self._factors(table, scaled, n_threads)[:, None]
        with np.errstate(over="ignore"):
            offsets = self.quantiles.at(scaled, level) * factors * [-self.unit, self.unit]
            return (predictions[:, None] + offsets).clip(self.low, self.high)

    def updated(
        self, table: Encoded, y: np.ndarray, weights: np.ndarray | None, answers: Answers
    ) -> Self:
        """With the answers for some of a stream's batch, which is about to be learnt."""
        low = self.low if y.min() >= self.low else 0.0 if y.min() >= 0 else -_LARGEST
        high = self.high if y.max() <= self.high else 0.0 if y.max() <= 0 else _LARGEST
        rows, predictions = answers.rows, _in_units(answers.predictions.clip(low, high), self.unit)
        errors = _in_units(y[rows], self.unit) - predictions
        errors /= self._factors(table.take(rows), predictions, 1)
        weights = np.ones(len(rows)) if weights is None else weights[rows]
        quantiles = self.quantiles.updated(predictions, errors, weights * len(y) / len(rows))
        return replace(self, quantiles=quantiles, low=low, high=high)

    def fields(self) -> Fields:
        scale = self.scale and self.scale.ensemble.fields()
        return self.quantiles._asdict() | fields_of(self, "unit low high") | {"scale": scale}

    @classmethod
    def read(cls, record: Record, schema: Schema) -> Self:
        knots = record.floats("knots", None)
        record.require(knots[1:] >= knots[:-1], "knots", "are not in order")
        reaches = record.floats("reaches", 2, len(knots), N_STEPS + 1, least=0)
        record.require(np.diff(reaches) >= 0, "reaches", "are not in order")
        scale = Scale.read(record.record("scale"), len(schema)) if record.has("scale") else None
        unit, low = record.number("unit", np.nextafter(0, 1)), record.number("low")
        return cls(Quantiles(knots, reaches), scale, unit, low, record.number("high", low))

    def _factors(
        self, table: Encoded, predictions: np.ndarray, n_threads: int | None
    ) -> np.ndarray:
        if self.scale is None:
            return np.ones(len(table))
        return self.scale.factors(table, predictions, n_threads)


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
