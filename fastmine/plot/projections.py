"""Scatter plots of pairs of columns."""

from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.ticker import MaxNLocator

from fastmine.data.columns import Factor
from fastmine.errors import DataError
from fastmine.plot import style
from fastmine.plot.distributions import bin_counts, overlay
from fastmine.plot.groups import Group, groups_of
from fastmine.plot.scatter import Scatter
from fastmine.plot.variables import Columns, Variable, omission_notes

JITTERED = "Equal values are jittered."
_DEFAULT_COLUMNS = 4
_MAX_COLUMNS = 8
_PANEL_POINTS = 3000
_SCORED_ROWS = 1000


def projection(X: Any, y: Any, columns: Any, *, ax: Axes | None = None) -> Axes:
    """Draw a scatter plot of two columns.

    Of a large table, 20,000 rows are drawn, and at least 100 of each class.

    Parameters
    ----------
    X : DataFrame, Arrow table or array of shape (n_rows, n_columns)
        The table. Its columns may hold numbers, dates or categories.
    y : array-like of shape (n_rows,) or None
        The classes, or a numeric target, by which the rows are coloured. None colours all alike.
    columns : pair of str or int
        The names or positions of the horizontal and the vertical column.
    ax : matplotlib.axes.Axes, default=None
        The axes to draw on. None makes a new figure with pyplot.

    Returns
    -------
    matplotlib.axes.Axes
        The axes that were drawn on.

    Examples
    --------
    >>> from sklearn.datasets import load_wine
    >>> import fastmine as fm
    >>> X, y = load_wine(return_X_y=True, as_frame=True)
    >>> fm.plot.projection(X, y, ("flavanoids", "proline")).get_title()
    'proline against flavanoids'
    """
    table = Columns(X)
    pair, scatter = table.pair(columns), Scatter(y, table.n_rows)
    ax = style.axes_or_new(ax)
    scatter.draw(ax, pair[0].jittered(), pair[1].jittered())
    style.legend_beside(ax, *scatter.add_key(ax))
    style.add_title(ax, *label_pair(ax, scatter, *pair))
    return ax


def projection_matrix(X: Any, y: Any, columns: Any = None, *, ax: Axes | None = None) -> Axes:
    """Draw a scatter plot of each pair of columns, with histograms on the diagonal.

    Of a large table, 3,000 rows are drawn, and at least 100 of each class.

    Parameters
    ----------
    X : DataFrame, Arrow table or array of shape (n_rows, n_columns)
        The table. Its columns may hold numbers, dates or categories.
    y : array-like of shape (n_rows,) or None
        The classes, or a numeric target, by which the rows are coloured. None colours all alike.
    columns : list of str or int, default=None
        The names or positions of 2 to 8 columns. None takes the four that have the greatest
        mutual information with the target.
    ax : matplotlib.axes.Axes, default=None
        The axes to draw on. None makes a new figure with pyplot.

    Returns
    -------
    matplotlib.axes.Axes
        The outer axes, whose `child_axes` are the panels.

    Examples
    --------
    >>> from sklearn.datasets import load_wine
    >>> import fastmine as fm
    >>> X, y = load_wine(return_X_y=True, as_frame=True)
    >>> ax = fm.plot.projection_matrix(X, y, ["alcohol", "flavanoids", "proline"])
    >>> len(ax.child_axes)
    6
    """
    table = Columns(X)
    groups, chosen = groups_of(y, table.n_rows), ""
    if columns is None:
        columns = _most_informative(table, groups)
        if len(columns) < len(table.names):
            how = "that best part the target" if len(groups) > 1 else "that come first"
            chosen = f"Of {len(table.names):,} columns, the {len(columns)} {how}."
    elif isinstance(columns, str) or not 2 <= len(columns := list(columns)) <= _MAX_COLUMNS:
        raise ValueError(f"columns must be 2 to {_MAX_COLUMNS} names or positions; got {columns!r}")
    variables = [table[column].clipped() for column in columns]
    scatter = Scatter(y, table.n_rows, _PANEL_POINTS)
    coords = [each.jittered() for each in variables]
    if not isinstance(scatter.target, Factor):  # coloured quarters would clash with the colour bar
        groups = groups_of(None, table.n_rows)
    ax, n = style.axes_or_new(ax), len(variables)
    ax.set_axis_off()
    for row, column in zip(*np.tril_indices(n), strict=True):
        panel = ax.inset_axes((column / n, (n - 1 - row) / n, 0.95 / n, 0.95 / n))
        style.axes_or_new(panel)
        across, up = variables[column], variables[row]
        if row == column:
            edges, counts = bin_counts(across, groups, 24)
            overlay(panel, across, groups, edges, counts / counts.sum(axis=1)[:, None].clip(1))
            panel.spines["left"].set_visible(False)
        else:
            scatter.draw(panel, coords[column], coords[row], 1.3 / n, names=False)
            panel.set_ylim(_limits(up))
        panel.set_xlim(_limits(across))
        for axis, own, outer in (("x", across, row == n - 1), ("y", up, column == 0 < row)):
            getattr(panel, f"{axis}axis").set_major_locator(MaxNLocator(3))
            if outer:
                own.label(panel, axis, 8)
            else:
                getattr(panel, f"{axis}axis").set_ticks([])
    style.legend_beside(ax, *scatter.add_key(ax))
    shares = "Histograms are shares of each class." * (len(groups) > 1)
    jittered = JITTERED * any(each.needs_jitter for each in variables)
    moved = omission_notes(*variables, missing="Missing in some panels")
    style.add_title(ax, "Pairs of columns", chosen, shares, scatter.sampling_note, jittered, *moved)
    return ax


def label_pair(ax: Axes, scatter: Scatter, across: Variable, up: Variable) -> list[str]:
    """Set the limits and labels of both axes, and return the figure's title and notes."""
    ax.set(xlim=_limits(across), ylim=_limits(up))
    across.label(ax, "x")
    up.label(ax, "y")
    title = f"{style.as_text(up.name)} against {style.as_text(across.name)}"
    jittered = JITTERED * (across.needs_jitter or up.needs_jitter)
    return [title, scatter.sampling_note, jittered, *omission_notes(across, up)]


def _limits(variable: Variable) -> tuple[float, float]:
    low, high = variable.span()
    room = 0.35 * (variable.needs_jitter and not variable.is_categorical)
    return low - room, high + room


def _most_informative(table: Columns, groups: list[Group]) -> list[str]:
    """The columns whose octiles have most mutual information with equally weighted groups."""
    samples = [group.rows[:: 1 + len(group.rows) // _SCORED_ROWS] for group in groups]
    rows, sizes = np.concatenate(samples), list(map(len, samples))
    classes, information = np.repeat(range(len(groups)), sizes), {}
    for j, name in enumerate(table.names):
        if (variable := table.at(j)) is None or not np.ptp(np.nan_to_num(variable.coords[rows])):
            continue
        values = variable.coords[rows]
        if variable.is_categorical:
            bins = values.astype(np.intp)
        else:
            bins = np.searchsorted(np.nanquantile(values, np.linspace(0, 1, 9)[1:]), values)
        joint = np.zeros((len(groups), bins.max() + 1))
        np.add.at(joint, (classes, bins), 1 / np.take(sizes, classes))
        ratios = np.divide(joint, joint.mean(axis=0), out=np.ones_like(joint), where=joint > 0)
        information[name] = (joint * np.log(ratios)).sum()
    if len(information) < 2:
        raise DataError("the table needs two columns that vary")
    return sorted(information, key=lambda name: -information[name])[:_DEFAULT_COLUMNS]
