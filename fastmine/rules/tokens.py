"""How names, levels and numbers are spelt in the text of rules."""

import json
import re
from collections.abc import Sequence
from datetime import date
from math import inf
from typing import Any

import numpy as np

from fastmine.data.columns import as_instant

WORD = r"[^\W\d][\w./-]*"
KEYWORDS = {"if", "and", "or", "then", "else", "always", "in", "not", "is", "missing"}
KEYWORDS |= {"where", "take", "also", "known", "true", "false"}


def format_value(value: Any) -> str:
    """A name, level, label or bound, in quotes if it could be taken for anything else."""
    if isinstance(value, bool):
        return str(value).lower()
    if isinstance(value, int | float) and abs(value) != inf:
        return repr(value + 0).removesuffix(".0")
    if isinstance(value, date | np.datetime64):
        return np.datetime_as_string(as_instant(value), unit="auto")
    text = str(value)
    if re.fullmatch(WORD, text) and text.lower() not in KEYWORDS:
        return text
    quoted = json.dumps(text, ensure_ascii=False)
    return "".join(char if char.isprintable() else json.dumps(char)[1:-1] for char in quoted)


def format_set(values: Sequence[Any]) -> str:
    return f"{{{', '.join(map(format_value, values))}}}"
