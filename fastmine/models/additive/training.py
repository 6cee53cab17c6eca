"""Fitting an additive model, by boosting trees whose every leaf rests on one column or one pair.

This follows Lou, Caruana, Gehrke and Hooker (2013), "Accurate intelligible models with pairwise
interactions", but lets each tree choose its columns, and does not go round them in turn.
"""

import numpy as np

from fastmine._core.threads import serial_blas
from fastmine.data.folds import parting_groups
from fastmine.data.preprocessing.target_encoding import MAX_LEVELS
from fastmine.data.schema import Encoded
from fastmine.models.additive.noise import Noise
from fastmine.models.additive.pairs import best_pairs
from fastmine.models.additive.smoothing import monotone, smooth
from fastmine.models.additive.tables import Pair, Tables, tabulate
from fastmine.models.additive.terms import Term
from fastmine.models.boosting import settings
from fastmine.models.boosting.ensemble import NODE, Ensemble
from fastmine.models.boosting.objective import Objective
from fastmine.models.boosting.settings import TreeSettings
from fastmine.models.boosting.training import Trainer
from fastmine.models.common.holdout import Answers

_N_BAGS = 4
_MAX_AUTO_PAIRS, _ROWS_PER_PAIR = 30, 50
_LEAVES, _ROUGH_LEAVES = 12, 4
_RATE_FACTOR = 2.2  # over that of unconstrained trees, which learn more with each
_ROUGH_TREES, _ROUGH_RATE = 60, 0.4
_NEGLIGIBLE = 1e-9  # deviations of the target
_MAX_SCREENED_ROWS, _MAX_SCREENED_COLUMNS = 20_000, 32


def fit_terms(
    table: Encoded,
    objective: Objective,
    weights: np.ndarray | None,
    signs: np.ndarray,
    n_pairs: int | None,
    generator: np.random.Generator,
    n_threads: int | None,
) -> tuple[np.ndarray, list[Term], Answers]:
    """The intercepts, the terms from the most important on, and the bags' held-out answers.

    `n_pairs` None chooses a number.
    """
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
    found = trainer.fit_members(members, rate, seed)
    bags = [each.fitted.trees for each in found]

    weights, unit = np.ones(len(table)) if weights is None else weights, objective.unit
    tables = tabulate(table, weights, features, objective.origins, bags, pairs, n_threads)
    noise = Noise.of(objective, tables.scores, weights, parting_groups(table))
    with serial_blas():
        terms = [_refined(term, tables, noise, signs) for term in tables.terms]
    terms = [term.scaled(unit) for term in terms if abs(term.effects).max() > _NEGLIGIBLE]
    terms.sort(key=lambda term: -term.importance)
    return objective.shift + unit * tables.intercepts, terms, trainer.answers(found)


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


def _refined(term: Term, tables: Tables, noise: Noise, signs: np.ndarray) -> Term:
    """A column's term with any curve smoothed, and with the sampling error in its spreads."""
    if len(term.axes) > 1:
        return term
    (column, cuts), effects, shares = term.axes[0], term.effects.copy(), term.shares
    variances = noise.by_cell(tables.cells[column], shares)
    # A cell of few rows is drawn to 0, so it errs by no more than the effects differ.
    prior = shares @ (effects**2 + variances)
    if cuts is not None:
        curve, variances[1:] = smooth(effects[1:], shares[1:], variances[1:])
        effects[1:] = monotone(curve, signs[column]) if signs[column] else curve
        effects -= shares @ effects
    variances = variances * prior / (variances + prior)
    return term._replace(effects=effects, spreads=np.sqrt(variances + term.spreads**2))
