"""The sections that commands print."""

import json
from collections import Counter
from pathlib import Path
from typing import Any

import numpy as np

from fastmine.data.labels import Labels
from fastmine.data.schema import Encoded, Kind, listed
from fastmine.models.mds import MDS
from fastmine.project.folder import REPORT
from fastmine.project.plan import RULES
from fastmine.project.portraits import count, portrait
from fastmine.project.problem import Problem
from fastmine.project.records import plain
from fastmine.rules.text import format_value

_MAX_CLASSES_SHOWN = 30


def show_problem(problem: Problem, layout: dict[str, Any]) -> None:
    show_target(problem.target, problem.task)
    if isinstance(problem.y, Labels):
        sizes = zip(problem.y.classes.tolist(), np.bincount(problem.y.codes).tolist(), strict=True)
        classes = [f"{format_value(label)} ({count(n, 'row')})" for label, n in sizes]
        print(f"Classes  {listed(classes, _MAX_CLASSES_SHOWN, str)}")
    show_table(problem.table, layout)


def show_target(name: str | None, role: str) -> None:
    print("Target   none" if name is None else f"Target   {format_value(name)} ({role})")


def show_table(table: Encoded, layout: dict[str, Any]) -> None:
    kinds = Counter(kind for kind in table.schema.kinds if kind is not Kind.IGNORED)
    columns = ", ".join(count(n, f"{kind} column") for kind, n in kinds.items())
    holes = int(np.isnan(table.values).sum()) if table.holes.any() else 0
    print(f"Data     {count(len(table), 'row')}, {columns}, {count(holes, 'missing value')}")
    print(f"File     {', '.join(_guesses(layout))}", flush=True)


def _guesses(layout: dict[str, Any]) -> list[str]:
    guesses = [layout.get("encoding", layout.get("format", "a frame"))]
    titles = {"sheet": "sheet", "separator": "separator", "decimal": "decimal mark"}
    guesses += [f"{title} {layout[key]!r}" for key, title in titles.items() if key in layout]
    if "header_line" in layout:
        guesses.append(
            f"header on line {layout['header_line']}" if layout["header_line"] else "no header"
        )
    return guesses


def show_rules(project: Any, name: str, all_rules: bool) -> None:
    """As soon as a model of crisp rules is done."""
    if name in RULES:
        model, evaluation = project.model(name), project.comparison.evaluations[name]
        kind = "SSV tree" if name == "ssv" else "Crisp FSM"
        title = f"{kind} ({name}): {count(len(model.rules_), 'rule')}"
        show_section(
            title, f"{portrait(model, all_rules)}\n\nOn new rows: {evaluation.summary()[0][1]}"
        )


def show_project(project: Any, out: Path | None) -> None:
    show_section(
        "All models on new rows",
        "\n".join([str(project), *filter(None, [project.results["plan"]["note"]])]),
    )
    show_section(f"{project.best} on new rows", str(project.comparison.evaluations[project.best]))
    if out is None:
        print("\nGive --out DIR to keep the models and get a report.")
        return
    records = project.results["models"]
    print(f"\nReport   {out / REPORT}")
    if file := records[project.best]["file"]:
        print(f"Best     {out / file}")
    if holders := [str(out / own["file"]) for own in records.values() if own.get("contains_rows")]:
        print(f"Private  {' and '.join(holders)}: the training rows are inside")


def show_section(title: str, text: str) -> None:
    print(f"\n{title}\n{'-' * len(title)}\n{text}", flush=True)


def show_json(value: Any) -> None:
    print(json.dumps(plain(value), indent=1))


def show_map(model: MDS) -> None:
    estimate = ", estimated" * model.stress_is_estimate_
    print(f"Stress   {model.stress_:.4g} ({model.stress}{estimate})")
    outliers = model.outliers_.tolist()
    print(f"Outliers {f'row index {listed(outliers, 10)}' if outliers else 'none'}", flush=True)
