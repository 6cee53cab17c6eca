"""What stands below a table and is no part of it: rows of totals, and footnotes."""

import math
import re
from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from functools import cache
from itertools import chain, islice, pairwise
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from fastmine.data.files.cells import numbers_of
from fastmine.data.files.layout import Layout, is_value
from fastmine.data.files.records import Text, excerpt, line_start, records
from fastmine.data.values.notation import MISSING_WORDS
from fastmine.errors import DataError

# The cells of all rows before a position, as blocks of columns.
Above = Callable[[int], Iterable[list[pa.ChunkedArray]]]

_MOST_ROWS = 100
_TOTAL = (
    r"(grand[ -]?|sub[ -]?|overall )?(totals?|sums?)|overall|all|averages?|avg|means?"
    r"|(gesamt|zwischen|end)?(summe|ergebnis)|(ins)?gesamt|(eind)?totaal|total[eit]|totales|totaux"
    r"|somm[ae]|sum{1,2}a|soma|ensemble|razem|ogółem|łącznie|celkem|spolu|összesen|yhteensä|i alt"
    r"|(genel )?toplam|σύνολο|(общий )?итого?|всего|всього|разом|jumlah"
    r"|[合总總総小] ?[计計]|[总總][和数數]|[합총소] ?계|المجموع"
)
_TOTAL_ALONE = re.compile(rf"(?i)\W*({_TOTAL})\W*").fullmatch
_TOTAL_WITHIN = re.compile(rf"(?i)^\W*({_TOTAL})\b|\b({_TOTAL})\W*$").search
_MEAN = re.compile(r"(?i)\W*(averages?|avg|means?)\W*").fullmatch
_STATISTIC = re.compile(r"(?i)\W*((max|min)(imum)?|median|count|std?\.? ?(dev)?|sd)\W*").fullmatch
_NOTE = re.compile(
    r"(?i)((data |foot)?(sources?|notes?)|n\.?b\.?|remarks?|legend|key|quellen?|hinweis"
    r"|anmerkung(en)?|stand|fuente|fonte|notas?|bron|źródło|zdroj|källa|kaynak|источник|примечание"
    r"|出典|出所|注|资料来源|資料來源|출처)( \d+)?\s*[:\uff1a]"
    r"|(generated|exported|created|printed|downloaded|extracted|prepared|(last )?updated)"
    r"(:| (on|at|by|from)\b|$)|copyright\b|end of (report|file|data)\b"
    r"|((record|row) count|(number|no\.) of (rows|records))\b"
    r"|[*†‡©※¹²³]+\s*\w|(#|//|[(\[]?\w[)\]]) +\w|\(?\d[\d,]* (rows?|records?)\b|[-=_`]{3,}$"
).match
# What stands beside the digits of an amount, such as $ or kg.
_UNIT = r"[$%€£¥]|\s*\pL+\.?$|^\pL{3} "


class Row(NamedTuple):
    """A row near the end. Its position is whatever orders the rows: an offset or a line."""

    position: int
    cells: list[str]
    after_gap: bool


class Footer(NamedTuple):
    """The position of the first row that is left out, if any, and what the user should hear."""

    position: int | None
    notes: list[str]


def find_footer(
    last_rows: Iterable[Row], layout: Layout, above: Above, line_of: Callable[[int], int]
) -> Footer:
    """`last_rows` go upwards from the end, and stop short of the first row of data.

    `above` is called only for a row that looks like totals, since it takes a pass over the file.
    """
    table = _Table(layout)
    rows: list[Row] = []
    for row, before in pairwise(chain(islice(last_rows, _MOST_ROWS), [None])):
        assert row
        if table.is_loose(row.cells) or table.label_of(row.cells) or _is_statistic(row.cells):
            rows.insert(0, row)
            continue
        if table.may_be_totals(row.cells, before.cells if before else []):
            rows.insert(0, row)
        break

    def place(row: Row) -> str:
        return f"line {line_of(row.position)} ({excerpt(', '.join(filter(None, row.cells)))})"

    even = (row.cells for row in rows if len(row.cells) == layout.width)
    numeric = {j for cells in even for j, cell in enumerate(cells) if re.search(r"\d", cell)}
    for i, row in enumerate(rows):
        sums = cache(lambda top=row: _sums(above(top.position), numeric))
        totals = table.is_totals(row.cells, sums)
        if (totals or table.is_note(row)) and all(
            table.is_loose(other.cells)
            or _is_statistic(other.cells)
            or table.is_totals(other.cells, sums)
            for other in rows[i + 1 :]
        ):
            kind = "holds totals" if totals else "is a note below the table"
            n_more = len(rows) - i - 1
            more = f", with the {n_more} row{'s' * (n_more > 1)} after it" if n_more else ""
            return Footer(row.position, [f"{place(row)} {kind} and is left out{more}"])
    doubtful = [row for row in rows if _TOTAL_ALONE(table.label_of(row.cells))]
    advice = "is not the sum of the other rows and is read as data; delete it if it holds totals"
    return Footer(None, [f"{place(row)} {advice}" for row in doubtful[-1:]])


