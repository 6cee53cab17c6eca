"""The columns' distributions, their near copies, and what each does to the target."""

from itertools import combinations
from typing import Any

import numpy as np

from fastmine.data.association import explained_impurity, explained_variance, relative_ranks
from fastmine.data.schema import Kind, Schema
from fastmine.evaluation.display import class_name
from fastmine.models.additive.terms import Term
from fastmine.project.problem import Problem

MAX_COLUMNS = 200
_COUNTED_ROWS, _COMPARED_ROWS = 20_000, 2000
_N_BINS = 16
_MAX_CLASSES = 4  # with histograms of their own
_ALIKE = 0.9  # the share of each other's variance that near copies explain
_MAX_COMPARED_LEVELS, _MAX_COMPARED_CATEGORICALS = 60, 24
_N_CURVES, _N_POINTS, _N_LEVELS = 6, 80, 12


def histograms(problem: Problem, interest: int | None) -> dict[str, Any]:
    """By column, the share of each group's rows in each bin or common level.

    The groups are the classes, or the class of interest and the rest, or low and high numbers.
    """
    rows = np.flatnonzero(problem.sample(_COUNTED_ROWS, 0))
    y, table = problem.y.take(rows), problem.columns
    if y.classes is None or interest is None:
        groups, names = y.values > np.median(y.values), ["up to the median", "above it"]
    elif len(y.classes) <= _MAX_CLASSES:
        order = sorted(range(len(y.classes)), key=lambda code: code == interest)
        groups, names = (
            np.argsort(order)[y.values],
            list(map(class_name, y.classes[order].tolist())),
        )
    else:
        groups, names = y.values == interest, ["others", class_name(y.classes.tolist()[interest])]
    sizes, found = np.bincount(groups, minlength=len(names)).clip(1), {}
    for j, name in enumerate(table.schema.names[:MAX_COLUMNS]):
        values = table.values[rows, j].astype(float)
        if table.schema.kinds[j] is not Kind.IGNORED and (present := ~np.isnan(values)).any():
            bins = _bins(values[present], j in table.schema.levels)
            cells = np.bincount(bins * len(names) + groups[present], minlength=len(names))
            counts = np.r_[cells, np.zeros(-len(cells) % len(names))].reshape(-1, len(names))
            found[name] = (counts[:_N_BINS] / sizes).T.round(3)
    return {"groups": names, "columns": found}


def _bins(values: np.ndarray, are_levels: bool) -> np.ndarray:
    distinct, codes, sizes = np.unique(values, return_inverse=True, return_counts=True)
    if are_levels:
        return np.argsort(np.argsort(-sizes, kind="stable"))[codes]
    if len(distinct) <= _N_BINS:
        return codes
    low, high = np.quantile(values / 2, [0.01, 0.99])
    return np.linspace(low, high, _N_BINS + 1)[1:-1].searchsorted(values / 2)


