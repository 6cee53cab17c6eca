"""Histograms and box plots of one column, class by class."""

from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.backends.backend_agg import RendererAgg
from matplotlib.cbook import boxplot_stats
from matplotlib.patches import Patch
from matplotlib.ticker import MaxNLocator

from fastmine.data.target import name_of
from fastmine.errors import DataError
from fastmine.plot import style
from fastmine.plot.groups import Group, groups_of
from fastmine.plot.variables import Columns, Variable, omission_notes

_MAX_OVERLAID = 5
_MAX_IMBALANCE = 30
_MAX_FLIERS = 100


def histogram(X: Any, y: Any, column: Any, *, ax: Axes | None = None) -> Axes:
    """Draw the counts of a column's values or levels, class by class.

    Classes are overlaid. If there are more than three (five for a categorical column), or their
    sizes are very uneven, each gets a band of its own.

    Parameters
    ----------
    X : DataFrame, Arrow table or array of shape (n_rows, n_columns)
        The table. Its columns may hold numbers, dates or categories.
    y : array-like of shape (n_rows,) or None
        The classes, or a numeric target, which is cut into quarters. None draws all rows as one.
    column : str or int
        The name or position of the column.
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
    >>> fm.plot.histogram(X, y, "proline").get_title()
    'proline by target'
    """
    variable, groups = _read(X, y, column)
    edges, counts = bin_counts(variable, groups, 60)
    ax, sizes, note = style.axes_or_new(ax), [len(group.rows) for group in groups], ""
    most_overlaid = _MAX_OVERLAID if variable.is_categorical else 3
    if len(groups) > most_overlaid or max(sizes) > _MAX_IMBALANCE * min(sizes):
        for i, (group, own) in enumerate(zip(groups, counts, strict=True)):
            tops = i - 0.9 * own / max(own.max(), 1)
            ax.stairs(tops, edges, baseline=i, fill=True, color=group.look["color"])
        style.label_bands(ax, [f"{group.label} ({len(group.rows):,})" for group in groups])
        note = "Each band is scaled to its own peak; its rows are in brackets."
    else:
        overlay(ax, variable, groups, edges, counts)
        ax.set_ylabel("rows")
        ax.yaxis.set_major_locator(MaxNLocator(integer=True))
        if y is not None:
            patches = [Patch(color=group.look["color"]) for group in groups]
            style.legend_beside(ax, patches, [group.label for group in groups])
    variable.label(ax, "x")
    style.add_title(ax, _title(variable, y), note, *omission_notes(variable))
    return ax


def histogram_3d(X: Any, y: Any, column: Any, *, ax: Axes | None = None) -> Axes:
    """Draw a column's counts as rows of bars in three dimensions, one class behind another.

    Parameters
    ----------
    X : DataFrame, Arrow table or array of shape (n_rows, n_columns)
        The table. Its columns may hold numbers, dates or categories.
    y : array-like of shape (n_rows,) or None
        The classes, or a numeric target, which is cut into quarters. None draws all rows as one.
    column : str or int
        The name or position of the column.
    ax : matplotlib.axes.Axes, default=None
        The axes to draw on. None makes a new figure with pyplot.

    Returns
    -------
    matplotlib.axes.Axes
        Three-dimensional axes. If `ax` was flat, they have taken its place in the figure.

    Examples
    --------
    >>> from sklearn.datasets import load_wine
    >>> import fastmine as fm
    >>> X, y = load_wine(return_X_y=True, as_frame=True)
    >>> fm.plot.histogram_3d(X, y, "proline").name
    '3d'
    """
    variable, groups = _read(X, y, column)
    edges, counts = bin_counts(variable, groups, 24)
    space: Any = style.axes_or_new(ax)
    if space.name != "3d":
        figure, place = space.figure, space.get_subplotspec() or space.get_position()
        space.remove()
        add = figure.add_subplot if space.get_subplotspec() else figure.add_axes
        space = add(place, projection="3d")
    space.computed_zorder = False  # matplotlib's guess draws some far rows over near ones
    width = 0.9 * (edges[1] - edges[0])
    for i, (group, own) in enumerate(zip(groups, counts, strict=True)):
        if (some := own > 0).any():
            look = {"color": style.pale(group.look["color"], 0.85), "zorder": 3 + len(groups) - i}
            left = edges[:-1][some] + width / 18
            space.bar3d(left, i - 0.15, 0, width, 0.3, own[some], **look)
    variable.label(space, "x", 9)
    space.set_yticks(range(len(groups)), [group.label for group in groups], ha="left")
    space.tick_params(axis="y", labelsize=np.clip(180 / len(groups), 5, 9), pad=0)
    if variable.is_categorical:
        space.xaxis.set_label_text("")  # the title has it, and the levels need the room
        for label in space.get_xticklabels():
            label.set(rotation=45, ha="right", va="top", rotation_mode="anchor")
        space.tick_params(axis="x", pad=-3)
    space.zaxis.set_major_locator(MaxNLocator(3, integer=True))
    space.set(ylim=(-0.5, len(groups) - 0.5), zlim=(0, max(counts.max(), 1)))
    many = len(groups) > 8
    space.set_box_aspect((4, 6, 1.2) if many else (4, 3.5, 2.2), zoom=0.95)
    space.view_init(42 if many else 30, -65)
    style.add_title(space, _title(variable, y), "Heights are rows.", *omission_notes(variable))
    # Up to matplotlib 3.11.0 at least, the layout misplaces ticks that were never projected.
    space.draw(RendererAgg(1, 1, space.figure.dpi))
    return space


