"""The one definition of distance between rows, for neighbours and maps.

    D(x, y) = (sum_i (W_i * difference_i)^p)^(1/p)

Numbers differ by |x - y| after scaling, and two different levels by `MISMATCH`. A missing number
stands at its column's mean, and adds a term of one standard deviation: for p = 2 that is the
expected square. A missing level adds the mismatch's term times the chance that two rows differ.
A wild value, as data/preprocessing/scaling.py finds them, counts as missing.
"""

from dataclasses import dataclass, replace
from functools import cached_property
from math import inf
from typing import Any

import numpy as np

from fastmine._core.neighbors.distances import Form, Space
from fastmine._core.table.moments import copy_columns
from fastmine._core.threads import usable_threads
from fastmine.data.columns import match
from fastmine.data.preprocessing.scaling import Limits, Scaling, learn_robust_scaling
from fastmine.data.schema import Encoded, Kind, Schema
from fastmine.errors import DataError
from fastmine.limits import require_memory

METRICS = ("minkowski", "chebyshev", "canberra", "cosine")
_MAX_POWER = 1000
MISMATCH = 2**0.5  # the root mean square difference between two standardised numbers


@dataclass(frozen=True)
class Points:
    """Rows as the kernels take them: the columns in use, numeric ones first and without NaN."""

    rows: np.ndarray  # float32 where that loses nothing
    apart: np.ndarray | None  # by row: the norm of the terms that its missing numbers add

    def __len__(self) -> int:
        return len(self.rows)

    def take(self, rows: np.ndarray | slice) -> "Points":
        return Points(self.rows[rows], None if self.apart is None else self.apart[rows])


