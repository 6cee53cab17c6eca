"""The lines that commands start with. They need no model, and so no scikit-learn."""

import json
from collections import Counter
from typing import Any

import numpy as np

from fastmine.data.schema import Encoded, Kind
from fastmine.data.wording import count, listed
from fastmine.project.jsonable import as_jsonable
from fastmine.rules.tokens import format_value


def show_target(name: str | None, role: str) -> None:
    print("Target   none" if name is None else f"Target   {format_value(name)} ({role})")


def show_table(table: Encoded) -> None:
    schema = table.schema
    kinds = Counter(kind for kind in schema.kinds if kind is not Kind.IGNORED)
    columns = ", ".join(count(n, f"{kind.name.lower()} column") for kind, n in kinds.items())
    n_missing = int(np.isnan(table.values).sum()) if table.has_missing.any() else 0
    print(f"Data     {count(len(table), 'row')}, {columns}, {count(n_missing, 'missing value')}")
    if unused := [schema.names[j] for j in np.flatnonzero(schema.mask(Kind.IGNORED))]:
        print(f"Unused   {listed(unused, 10, format_value)}")


def show_layout(layout: dict[str, Any]) -> None:
    """What was guessed about a file."""
    guesses = [layout.get("encoding", layout.get("format", "a frame"))]
    titles = {"sheet": "sheet", "separator": "separator", "decimal": "decimal mark"}
    guesses += [f"{title} {layout[key]!r}" for key, title in titles.items() if key in layout]
    if "header_line" in layout:
        line = layout["header_line"]
        guesses.append(f"header on line {line}" if line else "no header")
    print(f"File     {', '.join(guesses)}", flush=True)


def show_json(value: Any) -> None:
    print(json.dumps(as_jsonable(value), indent=1))
