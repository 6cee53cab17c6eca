"""The map of the rows in a project's report, on which the columns that matter count most."""

import warnings
from collections.abc import Iterator
from dataclasses import replace
from typing import Any

import numpy as np

from fastmine.data.folds import as_generator
from fastmine.data.preprocessing.cross_fitting import CrossFitting
from fastmine.data.preprocessing.distance import Distance
from fastmine.data.preprocessing.target_encoding import learn_level_means, level_codes
from fastmine.data.schema import Encoded, Kind, Schema, learn_schema
from fastmine.data.target import Target
from fastmine.data.wording import listed
from fastmine.errors import DataWarning
from fastmine.models.mds import MDS
from fastmine.models.neighbors.index import Index
from fastmine.project.jsonable import as_jsonable
from fastmine.project.problem import Problem

_MAPPED_ROWS = 2500
_SEARCHED_CELLS = 500_000  # of the rows among which outliers are sought
_MAX_COLUMNS = 20  # of those that matter
_MAX_IMPORTANCE = 1e6  # a loss of 0 rises without bound
_MIN_OTHERS = 1 / 3  # their importance in all, as a share of the first column's
_MAX_PCA_COLUMNS = 200
_MAX_LEVELS = 8  # of one column, that get a coordinate or a landmark
_MIN_LEVEL_ROWS = 100  # for a level's own mean target
_MAX_RANGE = 12  # of a column, in units of its spread
_N_CANDIDATES, _N_NEIGHBOURS, _MAX_OUTLIERS = 200, 3, 6
_N_NAMED = 3  # of the columns, on the picture


