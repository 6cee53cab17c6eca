"""Scoring a file from the command line, start-up included. Each side is a process of its own."""

import pickle
import subprocess
import sys

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
from pyarrow import csv
from sklearn.datasets import make_classification
from sklearn.tree import DecisionTreeClassifier

import fastmine as fm
from benchmarks.harness import timing
from benchmarks.harness.contender import Contender, grid
from fastmine.store import save

N_TRAINING, N_DISTINCT = 100_000, 250_000

OURS = """
from fastmine.cli import main
assert main("predict {} rows.csv --out out.csv --overwrite".split()) == 0
"""
THEIRS = """
import pickle
import pandas as pd
with open("tree.pickle", "rb") as file:
    tree = pickle.load(file)
rows = pd.read_csv("rows.csv")
X = rows[tree.feature_names_in_]
rows["prediction"] = tree.predict(X)
rows[[f"probability_{label}" for label in tree.classes_]] = tree.predict_proba(X)
rows.to_csv("out.csv", index=False)
"""
# A process measures itself, since the peak that its parent is told includes the parent's own.
EPILOGUE = """
import time
from benchmarks.harness import memory
print(memory.peak(), time.process_time())
"""


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    folder = tmp_path_factory.mktemp("predict")
    yield folder
    for path in folder.iterdir():
        path.unlink()


def prepare(folder, n_rows):
    """Two trees of one size, and a file of 20 numbers to four decimals. Returns its labels."""
    X, y = make_classification(N_TRAINING + N_DISTINCT, 20, n_informative=12, random_state=0)
    X = pd.DataFrame(X.round(4)).add_prefix("x")
    training = X[:N_TRAINING], y[:N_TRAINING]
    if not (folder / "tree.pickle").exists():
        save(tree := fm.SSVTreeClassifier().fit(*training), folder / "tree.fastmine")
        peer = DecisionTreeClassifier(max_leaf_nodes=tree.n_leaves_, random_state=0)
        (folder / "tree.pickle").write_bytes(pickle.dumps(peer.fit(*training)))
    block = pa.Table.from_pandas(X[N_TRAINING:], preserve_index=False)
    rows = pa.concat_tables([block] * (n_rows // N_DISTINCT + 1))[:n_rows]
    csv.write_csv(rows, folder / "rows.csv")
    return np.resize(y[N_TRAINING:], n_rows)


def run(benchmark, pytestconfig, folder, program):
    """The times and the peak memory of a process that runs the program."""
    paths = f"import sys; sys.path.append({str(pytestconfig.rootpath.parent)!r})"
    command = [sys.executable, "-c", paths + program + EPILOGUE]
    timing.wait_until_idle()
    printed = benchmark.pedantic(subprocess.check_output, [command], {"cwd": folder}, rounds=1)
    peak, cpu = printed.split()[-2:]
    seconds = benchmark.stats["median"]
    return {"seconds": seconds, "cpu_seconds": float(cpu), "peak_bytes": int(peak)}


@grid(
    ["1,000 x 20", "50,000 x 20", "500,000 x 20", "5,000,000 x 20"],
    [
        Contender("fastmine", lambda: OURS.format("tree.fastmine")),
        Contender("pandas and scikit-learn", lambda: THEIRS, "pandas"),
    ],
)
def bench_predict_file(benchmark, record, folder, pytestconfig, case, contender):
    y = prepare(folder, int(case.split()[0].replace(",", "")))
    figures = run(benchmark, pytestconfig, folder, contender.make())
    only = csv.ConvertOptions(include_columns=["prediction"])
    found = csv.read_csv(folder / "out.csv", convert_options=only)[0].to_numpy()
    record(**figures, accuracy=100 * np.mean(found == y))


@pytest.mark.parametrize(
    "case",
    [
        "boosted classes",
        "boosted classes --threshold 0.2",
        "boosted classes --reasons 3",
        "additive classes --reasons 3",
        "boosted numbers",
        "boosted numbers --interval 0.9",
    ],
)
def bench_predict_options(benchmark, record, folder, pytestconfig, case):
    name, target, *options = case.split()
    y = prepare(folder, 500_000)[:10_000]
    X = pd.read_csv(folder / "rows.csv", nrows=len(y))
    if target == "numbers":
        y = X.x0 * X.x1 + X.x2 + y * X.x3
    kind = fm.AdditiveClassifier if name == "additive" else fm.BoostedTreesClassifier
    model = (fm.BoostedTreesRegressor if target == "numbers" else kind)().fit(X, y)
    save(model, folder / "model.fastmine")
    program = OURS.format(" ".join(["model.fastmine", *options]))
    record(**run(benchmark, pytestconfig, folder, program))
