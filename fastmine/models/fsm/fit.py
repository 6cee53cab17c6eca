"""One fit: from labelled rows and prior rules to nodes of either kind."""

from collections.abc import Collection
from dataclasses import dataclass, replace

import numpy as np

from fastmine._core import dispatch
from fastmine._core.threads import usable_threads
from fastmine.data.folds import as_generator
from fastmine.data.labels import in_cheapest_mistakes
from fastmine.data.preprocessing.bins import Bins
from fastmine.data.preprocessing.coder import CodedRows, Coder
from fastmine.data.preprocessing.target_encoding import TargetEncoding
from fastmine.data.schema import Encoded
from fastmine.models.base import decide
from fastmine.models.common.feature_selection import held_out, select_columns
from fastmine.models.common.holdout import NEVER_HELD_OUT, HoldOut
from fastmine.models.common.resampling import effective_weights, weights_of
from fastmine.models.fsm import priors, settings
from fastmine.models.fsm.clusters import cluster, nodes_of
from fastmine.models.fsm.growth import MAX_SAMPLE, Grown, Growth, shuffled
from fastmine.models.fsm.nodes import Form, Nodes, Tiled
from fastmine.models.fsm.rectangles import ROWS_FOR_ONE_CLUSTER, Examples, Rectangles, Search
from fastmine.models.tree.training import Training
from fastmine.rules.rule import Rule

_ROWS_FOR_ONE_NODE = 400
_MAX_IMAGINED = 4  # rows for each real one
_MAX_IMAGINED_ROWS = 8000
_SWAPPED_SHARE = 0.3  # of an imagined row's columns


