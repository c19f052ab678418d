"""Loading a file that the server cannot read without asking. The test stands in for the worker."""

import pytest
from playwright.sync_api import expect

from catalog_store.model.records import Lane
from tests.dashboard.visitor import page_of

pytestmark = pytest.mark.long


def test_an_ambiguous_file_is_read_as_the_visitor_chooses(own_api, visit):
    table = own_api.tenant.new_table({"id": "int64", "betrag": "float64"}, "orders")
    visitor = visit(table, page_of(table))
    visitor.expect_refusal(400)
    visitor.choose_file("orders.csv", "id;betrag\n1;1.200\n2;950\n")
    visitor.submit("Load")
    expect(visitor.alert).to_contain_text("could have thousands or a fraction")
    choice = visitor.dialog.get_by_label("Read it as")
    expect(choice.locator("option")).to_have_text(["Choose", "1.2 (decimal: .)", "1200 (decimal: ,)"])

    choice.select_option(label="1200 (decimal: ,)")
    with visitor.page.expect_request(lambda request: "/rows" in request.url) as sent:
        visitor.submit("Load")
    assert "decimal=%2C" in sent.value.url
    own_api.catalog.job_queue.succeed(own_api.next_claim(Lane.WRITE), {})
    expect(visitor.toast).to_have_text("Loaded 2 rows.")
