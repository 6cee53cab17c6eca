"""`fastmine mine`: the main job."""

from typing import Annotated

from typer import Option

from fastmine.cli import options


def mine(
    data: options.Data,
    target: options.Target = None,
    task: options.TaskChoice = None,
    group: options.Group = None,
    folds: Annotated[int, Option(min=2, metavar="N", help="Folds for the estimate.")] = 10,
    max_rules: Annotated[
        int | None, Option(min=1, metavar="N", help="Simplify to an ordered list of at most N.")
    ] = None,
    all_rules: Annotated[bool, Option("--all-rules", help="Print all, however many.")] = False,
    scheduler: options.Scheduler = None,
    ignore: options.Ignore = None,
    symbolic: options.Symbolic = None,
    keep: options.Keep = None,
    separator: options.Separator = None,
    decimal: options.Decimal = None,
    encoding: options.Encoding = None,
    header: options.Header = None,
) -> None:
    """Find rules and models that predict a column, and estimate how well they do on new rows."""
    from fastmine.cli import findings
    from fastmine.project.problem import pose

    frame = options.read(data, separator, decimal, encoding, header, symbolic, ignore)
    layout = frame.attrs["layout"]
    problem = pose(frame, target, task, group, keep or ())
    del frame
    findings.show_problem(problem, layout)
    with options.cluster(scheduler):
        if problem.task == "classification":
            findings.show_rules(problem, folds, max_rules, all_rules)
            findings.show_fsm(problem, folds, all_rules)
        findings.show_neighbours(problem, folds)
        findings.show_network(problem, folds)
