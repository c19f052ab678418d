"""Files as spreadsheets save them: formats that a column settles, and what must not turn it into text."""

import json
from datetime import date, datetime
from decimal import Decimal
from pathlib import Path

import pyarrow as pa
import pytest

from catalog_store.rows import spool
from catalog_store.rows.formats import RowFormat

SAVED = Path(__file__).with_name("libreoffice")
ORDERS = [
    (1, "Zoë Müller", "01067", date(2026, 3, 1), Decimal("1100.10"), 1212.5, 0.125, True),
    (2, "Bo, Jr", "10115", date(2026, 3, 15), Decimal("2200.20"), 0.25, 0.0, False),
    (3, "Ed", "SW1A 1AA", date(2026, 4, 2), Decimal("-999.99"), None, 0.1, True),
]


@pytest.fixture(params=[8, 2**20], ids=["many blocks", "one block"])
def blocks(request, monkeypatch):
    monkeypatch.setattr(spool, "BLOCK_BYTES", request.param)


def column(*cells, delimiter=";"):
    return f"id{delimiter}c\n" + "".join(f'{at}{delimiter}"{cell}"\n' for at, cell in enumerate(cells))


def values(rows):
    return [row[-1] for row in rows]


def choices(error):
    return [(choice["option"], choice["value"]) for choice in error.details["choices"]]


@pytest.mark.parametrize("tag", ["en-US", "en-GB", "de-DE"])
def test_what_libreoffice_saves_loads_alike_in_each_locale(csv, tag):
    rows, asked = csv.settle((SAVED / f"orders-{tag}.csv").read_bytes())
    assert rows == ORDERS
    assert asked == ["encoding"] * (tag == "de-DE") + ["date_format", "percent", "types"]


@pytest.mark.parametrize("declared", [False, True])
@pytest.mark.parametrize(
    ("cells", "spelled", "expected"),
    [
        (["3/1/2026", "3/15/2026"], "date", [date(2026, 3, 1), date(2026, 3, 15)]),
        (["3.1.2026", "15-3-2026"], "date", [date(2026, 1, 3), date(2026, 3, 15)]),
        (
            ["3/1/2026 1:05 PM", "3/15/2026"],
            "timestamp",
            [datetime(2026, 3, 1, 13, 5), datetime(2026, 3, 15)],
        ),
        (["1,200", "1212,5"], "float64", [1.2, 1212.5]),
        (["1.200", "950", "1.212,5"], "float64", [1200, 950, 1212.5]),
        (["1,200", "0.5"], "float64", [1200, 0.5]),
        (["1,200", "1,200,000"], "int64", [1200, 1200000]),
        (["1", "n/a", "#N/A", "NULL", "NA"], "int64", [1, None, None, None, None]),
        (["n/a", "2026-03-01"], "date", [None, date(2026, 3, 1)]),
    ],
)
def test_a_column_settles_its_own_format(csv, blocks, cells, spelled, expected, declared):
    body = column(*cells)
    assert csv.infer(body)["c"] == spelled
    assert values(csv.load(body, {"id": "int32", "c": spelled} if declared else None)) == expected


def test_two_columns_may_differ(csv):
    body = "a;b;x;y\n3/1/2026;3/1/2026;1,200;1,200\n3/15/2026;15/3/2026;0,5;0.5\n"
    assert csv.load(body)[0] == (date(2026, 3, 1), date(2026, 1, 3), 1.2, 1200)


@pytest.mark.parametrize("columns", [None, {"id": "int32", "a": "float64", "b": "float64"}])
def test_a_decimal_comma_in_one_column_puts_the_points_of_another_in_doubt(csv, blocks, columns):
    error = csv.refusal('id,a,b\n1,1.200,3\n2,950,"0,5"\n', columns)
    assert (error.field, choices(error)) == ("a", [("decimal", "."), ("decimal", ",")])


def test_a_point_that_was_read_before_its_column_showed_a_comma_is_not_left_so(csv, monkeypatch):
    monkeypatch.setattr(spool, "BLOCK_BYTES", 8)
    body = column("1.200", "950", "0,5", delimiter=",")
    assert csv.refusal(body, {"id": "int32", "c": "float64"}).details["row"] == 2
    assert values(csv.load(body)) == [1200, 950, 0.5]


