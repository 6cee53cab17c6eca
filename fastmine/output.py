"""Writing files: nothing of the user's is overwritten unasked, and nothing is left half written."""

import os
import re
import shutil
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from fastmine.errors import DataError

_FORMULA_STARTS = ("=", "+", "-", "@", "\t", "\r")
_NO_FORMULA = re.compile(r"[-+]+|[-+](\d+[.,]?\d*|[.,]\d+)([eE][-+]?\d+)?")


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
    """A place for a file or a folder, which becomes `path` only if all goes well."""
    path.parent.mkdir(parents=True, exist_ok=True)
    draft, waste = (path.with_name(f".{kind}{os.getpid()}.{path.name}") for kind in ("", "old"))
    try:
        yield draft
        if draft.is_dir() and path.is_dir():
            path.rename(waste)
        draft.replace(path)
    finally:
        if waste.is_dir() and not path.exists():
            waste.rename(path)
        if draft.is_dir():  # under another name, so that tasks still running cannot refill it
            draft.rename(waste)
        draft.unlink(missing_ok=True)
        if waste.is_symlink():
            waste.unlink()
        shutil.rmtree(waste, ignore_errors=True)


def as_cell(value: Any) -> Any:
    """A value for a CSV file. Text that a spreadsheet would run gets an apostrophe."""
    runs = isinstance(value, str) and value.startswith(_FORMULA_STARTS)
    return f"'{value}" if runs and not _NO_FORMULA.fullmatch(value) else value
