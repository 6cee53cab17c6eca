"""The main job, from the command line, and how quickly that starts."""

import os
import subprocess
import sys
import time
from statistics import geometric_mean, median

import numpy as np
import pandas as pd
import pytest
from sklearn.ensemble import RandomForestClassifier
from sklearn.model_selection import GridSearchCV, cross_val_score
from sklearn.neighbors import KNeighborsClassifier
from sklearn.neural_network import MLPClassifier
from sklearn.tree import DecisionTreeClassifier

import fastmine as fm
from benchmarks import accuracy, cases, datasets
from benchmarks.harness import tables
from benchmarks.harness.contender import Contender, grid
from benchmarks.harness.timing import wait_until_idle

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning")
OURS = [Contender("fastmine")]
as_rows = pytest.mark.table(layout=lambda results: [[each.value for each in results]])


def run(*arguments):
    """The seconds and the peak bytes of a Python process."""
    start = time.perf_counter()
    quiet = {"stdout": subprocess.DEVNULL, "stderr": subprocess.DEVNULL}
    with subprocess.Popen([sys.executable, *map(str, arguments)], **quiet) as process:
        _, status, usage = os.wait4(process.pid, 0)
    assert not status
    return time.perf_counter() - start, usage.ru_maxrss * 1024


@as_rows
@grid(["--help", "mine on Wine"], OURS)
def bench_project_start(record, case, contender, tmp_path):
    command, modules = ["--help"], "sklearn"
    if case != "--help":
        command = ["mine", datasets.DIRECTORY / "wine.csv", "--out", tmp_path, "--force"]
        modules = "sklearn.ensemble, pandas, matplotlib.pyplot"
    both = [("-m", "fastmine", *command), ("-c", f"import {modules}")]
    ours, theirs = (median(run(*each)[0] for _ in range(5)) for each in both)
    times = {
        "time": tables.duration(ours),
        "import of": modules,
        "its time": tables.duration(theirs),
    }
    record({"command": case} | times | {"share": tables.ratio(ours, theirs)})


def peers():
    """cart_pruned, knn_tuned, mlp and forest, as in data/README.md."""
    alphas = {"ccp_alpha": np.linspace(0, 0.05, 9)}
    neighbours = {"n_neighbors": [1, 3, 5, 7, 11, 15, 21], "p": [1, 2]}
    return [
        GridSearchCV(DecisionTreeClassifier(random_state=0), alphas, cv=5),
        GridSearchCV(KNeighborsClassifier(), neighbours, cv=3),
        MLPClassifier(random_state=0),
        RandomForestClassifier(random_state=0),
    ]


def study_layout(results):
    times = {name: value for name, _, value in results}
    times["geometric mean"] = [geometric_mean(each) for each in zip(*times.values(), strict=True)]
    return [
        [
            {"set": name, "fastmine": tables.duration(ours), "four peers": tables.duration(theirs)}
            | {"speed": tables.ratio(theirs, ours)}
            for name, (ours, theirs) in times.items()
        ]
    ]


@pytest.mark.table(layout=study_layout)
@grid(datasets.NAMES, [Contender("both", distribution="scikit-learn")])
def bench_project_study(record, case, contender, tmp_path):
    X, y = datasets.load(case)
    folds, times = datasets.folds(y), []
    for work in (
        lambda: fm.Project.mine(X.assign(y=y), tmp_path, force=True),
        lambda: [
            cross_val_score(accuracy.prepared(model), X, y, cv=folds, n_jobs=-1)
            for model in peers()
        ],
    ):
        if case == datasets.NAMES[0]:  # imports and worker processes are not timed
            work()
        wait_until_idle()
        start = time.perf_counter()
        work()
        times.append(time.perf_counter() - start)
    times[1] *= 10 / len(folds)
    record(times)


@as_rows
@grid(cases.GROWING[-1:], OURS)
def bench_project_large(record, case, contender, tmp_path):
    X, y, *_ = case.make()
    pd.DataFrame(X).add_prefix("x").assign(y=y).to_parquet(tmp_path / "data.parquet")
    seconds, peak = run("-m", "fastmine", "mine", tmp_path / "data.parquet", "--out", tmp_path)
    project = fm.Project(tmp_path)
    best = f"{project.best}, {project.comparison.evaluations[project.best].score:.2%}"
    record(
        {
            "case": str(case),
            "time": tables.duration(seconds),
            "peak": f"{peak / 1e6:,.0f} MB",
            "best": best,
        }
    )
