"""One term of an additive model: a curve, bars, or a heat map for a pair."""

from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.ticker import MaxNLocator
from scipy.ndimage import maximum_filter

from fastmine.data.columns import match
from fastmine.data.restoring import as_dates
from fastmine.data.schema import Kind, Schema
from fastmine.data.wording import listed
from fastmine.errors import DataError
from fastmine.models.additive.terms import Axis, Term
from fastmine.plot import style
from fastmine.plot.variables import label_axis

_MAX_LEVELS = 25
_BAND = 2  # standard errors on either side
_TAIL = 0.005  # the share of the rows at either end that may lie far out
_NEARBY = 0.05  # a pair's cell is drawn if a row lay within this share of a number's cells


def term(model: Any, name: Any = None, *, label: Any = None, ax: Axes | None = None) -> Axes:
    """Draw one term of an additive model.

    A number gets a curve and levels get bars, each with two standard errors on either
    side. A pair gets a heat map, which is grey where training had no rows.

    Parameters
    ----------
    model : estimator
        A fitted `AdditiveClassifier` or `AdditiveRegressor`.
    name : str or (str, str), default=None
        A key of the model's `terms_`. None is the most important term.
    label : object, default=None
        The class whose effects are drawn. None is the second of two, or the first of more.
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
    effects, margins, unit = _output(model, own, label)
    ax = style.axes_or_new(ax, height=4.5)
    if len(own.axes) > 1:
        notes = _draw_pair(ax, own, effects, schema, unit)
    elif schema.levels_of(own.axes[0].column):
        notes = _draw_bars(ax, own, effects, margins, schema)
        ax.set_xlabel(unit)
    else:
        notes = _draw_curve(ax, own, effects, margins, schema)
        ax.set_ylabel(unit)
    names = (style.as_text(schema.names[axis.column]) for axis in own.axes)
    style.add_title(ax, " and ".join(names), *notes)
    return ax


def _find(model: Any, name: Any) -> Term:
    names = [each.name(model.schema_) for each in model.tables_]
    for own, each in zip(names, model.tables_, strict=True):
        if name is None or name == own or (isinstance(own, tuple) and name == own[::-1]):
            return each
    raise DataError(f"the model has no term {name!r}; it has {listed(names, 20) or 'none'}")


def _output(model: Any, own: Term, label: Any) -> tuple[np.ndarray, np.ndarray, str]:
    """The effects to draw, their margins of error, and what they are on."""
    classes, margins = getattr(model, "classes_", np.zeros(0)).tolist(), _BAND * own.spreads
    if not classes:
        if label is not None:
            raise ValueError("label chooses a class, and a regressor has none")
        return own.effects[..., 0], margins[..., 0], "effect on the prediction"
    if (index := int(len(classes) == 2) if label is None else match([label], classes)[0]) is None:
        raise DataError(f"the label {label!r} is not among the classes {listed(classes, 20)}")
    name = style.as_text(classes[index])
    if len(classes) == 2:
        effects = own.effects[..., 0] * (1 if index else -1)
        return effects, margins[..., 0], f"effect on the log-odds of {name}"
    return own.effects[..., index], margins[..., index], f"effect on the logit of {name}"


def _draw_bars(
    ax: Axes, own: Term, effects: np.ndarray, margins: np.ndarray, schema: Schema
) -> list[str]:
    cells, note = _lay_out_levels(ax, "y", own.axes[0], own.shares, schema, effects)
    ax.barh(range(len(cells)), effects[cells], xerr=margins[cells], color=style.COLOURS[0])
    ax.axvline(0, color="grey", linewidth=0.8)
    return [note]


def _draw_curve(
    ax: Axes, own: Term, effects: np.ndarray, margins: np.ndarray, schema: Schema
) -> list[str]:
    cells, edges, note = _lay_out_numbers(ax, "x", own.axes[0], own.shares, schema)
    low, high, colour = (effects - margins)[cells], (effects + margins)[cells], style.COLOURS[0]
    ax.stairs(high, edges, baseline=low, fill=True, color=style.pale(colour, 0.25))
    ax.stairs(effects[cells], edges, baseline=None, color=colour, linewidth=2)
    ax.axhline(0, color="grey", linewidth=0.8)
    ax.use_sticky_edges = False
    ax.autoscale(axis="y")
    if has_deciles := len(cells) > 10:
        ends = own.shares[cells].cumsum()
        deciles = edges[1 + ends.searchsorted(np.arange(1, 10) / 10 * ends[-1])]
        ax.vlines(deciles, 0, 0.03, "grey", transform=ax.get_xaxis_transform())
    missing = f"A missing value has {effects[0]:+.3g} +- {margins[0]:.2g}."
    return ["Grey ticks mark the deciles." * has_deciles, note, missing * bool(own.shares[0])]


def _draw_pair(ax: Axes, own: Term, effects: np.ndarray, schema: Schema, unit: str) -> list[str]:
    axes, shares = own.axes, own.shares
    # The longer list of levels goes down the side, where its names have room.
    if len(schema.levels_of(axes[0].column)) > len(schema.levels_of(axes[1].column)):
        axes, shares, effects = axes[::-1], shares.T, effects.T
    kept, grid, reaches, notes = [], [], [], []
    for i, (axis, side) in enumerate(zip(axes, "xy", strict=True)):
        margin = shares.sum(axis=1 - i)
        if schema.levels_of(axis.column):
            cells, note = _lay_out_levels(ax, side, axis, margin, schema)
            getattr(ax, f"set_{side}label")(style.as_text(schema.names[axis.column]))
            edges, reach = np.arange(len(cells) + 1) - 0.5, 0
        else:
            cells, edges, note = _lay_out_numbers(ax, side, axis, margin, schema)
            reach = int(_NEARBY * len(cells))
            notes.append("Missing numbers are left out." * bool(margin[0]))
        kept.append(cells)
        grid.append(edges)
        reaches.append(1 + 2 * reach)
        notes.append(note)
    is_empty = maximum_filter(shares[np.ix_(*kept)], reaches) == 0
    shown = np.ma.masked_where(is_empty, effects[np.ix_(*kept)])
    limit = float(abs(shown.filled(0)).max()) or 1
    ax.set_facecolor("#dddddd")
    mesh = ax.pcolormesh(*grid, shown.T, cmap="RdBu_r", vmin=-limit, vmax=limit)
    ax.figure.colorbar(mesh, ax=ax, label=unit)
    notes.append("Grey areas had no training rows." * bool(is_empty.any()))
    return list(dict.fromkeys(notes))


def _lay_out_levels(
    ax: Axes,
    side: str,
    axis: Axis,
    shares: np.ndarray,
    schema: Schema,
    effects: np.ndarray | None = None,
) -> tuple[np.ndarray, str]:
    """Name the commonest levels on one side, by any `effects` unless they have their own order.

    Returns their cells, and a note if others are left out.
    """
    cells, labels = style.largest(shares, _MAX_LEVELS), axis.labels(schema)
    cells, n_filled = cells[shares[cells] > 0], int(np.count_nonzero(shares))
    if effects is not None and axis.cuts is None and axis.column not in schema.cycles:
        cells = cells[np.argsort(-effects[cells], kind="stable")]
    style.label_ticks(ax, side, style.labels_of([labels[cell] for cell in cells]))
    ends = [-0.5, len(cells) - 0.5]
    getattr(ax, f"set_{side}lim")(ends if side == "x" else ends[::-1])
    return cells, f"The {len(cells)} commonest of {n_filled:,} levels." * (len(cells) < n_filled)


def _lay_out_numbers(
    ax: Axes, side: str, axis: Axis, shares: np.ndarray, schema: Schema
) -> tuple[np.ndarray, np.ndarray, str]:
    """Span one side by a number's values, without the far ones that would squeeze the rest.

    Returns the cells in that span, their edges, and a note if others are left out.
    """
    edges, ends = axis.edges(schema), shares[1:].cumsum()
    edges[-1] += edges[0] == edges[-1]
    first, last = ends.searchsorted(np.array([_TAIL, 1 - _TAIL]) * ends[-1])
    low, high = edges[0], edges[-1]
    if last - first > 10:
        start, stop = edges.item(first + 1), edges.item(last)
        low, high = max(low, start - (stop - start) / 2), min(high, stop + (stop - start) / 2)
    (cells,) = np.nonzero((edges[1:] >= low) & (edges[:-1] <= high))
    note = "A few far values are off the axis." * bool(low > edges[0] or high < edges[-1])
    edges = edges[cells[0] : cells[-1] + 2].clip(low, high)
    kind = schema.kinds[axis.column]
    edges = as_dates(edges) if kind is Kind.DATE else edges
    getattr(ax, f"set_{side}lim")(edges[0], edges[-1])
    label_axis(ax, side, schema.names[axis.column], kind, [])
    if kind is not Kind.DATE and len(cells) <= 10 and (edges[[0, -1]] % 1 == 0).all():
        getattr(ax, f"{side}axis").set_major_locator(MaxNLocator(5, integer=True))
    return cells + 1, edges, note