def boxes(X: Any, y: Any, column: Any, *, ax: Axes | None = None) -> Axes:
    """Draw a box plot of a numeric or date column for each class.

    A box spans the quartiles and marks the median. Its whiskers reach up to 1.5 times its length,
    and at most 100 of the values beyond them are drawn.

    Parameters
    ----------
    X : DataFrame, Arrow table or array of shape (n_rows, n_columns)
        The table. Its columns may hold numbers, dates or categories.
    y : array-like of shape (n_rows,) or None
        The classes, or a numeric target, which is cut into quarters. None draws all rows as one.
    column : str or int
        The name or position of the column.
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
    >>> ax = fm.plot.boxes(X, y, "alcohol")
    >>> [label.get_text() for label in ax.get_yticklabels()]
    ['0', '1', '2']
    """
    variable, groups = _read(X, y, column)
    if variable.is_categorical:
        raise DataError(f"column {variable.name!r} is categorical: plot.histogram draws its levels")
    ax, thinned = style.axes_or_new(ax), False
    for i, group in enumerate(groups):
        values = variable.coords[group.rows]
        if not len(values := values[~np.isnan(values)]):
            continue
        (own,), colour = boxplot_stats(values), group.look["color"]
        (low, high), far = (own["q1"], own["q3"]), np.unique(own["fliers"])
        if len(far) > _MAX_FLIERS:
            far, thinned = far[np.linspace(0, len(far) - 1, _MAX_FLIERS).astype(int)], True
        ax.plot([own["whislo"], own["whishi"]], [i, i], color=colour, zorder=1)
        box = ax.barh(i, high - low, 0.6, low, color=style.pale(colour, 0.45), edgecolor=colour)
        box[0].sticky_edges.x.clear()
        ax.plot([own["med"]] * 2, [i - 0.3, i + 0.3], color="black", solid_capstyle="butt")
        ax.plot(far, np.full(len(far), i), ".", color=colour, markersize=4)
    style.label_ticks(ax, "y", [group.label for group in groups])
    ax.set_ylim(len(groups) - 0.4, -0.6)
    variable.label(ax, "x")
    note = f"At most {_MAX_FLIERS} of a class's outliers are drawn." * thinned
    style.add_title(ax, _title(variable, y), note, *omission_notes(variable))
    return ax


def bin_counts(variable: Variable, groups: list[Group], max_bins: int) -> tuple[np.ndarray, ...]:
    """The edges of the bins, and the number of rows by group and bin."""
    edges = variable.edges(int(np.clip(3 * len(variable.coords) ** (1 / 3), 5, max_bins)))
    return edges, np.array([np.histogram(variable.coords[each.rows], edges)[0] for each in groups])


def overlay(
    ax: Axes, variable: Variable, groups: list[Group], edges: np.ndarray, heights: np.ndarray
) -> None:
    """Draw histograms over each other: a few as steps or grouped bars, and many as thin lines."""
    few, width = len(groups) <= _MAX_OVERLAID, 0.8 / len(groups)
    for i, (group, own) in enumerate(zip(groups, heights, strict=True)):
        colour = group.look["color"]
        if few and variable.is_categorical:
            ax.bar(edges[:-1] + 0.1 + i * width, own, width, align="edge", color=colour)
        elif few:
            ax.stairs(own, edges, fill=True, facecolor=(colour, 0.25), edgecolor=colour, lw=1.4)
        else:
            ax.plot((edges[1:] + edges[:-1]) / 2, own, color=colour, linewidth=0.7)


def _read(X: Any, y: Any, column: Any) -> tuple[Variable, list[Group]]:
    table = Columns(X)
    return table[column].clipped(), groups_of(y, table.n_rows)


def _title(variable: Variable, y: Any) -> str:
    return style.as_text(variable.name) + f" by {style.as_text(name_of(y))}" * (y is not None)
