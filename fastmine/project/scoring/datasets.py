"""Partitioned Parquet data sets: folders of files, some of whose columns are in their paths."""

import os
from pathlib import Path
from urllib.parse import unquote

from fastmine.errors import DataError
from fastmine.project.scoring.formats import PARQUET_SUFFIXES

_NULL_KEY = "__HIVE_DEFAULT_PARTITION__"
_MARKERS = ("_SUCCESS", "_metadata", "_common_metadata", ".DS_Store")


def files_of(folder: Path) -> list[Path]:
    """Its files, relative to it. Names that start with . or _ are other tools' own notes."""
    files = []
    for parent, folders, names in os.walk(folder, onerror=_raise, followlinks=True):
        folders[:] = [name for name in folders if "=" in name or name[0] not in "._"]
        files += [Path(parent, name).relative_to(folder) for name in names if name[0] not in "._"]
    # To pass over a file would be to lose its rows unnoticed.
    if others := [file for file in files if file.suffix.lower() not in PARQUET_SUFFIXES]:
        raise DataError(f"{folder} should hold only .parquet files, but holds {min(others)}")
    if not files:
        raise DataError(f"{folder} holds no .parquet files")
    return sorted(files)


def keys_of(file: Path) -> dict[str, str | None]:
    pairs = [map(unquote, name.split("=", 1)) for name in file.parent.parts if "=" in name]
    return {key: None if value == _NULL_KEY else value for key, value in pairs}


def check_replaceable(folder: Path) -> None:
    """Only a data set may be replaced by one, so that a slip in --out costs no other files."""
    for path in folder.rglob("*"):
        if not (path.is_dir() or path.suffix.lower() in PARQUET_SUFFIXES or path.name in _MARKERS):
            raise DataError(f"{folder} is not replaced, since it also holds {path.name}")


def _raise(error: OSError) -> None:
    raise error
