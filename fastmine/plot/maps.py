"""A map, and how well it keeps distances."""

from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.lines import Line2D
from matplotlib.patheffects import withStroke

from fastmine.data.columns import Symbols, as_numbers, as_symbols, spelling
from fastmine.data.tables import as_column
from fastmine.errors import DataError
from fastmine.models.mds import MDS
from fastmine.plot import style

_MAX_POINTS = 20_000
_MIN_CLASS_POINTS = 100
_MAX_CLASSES = 56
_MAX_OUTLIERS = 10


def map(model: MDS, y: Any = None, *, ax: Axes | None = None) -> Axes:
    """The first two dimensions of a fitted map, coloured by class or by a numeric target.

    The rows that it shows worst are ringed and given their index. Of a large map, 20,000 rows are
    drawn, and at least 100 of each class.
    """
    if not hasattr(model, "point_stress_"):
        raise TypeError("plot.map takes a fitted MDS, such as MDS().fit(X)")
    ax, points = style.axes_or_new(ax), model.embedding_
    n = len(points)
    points = np.column_stack([points, np.zeros(n)])[:, :2] if points.shape[1] < 2 else points[:, :2]
    column = Symbols(np.zeros(n, dtype=np.intp), [None]) if y is None else as_column(y)
    classes = as_symbols(column).in_order()
    if len(classes.codes) != n:
        raise DataError(f"y has {len(classes.codes)} values for a map of {n} rows")
    points, n_moved = _framed(points)
    order = np.random.default_rng(0).permutation(n)

    handles, labels = [], []
    whole = all(not isinstance(level, float) or level.is_integer() for level in classes.levels)
    if not isinstance(column, Symbols) and (not whole or len(classes.levels) > 30):
        rows = order[:_MAX_POINTS]
        values = as_numbers(column.astype(np.float64), "y")[rows]
        dots = ax.scatter(
            points[rows, 0],
            points[rows, 1],
            c=values,
            cmap="viridis",
            plotnonfinite=True,
            **_marks(n, n),
        )
        dots.cmap = dots.cmap.with_extremes(bad="lightgrey")
        ax.figure.colorbar(dots, ax=ax, label=style.as_text(getattr(y, "name", None) or ""))
    else:
        for label, look, rows in _classes(classes, order):
            shown = rows[: max(len(rows) * _MAX_POINTS // n, _MIN_CLASS_POINTS)]
            ax.scatter(points[shown, 0], points[shown, 1], **look, **_marks(len(rows), n))
            if y is not None:
                handles.append(Line2D([], [], linestyle="", **look))
                labels.append(label)
            if len(classes.levels) > len(style.COLOURS):  # colour alone no longer tells them apart
                _write(ax, label, np.median(points[shown], axis=0), look["color"], weight="bold")

    if len(outliers := model.outliers_[:_MAX_OUTLIERS]):
        ring: dict[str, Any] = {
            "marker": "o",
            "markersize": 11,
            "color": "black",
            "fillstyle": "none",
        }
        handles += ax.plot(*points[outliers].T, linestyle="", markeredgewidth=0.8, zorder=3, **ring)
        labels.append("outlier (row index)")
        for i, row in enumerate(outliers):  # where the number would not cover a worse one's
            gaps = np.abs(points[outliers[:i]] - points[row]).max(axis=1)
            if (gaps > np.ptp(points, axis=0).max() / 15).all():
                _write(ax, str(row), points[row], "black", xytext=(0, 12), fontsize="small")
    if handles:
        style.legend_beside(ax, handles, labels)
    ax.set_aspect("equal", adjustable="datalim")
    moved = f"; {n_moved:,} far rows are drawn at the edge" * bool(n_moved)
    ax.set(title=_title(model) + moved, xlabel="dimension 1", ylabel="dimension 2")
    return ax


def shepard(model: MDS, X: Any, *, ax: Axes | None = None) -> Axes:
    """Distances on the map against those between the rows of X, for up to 20,000 pairs."""
    ax = style.axes_or_new(ax)
    true, mapped = model.sample_distances(X, _MAX_POINTS)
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


def _framed(points: np.ndarray) -> tuple[np.ndarray, int]:
    """Pull far rows in to a frame around the others, which would otherwise shrink to a dot."""
    low, high = np.quantile(points, [0.01, 0.99], axis=0)
    margin = (high - low).max() / 2
    if not 0 < 8 * margin < np.ptp(points, axis=0).max():
        return points, 0
    framed = points.clip(low - margin, high + margin)
    return framed, int((framed != points).any(axis=1).sum())


def _marks(n_class: int, n_rows: int) -> dict[str, Any]:
    """Smaller the more there are. In a large map, a rare class stays visible on top."""
    rare = n_class < n_rows / 100
    size = float(np.clip(6000 / min(n_rows, _MAX_POINTS) ** 0.75, 16 if rare else 4, 30))
    alpha = 0.85 if rare or n_rows < 2000 else 0.6
    return {
        "s": size,
        "alpha": alpha,
        "zorder": 1 + rare,
        "linewidths": 0,
        "rasterized": n_rows > 5000,
    }


def _classes(classes: Symbols, order: np.ndarray) -> list[tuple[str, dict[str, Any], np.ndarray]]:
    """Each class's label, look and shuffled rows. The unlabelled and the rarest are grey."""
    counts = np.bincount(classes.codes + 1, minlength=len(classes.levels) + 1)[1:]
    named = np.sort(np.argsort(-counts, kind="stable")[:_MAX_CLASSES])
    codes = classes.codes[order]
    found = [
        (style.as_text(spelling(classes.levels[code])), style.class_style(i), order[codes == code])
        for i, code in enumerate(named)
    ]
    if len(rest := order[~np.isin(codes, named)]):
        label = "other" if len(named) < len(counts) else "no label"
        found.insert(0, (label, {"color": "#BBBBBB", "marker": "o"}, rest))
    return found


def _write(
    ax: Axes, text: str, point: Any, colour: str, xytext: tuple[int, int] = (0, 0), **font: Any
) -> None:
    halo = [withStroke(linewidth=2.5, foreground="white")]
    place: dict[str, Any] = {
        "xytext": xytext,
        "textcoords": "offset points",
        "ha": "center",
        "va": "center",
    }
    ax.annotate(text, point, color=colour, path_effects=halo, zorder=5, **place, **font)


def _title(model: MDS) -> str:
    about = "about " * model.stress_is_estimate_
    return f"{model.stress.capitalize()} stress {about}{model.stress_:.3g}"
