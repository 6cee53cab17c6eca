"""What the neighbours' classifier and regressor share: fitting, searching and leave-one-out."""

from collections.abc import Iterator
from dataclasses import replace
from functools import cached_property
from typing import Any, Self

import numpy as np

from fastmine.data.folds import as_generator
from fastmine.data.preprocessing import scaling
from fastmine.data.preprocessing.distance import METRICS, Distance, given_weights
from fastmine.data.preprocessing.target_encoding import TargetEncoding, with_many_levels
from fastmine.data.restoring import decode_column
from fastmine.data.schema import Encoded
from fastmine.errors import DataError
from fastmine.limits import require_memory
from fastmine.models.base import (
    Estimator,
    Evidence,
    geometric_steps,
    heaviest_columns,
)
from fastmine.models.common.parameters import check_choice, check_count, check_power, is_auto
from fastmine.models.neighbors import codec
from fastmine.models.neighbors.index import Index, batches, is_repetitive
from fastmine.models.neighbors.leaving_out import LeaveOut
from fastmine.models.neighbors.search import MAX_K, DistanceSearch
from fastmine.models.neighbors.votes import ClassOutcomes, Outcomes, Voting
from fastmine.progress import track

_MAX_CASES = 7  # that an explanation shows
_MAX_SCORED_ROWS = 20_000
_MAX_FOLD_SCORED_ROWS = 2000


