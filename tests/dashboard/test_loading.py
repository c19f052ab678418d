"""Loading files that the server cannot read without asking. The test stands in for the worker."""

import re
from datetime import date
from decimal import Decimal
from pathlib import Path

import pytest
from playwright.sync_api import expect

from catalog_store.model.records import Lane

pytestmark = pytest.mark.long

SAVED = Path(__file__).parents[1] / "rows/libreoffice"
# What the API's messages call the options.
RAW_NAMES = re.compile(r"[Pp]ass |\w=|[a-z]_[a-z]")


@pytest.fixture
def visitor(own_api, visit):
    opened = visit(own_api.tenant)
    opened.expect_refusal(400)
    return opened


def answer(visitor, *examples):
    for example in examples:
        expect(visitor.alert).not_to_contain_text(RAW_NAMES)
        visitor.choose(example)
    expect(visitor.alert).to_have_count(0)


def load(api, visitor):
    """Returns the rows that wait for the worker."""
    visitor.submit("Load")
    claim = api.next_claim(Lane.WRITE)
    rows = [tuple(row.values()) for row in api.catalog.private_tables.small_input(claim.job.id).to_pylist()]
    api.catalog.job_queue.succeed(claim, {})
    expect(visitor.toast).to_contain_text(f"Loaded {len(rows)} row")
    return rows


def test_what_libreoffice_saves_gives_the_same_rows_in_each_locale(own_api, visitor):
    questions = ["2026-03-01", "12.50 ÷ 100", "1100.10"]
    for name, examples in {
        "orders-en-US.csv": questions,
        "orders-en-GB.csv": questions,
        "orders-de-DE.csv": ["Zoë", "2026-03-01", "12,50 ÷ 100", "1100.10"],
        "orders-de-DE.xlsx": [],
    }.items():
        visitor.choose_file(name, (SAVED / name).read_bytes())
        answer(visitor, *examples)
        expect(visitor.column(5, visitor.dialog)).to_have_text(["1100.10", "2200.20", "-999.99"])
        visitor.fill({"Table": name})
        first, _, last = load(own_api, visitor)
        assert first == (1, "Zoë Müller", "01067", date(2026, 3, 1), Decimal("1100.1"), 1212.5, 0.125, True)
        assert last[3:6] == (date(2026, 4, 2), Decimal("-999.99"), None)
        visitor.follow("Tables")


def test_a_report_is_settled_and_retyped_and_another_file_starts_afresh(own_api, visitor):
    visitor.choose_file("Old Name.v2.csv", "id;betrag\n1;1.200\n2;950\n")
    expect(visitor.dialog.get_by_label("Table", exact=True)).to_have_value("old_name_v2")
    answer(visitor, "1200")
    visitor.choose_file("report.xlsx", (SAVED / "report.xlsx").read_bytes())
    expect(visitor.dialog.get_by_label("Table", exact=True)).to_have_value("report")
    answer(visitor, "Shipments in March", "without line 5", "without line 9", "null")

    kind = visitor.dialog.get_by_label("Type of Net weight", exact=True)
    kind.select_option("int64")
    expect(visitor.alert).to_contain_text("Line 6, column 'Net weight'")
    visitor.submit("Load")
    kind.select_option("string")
    assert [row[:3] for row in load(own_api, visitor)] == [
        ("North", "0.3", Decimal("0.15")),
        ("South", "1.125", None),
        ("West", "4", 2),
    ]

    visitor.choose_file("more.csv", "Region,Depot\nEast,7\n")
    answer(visitor, "a new column 'Depot'")
    visitor.submit("Load")
    assert own_api.next_claim(Lane.WRITE).parameters["add"] == [{"name": "Depot", "type": "int64"}]
