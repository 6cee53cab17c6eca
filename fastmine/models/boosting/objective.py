"""The loss that boosting lowers, with the target on a scale that single precision can hold."""

from typing import NamedTuple

import numpy as np
from scipy.special import expit, softmax

from fastmine.data.preprocessing.scaling import learn_scaling
from fastmine.errors import DataError

_LEAST_SHARE = 1e-9  # of a class that has no rows
_WILD_DEVIATIONS = 30
_MAX_DEVIATIONS = 1e6  # under the absolute loss, a target further out acts no differently


class Objective(NamedTuple):
    """A row's scores start at `origins`. The model's output is `shift + unit * score`."""

    loss: str  # as the booster names it
    y: np.ndarray  # the index of each row's class, or its scaled number
    origins: np.ndarray  # by output
    shift: float = 0.0
    unit: float = 1.0

    @classmethod
    def of_classes(cls, y: np.ndarray, n_classes: int, weights: np.ndarray | None) -> "Objective":
        sizes = np.bincount(y, weights, n_classes)
        logs = np.log(np.maximum(sizes / sizes.sum(), _LEAST_SHARE))
        return cls("logistic", y, np.diff(logs)) if n_classes == 2 else cls("softmax", y, logs)

    @classmethod
    def of_numbers(cls, y: np.ndarray, loss: str, weights: np.ndarray | None) -> "Objective":
        shares = None if weights is None else weights / weights.sum()
        mean = float((y / len(y)).sum() if shares is None else (y * shares).sum())
        if loss == "poisson":
            if y.min() < 0:
                raise DataError.about_row(
                    "loss='poisson' takes no negative target, as at ", y.argmin()
                )
            if not mean > 0:
                raise DataError("loss='poisson' needs a target above 0 in some row")
            return cls(loss, (y / mean).astype(np.float32), np.zeros(1), float(np.log(mean)))
        centre, unit = mean, learn_scaling(y[:, None], "standard", 1).deviation.item()
        if loss == "absolute":
            centre = float(np.quantile(y, 0.5, weights=shares, method="inverted_cdf"))
            unit = float(np.median(abs(y[y != centre] - centre))) if unit else 0
        scaled = y / (unit or np.inf)
        scaled -= centre / (unit or np.inf)
        scaled.clip(-_MAX_DEVIATIONS, _MAX_DEVIATIONS, out=scaled)
        return cls(loss, scaled.astype(np.float32), np.zeros(1), centre, unit)

    @property
    def n_classes(self) -> int | None:
        return {"logistic": 2, "softmax": len(self.origins)}.get(self.loss)

    @property
    def offsets(self) -> np.ndarray:
        """The outputs of a model without trees."""
        return self.shift + self.unit * self.origins

    @property
    def step_limit(self) -> float:
        """Behind a logarithm, a Newton step from a tiny hessian would overshoot."""
        return {"poisson": 1.5, "logistic": 8.0, "softmax": 8.0}.get(self.loss, np.inf)

    def numbers(self, scores: np.ndarray) -> np.ndarray:
        """The predictions that a regressor's scores stand for."""
        outputs = self.shift + self.unit * scores.astype(np.float64)
        return np.exp(outputs) if self.loss == "poisson" else outputs

    def residuals(self, scores: np.ndarray, y: np.ndarray) -> np.ndarray:
        """By output and row, the target less its mean, for classes or the squared loss."""
        if self.loss == "softmax":
            return (y == np.arange(len(scores))[:, None]) - softmax(scores, axis=0)
        return y - (expit(scores) if self.loss == "logistic" else scores)

    def losses(self, scores: np.ndarray, y: np.ndarray) -> np.ndarray:
        """By row, from scores by output and row."""
        if self.loss == "softmax":
            scores = scores - scores.max(axis=0)
            return np.log(np.exp(scores).sum(axis=0)) - scores[y, np.arange(len(y))]
        if self.loss == "logistic":
            against = np.where(y, -scores[0], scores[0])
            return against.clip(0) + np.log1p(np.exp(-abs(against)))
        if self.loss == "poisson":
            return np.exp(scores[0].clip(max=20)) - y * scores[0] + y * np.log(y + 1e-30) - y
        if self.loss == "absolute":  # less a constant, so that wild targets do not drown the rest
            return abs(scores[0] - y.astype(np.float64)) - (abs(y) - _WILD_DEVIATIONS).clip(0)
        return (scores[0] - y) ** 2
