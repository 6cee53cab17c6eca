"""Arguments and options that commands share."""

import re
from collections.abc import Iterator
from contextlib import contextmanager
from enum import StrEnum
from pathlib import Path
from typing import Annotated, Any

from typer import Argument, BadParameter, Option


class Task(StrEnum):
    CLASSIFICATION = "classification"
    REGRESSION = "regression"


Saved = Annotated[Path, Argument(metavar="MODEL", help="A file from train, or from a project.")]
Data = Annotated[str, Argument(metavar="DATA", help="A CSV, TSV, xlsx, Parquet or ARFF file.")]
Target = Annotated[
    str | None, Option(metavar="COLUMN", help="The column to predict.  [default: the last]")
]
TaskChoice = Annotated[Task | None, Option(help="Override the guess from the target's values.")]
Group = Annotated[
    str | None, Option(metavar="COLUMN", help="Rows that agree in it stay in one fold.")
]
Time = Annotated[
    str | None,
    Option(metavar="COLUMN", help="Test only on later rows.  [default: a date that orders them]"),
]
NoTime = Annotated[bool, Option("--no-time", help="Shuffle the rows, even if a date orders them.")]
Weight = Annotated[str | None, Option(metavar="COLUMN", help="Each row's weight or count.")]
Missing = Annotated[
    list[str] | None, Option(metavar="TEXT", help="Stands for a missing value. May be repeated.")
]
Ignore = Annotated[list[str] | None, Option(metavar="COLUMN", help="Leave out. May be repeated.")]
Symbolic = Annotated[
    list[str] | None, Option(metavar="COLUMN", help="Read as symbols. May be repeated.")
]
Keep = Annotated[
    list[str] | None,
    Option(
        metavar="COLUMN", help="Use as it is, although it looks like an identifier or is the time."
    ),
]
Separator = Annotated[str | None, Option(metavar="CHAR", help="Override the guess.")]
Decimal = Annotated[str | None, Option(metavar="CHAR", help="Override the guess: . or ,")]
Encoding = Annotated[str | None, Option(metavar="NAME", help="Override the guess.")]
Header = Annotated[bool | None, Option("--header/--no-header", help="Override the guess.")]
Sheet = Annotated[str | None, Option(metavar="NAME", help="Of a workbook.")]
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


def roles(
    target: Target,
    task: TaskChoice,
    group: Group,
    time: Time,
    no_time: NoTime,
    weight: Weight,
    keep: Keep,
    missing: Missing,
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


def reading(
    separator: Separator,
    decimal: Decimal,
    encoding: Encoding,
    header: Header,
    symbolic: Symbolic,
    ignore: Ignore,
    sheet: Sheet = None,
) -> dict[str, Any]:
    """The keywords for `read_table`."""
    separator = "\t" if separator == r"\t" else separator
    names = ("separator", "decimal", "encoding", "header", "symbolic", "ignore", "sheet")
    values = (separator, decimal, encoding, header, symbolic, ignore, sheet)
    return {name: value for name, value in zip(names, values, strict=True) if value is not None}


def read_for(schema: Any, data: Data, choices: dict[str, Any]) -> Any:
    """With a model's symbols as they are written, even where they all look like numbers."""
    from fastmine.data.columns import match
    from fastmine.data.files.reading import read_frame
    from fastmine.data.files.source import Options

    choices = {name: own for name, own in choices.items() if name not in ("symbolic", "ignore")}
    options = Options(**choices, usual_decimal=schema.usual_decimal)
    frame = read_frame(data, options)
    names = [name for j, name in enumerate(schema.input_names) if schema.levels_of(j)]
    kinds = [each.kind for each in frame.dtypes]
    found = match(names, frame.columns)
    symbolic = [frame.columns[j] for j in found if j is not None and kinds[j] in "iufM"]
    return read_frame(data, options, symbolic) if symbolic else frame
