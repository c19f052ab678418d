"""A page that has been open while someone else changed what it shows."""

import pytest
from playwright.sync_api import expect

from tests.dashboard.visitor import page_of

pytestmark = pytest.mark.long


def test_saving_settings_does_not_make_a_dropped_tenant_again(local_api, tenant, visit):
    operator = local_api.operator
    visitor = visit(operator, page_of(tenant, "/settings"))
    visitor.expect_refusal(409)
    operator.delete(tenant.base)
    for button, fields in {"Change state": {"State": "read_only"}, "Change quota": {"Tables": "5"}}.items():
        visitor.press(button)
        visitor.submit("Save", fields)
        expect(visitor.alert).to_contain_text(f"The tenant {tenant.name} is no longer there")
        visitor.press("Close")
        expect(visitor.dialog).to_have_count(0)
    operator.get(tenant.base, expect=404)


@pytest.mark.exhaustive
def test_a_form_that_is_saved_as_it_was_does_not_undo_a_later_change(local_api, tenant, visit):
    operator = local_api.operator
    tenant.new_principal("writer", "etl")
    visitor = visit(operator, page_of(tenant, "/principals/etl"))
    tenant.patch("principals/etl", {"role": "none"})
    visitor.press("Change role")
    visitor.submit("Change role")
    expect(visitor.dialog).to_have_count(0)
    assert tenant.get("principals/etl")["role"] == "none"

    visitor.open(page_of(tenant, "/settings"))
    operator.put(tenant.base, {"state": "suspended"})
    visitor.press("Change state")
    visitor.submit("Save")
    expect(visitor.figure("State")).to_have_text("suspended")


def test_a_new_tenant_of_the_same_name_is_not_dropped_in_its_place(local_api, tenant, visit):
    operator = local_api.operator
    visitor = visit(operator, page_of(tenant, "/settings"))
    visitor.expect_refusal(409)
    operator.delete(tenant.base)
    successor = operator.new_tenant(tenant.name)
    visitor.press("Drop tenant")
    visitor.submit("Drop tenant", {"Type the tenant's name": tenant.name})
    expect(visitor.alert).to_contain_text("is now another of the same name")
    successor.get()


@pytest.mark.exhaustive
def test_a_namespace_is_not_made_again_nor_a_principals_successor_deleted(tenant, visit):
    visitor = visit(tenant)
    visitor.expect_refusal(404, 409)
    tenant.delete("namespaces/db")
    visitor.choose_file("orders.csv", "id\n1\n")
    visitor.submit("Load")
    expect(visitor.alert).to_contain_text("The namespace db is no longer there")

    tenant.new_principal("reader", "bi")
    visitor.open(page_of(tenant, "/principals/bi"))
    tenant.delete("principals/bi")
    successor = tenant.new_principal("reader", "bi")
    visitor.press("Delete")
    visitor.submit("Delete principal")
    expect(visitor.alert).to_contain_text("is now another of the same name")
    assert successor.get("namespaces")["items"] == []
