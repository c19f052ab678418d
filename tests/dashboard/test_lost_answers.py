"""What is sent again after a lost answer is done once. The test stands in for the worker."""

import pytest
from playwright.sync_api import expect

from catalog_store.model.errors import UnavailableError
from catalog_store.model.records import Lane
from tests.dashboard.visitor import page_of
from tests.support.lost_answers import losing_answers
from tests.support.tables import ID, append

pytestmark = pytest.mark.long


ROWS = ("orders.csv", "id\n1\n2\n")
IN_DOUBT = "it will not be done twice"


@pytest.fixture
def visitor(own_api, visit):
    table = own_api.tenant.new_table(ID, "orders")
    opened = visit(table, page_of(table))
    opened.expect_lost_answers()
    return opened


def finish_load(api):
    api.catalog.job_queue.succeed(api.next_claim(Lane.WRITE), {})


def count_jobs(api):
    return len(api.tenant.get("jobs")["items"])


def test_a_load_outlasts_one_dropped_poll(own_api, visitor):
    visitor.choose_file(*ROWS)
    with losing_answers(own_api, "GET", "/result", times=1):
        visitor.submit("Load")
        finish_load(own_api)
        expect(visitor.toast).to_have_text("Loaded 2 rows.")


@pytest.mark.parametrize(
    "lost", [("GET", "/result"), pytest.param(("POST", "/rows"), marks=pytest.mark.exhaustive)], ids=" ".join
)
def test_a_load_that_is_tried_again_goes_in_once_even_after_a_reload(own_api, visitor, lost):
    visitor.choose_file(*ROWS)
    with losing_answers(own_api, *lost):
        visitor.submit("Load")
        finish_load(own_api)
        expect(visitor.alert).to_contain_text(IN_DOUBT)
    visitor.page.reload()
    visitor.choose_file(*ROWS)
    visitor.submit("Load")
    expect(visitor.toast).to_have_text("Loaded 2 rows, once: the earlier attempt had arrived.")
    assert count_jobs(own_api) == 1

    # Once its outcome is known, the same file is a new load.
    visitor.settle()
    visitor.choose_file(*ROWS)
    visitor.submit("Load")
    expect(visitor.dialog).to_contain_text("Waiting for a worker")
    assert count_jobs(own_api) == 2


@pytest.mark.exhaustive
def test_a_load_whose_job_failed_can_be_tried_again(own_api, visitor):
    visitor.expect_refusal(503)
    visitor.choose_file(*ROWS)
    visitor.submit("Load")
    own_api.catalog.job_queue.fail(
        own_api.next_claim(Lane.WRITE), UnavailableError("No storage."), again=False
    )
    expect(visitor.alert).to_contain_text("No storage.")
    expect(visitor.alert).not_to_contain_text(IN_DOUBT)
    visitor.submit("Load")
    finish_load(own_api)
    expect(visitor.toast).to_have_text("Loaded 2 rows.")


@pytest.mark.exhaustive
def test_a_secret_is_rotated_once_though_the_answer_is_lost(own_api, visitor):
    tenant = own_api.tenant
    tenant.new_principal("reader", "bi")
    visitor.open(page_of(tenant, "/principals/bi"))
    visitor.expect_refusal(409)
    visitor.press("Rotate secret")
    with losing_answers(own_api, "POST", "/rotate", times=1):
        visitor.submit("Rotate")
        expect(visitor.alert).to_contain_text("This request was applied")
    assert len(tenant.get("audit?action=principal.rotate")["items"]) == 1
    visitor.submit("Rotate")
    expect(visitor.figure("Client secret", visitor.dialog)).to_be_visible()


def test_an_overwrite_that_is_tried_again_spares_what_was_written_since(own_api, visitor):
    visitor.choose_file(*ROWS)
    visitor.fill({"Mode": "overwrite"})
    with losing_answers(own_api, "GET", "/result"):
        visitor.submit("Load")
        visitor.press("Replace all rows", visitor.question)
        finish_load(own_api)
        expect(visitor.alert).to_contain_text(IN_DOUBT)
    append(own_api.tenant.table("orders"), [3])
    visitor.submit("Load")
    expect(visitor.toast).to_contain_text("the earlier attempt had arrived")
    assert count_jobs(own_api) == 1
