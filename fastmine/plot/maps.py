"""A map, and how well it keeps distances."""

from typing import Any

import numpy as np
from matplotlib.axes import Axes

from fastmine.data.columns import Factor
from fastmine.models.mds import MDS
from fastmine.plot import style
from fastmine.plot.cloud import MAX_POINTS, Cloud
from fastmine.plot.variables import framed

_MAX_OUTLIERS = 10


def map(model: MDS, y: Any = None, *, rows: Any = None, ax: Axes | None = None) -> Axes:
    """The first two dimensions of a fitted map, coloured by class or by a numeric target.

    The rows that it shows worst are ringed and given their index, or their entry in `rows`.
    Of a large map, 20,000 rows are drawn, and at least 100 of each class.
    """
    if not hasattr(model, "point_stress_"):
        raise TypeError("plot.map takes a fitted MDS, such as MDS().fit(X)")
    ax, points = style.axes_or_new(ax), model.embedding_
    n = len(points)
    points = np.column_stack([points, np.zeros(n)])[:, :2] if points.shape[1] < 2 else points[:, :2]
    points, n_moved = framed(points)
    cloud = Cloud(y, n)
    cloud.draw(ax, *points.T)
    handles, labels = cloud.explain(ax)

    if len(outliers := model.outliers_[:_MAX_OUTLIERS]):
        ring: dict[str, Any] = {
            "marker": "o",
            "markersize": 11,
            "color": "black",
            "fillstyle": "none",
        }
        handles += ax.plot(*points[outliers].T, linestyle="", markeredgewidth=0.8, zorder=3, **ring)
        labels.append("outlier (row index)")
        indices = [str(row if rows is None else rows[row]) for row in outliers]
        black = ["black"] * len(indices)
        style.write_apart(ax, indices, points[outliers], black, xytext=(0, 12))
    if isinstance(cloud.target, Factor):
        style.legend_beside(ax, handles, labels)
    elif handles:  # the colour bar has the room beside the axes
        ax.legend(handles, labels, loc="upper right", frameon=False)
    ax.set_aspect("equal", adjustable="datalim")
    ax.set(xlabel="dimension 1", ylabel="dimension 2")
    moved = f"Far out, and drawn at the edge: {n_moved:,} row{'s' * (n_moved > 1)}." * bool(n_moved)
    style.entitle(ax, _title(model), cloud.remark, moved)
    return ax


def shepard(model: MDS, X: Any, *, ax: Axes | None = None) -> Axes:
    """Distances on the map against those between the rows of X, for up to 20,000 pairs."""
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
