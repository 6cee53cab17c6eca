"""The steps of one fit of FSM, from labelled rows and prior rules to fuzzy nodes or rectangles."""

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
from fastmine.models.fsm.nodes import MixtureSpec, Nodes, TiledNodes
from fastmine.models.fsm.rectangles import ROWS_FOR_ONE_CLUSTER, Examples, Rectangles, Search
from fastmine.models.tree.training import Training
from fastmine.rules.rule import Rule

_ROWS_FOR_ONE_NODE = 400
_MAX_SYNTHETIC = 4  # rows for each real one
_MAX_SYNTHETIC_ROWS = 8000
_SWAPPED_SHARE = 0.3  # of a synthetic row's columns


@dataclass
class FSMFit:
    """The training data of one fit, with its hold-out and its coded rows."""

    table: Encoded
    labels: np.ndarray
    n_classes: int
    weights: np.ndarray | None
    costs: np.ndarray | None
    prior_rules: list[Rule]
    target_accuracy: float | None
    generator: np.random.Generator
    n_threads: int | None
    verbose: bool

    def __post_init__(self) -> None:
        self.holdout = HoldOut.none(len(self.table))
        if self.target_accuracy is None:
            self.holdout = HoldOut.make(self.table, self.labels, self.generator, self.n_threads)
        # A level without rows has no score, which drops its factor from every node.
        self.encoding, self.scored = TargetEncoding.learn(
            self.table,
            self.labels,
            self.n_classes,
            self.weights,
            unknown=np.nan,
            validation=held_out(self.holdout),
        )
        selected = (
            None if self.prior_rules else select_columns(self.scored, self.labels, self.holdout)
        )
        self.coder = Coder.learn(
            self.scored, "standard", self.n_threads, None, selected, self.encoding.is_score
        )
        self.inputs = self.coder.code(self.scored, self.n_threads, np.nan)
        self.relative_weights = None if self.weights is None else self.weights / self.weights.mean()

    def fuzzy_nodes(self, membership: str, rotations: Collection[bool]) -> Grown:
        """Grow a mixture for each choice of rotation, and return the best.

        Of those that reach a target accuracy, the best is the smallest.
        """
        inputs, labels, weights = self.inputs, self.labels, self.relative_weights
        holdout, target = self.holdout, self.target_accuracy
        if self.prior_rules:
            more, their_labels = priors.synthesize(
                self.prior_rules, self.table, self.encoding, self.coder, self.generator
            )
            inputs = CodedRows(*map(np.concatenate, zip(inputs, more, strict=True)))
            labels = np.concatenate([labels, their_labels])
            weights = None if weights is None else np.r_[weights, np.ones(len(their_labels))]
            never = np.full(len(their_labels), NEVER_HELD_OUT)
            holdout = holdout._replace(folds=np.concatenate([holdout.folds, never]))
        n_rotating = np.count_nonzero(~self.encoding.is_score[self.coder.numbers])
        can_rotate = membership == "gaussian" and bool(n_rotating > 1)
        seed, candidates = self.generator.integers(2**63), []
        for rotated in sorted({each and can_rotate for each in rotations}):
            spec = self._spec(membership, rotated)
            own = settings.DEFAULTS.suited_to(spec.n_columns, len(labels))
            growth = Growth(
                inputs, labels, spec, own, as_generator(seed), self.n_threads, self.costs, weights
            )
            coarse = np.inf if target else _ROWS_FOR_ONE_NODE
            candidates.append(growth.run(holdout, target, coarse, self.verbose))
            # A few wide nodes cannot learn a fine pattern, such as a chessboard. If they do little
            # better than guessing, start again from more clusters.
            stuck = -target if target else 0.9 * (1 - spec.priors @ spec.priors)
            if candidates[-1].loss > stuck and np.bincount(labels).max() > 4 * ROWS_FOR_ONE_CLUSTER:
                candidates.append(growth.run(holdout, target, ROWS_FOR_ONE_CLUSTER, self.verbose))
        enough = -(target or np.inf)
        return min(candidates, key=lambda each: (max(each.loss, enough), len(each.nodes.labels)))

    def rectangles(self, classes: np.ndarray) -> Rectangles:
        """Search for crisp rules. If Gaussian nodes validate better, distil them into the rules."""
        table, labels, costs = self.table, self.labels, in_cheapest_mistakes(self.costs)
        n_threads = usable_threads(self.n_threads, 10 * table.values.size)
        # A rule's penalty is counted in mistakes, so a weight of 1 must be about one row.
        weights = None if self.weights is None else effective_weights(self.weights)
        training = Training(self.scored, labels, self.n_classes, weights, costs, n_threads)
        order = shuffled(np.arange(len(table)), labels, self.generator)
        first = order[:MAX_SAMPLE]
        outside = np.array([~priors.holds(rule, table) for rule in self.prior_rules], np.uint8)
        bins = Bins.learn(self.scored, self.n_threads)
        search = Search(
            bins,
            bins.code(self.scored.values, self.n_threads),
            training,
            np.array([rule.label for rule in self.prior_rules], dtype=np.int32),
            outside.reshape(len(self.prior_rules), len(table)),
            order,
            cluster(self.inputs.numbers[first], labels[first], ROWS_FOR_ONE_CLUSTER),
        )
        found = search.run(self.holdout, self.target_accuracy, self.verbose)
        if self.holdout.n_folds > 1 and found.cost and not self.prior_rules:
            teachers = self.fuzzy_nodes("gaussian", [False]).tiled
            if self._held_out_cost(teachers, training) < found.cost:
                more = [self._synthesize(each, fold, search) for fold, each in enumerate(teachers)]
                found = search.run(self.holdout, None, self.verbose, more)
        return Rectangles(found, self.prior_rules, search, table, self.encoding, classes)

    def boxes_around(self, rectangles: Rectangles) -> tuple[Nodes, TiledNodes]:
        """A density for the rectangles: a node in all columns around each rule's rows."""
        rows = shuffled(np.arange(len(self.table)), self.labels, self.generator)[:MAX_SAMPLE]
        fired = rectangles.find_leaves(self.table.take(rows), self.n_threads)
        inputs = self.inputs.take(rows)
        spec, labels = self._spec("rectangular", False), rectangles.outcomes.decisions[fired]
        weights = weights_of(self.relative_weights, rows)
        nodes = nodes_of(spec, inputs, labels, fired, settings.DEFAULTS, weights)
        tiled = nodes.tiled()
        dispatch.density.derive_tiles(tiled, inputs)
        return nodes, tiled

    def _spec(self, membership: str, rotated: bool) -> MixtureSpec:
        counts = np.bincount(self.labels, self.relative_weights, self.n_classes)
        return MixtureSpec.learn(
            membership, rotated, counts, self.coder, self.inputs, self.encoding.is_score
        )

    def _held_out_cost(self, sets: list[TiledNodes], training: Training) -> float:
        costs = training.costs
        total, matrix = 0.0, 1 - np.eye(self.n_classes) if costs is None else costs
        for fold, nodes in enumerate(sets[: self.holdout.n_folds]):
            rows = self.holdout.tests(fold)
            found = nodes.evaluate(self.inputs.take(rows), self.n_threads)
            decisions = decide(found.probabilities, costs)
            total += (matrix[self.labels[rows], decisions] * training.weight_of(rows)).sum()
        return total

    def _synthesize(self, teacher: TiledNodes, fold: int, search: Search) -> Examples:
        """Synthetic rows, labelled by the teacher.

        Each is a row outside the fold, with some values taken from another row of its class.
        """
        rows = np.flatnonzero(self.holdout.folds != fold)
        rows = rows[np.argsort(self.labels[rows], kind="stable")]
        copies = min(_MAX_SYNTHETIC, _MAX_SYNTHETIC_ROWS // len(self.table))
        own, sizes = np.tile(rows, copies), np.bincount(self.labels[rows])
        starts, labels = sizes.cumsum() - sizes, self.labels[own]
        mates = rows[starts[labels] + self.generator.integers(sizes[labels])]
        table, encoding = self.scored, self.encoding
        swapped = self.generator.random((len(own), len(encoding.source))) < _SWAPPED_SHARE
        values = np.where(swapped[:, encoding.sources], table.values[mates], table.values[own])
        inputs = self.coder.code(replace(table, values=values), self.n_threads, np.nan)
        decisions = decide(teacher.evaluate(inputs, self.n_threads).probabilities, self.costs)
        codes, weights = search.bins.code(values, self.n_threads), search.training.weight_of(own)
        return Examples(codes, decisions.astype(np.int32), weights)
