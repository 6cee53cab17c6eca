"""Target encoding: categorical columns with too many levels for a parameter each, as numbers.

A level's score is the mean of the centred target over its rows, shrunk towards 0:

    score = sum of weight * target / (sum of weights + strength)

A training row is scored from other rows only, so that a model sees scores as noisy as those of new
rows. A missing value is a level like any other. Where the effect of another column differs by
level, that contrast is one more score.

    encoding, training_table = TargetEncoding.learn(table, y, n_classes, weights)
    new_table = encoding.transform(schema.encode(X))

See Micci-Barreca (2001), "A preprocessing scheme for high-cardinality categorical attributes in
classification and prediction problems", SIGKDD Explorations 3(1).
"""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple

import numpy as np
from scipy.sparse import csr_array

from fastmine._core.threads import serial_blas
from fastmine.data.preprocessing.contrasts import find_contrasts
from fastmine.data.preprocessing.cross_fitting import CrossFitting, sum_by
from fastmine.data.preprocessing.scaling import learn_scaling
from fastmine.data.schema import Encoded, Kind, Schema

MAX_LEVELS = 255  # of a column that stays categorical
MAX_SCORES = 12  # for one column, besides its contrasts
_MAX_STREAM_STRENGTH = 8  # in rows
_MAX_TARGET = 30  # deviations, in a stream


class LevelMeans(NamedTuple):
    """One column's statistics. Their rows are a missing value, a new level, and the levels.

    The first scores are the target's means along the directions, and any others are contrasts.
    """

    column: int
    directions: np.ndarray  # by class and direction; a numeric target has one row, of its factor
    origins: np.ndarray  # by direction: the mean of the target along it
    strengths: np.ndarray  # by score
    sums: np.ndarray  # by level and score
    counts: np.ndarray  # by level: the weight of its rows

    @property
    def scores(self) -> np.ndarray:
        return self.sums / (self.counts[:, None] + self.strengths)

    def centred(self, y: np.ndarray) -> np.ndarray:
        """By row and direction: a later target along it."""
        own = y[:, None] * self.directions if len(self.directions) == 1 else self.directions[y]
        return (own - self.origins).clip(-_MAX_TARGET, _MAX_TARGET)


