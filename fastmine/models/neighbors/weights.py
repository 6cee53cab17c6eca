"""Optimises all feature weights together, by neighbourhood component analysis."""

import numpy as np
from scipy.optimize import minimize

from fastmine._core.threads import serial_blas, usable_threads
from fastmine.data.preprocessing.distance import Distance
from fastmine.data.schema import Encoded
from fastmine.models.neighbors.index import Index
from fastmine.models.neighbors.votes import Outcomes, shares_of

_PRIOR_STRENGTH = 6  # in nats; accuracy is flat from 3 to 10
_ITERATIONS = 15


def refine(
    index: Index,
    table: Encoded,
    target: Outcomes,
    rows: np.ndarray,
    candidates: np.ndarray,
    n_threads: int | None,
) -> np.ndarray:
    """Find the weights under which soft votes among `candidates` best predict `rows`.

    This is neighbourhood component analysis (Goldberger et al., 2004) with a diagonal metric. Each
    weight scales one column's term, so the terms are computed once. A Cauchy prior holds the
    logarithms of the weights near their present values, up to a common factor, and yet lets a few
    move far.
    """
    distance = index.distance
    columns, power = distance.columns, exponent(distance)
    terms = _unweighted_terms(index, table, rows, candidates, n_threads)
    agreement = target.agreement(rows, candidates)
    own, weights = shares_of(target, rows), target.row_weights
    shares = np.ones((1, 1), np.float32) if own is None else own.astype(np.float32)[:, None]
    masses = None if weights is None else (weights[candidates] + 1e-6).astype(np.float32)
    centre = power * np.log(distance.weights[columns])

    def loss(logs: np.ndarray) -> tuple[float, np.ndarray]:
        scales = np.exp(logs).astype(np.float32)
        totals = (terms @ scales).reshape(candidates.shape)
        votes = np.exp(np.maximum(totals.min(axis=1, keepdims=True) - totals, -30))
        votes = votes if masses is None else votes * masses
        votes /= votes.sum(axis=1, keepdims=True)
        mean = (votes * agreement).sum(axis=1, keepdims=True)
        misfit, slope = target.soft_loss(mean, shares)
        gradient = (slope * votes * (mean - agreement)).ravel() @ terms * scales
        shift = logs - centre - np.mean(logs - centre)
        prior_slope = shift / (1 + shift**2)
        gradient = gradient + _PRIOR_STRENGTH * (prior_slope - prior_slope.mean())
        return misfit + _PRIOR_STRENGTH * (np.log1p(shift**2).sum() / 2), gradient

    with serial_blas():
        # At the start, the farthest candidate's vote is e^-3 times that of the nearest.
        totals = (terms @ np.exp(centre).astype(np.float32)).reshape(candidates.shape)
        start = centre + np.log(3 / max(np.ptp(totals, axis=1).mean(), 1e-12))
        bounds = np.column_stack([start - 8, start + 8])
        options = {"maxiter": _ITERATIONS}
        logs = minimize(loss, start, jac=True, method="L-BFGS-B", bounds=bounds, options=options).x
    found = np.zeros(len(distance.weights))
    found[columns] = np.exp((logs - logs.max()) / power)
    return found


def exponent(distance: Distance) -> float:
    """The power of a weight that its column's term grows with."""
    return distance.p if np.isfinite(distance.p) else 1


def _unweighted_terms(
    index: Index, table: Encoded, rows: np.ndarray, candidates: np.ndarray, n_threads: int | None
) -> np.ndarray:
    distance = index.distance
    table = distance.limits.apply(table)
    n_threads = usable_threads(n_threads, candidates.size * len(distance.columns))
    terms = distance.space().differences(index.points, rows, candidates, n_threads)
    # The prefilter's zoom brings typical differences near 1, so that their powers fit in float32.
    zoom = np.clip(index.zoom, 1e-37, 1e37)
    terms.clip(max=np.float32(min(1e5 / zoom, 1e38)), out=terms)
    terms *= np.float32(zoom)
    terms **= np.float32(distance.p)
    if table.has_missing[distance.numbers].any():
        by_column = (zoom * distance.missing_terms()).clip(max=1e5) ** distance.p
        by_cell = (np.isnan(table.values[:, distance.numbers]) * by_column).astype(np.float32)
        terms[:, :, : len(distance.numbers)] += by_cell[rows, None] + by_cell[candidates]
    terms /= (distance.weights[distance.columns] ** distance.p).astype(np.float32)
    return terms.reshape(candidates.size, -1)