@pytest.mark.parametrize("declared", [False, True])
@pytest.mark.parametrize(
    ("cells", "spelled", "words"),
    [
        (["3/15/2026", "1/2/2026", "15/3/2026"], "date", "the day first, but '3/15/2026' in line 2"),
        (["1.5", "2", "1,5"], "float64", "a decimal comma, but '1.5' in line 2"),
        (["$1.50", "$2", "€3"], "float64", "another currency, but '$1.50' in line 2"),
    ],
)
def test_a_column_that_mixes_formats_is_refused(csv, blocks, cells, spelled, words, declared):
    error = csv.refusal(column(*cells), {"id": "int32", "c": spelled} if declared else None)
    assert (error.field, error.details["row"]) == ("c", 4)
    assert words in error.message
    assert values(csv.load(column(*cells), types={"c": "string"})) == cells


@pytest.mark.parametrize("row_format", [RowFormat.NDJSON, RowFormat.ARROW])
def test_texts_in_other_formats_settle_their_column_too(uploads, row_format):
    def body(*days):
        if row_format == RowFormat.NDJSON:
            return "\n".join(json.dumps({"d": day}) for day in days)
        sink = pa.BufferOutputStream()
        with pa.ipc.new_stream(sink, pa.schema({"d": pa.string()})) as writer:
            writer.write_table(pa.table({"d": days}))
        return sink.getvalue().to_pybytes()

    files = uploads(row_format)
    assert files.load(body("3/1/2026", "3/15/2026"), {"d": "date"})[0] == (date(2026, 3, 1),)
    assert files.refusal(body("15/3/2026", "3/15/2026"), {"d": "date"}).details["row"] == 2


def test_an_error_quotes_the_cell_as_it_was_written(csv):
    assert (
        "'2/30/2026' is not a date" in csv.refusal(column("2/30/2026"), {"id": "int32", "c": "date"}).message
    )


@pytest.mark.parametrize(
    ("cells", "line", "settled"),
    [
        (["1", "#DIV/0!", "3"], 3, [1, None, 3]),
        (["Err:502", "2.5", "3"], 2, [None, 2.5, 3]),
        (["2026-03-01", "-"], 3, [date(2026, 3, 1), None]),
        (["3/15/2026", "1/0/1900"], 3, [date(2026, 3, 15), None]),
        (["0000-00-00", "2026-03-01"], 2, [None, date(2026, 3, 1)]),
        (["$999.99", "$2,200.20", "($5.00)"], 2, [Decimal("999.99"), Decimal("2200.20"), Decimal(-5)]),
        (["1.200,50 €", "3 €"], 2, [Decimal("1200.50"), Decimal(3)]),
        (["CHF 1'200.50", "CHF -3"], 2, [Decimal("1200.50"), Decimal(-3)]),
        (["5", "(3)"], 3, [5, -3]),
        (["$          5.00", "+$7.00", "$3.00-"], 2, [5, 7, -3]),
        (["5,50 kr", "7 kr"], 2, [Decimal("5.5"), 7]),
    ],
)
def test_what_would_make_a_column_text_is_refused_with_two_ways_out(csv, blocks, cells, line, settled):
    body = column(*cells)
    error = csv.refusal(body)
    assert (error.field, error.details["row"]) == ("c", line)
    assert values(csv.settle(body)[0]) == settled
    assert choices(error)[1] == ("types", '{"c": "string"}')
    assert values(csv.load(body, types={"c": "string"})) == cells


def test_one_choice_settles_every_amount_and_keeps_the_types_that_were_given(csv):
    error = csv.refusal("id,net,tax\n1,$5,$0.125\n", types={"id": "int32"})
    assert json.loads(choices(error)[0][1]) == {"id": "int32", "net": "decimal(18,2)", "tax": "decimal(18,3)"}


@pytest.mark.parametrize(("percent", "expected"), [("fraction", [0.125, 12]), ("number", [12.5, 1200])])
def test_percentages_are_read_as_the_option_says(csv, percent, expected):
    body = column("12,5 %", "1.200 %")
    columns = {"id": "int32", "c": "float64"}
    assert choices(csv.refusal(body, columns)) == [("percent", "fraction"), ("percent", "number")]
    assert values(csv.load(body, columns, percent=percent)) == expected


