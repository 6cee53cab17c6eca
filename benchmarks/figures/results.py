"""The raw figures: one JSON file for each job, with a row for each thing that it measured."""

import json
from pathlib import Path
from typing import NamedTuple

import pandas as pd

from benchmarks import datasets

DIRECTORY = Path(__file__).parents[1] / "results"


class Run(NamedTuple):
    """One run of one job. The keys of its rows are those of `fields.FIELDS`."""

    date: str
    machine: str
    versions: dict[str, str]
    rows: list[dict]
    caveat: str | None = None  # Printed with the figures, until a new run replaces them.


def jobs():
    return sorted(path.stem for path in DIRECTORY.glob("*.json"))


def load(job):
    return Run(**json.loads((DIRECTORY / f"{job}.json").read_text(encoding="utf-8")))


def save(job, run):
    """Write a row to a line, so that a diff shows which figures changed."""
    header = {key: value for key, value in run._asdict().items() if key != "rows" and value}
    lines = [f' "{key}": {json.dumps(value)},' for key, value in header.items()]
    rows = ",\n".join(f"  {json.dumps(_rounded(row), allow_nan=False)}" for row in run.rows)
    text = "\n".join(["{", *lines, ' "rows": [', rows, " ]", "}", ""])
    (DIRECTORY / f"{job}.json").write_text(text, encoding="utf-8")


def _rounded(row):
    return {
        key: float(f"{value:.6g}") if isinstance(value, float) else value
        for key, value in row.items()
        if value is not None
    }


def stored_peers(*names):
    """The results of some peers in peers.tsv, in the form of a job's rows."""
    table = pd.read_csv(datasets.PEERS_FILE, sep="\t")
    return [
        {"case": row.data, "contender": name, "peer": True, "accuracy": row.accuracy}
        | ({} if pd.isna(row.rules) else {"size": row.rules})
        for name in names
        for row in table[table["peer"] == name].itertuples()
    ]


def group(rows, key):
    """{value of the key: the rows that have it}, in the order of the rows."""
    groups = {}
    for row in rows:
        groups.setdefault(row[key], []).append(row)
    return groups
