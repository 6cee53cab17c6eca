"""Fallback fonts for characters that matplotlib's own font lacks, such as Chinese or Thai."""

from contextlib import suppress
from functools import cache

from matplotlib.axes import Axes
from matplotlib.axis import Axis
from matplotlib.font_manager import findfont, fontManager, get_font
from matplotlib.text import Text


def add_fallback_fonts(ax: Axes) -> None:
    """Give each text on the axes the installed fonts that it needs, after its own."""
    # Looking into an axis makes its ticks, which is slow, and of no use if it is hidden.
    parts = [each for each in ax.get_children() if ax.axison or not isinstance(each, Axis)]
    for text in (text for part in parts for text in part.findobj(Text)):
        if not (content := text.get_text()).isascii():
            own = findfont(text.get_fontproperties())
            lacking = [each for each in content if each.isprintable() and not _has(own, each)]
            if fallbacks := list(filter(None, map(_family_with, lacking))):
                text.set_fontfamily(list(dict.fromkeys([*text.get_fontfamily(), *fallbacks])))


def _has(path: str, letter: str) -> bool:
    return bool(get_font(path).get_char_index(ord(letter)))


@cache
def _family_with(letter: str) -> str | None:
    fonts = [
        font
        for font in fontManager.ttflist
        # Last Resort has a box for every letter.
        if font.style == "normal" and font.weight == 400 and "Last Resort" not in font.name
    ]
    for font in sorted(fonts, key=lambda font: ("Sans" not in font.name, font.name)):
        with suppress(OSError, RuntimeError):  # matplotlib's list outlives removed fonts
            if _has(font.fname, letter):
                return font.name
    return None
