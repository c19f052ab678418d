"""A page that has been open while someone else changed what it shows."""

import pytest
from playwright.sync_api import expect

from tests.dashboard.visitor import page_of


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
