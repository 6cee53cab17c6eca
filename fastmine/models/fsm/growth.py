"""Grows FSM's fuzzy nodes in rounds of gradient steps, pruning, merging and adding."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from fastmine._core import dispatch
from fastmine._core.threads import usable_threads
from fastmine.data.preprocessing.coder import CodedRows
from fastmine.models.base import decide
from fastmine.models.common.fuzzy_units import parameters_by_unit
from fastmine.models.common.holdout import HoldOut
from fastmine.models.common.resampling import effective_weights, resample, weights_of
from fastmine.models.fsm import merge_prune
from fastmine.models.fsm.clusters import cluster, nodes_of
from fastmine.models.fsm.nodes import MixtureSpec, Nodes, TiledNodes
from fastmine.models.fsm.settings import FSMSettings
from fastmine.progress import track

MAX_SAMPLE = 30_000  # rows, for everything but the gradient steps
_MAX_NODES = 4096
_MAX_PARAMETERS = 2**22
_DRAWS = 4  # draws for each weighted row of a small table, so that light ones are seen too
_SLOW_GROWTH = 0.4  # towards a given accuracy, which should not be overshot


class Grown(NamedTuple):
    nodes: Nodes
    tiled: list[TiledNodes]  # one for each of the hold-out's sets
    loss: float  # of the held-out rows; or minus the training accuracy, if that is the aim


@dataclass
class _NodeSet:
    """One set's nodes, with its training and validation rows."""

    rows: np.ndarray  # in a random order
    sample: CodedRows  # the first of them
    labels: np.ndarray
    weights: np.ndarray | None
    held_out: np.ndarray
    nodes: Nodes
    tiled: TiledNodes


