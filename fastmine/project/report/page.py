"""Fills the report's template. Only the map is a picture: the browser draws the rest."""

import base64
import re
import shlex
from functools import cache
from importlib.resources import files
from typing import Any

import numpy as np

from fastmine.data.wording import amount
from fastmine.evaluation.comparison import Comparison
from fastmine.evaluation.display import as_argument, class_name, rounded_count
from fastmine.evaluation.result import MAX_CLASSES_SHOWN, Evaluation
from fastmine.models import registry
from fastmine.models.base import Estimator
from fastmine.models.registry import Role
from fastmine.project.findings import FEW_RULES, Findings
from fastmine.project.insights.columns import MAX_COLUMNS
from fastmine.project.jsonable import as_jsonable
from fastmine.rules.conditions import brief
from fastmine.rules.rule import Rule, format_percent

_MAX_IMPORTANT = 15
_RIGHT_TO_LEFT = re.compile("[\u0590-\u08ff\ufb1d-\ufdff\ufe70-\ufefc][\\w ]*(?<! )")


def model_record(model: Any, evaluation: Evaluation) -> dict[str, Any]:
    """What the report needs of a final model, so that it never has to load one."""
    summary = model.summary(quick=True) if isinstance(model, Estimator) else ""
    record: dict[str, Any] = {
        "portrait": summary,
        "has_intervals": hasattr(model, "predict_interval"),
    }
    record["has_reasons"] = isinstance(model, Estimator) and model.has_exact_contributions()
    if evaluation.partitions:
        rules = model.rules_
        shown = rules if len(rules) <= FEW_RULES else []
        record["rules"] = {
            "count": len(rules),
            "first": list(map(_rule_record, shown, evaluation.stability(shown) if shown else [])),
        }
    return as_jsonable(record)


def _rule_record(rule: Rule, stability: float) -> dict[str, Any]:
    return {
        "conditions": list(map(brief, rule.conditions)),
        "label": class_name(rule.label) if rule.value is None else rule.value,
        "risk": rule.risk and rule.risk._replace(label=class_name(rule.risk.label))._asdict(),
        "covered": rule.covered,
        "correct": rule.correct,
        "stability": stability,
    }


def render(project: Findings, map_png: bytes) -> str:
    from fastmine.project.report import charts  # which imports matplotlib

    results, comparison, rules = project.results, project.comparison, project.short_rules
    best, checks = comparison.evaluations[project.best], project.checks
    drivers, label = project.drivers, project.positive_name
    targeting, residuals, time = map(checks.get, ("targeting", "residuals", "time"))
    drawn = charts.of_residuals(residuals) if residuals else []
    return _template().render(
        results=results,
        project=project,
        comparison=comparison,
        stick=comparison.yardstick,
        best=best,
        label=label,
        tiles=_tiles(project),
        drivers=drivers,
        importances=drivers and charts.of_importances(drivers, _MAX_IMPORTANT),
        effects=drivers and drivers["curves"] and charts.of_effects(drivers["curves"]),
        rules=rules and results["models"][rules]["rules"],
        targeting=targeting,
        residuals=residuals,
        charts=charts.of_targeting(targeting, str(label)) if targeting else drawn,
        worst=checks.get("worst"),
        time=time and charts.of_time(time),
        classes=_classes(best),
        mistakes=best.commonest_mistakes(),
        intervals=_intervals(comparison, project.constant),
        holders=[name for name, own in results["models"].items() if own.get("contains_rows")],
        commands=_commands(project),
        map=base64.b64encode(map_png).decode(),
        columns=results["description"]["columns"][:MAX_COLUMNS],
        histograms=results.get("histograms"),
    )


