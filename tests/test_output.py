import errno
import os
import resource
import signal
import stat
import subprocess
import sys
from contextlib import contextmanager
from pathlib import Path

import numpy as np
import pyarrow as pa
import pytest
from pyarrow import csv, parquet

import fastmine as fm
from fastmine.output import whole_or_nothing
from fastmine.project.folder import Folder

ROWS = np.random.default_rng(0).normal(size=(40, 20))
TABLE = pa.table({"x": ROWS.ravel()})


@pytest.fixture
def old(tmp_path):
    (path := tmp_path / "file.npz").write_text("old")
    return path


def write(path, text="new"):
    with whole_or_nothing(path) as draft:
        draft.write_text(text)


def write_table(writer, path):
    with whole_or_nothing(path) as draft:
        writer(TABLE, draft)


def write_folder(path):
    with whole_or_nothing(path) as draft:
        draft.mkdir()
        (draft / "part").write_text("new")


def contents(folder):
    return [each.read_text() for each in folder.iterdir()]


@contextmanager
def room_for(n_bytes):
    limits = resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (n_bytes, limits[1]))
    try:
        yield
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)


WRITERS = {
    "model": lambda path: fm.save(fm.Scaler().fit(ROWS), path),
    "report": lambda path: Folder(path.parent).write(path.name, ROWS.tobytes()),
    "arrays": lambda path: Folder(path.parent).write_arrays(path.name, rows=ROWS),
    "csv": lambda path: write_table(csv.write_csv, path),
    "parquet": lambda path: write_table(parquet.write_table, path),
}


@pytest.mark.parametrize("n_bytes", [0, 1000])
@pytest.mark.parametrize("kind", WRITERS)
def test_a_full_disk_leaves_the_old_file_and_names_it(kind, n_bytes, old):
    with pytest.raises(OSError, match=r"File too large: .*file\.npz") as caught, room_for(n_bytes):
        WRITERS[kind](old)
    assert caught.value.filename == str(old)
    assert contents(old.parent) == ["old"]


def test_a_disk_that_fills_only_when_flushed_does_too(old, monkeypatch):
    def fail(_):
        raise OSError(errno.ENOSPC, "full")

    monkeypatch.setattr(os, "fsync", fail)
    with pytest.raises(OSError, match=r"No space.*file\.npz"):
        write(old)
    assert contents(old.parent) == ["old"]


def test_a_kill_leaves_the_old_file_and_the_next_write_clears_up(old):
    program = f"""if True:
        import os, pathlib, sys
        from fastmine.output import whole_or_nothing
        with whole_or_nothing(pathlib.Path(sys.argv[1])) as draft:
            draft.write_text("half")
            os.kill(os.getpid(), {signal.SIGKILL:d})
    """
    assert subprocess.run([sys.executable, "-c", program, old]).returncode == -signal.SIGKILL
    assert (old.read_text(), len(list(old.parent.iterdir()))) == ("old", 2)
    write(old)
    assert contents(old.parent) == ["new"]


def test_two_writers_of_one_file_do_not_mix(old):
    with whole_or_nothing(old) as draft:
        draft.write_text("slow")
        write(old, "quick")
        assert old.read_text() == "quick"
    assert contents(old.parent) == ["slow"]


def test_a_private_file_stays_private_and_a_new_one_is_as_any_other(old):
    write(fresh := old.with_name("n" * 255))
    assert fresh.stat().st_mode == old.stat().st_mode
    old.chmod(0o600)
    write(old)
    assert stat.S_IMODE(old.stat().st_mode) == 0o600


def test_a_link_is_followed(old):
    (link := old.with_name("latest")).symlink_to(old.name)
    write(link)
    assert (link.is_symlink(), old.read_text()) == (True, "new")


def test_what_is_not_a_writable_file_is_not_replaced(old, monkeypatch):
    os.mkfifo(pipe := old.with_name("pipe"))
    with pytest.raises(fm.DataError, match="pipe is a device or a pipe"):
        write(pipe)
    (folder := old.with_name("folder")).mkdir(mode=0o750)
    with pytest.raises(IsADirectoryError, match=r"directory: '[^']*folder'$"):
        write(folder)
    monkeypatch.setattr(os, "access", lambda *_: False)  # no mode stops the superuser
    with pytest.raises(PermissionError, match=r"file\.npz"):
        write(old)
    assert (old.read_text(), len(list(old.parent.iterdir()))) == ("old", 3)


def test_a_folder_is_replaced_whole_or_put_back(tmp_path, monkeypatch):
    def interrupt(*_):
        raise KeyboardInterrupt

    write(tmp_path / "out" / "earlier", "old")
    with monkeypatch.context() as patch:
        patch.setattr(Path, "replace", interrupt)
        with pytest.raises(KeyboardInterrupt):
            write_folder(tmp_path / "out")
    assert contents(tmp_path / "out") == ["old"]
    write_folder(tmp_path / "out")
    assert [contents(each) for each in tmp_path.iterdir()] == [["new"]]
