"""Reading the terms off the trees of several bags, by varying one or two cells of a blank row."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from fastmine.data.schema import Encoded
from fastmine.models.additive.terms import Axis, Term
from fastmine.models.boosting.ensemble import NODE, Ensemble, Trees
from fastmine.models.boosting.features import Features

MAX_PAIR_CELLS = 64  # along a number, besides that of a missing value
_PRIOR_ROWS = 2  # for each cell of a pair, when it is purified
_PRIOR_SHARE = 0.05  # of all rows, at the least
Pair = tuple[int, int]


class Tables(NamedTuple):
    """The mean of the bags, in the units of their scores. The spreads are those among the bags."""

    intercepts: np.ndarray
    terms: list[Term]
    scores: np.ndarray  # by training row and output
    cells: dict[int, np.ndarray]  # by column: each training row's cell in its term


def tabulate(
    table: Encoded,
    weights: np.ndarray,
    features: Features,
    origins: np.ndarray,
    bags: list[Trees],
    pairs: list[Pair],
    n_threads: int | None,
) -> Tables:
    schema, total = table.schema, weights.sum()
    axes = {axis.column: axis for axis in _axes(features, Trees.joined(bags))}
    whole = [Ensemble.of(features, trees, origins, 1) for trees in bags]
    cells = {
        j: axis.cells(table.values).astype(np.min_scalar_type(axis.size(schema)))
        for j, axis in axes.items()
    }

    def outputs(models: list[Ensemble], *columns: int) -> np.ndarray:
        """By bag, by the cells of each column, and by output."""
        grids = np.meshgrid(*(axes[j].examples(schema) for j in columns), indexing="ij")
        shape = grids[0].shape if grids else ()
        rows = np.full((int(np.prod(shape)), len(schema)), np.nan, order="F")
        for j, grid in zip(columns, grids, strict=True):
            rows[:, j] = grid.ravel()
        return np.array([each.outputs(rows, n_threads).T.reshape(*shape, -1) for each in models])

    intercepts, terms = outputs(whole), []
    scores = np.tile(intercepts.mean(axis=0), (len(table), 1))
    mains = {j: outputs(whole, j) - intercepts[:, None] for j in axes}
    for j, own in mains.items():
        scores += own.mean(axis=0).take(cells[j], axis=0)
    for a, b in (pair for pair in pairs if set(pair) <= set(axes)):
        joint = (_splitting_both(trees, features, a, b) for trees in bags)
        own = outputs([Ensemble.of(features, trees, origins, 1) for trees in joint], a, b)
        own = own - own[:, :1] - own[:, :, :1] + own[:, :1, :1]
        _, *shape, n_outputs = own.shape
        flat = cells[a].astype(np.intp) * shape[1] + cells[b]
        scores += own.mean(axis=0).reshape(-1, n_outputs).take(flat, axis=0)
        shares = np.bincount(flat, weights, np.prod(shape)).reshape(shape) / total
        _purify(own, _blended(shares, _PRIOR_ROWS * shares.size / total), mains[a], mains[b])
        terms.append(_coarse_term([axes[a], axes[b]], own, shares))
    for j, own in mains.items():
        shares = np.bincount(cells[j], weights, own.shape[1]) / total
        terms.append(_term([axes[j]], own, shares))
    means = [term.mean for term in terms]
    centred = [t._replace(effects=t.effects - mean) for t, mean in zip(terms, means, strict=True)]
    return Tables(intercepts.mean(axis=0) + sum(means), centred, scores, cells)


def _splitting_both(trees: Trees, features: Features, a: int, b: int) -> Trees:
    """The trees that can add to the interaction of two columns, and the first in any case."""
    nodes, values, sizes = trees
    columns, starts = features.sources[nodes.view(NODE)["column"]], sizes.cumsum() - sizes
    kept = np.logical_or.reduceat(columns == a, starts) & np.logical_or.reduceat(
        columns == b, starts
    )
    kept[0] = True
    by_value = kept.repeat(sizes * (len(values) // len(nodes)))
    return Trees(nodes[kept.repeat(sizes)], values[by_value], sizes[kept])


def _axes(features: Features, trees: Trees) -> Iterator[Axis]:
    """Those of the columns that the trees split, with the thresholds that they use."""
    used = Ensemble.of(features, trees, np.zeros(1), 1).features
    for j, source in enumerate(used.sources.tolist()):
        keys = used.keys[used.starts[j] : used.starts[j + 1]]
        yield Axis(source, None if used.is_categorical[j] else keys)


def _term(axes: list[Axis], by_bag: np.ndarray, shares: np.ndarray) -> Term:
    """The bags may differ by a constant, which is no part of the spread."""
    means = (by_bag * shares[..., None]).sum(axis=(1, 2)[: len(axes)], keepdims=True)
    return Term(tuple(axes), by_bag.mean(axis=0), (by_bag - means).std(axis=0, ddof=1), shares)


def _blended(shares: np.ndarray, prior: float) -> np.ndarray:
    """A pair's shares, and some more weight that is spread as if the columns were independent."""
    margins = (shares.sum(axis=k) + 1e-9 for k in (1, 0))
    return shares + max(prior, _PRIOR_SHARE) * np.outer(*margins)


def _purify(pair: np.ndarray, weights: np.ndarray, first: np.ndarray, second: np.ndarray) -> None:
    """Move from a pair's table to the columns' own whatever one column alone accounts for.

    See Lengerich and others (2020), "Purifying interaction effects with the functional ANOVA". By
    the shares of a few rows alone, this would move their noise into the curves.
    """
    by_row, by_column = (weights / weights.sum(axis=k, keepdims=True) for k in (1, 0))
    for _ in range(5):
        first += (means := np.einsum("brco,rc->bro", pair, by_row))
        pair -= means[:, :, None]
        second += (means := np.einsum("brco,rc->bco", pair, by_column))
        pair -= means[:, None]


def _coarse_term(axes: list[Axis], by_bag: np.ndarray, shares: np.ndarray) -> Term:
    """A pair's term, in which a number's cells are joined where the effects change least."""
    weights = _blended(shares, 0)
    for k, (column, cuts) in enumerate(axes):
        if cuts is None or len(cuts) < MAX_PAIR_CELLS:
            continue
        kept = _telling_cuts(by_bag.mean(axis=0).swapaxes(0, k)[1:], weights.swapaxes(0, k)[1:])
        axes[k], starts = Axis(column, cuts[kept]), np.r_[0, 1, 2 + kept]
        sums = np.add.reduceat(by_bag * weights[..., None], starts, k + 1)
        weights, shares = (np.add.reduceat(each, starts, k) for each in (weights, shares))
        by_bag = sums / weights[..., None]
    return _term(axes, by_bag, shares)


def _telling_cuts(effects: np.ndarray, weights: np.ndarray) -> np.ndarray:
    """Those along the first axis that part the total change evenly, so a jump keeps its cut."""
    squares = (np.diff(effects, axis=0) ** 2).sum(axis=2) * (weights[1:] + weights[:-1])
    changes = np.sqrt(squares.sum(axis=1)).cumsum()
    marks = np.arange(1, MAX_PAIR_CELLS) / MAX_PAIR_CELLS * changes[-1]
    return np.unique(changes.searchsorted(marks))
