"""Adds, drops and merges FSM's fuzzy nodes, and selects their columns, between gradient steps."""

import numpy as np
from scipy.spatial import KDTree

from fastmine.data.preprocessing.coder import CodedRows
from fastmine.models.fsm.nodes import Nodes

_MIN_CORRECT = 2


def with_new_nodes(nodes: Nodes, rows: CodedRows, labels: np.ndarray, reach: float) -> Nodes:
    """A new node for each row: a copy of the nearest of its class, moved towards it."""
    slices, own = nodes.spec.slices, nodes.parameters
    parents = np.empty(len(labels), dtype=np.intp)
    for label in np.unique(labels):
        (candidates,), chosen = np.nonzero(nodes.labels == label), labels == label
        x, near = np.nan_to_num(rows.numbers[chosen]), own[candidates]
        weights, centres = np.exp(2 * near[:, slices.sharpness]), near[:, slices.centres]
        # Not through BLAS, whose rounding depends on its threads.
        terms = np.einsum("rj,nj->rn", 2 * x, weights * centres) - np.einsum(
            "rj,nj->rn", x * x, weights
        )
        terms += near[:, -1] + (near[:, slices.sharpness] - weights * centres**2).sum(axis=1)
        parents[chosen] = candidates[terms.argmax(axis=1)]
    new = own[parents]
    new[:, slices.centres] += reach * np.nan_to_num(rows.numbers - new[:, slices.centres])
    new[:, slices.slots][np.arange(len(new))[:, None], rows.slots] += 2 * reach
    new[:, -1] -= 1
    return Nodes.sorted(nodes.spec, np.vstack([own, new]), np.concatenate([nodes.labels, labels]))


def without_idle(nodes: Nodes, correct: np.ndarray) -> tuple[Nodes, np.ndarray]:
    """Drop the nodes that win too few rows of their class. Each class keeps its best."""
    kept, order = correct >= _MIN_CORRECT, np.lexsort((-correct, nodes.labels))
    kept[order[np.flatnonzero(np.diff(nodes.labels, prepend=-1))]] = True
    return nodes.take(kept), correct[kept]


def with_duplicates_merged(
    nodes: Nodes, correct: np.ndarray, limit: float
) -> tuple[Nodes, np.ndarray]:
    """Of two nodes of a class that nearly coincide, the first takes the mass of both."""
    slices, own, correct = nodes.spec.slices, nodes.parameters.copy(), correct.copy()
    kept, masses = np.ones(len(own), dtype=bool), nodes.masses
    shapes = np.hstack(
        [2**0.5 * own[:, slices.sharpness], 2 * nodes.level_shares**0.5, own[:, slices.rotations]]
    )
    centres, sharpness = own[:, slices.centres].copy(), np.exp(own[:, slices.sharpness])
    # At each column's least sharpness these distances are lower bounds, so no pair is missed.
    points = np.c_[(limit + 1) * nodes.labels, 2**0.5 * centres * sharpness.min(axis=0), shapes]
    for a, b in sorted(KDTree(points).query_pairs(limit**0.5)):
        offsets = (centres[b] - centres[a]) * sharpness[a]
        distance = 2 * (offsets**2).sum() + ((shapes[b] - shapes[a]) ** 2).sum()
        if distance < limit and kept[a] and kept[b]:
            own[a, :-1] += (own[b, :-1] - own[a, :-1]) * masses[b] / (masses[a] + masses[b])
            own[a, -1] = np.logaddexp(own[a, -1], own[b, -1])
            masses[a], correct[a], kept[b] = masses[a] + masses[b], correct[a] + correct[b], False
    return nodes._replace(parameters=own).take(kept), correct[kept]


def with_columns_selected(nodes: Nodes, correct: np.ndarray, relevance: float) -> Nodes:
    """Drop the conditions that differ too little from their column's overall density."""
    spec, used = nodes.spec, np.ones_like(nodes.used)
    used[:, :-1] = nodes.divergences * np.maximum(correct, 1)[:, None] > relevance
    parameters = np.where(used[:, spec.column_of_parameter], nodes.parameters, spec.background)
    return Nodes(spec, parameters, nodes.labels, used)
