"""Totals, footnotes, stray quotes, odd headers and code pages, read whole and as streams."""

import io
import os
import threading
import warnings
from pathlib import Path

import numpy as np
import openpyxl
import pandas as pd
import pyarrow as pa
import pytest
from openpyxl.chart import BarChart, Reference

import fastmine as fm
from fastmine.data.files import delimited
from fastmine.data.files.reading import read_frame
from fastmine.data.files.source import Options
from fastmine.data.files.streaming import open_batches
from fastmine.project.scoring import predict_file

RNG = np.random.default_rng(3)
UNITS, PRICES = RNG.integers(5, 90, 240), RNG.integers(100, 9999, 240) / 100
TOWNS = RNG.choice(["Leeds", "York", "Bath"], 240)
ROWS = [
    [f"shop {i}", town, str(units), f"{price:.2f}"]
    for i, (town, units, price) in enumerate(zip(TOWNS, UNITS, PRICES, strict=True))
]
HEADER = ["shop", "town", "units", "price"]
SUMS = [str(UNITS.sum()), f"{PRICES.sum():.2f}"]


@pytest.fixture
def path(tmp_path, monkeypatch):
    monkeypatch.setattr(delimited, "_BLOCK", 3000)
    return tmp_path / "table"


def as_text(rows, separator=","):
    return "".join(separator.join(row) + "\n" for row in rows).encode()


def as_workbook(rows):
    book = openpyxl.Workbook()
    for row in rows:
        book.active.append([float(c) if c.replace(".", "").isdigit() else c or None for c in row])
    book.save(file := io.BytesIO())
    return file.getvalue()


def both_ways(path, content):
    """The frame, and what the user hears. A stream must give as many rows and say the same."""
    path.write_bytes(content)
    with warnings.catch_warnings(record=True, action="always") as caught:
        frame = fm.read_table(path)
    with warnings.catch_warnings(record=True, action="always") as heard, open_batches(path) as file:
        assert (file.names, sum(map(len, file))) == (list(frame), len(frame))
    said = [str(warning.message) for warning in caught]
    assert [str(warning.message) for warning in heard] == said
    return frame, " ".join(said)


FOOTERS = {
    "total": [["Total", "", *SUMS]],
    "in the second column": [["", "GRAND TOTAL:", *SUMS]],
    "with more words": [["Total for 2031", "all", *SUMS]],
    "in Polish": [["Razem", "", SUMS[0], ""]],
    "in no known words": [["The whole chain", "", *SUMS]],
    "unnamed": [["", "", *SUMS]],
    "unnamed, of one column": [[], ["", "", "", SUMS[1]]],
    "beside a mean": [["", "", SUMS[0], f"{PRICES.mean():.1f}"]],
    "rounded": [["Sum", "", "", f"{PRICES.sum():.0f}"]],
    "of rows since removed": [["Total", "", "99999", "88888.5"]],
    "and means": [["Total", "", *SUMS], ["Average", "", "", f"{PRICES.mean():.2f}"]],
    "below a rule": [["-----"], ["Total", "", *SUMS]],
    "and notes": [["", "", *SUMS], [], ["Notes:", "", "", ""], ["provisional", "", "", ""]],
    "source": [["Source: Office for Shops", " London", " in 2031"]],
    "star": [["* without tax", "", "", ""]],
    "after a gap": [["", "", "", ""], ["Prices are in pounds", "", "", ""]],
    "sentence": [["All prices were collected in the first week of May"]],
    "count": [["(240 rows)"]],
    "before blank rows": [["Total", "", *SUMS], *[["", "", "", ""]] * 2000],
}


@pytest.mark.parametrize("save", [as_text, as_workbook])
@pytest.mark.parametrize("name", FOOTERS)
def test_a_footer_is_left_out_with_a_warning(path, name, save):
    frame, said = both_ways(path, save([HEADER, *ROWS, *FOOTERS[name]]))
    assert (frame["units"].tolist(), frame["price"].tolist()) == (list(UNITS), list(PRICES))
    assert f"line {242 + (not any(FOOTERS[name][0]))} " in said
    assert "left out" in said


def test_totals_of_a_table_of_numbers_with_decimal_commas(path):
    rows = [row[2:] for row in [HEADER, *ROWS, ["", "", *SUMS]]]
    frame, said = both_ways(path, as_text(rows, ";").replace(b".", b","))
    assert (frame["price"].tolist(), "holds totals" in said) == (list(PRICES), True)


