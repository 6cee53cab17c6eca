"""Scatter plots of rows, coloured by class or by a numeric target."""

from typing import Any

import numpy as np
from matplotlib import colormaps
from matplotlib.axes import Axes
from matplotlib.cm import ScalarMappable
from matplotlib.colors import BoundaryNorm, Normalize
from matplotlib.lines import Line2D
from matplotlib.ticker import FuncFormatter

from fastmine.data.columns import MISSING, Factor
from fastmine.data.target import name_of
from fastmine.data.wording import amount
from fastmine.plot import style
from fastmine.plot.fonts import add_fallback_fonts
from fastmine.plot.groups import by_class, target_of

MAX_POINTS = 20_000
_MIN_CLASS_POINTS = 100
_DOMINANT = 0.7  # of the rows
_BACKGROUND = "#A9B4BE"
_DARK_COLOURS = 240  # of viridis's 256, whose last are too pale for an eighth of the rows


class Scatter:
    """A stratified sample of rows, which can be drawn on any number of axes.

    It has about `limit` rows, and at least 100 of each class.
    """

    def __init__(
        self, y: Any, n_rows: int, limit: int = MAX_POINTS, task: str | None = None
    ) -> None:
        self._y, self._n_rows, self._limit = y, n_rows, limit
        self._rare_share = 0.01
        self._tick_format: FuncFormatter | None = None
        self.target = target = target_of(y, n_rows, task)
        classes = target if isinstance(target, Factor) else target_of(None, n_rows)
        assert isinstance(classes, Factor)
        self.groups, generator = by_class(classes), np.random.default_rng(0)
        self._shown = []
        for group in self.groups:
            size = max(len(group.rows) * limit // n_rows, _MIN_CLASS_POINTS)
            self._shown.append(generator.choice(group.rows, min(size, len(group.rows)), False))
        self.colour_scale = ScalarMappable(
            Normalize(), colormaps["viridis"].with_extremes(bad="lightgrey")
        )
        if not isinstance(target, Factor) and np.isfinite(target).any():
            self.colour_scale.norm.autoscale(np.ma.masked_invalid(target))

    @property
    def crowded(self) -> bool:
        """Whether there are more classes than colours."""
        return sum(group.code != MISSING for group in self.groups) > len(style.COLOURS)

    @property
    def sampling_note(self) -> str:
        """A sentence that gives the size of the sample, or nothing if all rows are drawn."""
        n_shown = sum(map(len, self._shown))
        return f"A sample of {n_shown:,} of {self._n_rows:,} rows." * (n_shown < self._n_rows)

    def heighten_contrast(self) -> None:
        """Grey a class that would drown the rest, or colour by rank if the tails are long."""
        if isinstance(self.target, Factor):
            for group in self.groups:
                if _DOMINANT * self._n_rows < len(group.rows) < self._n_rows:
                    group.look["color"], self._rare_share = _BACKGROUND, 1 - _DOMINANT
        elif len(known := self.target[np.isfinite(self.target)]):
            steps = np.quantile(known, np.linspace(0, 1, 9), method="nearest")
            if steps[-2] - steps[1] < np.ptp(steps) / 2 and len(steps := np.unique(steps)) > 2:
                self.colour_scale.set_norm(BoundaryNorm(steps, _DARK_COLOURS, clip=True))
                self._tick_format = FuncFormatter(lambda value, _: amount(value))

    def draw(
        self,
        ax: Axes,
        across: np.ndarray,
        up: np.ndarray,
        size: float = 1,
        names: bool = True,
        **look: Any,
    ) -> None:
        """Draw the sample, given the coordinates of all rows.

        With `names` and many classes, each is labelled at its median if there is room.
        """
        centres = []
        for group, rows in zip(self.groups, self._shown, strict=True):
            points = np.column_stack([across[rows], up[rows]])
            marks = self._marks(len(group.rows), size) | look
            if group.code == MISSING:
                marks["zorder"] = 1.9
            if isinstance(self.target, Factor):
                marks |= group.look
                marks["facecolor"] = marks.pop("color")
            else:
                marks |= {"c": self.colour_scale.to_rgba(self.target[rows])}
            ax.scatter(points[:, 0], points[:, 1], **marks)
            points = points[~np.isnan(points).any(axis=1)]
            if names and self.crowded and group.code != MISSING and len(points):
                centres.append((group, np.median(points, axis=0)))
        centres.sort(key=lambda pair: -len(pair[0].rows))
        texts, colours = [g.label for g, _ in centres], [g.look["color"] for g, _ in centres]
        style.write_apart(ax, texts, np.array([at for _, at in centres]), colours, weight="bold")

    def add_key(self, ax: Axes) -> tuple[list[Any], list[str]]:
        """Add a colour bar for a numeric target, or return a legend's handles and labels."""
        if not isinstance(self.target, Factor):
            label = style.as_text(name_of(self._y))
            bar = ax.figure.colorbar(
                self.colour_scale, ax=ax, label=label, format=self._tick_format
            )
            add_fallback_fonts(bar.ax)
        elif self._y is not None:
            groups = sorted(self.groups, key=lambda group: group.code != MISSING)
            handles = [Line2D([], [], linestyle="", **group.look) for group in groups]
            return handles, [group.label for group in groups]
        return [], []

    def _marks(self, n_class: int, size: float) -> dict[str, Any]:
        """The style of a class's markers: smaller in a large table, unless the class is rare."""
        n_rows = self._n_rows
        rare = n_class < self._rare_share * n_rows
        size *= float(np.clip(6000 / min(n_rows, self._limit) ** 0.75, 16 if rare else 4, 30))
        return {
            "s": size,
            "alpha": 0.85 if rare or n_rows < 2000 else 0.6,
            "zorder": 2.5 - n_class / n_rows / 2,  # the fewer, the higher
            "linewidths": 0,
            "rasterized": n_rows > 5000,
        }
