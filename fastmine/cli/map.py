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


@options.expand_groups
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
    keep: options.Keep = None,
    *,
    reading: options.Reading,
) -> None:
    """Draw a map of the rows that keeps their distances, and write its coordinates."""
    from fastmine.cli import facts
    from fastmine.cli.lines import naming_lines
    from fastmine.data.files.reading import read_table
    from fastmine.data.lookup import find_column
    from fastmine.data.wording import listed
    from fastmine.models.mds import MDS
    from fastmine.project.problem import inputs_of

    if target is not None and no_target:
        raise BadParameter("it contradicts --no-target", param_hint="--target")
    source = Path(data).expanduser()
    paths = _paths(source, out)
    output.check_free(paths, source, force)

    frame = read_table(data, **reading)
    names, y = list(frame.columns), None
    if not no_target:
        y = frame[names[-1] if target is None else find_column(target, names, "target")]
    with naming_lines(data, reading):
        table = inputs_of(
            frame, [] if y is None else [y.name], keep or (), symbolic=reading.get("symbolic", ())
        )
    table = table.without_cycles()
    if not as_json:
        facts.show_target(None if y is None else y.name, "colours the map")
        facts.show_table(table)
        facts.show_layout(frame.attrs["layout"])
    model = MDS(dimensions, stress=stress.value, verbose=True).fit(table)
    _write(model, y, *paths)
    if as_json:
        found = {"rows": len(table), "stress": model.stress_, "outliers": model.outliers_}
        facts.show_json(found | {"files": paths})
        return
    outliers = model.outliers_.tolist()
    print(f"Stress   {model.stress_:.4g} ({stress}{', estimated' * model.stress_is_estimate_})")
    print(f"Outliers {f'row index {listed(outliers, 10)}' if outliers else 'none'}")
    print(f"Wrote    {paths[0]} and {paths[1]}")


def _paths(source: Path, out: Path | None) -> list[Path]:
    """Of the table and the picture."""
    base = Path(out or "", Path(source.name.removesuffix(".gz")).stem + "-map")
    if out and out.suffix.lower() in (".csv", ".png"):
        base = out.with_suffix("")
    elif out and out.suffix.lower() in (".svg", ".pdf", ".jpg", ".jpeg", ".xlsx", ".parquet"):
        raise BadParameter("maps are written as .csv and .png", param_hint="--out")
    return [Path(f"{base}{suffix}") for suffix in (".csv", ".png")]


def _write(model: Any, y: Any, table_path: Path, picture_path: Path) -> None:
    import numpy as np
    import pyarrow as pa
    from pyarrow import csv

    from fastmine.data.columns import as_factor
    from fastmine.data.tables import as_column
    from fastmine.plot.png import map_png

    rows = np.arange(len(model.embedding_))
    names = ["row", *model.get_feature_names_out(), "stress", "outlier"]
    columns = [rows, *model.embedding_.T, model.point_stress_, np.isin(rows, model.outliers_)]
    if y is not None:
        codes, levels = as_factor(as_column(y))
        names.append(output.as_cell(y.name) + "_" * (y.name in names))
        cells = pa.array([output.as_cell(level) for level in levels] or [None])
        columns.append(cells.take(pa.array(codes, mask=codes < 0)))
    with output.whole_or_nothing(table_path) as table, output.whole_or_nothing(picture_path) as png:
        csv.write_csv(pa.table(columns, names), table)
        png.write_bytes(map_png(model, y))
