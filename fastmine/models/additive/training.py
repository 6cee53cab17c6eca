"""Fitting an additive model, by boosting trees whose every leaf rests on one column or one pair.

This follows Lou, Caruana, Gehrke and Hooker (2013), "Accurate intelligible models with pairwise
interactions", but lets each tree choose its columns, and does not go round them in turn.
"""

from collections.abc import Iterator

import numpy as np

from fastmine.data.preprocessing.target_encoding import MAX_LEVELS
from fastmine.data.schema import Encoded, Schema
from fastmine.models.additive.pairs import best_pairs
from fastmine.models.additive.terms import Axis, Term
from fastmine.models.boosting import settings
from fastmine.models.boosting.ensemble import NODE, Ensemble, Trees
from fastmine.models.boosting.features import Features
from fastmine.models.boosting.objective import Objective
from fastmine.models.boosting.settings import TreeSettings
from fastmine.models.boosting.training import Trainer

_N_BAGS = 4
_MAX_AUTO_PAIRS, _ROWS_PER_PAIR = 30, 50
_LEAVES, _ROUGH_LEAVES = 12, 4
_RATE_FACTOR = 2.2  # over that of unconstrained trees, which learn more with each
_ROUGH_TREES, _ROUGH_RATE = 60, 0.4
_NEGLIGIBLE = 1e-9  # deviations of the target
_MAX_SCREENED_ROWS, _MAX_SCREENED_COLUMNS = 20_000, 32
Pair = tuple[int, int]


