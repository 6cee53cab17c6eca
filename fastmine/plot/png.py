"""Figures as PNG files, for the command line and the report."""

import io
import warnings
from typing import Any

from matplotlib.figure import Figure
from matplotlib.layout_engine import ConstrainedLayoutEngine

from fastmine.errors import DataWarning
from fastmine.models.mds import MDS
from fastmine.plot import maps, style

_NO_FONT = "the map shows boxes for letters that no installed font has"


def map_png(model: MDS, y: Any, rows: Any = None, with_axes: bool = True) -> bytes:
    """Render a map as a PNG file. Leaving out its axes saves most of the time."""
    layout, buffer = ConstrainedLayoutEngine(), io.BytesIO()
    figure = Figure(style.SIZE, dpi=120, layout=layout)
    ax = figure.subplots()
    ax.axison = with_axes
    maps.map(model, y, rows=rows, ax=ax)
    with warnings.catch_warnings(record=True, action="always") as caught:
        layout.execute(figure)
        figure.set_layout_engine(None)  # or savefig would draw everything twice
        figure.savefig(buffer, format="png", metadata={"Software": None})
    for each in caught or ():
        lacking = "missing from font" in str(each.message)  # matplotlib says so of every letter
        warnings.warn(DataWarning(_NO_FONT) if lacking else each.message, stacklevel=2)
    return buffer.getvalue()
