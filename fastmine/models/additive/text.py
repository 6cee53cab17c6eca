"""An additive model in a few lines of text."""

import math

import numpy as np

from fastmine.data.restoring import decode_column
from fastmine.data.schema import Kind, Schema
from fastmine.data.wording import count, rounded, signed
from fastmine.models.additive.terms import MISSING, Term
from fastmine.rules.tokens import format_value

_MAX_TERMS = 12
_MAX_TERMS_BY_CLASS, _MAX_CLASSES = 3, 6  # that get a line for each class
_QUANTILES = 0.02, 0.25, 0.5, 0.75, 0.98
_MAX_LEVELS = 6


def format_terms(
    terms: list[Term],
    intercepts: np.ndarray,
    schema: Schema,
    classes: np.ndarray | None,
    shows_all: bool,
) -> str:
    """A line for each term, with its mean size and some of its effects."""
    shown = terms if shows_all else terms[:_MAX_TERMS]
    labels = [] if classes is None else list(map(format_value, classes.tolist()))
    by_class = len(intercepts) > 1
    on = "each class's logit" if by_class else f"the log-odds of {labels[-1]}" if labels else ""
    lines = [f"# Each term's mean size, and its effects{f' on {on}' * bool(on)}."]
    n_detailed = len(terms) if shows_all else _MAX_TERMS_BY_CLASS * (len(labels) <= _MAX_CLASSES)
    if not by_class:
        lines.append(f"intercept {signed(intercepts[0])}")
    elif n_detailed:
        lines.append(f"intercept: {_listed(labels, intercepts)}")
    for i, term in enumerate(shown):
        name = " and ".join(format_value(schema.names[axis.column]) for axis in term.axes)
        effects = "" if by_class else f": {_effects(term, 0, schema)}"
        lines.append(f"{name} ({rounded(term.importance)}){effects}")
        if by_class and i < n_detailed:
            lines += [f"  {label}: {_effects(term, k, schema)}" for k, label in enumerate(labels)]
    if n_hidden := len(terms) - len(shown):
        lines.append(f"and {count(n_hidden, 'smaller term')}")
    return "\n".join(lines)


def _effects(term: Term, output: int, schema: Schema) -> str:
    """A pair's range, a number's effects at some quantiles, or those of the weightiest levels."""
    effects, (axis, *other), shares = term.effects[..., output], term.axes, term.shares
    if other:
        return f"from {signed(effects[shares > 0].min())} to {signed(effects[shares > 0].max())}"
    if schema.levels_of(axis.column):
        weightiest = np.argsort(-abs(effects) * shares, kind="stable")[:_MAX_LEVELS]
        cells = sorted(cell for cell in weightiest.tolist() if shares[cell])
        labels = axis.labels(schema)
        places = [format_value(labels[cell]) if cell else MISSING for cell in cells]
        n_more = int(np.count_nonzero(shares)) - len(cells)
        return _listed(places, effects[cells]) + f" and {n_more:,} more" * (n_more > 0)
    cells = list(range(1, len(shares)))
    if len(cells) > len(_QUANTILES):
        ends = shares[1:].cumsum()
        cells = sorted({*(1 + ends.searchsorted(np.multiply(_QUANTILES, ends[-1]))).tolist()})
    edges, is_date = axis.edges(schema).tolist(), schema.kinds[axis.column] is Kind.DATE
    edges[0] = math.nextafter(edges[0], -math.inf)
    values = np.array([_roundest(edges[cell - 1], edges[cell], is_date) for cell in cells])
    places = [f"at {format_value(each)}" for each in decode_column(schema, axis.column, values)]
    places = places if len(shares) > 2 else ["not missing"]
    return _listed(places + [MISSING] * bool(shares[0]), effects[cells + [0] * bool(shares[0])])


def _roundest(low: float, high: float, is_date: bool) -> float:
    """A number of few digits that is above `low` and at most `high`."""
    middle = low / 2 + high / 2
    if not 0 < abs(middle) < 1e307:
        return middle if low < middle <= high else high
    first = 0 if is_date else -math.ceil(math.log10(abs(middle))) - 1
    tries = (round(middle, digits) + 0.0 for digits in range(first, first + 17))
    return next((each for each in tries if low < each <= high), high)


def _listed(places: list[str], effects: np.ndarray) -> str:
    return ", ".join(map("{} {}".format, places, map(signed, effects)))
