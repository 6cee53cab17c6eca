import csv
import gzip
import io
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from pandas.testing import assert_frame_equal

from fastmine import DataError, DataWarning, read_table

WINE = Path(__file__).parents[1] / "examples" / "wine.csv"
CLEAN = "size,count,kind\n1.5,10,a b\n2.25,2000,c\n-3.0,30,c\n"
TABLE = pd.DataFrame({"size": [1.5, 2.25, -3], "count": [10, 2000, 30], "kind": ["a b", "c", "c"]})
EUROPEAN = CLEAN.replace(",", ";").replace(".", ",")
QUOTED = "".join('"' + line.replace(",", '","') + '"\n' for line in CLEAN.splitlines())


@pytest.fixture(scope="module")
def read(tmp_path_factory):
    path = tmp_path_factory.mktemp("reading") / "it's [a] table.csv"

    def read(content, **options):
        path.write_bytes(content.encode() if isinstance(content, str) else content)
        return read_table(path, **options)

    return read


def cells(frame):
    return frame.astype(object).where(frame.notna(), None).to_numpy().tolist()


def test_wine_is_read_as_by_pandas():
    assert_frame_equal(read_table(WINE), pd.read_csv(WINE), check_exact=True)


SAVED_FORMS = {
    "clean": CLEAN,
    "gzip": gzip.compress(CLEAN.encode(), mtime=0),
    "tabs": CLEAN.replace(",", "\t"),
    "bars": CLEAN.replace(",", "|"),
    "aligned with spaces": CLEAN.replace("a b", '"a b"').replace(",", "   "),
    "decimal commas": EUROPEAN,
    "thousands points": EUROPEAN.replace("2000", "2.000"),
    "thousands spaces": EUROPEAN.replace("2000", "2\u00a0000"),
    "thousands commas": CLEAN.replace("2000", '"2,000"'),
    "typographic minus": CLEAN.replace("-", "\u2212"),
    "sep line": "sep=;\n" + EUROPEAN,
    "full-width digits": CLEAN.replace("2.25,2000", "\uff12\uff0e\uff12\uff15,\uff12000"),
    "spaces at both ends": " "
    + CLEAN.replace("a b", '"a b"').replace(",", " ").replace("\n", " \n "),
    "crlf": CLEAN.replace("\n", "\r\n"),
    "cr": QUOTED.replace("\n", "\r"),
    "no last line end": CLEAN.strip(),
    "empty lines": "\n" + CLEAN.replace("\n", "\n\n"),
    "lines of spaces": CLEAN.replace("\n", "\n  \n"),
    "rows of separators": CLEAN.replace("\n", "\n,,\n") + " , , \n" * 300,
    "spaces": CLEAN.replace(",", " , "),
    "quotes": QUOTED,
    "spaces around quotes": QUOTED.replace(",", " , "),
    "trailing separators": CLEAN.replace("\n", ",\n"),
    "trailing separator in the header": CLEAN.replace("kind", "kind,"),
    "trailing separator in the rows": CLEAN.replace("\n", ",\n").replace("kind,", "kind"),
    "title": "Survey\n" + CLEAN,
    "title with commas": "Survey, 2024\n" + CLEAN,
    "padded title": "Survey;;\n;;\n" + EUROPEAN,
    "export details": "Source,lab,\nRows,3,\n,,\n" + CLEAN,
    "comments": "# one\n# two\n# three\n# four\n# five\n" + CLEAN,
    "group names": "Measured,,Judged\n" + CLEAN,
}


@pytest.mark.parametrize("form", SAVED_FORMS)
def test_saved_forms_give_the_clean_table(read, form):
    assert_frame_equal(read(SAVED_FORMS[form]), TABLE, check_exact=True)


def test_the_frame_can_be_written_to(read):
    frame = read(CLEAN)
    frame.loc[0, "size"] = 7.5
    frame.loc[0, "count"] = 7
    assert cells(frame)[0] == [7.5, 7, "a b"]


def test_layout_is_recorded(read):
    assert read(("Survey\n\n" + EUROPEAN).encode("utf-16")).attrs["layout"] == {
        "format": "text",
        "encoding": "utf-16",
        "separator": ";",
        "decimal": ",",
        "header_line": 3,
        "first_data_line": 4,
    }


