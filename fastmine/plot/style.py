"""Colours, marks and text that every figure shares."""

import textwrap
from collections.abc import Sequence
from typing import Any

import numpy as np
from matplotlib.axes import Axes

from fastmine.data.columns import spelling

# Okabe and Ito's colours, which the colour-blind can tell apart, less their pale yellow.
COLOURS = ("#0072B2", "#E69F00", "#009E73", "#CC79A7", "#56B4E9", "#D55E00", "#444444")
MARKERS = ("o", "s", "^", "D", "v", "P", "X", "*")
GREY, FAINT = "#BBBBBB", "#E6E6E6"
SIZE = (8, 6)
_MAX_LABEL = 28


def axes_or_new(ax: Axes | None, height: float = SIZE[1]) -> Axes:
    if ax is None:
        from matplotlib import pyplot

        ax = pyplot.subplots(figsize=(SIZE[0], height), layout="constrained")[1]
    ax.spines[["top", "right"]].set_visible(False)
    return ax


def class_style(index: int) -> dict[str, Any]:
    """A colour and a mark. Their counts are coprime, so 56 classes pass before a pair repeats."""
    return {"color": COLOURS[index % len(COLOURS)], "marker": MARKERS[index % len(MARKERS)]}


def as_text(value: Any) -> str:
    """A user's name or label, shortened, which matplotlib will not take for mathematics."""
    text = " ".join(str(value).split())
    return (text if len(text) <= _MAX_LABEL else f"{text[: _MAX_LABEL - 1]}…").replace("$", r"\$")


def legend_beside(ax: Axes, handles: Sequence[Any], labels: Sequence[str]) -> None:
    legend = ax.legend(
        handles,
        [""] * len(handles),  # set below, since matplotlib hides labels that start with _
        loc="upper left",
        bbox_to_anchor=(1.01, 1),
        frameon=False,
        ncols=1 + len(handles) // 22,
        fontsize="small" if len(handles) > 10 else None,
    )
    for text, label in zip(legend.get_texts(), labels, strict=True):
        text.set_text(label)


def labels_of(levels: Sequence[Any]) -> list[str]:
    return [as_text(spelling(level)) for level in levels]


def largest(amounts: np.ndarray, limit: int) -> np.ndarray:
    """The positions of at most so many of the largest, in their own order."""
    return np.sort(np.argsort(-amounts, kind="stable")[:limit])


def width_in_points(ax: Axes) -> float:
    return ax.bbox.width * 72 / ax.figure.dpi


def name_ticks(ax: Axes, axis: str, names: Sequence[str]) -> None:
    """Ticks at 0, 1, ... Names that would touch along the bottom are slanted."""
    size = float(np.clip(240 / max(len(names), 1), 6, 10))
    look: dict[str, Any] = {"fontsize": size}
    needed = 0.6 * size * len(names) * (max(map(len, names), default=0) + 0.5)
    if axis == "x" and needed > width_in_points(ax):
        look |= {"rotation": 45, "ha": "right", "rotation_mode": "anchor"}
    getattr(ax, f"{axis}axis").set_ticks(range(len(names)), names, **look)


def entitle(ax: Axes, title: str, *notes: str) -> None:
    """A title, and in small print below it what the figure leaves out."""
    lines = textwrap.wrap(" ".join(filter(None, notes)), max(int(width_in_points(ax) / 4.8), 30))
    # A fixed height spares matplotlib from measuring every tick to place the title.
    ax.set_title(title, y=1, pad=6 + 11 * len(lines))
    if lines:
        place: dict[str, Any] = {"xycoords": "axes fraction", "textcoords": "offset points"}
        look: dict[str, Any] = {"ha": "center", "va": "bottom", "fontsize": 8.5, "color": "#555555"}
        ax.annotate("\n".join(lines), (0.5, 1), (0, 3), **place, **look)
