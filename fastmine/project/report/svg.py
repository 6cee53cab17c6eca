"""Small charts as inline SVG, whose colours and fonts come from the page's style sheet."""

from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import numpy as np
from markupsafe import Markup
from matplotlib.ticker import MaxNLocator

from fastmine.data.restoring import as_dates

_WIDTH, _HEIGHT = 320, 220
_LEFT, _RIGHT, _TOP, _BOTTOM = 52, 16, 8, 38


def compact(value: float) -> str:
    """Such as 250k or 1.5M. Years and other numbers below 10,000 stay whole."""
    for size, suffix in ((1e15, None), (1e12, "T"), (1e9, "G"), (1e6, "M"), (1e4, "k")):
        if abs(value) >= size:
            return (
                f"{value / (1e3 if suffix == 'k' else size):.6g}{suffix}"
                if suffix
                else f"{value:g}"
            )
    return f"{value:z.6g}"


def percent(share: float) -> str:
    return f"{100 * share:z.4g}%"


def day(days: float) -> str:
    return str(as_dates(days).astype("datetime64[D]"))


class Axis(NamedTuple):
    title: str
    low: float
    high: float
    spell: Callable[[float], str] = compact

    @classmethod
    def around(cls, title: str, *values: Any, spell: Callable[[float], str] = compact) -> "Axis":
        """An axis that spans all of some numbers and arrays."""
        known = np.concatenate([np.ravel(np.asarray(each, float)) for each in values])
        known = known[np.isfinite(known)]
        low, high = (known.min(), known.max()) if len(known) else (0, 1)
        return cls(title, low, high if high > low else low + (abs(low) or 1), spell)

    def shares(self, values: Any) -> np.ndarray:
        along = (np.asarray(values, float) / 2 - self.low / 2) / (self.high / 2 - self.low / 2)
        return np.nan_to_num(along).clip(0, 1)

    @property
    def ticks(self) -> np.ndarray:
        if self.spell is day:
            return self.low + (self.high - self.low) * np.array([0.1, 0.5, 0.9])
        ticks = np.array(MaxNLocator(5, steps=[1, 2, 5, 10]).tick_values(self.low, self.high))
        slack = 1e-9 * (self.high - self.low)
        ticks = ticks[(ticks >= self.low - slack) & (ticks <= self.high + slack)]
        return np.where(abs(ticks) < slack, 0, ticks)


class Chart:
    """Each method adds marks of one CSS class, and returns the chart."""

    def __init__(self, title: str, x: Axis, y: Axis, caption: str = "") -> None:
        self.title, self.caption, self._x, self._y = title, caption, x, y
        self._marks: list[Markup] = []
        for tick in y.ticks:
            self.line([x.low, x.high], [tick, tick], "grid")
            self._text(_LEFT - 5, self._down(tick) + 4, y.spell(tick), "end")
        for tick in x.ticks:
            self._text(self._across(tick), _HEIGHT - _BOTTOM + 15, x.spell(tick))
        self._text((_LEFT + _WIDTH - _RIGHT) / 2, _HEIGHT - 5, x.title)
        upright = Markup('<text transform="translate(11 {}) rotate(-90)" class="middle">{}</text>')
        self._marks.append(upright.format((_TOP + _HEIGHT - _BOTTOM) / 2, y.title))

    def line(self, xs: Any, ys: Any, kind: str = "line") -> "Chart":
        return self._path(f"M{self._points(xs, ys)}", kind)

    def band(self, xs: Any, low: Any, high: Any) -> "Chart":
        return self._path(f"M{self._points([*xs, *xs[::-1]], [*low, *high[::-1]])}Z", "band")

    def dots(self, xs: Any, ys: Any, kind: str = "dot") -> "Chart":
        return self._path("".join(f"M{each}h0" for each in self._points(xs, ys).split()), kind)

    def boxes(self, corners: Sequence[tuple[Any, Any]], opacity: float = 1) -> "Chart":
        """Rectangles, each given by its two x and its two y."""
        outlines = (self._points([a, b, b, a], [c, c, d, d]) for (a, b), (c, d) in corners)
        return self._path("".join(f"M{each}Z" for each in outlines), "box", opacity)

    def __html__(self) -> Markup:
        start = Markup('<svg viewBox="0 0 {} {}" role="img" aria-label="{}">')
        marks = Markup().join(self._marks)
        return start.format(_WIDTH, _HEIGHT, self.title) + marks + Markup("</svg>")

    def _across(self, xs: Any) -> Any:
        return _LEFT + self._x.shares(xs) * (_WIDTH - _LEFT - _RIGHT)

    def _down(self, ys: Any) -> Any:
        return _HEIGHT - _BOTTOM - self._y.shares(ys) * (_HEIGHT - _TOP - _BOTTOM)

    def _points(self, xs: Any, ys: Any) -> str:
        pairs = zip(self._across(xs).tolist(), self._down(ys).tolist(), strict=True)
        return " ".join(f"{x:.1f},{y:.1f}" for x, y in pairs)

    def _path(self, outline: str, kind: str, opacity: float = 1) -> "Chart":
        faded = Markup(' opacity="{:.2f}"').format(opacity) if opacity < 1 else ""
        self._marks.append(Markup('<path class="{}" d="{}"{}/>').format(kind, outline, faded))
        return self

    def _text(self, x: float, y: float, text: str, anchor: str = "middle") -> None:
        mark = Markup('<text x="{:.1f}" y="{:.1f}" class="{}">{}</text>')
        self._marks.append(mark.format(x, y, anchor, text))


def histogram(shares: Sequence[Sequence[float]]) -> Markup:
    """An outline for each group's shares, as high as a line of text."""
    top, paths = np.max(shares) or 1, []
    for i, own in enumerate(shares):
        steps = "".join(f"V{20 - 19 * share / top:.1f}h1" for share in own)
        paths.append(
            Markup('<path class="group{}" d="M0,20{}V20Z"/>').format(len(shares) - i, steps)
        )
    start = Markup('<svg class="histogram" viewBox="0 0 {} 20" preserveAspectRatio="none">')
    return start.format(len(shares[0])) + Markup().join(paths) + Markup("</svg>")