@dataclass(frozen=True, eq=False)
class Distance:
    """A metric, with the weight and the scaling of each column."""

    metric: str
    p: float
    weights: np.ndarray  # by column
    scaling: Scaling
    n_levels: np.ndarray  # by column: 0 unless it is categorical
    chance: np.ndarray  # by categorical column: the probability that two rows differ
    limits: Limits

    @classmethod
    def learn(
        cls,
        table: Encoded,
        metric: str,
        p: float,
        scale: str | None,
        n_threads: int | None,
        *,
        keeps_clusters: bool = False,
        scores: np.ndarray | None = None,
    ) -> "Distance":
        """Learn the scaling and the levels' frequencies, and give all columns the same weight.

        With `keeps_clusters`, a distant cluster of values is not wild. The columns in the mask
        `scores` hold a target encoding, and have no wild values.
        """
        schema = table.schema
        n_levels, chance = np.zeros(len(schema), dtype=np.intp), np.zeros(len(schema))
        for j, levels in schema.levels.items():
            column = table.values[:, j]
            counts = np.bincount(column[column >= 0].astype(np.intp))
            n_levels[j] = max(len(levels), 1)
            chance[j] = 1 - counts @ counts / max(counts.sum(), 1) ** 2
        p = {"chebyshev": inf, "canberra": 1, "cosine": 2}.get(metric, p)
        if _MAX_POWER < p < inf:
            raise ValueError(f"p must be at most {_MAX_POWER}, or infinite; got {p:g}")
        if np.log10(len(schema) + 2) / p > 250:
            raise ValueError(f"p = {p:g} is too small: distances over these columns overflow")
        measured = n_levels == 0 if scores is None else (n_levels == 0) & ~scores
        scaling, limits = learn_robust_scaling(
            table.values, scale, measured, n_threads, keeps_clusters
        )
        return cls(metric, p, 1.0 - schema.mask(Kind.IGNORED), scaling, n_levels, chance, limits)

    def but(self, **changes: Any) -> "Distance":
        return replace(self, **changes)

    @cached_property
    def _counts(self) -> np.ndarray:
        counts = (self.weights > 0) & ((self.scaling.factor > 0) | (self.n_levels > 0))
        counts[0] |= not counts.any()  # the kernels need a column, if only one that adds nothing
        return counts

    @cached_property
    def numbers(self) -> np.ndarray:
        """The numeric columns that have a positive weight and are not constant."""
        return np.flatnonzero(self._counts & (self.n_levels == 0))

    @cached_property
    def categoricals(self) -> np.ndarray:
        return np.flatnonzero(self._counts & (self.n_levels > 0))

    @cached_property
    def columns(self) -> np.ndarray:
        return np.concatenate([self.numbers, self.categoricals])

    @property
    def form(self) -> Form:
        tuned = {1: Form.ABSOLUTE, 2: Form.SQUARE, inf: Form.LARGEST}
        return Form.CANBERRA if self.metric == "canberra" else tuned.get(self.p, Form.POWER)

    @cached_property
    def factors(self) -> np.ndarray:
        """By numeric column of the points: what a difference of 1 counts for."""
        if self.metric == "cosine":
            return np.ones(len(self.numbers) + (self.n_levels[self.categoricals]).sum())
        scale = 1 if self.metric == "canberra" else self.scaling.factor
        return (self.weights * scale)[self.numbers]

    def space(self) -> Space:
        categoricals = self.categoricals[:0] if self.metric == "cosine" else self.categoricals
        mismatch = self.weights[categoricals] * (1 if self.metric == "canberra" else MISMATCH)
        unknown = mismatch * self.chance[categoricals] ** (1 / self.p if self.p < inf else 1)
        factors, unknown = (np.concatenate([self.factors, each]) for each in (mismatch, unknown))
        return Space(self.form, self.p, len(self.factors), factors, unknown)

    def from_space(self, distances: np.ndarray) -> np.ndarray:
        """The cosine distance is half the squared one between vectors of length 1."""
        return distances**2 / 2 if self.metric == "cosine" else distances

    def embed(
        self, values: np.ndarray, has_missing: np.ndarray, n_threads: int | None, copy: bool = True
    ) -> Points:
        """Convert encoded rows to points. `has_missing` marks the columns that may hold NaN."""
        values, has_missing = self.limits.masked(values, has_missing)
        numbers, scaling, apart = self.numbers, self.scaling, None
        rewritten = self.metric in ("canberra", "cosine") or has_missing[numbers].any()
        all_numeric = len(numbers) == values.shape[1]
        if not (copy or rewritten) and all_numeric and values.flags.c_contiguous:
            return Points(values, None)
        rows = _copy(values, self.columns, not rewritten, usable_threads(n_threads, values.size))
        numeric = rows[:, : len(numbers)]
        if has_missing[numbers].any():
            missing = np.isnan(numeric)
            np.copyto(numeric, scaling.mean[numbers], where=missing)
            apart = self._lengths(missing)
        if self.metric in ("canberra", "cosine"):
            numeric[:] = (numeric / 2 - scaling.centre[numbers] / 2) * scaling.factor[numbers] * 2
        return self._directions(rows) if self.metric == "cosine" else Points(rows, apart)

    def missing_terms(self) -> np.ndarray:
        """For each of `numbers`, the weighted difference that a missing value adds."""
        if self.metric == "canberra":
            return self.weights[self.numbers] / 2
        return (self.weights * self.scaling.factor * self.scaling.deviation)[self.numbers]

    def _lengths(self, missing: np.ndarray) -> np.ndarray:
        lengths, missing_terms = np.zeros(len(missing)), self.missing_terms()
        for j in np.flatnonzero(missing.any(axis=0) & (missing_terms > 0)):
            # In units of the greater of the two, where no power overflows or vanishes.
            own = lengths[missing[:, j]]
            unit = np.maximum(own, missing_terms[j])
            ratio = np.minimum(own, missing_terms[j]) / unit
            lengths[missing[:, j]] = unit * (1 + ratio**self.p) ** (1 / self.p)
        return lengths

    def _directions(self, rows: np.ndarray) -> Points:
        """Weighted rows of length 1, with categorical columns one-hot encoded."""
        n, width = len(self.numbers), len(self.factors)
        require_memory(
            24 * len(rows) * width,
            f"the cosine of {len(rows):,} rows over {width:,} numbers and levels",
            "use another metric",
        )
        parts = [rows[:, :n] * self.weights[self.numbers]]
        for j, codes in zip(self.categoricals, rows[:, n:].T, strict=True):
            parts.append(self.weights[j] * (codes[:, None] == np.arange(self.n_levels[j])))
        rows = np.concatenate(parts, axis=1)
        rows /= np.abs(rows).max(axis=1, keepdims=True, initial=1e-300)
        lengths = np.sqrt((rows * rows).sum(axis=1, keepdims=True))
        rows /= np.maximum(lengths, 1e-300)
        # A row of zeros has no direction: it is at right angles to all.
        return Points(rows, None if lengths.all() else (lengths[:, 0] == 0).astype(np.float64))


def _copy(values: np.ndarray, columns: np.ndarray, narrow: bool, n_threads: int) -> np.ndarray:
    start = values[:16, columns]
    with np.errstate(over="ignore"):
        narrow = narrow and np.array_equal(start, start.astype(np.float32), equal_nan=True)
    if narrow:
        rows = np.empty((len(values), len(columns)), dtype=np.float32)
        if copy_columns(values, columns, rows, n_threads):
            return rows
    wide = np.empty((len(values), len(columns)))
    copy_columns(values, columns, wide, n_threads)
    return wide


def given_weights(weights: Any, schema: Schema) -> np.ndarray:
    """`feature_weights` from an array, or from a dict by name in which the others weigh 1.

    They are given by the table's own columns. The cycles of a date take its weight.
    """
    n = schema.n_inputs
    if hasattr(weights, "items"):
        named, weights = dict(weights.items()), np.ones(n)
        for name, position in zip(named, match(named, schema.input_names), strict=True):
            if position is None and not (isinstance(name, int) and 0 <= name < n):
                raise DataError(f"feature_weights names {name!r}, which is not a column")
            weights[name if position is None else position] = named[name]
    weights = np.array(weights, dtype=np.float64)
    if weights.shape != (n,):
        raise DataError(f"feature_weights has shape {weights.shape} for {n} columns")
    if not (np.isfinite(weights) & (weights >= 0)).all() or not weights.any():
        raise DataError("feature_weights must be finite and not negative, and not all zero")
    return weights[schema.sources] * ~schema.mask(Kind.IGNORED)
