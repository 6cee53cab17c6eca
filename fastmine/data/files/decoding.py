"""From a file's bytes to UTF-8."""

import codecs
import re
from collections.abc import Callable, Iterator
from itertools import filterfalse, islice

import numpy as np
import pyarrow as pa

from fastmine.data.files.records import Text, count_lines, line_start
from fastmine.errors import DataError

_EVIDENCE = 2**20
_MOST_ROWS = 1000
_PIECE = 2**20
# A digit right after a byte beyond ASCII may be part of a Chinese character.
_NUMBERS = re.compile(rb"(?<![\x80-\xff])\d[-+.,;\d]*")


class Decoder:
    """Takes a file whole or piece by piece. The encoding is open until ASCII no longer fits."""

    def __init__(self, encoding: str | None) -> None:
        self.encoding = "ascii"
        self.notes: list[str] = []
        self._decoder: codecs.IncrementalDecoder | None = None
        if encoding:
            self._settle(encoding)

    def whole(self, data: Text) -> Text:
        """UTF-8 without a byte-order mark: `data` itself where possible."""
        if not self._decoder:
            if (plain := _ascii_length(data)) == len(data):
                return data
            self._detect(data, plain, 1)
        if self.encoding in ("utf-8", "utf-8-sig") and _is_utf8(data):
            return data[3:] if data[:3] == codecs.BOM_UTF8 else data
        # Pieces stay in the cache, and Ctrl-C is heard between them.
        return b"".join(piece for piece, _ in self.pieces(pa.BufferReader(data).read, _PIECE))

    def pieces(self, read: Callable[[int], bytes], size: int) -> Iterator[tuple[bytes, bool]]:
        """UTF-8 from about `size` bytes at a time, and whether that piece is the last."""
        line, last, ahead = 1, b"", read(size)
        while True:
            data, ahead = ahead, read(size)
            if not self._decoder and (plain := _ascii_length(data)) < len(data):
                self._detect(data + ahead, plain, line)
            if self._decoder:
                data = self._decoded(data, not ahead, line)
            piece = data if last else data.removeprefix(codecs.BOM_UTF8)
            yield piece, not ahead
            if not ahead:
                return
            line += count_lines(piece) - (last + piece[:1] == b"\r\n")
            last = piece[-1:] or last

    def _decoded(self, data: bytes, final: bool, line: int) -> bytes:
        assert self._decoder
        try:
            text = self._decoder.decode(data, final).encode()
        except UnicodeDecodeError as error:
            before = error.object[: error.start].decode(self.encoding, "replace")
            raise DataError(
                f"line {line + count_lines(before.encode())} has the byte "
                f"{error.object[error.start]:#04x}, which is not {self.encoding}; "
                "set encoding to the one that the file was saved in"
            ) from None
        except UnicodeError as error:
            raise DataError(f"this is not {self.encoding}: {error}") from None
        if (zero := text.find(b"\0")) >= 0:
            raise _binary(line + count_lines(text, zero))
        return text

    def _detect(self, data: Text, plain: int, line: int) -> None:
        """`data` starts in `line`, with `plain` bytes of ASCII."""
        import chardet

        start = line_start(data, plain) if plain > 1 else 0
        sample = data[start : start + _EVIDENCE]
        # Numbers, repeats and lines of ASCII, which are most of a table, would drown the text.
        if b"\0" not in sample:  # zeros show UTF-16, which must stay in step
            rows = islice(filterfalse(bytes.isascii, sample.splitlines(True)), _MOST_ROWS)
            sample = b"".join(dict.fromkeys(_NUMBERS.sub(b"", row) for row in rows))
        # The pages of DOS, old Macs and mainframes would pass for a lone pound or euro sign.
        era = chardet.EncodingEra.MODERN_WEB | chardet.EncodingEra.LEGACY_ISO
        guess = chardet.detect(sample, encoding_era=era, prefer_superset=True, compat_names=False)
        if not (found := guess["encoding"]):
            raise _binary(line + count_lines(data, plain))
        self._settle(found)
        letters = bytes(set(sample) - set(range(128)))
        unusual = sample.decode(found, "replace") != sample.decode("cp1252", "replace")
        if len(letters) < 6 and unusual and not found.startswith("utf"):
            self.notes.append(
                f"too few letters beyond ASCII show the encoding; if {found} gets them wrong, "
                f"as in line {line + count_lines(data, plain)}, set encoding, perhaps to 'cp1252'"
            )

    def _settle(self, encoding: str) -> None:
        try:
            "a".encode(encoding)
        except LookupError:
            raise DataError(f"encoding={encoding!r} is unknown; try 'utf-8' or 'cp1252'") from None
        self.encoding, self._decoder = encoding, codecs.getincrementaldecoder(encoding)()


def _binary(line: int) -> DataError:
    return DataError(
        f"line {line} holds binary data, not text; correct it, or save the table as CSV"
    )


def _ascii_length(data: Text) -> int:
    """The number of bytes before the first that is zero or beyond ASCII."""
    signed = np.frombuffer(data, np.int8)
    for start in range(0, len(data), _PIECE):
        if (piece := signed[start : start + _PIECE]).min() <= 0:
            return start + int((piece <= 0).argmax())
    return len(data)


def _is_utf8(data: Text) -> bool:
    """Whether this is text as it stands, which spares a large file two copies."""
    offsets = pa.array([0, len(data)], pa.int64()).buffers()[1]
    try:
        pa.LargeStringArray.from_buffers(1, offsets, pa.py_buffer(data)).validate(full=True)
    except pa.ArrowInvalid:
        return False
    return data.find(b"\0", 0) < 0
