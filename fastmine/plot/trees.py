"""A tree, with its root on the left."""

import textwrap
from typing import Any

import numpy as np
from matplotlib.axes import Axes

from fastmine.models.parameters import check_count
from fastmine.models.tree.fitted import Tree
from fastmine.plot import style

_MAX_DEPTH = 5
_MAX_ENDS = 16
_END_WIDTH = 0.24  # of the axes, for the text at the ends


def tree(model: Any, *, max_depth: int | None = None, ax: Axes | None = None) -> Axes:
    """A fitted `SSVTreeClassifier`: conditions on the branches, and classes at the leaves.

    By default a large tree is cut at the depth that still fits: at most 5, and 16 ends.
    """
    if not isinstance(fitted := getattr(model, "tree_", None), Tree):
        raise TypeError("plot.tree takes a fitted SSVTreeClassifier")
    check_count("max_depth", max_depth, optional=True)
    right = fitted.router.nodes["right"]
    layers = _layers(right, max_depth)
    depths = {node: depth for depth, layer in enumerate(layers) for node in layer}
    ends = [node for node in sorted(depths) if not right[node] or node + 1 not in depths]
    heights = {node: float(i) for i, node in enumerate(ends)}
    ax = style.axes_or_new(ax, height=min(1.5 + 0.45 * len(ends), 30))
    step = (1 - _END_WIDTH) / max(len(layers) - 1, 1)
    size = float(np.clip(ax.bbox.height * 72 / ax.figure.dpi / len(ends) / 2.6, 5, 9))
    letters = style.width_in_points(ax) / size / 0.53  # across the axes

    for node in sorted(depths.keys() - heights.keys(), reverse=True):
        children, x = (node + 1, node + int(right[node])), depths[node] * step
        top, bottom = (heights[child] for child in children)
        heights[node] = (top + bottom) / 2
        first, second = (x + step if each not in ends else 1 - _END_WIDTH for each in children)
        ax.plot([first, x, x, second], [top, top, bottom, bottom], color="#888888", linewidth=1)
        for child, stop in zip(children, (first, second), strict=True):
            text = _wrapped(str(fitted.condition(node, child == node + 1)), letters * (stop - x))
            place = (x, heights[child])
            ax.annotate(text, place, (3, 1.5), textcoords="offset points", va="bottom", size=size)

    firsts = np.r_[0, np.cumsum(right == 0)][[*ends, len(right)]]  # subtrees' leaves are in a row
    for i, node in enumerate(ends):
        text, look = _end(fitted, slice(firsts[i], firsts[i + 1]), int(letters * _END_WIDTH))
        x = 1 - _END_WIDTH if node else 0.4
        ax.plot(x, i, markersize=size, **look)
        ax.annotate(text, (x, i), (size, 0), textcoords="offset points", va="center", size=size)
    ax.set(xlim=(-0.01, 1), ylim=(len(ends) - 0.5, -0.9))
    ax.set_axis_off()
    notes = ["Counts are correct/covered training rows."]
    if len(ends) < len(fitted):
        notes.append(f"Cut at depth {len(layers) - 1}: an arrow stands for a subtree.")
    if model.partition_ is not fitted:
        notes.append("The model predicts by the shorter rules_ that were made from this tree.")
    style.entitle(ax, f"Tree of {len(fitted):,} {'leaves' if len(fitted) > 1 else 'leaf'}", *notes)
    return ax


def _layers(right: np.ndarray, max_depth: int | None) -> list[list[int]]:
    """The nodes that are drawn, by depth."""
    layers, n_ends = [[0]], 1
    while len(layers) <= (max_depth or _MAX_DEPTH):
        splits = [node for node in layers[-1] if right[node]]
        n_ends += len(splits)
        if not splits or (max_depth is None and n_ends > _MAX_ENDS):
            break
        layers.append([child for node in splits for child in (node + 1, node + int(right[node]))])
    return layers


def _end(fitted: Tree, leaves: slice, letters: int) -> tuple[str, dict[str, Any]]:
    """The text and mark of a leaf, or of a subtree."""
    counts = f"{fitted.correct[leaves].sum():,}/{fitted.covered[leaves].sum():,}"
    if len(decisions := fitted.decisions[leaves]) > 1:
        return f"{len(decisions):,} leaves\n{counts}", {"color": "#888888", "marker": ">"}
    (label,) = style.labels_of(fitted.labels[leaves].tolist(), max(letters, 8))
    return f"{label}\n{counts}", style.class_style(int(decisions[0]))


def _wrapped(text: str, letters: float) -> str:
    """On two lines. What does not fit is cut from the middle, since a threshold comes last."""
    width = max(int(letters) - 1, 8)
    lines = textwrap.wrap(text, width, break_on_hyphens=False)
    if len(lines) > 2:
        lines = [f"{text[: width - 1]}…", text[width - 1 :][-width:]]
    return "\n".join(style.as_text(line, width) for line in lines)