@pytest.mark.parametrize("save", [as_text, as_workbook])
@pytest.mark.parametrize(
    "row",
    [
        ["Total Fitness", "York", "12", "3.50"],
        ["Total Fitness", "", "", ""],
        ["shop 240", "", "", ""],
        ["Data Systems", "", "", ""],
        ["", "", "12", "3.50"],
        ["", "", "99999", ""],
        ["shop 240", "York", SUMS[0], "3.50"],
        ["#1 shop", "York", "12", "3.50"],
        ["Source: the shop", "York", "12", "3.50"],
    ],
    ids=",".join,
)
def test_a_real_last_row_stays(path, row, save):
    frame, said = both_ways(path, save([HEADER, *ROWS, row]))
    assert (len(frame), said) == (241, "")


@pytest.mark.parametrize(
    "text",
    [
        "a,b\n1,2\n2,3\n3,5\n",
        "a,b,c\n" + "0,0,x\n" * 9 + "0,0,\n",
        "n\n1\n1\n2\n4\n8\n",
        "sex,n\nMen,1\nWomen,2\nTotal,3\nMen,0\nWomen,0\nTotal,6\n",
        "remark\nfine\nNote: late again\n",
        'n,remark\n1,fine\n2,"late\nSource: a neighbour"\n',
    ],
)
def test_coincidences_cost_no_row(path, text):
    frame, said = both_ways(path, text.encode())
    assert (len(frame), said) == (len(pd.read_csv(path)), "")


def test_a_word_for_totals_among_numbers_costs_no_row(path):
    path.write_bytes(as_text([HEADER, *ROWS, ["shop 240", "", "all of them", "3.50"]]))
    with open_batches(path) as batches:
        assert sum(map(len, batches)) == 241


def test_a_total_that_is_no_sum_is_kept_and_pointed_out(path):
    frame, said = both_ways(path, as_text([HEADER, *ROWS, ["Total", "Paris", "12", "3.50"]]))
    assert len(frame) == 241
    assert "line 242 ('Total, Paris, 12, 3.50') is not the sum" in said


@pytest.mark.parametrize("column", [0, 1, 3])
@pytest.mark.parametrize("first", [0, 7, 210])
@pytest.mark.parametrize(
    ("opening", "closing"), [('"', '"'), ('"Big', '12"'), ('"Big', '"Small'), ('"', "x")]
)
def test_stray_quotes_swallow_no_rows(path, column, first, opening, closing):
    rows = [list(row) for row in ROWS]
    rows[first][column], rows[first + 20][column] = opening, closing
    path.write_bytes(as_text([HEADER, *rows]))
    with pytest.raises(fm.DataError, match=f"line {first + 2} .* quote"):
        fm.read_table(path)
    with (
        pytest.raises(fm.DataError, match=f"line {first + 2} .* quote"),
        open_batches(path, on_bad_row=print) as batches,
    ):
        list(batches)


def test_a_quote_that_joins_two_lines_is_pointed_out(path):
    frame, said = both_ways(path, b'n,size\n1,a\n2,"big\n3,12"\n4,b\n')
    assert len(frame) == 3
    assert "line 3 " in said


@pytest.mark.parametrize("title", ["", "Shops of 2031,,,\n\n"])
def test_a_wrapped_header_cell(path, title):
    header = title + 'shop,town,"units\nsold","price\r\nin\r\npounds"\n'
    frame, _ = both_ways(path, header.encode() + as_text(ROWS))
    assert list(frame) == ["shop", "town", "units sold", "price in pounds"]
    assert len(frame) == 240


@pytest.mark.parametrize("separator", ",\t ")
@pytest.mark.parametrize("label", ['"{}"', '"car {}"'])
def test_a_header_of_r_has_no_name_for_the_row_names(path, separator, label):
    rows = [[label.format(3 * i), f'"{r[0]}"', f'"{r[1]}"', *r[2:]] for i, r in enumerate(ROWS)]
    frame, said = both_ways(path, as_text([[f'"{name}"' for name in HEADER], *rows], separator))
    assert (list(frame), frame["units"].tolist(), said) == (["x0", *HEADER], list(UNITS), "")


def test_row_names_without_quotes_are_pointed_out(path):
    frame, said = both_ways(path, as_text([HEADER[1:], *ROWS]))
    assert (list(frame), len(frame)) == (["x0", *HEADER[1:]], 240)
    assert "one name too few" in said


def test_a_chart_sheet_is_passed_over_or_named(path):
    book = openpyxl.load_workbook(io.BytesIO(as_workbook([HEADER, *ROWS])))
    chart = BarChart()
    chart.add_data(Reference(book.active, 3, 1, 3, 9))
    book.create_chartsheet("Chart", 0).add_chart(chart)
    book.save(file := io.BytesIO())
    assert len(both_ways(path, file.getvalue())[0]) == 240
    with pytest.raises(fm.DataError, match="'Chart' is a chart"):
        fm.read_table(path, sheet=0)