@pytest.mark.parametrize(
    ("word", "encoding"),
    [
        *[("Łódź 東京", name) for name in ("utf-8", "utf-8-sig", "utf-16", "utf-16-le")],
        *[(word, "cp1252") for word in ("café", "München Köln Gießen", "São João", "£3")],
    ],
)
@pytest.mark.parametrize("n_plain", [1, 50_000])
def test_encodings(read, word, encoding, n_plain):
    frame = read(("name,x\n" + "abc,1\n" * n_plain + f"{word},2\n").encode(encoding))
    assert list(frame) == ["name", "x"]
    assert frame["name"].iloc[-1] == word


@pytest.mark.parametrize(
    ("word", "encoding"),
    [
        *[(word, "cp1250") for word in ("żółty Łódź", "Plzeň Příbram")],
        ("Москва", "cp1251"),
        ("とうきょう", "cp932"),
    ],
)
@pytest.mark.filterwarnings("ignore:.*too few letters")
def test_other_code_pages(read, word, encoding):
    text = f"name,x\n{word},2\n" + "London,1\n" * 100
    assert cells(read(text.encode(encoding)))[0] == [word, 2]


@pytest.mark.parametrize(
    ("text", "names", "n_rows"),
    [
        ("1,2,3\n4,5,6\n", ["x0", "x1", "x2"], 2),
        ("1,5;2,5\n3,5;4,5\n", ["x0", "x1"], 2),
        ("?,,a\n1,2,b\n3,4,c\n", ["x0", "x1", "x2"], 3),
        ("a,,\nb,1,2\nc,3,4\n", ["x0", "x1", "x2"], 3),
        ("y,n,a\nn,n,b\ny,y,a\n", ["x0", "x1", "x2"], 3),
        ("Survey\n1,2,a\n3,4,b\n", ["x0", "x1", "x2"], 2),
        ("x y\n1 100\n2 200\n", ["x", "y"], 2),
        ("1.5 a\n2.5 b\n3.5 a\n", ["x0", "x1"], 3),
        ("price\n1 100\n2 200\n", ["price"], 2),
        ("1.5\n2.5\n", ["x0"], 2),
        ("name\nAnn Lee\nBo\n", ["name"], 2),
        ("Survey,,\np,q,r\ny,n,a\nn,n,b\n", ["p", "q", "r"], 2),
        (",name\n0,Ann\n1,Bo\n", ["x0", "name"], 2),
        (",age\nAnn,unknown\nBo,3\nCy,4\n", ["x0", "age"], 3),
        ("a,a,,a_2,x2\n1,2,3,4,5\n", ["a", "a_3", "x2_2", "a_2", "x2"], 1),
        ("a,b\n1,\n2,\n", ["a", "b"], 2),
        ("id,2019,2020\n1,5,6\n2,7,9\n", ["id", "2019", "2020"], 2),
        ("0,1,2\n" + "0.5,0.1,0.7\n" * 5, ["0", "1", "2"], 5),
    ],
)
def test_no_row_or_column_is_lost(read, text, names, n_rows):
    frame = read(text)
    assert (list(frame), len(frame)) == (names, n_rows)


@pytest.mark.parametrize(
    ("written", "kind", "expected"),
    [
        (["1", "-2", "+3"], "i", [1, -2, 3]),
        (["1", "?", "NA", "", " ", "#DIV/0!"], "f", [1, None, None, None, None, None]),
        (["1.0", "2.0"], "f", [1, 2]),
        (["1e3", "-inf", "1.234"], "f", [1000, -np.inf, 1.234]),
        (["1.234", "5.678"], "f", [1.234, 5.678]),
        (["0.30000000000000004", "?"], "f", [0.1 + 0.2, None]),
        (["", ""], "f", [None, None]),
        (["9007199254740993", "1"], "i", [2**53 + 1, 1]),
        (["9007199254740993", ""], "O", ["9007199254740993", None]),
        (["12345678901234567890123", "1"], "O", ["12345678901234567890123", "1"]),
        (["01", "1", "001"], "O", ["01", "1", "001"]),
        (["None", "NA", "?", "low", ""], "O", ["None", "NA", "?", "low", None]),
        (["None", "NA"], "O", ["None", "NA"]),
        (["yes", "no", "True"], "O", ["yes", "no", "True"]),
        (['"a,\n""b"""', '5" nail'], "O", ['a,\n"b"', '5" nail']),
        (["2024-02-29", "NA"], "M", [pd.Timestamp("2024-02-29"), None]),
        (["2024-01-02T03:04+01:00"], "M", [pd.Timestamp("2024-01-02 03:04+01:00")]),
        (["\uff101", "\uff11"], "O", ["\uff101", "\uff11"]),
        (["2024-01-02 03:04:05.1234567"], "M", [pd.Timestamp("2024-01-02 03:04:05.123456")]),
        (["2023-02-29"], "O", ["2023-02-29"]),
        (["01/02/2024"], "O", ["01/02/2024"]),
    ],
)
@pytest.mark.filterwarnings("ignore:.*write them as 2024-12-31")
def test_types(read, written, kind, expected):
    frame = read("id,x\n" + "".join(f"{i},{cell}\n" for i, cell in enumerate(written)))
    assert frame["x"].dtype.kind == kind
    assert [row[1] for row in cells(frame)] == expected