def last_rows(text: Text, start: int, separator: str) -> Iterator[Row]:
    """The rows of a text that begin after the offset `start`, from the last one upwards."""
    stop = filled_end(text, len(text), separator)
    while (first := line_start(text, max(stop - 1, 0))) > start:
        # The last line of a cell with line breaks has an odd number of quotes.
        top, n_quotes = first, text[first:stop].count(b'"')
        while n_quotes % 2 and top > start and first - top < 2**20:
            top, below = line_start(text, top - 1), top
            n_quotes += text[top:below].count(b'"')
        found = []
        for begin in dict.fromkeys([first] if n_quotes % 2 else [top, first]):
            with suppress(DataError):
                end = text[stop : stop + 2**20].splitlines()[:1]
                found = list(records(b"".join([text[begin:stop], *end]), separator))
            if len(found) == 1:
                break
        if len(found) != 1 or begin <= start:
            return
        stop = filled_end(text, begin, separator)
        yield Row(begin, found[0].cells, len(text[stop:begin].splitlines()) > 1)


def filled_end(text: Text, stop: int, separator: str) -> int:
    """The offset after the last byte before `stop` that is no white space or separator."""
    while stop:
        start = max(0, stop - 2**16)
        if filled := len(text[start:stop].rstrip(b" \t\r\n" + separator.encode())):
            return start + filled
        stop = start
    return 0


class _Sum(NamedTuple):
    total: float = 0
    n_values: int = 0
    n_nonzero: int = 0
    largest: float = 0


_Sums = Callable[[], dict[tuple[int, str], _Sum]]


class _Table:
    """What the first rows say about a row at the end."""

    def __init__(self, layout: Layout) -> None:
        self._width, self._typed = layout.width, set(layout.typed)
        sample = list(layout.sample)
        # The sample of a short file includes its footer.
        while len(sample) > 1 and self._is_odd(sample[-1].cells):
            sample.pop()
        self._rows = [row.cells for row in sample]
        self._used = sum(map(any, zip(*self._rows, strict=True)))
        gaps = sum(b.line > a.last_line + 1 for a, b in pairwise(sample[:20]))
        self._has_gaps = gaps > 1

    def _is_odd(self, cells: list[str]) -> bool:
        filled = list(filter(None, cells))
        return len(filled) == 1 < self._width or bool(_NOTE(filled[0]) or _labels(cells))

    def _column(self, j: int, without: list[str]) -> list[str]:
        return [cells[j] for cells in self._rows if j < self._width and cells != without]

    def label_of(self, cells: list[str]) -> str:
        """A cell that announces totals, unless its column has that word in other rows too."""
        labels = _labels(cells) if len(cells) == self._width else []
        return next((cells[j] for j in labels if cells[j] not in self._column(j, cells)), "")

    def is_loose(self, cells: list[str]) -> bool:
        """Whether a row starts with words, and does not fill the columns as the others do."""
        j, first = next((j, cell) for j, cell in enumerate(cells) if cell)
        if is_value(first) or first.lower() in MISSING_WORDS:
            return False
        n_filled = sum(map(bool, cells))
        sparse = n_filled == 1 or (n_filled == 2 and self._used > 3)
        misfit = j in self._typed or not any(map(is_value, cells))
        return sparse or len(cells) != self._width or (misfit and bool(_NOTE(first)))

    def is_note(self, row: Row) -> bool:
        """Whether a row is surely no row of data, however many of its cells may be missing."""
        cells = row.cells
        if not self.is_loose(cells):
            return False
        j, text = next((j, cell) for j, cell in enumerate(cells) if cell)
        column, n_words = self._column(j, cells), len(text.split())
        longest = max((len(cell.split()) for cell in column), default=0)
        typed, gap = j in self._typed, row.after_gap and not self._has_gaps
        marked = bool(_NOTE(text)) and not any(map(_NOTE, column))
        if self._used == 1 or (longest > 5 and not gap):  # any sentence could be a cell here
            return marked and (gap or typed or len(cells) != self._width)
        if marked:
            return True
        if any(map(is_value, cells)):
            return gap and typed
        alone = sum(map(bool, cells)) == 1
        if gap:
            return typed or n_words > longest or (alone and len(cells) != self._width)
        if typed:
            return n_words > 2 or (alone and self._used > 2 and not re.search(r"\d", text))
        return n_words > max(3, 2 * longest)

    def may_be_totals(self, cells: list[str], before: list[str]) -> bool:
        """Whether a row without a known label stands out enough to be compared with the sums."""
        if len(cells) != self._width:
            return False
        filled = [j for j, cell in enumerate(cells) if cell.lower() not in MISSING_WORDS]
        numeric = [j for j in filled if re.search(r"\d", cells[j])]
        if len(filled) - len(numeric) > 1:
            return False
        if numeric == filled and self._has_blanks(cells):
            return True
        large = [j for j in numeric[:30] if self._exceeds(j, cells, before, 1.5)]
        return len(large) >= max(2, len(numeric[:30]) / 2)

    def _has_blanks(self, cells: list[str]) -> bool:
        """Whether this row lacks a cell that nearly all others have."""
        blank = (j for j, cell in enumerate(cells) if cell.lower() in MISSING_WORDS)
        columns = (self._column(j, cells) for j in blank)
        return any(sum(c.lower() in MISSING_WORDS for c in col) < len(col) / 10 for col in columns)

    def _exceeds(self, j: int, cells: list[str], before: list[str], factor: float) -> bool:
        size = _rough_size(cells[j]) / factor
        others = chain(before[j : j + 1], (row[j] for row in self._rows if row != cells))
        return size > 0 and all(size > _rough_size(other) for other in others)

    def is_totals(self, cells: list[str], sums: _Sums) -> bool:
        """A label alone is not enough, since a firm may be called Total. Nor is one sum alone."""
        if len(cells) != self._width:
            first = next(filter(None, cells))
            return bool(_TOTAL_ALONE(first.partition(":")[0])) and self._width > 1
        label, blanks = self.label_of(cells), self._has_blanks(cells)
        filled = [j for j, cell in enumerate(cells) if cell.lower() not in MISSING_WORDS]
        numeric = [j for j in filled if cells[j] != label and re.search(r"\d", cells[j])]
        if label and blanks and cells.index(label) in self._typed.intersection(filled[:1]):
            return True
        if not numeric:
            return False
        # Totals of rows that a filter has since removed match no sum.
        alone = _TOTAL_ALONE(label) and len(filled) == len(numeric) + 1
        if alone and blanks and any(self._exceeds(j, cells, [], 1.5) for j in numeric):
            return True
        found = [_match(cells[j], j, sums(), bool(label)) for j in numeric]
        matched = [each for each in found if each]
        if label:
            # A real row may well lie near the means, so those count only under their own name.
            sure = [each for each in matched if each.largest or _MEAN(label)]
            enough = bool(alone) or 2 * len(sure) >= len(found)
            return enough and any(each.n_nonzero >= 2 for each in sure)
        summed = [each for each in matched if each.n_nonzero >= 3 and each.largest]
        if len(matched) < len(found) or len(filled) > len(numeric) + 1:
            return False
        if blanks and len(filled) == len(numeric):
            return any(abs(each.total) > each.largest for each in summed) or len(summed) > 1
        return sum(abs(each.total) > 1.5 * each.largest for each in summed) > 1


