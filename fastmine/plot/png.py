"""Figures as PNG files, for the command line and the report."""

import io
import warnings
from collections.abc import Callable
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.backends.backend_agg import FigureCanvasAgg
from matplotlib.figure import Figure
from matplotlib.layout_engine import ConstrainedLayoutEngine
from PIL import Image

from fastmine.errors import DataWarning
from fastmine.models.mds import MDS
from fastmine.plot import maps, style

_NO_FONT = "the map shows boxes for letters that no installed font has"


def map_png(model: MDS, y: Any) -> bytes:
    return render(lambda ax: maps.map(model, y, ax=ax))


def render(draw: Callable[[Axes], Any], with_axes: bool = True) -> bytes:
    """What a function draws, as a PNG file. Leaving out the axes saves most of the time."""
    layout = ConstrainedLayoutEngine()
    figure = Figure(style.SIZE, dpi=120, layout=layout)
    canvas, ax = FigureCanvasAgg(figure), figure.subplots()
    ax.axison = with_axes
    draw(ax)
    with warnings.catch_warnings(record=True, action="always") as caught:
        layout.execute(figure)
        figure.set_layout_engine(None)  # or it would be laid out twice
        canvas.draw()
    for each in caught or ():
        lacking = "missing from font" in str(each.message)  # matplotlib says so of every letter
        warnings.warn(DataWarning(_NO_FONT) if lacking else each.message, stacklevel=2)
    return _with_palette(np.asarray(canvas.buffer_rgba()))


def _with_palette(pixels: np.ndarray) -> bytes:
    """A PNG file of 256 colours, which is a third of the size."""
    image = Image.fromarray(pixels).convert("RGB").quantize(method=Image.Quantize.FASTOCTREE)
    palette = np.array(image.getpalette(), np.uint8).reshape(-1, 3)
    palette[palette.min(axis=1) > 250] = 255  # the background was averaged with the palest marks
    image.putpalette(palette.tobytes())
    image.save(buffer := io.BytesIO(), "png")
    return buffer.getvalue()
