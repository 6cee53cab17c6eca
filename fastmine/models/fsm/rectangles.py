"""FSM's rectangular nodes as an ordered list of crisp rules, in the table's own terms."""

import numpy as np

from fastmine._core.hist.binning import MISSING
from fastmine.data.preprocessing.bins import Bins
from fastmine.data.preprocessing.target_encoding import TargetEncoding
from fastmine.data.schema import Encoded
from fastmine.models.base import decide
from fastmine.models.fsm.penalties import USUAL_MISTAKES
from fastmine.models.fsm.search import FoundBoxes, Search, passing_bins
from fastmine.models.tree.fitted import RuleList
from fastmine.models.tree.outcomes import Classes
from fastmine.rules.conditions import Condition, interval_of, levels_of, merge
from fastmine.rules.routing import Router
from fastmine.rules.rule import Rule


def as_rules(
    found: FoundBoxes,
    given: list[Rule],
    search: Search,
    table: Encoded,
    encoding: TargetEncoding,
    classes: np.ndarray,
) -> RuleList[Classes]:
    """The `search` saw the `table` through the `encoding`. The rules name its own levels."""
    schema, bins, training = table.schema, search.bins, search.training._replace(table=table)
    fills = bins.fills[: len(schema)].copy()
    for own in encoding.means:
        fills[own.column] = np.nan if table.has_missing[own.column] else own.counts[2:].argmax()
    premises = []
    for box in found.boxes:
        known = given[box["prior"]].conditions if box["prior"] >= 0 else ()
        bounds = box["bounds"][: box["n_bounds"]]
        premises.append(merge([*known, *(_condition(b, bins, encoding, fills) for b in bounds)]))
    premises.append(())
    del premises[premises.index(()) + 1 :]

    def outcomes(router: Router) -> Classes:
        counts, weights = training.counts(training.leaves_in(router), len(premises))
        if encoding.means:
            weights = _cross_fitted(weights, found.boxes[: len(premises) - 1], search)
        shares = weights + _pseudocounts(found, search)[: len(premises)]
        return Classes.learn(counts, shares, training, classes, weights)

    return RuleList(premises, schema, fills, outcomes)


def _cross_fitted(weights: np.ndarray, boxes: np.ndarray, search: Search) -> np.ndarray:
    """Each rule's weight by class as the search saw it.

    A level's own rows decided which boxes it is in, so only these shares are unbiased.
    """
    training = search.training
    shares = training.totals(search.router(search.codes).route(boxes), len(weights))
    if not search.counts_errors:
        return shares
    # A rule must not name a class that the rows which it covers speak against.
    agree = decide(shares, training.costs) == decide(weights, training.costs)
    return np.where(agree[:, None], shares, weights)


def _pseudocounts(found: FoundBoxes, search: Search) -> np.ndarray:
    """By rule and class. For errors, a prior rule is worth a few rows, and a trace breaks ties."""
    boxes = found.boxes
    if not search.counts_errors:
        return np.tile(search.pseudocounts, (len(boxes) + 1, 1))
    sizes = np.r_[np.where(boxes["prior"] >= 0, USUAL_MISTAKES, 1e-9), 1e-9]
    labels = np.r_[boxes["label"], found.default]
    return sizes[:, None] * (labels[:, None] == np.arange(search.training.n_classes))


def _condition(
    bound: np.void, bins: Bins, encoding: TargetEncoding, fills: np.ndarray
) -> Condition:
    place, passes, schema = int(bound["column"]), passing_bins(bound), encoding.source
    j, keys = int(encoding.sources[place]), bins.keys_of(place)
    if j in encoding.places:
        scores = encoding.scores[j][:, encoding.places[j].searchsorted(place)]
        scores = np.where(np.isnan(scores), bins.fills[place], scores)
        passing = passes[np.where(np.isnan(scores), MISSING, keys.searchsorted(scores))]
        or_missing, negated = bool(passing[0] and np.isnan(fills[j])), bool(passing[1])
        return levels_of(schema, j, np.flatnonzero(passing[2:] != negated), negated, or_missing)
    or_missing = bool(passes[MISSING] and np.isnan(fills[j]))
    if j in schema.levels:
        passing = passes[keys[1:].astype(np.intp)]
        negated = bool(2 * passing.sum() > len(passing))
        return levels_of(schema, j, np.flatnonzero(passing != negated), negated, or_missing)
    edges = [-np.inf, *keys.tolist(), np.inf]
    return interval_of(schema, j, edges[bound["low"]], edges[bound["high"] + 1], or_missing)
