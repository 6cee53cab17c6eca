"""`fastmine map`: coordinates and a picture."""

from enum import StrEnum
from pathlib import Path
from typing import Annotated, Any

from typer import BadParameter, Option

from fastmine import output
from fastmine.cli import options


class Stress(StrEnum):
    SAMMON = "sammon"
    GLOBAL = "global"
    LOCAL = "local"


def map(
    data: options.Data,
    target: Annotated[
        str | None, Option(metavar="COLUMN", help="The column to colour by.  [default: the last]")
    ] = None,
    no_target: Annotated[bool, Option("--no-target", help="Map all columns, uncoloured.")] = False,
    out: Annotated[
        Path | None,
        Option(metavar="PATH", help="A folder, or a name that ends in .csv or .png."),
    ] = None,
    force: options.Force = False,
    stress: Annotated[Stress, Option(help="Which distances matter most.")] = Stress.SAMMON,
    dimensions: Annotated[int, Option(min=1, metavar="N")] = 2,
    as_json: options.Json = False,
    ignore: options.Ignore = None,
    symbolic: options.Symbolic = None,
    keep: options.Keep = None,
    separator: options.Separator = None,
    decimal: options.Decimal = None,
    encoding: options.Encoding = None,
    header: options.Header = None,
    sheet: options.Sheet = None,
) -> None:
    """Draw a map of the rows that keeps their distances, and write its coordinates."""
    from fastmine.cli import findings
    from fastmine.models.mds import MDS
    from fastmine.project.problem import find_column, inputs_of

    if target is not None and no_target:
        raise BadParameter("it contradicts --no-target", param_hint="--target")
    source = Path(data).expanduser()
    stem = Path(source.name.removesuffix(".gz")).stem + "-map"
    base = Path(out or "", stem)
    if out and out.suffix.lower() in (".csv", ".png"):
        base = out.with_suffix("")
    elif out and out.suffix.lower() in (".svg", ".pdf", ".jpg", ".jpeg", ".xlsx", ".parquet"):
        raise BadParameter("maps are written as .csv and .png", param_hint="--out")
    paths = [Path(f"{base}{suffix}") for suffix in (".csv", ".png")]
    output.check_free(paths, source, force)

    frame = options.read(data, separator, decimal, encoding, header, symbolic, ignore, sheet)
    names, y = list(frame.columns), None
    if not no_target:
        y = frame[names[-1] if target is None else find_column(target, names, "target")]
    table = inputs_of(frame, [] if y is None else [y.name], keep or ())
    if not as_json:
        findings.show_target(None if y is None else y.name, "colours the map")
        findings.show_table(table, frame.attrs["layout"])
    model = MDS(dimensions, stress=stress.value, verbose=True).fit(table)
    _write(model, y, *paths)
    if as_json:
        facts = {"rows": len(table), "stress": model.stress_, "outliers": model.outliers_}
        findings.show_json(facts | {"files": paths})
    else:
        findings.show_map(model)
        print(f"Wrote    {paths[0]} and {paths[1]}")


def _write(model: Any, y: Any, table_path: Path, picture_path: Path) -> None:
    import numpy as np
    import pyarrow as pa
    from matplotlib.figure import Figure
    from pyarrow import csv

    from fastmine import plot
    from fastmine.data.columns import as_symbols
    from fastmine.data.tables import as_column
    from fastmine.plot.style import SIZE

    rows = np.arange(len(model.embedding_))
    names = ["row", *model.get_feature_names_out(), "stress", "outlier"]
    columns = [rows, *model.embedding_.T, model.point_stress_, np.isin(rows, model.outliers_)]
    if y is not None:
        codes, levels = as_symbols(as_column(y))
        names.append(output.as_cell(y.name) + "_" * (y.name in names))
        cells = pa.array([output.as_cell(level) for level in levels] or [None])
        columns.append(cells.take(pa.array(codes, mask=codes < 0)))
    figure = Figure(SIZE, dpi=150, layout="constrained")
    plot.map(model, y, ax=figure.subplots())
    with output.whole_or_nothing(table_path) as table, output.whole_or_nothing(picture_path) as png:
        csv.write_csv(pa.table(columns, names), table)
        figure.savefig(png)
