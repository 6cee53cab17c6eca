"""A project's results as one page that needs no other file, and holds no training row."""

import base64
import io
from collections.abc import Callable
from importlib.resources import files
from typing import Any

import numpy as np

from fastmine.evaluation.result import Evaluation
from fastmine.project.findings import Findings
from fastmine.rules.ruleset import RuleSet
from fastmine.rules.text import format_fills, format_value

_MAX_COLUMNS = 200


def rule_records(rules: RuleSet, evaluation: Evaluation, limit: int) -> dict[str, Any]:
    shown = rules[:limit]
    return {
        "count": len(rules),
        "fills": format_fills(rules.fills) if rules.fills else None,
        "first": [
            {
                "conditions": list(map(str, rule.conditions)),
                "label": format_value(rule.label).strip('"'),
                "covered": rule.covered,
                "correct": rule.correct,
                "stability": share,
            }
            for rule, share in zip(shown, evaluation.stability(shown), strict=True)
        ],
    }


def map_picture(model: Any, y: np.ndarray, rows: np.ndarray) -> bytes:
    from fastmine import plot

    return _png(lambda ax: plot.map(model, y, rows=rows, ax=ax), (8, 5.5))


def render(project: Findings, map_png: bytes) -> str:
    import jinja2

    from fastmine import plot

    results, comparison = project.results, project.comparison
    best = comparison.evaluations[project.best]
    height = 1 + 0.32 * len(comparison.evaluations)
    pictures = {
        "map": map_png,
        "comparison": _png(lambda ax: plot.comparison(comparison, ax=ax), (8, height)),
    }
    classes = []
    if best.confusion is not None:
        side = float(np.clip(2.5 + 0.25 * len(best.confusion), 4, 9))
        pictures["confusion"] = _png(lambda ax: plot.confusion(best, ax=ax), (side + 1.2, side))
        counts = zip(best.confusion.sum(axis=1), best.confusion.diagonal(), strict=True)
        classes = [
            (row[0], *own, *row[-2:])
            for row, own in zip(best.confusion_cells()[1:], counts, strict=True)
        ]
    environment = jinja2.Environment(
        autoescape=True, undefined=jinja2.StrictUndefined, trim_blocks=True, lstrip_blocks=True
    )
    environment.filters |= {"number": _number, "inline": _inline}
    template = environment.from_string((files(__package__) / "report.html").read_text("utf-8"))
    rules = project.best_rules
    return template.render(
        results=results,
        project=project,
        comparison=comparison,
        best=best,
        classes=classes,
        rules=rules and results["models"][rules]["rules"],
        pictures=pictures,
        columns=results["description"]["columns"][:_MAX_COLUMNS],
        holders=[name for name, own in results["models"].items() if own.get("contains_rows")],
    )


def _png(draw: Callable[[Any], Any], size: tuple[float, float]) -> bytes:
    from matplotlib.figure import Figure

    figure, buffer = Figure(size, dpi=120, layout="constrained"), io.BytesIO()
    draw(figure.subplots())
    figure.savefig(buffer, format="png", metadata={"Software": None})
    return buffer.getvalue()


def _inline(png: bytes) -> str:
    return f"data:image/png;base64,{base64.b64encode(png).decode()}"


def _number(value: Any) -> str:
    if isinstance(value, float):
        return f"{value:,.0f}" if 1e4 <= abs(value) < 1e15 else f"{value:.4g}"
    return "" if value is None else value if isinstance(value, str) else f"{value:,}"
