"""Grants, secrets, webhooks and quotas, as an admin or the operator meets them."""

import pytest
from playwright.sync_api import expect

from tests.dashboard.visitor import page_of
from tests.events.receiver import Receiver
from tests.support.tables import ID, unique

pytestmark = pytest.mark.long


def test_a_restricted_grant_is_made_and_changed_and_holds_with_no_reload(tenant, visit):
    table = tenant.new_table({"id": "int64", "email": "string", "cost": "int64"}, "orders")
    guest = visit(tenant.new_principal("none", "bi"))
    admin = visit(tenant, page_of(tenant, "/principals/bi"))

    def terms():
        [grant] = tenant.get("principals/bi/grants")["items"]
        return [grant.get(term) for term in ("filter", "columns", "masks")]

    admin.press("Add a grant")
    admin.fill({"Table": "orders"})
    admin.submit(
        "Grant", {"Only the rows": '{"id": 7}', "Access to email": "hash", "Access to cost": "hidden"}
    )
    expect(admin.column(4)).to_contain_text("Masked: email")
    assert terms() == [{"id": 7}, ["id", "email"], {"email": "hash"}]
    admin.press("Change")
    admin.submit("Save", {"Access to email": "shown"})
    expect(admin.column(4)).not_to_contain_text("Masked")
    assert terms() == [{"id": 7}, ["id", "email"], None]
    admin.press("Add a grant")
    admin.fill({"Table": "orders"})
    expect(admin.dialog.get_by_label("Only the rows")).to_have_value('{"id":7}')
    admin.submit("Grant", {"Role": "writer"})
    expect(admin.question).to_contain_text("bi will see every row and every column of orders")
    tenant.post(
        "principals/bi/grants", {"role": "reader", "namespace": "db", "table": "orders", "columns": ["id"]}
    )
    admin.press("Lift it")
    expect(admin.alert).to_contain_text("The grant changed meanwhile")
    admin.press("Close")
    assert terms() == [None, ["id"], None]
    guest.follow("Tables")
    guest.follow("orders")
    expect(guest.page.locator(".tabs a")).to_have_text(["Overview", "Query"])

    dropped = table.get()["id"]
    table.delete()
    admin.page.reload()
    expect(admin.column(2)).to_contain_text("The grant returns if it is restored.")
    admin.press("Revoke")
    expect(admin.main).to_contain_text("No grants")
    tenant.post(f"dropped/{dropped}/restore")
    assert tenant.get("principals/bi/grants")["items"] == []

    tenant.patch("principals/bi", {"role": "reader"})
    guest.follow("Tables")
    expect(guest.page.get_by_role("link", name="Ingestion")).to_be_visible()
    admin.page.reload()
    admin.press("Add a grant")
    expect(admin.dialog).to_contain_text("bi has the role reader, which allows this on every table already.")
    admin.submit("Grant", {"Table": "orders"})
    expect(admin.toast).to_have_text("Granted, but it adds nothing to the role.")


def test_a_secret_outlasts_stray_keys_and_the_only_admin_is_warned(tenant, visit):
    visitor = visit(tenant, page_of(tenant, "/principals"))
    visitor.press("New principal")
    visitor.page.keyboard.type("bi\n")
    expect(visitor.dialog).to_contain_text("It is shown only this once.")
    for key in ("Enter", "Escape", "Escape", "Enter"):
        visitor.page.keyboard.press(key)
    assert visitor.take_secret().startswith("lw")

    visitor.follow("admin")
    visitor.press("Delete")
    expect(visitor.dialog).to_contain_text(
        "You are signed in with this principal. It is the tenant's only admin."
    )
    visitor.submit("Delete principal")
    expect(visitor.dialog.get_by_label("I understand")).to_be_focused()
    visitor.press("Close")
    visitor.follow("Audit log")
    expect(visitor.column(2)).to_have_text(
        ["admin", "admin", "operatorSpans tenants", "operatorSpans tenants"]
    )


@pytest.fixture
def endpoint(local_api):
    """It knows another secret, and so refuses what it is sent."""
    with Receiver(local_api, types=["source.failed"]) as receiver:
        yield receiver.address


def test_a_webhook_is_made_changed_and_deleted(local_api, tenant, endpoint, visit):
    name = unique()
    path = f"/api/v1/webhooks/{name}"
    visitor = visit(local_api.operator, "/webhooks")
    visitor.expect_refusal(400)
    visitor.press("New webhook")
    fields = {"Name": name, "URL": endpoint, "Tenants": tenant.name}
    visitor.submit("Create webhook", fields | {"Events": "table.made"})
    expect(visitor.dialog.get_by_label("Events")).to_have_attribute("aria-invalid", "true")
    visitor.submit("Create webhook", {"Events": "table.create"})
    assert visitor.take_secret("Signing secret").startswith("whsec_")
    tenant.new_table(ID)
    local_api.catalog.events.stream.advance()
    local_api.catalog.events.delivery.deliver(name)
    visitor.follow(name)
    expect(visitor.column(3)).to_contain_text(["401"])

    visitor.press("Change")
    visitor.submit("Save", {"Events": "table.*, job.failed"})
    expect(visitor.figure("Events").locator("code")).to_have_text(["table.*", "job.failed"])
    visitor.press("Delete")
    visitor.submit("Delete webhook")
    visitor.sees_title("Webhooks")
    local_api.operator.get(path, expect=404)


def test_a_low_rate_quota_is_named_on_the_page(local_api, tenant, visit):
    visitor = visit(tenant)
    visitor.expect_refusal(429)
    local_api.operator.put(tenant.base, {"quota": {"requests_per_second": 0.01}})
    visitor.page.get_by_role("link", name="Jobs").click()
    expect(visitor.alert).to_contain_text("is past its 0.01 requests a second. Try again in 1 min")
    local_api.operator.put(tenant.base, {"quota": {"requests_per_second": 1}})
    visitor.page.reload()
    expect(visitor.page.locator("#waiting")).to_contain_text("Waiting to go on")
    local_api.operator.put(tenant.base, {"quota": None})
    visitor.sees_title("Jobs")
