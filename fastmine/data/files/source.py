"""From a file name to its format and its unpacked bytes."""

import bz2
import io
import lzma
import mmap
import os
import re
import zipfile
import zlib
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import Any, NamedTuple

import pyarrow as pa

from fastmine.errors import DataError

_START = 2**18
_MAPPED = 2**20
_PIECE = 2**22
# A small file can unpack to more than any memory holds.
_MOST_UNPACKED = 2**32
_MOST_IN_WORKBOOK = 2**31
_UNPACKERS: dict[bytes, Callable[[Any], Any]] = {
    rb"\x1f\x8b": lambda file: pa.CompressedInputStream(file, "gzip"),
    rb"BZh\d1AY&SY": bz2.open,
    rb"\xfd7zXZ\0": lzma.open,
    rb"\x28\xb5\x2f\xfd": lambda file: pa.CompressedInputStream(file, "zstd"),
}
_SIGNATURES = {
    "xlsx": rb"PK\x03\x04|\xd0\xcf\x11\xe0",
    "parquet": rb"PAR1[\x00-\x08\x15\x19]",
    # The zeros are those of UTF-16.
    "arff": rb"(?i)[\xbb-\xff]{0,3}([\s\0]|%[^\r\n]*)*+"
    + r"\0?".join("@relation").encode()
    + rb"\0?\s",
    "json": rb'\s*(\[\s*)?\{\s*"[^"]*"\s*:',
}
_WORKBOOK_PARTS = {"xl/workbook.xml", "xl/workbook.bin", "content.xml"}
_OPTIONS = {
    "text": ("delimited text", {"separator", "encoding", "header", "decimal"}),
    "xlsx": ("a workbook", {"sheet", "header", "decimal"}),
    "parquet": ("Parquet", set()),
    "arff": ("ARFF", {"encoding"}),
}


class Options(NamedTuple):
    """What the user says about a file. None leaves the matter to the reader."""

    separator: str | None = None
    encoding: str | None = None
    header: bool | None = None
    decimal: str | None = None
    sheet: str | int | None = None
    # The decimal mark for a file whose numbers fit both, such as the one that a model has met.
    usual_decimal: str | None = None

    def check(self, format: str) -> None:
        separator, _, header, decimal, sheet, _ = self
        if separator is not None and not _is_separator(separator):
            raise DataError(
                f"separator must be one ASCII character, such as ';', not {separator!r}"
            )
        if decimal not in (None, ".", ","):
            raise DataError(f"decimal must be '.' or ',', not {decimal!r}")
        if not isinstance(header, bool | None):
            raise DataError(f"header must be True, False or None, not {header!r}")
        if isinstance(sheet, bool) or not isinstance(sheet, str | int | None):
            raise DataError(f"sheet must be a name or a position from 0, not {sheet!r}")
        kind, allowed = _OPTIONS[format]
        for option, value in self._asdict().items():
            if value is not None and option not in {*allowed, "usual_decimal"}:
                raise DataError(f"this is {kind}, to which {option} does not apply; leave it out")


class Source(NamedTuple):
    path: Path
    format: str
    # Like a file's `read`, after unpacking.
    read: Callable[[int], bytes]
    packed: bool

    def whole(self) -> bytes | mmap.mmap:
        if self.packed:
            return self._unpacked()
        # Mapping spares a copy, which takes a third as long as all the parsing.
        if not self.path.is_file() or self.path.stat().st_size < _MAPPED:
            return self.read(-1)
        with self.path.open("rb") as file:
            return mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ)

    def _unpacked(self) -> bytes:
        whole = io.BytesIO()
        while whole.write(self.read(_PIECE)):
            if whole.tell() > _MOST_UNPACKED:
                raise DataError(
                    f"this unpacks to more than the limit of {_MOST_UNPACKED >> 30} GB; "
                    "unpack it first"
                )
        return whole.getvalue()


@contextmanager
def naming(path: str | os.PathLike[str]) -> Iterator[None]:
    """Put the file's name before any DataError."""
    try:
        yield
    except DataError as error:
        raise DataError(f"{os.fspath(path)}: {error}") from error.__cause__


@contextmanager
def open_source(name: str | os.PathLike[str], options: Options) -> Iterator[Source]:
    """Open a file, whose content alone tells its format. A folder is taken for Parquet."""
    path = Path(name).expanduser()
    with ExitStack() as stack:
        if path.is_dir():
            format, stream, packed = "parquet", io.BufferedReader(io.BytesIO()), False
        else:
            try:
                file = stack.enter_context(path.open("rb", _START))
            except OSError as error:
                raise DataError(f"cannot be opened: {error.strerror}") from error
            with _unpacking():
                stream = stack.enter_context(_unpacked(file))
                start, packed = stream.peek(), stream is not file
            format = next((f for f, mark in _SIGNATURES.items() if re.match(mark, start)), "text")
            if format == "json":
                raise DataError("this is a JSON file, not a table; save the table as CSV")
            if format == "parquet" and packed:
                raise DataError("this is a Parquet file inside a compressed one; unpack it")
        options.check(format)
        yield Source(path, format, _unpacking()(stream.read), packed)


def _is_separator(text: str) -> bool:
    return len(text) == 1 and text.isascii() and text not in '"\r\n\0'


@contextmanager
def _unpacking() -> Iterator[None]:
    try:
        yield
    except (OSError, EOFError, zlib.error, lzma.LZMAError, zipfile.BadZipFile) as error:
        raise DataError(f"the file is damaged or cut short ({error})") from None


def _unpacked(file: Any) -> Any:
    start = file.peek()
    for signature, unpack in _UNPACKERS.items():
        if re.match(signature, start):
            return io.BufferedReader(unpack(file), _START)
    if not start.startswith(b"PK\x03\x04"):
        return file
    archive = zipfile.ZipFile(file)
    if _WORKBOOK_PARTS.intersection(archive.namelist()):
        if sum(member.file_size for member in archive.infolist()) > _MOST_IN_WORKBOOK:
            raise DataError(
                f"this workbook unpacks to more than the limit of {_MOST_IN_WORKBOOK >> 30} GB; "
                "save the table as CSV"
            )
        file.seek(0)
        return file
    # The archiver of macOS adds a hidden twin of every file.
    members = [n for n in archive.namelist() if not re.search(r"/$|^__MACOSX/|\.DS_Store$", n)]
    if len(members) != 1:
        raise DataError(f"this zip archive holds {len(members)} files; unpack it and name one")
    try:
        member: Any = archive.open(members[0])
    except RuntimeError:
        raise DataError("this zip archive has a password or a rare method; unpack it") from None
    return io.BufferedReader(member, _START)
