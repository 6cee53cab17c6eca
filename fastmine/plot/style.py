"""Colours, marks and text that every figure shares."""

from collections.abc import Sequence
from typing import Any

from matplotlib.axes import Axes

# Okabe and Ito's colours, which the colour-blind can tell apart, less their pale yellow.
COLOURS = ("#0072B2", "#E69F00", "#009E73", "#CC79A7", "#56B4E9", "#D55E00", "#444444")
MARKERS = ("o", "s", "^", "D", "v", "P", "X", "*")
SIZE = (8, 6)
_MAX_LABEL = 28


def axes_or_new(ax: Axes | None) -> Axes:
    if ax is None:
        from matplotlib import pyplot

        ax = pyplot.subplots(figsize=SIZE, layout="constrained")[1]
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
