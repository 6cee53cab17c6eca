"""From a file name to UTF-8 text."""

import gzip
import re
import zlib
from pathlib import Path

import chardet

from fastmine.errors import DataError

_OTHER_FORMATS = {
    "an Excel workbook or a zip archive": re.compile(rb"PK\x03\x04|\xd0\xcf\x11\xe0"),
    "a Parquet file": re.compile(rb"PAR1[\x00-\x08\x15]"),
    "an ARFF file": re.compile(rb"(?i)(\xef\xbb\xbf)?(\s|%[^\n]*\n)*+@relation\s"),
    "a JSON file": re.compile(rb'\s*(\[\s*)?\{\s*"[^"]*"\s*:'),
}
_UNICODE = ("ascii", "utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be")
_CODE_PAGES = ("cp1250", "cp1251", "cp1252", "cp932")
# On a few Western words cp1250 scored up to 1.7 times cp1252; on Polish or Czech, 5 times or more.
_PRIORS: dict[str | None, float] = {"cp1252": 2.5}


def read_text(path: Path, encoding: str | None) -> tuple[bytes, str]:
    """The file's text as UTF-8 without a byte-order mark, and the encoding that it had."""
    data = _read_bytes(path)
    for kind, signature in _OTHER_FORMATS.items():
        if signature.match(data):
            raise DataError(f"this is {kind}, not delimited text; save the table as CSV")
    name = encoding or _detect_encoding(data)
    if name and (encoding or name not in ("ascii", "utf-8")):
        try:
            data = data.decode(name).removeprefix("\ufeff").encode()
        except LookupError:
            raise DataError(f"encoding={name!r} is unknown; try 'utf-8' or 'cp1252'") from None
        except UnicodeDecodeError as error:
            line = data[: error.start].decode(name, "replace").count("\n") + 1
            raise DataError(
                f"line {line} has the byte {data[error.start]:#04x}, which is not {name}; "
                "set encoding to the one that the file was saved in"
            ) from None
    if not name or b"\0" in data:
        raise DataError("this is a binary file, not delimited text; save the table as CSV")
    return data, name


def _read_bytes(path: Path) -> bytes:
    if path.is_dir():
        raise DataError("this is a folder; name a file in it")
    try:
        data = path.read_bytes()
        return gzip.decompress(data) if data.startswith(b"\x1f\x8b") else data
    except (gzip.BadGzipFile, EOFError, zlib.error):
        raise DataError("the gzip file is damaged or cut short") from None
    except OSError as error:
        raise DataError(f"cannot be opened: {error.strerror}") from error


def _detect_encoding(data: bytes) -> str | None:
    guesses = chardet.detect_all(
        data,
        ignore_threshold=True,
        max_bytes=len(data) + 1,
        include_encodings=_UNICODE + _CODE_PAGES,
        compat_names=False,
    )
    return max(guesses, key=lambda g: g["confidence"] * _PRIORS.get(g["encoding"], 1))["encoding"]
