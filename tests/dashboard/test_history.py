"""Snapshots, diffs, rollback and pruning, on tables that PyIceberg wrote."""

import pytest
from playwright.sync_api import expect

from tests.dashboard.visitor import page_of
from tests.support.tables import ID, append, read_ids

pytestmark = pytest.mark.long


BIG = 2**53 + 1


@pytest.fixture
def table(tenant):
    table = tenant.new_table(ID, "orders")
    for ids in ([1, 2], [3, 4, 5], [6]):
        append(table, ids)
    return table


def test_the_chart_is_walked_by_keyboard_and_a_rollback_can_be_undone(tenant, table, visit):
    newest, middle, oldest = (snapshot["snapshot_id"] for snapshot in table.snapshots())
    visitor = visit(tenant, page_of(table, "/snapshots"))
    bars = visitor.page.get_by_role("navigation", name="Rows at each snapshot").get_by_role("link")
    heights = [bar.locator("span").bounding_box()["height"] for bar in bars.all()]
    assert [round(6 * height / heights[-1]) for height in heights] == [2, 5, 6]
    expect(visitor.figure("Rows after")).to_have_text("6 (+1)")

    bars.last.press("ArrowLeft")
    expect(visitor.figure("Rows after", visitor.card(middle))).to_have_text("5 (+3)")
    visitor.page.keyboard.press("ArrowLeft")
    expect(visitor.card(oldest)).to_be_visible()
    visitor.fill({"Changes since": newest})
    expect(visitor.figure("Rows after")).to_have_text("2 (−4)")

    visitor.press("Roll back to it")
    expect(visitor.dialog.locator(".figures dd")).to_contain_text(["6", "2 (−4)"])
    expect(visitor.dialog).to_contain_text(f"snapshot {oldest}")
    visitor.page.keyboard.press("Escape")
    assert read_ids(table) == [1, 2, 3, 4, 5, 6]
    visitor.press("Roll back to it")
    visitor.submit("Roll back")
    expect(visitor.column(2).last).to_have_text(f"{oldest}current")
    expect(visitor.card("Latest rollbacks").locator("td code")).to_have_text([newest, oldest])
    assert read_ids(table) == [1, 2]

    bars.last.click()
    visitor.press("Roll back to it")
    visitor.submit("Roll back")
    expect(visitor.main.locator("tr.selected td").nth(1)).to_have_text(f"{newest}current")
    assert read_ids(table) == [1, 2, 3, 4, 5, 6]


def test_a_refused_rollback_says_why_in_its_dialog(local_api, tenant, table, visit):
    visitor = visit(tenant, page_of(table, f"/snapshots?snapshot={table.snapshots()[1]['snapshot_id']}"))
    visitor.expect_refusal(403)
    visitor.press("Roll back to it")
    expect(visitor.dialog).to_be_visible()
    local_api.operator.put(tenant.base, {"state": "read_only"})
    visitor.submit("Roll back")
    expect(visitor.dialog.get_by_role("alert")).to_have_text(f"The tenant {tenant.name} is read-only.")


def test_pruning_is_counted_at_each_kind_of_point_in_time(tenant, table, visit):
    _, middle, oldest = table.snapshots()
    table.put("refs/launch", {"snapshot_id": middle["snapshot_id"]})
    visitor = visit(tenant, page_of(table, "/query"))
    points = [
        ({}, "2 of 3 files pruned"),
        ({"Point in time": "snapshot_id", "Snapshot": oldest["snapshot_id"]}, "0 of 1 file pruned"),
        ({"Point in time": "ref", "Tag or branch": "launch"}, "1 of 2 files pruned"),
        ({"Point in time": "as_of", "Time (UTC)": "2999-01-01T00:00"}, "2 of 3 files pruned"),
    ]
    for fields, pruned in points:
        visitor.fill({"Filter": '{"id": {"$lt": 2}}', **fields})
        visitor.press("Count files only")
        expect(visitor.page.locator(".pruning strong")).to_have_text(pruned)
    visitor.page.go_back()
    expect(visitor.page.locator(".pruning strong")).to_have_text("1 of 2 files pruned")


def test_a_64_bit_number_keeps_every_digit_in_both_directions(tenant, visit):
    append(table := tenant.new_table(ID, partition_by=["id"]), [BIG - 1, BIG, 2**63 - 1])
    visitor = visit(tenant, page_of(table, "/partitions"))
    partitions = visitor.column(1, visitor.card("3 partitions"))
    expect(partitions).to_have_text([f"id {number}" for number in (BIG - 1, BIG, 2**63 - 1)])
    visitor.follow("Query")
    visitor.fill({"Filter": f'{{"id": {{"$lte": {BIG}}}}}'})
    visitor.press("Count files only")
    expect(visitor.page.locator(".pruning strong")).to_have_text("1 of 3 files pruned")


def test_a_faulty_query_names_its_field(tenant, table, visit):
    visitor = visit(tenant, page_of(table, "/query"))
    visitor.expect_refusal(400)
    for label, text, message in [
        ("Filter", "{id: 1}", "The filter is not JSON"),
        ("Filter", '{"absent": 1}', "absent"),
        ("Aggregates", "min(id) as m, max(id) as m", "Two aggregates are named m."),
        ("Aggregates", "sum id", "“sum id” is not like count(*)"),
    ]:
        visitor.fill({"Filter": "", label: text})
        visitor.press("Run query")
        expect(visitor.alert.first).to_contain_text(message)
        expect(visitor.page.get_by_label(label)).to_have_attribute("aria-invalid", "true")
