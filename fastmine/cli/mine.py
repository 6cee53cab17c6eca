"""`fastmine mine`: the main job."""

from pathlib import Path
from typing import Annotated, Any

from typer import Option

from fastmine.cli import options


def mine(
    data: options.Data,
    target: options.Target = None,
    out: Annotated[
        Path | None, Option(metavar="DIR", help="Keep the models, the results and a report there.")
    ] = None,
    force: options.Force = False,
    task: options.TaskChoice = None,
    group: options.Group = None,
    time: options.Time = None,
    no_time: options.NoTime = False,
    weight: options.Weight = None,
    costs: options.Costs = None,
    scoring: options.Scoring = None,
    folds: options.Folds = 10,
    seed: options.Seed = 0,
    max_rules: Annotated[
        int | None, Option(min=1, metavar="N", help="Simplify the tree to a list of at most N.")
    ] = None,
    all_rules: Annotated[bool, Option("--all-rules", help="Print all, however many.")] = False,
    scheduler: options.Scheduler = None,
    as_json: options.Json = False,
    ignore: options.Ignore = None,
    symbolic: options.Symbolic = None,
    keep: options.Keep = None,
    missing: options.Missing = None,
    separator: options.Separator = None,
    decimal: options.Decimal = None,
    encoding: options.Encoding = None,
    header: options.Header = None,
    sheet: options.Sheet = None,
) -> None:
    """Find rules and models that predict a column, and estimate how well they do on new rows."""
    from fastmine.cli import facts, findings
    from fastmine.cli.lines import naming_lines
    from fastmine.project.project import Project

    def show(project: Any, name: str | None) -> None:
        if name is None:
            findings.show_problem(project.problem, project.results["data"]["layout"])
        else:
            findings.show_rules(project, name, all_rules)

    choices = options.reading(separator, decimal, encoding, header, symbolic, ignore, sheet)
    roles = options.roles(target, task, group, time, no_time, weight, keep, missing)
    with naming_lines(data, choices), options.cluster(scheduler):
        project = Project.mine(
            data,
            out,
            costs=options.parse_costs(costs),
            reading=choices,
            force=force,
            verbose=True,
            on_step=None if as_json else show,
            folds=folds,
            seed=seed,
            scoring=scoring,
            max_rules=max_rules,
            **roles,
        )
    facts.show_json(project.results) if as_json else findings.show_project(project, out)
