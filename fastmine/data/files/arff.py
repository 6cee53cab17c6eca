"""Weka's attribute-relation file format."""

import re
from collections.abc import Callable, Iterator
from contextlib import suppress
from datetime import datetime
from itertools import chain, islice
from typing import NamedTuple

import pyarrow as pa
import pyarrow.compute as pc

from fastmine.data.files.decoding import Decoder
from fastmine.data.files.grid import unique_names
from fastmine.data.files.java_dates import DatePattern
from fastmine.data.files.records import Text, check_width, count_lines, excerpt, lines, offset_of
from fastmine.data.files.splitting import read_columns
from fastmine.data.files.strings import trimmed
from fastmine.errors import DataError

# As in Weka, commas and spaces both divide tokens. A quote that is left over is not closed.
_TOKEN = re.compile(
    r"""'(?:[^'\\]|\\.)*'|"(?:[^"\\]|\\.)*"|%.*|[{}'"]|[^ \t\r\n,{}%'"][^ \t\r\n,{}%]*"""
)
_NEEDS_TOKENS = re.compile(r"""['"%{}]""").search
_ONE_TOKEN = r"^('([^'\\]|\\.)*'|[^ \t{}%'][^ \t{}%]*)$"
_MOST_SPARSE_CELLS = 10**8
_ESCAPE = re.compile(r"\\(u[0-9a-fA-F]{4}|[0-3]?[0-7]{1,2}|.)")
_CONTROLS = {"n": "\n", "r": "\r", "t": "\t", "b": "\b", "f": "\f"}
_ISO = "yyyy-MM-dd'T'HH:mm:ss"
_EPOCH = "1970-01-01"


class _Attribute(NamedTuple):
    name: str
    kind: str
    levels: tuple[str, ...] = ()
    pattern: DatePattern | None = None

    @property
    def zero(self) -> str:
        """What a sparse row leaves out."""
        if self.kind == "date":
            return _EPOCH
        return "0" if self.kind == "numeric" else _quoted(self.levels[0]) if self.levels else "?"


class Arff(NamedTuple):
    table: pa.Table
    layout: dict[str, object]
    # The numbers and dates as the file has them.
    written: dict[str, pa.Array]
    notes: list[str]


def read_arff(data: Text, encoding: str | None) -> Arff:
    decoder = Decoder(encoding)
    text = decoder.whole(data)
    rows = _token_rows(text)
    relation, attributes = _read_header(rows)
    check_width(len(attributes))
    if not (first := next(rows, None)):
        raise DataError("there are no rows below @data")
    first_line = first[0]
    body = text[offset_of(text, first_line) :]
    tokens = _plain_tokens(body, len(attributes))
    if not tokens:
        _check_size(body, len(attributes))
        tokens = _any_tokens(chain([first], rows), attributes)

    def line_of(row: int) -> int:
        return next(islice((n for n, _ in _token_rows(text) if n >= first_line), row, None))

    names = unique_names([attribute.name for attribute in attributes])
    written = dict(zip(names, map(_texts, tokens), strict=True))
    columns = [_values(written[n], a, line_of) for n, a in zip(names, attributes, strict=True)]
    found = {"encoding": decoder.encoding, "relation": relation, "first_data_line": first_line}
    layout = {"format": "arff", **found}
    return Arff(pa.table(columns, names), layout, written, decoder.notes)


def _plain_tokens(body: bytes, width: int) -> list[pa.Array] | None:
    """The tokens by column, from Arrow, if commas alone divide them as in a CSV file."""
    if b"%" in body:
        body = re.sub(rb"(?<=[\r\n])%[^\r\n]*", b"", body)
    if b'"' in body:
        return None
    try:
        cells = read_columns(memoryview(body), ",", width, dict.fromkeys(range(width), pa.string()))
    except pa.ArrowInvalid:
        return None
    columns = [trimmed(column).combine_chunks() for column in cells]
    if any(column.null_count for column in columns):
        return None
    if any(sign in body for sign in b" \t'%{}"):
        for column in columns:
            if pc.match_substring_regex(column, _ONE_TOKEN).false_count:
                return None
    return columns


def _check_size(body: bytes, width: int) -> None:
    """A table has a cell for every value that sparse rows leave out."""
    n_rows = count_lines(body)
    if n_rows * width > max(_MOST_SPARSE_CELLS, len(body)):
        raise DataError(
            f"{n_rows:,} sparse rows of {width:,} attributes are more than the limit of "
            f"{_MOST_SPARSE_CELLS:,} cells; keep fewer attributes"
        )