def test_a_password_is_named(path):
    path.write_bytes((Path(__file__).parent / "workbooks" / "password.xlsx").read_bytes())
    for opening in (fm.read_table, open_batches):
        with pytest.raises(fm.DataError, match="has a password"):
            opening(path)


PLACES = {
    "gbk": "天津市 重庆市 南京市 杭州市 成都市 武汉市",
    "big5": "臺北市 高雄市 臺中市 新竹縣 花蓮縣",
    "euc_kr": "서울특별시 부산광역시 대구광역시 경기도",
    "cp932": "東京都 大阪府 さいたま市 札幌市",
    "cp1253": "Θεσσαλονίκη Βόλος Ιωάννινα Χανιά",
    "cp1254": "İstanbul Şanlıurfa Muğla Eskişehir Diyarbakır",  # noqa: RUF001
    "iso8859_2": "Łódź Gdańsk Świętochłowice Częstochowa Dąbrowa",
    "cp1250": "Plzeň Příbram Děčín Třebíč Šumperk Žatec",
    "cp1251": "Москва Казань Самара Пермь",
    "cp1252": "Genève Zürich Neuchâtel Besançon Orléans",
    "utf-16-be": "Łódź 東京",
}


@pytest.mark.parametrize("n_plain", [0, 20_000])
@pytest.mark.parametrize("encoding", PLACES)
@pytest.mark.filterwarnings("ignore:.*too few letters")
def test_encodings(path, encoding, n_plain):
    places = ["Leeds"] * n_plain + PLACES[encoding].split() * 20
    rows = [[place, *ROWS[i % 240][2:]] for i, place in enumerate(places)]
    content = as_text([HEADER[1:], *rows]).decode().encode(encoding)
    assert both_ways(path, content)[0]["town"].tolist() == places
    with open_batches(path) as batches:
        assert pa.Table.from_batches(batches)["town"].to_pylist() == places


def test_a_guess_from_a_single_letter_is_pointed_out(path):
    frame, said = both_ways(path, "town,n\nLeeds,1\nGdańsk,2\n".encode("cp1250"))
    assert frame["town"][1] == "Gdańsk"
    assert "as in line 3, set encoding" in said


@pytest.mark.parametrize(
    ("separator", "early", "late", "mark"),
    [
        (";", "17", "1,250", ","),
        (";", "17", "2.5", "."),
        (";", "1.250", "2.5", "."),
        (";", "NA", "2,5", ","),
        ("\t", "1,250", "2,5", ","),
        (",", "17", '"2,5"', ","),
        (",", "1.250", '"1.250,5"', ","),
        (",", "17", '"1,250.5"', "."),
    ],
)
def test_a_decimal_mark_that_shows_late(path, separator, early, late, mark):
    rows = [["box", "kg"], *[["a", early]] * 3000, ["b", late], *[["c", "3"]] * 3000]
    frame, _ = both_ways(path, as_text(rows, separator))
    with open_batches(path) as batches:
        assert batches.layout["decimal"] == frame.attrs["layout"]["decimal"] == mark


@pytest.mark.parametrize(("usual", "value"), [(".", 1.25), (",", 1250)])
def test_the_usual_mark_decides_only_what_the_file_leaves_open(path, usual, value):
    path.write_text("box;kg\n" + "a;3\n" * 3000 + "b;1.250\n")
    with pytest.raises(fm.DataError, match=r"line 3002 has '1\.250'"):
        open_batches(path)
    assert read_frame(path, Options(usual_decimal=usual))["kg"].iloc[-1] == value
    with open_batches(path, usual_decimal=usual) as batches:
        assert batches.layout["decimal"] == usual
    path.write_text("box;kg\nb;1,25\n")
    assert read_frame(path, Options(usual_decimal=usual))["kg"][0] == 1.25


def test_totals_are_not_scored_even_from_a_pipe(path):
    X = pd.DataFrame({"units": UNITS, "price": PRICES})
    model = fm.SSVTreeClassifier().fit(X, UNITS > 40)
    os.mkfifo(path)
    content = as_text([HEADER, *ROWS, *FOOTERS["unnamed"]])
    threading.Thread(target=path.write_bytes, args=[content], daemon=True).start()
    with pytest.warns(fm.DataWarning, match="line 242 .* holds totals"):
        predict_file(model, path, path.with_name("out.csv"))
    assert pd.read_csv(path.with_name("out.csv"))["prediction"].tolist() == list(UNITS > 40)
