"""An additive model in a few lines of text."""

import numpy as np

from fastmine.data.restoring import decode_column
from fastmine.data.schema import Schema
from fastmine.data.wording import amount, count
from fastmine.models.additive.terms import MISSING, Term
from fastmine.rules.tokens import format_value

_MAX_TERMS = 12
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
    of = "" if classes is None else f" on the log-odds of {format_value(classes.tolist()[-1])}"
    lines = [
        f"# Each term's mean size, and its effects{of}.",
        f"intercept {_signed(intercepts[0])}",
    ]
    if len(intercepts) > 1:
        lines = ["# Each term's mean size, over the logits of all classes."]
    for term in shown:
        name = " and ".join(format_value(schema.names[axis.column]) for axis in term.axes)
        effects = f": {_effects(term, schema)}" if len(intercepts) == 1 else ""
        lines.append(f"{name} ({amount(term.importance, 3)}){effects}")
    if n_hidden := len(terms) - len(shown):
        lines.append(f"and {count(n_hidden, 'smaller term')}")
    return "\n".join(lines)


def _effects(term: Term, schema: Schema) -> str:
    """A pair's range, a number's effects at some quantiles, or those of the weightiest levels."""
    effects, (axis, *other), shares = term.effects[..., 0], term.axes, term.shares
    if other:
        return f"from {_signed(effects[shares > 0].min())} to {_signed(effects[shares > 0].max())}"
    if axis.cuts is None or schema.levels_of(axis.column):
        weightiest = np.argsort(-abs(effects) * shares, kind="stable")[:_MAX_LEVELS]
        cells = sorted(cell for cell in weightiest.tolist() if shares[cell])
        labels = axis.labels(schema)
        places = [format_value(labels[cell]) if cell else MISSING for cell in cells]
    else:
        ends = shares[1:].cumsum()
        cells = sorted({*(1 + ends.searchsorted(np.multiply(_QUANTILES, ends[-1]))).tolist()})
        cuts = list(map(format_value, decode_column(schema, axis.column, axis.cuts)))
        labels = [
            MISSING,
            *(f"up to {cut}" for cut in cuts),
            f"above {cuts[-1]}" if cuts else "any",
        ]
        cells += [0] * bool(shares[0])
        places = [labels[cell] for cell in cells]
    pairs = zip(places, cells, strict=True)
    return ", ".join(f"{place} {_signed(effects[cell])}" for place, cell in pairs)


def _signed(value: float) -> str:
    return f"{'+' if value >= 0 else ''}{amount(value, 3)}"
