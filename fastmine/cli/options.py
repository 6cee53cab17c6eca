"""Arguments and options that commands share, singly and in groups."""

import re
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from enum import StrEnum
from functools import wraps
from inspect import Parameter, Signature, isfunction, signature
from pathlib import Path
from typing import Annotated, Any

from typer import Argument, BadParameter, Option


class Task(StrEnum):
    CLASSIFICATION = "classification"
    REGRESSION = "regression"


Saved = Annotated[Path, Argument(metavar="MODEL", help="A file from train, or from a project.")]
Data = Annotated[str, Argument(metavar="DATA", help="A CSV, TSV, xlsx, Parquet or ARFF file.")]
TaskChoice = Annotated[Task | None, Option(help="Override the guess from the target's values.")]
Missing = Annotated[
    list[str] | None, Option(metavar="TEXT", help="Stands for a missing value. May be repeated.")
]
Keep = Annotated[
    list[str] | None,
    Option(
        metavar="COLUMN", help="Use as it is, although it looks like an identifier or is the time."
    ),
]
Costs = Annotated[
    list[str] | None,
    Option(metavar="TRUE:PREDICTED=COST", help="Other mistakes cost 1. May be repeated."),
]
Scoring = Annotated[
    str | None, Option(metavar="NAME", help="One of scikit-learn's, such as balanced_accuracy.")
]
Folds = Annotated[int, Option(min=2, metavar="N", help="Folds for the estimate.")]
Seed = Annotated[int, Option(min=0, metavar="N")]
Force = Annotated[bool, Option("--force", help="Overwrite earlier output.")]
Json = Annotated[bool, Option("--json", help="Print JSON, for scripts.")]
Scheduler = Annotated[
    str | None, Option(metavar="ADDRESS", help="Run on the Dask cluster with this scheduler.")
]


@contextmanager
def cluster(address: Scheduler) -> Iterator[Any]:
    """Dask's client, if there is an address. Folds and members then run through it."""
    if address is None:
        yield None
        return
    import joblib

    try:
        from distributed import Client
    except ImportError:
        raise ValueError('--scheduler needs Dask: pip install "fastmine[dask]"') from None
    with Client(address, timeout=10) as client, joblib.parallel_config("dask", client=client):
        yield client


def parse_costs(costs: Costs) -> dict[tuple[str, str], float] | None:
    """Commas separate the entries too."""
    entry = r"\s*(.+?):(.+?)=(\d+\.?\d*|\.\d+)\s*(?:,|$)"
    if bad := [text for text in costs or () if not re.fullmatch(f"(?:{entry})+", text)]:
        raise BadParameter(f"{bad[0]!r} is not like bad:good=5", param_hint="--costs")
    entries = [each for text in costs or () for each in re.findall(entry, text)]
    return {(true, predicted): float(cost) for true, predicted, cost in entries} or None


def expand_groups(command: Callable[..., Any]) -> Callable[..., Any]:
    """Show Typer, which has no groups of options, the options of each group in its place.

    A group is a parameter of the type `Annotated[T, function]`. The function's parameters are the
    options, and the command receives what it returns.
    """
    groups, shown = {}, list[Parameter]()
    for name, parameter in signature(command).parameters.items():
        if isfunction(group := getattr(parameter.annotation, "__metadata__", [None])[0]):
            groups[name] = group
            shown += signature(group).parameters.values()
        else:
            shown.append(parameter)

    @wraps(command)
    def run(**given: Any) -> Any:
        for name, group in groups.items():
            given[name] = group(**{key: given.pop(key) for key in signature(group).parameters})
        return command(**given)

    shown = [each.replace(kind=each.KEYWORD_ONLY) for each in shown]
    run.__signature__ = Signature(shown)  # type: ignore[attr-defined]
    run.__annotations__ = {each.name: each.annotation for each in shown}
    return run


def _roles(
    target: Annotated[
        str | None, Option(metavar="COLUMN", help="The column to predict.  [default: the last]")
    ] = None,
    task: TaskChoice = None,
    group: Annotated[
        str | None, Option(metavar="COLUMN", help="Rows that agree in it stay in one fold.")
    ] = None,
    time: Annotated[
        str | None,
        Option(
            metavar="COLUMN", help="Test only on later rows.  [default: a date that orders them]"
        ),
    ] = None,
    no_time: Annotated[
        bool, Option("--no-time", help="Shuffle the rows, even if a date orders them.")
    ] = False,
    weight: Annotated[
        str | None, Option(metavar="COLUMN", help="Each row's weight or count.")
    ] = None,
    keep: Keep = None,
    missing: Missing = None,
) -> dict[str, Any]:
    """What the columns and their values mean, as keywords for a study's settings."""
    if time is not None and no_time:
        raise BadParameter("it contradicts --no-time", param_hint="--time")
    return {
        "target": target,
        "task": task and task.value,
        "group": group,
        "time": False if no_time else time,
        "weight": weight,
        "keep": keep or (),
        "missing": missing or (),
    }


def _file_format(
    separator: Annotated[str | None, Option(metavar="CHAR", help="Override the guess.")] = None,
    decimal: Annotated[
        str | None, Option(metavar="CHAR", help="Override the guess: . or ,")
    ] = None,
    encoding: Annotated[str | None, Option(metavar="NAME", help="Override the guess.")] = None,
    header: Annotated[
        bool | None, Option("--header/--no-header", help="Override the guess.")
    ] = None,
    sheet: Annotated[str | None, Option(metavar="NAME", help="Of a workbook.")] = None,
) -> dict[str, Any]:
    """How a file is written, as keywords for `read_table` and `predict_file`."""
    separator = "\t" if separator == r"\t" else separator
    return _given(
        separator=separator, decimal=decimal, encoding=encoding, header=header, sheet=sheet
    )


Roles = Annotated[dict[str, Any], _roles]
FileFormat = Annotated[dict[str, Any], _file_format]


@expand_groups
def _reading(
    *,
    ignore: Annotated[
        list[str] | None, Option(metavar="COLUMN", help="Leave out. May be repeated.")
    ] = None,
    symbolic: Annotated[
        list[str] | None, Option(metavar="COLUMN", help="Read as categories. May be repeated.")
    ] = None,
    file_format: FileFormat,
) -> dict[str, Any]:
    """All the keywords for `read_table`."""
    return file_format | _given(symbolic=symbolic, ignore=ignore)


Reading = Annotated[dict[str, Any], _reading]


def _given(**values: Any) -> dict[str, Any]:
    return {name: value for name, value in values.items() if value is not None}


def read_for(schema: Any, data: Data, reading: dict[str, Any]) -> Any:
    """Read a file for a model, whose categorical columns stay text even if they look numeric."""
    from fastmine.data.columns import match
    from fastmine.data.files.reading import read_frame
    from fastmine.data.files.source import Options

    reading = {name: own for name, own in reading.items() if name not in ("symbolic", "ignore")}
    options = Options(**reading, usual_decimal=schema.usual_decimal)
    frame = read_frame(data, options)
    names = [name for j, name in enumerate(schema.input_names) if schema.levels_of(j)]
    kinds = [each.kind for each in frame.dtypes]
    found = match(names, frame.columns)
    symbolic = [frame.columns[j] for j in found if j is not None and kinds[j] in "iufM"]
    return read_frame(data, options, symbolic) if symbolic else frame
