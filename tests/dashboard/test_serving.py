"""What is served, and under which policy."""

import pytest
import requests
from playwright.sync_api import expect

from tests.dashboard.visitor import page_of
from tests.support.client import Client


@pytest.mark.parametrize("path", ["/ui", "/ui/", "/ui/tenants/a%2Fb", "/docs", "/docs/"])
def test_pages_allow_only_the_servers_own_scripts_and_styles(local_api, path):
    response = requests.get(local_api.url + path, timeout=60)
    policy = dict(part.split(" ", 1) for part in response.headers["Content-Security-Policy"].split("; "))
    assert (response.status_code, response.headers["Content-Type"]) == (200, "text/html; charset=utf-8")
    assert [policy[name] for name in ("script-src", "style-src", "connect-src")] == ["'self'"] * 3
    assert [policy[name] for name in ("default-src", "frame-ancestors", "base-uri")] == ["'none'"] * 3


@pytest.mark.parametrize("path", ["/", "/ui/static/absent.js", "/ui/static/..%2Fsession.py", "/docs/LICENSE"])
def test_a_program_at_a_wrong_address_gets_the_apis_404(local_api, path):
    assert Client(local_api.url, None).get(path, expect=404)["type"] == "NotFoundException"


def test_a_script_is_checked_on_each_visit_so_that_an_upgrade_shows_at_once(local_api):
    url = f"{local_api.url}/ui/static/main.js"
    first = requests.get(url, timeout=60)
    assert first.headers["Cache-Control"] == "no-cache"
    assert requests.get(url, headers={"If-None-Match": first.headers["ETag"]}, timeout=60).status_code == 304


@pytest.mark.long
def test_everything_works_under_a_base_path(new_api, visit):
    api = new_api({"LAKEWARD_BASE_PATH": "/data/lake"})
    table = api.operator.new_tenant("acme").new_table({"id": "int64"}, "orders")
    visitor = visit(Client(f"{api.url}/data/lake", api.operator.token))
    page = visitor.page
    page.goto(f"{visitor.url}/")
    visitor.follow("acme")
    visitor.follow("orders")
    expect(page).to_have_url(f"{visitor.url}/ui{page_of(table)}")
    assert [cookie["path"] for cookie in page.context.cookies()] == ["/data/lake/"]

    page.get_by_role("link", name="API reference").click()
    operation = page.locator(".opblock").filter(has_text="Check the database, the storage and the worker.")
    operation.get_by_text("/health").click()
    visitor.press("Try it out", operation)
    visitor.press("Execute", operation)
    expect(operation.locator(".request-url pre")).to_have_text(f"{visitor.url}/health")
    expect(operation.locator(".live-responses-table")).to_contain_text('"database": "ok"')
