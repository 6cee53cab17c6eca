"""Partitioned Parquet data sets, as the input and the output of scoring."""

from pathlib import Path

from fastmine.data.files import partitions
from fastmine.data.files.partitions import is_parquet, keys_of
from fastmine.data.files.source import naming
from fastmine.errors import DataError

__all__ = ["check_replaceable", "files_of", "keys_of"]

_MARKERS = ("_SUCCESS", "_metadata", "_common_metadata", ".DS_Store")


def files_of(folder: Path) -> list[Path]:
    """The files that `read_table` would read, relative to the folder."""
    with naming(folder):
        return partitions.files_of(folder)


def check_replaceable(folder: Path) -> None:
    """Only a data set may be replaced by one, so that a slip in --out costs no other files."""
    for path in folder.rglob("*"):
        if not (path.is_dir() or path.name in _MARKERS or is_parquet(path)):
            raise DataError(f"{folder} is not replaced, since it also holds {path.name}")
