"""The choice of k, p and feature weights by leave-one-out, at a cost that is bounded."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from fastmine.data.preprocessing.distance import Distance
from fastmine.data.preprocessing.relevance import MAX_RANKED_ROWS, relevance
from fastmine.data.preprocessing.scaling import Limits, learn_scaling
from fastmine.data.schema import Encoded
from fastmine.models.neighbors import weights as proposals
from fastmine.models.neighbors.index import Index
from fastmine.models.neighbors.leaving_out import LeaveOut
from fastmine.models.neighbors.votes import Outcomes, Voting

MAX_K = 31  # or four times as many, if the best k comes close to that
_MAX_QUERIES = 4000
# The search for weights sees at most this much of the table, and keeps this many terms.
_MAX_ROWS = 20_000
_MAX_CELLS = 4_000_000
_MAX_TERMS = 16_000_000
_NEGLIGIBLE = 0.01  # a column whose terms are below this share of the heaviest one's is dropped
_MARGIN = 0.5  # in standard errors, by which new weights must win
_CLEAR_MARGIN = 3  # by which keeping the wild values must win


@dataclass(frozen=True)
class ScoredDistance:
    """One distance, with the leave-one-out neighbours of the queries under it."""

    index: Index
    neighbours: np.ndarray
    k: int
    losses: np.ndarray  # by query, at that k

    @property
    def loss(self) -> float:
        return float(self.losses.mean())

    def beats(self, other: "ScoredDistance", margin: float = _MARGIN) -> bool:
        """Whether its loss is lower by more than `margin` standard errors of the differences."""
        gains = other.losses - self.losses
        return bool(gains.mean() > margin * gains.std() / np.sqrt(len(gains)) + 1e-12)


@dataclass(frozen=True)
class DistanceSearch:
    """Compares distances by their leave-one-out loss on a sample of the training rows."""

    table: Encoded
    target: Outcomes
    leave_out: LeaveOut
    order: np.ndarray  # the rows, shuffled
    k: int | None  # if it is given
    voting: Voting
    n_threads: int | None
    n_queries: int = _MAX_QUERIES

    @cached_property
    def queries(self) -> np.ndarray:
        return np.sort(self.leave_out.among(self.order)[: self.n_queries])

    @property
    def n_others(self) -> int:
        return self.leave_out.n_others(len(self.table))

    def index(self, distance: Distance) -> Index:
        points = distance.embed(self.table.values, self.table.has_missing, self.n_threads)
        return Index(distance, points, self.k or MAX_K // 2, self.n_threads)

    def best(self, distances: Iterable[Distance], n_neighbours: int = 0) -> ScoredDistance:
        k = n_neighbours or self.k or MAX_K
        results = (self._score(self.index(each), k) for each in distances)
        return min(results, key=lambda result: result.loss)

    def with_predictive_extremes(self, distance: Distance, scale: str | None) -> Distance:
        """Return the distance, or one that keeps its wild values if that predicts clearly better.

        A rare class may well lie far from all other rows.
        """
        values, limits = self.table.values, distance.limits
        if np.count_nonzero(limits.wild(values).any(axis=1)) <= _CLEAR_MARGIN**2:
            return distance  # so few rows could not win by the margin
        scaling = learn_scaling(values, scale, self.n_threads)
        plain, search = distance.but(scaling=scaling, limits=Limits()), self.sampled()
        predicts = search.best([plain]).beats(search.best([distance]), _CLEAR_MARGIN)
        return plain if predicts else distance

    def widened(self, result: ScoredDistance) -> ScoredDistance:
        """Score the distance again with more neighbours, if its best k was near the limit."""
        if self.k or result.k < 0.8 * MAX_K or self.n_others < 16 * MAX_K:
            return result
        return self._score(result.index, 4 * MAX_K)

    def sampled(self) -> "DistanceSearch":
        """The same search on as much of the table as the search for weights can afford."""
        n_columns = len(self.table.schema)
        n_queries = int(np.clip(_MAX_TERMS // (MAX_K * n_columns), 100, _MAX_QUERIES))
        n_rows = max(min(_MAX_ROWS, _MAX_CELLS // n_columns), 500, 2 * (self.k or 0))
        rows = self.order[:n_rows]
        if len(self.table) <= n_rows or not self.leave_out.take(rows).n_others(n_rows):
            return replace(self, n_queries=n_queries)
        return replace(
            self,
            table=self.table.take(rows),
            target=self.target.take(rows),
            leave_out=self.leave_out.take(rows),
            order=np.arange(n_rows),
            n_queries=n_queries,
        )

    def find_weights(self, distances: list[Distance]) -> Iterator[ScoredDistance]:
        """Yield the best result after each step. Equal weights stay unless they clearly lose."""
        n_neighbours = max(self.k or 0, MAX_K)
        yield (best := self.best(distances, n_neighbours))
        equal = best.index.distance
        power = proposals.exponent(equal)

        def weighted(weights: np.ndarray) -> Distance:
            weights = weights * (weights**power > _NEGLIGIBLE)
            return equal.but(weights=weights if weights.any() else equal.weights)

        rows = self.order[:MAX_RANKED_ROWS]
        gains = relevance(self.table.take(rows), self.target.take(rows).strata()).gains
        gains /= gains.max() or 1
        ranked = self.best((weighted(gains ** (s / power)) for s in (0.5, 1)), n_neighbours)
        yield (best := ranked if ranked.beats(best) else best)
        is_sum = equal.metric in ("minkowski", "canberra") and 0.25 <= equal.p <= 4
        if is_sum and len(best.index.distance.columns) > 1:
            candidates = np.ascontiguousarray(best.neighbours[:, :MAX_K])
            weights = proposals.refine(
                best.index, self.table, self.target, self.queries, candidates, self.n_threads
            )
            refined = self.best([weighted(weights)], n_neighbours)
            yield refined if refined.beats(best) else best

    def _score(self, index: Index, n_neighbours: int) -> ScoredDistance:
        n_neighbours = min(n_neighbours, self.n_others)
        distances, neighbours = index.search_own(
            self.queries, n_neighbours, self.n_threads, self.leave_out.groups
        )
        votes = self.voting.weights(distances)
        losses = self.target.by_k(self.queries, neighbours, votes)[1]
        k = min(self.k, n_neighbours) if self.k else int(losses.mean(axis=1).argmin()) + 1
        return ScoredDistance(index, neighbours, k, losses[k - 1])
