"""Arguments and options that commands share."""

from collections.abc import Iterator
from contextlib import contextmanager
from enum import StrEnum
from typing import Annotated, Any

from typer import Argument, Option


class Task(StrEnum):
    CLASSIFICATION = "classification"
    REGRESSION = "regression"


Data = Annotated[str, Argument(metavar="DATA", help="A CSV or TSV file, possibly gzipped.")]
Target = Annotated[
    str | None, Option(metavar="COLUMN", help="The column to predict.  [default: the last]")
]
TaskChoice = Annotated[Task | None, Option(help="Override the guess from the target's values.")]
Group = Annotated[
    str | None, Option(metavar="COLUMN", help="Rows that agree in it stay in one fold.")
]
Ignore = Annotated[list[str] | None, Option(metavar="COLUMN", help="Leave out. May be repeated.")]
Symbolic = Annotated[
    list[str] | None, Option(metavar="COLUMN", help="Read as symbols. May be repeated.")
]
Keep = Annotated[
    list[str] | None, Option(metavar="COLUMN", help="Use although it looks like a row counter.")
]
Separator = Annotated[str | None, Option(metavar="CHAR", help="Override the guess.")]
Decimal = Annotated[str | None, Option(metavar="CHAR", help="Override the guess: . or ,")]
Encoding = Annotated[str | None, Option(metavar="NAME", help="Override the guess.")]
Header = Annotated[bool | None, Option("--header/--no-header", help="Override the guess.")]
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


def read(
    data: Data,
    separator: Separator,
    decimal: Decimal,
    encoding: Encoding,
    header: Header,
    symbolic: Symbolic,
    ignore: Ignore,
) -> Any:
    from fastmine.data.reading import read_table

    return read_table(
        data,
        separator="\t" if separator == r"\t" else separator,
        decimal=decimal,
        encoding=encoding,
        header=header,
        symbolic=symbolic or (),
        ignore=ignore or (),
    )