@dataclass
class Lesson:
    table: Encoded
    labels: np.ndarray
    n_classes: int
    weights: np.ndarray | None
    costs: np.ndarray | None
    given: list[Rule]
    target: float | None
    generator: np.random.Generator
    n_threads: int | None
    verbose: bool

    def __post_init__(self) -> None:
        self.plan = HoldOut.none(len(self.table))
        if self.target is None:
            self.plan = HoldOut.make(self.table, self.labels, self.generator, self.n_threads)
        # A level without rows has no score, which drops its factor from every node.
        self.encoding, self.scored = TargetEncoding.learn(
            self.table,
            self.labels,
            self.n_classes,
            self.weights,
            unknown=np.nan,
            unheard=held_out(self.plan),
        )
        selected = None if self.given else select_columns(self.scored, self.labels, self.plan)
        self.coder = Coder.learn(
            self.scored, "standard", self.n_threads, None, selected, self.encoding.is_score
        )
        self.inputs = self.coder.code(self.scored, self.n_threads, np.nan)
        self.relative = None if self.weights is None else self.weights / self.weights.mean()

    def fuzzy_nodes(self, membership: str, rotations: Collection[bool]) -> Grown:
        """The best of the rotations that make a difference; or the smallest that is good enough."""
        inputs, labels, weights, plan = self.inputs, self.labels, self.relative, self.plan
        if self.given:
            more, their_labels = priors.imagine(
                self.given, self.table, self.encoding, self.coder, self.generator
            )
            inputs = CodedRows(*map(np.concatenate, zip(inputs, more, strict=True)))
            labels = np.concatenate([labels, their_labels])
            weights = None if weights is None else np.r_[weights, np.ones(len(their_labels))]
            never = np.full(len(their_labels), NEVER_HELD_OUT)
            plan = plan._replace(folds=np.concatenate([plan.folds, never]))
        n_turning = np.count_nonzero(~self.encoding.is_score[self.coder.numbers])
        can_rotate = membership == "gaussian" and bool(n_turning > 1)
        seed, candidates = self.generator.integers(2**63), []
        for rotated in sorted({each and can_rotate for each in rotations}):
            form = self._form(membership, rotated)
            own = settings.DEFAULTS.suited_to(form.n_columns, len(labels))
            growth = Growth(
                inputs, labels, form, own, as_generator(seed), self.n_threads, self.costs, weights
            )
            coarse = np.inf if self.target else _ROWS_FOR_ONE_NODE
            candidates.append(growth.run(plan, self.target, coarse, self.verbose))
            # A few wide nodes find no foothold in a fine pattern, such as a chessboard.
            stuck = -self.target if self.target else 0.9 * (1 - form.priors @ form.priors)
            if candidates[-1].loss > stuck and np.bincount(labels).max() > 4 * ROWS_FOR_ONE_CLUSTER:
                candidates.append(growth.run(plan, self.target, ROWS_FOR_ONE_CLUSTER, self.verbose))
        enough = -(self.target or np.inf)
        return min(candidates, key=lambda each: (max(each.loss, enough), len(each.nodes.labels)))

    def rectangles(self, classes: np.ndarray) -> Rectangles:
        table, labels, costs = self.table, self.labels, in_cheapest_mistakes(self.costs)
        n_threads = usable_threads(self.n_threads, 10 * table.values.size)
        # A rule's price is in mistakes, so a unit of weight must be about one row's evidence.
        weights = None if self.weights is None else effective_weights(self.weights)
        training = Training(self.scored, labels, self.n_classes, weights, costs, n_threads)
        order = shuffled(np.arange(len(table)), labels, self.generator)
        first = order[:MAX_SAMPLE]
        outside = np.array([~priors.holds(rule, table) for rule in self.given], dtype=np.uint8)
        bins = Bins.learn(self.scored, self.n_threads)
        search = Search(
            bins,
            bins.code(self.scored.values, self.n_threads),
            training,
            np.array([rule.label for rule in self.given], dtype=np.int32),
            outside.reshape(len(self.given), len(table)),
            order,
            cluster(self.inputs.numbers[first], labels[first], ROWS_FOR_ONE_CLUSTER),
        )
        found = search.run(self.plan, self.target, self.verbose)
        if self.plan.n_folds > 1 and found.cost and not self.given:
            teachers = self.fuzzy_nodes("gaussian", [False]).tiled
            if self._held_out_cost(teachers, training) < found.cost:
                more = [self._imagine(each, fold, search) for fold, each in enumerate(teachers)]
                found = search.run(self.plan, None, self.verbose, more)
        return Rectangles(found, self.given, search, table, self.encoding, classes)

    def boxes_around(self, rectangles: Rectangles) -> tuple[Nodes, Tiled]:
        """For p(x): a node in all columns around the rows that each rule decides."""
        rows = shuffled(np.arange(len(self.table)), self.labels, self.generator)[:MAX_SAMPLE]
        fired, inputs = (
            rectangles.find_leaves(self.table.take(rows), self.n_threads),
            self.inputs.take(rows),
        )
        form, labels = self._form("rectangular", False), rectangles.decisions[fired]
        weights = weights_of(self.relative, rows)
        nodes = nodes_of(form, inputs, labels, fired, settings.DEFAULTS, weights)
        tiled = nodes.tiled()
        dispatch.density.derive_tiles(tiled, inputs)
        return nodes, tiled

    def _form(self, membership: str, rotated: bool) -> Form:
        counts = np.bincount(self.labels, self.relative, self.n_classes)
        return Form.learn(
            membership, rotated, counts, self.coder, self.inputs, self.encoding.is_score
        )

    def _held_out_cost(self, sets: list[Tiled], training: Training) -> float:
        costs = training.costs
        total, matrix = 0.0, 1 - np.eye(self.n_classes) if costs is None else costs
        for fold, nodes in enumerate(sets[: self.plan.n_folds]):
            rows = self.plan.tests(fold)
            decisions = decide(nodes.evaluate(self.inputs.take(rows), self.n_threads)[0], costs)
            total += (matrix[self.labels[rows], decisions] * training.weight_of(rows)).sum()
        return total

    def _imagine(self, teacher: Tiled, fold: int, search: Search) -> Examples:
        """Rows outside the fold with some values from another of their class, as it labels them."""
        rows = np.flatnonzero(self.plan.folds != fold)
        rows = rows[np.argsort(self.labels[rows], kind="stable")]
        copies = min(_MAX_IMAGINED, _MAX_IMAGINED_ROWS // len(self.table))
        own, sizes = np.tile(rows, copies), np.bincount(self.labels[rows])
        starts, labels = sizes.cumsum() - sizes, self.labels[own]
        mates = rows[starts[labels] + self.generator.integers(sizes[labels])]
        table, encoding = self.scored, self.encoding
        swapped = self.generator.random((len(own), len(encoding.source))) < _SWAPPED_SHARE
        values = np.where(swapped[:, encoding.sources], table.values[mates], table.values[own])
        inputs = self.coder.code(replace(table, values=values), self.n_threads, np.nan)
        decisions = decide(teacher.evaluate(inputs, self.n_threads)[0], self.costs)
        codes, weights = search.bins.code(values, self.n_threads), search.training.weight_of(own)
        return Examples(codes, decisions.astype(np.int32), weights)
