"""FSM's rectangular nodes: an ordered list of crisp rules.

Alpha is the penalty for a rule, counted in errors. The list is searched at falling values of alpha,
and held-out rows choose among them.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from itertools import repeat
from typing import NamedTuple

import numpy as np

from fastmine._core.fsm.box_search import BOX, BoxList
from fastmine._core.hist.binning import MISSING
from fastmine.data.preprocessing.bins import Bins
from fastmine.data.preprocessing.target_encoding import TargetEncoding
from fastmine.data.schema import Encoded
from fastmine.models.base import decide
from fastmine.models.common.holdout import HoldOut
from fastmine.models.tree.fitted import RuleList
from fastmine.models.tree.outcomes import Classes
from fastmine.models.tree.training import Training
from fastmine.parallel import on_threads
from fastmine.progress import track
from fastmine.rules.conditions import Condition, interval_of, levels_of, merge
from fastmine.rules.routing import Router
from fastmine.rules.rule import Rule

ROWS_FOR_ONE_CLUSTER = 25
_USUAL_ALPHA = 2.8  # for a rule with one premise; most small tables choose about this
_BOX_SHARE = 0.7  # the share of alpha for the rule itself; the rest is paid for each premise
_ALPHA_STEP = 2**0.5
_TEACHER_ALPHA = 0.4  # a factor on alpha, since labels from a teacher model are less noisy
_MAX_SEARCHED_ROWS = 200_000  # the rest join in at the chosen alpha
_PATIENCE = 3
_RUN_ROWS = 8  # the rows that may be alike because they are close in time
_FIRST_BOUNDS = 8


class Rectangles(RuleList[Classes]):
    """The rules, of which the first that holds decides. The last is a default."""

    def __init__(
        self,
        found: "FoundBoxes",
        given: list[Rule],
        search: "Search",
        table: Encoded,
        encoding: TargetEncoding,
        classes: np.ndarray,
    ) -> None:
        """The `search` saw the `table` through the `encoding`. The rules name its own levels."""
        (boxes, default, _), schema, bins = found, table.schema, search.bins
        fills = bins.fills[: len(schema)].copy()
        for own in encoding.means:
            fills[own.column] = np.nan if table.has_missing[own.column] else own.counts[2:].argmax()
        premises, self._pseudocounts = [], np.zeros((len(boxes) + 1, len(classes)))
        for box in boxes:
            known = given[box["prior"]].conditions if box["prior"] >= 0 else ()
            bounds = (_condition(each, bins, encoding, fills) for each in _bounds(box))
            premises.append(merge([*known, *bounds]))
        premises.append(())
        # A prior rule counts as a few rows. A tiny count gives a class to a rule without rows.
        pseudocount = np.r_[np.where(boxes["prior"] >= 0, _USUAL_ALPHA, 1e-9), 1e-9]
        self._pseudocounts[np.arange(len(pseudocount)), np.r_[boxes["label"], default]] = (
            pseudocount
        )
        del premises[premises.index(()) + 1 :]
        # A level's own rows decided which boxes it is in, so only cross-fitted shares are unbiased.
        self._shares = search.totals(boxes[: len(premises) - 1]) if encoding.means else None
        training = search.training._replace(table=table)
        super().__init__(premises, schema, fills, partial(self._outcomes, training, classes))

    def _outcomes(self, training: Training, classes: np.ndarray, router: Router) -> Classes:
        counts, weights = training.counts(training.leaves_in(router), len(router.leaves))
        if self._shares is not None:
            # A rule must not name a class that the rows which it covers speak against.
            agree = decide(self._shares, training.costs) == decide(weights, training.costs)
            weights = np.where(agree[:, None], self._shares, weights)
        return Classes.learn(counts, weights + self._pseudocounts[: len(counts)], training, classes)


class Examples(NamedTuple):
    """Synthetic rows, labelled by a teacher model, that a list also learns from."""

    codes: np.ndarray
    labels: np.ndarray
    weights: np.ndarray


class FoundBoxes(NamedTuple):
    boxes: np.ndarray
    default: int
    cost: float  # of the held-out rows


@dataclass
class Search:
    """The binned training rows, and the search for a list of boxes on them."""

    bins: Bins
    codes: np.ndarray
    training: Training
    given: np.ndarray  # the prior rules' classes
    outside: np.ndarray  # uint8, by prior rule and row: 1 where the rule does not hold
    order: np.ndarray  # a random permutation of the rows
    clusters: np.ndarray  # the cluster of each of the first rows in that order

    def run(
        self, plan: HoldOut, target: float | None, verbose: bool, more: Sequence[Examples] = ()
    ) -> FoundBoxes:
        """Find the list whose alpha reaches the `target` accuracy, or does best on new rows.

        `more` has an entry for each of the plan's sets, if for any.
        """
        n_rows = len(self.order)
        rows = self.order[: n_rows if target else _MAX_SEARCHED_ROWS]
        unit = _TEACHER_ALPHA * (1 + len(more[-1].labels) / n_rows) if more else 1
        lists, n_threads = [], self.training.n_threads
        for fold, examples in zip(range(plan.n_sets), more or repeat(None), strict=False):
            learnt, held_out = rows[plan.folds[rows] != fold], plan.tests(fold)
            lists.append(
                self._list(learnt, held_out, examples, 1 if plan.n_sets > 1 else n_threads)
            )
            lists[-1].start(self._first_boxes(plan.folds[self.order[: len(self.clusters)]] != fold))
        alphas, boxes, costs, total = [], [], [], self.training.weight_of().sum()
        alike = _rows_alike(self.training.table)
        for alpha in track(list(_alphas(len(rows), target, alike)), "Searching", verbose):
            # The last list has the most rows, and so starts first.
            list(on_threads(partial(_converge, alpha=unit * alpha), lists[::-1], n_threads))
            if target and lists[-1].errors()[2] <= (1 - target) * total + 1e-9:
                break
            alphas.append(alpha)
            boxes.append(lists[-1].to_array())
            costs.append(sum(each.errors()[1] for each in lists[: plan.n_folds]))
            if len(costs) > _PATIENCE and min(costs[-_PATIENCE:]) > 1.05 * min(costs) + 1:
                break
        if not plan.n_folds:
            return FoundBoxes(lists[-1].to_array(), lists[-1].default, 0)
        best = _choose(np.array(alphas), np.array(costs), np.array(list(map(len, boxes))), alike)
        final = lists[-1]
        if plan.n_sets == 1:
            final = self._list(self.order, self.order[:0], None, n_threads)
        final.start(boxes[best])
        _converge(final, unit * alphas[best] * n_rows / len(rows))
        return FoundBoxes(final.to_array(), final.default, costs[best])

    def totals(self, boxes: np.ndarray) -> np.ndarray:
        """Sum the weights of the rows that each box decides, by class. The default comes last."""
        fired, training = np.full(len(self.codes), len(boxes)), self.training
        for i, box in reversed(list(enumerate(boxes))):
            rows = np.arange(len(fired))
            if box["prior"] >= 0:
                rows = rows[self.outside[box["prior"]] == 0]
            for bound in _bounds(box):
                rows = rows[_passes(bound)[self.codes[rows, bound["column"]]]]
            fired[rows] = i
        shape = len(boxes) + 1, training.n_classes
        cells = fired * shape[1] + training.labels
        return np.bincount(cells, training.weights, shape[0] * shape[1]).reshape(shape)

    def _list(
        self, learnt: np.ndarray, held_out: np.ndarray, more: Examples | None, n_threads: int
    ) -> BoxList:
        table, labels, n_classes, weights, costs, *_ = self.training
        rows = np.concatenate([np.sort(learnt), held_out])
        codes, labels = self.codes.take(rows, axis=0), labels[rows]
        if more:
            codes, labels = np.vstack([more.codes, codes]), np.concatenate([more.labels, labels])
        if weights is not None:
            weights = np.concatenate([more.weights, weights[rows]]) if more else weights[rows]
        return BoxList(
            codes,
            labels,
            len(labels) - len(held_out),
            self.bins.counts.tolist(),
            self.bins.is_categorical.tolist(),
            table.has_missing.tolist(),
            1 - np.eye(n_classes) if costs is None else costs,
            np.pad(self.outside[:, rows], ((0, 0), (len(labels) - len(rows), 0))),
            n_threads,
            weights,
        )

    def _first_boxes(self, learnt: np.ndarray) -> np.ndarray:
        """Start with the prior rules, and then a box around most of each cluster's rows.

        Small classes come first. A box has only the bounds that keep most other rows out.
        """
        rows, clusters = self.order[: len(learnt)][learnt], self.clusters[learnt]
        codes, labels = self.codes[rows], self.training.labels[rows]
        names, first = np.unique(clusters, return_index=True)
        order = np.argsort(np.bincount(labels)[labels[first]], kind="stable")
        ends = np.empty((2, len(names), codes.shape[1]), dtype=np.uint8)
        for i, name in enumerate(names[order]):
            own = np.sort(codes[clusters == name].T, kind="stable")
            ends[:, i] = own[:, [len(own.T) // 20, len(own.T) * 19 // 20]].T
        few = codes[:500, None]
        inside = np.where(ends[1] == MISSING, 1, ((ends[0] <= few) & (few <= ends[1])).mean(axis=0))
        columns = np.argsort(inside, axis=1, kind="stable")[:, :_FIRST_BOUNDS]
        low, high, inside = (np.take_along_axis(each, columns, 1) for each in (*ends, inside))

        boxes = np.zeros(len(self.given) + len(names), BOX)
        boxes["label"] = np.concatenate([self.given, labels[first][order]])
        boxes["prior"] = np.concatenate([np.arange(len(self.given)), np.full(len(names), -1)])
        boxes["n_bounds"][len(self.given) :] = (inside <= 0.9).sum(axis=1)
        bounds = boxes["bounds"][len(self.given) :, : columns.shape[1]]
        passes = (low[..., None] <= np.arange(256)) & (np.arange(256) <= high[..., None])
        passes[..., MISSING] = ~self.training.table.has_missing[columns]
        bounds["bins"] = np.packbits(passes, axis=-1, bitorder="little").view("<u8")
        bounds["column"] = columns
        bounds["low"], bounds["high"] = np.where(
            self.bins.is_categorical[columns], [[[1]], [[0]]], [low, high]
        )
        return boxes[(boxes["n_bounds"] > 0) | (boxes["prior"] >= 0)]


def _bounds(box: np.void) -> np.ndarray:
    return box["bounds"][: box["n_bounds"]]


def _passes(bound: np.void) -> np.ndarray:
    """Return a mask of the bins that pass."""
    return np.unpackbits(bound["bins"].view("u1"), bitorder="little").view(bool)


def _condition(
    bound: np.void, bins: Bins, encoding: TargetEncoding, fills: np.ndarray
) -> Condition:
    place, passes, schema = int(bound["column"]), _passes(bound), encoding.source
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


def _rows_alike(table: Encoded) -> float:
    """Estimate how many rows form one independent observation, which a rule could memorise."""
    if table.groups is not None:
        return float(np.bincount(table.groups)[table.groups].mean())
    return 1 if table.times is None else _RUN_ROWS


def _alphas(n_rows: int, target: float | None, alike: float) -> Iterator[float]:
    highest = max(n_rows / 500, 8, min(8 * alike, n_rows / 20))
    highest, lowest = (n_rows / 4, 0.3) if target else (highest, 0.7)
    alpha = highest if n_rows >= 12 else lowest
    while alpha >= lowest:
        yield alpha
        alpha /= _ALPHA_STEP


def _converge(boxes: BoxList, alpha: float) -> None:
    while boxes.improve(_BOX_SHARE * alpha, (1 - _BOX_SHARE) * alpha):
        pass


def _choose(alphas: np.ndarray, costs: np.ndarray, sizes: np.ndarray, alike: float) -> int:
    """Choose an alpha by smoothed held-out costs. An unusual one must beat their noise."""
    usual = alphas.clip(_USUAL_ALPHA, _USUAL_ALPHA * alike)
    padded, distance = np.pad(costs, 1, mode="edge"), np.abs(np.log(alphas / usual))
    smooth = np.minimum((padded[:-2] + 2 * costs + padded[2:]) / 4, costs + np.sqrt(costs + 1))
    penalty = 1.5 * distance**2 / (1 + distance) + 0.6 * np.log(sizes + 1)
    return int(np.argmin(smooth + np.sqrt(costs.min() + 1) * penalty))
