"""The float32 prefilter for candidates, and the error bounds which ensure that none is lost.

Let S be the p-th power of the exact distance times `zoom`, and N that of the query's own length.
Every error below is bounded by a share of S plus a share of N, since a reference point is no longer
than the query plus their distance. So distant references do not loosen the bounds for near ones.
"""

from math import inf
from typing import NamedTuple

import numpy as np

from fastmine._core.neighbors.distances import Form
from fastmine._core.threads import serial_blas
from fastmine.data.preprocessing.distance import MISMATCH, Distance, Points

_ROUNDOFF = 2.0**-24 * 1.01  # of float32, with room for what float64 adds
_AXES = 64
_EXPLAINED = 0.8  # of the variance: with less on the axes, nearly every row passes the prefilter


class Prefilter(NamedTuple):
    form: Form
    p: float
    n_columns: int
    centre: np.ndarray
    zoom: float  # a power of 2 that brings typical differences near 1
    axes: np.ndarray | None = None  # [group, numeric column, 64], orthonormal

    @classmethod
    def learn(cls, distance: Distance, points: Points) -> "Prefilter":
        factors = distance.factors
        sample = np.sort(points.rows[:: 1 + len(points) // 64, : len(factors)], axis=0)
        low, centre, high = sample[[len(sample) // 8, len(sample) // 2, ~(len(sample) // 8)]]
        spreads = factors * (1 if distance.form == Form.CANBERRA else high / 2 - low / 2)
        categoricals = MISMATCH * distance.weights[distance.categoricals]
        typical = max(spreads.max(initial=0), categoricals.max(initial=0)) or 1
        zoom = 2.0 ** -np.clip(np.frexp(typical)[1], -1000, 1000)
        n_columns = points.rows.shape[1]
        return cls(distance.form, distance.p, n_columns, centre.astype(np.float64), float(zoom))

    def bounds(self, expanded: bool) -> tuple[float, float, float, float]:
        """(growth, a, b, trusted), such that score <= growth * S + a + b * N.

        While the score and N are below `trusted`, also S <= growth * score + a + b * N.
        """
        n, p = self.n_columns + 8, 1 if self.p == inf else self.p
        summing = n * _ROUNDOFF / max(1 - n * _ROUNDOFF, 1e-9)
        if self.form == Form.CANBERRA:
            # Each ratio is off by a few roundings, and no weight exceeds 1.
            return 1 + 2 * summing, 8 * n * _ROUNDOFF, 0, 0

        # Placing moves a point by `shift` times its length, so by the triangle inequality a
        # distance L changes by at most shift * (2 |query| + L).
        shift = _ROUNDOFF
        if self.axes is not None:  # each projection is a rounded sum, along a rounded axis
            shift += 2 * summing * np.sqrt(len(self.axes) * _AXES)
        if p <= 1:  # there it is the p-th powers that obey the inequality
            growth, per_norm = 1 + shift**p, (2 * shift) ** p
        else:  # by convexity, (L + e)^p <= (1 + t)^(p - 1) L^p + (1 + 1/t)^(p - 1) e^p
            t = max(4 * shift, 2.0**-14)
            growth = (1 + t) ** (p - 1) * (1 + shift) ** p
            per_norm = (2 * shift * (1 + 1 / t)) ** (p - 1) * 2 * shift

        # Rounding the terms and their sum errs in proportion to the score or, in an expansion, to
        # the terms that cancel, which add up to no more than 8 N + 3 S.
        error = summing + (self.form == Form.POWER) * np.expm1((p + 2) * 1e-4)
        if expanded:
            error, per_norm = 3 * summing, per_norm + 8 * summing
        underflow = n * 2.0 ** (-98 * min(p, 1))
        # Doubling the errors covers their products, and solving for S.
        two_sided = self.form != Form.POWER and self.axes is None and error < 0.1
        trusted = 2.0**40 if two_sided else 0
        return growth**2 * (1 + 2 * error), underflow, 2 * per_norm * (1 + error), trusted

    def on_leading_axes(self, distance: Distance, points: Points) -> "Prefilter | None":
        """A prefilter on the first principal axes, if few of them carry most of the variance.

        A projection shortens every distance, so its scores are lower bounds too.
        """
        n = len(self.centre)
        n_axes = _AXES * max(1, n // (4 * _AXES))
        sample = points.rows[:: 1 + len(points) // (16 * n_axes), :n]
        sample = np.clip((sample - self.centre) * distance.factors * self.zoom, -1e6, 1e6)
        sample = (sample - sample.mean(axis=0)).astype(np.float32)
        with serial_blas():
            fitted, held_out = sample[: -len(sample) // 8], sample[-len(sample) // 8 :]
            basis = fitted[:n_axes].T
            for _ in range(2):  # subspace iteration
                basis = np.linalg.qr((fitted.T @ (fitted @ basis)).astype(np.float64))[0]
                basis = basis.astype(np.float32)
            kept = np.square(held_out @ basis).sum(dtype=np.float64)
        if not kept > _EXPLAINED * np.square(held_out).sum(dtype=np.float64):
            return None
        return self._replace(axes=np.ascontiguousarray(basis.reshape(n, -1, _AXES).swapaxes(0, 1)))
