"""What a dialog says is what happens. The test stands in for the worker."""

import pytest
from playwright.sync_api import expect

from catalog_store.capture.model.tables import MODE_PROPERTY
from catalog_store.model.clock import DAY_MS, now_ms
from catalog_store.model.records import Lane
from tests.dashboard.visitor import field_time, page_of
from tests.maintenance.checkpoints import old_delta_table, run_checkpoint
from tests.maintenance.tables import snapshot_ids
from tests.maintenance.vacuums import run_vacuum
from tests.support.tables import ID, append, read_ids
from tests.templates import helpers as templates

pytestmark = pytest.mark.long


OUT_OF_DATE = "Something changed meanwhile, so nothing was done."


@pytest.fixture
def tenant(own_api):
    return own_api.tenant


@pytest.fixture
def table(tenant):
    made = tenant.new_table(ID, "orders")
    for ids in ([1], [2, 3]):
        append(made, ids)
    return made


def vacuum_after(api, days):
    run_vacuum(api, api.next_claim(Lane.QUERY), now_ms() + days * DAY_MS)


def test_a_vacuum_offers_the_policys_retention_and_deletes_only_what_it_showed(own_api, table, visit):
    table.put("refs/audit", {"snapshot_id": snapshot_ids(table)[0]})
    table.put("refs/draft", {"max_ref_age_ms": 1})
    visitor = visit(table, page_of(table, "/health"))
    visitor.expect_refusal(409)
    table.put("maintenance", {"vacuum": {"retention_hours": 2160}})

    visitor.press("Vacuum")
    expect(visitor.dialog.get_by_label("Hours of history")).to_have_value("2160")
    visitor.submit("Preview")
    vacuum_after(own_api, 100)
    expect(visitor.dialog).to_contain_text("It keeps 2,160 hours of history.This expires 0 snapshots")
    expect(visitor.dialog).to_contain_text("tags and branches, which are past their age: draft.")

    table.delete("refs/audit")
    visitor.submit("Vacuum")
    for _job in ("the vacuum", "the new dry run"):
        vacuum_after(own_api, 100)
    expect(visitor.alert).to_contain_text(OUT_OF_DATE)
    expect(visitor.dialog).to_contain_text("This expires 1 snapshot")
    assert len(snapshot_ids(table)) == 2

    visitor.submit("Vacuum")
    vacuum_after(own_api, 100)
    expect(visitor.toast).to_contain_text("Expired 1 snapshot")
    assert len(snapshot_ids(table)) == 1


@pytest.mark.exhaustive
def test_a_vacuum_that_keeps_less_than_the_policy_says_so(own_api, table, visit):
    visitor = visit(table, page_of(table, "/health"))
    visitor.press("Vacuum")
    visitor.submit("Preview", {"Hours of history": "1.5"})
    vacuum_after(own_api, 1)
    expect(visitor.dialog).to_contain_text(
        "It keeps 1.5 hours of history, where the table's policy keeps 168."
    )


def test_a_delta_checkpoint_names_the_versions_that_go_and_takes_no_more(own_api, tenant, visit):
    table = old_delta_table(tenant)
    table.put("maintenance", {"vacuum": {"retention_hours": 50 * 24}})
    visitor = visit(table, page_of(table, "/health"))
    visitor.press("Checkpoint")
    expect(visitor.dialog).to_contain_text("This also deletes 2 versions from before version 2")
    table.put("maintenance", {})
    visitor.submit("Checkpoint")
    expect(visitor.dialog).to_contain_text("Waiting for a worker")
    run_checkpoint(own_api)
    expect(visitor.toast).to_have_text("Condensed the metadata, and deleted 2 versions.")
    assert snapshot_ids(table) == ["2", "3", "4"]


def test_a_rollback_shows_the_rows_and_columns_that_go_from_the_table_as_it_is(table, visit):
    visitor = visit(table, page_of(table, f"/snapshots?snapshot={snapshot_ids(table)[0]}"))
    visitor.expect_refusal(409)
    append(table, [4, 5, 6, 7, 8])
    visitor.press("Roll back to it")
    expect(visitor.figure("Rows after", visitor.dialog)).to_have_text("1 (−7)")

    table.patch("schema", {"add": [{"name": "note", "type": "string"}]})
    table.put("partition-spec", {"partition_by": ["id"]})
    visitor.submit("Roll back")
    expect(visitor.alert).to_contain_text(OUT_OF_DATE)
    expect(visitor.dialog.locator(".lines .row")).to_have_text(
        ["droppednotestring", "Partitioned byid → none"]
    )
    assert len(read_ids(table)) == 8

    visitor.submit("Roll back")
    expect(visitor.toast).to_contain_text("Rolled orders back")
    assert read_ids(table) == [1]


def test_replacing_all_rows_says_how_many_and_spares_those_that_came_since(own_api, tenant, table, visit):
    visitor = visit(table, page_of(table))
    visitor.expect_refusal(409)
    visitor.choose_file("new.csv", "id\n9\n")
    visitor.fill({"Mode": "overwrite"})
    visitor.submit("Load")
    visitor.press("Go back")
    visitor.submit("Load")
    expect(visitor.question).to_contain_text(
        "This removes the 3 rows that the table has now, and loads the file's 1 row."
    )
    append(table, [4])
    visitor.press("Replace all rows", visitor.question)
    expect(visitor.alert).to_contain_text("The table changed meanwhile, so nothing was done.")
    assert tenant.get("jobs")["items"] == []

    visitor.submit("Load")
    expect(visitor.question).to_contain_text("This removes the 4 rows")
    visitor.press("Replace all rows", visitor.question)
    parameters = own_api.next_claim(Lane.WRITE).parameters
    assert (parameters["mode"], str(parameters["expected_snapshot_id"])) == (
        "overwrite",
        snapshot_ids(table)[-1],
    )


