"""Rows seen along pairs of columns."""

from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.ticker import MaxNLocator

from fastmine.data.columns import Factor
from fastmine.errors import DataError
from fastmine.plot import style
from fastmine.plot.cloud import Cloud
from fastmine.plot.distributions import count, overlay
from fastmine.plot.groups import Group, groups_of
from fastmine.plot.variables import Columns, Variable, remarks

SHAKEN = "Equal values are shaken apart."
_USUAL_COLUMNS = 4
_MAX_COLUMNS = 8
_PANEL_POINTS = 3000
_JUDGED_ROWS = 1000


def projection(X: Any, y: Any, columns: Any, *, ax: Axes | None = None) -> Axes:
    """The rows on two columns, coloured by class or by a numeric target.

    Of a large table, 20,000 rows are drawn, and at least 100 of each class.
    """
    table = Columns(X)
    pair, cloud = table.pair(columns), Cloud(y, table.n_rows)
    ax = style.axes_or_new(ax)
    cloud.draw(ax, pair[0].spread(), pair[1].spread())
    style.legend_beside(ax, *cloud.explain(ax))
    style.entitle(ax, *frame_pair(ax, cloud, *pair))
    return ax


def projection_matrix(X: Any, y: Any, columns: Any = None, *, ax: Axes | None = None) -> Axes:
    """Each pair of up to eight columns, with histograms on the diagonal.

    The default is the four columns that best part the classes, each taken alone. The panels are
    the `child_axes` of the result.
    """
    table = Columns(X)
    groups, chosen = groups_of(y, table.n_rows), ""
    if columns is None:
        columns = _most_telling(table, groups)
        if len(columns) < len(table.names):
            how = "that best part the target" if len(groups) > 1 else "that come first"
            chosen = f"Of {len(table.names):,} columns, the {len(columns)} {how}."
    elif isinstance(columns, str) or not 2 <= len(columns := list(columns)) <= _MAX_COLUMNS:
        raise ValueError(f"columns must be 2 to {_MAX_COLUMNS} names or positions; got {columns!r}")
    variables = [table[column].in_frame() for column in columns]
    cloud, places = Cloud(y, table.n_rows, _PANEL_POINTS), [each.spread() for each in variables]
    if not isinstance(cloud.target, Factor):  # the quarters' colours would fight the shades
        groups = groups_of(None, table.n_rows)
    ax, n = style.axes_or_new(ax), len(variables)
    ax.set_axis_off()
    for row, column in zip(*np.tril_indices(n), strict=True):
        panel = ax.inset_axes((column / n, (n - 1 - row) / n, 0.95 / n, 0.95 / n))
        style.axes_or_new(panel)
        across, up = variables[column], variables[row]
        if row == column:
            edges, counts = count(across, groups, 24)
            overlay(panel, across, groups, edges, counts / counts.sum(axis=1)[:, None].clip(1))
            panel.spines["left"].set_visible(False)
        else:
            cloud.draw(panel, places[column], places[row], 1.3 / n, names=False)
            panel.set_ylim(_limits(up))
        panel.set_xlim(_limits(across))
        for axis, own, outer in (("x", across, row == n - 1), ("y", up, column == 0 < row)):
            getattr(panel, f"{axis}axis").set_major_locator(MaxNLocator(3))
            if outer:
                own.label(panel, axis, 8)
            else:
                getattr(panel, f"{axis}axis").set_ticks([])
    style.legend_beside(ax, *cloud.explain(ax))
    shares = "Histograms are shares of each class." * (len(groups) > 1)
    shaken = SHAKEN * any(each.shakes for each in variables)
    moved = remarks(*variables, holes="Missing in some panels")
    style.entitle(ax, "Pairs of columns", chosen, shares, cloud.remark, shaken, *moved)
    return ax


def frame_pair(ax: Axes, cloud: Cloud, across: Variable, up: Variable) -> list[str]:
    """Set limits and labels. Returns a title and its notes."""
    ax.set(xlim=_limits(across), ylim=_limits(up))
    across.label(ax, "x")
    up.label(ax, "y")
    title = f"{style.as_text(up.name)} against {style.as_text(across.name)}"
    return [title, cloud.remark, SHAKEN * (across.shakes or up.shakes), *remarks(across, up)]


def _limits(variable: Variable) -> tuple[float, float]:
    low, high = variable.span()
    room = 0.35 * (variable.shakes and not variable.symbolic)
    return low - room, high + room


def _most_telling(table: Columns, groups: list[Group]) -> list[str]:
    """By the mutual information of class and bin, with each class counting alike."""
    samples = [group.rows[:: 1 + len(group.rows) // _JUDGED_ROWS] for group in groups]
    rows, sizes = np.concatenate(samples), list(map(len, samples))
    classes, merits = np.repeat(range(len(groups)), sizes), {}
    for j, name in enumerate(table.names):
        if (variable := table.at(j)) is None or not np.ptp(np.nan_to_num(variable.places[rows])):
            continue
        values = variable.places[rows]
        if variable.symbolic:
            bins = values.astype(np.intp)
        else:
            bins = np.searchsorted(np.nanquantile(values, np.linspace(0, 1, 9)[1:]), values)
        joint = np.zeros((len(groups), bins.max() + 1))
        np.add.at(joint, (classes, bins), 1 / np.take(sizes, classes))
        ratios = np.divide(joint, joint.mean(axis=0), out=np.ones_like(joint), where=joint > 0)
        merits[name] = (joint * np.log(ratios)).sum()
    if len(merits) < 2:
        raise DataError("the table needs two columns that vary")
    return sorted(merits, key=lambda name: -merits[name])[:_USUAL_COLUMNS]
