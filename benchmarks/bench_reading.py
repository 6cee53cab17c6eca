"""Speed of reading clean CSV files."""

from functools import partial

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.csv
import pytest

import fastmine as fm
from benchmarks.harness.contender import Contender, grid


def numeric(rng, n_rows, n_columns, decimals):
    columns = {f"x{j}": rng.normal(size=n_rows).round(decimals) for j in range(n_columns)}
    return columns | {"class": rng.integers(0, 3, n_rows)}


def mixed(rng, n_rows):
    return {
        "id": np.arange(n_rows),
        "age": pa.array(rng.integers(18, 90, n_rows), mask=rng.random(n_rows) < 0.05),
        "income": rng.lognormal(10, 1, n_rows).round(2),
        "score": rng.random(n_rows),
        "colour": rng.choice(["red", "green", "dark blue"], n_rows),
        "town": rng.choice([f"town {i}" for i in range(5000)], n_rows),
        "class": rng.choice(["yes", "no"], n_rows),
    }


FILES = {
    "numeric, 500 MB": partial(numeric, n_rows=2_630_000, n_columns=20, decimals=6),
    "mixed, 200 MB": partial(mixed, n_rows=3_000_000),
    "5,000 columns, 37 MB": partial(numeric, n_rows=1000, n_columns=4999, decimals=4),
}


@pytest.fixture(scope="module")
def written(tmp_path_factory):
    """The file of a case. It is read from the page cache, having just been written."""
    paths = {}

    def written(case):
        if case not in paths:
            paths[case] = tmp_path_factory.mktemp("reading") / "table.csv"
            pyarrow.csv.write_csv(pa.table(FILES[case](np.random.default_rng(0))), paths[case])
        return paths[case]

    yield written
    for path in paths.values():
        path.unlink()


@grid(
    FILES,
    [
        Contender("fastmine", lambda path: fm.read_table(path)),
        Contender("pandas", pd.read_csv, "pandas"),
        Contender("pyarrow", lambda path: pyarrow.csv.read_csv(path).to_pandas(), "pyarrow"),
    ],
)
def bench_read_table(measure, written, case, contender):
    measure(partial(contender.make, written(case)))
