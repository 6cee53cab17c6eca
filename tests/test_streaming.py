import csv
import gzip
import io

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from fastmine import DataError, read_table
from fastmine.data.files import delimited
from fastmine.data.files.streaming import numbers_of, open_batches


@pytest.fixture(scope="module")
def stream(tmp_path_factory):
    path = tmp_path_factory.mktemp("streaming") / "table"

    def stream(content, block=256, **options):
        path.write_bytes(content.encode() if isinstance(content, str) else content)
        with pytest.MonkeyPatch.context() as patch:
            patch.setattr(delimited, "_BLOCK", block)
            with open_batches(path, **options) as batches:
                rows = [list(row.values()) for batch in batches for row in batch.to_pylist()]
        return batches, rows

    stream.path = path
    return stream


def test_cells_are_as_written_and_the_layout_is_that_of_read_table(stream):
    text = "Survey\n\nid;x;;\n" + '007; 1,50 ;;\n;;;\n\n"a;b";;;\n' * 200
    batches, rows = stream(gzip.compress(text.encode("utf-16")))
    assert rows == [["007", " 1,50 "], ["a;b", ""]] * 200
    frame = read_table(stream.path)
    assert (batches.names, batches.layout) == (list(frame), frame.attrs["layout"])
    assert batches.layout["decimal"] == ","


@pytest.mark.parametrize("end", ["\n", "\r\n", "\r"])
def test_bad_rows_have_their_line(stream, end):
    text = ("a,b\n1\n" + '1,"x\ny"\n\n' * 100 + "1, 2,3\n" + "4,5\n" * 100 + "6").replace("\n", end)
    bad = []
    _, rows = stream(text, on_bad_row=lambda *row: bad.append(row))
    assert bad == [
        (2, "1", "1 cell instead of 2"),
        (303, "1, 2,3", "3 cells instead of 2"),
        (404, "6", "1 cell instead of 2"),
    ]
    assert rows == [["1", f"x{end}y"]] * 100 + [["4", "5"]] * 100
    with pytest.raises(DataError, match=r"table: line 303 .* has 3 cells"):
        stream(text.replace("1", "1,2", 1))


def test_a_late_cell_in_an_unnamed_empty_column_is_not_lost(stream):
    with pytest.raises(DataError, match=r"line 302 .* has 3 cells, but line 2 has 2"):
        stream("a,b,\n" + "1,2,\n" * 300 + "1,2,3\n")


def test_the_first_letter_beyond_ascii_settles_the_encoding(stream):
    text = "a,b\n" + "1,x\n" * 300 + "2,Düsseldorf Köln\n"
    batches, rows = stream(text.encode("cp1252"))
    assert (rows[-1], batches.layout["encoding"]) == (["2", "Düsseldorf Köln"], "cp1252")
    with pytest.raises(DataError, match="line 604 has the byte 0xfc, which is not utf-8"):
        stream(text.encode() + text.encode("cp1252"))


def test_a_block_may_end_inside_the_first_letter_beyond_ascii(stream):
    text = "a,b\n" + "1,x\n" * 62 + "12,é\n"
    assert stream(text, block=text.index("é") + 1)[1][-1] == ["12", "é"]


def test_parquet_comes_in_batches_of_its_own_types(tmp_path):
    table = pa.table({"x": np.arange(600_000), "y": np.ones(600_000)})
    pq.write_table(table, tmp_path / "t")
    with open_batches(tmp_path / "t") as batches:
        parts = list(batches)
    assert (batches.names, batches.layout) == (["x", "y"], {"format": "parquet", "decimal": "."})
    assert len(parts) > 1
    assert pa.Table.from_batches(parts).equals(table)


@settings(derandomize=True, max_examples=100, deadline=None, database=None)
@given(
    words=st.lists(st.text('aé ",\n', max_size=9).map("w{}z".format), min_size=1, max_size=9),
    block=st.integers(40, 400),
    encoding=st.sampled_from(["utf-8", "utf-8-sig", "utf-16"]),
)
def test_the_size_of_a_block_does_not_matter(stream, words, block, encoding):
    rows = [[str(i), "1.5", word] for i, word in enumerate(["é"] * 25 + words * 9)]
    text = io.StringIO()
    csv.writer(text).writerows([("n", "x", "word"), *rows])
    assert stream(text.getvalue().encode(encoding), block, encoding=encoding)[1] == rows


@pytest.mark.parametrize(
    ("cells", "decimal", "values", "unread"),
    [
        (["1.5", "-2", "007", "1e3", ""], ".", [1.5, -2, 7, 1000, np.nan], []),
        ([" 1.5 ", "?", "NA", None], ".", [1.5, np.nan, np.nan, np.nan], []),
        (["1,234.5", "1,5", "x", "0x1F", "?"], ".", [1234.5, *[np.nan] * 4], [1, 2, 3]),
        (["1,5", "2", ""], ",", [1.5, 2, np.nan], []),
        (["1.234", "1.5", "\u22121,5"], ",", [1234, np.nan, -1.5], [1]),
        ([], ".", [], []),
    ],
)
def test_numbers_of(cells, decimal, values, unread):
    found, mask = numbers_of(pa.array(cells, pa.string()), decimal)
    np.testing.assert_array_equal(found, np.array(values, float), strict=True)
    assert np.flatnonzero(mask).tolist() == unread
