import gzip
import io
import re
import zipfile
from datetime import date
from pathlib import Path

import pytest

from catalog_store.model import limits
from catalog_store.model.errors import InvalidInputError, TooLargeError
from catalog_store.rows.formats import Container
from catalog_store.rows.upload import ReadOptions, open_upload

SAVED = Path(__file__).with_name("libreoffice")
ORDERS = (SAVED / "orders-en-US.xlsx").read_bytes()
CODES = (SAVED / "codes.xlsx").read_bytes()
EARLY = (SAVED / "early.xlsx").read_bytes()
SHEET = "xl/worksheets/sheet1.xml"


@pytest.fixture
def xlsx(uploads):
    return uploads(Container.XLSX)


@pytest.fixture
def zips(uploads):
    return uploads(Container.ZIP)


def zipped(files, method=zipfile.ZIP_DEFLATED):
    buffer = io.BytesIO()
    with zipfile.ZipFile(buffer, "w", method) as archive:
        for name, content in files.items():
            archive.writestr(name, content)
    return buffer.getvalue()


def unzipped(body):
    with zipfile.ZipFile(io.BytesIO(body)) as archive:
        return {name: archive.read(name) for name in archive.namelist()}


def with_prefixes(body):
    """As Microsoft's Open XML SDK writes a sheet."""
    files = unzipped(body)
    prefixed = re.sub(rb"<(/?)(\w+[ />])", rb"<\1x:\2", files[SHEET]).replace(b"xmlns=", b"xmlns:x=")
    return zipped(files | {SHEET: prefixed})


def with_rows(*rows, saved=ORDERS):
    """The saved workbook, with these rows of XML for its sheet's."""
    files = unzipped(saved)
    before, _, rest = files[SHEET].partition(b"<sheetData>")
    after = rest.partition(b"</sheetData>")[2]
    content = "".join(f'<row r="{number}">{cells}</row>' for number, cells in rows)
    return zipped(files | {SHEET: before + f"<sheetData>{content}</sheetData>".encode() + after})


def text(address, value):
    return f'<c r="{address}" t="inlineStr"><is><t>{value}</t></is></c>'


@pytest.mark.parametrize("tag", ["en-US", "en-GB", "de-DE"])
def test_a_workbook_needs_no_option_in_any_locale(xlsx, tag):
    assert xlsx.load((SAVED / f"orders-{tag}.xlsx").read_bytes()) == [
        (1, "Zoë Müller", "01067", date(2026, 3, 1), 1100.1, 1212.5, 0.125, True),
        (2, "Bo, Jr", "10115", date(2026, 3, 15), 2200.2, 0.25, 0.0, False),
        (3, "Ed", "SW1A 1AA", date(2026, 4, 2), -999.99, None, 0.1, True),
    ]


def test_a_report_is_asked_about_by_the_sheets_own_row_numbers(xlsx):
    report = (SAVED / "report.xlsx").read_bytes()
    rows, asked = xlsx.settle(report)
    assert asked == ["sheet", "skip_rows", "skip_last", "null"]
    assert rows == [("North", 0.3, 0.15, "two\nlines"), ("South", 1.125, None, None), ("West", 4, 2, None)]
    options = {"sheet": "March", "skip_rows": 1, "skip_last": 1}
    assert xlsx.refusal(report, **options).message.startswith("Line 7, column 'Per parcel': '#DIV/0!'")
    assert "Net weight" in xlsx.infer(report, null=("#DIV/0!",), **options)
    assert [one["value"] for one in xlsx.refusal(report, sheet="May").details["choices"]] == [
        "March",
        "Rates",
    ]


def test_a_comma_in_a_text_cell_does_not_change_the_numbers_beside_it(xlsx):
    body = with_rows((1, text("A1", "n")), (2, '<c r="A2"><v>1.125</v></c>'), (3, text("A3", "2,5")))
    assert xlsx.settle(body) == ([(1.125,), (2.5,)], ["decimal"])


@pytest.mark.parametrize("result", ["", "<v/>", "<v></v>"])
def test_a_formula_that_was_never_worked_out_is_not_taken_for_null(xlsx, result):
    body = with_rows((1, text("A1", "n")), (2, f'<c s="0" r="A2"><f>1+1</f>{result}</c>'))
    for written in (body, with_prefixes(body)):
        assert "A2 has a formula whose result was never saved" in xlsx.refusal(written).message


def test_a_code_keeps_the_zeros_that_its_format_shows(xlsx, csv):
    rows = xlsx.load(CODES)
    assert rows[0][:4] == ("02134", "02134-1234", "02134", "06 12 34 56 78")
    assert [row[:-1] for row in rows] == [row[:-1] for row in csv.load((SAVED / "codes.csv").read_bytes())]
    assert [row[-2:] for row in rows] == [(1, 1.5), (20, 20.0), (300, 300.0)]
    assert xlsx.load(with_prefixes(CODES)) == rows


def test_a_codes_format_rounds_nothing_and_needs_no_address(xlsx):
    [style] = re.findall(r'<c r="B3" s="(\d+)"', unzipped(CODES)[SHEET].decode())
    cells = [f'<c><v>1</v></c><c s="{style}"><v>{number}</v></c>' for number in (2134, 2134.5, -7)]
    body = with_rows((1, text("A1", "n") + text("B1", "zip")), *enumerate(cells, 2), saved=CODES)
    assert xlsx.load(body) == [(1, "02134"), (1, "2134.5"), (1, "-7")]


