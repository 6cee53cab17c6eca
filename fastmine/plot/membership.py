"""The membership functions in the rules of FSM and IncNet."""

from typing import Any

import numpy as np
from matplotlib.axes import Axes

from fastmine.data.columns import spelling
from fastmine.data.lookup import find_column
from fastmine.data.schema import Kind
from fastmine.data.wording import listed
from fastmine.errors import DataError
from fastmine.models.fsm import FSMClassifier
from fastmine.models.incnet import IncNetClassifier, IncNetRegressor
from fastmine.plot import style
from fastmine.plot.variables import MAX_LEVELS, label_axis
from fastmine.rules.conditions import Interval, Levels
from fastmine.rules.fuzzy import About, Graded

_MAX_RULES = 6  # of a class
_MAX_CURVES = 60
_MAX_CLASSES = 40
_HEIGHT = 0.85  # of grade 1, in bands


def memberships(model: Any, column: Any, *, ax: Axes | None = None) -> Axes:
    """Draw the membership functions that a model's rules have for one column.

    Each class gets a band, with up to six of its strongest rules that mention the column.

    Parameters
    ----------
    model : FSMClassifier, IncNetClassifier or IncNetRegressor
        A fitted model.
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
    >>> model = fm.FSMClassifier().fit(X[["flavanoids", "proline"]], y)
    >>> fm.plot.memberships(model, "proline").get_title()
    'Membership functions of proline'
    """
    if not isinstance(model, FSMClassifier | IncNetClassifier | IncNetRegressor):
        raise TypeError(f"plot.memberships takes an FSM or an IncNet, not {type(model).__name__}")
    rules, schema = model.rules_, model.schema_
    j = schema.names.index(find_column(column, schema.names))
    name, kind, levels = schema.names[j], schema.kinds[j], schema.levels_of(j)
    wanted = (Graded, Levels) if kind is Kind.CATEGORICAL else (About, Interval)
    found: dict[Any, list[tuple[Any, float]]] = {
        label: [] for label in getattr(model, "classes_", np.array([None])).tolist()
    }
    for rule in sorted(rules, key=lambda rule: (-rule.covered, -abs(rule.weight or 0))):
        grading = [c for c in rule.conditions if isinstance(c, wanted) and c.column == name]
        found[rule.label] += [(each, rule.weight or 0) for each in grading]
    if not (n_found := sum(map(len, found.values()))):
        mentioned = dict.fromkeys(
            c.column for rule in rules for c in rule.conditions if hasattr(c, "column")
        )
        raise DataError(
            f"no rule grades the values of column {name!r}"
            + f"; the rules use {listed(list(mentioned), 10)}" * bool(mentioned)
        )
    n_each = int(np.clip(_MAX_CURVES // len(found), 2, _MAX_RULES))
    bands = [(label, sorted(own, key=_is_flat)[:n_each]) for label, own in found.items()]
    del bands[_MAX_CLASSES:]
    drawn = [pair for _, own in bands for pair in own]
    shown = levels[:MAX_LEVELS]
    coords = np.arange(len(shown)) if levels else _coordinates(model, j, [c for c, _ in drawn])

    ax = style.axes_or_new(ax)
    for i, (_, own) in enumerate(bands):
        colour = style.class_style(i)["color"]
        for rank, (condition, weight) in enumerate(own):
            tops = i - _HEIGHT * _grades(condition, coords, shown)
            if levels:
                width = 0.8 / len(own)
                look = {"edgecolor": colour, "facecolor": (colour, 0.7 * (weight >= 0))}
                left, dashes = coords - 0.4 + rank * width, "-" if weight >= 0 else "--"
                ax.bar(left, tops - i, width, i, align="edge", linestyle=dashes, **look)
            else:
                ax.plot(coords, tops, "-" if weight >= 0 else "--", color=colour, linewidth=1.2)
                if weight >= 0:
                    ax.fill_between(coords, i, tops, color=colour, alpha=0.15, linewidth=0)
    style.label_bands(ax, style.labels_of(["" if label is None else label for label, _ in bands]))
    label_axis(ax, "x", name, Kind.CATEGORICAL if levels else kind, list(map(spelling, shown)))
    ax.margins(x=0.02 * bool(levels))
    style.add_title(
        ax,
        f"Membership functions of {style.as_text(name)}",
        "Each band runs from grade 0 to 1.",
        "An empty one has no rule on this column." * (not all(own for _, own in bands)),
        f"The strongest {len(drawn)} of {n_found:,} rules." * (len(drawn) < n_found),
        "Dashed ones have a negative weight." * any(weight < 0 for _, weight in drawn),
        f"The first {len(shown)} of {len(levels):,} levels." * (len(shown) < len(levels)),
        f"The first {len(bands)} of {len(found):,} classes." * (len(bands) < len(found)),
    )
    return ax


def _is_flat(pair: tuple[Any, float]) -> bool:
    return getattr(pair[0], "is_flat", False)


def _coordinates(model: Any, j: int, conditions: list[Any]) -> np.ndarray:
    """Where to evaluate the curves: within three deviations of the mean, and at all corners.

    A fuzzy condition is drawn only over the range of the training values.
    """
    marks = np.array(
        [x for c in conditions for x in ([c.centre] if isinstance(c, About) else [c.low, c.high])]
    )
    ends = marks = marks[np.isfinite(marks)]
    coder = model.coder_
    for i in np.flatnonzero((coder.numbers == j) & (coder.factor > 0)):
        reach = 3 * coder.deviation[i] / coder.factor[i]
        ends = np.r_[marks, coder.centre[i] - reach, coder.centre[i] + reach]
    low, high, *_ = getattr(conditions[0], "extent", None) or (-np.inf, np.inf)
    ends = ends.clip(low, high)
    margin = 0.05 * np.ptp(ends) or 1
    even = np.linspace(ends.min() - margin, ends.max() + margin, 300)
    return np.unique(np.r_[even, marks, np.nextafter(marks, np.inf)].clip(low, high))


def _grades(condition: Any, coords: np.ndarray, levels: list[Any]) -> np.ndarray:
    """A condition's membership grades, at each coordinate or for each level."""
    if isinstance(condition, About):
        return np.exp(condition.log_grade(coords))
    if isinstance(condition, Interval):
        return (condition.low < coords) & (coords <= condition.high)
    if isinstance(condition, Levels):
        return np.array([(level in condition.levels) != condition.negated for level in levels])
    return np.array([condition.grades.get(level, condition.other) for level in levels])
