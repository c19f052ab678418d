import re

import pytest
from openapi_spec_validator import validate

from tests.api.openapi_checks import ensure_described, openapi_document, template_of
from tests.api.route_table import OPEN, routes_of
from tests.support.client import Client
from tests.support.tables import ICEBERG_SCHEMA, ID_COLUMNS, unique, view_request

TABLE = "/api/v1/tenants/{tenant}/namespaces/{namespace}/tables/{table}"


@pytest.fixture(scope="module")
def document():
    return openapi_document()


def operations(document):
    return {
        (method.upper(), path): operation
        for path, item in document["paths"].items()
        for method, operation in item.items()
        if method != "parameters"
    }


def test_the_document_is_valid_and_has_no_unused_schema(document):
    validate(document)
    assert document["servers"] == [{"url": "."}]
    assert set(re.findall(r"#/components/schemas/(\w+)", str(document))) == set(
        document["components"]["schemas"]
    )


def test_it_has_exactly_the_routes_and_says_which_are_open(document, local_api):
    found = operations(document)
    assert set(found) == {(method, template_of(rule)) for method, rule in routes_of(local_api.app).values()}
    assert sorted(" ".join(key) for key in found if found[key].get("security") == []) == OPEN
    assert [key for key in found if not found[key].get("summary")] == []


def test_it_is_served_without_a_token(local_api):
    response = Client(local_api.url, None).send("GET", "/openapi.yaml")
    assert response.text.startswith("# Generated from the routes")
    ensure_described("GET", "/openapi.yaml", response)


def test_limits_and_optional_bodies_are_stated_in_json_schemas_terms(document):
    schemas, found = document["components"]["schemas"], operations(document)
    assert schemas["TenantRequest"]["properties"]["properties"]["maxProperties"] == 1000
    assert schemas["Storage"]["properties"]["access_key_id"]["pattern"] == "^[!-~]+$"
    assert found["POST", f"{TABLE}/query"]["requestBody"]["required"] is False
    assert found["POST", f"{TABLE}/rows/delete"]["requestBody"]["required"] is True


def test_a_query_is_described_in_every_format_and_only_writes_take_a_key(document):
    query, delete = (operations(document)["POST", f"{TABLE}/{name}"] for name in ("query", "rows/delete"))
    assert len(formats := query["responses"]["200"]["content"]) == 5
    assert formats["application/json"]["schema"] == {"$ref": "#/components/schemas/QueryResult"}
    assert ["IdempotencyKey" in str(operation["parameters"]) for operation in (query, delete)] == [
        False,
        True,
    ]


def test_the_answers_to_changes_are_as_described(api):
    routes, name = routes_of(api.app), unique()
    values = {"tenant": name, "prefix": name, "namespace": "db", "table": "t", "view": "v", "name": "p"}

    def send(route, body=None):
        method, rule = routes[route]
        response = api.operator.send(method, template_of(rule).format(**values), json=body)
        assert response.ok, response.text
        ensure_described(method, rule, response)
        return response.json() if response.content else None

    tenant = send("PUT T", {"allowed_locations": [f"/{name}"]})
    send("POST T/principals", {"name": "p", "role": "none"})
    send("PATCH T/principals/<name>", {"role": "reader"})
    send("POST T/principals/<name>/rotate")
    send("POST T/namespaces", {"name": "db"})
    send("PATCH T/N", {"properties": {"k": "v"}})
    send("POST T/principals/<name>/grants", {"role": "reader", "namespace": "db"})
    send("POST T/N/tables", {"name": "t", "columns": ID_COLUMNS})
    send("PATCH T/TB/schema", {"add": [{"name": "more", "type": "string"}]})
    send("PUT T/TB/partition-spec", {"partition_by": ["id"]})
    values["id"] = send("PATCH T/TB", {"properties": {"k": "v"}})["id"]
    send("DELETE T/TB")
    send("POST T/dropped/<id>/restore")
    file = send("POST P/TB/unregister")["metadata-location"]
    send("POST T/N/register", {"name": "t", "location": file})
    send("POST P/N/tables", {"name": "u", "schema": ICEBERG_SCHEMA})
    send("POST P/N/views", view_request("v"))
    send("POST P/N/properties", {"removals": ["k"]})
    api.operator.delete(f"/api/v1/tenants/{name}?cascade=true")
    values["id"] = tenant["id"]
    send("GET /api/v1/dropped/<id>")
    send("POST /api/v1/dropped/<id>/restore")
