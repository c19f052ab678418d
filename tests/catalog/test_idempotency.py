"""`Idempotency-Key` under /api/v1."""

from concurrent.futures import ThreadPoolExecutor

from catalog_store.model.clock import HOUR_MS, now_ms
from tests.support.tables import ID, ID_COLUMNS, unique, with_token

TABLES, REQUEST = "namespaces/db/tables", {"name": "t", "columns": ID_COLUMNS}
KEY = {"Idempotency-Key": "the same key"}


def test_a_repeated_write_gets_the_first_answer_and_is_not_applied_again(api, tenant, new_api):
    first = tenant.send("POST", TABLES, json=REQUEST, headers=KEY)
    tenant.table("t").delete()
    tenant.url = new_api(api.environment).url
    again = tenant.send("POST", TABLES, json=REQUEST, headers=KEY)
    assert (again.status_code, again.json()) == (201, first.json())
    assert [response.headers.get("Idempotent-Replayed") for response in (first, again)] == [None, "true"]
    assert tenant.get(TABLES)["items"] == []


def test_a_repeated_drop_or_rename_spares_the_next_table_of_that_name(tenant):
    for method, body, status in (
        ("DELETE", None, 204),
        ("PATCH", {"name": "u", "properties": {"k": "v"}}, 200),
    ):
        table, key = tenant.new_table(ID), {"Idempotency-Key": unique()}
        first = table.call(method, "", body, headers=key, expect=status)
        successor = tenant.new_table(ID, table.name).get()
        assert table.call(method, "", body, headers=key, expect=status) == first
        assert table.get() == successor


def test_a_repeated_rotation_leaves_the_new_secret_working(tenant):
    tenant.new_principal("reader", "p")
    secret = tenant.post("principals/p/rotate", headers=KEY)["client_secret"]
    tenant.post("principals/p/rotate", headers=KEY, expect=409)
    with_token(tenant, secret).get(expect=200)


def test_a_key_serves_one_request_and_a_failure_does_not_use_it_up(tenant):
    tenant.post("namespaces/later/tables", REQUEST, headers=KEY, expect=404)
    tenant.post("namespaces", {"name": "later"})
    tenant.post("namespaces/later/tables", REQUEST, headers=KEY, expect=201)
    for path, body in (("namespaces/later/tables", REQUEST | {"name": "u"}), (TABLES, REQUEST)):
        assert tenant.post(path, body, headers=KEY, expect=400)["field"] == "Idempotency-Key"
    for key in ("x" * 256, "é"):
        assert (
            tenant.post(TABLES, REQUEST, headers={"Idempotency-Key": key}, expect=400)["field"]
            == "Idempotency-Key"
        )


def test_concurrent_repeats_make_one_change(tenant):
    table = tenant.new_table(ID)

    def submit(_):
        client = with_token(table, table.token)
        return client.post("rows/delete?wait=0", {"filter": {"id": 1}}, headers=KEY, expect=202)["id"]

    with ThreadPoolExecutor(6) as pool:
        [job] = set(pool.map(submit, range(6)))
    assert [listed["id"] for listed in tenant.get("jobs")["items"]] == [job]
    tenant.delete(f"jobs/{job}")


def test_a_key_is_remembered_for_a_day(new_api):
    tenant = (api := new_api()).operator.new_tenant()
    tenant.post(TABLES, REQUEST, headers=KEY)
    for hours, status in ((23, 201), (25, 409)):
        api.catalog.cleanup.expire(now_ms() + hours * HOUR_MS)
        tenant.post(TABLES, REQUEST, headers=KEY, expect=status)