@pytest.mark.exhaustive
def test_a_restore_asks_again_when_it_would_empty_a_table_that_it_did_not_list(tenant, table, visit):
    visitor = visit(tenant, page_of(tenant, "/settings"))
    visitor.expect_refusal(409)
    visitor.press("Restore to a time")
    visitor.submit("Preview", {"Time (UTC)": field_time(table.snapshots()[-1]["committed_at"])})
    expect(visitor.column(1, visitor.dialog)).to_have_text(["db.orders"])
    append(newer := tenant.new_table(ID, "returns"), [7])
    visitor.submit("Restore")
    expect(visitor.column(1, visitor.dialog)).to_have_text(["db.orders", "db.returns"])
    assert read_ids(newer) == [7]
    visitor.submit("Restore")
    expect(visitor.toast).to_have_text("Restored 2 tables.")


@pytest.mark.exhaustive
def test_a_rollout_leaves_a_tenant_that_its_dry_run_skipped(own_api, visit):
    template = templates.Template(own_api, templates.table("t", ID))
    member = template.new_tenant(state="read_only")
    template.change(templates.table("t", {**ID, "note": "string"}))
    visitor = visit(own_api.operator, page_of(template))
    visitor.press("Roll out")
    visitor.submit("Preview")
    templates.run_rollout(own_api, own_api.next_claim(Lane.CATALOG))
    expect(visitor.dialog).to_contain_text("is read-only")
    own_api.operator.put(member.base, {"state": "active"})
    visitor.submit("Roll out")
    templates.run_rollout(own_api, own_api.next_claim(Lane.CATALOG))
    expect(visitor.main).to_contain_text("The dry run did not show this.")
    assert templates.columns_of(member.table("t")) == ID

    template.submit()
    visitor.open("/jobs")
    visitor.press("Cancel")
    expect(visitor.toast).to_have_text("The job was cancelled, and keeps what its report lists.")


def test_a_rollout_keeps_its_own_report_even_when_cancelled(own_api, visit):
    template = templates.Template(own_api, templates.table("t", {**ID, "old": "string"}))
    first, second = template.new_tenant(), template.new_tenant()
    template.change(templates.table("t", ID))
    visitor = visit(own_api.operator, page_of(template))
    visitor.expect_refusal(409)
    visitor.press("Roll out")
    visitor.submit("Preview")
    templates.run_rollout(own_api, own_api.next_claim(Lane.CATALOG))
    expect(visitor.dialog.locator("tbody tr").first.locator("small")).to_have_text(
        [
            "This needs a rollout with “Make breaking changes too”.",
            "db.t, column old: it is dropped, and its values with it",
        ]
    )
    expect(visitor.dialog.get_by_role("heading")).to_be_focused()
    visitor.submit("Roll out")
    visitor.press("Cancel job")
    visitor.sees_title("Rollout")
    expect(visitor.main).to_contain_text("No tenant was reached")

    template.change(templates.table("t", {**ID, "old": "string", "note": "string"}))
    template.roll_out(tenants=[first.name])
    visitor.open(page_of(template))
    expect(visitor.column(1, visitor.card("Latest rollouts"))).to_have_text(
        ["Rollout of version 3", "Rollout of version 2", "Dry run of version 2"]
    )
    visitor.follow("Rollout of version 3")
    expect(visitor.main.locator("td")).to_have_text([first.name, "updated", "db.t, column note: added"])
    visitor.page.go_back()
    visitor.follow("1", visitor.figure("On an older version"))
    expect(visitor.column(1)).to_have_text([second.name])


def test_a_mirror_is_restored_to_the_time_that_is_shown_for_a_commit(tenant, table, visit):
    table.v1.post("", {"updates": [{"action": "set-properties", "updates": {MODE_PROPERTY: "mirror"}}]})
    visitor = visit(tenant, page_of(table, "/snapshots"))
    visitor.expect_refusal(400)
    shown = visitor.main.locator("td time").last.inner_text()
    visitor.follow("Settings")
    visitor.press("Restore to a time")
    visitor.submit("Preview", {"Time (UTC)": "2999-01-01T00:00"})
    expect(visitor.alert).to_have_text("“Time (UTC)” is in the future.")
    visitor.submit("Preview", {"Time (UTC)": field_time(shown.replace(" ", "T"))})
    expect(visitor.column(2, visitor.dialog)).to_contain_text("tick “Restore the mirrors too”.")
    visitor.dialog.get_by_label("Restore the mirrors too").check()
    expect(visitor.dialog.locator("td")).to_have_text(
        ["db.orders", "restored", snapshot_ids(table)[0], "3", "1"]
    )
    visitor.submit("Restore")
    expect(visitor.toast).to_have_text("Restored 1 table.")
    assert read_ids(table) == [1]
