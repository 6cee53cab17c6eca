"""From a file's bytes to UTF-8."""

import codecs
import io
import re

import pyarrow as pa

from fastmine._core.fields import ascii_length, count_lines
from fastmine.data.files.records import Text
from fastmine.errors import DataError

_UNICODE = ("utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be")
_CODE_PAGES = ("cp1250", "cp1251", "cp1252", "cp932")
# A sign that stands alone, such as the pound's, says nothing about the language.
_WORD = re.compile(rb"[@-\xff]{2,}")
_SAMPLE = 2**16
_PIECE = 2**18
_BINARY = "line {} holds binary data, not text; correct it, or save the table as CSV"


class Decoder:
    """Takes a file whole or piece by piece. The encoding is open until ASCII no longer fits."""

    def __init__(self, encoding: str | None) -> None:
        self.encoding = "ascii"
        self._decoder: codecs.IncrementalDecoder | None = None
        self._at_start = True
        if encoding:
            self._settle(encoding)

    def whole(self, data: Text) -> Text:
        """UTF-8 without a byte-order mark: `data` itself where possible."""
        if self._is_ascii(data, 1):
            return data
        if self.encoding in ("utf-8", "utf-8-sig") and _is_utf8(data):
            return data[3:] if data[:3] == codecs.BOM_UTF8 else data
        # Pieces stay in the cache, and Ctrl-C is heard between them.
        text, line = io.BytesIO(), 1
        for start in range(0, len(data), _PIECE):
            stop = start + _PIECE
            piece = self.piece(data[start:stop], stop >= len(data), line)
            line += count_lines(piece) - (piece.endswith(b"\r") and data[stop : stop + 1] == b"\n")
            text.write(piece)
        return text.getvalue()

    def piece(self, data: bytes, final: bool, line: int) -> bytes:
        """The next piece as UTF-8. `line` is the one that it starts in."""
        at_start, self._at_start = self._at_start, False
        if self._is_ascii(data, line):
            return data
        assert self._decoder
        try:
            text = self._decoder.decode(data, final)
        except UnicodeDecodeError as error:
            before = error.object[: error.start].decode(error.encoding, "replace")
            raise DataError(
                f"line {line + count_lines(before.encode())} has the byte "
                f"{error.object[error.start]:#04x}, which is not {self.encoding}; "
                "set encoding to the one that the file was saved in"
            ) from None
        except UnicodeError as error:
            raise DataError(f"this is not {self.encoding}: {error}") from None
        if (zero := text.find("\0")) >= 0:
            raise DataError(_BINARY.format(line + count_lines(text[:zero].encode())))
        return (text.removeprefix("\ufeff") if at_start else text).encode()

    def _is_ascii(self, data: Text, line: int) -> bool:
        """Whether the encoding is still open after `data`."""
        if not self._decoder and (plain := ascii_length(data)) < len(data):
            if not (guess := _guess(data, plain)):
                raise DataError(_BINARY.format(line + count_lines(data[:plain])))
            self._settle(guess)
        return not self._decoder

    def _settle(self, encoding: str) -> None:
        try:
            "a".encode(encoding)
        except LookupError:
            raise DataError(f"encoding={encoding!r} is unknown; try 'utf-8' or 'cp1252'") from None
        self.encoding, self._decoder = encoding, codecs.getincrementaldecoder(encoding)()


def _is_utf8(data: Text) -> bool:
    """Whether this is text as it stands, which spares a large file two copies."""
    offsets = pa.array([0, len(data)], pa.int64()).buffers()[1]
    try:
        pa.LargeStringArray.from_buffers(1, offsets, pa.py_buffer(data)).validate(full=True)
    except pa.ArrowInvalid:
        return False
    return data.find(b"\0", 0) < 0


def _guess(data: Text, plain: int) -> str | None:
    import chardet

    return chardet.detect(
        _evidence(data, plain),
        include_encodings=_UNICODE + _CODE_PAGES,
        compat_names=False,
        empty_input_encoding="cp1252",
    )["encoding"]


def _evidence(data: Text, plain: int) -> bytes:
    """The words beyond ASCII that follow `plain` bytes of it. Whole rows would drown them.

    A few plain words keep a lone accent, as in città, from passing for a Slovak letter.
    """
    start = max(0, (plain - 100) & ~1)
    sample = data[start : start + _SAMPLE]
    if b"\0" in sample:  # UTF-16, whose bytes are no letters
        return sample
    words = [word for word in dict.fromkeys(_WORD.findall(sample)) if not word.isascii()]
    words[:0] = list(dict.fromkeys(_WORD.findall(data[: min(plain, 1000)])))[:8] if words else []
    # Only the last word can be cut inside a letter.
    return b" ".join(words) + b" " * (bool(words) and sample[-1:].isascii())
