import bz2
import gzip
import io
import lzma
import zipfile
from datetime import date, datetime
from decimal import Decimal
from pathlib import Path

import numpy as np
import openpyxl
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from pandas.testing import assert_frame_equal

from fastmine import DataError, DataWarning, read_table
from fastmine.data.files import records, source
from fastmine.data.files.streaming import open_batches

TABLE = pd.DataFrame({"size": [1.5, 2.25, -3], "count": [10, 2000, 30], "kind": ["a b", "c", "c"]})
ROWS = [list(TABLE), *TABLE.to_numpy().tolist()]
CSV = TABLE.to_csv(index=False).encode()
HEADER = "@relation r\n@attribute size real\n@attribute count integer\n@attribute kind {'a b',c}\n"
ARFF = HEADER + "@data\n1.5,10,'a b'\n2.25,2000,c\n-3,30,c\n"


def workbook(**sheets):
    book = openpyxl.Workbook()
    book.remove(book.active)
    for name, rows in sheets.items():
        sheet = book.create_sheet(name)
        sheet.sheet_state = "hidden" if name == "hidden" else "visible"
        for row in rows:
            sheet.append(row)
    book.save(file := io.BytesIO())
    return file.getvalue()


def parquet(table):
    pq.write_table(pa.table(table), file := io.BytesIO())
    return file.getvalue()


def zipped(members):
    with zipfile.ZipFile(file := io.BytesIO(), "w", zipfile.ZIP_DEFLATED) as archive:
        for name, content in members.items():
            archive.writestr(name, content)
    return file.getvalue()


def cells(frame):
    return frame.astype(object).where(frame.notna(), None).to_numpy().tolist()


@pytest.fixture
def path(tmp_path):
    return tmp_path / "_it's [a] table.csv"


@pytest.fixture
def read(path):
    def read(content, **options):
        path.write_bytes(content.encode() if isinstance(content, str) else content)
        return read_table(path, **options)

    return read


FILES = {
    "text gzip": gzip.compress(CSV),
    "text bz2": bz2.compress(CSV),
    "text xz": lzma.compress(CSV),
    "text zstd": pa.compress(CSV, "zstd", asbytes=True),
    "text zip": zipped({"in/": b"", "in/t.csv": CSV, "__MACOSX/in/._t.csv": b"\0"}),
    "xlsx": workbook(data=ROWS),
    "xlsx titled": workbook(data=[["Survey"], [], *ROWS[:2], [], *ROWS[2:]]),
    "xlsx indented": workbook(data=[[], *([None, *row] for row in ROWS)]),
    "xlsx indented below a title": workbook(data=[["Survey"], *([None, *row] for row in ROWS)]),
    "xlsx long title": workbook(data=[["Survey", None, None, None, None, "draft"], [], *ROWS]),
    "xlsx numbers as text": workbook(data=[[f" {cell}" for cell in row] for row in ROWS]),
    "xlsx decimal commas": workbook(data=[[str(c).replace(".", ",") for c in row] for row in ROWS]),
    "xlsx third sheet": workbook(empty=[], hidden=[[1]] * 99, data=ROWS),
    "xlsx zip": zipped({"t.xlsx": workbook(data=ROWS)}),
    "parquet": parquet(TABLE),
    "parquet with row labels": parquet(TABLE.set_axis([5, 3, 9])),
    "arff": ARFF.encode(),
    "arff gzip": gzip.compress(ARFF.encode()),
    "arff from Windows": ("% one\n\n" + ARFF).replace("\n", "\r\n").encode("utf-8-sig"),
    "arff utf-16": ARFF.encode("utf-16"),
    "arff loose": ARFF.replace("@attribute ", " @ATTRIBUTE\t")
    .replace(",", " ,\t")
    .replace("\n", " % it's a remark\n")
    .encode(),
    "arff with remarks": ARFF.replace("c\n-", "c\n% 1,2,c\n-").encode() + b"%\n%",
    "arff sparse": (HEADER + "@data\n{0 1.5,1 10}\n{0 2.25, 1 2000, 2 c}\n-3,30,c,{1}").encode(),
}


