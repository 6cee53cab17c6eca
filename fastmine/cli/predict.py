"""`fastmine predict`: a file's rows with a saved model's predictions."""

import json
from pathlib import Path
from typing import Annotated

from typer import Argument, BadParameter, Option

from fastmine.cli import options


@options.expand_groups
def predict(
    model: options.Saved,
    data: Annotated[
        Path, Argument(metavar="DATA", help="A table of any size, or a folder of Parquet files.")
    ],
    out: Annotated[
        Path,
        Option(
            metavar="FILE",
            help="A name that ends in .csv, .tsv, .csv.gz or .parquet; for a folder, a folder.",
        ),
    ],
    rejects: Annotated[
        Path | None, Option(metavar="FILE", help="Put unreadable rows in this CSV file, and go on.")
    ] = None,
    force: Annotated[
        bool, Option("--force", help="Score data that is grossly unlike the training data.")
    ] = False,
    overwrite: Annotated[bool, Option("--overwrite", help="Replace earlier output.")] = False,
    as_json: options.Json = False,
    scheduler: options.Scheduler = None,
    *,
    reading: options.FileFormat,
) -> None:
    """Add a model's predictions and probabilities to the rows of a file."""
    from fastmine.data.wording import printable
    from fastmine.project.scoring import predict_file

    if scheduler and not data.expanduser().is_dir():
        raise BadParameter("DATA should be a folder of Parquet files", param_hint="--scheduler")
    with options.cluster(scheduler):
        summary = predict_file(
            model,
            data,
            out,
            rejects=rejects,
            force=force,
            overwrite=overwrite,
            verbose=not as_json,
            **reading,
        )
    if as_json:
        places = {"out": str(out), "rejects": rejects and str(rejects)}
        print(json.dumps(summary._asdict() | places))
        return
    prediction, *probabilities, doubt = summary.columns
    rejected = f", {summary.rejected:,} rejected into {rejects}" if rejects else ""
    print(f"Rows     {summary.rows_in:,} in, {summary.rows_out:,} out{rejected}")
    print(f"Doubtful {summary.doubtful:,}")
    shown = [probabilities[0], "...", probabilities[-1]] if probabilities[3:] else probabilities
    print(f"Added    {printable(', '.join([prediction, *shown, doubt]))}")
    print(f"Wrote    {out}")
