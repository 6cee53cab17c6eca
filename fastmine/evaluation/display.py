"""Tables of results as text and HTML."""

import re
from html import escape
from typing import Any

from fastmine.rules.tokens import format_value


def as_frame(data: Any, **options: Any) -> Any:
    import pandas as pd

    return pd.DataFrame(data, **options)


def frame_text(frame: Any, index: bool = True) -> str:
    return frame.to_string(index=index, float_format="{:.4g}".format, na_rep="")


def aligned(rows: list[list[str]], gap: str = "  ") -> str:
    """With the first column flush left, and the others flush right."""
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    return "\n".join(
        gap.join([title.ljust(widths[0]), *map(str.rjust, cells, widths[1:])]).rstrip()
        for title, *cells in rows
    )


def html_table(rows: list[list[str]]) -> str:
    def line(title: str, *values: str) -> str:
        cells = "".join(f"<td>{escape(value)}</td>" for value in values)
        return f'<tr><th style="text-align: left">{escape(title)}</th>{cells}</tr>'

    # The class keeps a notebook from typesetting a label between dollar signs.
    return f'<table class="tex2jax_ignore">{"".join(line(*row) for row in rows)}</table>'


def duration(seconds: float) -> str:
    return f"{seconds:.3g} s" if seconds >= 0.9995 else f"{seconds * 1000:.3g} ms"


def class_name(label: Any) -> str:
    """A label as it reads, with escapes only for what cannot be printed."""
    text = format_value(label)
    return re.sub(r'\\(["\\])', r"\1", text[1:-1]) if text.startswith('"') else text


def as_argument(label: Any) -> str:
    """A label as a command takes it, before the shell's quotes."""
    return label if isinstance(label, str) else class_name(label)


def rounded_count(count: Any) -> float:
    """Rows as an int. A sum of weights is whole too, or has three digits if it is small."""
    return round(float(count)) if count >= 100 or count % 1 == 0 else float(f"{count:.3g}")
