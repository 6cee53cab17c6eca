"""Handles rows that cannot be read, by an error or by a record in a file of their own."""

import csv
import shutil
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TextIO

from fastmine.errors import DataError
from fastmine.output import as_cell

_HEADER = "file,line,row,reason,text\n"


class Rejects:
    """Counts and writes the unreadable rows of a file. Without `file`, the first is an error."""

    def __init__(self, source: Path, file: TextIO | None) -> None:
        self.count, self._source = 0, source
        self._writer = None if file is None else csv.writer(file, lineterminator="\n")

    def add(self, line: int | None, text: str, reason: str, row: int | None = None) -> None:
        if self._writer is None:
            # An error that passes through the reader is given the file's name there.
            place = f"line {line}" if row is None else f"{self._source}: data row {row}"
            raise DataError(f"{place}: {reason}. Mend it, or set such rows aside with --rejects")
        self.count += 1
        self._writer.writerow(map(as_cell, [str(self._source), line, row, reason, text]))


@contextmanager
def open_rejects(source: Path, path: Path | None) -> Iterator[Rejects]:
    if path is None:
        yield Rejects(source, None)
        return
    with path.open("w", encoding="utf-8", errors="replace", newline="") as file:
        file.write(_HEADER)
        yield Rejects(source, file)


def join_rejects(parts: Iterable[Path], path: Path) -> None:
    """Move the records of several such files into one."""
    with path.open("wb") as whole:
        whole.write(_HEADER.encode())
        for part in parts:
            with part.open("rb") as file:
                file.readline()
                shutil.copyfileobj(file, whole)
            part.unlink()
