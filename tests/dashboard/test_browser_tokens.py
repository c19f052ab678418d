"""The manual's script, in a customer's page on another origin."""

import re
from pathlib import Path

from tests.sql.helpers import browser_of, listed
from tests.support.services import wait_for

MANUAL = Path(__file__).parents[2] / "docs" / "restricted-reading.md"


def test_a_page_of_a_listed_origin_queries_with_its_token_and_follows_the_job(browser, new_api, local_api):
    api = new_api({"LAKEWARD_CORS_ORIGINS": local_api.url})
    tenant = api.operator.new_tenant("acme")
    tenant.post("namespaces", {"name": "shop"})
    table = tenant.new_table({"user_id": "int64", "at": "date", "amount": "int64"}, "orders", "shop")
    token = browser_of(tenant, listed(table, filter={"user_id": 7})).token
    [script] = re.findall(r"```js\n(.*?)```", MANUAL.read_text(), re.DOTALL)
    page = browser.new_page()
    page.goto(f"{local_api.url}/health")
    # The first answer is then a 202, and the test is the worker.
    body = script.replace("int64=string", "int64=string&wait=0")
    start = f"([lakeward, token]) => {{ window.asked = (async () => {{ {body} return rows; }})(); }}"
    page.evaluate(start, [api.url, token])
    claim = wait_for(lambda: api.catalog.job_queue.claim("query"), "the page's job")
    columns = {"type": "struct", "fields": [{"id": 1, "name": "revenue", "type": "long", "required": False}]}
    result = {"count": 12, "rows": 1, "capped": True, "limited": False, "columns": columns}
    api.catalog.job_queue.succeed(claim, {**result, "stats": {"files_total": None}})
    assert page.evaluate("window.asked") == [{"revenue": "12"}]
    page.close()
