"""Initial maps by classical scaling or PCA, and the minimisation of stress by L-BFGS."""

from collections.abc import Callable, Iterator
from typing import NamedTuple

import numpy as np
from scipy.linalg import eigh

from fastmine._core.mds.lbfgs import Memory
from fastmine.models.mds.pairs import Pairs

_N_LANDMARKS = 64
_PATIENCE = 3  # steps over which the gain is averaged


class Step(NamedTuple):
    points: np.ndarray
    stress: float


def classical(pairs: Pairs, n_dims: int) -> np.ndarray:
    """Landmark MDS (de Silva and Tenenbaum, 2004) on the first points, which are shuffled.

    For Euclidean distances this projects all points on the landmarks' principal components.
    """
    everything = np.arange(len(pairs))
    landmarks = everything[: max(_N_LANDMARKS, 4 * n_dims, min(len(pairs) // 16, 96))]
    squares = pairs.distances(everything, landmarks) ** 2
    squares -= squares[landmarks].mean(axis=0)
    squares -= squares.mean(axis=1, keepdims=True)
    return _leading(squares[landmarks] / -2, squares / -2, n_dims, -0.5)


def principal_components(rows: np.ndarray, n_dims: int) -> np.ndarray:
    rows = rows - rows.mean(axis=0)
    if rows.shape[1] > len(rows):
        return _leading(products := rows @ rows.T, products, n_dims, -0.5)
    return _leading(rows.T @ rows, rows, n_dims, 0)


def _leading(square: np.ndarray, rows: np.ndarray, n_dims: int, power: float) -> np.ndarray:
    """Project the rows on the leading eigenvectors, each times a power of its eigenvalue."""
    n = len(square)
    values, vectors = eigh(square, subset_by_index=(max(n - n_dims, 0), n - 1), check_finite=False)
    useful = values > (1e-9 * max(values[-1], 0) if power else -np.inf)
    axes = (vectors[:, useful] * np.abs(values[useful]) ** power)[:, ::-1]
    axes *= np.sign(np.sum((rows @ axes) ** 3, axis=0) + 1e-300)
    points = np.zeros((len(rows), n_dims))
    points[:, : axes.shape[1]] = rows @ axes
    return points


def descend(pairs: Pairs, points: np.ndarray, tolerance: float, max_steps: int) -> Iterator[Step]:
    """The points and their stress, at the start and after each step of L-BFGS.

    It stops when a step gains less than `tolerance` times the stress, on average over a few.
    """
    shape = points.shape

    def evaluate(flat: np.ndarray) -> tuple[float, np.ndarray]:
        total, gradient, _ = pairs(flat.reshape(shape))
        return total, gradient.ravel()

    # A point's total weight bounds the curvature there, so its inverse is a good preconditioner.
    memory = Memory(0.5 / np.maximum(pairs.weights, 1e-30).repeat(shape[1]))
    flat = points.ravel()
    total, gradient = evaluate(flat)
    history = [total]
    yield Step(points, total / pairs.norm)
    for _ in range(max_steps):
        step, slope = memory.direction(gradient)
        if not (found := _backtrack(evaluate, flat, total, step, slope)):
            return
        step, flat, total, new_gradient = found
        memory.record(step, new_gradient - gradient)
        gradient = new_gradient
        history.append(total)
        yield Step(flat.reshape(shape), total / pairs.norm)
        gain = history[max(len(history) - 1 - _PATIENCE, 0)] - total
        if len(history) > _PATIENCE and gain < _PATIENCE * tolerance * total:
            return


def _backtrack(
    evaluate: Callable[[np.ndarray], tuple[float, np.ndarray]],
    flat: np.ndarray,
    total: float,
    step: np.ndarray,
    slope: float,
) -> tuple[np.ndarray, np.ndarray, float, np.ndarray] | None:
    """Armijo's line search: the step, and the points, stress and gradient after it.

    Returns None if float32 shows no gain.
    """
    for _ in range(8):
        found, gradient = evaluate(moved := flat + step)
        if found < total + 1e-4 * slope and slope < 0:
            return step, moved, found, gradient
        step, slope = step / 3, slope / 3
    return None
