"""The main job, from the command line, and how quickly that starts."""

import os
import subprocess
import sys
import time
from functools import partial
from statistics import median

import pandas as pd
import pytest
from sklearn.model_selection import cross_val_score

import fastmine as fm
from benchmarks import accuracy, cases, datasets, field, peers
from benchmarks.bench_boosting import catboost, timed
from benchmarks.harness.contender import Contender, grid
from benchmarks.harness.timing import wait_until_idle

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning")
OURS = [Contender("fastmine")]
STUDY_PEERS = ["cart_pruned", "knn_tuned", "mlp", "forest"]


def run(*arguments):
    """The seconds and the peak bytes of a Python process."""
    start = time.perf_counter()
    quiet = {"stdout": subprocess.DEVNULL, "stderr": subprocess.DEVNULL}
    with subprocess.Popen([sys.executable, *map(str, arguments)], **quiet) as process:
        _, status, usage = os.wait4(process.pid, 0)
    assert not status
    return time.perf_counter() - start, usage.ru_maxrss * 1024


@grid(["--help", "mine on Wine"], OURS)
def bench_project_start(record, case, contender, tmp_path):
    command, modules = ["--help"], "sklearn"
    if case != "--help":
        command = ["mine", datasets.DIRECTORY / "wine.csv", "--out", tmp_path, "--force"]
        modules = "sklearn.ensemble, pandas, matplotlib.pyplot"
    both = [("-m", "fastmine", *command), ("-c", f"import {modules}")]
    ours, theirs = (median(run(*each)[0] for _ in range(5)) for each in both)
    record(seconds=ours)
    record(contender=f"import {modules}", peer=True, seconds=theirs)


@grid(datasets.NAMES, [Contender("both", distribution="scikit-learn")])
def bench_project_study(record, case, contender, tmp_path):
    X, y = datasets.load(case)
    folds, times = datasets.folds(y), []
    for work in (
        lambda: fm.Project.mine(X.assign(y=y), tmp_path, force=True),
        lambda: [
            cross_val_score(
                accuracy.prepared(peers.SCIKIT_LEARN[name]()), X, y, cv=folds, n_jobs=-1
            )
            for name in STUDY_PEERS
        ],
    ):
        if case == datasets.NAMES[0]:  # imports and worker processes are not timed
            work()
        wait_until_idle()
        start = time.perf_counter()
        work()
        times.append(time.perf_counter() - start)
    record(contender="fastmine", peer=False, seconds=times[0])
    record(contender="four peers", seconds=times[1] * 10 / len(folds))


@pytest.mark.filterwarnings("ignore")
@grid(field.TABLES, [Contender("fastmine"), Contender("CatBoost", catboost, "catboost")])
def bench_project_field(record, case, contender, tmp_path):
    """A whole study with its report, beside one fit to all rows. Imports are not timed."""
    X, y = field.load(case)
    if contender.is_peer:
        levels = X.select_dtypes("category").columns.tolist()
        work = partial(contender.make(case.is_numeric).fit, X, y, cat_features=levels)
    else:
        fm.Project.mine(datasets.DIRECTORY / "iris.csv", tmp_path / "first", folds=2)
        task = "regression" if case.is_numeric else "classification"
        work = partial(fm.Project.mine, X.assign(target=y), tmp_path / "study", task=task)
    found, seconds = timed(work)
    record(seconds=seconds, **({} if contender.is_peer else {"best_model": found.best}))


@grid(cases.GROWING[-1:], OURS)
def bench_project_large(record, case, contender, tmp_path):
    X, y, *_ = case.make()
    pd.DataFrame(X).add_prefix("x").assign(y=y).to_parquet(tmp_path / "data.parquet")
    seconds, peak = run("-m", "fastmine", "mine", tmp_path / "data.parquet", "--out", tmp_path)
    project = fm.Project(tmp_path)
    score = project.comparison.evaluations[project.best].score
    record(seconds=seconds, peak_bytes=peak, best_model=project.best, accuracy=100 * score)
