"""Quantiles of the error as a function of the prediction, calibrated for every level at once."""

from typing import NamedTuple, Self

import numpy as np
from scipy.special import expit, logit, stdtrit

from fastmine.models.common.resampling import effective_weights

# A level's position is the logit of its upper quantile, in steps. That of 90% is a whole number.
_STEP, N_STEPS = np.log(19) / 12, 32
_STEPS = np.arange(N_STEPS + 1.0)
_LOGITS = _STEP * np.arange(-N_STEPS, N_STEPS + 1)
_MAX_KNOTS = 16
_KNOT_ROWS = 20  # n knots need n squared times as many rows
_PRIOR_ROWS = 300  # a window of so many rests half on the shape that all windows share
_MIN_BEYOND = 5  # rows outside an interval, for its level to be calibrated
_MEMORY = 2000  # rows: how far back a stream looks


class Windows(NamedTuple):
    """Overlapping ranges of the rows in the order of their predictions."""

    knots: np.ndarray  # by window: its mean prediction
    rows: list[slice]

    @classmethod
    def of(cls, ordered: np.ndarray) -> Self:
        n = int(np.clip((len(ordered) / _KNOT_ROWS) ** 0.5, 1, _MAX_KNOTS))
        edges = (len(ordered) * _edges(n)).round().astype(int)
        # Equal predictions stay together, so windows may coincide.
        starts = ordered.searchsorted(ordered[edges[:-2]])
        stops = ordered.searchsorted(ordered[edges[2:] - 1], side="right")
        means = [ordered[start:stop].mean() for start, stop in zip(starts, stops, strict=True)]
        knots, kept = np.unique(means, return_index=True)
        return cls(knots, [slice(starts[i], stops[i]) for i in kept])

    def means(self, values: np.ndarray, weights: np.ndarray) -> np.ndarray:
        return np.array(
            [(values[rows] * weights[rows]).sum() / weights[rows].sum() for rows in self.rows]
        )


class Quantiles(NamedTuple):
    """How far an interval reaches below and above the prediction, linear between the knots."""

    knots: np.ndarray  # ascending predictions
    reaches: np.ndarray  # by side, knot and step; from 0, and never falling

    @classmethod
    def fit(
        cls,
        windows: Windows,
        predictions: np.ndarray,
        errors: np.ndarray,
        weights: np.ndarray,
        factor: float,
    ) -> Self:
        """An error is the target less the prediction. New rows' errors are `factor` times these."""
        sizes = windows.means(abs(errors), weights)
        usual = np.interp(predictions, windows.knots, sizes)
        shared = _quantiles(errors / np.where(usual > 0, usual, 1), weights)
        table = []
        for rows, size in zip(windows.rows, sizes, strict=True):
            prior = 1 / (1 + (effective_weights(weights[rows]).sum() / _PRIOR_ROWS) ** 2)
            table.append(
                prior * size * shared + (1 - prior) * _quantiles(errors[rows], weights[rows])
            )
        own = cls(windows.knots, _folded(np.array(table)))
        return own._calibrated(own._positions(predictions, errors), weights, factor)

    @classmethod
    def student(cls, values: np.ndarray) -> Self:
        """Those of one more value about the mean of a normal sample."""
        spread = values.std(ddof=1) * np.sqrt(1 + 1 / len(values))
        reaches = spread * abs(stdtrit(len(values) - 1, expit(_STEP * _STEPS)))
        return cls(np.zeros(1), np.tile(reaches, (2, 1, 1)))

    def at(self, predictions: np.ndarray, level: float) -> np.ndarray:
        """By row and side."""
        position = (np.log1p(level) - np.log1p(-level)) / _STEP
        sides = _read(self.reaches, np.array([position]))[..., 0]
        return np.column_stack([np.interp(predictions, self.knots, side) for side in sides])

    def updated(self, predictions: np.ndarray, errors: np.ndarray, weights: np.ndarray) -> Self:
        """After a stream's newest errors. The knots move too, to keep their shares of the rows."""
        grid, indices = logit(_edges(len(self.knots))[1:-1]), np.arange(len(self.knots))
        (knots,) = _mixed(grid, self.knots[None], predictions, weights[None])
        knots = np.maximum.accumulate(knots)
        nearness = np.maximum(1 - abs(np.interp(predictions, knots, indices) - indices[:, None]), 0)
        table = np.hstack([-self.reaches[0, :, :0:-1], self.reaches[1]])
        return type(self)(knots, _folded(_mixed(_LOGITS, table, errors, weights * nearness)))

    def _positions(self, predictions: np.ndarray, errors: np.ndarray) -> np.ndarray:
        """By row, the position of the least level that covers it, found by bisection."""
        n_knots, sizes = len(self.knots), abs(errors)
        places = np.interp(predictions, self.knots, np.arange(n_knots))
        left = places.astype(np.intp)
        first = ((errors > 0) * n_knots + left) * len(_STEPS)
        shares, following = places - left, (left < n_knots - 1) * len(_STEPS)

        def reach(steps: np.ndarray) -> np.ndarray:
            own = self.reaches.take(first + steps)
            return own + shares * (self.reaches.take(first + steps + following) - own)

        steps = np.zeros(len(errors), np.intp)
        for bit in reversed(range(N_STEPS.bit_length() - 1)):
            steps += (reach(steps + 2**bit) < sizes) * 2**bit
        inner, outer = reach(steps), reach(steps + 1)
        return steps + (sizes - inner) / np.maximum(outer - inner, 1e-3 * sizes + 1e-300)

    def _calibrated(self, positions: np.ndarray, weights: np.ndarray, factor: float) -> Self:
        """Read each level at the conformal quantile of the rows' positions.

        The factor acts on the level, since a tied target could fall out of a scaled interval.
        """
        ordered, ranks, n_rows = _ranked(positions, weights)
        misses = 2 * expit(-_STEP * factor * _STEPS)
        known = misses[: max(np.count_nonzero(misses * n_rows >= _MIN_BEYOND), 1)]
        # The knots were fitted to these very rows, which leaves about one more inside for each.
        found = np.interp(1 - known * (1 - len(self.knots) / n_rows), ranks, ordered)
        found[0] = 0
        found = np.r_[found, found[-1] + _STEPS[1 : len(misses) - len(known) + 1]]
        return self._replace(reaches=np.maximum.accumulate(_read(self.reaches, found), axis=2))