@pytest.mark.parametrize("name", FILES)
def test_every_format_gives_the_same_table(read, path, name):
    frame = read(FILES[name])
    assert_frame_equal(frame, TABLE, check_exact=True)
    assert frame.attrs["layout"]["format"] == name.split()[0]
    frame.loc[0, "size"] = frame.loc[0, "count"] = 7
    assert cells(read_table(path, symbolic="count", ignore=["Size"]))[1] == ["2000", "c"]
    with open_batches(path) as batches:
        assert batches.names == list(TABLE)
        assert batches.layout == {"decimal": "."} | frame.attrs["layout"]
        assert pa.Table.from_batches(batches)["kind"].to_pylist() == ["a b", "c", "c"]


@pytest.mark.parametrize("name", [name for name in FILES if "arff" not in name])
def test_a_file_cut_short_is_refused(read, name):
    with pytest.raises(DataError, match=r"cut short|cannot be read as") as error:
        read(FILES[name][:-12])
    assert "\n" not in str(error.value)


def test_choosing_a_sheet(read):
    book = workbook(notes=[["word"], ["a"]], Data=[[], ["Survey"], *ROWS])
    assert cells(read(book, sheet=0)) == [["a"]]
    for sheet in ("data", 1, None):
        assert read(book, sheet=sheet).attrs["layout"] == {
            "format": "xlsx",
            "sheet": "Data",
            "sheets": ["notes", "Data"],
            "decimal": ".",
            "header_line": 3,
            "first_data_line": 4,
        }


def test_types_in_a_sheet(read):
    rows = [
        ["x", "code", "level", "when", "flag"],
        [0.1 + 0.7, "01", "None", date(2024, 2, 29), True],
        ["?", 1, "NA", datetime(2024, 3, 1, 10, 30), False],
        ["#DIV/0!", "001", None, None, None],
    ]
    assert cells(read(workbook(data=rows))) == [
        [0.1 + 0.7, "01", "None", pd.Timestamp("2024-02-29"), "TRUE"],
        [None, "1", "NA", pd.Timestamp("2024-03-01 10:30"), "FALSE"],
        [None, "001", None, None, None],
    ]
    assert cells(read(workbook(data=[[1, 2.5], [3, "4,5"]]), decimal=",")) == [[1, 2.5], [3, 4.5]]
    with pytest.warns(DataWarning, match="line 22 has 'about 3'"):
        read(workbook(data=[["x"], *([i] for i in range(20)), ["about 3"]]))


@pytest.mark.parametrize("name", ["table.xls", "table.ods"])
def test_other_workbooks(name):
    frame = read_table(Path(__file__).parent / "workbooks" / name)
    assert list(frame) == ["size", "n", "kind", "day", "flag"]
    assert cells(frame) == [
        [1.5, 10, "é b", pd.Timestamp("2024-02-29"), "TRUE"],
        [None, 2000, "007", pd.Timestamp("2024-03-01 10:30"), "FALSE"],
    ]


def test_types_in_parquet(read):
    columns = {
        "holes": [1, None],
        "id": [2**53 + 1, None],
        "money": [Decimal("0.10"), Decimal("1234.57")],
        "day": [date(2024, 2, 29), None],
        "moment": pd.to_datetime(["2024-01-02 03:04+01:00", None]),
        "bytes": [b"a", None],
        "level": pa.array(["1", "2"]).dictionary_encode(),
        "flag": [True, False],
        "nothing": [None, None],
    }
    frame = read(parquet(columns))
    assert "".join(dtype.kind for dtype in frame.dtypes) == "fOfMMOObf"
    day, moment = pd.Timestamp("2024-02-29"), pd.Timestamp("2024-01-02 03:04+01:00")
    assert cells(frame) == [
        [1, "9007199254740993", 0.1, day, moment, "a", "1", True, None],
        [None, None, 1234.57, None, None, None, "2", False, None],
    ]
    assert cells(read(parquet({"x": [1, np.nan], "y": [[1], []]}), symbolic="x", ignore="y")) == [
        ["1"],
        [None],
    ]


