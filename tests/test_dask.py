"""Against a real scheduler and two worker processes, all on loopback."""

import json
import os
import signal
import warnings
from contextlib import suppress
from pathlib import Path

import joblib
import numpy as np
import pytest
from distributed import Client, LocalCluster
from numpy.testing import assert_array_equal
from sklearn.naive_bayes import GaussianNB

import fastmine as fm
from fastmine.cli import main
from fastmine.parallel import Workers

pytestmark = pytest.mark.filterwarnings("ignore::DeprecationWarning", "ignore::ResourceWarning")


@pytest.fixture(scope="module")
def client():
    own = {
        "host": "127.0.0.1",
        "dashboard_address": None,
        "scheduler_kwargs": {"dashboard_address": "127.0.0.1:0"},
    }
    with (
        LocalCluster(n_workers=2, threads_per_worker=1, **own) as cluster,
        Client(cluster) as client,
    ):
        yield client


def test_results_are_the_local_ones(client, dataset):
    X, y = dataset("hepatitis")

    def study():
        committee = fm.Committee(
            [("a", fm.BootstrapCommittee(fm.SSVTreeClassifier(), 4)), ("b", GaussianNB())]
        )
        compared = fm.compare({"mix": fm.Committee(), "nested": committee}, X, y, cv=3)
        tuned = fm.tune(fm.SSVTreeClassifier(), {"max_depth": [1, 4]}, X, y, cv=3)
        probabilities = [
            each.probabilities for each in (*compared.evaluations.values(), tuned.evaluation)
        ]
        return [*probabilities, committee.fit(X, y).predict_proba(X)]

    with joblib.parallel_config(backend="dask"):
        remote = study()
    assert_array_equal(remote, study())


def test_each_worker_gets_the_job_once_and_its_warnings_come_back(client):
    class Job:
        def __call__(self, task):
            warnings.warn("from afar", fm.DataWarning, stacklevel=1)
            return os.getpid(), vars(self).setdefault("copy", os.urandom(8))

    with (
        joblib.parallel_config(backend="dask"),
        Workers(Job(), -1, None, False) as workers,
        pytest.warns(fm.DataWarning, match="from afar"),
    ):
        copies = {each for _ in range(3) for each in workers.run(range(20), "")}
    assert len(copies) == len({pid for pid, _ in copies})
    assert os.getpid() not in dict(copies)


def test_the_command_line_uses_the_cluster(client, capsys):
    command = [
        "mine",
        str(Path(__file__).parents[1] / "examples" / "wine.csv"),
        "--folds=3",
        "--json",
    ]
    before = client.cluster.scheduler.n_tasks
    assert main([*command, "--scheduler", client.scheduler.address]) == 0
    assert client.cluster.scheduler.n_tasks > before + 3
    remote = json.loads(capsys.readouterr().out)["models"]
    assert main(command) == 0
    for name, local in json.loads(capsys.readouterr().out)["models"].items():
        assert remote[name]["evaluation"]["log_loss"] == local["evaluation"]["log_loss"]


def test_a_worker_may_be_killed_midway(client, wine, tmp_path):
    def kills_once(model, X, y):
        with suppress(FileExistsError):
            (tmp_path / "killed").touch(exist_ok=False)
            os.kill(os.getpid(), signal.SIGKILL)
        return np.mean(model.predict(X) == y)

    with joblib.parallel_config(backend="dask"):
        remote = fm.evaluate(fm.SSVTreeClassifier(), *wine, scoring=kills_once)
    assert (tmp_path / "killed").exists()
    assert_array_equal(remote.fold_scores, fm.evaluate(fm.SSVTreeClassifier(), *wine).fold_scores)