@dataclass(frozen=True, eq=False)
class TargetEncoding:
    """Turns tables of the `source` schema into tables of `schema`.

    An encoded column keeps its place and name, and holds its first score. Further scores follow
    the table's own columns. A column whose levels say nothing has no score, and is ignored.
    Without `means`, tables pass through untouched.
    """

    source: Schema
    means: tuple[LevelMeans, ...] = ()
    unknown: float = 0.0  # the score of a level that has no rows: 0 or NaN

    @classmethod
    def learn(
        cls,
        table: Encoded,
        y: np.ndarray,
        n_classes: int | None,
        weights: np.ndarray | None = None,
        *,
        unknown: float = 0.0,
        streams: bool = False,
        validation: np.ndarray | None = None,
    ) -> tuple["TargetEncoding", Encoded]:
        """The encoding, and the training table with cross-fitted scores.

        `y` holds indices of classes, or numbers if `n_classes` is None. A weight of 1 should be
        about one row's worth. If it `streams`, no score is dropped, as later rows may bear it out.
        Rows in the mask `validation` have no part in the scores of other training rows.
        """
        if not (columns := with_many_levels(table)):
            return cls(table.schema, (), unknown), table
        fitting = CrossFitting.of(
            table, np.ones(len(y)) if weights is None else weights, validation
        )
        means, scores = zip(
            *(learn_level_means(table, j, y, n_classes, fitting, True, streams) for j in columns),
            strict=True,
        )
        encoding = cls(table.schema, means, unknown)
        return encoding, encoding._with_scores(table, [encoding._marked(each) for each in scores])

    @cached_property
    def places(self) -> dict[int, np.ndarray]:
        """By encoded column: the columns of `schema` that hold its scores."""
        places, end = {}, len(self.source)
        for own in self.means:
            n_more = max(len(own.strengths) - 1, 0)
            places[own.column] = np.r_[own.column, end : end + n_more][: len(own.strengths)]
            end += n_more
        return places

    @cached_property
    def sources(self) -> np.ndarray:
        """By column of `schema`: the column of `source` that it stands for."""
        more = [np.full(len(places[1:]), j) for j, places in self.places.items()]
        return np.concatenate([np.arange(len(self.source)), *more])

    @cached_property
    def is_score(self) -> np.ndarray:
        """By column of `schema`."""
        mask = np.zeros(len(self.sources), dtype=bool)
        for places in self.places.values():
            mask[places] = True
        return mask

    @cached_property
    def schema(self) -> Schema:
        if not self.means:
            return self.source
        names, kinds = list(self.source.names), list(self.source.kinds)
        for j, places in self.places.items():
            kinds[j] = Kind.NUMBER if len(places) else Kind.IGNORED
            for i in range(1, len(places)):
                name = f"{names[j]} (score {i + 1})"
                while name in names:
                    name += "'"
                names.append(name)
                kinds.append(Kind.NUMBER)
        levels = {j: own for j, own in self.source.levels.items() if j not in self.places}
        notations = {j: own for j, own in self.source.notations.items() if j not in self.places}
        return Schema(tuple(names), self.source.named, tuple(kinds), levels, notations=notations)

    @cached_property
    def scores(self) -> dict[int, np.ndarray]:
        """By encoded column: those of a missing value, of a new level, and of each level."""
        return {own.column: self._marked(own.scores) for own in self.means}

    def transform(self, table: Encoded) -> Encoded:
        """Rows that the encoding has not learnt from."""
        if not self.means:
            return table
        found = [own.take(level_codes(table, j), axis=0) for j, own in self.scores.items()]
        return self._with_scores(table, found)

    def by_source(self, values: np.ndarray) -> np.ndarray:
        """Sum an array by column of `schema`, such as importances, onto the source's columns."""
        return np.bincount(self.sources, values, len(self.source))

    def updated(
        self, table: Encoded, y: np.ndarray, weights: np.ndarray | None
    ) -> "TargetEncoding":
        """With a stream's next rows, of the `source` schema."""
        means, weights = [], np.ones(len(y)) if weights is None else weights
        for own in self.means:
            # A contrast stays as it is, since each row brings its level's present score.
            codes, n = level_codes(table, own.column), len(own.origins)
            contrasts = own.sums[codes, n:] / (own.counts[codes, None] + own.strengths[n:])
            terms = weights[:, None] * np.column_stack([np.ones(len(y)), own.centred(y), contrasts])
            totals = sum_by(codes, terms, len(own.counts))
            totals[1] = 0  # levels that the schema has no room for have nothing in common
            means.append(
                own._replace(sums=own.sums + totals[:, 1:], counts=own.counts + totals[:, 0])
            )
        return replace(self, means=tuple(means))

    def extended(self, source: Schema) -> "TargetEncoding":
        """For a schema with more levels, of which nothing is known yet."""
        means = []
        for own in self.means:
            more = (0, 2 + len(source.levels[own.column]) - len(own.counts))
            sums, counts = np.pad(own.sums, (more, (0, 0))), np.pad(own.counts, more)
            means.append(own._replace(sums=sums, counts=counts))
        return replace(self, source=source, means=tuple(means))

    def _marked(self, scores: np.ndarray) -> np.ndarray:
        return np.where(scores == 0, self.unknown, scores)

    def _with_scores(self, table: Encoded, scores: list[np.ndarray]) -> Encoded:
        values = np.empty((len(table), len(self.sources)), order="F")
        values[:, : len(self.source)] = table.values
        has_missing = table.has_missing[self.sources]
        for (j, places), own in zip(self.places.items(), scores, strict=True):
            values[:, j], has_missing[j] = 0, False
            values[:, places], has_missing[places] = own, np.isnan(own).any(axis=0)
        return replace(table, schema=self.schema, values=values, has_missing=has_missing)


