"""A real Chromium. Any console error, refusal by the content security policy or foreign request fails a test."""

import pytest
from playwright.sync_api import expect, sync_playwright

from tests.conftest import LOCAL
from tests.dashboard.visitor import BROWSER_ARGUMENTS, PATIENCE_MS, Visitor
from tests.support.servers import InProcess
from tests.support.services import find_program, wait_for


class OwnQueue(InProcess):
    """An API whose queue holds only the jobs of the test, which stands in for the worker."""

    def next_claim(self, lane):
        return wait_for(lambda: self.catalog.job_queue.claim(lane), "the page's job")


# Not for the whole session, since Playwright occupies the thread's event loop.
@pytest.fixture(scope="module")
def browser():
    # The headless shell has the same engine and no windows, so it opens pages sooner.
    program = find_program("chromium-headless-shell") or find_program("chromium")
    if not program:
        pytest.skip("Chromium is not installed: no `chromium` was found. See docs/development.md.")
    expect.set_options(timeout=PATIENCE_MS)
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=program, args=BROWSER_ARGUMENTS)
        yield browser
        browser.close()


@pytest.fixture
def visit(browser):
    """`visit(client, path)` opens that page of the dashboard, signed in with the client's token if it has one."""
    visitors = []

    def start(client, path="", **options):
        visitors.append(visitor := Visitor(browser, client.url, **options))
        visitor.open(path)
        if client.token:
            visitor.sign_in(client.token)
        return visitor

    yield start
    for visitor in visitors:
        visitor.page.context.close()
    assert [complaint for visitor in visitors for complaint in visitor.complaints] == []


@pytest.fixture
def tenant(local_api):
    return local_api.operator.new_tenant()


@pytest.fixture
def own_api(shared):
    api = shared(OwnQueue, LOCAL)
    api.tenant = api.operator.new_tenant()
    yield api
    # That cancels the jobs which the test has left.
    api.operator.delete(f"{api.tenant.base}?cascade=true")
