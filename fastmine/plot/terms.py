"""One term of an additive model: a curve, bars, or a heat map for a pair."""

from typing import Any

import numpy as np
from matplotlib.axes import Axes

from fastmine.data.columns import match
from fastmine.data.restoring import as_dates
from fastmine.data.schema import Kind, Schema
from fastmine.data.wording import listed
from fastmine.errors import DataError
from fastmine.models.additive.terms import Axis, Term
from fastmine.plot import style

_MAX_LEVELS = 25
_BAND = 2  # spreads on either side


def term(model: Any, name: Any = None, *, label: Any = None, ax: Axes | None = None) -> Axes:
    """Draw one term of an additive model.

    A number gets a curve and levels get bars, each with twice the spread among the model's bags on
    either side. A pair gets a heat map, which is grey where training had no rows.

    Parameters
    ----------
    model : estimator
        A fitted `AdditiveClassifier` or `AdditiveRegressor`.
    name : str or (str, str), default=None
        A key of the model's `terms_`. None is the most important term.
    label : object, default=None
        Of more than two classes, the one whose effects are drawn. None is the first.
    ax : matplotlib.axes.Axes, default=None
        The axes to draw on. None makes a new figure with pyplot.

    Returns
    -------
    matplotlib.axes.Axes
        The axes that were drawn on.

    Examples
    --------
    >>> from sklearn.datasets import load_diabetes
    >>> import fastmine as fm
    >>> X, y = load_diabetes(return_X_y=True, as_frame=True)
    >>> fm.plot.term(fm.AdditiveRegressor().fit(X, y), "bmi").get_title()
    'bmi'
    """
    if not hasattr(model, "tables_"):
        raise TypeError(f"plot.term takes a fitted additive model, not this {type(model).__name__}")
    own, schema = _find(model, name), model.schema_
    output, unit = _output(model, label)
    effects, margins = own.effects[..., output], _BAND * own.spreads[..., output]
    ax, (axis, *other) = style.axes_or_new(ax, height=4.5), own.axes
    if other:
        note = _draw_pair(ax, own, effects, schema, unit)
    elif schema.levels_of(axis.column):
        cells, names, note = _shown_levels(axis, own.shares, schema)
        ax.barh(range(len(cells)), effects[cells], xerr=margins[cells], color=style.COLOURS[0])
        style.label_ticks(ax, "y", names)
        ax.axvline(0, color="grey", linewidth=0.8)
        ax.set(ylim=(len(cells) - 0.5, -0.5), xlabel=unit)
    else:
        edges = _edges(axis, schema)
        low, high = (effects - margins)[1:], (effects + margins)[1:]
        ax.stairs(high, edges, baseline=low, fill=True, color=style.pale(style.COLOURS[0], 0.25))
        ax.stairs(effects[1:], edges, baseline=None, color=style.COLOURS[0], linewidth=2)
        ax.axhline(0, color="grey", linewidth=0.8)
        ax.use_sticky_edges = False
        ax.set(xlim=edges[[0, -1]], ylabel=unit)
        ax.autoscale(axis="y")
        note = f"A missing value has {effects[0]:+.3g}." * bool(own.shares[0])
    style.add_title(ax, " and ".join(style.as_text(schema.names[a.column]) for a in own.axes), note)
    return ax


def _find(model: Any, name: Any) -> Term:
    names = [each.name(model.schema_) for each in model.tables_]
    for own, each in zip(names, model.tables_, strict=True):
        if name is None or name == own or (isinstance(own, tuple) and name == own[::-1]):
            return each
    raise DataError(f"the model has no term {name!r}; it has {listed(names, 20) or 'none'}")


def _output(model: Any, label: Any) -> tuple[int, str]:
    """The index of the output to draw, and what its effects are on."""
    classes = getattr(model, "classes_", np.zeros(0)).tolist()
    if len(classes) < 3:
        on = f"log-odds of {style.as_text(classes[-1])}" if classes else "prediction"
        return 0, f"effect on the {on}"
    if (index := 0 if label is None else match([label], classes)[0]) is None:
        raise DataError(f"the label {label!r} is not among the classes {listed(classes, 20)}")
    return index, f"effect on the logit of {style.as_text(classes[index])}"


def _edges(axis: Axis, schema: Schema) -> np.ndarray:
    """Those of a number's cells, from the least value in training to the greatest."""
    assert axis.cuts is not None
    assert schema.profile
    known = np.r_[schema.profile.low[axis.column], axis.cuts, schema.profile.high[axis.column]]
    edges = np.maximum.accumulate(np.r_[known.min(), known[1:]])
    edges[-1] += edges[0] == edges[-1]
    return as_dates(edges) if schema.kinds[axis.column] is Kind.DATE else edges


def _shown_levels(
    axis: Axis, shares: np.ndarray, schema: Schema
) -> tuple[np.ndarray, list[str], str]:
    """The commonest cells, their names, and a note if others are left out."""
    cells, labels = style.largest(shares, _MAX_LEVELS), axis.labels(schema)
    cells, n_filled = cells[shares[cells] > 0], np.count_nonzero(shares)
    note = f"The {len(cells)} commonest of {n_filled:,} levels." * (len(cells) < int(n_filled))
    return cells, style.labels_of([labels[cell] for cell in cells]), note


def _draw_pair(ax: Axes, own: Term, effects: np.ndarray, schema: Schema, unit: str) -> str:
    kept, grid, notes = [], [], []
    for i, (axis, side) in enumerate(zip(own.axes, "xy", strict=True)):
        getattr(ax, f"set_{side}label")(style.as_text(schema.names[axis.column]))
        if schema.levels_of(axis.column):
            cells, names, note = _shown_levels(axis, own.shares.sum(axis=1 - i), schema)
            style.label_ticks(ax, side, names)
            grid.append(np.arange(len(cells) + 1) - 0.5)
            notes.append(note)
        else:
            cells = np.arange(1, axis.size(schema))
            grid.append(_edges(axis, schema))
        kept.append(cells)
    shown = np.ma.masked_where(own.shares == 0, effects)[np.ix_(*kept)]
    limit = float(abs(shown.filled(0)).max()) or 1
    ax.set_facecolor("#dddddd")
    mesh = ax.pcolormesh(*grid, shown.T, cmap="RdBu_r", vmin=-limit, vmax=limit)
    ax.figure.colorbar(mesh, ax=ax, label=unit)
    notes.append("Grey cells had no training rows." * bool(np.ma.is_masked(shown)))
    return " ".join(filter(None, notes))
