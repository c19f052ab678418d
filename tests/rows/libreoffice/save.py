"""Has LibreOffice save the files beside this one. It needs Debian's libreoffice-calc and python3-uno.

/usr/bin/python3 tests/rows/libreoffice/save.py
"""

import subprocess
import tempfile
import time
import uuid
from contextlib import contextmanager, suppress
from pathlib import Path

import uno
from com.sun.star.beans import PropertyValue
from com.sun.star.connection import NoConnectException
from com.sun.star.lang import Locale
from com.sun.star.util import NumberFormat

HERE = Path(__file__).resolve().parent
CSV = "Text - txt - csv (StarCalc)"
XLSX = "Calc MS Excel 2007 XML"
# The delimiter, the quote and the character set: UTF-8, or in Germany Windows-1252.
SETTINGS = {"en-US": "44,34,76", "en-GB": "44,34,76", "de-DE": "59,34,1"}

# Each cell as it would be typed into an English LibreOffice.
ORDERS = [
    ["Order", "Customer", "Postcode", "Ordered", "Amount", "Weight", "Discount", "Paid"],
    ["1", "Zoë Müller", "'01067", "=DATE(2026;3;1)", "1100.1", "1212.5", "0.125", "=TRUE()"],
    ["2", "Bo, Jr", "'10115", "=DATE(2026;3;15)", "2200.2", "0.25", "0", "=FALSE()"],
    ["3", "Ed", "SW1A 1AA", "=DATE(2026;4;2)", "-999.99", "=NA()", "0.1", "=TRUE()"],
]
ORDER_FORMATS = {
    3: NumberFormat.DATE,
    4: NumberFormat.CURRENCY,
    6: NumberFormat.PERCENT,
    7: NumberFormat.LOGICAL,
}
REPORT = [
    [],
    ["", "Shipments in March"],
    [],
    ["", "Region", "Net\nweight", "Per parcel", "Note"],
    ["", "", "kg", "kg"],
    ["", "North", "=0.1+0.2", "0.15", "two\nlines"],
    ["", "South", "1.125", "=C7/0"],
    ["", "West", "4", "2"],
    ["", "Total", "=SUM(C6:C8)"],
]
EARLY = {
    "Sentinel": [["day"], ["=DATE(1900;3;1)"], ["=DATE(1900;1;1)"]],
    "Victorian": [["day"], ["=DATE(1900;3;1)"], ["=DATE(1885;6;2)"]],
    "Zero": [["day"], ["=DATE(1900;3;1)"], ["0"], ["=DATE(2026;3;1)"]],
}
# By a column's name, its number format and its numbers. The sheet starts at B2.
CODES = {
    "zip": ("00000", 2134, 90210, 0),
    "zip4": ("00000-0000", 21341234, 902101234, 5),
    "either": ("[<=99999]00000;00000-0000", 2134, 21341234, 99999),
    "phone": ('0#" "##" "##" "##" "##', 612345678, 145678901, 33612345678),
    "mobile": ('"0"#', 7700900123, 1, 20),
    "invoice": ('[BLUE]"INV;"0000', 42, 123456, 7),
    "cpf": ('000"."000"."000-00', 1234567890, 12345678901, 191),
    "count": ("0", 1, 20, 300),
    "padded": ("000.00", 1.5, 20, 300),
}


def settings(**values):
    return tuple(PropertyValue(Name=name, Value=value) for name, value in values.items())


@contextmanager
def office():
    with tempfile.TemporaryDirectory() as profile:
        connection = f"pipe,name={uuid.uuid4().hex};urp;"
        arguments = ["--headless", f"-env:UserInstallation=file://{profile}", f"--accept={connection}"]
        with subprocess.Popen(["soffice", *arguments]):
            local = uno.getComponentContext()
            resolver = local.ServiceManager.createInstance("com.sun.star.bridge.UnoUrlResolver")
            context = None
            while context is None:
                time.sleep(0.5)
                with suppress(NoConnectException):
                    context = resolver.resolve(f"uno:{connection}StarOffice.ComponentContext")
            desktop = context.ServiceManager.createInstance("com.sun.star.frame.Desktop")
            try:
                yield desktop
            finally:
                desktop.terminate()


def new_workbook(desktop, sheets, tag, formats):
    workbook = desktop.loadComponentFromURL("private:factory/scalc", "_blank", 0, settings(Hidden=True))
    locale = Locale(*tag.split("-"), "")
    for position, (name, rows) in enumerate(sheets.items()):
        workbook.Sheets.insertNewByName(name, position)
        for row, cells in enumerate(rows):
            for column, typed in enumerate(cells):
                cell = workbook.Sheets.getByName(name).getCellByPosition(column, row)
                cell.Formula = typed
                kind = formats.get(column, NumberFormat.NUMBER)
                cell.NumberFormat = workbook.NumberFormats.getStandardFormat(kind, locale)
    workbook.CurrentController.setActiveSheet(workbook.Sheets.getByIndex(0))
    return workbook


def new_codes(desktop):
    columns = [[name, *map(str, numbers)] for name, (_, *numbers) in CODES.items()]
    rows = [["", *cells] for cells in zip(*columns, strict=True)]
    workbook = new_workbook(desktop, {"Codes": [[], *rows]}, "en-US", {})
    locale = Locale("en", "US", "")
    for column, (spelled, *_) in enumerate(CODES.values(), 1):
        key = workbook.NumberFormats.queryKey(spelled, locale, False)
        cells = workbook.Sheets.getByIndex(0).getCellRangeByPosition(column, 1, column, len(rows))
        cells.NumberFormat = key if key >= 0 else workbook.NumberFormats.addNew(spelled, locale)
    return workbook


def save(workbook, name, **options):
    workbook.storeToURL((HERE / name).as_uri(), settings(**options))


if __name__ == "__main__":
    with office() as desktop:
        for tag, options in SETTINGS.items():
            orders = new_workbook(desktop, {"Orders": ORDERS}, tag, ORDER_FORMATS)
            save(orders, f"orders-{tag}.csv", FilterName=CSV, FilterOptions=options)
            save(orders, f"orders-{tag}.xlsx", FilterName=XLSX)
        report = new_workbook(
            desktop, {"March": REPORT, "Rates": [["zone", "rate"], ["A", "2"]]}, "en-US", {}
        )
        save(report, "report.xlsx", FilterName=XLSX)
        codes = new_codes(desktop)
        save(codes, "codes.csv", FilterName=CSV, FilterOptions=SETTINGS["en-US"])
        save(codes, "codes.xlsx", FilterName=XLSX)
        save(new_workbook(desktop, EARLY, "en-US", {0: NumberFormat.DATE}), "early.xlsx", FilterName=XLSX)
