"""The library's errors name a row by its index, but whoever has a file wants its line."""

from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from itertools import islice
from pathlib import Path
from typing import Any

from fastmine.data.files.decoding import Decoder
from fastmine.data.files.layout import find_layout
from fastmine.data.files.records import records
from fastmine.data.files.source import Options, open_source
from fastmine.errors import DataError


@contextmanager
def naming_lines(path: str, reading: Mapping[str, Any]) -> Iterator[None]:
    """For work on the whole table that `read_table(path, **reading)` gives."""
    try:
        yield
    except DataError as error:
        line = error.row is not None and _find_line(path, reading, error.row)
        if not line or not (message := error._on_line(line)):
            raise
        raise DataError(f"{path}: {message}") from None


def _find_line(path: str, reading: Mapping[str, Any], row: int) -> int | None:
    """None unless the file is delimited text, and can be read again as a pipe cannot."""
    if not Path(path).expanduser().is_file():
        return None
    options = Options(**{name: reading.get(name) for name in Options._fields})
    with open_source(path, options) as source:
        if source.format != "text":
            return None
        text = Decoder(options.encoding).whole(source.whole())
    layout = find_layout(text, options.separator, options.header)
    rows = records(text, layout.separator, layout.start)
    return next((each.line for each in islice(rows, row, None)), None)