class NeighboursModel(Estimator):
    """An index of the training rows, under a distance that leave-one-out has chosen."""

    write_fields, read_fields = codec.write, codec.read

    def __init__(
        self,
        n_neighbors: int | str = "auto",
        *,
        metric: str = "minkowski",
        p: float | str = "auto",
        feature_weights: Any = "auto",
        weights: str = "uniform",
        scale: str | None = "standard",
        categorical_features: Any = "auto",
        random_state: Any = 0,
        verbose: bool = False,
        n_threads: int | None = None,
    ) -> None:
        self.n_neighbors = n_neighbors
        self.metric = metric
        self.p = p
        self.feature_weights = feature_weights
        self.weights = weights
        self.scale = scale
        self.categorical_features = categorical_features
        self.random_state = random_state
        self.verbose = verbose
        self.n_threads = n_threads

    def fit(self, X: Any, y: Any, sample_weight: Any = None, groups: Any = None) -> Self:
        """Store the training rows, and choose the parameters that are "auto".

        Parameters
        ----------
        X : DataFrame, Arrow table or array of shape (n_rows, n_columns)
            The training rows. Categories, dates and missing values need no preparation.
        y : array-like of shape (n_rows,)
            A class label for each row, or for the regressor a number.
        sample_weight : array-like of shape (n_rows,), default=None
            The counts of a frequency table, or relative weights of the votes. 0 removes a row.
        groups : array-like of shape (n_rows,), default=None
            In the search and in `loo_score_`, a row finds no neighbour in its own group.

        Returns
        -------
        self : object
            The fitted estimator.
        """
        self._check_parameters()
        table, y, weights, _, rows = self._learn_rows(X, y, sample_weight, groups)
        target = self._learn_target(y, len(table))._replace(row_weights=weights)
        generator = as_generator(self.random_state)
        k = None if is_auto(self.n_neighbors) else int(self.n_neighbors)
        expanded = rows is not None and (rows[1:] == rows[:-1]).any()
        if expanded or (len(table) > MAX_K and is_repetitive(table.values, scattered=k is None)):
            # Ties go to the earlier row. Among many copies that must not favour one outcome.
            # A `permutation` of the same seed would line up with the folds of a target encoding.
            order = generator.random(len(table)).argsort()
            table, target = table.take(order), target.take(order)
            rows = order if rows is None else rows[order]
        self.target_, self.given_rows_ = target, rows
        if k and k > len(table):
            raise DataError(f"n_neighbors is {k}, but there are only n_samples = {len(table)} rows")
        index, self.n_neighbors_ = self._search(table, k, generator)
        self.p_, self.feature_weights_ = index.distance.p, self._by_column(index.distance.weights)
        self.index_ = index
        return self

    def kneighbors(
        self, X: Any = None, n_neighbors: int | None = None, return_distance: bool = True
    ) -> Any:
        """Find each row's nearest training rows, nearest first.

        Equal distances are in order of index, unless `fit` shuffled a table of repeated rows.
        Rows of weight 0 are neither found nor listed. A frequency table's row may be found as many
        times as it counts.

        Parameters
        ----------
        X : DataFrame, Arrow table or array of shape (n_rows, n_columns), default=None
            The queries. None finds the nearest other rows of each training row.
        n_neighbors : int, default=None
            How many neighbours to find. None uses `n_neighbors_`.
        return_distance : bool, default=True
            Whether to return the distances as well as the indices.

        Returns
        -------
        distances : ndarray of shape (n_rows, n_neighbors)
            The distance to each neighbour. Only returned with `return_distance`.
        indices : ndarray of shape (n_rows, n_neighbors)
            Each neighbour's position in the table that `fit` was given.
        """
        self._check_fitted()
        check_count("n_neighbors", n_neighbors, optional=True)
        k, table = n_neighbors or self.n_neighbors_, None if X is None else self._encode(X)
        own_rows: Any = self._first_copies[1] if table is None else table.own_rows
        n_rows = len(own_rows if table is None else table)
        available = len(self.index_) - (X is None)
        if k > available:
            raise DataError(f"n_neighbors is {k}, but a row has only {available} to choose from")
        require_memory(16 * n_rows * k, f"a list of {k:,} neighbours of {n_rows:,} rows")
        distances, indices = np.empty((n_rows, k)), np.empty((n_rows, k), dtype=np.int64)
        for rows, *found in self._find(table, own_rows, k):
            distances[rows], indices[rows] = found
        indices = indices if self.given_rows_ is None else self.given_rows_[indices]
        return (distances, indices) if return_distance else indices

    def cases(self, rows: np.ndarray) -> dict[int, np.ndarray]:
        """Return the encoded values of some training rows.

        Parameters
        ----------
        rows : ndarray of int
            Indices of training rows, such as `kneighbors` returns.

        Returns
        -------
        dict of int to ndarray
            The values by column index. Columns of weight 0 and target-encoded columns are left
            out, and for the cosine metric it is empty.
        """
        distance, points = self.index_.distance, self.index_.points.take(self._places(rows))
        if distance.metric == "cosine":
            return {}
        values, scaling, numbers = points.rows.astype(float), distance.scaling, distance.numbers
        numeric, means = values[:, : len(numbers)], scaling.mean[numbers]
        if distance.metric == "canberra":
            means = (means - scaling.centre[numbers]) * scaling.factor[numbers]
        if points.apart is not None:  # a missing number stands at exactly the mean
            numeric[(numeric == means) & (points.apart[:, None] > 0)] = np.nan
        if distance.metric == "canberra":
            numeric /= np.maximum(scaling.factor[numbers], 1e-308)
            numeric += scaling.centre[numbers]
        pairs = zip(distance.columns.tolist(), values.T, strict=True)
        return dict(sorted(pair for pair in pairs if not self.encoding_.is_score[pair[0]]))

    def outcomes(self, rows: np.ndarray) -> np.ndarray:
        """Return the targets of some training rows.

        Parameters
        ----------
        rows : ndarray of int
            Indices of training rows, such as `kneighbors` returns.

        Returns
        -------
        ndarray
            Their numbers, or their indices into `classes_`.
        """
        return self.target_.y[self._places(rows)]

    @cached_property
    def loo_curve_(self) -> np.ndarray:
        """The leave-one-out accuracy or R^2 for k = 1, 2, ..., computed on first use."""
        self._check_fitted()
        leave_out, target = self.leave_out_, self.target_
        k = min(max(MAX_K, self.n_neighbors_), leave_out.n_others(len(self.index_)))
        rows = _sample(leave_out.among(np.arange(len(self.index_))), _MAX_SCORED_ROWS)
        curve = np.zeros(k)
        shares = np.ones(len(rows)) if target.row_weights is None else target.row_weights[rows]
        for part in batches(len(rows), k + target.width) if k else ():
            distances, neighbours = self.index_.search_own(
                rows[part], k, self.n_threads, leave_out.groups
            )
            scores, _ = target.by_k(rows[part], neighbours, self._voting.weights(distances))
            curve += scores * shares[part].sum() / shares.sum()
        return curve

    @property
    def loo_score_(self) -> float:
        """The leave-one-out accuracy or R^2 for `n_neighbors_` neighbours."""
        curve = self.loo_curve_[: self.n_neighbors_]
        return float(curve[-1]) if len(curve) else np.nan

    def for_training_score(self, table: Encoded) -> tuple[Encoded, np.ndarray]:
        """Each row is left out of its own neighbours, or k = 1 would always score 100%."""
        rows, places = self._first_copies
        chosen = _sample(np.arange(len(rows)), _MAX_FOLD_SCORED_ROWS)
        own_rows = places[chosen] if len(self.index_) > 1 else None
        return replace(table.take(rows[chosen]), own_rows=own_rows), rows[chosen]

    def size(self) -> tuple[int, str]:
        return len(self.index_), "rows"

    def summary(self, *, all_rules: bool = False, quick: bool = False) -> str:
        weights = heaviest_columns(self.feature_weights_, self.schema_)
        return f"k = {self.n_neighbors_}, p = {self.p_:g}. Weights: {weights}"

    def evidence(self, X: Any, predictions: list[Any]) -> Iterator[Evidence]:
        schema, weights = self.schema_, self.feature_weights_
        distances, nearest = self.kneighbors(X, min(self.n_neighbors_, _MAX_CASES))
        rows = nearest.ravel()
        order = sorted(np.flatnonzero(weights).tolist(), key=lambda j: -weights[j])
        known, outcomes = self.cases(rows), self.outcomes(rows)
        outcomes = (self.classes_[outcomes] if hasattr(self, "classes_") else outcomes).tolist()
        columns = {schema.names[j]: decode_column(schema, j, known[j]) for j in order if j in known}
        cases = [
            {"row": row, "distance": distances.item(i), "outcome": outcomes[i]}
            | {"values": {name: column[i] for name, column in columns.items()}}
            for i, row in enumerate(rows.tolist())
        ]
        for start in range(0, len(cases), k := nearest.shape[1]):
            yield order, {"cases": cases[start : start + k]}

    def complexity_grid(self, n_rows: int) -> tuple[dict[str, Any], str, list[Any]]:
        return {}, "n_neighbors", geometric_steps(min(n_rows // 3, 100))[::-1]

    def holds_rows(self) -> bool:
        return True

    def __sklearn_is_fitted__(self) -> bool:
        return hasattr(self, "index_")

    def _by_column(self, weights: np.ndarray) -> np.ndarray:
        """For each of the user's columns, the greatest weight among those that stand for it."""
        own = np.zeros(len(self.schema_))
        np.maximum.at(own, self.encoding_.sources, weights)
        return self.schema_.by_input(own, np.maximum)

    @property
    def _first_copies(self) -> tuple[np.ndarray, np.ndarray]:
        """The user's rows that are kept, in order, and a place in the index for each."""
        if self.given_rows_ is None:
            return (rows := np.arange(len(self.index_))), rows
        return np.unique(self.given_rows_, return_index=True)

    def _places(self, rows: np.ndarray) -> np.ndarray:
        if self.given_rows_ is None:
            return rows
        kept, places = self._first_copies
        return places[kept.searchsorted(rows)]

    @property
    def _voting(self) -> Voting:
        """With a given k, ties go as they do in scikit-learn."""
        breaks_ties = is_auto(self.n_neighbors) and isinstance(self.target_, ClassOutcomes)
        return Voting(self.weights == "distance", breaks_ties)

    def _learn_target(self, y: Any, n_rows: int) -> Outcomes:
        raise NotImplementedError

    def _check_parameters(self) -> None:
        check_choice("metric", self.metric, METRICS)
        check_choice("weights", self.weights, ("uniform", "distance"))
        check_choice("scale", self.scale, scaling.METHODS)
        if isinstance(self.feature_weights, str):
            check_choice("feature_weights", self.feature_weights, ("auto", None))
        if not is_auto(self.n_neighbors):
            check_count("n_neighbors", self.n_neighbors)
        if not is_auto(self.p):
            check_power("p", self.p)

    def _search(
        self, table: Encoded, k: int | None, generator: np.random.Generator
    ) -> tuple[Index, int]:
        """Learn the distance. Returns the index of all rows under it, and the chosen k."""
        target, leave_out = self.target_, None
        # Given feature weights are for the columns as they are.
        encodes = is_auto(self.feature_weights) and bool(with_many_levels(table))
        if encodes or table.groups is not None or table.times is not None:
            leave_out = LeaveOut.of(table, encodes, generator, self.n_threads)
        self.leave_out_ = leave_out or LeaveOut()
        self.encoding_, scored = TargetEncoding(table.schema), table
        if encodes:
            # If a scored row contributed to its neighbours' encodings, they would leak its label.
            n_classes = target.n_classes if isinstance(target, ClassOutcomes) else None
            self.encoding_, scored = TargetEncoding.learn(
                table, target.y, n_classes, target.row_weights, validation=self.leave_out_.judged
            )
        p, scores = 2.0 if is_auto(self.p) else float(self.p), self.encoding_.is_score
        distance = Distance.learn(scored, self.metric, p, self.scale, self.n_threads, scores=scores)
        if self.feature_weights is not None and not is_auto(self.feature_weights):
            distance = distance.but(weights=given_weights(self.feature_weights, table.schema))
        tries_p = is_auto(self.p) and self.metric == "minkowski"
        is_wild = len(distance.limits.columns) > 0
        weighs = is_auto(self.feature_weights) and len(scored.schema) > 1 and len(table) >= 10
        if len(table) < 3 or (k and not (tries_p or weighs or is_wild)):
            points = distance.embed(scored.values, scored.has_missing, self.n_threads)
            return Index(distance, points, k or 1, self.n_threads), k or 1

        leave_out = leave_out or LeaveOut.of(table, False, generator, self.n_threads)
        order = generator.permutation(len(table))
        search = DistanceSearch(scored, target, leave_out, order, k, self._voting, self.n_threads)
        distance = search.with_predictive_extremes(distance, self.scale) if is_wild else distance
        distances = [distance, distance.but(p=1.0)] if tries_p else [distance]
        result = None
        if weighs:
            sampled = search.sampled()
            *_, result = track(sampled.find_weights(distances), "Weighing", self.verbose, 3)
            distances = [result.index.distance]
            result = result if sampled.table is scored else None
        result = search.widened(result or search.best(distances))
        return result.index, k or result.k

    def _find(
        self, table: Encoded | None, own_rows: Any, k: int
    ) -> Iterator[tuple[slice, np.ndarray, np.ndarray]]:
        """In batches, the neighbours of a table's rows, or of some rows of the index."""
        index = self.index_
        width = k + len(self.schema_) // 4 + self.target_.width
        for rows in batches(len(own_rows if table is None else table), width):
            if own_rows is not None:
                n_others = min(k, len(index) - 1)
                yield rows, *index.search_own(own_rows[rows], n_others, self.n_threads)
            elif table is not None:
                part = Encoded(table.schema, table.values[rows], table.has_missing)
                part = self.encoding_.transform(part)
                with np.errstate(over="ignore", invalid="ignore"):
                    queries = index.distance.embed(
                        part.values, part.has_missing, self.n_threads, copy=False
                    )
                distances, neighbours = index.search(queries, k, self.n_threads)
                if (lost := neighbours[:, -1] == len(index)).any():
                    row = rows.start + lost.argmax()
                    raise DataError.about_row(
                        "", row, " has a value so large that distances overflow"
                    )
                yield rows, distances, neighbours

    def _votes(self, X: Any) -> Iterator[np.ndarray]:
        table = self._encode(X)
        for _, distances, neighbours in self._find(table, table.own_rows, self.n_neighbors_):
            yield self.target_.combine(neighbours, self._voting.weights(distances))


def _sample(rows: np.ndarray, limit: int) -> np.ndarray:
    if len(rows) <= limit:
        return rows
    return rows[np.sort(np.random.default_rng(0).choice(len(rows), limit, replace=False))]
