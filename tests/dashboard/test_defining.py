"""Tables, namespaces and policies, made and changed from the dashboard."""

import pytest
from playwright.sync_api import expect

from catalog_store.model.records import Lane
from tests.dashboard.visitor import page_of
from tests.support.tables import ID
from tests.templates.helpers import columns_of

pytestmark = pytest.mark.long


def test_a_table_is_made_altered_moved_and_dropped_and_then_its_namespace(own_api, visit):
    tenant = own_api.tenant
    tenant.post("namespaces", {"name": "old"})
    visitor = visit(tenant, page_of(tenant, "/namespaces/db"))
    visitor.expect_refusal(400, 409)
    visitor.press("New table")
    visitor.fill(
        {"Name": " orders ", "Name of column 1": "id", "Partitioned by": "bucket(4, id), month(day)"}
    )
    visitor.dialog.get_by_label("Type of column 1", exact=True).select_option("int64")
    visitor.dialog.get_by_label("Key: column 1").check()
    visitor.submit("Create table")
    expect(visitor.dialog.get_by_label("Partitioned by")).to_have_attribute("aria-invalid", "true")
    visitor.press("Add a column")
    visitor.page.keyboard.type("day")
    visitor.dialog.get_by_label("Type of column 2", exact=True).select_option("date")
    visitor.submit("Create table")
    visitor.sees_title("orders")
    table = tenant.table("orders")
    assert (table.get()["primary_key"], table.get()["partition_by"]) == (
        ["id"],
        ["bucket(4, id)", "month(day)"],
    )

    visitor.follow("Partitions")
    visitor.press("Change partitioning")
    visitor.submit("Save", {"Partitioned by": "day"})
    expect(visitor.column(2, visitor.card("Partitioning")).first).to_have_text("day")
    visitor.follow("Schema")
    visitor.press("Change columns")
    visitor.press("Add a column")
    visitor.page.keyboard.type("rate")
    visitor.dialog.get_by_label("Type of column 3", exact=True).select_option(label="Another type…")
    visitor.submit("Save", {"Type of column 3": "decimal(9,4)", "Name of column 1": "number"})
    expect(visitor.column(1, visitor.card("Columns"))).to_have_text(["number", "day", "rate"])
    assert columns_of(table) == {"number": "int64!", "day": "date", "rate": "decimal(9,4)"}
    visitor.press("Change columns")
    visitor.press("Remove column 3")
    visitor.submit("Save")
    expect(visitor.question).to_contain_text("The column rate: it is dropped")
    visitor.press("Migrate")
    claim = own_api.next_claim(Lane.WRITE)
    assert claim.parameters["change"] == {"drop": ["rate"]}
    own_api.catalog.job_queue.succeed(claim, {"compatible": False, "breaking": []})
    visitor.page.reload()

    visitor.press("Rename")
    visitor.submit("Rename", {"Name": "sales", "Namespace": "old"})
    visitor.sees_title("sales")
    visitor.follow("old")
    visitor.press("Drop")
    visitor.submit("Drop namespace")
    expect(visitor.alert).to_have_text("Namespace old is not empty.")
    visitor.press("Close")
    visitor.follow("sales")
    visitor.press("Drop")
    visitor.submit("Drop table", {"Type the table's name": "sales"})
    visitor.sees_title("old")
    visitor.press("Drop")
    visitor.submit("Drop namespace")
    expect(visitor.main.get_by_role("heading", level=2)).to_have_text(["db"])


def test_a_policy_changes_only_in_what_was_touched(tenant, visit):
    table = tenant.new_table(ID)
    visitor = visit(tenant, page_of(tenant, "/settings"))
    visitor.expect_refusal(400)
    visitor.press("Change the maintenance policy")
    visitor.submit("Save", {"Hours of history kept": "0.5"})
    expect(visitor.alert).to_contain_text("“Hours of history kept”: Must be")
    tenant.put("maintenance", {"vacuum": {"enabled": True}})
    visitor.submit("Save", {"Hours of history kept": "48", "Target file size (MiB)": "64"})
    expect(visitor.figure("Hours of history kept")).to_have_text("48 (set here)")
    assert tenant.get("maintenance")["overrides"] == {
        "vacuum": {"enabled": True, "retention_hours": 48},
        "compaction": {"target_file_size_bytes": 2**26},
    }

    visitor.follow("Ingestion")
    visitor.press("Change the capture policy")
    visitor.submit("Save", {"Flush after (seconds)": "5"})
    expect(visitor.figure("Flush after (seconds)")).to_have_text("5 (set here)")
    visitor.open(page_of(table, "/health"))
    expect(visitor.figure("Hours of history kept")).to_have_text("48")
    visitor.press("Change the maintenance policy")
    visitor.submit("Save", {"Compaction strategy": "sort", "Clustered by": "id"})
    expect(visitor.figure("Clustered by")).to_have_text("id (set here)")


def test_names_that_are_blank_or_padded_can_be_told_apart_and_opened(tenant, visit):
    for name in (" ", "a", "a "):
        tenant.new_table(ID, name)
    visitor = visit(tenant)
    expect(visitor.column(1)).to_have_text(["␣", "a", "a␣"])
    visitor.press("New namespace")
    visitor.submit("Create namespace", {"Name": " "})
    expect(visitor.alert).to_contain_text("Give it a name")
    visitor.press("Close")
    visitor.follow("␣")
    visitor.sees_title("␣")
