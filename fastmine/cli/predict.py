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
    threshold: Annotated[
        float | None,
        Option(metavar="P", help="Predict the positive class from this probability up."),
    ] = None,
    positive: Annotated[
        str | None,
        Option(
            metavar="LABEL",
            help="The class for --threshold and --reasons.  [default: of two, the costly or "
            "rare one, or else the second]",
        ),
    ] = None,
    interval: Annotated[
        float | None,
        Option(metavar="LEVEL", help="Add a range that holds this share of numbers, such as 0.9."),
    ] = None,
    reasons: Annotated[
        int | None,
        Option(min=1, metavar="N", help="Add the N columns that contribute most to each answer."),
    ] = None,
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
            threshold=threshold,
            positive=positive,
            interval=interval,
            reasons=reasons,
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
    rejected = f", {summary.rejected:,} rejected into {rejects}" if rejects else ""
    print(f"Rows     {summary.rows_in:,} in, {summary.rows_out:,} out{rejected}")
    print(f"Doubtful {summary.doubtful:,}")
    label, names = summary.positive and printable(summary.positive), summary.columns
    if threshold is not None:
        print(f"Positive {label}, in {summary.flagged:,} rows at or above {threshold}")
    if summary.scale:
        whose = f" of {label or 'the predicted class'}" * (summary.scale != "prediction")
        print(f"Reasons  contributions to the {summary.scale}{whose}")
    shown = [*names[:2], "...", *names[-2:]] if names[5:] else names
    print(f"Added    {printable(', '.join(shown))}")
    print(f"Wrote    {out}")