@pytest.mark.parametrize(
    "cells",
    [
        ["10115", "01067"],
        ["10115", "20095", "SW1A 1AA"],
        ["n/a", "NULL"],
        ["-", "?"],
        ["00:00:00", "12:30:00"],
        ["#DIV/0!", "a word"],
        ["$5 off", "$6"],
        ["1,2,3", "4,5"],
        ["1.2.10", "1.3.11"],
        ["50¢", "3.50"],
        ["20-13-45", "01-02-03"],
        ["3/15/2026", "15/3/2026", "soon"],
    ],
)
def test_real_text_still_loads(csv, blocks, cells):
    assert values(csv.load(column(*cells))) == cells


@pytest.mark.parametrize("columns", [None, {"id": "int64", "weight": "float64"}], ids=["new", "existing"])
@pytest.mark.parametrize(
    ("body", "asked"),
    [
        ("id,weight\n,kg\n1,70.5\n2,80\n", ["skip_rows"]),
        ("Patients\n\nid,weight\n\n,[kg]\n1,70.5\n2,80\n", ["skip_rows"]),
        ("id,weight\n1,70.5\n2,80\nTotal,150.5\n,\n\n", ["skip_last"]),
        ("id,weight\r\n1,70.5\r\n2,80\r\n\r\nTotal,150.5\r\n\r\nPrinted on Monday,\r\n", ["skip_last"]),
        ("id,weight\n1,70.5\n2,80\nTotal,150.5\nAverage,75.25\n2026-03-01,\n", ["skip_last"]),
        ("id,weight\n1,70.5\n2,80\nTotal (2 rows),150.5\n", ["skip_last"]),
        ("id,weight\n,1/min\n1,70.5\n2,80\n", ["skip_rows"]),
        ("id,weight\n1,70.5\n2,80\n\nPrinted on Monday,\n", ["skip_last"]),
        ("id,weight\n,kg\n1,70.5\n2,80\nPrinted on Monday", ["skip_rows", "skip_last"]),
    ],
)
def test_units_totals_and_notes_are_left_out_once_the_user_says_so(csv, body, asked, columns):
    assert csv.settle(body, columns) == ([(1, 70.5), (2, 80)], asked)


def test_a_row_that_only_looks_like_units_or_a_total_loads_when_told(csv):
    assert csv.load("id,size\n,big\n1,5\n2,6\n", skip_rows=0)[0] == (None, "big")
    assert csv.load("firm,rank\nShell,1\nBP,2\nTotal,3\n", skip_last=0)[-1] == ("Total", 3)


@pytest.mark.parametrize("end", ["\n", "\r\n", "\r"])
def test_skipped_lines_may_hold_anything(csv, blocks, end):
    body = end.join(["id,n", '"open', "1,2", "3,4", "a,b,c", "", '"open', ",", ""])
    assert csv.load(body, header_row=1, skip_rows=1, skip_last=3) == [(1, 2), (3, 4)]
    assert csv.refusal(body, skip_last=7).field == "skip_last"


def test_each_encoding_is_offered_with_the_word_that_it_gives(csv):
    offered = csv.refusal("name\nŁódź\n".encode("cp1250")).details["choices"]
    assert {"option": "encoding", "value": "cp1250", "example": "Łódź"} in offered
    assert csv.settle("name\nŁódź\n".encode("utf-16")) == ([("Łódź",)], ["encoding"])


@pytest.mark.parametrize(
    ("body", "options"),
    [
        ("a;c\n1.200;1.5\n950;2.25\n", {"decimal": ","}),
        ("a;c\n1.200;1,5\n950;2\n", {"decimal": "."}),
        ("a;c\n1/2/2026;3/15/2026\n", {"date_format": "%d/%m/%Y"}),
    ],
)
def test_an_option_for_one_column_does_not_make_another_text(csv, blocks, body, options):
    error = csv.refusal(body, **options)
    assert (error.field, error.details["row"], choices(error)) == ("c", 2, [("types", '{"c": "string"}')])


def test_a_code_that_looks_like_a_date_can_stay_text(csv):
    assert choices(csv.refusal(column("20-01-12", "30-12-45")))[-1] == ("types", '{"c": "string"}')


def test_a_unit_is_known_under_a_column_of_text_too(csv):
    assert csv.settle("site,temp\nname,°C\na,70\nb,71\n") == ([("a", 70), ("b", 71)], ["skip_rows"])


def test_no_choice_leaves_out_good_rows(csv):
    assert "choices" not in csv.refusal("s,n\na,1\nb\nc,3\nd,4\n").details