def near_copies(problem: Problem, strengths: np.ndarray) -> list[list[int]]:
    """Sets of inputs: the one with the greatest strength, and then those that all but tell it."""
    table = problem.table.without_cycles()
    schema, used = table.schema, np.flatnonzero(~table.schema.mask(Kind.IGNORED)).tolist()
    used = sorted(used, key=lambda j: -strengths[j])[:MAX_COLUMNS]
    values = table.values[:: 1 + len(table) // _COMPARED_ROWS]
    # A missing value counts as one more value. Columns that hardly vary agree too easily.
    codes = {j: np.unique(values[:, j], return_inverse=True)[1] for j in used}
    used = [j for j in used if len(values) - np.bincount(codes[j]).max() >= 20]
    ranks = {j: relative_ranks(codes[j]) for j in used if j not in schema.levels}
    levels = [j for j in used if j not in ranks and codes[j].max() < _MAX_COMPARED_LEVELS]
    levels, numbers = levels[:_MAX_COMPARED_CATEGORICALS], list(ranks)
    pairs = []
    if len(numbers) > 1:
        is_alike = np.triu(np.corrcoef(list(ranks.values())) ** 2 > _ALIKE, 1)
        pairs += [(numbers[a], numbers[b]) for a, b in np.argwhere(is_alike)]
    for a, b in combinations(levels, 2):
        if all(explained_impurity(*own) > _ALIKE for own in _both_ways(codes[a], codes[b])):
            pairs.append((a, b))
    for a in levels:
        # A few levels that part a number's range tell little of it, unless it has as few values.
        close = (b for b in numbers if codes[a].max() >= min(9, codes[b].max()))
        pairs += [(a, b) for b in close if explained_variance(codes[a], ranks[b]) > _ALIKE]
    sets: dict[int, list[int]] = {}
    taken: set[int] = set()
    for a, b in sorted(sorted(map(used.index, pair)) for pair in pairs):
        if not taken & {a, b} and b not in sets:
            sets.setdefault(a, [used[a]]).append(used[b])
            taken.add(b)
    return list(sets.values())


def _both_ways(a: np.ndarray, b: np.ndarray) -> list[tuple[np.ndarray, np.ndarray]]:
    return [(a, b), (b, a)]


def curves(additive: Any, leading: list[str], interest: int | None) -> list[dict[str, Any]]:
    """An additive model's effects of the leading columns, on a number or on one class."""
    schema = additive.schema_
    by_input: dict[str, Term] = {}
    for term in additive.tables_:  # the most important first, as a date's cycles are too
        if len(term.axes) == 1:
            by_input.setdefault(schema.names[schema.sources[term.axes[0].column]], term)
    terms = [by_input[name] for name in leading if name in by_input][:_N_CURVES]
    return [
        _curve(term, schema, interest) | {"partner": _partner(term, additive.tables_, schema)}
        for term in terms
    ]


def _partner(term: Term, terms: list[Term], schema: Schema) -> str | None:
    """The column together with which this one has more effect than alone, if there is one."""
    column = term.axes[0].column
    for pair in terms:
        columns = {axis.column for axis in pair.axes}
        if column in columns and len(columns) > 1 and pair.importance > term.importance:
            return schema.names[(columns - {column}).pop()]
    return None


def _curve(term: Term, schema: Schema, interest: int | None) -> dict[str, Any]:
    (axis,), has_one = term.axes, term.effects.shape[-1] == 1
    output = 0 if has_one or interest is None else interest
    effects = term.effects[:, output] * (-1 if has_one and interest == 0 else 1)
    if not has_one:  # a logit tells of the odds only beside those of the other classes
        effects = effects - np.delete(term.effects, output, axis=1).mean(axis=1)
    found: dict[str, Any] = {"name": schema.names[axis.column]}
    if schema.levels_of(axis.column):
        cells = np.argsort(-term.shares, kind="stable")[: np.count_nonzero(term.shares)]
        found["n_levels"], cells = len(cells), np.sort(cells[:_N_LEVELS])
        if axis.cuts is None and axis.column not in schema.cycles:
            cells = cells[np.argsort(-effects[cells], kind="stable")]
        labels = axis.labels(schema)
        found["levels"] = [class_name(labels[cell]) for cell in cells]
    else:
        edges, ends = axis.edges(schema), term.shares[1:].cumsum()
        first, last = ends.searchsorted(np.array([0.01, 0.99]) * ends[-1])
        if last - first > 10:  # or else the outer cells may hold a few far values
            first, last = first + (ends[first] < 0.03), last - (ends[-1] - ends[last - 1] < 0.03)
        found["values"] = np.linspace(edges[first], edges[last + 1], _N_POINTS)
        found["are_dates"] = schema.kinds[axis.column] is Kind.DATE
        found["missing"] = effects[0] if term.shares[0] else None
        cells = 1 + edges[1:-1].searchsorted(found["values"])
    return found | {"effects": effects[cells], "margins": 2 * term.spreads[cells, output]}