@pytest.mark.parametrize(("cell", "value"), [("1.5", 1.5), ("007", "007"), ("0x1F", "0x1F")])
def test_the_last_cell_has_a_say_in_the_type(read, cell, value):
    assert read("x\n" + "1\n" * 25_000 + cell)["x"].iloc[-1] == value


def test_a_word_among_numbers_is_pointed_out(read):
    with pytest.warns(DataWarning, match="line 22 has 'about 3' in column 'x'"):
        frame = read("x\n" + "".join(f"{i}.5\n" for i in range(20)) + "about 3\n")
    assert cells(frame)[-2:] == [[19.5], [None]]


def test_a_column_with_the_other_decimal_mark_is_pointed_out(read):
    with pytest.warns(DataWarning, match=r"line 3 has '1\.10' in column 'version'"):
        frame = read("a;b;version\n1,5;2,5;1\n3,5;4,5;1.10\n")
    assert cells(frame) == [[1.5, 2.5, "1"], [3.5, 4.5, "1.10"]]


@pytest.mark.parametrize(
    ("written", "value"), [("12%", 0.12), ("$1,200", 1200), ("-3,5 €", -3.5), ("(3)", -3)]
)
def test_amounts_are_numbers(read, written, value):
    assert cells(read(f"n;x\n1;\n2;{written}\n")) == [[1, None], [2, value]]


@pytest.mark.parametrize("odd", ["45292", "2023-02-29", "1/2/24", "01.02.24"])
def test_dates_that_stay_text_are_pointed_out(read, odd):
    with pytest.warns(DataWarning, match=f"line 5 has '{odd}' in column 'day'"):
        read(f"n,day\n1,2024-01-01\n2,NA\n3,2024-01-03\n4,{odd}\n5,2024-01-05\n")


@pytest.mark.parametrize("form", ["%d/%m/%Y", "%-m/%-d/%y", "%-d-%b-%y", "%Y-%-m-%-d"])
def test_dates_in_other_forms(read, form):
    days = list(pd.to_datetime(["2024-01-31", "2024-02-01", "2024-02-02"]))
    assert list(read("n,day\n" + "".join(f"1,{day:{form}}\n" for day in days)).day) == days


def test_many_doubts_are_summed_up(read):
    with pytest.warns(DataWarning) as caught:
        read("a," * 30 + "\n" + "1/2/2024," * 30)
    assert len(caught) == 11
    assert "20 more of its columns" in str(caught[-1].message)


def test_a_cell_may_hold_a_long_document(read):
    document = "words, words\n" * 20_000 + "end"
    assert cells(read(f'n,text\n1,"{document}"\n2,b\n')) == [[1, document], [2, "b"]]


def test_overrides(read):
    assert cells(read("a:b\n1.234:é\n".encode("cp850"), separator=":", encoding="cp850")) == [
        [1.234, "é"]
    ]
    assert cells(read("a;b\n1.234;x\n", decimal=",")) == [[1234, "x"]]
    assert cells(read("a,b\nc,d\n", header=False)) == [["a", "b"], ["c", "d"]]
    assert read("1,2\n3,4\n", header=True).to_dict("list") == {"1": [3], "2": [4]}
    assert cells(read(CLEAN, symbolic="size", ignore=["count", "kind"]))[-1] == ["-3.0"]


