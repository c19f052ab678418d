"""What an operator or an admin changes from the dashboard, without Spark."""

import pytest
from playwright.sync_api import expect

from catalog_store.model.records import Lane
from tests.dashboard.visitor import field_time, page_of
from tests.support.client import Client
from tests.support.tables import ID, append, read_ids

pytestmark = pytest.mark.exhaustive


def test_a_tenant_is_made_limited_dropped_and_restored(new_api, visit):
    api, path = new_api(), "/api/v1/tenants/acme"
    api.operator.put("/api/v1/tenants/taken")
    visitor = visit(api.operator)
    visitor.expect_refusal(400, 409)
    visitor.press("New tenant")
    for name, message in {"Not Valid": "lowercase letters", "taken": "exists already"}.items():
        visitor.submit("Create tenant", {"Name": name})
        expect(visitor.alert).to_contain_text(message)
        expect(visitor.dialog.get_by_label("Name")).to_be_focused()
    visitor.submit("Create tenant", {"Name": "acme"})
    visitor.press("New namespace")
    visitor.submit("Create namespace", {"Name": "sales.eu"})
    expect(visitor.main.get_by_role("heading", level=2)).to_have_text(["sales", "sales.eu"])

    visitor.follow("Settings")
    visitor.press("Change quota")
    visitor.submit("Save", {"Tables": "5", "Stored GiB": "1.5"})
    expect(visitor.figure("Stored")).to_have_text("0 B of 1.5 GiB")
    visitor.press("Change quota")
    visitor.submit("Save", {"Tables": ""})
    expect(visitor.figure("Tables")).to_have_text("0, no limit")
    assert api.operator.get(path)["quota"]["max_bytes"] == 3 * 2**29
    visitor.press("Change state")
    visitor.submit("Save", {"State": "suspended"})
    expect(visitor.figure("State")).to_have_text("suspended")

    visitor.press("Drop tenant")
    visitor.submit("Drop tenant", {"Type the tenant's name": "acne"})
    expect(visitor.alert).to_have_text("That is not acme.")
    visitor.submit("Drop tenant", {"Type the tenant's name": "acme"})
    visitor.sees_title("Dropped tenants")
    api.operator.get(path, expect=404)
    visitor.press("Restore")
    visitor.submit("Restore")
    expect(visitor.toast).to_have_text("Restored acme.")
    assert api.operator.get(path)["state"] == "suspended"


def test_a_principal_is_made_granted_rotated_and_deleted_and_the_log_shows_it(tenant, visit):
    table = tenant.new_table(ID, "orders")
    visitor = visit(tenant, page_of(tenant, "/principals"))

    def shown_secret():
        return Client(tenant.url, visitor.take_secret(), table.base)

    visitor.press("New principal")
    visitor.submit("Create principal", {"Name": "bi", "Role": "none"})
    first = shown_secret()
    first.get(expect=404)
    visitor.follow("bi")
    visitor.press("Add a grant")
    visitor.submit("Grant", {"Table": "orders"})
    expect(visitor.column(2)).to_have_text(["orders"])
    first.get(expect=200)
    visitor.press("Revoke")
    expect(visitor.main).to_contain_text("No grants")
    visitor.press("Change role")
    visitor.submit("Change role", {"Role": "reader"})
    expect(visitor.toast).to_have_text("bi now has the role reader.")
    visitor.settle()

    visitor.press("Rotate secret")
    visitor.submit("Rotate")
    second = shown_secret()
    first.get(expect=401)
    second.get(expect=200)
    expect(visitor.figure("Last rotated")).not_to_have_text("Never")
    visitor.press("Delete")
    visitor.submit("Delete principal")
    expect(visitor.column(1)).to_have_text(["admin"])
    second.get(expect=401)

    visitor.follow("Audit log")
    visitor.follow("principal.create")
    expect(visitor.column(4)).to_have_text(["bi", "admin"])


def test_a_job_shows_its_progress_as_it_runs_and_can_be_cancelled(new_api, visit):
    api = new_api()
    tenant = api.operator.new_tenant()
    append(table := tenant.new_table(ID, "orders"), [1])
    job = table.post("rows/delete?wait=0", {"filter": {"id": 1}}, expect=202)
    visitor = visit(tenant, page_of(tenant, "/jobs"))
    expect(visitor.column(2)).to_have_text(["db.orders"])
    expect(visitor.column(3)).to_have_text(["queued"])
    api.catalog.job_queue.renew(api.catalog.job_queue.claim(Lane.WRITE).lease, 0.4)
    expect(visitor.column(3)).to_have_text(["running40%"])
    visitor.press("Cancel")
    expect(visitor.column(3)).to_have_text(["cancelled"])
    assert tenant.get(f"jobs/{job['id']}")["state"] == "cancelled"
    visitor.follow("Failed")
    expect(visitor.main).to_contain_text("No failed jobs")


def test_a_query_that_waits_for_a_worker_says_so_and_can_be_cancelled(tenant, visit):
    append(table := tenant.new_table(ID), [1])
    visitor = visit(tenant, page_of(table))
    visitor.expect_refusal(409)
    visitor.follow("Preview rows")
    expect(visitor.main).to_contain_text("Waiting for a worker…")
    visitor.press("Cancel job")
    expect(visitor.alert).to_have_text("The job was cancelled, and changed nothing.")


def test_a_tenant_is_restored_to_a_time_after_a_preview(tenant, visit):
    append(table := tenant.new_table(ID, "orders"), [1])
    then = table.snapshots()[0]["committed_at"]
    append(table, [2])
    visitor = visit(tenant, page_of(tenant, "/settings"), timezone_id="Asia/Tokyo")
    visitor.press("Restore to a time")
    visitor.submit("Preview", {"Time (UTC)": field_time(then)})
    expect(visitor.column(2, visitor.dialog)).to_have_text(["restored"])
    assert read_ids(table) == [1, 2]
    visitor.submit("Restore")
    expect(visitor.toast).to_have_text("Restored 1 table.")
    assert read_ids(table) == [1]
