"""A project's results as one page that needs no other file, and holds no training row.

Only the map is a picture. The browser draws the rest at once, in any script.
"""

import base64
import re
from functools import cache
from importlib.resources import files
from typing import Any

import numpy as np

from fastmine.data.wording import amount
from fastmine.evaluation.comparison import Comparison
from fastmine.evaluation.display import class_name, rounded_count
from fastmine.evaluation.result import MAX_CLASSES_SHOWN, Evaluation
from fastmine.models.base import Estimator
from fastmine.models.common.rule_models import MAX_RULES
from fastmine.project.findings import Findings
from fastmine.rules.text import format_fills

_MAX_COLUMNS = 200
_RIGHT_TO_LEFT = re.compile("[\u0590-\u08ff\ufb1d-\ufdff\ufe70-\ufefc][\\w ]*(?<! )")


def model_record(model: Any, evaluation: Evaluation) -> dict[str, Any]:
    """What the report needs of a final model, so that it never has to load one."""
    summary = model.summary(quick=True) if isinstance(model, Estimator) else ""
    record: dict[str, Any] = {"portrait": summary}
    if evaluation.partitions:
        rules = model.rules_
        shown = rules[:MAX_RULES]
        record["rules"] = {
            "count": len(rules),
            "fills": format_fills(rules.fills) if rules.fills else None,
            "first": [
                {
                    "conditions": list(map(str, rule.conditions)),
                    "label": class_name(rule.prediction),
                    "covered": rule.covered,
                    "correct": rule.correct,
                    "stability": share,
                }
                for rule, share in zip(shown, evaluation.stability(shown), strict=True)
            ],
        }
    return record


def render(project: Findings, map_png: bytes) -> str:
    results, comparison, rules = project.results, project.comparison, project.best_rules
    best = comparison.evaluations[project.best]
    return _template().render(
        results=results,
        project=project,
        comparison=comparison,
        bars=_bars(comparison, project.constant),
        best=best,
        classes=_classes(best),
        mistakes=best.commonest_mistakes(),
        rules=rules and results["models"][rules].get("rules"),
        map=base64.b64encode(map_png).decode(),
        columns=results["description"]["columns"][:_MAX_COLUMNS],
        holders=[name for name, own in results["models"].items() if own.get("contains_rows")],
    )


def _bars(comparison: Comparison, constant: str) -> list[dict[str, Any] | None]:
    """By rank: a score and its interval, in per cent of the span of all. Right is better.

    A constant that is clearly worse has none, since it would squeeze the others into a corner.
    """
    ranking = comparison.ranking
    results = [comparison.evaluations[name] for name in ranking]
    places = np.array([[own.score, *own.interval()] for own in results])
    known = np.isfinite(places).all(axis=1)
    if constant in ranking and comparison.beats(ranking[0], constant):
        known[ranking.index(constant)] = False
    if known.any():
        places = 100 * (places - places[known].min()) / (np.ptp(places[known]) or 1)
    return [
        {"score": score, "low": low, "high": high, "worse": comparison.beats(ranking[0], name)}
        if drawn
        else None
        for name, (score, low, high), drawn in zip(ranking, places.round(1), known, strict=True)
    ]


def _classes(evaluation: Evaluation) -> list[dict[str, Any]]:
    """Each class's row of the confusion matrix; of many, those with the lowest recall."""
    if (confusion := evaluation.confusion) is None:
        return []
    shown = np.argsort(evaluation.recall, kind="stable")[:MAX_CLASSES_SHOWN]
    cells = evaluation.confusion_cells()[1:]
    return [
        {
            "name": cells[i][0],
            "rows": rounded_count(confusion[i].sum()),
            "found": rounded_count(confusion[i, i]),
            "recall": cells[i][-2],
            "precision": cells[i][-1],
            "counts": list(map(rounded_count, confusion[i])),
        }
        for i in sorted(shown)
    ]


@cache
def _template() -> Any:
    import jinja2

    environment = jinja2.Environment(
        autoescape=True, undefined=jinja2.StrictUndefined, trim_blocks=True, lstrip_blocks=True
    )
    environment.filters |= {"number": _number, "in_order": _in_order}
    return environment.from_string((files(__package__) / "report.html").read_text("utf-8"))


def _in_order(text: str) -> str:
    """Beside an Arabic or Hebrew name, a browser would show `<= -1` backwards, as `1- =>`."""
    from markupsafe import Markup, escape

    return Markup(_RIGHT_TO_LEFT.sub(r"<bdi>\g<0></bdi>", str(escape(text))))


def _number(value: Any) -> str:
    if isinstance(value, float):
        return amount(value, 4)
    return "" if value is None else value if isinstance(value, str) else f"{value:,}"