@pytest.mark.parametrize(
    ("content", "options", "message"),
    [
        (CLEAN + "\n1,2\n", {}, r"line 6 \('1,2'\) has 2 cells, but line 2 has 3"),
        ("a,b\n" + "1,2\n" * 999 + "1,2,3\n", {}, "line 1001 .* has 3 cells"),
        ('a,b\n1,"x\ny"\n2\n', {}, "line 4 .* has 1 cell,"),
        ("a,b,c\n1,2\n3,4,5\n", {}, "line 2 .* has 2 cells"),
        ("a,b\n1,2,3\n4,5,6\n", {}, "line 1 .* has 2 cells"),
        ("1,2\n3,4,5\n6,7,8\n", {}, "line 1 .* has 2 cells"),
        ("x\n1,5\n2,5\n", {}, "line 1 .* set separator"),
        ('a,b\n1,"x\n2,y\n', {}, "line 2 .* quote that is not closed"),
        ("a,b\n" + "1,x\n" * 999 + '1,"x\n2,"y\n', {}, "line 1001 .* quote that is not closed"),
        ("a;b\n1;x\n1.234;y\n", {}, r"line 3 has '1\.234' in column 'a'.* set decimal"),
        ("a\tb\n1,234\tx\n", {}, "line 2 has '1,234' in column 'a'.* set decimal"),
        ("a,b\ncm,kg\n1,2\n3,4\n", {}, "line 2 .*cm, kg.* units"),
        ("a,b\n-,-\n1,2\n3,4\n", {}, "line 2 .* units"),
        ("land,2019,2020\n" + "a,5,9\n" * 5, {}, "line 1 .* set header"),
        ("a,b\n", {}, "no rows below the header"),
        ("", {}, "empty"),
        (" \n,,\n", {}, "empty"),
        (bytes(range(256)), {}, "binary"),
        (CLEAN + "1,2,a\0\n", {}, "line 5 holds binary"),
        (gzip.compress(CLEAN.encode(), mtime=0)[:-9], {}, "cut short"),
        (b"PK\x03\x04\x14\0", {}, "cut short"),
        (b"PAR1\x15\x04", {}, "Parquet"),
        ("% iris\n\n@RELATION iris\n", {}, "no @data"),
        (b"a\n\xe9\n", {"encoding": "utf-8"}, "line 2 has the byte 0xe9"),
        (CLEAN, {"encoding": "western"}, "unknown"),
        (CLEAN, {"ignore": ["mass"]}, "ignore names 'mass'"),
        (CLEAN, {"separator": "::"}, "one ASCII character"),
        (CLEAN, {"decimal": ";"}, "decimal must be"),
        (CLEAN, {"header": 0}, "header must be"),
    ],
    ids=lambda value: repr(value)[:30],
)
def test_refusals_are_one_line_with_the_cause(read, content, options, message):
    with pytest.raises(DataError, match=message) as error:
        read(content, **options)
    assert "\n" not in str(error.value)


def test_a_path_is_the_name_of_one_local_file(tmp_path):
    (tmp_path / "a.csv").write_text(CLEAN)
    with pytest.raises(DataError, match=r"\*\.csv: cannot be opened"):
        read_table(tmp_path / "*.csv")
    with pytest.raises(DataError, match="folder"):
        read_table(tmp_path)


@settings(derandomize=True, max_examples=150, deadline=None, database=None)
@given(
    rows=st.lists(
        st.tuples(
            st.integers(-(2**63), 2**63 - 1),
            st.floats(allow_nan=False, allow_infinity=False),
            st.none() | st.text("ab é\"',;\t|\n", max_size=6).map(lambda text: f"w{text}z"),
        ),
        min_size=1,
        max_size=8,
    ),
    separator=st.sampled_from(",;\t|"),
    quoting=st.sampled_from([csv.QUOTE_MINIMAL, csv.QUOTE_ALL]),
    encoding=st.sampled_from(["utf-8", "utf-8-sig", "utf-16"]),
)
def test_round_trip(read, rows, separator, quoting, encoding):
    text = io.StringIO()
    writer = csv.writer(text, delimiter=separator, quoting=quoting)
    writer.writerows([("whole", "real", "word"), *rows])
    frame = read(text.getvalue().encode(encoding), decimal=".")
    assert list(frame) == ["whole", "real", "word"]
    assert cells(frame) == [list(row) for row in rows]


def test_a_single_unit_under_the_header_is_no_row(read):
    with pytest.raises(DataError, match=r"line 2 .* row of units"):
        read("a,price,class\n,$,\n1,2.5,x\n2,3.5,y\n3,4.5,x\n")


@pytest.mark.parametrize("mark", ",.")
def test_whole_numbers_beside_a_last_zero_show_thousands(read, mark):
    written = ["950", "12", "7", f"1{mark}230", f"4{mark}804"]
    assert list(read("n\tx\n" + "".join(f"1\t{x}\n" for x in written)).x) == [
        950,
        12,
        7,
        1230,
        4804,
    ]
