"""How a set of fuzzy nodes changes between two adaptations."""

import numpy as np
from scipy.spatial import KDTree

from fastmine.data.preprocessing.coder import CodedRows
from fastmine.models.fsm.nodes import Nodes

_MIN_CORRECT = 2


def with_new_nodes(nodes: Nodes, rows: CodedRows, labels: np.ndarray, reach: float) -> Nodes:
    """A new node for each row: a copy of the nearest of its class, moved towards it."""
    lines, own = nodes.form.lines, nodes.parameters
    parents = np.empty(len(labels), dtype=np.intp)
    for label in np.unique(labels):
        (candidates,), chosen = np.nonzero(nodes.labels == label), labels == label
        x, near = np.nan_to_num(rows.numbers[chosen]), own[candidates]
        weights, centres = np.exp(2 * near[:, lines.sharpness]), near[:, lines.centres]
        # Not through BLAS, whose rounding depends on its threads.
        terms = np.einsum("rj,nj->rn", 2 * x, weights * centres) - np.einsum(
            "rj,nj->rn", x * x, weights
        )
        terms += near[:, -1] + (near[:, lines.sharpness] - weights * centres**2).sum(axis=1)
        parents[chosen] = candidates[terms.argmax(axis=1)]
    new = own[parents]
    new[:, lines.centres] += reach * np.nan_to_num(rows.numbers - new[:, lines.centres])
    new[:, lines.slots][np.arange(len(new))[:, None], rows.slots] += 2 * reach
    new[:, -1] -= 1
    return Nodes.sorted(nodes.form, np.vstack([own, new]), np.concatenate([nodes.labels, labels]))


def without_idle(nodes: Nodes, correct: np.ndarray) -> tuple[Nodes, np.ndarray]:
    """Drop the nodes that win too few rows of their class. Each class keeps its best."""
    kept, order = correct >= _MIN_CORRECT, np.lexsort((-correct, nodes.labels))
    kept[order[np.flatnonzero(np.diff(nodes.labels, prepend=-1))]] = True
    return nodes.take(kept), correct[kept]


def with_twins_merged(nodes: Nodes, correct: np.ndarray, limit: float) -> tuple[Nodes, np.ndarray]:
    """Of two nodes of a class that nearly coincide, the first takes the mass of both."""
    lines, own, correct = nodes.form.lines, nodes.parameters.copy(), correct.copy()
    kept, masses = np.ones(len(own), dtype=bool), nodes.masses
    shapes = np.hstack(
        [2**0.5 * own[:, lines.sharpness], 2 * nodes.level_shares**0.5, own[:, lines.turns]]
    )
    centres, sharpness = own[:, lines.centres].copy(), np.exp(own[:, lines.sharpness])
    # At each column's least sharpness, no two nodes seem further apart than they are.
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
    """Where a node says too little about a column, it takes the column's overall density."""
    form, used = nodes.form, np.ones_like(nodes.used)
    used[:, :-1] = nodes.divergences * np.maximum(correct, 1)[:, None] > relevance
    parameters = np.where(used[:, form.column_of_line], nodes.parameters, form.background)
    return Nodes(form, parameters, nodes.labels, used)
