"""Folders of Parquet files, some of whose columns are in their paths, as in year=2024/part.0."""

import os
import re
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path
from urllib.parse import unquote

import pyarrow as pa

from fastmine.data.values.dates import read_dates
from fastmine.data.values.notation import PLAIN
from fastmine.errors import DataError

_NULL_KEY = "__HIVE_DEFAULT_PARTITION__"
# Spellings that a number gives back. Others, such as 01234, are codes.
_WHOLE = re.compile(r"-?(0|[1-9]\d*)", re.ASCII).fullmatch
_REAL = re.compile(r"(?i)-?((0|[1-9]\d*)(\.\d+(e[-+]?\d+)?|e[-+]\d+)?|nan|inf(inity)?)").fullmatch
_DATE = re.compile(r"\d{4}-\d\d-\d\d").match
_OFFSET = re.compile(r":\d\d(\.\d+)?(Z|[-+]\d\d(:?\d\d)?)$").search


def files_of(folder: Path) -> list[Path]:
    """Its files, relative to it, with part.2 before part.10.

    Names that start with . or _ are other tools' own notes.
    """
    files = []
    for parent, folders, names in os.walk(folder, onerror=_raise, followlinks=True):
        folders[:] = [name for name in folders if "=" in name or name[0] not in "._"]
        files += [Path(parent, name).relative_to(folder) for name in names if name[0] not in "._"]
    # To pass over a file would be to lose its rows unnoticed.
    if others := [file for file in files if not is_parquet(folder / file)]:
        raise DataError(f"this folder should hold only Parquet files, but holds {min(others)}")
    if not files:
        raise DataError("this folder holds no Parquet files; name a file")
    return sorted(files, key=lambda file: re.sub(r"\d+", lambda n: n[0].zfill(20), str(file)))


def is_parquet(path: Path) -> bool:
    if not path.is_file():
        return False
    with path.open("rb") as file:
        return file.read(4) == b"PAR1"


def keys_of(file: Path) -> dict[str, str | None]:
    """The columns that the names of a file's folders hold, as text."""
    pairs = [map(unquote, name.split("=", 1)) for name in file.parent.parts if "=" in name]
    return {key: None if value in (_NULL_KEY, "") else value for key, value in pairs}


def typed_keys(keys: Sequence[str | None]) -> pa.Array:
    """One key of every file, as whole numbers, floats, booleans or dates if all are such."""
    texts, given = pa.array(keys, pa.string()), [key for key in keys if key is not None]
    with suppress(pa.ArrowInvalid):
        if all(map(_WHOLE, given)):
            return texts.cast(pa.int64())
        if all(map(_REAL, given)):
            return texts.cast(pa.float64())
        if all(key.lower() in ("true", "false") for key in given):
            return texts.cast(pa.bool_())
        if all(map(_DATE, given)) and not (dates := read_dates(texts, PLAIN))[1].any():
            zone = "UTC" if _OFFSET(given[0]) else None
            return pa.array(dates[0]).cast(pa.timestamp("us", zone))
    return texts


def _raise(error: OSError) -> None:
    raise error