def _ranked(values: np.ndarray, weights: np.ndarray) -> tuple[np.ndarray, np.ndarray, float]:
    """The sorted values, the chance that a new one is below each, and the effective count."""
    if (weights == weights[0]).all():
        return np.sort(values), np.arange(1, len(values) + 1) / (len(values) + 1), len(values)
    order = np.argsort(values)
    counts = effective_weights(weights[order])
    ends = counts.cumsum()
    return values[order], (ends - counts / 2 + 0.5) / (ends[-1] + 1), ends[-1]


def _quantiles(values: np.ndarray, weights: np.ndarray) -> np.ndarray:
    ordered, ranks, _ = _ranked(values, weights)
    return _on_grid(_LOGITS, logit(ranks)[None], ordered[None])[0]


def _on_grid(grid: np.ndarray, logits: np.ndarray, values: np.ndarray) -> np.ndarray:
    """Interpolate each row of quantiles by its logits, with exponential tails beyond its ends."""
    inner = np.array([np.interp(grid, *own) for own in zip(logits, values, strict=True)])
    middle = (values.shape[1] - 1) // 2
    ends, starts = [0, -1], [-1 - middle, middle]
    rises = abs(values[:, ends] - values[:, starts])
    slopes = rises / np.maximum(abs(logits[:, ends] - logits[:, starts]), 0.5)
    lower, upper = np.minimum(grid - logits[:, :1], 0), np.maximum(grid - logits[:, -1:], 0)
    return inner + slopes[:, :1] * lower + slopes[:, 1:] * upper


def _mixed(
    grid: np.ndarray, quantiles: np.ndarray, values: np.ndarray, weights: np.ndarray
) -> np.ndarray:
    """Rows of quantiles at these logits, after new values that have a row of weights for each.

    See Chambers and others (2006), "Monitoring networked applications with incremental quantile
    estimation".
    """
    order, sums = np.argsort(values), np.zeros((len(weights), 1 + len(values)))
    sums[:, 1:] = weights[:, order].cumsum(axis=1)
    below = sums[np.arange(len(sums))[:, None], values[order].searchsorted(quantiles, side="right")]
    totals = sums[:, -1:] + 1e-300
    old = np.exp(-np.minimum(totals * len(weights) / _MEMORY, 3))
    return _on_grid(grid, logit(old * expit(grid) + (1 - old) * below / totals), quantiles)


def _edges(n_windows: int) -> np.ndarray:
    """As shares of the rows. A window spans two gaps, which are shorter near the ends."""
    shares = np.linspace(0, 1, n_windows + 2)
    return (shares + 2 * np.sin(np.pi / 2 * shares) ** 2) / 3


def _folded(table: np.ndarray) -> np.ndarray:
    """Quantiles by knot and logit as reaches, so that every interval holds its prediction."""
    reaches = np.stack([-table[:, N_STEPS::-1], table[:, N_STEPS:]])
    reaches[..., 0] = 0
    return np.maximum.accumulate(reaches, axis=2)


def _read(reaches: np.ndarray, positions: np.ndarray) -> np.ndarray:
    """Interpolate between the steps, and go on in a line after the last."""
    steps = positions.clip(0, N_STEPS - 1).astype(np.intp)
    return reaches[..., steps] + (positions - steps) * np.diff(reaches)[..., steps]