def draw_map(
    problem: Problem, seed: int, verbose: bool, importances: dict[str, float]
) -> tuple[bytes, dict[str, Any]]:
    """The picture as a PNG file, and its facts.

    `importances` has the columns that matter, largest first. Without any, all columns count alike
    and the target only colours the rows.
    """
    from fastmine.plot import maps, png, style

    schema, generator = problem.table.schema, as_generator(seed + 1)
    leading = list(importances)[:_MAX_COLUMNS]
    weights = _column_weights(schema, {name: importances[name] for name in leading})
    weighted = bool(leading)
    n_searched = max(_SEARCHED_CELLS // max(len(weights), 10), _MAPPED_ROWS)
    searched = np.flatnonzero(problem.sample(n_searched, seed))
    table, y = problem.table.take(searched), replace(problem.y.take(searched), name=problem.target)
    by_row = np.ones(len(y)) if problem.data.weights is None else problem.data.weights[searched]
    space = _coordinates(table, weights, y if weighted else None, by_row / by_row.mean())

    # What the user must know of the table's values was said when they were read.
    with warnings.catch_warnings(action="ignore", category=DataWarning):
        isolated = _isolated_rows(space, generator)
        sampled = np.flatnonzero(generator.random(len(y)) < y.sampling_rates(_MAPPED_ROWS))
        rows = np.union1d(sampled, isolated)
        start = "pca" if len(space.schema) <= _MAX_PCA_COLUMNS else "classical"
        model = MDS(scale=None, init=start, tol=1e-3, random_state=seed, verbose=verbose)
        points = model.fit_transform(space.take(rows))
    ringed = _apart_on_map(points, rows.searchsorted(isolated))[:_MAX_OUTLIERS]
    given = searched[rows] if problem.data.source is None else problem.data.source[searched[rows]]

    named = [j for j in weights if schema.names[schema.sources[j]] in leading][:_N_NAMED]
    table = table.take(rows)
    notes = [
        f"Heaviest first: {listed(leading, _N_NAMED, style.as_text)}." * weighted,
        "Ringed, with their index: rows that are far from all others." * bool(len(ringed)),
    ]
    picture = png.render(
        lambda ax: maps.draw_rows(
            ax,
            _jittered(points, generator),
            y.take(rows),
            rings={row: str(given[row]) for row in ringed},
            title="Columns weighted by importance" if weighted else "All columns weighted alike",
            note=" ".join(filter(None, notes)),
            landmarks=[each for j in named for each in _landmarks(table, j, points)],
        ),
        with_axes=False,
    )
    facts = {"rows": len(rows), "stress": model.stress_, "outliers": given[ringed]}
    return picture, as_jsonable(facts | {"weighted": weighted})


def _column_weights(schema: Schema, importances: dict[str, float]) -> dict[int, float]:
    """By the position of each column in use, in the given order. A date shares with its cycles.

    A rise in loss goes with the square of a column's effect, so the weight is its root.
    """
    columns: dict[str, list[int]] = {}
    for j in np.flatnonzero(~schema.mask(Kind.IGNORED)).tolist():
        columns.setdefault(schema.names[schema.sources[j]], []).append(j)
    shares = {
        name: min(own, _MAX_IMPORTANCE) for name, own in importances.items() if name in columns
    }
    # One column alone would make a line, so what the others lack is shared out among all.
    first, *others = shares.values() or [1]
    if (lacking := _MIN_OTHERS * first - sum(others)) > 0:
        for name in columns:
            shares[name] = shares.get(name, 0) + lacking / len(columns)
    return {j: (shares[name] / len(columns[name])) ** 0.5 for name in shares for j in columns[name]}


def _coordinates(
    table: Encoded, weights: dict[int, float], y: Target | None, by_row: np.ndarray
) -> Encoded:
    """The rows as centred numbers, in which each column's spread is its weight."""
    # Levels are scored from all periods, since a map predicts nothing.
    fitting = None if y is None else CrossFitting.of(replace(table, times=None), by_row, None)
    blocks = []
    for j, weight in weights.items():
        if j not in table.schema.levels:
            block = _without_tails(table.values[:, j].astype(np.float64))
        elif y is None or fitting is None or not (block := _level_means(table, j, y, fitting)).size:
            codes = level_codes(table, j)
            block = 1.0 * (codes[:, None] == _commonest(codes))
        block = block - block.mean(axis=0)
        # The second term keeps a rare value from being thrown far out.
        spread = max(block.var(axis=0).sum() ** 0.5, np.ptp(block) / _MAX_RANGE)
        blocks.append(block * weight / (spread or 1))
    return learn_schema(np.hstack(blocks), verbatim=True)


def _without_tails(column: np.ndarray) -> np.ndarray:
    """Linear near the median and logarithmic far from it. Being missing is a second coordinate."""
    missing, values = np.isnan(column), np.zeros(len(column))
    if len(known := column[~missing] / 4) and (offsets := known - np.median(known)).any():
        scale = 2 * np.median(np.abs(offsets[offsets != 0]))
        with np.errstate(over="ignore"):
            values[~missing] = np.arcsinh((offsets / scale).clip(-1e6, 1e6))
    return np.column_stack([values, missing] if missing.any() else [values])


def _level_means(table: Encoded, j: int, y: Target, fitting: CrossFitting) -> np.ndarray:
    """By row: its level's mean targets, of which there are none if they predict nothing."""
    n_classes, codes = None if y.classes is None else len(y.classes), level_codes(table, j)
    means, cross_fitted = learn_level_means(table, j, y.values, n_classes, fitting, False)
    # A small level's mean would give its own rows' targets away, and so part them on the map.
    return np.where(means.counts[codes, None] < _MIN_LEVEL_ROWS, cross_fitted, means.scores[codes])


def _commonest(codes: np.ndarray) -> np.ndarray:
    sizes = np.bincount(codes)
    return np.argsort(-sizes, kind="stable")[: min(np.count_nonzero(sizes), _MAX_LEVELS)]


def _isolated_rows(space: Encoded, generator: np.random.Generator) -> np.ndarray:
    """Outer rows whose neighbours are far more distant than is usual, the most isolated first."""
    radii = np.linalg.norm(space.values, axis=1)
    outermost = np.argsort(-radii, kind="stable")[: min(_N_CANDIDATES, len(space) // 10)]
    if not len(outermost):
        return outermost
    distance = Distance.learn(space, "minkowski", 2, None, None, keeps_clusters=True)
    points = distance.embed(space.values, space.has_missing, None)
    index = Index(distance, points, _N_NEIGHBOURS, None, "scan")
    own, usual = (
        index.search_own(rows, _N_NEIGHBOURS, None)[0][:, -1]
        for rows in (outermost, generator.permutation(len(space))[:_N_CANDIDATES])
    )
    low, high = np.quantile(usual, [0.25, 0.75])
    fence = max(high + 3 * (high - low), radii.mean() / 3)  # Tukey's, unless most rows have twins
    order = np.argsort(-own, kind="stable")[: 2 * _MAX_OUTLIERS]
    return outermost[order[own[order] > fence]]


def _apart_on_map(points: np.ndarray, rows: np.ndarray) -> np.ndarray:
    """Those of the rows that two dimensions do not put in a crowd."""
    reach = np.linalg.norm(points, axis=1).mean() / 5
    near = np.linalg.norm(points[rows, None] - points, axis=2) < reach
    return rows[near.sum(axis=1) <= _N_NEIGHBOURS + len(points) / 1000]


def _jittered(points: np.ndarray, generator: np.random.Generator) -> np.ndarray:
    """With identical rows spread over a small disc, whose area shows their number."""
    _, inverse, counts = np.unique(points, axis=0, return_inverse=True, return_counts=True)
    spread = np.sqrt(counts[inverse.reshape(-1, 1)] - 1) * (np.ptp(points) or 1) / 700
    return points + spread * generator.normal(size=points.shape)


def _landmarks(table: Encoded, j: int, points: np.ndarray) -> Iterator[tuple[str, np.ndarray]]:
    """Where a column's extremes or common levels lie, if they keep to one side of the map."""
    from fastmine.plot.style import as_text, labels_of

    column, name = table.values[:, j], as_text(table.schema.names[j], 22)
    known, groups = column[~np.isnan(column)], {}
    if levels := table.schema.levels_of(j):
        for code in _commonest(known[known >= 0].astype(np.intp)):
            groups[f"{name}: {labels_of([levels[code]], 18)[0]}"] = column == code
    elif len(known):
        low, high = np.quantile(known, [0.05, 0.95], method="nearest")
        groups = {f"high {name}": column >= high, f"low {name}": column <= low}
    reach = np.linalg.norm(points, axis=1).mean() / 4
    for text, members in groups.items():
        if members.sum() >= max(len(points) / 50, 5):
            centre = np.median(points[members], axis=0)
            offset = np.linalg.norm(centre)
            if offset > reach and np.mean(points[members] @ centre > offset**2 / 2) > 0.8:
                yield text, centre
