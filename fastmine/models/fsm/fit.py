"""The steps of one fit of FSM, from labelled rows and prior rules to fuzzy nodes or rectangles."""

from collections.abc import Collection
from dataclasses import dataclass, replace

import numpy as np

from fastmine._core import dispatch
from fastmine._core.threads import usable_threads
from fastmine.data.folds import as_generator, ordering_times, parting_groups
from fastmine.data.labels import in_cheapest_mistakes
from fastmine.data.preprocessing.bins import Bins
from fastmine.data.preprocessing.coder import CodedRows, Coder
from fastmine.data.preprocessing.target_encoding import TargetEncoding
from fastmine.data.schema import Encoded
from fastmine.data.weights import design_effect
from fastmine.models.base import decide
from fastmine.models.common.feature_selection import held_out, select_columns
from fastmine.models.common.holdout import NEVER_HELD_OUT, HoldOut
from fastmine.models.common.parameters import is_auto
from fastmine.models.common.resampling import effective_weights, weights_of
from fastmine.models.fsm import priors, settings
from fastmine.models.fsm.clusters import cluster, nodes_of
from fastmine.models.fsm.growth import MAX_SAMPLE, Grown, Growth, shuffled
from fastmine.models.fsm.nodes import MixtureSpec, Nodes, TiledNodes
from fastmine.models.fsm.ordering import put_in_order
from fastmine.models.fsm.penalties import premiums
from fastmine.models.fsm.rectangles import as_rules
from fastmine.models.fsm.search import Examples, FoundBoxes, Search
from fastmine.models.tree.fitted import RuleList
from fastmine.models.tree.objective import choose_objective
from fastmine.models.tree.outcomes import Classes
from fastmine.models.tree.training import Training
from fastmine.rules.rule import Rule

_ROWS_FOR_ONE_NODE = 400
_ROWS_FOR_ONE_CLUSTER = 25
_TEACHER_ALPHA = 0.4  # a factor on alpha, since labels from a teacher model are less noisy
_TRUST = 0.7  # the share of a row's weight that goes by the teacher's probabilities
_LEAST_SHARE = 0.002  # of a row's weight, for a class to be worth a copy of the row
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
            if (
                candidates[-1].loss > stuck
                and np.bincount(labels).max() > 4 * _ROWS_FOR_ONE_CLUSTER
            ):
                candidates.append(growth.run(holdout, target, _ROWS_FOR_ONE_CLUSTER, self.verbose))
        enough = -(target or np.inf)
        return min(candidates, key=lambda each: (max(each.loss, enough), len(each.nodes.labels)))

    def rectangles(
        self, classes: np.ndarray, objective: str, max_rules: int | None
    ) -> RuleList[Classes]:
        """Search for crisp rules. If Gaussian nodes validate better, distil them into rules."""
        search = self._search(self._training(objective), max_rules)
        found = search.run(self.holdout, self.verbose)
        if self.holdout.n_folds > 1 and found.cost and not self.prior_rules:
            found = self._taught(found, search)
        codes = search.codes
        if self.encoding.means:
            codes = search.bins.code(self.encoding.transform(self.table).values, self.n_threads)
        found = put_in_order(found, search, codes)
        return as_rules(found, self.prior_rules, search, self.table, self.encoding, classes)

    def boxes_around(self, rectangles: RuleList[Classes]) -> tuple[Nodes, TiledNodes]:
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

    def _training(self, objective: str) -> Training:
        table, labels, costs = self.table, self.labels, in_cheapest_mistakes(self.costs)
        n_threads = usable_threads(self.n_threads, 10 * table.values.size)
        # A rule's penalty is counted in mistakes, so a weight of 1 must be about one row.
        weights = None if self.weights is None else effective_weights(self.weights)
        unit = design_effect(labels, weights, parting_groups(table), ordering_times(table))
        training = Training(
            self.scored, labels, self.n_classes, weights, costs, n_threads, unit=unit
        )
        # A target accuracy counts errors, and so do prior rules that state no risk.
        if is_auto(objective) and (self.prior_rules or self.target_accuracy):
            has_risks = not self.target_accuracy and any(rule.risk for rule in self.prior_rules)
            objective = "probability" if has_risks else "errors"
        return training._replace(objective=choose_objective(objective, training))

    def _search(self, training: Training, max_rules: int | None) -> Search:
        table, labels, bins = self.table, self.labels, Bins.learn(self.scored, self.n_threads)
        order = shuffled(np.arange(len(table)), labels, self.generator)
        first, clusters = order[:MAX_SAMPLE], order[:0]
        if training.objective == "errors":
            clusters = cluster(self.inputs.numbers[first], labels[first], _ROWS_FOR_ONE_CLUSTER)
        outside = np.array([~priors.holds(rule, table) for rule in self.prior_rules], np.uint8)
        return Search(
            bins,
            bins.code(self.scored.values, self.n_threads),
            training,
            premiums(bins, self.encoding, training.objective),
            np.array([rule.label for rule in self.prior_rules], dtype=np.int32),
            outside.reshape(len(self.prior_rules), len(table)),
            order,
            clusters,
            self.target_accuracy,
            max_rules,
        )

    def _spec(self, membership: str, rotated: bool) -> MixtureSpec:
        counts = np.bincount(self.labels, self.relative_weights, self.n_classes)
        return MixtureSpec.learn(
            membership, rotated, counts, self.coder, self.inputs, self.encoding.is_score
        )

    def _taught(self, found: FoundBoxes, search: Search) -> FoundBoxes:
        teachers = self.fuzzy_nodes("gaussian", [False]).tiled
        if self._held_out_cost(teachers, search) >= found.cost:
            return found
        if not search.counts_errors:
            return search.refine(found, self._soften(teachers[-1], search))
        more = [self._synthesize(each, fold, search) for fold, each in enumerate(teachers)]
        return search.run(self.holdout, self.verbose, more)

    def _held_out_cost(self, sets: list[TiledNodes], search: Search) -> float:
        total, training = 0.0, search.training
        for fold, nodes in enumerate(sets[: self.holdout.n_folds]):
            rows = self.holdout.tests(fold)
            shares = nodes.evaluate(self.inputs.take(rows), self.n_threads).probabilities
            if search.counts_errors:
                losses = search.costs[self.labels[rows], decide(shares, training.costs)]
            else:
                losses = -np.log(shares[np.arange(len(rows)), self.labels[rows]].clip(1e-6))
            total += (losses * training.weight_of(rows)).sum()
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
        codes, weights = search.bins.code(values, self.n_threads), search.training.weight_of()
        unit = _TEACHER_ALPHA * (1 + len(own) / len(weights))
        return Examples(codes, decisions.astype(np.int32), weights[own], weights, unit)

    def _soften(self, teacher: TiledNodes, search: Search) -> Examples:
        """Move part of each row's weight to the other classes that the teacher gives a chance."""
        shares = _TRUST * teacher.evaluate(self.inputs, self.n_threads).probabilities
        shares[np.arange(len(shares)), self.labels] = 0
        shares[shares < _LEAST_SHARE] = 0
        (rows, labels), weights = np.nonzero(shares), search.training.weight_of()
        moved, left = shares[rows, labels] * weights[rows], (1 - shares.sum(axis=1)) * weights
        return Examples(search.codes[rows], labels.astype(np.int32), moved, left, _TEACHER_ALPHA)
