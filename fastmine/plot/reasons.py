"""A waterfall of one row's contributions."""

from typing import Any

import numpy as np
from matplotlib.axes import Axes

from fastmine.data.wording import count, signed
from fastmine.plot import style

_MAX_COLUMNS = 12


def contributions(row: Any, *, ax: Axes | None = None) -> Axes:
    """Draw the steps from a model's base to its answer for one row, the strongest first.

    Parameters
    ----------
    row : Series
        One row of what `fastmine.contributions` returns.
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
    >>> found = fm.contributions(fm.BoostedTreesRegressor().fit(X, y), X)
    >>> fm.plot.contributions(found.iloc[0]).get_title()
    'Contributions'
    """
    if getattr(row, "ndim", None) != 1 or "base" not in getattr(row, "index", ()):
        raise TypeError("plot.contributions takes one row, such as contributions(model, X).iloc[0]")
    base, own = row["base"], row.drop("base")
    own = own[own != 0].sort_values(key=abs, ascending=False, kind="stable")
    names, steps = list(map(style.as_text, own.index[:_MAX_COLUMNS])), [*own.iloc[:_MAX_COLUMNS]]
    if len(rest := own.iloc[_MAX_COLUMNS:]):
        names, steps = [*names, count(len(rest), "other column")], [*steps, rest.sum()]
    edges = np.cumsum([base, *steps])
    ax = style.axes_or_new(ax, height=1.6 + 0.3 * len(steps))
    colours = [style.COLOURS[1 if step > 0 else 0] for step in steps]
    bars = ax.barh(np.arange(len(steps)), steps, left=edges[:-1], color=colours)
    ax.bar_label(bars, list(map(signed, steps)), padding=3, fontsize=8)
    for edge, line in ((base, ":"), (edges[-1], "-")):
        ax.axvline(edge, color=style.GREY, linestyle=line, zorder=0)
    style.label_ticks(ax, "y", names)
    ax.use_sticky_edges = False  # or a label would lie outside
    ax.margins(x=0.15)
    ax.set_ylim(max(len(steps), 1) - 0.5, -0.5)
    style.add_title(ax, "Contributions", f"From a base of {base:,.6g} to {edges[-1]:,.6g}.")
    return ax
