"""Initialises FSM's nodes from the moments of k-means clusters within each class."""

import numpy as np
from scipy.sparse import csr_array

from fastmine._core.threads import serial_blas
from fastmine.data.preprocessing.coder import CodedRows
from fastmine.models.fsm.nodes import RANK, MixtureSpec, Nodes
from fastmine.models.fsm.settings import FSMSettings

_MAX_CLUSTERS = 16  # of a class
_MAX_EIGEN_COLUMNS = 100  # beyond that, rotations start small and at random
_WILD = 30  # deviations
_POOLED_ROWS = 10  # the pooled variances count as so many rows in each cluster's


def cluster(numbers: np.ndarray, labels: np.ndarray, rows_for_one: float) -> np.ndarray:
    """Each row's cluster within its class, by k-means. The rows must be in a random order.

    A class of n rows gets sqrt(n / `rows_for_one`) clusters.
    """
    clusters = labels.astype(np.intp) * _MAX_CLUSTERS
    sizes = np.sqrt(np.bincount(labels) / rows_for_one).clip(1, _MAX_CLUSTERS).astype(int)
    for label in np.flatnonzero(sizes > 1) if numbers.shape[1] else ():
        rows = np.flatnonzero(labels == label)
        points = np.nan_to_num(numbers[rows]).clip(-4, 4)
        centres = points[: sizes[label]]
        with serial_blas():
            for _ in range(6):
                nearest = (points @ centres.T - (centres**2).sum(axis=1) / 2).argmax(axis=1)
                members = (nearest == np.arange(len(centres))[:, None]).astype(np.float32)
                centres = members @ points / (members.sum(axis=1, keepdims=True) + 1e-3)
        clusters[rows] += nearest
    return clusters


def nodes_of(
    spec: MixtureSpec,
    inputs: CodedRows,
    labels: np.ndarray,
    clusters: np.ndarray,
    settings: FSMSettings,
    weights: np.ndarray | None = None,
) -> Nodes:
    """A node for each cluster, with its rows' means, shrunk variances and shares of levels."""
    _, first, clusters = np.unique(clusters, return_index=True, return_inverse=True)
    n_rows, slices = len(clusters), spec.slices
    masses = np.ones(n_rows) if weights is None else weights
    members = csr_array((masses.astype(np.float32), (clusters, np.arange(n_rows))))
    numbers, present = inputs.numbers.clip(-_WILD, _WILD), ~np.isnan(inputs.numbers)
    counts = members @ present.astype(np.float32)
    centres = members @ np.nan_to_num(numbers) / (counts + 0.1)
    offsets = np.nan_to_num(numbers - centres[clusters])
    squares = members @ offsets**2
    pooled = (squares.sum(axis=0) + 1) / (counts.sum(axis=0) + 1)
    deviations = np.sqrt((squares + _POOLED_ROWS * pooled) / (counts + _POOLED_ROWS))

    parameters = np.tile(spec.background, (len(first), 1))
    rotating = np.flatnonzero(~spec.is_score)
    for i in range(len(first)) if spec.rotated else ():
        own, rotations = offsets[clusters == i] / deviations[i], np.zeros((spec.n_numbers, RANK))
        rotations[rotating], across = _minor_axes(own.take(rotating, axis=1), settings.shrinkage, i)
        parameters[i, slices.rotations] = rotations.ravel()
        deviations[i, rotating] *= across
    parameters[:, slices.centres] = centres
    parameters[:, slices.sharpness] = spec.log_sharpness(settings.widening * deviations)
    cells = (clusters[:, None] * len(spec.shares) + inputs.slots).ravel()
    by_cell = None if weights is None else weights.repeat(inputs.slots.shape[1])
    levels = np.bincount(cells, by_cell, len(first) * len(spec.shares)).reshape(len(first), -1)
    parameters[:, slices.slots] = np.log(levels + 2 * spec.shares + 1e-30)
    parameters[:, -1] = np.log(np.bincount(clusters, weights))
    return Nodes.sorted(spec, parameters, labels[first])


def _minor_axes(offsets: np.ndarray, shrinkage: float, seed: int) -> tuple[np.ndarray, float]:
    """Rotation vectors along a cluster's axes of least variance, and its deviation elsewhere."""
    n_rows, n_numbers = offsets.shape
    rotations = np.random.default_rng(seed).normal(0, 0.1 / n_numbers**0.5, (n_numbers, RANK))
    rank, extra = min(RANK, n_numbers - 1), shrinkage * n_numbers
    rotations[:, rank:] = 0
    if n_numbers > _MAX_EIGEN_COLUMNS:
        return rotations, 1
    with serial_blas():
        scatter = offsets.T.astype(np.float64) @ offsets + extra * np.eye(n_numbers)
        variances, axes = np.linalg.eigh(scatter / (n_rows + extra))
    rest = variances[rank:].mean()
    rotations[:, :rank] += axes[:, :rank] * np.sqrt(np.maximum(rest / variances[:rank] - 1, 0))
    return rotations, rest**0.5
