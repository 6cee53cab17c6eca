"""Writing files: nothing of the user's is overwritten unasked, and nothing is left half written."""

import errno
import os
import re
import shutil
import zlib
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from tempfile import mkdtemp
from typing import Any

from fastmine.errors import DataError

_DRAFTS = ".fastmine-draft-"
_NO_ROOM = (errno.ENOSPC, errno.EDQUOT, errno.EFBIG)
FORMULA_STARTS = ("=", "+", "-", "@", "\t", "\r")
NO_FORMULA = re.compile(r"[-+]+|[-+](\d+[.,]?\d*|[.,]\d+)([eE][-+]?\d+)?")


def check_free(paths: Iterable[Path], source: Path, force: bool) -> None:
    for path in paths:
        if path.exists() and path.samefile(source):
            raise DataError(f"{path} is the input: choose another place with --out")
        if path.exists() and not force:
            raise DataError(f"{path} exists: choose another place with --out, or give --force")


def overlap(a: Path, b: Path) -> bool:
    """Whether both are one place, or one is inside the other."""
    a, b = a.resolve(), b.resolve()
    linked = a.exists() and b.exists() and a.samefile(b)
    return linked or a.is_relative_to(b) or b.is_relative_to(a)


@contextmanager
def whole_or_nothing(path: Path) -> Iterator[Path]:
    """A place for a file or a folder, which becomes `path` only if all goes well.

    As when a file is written in place, a link is followed and the permissions stay.
    """
    target = Path(os.path.realpath(path))
    _check_replaceable(path, target)
    with _blaming(path), _workshop(target) as workshop:
        draft, aside = workshop / "new" / (path.name or target.name), workshop / "old"
        draft.parent.mkdir()
        yield draft
        for each in (*draft.rglob("*"), draft):
            _flush(each)
        if target.exists():
            _copy_access(target, draft)
        try:
            if draft.is_dir() and target.is_dir():  # no rename replaces a folder that has files
                target.rename(aside)
            draft.replace(target)
        finally:
            if aside.exists() and not target.exists():
                aside.rename(target)
    _flush(target.parent)
    _sweep(target)


def _check_replaceable(path: Path, target: Path) -> None:
    if path.exists() and not (path.is_file() or path.is_dir()):
        raise DataError(f"{path} is a device or a pipe: choose a file")
    if path.exists() and not os.access(target, os.W_OK):
        raise PermissionError(errno.EACCES, os.strerror(errno.EACCES), str(path))


@contextmanager
def _blaming(path: Path) -> Iterator[None]:
    """An error of writing names the user's path, where it would name a draft or nothing."""
    try:
        yield
    except OSError as error:
        if _DRAFTS in str(error.filename) or (error.errno in _NO_ROOM and not error.filename):
            raise OSError(error.errno, os.strerror(error.errno or 0), str(path)) from error
        raise


@contextmanager
def _workshop(target: Path) -> Iterator[Path]:
    """A private folder beside the target, whose name tells whose it is and what for."""
    target.parent.mkdir(parents=True, exist_ok=True)
    folder = Path(mkdtemp(prefix=f"{_prefix(target)}{os.getpid()}-", dir=target.parent))
    try:
        yield folder
    finally:
        with suppress(OSError):  # under another name, tasks that still run cannot refill it
            (folder / "new").rename(folder / "waste")
        shutil.rmtree(folder, ignore_errors=True)


def _prefix(target: Path) -> str:
    """Short, since the target's own name may be as long as a name can be."""
    return f"{_DRAFTS}{zlib.crc32(os.fsencode(target.name)):08x}-"


def _sweep(target: Path) -> None:
    """Remove what killed processes left of their attempts at the same target."""
    prefix = _prefix(target)
    for folder in target.parent.glob(f"{prefix}*"):
        import psutil

        pid = folder.name.removeprefix(prefix).partition("-")[0]
        if pid.isdecimal() and not psutil.pid_exists(int(pid)):
            shutil.rmtree(folder, ignore_errors=True)


def _flush(path: Path) -> None:
    """To the disk. Some systems cannot do that for a folder."""
    with suppress(*[OSError] * path.is_dir()):
        descriptor = os.open(path, os.O_RDONLY)
        try:
            os.fsync(descriptor)
        finally:
            os.close(descriptor)


def _copy_access(old: Path, new: Path) -> None:
    """As far as this user and this file system may."""
    status = old.stat()
    for owner in ((-1, status.st_gid), (status.st_uid, -1)):
        with suppress(OSError):
            os.chown(new, *owner)
    with suppress(OSError):
        shutil.copymode(old, new)


def as_cell(value: Any) -> Any:
    """A value for a CSV file. Text that a spreadsheet would run gets an apostrophe."""
    runs = isinstance(value, str) and value.startswith(FORMULA_STARTS)
    return f"'{value}" if runs and not NO_FORMULA.fullmatch(value) else value
