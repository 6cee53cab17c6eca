"""Draws a decision tree, with its root on the left."""

import textwrap
from bisect import bisect
from itertools import pairwise
from typing import Any

import numpy as np
from matplotlib import colormaps
from matplotlib.axes import Axes

from fastmine.data.wording import amount, count, sized
from fastmine.models.common.parameters import check_count
from fastmine.models.tree.fitted import Tree
from fastmine.models.tree.outcomes import Outcomes, Risks, Values
from fastmine.plot import style
from fastmine.rules.rule import format_percent

_MAX_DEPTH = 5
_MAX_ENDS = 16
_LETTERS = 85  # that fit across the branches of a figure of the usual size
_LINE = "#888888"
_SHADES = "YlOrRd"


def tree(model: Any, *, max_depth: int | None = None, ax: Axes | None = None) -> Axes:
    """Draw a decision tree, with conditions on its branches and predictions at its leaves.

    Parameters
    ----------
    model : SSVTreeClassifier or SSVTreeRegressor
        A fitted tree.
    max_depth : int, default=None
        The depth below which subtrees are drawn as arrows. None takes the greatest that fits,
        which is at most 5 and leaves at most 16 ends.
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
    >>> model = fm.SSVTreeClassifier(pruning=None, max_leaf_nodes=4).fit(X, y)
    >>> fm.plot.tree(model).get_title()
    'Tree of 4 leaves'
    """
    if not isinstance(fitted := getattr(model, "tree_", None), Tree):
        raise TypeError("plot.tree takes a fitted SSVTreeClassifier or SSVTreeRegressor")
    check_count("max_depth", max_depth, optional=True)
    right = fitted.router.nodes["right"]
    depths, texts = _branches(fitted, max_depth)
    ends = [node for node in sorted(depths) if not right[node] or node + 1 not in depths]
    ax = style.axes_or_new(ax, height=min(1.5 + 0.5 * len(ends), 30))
    row = ax.bbox.height * 72 / ax.figure.dpi / (len(ends) + 0.4)  # in points
    size = float(np.clip(row / 2.6, 5, 9))
    letters = style.width_in_points(ax) / size / 0.53  # across the axes

    firsts = np.r_[0, np.cumsum(right == 0)][[*ends, len(right)]]  # subtrees' leaves are in a row
    marks = [_end(fitted.outcomes, slice(*pair)) for pair in pairwise(firsts)]
    widest = max(len(line) for text, _ in marks for line in text.split("\n"))
    end = max(1 - (widest + 2) / letters, 0.5) if right[0] else 0.4
    for i, (text, look) in enumerate(marks):
        ax.plot(end, i, markersize=size, **look)
        ax.annotate(text, (end, i), (size, 0), textcoords="offset points", va="center", size=size)

    depth, heights = max(depths.values()), {node: float(i) for i, node in enumerate(ends)}
    step = end / max(depth, 1)
    for node in sorted(depths.keys() - heights.keys(), reverse=True):
        children, x = (node + 1, node + int(right[node])), depths[node] * step
        top, bottom = (heights[child] for child in children)
        heights[node] = (top + bottom) / 2
        stops = [end if child in ends else x + step for child in children]
        ax.plot([stops[0], x, x, stops[1]], [top, top, bottom, bottom], color=_LINE, linewidth=1)
        rooms = (top - bisect(ends, node) + 1, bottom - top)  # in rows, above each branch
        for child, stop, room in zip(children, stops, rooms, strict=True):
            text = _wrapped(texts[child], letters * (stop - x) - 1, room * row / size / 1.25)
            place = (x, heights[child])
            ax.annotate(text, place, (3, 1.5), textcoords="offset points", va="bottom", size=size)
    ax.set(xlim=(-0.01, 1), ylim=(len(ends) - 0.5, -0.9))
    ax.set_axis_off()
    notes = [_legend(fitted.outcomes)]
    if len(ends) < len(fitted):
        notes.append(f"Cut at depth {depth}: an arrow stands for a subtree.")
    if model.partition_ is not fitted:
        notes.append("The model predicts by the shorter rules_ that were made from this tree.")
    title = f"Tree of {sized(len(fitted), 'leaves')}"
    style.add_title(ax, title, *notes)
    return ax


def _branches(fitted: Tree, max_depth: int | None) -> tuple[dict[int, int], dict[int, str]]:
    """The depth of each node that is drawn, and the condition that leads to it."""
    right, layer = fitted.router.nodes["right"], [0]
    depths, longest = {0: 0}, 0
    texts: dict[int, str] = {}
    for depth in range(1, (max_depth or _MAX_DEPTH) + 1):
        new = {
            node + (1 if left else int(right[node])): str(fitted.condition(node, left))
            for node in layer
            if right[node]
            for left in (True, False)
        }
        longest = max([longest, *(len(word) for text in new.values() for word in text.split())])
        n_ends = 1 + (len(texts) + len(new)) // 2
        cramped = n_ends > _MAX_ENDS or (depth > 3 and depth * longest > _LETTERS)
        if not new or (max_depth is None and cramped):
            break
        layer = list(new)
        depths |= dict.fromkeys(new, depth)
        texts |= new
    return depths, texts


def _end(outcomes: Outcomes, leaves: slice) -> tuple[str, dict[str, Any]]:
    """The text and mark of a leaf, or of a subtree."""
    covered = outcomes.covered[leaves]
    if isinstance(outcomes, Risks | Values):
        scores, counts = outcomes.scores, count(int(covered.sum()), "row")
        ends = dict.fromkeys([scores[leaves].min(), scores[leaves].max()])
        spell = amount if isinstance(outcomes, Values) else lambda p: f"{format_percent(p)}%"
        text = " to ".join(map(spell, ends))
        rank = np.average(np.sort(scores).searchsorted(scores[leaves]), weights=covered + 1)
        look = {"color": colormaps[_SHADES](0.3 + 0.7 * rank / len(scores)), "marker": "o"}
    else:
        counts = f"{outcomes.correct[leaves].sum():,}/{covered.sum():,}"
        (text,) = style.labels_of(outcomes.predictions[leaves][:1].tolist(), 20)
        look = style.class_style(int(outcomes.decisions[leaves.start]))
        if len(covered) > 1:
            text, look = sized(len(covered), "leaves"), {"color": _LINE}
    return f"{text}\n{counts}", look | ({"marker": ">"} if len(covered) > 1 else {})


def _legend(outcomes: Outcomes) -> str:
    if risk := outcomes.rule(0, ()).risk:
        (label,) = style.labels_of([risk.label], 20)
        return f"Each end has the probability of class {label}, and its training rows."
    if isinstance(outcomes, Values):
        return "Each end has the predicted value, and its training rows."
    return "Counts are correct/covered training rows."


def _wrapped(text: str, letters: float, n_lines: float) -> str:
    """Wrap a condition to fit its branch. No number is cut, since it would read as another."""
    width, limit = max(int(letters), 8), max(int(n_lines), 2)
    lines = textwrap.wrap(text, width, break_on_hyphens=False, break_long_words=False)
    if len(lines) > limit:
        lines[limit - 1 :] = [f"{lines[limit - 1]} …"]
    return "\n".join(
        style.as_text(line, width if line.isidentifier() else len(line)) for line in lines
    )