def with_many_levels(table: Encoded) -> list[int]:
    """The columns whose rows have too many levels."""
    long = (j for j, levels in table.schema.levels.items() if len(levels) > MAX_LEVELS)
    return [
        j for j in long if np.count_nonzero(np.bincount(level_codes(table, j))[2:]) > MAX_LEVELS
    ]


def learn_level_means(
    table: Encoded,
    j: int,
    y: np.ndarray,
    n_classes: int | None,
    fitting: CrossFitting,
    seeks_contrasts: bool,
    streams: bool = False,
) -> tuple[LevelMeans, np.ndarray]:
    """The column's statistics, and its rows' cross-fitted scores."""
    codes, n_codes, weights = (
        level_codes(table, j),
        2 + len(table.schema.levels[j]),
        fitting.weights,
    )
    if n_classes is None:
        directions = learn_scaling(y[:, None], "standard", 1).factor[:, None]
        targets = y[:, None] * directions
    else:
        directions = _class_directions(codes, y, n_classes, weights)
        targets = directions[y]
    origins = np.average(targets, axis=0, weights=weights)
    targets -= origins
    sums, strengths, kept, scores = _cross_fit(codes, n_codes, targets, fitting, streams)
    directions, origins = directions[:, kept], origins[kept]
    found = [(sums[:, kept], strengths[kept], scores[:, kept])]
    residuals = targets - scores * kept
    if seeks_contrasts and (contrasts := find_contrasts(table, j, codes, residuals, weights)):
        targets = np.column_stack(contrasts)
        targets -= np.average(targets, axis=0, weights=weights)
        sums, strengths, kept, scores = _cross_fit(codes, n_codes, targets, fitting, False)
        found.append((sums[:, kept], strengths[kept], scores[:, kept]))
    sums, strengths, scores = (np.concatenate(each, axis=-1) for each in zip(*found, strict=True))
    counts = np.bincount(codes, weights, n_codes)
    sums[1], counts[1] = 0, 0  # levels that the schema has no room for have nothing in common
    return LevelMeans(j, directions, origins, strengths, sums, counts), scores


def _cross_fit(
    codes: np.ndarray, n_codes: int, targets: np.ndarray, fitting: CrossFitting, streams: bool
) -> tuple[np.ndarray, ...]:
    """For each column of targets: its sums, its strength, whether it helps, and its scores."""
    weights = fitting.weights
    terms = np.vstack([weights, weights * targets.T]).T
    others = fitting.totals(codes, terms, n_codes)
    strengths, kept = fitting.choose_strengths(targets, others)
    if streams:
        strengths, kept = np.minimum(strengths, _MAX_STREAM_STRENGTH), np.ones_like(kept)
    scores = others[:, 1:] / (others[:, :1] + strengths)
    return sum_by(codes, terms[:, 1:], n_codes), strengths, kept, scores


def _class_directions(
    codes: np.ndarray, y: np.ndarray, n_classes: int, weights: np.ndarray
) -> np.ndarray:
    """By class and score. Few classes have a score each: their share of the level's rows.

    Many get random mixtures of the directions in which the levels differ. The leading principal
    axes alone would tell the largest classes apart, and leave the others in one point.
    """
    if n_classes <= MAX_SCORES:
        return np.eye(n_classes)[:, int(n_classes == 2) :]
    counts = csr_array((weights, (codes, y)), shape=(codes.max() + 1, n_classes))
    by_level, by_class = (np.maximum(counts.sum(axis=a), 1e-300)[:, None] for a in (1, 0))
    with serial_blas():
        directions = np.random.default_rng(0).normal(size=(n_classes, MAX_SCORES))
        # One step of reciprocal averaging brings together the classes that share levels.
        directions = counts.T @ (counts @ directions / by_level) / by_class
        return np.linalg.qr(directions - directions.mean(axis=0))[0]


def level_codes(table: Encoded, j: int) -> np.ndarray:
    """0 for a missing value, 1 for a new level, and 2 and up for the levels."""
    return np.fmax(table.values[:, j], -2).astype(np.intp) + 2