def _any_tokens(
    rows: Iterator[tuple[int, list[str]]], attributes: list[_Attribute]
) -> list[pa.Array]:
    zeros = [attribute.zero for attribute in attributes]
    dense = (_dense(line, tokens, zeros) for line, tokens in rows)
    parts = []
    while batch := list(islice(dense, min(10_000, 500 + 2**21 // len(attributes)))):
        parts.append([pa.array(cells, pa.string()) for cells in zip(*batch, strict=True)])
    return list(map(pa.concat_arrays, zip(*parts, strict=True)))


def _token_rows(text: Text) -> Iterator[tuple[int, list[str]]]:
    for line, source in enumerate(lines(text), 1):
        if source.isascii() and not _NEEDS_TOKENS(source):
            tokens = source.replace(",", " ").split()
        else:
            tokens = [token for token in _TOKEN.findall(source) if token[0] != "%"]
            if "'" in tokens or '"' in tokens:
                raise DataError(f"line {line} ({excerpt(source)}) has a quote that is not closed")
        if tokens:
            yield line, tokens


def _read_header(rows: Iterator[tuple[int, list[str]]]) -> tuple[str, list[_Attribute]]:
    relation = " ".join(map(_unquoted, next(rows)[1][1:]))
    attributes: list[_Attribute] = []
    for line, tokens in rows:
        keyword = tokens[0].lower()
        if keyword == "@data" and attributes and len(tokens) == 1:
            return relation, attributes
        if keyword != "@attribute" or len(tokens) < 3:
            raise DataError(
                f"line {line} ({excerpt(' '.join(tokens))}) should be '@attribute NAME TYPE', "
                "or '@data' after the last of those"
            )
        attributes.append(_attribute(line, _unquoted(tokens[1]), tokens[2].lower(), tokens[3:]))
    raise DataError("there is no @data line")


def _attribute(line: int, name: str, kind: str, rest: list[str]) -> _Attribute:
    if kind in ("numeric", "real", "integer"):
        return _Attribute(name, "numeric")
    if kind == "string":
        return _Attribute(name, kind)
    if kind == "date":
        java = _unquoted(rest[0]) if rest and rest[0] != "{" else _ISO
        try:
            return _Attribute(name, kind, pattern=DatePattern(java))
        except ValueError as letters:
            raise DataError(
                f"line {line} has '{letters}' in its date format, which is not supported"
            ) from None
    if kind == "{" and "}" in rest:
        return _Attribute(name, "nominal", tuple(map(_unquoted, rest[: rest.index("}")])))
    raise DataError(
        f"line {line} gives {name!r} the type {excerpt(' '.join([kind, *rest]))}; a table takes "
        "numeric, string, date and {a, b}, and a name with spaces needs quotes"
    )


def _dense(line: int, tokens: list[str], zeros: list[str]) -> list[str]:
    if len(tokens) > 3 and tokens[-3] == "{" and tokens[-1] == "}":
        weight, tokens = tokens[-2], tokens[:-3]
        if not re.fullmatch(r"1(\.0*)?", weight):
            raise DataError(
                f"line {line} gives its row the weight {weight}, which a table cannot hold; "
                "remove the weights or make them an attribute"
            )
    if tokens[0] != "{":
        if len(tokens) != len(zeros):
            raise DataError(
                f"line {line} ({excerpt(','.join(tokens))}) has {len(tokens)} "
                f"value{'s' * (len(tokens) != 1)} for {len(zeros)} attributes; "
                "write ? for a missing value, and quote one with spaces"
            )
        return tokens
    row, indices = list(zeros), tokens[1:-1:2]
    known = all(index.isdecimal() and int(index) < len(row) for index in indices)
    if tokens[-1] != "}" or len(tokens) % 2 or not known or len(set(indices)) < len(indices):
        raise DataError(
            f"line {line} ({excerpt(' '.join(tokens))}) should be {{index value, ...}}, "
            f"with different indices from 0 to {len(row) - 1}"
        )
    for index, value in zip(indices, tokens[2:-1:2], strict=True):
        row[int(index)] = value
    return row


def _texts(tokens: pa.Array) -> pa.Array:
    """Only a bare ? is missing: in quotes it is text."""
    if any(pc.starts_with(tokens, quote).true_count for quote in "'\""):
        levels = tokens.dictionary_encode()
        texts = [None if t == "?" else _unquoted(t) for t in levels.dictionary.to_pylist()]
        return pa.array(texts, pa.string()).take(levels.indices)
    missing = pc.equal(tokens, "?")
    return pc.if_else(missing, None, tokens) if missing.true_count else tokens


def _values(cells: pa.Array, attribute: _Attribute, line_of: Callable[[int], int]) -> pa.Array:
    if attribute.kind == "string":
        return cells
    if attribute.kind == "numeric":
        with suppress(pa.ArrowInvalid):
            return cells.cast(pa.int64() if _are_whole(cells) else pa.float64())
    levels = cells.dictionary_encode()
    declared = set(attribute.levels)
    values: list[object] = []
    for text in levels.dictionary.to_pylist():
        try:
            if attribute.kind == "nominal" and text not in declared:
                raise ValueError
            values.append(_value(text, attribute))
        except (ValueError, OverflowError):
            expected = {"numeric": "a number", "date": "a date in the declared format"}
            raise DataError(
                f"line {line_of(pc.index(cells, text).as_py())} has {excerpt(text)} in column "
                f"{attribute.name!r}, which is not "
                f"{expected.get(attribute.kind, 'among its declared levels')}"
            ) from None
    types = {"numeric": pa.float64(), "date": pa.timestamp("us"), "nominal": pa.string()}
    return pa.array(values, types[attribute.kind]).take(levels.indices)


def _are_whole(cells: pa.Array) -> bool:
    if cells.null_count or "." in cells[0].as_py():
        return False
    return not pc.match_substring_regex(cells, r"^-?\d{1,18}$").false_count


def _value(text: str, attribute: _Attribute) -> object:
    if attribute.pattern:
        return datetime.fromisoformat(text) if text == _EPOCH else attribute.pattern.parse(text)
    # Python's float would take 1_0 for ten.
    return pa.scalar(text).cast(pa.float64()).as_py() if attribute.kind == "numeric" else text


def _unquoted(token: str) -> str:
    def character(escape: re.Match[str]) -> str:
        code = escape[1]
        if code[0] in "01234567":
            return chr(int(code, 8))
        return chr(int(code[1:], 16)) if len(code) == 5 else _CONTROLS.get(code, code)

    if token[0] not in "'\"":
        return token
    # Java escapes a character beyond 16 bits as two halves.
    text = _ESCAPE.sub(character, token[1:-1])
    return text.encode("utf-16", "surrogatepass").decode("utf-16", "replace")


def _quoted(text: str) -> str:
    return "'" + text.replace("\\", "\\\\") + "'"