def test_a_partitioned_folder(tmp_path):
    parts = {
        "zip=01/year=2024/part.2": {"x": [1]},
        "zip=01/year=2024/part.10": {"x": [2.5], "late": ["a"]},
        "zip=12/year=2025/part.0": {"x": [3]},
    }
    for name, columns in parts.items():
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_bytes(parquet(columns))
    (tmp_path / "_SUCCESS").touch()
    frame = read_table(tmp_path)[["x", "late", "zip", "year"]]
    assert cells(frame) == [[1, None, "01", 2024], [2.5, "a", "01", 2024], [3, None, "12", 2025]]
    with open_batches(tmp_path) as batches:
        assert pa.Table.from_batches(batches).select(list(frame)).to_pandas().equals(frame)
    assert cells(read_table(tmp_path / "zip=12" / "year=2025")) == [[3]]


def test_arff_quotes_and_levels(read):
    frame = read(
        r"""@relation 'my data'
        @attribute "a b" { 01, 1, Łódź, 'x, {y}', "50%", '?', NA, it's }
        @attribute 'it\'s' string
        @data
        01, 'one\ttwo\n\\ \u00e9\041'
        1, "say \"hi\""
        % a remark
        Łódź, ''
        'x, {y}', ?
        '50%', 007
        '?', '?'
        NA, ' a '
        ?, 東京
        it's, 1
        """
    )
    assert cells(frame.T) == [
        ["01", "1", "Łódź", "x, {y}", "50%", "?", "NA", None, "it's"],
        ["one\ttwo\n\\ é!", 'say "hi"', "", None, "007", "?", " a ", "東京", "1"],
    ]
    assert (list(frame), frame.attrs["layout"]["relation"]) == (["a b", "it's"], "my data")


def test_a_value_left_out_of_a_sparse_row_is_zero_or_the_first_level(read):
    assert cells(read(HEADER + "@data\n{}\n{0 ?, 2 c}\n{1 4, 2 ?}\n")) == [
        [0, 0, "a b"],
        [None, 0, "c"],
        [0, 4, None],
    ]


@pytest.mark.parametrize(
    ("pattern", "written", "expected"),
    [
        ("", "2001-04-03T12:12:12", "2001-04-03 12:12:12"),
        ('"yyyy-MM-dd HH:mm:ss.SSS"', '"2001-04-03 12:12:12.250"', "2001-04-03 12:12:12.25"),
        ("dd/MM/yy", "03/04/01", "2001-04-03"),
        ("\"d MMM yyyy 'at' h:mm a\"", "'3 Apr 2001 at 1:05 PM'", "2001-04-03 13:05"),
        ("yyyyMMddHHZ", "2001040312+0200", "2001-04-03 10:00"),
        ("yyyyMMddHHX", "2001040312-03", "2001-04-03 15:00"),
        ("'yyyy-MM-dd HH:mmXXX'", "'2001-04-03 12:00+05:30'", "2001-04-03 06:30"),
        ("'EEE MMM d HH:mm z yyyy'", "'Wed Jul 4 12:08 PDT 2001'", "2001-07-04 19:08"),
        ("'yyyy.D k:mm z'", "'2001.33 24:30 GMT+1:00'", "2001-02-01 23:30"),
        ("'yyyy-MM-dd s.S'", "'2001-04-03 7.5'", "2001-04-03 00:00:07.005"),
        ("dd/MM/yy", "3/4/1901", "1901-04-03"),
        ("\"MMMM ''yy, h 'o''clock' a\"", "\"April '01, 12 o'clock AM\"", "2001-04-01"),
    ],
)
def test_arff_dates(read, pattern, written, expected):
    frame = read(f"@relation r\n@attribute t DATE {pattern}\n@data\n{written}\n?\n{{}}\n")
    assert cells(frame) == [[pd.Timestamp(expected)], [None], [pd.Timestamp(0)]]


def test_a_year_of_two_digits_lies_within_80_years_back_and_20_ahead(read):
    years = [date.today().year + step for step in (-79, -1, 19)]
    rows = "".join(f"{year % 100:02}0615\n" for year in years)
    assert read(f"@relation r\n@attribute t date yyMMdd\n@data\n{rows}").t.dt.year.tolist() == years