@dataclass
class Growth:
    """The rows and settings with which a mixture is grown."""

    inputs: CodedRows
    labels: np.ndarray
    spec: MixtureSpec
    settings: FSMSettings
    generator: np.random.Generator
    n_threads: int | None
    costs: np.ndarray | None
    weights: np.ndarray | None  # with a mean of 1

    def run(
        self, holdout: HoldOut, target: float | None, rows_for_one: float, verbose: bool
    ) -> Grown:
        """Grow until the training accuracy is `target`, or the held-out rows stop gaining."""
        sets = [self._start(holdout, fold, rows_for_one) for fold in range(holdout.n_sets)]
        best, n_misses = Grown(sets[-1].nodes, [], np.inf), 0
        for _ in track(range(40 if target else 8 if holdout.n_folds else 1), "Growing", verbose):
            self._adapt(sets, 1)
            for each in sets:
                self._simplify(each)
            self._adapt(sets, 0.5)
            loss = self._loss(sets) if target is None else -self._accuracy(sets[-1])
            n_misses = 0 if loss < best.loss else n_misses + 1
            if not n_misses:
                best = Grown(sets[-1].nodes, [each.tiled for each in sets], loss)
            if n_misses == (6 if target else 2) or (target and -loss >= target):
                break
            for each in sets:
                self._add(each, _SLOW_GROWTH if target else self.settings.growth)
        if holdout.n_sets > 1 or not holdout.n_folds:
            return best
        (last,) = sets
        last.rows, last.nodes = np.arange(len(self.labels)), best.nodes
        self._adapt(sets, 0.5, 2)
        return Grown(last.nodes, [last.tiled], best.loss)

    def _start(self, holdout: HoldOut, fold: int, rows_for_one: float) -> _NodeSet:
        rows = shuffled(np.flatnonzero(holdout.folds != fold), self.labels, self.generator)
        chosen = rows[:MAX_SAMPLE]
        sample, labels = self.inputs.take(chosen), self.labels[chosen]
        clusters = cluster(sample.numbers, labels, rows_for_one)
        weights = weights_of(self.weights, chosen)
        nodes = nodes_of(self.spec, sample, labels, clusters, self.settings, weights)
        # The sample may hold more than its share of a rare class.
        totals = np.bincount(self.labels[rows], weights_of(self.weights, rows))
        undersampling = totals[nodes.labels] / np.bincount(labels, weights)[nodes.labels]
        nodes.parameters[:, -1] += np.log(undersampling)
        return _NodeSet(rows, sample, labels, weights, holdout.tests(fold), nodes, nodes.tiled())

    def _adapt(self, sets: list[_NodeSet], share: float, length: float = 1) -> None:
        """Take Adam's steps: `share` scales their rate and number, and `length` the number too."""
        for each in sets:
            each.tiled = each.nodes.tiled()
        settings, tiled = self.settings, [each.tiled for each in sets]
        n_steps = max(int(share * length * settings.n_steps), 2)
        batch_size = int(min(max(4 * len(self.labels) ** 0.5, 32), 1024))
        draws = _DRAWS if len(self.labels) <= MAX_SAMPLE else 1
        if self.weights is not None:
            settings = settings.with_priors_times(draws / effective_weights(self.weights).mean())
        dispatch.adam.adapt(
            tiled,
            [resample(each.rows, self.weights, self.generator, draws) for each in sets],
            self.inputs,
            self.labels,
            settings._replace(rate=share * settings.rate)._asdict(),
            batch_size,
            n_steps,
            usable_threads(self.n_threads, n_steps * batch_size * tiled[0].tiles.size / 20),
        )
        for each in sets:
            parameters = parameters_by_unit(each.tiled.parameters, len(each.nodes.labels))
            each.nodes = each.nodes._replace(parameters=parameters.astype(np.float32))

    def _simplify(self, own: _NodeSet) -> None:
        """Drop idle nodes, merge duplicates, and remove conditions that say too little."""
        nodes, winners = own.nodes, own.tiled.evaluate(own.sample, self.n_threads).winners
        right = (nodes.labels[winners] == own.labels) * (1 if own.weights is None else own.weights)
        correct = np.bincount(winners, right, len(nodes.labels))
        nodes, correct = merge_prune.without_idle(nodes, correct)
        nodes, correct = merge_prune.with_duplicates_merged(
            nodes, correct, self.settings.merge_distance
        )
        own.nodes = merge_prune.with_columns_selected(nodes, correct, self.settings.relevance)

    def _add(self, own: _NodeSet, growth: float) -> None:
        """Add nodes at rows that are drawn in proportion to 1 - p(true class)."""
        n_nodes, height = own.nodes.parameters.shape
        room = min(_MAX_NODES, _MAX_PARAMETERS // height) - n_nodes
        probabilities = own.tiled.evaluate(own.sample, self.n_threads).probabilities
        residuals = 1 - probabilities[np.arange(len(own.labels)), own.labels] + 1e-6
        residuals = residuals if own.weights is None else residuals * own.weights
        drawn = np.argsort(self.generator.exponential(size=len(residuals)) / residuals)
        drawn = drawn[: max(min(max(int(growth * n_nodes), 1), room), 0)]
        own.nodes = merge_prune.with_new_nodes(
            own.nodes, own.sample.take(drawn), own.labels[drawn], self.settings.reach
        )

    def _loss(self, sets: list[_NodeSet]) -> float:
        """The validation Brier score, less a little log density, plus a penalty for each node."""
        total, total_weight, n_columns = 0.0, 0.0, max(self.spec.n_columns, 1)
        for each in sets:
            rows = each.held_out
            if len(rows):
                probabilities, logs, _ = each.tiled.evaluate(self.inputs.take(rows), self.n_threads)
                probabilities[np.arange(len(rows)), self.labels[rows]] -= 1
                squares, fits = probabilities**2, np.maximum(logs / n_columns, -10)
                if (weights := weights_of(self.weights, rows)) is not None:
                    squares, fits = squares * weights[:, None], fits * weights
                total += squares.sum() - self.settings.density_weight * fits.sum()
                total_weight += len(rows) if weights is None else weights.sum()
        penalty = self.settings.node_penalty * len(sets[-1].nodes.labels) / len(sets[-1].labels)
        return total / (total_weight or 1) + penalty

    def _accuracy(self, own: _NodeSet) -> float:
        probabilities = own.tiled.evaluate(self.inputs, self.n_threads).probabilities
        return float(
            np.average(decide(probabilities, self.costs) == self.labels, None, self.weights)
        )


def shuffled(rows: np.ndarray, labels: np.ndarray, generator: np.random.Generator) -> np.ndarray:
    """The rows in a random order, except that the first MAX_SAMPLE include all rare classes."""
    rows = generator.permutation(rows)
    if len(rows) <= MAX_SAMPLE:
        return rows
    rare = (np.bincount(labels[rows]) < 20 * len(rows) / MAX_SAMPLE)[labels[rows]]
    early = np.sort(np.argsort(~rare, kind="stable")[:MAX_SAMPLE])
    return np.concatenate([rows[early], np.delete(rows, early)])