def _tiles(project: Findings) -> list[tuple[str, str, str]]:
    """The main figures, each with a title and a remark."""
    comparison, stick = project.comparison, project.comparison.yardstick
    best, (merit, interval) = comparison.evaluations[project.best], comparison.winner
    ends = stick.spell_interval(interval)
    tiles = [(stick.title, stick.spell(merit), ends and f"95% interval {ends}")]
    constant = comparison.evaluations.get(project.constant)
    if constant:
        figure = stick.spell(comparison.merit(project.constant))
        tiles.append((f"{stick.title} without a model", figure, f"from {project.guess}"))
    if best.auc is not None:
        tiles.append(("AUC", f"{best.auc:.3f}", "0.5 is chance, and 1 perfect"))
    if best.accuracy is not None and stick.title != "Accuracy":
        remark = f"{constant.accuracy:.1%} without a model" if constant else ""
        tiles.append(("Accuracy", f"{best.accuracy:.1%}", remark))
    if best.mae is not None:
        tiles.append(("MAE", amount(best.mae, 4), "the mean size of an error"))
    if best.r2 is not None:
        tiles.append(("R²", f"{best.r2:z.3f}", "the share of the variance explained"))
    return tiles


def _commands(project: Findings) -> list[str]:
    """How to score new rows with the best model, and to get the best SQL."""
    records = project.results["models"]
    if not (file := records[project.best].get("file")) or not project.beats_constant:
        return []
    command = ["fastmine", "predict", file, "new.csv", "--out", "scored.csv"]
    if records[project.best].get("has_reasons"):  # sampled ones would be slow on a large file
        command += ["--reasons", "3"]
    if project.threshold is not None:
        command += [f"--positive={as_argument(project.positive)}"]
        command += ["--threshold", str(project.threshold)]
    if records[project.best].get("has_intervals"):
        command += ["--interval", "0.9"]
    with_sql = [name for name in project.comparison.ranking if name in registry.names(Role.SQL)]
    to_sql = [["fastmine", "rules", records[name]["file"], "--sql"] for name in with_sql[:1]]
    return list(map(shlex.join, [command, *to_sql]))


def _intervals(comparison: Comparison, constant: str) -> list[dict[str, Any] | None]:
    """By rank: a figure and its interval, in per cent of the span of all. Right is better.

    A model that is far behind has none, since it would squeeze the others into a corner.
    """
    ranking = comparison.ranking
    stick = comparison.yardstick
    merits = [(comparison.merit(name), *comparison.interval(name)) for name in ranking]
    places = np.array([list(map(stick.shown, own)) for own in merits]) * (1 - 2 * stick.is_loss)
    known = np.isfinite(places).all(axis=1)
    if constant in ranking and comparison.beats(ranking[0], constant):
        known &= places[:, 0] > places[ranking.index(constant), 0]
    if known.any():  # one wide interval must not squeeze the others either
        shown = np.r_[places[known, 0], places[known][0]]
        places = (100 * (places - shown.min()) / (np.ptp(shown) or 1)).clip(0, 100)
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
    from markupsafe import Markup

    from fastmine.project.report.svg import histogram

    environment = jinja2.Environment(
        autoescape=True, undefined=jinja2.StrictUndefined, trim_blocks=True, lstrip_blocks=True
    )
    environment.filters |= {"number": _number, "in_order": _in_order, "histogram": histogram}
    environment.filters["percent"] = lambda share: f"{format_percent(share)}%"
    style, page = (files(__package__) / name for name in ("page.css", "page.html"))
    return environment.from_string(page.read_text("utf-8"), {"style": Markup(style.read_text())})


def _in_order(text: str) -> str:
    """Beside an Arabic or Hebrew name, a browser would show `<= -1` backwards, as `1- =>`."""
    from markupsafe import Markup, escape

    return Markup(_RIGHT_TO_LEFT.sub(r"<bdi>\g<0></bdi>", str(escape(text))))


def _number(value: Any) -> str:
    if isinstance(value, float):
        return amount(value, 4)
    return "" if value is None else value if isinstance(value, str) else f"{value:,}"