def _labels(cells: list[str]) -> list[int]:
    """The positions of short cells with a word for totals, among the first few that are filled."""
    first = islice(((j, cell) for j, cell in enumerate(cells) if cell), 5)
    return [j for j, cell in first if len(cell) <= 40 and _TOTAL_WITHIN(cell)]


def _is_statistic(cells: list[str]) -> bool:
    """Whether a row starts with a word such as Max. It is left out only below totals or a note."""
    return bool(_STATISTIC(next(filter(None, cells))))


def _rough_size(cell: str) -> float:
    """The size of a number in any notation, taking a mark before three digits for thousands."""
    if not re.search(r"(^|\D)0[.,]", cell):
        cell = re.sub(r"[.,'\s](?=\d{3}[.,'\s]\d)|['\s]|,(?=\d{3}(?!\d))", "", cell)
    found = re.search(r"\d+([.,]\d+)?([eE][-+]?\d+)?", cell)
    return float(found[0].replace(",", ".")) if found else 0


def _amounts(cells: pa.Array, mark: str) -> np.ndarray:
    values, unread = numbers_of(cells, mark)
    if unread.any():
        values, _ = numbers_of(pc.replace_substring_regex(cells, _UNIT, ""), mark)
    return values[np.isfinite(values)]


def _sums(blocks: Iterable[list[pa.ChunkedArray]], wanted: set[int]) -> dict[tuple[int, str], _Sum]:
    """For those columns under each decimal mark, since the file's is not yet known."""
    sums = {(j, mark): _Sum() for j in wanted for mark in ".,"}
    for columns in blocks:
        for (j, mark), (total, count, n_nonzero, largest) in sums.items():
            values = _amounts(columns[j].combine_chunks(), mark)
            sums[j, mark] = _Sum(
                total + values.sum(),
                count + len(values),
                n_nonzero + int(np.count_nonzero(values)),
                max(largest, np.abs(values).max(initial=0)),
            )
    return sums


def _match(cell: str, j: int, sums: dict[tuple[int, str], _Sum], labelled: bool) -> _Sum | None:
    """The column's `_Sum` if the cell shows its total. For its mean, `largest` is 0."""
    for mark in ".,":
        found = sums[j, mark]
        for value in _amounts(pa.array([cell]), mark) if found.n_values else ():
            decimals = re.search(rf"[{mark}](\d+)", cell)
            unit = 10.0 ** -len(decimals[1]) if decimals else 1.0
            # The cells above may have been rounded after they were summed.
            slack = min(unit * math.sqrt(found.n_values), abs(found.total) / 100)
            slack *= bool(decimals or labelled)
            if math.isclose(value, found.total, rel_tol=1e-9, abs_tol=slack):
                return found
            if abs(value - found.total / found.n_values) <= unit / 2:
                return found._replace(largest=0)
    return None
