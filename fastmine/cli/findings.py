"""The sections that commands print about a problem and its models."""

from pathlib import Path
from typing import Any

from fastmine.cli import facts
from fastmine.data.wording import count, listed
from fastmine.models import registry
from fastmine.models.registry import Role
from fastmine.project.folder import REPORT
from fastmine.project.problem import Problem, use_of_weights
from fastmine.rules.tokens import format_value

_MAX_CLASSES_SHOWN = 30


def show_problem(problem: Problem, layout: dict[str, Any]) -> None:
    facts.show_target(problem.target, problem.task)
    if sizes := problem.y.class_sizes.items():
        classes = [f"{format_value(label)} ({count(n, 'row')})" for label, n in sizes]
        print(f"Classes  {listed(classes, _MAX_CLASSES_SHOWN, str)}")
    facts.show_table(problem.columns)
    if problem.time is not None:
        print(
            f"Time     {format_value(problem.time)}: tests are on later rows than those learnt from"
        )
    if problem.weight is not None:
        print(f"Weights  {use_of_weights(problem.data, problem.weight)}")
    facts.show_layout(layout)


def show_rules(project: Any, name: str, all_rules: bool) -> None:
    """As soon as a model of crisp rules is done."""
    if name in registry.names(Role.RULES) and hasattr(model := project.model(name), "rules_"):
        comparison, stick = project.comparison, project.comparison.yardstick
        figure, ends = stick.spell(comparison.merit(name)), comparison.interval(name)
        score = f"{stick.noun} {figure}  (95% interval {stick.spell_interval(ends)})"
        kind = {"ssv": "SSV tree", "rules": "Crisp FSM"}.get(name, "Rules")
        title = f"{kind} ({name}): {count(len(model.rules_), 'rule')}"
        if comparison.by == "log_loss":
            score += f", accuracy {comparison.evaluations[name].summary()[0][1]}"
        show_section(title, f"{model.summary(all_rules=all_rules)}\n\nOn new rows: {score}")


def show_project(project: Any, out: Path | None) -> None:
    notes = filter(None, [project.results["plan"]["note"]])
    show_section("All models on new rows", "\n".join([str(project), *notes]))
    best = project.comparison.evaluations[project.best]
    show_section(f"{project.best} on new rows", str(best))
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
