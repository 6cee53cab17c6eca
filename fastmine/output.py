"""Writing files: nothing of the user's is overwritten unasked, and nothing is left half written."""

import os
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from fastmine.errors import DataError

_FORMULA_STARTS = ("=", "+", "-", "@", "\t", "\r")


def check_free(paths: Iterable[Path], source: Path, force: bool) -> None:
    for path in paths:
        if path.exists() and path.samefile(source):
            raise DataError(f"{path} is the input: choose another place with --out")
        if path.exists() and not force:
            raise DataError(f"{path} exists: choose another place with --out, or give --force")


@contextmanager
def whole_or_nothing(path: Path) -> Iterator[Path]:
    """A place to write to, which becomes `path` only if all goes well."""
    path.parent.mkdir(parents=True, exist_ok=True)
    draft = path.with_name(f".{path.stem}.{os.getpid()}{path.suffix}")
    try:
        yield draft
        draft.replace(path)
    finally:
        draft.unlink(missing_ok=True)


def as_cell(value: Any) -> Any:
    """A value for a CSV file. Text that a spreadsheet would run gets an apostrophe."""
    return f"'{value}" if isinstance(value, str) and value.startswith(_FORMULA_STARTS) else value
