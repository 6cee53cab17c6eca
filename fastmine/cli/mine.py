"""`fastmine mine`: the main job."""

from pathlib import Path
from typing import Annotated, Any

from typer import Option

from fastmine.cli import options


@options.expand_groups
def mine(
    data: options.Data,
    *,
    roles: options.Roles,
    out: Annotated[
        Path | None, Option(metavar="DIR", help="Keep the models, the results and a report there.")
    ] = None,
    force: options.Force = False,
    costs: options.Costs = None,
    scoring: options.Scoring = None,
    positive: Annotated[
        str | None,
        Option(metavar="LABEL", help="The class to act on. By default the costliest or rarest."),
    ] = None,
    folds: Annotated[
        int | None, Option(min=2, metavar="N", help="By default 10, or fewer for many rows.")
    ] = None,
    seed: options.Seed = 0,
    max_rules: Annotated[
        int | None, Option(min=1, metavar="N", help="Give the tree and crisp FSM at most N rules.")
    ] = None,
    all_rules: Annotated[bool, Option("--all-rules", help="Print all, however many.")] = False,
    scheduler: options.Scheduler = None,
    as_json: options.Json = False,
    reading: options.Reading,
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

    with naming_lines(data, reading), options.cluster(scheduler):
        project = Project.mine(
            data,
            out,
            costs=options.parse_costs(costs),
            reading=reading,
            force=force,
            verbose=True,
            on_step=None if as_json else show,
            positive=positive,
            folds=folds,
            seed=seed,
            scoring=scoring,
            max_rules=max_rules,
            **roles,
        )
    facts.show_json(project.results) if as_json else findings.show_project(project, out)
