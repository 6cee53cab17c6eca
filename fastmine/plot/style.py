"""Colours, marks and text that every figure shares."""

import re
import textwrap
from collections.abc import Sequence
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.colors import to_rgb
from matplotlib.patheffects import withStroke

from fastmine.data.columns import spelling
from fastmine.plot.fonts import add_fallback_fonts

# Okabe and Ito's colours, which the colour-blind can tell apart, less their pale yellow.
COLOURS = ("#0072B2", "#E69F00", "#009E73", "#CC79A7", "#56B4E9", "#D55E00", "#444444")
MARKERS = ("o", "s", "^", "D", "v", "P", "X", "*")
GREY, FAINT = "#BBBBBB", "#E6E6E6"
SIZE = (8, 6)
_MAX_LABEL = 28
_LEGEND_ROWS = 24
_CONTROLS = re.compile(r"[\x00-\x1f\x7f-\x9f]")


def axes_or_new(ax: Axes | None, height: float = SIZE[1]) -> Axes:
    """The given axes, or those of a new figure, without the top and right spines."""
    if ax is None:
        from matplotlib import pyplot

        ax = pyplot.subplots(figsize=(SIZE[0], height), layout="constrained")[1]
    ax.spines[["top", "right"]].set_visible(False)
    return ax


def class_style(index: int) -> dict[str, Any]:
    """A colour and a marker. Their counts are coprime, so a pair repeats after 56 classes."""
    return {"color": COLOURS[index % len(COLOURS)], "marker": MARKERS[index % len(MARKERS)]}


def pale(colour: str, strength: float) -> tuple[float, float, float]:
    """Mix a colour with white. A strength of 1 leaves it as it is."""
    red, green, blue = (1 - strength * (1 - part) for part in to_rgb(colour))
    return red, green, blue


def as_text(value: Any, limit: int = _MAX_LABEL) -> str:
    """Escape and shorten a user's name or label, so that matplotlib draws it as plain text.

    A long one keeps its end, which is where a survey's questions or a sensor's channels differ.
    """
    text = " ".join(_CONTROLS.sub(" ", str(value)).split())
    if len(text) > limit:
        text = f"{text[: limit - limit // 3 - 1]}…{text[len(text) - limit // 3 :]}"
    return text.replace("$", r"\$")


def legend_beside(ax: Axes, handles: Sequence[Any], labels: Sequence[str]) -> None:
    if not handles:
        return
    look: dict[str, Any] = {"fontsize": "small"} if len(handles) > 10 else {}
    if len(handles) > _LEGEND_ROWS:  # two tight columns, or the axes would be left no room
        look = {"fontsize": 7.5, "ncols": 2, "columnspacing": 0.5, "handletextpad": 0.2}
        labels = [as_text(label.replace(r"\$", "$"), 19) for label in labels]
    legend = ax.legend(
        handles,
        [""] * len(handles),  # set below, since matplotlib hides labels that start with _
        loc="upper left",
        bbox_to_anchor=(1.01, 1),
        frameon=False,
        **look,
    )
    for text, label in zip(legend.get_texts(), labels, strict=True):
        text.set_text(label)


def labels_of(levels: Sequence[Any], limit: int = _MAX_LABEL) -> list[str]:
    return [as_text(spelling(level), limit) for level in levels]


def largest(amounts: np.ndarray, limit: int) -> np.ndarray:
    """The positions of the `limit` largest amounts, in ascending order of position."""
    return np.sort(np.argsort(-amounts, kind="stable")[:limit])


def width_in_points(ax: Axes) -> float:
    return ax.bbox.width * 72 / ax.figure.dpi


def label_ticks(ax: Axes, axis: str, names: Sequence[str], size: float = 10) -> None:
    """Put the names at 0, 1, ... on an axis, and slant them if they would touch."""
    size = float(np.clip(240 / max(len(names), 1), 6, size))
    look: dict[str, Any] = {"fontsize": size}
    needed = 0.6 * size * len(names) * (max(map(len, names), default=0) + 0.5)
    if axis == "x" and needed > width_in_points(ax):
        look |= {"rotation": 45, "ha": "right", "rotation_mode": "anchor"}
    getattr(ax, f"{axis}axis").set_ticks(range(len(names)), names, **look)


def add_title(ax: Axes, title: str, *notes: str) -> None:
    """Add a title with notes in small print. Call it last, since it also chooses the fonts."""
    lines = textwrap.wrap(" ".join(filter(None, notes)), max(int(width_in_points(ax) / 4.6), 30))
    # A fixed height spares matplotlib from measuring every tick to place the title.
    ax.set_title(title, y=1, pad=6 + 11 * len(lines)).set_y(1)
    if lines:
        place: dict[str, Any] = {"xycoords": "axes fraction", "textcoords": "offset points"}
        look: dict[str, Any] = {"ha": "center", "va": "bottom", "fontsize": 8.5, "color": "#555555"}
        ax.annotate("\n".join(lines), (0.5, 1), (0, 3), **place, **look)
    add_fallback_fonts(ax)


def write(
    ax: Axes, text: str, point: Any, colour: str, xytext: tuple[int, int] = (0, 0), **font: Any
) -> None:
    """Write text with a white halo, so that it stays legible on top of markers."""
    halo = [withStroke(linewidth=2.5, foreground="white")]
    place: dict[str, Any] = {
        "xytext": xytext,
        "textcoords": "offset points",
        "ha": "center",
        "va": "center",
    }
    ax.annotate(text, point, color=colour, path_effects=halo, zorder=5, **place, **font)


def write_apart(
    ax: Axes, texts: Sequence[str], points: np.ndarray, colours: Sequence[str], **look: Any
) -> None:
    """Write each text at its point, unless it would cover an earlier one."""
    if not len(texts):
        return
    # In shares of the axes, on which about 40 letters or 16 lines fit.
    coords = points / [ax.dataLim.width or 1, ax.dataLim.height or 1]
    half_widths, kept = np.array([len(text) + 1 for text in texts]) / 80, list[int]()
    for i, place in enumerate(coords):
        across, up = np.abs(coords[kept] - place).T
        if not ((across < half_widths[kept] + half_widths[i]) & (up < 0.06)).any():
            kept.append(i)
            write(ax, texts[i], points[i], colours[i], fontsize="small", **look)


def label_bands(ax: Axes, names: Sequence[str]) -> None:
    """Label horizontal bands from the top down. Band i rises from y = i towards y = i - 1."""
    label_ticks(ax, "y", names)
    ax.set_ylim(len(names) - 0.9, -1)
    ax.tick_params(axis="y", length=0)
    ax.spines["left"].set_visible(False)
    ax.grid(axis="y", color=FAINT)
    ax.set_axisbelow(True)
    for label in ax.get_yticklabels():
        label.set_verticalalignment("bottom")
