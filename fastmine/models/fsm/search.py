"""The search for FSM's list of boxes, at falling penalties among which held-out rows choose."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property, partial
from itertools import repeat
from typing import Any, NamedTuple

import numpy as np

from fastmine._core.fsm.box_risks import RiskList
from fastmine._core.fsm.box_search import BOX, BoxList
from fastmine._core.hist.binning import MISSING
from fastmine.data.preprocessing.bins import Bins
from fastmine.models.common.holdout import HoldOut
from fastmine.models.common.resampling import weights_of
from fastmine.models.fsm.penalties import Penalties
from fastmine.models.tree.objective import believable_rows, class_of_interest
from fastmine.models.tree.training import Training
from fastmine.parallel import on_threads
from fastmine.progress import track

_MAX_ROUNDS = 100  # at one alpha, in case boxes are added and dropped in a circle
_PATIENCE = 3
_FIRST_BOUNDS = 8
_LEAST_ROWS = 3, 5  # of a rule that only names a class, where classes are small and large
_PRIOR_ROWS = 4  # with the table's shares of the classes, in each rule's probabilities
_SPARE_BOXES = 2  # over the limit, so that a new box can displace a weaker one


class Examples(NamedTuple):
    """Rows that a teacher model has labelled, which a list also learns from."""

    codes: np.ndarray
    labels: np.ndarray
    weights: np.ndarray
    real_weights: np.ndarray  # by training row: its weight beside them
    unit: float  # a factor on alpha, since the teacher's labels are less noisy


class FoundBoxes(NamedTuple):
    boxes: np.ndarray
    default: int
    cost: float  # of the held-out rows
    alpha: float


@dataclass
class Search:
    """The binned training rows, and the search for a list of boxes on them."""

    bins: Bins
    codes: np.ndarray
    training: Training
    premiums: np.ndarray  # by column: a factor on the penalty for its premises
    given: np.ndarray  # the prior rules' classes
    outside: np.ndarray  # uint8, by prior rule and row: 1 where the rule does not hold
    order: np.ndarray  # a random permutation of the rows
    clusters: np.ndarray  # the cluster of each of the first rows in that order, if of any
    target: float | None  # the training accuracy at which to stop
    max_rules: int | None

    @property
    def counts_errors(self) -> bool:
        return self.training.objective == "errors"

    @property
    def falls(self) -> bool:
        """Whether the risk must fall from each rule to the next."""
        return not self.counts_errors and self.training.n_classes == 2 and not len(self.given)

    @property
    def costs(self) -> np.ndarray:
        """By class and decision."""
        given = self.training.costs
        return 1 - np.eye(self.training.n_classes) if given is None else given

    @cached_property
    def penalties(self) -> Penalties:
        return Penalties.suited_to(self.training, bool(self.target))

    @cached_property
    def min_rows(self) -> int:
        """The real rows that a rule must decide. A target accuracy may need every single one."""
        training, n_rows = self.training, len(self.order)
        least = believable_rows(n_rows)
        if self.counts_errors and training.costs is None:
            least = int(np.clip(n_rows // (200 * training.n_classes), *_LEAST_ROWS))
        return 1 if self.target else min(least, 1 + n_rows // 10)

    @cached_property
    def pseudocounts(self) -> np.ndarray:
        """By class: what is added to a rule's weights, if it is fitted for its probabilities."""
        totals = np.bincount(self.training.labels, self.training.weights, self.training.n_classes)
        return _PRIOR_ROWS * (totals / totals.sum()).clip(1e-12)

    def run(self, plan: HoldOut, verbose: bool, more: Sequence[Examples] = ()) -> FoundBoxes:
        """Find the list whose alpha reaches the target accuracy, or does best on new rows.

        `more` has an entry for each of the plan's sets, if for any.
        """
        n_rows, target, penalties = len(self.order), self.target, self.penalties
        rows = self.order[: penalties.n_rows]
        unit = more[-1].unit if more else 1
        lists, n_threads = [], self.training.n_threads
        for fold, examples in zip(range(plan.n_sets), more or repeat(None), strict=False):
            learnt, held_out = rows[plan.folds[rows] != fold], plan.tests(fold)
            lists.append(
                self._list(learnt, held_out, examples, 1 if plan.n_sets > 1 else n_threads)
            )
            lists[-1].start(self._first_boxes(plan.folds[self.order[: len(self.clusters)]] != fold))
        boxes, costs, total = [], [], self.training.weight_of().sum()
        for alpha in track(penalties.alphas.tolist(), "Searching", verbose):
            # The last list has the most rows, and so starts first.
            list(on_threads(partial(self._converge, alpha=unit * alpha), lists[::-1], n_threads))
            if target and lists[-1].errors()[2] <= (1 - target) * total + 1e-9:
                break
            boxes.append(lists[-1].to_array())
            costs.append(sum(each.errors()[1] for each in lists[: plan.n_folds]))
            if len(costs) > _PATIENCE and min(costs[-_PATIENCE:]) > 1.05 * min(costs) + 1:
                break
        if not plan.n_folds:
            return FoundBoxes(lists[-1].to_array(), lists[-1].default, 0, alpha)
        best = penalties.choose(np.array(costs), np.array(list(map(len, boxes))))
        final = lists[-1]
        if plan.n_sets == 1 or len(rows) < n_rows:
            final = self.list_of_all()
        final.start(boxes[best])
        alpha = unit * penalties.alphas[best] * n_rows / len(rows)
        self._converge(final, alpha)
        return FoundBoxes(final.to_array(), final.default, costs[best], alpha)

    def refine(self, found: FoundBoxes, more: Examples) -> FoundBoxes:
        """Improve a list on all rows and a teacher's examples, at about its own alpha."""
        own = self._list(self.order, self.order[:0], more, self.training.n_threads)
        own.start(found.boxes)
        for factor in (2, 1):
            self._converge(own, factor * more.unit * found.alpha)
        return found._replace(boxes=own.to_array())

    def list_of_all(self) -> BoxList:
        """An empty list on all training rows, in the table's order."""
        return self._list(np.arange(len(self.order)), self.order[:0], None, self.training.n_threads)

    def router(self, codes: np.ndarray) -> BoxList:
        """A list that leaves its boxes as they are given, to `route` the rows with these bins."""
        plain = self.training._replace(objective="errors")
        return replace(self, codes=codes, training=plain).list_of_all()

    def _list(
        self, learnt: np.ndarray, held_out: np.ndarray, more: Examples | None, n_threads: int
    ) -> BoxList:
        training = self.training
        learnt = np.sort(learnt)
        rows = np.concatenate([learnt, held_out])
        codes, labels = self.codes.take(rows, axis=0), training.labels[rows]
        weights = weights_of(training.weights, rows)
        if more:
            codes, labels = np.vstack([more.codes, codes]), np.concatenate([more.labels, labels])
            weights = np.r_[more.weights, more.real_weights[learnt], training.weight_of(held_out)]
        n_synthetic = len(labels) - len(rows)
        arguments: dict[str, Any] = {
            "bins": codes,
            "labels": labels,
            "n_training": len(labels) - len(held_out),
            "n_bins": self.bins.counts.tolist(),
            "is_categorical": self.bins.is_categorical.tolist(),
            "has_missing": training.table.has_missing.tolist(),
            "outside": np.pad(self.outside[:, rows], ((0, 0), (n_synthetic, 0))),
            "n_threads": n_threads,
            "weights": weights,
            "premiums": self.premiums,
            "min_rows": round(self.min_rows * min(len(learnt) / len(self.order), 1)),
            "n_synthetic": n_synthetic,
        }
        if self.counts_errors:
            return BoxList(costs=self.costs, **arguments)
        return RiskList(self.pseudocounts, class_of_interest(training), self.falls, **arguments)

    def _converge(self, own: BoxList, alpha: float) -> None:
        """Improve the list while it gains boxes. Then drop the weakest of those over the limit."""
        penalties, most = self.penalties.split(alpha), (self.max_rules or 2**20) - 1
        room = most + (most + 2 * self.training.n_classes if self.counts_errors else _SPARE_BOXES)
        for _ in range(_MAX_ROUNDS):
            if not own.improve(*penalties, room):
                break
        while (excess := own.n_boxes - most) > 0:
            boxes = own.to_array()
            weakest = np.lexsort((boxes["worth"], boxes["prior"] >= 0))[: 1 + excess // 4]
            own.start(np.delete(boxes, weakest))
            own.improve(*penalties, 0)

    def _first_boxes(self, learnt: np.ndarray) -> np.ndarray:
        """Start with the prior rules, and then a box around most of each cluster's rows.

        Small classes come first. A box has only the bounds that keep most other rows out.
        """
        given = np.zeros(len(self.given), BOX)
        given["label"], given["prior"] = self.given, np.arange(len(given))
        if not len(learnt):
            return given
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

        boxes = np.zeros(len(names), BOX)
        boxes["label"], boxes["prior"] = labels[first][order], -1
        boxes["n_bounds"] = (inside <= 0.9).sum(axis=1)
        bounds = boxes["bounds"][:, : columns.shape[1]]
        passes = (low[..., None] <= np.arange(256)) & (np.arange(256) <= high[..., None])
        passes[..., MISSING] = ~self.training.table.has_missing[columns]
        bounds["bins"] = np.packbits(passes, axis=-1, bitorder="little").view("<u8")
        bounds["column"] = columns
        bounds["low"], bounds["high"] = np.where(
            self.bins.is_categorical[columns], [[[1]], [[0]]], [low, high]
        )
        return np.concatenate([given, boxes[boxes["n_bounds"] > 0]], dtype=BOX)


def passing_bins(bound: np.void) -> np.ndarray:
    """Return a mask of the bins that pass."""
    return np.unpackbits(bound["bins"].view("u1"), bitorder="little").view(bool)