@pytest.mark.parametrize(
    ("content", "options", "message"),
    [
        (CSV, {"sheet": "a"}, "delimited text, to which sheet does not apply"),
        (FILES["xlsx"], {"separator": ";"}, "workbook, to which separator does not apply"),
        (FILES["parquet"], {"header": False}, "Parquet, to which header does not apply"),
        (ARFF, {"decimal": ","}, "ARFF, to which decimal does not apply"),
        (FILES["xlsx"], {"sheet": "other"}, "no sheet 'other'; the sheets are 'data'"),
        (FILES["xlsx"], {"sheet": 1}, "no sheet 1"),
        (FILES["xlsx"], {"sheet": 1.0}, "sheet must be"),
        (workbook(data=[]), {"sheet": 0}, "'data' is empty"),
        (b"\xd0\xcf\x11\xe0" + bytes(600), {}, "cannot be read as a workbook"),
        (zipped({"a": CSV, "b": CSV}), {}, "holds 2 files"),
        (gzip.compress(FILES["parquet"]), {}, "unpack it"),
        (parquet({"x": [[1]]}), {}, "column 'x' holds lists"),
        (parquet({"x": [b"\xff"]}), {}, "column 'x' holds binary"),
        ('[{"a": 1}]', {}, "JSON"),
        (ARFF + "1,2\n", {}, "line 9 .* 2 values for 3 attributes"),
        (ARFF + "1,,c\n", {}, r"line 9 .* write \? for a missing value"),
        (ARFF + "1,2,d\n", {}, "line 9 has 'd' in column 'kind', .* declared levels"),
        (ARFF + "1,x,c\n", {}, "line 9 has 'x' in column 'count', which is not a number"),
        (ARFF + "1_0,2,c\n", {}, "line 9 has '1_0' in column 'size', which is not a number"),
        (ARFF + "1,2,'a b\n", {}, "line 9 .* quote that is not closed"),
        (ARFF + "{3 1}\n", {}, "line 9 .* indices from 0 to 2"),
        (ARFF + "1,2,c,{5}\n", {}, "line 9 .* weight 5"),
        (ARFF.replace("real", "relational"), {}, "line 2 .* 'relational'"),
        (ARFF.replace("real", "date"), {}, "line 6 has '1.5' .* not a date"),
        (ARFF.replace("real", "date ww"), {}, "line 2 has 'ww'"),
        (ARFF.replace("@data\n", ""), {}, "line 5 .* '@data'"),
        (HEADER + "@data\n", {}, "no rows"),
    ],
    ids=lambda value: value[-30:] if isinstance(value, str) else "",
)
def test_refusals_are_one_line_with_the_cause(read, content, options, message):
    with pytest.raises(DataError, match=message) as error:
        read(content, **options)
    assert "\n" not in str(error.value)


@pytest.mark.parametrize("opening", [read_table, lambda path: list(open_batches(path))])
@pytest.mark.parametrize(
    ("content", "message"),
    [
        (lambda: b"a," * records.MOST_COLUMNS + b"z", "250,001 columns"),
        (lambda: b"a" * (records.LONGEST_LINE + 1), "longer than the limit of 32 MB"),
        (lambda: gzip.compress(ARFF.encode() + b"%" * 5000), "unpacks to more than"),
        (lambda: workbook(data=ROWS), "workbook unpacks to more than"),
        (
            lambda: (
                b"@relation r\n" + b"@attribute a real\n" * 2000 + b"@data\n" + b"{}\n" * 60_000
            ),
            "60,000 sparse rows of 2,000 attributes",
        ),
    ],
)
def test_limits(path, monkeypatch, opening, content, message):
    monkeypatch.setattr(source, "_MOST_UNPACKED", 5000)
    monkeypatch.setattr(source, "_MOST_IN_WORKBOOK", 5000)
    path.write_bytes(content())
    with pytest.raises(DataError, match=message):
        opening(path)