# Calamine refuses the first grid by itself, and asks for 3 GB for the second.
@pytest.mark.parametrize("row", [1048576, 6000])
def test_cells_far_apart_are_refused_and_spare_the_server(xlsx, row):
    body = with_rows((1, text("A1", "n")), (row, text(f"XFD{row}", "x")))
    assert "far from the others" in xlsx.refusal(body, kind=TooLargeError).message


def test_a_zip_of_one_file_loads_whatever_the_request_calls_it(zips, csv):
    archive = zipped({"export/a.csv": "id\n1\n", "__MACOSX/export/._a.csv": "x", "export/.DS_Store": "x"})
    assert zips.load(archive) == csv.load(archive) == [(1,)]
    assert csv.load(zipped({"rows": "id\n1\n"})) == [(1,)]
    assert zips.load(zipped({"a.ndjson.gz": gzip.compress(b'{"id": 2}')})) == [(2,)]
    assert len(zips.load(zipped({"orders.xlsx": ORDERS}))) == len(csv.load(ORDERS)) == 3


@pytest.mark.parametrize(
    ("body", "words"),
    [
        (zipped({"a.csv": "id", "b.csv": "id"}), "holds 2 files, such as 'a.csv', 'b.csv'"),
        (zipped({}), "holds no file"),
        (zipped({"a.pdf": "id"}), "does not say which format"),
        (zipped({"a.zip": zipped({"a.csv": "id"})}), "another zip"),
        (zipped({"a.csv": "id"}, zipfile.ZIP_BZIP2), "unusual compression"),
        (zipped({"a.csv": "id\n1\n"})[:-9], "not a whole, valid zip"),
        (zipped({"a.csv": "id\n1\n"}, zipfile.ZIP_STORED).replace(b"id\n1", b"id\n2"), "CRC"),
        (zipped({"mimetype": "x", "content.xml": "x"}), "OpenDocument"),
        (zipped({"xl/workbook.xml": "<"}), "not a whole, valid .xlsx"),
        (b"\xd0\xcf\x11\xe0\xa1\xb1\x1a\xe1", "old .xls workbook"),
        (b"id\n1\n", "not a .zip"),
        (zipped({"a.csv": "id"})[:-6] + b"\xff\0\0\0\0\0", "not a whole, valid zip"),
        (zipped({"a.csv": "id"}).replace(b"a.csv", b"\0.csv"), "does not say which format"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_any_other_archive_is_refused_for_what_it_is(zips, body, words):
    assert words in zips.refusal(body, kind=InvalidInputError).message


@pytest.mark.parametrize("is_workbook", [False, True])
def test_a_zip_is_limited_by_what_it_expands_to(is_workbook):
    long = "x" * 2 * limits.MIB
    bomb = io.BytesIO(with_rows((1, text("A1", long))) if is_workbook else zipped({"a.csv": long}))
    with (
        pytest.raises(TooLargeError, match="larger than"),
        open_upload(bomb, Container.ZIP, ReadOptions(), max_bytes=limits.MIB),
    ):
        pass


def numbers(*spelled):
    cells = [(row, f'<c r="A{row}"><v>{number}</v></c>') for row, number in enumerate(spelled, 2)]
    return with_rows((1, text("A1", "n")), *cells)


def test_a_workbooks_numbers_lose_their_noise_and_no_digit(xlsx):
    assert xlsx.load(numbers("3300.2999999999997", "1712345678.123456")) == [(3300.3,), (1712345678.123456,)]
    assert xlsx.load(numbers("1234567890123456", "1E+17")) == [(1234567890123456,), (10**17,)]
    assert "more digits than a workbook keeps" in xlsx.refusal(numbers("12345678901234568")).message


def test_text_that_may_have_thousands_is_not_taken_for_a_typed_number(xlsx):
    body = with_rows((1, text("A1", "n")), (2, text("A2", "1.200")), (3, '<c r="A3"><v>1.125</v></c>'))
    assert xlsx.refusal(body).details["row"] == 2
    assert xlsx.load(body, decimal=",") == [(1200,), (1.125,)]


def test_the_zeros_that_a_library_writes_for_formulas_are_not_taken_for_results(xlsx):
    body = with_rows((1, text("A1", "n")), (2, '<c r="A2"><f>1-1</f><v>0</v></c>'))
    assert xlsx.load(body) == [(0,)]
    files = unzipped(body)
    files["xl/workbook.xml"] = files["xl/workbook.xml"].replace(b"<calcPr ", b'<calcPr fullCalcOnLoad="1" ')
    assert "never saved" in xlsx.refusal(zipped(files)).message


@pytest.mark.parametrize("sheet", ["Sentinel", "Victorian"])
def test_a_date_that_would_load_as_another_is_refused(xlsx, sheet):
    assert xlsx.refusal(EARLY, sheet=sheet).message.startswith("Line 3 has a date before March 1900")


def test_excels_early_dates_are_counted_its_way(xlsx):
    files = unzipped(EARLY) | {
        "docProps/app.xml": "<Properties><Application>Microsoft Excel</Application></Properties>"
    }
    assert xlsx.load(zipped(files), sheet="Sentinel") == [(date(1900, 3, 1),), (date(1900, 1, 2),)]


def test_day_zero_does_not_turn_dates_into_text(xlsx):
    [choice, _] = xlsx.refusal(EARLY, sheet="Zero").details["choices"]
    rows = xlsx.load(EARLY, sheet="Zero", null=(choice["value"],))
    assert rows == [(date(1900, 3, 1),), (None,), (date(2026, 3, 1),)]
