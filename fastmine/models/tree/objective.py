"""Chooses between counting errors and estimating probabilities, and the class that matters most."""

import numpy as np
from scipy.special import xlogy

from fastmine._core.ssv import Grower
from fastmine._core.table.presort import SortedColumns
from fastmine.data.schema import Kind
from fastmine.models.tree.training import Training
from fastmine.rules.routing import Router

OBJECTIVES = ("auto", "errors", "probability")
_PILOT_ROWS, _PILOT_CELLS = (1000, 6000), 200_000
_PILOT_LEAVES = 24  # at most, so that each has enough rows to be judged by
_MIN_PILOT_ROWS = 200
# Errors are counted unless decisions lose this share of the information, and this many nats of it.
_UNUSED_SHARE, _UNUSED_NATS = 0.25, 8.0
_RARE_SHARE = 0.2  # without a class so rare, it takes four times the nats
_FEW_CLASSES, _UNUSED_SHARE_IF_IGNORED = 6, 0.15  # less will do if one of few is never predicted
_BELIEVABLE_ROWS = 5, 20
_MAX_RULES_OF_LEAST_ROWS = 2000


def choose_objective(objective: str, training: Training) -> str:
    """Settle "auto": probabilities, if decisions would leave much of the signal unused.

    A small tree is grown on half of a sample. The other half measures what its leaves tell about
    the class, and how much of that is left if only their commonest classes are known.
    """
    if objective != "auto":
        return objective
    table, n_rows = training.table, len(training.labels)
    if n_rows < _MIN_PILOT_ROWS or training.n_classes < 2:
        return "errors"
    n_sampled = min(n_rows, np.clip(_PILOT_CELLS // len(table.schema), *_PILOT_ROWS))
    rows = np.random.default_rng(0).choice(n_rows, n_sampled, replace=False)
    grown, tested = (np.sort(half) for half in np.array_split(rows, 2))
    columns = SortedColumns.sort(table.values[grown], training.labels[grown], training.n_classes, 1)
    grower = Grower(
        columns,
        table.schema.mask(Kind.CATEGORICAL),
        weights=None if training.weights is None else training.weights[grown],
        min_leaf=max(len(grown) // _PILOT_LEAVES, 10),
    )
    tree = Router(*grower.grow(columns))
    by_leaf = training.totals(tree.find_leaves(table.values, 1, tested), len(tree.nodes), tested)
    by_decision = np.zeros((training.n_classes, training.n_classes))
    np.add.at(by_decision, by_leaf.argmax(axis=1), by_leaf)
    signal, used = (_information(each / training.unit) for each in (by_leaf, by_decision))
    is_rare = by_leaf.sum(axis=0).min() < _RARE_SHARE * by_leaf.sum()
    enough = max(_UNUSED_SHARE * signal, _UNUSED_NATS * (1 if is_rare else 4))
    if training.n_classes <= _FEW_CLASSES and not by_decision.any(axis=1).all():
        enough = max(_UNUSED_SHARE_IF_IGNORED * signal, _UNUSED_NATS / 4)
    return "probability" if signal - used > enough else "errors"


def class_of_interest(training: Training) -> int:
    """The class that costs most to miss, and among equals the rarest that has enough rows.

    It may be rare by rows or by weight, since class weights are there to make a rare class heavy.
    """
    sizes = np.bincount(training.labels, minlength=training.n_classes)
    weights = np.bincount(training.labels, training.weights, training.n_classes)
    costs = np.ones(len(sizes)) if training.costs is None else training.costs.sum(axis=1)
    too_few = (sizes < _BELIEVABLE_ROWS[1]) & (len(sizes) > 2)
    shares = np.minimum(sizes / sizes.sum(), weights / weights.sum())
    return int(np.lexsort((-np.arange(len(sizes)), shares, too_few, -costs, sizes == 0))[0])


def believable_rows(n_rows: int) -> int:
    """The fewest training rows from which a rule may estimate a probability or a value."""
    return max(int(np.clip(n_rows // 50, *_BELIEVABLE_ROWS)), n_rows // _MAX_RULES_OF_LEAST_ROWS)


def _information(totals: np.ndarray) -> float:
    """The mutual information of a contingency table in nats, less what chance would give."""
    by_row, by_column = totals.sum(axis=1), totals.sum(axis=0)
    cells, rows, columns, whole = (
        xlogy(each, each).sum() for each in (totals, by_row, by_column, by_row.sum())
    )
    n_cells, n_rows, n_columns = (np.count_nonzero(each) for each in (totals, by_row, by_column))
    by_chance = max(int(n_cells - n_rows - n_columns + 1), 0) / 2
    return max(cells - rows - columns + whole - by_chance, 0)
