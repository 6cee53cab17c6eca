import shutil
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pandas as pd
import pytest

import fastmine as fm
from fastmine.project import folder

HOLD = """
import sys
from fastmine.project.folder import Folder
with Folder(sys.argv[1]).locked():
    print("locked", flush=True)
    sys.stdin.read()
"""


@pytest.fixture(scope="module")
def original(tmp_path_factory):
    home, rng = tmp_path_factory.mktemp("original"), np.random.default_rng(1)
    frame = pd.DataFrame(rng.normal(size=(60, 3)), columns=["a", "b", "y"])
    frame.to_csv(home / "data.csv", index=False)
    fm.Project.mine(home / "data.csv", home / "study", folds=2)
    return home


@pytest.fixture
def out(original, tmp_path):
    return shutil.copytree(original / "study", tmp_path / "study")


def test_handles_that_add_at_once_lose_nothing(out):
    handles = {f"added {i}": fm.Project(out) for i in range(3)}
    with ThreadPoolExecutor(3) as pool:
        list(pool.map(lambda name: handles[name].add(name, fm.BaselineRegressor()), handles))
    assert set(handles) < set(fm.Project(out).comparison.evaluations)
    assert all(name in (out / "report.html").read_text() for name in handles)
    assert not list(out.glob(".*"))


def test_a_name_that_another_handle_took_is_refused(out):
    first, second = fm.Project(out), fm.Project(out)
    first.add("ridge", fm.BaselineRegressor())
    with pytest.raises(ValueError, match="already"):
        second.add("ridge", fm.BaselineRegressor("constant"))


def test_a_handle_on_a_replaced_study_is_refused(original, out):
    stale = fm.Project(out)
    fm.Project.mine(original / "data.csv", out, force=True, folds=2, target="a")
    for use in (lambda: stale.add("late", fm.BaselineRegressor()), lambda: stale.model("knn")):
        with pytest.raises(fm.DataError, match="has been replaced"):
            use()
    assert fm.Project(out).results["target"] == "a"


def test_a_writer_keeps_others_out_until_it_is_killed(original, out, monkeypatch):
    monkeypatch.setattr(folder, "_LOCK_TIMEOUT", 0.1)
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    with subprocess.Popen([sys.executable, "-c", HOLD, out], **pipes) as writer:
        assert writer.stdout.readline() == b"locked\n"
        reader = fm.Project(out)
        with pytest.raises(fm.DataError, match="locked by another study"):
            fm.Project.mine(original / "data.csv", out, force=True, target="a")
        with pytest.raises(fm.DataError, match="locked by another study"):
            reader.add("ridge", fm.BaselineRegressor())
        writer.kill()
    assert "ridge" in reader.add("ridge", fm.BaselineRegressor()).results["models"]


def test_reading_writes_nothing(out):
    before = out.stat().st_mtime_ns
    out.chmod(0o555)
    assert fm.Project(out).model("linear").n_features_in_ == 2
    assert out.stat().st_mtime_ns == before
    out.chmod(0o755)
