"""`fastmine describe`: what a file holds."""

from typing import Annotated, Any

from typer import BadParameter, Option

from fastmine.cli import options


@options.expand_groups
def describe(
    data: options.Data,
    target: Annotated[
        str | None, Option(metavar="COLUMN", help="The column of classes.  [default: the last]")
    ] = None,
    no_target: Annotated[bool, Option("--no-target", help="Treat all columns alike.")] = False,
    task: options.TaskChoice = None,
    by_class: Annotated[bool, Option("--by-class", help="Add a table for each class.")] = False,
    as_json: options.Json = False,
    missing: options.Missing = None,
    *,
    reading: options.Reading,
) -> None:
    """Print the rows, the classes, and each column's type, statistics and missing values."""
    from fastmine.cli import facts
    from fastmine.cli.lines import naming_lines
    from fastmine.data import description
    from fastmine.data.columns import match
    from fastmine.data.files.reading import read_table
    from fastmine.data.lookup import find_column

    for name, given in (("--target", target is not None), ("--by-class", by_class)):
        if given and no_target:
            raise BadParameter("it contradicts --no-target", param_hint=name)
    frame = read_table(data, **reading)
    names, layout = list(frame.columns), frame.attrs["layout"]
    if target is not None:
        target = find_column(target, names, "target")
    elif not no_target and len(names) > 1 and (task or _may_be_target(frame[names[-1]])):
        target = names[-1]
    if names == [target]:
        raise BadParameter("it is the only column: use --no-target", param_hint="--target")
    y = None if target is None else frame.pop(target)
    declared = [
        frame.columns[j] for j in match(reading.get("symbolic", ()), frame.columns) if j is not None
    ]
    with naming_lines(data, reading):
        found = description.describe(
            frame,
            y,
            task=task and task.value,
            categorical_features=declared,
            as_typed=True,
            missing=missing or (),
        )
    if as_json:
        facts.show_json({"target_column": target, "layout": layout, **found.to_dict(by_class)})
        return
    text = found.text(by_class)
    facts.show_target(target, "regression" if found.classes is None else "classification")
    facts.show_layout(layout)
    print(text)


def _may_be_target(column: Any) -> bool:
    """A last column of dates, or of text that mostly differs, is described like the others."""
    kind = column.dtype.kind
    return kind in "biuf" or (kind != "M" and column.nunique() <= max(len(column) / 2, 20))
