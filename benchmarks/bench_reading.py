"""Speed of reading a file into a pandas DataFrame. Peers are told what fastmine finds out.

fastmine splits text with pyarrow, so its distance from that peer is the cost of finding the layout
and the types.
"""

from collections.abc import Callable
from functools import partial
from typing import NamedTuple

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pyarrow.csv
import pytest
from scipy.io.arff import loadarff

import fastmine as fm
from benchmarks.harness.contender import Contender, grid

N_ROWS = 300_000


def numeric(rng, n_rows=N_ROWS, n_columns=12, decimals=4, missing=0):
    def column():
        mask = rng.random(n_rows) < missing if missing else None
        return pa.array(rng.normal(size=n_rows).round(decimals), mask=mask)

    return {f"x{j}": column() for j in range(n_columns)} | {"class": rng.integers(0, 3, n_rows)}


def mixed(rng, n_rows=N_ROWS, town="town {}"):
    return {
        "id": np.arange(n_rows),
        "age": pa.array(rng.integers(18, 90, n_rows), mask=rng.random(n_rows) < 0.05),
        "income": rng.lognormal(10, 1, n_rows).round(2),
        "score": rng.random(n_rows),
        "colour": levels(rng, ["red", "green", "dark blue"], n_rows),
        "town": levels(rng, [town.format(i) for i in range(5000)], n_rows),
        "class": levels(rng, ["yes", "no"], n_rows),
    }


def dated(rng):
    seconds = np.datetime64("2020-01-01") + rng.integers(10**8, size=N_ROWS).astype("m8[s]")
    return mixed(rng) | {"day": seconds.astype("M8[D]"), "time": seconds}


def coded(rng):
    return mixed(rng) | {"postcode": levels(rng, [f"{7 * i:05}" for i in range(9999)], N_ROWS)}


def categorical(rng):
    return {f"x{j}": levels(rng, ["low", "medium", "high", "n", "y"], N_ROWS) for j in range(20)}


def levels(rng, words, n_rows):
    return pa.array(words).take(rng.integers(len(words), size=n_rows))


class File(NamedTuple):
    columns: Callable
    suffix: str = "csv"
    separator: str = ","
    decimal: str = "."
    encoding: str = "utf8"
    line_end: str = "\n"
    line_breaks: bool = False  # inside cells

    def write(self, path):
        table = pa.table(self.columns(np.random.default_rng(0)))
        if self.suffix == "xlsx":
            table.to_pandas().to_excel(path, index=False)
        elif self.suffix == "parquet":
            table.to_pandas().to_parquet(path)
        elif self.suffix == "arff":
            header = "".join(f"@attribute {name} numeric\n" for name in table.column_names)
            rows = pl.from_arrow(table).write_csv(include_header=False)
            path.write_text(f"@relation table\n{header}@data\n{rows}")
        elif self == File(self.columns):
            pyarrow.csv.write_csv(table, path)
        else:
            text = pl.from_arrow(table).write_csv(
                separator=self.separator,
                decimal_comma=self.decimal == ",",
                line_terminator=self.line_end,
            )
            with pa.output_stream(path) as stream:  # which compresses by the suffix
                stream.write(text.encode(self.encoding))


FILES = {
    "numeric, 500 MB": File(partial(numeric, n_rows=2_630_000, n_columns=20, decimals=6)),
    "mixed, 200 MB": File(partial(mixed, n_rows=3_000_000)),
    "5,000 columns, 37 MB": File(partial(numeric, n_rows=1000, n_columns=4999)),
    "50 rows": File(partial(mixed, n_rows=50)),
    "dates and times": File(dated),
    "codes with zeros": File(coded),
    "UTF-8": File(partial(mixed, town="Łódź {} é")),
    "all categorical": File(categorical),
    "30% missing": File(partial(numeric, missing=0.3)),
    "quoted text": File(partial(mixed, town='town {}, "old"\nsecond line'), line_breaks=True),
    "decimal commas": File(mixed, separator=";", decimal=","),
    "CRLF": File(mixed, line_end="\r\n"),
    "gzip": File(mixed, "csv.gz"),
    "code page 1252": File(partial(mixed, town="Köln Süd {}"), encoding="cp1252"),
    "spaces": File(numeric, separator=" "),
    "ARFF": File(partial(numeric, n_rows=30_000), "arff"),
    "xlsx": File(partial(mixed, n_rows=10_000), "xlsx"),
    "Parquet": File(mixed, "parquet"),
}


def with_pandas(path, file):
    if file.suffix == "xlsx":
        return pd.read_excel(path, engine="calamine")
    if file.suffix == "parquet":
        return pd.read_parquet(path)
    return pd.read_csv(path, sep=file.separator, decimal=file.decimal, encoding=file.encoding)


def with_pyarrow(path, file):
    return pyarrow.csv.read_csv(
        path,
        pyarrow.csv.ReadOptions(encoding=file.encoding),
        pyarrow.csv.ParseOptions(delimiter=file.separator, newlines_in_values=file.line_breaks),
        pyarrow.csv.ConvertOptions(decimal_point=file.decimal),
    ).to_pandas()


def with_polars(path, file):
    return pl.read_csv(
        path, separator=file.separator, decimal_comma=file.decimal == ",", encoding=file.encoding
    ).to_pandas()


def can_read(case, contender):
    peers = {"arff": ["scipy"], "xlsx": ["pandas"], "parquet": ["pandas"]}
    names = peers.get(FILES[case].suffix, ["pandas", "pyarrow", "polars"])
    return not contender.is_peer or contender.name in names


@pytest.fixture(scope="module")
def written(tmp_path_factory):
    """The file of a case. It is read from the page cache, having just been written."""
    paths = {}

    def written(case):
        if case not in paths:
            paths[case] = tmp_path_factory.mktemp("reading") / f"table.{FILES[case].suffix}"
            FILES[case].write(paths[case])
        return paths[case]

    yield written
    for path in paths.values():
        path.unlink()


@pytest.mark.benchmark(max_time=0.3, min_rounds=3)
@grid(
    FILES,
    [
        Contender("fastmine", lambda path, _: fm.read_table(path)),
        Contender("pandas", with_pandas, "pandas"),
        Contender("pyarrow", with_pyarrow, "pyarrow"),
        Contender("polars", with_polars, "polars"),
        Contender("scipy", lambda path, _: pd.DataFrame(loadarff(path)[0]), "scipy"),
    ],
    can_read,
)
def bench_read_table(measure, written, case, contender):
    measure(partial(contender.make, written(case), FILES[case]))
