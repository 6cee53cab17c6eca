"""Figures of evaluations: confusion matrices, comparisons and complexity curves."""

import numpy as np
from matplotlib.axes import Axes
from matplotlib.colors import LinearSegmentedColormap
from matplotlib.ticker import PercentFormatter

from fastmine.evaluation.comparison import Comparison
from fastmine.evaluation.curves import ComplexityCurve
from fastmine.evaluation.display import rounded_count
from fastmine.evaluation.result import Evaluation
from fastmine.plot import style

_MAX_CLASSES = 40
_MAX_COUNTS = 120  # each takes a millisecond or two to draw
_SHADES = LinearSegmentedColormap.from_list("shares", ["white", style.COLOURS[0]])


def confusion(evaluation: Evaluation, *, ax: Axes | None = None) -> Axes:
    """Draw the confusion matrix of the test rows, shaded by their share of the true class.

    Of more than 40 classes, those with the most errors are shown.

    Parameters
    ----------
    evaluation : Evaluation
        What `fastmine.evaluate` returned for a classifier.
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
    >>> evaluation = fm.evaluate(fm.SSVTreeClassifier(), X, y, cv=3)
    >>> fm.plot.confusion(evaluation).get_ylabel()
    'true class'
    """
    if not isinstance(evaluation, Evaluation):
        raise TypeError("plot.confusion takes the result of evaluate(model, X, y)")
    if evaluation.confusion is None or evaluation.classes is None:
        raise ValueError("a numeric target has no confusion matrix")
    ax, counts = style.axes_or_new(ax), evaluation.confusion
    totals, notes = counts.sum(axis=1), []
    kept = style.largest(totals - counts.diagonal(), _MAX_CLASSES)
    if len(kept) < len(counts):
        notes.append(f"The {len(kept)} of {len(counts):,} classes with the most errors.")
    counts, n = counts[np.ix_(kept, kept)], len(kept)
    shares = counts / np.where(totals > 0, totals, 1)[kept, None]
    depth = np.sqrt(shares)  # so that a few errors in a hundred still show
    ax.imshow(depth, cmap=_SHADES, vmin=0, vmax=1, aspect="auto", interpolation="nearest")

    ranked = np.sort(counts, axis=None)[::-1]
    least = int(ranked[_MAX_COUNTS]) + 1 if len(ranked) > _MAX_COUNTS else 0
    written = ((counts >= least) & (counts > 0)) | np.diag(counts.diagonal() > 0)
    if (counts[~written] > 0).any():
        notes.append(f"Errors of fewer than {least:,} rows are only shaded.")
    cell = style.width_in_points(ax) * 0.85 / n
    size = min(11, 1.5 * cell / len(str(rounded_count(counts.max()))), 240 / n)
    for true, predicted in np.argwhere(written).tolist():
        ax.text(
            predicted,
            true,
            str(rounded_count(counts[true, predicted])),
            color="white" if depth[true, predicted] > 0.75 else "black",
            fontsize=size,
            ha="center",
            va="center",
            in_layout=False,
        )
    names = style.labels_of(evaluation.classes[kept].tolist())
    style.label_ticks(ax, "x", names)
    style.label_ticks(ax, "y", names)
    ax.spines[["top", "right"]].set_visible(True)
    ax.set(xlabel="predicted class", ylabel="true class")
    style.add_title(ax, f"{evaluation.title} {evaluation.spell(evaluation.score)}", *notes)
    return ax


def comparison(comparison: Comparison, *, ax: Axes | None = None) -> Axes:
    """Draw the figure that ranks each model with its 95% interval, the best on top.

    A square marks a model that is significantly worse than the best.

    Parameters
    ----------
    comparison : Comparison
        What `fastmine.compare` returned.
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
    >>> ax = fm.plot.comparison(fm.compare({"tree": fm.SSVTreeClassifier()}, X, y, cv=3))
    >>> [label.get_text() for label in ax.get_yticklabels()]
    ['linear', 'tree', 'majority']
    """
    if not isinstance(comparison, Comparison):
        raise TypeError("plot.comparison takes the result of compare(models, X, y)")
    names = comparison.ranking
    ax = style.axes_or_new(ax, height=1.4 + 0.4 * len(names))
    stick, coords = comparison.yardstick, np.arange(len(names))
    scores = np.array([stick.shown(comparison.merit(name)) for name in names])
    ends = np.array([list(map(stick.shown, comparison.interval(name))) for name in names])
    worse = np.array([comparison.beats(names[0], name) for name in names])
    for rows, colour, marker in ((~worse, style.COLOURS[0], "o"), (worse, style.COLOURS[5], "s")):
        ax.hlines(coords[rows], *ends[rows].T, color=colour, linewidth=2)
        ax.plot(scores[rows], coords[rows], marker, color=colour, clip_on=False)
    for place, name in enumerate(names):
        text = stick.spell(comparison.merit(name))
        ax.text(1.02, place, text, transform=ax.get_yaxis_transform(), va="center")
    style.label_ticks(ax, "y", [style.as_text(name) for name in names])
    ax.set(ylim=(len(names) - 0.5, -0.5), xlabel=f"{stick.noun}, with its 95% interval")
    if stick.title == "Accuracy":
        ax.xaxis.set_major_formatter(PercentFormatter(1))
        ax.locator_params(axis="x", nbins=6)
    ax.grid(axis="x", color=style.FAINT)
    ax.set_axisbelow(True)
    note = "Squares are worse than the best beyond chance." if worse.any() else ""
    style.add_title(ax, "Models by cost" if comparison.by_cost else "Models compared", note)
    return ax


def complexity_curve(curve: ComplexityCurve, *, ax: Axes | None = None) -> Axes:
    """Draw the training and the test error against a parameter that sets complexity.

    Where the two curves part, the model overfits.

    Parameters
    ----------
    curve : ComplexityCurve
        What `fastmine.complexity_curve` returned.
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
    >>> curve = fm.complexity_curve(fm.SSVTreeClassifier(), X, y, values=[1, 2, 4], cv=3)
    >>> fm.plot.complexity_curve(curve).get_title()
    'Least test error at max_leaf_nodes = 4'
    """
    if not isinstance(curve, ComplexityCurve):
        raise TypeError("plot.complexity_curve takes the result of complexity_curve(model, X, y)")
    ax, first = style.axes_or_new(ax), curve.evaluations[0]
    coords, test = np.arange(len(curve.values)), curve.test_error
    ends = np.array([[own.as_error(end) for end in own.interval()] for own in curve.evaluations])
    lines = ax.plot(coords, test, **style.class_style(0))
    lines += ax.plot(coords, curve.train_error, linestyle="--", **style.class_style(1))
    band = ax.fill_between(coords, *ends.T, color=style.COLOURS[0], alpha=0.15, linewidth=0)
    style.legend_beside(ax, [*lines, band], ["test rows", "training rows", "95% interval"])
    values = [style.as_text(value) for value in curve.values]
    style.label_ticks(ax, "x", values)
    title = first.title.lower()
    if first.scoring == "accuracy":
        ax.yaxis.set_major_formatter(PercentFormatter(1))
        title = "error rate"
    elif not first.scoring.startswith("neg_"):
        title = f"1 - {title}"
    ax.set(xlabel=style.as_text(curve.parameter), ylabel=title)
    least = values[np.nan_to_num(test, nan=np.inf).argmin()]
    style.add_title(ax, f"Least test error at {style.as_text(curve.parameter)} = {least}")
    return ax
