import os
import subprocess
import sys
import threading
import time
from math import inf

import joblib
import pandas as pd
import pytest
from threadpoolctl import threadpool_limits

import fastmine as fm
from fastmine import limits
from fastmine._core import threads
from fastmine._core.common import cgroups, cpu
from fastmine.cli import main
from fastmine.parallel import Workers

V2 = "30 24 0:26 {root} {top} rw shared:4 - cgroup2 cgroup2 rw,nsdelegate"
V1 = "31 24 0:27 {root} {top} rw - cgroup cgroup rw,cpu,cpuacct,memory"


@pytest.fixture
def control_groups(tmp_path, monkeypatch):
    def make(mount, membership, files, root="/"):
        monkeypatch.setattr(cgroups, "_PROC", tmp_path)
        mounts = "22 1 8:1 / / rw - ext4 /dev/sda1 rw\n" + mount.format(root=root, top=tmp_path)
        for name, text in (files | {"cgroup": membership, "mountinfo": mounts}).items():
            (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
            (tmp_path / name).write_text(f"{text}\n")

    return make


def test_the_tightest_group_above_the_process_binds_it(control_groups):
    files = {"jobs/memory.max": 9000, "jobs/7/memory.max": 4000, "jobs/7/step/memory.max": "max"}
    files |= {"jobs/cpu.max": "250000 100000", "jobs/7/cpu.max": "max 100000"}
    control_groups(V2, "0::/jobs/7/step", files | {"jobs/8/memory.max": 1})
    assert (cgroups.memory_limit(), cgroups.core_limit()) == (4000, 3)
    assert limits.available_bytes() == 0


@pytest.mark.parametrize(("root", "own"), [("/", "/job"), ("/docker/1f", "/docker/1f/job")])
def test_groups_of_version_1(control_groups, root, own):
    files = {"memory.limit_in_bytes": 2**63 - 4096, "job/memory.limit_in_bytes": 5000}
    files |= {"cpu.cfs_quota_us": -1, "cpu.cfs_period_us": 100_000}
    files |= {"job/cpu.cfs_quota_us": 50_000, "job/cpu.cfs_period_us": 100_000}
    control_groups(V1, f"3:pids:/other\n2:cpu,cpuacct,memory:{own}", files, root)
    assert (cgroups.memory_limit(), cgroups.core_limit()) == (5000, 1)
    assert threads._usable_cores.__wrapped__() == 1


def test_a_system_without_control_groups(tmp_path, monkeypatch):
    monkeypatch.setattr(cgroups, "_PROC", tmp_path)
    assert cgroups.memory_limit() == cgroups.core_limit() == inf


@pytest.mark.skipif(sys.platform != "linux" or not cpu.OPENMP, reason="binds OpenMP's threads")
@pytest.mark.parametrize(
    ("binding", "first"),
    [({"OMP_PROC_BIND": "true"}, "sklearn.utils"), ({"OMP_PLACES": "threads"}, "os")],
)
def test_bound_threads_are_no_fewer(binding, first):
    program = (
        f"import os, {first}\n"
        "from fastmine._core.threads import thread_pool, usable_threads\n"
        "print(usable_threads(), len(thread_pool(1).submit(os.sched_getaffinity, 0).result()))"
    )
    free = {name: value for name, value in os.environ.items() if not name.startswith("OMP_")}
    found = subprocess.check_output([sys.executable, "-c", program], env=free | binding)
    assert list(map(int, found.split())) == [threads._usable_cores(), len(os.sched_getaffinity(0))]


def test_a_joblib_worker_keeps_to_its_share():
    def thread_of(task):
        time.sleep(0.02)
        return threading.get_ident()

    nested, _ = joblib.parallel.LokyBackend(nesting_level=0).get_nested_backend()
    with (
        joblib.parallel_config(nested),
        threadpool_limits(1, "openmp"),
        Workers(thread_of, -1, 100, False) as workers,
    ):
        assert set(workers.run(range(6), "")) == {threading.get_ident()}


def test_a_label_does_not_steer_the_terminal(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    X = pd.DataFrame({"x": range(30)})
    X.to_csv("in.csv", index=False)
    fm.save(fm.SSVTreeClassifier().fit(X, ["\x1b[2Ja"] * 15 + ["\x9b1m\rb"] * 15), "model")
    assert main(["predict", "model", "in.csv", "--out", "out.csv"]) == 0
    assert main(["predict", "model", "\x1b[2J.csv", "--out", "more.csv"]) == 1
    printed = "".join(capsys.readouterr())
    assert r"probability_\x1b[2Ja, probability_\x9b1m\rb" in printed
    assert printed.replace("\n", "").isprintable()
