"""A model's decision borders on two columns."""

from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.collections import LineCollection
from scipy import ndimage
from sklearn.utils.validation import check_is_fitted

from fastmine.data.columns import Factor, match
from fastmine.data.schema import Encoded, Kind, learn_schema
from fastmine.data.target import Labels, as_target
from fastmine.plot import style
from fastmine.plot.groups import REST
from fastmine.plot.projections import label_pair
from fastmine.plot.regions import Plane, Regions
from fastmine.plot.scatter import Scatter
from fastmine.plot.variables import Columns

_MAX_POINTS = 2000  # more would hide the regions
_TINT = 0.28


def borders(model: Any, X: Any, y: Any, columns: Any, *, ax: Axes | None = None) -> Axes:
    """Draw what a model predicts as two columns vary, with the rows on top.

    The other columns are held at their median in `X`, or at their commonest level. The boxes of
    crisp rules lie exactly on their thresholds. A regressor's prediction is shaded.

    Parameters
    ----------
    model : estimator
        A fitted classifier or regressor, which may come from another library.
    X : DataFrame, Arrow table or array of shape (n_rows, n_columns)
        Rows with the columns that the model was fitted on. About 2,000 of them are drawn.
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
    >>> model = fm.SSVTreeClassifier().fit(X, y)
    >>> fm.plot.borders(model, X, y, ("flavanoids", "proline")).get_title()
    'SSVTreeClassifier'
    """
    check_is_fitted(model)
    if not hasattr(model, "predict"):
        raise TypeError(f"plot.borders takes a model that predicts, not {type(model).__name__}")
    table = model.schema_.encode(X) if hasattr(model, "schema_") else learn_schema(X, verbatim=True)
    across, up = Columns(table).pair(columns)
    classes = getattr(model, "classes_", None)
    if classes is None:
        known = np.full(len(table), np.nan) if y is None else y
        scatter = Scatter(known, len(table), _MAX_POINTS, "regression")
    else:
        scatter = Scatter(_with_classes(y, classes, len(table)), len(table), _MAX_POINTS)
    ax = style.axes_or_new(ax)
    _, *notes = label_pair(ax, scatter, across, up)
    plane = Plane(model, table, across, up)
    regions = plane.regions(ax.get_xlim(), ax.get_ylim())

    if classes is None:
        scatter.colour_scale.norm.autoscale_None(regions.predictions)
        colours = scatter.colour_scale.to_rgba(regions.predictions)[..., :3]
    else:
        looks = {group.code: group.look for group in scatter.groups}
        tints = [style.pale(looks.get(i, REST)["color"], _TINT) for i in range(len(classes))]
        colours = np.array(tints)[regions.predictions]
    shown = np.ones(regions.predictions.shape, dtype=bool)
    for cells, variable in ((shown.T, across), (shown, up)):
        if variable.other is not None:  # pooled levels have no one answer
            cells[variable.other] = False
    colours[~shown] = 1
    ax.pcolormesh(regions.across, regions.up, colours, rasterized=True, zorder=0)
    if regions.parts is not None:
        lines = _outlines(regions, np.where(shown, regions.parts, -1))
        ax.add_collection(LineCollection(lines, colors="#333333", linewidths=0.7, zorder=2.8))
    rim: dict[str, Any] = {"edgecolors": "white", "linewidths": 0.4} if classes is None else {}
    size = 0.35 if scatter.crowded else 1
    scatter.draw(ax, across.jittered(), up.jittered(), size, names=False, **rim)
    if classes is not None and scatter.crowded:
        _label_regions(ax, regions, shown, style.labels_of(classes.tolist()))
    style.legend_beside(ax, *scatter.add_key(ax))
    held = _held_note(table, across.position, up.position)
    if plane.held_cycles:
        names = ", ".join(map(style.as_text, plane.held_cycles))
        held += f" Too fine to draw: {names}."
    style.add_title(ax, type(model).__name__, held.strip(), *notes)
    return ax


def _with_classes(y: Any, classes: np.ndarray, n_rows: int) -> Labels:
    """Encode the labels by the model's own classes. Any other label counts as missing."""
    if y is None:
        return Labels(classes, np.full(n_rows, -1))
    own = as_target(y, n_rows, "classification")
    assert isinstance(own, Factor)
    found = match(own.levels, classes.tolist())
    return Labels(classes, own.translate((-1 if i is None else i for i in found), -1, np.intp))


def _outlines(regions: Regions, parts: np.ndarray) -> list[np.ndarray]:
    """The edges between cells of different parts, as one polyline with NaN between segments."""
    xs, ys = regions.across, regions.up
    i, j = np.nonzero(parts[:, 1:] != parts[:, :-1])
    k, m = np.nonzero(parts[1:] != parts[:-1])
    starts = np.c_[np.r_[xs[j + 1], xs[m]], np.r_[ys[i], ys[k + 1]]]
    stops = np.c_[np.r_[xs[j + 1], xs[m + 1]], np.r_[ys[i + 1], ys[k + 1]]]
    return [np.stack([starts, stops, starts * np.nan], axis=1).reshape(-1, 2)]


def _label_regions(ax: Axes, regions: Regions, shown: np.ndarray, labels: list[str]) -> None:
    """Write the class in each region that has room for it, and in the widest of every class."""
    xs, ys = (np.linspace(each[0], each[-1], 122)[1:-1] for each in (regions.across, regions.up))
    cells = np.ix_(np.searchsorted(regions.up, ys) - 1, np.searchsorted(regions.across, xs) - 1)
    predictions = np.where(shown, regions.predictions, -2)[cells]
    for code in np.unique(predictions[predictions >= 0]):
        patches, _ = ndimage.label(own := predictions == code)
        depth = ndimage.distance_transform_edt(np.pad(own, 1))[1:-1, 1:-1]
        for patch in np.unique(patches[depth >= min(max(depth.max(), 1), 3)]):
            inside = np.where(patches == patch, depth, 0)
            deepest = np.argwhere(inside == inside.max())
            i, j = deepest[len(deepest) // 2]
            style.write(ax, labels[code], (xs[j], ys[i]), "black", weight="bold", fontsize=9)


def _held_note(table: Encoded, *shown: int) -> str:
    """A sentence that says how the input columns that are not shown are held fixed."""
    inputs = enumerate(table.schema.input_kinds)
    kinds = [kind for j, kind in inputs if j not in shown and kind is not Kind.IGNORED]
    ways = {"commonest level" if kind is Kind.CATEGORICAL else "median" for kind in kinds}
    who = (
        "column is held at its" if len(kinds) == 1 else f"{len(kinds):,} columns are held at their"
    )
    return (
        f"The other {who} {' or '.join(sorted(ways, reverse=True))}, so a row's own prediction "
        "may differ from the colour under it."
    ) * bool(kinds)