def fit_terms(
    table: Encoded,
    objective: Objective,
    weights: np.ndarray | None,
    signs: np.ndarray,
    n_pairs: int | None,
    generator: np.random.Generator,
    n_threads: int | None,
) -> tuple[np.ndarray, list[Term]]:
    """The intercepts, and the terms from the most important on. `n_pairs` None chooses a number."""
    schema, seed = table.schema, int(generator.integers(2**62))
    trainer = Trainer.of(table, objective, weights, signs, _N_BAGS, generator, n_threads)
    features, partners = trainer.rows.features, np.eye(len(schema), dtype=bool)
    if n_pairs is None:
        n_columns = len(np.unique(features.sources[trainer.rows.n_bins > 0]))
        n_pairs = min(2 * n_columns, _MAX_AUTO_PAIRS, len(table) // _ROWS_PER_PAIR)
    rough = settings.members(len(table), _ROUGH_LEAVES)[0]._replace(partners=partners.copy())
    may_pair = (signs == 0) & [len(schema.levels_of(j)) <= MAX_LEVELS for j in range(len(schema))]
    pairs = _choose_pairs(trainer, table, rough, may_pair, n_pairs, seed) if n_pairs else []
    for a, b in pairs:
        partners[a, b] = partners[b, a] = True
    own = settings.members(len(table), _LEAVES)[0]._replace(partners=partners)
    members = [own._replace(random_cuts=i % 2 == 1) for i in range(_N_BAGS)]
    rate = _RATE_FACTOR * settings.learning_rate(len(table), 0)
    bags = [fitted.trees for fitted in trainer.fit_members(members, rate, seed)]
    return _tabulate(table, weights, objective, features, bags, pairs, n_threads)


def _choose_pairs(
    trainer: Trainer, table: Encoded, rough: TreeSettings, may_pair: np.ndarray, n: int, seed: int
) -> list[Pair]:
    """From the residuals of a rough fit without pairs, among the columns that gain most in it."""
    objective, features = trainer.objective, trainer.rows.features
    trees, gains = trainer.fit_plain(rough, _ROUGH_TREES, _ROUGH_RATE, seed)
    gains = np.bincount(trees.nodes.view(NODE)["column"], gains, len(features.sources))
    rows = np.arange(0, len(table), 1 + len(table) // _MAX_SCREENED_ROWS)
    scores = Ensemble.of(features, trees, objective.origins, 1).outputs(table.values[rows], 1)
    bins: dict[int, np.ndarray] = {}
    for feature in np.argsort(-gains, kind="stable").tolist():
        source = features.sources.item(feature)
        if may_pair[source] and trainer.rows.n_bins[feature] and len(bins) < _MAX_SCREENED_COLUMNS:
            bins.setdefault(source, trainer.rows.by_column[feature, rows])
    weights = np.ones(len(rows)) if trainer.weights is None else trainer.weights[rows]
    return best_pairs(bins, objective.residuals(scores, objective.y[rows]).T, weights, n)


def _tabulate(
    table: Encoded,
    weights: np.ndarray | None,
    objective: Objective,
    features: Features,
    bags: list[Trees],
    pairs: list[Pair],
    n_threads: int | None,
) -> tuple[np.ndarray, list[Term]]:
    """Read the terms off the trees, by varying one or two cells of a blank row."""
    schema = table.schema
    axes = {axis.column: axis for axis in _axes(schema, features, Trees.joined(bags))}
    models = [Ensemble.of(features, trees, objective.origins, 1) for trees in bags]

    def outputs(*own: Axis) -> np.ndarray:
        """By bag, by the cells of each axis, and by output."""
        grids = np.meshgrid(*(axis.examples(schema) for axis in own), indexing="ij")
        shape = grids[0].shape if grids else ()
        rows = np.full((int(np.prod(shape)), len(schema)), np.nan, order="F")
        for axis, grid in zip(own, grids, strict=True):
            rows[:, axis.column] = grid.ravel()
        return np.array([each.outputs(rows, n_threads).T.reshape(*shape, -1) for each in models])

    def shares(*own: Axis) -> np.ndarray:
        shape = [axis.size(schema) for axis in own]
        cells = np.ravel_multi_index([axis.cells(table.values) for axis in own], shape)
        sizes = np.bincount(cells, weights, np.prod(shape))
        return (sizes / sizes.sum()).reshape(shape)

    intercepts = outputs()
    mains = {j: outputs(axis) - intercepts[:, None] for j, axis in axes.items()}
    margins = {j: shares(axis) for j, axis in axes.items()}
    found: list[tuple[tuple[Axis, ...], np.ndarray, np.ndarray]] = []
    for a, b in (pair for pair in pairs if set(pair) <= set(axes)):
        own = outputs(axes[a], axes[b])
        own = own - own[:, :1] - own[:, :, :1] + own[:, :1, :1]
        joint = shares(axes[a], axes[b])
        _purify(own, joint, mains[a], mains[b])
        found.append(((axes[a], axes[b]), own, joint))
    for j, own in mains.items():
        centre = np.einsum("bco,c->bo", own, margins[j])
        intercepts += centre
        found.append(((axes[j],), own - centre[:, None], margins[j]))
    unit = objective.unit
    terms = [
        Term(own, unit * by_bag.mean(axis=0), unit * by_bag.std(axis=0, ddof=1), sizes)
        for own, by_bag, sizes in found
        if abs(by_bag).max() > _NEGLIGIBLE
    ]
    terms.sort(key=lambda term: -term.importance)
    return objective.shift + unit * intercepts.mean(axis=0), terms


def _axes(schema: Schema, features: Features, trees: Trees) -> Iterator[Axis]:
    """Those of the columns that the trees split, with the thresholds that they use."""
    used = Ensemble.of(features, trees, np.zeros(1), 1).features
    for j, source in enumerate(used.sources.tolist()):
        keys = used.keys[used.starts[j] : used.starts[j + 1]]
        yield Axis(source, None if used.is_categorical[j] else keys)


def _purify(pair: np.ndarray, shares: np.ndarray, first: np.ndarray, second: np.ndarray) -> None:
    """Move from a pair's table to the columns' own whatever one column alone accounts for.

    See Lengerich and others (2020), "Purifying interaction effects with the functional ANOVA". A
    little weight is spread as if the columns were independent, so that the result is unique.
    """
    margins = (shares.sum(axis=k) + 1e-9 for k in (1, 0))
    weights = shares + 0.05 * np.outer(*margins)
    by_row, by_column = (weights / weights.sum(axis=k, keepdims=True) for k in (1, 0))
    for _ in range(5):
        first += (means := np.einsum("brco,rc->bro", pair, by_row))
        pair -= means[:, :, None]
        second += (means := np.einsum("brco,rc->bco", pair, by_column))
        pair -= means[:, None]
