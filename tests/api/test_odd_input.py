"""Text and values that a database or a parser may choke on are stored or refused, and never a 5xx."""

from urllib.parse import quote

import pytest

from tests.support.tables import ID, outside_folder, unique, with_token

# The long one is varied, so that Postgres cannot compress it to fit an index.
TEXTS = ["a\0b", "", "\x1f", "\ud800", "".join(chr(0x4E00 + n * 7919 % 20000) for n in range(1500))]
VALUES = [*TEXTS, None, 10**30, [[]], {"\0": "\0"}]


def variants(value):
    """The value with each of its parts in turn replaced."""
    if isinstance(value, dict):
        return [value | {key: part} for key in value for part in variants(value[key])] + [{"a\0b": "v"}]
    return [[part] for part in variants(value[0])] if isinstance(value, list) else VALUES


@pytest.fixture
def operator(s3_api):
    tenant = s3_api.operator.new_tenant()
    tenant.new_table(ID, "t")
    tenant.new_principal("none", "p")
    return with_token(tenant, s3_api.operator.token)


def test_odd_values_in_any_field(s3_api, operator):
    columns = [{"name": "id", "type": "int64", "doc": "d"}]
    layout = {"partition_by": ["id"], "sort_by": ["id"], "primary_key": ["id"], "properties": {"k": "v"}}
    storage = {"location": outside_folder(s3_api), "region": "r", "role_arn": "arn:aws:x", "access": "sign"}
    requests = [
        ("PUT", f"/api/v1/tenants/{unique()}", {"state": "active", "storage": storage}),
        ("PUT", "", {"properties": {"k": "v"}, "allowed_locations": [outside_folder(s3_api)]}),
        ("POST", "principals", {"name": "q", "role": "none"}),
        ("POST", "principals/p/grants", {"role": "reader", "namespace": "db", "table": "t"}),
        ("POST", "namespaces", {"name": ["n"]}),
        ("PATCH", "namespaces/db", {"properties": {"k": "v"}}),
        ("POST", "namespaces/db/tables", {"name": "t", "format": "iceberg", "columns": columns, **layout}),
        ("PATCH", "namespaces/db/tables/t", {"name": "t", "namespace": "db", "properties": {"k": "v"}}),
        ("POST", "namespaces/db/register", {"name": "r", "location": f"{operator.get()['location']}/x"}),
    ]
    failures = []
    for method, path, request in requests:
        for body in variants(request):
            if path.endswith("/tables") and body.get("name") == "t":
                body["name"] = unique()
            if operator.send(method, path, json=body).status_code >= 500:
                failures.append((method, path, ascii(body)[:300]))
    assert failures == []


def test_odd_text_in_any_part_of_a_url(operator):
    paths = [
        *("/api/v1/tenants/{}", "/api/v1/dropped/{}", "/api/v1/principals/{}", "/v1/config?warehouse={}"),
        *("principals/{}", "principals/p/grants/{}", "dropped/{}", "jobs/{}", "namespaces/{}"),
        *("namespaces/db/tables/{}", "namespaces?parent={}", "namespaces?page_token={}", "namespaces?{}=1"),
        *("audit?actor={}", "audit?action={}", "audit?target={}", "audit?page_token={}"),
    ]
    texts = [quote(text, errors="surrogatepass") for text in TEXTS]
    failed = [
        path for path in paths for text in texts if operator.send("GET", path.format(text)).status_code >= 500
    ]
    assert failed == []


def test_nul_in_a_property_is_stored_as_it_is(tenant):
    properties = {"a\0": "b\0\u2028"}
    tenant.patch("namespaces/db", {"properties": properties})
    assert tenant.get("namespaces/db")["properties"] == properties


@pytest.mark.parametrize("body", [b"{", b"[]", b"null", b"\xff\xfe{}", b'{"name": NaN}', b"[" * 5000])
def test_a_body_that_is_no_json_object_is_400(local_api, body):
    response = local_api.operator.send("PUT", f"/api/v1/tenants/{unique()}", data=body)
    assert (response.status_code, "JSON" in response.json()["error"]["message"]) == (400, True)


def test_a_body_is_refused_past_16_mib_whether_or_not_it_gives_its_length(local_api):
    largest, path = b"{}".ljust(16 * 1024 * 1024), f"/api/v1/tenants/{unique()}"
    for body in (largest + b" ", iter([largest, b" "])):
        assert local_api.operator.send("PUT", path, data=body).status_code == 413
    assert local_api.operator.send("PUT", path, data=iter([largest])).status_code == 201


def test_a_list_is_counted_before_its_members_are_read(tenant):
    error = tenant.post("namespaces/db/tables", {"name": "t", "columns": [None] * 10_001}, expect=400)
    assert (error["field"], error["message"]) == ("columns", "columns has at most 10,000 members.")
    changes = [{"updates": [None] * 60_000}] * 2
    error = tenant.v1.post("transactions/commit", {"table-changes": changes}, expect=400)
    assert (error["field"], "100,000 members in all" in error["message"]) == (
        "table-changes[1].updates",
        True,
    )
