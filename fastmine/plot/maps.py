"""Figures of multidimensional scaling: the map and its Shepard diagram."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from matplotlib.axes import Axes

from fastmine.data.wording import count
from fastmine.models.mds import MDS
from fastmine.plot import style
from fastmine.plot.scatter import MAX_POINTS, Scatter
from fastmine.plot.variables import clip_outliers

_MAX_OUTLIERS = 10


def map(model: MDS, y: Any = None, *, rows: Any = None, ax: Axes | None = None) -> Axes:
    """Draw the first two dimensions of a map.

    Up to ten rows whose distances the map keeps worst are ringed and labelled. Of a large map,
    20,000 rows are drawn, and at least 100 of each class.

    Parameters
    ----------
    model : MDS
        A fitted map.
    y : array-like of shape (n_rows,), default=None
        The classes, or a numeric target, by which the rows are coloured. None colours all alike.
    rows : sequence of length n_rows, default=None
        A label for each row, of which the ringed ones are shown. None shows their positions.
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
    >>> fm.plot.map(fm.MDS().fit(X), y).get_xlabel()
    'dimension 1'
    """
    if not hasattr(model, "point_stress_"):
        raise TypeError("plot.map takes a fitted MDS, such as MDS().fit(X)")
    ax, points = style.axes_or_new(ax), model.embedding_
    points = np.column_stack([points[:, :2], np.zeros(len(points))])[:, :2]
    outliers = model.outliers_[:_MAX_OUTLIERS]
    rings = {row: str(row if rows is None else rows[row]) for row in outliers}
    note = "Ringed, with their index: the rows that the map shows worst." * bool(rings)
    draw_rows(ax, points, y, rings, _title(model), note)
    ax.set(xlabel="dimension 1", ylabel="dimension 2")
    return ax


def draw_rows(
    ax: Axes,
    points: np.ndarray,
    y: Any,
    rings: dict[int, str],
    title: str,
    note: str,
    landmarks: Sequence[tuple[str, np.ndarray]] = (),
) -> None:
    """Draw the points of any map, with labelled rings around some rows and texts at some places."""
    points, n_clipped = clip_outliers(points)
    scatter = Scatter(y, len(points))
    scatter.heighten_contrast()
    scatter.draw(ax, *points.T)
    style.legend_beside(ax, *scatter.add_key(ax))
    if rings:
        ring: dict[str, Any] = {"marker": "o", "markersize": 11, "fillstyle": "none", "zorder": 3}
        ringed, black = points[list(rings)], ["black"] * len(rings)
        ax.plot(*ringed.T, color="black", linestyle="", markeredgewidth=0.8, **ring)
        style.write_apart(ax, list(rings.values()), ringed, black, xytext=(0, 12))
    places = np.array([place for _, place in landmarks])
    texts, box = [text for text, _ in landmarks], {"color": "white", "alpha": 0.7, "pad": 1}
    style.write_apart(ax, texts, places, ["black"] * len(texts), bbox=box)
    ax.set_aspect("equal", adjustable="datalim")
    clipped = f"Far out, and drawn at the edge: {count(n_clipped, 'row')}." * bool(n_clipped)
    style.add_title(ax, title, note, scatter.sampling_note, clipped)


def shepard(model: MDS, X: Any, *, ax: Axes | None = None) -> Axes:
    """Draw a Shepard diagram: the distances on a map against those between the rows.

    On a perfect map, all pairs lie on the diagonal. At most 20,000 pairs are drawn.

    Parameters
    ----------
    model : MDS
        A fitted map.
    X : DataFrame, Arrow table or array
        What the map was fitted on.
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
    >>> fm.plot.shepard(fm.MDS().fit(X), X).get_ylabel()
    'distance on the map'
    """
    ax = style.axes_or_new(ax)
    true, mapped = model.sample_distances(X, MAX_POINTS)
    few = len(true) < 2000
    look: dict[str, Any] = {
        "s": 12 if few else 3,
        "alpha": 0.7 if few else 0.2,
        "rasterized": not few,
    }
    ax.scatter(true, mapped, color=style.COLOURS[0], linewidths=0, **look)
    ax.axline((0, 0), slope=1, color="black", linewidth=1)
    end = 1.03 * max(true.max(initial=0), mapped.max(initial=0)) or 1
    ax.set(xlim=(0, end), ylim=(0, end), aspect="equal", title=_title(model))
    ax.set(xlabel="distance between rows", ylabel="distance on the map")
    return ax


def _title(model: MDS) -> str:
    about = "about " * model.stress_is_estimate_
    return f"{model.stress.capitalize()} stress {about}{model.stress_:.3g}"
